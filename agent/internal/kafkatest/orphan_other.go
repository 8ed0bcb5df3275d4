//go:build !linux

package kafkatest

import "syscall"

// Only Linux can tie a child's life to its parent's. Elsewhere a broker
// survives tests that are killed.
func dieWithParent() *syscall.SysProcAttr { return nil }
