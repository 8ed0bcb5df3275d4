package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestLogDirGlob(t *testing.T) {
	home := filepath.Join(t.TempDir(), "a[1]")
	format := func(name, id string) string {
		return filepath.Dir(write(t, filepath.Join(home, name, "meta.properties"), "version=1\ncluster.id=c\nnode.id="+id+"\n"))
	}
	glob := filepath.Join(home, "*")
	source := Source{LogDirs: []string{glob}, StateDir: filepath.Join(home, "state")}
	write(t, filepath.Join(home, "lost+found", "meta.properties"), "")
	write(t, filepath.Join(home, "state", "journal.jsonl"), "")
	write(t, filepath.Join(home, "file"), "")
	fresh := mustLoad(t, source)
	if !slices.Equal(fresh.LogDirs, []string{glob}) || !strings.Contains(strings.Join(fresh.Warnings, ""), "matches no directory with a meta.properties") {
		t.Errorf("before the format: %v, %q", fresh.LogDirs, fresh.Warnings)
	}

	dirs := []string{format("log-0", "4"), format("log-1", "4")}
	formatted := mustLoad(t, source)
	if !slices.Equal(formatted.LogDirs, dirs) || formatted.BrokerID.Or(-1) != 4 || len(formatted.Warnings) > 0 {
		t.Errorf("after the format: %+v", formatted)
	}
	if err := os.RemoveAll(dirs[0]); err != nil {
		t.Fatal(err)
	}
	if later, err := WithMatches(formatted, MatchLogDirs(formatted.LogDirGlobs)); err != nil || !slices.Equal(later.LogDirs, dirs) {
		t.Errorf("after a disk has gone: %+v, %v", later, err)
	}

	format("log-2", "5")
	_, err := WithMatches(formatted, MatchLogDirs(formatted.LogDirGlobs))
	wantError(t, err, "one broker only")
	_, err = Load(Source{LogDirs: []string{filepath.Join(home, "new*")}, StateDir: filepath.Join(home, "new0", "state")})
	wantError(t, err, "inside the broker's log dir")
}
