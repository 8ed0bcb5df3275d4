//go:build realkafka

package e2e

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

func groupOn(t *testing.T, admin *kafkatest.Client, brokerID int32) string {
	t.Helper()
	for range 100 {
		if group := uniqueName(t); admin.Coordinator(group) == brokerID {
			return group
		}
	}
	t.Fatalf("broker %d coordinates no groups", brokerID)
	return ""
}

func wantOffsets(t *testing.T, records []*kgo.Record, from, to int64) {
	t.Helper()
	if int64(len(records)) != to-from || records[0].Offset != from {
		t.Fatalf("the consumer read %d records from offset %d, want %d from %d", len(records), records[0].Offset, to-from, from)
	}
}

// The only copy of one group's commits is on a broker that is down. The group
// that can still be seen has read everything, and the disks are under pressure.
func drillCoordinatorDown(t *testing.T) {
	const limit = 16
	f := startFleet(t, kafkatest.Config{Properties: settings{"offsets.topic.replication.factor": "1"}}, agentConfig{
		disk: alwaysPressed, actBefore: 2 * time.Second, rules: guardRule + "- {topics: [\"*-bare\"], reclaim: {min_age: 1s}}\n",
	})
	seen, hidden := groupOn(t, f.admin, 1), groupOn(t, f.admin, 3)
	// One byte short of a deletion, the hold can take its time.
	w := newTwins(t, f.Broker(1), f.agents[1], settings{"retention.bytes": strconv.Itoa(limit*recordBytes + 1)})
	held, reclaimable := w.guarded, w.unguarded
	w.admin.DeleteConfigs(reclaimable, "retention.bytes")
	commit := func(group string, offset int64) {
		w.admin.Commit(group, held, 0, offset)
		w.admin.Commit(group, reclaimable, 0, offset)
	}
	commit(seen, 0)
	f.cycles(2)
	w.produce(limit + segmentBytes/recordBytes)
	w.daemon.awaitHistory("hold", held, 1)
	commit(hidden, 0)
	f.cycles(2)

	f.killAgents(3)
	f.Broker(3).Stop(t)
	wantNothingGoes := func() {
		t.Helper()
		for range 2 * cyclesForRelease {
			w.produce(1)
			commit(seen, w.end)
			f.cycles(1)
			wantStartOffset(t, w.admin, held, 0)
			wantStartOffset(t, w.admin, reclaimable, 0)
		}
		if report := f.agents[1].fresh(); report.Complete {
			t.Errorf("the report calls itself complete: %s", asJSON(report.Readers))
		}
	}
	wantNothingGoes()
	// New agents know of the group only what the hold's own record says.
	f.killAgents(1, 2)
	f.startAgents(1, 2)
	wantNothingGoes()
	operate(t, f.Cluster, "release", held, "--apply").exits(2).says("--accept-loss")
	retaind(t, "reclaim", "--config", f.agents[1].configPath, "--log-dir", f.Broker(1).LogDirs[0], "--to", "1%", "--apply").says(reclaimable)
	wantStartOffset(t, w.admin, reclaimable, 0)

	f.Broker(3).Restart(t)
	f.startAgents(3)
	for _, topic := range []string{held, reclaimable} {
		wantOffsets(t, readAsGroup(t, f.Broker(1), hidden, topic, w.end), 0, w.end)
	}
	// Nothing else stood in the way.
	awaitOverrides(t, w.admin, held, w.baseline)
	kafkatest.Eventually(t, patience, func() error {
		w.admin.Produce(reclaimable, 0, aged(1, 0)...)
		if f.cycles(1); w.admin.StartOffset(reclaimable, 0) == 0 {
			return fmt.Errorf("nothing of %s is reclaimed", reclaimable)
		}
		return nil
	})
	t.Logf("the hidden group read all %d records of both topics", w.end)
}
