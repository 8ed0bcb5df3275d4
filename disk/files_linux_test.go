package disk

import (
	"io/fs"
	"maps"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAScanLeavesNoTrace(t *testing.T) {
	f := fourSegments(t)
	var paths []string
	check(t, filepath.WalkDir(f.root, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	for _, path := range paths {
		f.age(path)
	}
	stats := func() map[string]unix.Stat_t {
		all := make(map[string]unix.Stat_t)
		for _, path := range paths {
			var raw unix.Stat_t
			check(t, unix.Stat(path, &raw))
			all[path] = raw
		}
		return all
	}
	before := stats()
	f.scan(1, 3, 6)
	equal(t, "all times, access times included, are unchanged", maps.Equal(stats(), before), true)
}
