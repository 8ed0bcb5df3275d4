package kafka

import (
	"context"

	"github.com/retaind/retaind/policy/model"
)

// API is all that the agent asks of a cluster. Client documents the methods;
// the only other implementation is the simulator's model.
type API interface {
	Metadata(ctx context.Context) (Cluster, error)
	HiddenTopics(ctx context.Context, topics []string) ([]Topic, error)
	StartOffsets(ctx context.Context, partitions []model.TopicPartition) map[model.TopicPartition]OffsetResult
	LocalStartOffsets(ctx context.Context, partitions []model.TopicPartition) map[model.TopicPartition]OffsetResult
	HighWatermarks(ctx context.Context, partitions []model.TopicPartition) map[model.TopicPartition]OffsetResult
	OffsetsAt(ctx context.Context, timestampsMs map[model.TopicPartition]int64) map[model.TopicPartition]OffsetResult
	LogDirsOf(ctx context.Context, brokerIDs []int32, partitions []model.TopicPartition) map[int32]Disks
	DeleteRecords(ctx context.Context, startOffsets map[model.TopicPartition]int64) map[model.TopicPartition]error

	TopicConfigs(ctx context.Context, brokerID int32, topics, keys []string) map[string]Config
	BrokerConfig(ctx context.Context, brokerID int32, keys []string) Config
	CheckIncrementalAlter(ctx context.Context) error
	AlterTopic(ctx context.Context, topic string, changes []Alteration) error
	TryAlterTopics(ctx context.Context, changes map[string][]Alteration) map[string]error

	ListGroups(ctx context.Context) ([]Group, error)
	Commits(ctx context.Context, groups []Group) map[string]Commits
	Members(ctx context.Context, groups []Group) map[string]Membership
	CheckClusterDescribe(ctx context.Context, brokerID int32, unlisted ...string) error

	CreateCompactedTopic(ctx context.Context, name string, replicationFactor int, settings []Alteration) error
	Append(ctx context.Context, topic string, records []Record) (firstOffset int64, err error)
	Read(ctx context.Context, topic string, from int64, visit func(Record)) (next int64, err error)
}
