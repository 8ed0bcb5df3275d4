package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadLine(t *testing.T, dir, line string) (*Config, error) {
	t.Helper()
	path := filepath.Join(dir, "retaind.yaml")
	if err := os.WriteFile(path, []byte(line), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(Source{File: path, LogDirsOptional: true})
}

func TestAPathThatExpectsAShellIsRefused(t *testing.T) {
	for _, key := range []string{"state_dir: %", "log_dirs: [/a, %]", "server_properties: %", "web_config: %", "kafka: {client_properties: %}"} {
		for _, path := range []string{"$HOME/state", "/data/$user", "$(pwd)/a", "`pwd`/a", "%APPDATA%/a", "$env:HOME/a", "~/a", "~kafka/a"} {
			line := strings.Replace(key, "%", "'"+path+"'", 1)
			if _, err := loadLine(t, t.TempDir(), line); err == nil || !strings.Contains(err.Error(), "write the full path") {
				t.Errorf("%s: got %v", line, err)
			}
		}
	}
	if _, err := Load(Source{StateDir: "$HOME/state", LogDirsOptional: true}); err == nil || !strings.Contains(err.Error(), "--state-dir") {
		t.Errorf("as a flag: got %v", err)
	}
}

func TestAPathThatOnlyLooksUnexpandedIsKept(t *testing.T) {
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, "$HOME", "state"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"$HOME/state", "c$/state", "state~", "100%/a%20b%20c"} {
		if cfg, err := loadLine(t, dir, "state_dir: "+path); err != nil || cfg.StateDir != filepath.Join(dir, path) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestAVariableInAnotherValueGetsAWarning(t *testing.T) {
	for line, want := range map[string]int{
		"ignore_groups: [$GROUP]": 1, "kafka: {cluster_id: $(CLUSTER_ID)}": 1, "notify: {webhook: 'https://hooks.invalid/$TOKEN'}": 1,
		"ignore_groups: [$Default]": 0,
	} {
		cfg, err := loadLine(t, t.TempDir(), line)
		if err != nil {
			t.Fatal(err)
		}
		if warnings := strings.Join(cfg.Warnings, "\n"); strings.Count(warnings, "variable") != want || strings.Contains(warnings, "TOKEN") {
			t.Errorf("%s: got %q", line, warnings)
		}
	}
}

func TestTheHintForABareNumberGuessesNoUnit(t *testing.T) {
	for number, want := range map[string]string{"604800000": "if it is in milliseconds, write 7d", "168": "or w", "1h30000": "or w"} {
		_, err := loadLine(t, t.TempDir(), "rules: [{topics: a, hold: {groups: b, max_time: "+number+"}}]")
		if err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s: got %v", number, err)
		}
	}
}
