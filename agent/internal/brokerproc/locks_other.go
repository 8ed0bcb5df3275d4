//go:build !linux

package brokerproc

// Locks reports whether the process is known to hold the lock of a log dir, which only Linux tells.
func (Process) Locks(string) bool { return false }
