package setup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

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

func TestCommandLines(t *testing.T) {
	for line, want := range map[string]string{
		"/usr/bin/java -Xmx1G -cp libs/* kafka.Kafka config/server.properties":     "config/server.properties []",
		"java kafka.Kafka /a --override log.dirs=/b,/c --override ssl.key=hunter2": "/a [/b /c]",
		"java kafka.Kafka /a --override=log.dir=/b":                                "/a [/b]",
		"java kafka.Kafka /a --override log.dirs=data":                             "give --log-dir DIR",
		"java kafka.Kafka /a --override listeners=SSL://:1":                        "give --bootstrap HOST:PORT",
		"bash kafka-run-class.sh kafka.Kafka /a":                                   "no broker",
		"grep kafka.Kafka log":                                                     "no broker",
		"java kafka.Kafka":                                                         "no broker",
		"":                                                                         "no broker",
	} {
		got := "no broker"
		if found, ok := parseCommandLine(strings.Fields(line)); ok {
			var request Request
			err := found.fillIn(&request)
			got = fmt.Sprintf("%s %v %v", request.ServerProperties, request.LogDirs, err)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestChoose(t *testing.T) {
	formatted := filepath.Dir(save(t, "meta.properties", "version=1\nnode.id=1\ncluster.id=abc\n"))
	stopped, sample := save(t, "stopped", "log.dirs="+formatted), save(t, "sample", "log.dirs="+t.TempDir())
	broker := candidate{pid: 1, path: save(t, "broker", "process.roles=broker,controller")}
	controller := candidate{pid: 2, path: save(t, "controller", "process.roles=controller")}
	for _, test := range []struct {
		running []candidate
		places  []string
		want    string
	}{
		{[]candidate{controller, broker}, []string{stopped}, broker.String()},
		{nil, []string{sample, stopped}, stopped},
		{nil, []string{sample}, "found no Kafka broker"},
		{[]candidate{controller}, nil, "only a controller"},
		{[]candidate{broker, {pid: 3, path: sample}}, nil, "found 2 brokers"},
		{[]candidate{{pid: 4, path: controller.path, unreachable: errors.New("it runs in a container")}}, nil, "found a broker with"},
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
	docs, err := os.ReadFile("../../../docs/security.md")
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
