//go:build realkafka

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// The broker is its own, since so many groups would slow every other test's daemon.
func TestCrowdThatLosesAtOnceIsCountedExactly(t *testing.T) {
	t.Parallel()
	const groups, partitions, offsetsEach = 300, 50, 4
	const allOffsets = groups * partitions * offsetsEach
	broker := kafkatest.Start(t, kafkatest.Config{}).Brokers[0]
	admin, topic := broker.Cluster.Client(t), "orders"
	admin.CreateTopics(kafkatest.Topic{Name: topic, Partitions: partitions, Configs: settings{"retention.ms": unlimited}})
	for partition := range int32(partitions) {
		admin.ProduceBatch(topic, partition, aged(offsetsEach, day)...)
	}
	admin.Commit("group-0", topic, 0, 0) // waits for the coordinator
	for index := range groups {
		commitAllAtZero(t, admin, fmt.Sprint("group-", index), topic, partitions)
	}

	stateDir := t.TempDir()
	d := startDaemon(t, broker, agentConfig{enforce: true, interval: time.Second, stateDir: stateDir})
	d.awaitCycles(1)
	admin.SetConfigs(topic, settings{"retention.ms": millis(time.Hour)})
	d.eventually(func() error {
		for partition := range int32(partitions) {
			if admin.StartOffset(topic, partition) != offsetsEach {
				return fmt.Errorf("partition %d has not expired", partition)
			}
		}
		return nil
	})
	d.awaitCycles(2)
	journalBytes := func() int64 {
		info, err := os.Stat(filepath.Join(stateDir, "journal.jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		return info.Size()
	}
	settledBytes := journalBytes()
	d.awaitCycles(2)
	status := d.await(func(report.Report) error { return nil })
	if counted := offsetsIn(status.Losses); counted != allOffsets || len(incidentsIn(status, topic)) != groups {
		t.Errorf("%d offsets are counted, with %d incidents", counted, len(incidentsIn(status, topic)))
	}
	if journalBytes() != settledBytes || strings.Contains(d.log(), "msg=incident_closed incident=loss") {
		t.Errorf("the journal went from %d to %d bytes, or an incident closed", settledBytes, journalBytes())
	}

	d.stop()
	if shared := sharedLosses(t, broker.Cluster, topic); offsetsIn(shared) != allOffsets || len(shared) != groups*partitions {
		t.Errorf("with no state_dir, history has %d losses of %d offsets", len(shared), offsetsIn(shared))
	}
}

// awaitCycles asks for no report, which is megabytes here.
func (d *daemon) awaitCycles(count int) {
	d.t.Helper()
	var seen []string
	d.eventually(func() error {
		if seen = slices.Compact(append(seen, d.metric("retaind_agent_cycles_total"))); len(seen) <= count {
			return fmt.Errorf("the daemon has been at the cycles %v", seen)
		}
		return nil
	})
}

func commitAllAtZero(t *testing.T, admin *kafkatest.Client, group, topic string, partitions int32) {
	t.Helper()
	commits := kmsg.OffsetCommitRequestTopic{Topic: topic}
	for partition := range partitions {
		commits.Partitions = append(commits.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: partition, LeaderEpoch: -1})
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Topics = group, []kmsg.OffsetCommitRequestTopic{commits}
	kafkatest.Eventually(t, patience, func() error {
		return kerr.ErrorForCode(admin.Request(request).(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode)
	})
}

func offsetsIn(losses []model.Loss) (offsets int64) {
	for _, loss := range losses {
		offsets += loss.ToOffset - loss.FromOffset
	}
	return offsets
}

// sharedLosses are what history shows to somebody who has no state_dir.
func sharedLosses(t *testing.T, cluster *kafkatest.Cluster, topic string) (losses []model.Loss) {
	t.Helper()
	history := retaind(t, "history", "--bootstrap", cluster.Brokers[0].Address,
		"--state-dir", filepath.Join(t.TempDir(), "none"), "--topic", topic, "-o", "json").exits(0)
	for _, event := range decode[struct{ Events []report.Event }](history).Events {
		if event.Kind == "loss" {
			losses = append(losses, *event.Loss)
		}
	}
	return losses
}
