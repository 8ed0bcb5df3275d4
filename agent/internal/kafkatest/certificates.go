package kafkatest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Authority is a certificate authority made with openssl, and the directory of all that it has issued.
type Authority struct{ dir string }

var newKey = []string{"req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-utf8"}

// NewAuthority makes ca.pem.
func NewAuthority(t testing.TB, name string) Authority {
	t.Helper()
	a := Authority{t.TempDir()}
	a.Run(t, "openssl", append(slices.Clone(newKey), "-subj", "/CN="+name, "-keyout", "ca.key", "-out", "ca.pem")...)
	return a
}

// Issue makes NAME.key, NAME.crt and NAME.pem, which holds both, for 127.0.0.1. The subject is as in /O=a/CN=b.
func (a Authority) Issue(t testing.TB, name, subject string) {
	t.Helper()
	a.Run(t, "openssl", append(slices.Clone(newKey), "-subj", subject, "-CA", "ca.pem", "-CAkey", "ca.key", "-keyout", name+".key", "-out", name+".crt",
		"-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE")...)
	if err := os.WriteFile(a.Path(name+".pem"), []byte(a.Read(t, name+".key")+a.Read(t, name+".crt")), 0o600); err != nil {
		t.Fatal(err)
	}
}

// Path returns the full path of one of its files.
func (a Authority) Path(name string) string { return filepath.Join(a.dir, name) }

// Read returns one of its files.
func (a Authority) Read(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(a.Path(name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// Run runs a program, such as openssl or keytool, in its directory.
func (a Authority) Run(t testing.TB, program string, arguments ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, arguments...)
	command.Dir = a.dir
	mustRun(t, command)
}

func mustRun(t testing.TB, command *exec.Cmd) {
	t.Helper()
	if command.Err != nil {
		t.Fatalf("%v: make clients installs it", command.Err)
	}
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	if err := run(command); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &output)
	}
}
