//go:build realkafka

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

const (
	day       = 24 * time.Hour
	unlimited = "-1"
	// recordBytes and segmentBytes make four records a segment.
	recordBytes  = 1024
	segmentBytes = 4096
)

type settings = map[string]string

func merged(all ...settings) settings {
	result := settings{}
	for _, some := range all {
		maps.Copy(result, some)
	}
	return result
}

func millis(duration time.Duration) string { return strconv.FormatInt(duration.Milliseconds(), 10) }

func tinySegments(broker *kafkatest.Broker) settings {
	return settings{broker.Cluster.SegmentBytesKey(): strconv.Itoa(segmentBytes)}
}

func aged(count int, age time.Duration) []kafkatest.Record {
	return slices.Repeat([]kafkatest.Record{kafkatest.SizedRecord(recordBytes, time.Now().Add(-age))}, count)
}

// everyBroker places a topic on all of a cluster's brokers, led by the first and then by the last.
func everyBroker(cluster *kafkatest.Cluster) []int32 {
	ids := []int32{1}
	for _, broker := range slices.Backward(cluster.Brokers[1:]) {
		ids = append(ids, broker.ID)
	}
	return ids
}

// newTopic creates a topic of one partition with tiny segments.
func newTopic(t *testing.T, broker *kafkatest.Broker, overrides settings) (admin *kafkatest.Client, topic string) {
	t.Helper()
	admin, topic = broker.Cluster.Client(t), uniqueName(t)
	admin.CreateTopics(kafkatest.Topic{Name: topic, On: everyBroker(broker.Cluster), Configs: merged(tinySegments(broker), overrides)})
	return admin, topic
}

// onOwnBrokers runs test on a new broker of each version, in parallel.
func onOwnBrokers(t *testing.T, properties settings, test func(*testing.T, *kafkatest.Broker)) {
	for _, version := range kafkatest.Versions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, kafkatest.Start(t, kafkatest.Config{Version: version, MetadataInLogDir: true, Properties: properties}).Brokers[0])
		})
	}
}

// awaitRetentionPasses proves that whole passes over the topics with a cleanup
// policy have run since the call, under every setting made before it. Each pass
// eats one record of a canary; the first and the last may be partial.
func awaitRetentionPasses(t *testing.T, broker *kafkatest.Broker, cleanupPolicy string, passes int) {
	t.Helper()
	admin, canary := newTopic(t, broker, settings{"cleanup.policy": cleanupPolicy, "retention.ms": unlimited})
	// A broker applies changes in order, so the earlier ones are in force when this one bites.
	admin.SetConfigs(canary, settings{"retention.ms": "1"})
	for range passes + 2 {
		awaitStartOffset(t, admin, canary, admin.Produce(canary, 0, kafkatest.Record{Key: []byte("k"), Time: time.Now().Add(-time.Hour)}))
	}
}

func awaitStartOffset(t *testing.T, admin *kafkatest.Client, topic string, least int64) {
	t.Helper()
	kafkatest.Eventually(t, patience, func() error {
		if start := admin.StartOffset(topic, 0); start < least {
			return fmt.Errorf("%s starts at %d, below %d", topic, start, least)
		}
		return nil
	})
}

func awaitOverrides(t *testing.T, admin *kafkatest.Client, topic string, want settings) {
	t.Helper()
	kafkatest.Eventually(t, patience, func() error {
		if got := admin.Overrides(topic); !maps.Equal(got, want) {
			return fmt.Errorf("%s has the overrides %v, want %v", topic, got, want)
		}
		return nil
	})
}

func wantOverrides(t *testing.T, admin *kafkatest.Client, topic string, want settings) {
	t.Helper()
	if got := admin.Overrides(topic); !maps.Equal(got, want) {
		t.Fatalf("%s has the overrides %v, want %v", topic, got, want)
	}
}

func setBrokerConfig(t *testing.T, admin *kafkatest.Client, broker *kafkatest.Broker, key, value string) {
	t.Helper()
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(broker.ID)),
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
	}}
	if err := kerr.ErrorForCode(admin.Request(request).(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode); err != nil {
		t.Fatal(err)
	}
}

func partitionDir(broker *kafkatest.Broker, topic string, partition int32) string {
	return filepath.Join(broker.LogDirs[0], fmt.Sprintf("%s-%d", topic, partition))
}

// segmentFile is a segment as a directory listing shows it.
type segmentFile struct {
	path              string
	baseOffset, bytes int64
}

func segmentFiles(t *testing.T, broker *kafkatest.Broker, topic string, partition int32) []segmentFile {
	t.Helper()
	dir := partitionDir(broker, topic, partition)
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var files []segmentFile
	for _, entry := range entries {
		if baseOffset, err := strconv.ParseInt(strings.TrimSuffix(entry.Name(), ".log"), 10, 64); err == nil {
			info, err := entry.Info()
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, segmentFile{filepath.Join(dir, entry.Name()), baseOffset, info.Size()})
		}
	}
	return files
}
