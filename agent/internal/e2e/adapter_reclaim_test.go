//go:build realkafka

package e2e

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

func TestAdapterProbesAndDeletesRecords(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		admin, topic := broker.Cluster.Client(t), uniqueName(t)
		admin.CreateTopics(kafkatest.Topic{Name: topic, Partitions: 2})
		admin.Produce(topic, 0, slices.Concat(aged(3, day), aged(2, 0))...)
		adapter, _ := newAdapter(t, broker.Cluster)
		full, empty, missing := model.TopicPartition{Topic: topic}, model.TopicPartition{Topic: topic, Partition: 1}, model.TopicPartition{Topic: topic, Partition: 2}

		for age, want := range map[time.Duration]int64{2 * day: 0, time.Hour: 3, -time.Hour: -1} {
			atMs := time.Now().Add(-age).UnixMilli()
			got := adapter.OffsetsAt(t.Context(), map[model.TopicPartition]int64{full: atMs, empty: atMs, missing: atMs})
			isDated := want < 0 || (atMs <= got[full].TimestampMs && got[full].TimestampMs <= time.Now().UnixMilli())
			if got[full].Offset != want || got[full].Err != nil || !isDated || got[empty] != (kafka.OffsetResult{Offset: -1}) || !errors.Is(got[missing].Err, kafka.ErrUnknownTopic) {
				t.Errorf("%s ago: %v, want offset %d, none and an error", age, got, want)
			}
		}

		dirs, err := adapter.LogDirs(t.Context(), broker.ID, []model.TopicPartition{full, empty, missing})
		if err != nil || len(dirs) != 1 || dirs[0].Path != broker.LogDirs[0] {
			t.Fatalf("log dirs %v, %v; want %v", dirs, err, broker.LogDirs)
		}
		if want := (map[model.TopicPartition]int64{full: 5 * recordBytes, empty: 0}); !maps.Equal(dirs[0].SizeBytes, want) {
			t.Errorf("sizes %v, want %v", dirs[0].SizeBytes, want)
		}
		free, total := dirs[0].FreeBytes.Or(0), dirs[0].TotalBytes.Or(0)
		tellsCapacity := 0 < free && free < total
		if tellsCapacity == (broker.Cluster.Version == kafkatest.Kafka2) {
			t.Errorf("%d of %d bytes are free, want figures from Kafka 3.3 on and none before", free, total)
		}

		outcomes := adapter.DeleteRecords(t.Context(), map[model.TopicPartition]int64{full: 2, empty: 1, missing: 0})
		if outcomes[full] != nil || !errors.Is(outcomes[empty], kafka.ErrOutOfRange) || !errors.Is(outcomes[missing], kafka.ErrUnknownTopic) {
			t.Errorf("outcomes %v, want success, out of range and unknown", outcomes)
		}
		if err := adapter.DeleteRecords(t.Context(), map[model.TopicPartition]int64{full: -1})[full]; err == nil {
			t.Error("-1, which to Kafka means everything, was sent")
		}
		wantStartOffset(t, admin, topic, 2)
	})
}

func TestAdapterDescribesMembers(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		admin, topic := newTopic(t, broker, nil)
		active, idle, missing := topic+"-active", topic+"-idle", topic+"-missing"
		admin.Commit(idle, topic, 0, 0)
		joinGroup(t, broker, active, topic).readUpTo(admin.Produce(topic, 0, aged(1, 0)...))
		adapter, _ := newAdapter(t, broker.Cluster)
		groups, err := adapter.ListGroups(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		groups = only(groups, func(group kafka.Group) bool { return group.Name == active || group.Name == idle })
		got := adapter.Members(t.Context(), append(groups, kafka.Group{Name: missing, Coordinator: broker.ID}))
		member := model.Member{ClientID: "kgo", Host: "127.0.0.1", Assigned: []model.TopicPartition{{Topic: topic}}}
		want := map[string]kafka.Membership{
			active:  {Count: units.Known[int64](1), Roster: []model.Member{member}, Settled: true},
			idle:    {Count: units.Known[int64](0), Settled: true},
			missing: {},
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("members %+v, want %+v", got, want)
		}
	})
}
