package kafkatest

import "syscall"

// dieWithParent ends a child even when the tests panic, time out or are killed.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
