package brokerproc

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Locks reports whether the process holds the lock of a log dir. Any user can
// tell that, also one to whom its file or working directory is closed.
func (p Process) Locks(logDir string) bool {
	var lock unix.Stat_t
	if unix.Stat(filepath.Join(logDir, ".lock"), &lock) != nil {
		return false
	}
	table, _ := os.ReadFile("/proc/locks")
	device := uint64(lock.Dev) //nolint:unconvert // It is narrower on some architectures.
	return strings.Contains(string(table), fmt.Sprintf(" WRITE %d %02x:%02x:%d ", p.PID, unix.Major(device), unix.Minor(device), lock.Ino))
}
