//go:build realkafka

package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

const guardRule = `- topics: ["*-guarded"]
  hold: {groups: ["*"], max_time: 14d, max_partition_bytes: 64MiB}
`

// twins are two topics with the same settings and records, and a group each. A rule covers one.
type twins struct {
	t                  *testing.T
	broker             *kafkatest.Broker
	admin              *kafkatest.Client
	daemon             *daemon
	guarded, unguarded string
	baseline           settings
	end                int64
	read               map[string][]*kgo.Record
}

func newTwins(t *testing.T, broker *kafkatest.Broker, d *daemon, limits settings) *twins {
	name := uniqueName(t)
	w := &twins{
		t: t, broker: broker, admin: broker.Cluster.Client(t), daemon: d.in(t), guarded: name + "-guarded", unguarded: name + "-bare",
		baseline: merged(tinySegments(broker), limits), read: map[string][]*kgo.Record{},
	}
	for _, topic := range []string{w.guarded, w.unguarded} {
		w.admin.CreateTopics(kafkatest.Topic{Name: topic, On: everyBroker(broker.Cluster), Configs: w.baseline})
	}
	return w
}

func numbered(offset int64) kafkatest.Record {
	record := kafkatest.SizedRecord(recordBytes, time.Time{})
	copy(record.Value, strconv.FormatInt(offset, 10))
	return record
}

func (w *twins) produce(count int) { w.produceAt(count, time.Time{}) }

func (w *twins) produceAt(count int, at time.Time) {
	for range count {
		record := numbered(w.end)
		record.Time = at
		w.admin.Produce(w.guarded, 0, record)
		w.end = w.admin.Produce(w.unguarded, 0, record)
	}
}

// consume has each group, named as its topic, read up to an offset.
func (w *twins) consume(end int64) {
	for _, topic := range []string{w.guarded, w.unguarded} {
		w.read[topic] = append(w.read[topic], readAsGroup(w.t, w.broker, topic, topic, end)...)
	}
}

func TestGuardedGroupLosesNothing(t *testing.T) {
	t.Parallel()
	onOwnBrokers(t, nil, func(t *testing.T, broker *kafkatest.Broker) {
		d := startDaemon(t, broker, agentConfig{enforce: true, actBefore: 6 * time.Second, rules: guardRule})
		stallBothWays(t, broker, d)
	})
}

// stallBothWays lets groups fall behind a size limit and a time limit, with and without a rule.
func stallBothWays(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	awaitRetentionPasses(t, broker, "delete", 0)

	t.Run("backfill", func(t *testing.T) {
		t.Parallel()
		w := newTwins(t, broker, d, settings{"retention.ms": millis(2 * day), "retention.bytes": strconv.Itoa(64 * recordBytes)})
		w.produce(2)
		w.consume(2)
		// Two records a cycle: the limit keeps 32 cycles or more, however slow the machine.
		commit := int64(2)
		for w.end < 96 {
			w.daemon.afterCycles(1)
			w.produce(2)
			if w.end%16 == 0 && w.end <= 48 {
				commit += 3
				w.consume(commit)
			}
		}
		w.verify(commit, w.end-64, "retention.bytes=64KiB")
	})
	t.Run("stalled", func(t *testing.T) {
		t.Parallel()
		w := newTwins(t, broker, d, settings{"retention.ms": "24000", "retention.bytes": strconv.Itoa(1 << 20)})
		// The groups commit first, so that their joining takes nothing from the records' time.
		w.admin.Commit(w.guarded, w.guarded, 0, 0)
		w.admin.Commit(w.unguarded, w.unguarded, 0, 0)
		w.produce(12)
		w.consume(3)
		if _, report := w.daemon.awaitReader(w.unguarded, w.unguarded, 3, report.StateAtRisk); len(lossesIn(report, w.unguarded)) > 0 {
			t.Errorf("the warning came after the loss: %s", asJSON(report.Losses))
		}
		awaitStartOffset(t, w.admin, w.unguarded, 12)
		w.daemon.awaitReader(w.unguarded, w.unguarded, 3, report.StateLost)
		// Something to read after the reset, that will not expire meanwhile.
		w.admin.SetConfigs(w.unguarded, settings{"retention.ms": unlimited})
		awaitRetentionPasses(t, broker, "delete", 0)
		w.produce(2)
		w.verify(3, 12, "retention.ms=24s")
	})
}

// verify starts from two groups at commit, under a limit that takes everything below start.
func (w *twins) verify(commit, start int64, limit string) {
	t, d := w.t, w.daemon
	awaitStartOffset(t, w.admin, w.unguarded, start)
	awaitRetentionPasses(t, w.broker, "delete", 1)
	d.fresh()
	d.awaitReader(w.unguarded, w.unguarded, commit, report.StateLost)
	w.wantLoss(commit, start, limit)
	if holds := holdsIn(d.fresh(), w.guarded); len(holds) != 1 {
		t.Fatalf("holds %+v, want one", holds)
	}
	wantOverrides(t, w.admin, w.guarded, merged(w.baseline, ceilings))

	w.consume(w.end)
	w.wantRead(w.guarded, offsets(0, w.end))
	w.wantRead(w.unguarded, slices.Concat(offsets(0, commit), offsets(start, w.end)))
	d.awaitReader(w.unguarded, w.unguarded, w.end, report.StateSafe)
	w.wantLoss(commit, start, limit)

	// Released, the broker deletes what the hold had kept.
	awaitOverrides(t, w.admin, w.guarded, w.baseline)
	awaitStartOffset(t, w.admin, w.guarded, start)
	if losses := lossesIn(d.fresh(), w.guarded); len(losses) > 0 {
		t.Errorf("the guarded group has the losses %s", asJSON(losses))
	}
	if holds, releases := d.history("hold", w.guarded), d.history("release", w.guarded); len(holds) != 1 || len(releases) != 1 {
		t.Errorf("the journal has the holds %+v and the releases %+v, want one of each", holds, releases)
	} else {
		wantPhrases(t, holds[0].Reason, w.guarded, limit)
	}
}

// wantLoss looks in the report, the metrics and the journal.
func (w *twins) wantLoss(from, to int64, limit string) {
	t, d := w.t, w.daemon
	t.Helper()
	losses := lossesIn(d.fresh(), w.unguarded)
	if len(losses) != 1 || losses[0].Name != w.unguarded || losses[0].FromOffset != from || losses[0].ToOffset != to {
		t.Fatalf("losses %s, want one from %d to %d", asJSON(losses), from, to)
	}
	wantPhrases(t, d.awaitIncident(report.IncidentLoss, w.unguarded).Message, limit)
	series := fmt.Sprintf("retaind_reader_lost_offsets_total{consumergroup=%q,topic=%[1]q}", w.unguarded)
	if got := d.metric(series); got != strconv.FormatInt(to-from, 10) {
		t.Errorf("%s is %q, want %d", series, got, to-from)
	}
	if events := d.history("loss", w.unguarded); len(events) != 1 || events[0].Loss.FromOffset != from || events[0].Loss.ToOffset != to {
		t.Errorf("the journal has the losses %s, want one from %d to %d", asJSON(events), from, to)
	}
}

func (w *twins) wantRead(topic string, want []int64) {
	w.t.Helper()
	var got []int64
	for _, record := range w.read[topic] {
		if got = append(got, record.Offset); !bytes.Equal(record.Value, numbered(record.Offset).Value) {
			w.t.Errorf("%s has the wrong record at %d", topic, record.Offset)
		}
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("the consumer of %s read %v, want %v", topic, got, want)
	}
}

func offsets(from, to int64) (all []int64) {
	for offset := from; offset < to; offset++ {
		all = append(all, offset)
	}
	return all
}
