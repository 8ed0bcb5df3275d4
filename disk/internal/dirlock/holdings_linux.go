package dirlock

import (
	"os"
	"path/filepath"
	"strings"
)

// Holdings lists the directories that brokers hold, as far as this user may see their processes.
func Holdings() []Holding {
	locks, _ := os.ReadFile("/proc/locks")
	var holdings []Holding
	seen := map[string]bool{}
	for line := range strings.Lines(string(locks)) {
		// 1: POSIX  ADVISORY  WRITE 1234 08:01:56 0 EOF
		fields := strings.Fields(line)
		if len(fields) < 5 || fields[1] != "POSIX" || fields[3] != "WRITE" || seen[fields[4]] {
			continue
		}
		seen[fields[4]] = true
		process := filepath.Join("/proc", fields[4])
		descriptors, _ := os.ReadDir(filepath.Join(process, "fd"))
		for _, descriptor := range descriptors {
			if path, err := os.Readlink(filepath.Join(process, "fd", descriptor.Name())); err == nil && filepath.Base(path) == FileName {
				holdings = append(holdings, Holding{filepath.Dir(path), filepath.Join(process, "root", filepath.Dir(path))})
			}
		}
	}
	return holdings
}
