//go:build realkafka

package e2e

import (
	"strconv"
	"testing"
	"time"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/internal/kafkatest"
)

// The rule allows no reclaim, so only a tighter hold can free what has been read.
func TestTighteningLosesNothing(t *testing.T) {
	t.Parallel()
	const limit, lag = 16, 40
	broker := kafkatest.Start(t, kafkatest.Config{}).Brokers[0]
	d := startDaemon(t, broker, agentConfig{enforce: true, disk: alwaysPressed, actBefore: 2 * time.Second, rules: guardRule})
	// One byte short of a deletion, the hold can take its time.
	w := newTwins(t, broker, d, settings{"retention.bytes": strconv.Itoa(limit*recordBytes + 1)})
	w.admin.Commit(w.guarded, w.guarded, 0, 0)
	d.fresh()
	w.produce(limit + segmentBytes/recordBytes)
	awaitOverrides(t, w.admin, w.guarded, merged(w.baseline, ceilings))

	member := joinGroup(t, broker, w.guarded, w.guarded)
	var commit, start int64
	step := func() {
		d.afterCycles(1)
		w.produce(2)
		if start = w.admin.StartOffset(w.guarded, 0); start > commit {
			t.Fatalf("the log starts at %d, past the commit %d: %s", start, commit, asJSON(d.events("--topic", w.guarded)))
		}
	}
	for start < lag {
		if step(); w.end > 20*lag {
			t.Fatalf("what was read stays: %s", asJSON(d.events("--topic", w.guarded)))
		}
		if w.end > lag {
			w.read[w.guarded] = append(w.read[w.guarded], member.readUpTo(w.end-lag)...)
			commit = w.end - lag
		}
	}
	// The reader stalls, and soon needs more than any tightened value keeps.
	for range lag {
		step()
	}
	w.read[w.guarded] = append(w.read[w.guarded], member.readUpTo(w.end)...)
	w.wantRead(w.guarded, offsets(0, w.end))
	if len(d.history("tighten", w.guarded)) == 0 || len(d.history("shed", w.guarded)) > 0 {
		t.Errorf("want the hold tightened and never shed: %s", asJSON(d.events("--topic", w.guarded)))
	}
	awaitOverrides(t, w.admin, w.guarded, w.baseline)
}

// No figure as low as 0% is ever reached, so each run takes all that it may.
func TestReclaimByHand(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Start(t, kafkatest.Config{}).Brokers[0]
	admin, topic := newTopic(t, broker, nil)
	_, readerless := newTopic(t, broker, nil)
	admin.Produce(readerless, 0, aged(18, day)...)
	end := admin.Produce(topic, 0, aged(18, day)...)
	admin.Commit("ahead", topic, 0, end)
	readAsGroup(t, broker, "behind", topic, 10)
	configPath := agentConfig{}.write(t, broker)
	reclaim := func(arguments ...string) outcome {
		return retaind(t, append([]string{"reclaim", "--config", configPath, "--log-dir", broker.LogDirs[0], "--to", "0%"}, arguments...)...).exits(1)
	}

	if plan := decode[agent.ReclaimOutcome](reclaim("-o", "json")); plan.Applied || plan.FreedBytes != 2*segmentBytes || len(plan.Withheld) != 2 {
		t.Errorf("want two segments planned, and more of each topic withheld: %s", asJSON(plan))
	}
	wantStartOffset(t, admin, topic, 0)
	reclaim("--apply")
	wantStartOffset(t, admin, topic, 8)
	wantStartOffset(t, admin, readerless, 0)
	awaitRetentionPasses(t, broker, "delete", 1)
	if files := segmentFiles(t, broker, topic, 0); files[0].baseOffset != 8 {
		t.Errorf("the space has not come back: %v", files)
	}
	wantOffsets(t, readAsGroup(t, broker, "behind", topic, 12), 10, 12)

	reclaim("--accept-loss", "--apply").says("behind")
	wantStartOffset(t, admin, topic, 16)
	wantStartOffset(t, admin, readerless, 16)
}
