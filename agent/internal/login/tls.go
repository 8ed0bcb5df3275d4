package login

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	keyKeyStore           = "ssl.keystore.location"
	keyKeyStoreType       = "ssl.keystore.type"
	keyKeyStorePassword   = "ssl.keystore.password"
	keyKeyPassword        = "ssl.key.password"
	keyInlineKey          = "ssl.keystore.key"
	keyInlineChain        = "ssl.keystore.certificate.chain"
	keyTrustStore         = "ssl.truststore.location"
	keyTrustStoreType     = "ssl.truststore.type"
	keyTrustStorePassword = "ssl.truststore.password"
	keyInlineTrust        = "ssl.truststore.certificates"
	keyIdentification     = "ssl.endpoint.identification.algorithm"
	keyTLSVersions        = "ssl.enabled.protocols"
	keyCipherSuites       = "ssl.cipher.suites"
)

type tlsSettings struct {
	roots *x509.CertPool // nil for the system's
	// identity is nil without a key store. As a function it cannot be printed.
	identity     func() *tls.Certificate
	anyHost      bool
	versions     []uint16
	cipherSuites []uint16 // nil for Go's own choice

	askedForIdentity atomic.Bool
}

func readTLS(s *settings) *tlsSettings {
	t := &tlsSettings{roots: readTrust(s), anyHost: s.has(keyIdentification) && s.get(keyIdentification) == ""}
	if t.anyHost {
		s.warn(keyIdentification, "is empty, so any holder of a certificate from a trusted CA can pose as the broker")
	} else if value := s.get(keyIdentification); value != "" && !strings.EqualFold(value, "https") {
		s.fail(keyIdentification, "write https, or nothing at all to accept any host name")
	}
	if identity := readIdentity(s); identity != nil {
		t.identity = func() *tls.Certificate { return identity }
	}
	t.readVersions(s)
	return t
}

func (t *tlsSettings) principal() string {
	if t.identity == nil {
		return ""
	}
	return "User:" + distinguishedName(t.identity().Leaf.RawSubject)
}

// readVersions keeps to TLS 1.2 and 1.3, and to the suites that Go holds to be secure.
func (t *tlsSettings) readVersions(s *settings) {
	names, suites := splitList(s.get(keyTLSVersions)), splitList(s.get(keyCipherSuites))
	usable := map[uint16]bool{}
	for _, suite := range tls.CipherSuites() {
		if slices.Contains(suites, suite.Name) {
			t.cipherSuites = append(t.cipherSuites, suite.ID)
			for _, version := range suite.SupportedVersions {
				usable[version] = true
			}
		}
	}
	for name, version := range map[string]uint16{"TLSv1.2": tls.VersionTLS12, "TLSv1.3": tls.VersionTLS13} {
		if (len(names) == 0 || slices.Contains(names, name)) && (len(suites) == 0 || usable[version]) {
			t.versions = append(t.versions, version)
		}
	}
	if len(t.versions) == 0 && len(suites) > 0 {
		s.fail(keyCipherSuites, "none of these is supported with the enabled TLS versions: list one such as TLS_AES_256_GCM_SHA384, or remove the line")
	} else if len(t.versions) == 0 {
		s.fail(keyTLSVersions, "only TLSv1.2 and TLSv1.3 are supported: list one of them")
	}
}

// store says where a key store or a trust store is described.
type store struct{ location, kind, password, inline string }

// read returns the contents, and the key to blame for them, which is empty if there are none to judge.
func (at store) read(s *settings, inline string, wantKey bool) (contents, string) {
	s.oneOf(at.kind, "", "JKS", "PKCS12", "PEM")
	with := passwords{store: hide(s.get(at.password)), key: hide(s.get(keyKeyPassword)), wantKey: wantKey}
	source, data := at.inline, []byte(inline)
	switch hasFile := s.get(at.location) != ""; {
	case hasFile && inline != "":
		s.fail(at.location, "%s is set too: remove one of the two", at.inline)
		return contents{}, ""
	case hasFile:
		var ok bool
		if data, ok = s.file(at.location); !ok {
			return contents{}, ""
		}
		source = at.location
	case inline == "":
		return contents{}, ""
	}
	found, err := openStore(data, with)
	switch {
	case errors.Is(err, errStorePassword):
		s.fail(at.password, "does not open the store: %w", err)
	case errors.Is(err, errKeyPassword):
		s.fail(keyKeyPassword, "%w", err)
	case err != nil:
		s.fail(source, "%w", err)
	default:
		return found, source
	}
	return contents{}, ""
}

func readTrust(s *settings) *x509.CertPool {
	found, source := store{keyTrustStore, keyTrustStoreType, keyTrustStorePassword, keyInlineTrust}.read(s, s.get(keyInlineTrust), false)
	if source == "" {
		return nil
	}
	if len(found.certificates) == 0 {
		s.fail(source, "it holds no whole certificate%s", continuationHint(source))
	}
	roots := x509.NewCertPool()
	for _, certificate := range found.certificates {
		roots.AddCert(certificate)
	}
	return roots
}

func continuationHint(source string) string {
	if source == keyKeyStore || source == keyTrustStore {
		return ""
	}
	return ": end each line of a PEM value but the last in a backslash"
}

func readIdentity(s *settings) *tls.Certificate {
	inline := s.get(keyInlineKey) + s.get(keyInlineChain)
	found, source := store{keyKeyStore, keyKeyStoreType, keyKeyStorePassword, keyInlineKey}.read(s, inline, true)
	switch {
	case source == "":
		return nil
	case len(found.keys) == 0:
		s.fail(source, "it holds no whole private key%s", continuationHint(source))
		return nil
	case len(found.keys) > 1:
		s.fail(source, "%w", errManyKeys)
		return nil
	}
	chain := chainOf(found.keys[0], found.certificates)
	if len(chain) == 0 {
		s.fail(source, "no certificate belongs to the private key: put it in the same store, or in %s", keyInlineChain)
		return nil
	}
	// A broker that only requests certificates, or uses SASL, may not mind.
	if problem := whyNotValidNow(chain[0], time.Now()); problem != "" {
		s.warn(source, "retaind's certificate "+problem)
	}
	identity := &tls.Certificate{PrivateKey: found.keys[0], Leaf: chain[0]}
	for _, certificate := range chain {
		identity.Certificate = append(identity.Certificate, certificate.Raw)
	}
	return identity
}

// chainOf picks the key's newest certificate and its issuers. A store keeps them in any order, among others.
func chainOf(key crypto.PrivateKey, certificates []*x509.Certificate) []*x509.Certificate {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil
	}
	slices.SortStableFunc(certificates, func(a, b *x509.Certificate) int { return b.NotAfter.Compare(a.NotAfter) })
	isNext := func(candidate *x509.Certificate) bool {
		public, ok := candidate.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(signer.Public())
	}
	var chain []*x509.Certificate
	for {
		at := slices.IndexFunc(certificates, isNext)
		if at < 0 {
			return chain
		}
		last := certificates[at]
		if chain = append(chain, last); bytes.Equal(last.RawIssuer, last.RawSubject) {
			return chain
		}
		isNext = func(candidate *x509.Certificate) bool {
			return bytes.Equal(candidate.RawSubject, last.RawIssuer) && !slices.ContainsFunc(chain, candidate.Equal) &&
				(len(last.AuthorityKeyId) == 0 || len(candidate.SubjectKeyId) == 0 || bytes.Equal(last.AuthorityKeyId, candidate.SubjectKeyId))
		}
	}
}
