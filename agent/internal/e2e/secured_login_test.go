//go:build realkafka

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

// wantLogins relies on the principal being a super user: anybody else fails init's check of the ACLs.
func (s secured) wantLogins(t *testing.T, listener, printedPrincipal string, logins settings) {
	for name, properties := range logins {
		t.Run(name, func(t *testing.T) {
			s.try(t, properties, "init", "--dry-run").exits(0).says("answers at "+s.Listeners[listener], "--allow-principal "+printedPrincipal+" ")
			s.try(t, properties, "check-config").exits(0)
			s.try(t, properties, "check-config", "-o", "json").exits(0)
		})
	}
}

// The stores are the real tools' own work, and some have a name that lies.
func (s secured) testStores(t *testing.T) {
	const pass, keyPassword = "pass:" + rightPassword, secretMark + "-key"
	openssl := func(line string) { s.ca.Run(t, "openssl", strings.Fields(line)...) }
	keytool := func(line string) {
		s.ca.Run(t, "keytool", strings.Fields("-J-XX:TieredStopAtLevel=1 -noprompt -storepass "+rightPassword+" "+line)...)
	}
	openssl("pkcs12 -export -in client.crt -inkey client.key -certfile ca.pem -name client -out openssl.p12 -passout " + pass)
	openssl("pkcs8 -topk8 -in client.key -out aes.key -v2 aes-256-cbc -passout " + pass)
	openssl("pkcs8 -topk8 -in client.key -out des.key -v1 PBE-SHA1-3DES -passout " + pass)
	convert := "-importkeystore -srckeystore openssl.p12 -srcalias client -srcstorepass " + rightPassword
	keytool(convert + " -deststoretype JKS -destkeystore key.jks -destkeypass " + keyPassword)
	keytool(convert + " -deststoretype PKCS12 -destkeystore key-pkcs12.jks")
	keytool("-importcert -file ca.pem -storetype JKS -keystore trust.jks")
	keytool("-importcert -file ca.pem -storetype PKCS12 -keystore trust-pkcs12.jks")

	const ssl = "security.protocol=SSL\n"
	stores := func(key, trust string) string {
		return fmt.Sprintf("%sssl.keystore.location=%s\nssl.truststore.location=%s\nssl.keystore.password=%[4]s\nssl.truststore.password=%[4]s\n",
			ssl, s.ca.Path(key), s.ca.Path(trust), rightPassword)
	}
	inline := func(key string) string {
		value := func(file string) string {
			return strings.ReplaceAll(strings.TrimSpace(s.ca.Read(t, file)), "\n", " \\\n  ")
		}
		return fmt.Sprintf("%sssl.keystore.key=%s\nssl.keystore.certificate.chain=%s\nssl.truststore.certificates=%s\nssl.key.password=%s",
			ssl, value(key), value("client.crt"), value("ca.pem"), rightPassword)
	}
	pemFiles := ssl + s.trust() + "\nssl.keystore.type=PEM\nssl.keystore.location=" + s.ca.Path("client.pem")
	s.wantLogins(t, "MUTUAL", `'User:CN=retaind,OU=it'\''s ops,O=Acme\, Inc.'`, settings{
		"PEM files":           pemFiles,
		"TLS 1.2":             pemFiles + "\nssl.enabled.protocols=TLSv1.2",
		"inline PEM":          inline("client.key"),
		"inline PEM, AES":     inline("aes.key"),
		"inline PEM, 3DES":    inline("des.key"),
		"JKS":                 stores("key.jks", "trust.jks") + "ssl.key.password=" + keyPassword,
		"PKCS12 from keytool": stores("key-pkcs12.jks", "trust-pkcs12.jks") + "ssl.keystore.type=JKS",
		"PKCS12 from openssl": stores("openssl.p12", "ca.pem"),
	})
	for _, test := range [][2]string{
		{stores("key.jks", "trust.jks"), "ssl.key.password: the private key's password is wrong"},
		{stores("key.jks", "trust.jks") + "ssl.keystore.password=" + wrongPassword, "ssl.keystore.password: does not open the store"},
		{stores("openssl.p12", "trust.jks") + "ssl.keystore.password=" + wrongPassword, "ssl.keystore.password: does not open the store"},
		{stores("openssl.p12", "trust.jks") + "ssl.truststore.password=" + wrongPassword, "ssl.truststore.password: does not open the store"},
		{stores("trust.jks", "trust.jks"), "no whole private key"},
		{inline("aes.key") + "-not", "ssl.key.password: the private key's password is wrong"},
		{inline("des.key") + "-not", "ssl.key.password: the private key's password is wrong"},
		{inline("broker.key"), "no certificate belongs to the private key"},
	} {
		s.try(t, test[0], "check-config").exits(2).says(test[1])
	}
}

func (s secured) testMechanisms(t *testing.T) {
	dir := t.TempDir()
	saveText(t, filepath.Join(dir, "password"), rightPassword+"\n")
	file := saveText(t, filepath.Join(dir, "secrets.properties"), "kafka="+rightPassword)
	provided := func(class, placeholder string) string {
		return s.password("SCRAM-SHA-512", "admin", placeholder) +
			"\nconfig.providers=p\nconfig.providers.p.class=org.apache.kafka.common.config.provider." + class
	}
	keytab := s.kdc.AddPrincipal(t, "admin")
	s.wantLogins(t, "SASL", "User:admin", settings{
		"PLAIN":              s.password("PLAIN", "admin", rightPassword),
		"SCRAM-SHA-256":      s.password("SCRAM-SHA-256", "admin", rightPassword),
		"SCRAM-SHA-512":      s.password("SCRAM-SHA-512", "admin", rightPassword),
		"OAUTHBEARER":        s.oauth(rightPassword, "kafka"),
		"GSSAPI by keytab":   s.kerberos(fmt.Sprintf(`useKeyTab=true keyTab=%q principal="admin@TEST"`, keytab)),
		"GSSAPI by kinit":    s.kerberos(fmt.Sprintf("useTicketCache=true ticketCache=%q", s.kdc.Kinit(t, "admin", keytab))),
		"file provider":      provided("FileConfigProvider", "${p:"+file+":kafka}"),
		"directory provider": provided("DirectoryConfigProvider", "${p:"+dir+":password}"),
		"env provider":       provided("EnvVarConfigProvider", "${p:KAFKA_PASSWORD}"),
	})
}

func (s secured) testFailures(t *testing.T) {
	other := kafkatest.NewAuthority(t, "other CA")
	other.Issue(t, "client", "/CN=stranger")
	staleKeytab := s.kdc.AddPrincipal(t, "rekeyed")
	keytab := s.kdc.Rekey(t, "rekeyed")
	byKeytab := func(path string) string {
		return s.kerberos(fmt.Sprintf(`useKeyTab=true keyTab=%q principal="rekeyed@TEST"`, path))
	}
	scram, ssl := s.password("SCRAM-SHA-512", "admin", rightPassword), "security.protocol=SSL\n"+s.trust()
	const noTLS = "\nsecurity.protocol=SASL_PLAINTEXT"
	sasl, mutual, brief := s.Listeners["SASL"], s.Listeners["MUTUAL"], s.Listeners["BRIEF"]
	for name, test := range map[string]struct{ address, properties, want string }{
		"host name":              {strings.Replace(sasl, "127.0.0.1", "localhost", 1), scram, "host name mismatch: the server's certificate is for broker, IP 127.0.0.1, not for localhost"},
		"unknown CA":             {sasl, scram + "\nssl.truststore.location=" + other.Path("ca.pem"), "unknown CA: the server's certificate comes from CN=test CA"},
		"no trust store":         {sasl, scram + "\nssl.truststore.location=", "no trust store is set"},
		"no certificate":         {mutual, ssl, "the broker wants a client certificate"},
		"no certificate, in 1.2": {mutual, ssl + "\nssl.enabled.protocols=TLSv1.2", "the broker wants a client certificate"},
		"foreign certificate":    {mutual, ssl + "\nssl.keystore.location=" + other.Path("client.pem"), "trust store has its issuer, CN=other CA"},
		"PLAIN password":         {sasl, s.password("PLAIN", "admin", wrongPassword), "refused the password of user admin"},
		"SCRAM password":         {sasl, s.password("SCRAM-SHA-256", "admin", wrongPassword), "refused the password of user admin"},
		"client secret":          {sasl, s.oauth(wrongPassword, "kafka"), "refused the client (HTTP 401 invalid_client)"},
		"audience":               {sasl, s.oauth(rightPassword, "other"), "the broker refused the token"},
		"stale keytab":           {sasl, byKeytab(staleKeytab), "check that the keytab is the newest"},
		"service name":           {sasl, byKeytab(keytab) + "\nsasl.kerberos.service.name=other", "the KDC gave no ticket for the broker"},
		"mechanism":              {brief, scram + noTLS, "SCRAM-SHA-512 is not enabled on this listener, which offers SCRAM-SHA-256"},
		"TLS left out":           {sasl, scram + noTLS, "this is a TLS listener"},
		"SASL left out":          {sasl, ssl, "this listener needs SASL"},
		"TLS not wanted":         {s.Address, ssl, "plaintext"},
		"SASL not wanted":        {s.Address, scram + noTLS, "this listener does not use SASL"},
	} {
		t.Run(name, func(t *testing.T) {
			failed := s.try(t, test.properties, "status", "--no-daemon", "--bootstrap", test.address).says(test.want)
			if failed.status == 0 {
				t.Errorf("all is well, says %s", failed)
			}
		})
	}
}

// On this listener a session lasts 1.5 s.
func (s secured) testRotation(t *testing.T) {
	admin := s.Cluster.Client(t)
	properties := func(password string) string {
		return s.password("SCRAM-SHA-256", "admin", password) + "\nsecurity.protocol=SASL_PLAINTEXT"
	}
	path := clientProperties(t, properties(rightPassword))
	d := s.startDaemon(t, path, "observe")
	for range 8 {
		if report := d.afterCycles(1); !report.Complete {
			t.Fatalf("unknown: %q", report.Unknown)
		}
	}

	admin.SetSCRAMPassword("admin", secretMark+"-next")
	defer admin.SetSCRAMPassword("admin", rightPassword)
	d.awaitMention("refused the password of user admin")
	d.wantNoSecret()
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	d.awaitMention("does not exist")
	saveText(t, path, properties(secretMark+"-next"))
	d.awaitComplete()
}

// awaitMention waits for a report that has the phrase anywhere.
func (d *daemon) awaitMention(phrase string) report.Report {
	d.t.Helper()
	return d.await(func(report report.Report) error {
		if text := asJSON(report); !strings.Contains(text, strings.Trim(asJSON(phrase), `"`)) {
			return fmt.Errorf("no %q in %s", phrase, text)
		}
		return nil
	})
}

func (d *daemon) awaitComplete() {
	d.t.Helper()
	d.await(func(report report.Report) error {
		if !report.Complete {
			return fmt.Errorf("unknown: %q", report.Unknown)
		}
		return nil
	})
}
