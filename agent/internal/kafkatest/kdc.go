package kafkatest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// KDC is an MIT Kerberos server for the realm TEST, on loopback.
type KDC struct {
	// ConfigPath is its krb5.conf, for clients too.
	ConfigPath string
	dir        string
}

const krb5Conf = `[libdefaults]
default_realm = TEST
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
[realms]
TEST = {
kdc = %[1]s
kdc_listen = %[1]s
kdc_tcp_listen = %[1]s
database_name = %[2]s/db
key_stash_file = %[2]s/stash
}
[logging]
kdc = FILE:%[2]s/kdc.log
`

// StartKDC starts one that lasts until the test ends.
func StartKDC(t testing.TB) KDC {
	t.Helper()
	addresses, err := freeAddresses(1)
	if err != nil {
		t.Fatal(err)
	}
	k := KDC{dir: t.TempDir()}
	k.ConfigPath = filepath.Join(k.dir, "krb5.conf")
	if err := os.WriteFile(k.ConfigPath, fmt.Appendf(nil, krb5Conf, addresses[0], k.dir), 0o600); err != nil {
		t.Fatal(err)
	}
	mustRun(t, k.command("kdb5_util", "create", "-s", "-P", "master"))
	daemon, err := spawn(k.command("krb5kdc", "-n"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = daemon.command.Process.Kill() // it may have ended already
		<-daemon.exited
	})
	Eventually(t, startTimeout, func() error {
		conn, err := net.Dial("tcp", addresses[0])
		if err == nil {
			conn.Close()
		}
		return err
	})
	return k
}

func (k KDC) command(program string, arguments ...string) *exec.Cmd {
	command := exec.Command(program, arguments...)
	command.Env = append(os.Environ(), "KRB5_CONFIG="+k.ConfigPath, "KRB5_KDC_PROFILE="+k.ConfigPath)
	return command
}

// AddPrincipal returns the path of the new principal's keytab.
func (k KDC) AddPrincipal(t testing.TB, principal string) string {
	t.Helper()
	mustRun(t, k.command("kadmin.local", "addprinc", "-randkey", "+requires_preauth", principal))
	return k.Rekey(t, principal)
}

// Rekey returns a new keytab, and makes the principal's earlier ones useless.
func (k KDC) Rekey(t testing.TB, principal string) string {
	t.Helper()
	keytab := filepath.Join(t.TempDir(), "keytab")
	mustRun(t, k.command("kadmin.local", "ktadd", "-k", keytab, principal))
	return keytab
}

// Kinit returns the path of a ticket cache.
func (k KDC) Kinit(t testing.TB, principal, keytab string) string {
	t.Helper()
	cache := filepath.Join(t.TempDir(), "tickets")
	mustRun(t, k.command("kinit", "-c", "FILE:"+cache, "-kt", keytab, principal))
	return cache
}
