//go:build realkafka

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

// In each case the group has the name of its topic.
func TestNoLossIsSecret(t *testing.T) {
	t.Parallel()
	broker := sharedBroker(t, kafkatest.Kafka4)
	d := startDaemon(t, broker, agentConfig{})
	for name, test := range map[string]func(*testing.T, *kafkatest.Broker, *daemon){
		"reset to latest":       resetToLatestIsASkip,
		"added partition":       addedPartitionIsOwedFromItsStart,
		"tombstone":             tombstoneIsWarnedOf,
		"named at first sight":  namedGroupIsNeverOld,
		"member without commit": memberWithoutCommitIsAReader,
		"member that is behind": incidentNamesTheMember,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, broker, d.in(t))
		})
	}
}

// span is the part of a loss or a skip that a test can know.
type span struct {
	partition            int32
	fromOffset, toOffset int64
	evidence             model.LossEvidence
}

func checkSpans(status report.Report, topic string, want ...span) error {
	var got []span
	for _, loss := range slices.Concat(status.Losses, status.Skips) {
		if loss.Topic == topic && loss.Name == topic {
			got = append(got, span{loss.Partition, loss.FromOffset, loss.ToOffset, loss.Evidence})
		}
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("%s has the losses and skips %+v, want %+v", topic, got, want)
	}
	return nil
}

// awaitSpans waits until the group with a topic's name has just these losses, newest first, and then these skips.
func (d *daemon) awaitSpans(topic string, want ...span) report.Report {
	d.t.Helper()
	return d.await(func(status report.Report) error { return checkSpans(status, topic, want...) })
}

// restartAtLatest runs a consumer with auto.offset.reset=latest until it has committed one record, and returns its offset.
func restartAtLatest(t *testing.T, broker *kafkatest.Broker, admin *kafkatest.Client, topic string) int64 {
	t.Helper()
	member := newConsumer(t, broker, topic, kgo.ConsumerGroup(topic), kgo.DisableAutoCommit(),
		kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd()), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()))
	defer member.Close()
	var records []*kgo.Record
	// Nothing shows when it has reset, so records keep coming.
	kafkatest.Eventually(t, patience, func() error {
		admin.Produce(topic, 0, aged(1, 0)...)
		ctx, cancel := context.WithTimeout(t.Context(), 250*time.Millisecond)
		defer cancel()
		if records = member.PollRecords(ctx, 1).Records(); len(records) == 0 {
			return errors.New("the consumer gets nothing")
		}
		return nil
	})
	if err := member.CommitRecords(t.Context(), records[0]); err != nil {
		t.Fatal(err)
	}
	return records[0].Offset
}

func resetToLatestIsASkip(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	const read, expired, kept = 2, 8, 40
	admin, topic := newTopic(t, broker, settings{"retention.ms": unlimited})
	admin.Produce(topic, 0, slices.Concat(aged(expired, 3*day), aged(kept, 0))...)
	readAsGroup(t, broker, topic, topic, read)
	d.awaitReader(topic, topic, read, report.StateSafe)
	admin.SetConfigs(topic, settings{"retention.ms": millis(2 * day)})
	lost := span{0, read, expired, model.LossSeen}
	d.awaitSpans(topic, lost)

	resumed := restartAtLatest(t, broker, admin, topic)
	if resumed < expired+kept {
		t.Fatalf("the consumer went on at %d, so it skipped nothing", resumed)
	}
	// A commit does not tell how many of the records before it were read.
	d.awaitSpans(topic, lost, span{0, expired, resumed + 1, model.LossSkipped})
	rewind := fmt.Sprintf("--group %s --topic %s:0 --reset-offsets --to-offset %d", topic, topic, expired)
	wantPhrases(t, d.awaitIncident(report.IncidentSkip, topic).Message, rewind)
	wantPhrases(t, d.awaitHistory("skip", topic, 1)[0].Reason, rewind)
	retaind(t, "history", "--config", d.configPath, "--topic", topic).exits(0).says("skip: " + topic + " may have skipped")
}

func addedPartitionIsOwedFromItsStart(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	const records = 200
	admin, topic := newTopic(t, broker, settings{"retention.ms": unlimited})
	readAsGroup(t, broker, topic, topic, admin.Produce(topic, 0, aged(1, 0)...))
	d.awaitReader(topic, topic, 1, report.StateSafe)

	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: 2}}
	if err := kerr.ErrorForCode(admin.Request(request).(*kmsg.CreatePartitionsResponse).Topics[0].ErrorCode); err != nil {
		t.Fatal(err)
	}
	admin.ProduceBatch(topic, 1, slices.Repeat([]kafkatest.Record{{Time: time.Now().Add(-3 * day)}}, records)...)
	d.fresh()
	admin.SetConfigs(topic, settings{"retention.ms": millis(2 * day)})
	d.awaitSpans(topic, span{1, 0, records, model.LossSeen})
	d.awaitIncident(report.IncidentLoss, topic)
	d.ask("status", "--topic", topic).exits(1)
}

func tombstoneIsWarnedOf(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	admin, topic := newTopic(t, broker, settings{"cleanup.policy": "compact", "delete.retention.ms": "3000", "min.cleanable.dirty.ratio": "0.0"})
	key, filler := []byte("deleted"), kafkatest.Record{Key: []byte("other"), Value: make([]byte, 900)}
	readAsGroup(t, broker, topic, topic, admin.Produce(topic, 0, kafkatest.Record{Key: key, Value: []byte("v")}))
	admin.Produce(topic, 0, kafkatest.Record{Key: key})
	d.await(func(status report.Report) error {
		if reader := readerIn(status, topic, topic, 0); reader.Rule != retention.RuleCompaction || reader.MarginSeconds.Or(4) > 3 {
			return fmt.Errorf("%s, want a margin of delete.retention.ms at most", asJSON(reader))
		}
		return nil
	})
	isTombstoneThere := func() bool { return admin.Consume(topic, 0, 1, admin.HighWatermark(topic, 0))[0].Offset == 1 }
	rollSegment := func() { admin.Produce(topic, 0, slices.Repeat([]kafkatest.Record{filler}, 5)...) }

	// The cleaner's first pass starts the tombstone's clock, and a later one removes it.
	rollSegment()
	wantPhrases(t, d.awaitIncident(report.IncidentAtRisk, topic).Message, "delete.retention.ms")
	if !isTombstoneThere() {
		t.Fatal("the warning came after the tombstone had gone")
	}
	d.eventually(func() error {
		rollSegment()
		if isTombstoneThere() {
			return errors.New("the tombstone is still there")
		}
		return nil
	})
	// The cleaner's checkpoint comes at the end of its pass, so the margin may run out that much later.
	d.await(func(status report.Report) error {
		reader := readerIn(status, topic, topic, 0)
		if reader.State != report.StateAtRisk {
			t.Fatalf("%s, though the tombstone is gone", asJSON(reader))
		}
		if reader.MarginSeconds.Or(-1) != 0 {
			return fmt.Errorf("%s, want no margin left", asJSON(reader))
		}
		return nil
	})
}

func namedGroupIsNeverOld(t *testing.T, broker *kafkatest.Broker, _ *daemon) {
	admin, topic := newTopic(t, broker, nil)
	unnamed := uniqueName(t)
	admin.Commit(topic, topic, 0, 0)
	admin.Commit(unnamed, topic, 0, 0)
	end := admin.Produce(topic, 0, aged(4, time.Hour)...)
	expireAll(t, admin, topic, end)

	d := startDaemon(t, broker, agentConfig{rules: fmt.Sprintf("- {topics: [%s], hold: {groups: [%s], max_time: 14d}}\n", topic, topic)})
	d.awaitReader(unnamed, topic, 0, report.StateLost)
	incidents := incidentsIn(d.awaitSpans(topic, span{0, 0, end, model.LossSeen}), topic)
	if len(incidents) != 1 || incidents[0].Kind != report.IncidentLoss || incidents[0].Group != topic || incidents[0].Severity != report.Critical {
		t.Errorf("incidents %s, want a critical loss for the named group alone", asJSON(incidents))
	}
}

func memberWithoutCommitIsAReader(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	admin, topic := newTopic(t, broker, settings{"retention.ms": millis(time.Hour)})
	before := admin.Produce(topic, 0, aged(4, 50*time.Minute)...)
	newConsumer(t, broker, topic, kgo.ConsumerGroup(topic), kgo.DisableAutoCommit(), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()))
	d.awaitReader(topic, topic, -1, report.StateSafe)
	wantNoAlarm(t, d.fresh(), topic)

	end := admin.Produce(topic, 0, aged(4, 50*time.Minute)...)
	d.awaitIncident(report.IncidentAtRisk, topic)
	expireAll(t, admin, topic, end)
	d.awaitSpans(topic, span{0, before, end, model.LossSeen})
}

func incidentNamesTheMember(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	for _, protocol := range [][]kgo.Opt{nil, {kgo.ServerSideBalancer()}} {
		admin, topic := newTopic(t, broker, settings{"retention.ms": millis(time.Hour)})
		admin.Produce(topic, 0, aged(4, 50*time.Minute)...)
		_, other := newTopic(t, broker, nil)
		admin.Produce(other, 0, aged(1, 0)...)
		joinGroup(t, broker, topic, other, append(protocol, kgo.ClientID("a-healthy-one"))...).readUpTo(1)
		joinGroup(t, broker, topic, topic, append(protocol, kgo.ClientID("billing-7"))...).readUpTo(1)
		d.eventually(func() error {
			message := d.awaitIncident(report.IncidentAtRisk, topic).Message
			if !strings.Contains(message, "billing-7") || !strings.Contains(message, "127.0.0.1") || strings.Contains(message, "a-healthy-one") {
				return fmt.Errorf("want the client id and host of the member that is behind: %s", message)
			}
			return nil
		})
	}
}
