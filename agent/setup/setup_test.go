package setup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent/internal/brokerproc"
	"github.com/retaind/retaind/agent/internal/login"
	"github.com/retaind/retaind/disk/properties"
)

func save(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOverridesAreFollowedOrRefused(t *testing.T) {
	for _, test := range []struct{ key, value, want string }{
		{"log.dirs", "/b, /c", "/a [/b /c] <nil>"},
		{"log.dir", "/b", "/a [/b] <nil>"},
		{"log.dirs", "data", "give --log-dir DIR"},
		{"listeners", "SSL://:1", "give --bootstrap HOST:PORT"},
	} {
		var request Request
		err := candidate{PID: 1, ServerProperties: "/a", Overrides: map[string]string{test.key: test.value, "ssl.key.password": "hunter2"}}.fillIn(&request)
		if got := fmt.Sprintf("%s %v %v", request.ServerProperties, request.LogDirs, err); !strings.Contains(got, test.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", test.key, got, test.want)
		}
	}
}

func TestChoose(t *testing.T) {
	formatted := filepath.Dir(save(t, "meta.properties", "version=1\nnode.id=1\ncluster.id=abc\n"))
	stopped, sample := save(t, "stopped", "log.dirs="+formatted), save(t, "sample", "log.dirs="+t.TempDir())
	broker := brokerproc.Process{PID: 1, ServerProperties: save(t, "broker", "process.roles=broker,controller")}
	controller := brokerproc.Process{PID: 2, ServerProperties: save(t, "controller", "process.roles=controller")}
	for _, test := range []struct {
		running []brokerproc.Process
		places  []string
		want    string
	}{
		{[]brokerproc.Process{controller, broker}, []string{stopped}, candidate(broker).String()},
		{nil, []string{sample, stopped}, stopped},
		{nil, []string{sample}, "found no Kafka broker"},
		{[]brokerproc.Process{controller}, nil, "only a controller"},
		{[]brokerproc.Process{broker, {PID: 3, ServerProperties: sample}}, nil, "found 2 brokers"},
		{[]brokerproc.Process{{PID: 4}}, nil, "found a broker with an unknown file"},
		{[]brokerproc.Process{{PID: 2147483647, ServerProperties: "/proc/2147483647/root/a"}}, nil, "found a broker with /proc"},
	} {
		chosen, err := choose(test.running, test.places)
		got := chosen.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestPrincipalComesWithItsDoubts(t *testing.T) {
	certificate, scram := login.Summary{Protocol: "SSL", Principal: "User:CN=a"}, login.Summary{Mechanism: "SCRAM-SHA-512", Principal: "User:a"}
	const mutual, rules = "listener.name.ssl.ssl.client.auth=required\n", "ssl.principal.mapping.rules="
	for _, test := range []struct {
		client                   login.Summary
		server, principal, doubt string
	}{
		{login.Summary{Protocol: "SSL"}, mutual, anonymous, "every client"},
		{certificate, mutual + rules + "DEFAULT", "User:CN=a", ""},
		{certificate, mutual + rules + "RULE:^CN=(.*)$/$1/", "User:CN=a", "--principal"},
		{certificate, "ssl.client.auth=none", "User:CN=a", "ignores retaind's certificate"},
		{scram, rules + "RULE:^CN=(.*)$/$1/", "User:a", ""},
		{scram, "principal.builder.class=a.B", "User:a", "--principal"},
		{login.Summary{Mechanism: "OAUTHBEARER"}, "", "", ""},
	} {
		file, err := properties.Parse([]byte(test.server))
		if err != nil {
			t.Fatal(err)
		}
		principal, doubt := principalOf(test.client, &properties.Server{File: file})
		if principal != test.principal || !strings.Contains(doubt, test.doubt) || (doubt == "") != (test.doubt == "") {
			t.Errorf("%+v: got %q, %q", test, principal, doubt)
		}
	}
}

func TestDocsListEveryOperation(t *testing.T) {
	docs, err := os.ReadFile("../../docs/security.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(docs), "| Use | Operation |")
	table, _, _ = strings.Cut(table, "\n\n")
	documented := strings.Fields(strings.ReplaceAll(table, ",", ""))
	for _, grants := range grantsFor(anonymous, nil, false) {
		for _, after := range strings.Split(strings.Join(grants.Commands, " "), "--operation ")[1:] {
			if operation := strings.Fields(after)[0]; !slices.Contains(documented, operation) {
				t.Errorf("docs/security.md lacks %s", operation)
			}
		}
	}
}
