//go:build realkafka

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/doctor"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

func TestOfflineCommandsReadTheMetadataLogAndTheCommits(t *testing.T) {
	t.Parallel()
	for _, version := range []string{kafkatest.Kafka4, kafkatest.Kafka3} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			broker := sharedBroker(t, version)
			offline := func(arguments ...string) outcome {
				return retaind(t, append(arguments, "--offline", "--no-daemon", "--server-properties", broker.PropertiesPath, "-o", "json")...)
			}
			monthOld := kafkatest.Record{Key: []byte("k"), Time: time.Now().Add(-30 * day)}
			var topics []string
			for _, overrides := range []settings{{"cleanup.policy": "compact"}, {"retention.ms": unlimited}, {"retention.ms": millis(40 * day)}} {
				admin, topic := newTopic(t, broker, overrides)
				admin.Produce(topic, 0, monthOld, monthOld)
				admin.Commit(topic, topic, 0, 1)
				topics = append(topics, topic)
			}
			limited := topics[2]
			for _, topic := range topics {
				// The checkpoint of the high watermarks is a few seconds behind, and nothing above it is deletable anyway.
				var partition report.PartitionExplanation
				kafkatest.Eventually(t, patience, func() error {
					partition = decode[report.Explanation](offline("explain", topic).exits(0)).Partitions[0]
					if partition.HighWatermark != 2 {
						return fmt.Errorf("the high watermark is %d", partition.HighWatermark)
					}
					return nil
				})
				if segment := partition.Segments[0]; segment.DeletableNow || (segment.Rule == retention.RuleTime) != (topic == limited) {
					t.Errorf("explain has %s", asJSON(partition))
				}
				if readers := partition.Readers; len(readers) != 1 || readers[0].Name != topic || readers[0].Offset.Or(-1) != 1 {
					t.Errorf("the readers are %s, want %s at 1", asJSON(readers), topic)
				}
			}
			listed := only(decode[report.Report](offline("disk")).Disks[0].Topics, func(topic report.DiskTopic) bool {
				return slices.Contains(topics, topic.Topic) && topic.DeletableBytes == 0
			})
			if len(listed) != len(topics) {
				t.Errorf("disk has nothing deletable only for %s", asJSON(listed))
			}
			if ran := decode[doctor.Diagnosis](offline("doctor", "--only", "retention")).Ran; !slices.Contains(ran, "retention.state-topic-expires") {
				t.Errorf("doctor ran only %v", ran)
			}
			later := decode[report.Explanation](offline("explain", limited, "--at", time.Now().Add(11*day).Format(time.RFC3339)).exits(0))
			if !later.Partitions[0].Segments[0].DeletableNow {
				t.Errorf("past its limit: %s", asJSON(later))
			}
		})
	}
}
