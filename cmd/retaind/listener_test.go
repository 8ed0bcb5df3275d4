package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"
)

// writeLoopbackCertificate writes cert.pem and key.pem, and returns a client that trusts them.
func writeLoopbackCertificate(t *testing.T, dir string) *http.Client {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, filepath.Join(dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	writeFile(t, filepath.Join(dir, "cert.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	return &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

// startGuarded runs standalone under a web config until the test ends, and returns the flags that find it.
func startGuarded(t *testing.T, dir, webConfig string) (listen string, flags []string) {
	writeFile(t, filepath.Join(dir, "web.yaml"), webConfig)
	config, dataDir := writeFile(t, filepath.Join(dir, "retaind.yaml"), "web_config: web.yaml\n"), filepath.Join(dir, "data")
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	logs, stderr := io.Pipe()
	defer logs.Close()
	status := make(chan int, 1)
	go func() {
		status <- execute(ctx, standaloneArgs(dataDir, "--config", config), io.Discard, stderr)
		stderr.Close()
	}()
	t.Cleanup(func() {
		if stop(); <-status != exitOK {
			t.Error("it did not stop cleanly")
		}
	})
	addresses := map[string]string{}
	for lines := bufio.NewScanner(logs); addresses["listening"] == ""; {
		var entry struct{ Msg, Address string }
		if !lines.Scan() || json.Unmarshal(lines.Bytes(), &entry) != nil {
			t.Fatalf("the log has %q before any address", lines.Text())
		}
		addresses[entry.Msg] = entry.Address
	}
	listen = addresses["listening"]
	return listen, []string{"--listen", listen, "--bootstrap", addresses["serving Kafka clients"], "--log-dir", dataDir, "--state-dir", dataDir + ".state"}
}

// awaitAnswerFromDaemon allows for the daemon's first cycle. Each try that misses it takes a look of its own.
func awaitAnswerFromDaemon(t *testing.T, flags []string) {
	t.Helper()
	for tries := 1; ; tries++ {
		got := retaind(t, append([]string{"status"}, flags...)...)
		if strings.Contains(got.stdout, "From the daemon") {
			return
		}
		if tries == 10 {
			t.Fatalf("the daemon does not answer: %s%s", got.stdout, got.stderr)
		}
	}
}

func TestListenerWithTLSAndPassword(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("sesame"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	users := fmt.Sprintf("basic_auth_users: {prometheus: %q}\n", hash)
	for _, test := range []struct {
		scheme, webConfig, note string
		command                 []string
	}{
		{"http", users, "wants a password", []string{"plan"}},
		{"https", users + "tls_server_config: {cert_file: cert.pem, key_file: key.pem}\n", "serves only TLS", []string{"explain", "__consumer_offsets"}},
	} {
		t.Run(test.scheme, func(t *testing.T) {
			dir := t.TempDir()
			client := writeLoopbackCertificate(t, dir)
			listen, flags := startGuarded(t, dir, test.webConfig)
			for login, want := range map[string]int{"": 401, "prometheus:wrong@": 401, "prometheus:sesame@": 200} {
				response, err := client.Get(test.scheme + "://" + login + listen + "/metrics")
				if err != nil {
					t.Fatal(err)
				}
				if response.Body.Close(); response.StatusCode != want {
					t.Errorf("login %q gave %d, want %d", login, response.StatusCode, want)
				}
			}
			awaitAnswerFromDaemon(t, flags)
			if got := retaind(t, append(test.command, flags...)...); strings.Contains(got.stdout, "a look of its own") {
				t.Errorf("it did not ask the daemon: %s", got.stdout)
			}
			elsewhere := slices.Concat(test.command, flags, []string{"--state-dir", t.TempDir()})
			retaind(t, elsewhere...).want(t, exitOK, test.note, "daemon.sock")
		})
	}
}

func TestBadWebConfigStopsTheStart(t *testing.T) {
	for webConfig, want := range map[string]string{
		"basic_auth_users: {a: sesame}":                                 "not a bcrypt hash",
		"basic_auth_users: {a: " + strings.Repeat("sesame", 10) + "}":   "not a bcrypt hash",
		"basic_auth_users: sesame":                                      "line 1",
		"basic_auth_user: {}":                                           "basic_auth_user not found",
		"tls_server_config: {cert_file: absent.pem, key_file: key.pem}": "absent.pem",
	} {
		dir := t.TempDir()
		writeFile(t, filepath.Join(dir, "web.yaml"), webConfig)
		config := writeFile(t, filepath.Join(dir, "retaind.yaml"), "web_config: web.yaml\n")
		for _, args := range [][]string{runArgs(t, "127.0.0.1:0"), standaloneArgs(filepath.Join(dir, "data")), {"check-config", "--log-dir", dir}} {
			got := retaind(t, append(args, "--config", config)...)
			if got.want(t, exitFailed, "web_config", want); strings.Contains(got.stderr, "sesame") {
				t.Errorf("the password shows in %s", got.stderr)
			}
		}
	}
}
