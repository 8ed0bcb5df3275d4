//go:build realkafka

package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
)

const adapterPatience = time.Minute

// newAdapter returns an adapter that has seen the topics that exist now.
func newAdapter(t *testing.T, cluster *kafkatest.Cluster) (*kafka.Client, kafka.Cluster) {
	t.Helper()
	adapter := kafka.New(kafka.Options{Bootstrap: cluster.Bootstrap(), Timeout: 20 * time.Second})
	t.Cleanup(adapter.Close)
	metadata, err := adapter.Metadata(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return adapter, metadata
}

// brokersTopicID returns a topic's id as Kafka itself spells it.
func brokersTopicID(t *testing.T, broker *kafkatest.Broker, topic string) string {
	t.Helper()
	if broker.Cluster.Version == kafkatest.Kafka2 {
		// It leaves a new partition without partition.metadata.
		_, rest, _ := strings.Cut(broker.Cluster.Tool(t, "kafka-topics", "--bootstrap-server", broker.Address, "--describe", "--topic", topic), "TopicId: ")
		id, _, _ := strings.Cut(rest, "\t")
		return id
	}
	text, err := os.ReadFile(filepath.Join(broker.LogDirs[0], topic+"-1", "partition.metadata"))
	if err != nil {
		t.Fatal(err)
	}
	_, id, _ := strings.Cut(strings.TrimSpace(string(text)), "topic_id: ")
	return id
}

func TestAdapterReadsMetadataAndOffsets(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		admin, topic := broker.Cluster.Client(t), uniqueName(t)
		admin.CreateTopics(kafkatest.Topic{Name: topic, Partitions: 2})
		admin.Produce(topic, 1, slices.Repeat([]kafkatest.Record{kafkatest.SizedRecord(1024, time.Time{})}, 5)...)
		admin.DeleteRecords(topic, 1, 2)

		adapter, metadata := newAdapter(t, broker.Cluster)
		if metadata.ID != broker.Cluster.ID || !slices.Equal(metadata.Brokers, []int32{1}) {
			t.Errorf("cluster %s with brokers %v, want %s with broker 1", metadata.ID, metadata.Brokers, broker.Cluster.ID)
		}
		only := []int32{1}
		want := kafka.Topic{Name: topic, ID: brokersTopicID(t, broker, topic), Partitions: []kafka.Partition{
			{ID: 0, Leader: 1, Replicas: only}, {ID: 1, Leader: 1, Replicas: only},
		}}
		if !slices.ContainsFunc(metadata.Topics, func(got kafka.Topic) bool { return reflect.DeepEqual(got, want) }) {
			t.Errorf("no %+v among %+v", want, metadata.Topics)
		}

		empty, full := model.TopicPartition{Topic: topic}, model.TopicPartition{Topic: topic, Partition: 1}
		both := []model.TopicPartition{empty, full}
		if got := adapter.StartOffsets(t.Context(), both); !maps.Equal(got, map[model.TopicPartition]kafka.OffsetResult{empty: {}, full: {Offset: 2}}) {
			t.Errorf("start offsets %v, want 0 and 2", got)
		}
		if got := adapter.HighWatermarks(t.Context(), both); !maps.Equal(got, map[model.TopicPartition]kafka.OffsetResult{empty: {}, full: {Offset: 5}}) {
			t.Errorf("high watermarks %v, want 0 and 5", got)
		}
	})
}

func TestAdapterChangesOnlyTheSettingsNamed(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		admin, topic := broker.Cluster.Client(t), uniqueName(t)
		before := map[string]string{"retention.bytes": "4096", "cleanup.policy": "compact,delete", broker.Cluster.SegmentBytesKey(): "4096"}
		admin.CreateTopics(kafkatest.Topic{Name: topic, Configs: before})
		adapter, _ := newAdapter(t, broker.Cluster)
		if err := adapter.CheckIncrementalAlter(t.Context()); err != nil {
			t.Fatal(err)
		}
		alterAndSee := func(changes []kafka.Alteration, timeLimit, sizeLimit kafka.ConfigValue) {
			t.Helper()
			if err := adapter.AlterTopic(t.Context(), topic, changes); err != nil {
				t.Fatal(err)
			}
			want := map[string]kafka.ConfigValue{
				"retention.ms": timeLimit, "retention.bytes": sizeLimit,
				broker.Cluster.SegmentBytesKey(): {Value: "4096", Source: kafka.SourceTopic},
			}
			kafkatest.Eventually(t, adapterPatience, func() error {
				got := adapter.TopicConfigs(t.Context(), broker.ID, []string{topic}, slices.Collect(maps.Keys(want)))[topic]
				if !maps.Equal(got.Values, want) {
					return fmt.Errorf("settings %v, want %v", got, want)
				}
				return nil
			})
		}
		alterAndSee([]kafka.Alteration{{Key: "retention.ms", Value: "-1"}, {Key: "retention.bytes", Value: "9000"}},
			kafka.ConfigValue{Value: "-1", Source: kafka.SourceTopic}, kafka.ConfigValue{Value: "9000", Source: kafka.SourceTopic})
		alterAndSee([]kafka.Alteration{{Key: "retention.ms", Delete: true}, {Key: "retention.bytes", Value: "4096"}},
			kafka.ConfigValue{Value: "604800000", Source: kafka.SourceDefault}, kafka.ConfigValue{Value: "4096", Source: kafka.SourceTopic})

		err := adapter.AlterTopic(t.Context(), topic, []kafka.Alteration{{Key: "retention.ms", Value: "soon"}, {Key: "retention.bytes", Value: "1"}})
		if err == nil || errors.Is(err, kafka.ErrOutcomeUnknown) {
			t.Errorf("a bad value gave %v, want a plain refusal", err)
		}
		if after := admin.Overrides(topic); !maps.Equal(after, before) {
			t.Errorf("overrides %v, want %v", after, before)
		}
	})
}

func TestAdapterReadsBrokerSettings(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		adapter, _ := newAdapter(t, broker.Cluster)
		got := adapter.BrokerConfig(t.Context(), broker.ID,
			[]string{"log.retention.ms", "log.retention.minutes", "log.retention.hours", "log.retention.check.interval.ms"})
		want := map[string]kafka.ConfigValue{
			"log.retention.hours":             {Value: "168", Source: kafka.SourceDefault},
			"log.retention.check.interval.ms": {Value: "500", Source: kafka.SourceFile},
		}
		if got.Err != nil || !maps.Equal(got.Values, want) {
			t.Errorf("settings %v, want %v", got, want)
		}
		if all := adapter.BrokerConfig(t.Context(), broker.ID, nil); all.Values["log.dirs"].Value != broker.LogDirs[0] {
			t.Errorf("all settings have log.dirs %v (error %v), want %s", all.Values["log.dirs"], all.Err, broker.LogDirs[0])
		}
	})
}

func TestAdapterKeepsAnEmptyCleanupPolicy(t *testing.T) {
	t.Parallel()
	broker, topic := sharedBroker(t, kafkatest.Kafka4), uniqueName(t)
	broker.Cluster.Client(t).CreateTopics(kafkatest.Topic{Name: topic, Configs: map[string]string{"cleanup.policy": ""}})
	adapter, _ := newAdapter(t, broker.Cluster)
	got := adapter.TopicConfigs(t.Context(), broker.ID, []string{topic}, nil)[topic]
	if value := got.Values["cleanup.policy"]; value != (kafka.ConfigValue{Source: kafka.SourceTopic}) {
		t.Errorf("cleanup.policy is %v (error %v), want an empty override", value, got.Err)
	}
}

func TestAdapterReadsGroupsAndCommits(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		admin, topic := broker.Cluster.Client(t), uniqueName(t)
		admin.CreateTopics(kafkatest.Topic{Name: topic, Partitions: 2})
		first, second := model.TopicPartition{Topic: topic}, model.TopicPartition{Topic: topic, Partition: 1}
		want := map[string]kafka.Commits{
			topic + "-billing": {Offsets: map[model.TopicPartition]int64{first: 7, second: -1}},
			topic + "-audit":   {Offsets: map[model.TopicPartition]int64{second: 3}},
		}
		for group, commits := range want {
			for tp, offset := range commits.Offsets {
				admin.Commit(group, tp.Topic, tp.Partition, offset)
			}
		}

		adapter, _ := newAdapter(t, broker.Cluster)
		var groups []kafka.Group
		kafkatest.Eventually(t, adapterPatience, func() (err error) {
			groups, err = adapter.ListGroups(t.Context())
			return err
		})
		groups = slices.DeleteFunc(groups, func(g kafka.Group) bool { return !strings.HasPrefix(g.Name, topic+"-") })
		groupType := "classic"
		if broker.Cluster.Version == kafkatest.Kafka2 {
			groupType = ""
		}
		wantGroups := []kafka.Group{
			{Name: topic + "-audit", State: "Empty", Type: groupType, Coordinator: 1, OnlyCommits: true},
			{Name: topic + "-billing", State: "Empty", Type: groupType, Coordinator: 1, OnlyCommits: true},
		}
		if !slices.Equal(groups, wantGroups) {
			t.Fatalf("groups %+v, want %+v", groups, wantGroups)
		}
		want[topic+"-absent"] = kafka.Commits{Offsets: map[model.TopicPartition]int64{}}
		if got := adapter.Commits(t.Context(), append(groups, kafka.Group{Name: topic + "-absent", Coordinator: 1})); !reflect.DeepEqual(got, want) {
			t.Errorf("commits %v, want %v", got, want)
		}
	})
}

// newLedgerTopic creates a compacted topic, and waits until it can be read.
func newLedgerTopic(t *testing.T, adapter *kafka.Client, settings ...kafka.Alteration) string {
	t.Helper()
	topic := uniqueName(t)
	for range 2 {
		if err := adapter.CreateCompactedTopic(t.Context(), topic, 1, settings); err != nil {
			t.Fatal(err)
		}
	}
	kafkatest.Eventually(t, adapterPatience, func() error {
		_, _, err := readAll(t.Context(), adapter, topic, 0)
		return err
	})
	return topic
}

func TestAdapterAppendsAndReadsUnderEveryCompression(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		adapter, _ := newAdapter(t, broker.Cluster)
		for _, codec := range []string{"producer", "gzip", "snappy", "lz4", "zstd"} {
			topic := newLedgerTopic(t, adapter, kafka.Alteration{Key: "compression.type", Value: codec})
			records := []kafka.Record{
				{Offset: 0, Key: []byte("a"), Value: []byte("1")},
				{Offset: 1, Key: []byte("empty"), Value: []byte{}},
				{Offset: 2, Key: []byte("tombstone"), ClusterID: "c1"},
				{Offset: 3, Key: []byte("over 1 MiB"), Value: slices.Repeat([]byte("verdict "), 140_000)},
			}
			for batch := range slices.Chunk(records, 3) {
				if first, err := adapter.Append(t.Context(), topic, batch); err != nil || first != batch[0].Offset {
					t.Fatalf("%s: appended at %d (error %v), want %d", codec, first, err, batch[0].Offset)
				}
			}
			if got, next, err := readAll(t.Context(), adapter, topic, 1); err != nil || next != 4 || !reflect.DeepEqual(got, records[1:]) {
				t.Errorf("%s: read %v up to %d (error %v), want %v up to 4", codec, got, next, err, records[1:])
			}
			if got, next, err := readAll(t.Context(), adapter, topic, 4); err != nil || next != 4 || len(got) != 0 {
				t.Errorf("%s: at the end read %v up to %d (error %v), want nothing", codec, got, next, err)
			}
			if _, _, err := readAll(t.Context(), adapter, topic, 5); !errors.Is(err, kafka.ErrOutOfRange) {
				t.Errorf("%s: past the end got %v, want ErrOutOfRange", codec, err)
			}
		}
	})
}

func TestAdapterReadsACompactedLog(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		admin := broker.Cluster.Client(t)
		adapter, _ := newAdapter(t, broker.Cluster)
		topic := newLedgerTopic(t, adapter,
			kafka.Alteration{Key: "segment.ms", Value: "1"}, kafka.Alteration{Key: "min.cleanable.dirty.ratio", Value: "0"})
		// Each record gets a segment. The cleaner keeps the transaction's batch,
		// empty, to remember its producer.
		at := time.Now().Add(-time.Minute)
		admin.ProduceTransaction(topic, 0, true, kafkatest.Record{Key: []byte("a"), Value: []byte("old"), Time: at})
		var end int64
		for i, key := range []string{"a", "b", "a", "b", "last"} {
			end = admin.Produce(topic, 0, kafkatest.Record{Key: []byte(key), Value: []byte("v"), Time: time.Now().Add(time.Duration(i+1) * time.Second)})
		}
		want := []kafka.Record{
			{Offset: 4, Key: []byte("a"), Value: []byte("v")},
			{Offset: 5, Key: []byte("b"), Value: []byte("v")},
			{Offset: 6, Key: []byte("last"), Value: []byte("v")},
		}
		kafkatest.Eventually(t, adapterPatience, func() error {
			got, next, err := readAll(t.Context(), adapter, topic, 0)
			if err != nil || next != end {
				t.Fatalf("read up to %d (error %v), want %d", next, err, end)
			}
			if !reflect.DeepEqual(got, want) {
				return fmt.Errorf("read %v, want %v", got, want)
			}
			return nil
		})
	})
}

func TestAdapterReadsMoreThanOneFetch(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		const count = 12
		adapter, _ := newAdapter(t, broker.Cluster)
		topic := newLedgerTopic(t, adapter)
		for range count {
			if _, err := adapter.Append(t.Context(), topic, []kafka.Record{{Key: []byte("k"), Value: make([]byte, 900_000)}}); err != nil {
				t.Fatal(err)
			}
		}
		if got, next, err := readAll(t.Context(), adapter, topic, 0); err != nil || len(got) != count || next != count {
			t.Errorf("read %d records up to %d (error %v), want %d", len(got), next, err, count)
		}
	})
}

func readAll(ctx context.Context, client *kafka.Client, topic string, from int64) (records []kafka.Record, next int64, err error) {
	next, err = client.Read(ctx, topic, from, func(record kafka.Record) { records = append(records, record) })
	return records, next, err
}
