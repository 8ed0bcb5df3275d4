package loop

import (
	"context"
	"fmt"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	crowdGroups, crowdPartitions = 1000, 50
	crowdTopic                   = "orders"
	crowdEndOffset               = 100
)

// crowd is a broker, with its clock and its disk, on which every group stands at offset 0 of every partition.
type crowd struct {
	kafka.API
	groups      int
	appendErr   error
	elapsed     time.Duration
	startOffset int64
	ledger      []kafka.Record
}

func (c *crowd) Now() time.Time         { return time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC).Add(c.elapsed) }
func (c *crowd) Elapsed() time.Duration { return c.elapsed }

func (c *crowd) Sleep(_ context.Context, duration time.Duration) error {
	c.elapsed += duration
	return nil
}

func (c *crowd) Metadata(context.Context) (kafka.Cluster, error) {
	var partitions []kafka.Partition
	for id := range int32(crowdPartitions) {
		partitions = append(partitions, kafka.Partition{ID: id, Leader: 1, Replicas: []int32{1}})
	}
	return kafka.Cluster{ID: "c1", Brokers: []int32{1}, Topics: []kafka.Topic{
		{Name: ledger.Topic, ID: "ledger-1", Partitions: partitions[:1]}, {Name: crowdTopic, ID: "id-1", Partitions: partitions},
	}}, nil
}

func (c *crowd) Scan(context.Context, map[model.TopicPartition][]int64) []model.LogDir {
	dir := model.LogDir{Path: "/data", Filesystem: model.Filesystem{UsedBytes: units.Known[int64](1 << 30), FreeBytes: units.Known[int64](1 << 40)}}
	nowMs := c.Now().UnixMilli()
	for id := range int32(crowdPartitions) {
		dir.Replicas = append(dir.Replicas, model.Replica{
			TopicPartition: model.TopicPartition{Topic: crowdTopic, Partition: id}, TopicID: "id-1", EndOffset: crowdEndOffset,
			Segments: []retention.Segment{{BaseOffset: c.startOffset, SizeBytes: 1000, LargestTimestampMs: nowMs, ModifiedMs: nowMs}},
			Places:   []model.Place{{Offset: c.startOffset, NextOffset: c.startOffset, NextTimestampMs: units.Known(nowMs), UnreadBytes: 1000}},
		})
	}
	return []model.LogDir{dir}
}

func allAt(offset int64, partitions []model.TopicPartition) map[model.TopicPartition]kafka.OffsetResult {
	results := map[model.TopicPartition]kafka.OffsetResult{}
	for _, partition := range partitions {
		results[partition] = kafka.OffsetResult{Offset: offset}
	}
	return results
}

func (c *crowd) StartOffsets(_ context.Context, partitions []model.TopicPartition) map[model.TopicPartition]kafka.OffsetResult {
	return allAt(c.startOffset, partitions)
}

func (c *crowd) HighWatermarks(_ context.Context, partitions []model.TopicPartition) map[model.TopicPartition]kafka.OffsetResult {
	return allAt(crowdEndOffset, partitions)
}

func (c *crowd) TopicConfigs(context.Context, int32, []string, []string) map[string]kafka.Config {
	return map[string]kafka.Config{ledger.Topic: {Values: map[string]kafka.ConfigValue{"cleanup.policy": {Value: "compact", Source: kafka.SourceTopic}}}}
}

func (c *crowd) BrokerConfig(context.Context, int32, []string) kafka.Config   { return kafka.Config{} }
func (c *crowd) CheckIncrementalAlter(context.Context) error                  { return nil }
func (c *crowd) CheckClusterDescribe(context.Context, int32, ...string) error { return nil }

func (c *crowd) HiddenTopics(context.Context, []string) ([]kafka.Topic, error) { return nil, nil }

func (c *crowd) Members(context.Context, []kafka.Group) map[string]kafka.Membership { return nil }

func (c *crowd) ListGroups(context.Context) (groups []kafka.Group, err error) {
	for index := range c.groups {
		groups = append(groups, kafka.Group{Name: fmt.Sprintf("group-%04d", index), State: "Empty"})
	}
	return groups, nil
}

func (c *crowd) Commits(_ context.Context, groups []kafka.Group) map[string]kafka.Commits {
	offsets, commits := map[model.TopicPartition]int64{}, map[string]kafka.Commits{}
	for id := range int32(crowdPartitions) {
		offsets[model.TopicPartition{Topic: crowdTopic, Partition: id}] = 0
	}
	for _, group := range groups {
		commits[group.Name] = kafka.Commits{Offsets: offsets}
	}
	return commits
}

// Append has Kafka's default limit.
func (c *crowd) Append(_ context.Context, _ string, records []kafka.Record) (firstOffset int64, err error) {
	if c.appendErr != nil {
		return 0, c.appendErr
	}
	if size := sizeBytes(records); size > 1<<20 {
		return 0, fmt.Errorf("a batch of %d bytes is too large", size)
	}
	firstOffset = int64(len(c.ledger))
	for _, record := range records {
		record.Offset, record.AppendedMs = int64(len(c.ledger)), c.Now().UnixMilli()
		c.ledger = append(c.ledger, record)
	}
	return firstOffset, nil
}

func sizeBytes(records []kafka.Record) (size int) {
	for _, record := range records {
		size += len(record.Key) + len(record.Value)
	}
	return size
}

func (c *crowd) Read(_ context.Context, _ string, from int64, visit func(kafka.Record)) (int64, error) {
	for _, record := range c.ledger[from:] {
		visit(record)
	}
	return int64(len(c.ledger)), nil
}
