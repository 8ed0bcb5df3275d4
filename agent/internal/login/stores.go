package login

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

var (
	errStorePassword = errors.New("the password is wrong or missing, or the store is damaged")
	errKeyPassword   = errors.New("the private key's password is wrong or missing")
	errManyKeys      = errors.New("it holds several private keys, and retaind cannot tell which is its own: give it a store with one")
)

// contents is what a key store or a trust store holds.
type contents struct {
	keys         []crypto.PrivateKey
	certificates []*x509.Certificate
}

// passwords open a store. Without wantKey it is a trust store.
type passwords struct {
	store, key secret
	wantKey    bool
}

// openStore goes by content: since Java 9, keytool writes PKCS12 even into a file named .jks.
func openStore(data []byte, with passwords) (contents, error) {
	const derSequence = 0x30
	return recovered(func() (contents, error) {
		switch {
		case bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}):
			return openJKS(data, with)
		case bytes.HasPrefix(data, []byte{0xce, 0xce, 0xce, 0xce}):
			return contents{}, errors.New("JCEKS is not supported: convert it with keytool -importkeystore -deststoretype PKCS12")
		case bytes.Contains(data, []byte("-----BEGIN ")):
			return openPEM(string(data), with)
		case len(data) > 0 && data[0] == derSequence:
			return openPKCS12(data, with)
		}
		return contents{}, errors.New("it is not PEM, JKS or PKCS12")
	})
}

func openJKS(data []byte, with passwords) (contents, error) {
	store := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	switch err := store.Load(bytes.NewReader(data), latin1(with.store())); {
	case err == nil:
	case !strings.Contains(err.Error(), "invalid digest"):
		return contents{}, errors.New("the JKS store is damaged")
	// Java too reads a trust store without its password, which only guards the digest.
	case with.wantKey || with.store() != "":
		return contents{}, errStorePassword
	}
	var found contents
	for _, alias := range store.Aliases() {
		chain, err := store.GetPrivateKeyEntryCertificateChain(alias)
		if trusted, notTrusted := store.GetTrustedCertificateEntry(alias); notTrusted == nil {
			chain = []keystore.Certificate{trusted.Certificate}
		} else if err == nil && with.wantKey {
			key, err := openJKSKey(store, alias, with)
			if err != nil {
				return contents{}, err
			}
			found.keys = append(found.keys, key)
		} else {
			chain = chain[:min(len(chain), 1)] // Java trusts a key's own certificate, not its issuers
		}
		for _, certificate := range chain {
			if err := found.addCertificate(certificate.Content, with); err != nil {
				return contents{}, err
			}
		}
	}
	return found, nil
}

func openJKSKey(store keystore.KeyStore, alias string, with passwords) (crypto.PrivateKey, error) {
	entry, err := store.GetPrivateKeyEntry(alias, latin1(cmp.Or(with.key(), with.store())))
	if err != nil {
		return nil, errKeyPassword
	}
	return parseKey(entry.PrivateKey)
}

// latin1 is for the JKS library, which widens each byte to one of Java's characters.
func latin1(text string) []byte {
	var narrow []byte
	for _, r := range text {
		narrow = append(narrow, byte(r))
	}
	return narrow
}

func openPKCS12(data []byte, with passwords) (contents, error) {
	if certificate, err := x509.ParseCertificate(data); err == nil {
		return contents{certificates: []*x509.Certificate{certificate}}, nil
	}
	if trusted, err := pkcs12.DecodeTrustStore(data, with.store()); err == nil {
		return contents{certificates: trusted}, nil
	}
	key, first, others, err := pkcs12.DecodeChain(data, with.store())
	switch _, unsupported := errors.AsType[pkcs12.NotImplementedError](err); {
	case err == nil:
		return contents{[]crypto.PrivateKey{key}, append(others, first)}, nil
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return contents{}, errStorePassword
	case errors.Is(err, pkcs12.ErrDecryption):
		return contents{}, errors.New("the key's password differs from the store's, which is not supported for PKCS12: export it with one password")
	case strings.Contains(err.Error(), "exactly one key"):
		return contents{}, errManyKeys
	case strings.Contains(err.Error(), "private key missing"):
		return contents{}, errors.New("it has no private key, and no certificate that is marked as trusted: import with keytool -importcert, or use PEM")
	case unsupported:
		return contents{}, fmt.Errorf("%w: convert the store to PEM", err)
	}
	return contents{}, errors.New("it is not PKCS12, or is damaged")
}

// addCertificate passes over a trusted certificate that Go cannot parse: bundles of public CAs have a few.
func (c *contents) addCertificate(der []byte, with passwords) error {
	certificate, err := x509.ParseCertificate(der)
	if err == nil {
		c.certificates = append(c.certificates, certificate)
	} else if with.wantKey {
		return errors.New("a certificate in it is damaged")
	}
	return nil
}

func parseKey(der []byte) (crypto.PrivateKey, error) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errors.New("the private key is damaged, or is not RSA, EC or Ed25519")
}
