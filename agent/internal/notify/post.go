package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	postTimeout    = 10 * time.Second
	maxAnswerBytes = 4 << 10
)

// failure is not an error, so that nothing can unwrap it to one that names the URL.
type failure struct {
	reason     string
	retryAfter time.Duration
	tooLarge   bool
}

func newClient() *http.Client {
	return &http.Client{
		Timeout:   postTimeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: 64 << 10},
		// Most redirects turn a POST into a GET, whose success would pass for a delivery.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// slackError is the form of Slack's answers, such as channel_is_archived.
var slackError = regexp.MustCompile(`^[a-z]+(_[a-z]+){1,5}$`)

func post[T payload | slackMessage](ctx context.Context, n *Notifier, url string, body T) *failure {
	text, err := json.Marshal(body)
	if err != nil {
		return &failure{reason: "the message cannot be encoded: " + err.Error()}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(text))
	if err != nil {
		return &failure{reason: "the URL is not valid"}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "retaind/"+n.options.Version)
	response, err := n.client.Do(request)
	if err != nil {
		return &failure{reason: cause(err)}
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)) // the status decides
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	reason := strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", status, http.StatusText(status)))
	if status/100 == 3 {
		reason += "; redirects are not followed, so configure the final URL"
	} else if slackError.Match(answer) && !strings.Contains(strings.ToLower(url), string(answer)) {
		reason += ": " + string(answer)
	}
	return &failure{
		reason: reason, tooLarge: status == http.StatusRequestEntityTooLarge,
		retryAfter: retryAfter(response.Header.Get("Retry-After"), n.options.Clock.Now()),
	}
}

func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return date.Sub(now)
	}
	return 0
}

// cause uses none of the error's text, which has the URL, the host or what the receiver echoed.
func cause(err error) string {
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
	case errors.As(err, &network) && network.Timeout():
		return prefix + "no answer within " + postTimeout.String()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return prefix + "the connection was closed before an answer"
	}
	return prefix + "no valid HTTP answer"
}
