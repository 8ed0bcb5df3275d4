// Package login reads the client.properties of Kafka's own tools, and does the
// client's part of TLS and SASL with it.
//
// A slip in that file can move a password into any value, or make a key of it.
// So an error names the line and a known key, and never quotes the file.
package login

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
)

// Plaintext is the protocol of a client with no settings.
const Plaintext = "PLAINTEXT"

const keyProtocol = "security.protocol"

var protocols = []string{Plaintext, "SSL", "SASL_PLAINTEXT", "SASL_SSL"}

// A secret is a function, which no fmt verb, logger or encoder can look into.
type secret func() string

func hide(text string) secret { return func() string { return text } }

// Summary says how a client logs in, and holds no secret.
type Summary struct {
	Protocol string `json:"protocol"`
	// Mechanism is empty without SASL.
	Mechanism string `json:"mechanism"`
	// Principal is who the broker sees under its default mapping, or empty if only a login can tell.
	Principal string `json:"principal"`
}

// Login is a client.properties that was found to be usable. It is safe for
// concurrent use. A nil Login is plaintext.
type Login struct {
	path     string
	summary  atomic.Pointer[Summary]
	warnings []string
	tokens   tokenCache
	unusable error
}

// Credentials is what the files said at one moment. Use it for one connection.
type Credentials struct {
	Summary
	tls  *tlsSettings // nil without TLS
	sasl mechanism    // nil without SASL
}

// Load checks the file at path, and every file that it names. It connects to nothing.
func Load(path string) (*Login, error) {
	l := &Login{path: path, tokens: newTokenCache()}
	credentials, found, err := l.read()
	if err != nil {
		return nil, err
	}
	l.warnings = found.warnings
	if found.lapsed != nil {
		l.warnings = append(l.warnings, found.lapsed.Error())
	}
	l.summary.Store(&credentials.Summary)
	return l, nil
}

// Unusable returns a Login that fails every connection, so that none falls back to plaintext.
func Unusable(why error) *Login {
	l := &Login{unusable: why}
	l.summary.Store(&Summary{})
	return l
}

// Summary describes the credentials that were read last.
func (l *Login) Summary() Summary {
	if l == nil {
		return Summary{Protocol: Plaintext}
	}
	return *l.summary.Load()
}

// Warnings name what is allowed but probably not meant.
func (l *Login) Warnings() []string {
	if l == nil {
		return nil
	}
	return slices.Clone(l.warnings)
}

// Credentials reads all files again, so that each connection gets what has been rotated.
func (l *Login) Credentials() (*Credentials, error) {
	if l == nil {
		return &Credentials{Summary: l.Summary()}, nil
	}
	if l.unusable != nil {
		return nil, l.unusable
	}
	credentials, found, err := l.read()
	if err != nil {
		// The message goes into one line of a log or a report.
		return nil, errors.New(strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	if found.lapsed != nil {
		return nil, found.lapsed
	}
	// A file that is half written must not turn TLS off.
	if was := l.Summary().Protocol; credentials.Protocol != was {
		return nil, fmt.Errorf("%s: %s has changed from %s to %s, which needs a restart", l.path, keyProtocol, was, credentials.Protocol)
	}
	if credentials.Principal != "" {
		l.learnPrincipal(credentials.Summary, credentials.Principal)
	}
	return credentials, nil
}

func (l *Login) learnPrincipal(summary Summary, principal string) {
	summary.Principal = principal
	l.summary.Store(&summary)
}

func (l *Login) read() (*Credentials, *findings, error) {
	s, err := readSettings(l.path)
	if err != nil {
		return nil, nil, err
	}
	c := &Credentials{Summary: Summary{Protocol: s.oneOf(keyProtocol, Plaintext, protocols...)}}
	if err := s.err(); err != nil {
		return nil, nil, err
	}
	s.checkKeys(c.Protocol)
	if strings.HasSuffix(c.Protocol, "SSL") {
		c.tls = readTLS(s)
		c.Principal = c.tls.principal()
	}
	if strings.HasPrefix(c.Protocol, "SASL") {
		l.readSASL(s, c)
	}
	return c, s.findings, s.err()
}

// recovered runs a library's parser, some of which panic on a damaged file.
func recovered[T any](parse func() (T, error)) (parsed T, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the parser gave up")
		}
	}()
	return parse()
}
