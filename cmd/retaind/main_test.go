package main

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/retaind/retaind/exporter"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

type result struct {
	status         int
	stdout, stderr string
}

// retaind runs a command on a host that has no default config.
func retaind(t *testing.T, args ...string) result {
	t.Helper()
	useDefaultConfig(t, filepath.Join(t.TempDir(), "absent.yaml"))
	return retaindHere(t, args...)
}

func retaindHere(t *testing.T, args ...string) result {
	t.Helper()
	var stdout, stderr strings.Builder
	status := execute(t.Context(), args, &stdout, &stderr)
	return result{status, stdout.String(), stderr.String()}
}

func useDefaultConfig(t *testing.T, path string) {
	before := defaultConfigFile
	defaultConfigFile = path
	t.Cleanup(func() { defaultConfigFile = before })
}

func (r result) want(t *testing.T, status int, parts ...string) {
	t.Helper()
	if r.status != status {
		t.Errorf("exit status %d, want %d:\n%s%s", r.status, status, r.stdout, r.stderr)
	}
	text := r.stdout
	if status == exitFailed {
		text = r.stderr
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s%s", part, r.stdout, r.stderr)
		}
	}
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

type fakeDaemon struct{ report report.Report }

func (d fakeDaemon) Report() (report.Report, bool) { return d.report, true }

func (fakeDaemon) Explain(question report.Question) (report.Explanation, error) {
	if question.Topic != "orders-3" {
		return report.Explanation{}, policy.ErrNoSuchTopic
	}
	return report.Explanation{Partitions: []report.PartitionExplanation{{Exact: true, Settings: question.Set}}}, nil
}

// startDaemon serves a report whose one reader is in state, and returns a way to run commands against it.
func startDaemon(t *testing.T, state report.State, disk report.Disk, incidents ...report.Incident) func(args ...string) result {
	logDir := t.TempDir()
	disk.Exact, disk.Path, disk.LogDirs = true, logDir, []string{logDir}
	server := httptest.NewServer(exporter.New(fakeDaemon{report.Report{
		At: time.Now(), Complete: true, Agent: &report.AgentHealth{Version: "1.0", Mode: "observe"}, Disks: []report.Disk{disk}, Incidents: incidents,
		Readers: []report.Reader{{Name: "billing", TopicPartition: model.TopicPartition{Topic: "orders"}, State: state}},
	}}, exporter.Options{}))
	t.Cleanup(server.Close)
	address := server.Listener.Addr().String()
	return func(args ...string) result {
		return retaind(t, append(args, "--log-dir", logDir, "--listen", address, "--bootstrap", address)...)
	}
}

func TestExitStatusFollowsTheReport(t *testing.T) {
	roomy := report.Disk{FreeBytes: units.Known[int64](1 << 40)}
	tight := report.Disk{FreeBytes: units.Known[int64](1), InReserve: true}
	for _, test := range []struct {
		state                report.State
		disk                 report.Disk
		statusExit, diskExit int
		verdict              string
	}{
		{report.StateSafe, roomy, 0, 0, "OK: "},
		{report.StateHeld, roomy, 0, 0, "OK: "},
		{report.StateAtRisk, roomy, 1, 0, "AT RISK: "},
		{report.StateSafe, tight, 1, 1, "DISK LOW: "},
		{report.StateUnknown, report.Disk{}, 1, 1, "UNKNOWN: "},
	} {
		ask := startDaemon(t, test.state, test.disk)
		ask("status").want(t, test.statusExit, test.verdict, "From the daemon")
		ask("status", "-o", "json", "--group", "other").want(t, exitUnhealthy, `"readers": []`)
		ask("disk", "-o", "json").want(t, test.diskExit, `"free_bytes"`)
		ask("plan", "-o", "json").want(t, exitOK, `"actions": []`, `"holds": []`, `"unknown": []`)
	}
}

func TestStatusIsAboutTheGroupOrTopicGiven(t *testing.T) {
	ask := startDaemon(t, report.StateSafe, report.Disk{InReserve: true}, report.Incident{Kind: report.IncidentCommitExpiring, Severity: report.Critical, Topic: "clicks", Group: "etl"})
	ask("status").want(t, exitUnhealthy, "AT RISK: etl")
	ask("status", "--group", "etl").want(t, exitUnhealthy, "AT RISK: etl")
	ask("status", "--group", "billing").want(t, exitOK, "OK: billing is not about to lose data (readers: 1 safe)")
	ask("status", "--topic", "orders", "-o", "json").want(t, exitOK, `"billing"`)
	ask("status", "--group", "biling").want(t, exitUnhealthy, "UNKNOWN: biling is not seen to read anything")
}

func TestStatusIsNotOKWhileADiskIsFilling(t *testing.T) {
	roomy := report.Disk{FreeBytes: units.Known[int64](1 << 40)}
	ask := startDaemon(t, report.StateSafe, roomy, report.Incident{Kind: report.IncidentDiskFilling, Path: "/data"})
	ask("status").want(t, exitUnhealthy, "DISK FILLING: /data is filling up")
	ask("status", "-o", "json").want(t, exitUnhealthy, `"disk_filling"`)

	ask = startDaemon(t, report.StateSafe, roomy, report.Incident{Kind: report.IncidentReverted, Topic: "orders"})
	ask("status").want(t, exitOK, "OK now: ")
}

func TestExplainAsksTheDaemon(t *testing.T) {
	ask := startDaemon(t, report.StateLost, report.Disk{})
	ask("explain", "orders-3", "--set", "cleanup.policy=compact,delete").want(t, exitOK, "  cleanup.policy=compact,delete\n")
}

func TestOfflineCommandsNeedOnlyFiles(t *testing.T) {
	logDir := t.TempDir()
	writeFile(t, filepath.Join(logDir, "orders-3", "00000000000000000007.log"), "")
	config := writeFile(t, filepath.Join(t.TempDir(), "r.yaml"), "disk: {reserve: 0%}\nstate_dir: state\nlog_dirs: "+logDir)
	retaind(t, "explain", "orders-3", "--offline", "--no-daemon", "--log-dir", logDir, "--set", "retention.ms=1000", "--reader", "billing=7", "--at", "2030-01-01T01:00:00+01:00").
		want(t, exitOK, "At 2030-01-01 00:00:00Z", "retention.ms=1s", "billing")
	retaind(t, "disk", "--offline", "--no-daemon", "-c", config).want(t, exitOK, "orders")
	retaind(t, "disk", "--offline", "--no-daemon", "--log-dir", filepath.Join(logDir, "absent")).want(t, exitUnhealthy, "unknown")
	retaind(t, "history", "-c", config, "--state-dir", t.TempDir(), "-o", "json").want(t, exitOK, `"events": []`)
}

func TestMistakesSayWhatToDo(t *testing.T) {
	for want, args := range map[string][]string{
		"give --server-properties FILE":     {"status", "--no-daemon"},
		"no broker to connect to":           {"status", "--no-daemon", "--log-dir", t.TempDir()},
		"Did you mean this?":                {"statsu"},
		"see `retaind disk --help`":         {"disk", "--al"},
		"allowed: text, json":               {"plan", "-o", "yaml"},
		`takes only flags, not "orders"`:    {"status", "orders"},
		"name one topic":                    {"explain"},
		"need --offline":                    {"explain", "t", "--no-daemon", "--reader", "g=1"},
		"not a time with a zone":            {"explain", "t", "--offline", "--at", "2026-03-01T03:00:00"},
		"neither an age nor a time":         {"history", "--since", "yesterday"},
		"allowed: debug, info, warn, error": {"run", "--log-level", "loud"},
		`open no\x1b[2J.yaml`:               {"check-config", "no\x1b[2J.yaml"},
	} {
		retaind(t, args...).want(t, exitFailed, want)
	}
}

func TestCheckConfigReadsTheDefaultFile(t *testing.T) {
	useDefaultConfig(t, writeFile(t, filepath.Join(t.TempDir(), "r.yaml"), "log_dirs: .\nrules: [{topics: a, hold: {groups: g, max_time: 1d}}]"))
	got := retaindHere(t, "check-config", "-o", "json")
	got.want(t, exitOK, `"max_time_seconds": 86400`, `"max_partition_bytes": null`, "only the offline commands will work")
	if !json.Valid([]byte(got.stdout)) {
		t.Errorf("not JSON: %s", got.stdout)
	}
	retaindHere(t, "check-config", "--log-dir", t.TempDir(), "-o", "json").want(t, exitOK, `"rules": []`)
}

func TestDialAddress(t *testing.T) {
	for listen, want := range map[string]string{
		":1": "127.0.0.1:1", "0.0.0.0:1": "127.0.0.1:1", "[::]:1": "127.0.0.1:1", "[::1]:1": "[::1]:1", "broker1:1": "broker1:1",
	} {
		if got := dialAddress(listen); got != want {
			t.Errorf("dialAddress(%s) = %s, want %s", listen, got, want)
		}
	}
}

func TestParseSince(t *testing.T) {
	want := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{"1d12h", "2026-03-01", "2026-03-01T01:00:00+01:00", "2026-03-01 00:00:00Z"} {
		if got, err := parseSince(text, want.Add(36*time.Hour)); err != nil || !got.Equal(want) {
			t.Errorf("parseSince(%s) = %v, %v", text, got, err)
		}
	}
}

func TestDocsListEveryCommandAndFlag(t *testing.T) {
	docs, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range newRootCommand().Commands() {
		if command.Hidden {
			continue
		}
		if !strings.Contains(string(docs), "| `"+command.Name()) {
			t.Errorf("docs/commands.md has no row for %s", command.Name())
		}
		// Only some commands have a page of their own.
		page, _ := os.ReadFile("../../docs/" + command.Name() + ".md")
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !strings.Contains(string(docs)+string(page), "`--"+flag.Name) {
				t.Errorf("the docs lack --%s of %s", flag.Name, command.Name())
			}
		})
	}
}
