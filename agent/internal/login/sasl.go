package login

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/retaind/retaind/policy/units"
)

const (
	keyMechanism    = "sasl.mechanism"
	keyLoginHandler = "sasl.login.callback.handler.class"

	mechanismPlain    = "PLAIN"
	mechanismSCRAM256 = "SCRAM-SHA-256"
	mechanismSCRAM512 = "SCRAM-SHA-512"
	mechanismOAuth    = "OAUTHBEARER"
	mechanismKerberos = "GSSAPI"
)

var loginModules = map[string]string{
	mechanismPlain: "PlainLoginModule", mechanismSCRAM256: "ScramLoginModule", mechanismSCRAM512: "ScramLoginModule",
	mechanismOAuth: "OAuthBearerLoginModule", mechanismKerberos: "Krb5LoginModule",
}

// Exchange sends the broker one SASL message, and returns its answer.
type Exchange func(message []byte) ([]byte, error)

// RefusedError is what an Exchange returns when the broker says no. It holds the broker's words.
type RefusedError string

func (e RefusedError) Error() string { return string(e) }

// A mechanism logs in to the broker on host.
type mechanism func(ctx context.Context, host string, exchange Exchange) error

// LogIn is the SASL conversation, once the broker has agreed to the mechanism.
func (c *Credentials) LogIn(ctx context.Context, host string, exchange Exchange) error {
	if err := c.sasl(ctx, host, exchange); err != nil {
		return fmt.Errorf("the %s login failed: %w", c.Mechanism, err)
	}
	return nil
}

func (l *Login) readSASL(s *settings, c *Credentials) {
	c.Principal = ""
	c.Mechanism = s.oneOf(keyMechanism, mechanismKerberos, mechanismPlain, mechanismSCRAM256, mechanismSCRAM512, mechanismOAuth, mechanismKerberos)
	if slices.Contains(s.failed, keyMechanism) {
		return
	}
	if c.Mechanism != mechanismOAuth && s.get(keyLoginHandler) != "" {
		s.fail(keyLoginHandler, javaOnly)
	}
	options := &settings{findings: s.findings}
	if c.Mechanism != mechanismOAuth || s.has(keyJAAS) {
		options = readJAAS(s, c.Mechanism, loginModules[c.Mechanism])
	}
	if slices.Contains(s.failed, keyJAAS) {
		return
	}
	switch c.Mechanism {
	case mechanismOAuth:
		c.sasl = l.readOAuth(s, options, c.Summary)
	case mechanismKerberos:
		c.sasl, c.Principal = readKerberos(s, options)
	default:
		c.sasl, c.Principal = readPassword(options, c.Mechanism)
	}
	if c.Protocol == "SASL_PLAINTEXT" && (c.Mechanism == mechanismPlain || c.Mechanism == mechanismOAuth) {
		s.warn(keyProtocol, c.Mechanism+" without TLS shows its secret to the network: use a SASL_SSL listener if there is one")
	}
}

func readPassword(options *settings, name string) (_ mechanism, principal string) {
	user, password := options.require("username", name+" needs it"), options.require("password", name+" needs it")
	// With a delegation token the user name is the token's id, and the principal its owner.
	isToken, who := options.isTrue("tokenauth"), "the delegation token"
	if !isToken {
		principal, who = "User:"+user, "user "+units.Text(user)
	}
	var chosen sasl.Mechanism
	switch auth := (scram.Auth{User: user, Pass: password, IsToken: isToken}); name {
	case mechanismSCRAM256:
		chosen = auth.AsSha256Mechanism()
	case mechanismSCRAM512:
		chosen = auth.AsSha512Mechanism()
	default:
		chosen = plain.Auth{User: user, Pass: password}.AsMechanism()
	}
	return func(ctx context.Context, host string, exchange Exchange) error {
		err := converse(ctx, chosen, host, exchange)
		if refused, ok := errors.AsType[RefusedError](err); ok {
			return fmt.Errorf("the broker refused the password of %s (%s): check username and password in %s, and that the broker has this user for %s",
				who, redact(string(refused), password), keyJAAS, name)
		}
		return err
	}, principal
}

func converse(ctx context.Context, chosen sasl.Mechanism, host string, exchange Exchange) error {
	session, message, err := chosen.Authenticate(ctx, host)
	for done := false; err == nil && !done; {
		var answer []byte
		if answer, err = exchange(message); err == nil {
			done, message, err = session.Challenge(answer)
		}
	}
	return err
}

// redact prepares a server's words for a message. A server may repeat what it was sent.
func redact(text string, secrets ...string) string {
	const maxRunes = 200
	for _, hidden := range secrets {
		if hidden != "" {
			text = strings.ReplaceAll(text, hidden, "[hidden]")
		}
	}
	if runes := []rune(text); len(runes) > maxRunes {
		text = string(runes[:maxRunes]) + "..."
	}
	return units.Text(text)
}
