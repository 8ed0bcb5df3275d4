//go:build realkafka

package e2e

import (
	"fmt"
	"syscall"
	"testing"
)

// mountTmpfs returns a filesystem of its own, which lasts until the test ends.
func mountTmpfs(t *testing.T, bytes int64) string {
	t.Helper()
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", syscall.MS_NOSUID|syscall.MS_NODEV, fmt.Sprintf("size=%d", bytes)); err != nil {
		t.Fatalf("this drill fills a small filesystem, and needs root or CAP_SYS_ADMIN to mount one: mount a tmpfs on %s: %v", dir, err)
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(dir, syscall.MNT_DETACH); err != nil {
			t.Errorf("unmount %s: %v", dir, err)
		}
	})
	return dir
}
