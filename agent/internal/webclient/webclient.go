// Package webclient speaks to URLs that may hold a secret.
package webclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"
)

// Timeout is for a request and its whole answer.
const Timeout = 10 * time.Second

// New returns a client that follows no redirect. One would show the URL to
// another host, and most turn a POST into a GET, whose success would pass for a delivery.
func New() *http.Client {
	return &http.Client{
		Timeout:       Timeout,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: 64 << 10},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Cause uses none of the error's text, which has the URL, the host or what the server echoed.
func Cause(err error) string {
	var (
		lookup      *net.DNSError
		operation   *net.OpError
		certificate *tls.CertificateVerificationError
		errno       syscall.Errno
		network     net.Error
	)
	prefix := ""
	if errors.As(err, &operation) && operation.Op == "proxyconnect" {
		prefix = "the proxy: "
	}
	switch {
	case errors.As(err, &lookup):
		return prefix + "the host name cannot be resolved"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return prefix + "the certificate is from an unknown CA; add it to the system's, or set SSL_CERT_FILE"
	case errors.As(err, new(x509.HostnameError)):
		return prefix + "the certificate is for another host name"
	case errors.As(err, &certificate):
		return prefix + "the certificate has expired or is not valid"
	case errors.Is(err, http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)):
		return prefix + "the URL says https, but the answer is not TLS"
	case errors.As(err, &errno):
		return prefix + errno.Error()
	case errors.Is(err, context.DeadlineExceeded), errors.As(err, &network) && network.Timeout():
		return prefix + "no answer within " + Timeout.String()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return prefix + "the connection was closed before an answer"
	}
	return prefix + "no valid HTTP answer"
}
