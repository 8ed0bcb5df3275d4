package login

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const javaOnly = "retaind cannot run Java classes, so it would not log in as Kafka's tools do: remove the line"

// refusedKeys would change how a client logs in, if retaind could follow them.
var refusedKeys = map[string]string{
	"ssl.engine.factory.class":           javaOnly,
	"ssl.provider":                       javaOnly,
	"security.providers":                 javaOnly,
	"sasl.login.class":                   javaOnly,
	"sasl.client.callback.handler.class": javaOnly,

	"sasl.oauthbearer.assertion.file":             noAssertions,
	"sasl.oauthbearer.assertion.private.key.file": noAssertions,

	"ssl.ca.location":                librdkafka("ssl.truststore.location"),
	"ssl.certificate.location":       librdkafka("ssl.keystore.location"),
	"ssl.key.location":               librdkafka("ssl.keystore.location"),
	"sasl.mechanisms":                librdkafka(keyMechanism),
	"sasl.username":                  librdkafka(keyJAAS),
	"sasl.password":                  librdkafka(keyJAAS),
	"sasl.kerberos.keytab":           librdkafka(keyJAAS),
	"sasl.oauthbearer.client.secret": librdkafka(keyClientSecret),
}

const noAssertions = "signed assertions are not supported: use a client id and secret, or a token in a file"

func librdkafka(instead string) string {
	return "this is librdkafka's key, and the file is read as Kafka's Java tools read it: use " + instead
}

// knownKeys are read, or make no difference to who trusts whom. One that ends in a dot is a prefix.
var knownKeys = []string{
	keyProtocol, keyIdentification, keyTLSVersions, keyCipherSuites, keyKeyPassword, keyInlineKey, keyInlineChain, keyInlineTrust,
	keyKeyStore, keyKeyStorePassword, keyKeyStoreType, keyTrustStore, keyTrustStorePassword, keyTrustStoreType,
	keyMechanism, keyJAAS, keyServiceName, keyLoginHandler, "sasl.oauthbearer.",
	"ssl.protocol", "ssl.keymanager.algorithm", "ssl.trustmanager.algorithm", "ssl.secure.random.implementation", "ssl.client.auth",
	"sasl.kerberos.kinit.cmd", "sasl.kerberos.min.time.before.relogin", "sasl.kerberos.ticket.",
	"sasl.login.refresh.", "sasl.login.retry.", "sasl.login.connect.timeout.ms", "sasl.login.read.timeout.ms",
}

func isKnown(key string) bool {
	return slices.ContainsFunc(knownKeys, func(known string) bool {
		return key == known || (strings.HasSuffix(known, ".") && strings.HasPrefix(key, known))
	})
}

// checkKeys finds the settings that would be passed over in silence.
func (s *settings) checkKeys(protocol string) {
	byLine := func(a, b string) int { return cmp.Compare(s.entries[a].line, s.entries[b].line) }
	for _, key := range slices.SortedFunc(maps.Keys(s.entries), byLine) {
		family, _, _ := strings.Cut(key, ".")
		if (family != "ssl" && family != "sasl" && family != "security") || key == keyProtocol || s.raw(key) == "" {
			continue
		}
		switch {
		case !s.has(keyProtocol):
			s.fail(keyProtocol, "is missing, so the TLS and SASL settings would have no effect: set it to one of %s", strings.Join(protocols, ", "))
		case refusedKeys[key] != "":
			s.fail(key, "%s", refusedKeys[key])
		case !isKnown(key):
			s.warnings = append(s.warnings, fmt.Sprintf("%s:%d: this key is not known, and has no effect: check its spelling", s.path, s.entries[key].line))
		case key == keyJAAS && !strings.HasPrefix(protocol, "SASL"),
			slices.Contains([]string{keyKeyStore, keyInlineKey, keyTrustStore, keyInlineTrust}, key) && !strings.HasSuffix(protocol, "SSL"):
			s.warn(key, "has no effect, because "+keyProtocol+" is "+protocol)
		}
	}
}
