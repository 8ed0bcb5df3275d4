//go:build realkafka

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

// In each case the group has the name of its topic.
func TestKindsOfCommit(t *testing.T) {
	t.Parallel()
	broker := sharedBroker(t, kafkatest.Kafka4)
	d := startDaemon(t, broker, agentConfig{rules: `- {topics: ["*-before-one-record-*"], warn_before: 2h}` + "\n"})
	for name, test := range map[string]func(*testing.T, *kafkatest.Broker, *daemon){
		"minus one":          commitOfMinusOneCountsFromFirstSight,
		"past the end":       commitPastTheEndIsUnknown,
		"before a marker":    trailingMarkerIsNothingUnread,
		"before one record":  oneRealRecordIsUnread,
		"in a compacted log": compactionIsNoLoss,
		"stale":              staleGroupIsReportedOnce,
		"re-created topic":   recreatedTopicStartsAfresh,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, broker, d.in(t))
		})
	}
}

func wantUnread(t *testing.T, reader report.Reader, offsets, bytes int64) {
	t.Helper()
	if reader.UnreadOffsets.Or(-1) != offsets || reader.UnreadBytes.Or(-1) != bytes {
		t.Errorf("%s, want %d offsets and %d bytes unread", asJSON(reader), offsets, bytes)
	}
}

func wantNoAlarm(t *testing.T, report report.Report, topic string) {
	t.Helper()
	if losses, incidents := lossesIn(report, topic), incidentsIn(report, topic); len(losses)+len(incidents) > 0 {
		t.Errorf("losses %s and incidents %+v, want none", asJSON(losses), incidents)
	}
}

// expireAll has retention delete a partition up to end, its last offset.
func expireAll(t *testing.T, admin *kafkatest.Client, topic string, end int64) {
	t.Helper()
	admin.SetConfigs(topic, settings{"retention.ms": "1"})
	awaitStartOffset(t, admin, topic, end)
}

// No rule protects the group, so it is owed only what comes after it was first seen.
func commitOfMinusOneCountsFromFirstSight(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	admin, topic := newTopic(t, broker, nil)
	admin.Produce(topic, 0, aged(10, 0)...)
	admin.DeleteRecords(topic, 0, 5)
	d.fresh() // A cycle reads log starts before commits, so one could pair the old start with this commit.
	admin.Commit(topic, topic, 0, -1)
	reader, _ := d.awaitReader(topic, topic, -1, report.StateSafe)
	wantUnread(t, reader, 0, 0)
	admin.Produce(topic, 0, aged(3, 0)...)
	d.fresh()
	reader, report := d.awaitReader(topic, topic, -1, report.StateSafe)
	// With no commit to look up in the log, the bytes are those of whole segments.
	wantUnread(t, reader, 3, segmentBytes+recordBytes)
	wantNoAlarm(t, report, topic)
}

func commitPastTheEndIsUnknown(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	admin, topic := newTopic(t, broker, nil)
	end := admin.Produce(topic, 0, aged(3, 0)...)
	admin.Commit(topic, topic, 0, end+1)
	reader, _ := d.awaitReader(topic, topic, end+1, report.StateUnknown)
	wantPhrases(t, reader.Reason, "commit 4 is past the log end 3")
	admin.Commit(topic, topic, 0, end)
	_, report := d.awaitReader(topic, topic, end, report.StateSafe)
	wantNoAlarm(t, report, topic)
}

func trailingMarkerIsNothingUnread(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	admin, topic := newTopic(t, broker, settings{"retention.ms": millis(time.Hour)})
	end := admin.ProduceTransaction(topic, 0, true, aged(2, 0)...)
	readAsGroup(t, broker, topic, topic, end-1)
	d.afterCycles(cyclesForRelease)
	reader, status := d.awaitReader(topic, topic, end-1, report.StateSafe)
	wantUnread(t, reader, 0, 0)
	wantNoAlarm(t, status, topic)

	expireAll(t, admin, topic, end)
	d.fresh()
	reader, status = d.awaitReader(topic, topic, end-1, report.StateSafe)
	wantUnread(t, reader, 0, 0)
	wantNoAlarm(t, status, topic)
}

func oneRealRecordIsUnread(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	admin, topic := newTopic(t, broker, settings{"retention.ms": millis(time.Hour)})
	admin.ProduceTransaction(topic, 0, true, aged(2, 0)...)
	end := admin.Produce(topic, 0, aged(1, 0)...)
	// It stands before the marker, with the record behind that.
	readAsGroup(t, broker, topic, topic, end-2)
	reader, _ := d.awaitReader(topic, topic, end-2, report.StateAtRisk)
	wantUnread(t, reader, 1, recordBytes)

	expireAll(t, admin, topic, end)
	_, status := d.awaitReader(topic, topic, end-2, report.StateLost)
	if losses := lossesIn(status, topic); len(losses) != 1 || losses[0].FromOffset != end-1 || losses[0].ToOffset != end {
		t.Errorf("losses %s, want the record at %d", asJSON(losses), end-1)
	}
	d.awaitIncident(report.IncidentLoss, topic)
}

func compactionIsNoLoss(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	const count = 13
	admin, topic := newTopic(t, broker, settings{
		"cleanup.policy": "compact", "retention.ms": "1", "retention.bytes": "0", "min.cleanable.dirty.ratio": "1",
	})
	for range count {
		admin.Produce(topic, 0, kafkatest.Record{Key: []byte("same"), Value: make([]byte, 900), Time: time.Now().Add(-time.Hour)})
	}
	admin.Commit(topic, topic, 0, 2)
	d.awaitReader(topic, topic, 2, report.StateSafe)

	admin.SetConfigs(topic, settings{"min.cleanable.dirty.ratio": "0.0"})
	d.eventually(func() error {
		if records := admin.Consume(topic, 0, admin.StartOffset(topic, 0), count); len(records) != 2 {
			return fmt.Errorf("%d records are left, want one besides the active segment's", len(records))
		}
		return nil
	})
	d.await(func(status report.Report) error {
		reader := readerIn(status, topic, topic, 0)
		wantNoAlarm(t, status, topic)
		if want := int64(2 * (900 + 74)); reader.State != report.StateSafe || reader.UnreadBytes.Or(-1) != want || reader.Rule != retention.RuleCompaction {
			return fmt.Errorf("%s, want it safe, bounded by tombstones alone, with two records, %d bytes, unread", asJSON(reader), want)
		}
		return nil
	})
}

func staleGroupIsReportedOnce(t *testing.T, broker *kafkatest.Broker, _ *daemon) {
	admin, topic := newTopic(t, broker, settings{"retention.bytes": "4096"})
	admin.Commit(topic, topic, 0, 0)
	admin.Produce(topic, 0, aged(12, 0)...)
	awaitStartOffset(t, admin, topic, 8)

	config := agentConfig{stateDir: t.TempDir()}
	d := startDaemon(t, broker, config)
	d.awaitReader(topic, topic, 0, report.StateLost)
	admin.Produce(topic, 0, aged(4, 0)...)
	awaitStartOffset(t, admin, topic, 12)
	d.fresh()
	d.stop()

	d = startDaemon(t, broker, config)
	_, status := d.awaitReader(topic, topic, 0, report.StateLost)
	if losses := lossesIn(status, topic); len(losses) != 1 || losses[0].Evidence != model.LossOld {
		t.Errorf("losses %s, want one old one", asJSON(losses))
	}
	if losses, pages := d.history("loss", topic), d.history("incident_opened", topic); len(losses) != 1 || len(pages) > 0 {
		t.Errorf("the journal has the losses %s and the incidents %+v, want one loss and no incident", asJSON(losses), pages)
	}
}

func recreatedTopicStartsAfresh(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	admin, topic := newTopic(t, broker, nil)
	admin.Produce(topic, 0, aged(10, 0)...)
	admin.Commit(topic, topic, 0, 6)
	d.awaitReader(topic, topic, 6, report.StateSafe)

	admin.DeleteTopic(topic)
	admin.CreateTopics(kafkatest.Topic{Name: topic})
	// The first segment has the old one's name and size, but not its times.
	admin.Produce(topic, 0, aged(4, 6*day+12*time.Hour)...)
	// Kafka drops a deleted topic's commits a little later, and could take the new one with them.
	d.eventually(func() error {
		if old := admin.Committed(topic, topic, 0); old >= 0 {
			return fmt.Errorf("the old topic's commit %d is still there", old)
		}
		return nil
	})
	d.fresh() // A cycle reads topics before commits, so one could pair the old topic with this commit.
	admin.Commit(topic, topic, 0, 1)
	reader, report := d.awaitReader(topic, topic, 1, report.StateAtRisk)
	wantUnread(t, reader, 3, 3*recordBytes)
	if losses := lossesIn(report, topic); len(losses) > 0 {
		t.Errorf("losses %s, want none", asJSON(losses))
	}
}
