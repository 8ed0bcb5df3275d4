package config

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestLoginPicksTheListenerAndNeverFallsBack(t *testing.T) {
	dir := t.TempDir()
	const scram = "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\nsasl.jaas.config=a.ScramLoginModule required username=a password=b;\n"
	source := Source{
		ClientProperties: write(t, filepath.Join(dir, "client.properties"), scram),
		ServerProperties: write(t, filepath.Join(dir, "server.properties"), "log.dirs="+t.TempDir()+`
listeners=PLAINTEXT://b:1,KERBEROS://b:2,CLIENTS://b:3
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,KERBEROS:SASL_SSL,CLIENTS:SASL_SSL
sasl.enabled.mechanisms=GSSAPI
listener.name.clients.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
`),
	}
	running := mustLoad(t, source)
	if !slices.Equal(running.Bootstrap, []string{"b:3"}) {
		t.Errorf("bootstrap is %v", running.Bootstrap)
	}

	write(t, source.ClientProperties, "security.protocol=SSL")
	wantError(t, mustLoad(t, source).CheckLive(), "has no SSL listener")
	_, err := running.LoadAgain()
	wantError(t, err, "security.protocol needs a restart")

	write(t, source.ClientProperties, "security.protocol=TLS")
	broken := mustLoad(t, source)
	wantError(t, broken.CheckLive(), "client.properties:1: security.protocol")
	_, err = LoginOf(broken).Credentials()
	wantError(t, err, "client.properties:1: security.protocol")
}
