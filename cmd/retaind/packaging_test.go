package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

func TestRemovalWarning(t *testing.T) {
	config := &agent.Config{File: "/etc/r.yaml", Bootstrap: []string{"broker1:9092"}, ClientProperties: "/etc/c.properties"}
	hold := report.Hold{Topic: "orders", Changes: []model.Change{
		{Key: "retention.ms", From: retention.Limit{Value: 3600_000, Override: true}, To: retention.Limit{Value: -1, Override: true}},
	}}
	warning, err := removalWarning(report.Report{ClusterID: "abc", Holds: []report.Hold{hold}}, config)
	for _, want := range []string{"orders: retention.ms 1h ->", "release --all --apply --config /etc/r.yaml --cluster-id abc\n", "--entity-name orders --add-config retention.ms=3600000\n", "--command-config /etc/c.properties\n"} {
		if err != nil || !strings.Contains(warning, want) {
			t.Errorf("want %q in %q, %v", want, warning, err)
		}
	}
	if warning, err := removalWarning(report.Report{Complete: true}, config); warning != "" || err != nil {
		t.Errorf("with no hold: %q, %v", warning, err)
	}
	for _, blind := range []report.Report{{}, {Complete: true, Unknown: []string{"holds, pins and freezes may be missing: refused"}}} {
		if _, err := removalWarning(blind, config); err == nil {
			t.Errorf("%+v passed for having no holds", blind.Unknown)
		}
	}
}

func TestManPages(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if output, err := exec.CommandContext(t.Context(), "go", "run", "-tags", "manpages", ".", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for name, want := range map[string]string{
		"retaind.1":        "retaind-check-config(1)",
		"retaind-status.1": "--server-properties",
		"retaind-doctor.1": "Exit status:\n  0  nothing worse",
	} {
		if page, err := os.ReadFile(filepath.Join(dir, name)); err != nil || !strings.Contains(string(page), want) {
			t.Errorf("%s lacks %q: %v", name, want, err)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "retaind-packaging.1")); err == nil {
		t.Error("a hidden command has a page")
	}
}
