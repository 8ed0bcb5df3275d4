//go:build realkafka

package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

func TestStandaloneReloadsItsConfig(t *testing.T) {
	t.Parallel()
	const base = "interval: 200ms\nact_before: 1s\ndisk: {reserve: 1MiB}\n"
	config := textFile(t, "retaind.yaml", base)
	log := launchOwnLog(t, filepath.Join(t.TempDir(), "data"), "--config", config)
	admin := kafkatest.NewClient(t, log.bootstrap)
	admin.CreateTopics(kafkatest.Topic{Name: "orders", Configs: settings{"retention.ms": "3600000"}})
	admin.Produce("orders", 0, kafkatest.Record{Value: []byte("old"), Time: time.Now().Add(-2 * time.Hour)})
	admin.Commit("billing", "orders", 0, 0)

	const enforcing = base + "mode: enforce\nrules: [{topics: [orders], hold: {groups: [billing], max_time: 14d}}]\n"
	engineMust(t, os.WriteFile(config, []byte(enforcing), 0o644))
	engineMust(t, log.process.Process.Signal(syscall.SIGHUP))
	awaitOverrides(t, admin, "orders", settings{"retention.ms": millis(14 * day)})
	log.stop()
}

// GNU timeout signals the process, and at once its process group.
func TestStandaloneTakesABurstOfSignalsForOne(t *testing.T) {
	t.Parallel()
	log := launchOwnLog(t, filepath.Join(t.TempDir(), "data"))
	for started := time.Now(); time.Since(started) < 100*time.Millisecond; {
		_ = log.process.Process.Signal(syscall.SIGTERM) // it may have ended already
	}
	select {
	case <-log.ended:
	case <-time.After(patience):
		t.Fatal("it ignores SIGTERM")
	}
	if !log.process.ProcessState.Success() {
		t.Errorf("it ended with %s", log.process.ProcessState)
	}
}
