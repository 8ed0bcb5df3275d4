//go:build realkafka

package e2e

import "syscall"

// dieWithParent ends a daemon even when the tests panic or time out.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
