//go:build realkafka

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

const (
	deleteBy = 40 * time.Second
	// The interval and the delete delay make an allowance of 17.3 s, which a loaded machine needs.
	deleteByInterval, deleteDelay, deleteByKeeps = time.Second, 12 * time.Second, 22 * time.Second
)

// watchedLog knows between which times each record arrived.
type watchedLog struct {
	admin          *kafkatest.Client
	topic          string
	sentAt, doneAt []time.Time
}

func (l *watchedLog) produce(stamps ...time.Time) {
	for _, stamp := range stamps {
		l.sentAt = append(l.sentAt, time.Now())
		l.admin.Produce(l.topic, 0, kafkatest.SizedRecord(recordBytes, stamp))
		l.doneAt = append(l.doneAt, time.Now())
	}
}

// check fails if a record can be read after its deadline, or has gone young. One that is exempt may go with those before it.
func (l *watchedLog) check(t *testing.T, exempt int64) (isEmpty bool) {
	t.Helper()
	asked := time.Now()
	start := l.admin.StartOffset(l.topic, 0)
	isEmpty = start == int64(len(l.sentAt))
	if !isEmpty && asked.Sub(l.doneAt[start]) > deleteBy {
		t.Fatalf("offset %d of %s can be read %s after its arrival", start, l.topic, asked.Sub(l.doneAt[start]))
	}
	if start > 0 && start-1 != exempt && time.Since(l.sentAt[start-1]) < deleteByKeeps {
		t.Fatalf("offset %d of %s is gone %s after its arrival", start-1, l.topic, time.Since(l.sentAt[start-1]))
	}
	return isEmpty
}

func TestNoRecordOutlivesDeleteBy(t *testing.T) {
	t.Parallel()
	for name, hasDisk := range map[string]bool{"with a disk": true, "with no disk": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			noRecordOutlivesDeleteBy(t, hasDisk)
		})
	}
}

func noRecordOutlivesDeleteBy(t *testing.T, hasDisk bool) {
	broker := kafkatest.Start(t, kafkatest.Config{}).Brokers[0]
	newLog := func(overrides settings) *watchedLog {
		admin, topic := newTopic(t, broker, merged(overrides, settings{"file.delete.delay.ms": millis(deleteDelay)}))
		return &watchedLog{admin: admin, topic: topic}
	}
	oneSegment := settings{broker.Cluster.SegmentBytesKey(): "1073741824"}
	held, pinned := newLog(settings{"retention.ms": "20000"}), newLog(settings{"retention.ms": "15000"})
	slow, future, buried := newLog(merged(oneSegment, settings{"retention.ms": millis(deleteBy)})), newLog(nil), newLog(oneSegment)
	unlimited, barred := newLog(settings{"retention.ms": "-1"}), newLog(settings{"retention.ms": "-1"})
	admin := held.admin
	admin.Commit("stalled", held.topic, 0, 0)

	rules := fmt.Sprintf("- {topics: [%q, \"*\"], delete_by: %s, hold: {groups: [stalled], max_time: %[2]s}}\n", unlimited.topic, deleteBy)
	path := agentConfig{enforce: true, interval: deleteByInterval, actBefore: time.Minute, rules: rules}.write(t, broker)
	if !hasDisk {
		path = saveText(t, filepath.Join(t.TempDir(), "retaind.yaml"), fmt.Sprintf(
			"kafka: {bootstrap: [%q], cluster_id: %q}\nmode: enforce\ninterval: %s\nact_before: 1m\nstate_dir: %q\nlisten: 127.0.0.1:0\ndisk: {reserve: 1MiB}\nrules:\n%s",
			broker.Address, broker.Cluster.ID, deleteByInterval, t.TempDir(), rules))
	}
	d := launchDaemon(t, path)
	d.afterCycles(2)

	// These commands have no config.
	for _, topic := range []string{pinned.topic, unlimited.topic} {
		operate(t, broker.Cluster, "pin", topic, "--for", "1h", "--max-time", "1h").exits(2).says("--max-time 1h is above delete_by", "40s")
		operate(t, broker.Cluster, "pin", topic, "--for", "1h").exits(0).says("has delete_by: 40s")
		if pin := d.awaitPins(topic, 1)[0]; pin.MaxTimeMs != deleteBy.Milliseconds() {
			t.Errorf("the pin's ceiling is %d ms", pin.MaxTimeMs)
		}
	}

	const buriedOffset = 2
	all := []*watchedLog{held, pinned, slow, future, buried, unlimited}
	barred.produce(time.Time{})
	future.produce(time.Now().Add(50 * time.Minute))
	buried.produce(time.Time{}, time.Time{}, time.UnixMilli(0))
	began, wasWarned := time.Now(), false
	kafkatest.Eventually(t, 3*deleteBy, func() (err error) {
		// The slow topic's only segment stays young.
		for _, log := range all {
			isWritten := time.Since(began) < 8*time.Second || (log == slow && time.Since(began) < 20*time.Second)
			if isWritten && (len(log.doneAt) == 0 || time.Since(log.doneAt[len(log.doneAt)-1]) > 700*time.Millisecond) {
				log.produce(time.Time{})
			}
			exempt := int64(-1)
			if log == buried {
				exempt = buriedOffset
			}
			if !log.check(t, exempt) {
				err = fmt.Errorf("%s still has records", log.topic)
			}
		}
		time.Sleep(100 * time.Millisecond)
		return err
	})

	var trimmedTo int64
	for _, event := range d.awaitHistory(string(model.ActionExpire), future.topic, 2) {
		if trim := event.Trims[0]; trim.FromOffset != trimmedTo || !strings.Contains(event.Reason, "delete_by=40s") {
			t.Errorf("after offset %d the journal has %s", trimmedTo, asJSON(event))
		}
		trimmedTo = event.Trims[0].ToOffset
	}
	for _, event := range d.events("--topic", held.topic) {
		wasWarned = wasWarned || (event.Incident == report.IncidentAtRisk && strings.Contains(event.Reason, "delete_by=40s"))
		if event.Loss != nil && (!wasWarned || !strings.Contains(event.Reason, "delete_by=40s")) {
			t.Errorf("the loss has no warning before it, or another cause: %s", asJSON(d.events("--topic", held.topic)))
		}
	}
	d.awaitHistory("loss", held.topic, 1)
	if hasDisk {
		wantPhrases(t, d.awaitHistory("incident_opened", buried.topic, 1)[0].Reason, "offset 2 of partition 0 is stamped 1970")
	}
	wantPhrases(t, d.awaitIncident(report.IncidentDeadline, barred.topic).Message, "it has neither limit")
	wantStartOffset(t, admin, barred.topic, 0)
	if age := d.metric(`retaind_topic_oldest_record_age_seconds{topic="` + barred.topic + `"}`); age == "" || age == "0" {
		t.Errorf("the oldest record's age is %q", age)
	}
}

// After a trim past a future timestamp Kafka finds no record by time, although young ones follow.
func TestDeleteBySparesWhatALookUpMisses(t *testing.T) {
	t.Parallel()
	broker := startLazyBroker(t, nil)
	admin, topic := newTopic(t, broker, settings{"retention.ms": millis(30 * day)})
	const perSegment = segmentBytes / recordBytes
	admin.Produce(topic, 0, aged(1, -50*time.Minute)...)
	for age := range perSegment - 1 {
		admin.Produce(topic, 0, aged(1, 9*day-time.Duration(age)*time.Hour)...)
	}
	admin.Produce(topic, 0, aged(3, 0)...)
	admin.DeleteRecords(topic, 0, 1)
	admin.Commit("behind", topic, 0, 2)

	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{
		{CurrentLeaderEpoch: -1, Timestamp: time.Now().Add(-day).UnixMilli()},
	}}}
	if answer, _ := admin.Request(request).(*kmsg.ListOffsetsResponse); answer.Topics[0].Partitions[0].Offset != -1 {
		t.Fatalf("this broker does find them: %+v", answer.Topics)
	}

	rules := fmt.Sprintf("rules: [{topics: [%q], delete_by: 1d}]\n", topic)
	noDisk := saveText(t, filepath.Join(t.TempDir(), "retaind.yaml"), fmt.Sprintf("kafka: {bootstrap: [%q]}\nlisten: 127.0.0.1:0\nstate_dir: %q\n%s", broker.Address, t.TempDir(), rules))
	for _, path := range []string{noDisk, agentConfig{more: rules}.write(t, broker)} {
		plan := retaind(t, "plan", "--config", path)
		plan.says("delete_by "+topic, fmt.Sprintf("offsets 1-%d", perSegment-1), "behind loses", "sooner than retention.ms=30d")
		t.Log(plan.stdout)
	}
}
