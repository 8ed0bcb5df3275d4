//go:build realkafka

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

const (
	// Every secret in these tests has secretMark in it, and no output may.
	secretMark    = "hunter2"
	rightPassword = secretMark + "-right"
	wrongPassword = secretMark + "-wrong"

	certificateSubject   = "/O=Acme, Inc./OU=it's ops/CN=retaind"
	certificatePrincipal = `User:CN=retaind,OU=it's ops,O=Acme\, Inc.`

	securityPackage = "org.apache.kafka.common.security."
	kerberosModule  = "com.sun.security.auth.module.Krb5LoginModule required "
)

// secured is one broker with an authorizer, and a listener for each way to log in.
type secured struct {
	*kafkatest.Broker
	ca     kafkatest.Authority
	kdc    kafkatest.KDC
	issuer kafkatest.Issuer
}

// The subtests run in order: the last one counts what the authorizer denies.
func TestSecuredCluster(t *testing.T) {
	t.Parallel()
	s := startSecured(t)
	t.Run("mutual TLS", s.testStores)
	t.Run("SASL", s.testMechanisms)
	t.Run("failures", s.testFailures)
	t.Run("a daemon outlasts its session and its password", s.testRotation)
	t.Run("init finds the broker", s.testDiscovery)
	t.Run("ACLs", s.testACLs)
}

func startSecured(t *testing.T) secured {
	s := secured{ca: kafkatest.NewAuthority(t, "test CA"), kdc: kafkatest.StartKDC(t), issuer: kafkatest.StartIssuer(t, rightPassword)}
	s.ca.Issue(t, "broker", "/CN=broker")
	s.ca.Issue(t, "client", certificateSubject)
	const sasl, scram = "listener.name.sasl.", securityPackage + "scram.ScramLoginModule required;"
	s.Broker = kafkatest.Start(t, kafkatest.Config{
		Listeners:   settings{"MUTUAL": "SSL", "SASL": "SASL_SSL", "BRIEF": "SASL_PLAINTEXT"},
		JavaOptions: []string{"-Djava.security.krb5.conf=" + s.kdc.ConfigPath, "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + s.issuer.KeysURL},
		Properties: merged(lazy, settings{
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":           "User:ANONYMOUS;User:admin;" + certificatePrincipal,

			"ssl.keystore.type": "PEM", "ssl.keystore.location": s.ca.Path("broker.pem"),
			"ssl.truststore.type": "PEM", "ssl.truststore.location": s.ca.Path("ca.pem"),
			"listener.name.mutual.ssl.client.auth": "required",

			sasl + "sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER,GSSAPI",
			sasl + "plain.sasl.jaas.config":         fmt.Sprintf("%splain.PlainLoginModule required user_admin=%q;", securityPackage, rightPassword),
			sasl + "scram-sha-256.sasl.jaas.config": scram,
			sasl + "scram-sha-512.sasl.jaas.config": scram,

			sasl + "oauthbearer.sasl.jaas.config":                   securityPackage + "oauthbearer.OAuthBearerLoginModule required;",
			sasl + "oauthbearer.sasl.server.callback.handler.class": securityPackage + "oauthbearer.OAuthBearerValidatorCallbackHandler",
			"sasl.oauthbearer.jwks.endpoint.url":                    s.issuer.KeysURL,
			"sasl.oauthbearer.expected.audience":                    "kafka",
			"sasl.oauthbearer.expected.issuer":                      "test",

			"sasl.kerberos.service.name": "kafka",
			sasl + "gssapi.sasl.jaas.config": fmt.Sprintf(`%s useKeyTab=true storeKey=true keyTab=%q principal="kafka/127.0.0.1@TEST";`,
				kerberosModule, s.kdc.AddPrincipal(t, "kafka/127.0.0.1")),

			"listener.name.brief.sasl.enabled.mechanisms":                 "SCRAM-SHA-256",
			"listener.name.brief.scram-sha-256.sasl.jaas.config":          scram,
			"listener.name.brief.scram-sha-256.connections.max.reauth.ms": "1500",
		}),
	}).Brokers[0]
	s.Cluster.Client(t).SetSCRAMPassword("admin", rightPassword)
	return s
}

func saveText(t *testing.T, path, text string) string {
	t.Helper()
	// By a rename, so that a daemon never reads half of it.
	if err := os.WriteFile(path+".new", []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
	return path
}

func clientProperties(t *testing.T, lines ...string) string {
	t.Helper()
	return saveText(t, filepath.Join(t.TempDir(), "client.properties"), strings.Join(lines, "\n")+"\n")
}

func (s secured) trust() string {
	return "ssl.truststore.type=PEM\nssl.truststore.location=" + s.ca.Path("ca.pem")
}

func (s secured) sasl(mechanism, jaas string) string {
	return "security.protocol=SASL_SSL\n" + s.trust() + "\nsasl.mechanism=" + mechanism + "\nsasl.jaas.config=" + jaas
}

func (s secured) password(mechanism, user, password string) string {
	module := "scram.ScramLoginModule"
	if mechanism == "PLAIN" {
		module = "plain.PlainLoginModule"
	}
	return s.sasl(mechanism, fmt.Sprintf("%s%s required \\\n  username=%q \\\n  password=%q;", securityPackage, module, user, password))
}

func (s secured) oauth(secret, audience string) string {
	return s.sasl("OAUTHBEARER", fmt.Sprintf("%soauthbearer.OAuthBearerLoginModule required clientId=admin clientSecret=%q scope=%s;", securityPackage, secret, audience)) +
		"\nsasl.oauthbearer.token.endpoint.url=" + s.issuer.TokenURL
}

func (s secured) kerberos(options string) string {
	return s.sasl("GSSAPI", kerberosModule+options+";") + "\nsasl.kerberos.service.name=kafka"
}

// try runs a command against this broker with those client properties, and fails if it shows a secret.
func (s secured) try(t *testing.T, properties string, arguments ...string) outcome {
	t.Helper()
	arguments = append(arguments, "--server-properties", s.PropertiesPath, "--client-properties", clientProperties(t, properties))
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), retaindPath(t), arguments...)
	command.Env = append(os.Environ(), "KRB5_CONFIG="+s.kdc.ConfigPath, "KAFKA_PASSWORD="+rightPassword)
	command.Stdout, command.Stderr, command.SysProcAttr = &stdout, &stderr, dieWithParent()
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	result := outcome{t, arguments, command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	wantNoSecret(t, result.String())
	return result
}

func wantNoSecret(t *testing.T, text string) {
	t.Helper()
	// The others are how a token and a private key begin.
	for _, mark := range []string{secretMark, "eyJhbGci", "PRIVATE KEY", "MIGHAgEA"} {
		if strings.Contains(text, mark) {
			t.Errorf("%q shows in: %s", mark, text)
		}
	}
}

// startDaemon runs one with the config that init writes.
func (s secured) startDaemon(t *testing.T, propertiesPath, mode string) *daemon {
	t.Helper()
	d := launchDaemon(t, s.initConfig(t, propertiesPath, mode))
	d.afterCycles(0)
	return d
}

func (s secured) initConfig(t *testing.T, propertiesPath, mode string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "retaind.yaml")
	retaind(t, "init", "--config", path, "--server-properties", s.PropertiesPath, "--client-properties", propertiesPath, "--state-dir", t.TempDir()).exits(0)
	written, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return saveText(t, path, strings.Replace(string(written), "mode: observe", "mode: "+mode, 1)+
		"interval: 250ms\nact_before: 1s\nlisten: 127.0.0.1:0\ndisk: {reserve: 1MiB}\nrules:\n"+guardRule)
}

func (d *daemon) wantNoSecret() {
	d.t.Helper()
	for _, route := range []string{"/", "/metrics", "/api/v1/status", "/-/ready"} {
		_, body := d.get(route)
		wantNoSecret(d.t, body)
	}
	wantNoSecret(d.t, d.log()+asJSON(d.events()))
}

// Other tests' brokers may be running, and then init must refuse to choose.
func (s secured) testDiscovery(t *testing.T) {
	found := retaind(t, "init", "--dry-run").says(s.PropertiesPath + " (process ")
	if found.status == 2 {
		found.says("brokers on this host", "--server-properties FILE")
		return
	}
	found.exits(0).says(`bootstrap: ["`+s.Address+`"]`, `cluster_id: "`+s.Cluster.ID+`"`, "every client that does not")
}
