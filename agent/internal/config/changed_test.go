package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	beforeRules = "log_dirs: [.]\nstate_dir: /nowhere\n"
	firstRule   = "rules:\n- topics: [a]\n  hold: {groups: [g], max_time: 14d}\n"
	secondRule  = "- topics: [b]\n  hold:\n    groups: [g]\n    max_time: 7d\n    max_partition_bytes: 1GiB\n"
	twoRules    = beforeRules + firstRule + secondRule
)

func TestNoCutOfTheFileInUseIsReloaded(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "retaind.yaml"), twoRules)
	running := mustLoad(t, Source{File: path})
	for length := range len(twoRules) - 1 {
		write(t, path, twoRules[:length])
		if _, err := LoadChanged(running, ReadFileState(path)); err == nil {
			t.Errorf("it takes %q", twoRules[:length])
		}
	}
}

func TestLoadChanged(t *testing.T) {
	edited := strings.Replace(twoRules, "14d", "21d", 1)
	for name, test := range map[string]struct {
		text, refusal string
		isSwapped     bool
	}{
		"edited":                       {text: edited},
		"edited, with CRLF and BOM":    {text: "\ufeff" + strings.ReplaceAll(edited, "\n", "\r\n")},
		"edited, and cut in a line":    {text: edited[:strings.Index(edited, "7d")+2], refusal: "lost its end"},
		"no rules, and says so":        {text: beforeRules + "rules: []\n"},
		"a blank list":                 {text: "mode: observe\n" + beforeRules + "rules:\n", refusal: "lost all its rules"},
		"swapped for one rule less":    {text: beforeRules + firstRule, isSwapped: true},
		"swapped for one with no rule": {text: beforeRules, isSwapped: true, refusal: "lost all its rules"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			link, target := filepath.Join(dir, "retaind.yaml"), write(t, filepath.Join(dir, "first"), twoRules)
			relink := func() {
				_ = os.Remove(link)
				if err := os.Symlink(target, link); err != nil {
					t.Fatal(err)
				}
			}
			relink()
			running := mustLoad(t, Source{File: link})
			if test.isSwapped {
				target = filepath.Join(dir, "second")
			}
			write(t, target, test.text)
			relink()
			settled := ReadFileState(link)
			if _, err := LoadChanged(running, settled); test.refusal != "" {
				wantError(t, err, test.refusal)
			} else if err != nil {
				t.Error(err)
			}
			write(t, target, "# again\n"+twoRules)
			_, err := LoadChanged(running, settled)
			wantError(t, err, "still being written")
		})
	}
}
