package doctor

import (
	"syscall"
	"time"
)

// renamedAt returns when a directory last changed in any way. A rename moves that time, and not the time of modification.
func renamedAt(path string) (time.Time, bool) {
	var stat syscall.Stat_t
	err := syscall.Lstat(path, &stat)
	return time.Unix(stat.Ctim.Unix()), err == nil
}
