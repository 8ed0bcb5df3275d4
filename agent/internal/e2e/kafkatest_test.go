//go:build realkafka

package e2e

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

// The other tests rely on the test client's sizes, times and offsets, so Kafka's
// own dump tool checks them.
func TestClientWritesWhatItIsToldTo(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		const neverRoll = "9000000000000000"
		admin, topic := broker.Cluster.Client(t), uniqueName(t)
		admin.CreateTopics(kafkatest.Topic{Name: topic, Configs: map[string]string{"retention.ms": "-1", "segment.ms": neverRoll}})
		at := time.UnixMilli(1_600_000_000_123)
		admin.Produce(topic, 0, kafkatest.SizedRecord(1024, at))
		end := admin.ProduceTransaction(topic, 0, false, kafkatest.Record{Value: []byte("aborted"), Time: at})

		dump := broker.Cluster.Tool(t, "kafka-dump-log", "--files", filepath.Join(broker.LogDirs[0], topic+"-0", "00000000000000000000.log"))
		for _, want := range []string{"CreateTime: 1600000000123 size: 1024", "isControl: true"} {
			if !strings.Contains(dump, want) {
				t.Errorf("no %q in:\n%s", want, dump)
			}
		}
		if records := admin.Consume(topic, 0, 0, end); end != 3 || len(records) != 2 || !records[0].Time.Equal(at) {
			t.Errorf("consumed %d records up to %d, want 2 up to 3, the first from %s", len(records), end, at)
		}
		admin.Commit(topic, topic, 0, 2)
		if got := admin.Committed(topic, topic, 0); got != 2 {
			t.Errorf("commit %d, want 2", got)
		}
		admin.SetConfigs(topic, map[string]string{"retention.bytes": "100000"})
		admin.DeleteConfigs(topic, "retention.ms")
		if got := admin.Overrides(topic); !maps.Equal(got, map[string]string{"retention.bytes": "100000", "segment.ms": neverRoll}) {
			t.Errorf("overrides %v, want retention.bytes and segment.ms", got)
		}
		admin.DeleteTopic(topic)
	})
}

// A JVM ignores an archive that does not fit, and the tests would only get slower.
func TestClassArchiveFits(t *testing.T) {
	t.Parallel()
	runClient(t, "", slices.Concat([]string{"java", "-Xshare:on"}, kafkatest.JavaOptions(t, kafkatest.Kafka4),
		[]string{"-verbose:class", "-cp", kafkaClassPath(t), "kafka.Kafka", "--version"})...).
		exits(0).says("kafka.Kafka source: shared objects file")
}
