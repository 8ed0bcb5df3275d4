//go:build realkafka

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
)

func drillTieredDeadline(t *testing.T) {
	broker := kafkatest.Start(t, kafkatest.Config{Tiered: true}).Brokers[0]
	for name, hasDisk := range map[string]bool{"with a disk": true, "with no disk": false} {
		t.Run(name, func(t *testing.T) { keepTieredDeadline(t, broker, hasDisk) })
	}
}

func keepTieredDeadline(t *testing.T, broker *kafkatest.Broker, hasDisk bool) {
	const perSegment = segmentBytes / recordBytes
	const due, young = 3 * perSegment, 4 * perSegment
	overrides := settings{"remote.storage.enable": "true", "retention.ms": millis(30 * day), "local.retention.bytes": fmt.Sprint(segmentBytes)}
	admin, plain := newTopic(t, broker, overrides)
	_, blinded := newTopic(t, broker, overrides)
	_, future := newTopic(t, broker, merged(overrides, settings{"file.delete.delay.ms": millis(deleteDelay)}))
	admin.Produce(plain, 0, aged(due, 2*day)...)
	admin.Produce(blinded, 0, aged(1, -50*time.Minute)...)
	admin.Produce(blinded, 0, aged(perSegment-1, 2*day)...)
	for _, topic := range []string{plain, blinded} {
		admin.Produce(topic, 0, aged(young, time.Hour)...)
		awaitLocalBytes(t, broker.Cluster, topic, 2*segmentBytes-1)
	}
	admin.DeleteRecords(blinded, 0, 1)
	// The deleted record's timestamp sends the look-up to the first segment, and from there straight to the disk.
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: blinded, Partitions: []kmsg.ListOffsetsRequestTopicPartition{
		{CurrentLeaderEpoch: -1, Timestamp: time.Now().Add(-day).UnixMilli()},
	}}}
	if answer, _ := admin.Request(request).(*kmsg.ListOffsetsResponse); answer.Topics[0].Partitions[0].Offset <= perSegment {
		t.Fatalf("this broker skips no young record: %+v", answer.Topics)
	}

	rules := fmt.Sprintf("- {topics: [%q, %q], delete_by: 1d}\n- {topics: [%q], delete_by: %s}\n", plain, blinded, future, deleteBy)
	path := noDiskConfig(t, broker, rules)
	if hasDisk {
		path = agentConfig{enforce: true, rules: rules}.write(t, broker)
	}
	d := launchDaemon(t, path)
	defer d.stop()
	d.awaitHistory(string(model.ActionExpire), plain, 1)
	d.awaitHistory(string(model.ActionExpire), blinded, 1)

	log := &watchedLog{admin: admin, topic: future}
	log.produce(time.Now().Add(50 * time.Minute))
	log.produce(make([]time.Time, young)...)
	awaitLocalBytes(t, broker.Cluster, future, 2*segmentBytes-1)
	kafkatest.Eventually(t, 2*deleteBy, func() error { return unless(log.check(t, -1), "%s still has records", future) })
	wantStartOffset(t, admin, plain, due)
	wantStartOffset(t, admin, blinded, perSegment)
}
