package login

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// Secure does the TLS handshake with the broker on host, if the protocol has one.
func (c *Credentials) Secure(ctx context.Context, conn net.Conn, host string) (net.Conn, error) {
	if c.tls == nil {
		return conn, nil
	}
	secured := tls.Client(conn, c.tls.config(host))
	err := secured.HandshakeContext(ctx)
	if err == nil {
		return secured, nil
	}
	if refused := c.WhyTLSRefused(err); refused != nil {
		return nil, refused
	}
	if _, garbled := errors.AsType[tls.RecordHeaderError](err); garbled || HungUp(err) {
		return nil, fmt.Errorf("the listener did not answer in TLS (%w): it is a plaintext one, or the broker is stopping; check the port against %s=%s", err, keyProtocol, c.Protocol)
	}
	return nil, fmt.Errorf("the TLS handshake failed: %w", err)
}

// HungUp reports whether the other side closed the connection.
func HungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// WhyTLSRefused explains an error that came before the broker's first answer,
// or returns nil. In TLS 1.3 the client's handshake ends before the broker has
// judged its certificate.
func (c *Credentials) WhyTLSRefused(err error) error {
	if c.tls == nil {
		return nil
	}
	failed, ok := errors.AsType[*net.OpError](err)
	alerted := ok && failed.Op == "remote error"
	switch asked := c.tls.askedForIdentity.Load(); {
	case !asked && alerted:
		return fmt.Errorf("the broker refused the TLS handshake (%w): compare %s and %s on both sides, and see the broker's log", err, keyTLSVersions, keyCipherSuites)
	case !asked || (!alerted && !HungUp(err)):
		return nil
	case c.tls.identity == nil:
		return fmt.Errorf("the broker wants a client certificate (%w): set %s", err, keyKeyStore)
	}
	leaf := c.tls.identity().Leaf
	if problem := whyNotValidNow(leaf, time.Now()); problem != "" {
		return fmt.Errorf("the broker refused retaind's certificate, which %s", problem)
	}
	return fmt.Errorf("the broker refused retaind's certificate %s (%w): check that the broker's trust store has its issuer, %s",
		nameOf(leaf.RawSubject), err, nameOf(leaf.RawIssuer))
}

func (t *tlsSettings) config(host string) *tls.Config {
	return &tls.Config{
		ServerName: host, MinVersion: slices.Min(t.versions), MaxVersion: slices.Max(t.versions), CipherSuites: t.cipherSuites,
		// Go's own check cannot leave out the host name alone, nor find it in the common name as Java does.
		InsecureSkipVerify: true,
		VerifyConnection:   func(state tls.ConnectionState) error { return t.verify(state, host) },
		// Left to itself, Go withholds a certificate from an issuer that the broker does not list.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if t.askedForIdentity.Store(true); t.identity == nil {
				return &tls.Certificate{}, nil
			}
			return t.identity(), nil
		},
	}
}

func (t *tlsSettings) verify(state tls.ConnectionState, host string) error {
	// Go takes no list of suites for TLS 1.3.
	if t.cipherSuites != nil && !slices.Contains(t.cipherSuites, state.CipherSuite) {
		return fmt.Errorf("the server chose %s: add it to %s", tls.CipherSuiteName(state.CipherSuite), keyCipherSuites)
	}
	leaf := state.PeerCertificates[0]
	options := x509.VerifyOptions{Roots: t.roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := leaf.Verify(options); err != nil {
		return t.whyUntrusted(state.PeerCertificates, err)
	}
	named := *leaf
	if len(named.DNSNames) == 0 && named.Subject.CommonName != "" {
		named.DNSNames = []string{named.Subject.CommonName}
	}
	if t.anyHost || named.VerifyHostname(host) == nil {
		return nil
	}
	names := slices.Clone(named.DNSNames)
	for _, address := range named.IPAddresses {
		names = append(names, "IP "+address.String())
	}
	return fmt.Errorf("host name mismatch: the server's certificate is for %s, not for %s: connect by a name that it has, or issue one with this name",
		units.Text(strings.Join(names, ", ")), host)
}

func (t *tlsSettings) whyUntrusted(chain []*x509.Certificate, err error) error {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return fmt.Errorf("the certificate %s in the server's chain %s", nameOf(invalid.Cert.RawSubject), whyNotValidNow(invalid.Cert, time.Now()))
	}
	// Go reports an issuer that has expired, or signs with SHA-1, as unknown, with a hint.
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); !unknown || strings.Contains(err.Error(), "insecure algorithm") {
		return fmt.Errorf("the server's certificate is not accepted: %w", err)
	}
	fix := "add that CA to " + keyTrustStore
	if t.roots == nil {
		fix = "no trust store is set, so only the system's CAs count: set " + keyTrustStore
	}
	return fmt.Errorf("unknown CA: the server's certificate comes from %s, which is not trusted: %s", nameOf(chain[len(chain)-1].RawIssuer), fix)
}

func whyNotValidNow(certificate *x509.Certificate, now time.Time) string {
	switch {
	case now.After(certificate.NotAfter):
		return "expired at " + certificate.NotAfter.UTC().Format(time.RFC3339) + ": renew it"
	case now.Before(certificate.NotBefore):
		return "is not valid before " + certificate.NotBefore.UTC().Format(time.RFC3339) + ": check this host's clock"
	}
	return ""
}

func nameOf(raw []byte) string { return units.Text(distinguishedName(raw)) }

// rawNames is an RDNSequence with its values as they were encoded. The suffix makes asn1 read a set.
type (
	rawNames   []rawNameSET
	rawNameSET []struct {
		Type  asn1.ObjectIdentifier
		Value asn1.RawValue
	}
)

// javaKeywords are the attributes that Java spells out in RFC 2253 form. It writes any other in hex.
var javaKeywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID",
}

// distinguishedName writes a name as a broker does in a principal. Go's own form reorders the attributes.
func distinguishedName(raw []byte) string {
	var names rawNames
	if _, err := asn1.Unmarshal(raw, &names); err != nil {
		return ""
	}
	var parts []string
	for _, set := range slices.Backward(names) {
		var attributes []string
		for _, attribute := range set {
			var text string
			_, err := asn1.Unmarshal(attribute.Value.FullBytes, &text)
			if keyword := javaKeywords[attribute.Type.String()]; keyword != "" && err == nil {
				escaped := strings.TrimPrefix(pkix.Name{CommonName: text}.String(), "CN=")
				attributes = append(attributes, keyword+"="+strings.ReplaceAll(escaped, "=", `\=`))
			} else {
				attributes = append(attributes, fmt.Sprintf("%s=#%x", attribute.Type, attribute.Value.FullBytes))
			}
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ",")
}
