//go:build realkafka && !linux

package e2e

import "testing"

func mountTmpfs(t *testing.T, _ int64) string {
	t.Fatal("this drill fills a small tmpfs, which only Linux has")
	return ""
}
