package loop

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/notify"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// stall is a broker whose topics have one partition each, and one group that is a minute from losing it.
type stall struct {
	crowd
	topics   []string
	settings map[string]map[string]kafka.ConfigValue
}

func newStall(topics int) *stall {
	s := &stall{settings: map[string]map[string]kafka.ConfigValue{
		ledger.Topic: {"cleanup.policy": {Value: "compact", Source: kafka.SourceTopic}, "retention.ms": {Value: "-1", Source: kafka.SourceTopic}},
	}}
	for index := range topics {
		name := fmt.Sprintf("topic-%04d", index)
		s.topics = append(s.topics, name)
		s.settings[name] = map[string]kafka.ConfigValue{"retention.ms": {Value: "86400000", Source: kafka.SourceTopic}}
	}
	return s
}

func (s *stall) Metadata(context.Context) (kafka.Cluster, error) {
	cluster := kafka.Cluster{ID: "c1", Brokers: []int32{1}}
	for _, name := range slices.Sorted(maps.Keys(s.settings)) {
		cluster.Topics = append(cluster.Topics, kafka.Topic{Name: name, ID: "id-" + name, Partitions: []kafka.Partition{{Leader: 1, Replicas: []int32{1}}}})
	}
	return cluster, nil
}

func (s *stall) Scan(context.Context, map[model.TopicPartition][]int64) []model.LogDir {
	dir := model.LogDir{Path: "/data", Filesystem: model.Filesystem{UsedBytes: units.Known[int64](1 << 30), FreeBytes: units.Known[int64](1 << 40)}}
	writtenMs := s.Now().Add(time.Minute - 24*time.Hour).UnixMilli()
	for _, name := range append([]string{ledger.Topic}, s.topics...) {
		dir.Replicas = append(dir.Replicas, model.Replica{
			TopicPartition: model.TopicPartition{Topic: name}, TopicID: "id-" + name, EndOffset: crowdEndOffset,
			Segments: []retention.Segment{{SizeBytes: 1000, LargestTimestampMs: writtenMs, ModifiedMs: writtenMs}},
		})
	}
	return []model.LogDir{dir}
}

func (s *stall) TopicConfigs(_ context.Context, _ int32, names, _ []string) map[string]kafka.Config {
	configs := map[string]kafka.Config{}
	for _, name := range names {
		configs[name] = kafka.Config{Values: s.settings[name]}
	}
	return configs
}

func (s *stall) TryAlterTopics(context.Context, map[string][]kafka.Alteration) map[string]error {
	return nil
}

func (s *stall) AlterTopic(_ context.Context, topic string, changes []kafka.Alteration) error {
	for _, change := range changes {
		s.settings[topic][change.Key] = kafka.ConfigValue{Value: change.Value, Source: kafka.SourceTopic}
	}
	return nil
}

func (s *stall) ListGroups(context.Context) (groups []kafka.Group, err error) {
	for _, name := range s.topics {
		groups = append(groups, kafka.Group{Name: name, State: "Empty"})
	}
	return groups, nil
}

func (s *stall) Commits(_ context.Context, groups []kafka.Group) map[string]kafka.Commits {
	commits := map[string]kafka.Commits{}
	for _, group := range groups {
		commits[group.Name] = kafka.Commits{Offsets: map[model.TopicPartition]int64{{Topic: group.Name}: 0}}
	}
	return commits
}

// nullStore leaves out the disk's waits, which would hide the agent's own work.
type nullStore struct{}

func (nullStore) Append(...journal.Entry) error   { return nil }
func (nullStore) Save(journal.Recollection) error { return nil }

// takeHolds times the cycle that holds every topic.
func takeHolds(b *testing.B, topics int) time.Duration {
	broker, log, holds := newStall(topics), slog.New(slog.DiscardHandler), 0
	rule := model.TopicRule{Topics: []string{"topic-*"}, Hold: &model.HoldRule{Groups: []string{"*"}, MaxTime: 14 * 24 * time.Hour}}
	agent := New(Parts{
		Config: &config.Config{
			BrokerID: units.Known[int64](1), Enforce: true, MaxWritesPerHour: topics,
			Rules: model.Rules{Interval: 30 * time.Second, WarnBefore: 2 * time.Hour, ActBefore: time.Hour, Topics: []model.TopicRule{rule}},
		},
		Kafka: broker, Scanner: broker, Clock: broker, Store: nullStore{}, Log: log,
		Notifier: notify.New(notify.Options{Clock: broker, Log: log}), Publish: func(status report.Report) { holds = len(status.Holds) },
	})
	runtime.GC()
	started := time.Now()
	err := agent.Cycle(b.Context())
	took := time.Since(started)
	if err != nil || holds != topics || agent.health.Writes != int64(topics) {
		b.Fatalf("%d holds and %d writes, want %d: %v", holds, agent.health.Writes, topics, err)
	}
	return took
}

// BenchmarkHolds sets taking 800 holds against taking 80. The two take turns, so that a change in the machine's load falls on both.
func BenchmarkHolds(b *testing.B) {
	const few, times = 80, 10
	var ratios []float64
	var many time.Duration
	for b.Loop() {
		var sum time.Duration
		for range times {
			sum += takeHolds(b, few)
		}
		took := takeHolds(b, times*few)
		ratios, many = append(ratios, times*took.Seconds()/sum.Seconds()), many+took
	}
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "x-80")
	b.ReportMetric(1000*many.Seconds()/float64(b.N), "ms/800")
}
