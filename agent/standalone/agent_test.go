package standalone

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/internal/kafkatest"
)

func (n *node) runAgent() (stop func()) {
	const rules = "{topics: [guarded], hold: {groups: [billing], max_partition_bytes: 1MiB}}"
	path := filepath.Join(n.t.TempDir(), "retaind.yaml")
	text := fmt.Sprintf("{mode: enforce, kafka: {cluster_id: %q}, interval: 100ms, act_before: 300ms, disk: {reserve: 1MiB}, rules: [%s]}", n.ClusterID(), rules)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		n.t.Fatal(err)
	}
	config, err := agent.LoadConfig(agent.Source{File: path, LogDirs: []string{n.options.DataDir}, Bootstrap: []string{n.Address()}, StateDir: n.t.TempDir()})
	if err != nil {
		n.t.Fatal(err)
	}
	daemon, err := agent.New(config, "test", slog.New(slog.DiscardHandler))
	if err != nil {
		n.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(n.t.Context())
	ended := make(chan error, 1)
	go func() { ended <- daemon.Run(ctx) }()
	return func() {
		cancel()
		if err := <-ended; err != nil {
			n.t.Error(err)
		}
	}
}

func TestAgentHoldsDataForALaggardAndReleasesIt(t *testing.T) {
	t.Parallel()
	// Retention stands still until the hold is in place, so that the test does not race the clock.
	n := startNode(t, "log.retention.check.interval.ms=86400000")
	for _, topic := range []string{"guarded", "plain"} {
		n.topic(topic, 1, "segment.bytes=1000", "retention.bytes=3000")
		n.admin.Produce(topic, 0, slices.Repeat([]kafkatest.Record{kafkatest.SizedRecord(1000, time.Now())}, 10)...)
		n.admin.Commit("billing", topic, 0, 0)
	}
	await := func(what string, check func() bool) {
		t.Helper()
		kafkatest.Eventually(t, patience, func() error {
			if !check() {
				return fmt.Errorf("still waiting for %s", what)
			}
			return nil
		})
	}
	stop := n.runAgent()
	await("the hold", func() bool { return n.admin.Overrides("guarded")["retention.bytes"] == "1048576" })
	stop()

	n.options.Properties = append(n.options.Properties, Property{"log.retention.check.interval.ms", "20"})
	n.restart()
	defer n.runAgent()()
	await("the plain topic to lose data", func() bool { return n.admin.StartOffset("plain", 0) == 7 })
	n.admin.Consume("guarded", 0, 0, 10)
	n.admin.Commit("billing", "guarded", 0, 10)
	await("the release", func() bool { return n.admin.StartOffset("guarded", 0) == 7 })
	if got := n.admin.Overrides("guarded"); len(got) != 2 || got["retention.bytes"] != "3000" {
		t.Errorf("after the release the overrides are %v", got)
	}
}
