//go:build realkafka

package e2e

import (
	"strconv"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/agent/internal/kafkatest"
)

// The rule allows no reclaim, so only a tighter hold can free what has been read.
func TestTighteningLosesNothing(t *testing.T) {
	t.Parallel()
	const limit, lag = 16, 20
	broker := kafkatest.Start(t, kafkatest.Config{}).Brokers[0]
	d := startDaemon(t, broker, agentConfig{enforce: true, disk: alwaysPressed, actBefore: 6 * time.Second, rules: guardRule})
	// One byte short of a deletion, the hold can take its time.
	w := newTwins(t, broker, d, settings{"retention.bytes": strconv.Itoa(limit*recordBytes + 1)})
	w.admin.Commit(w.guarded, w.guarded, 0, 0)
	d.fresh()
	w.produce(limit + segmentBytes/recordBytes)
	d.awaitHistory("hold", w.guarded, 1)

	member := joinGroup(t, broker, w.guarded, w.guarded)
	var commit, start int64
	step := func() {
		d.fresh()
		w.produce(2)
		if start = w.admin.StartOffset(w.guarded, 0); start > commit {
			t.Fatalf("the log starts at %d, past the commit %d: %s", start, commit, asJSON(d.events("--topic", w.guarded)))
		}
	}
	// With no room, the hold is renewed as the reader falls behind.
	for w.end < 3*lag {
		step()
	}
	for start < 2*lag {
		if step(); w.end > 20*lag {
			t.Fatalf("what was read stays: %s", asJSON(d.events("--topic", w.guarded)))
		}
		w.read[w.guarded] = append(w.read[w.guarded], member.readUpTo(w.end-lag)...)
		commit = w.end - lag
	}
	// The reader stalls, and soon needs more than any tightened value keeps.
	for range lag * 3 / 4 {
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
	reclaim := func(arguments ...string) outcome { return reclaimAll(t, broker, configPath, arguments...) }

	if plan := decode[control.ReclaimOutcome](reclaim("-o", "json")); plan.Applied || plan.FreedBytes != 2*segmentBytes || len(plan.Withheld) != 2 {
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

	t.Run("a member that has not committed", func(t *testing.T) { reclaimSparesANewMember(t, broker, configPath) })
	t.Run("a compacted topic", func(t *testing.T) { reclaimSparesAChangelog(t, broker, configPath) })
}

func reclaimAll(t *testing.T, broker *kafkatest.Broker, configPath string, arguments ...string) outcome {
	t.Helper()
	return retaind(t, append([]string{"reclaim", "--config", configPath, "--log-dir", broker.LogDirs[0], "--to", "0%"}, arguments...)...).exits(1)
}

func reclaimSparesANewMember(t *testing.T, broker *kafkatest.Broker, configPath string) {
	admin, topic := newTopic(t, broker, nil)
	end := admin.Produce(topic, 0, aged(18, day)...)
	admin.Commit("ahead", topic, 0, end)
	member := joinGroup(t, broker, "new", topic)
	member.poll(10)
	reclaimAll(t, broker, configPath, "--apply")
	wantStartOffset(t, admin, topic, 0)

	member.readUpTo(end)
	reclaimAll(t, broker, configPath, "--apply")
	wantStartOffset(t, admin, topic, 16)
}

// Its oldest segments hold the only value of their keys, whoever has read them.
func reclaimSparesAChangelog(t *testing.T, broker *kafkatest.Broker, configPath string) {
	admin, changelog := newTopic(t, broker, settings{"cleanup.policy": "compact,delete"})
	_, plain := newTopic(t, broker, nil)
	records := aged(18, day)
	for index := range records {
		records[index].Key = []byte(strconv.Itoa(index))
	}
	for _, topic := range []string{changelog, plain} {
		admin.Commit("ahead", topic, 0, admin.Produce(topic, 0, records...))
	}
	reclaimAll(t, broker, configPath, "--apply")
	awaitStartOffset(t, admin, plain, 1)
	wantStartOffset(t, admin, changelog, 0)
}
