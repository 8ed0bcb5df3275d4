package kafka

import (
	"context"

	"github.com/IBM/sarama"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// LogDirs describes a broker's log dirs that are online, with those of the partitions that it has. No partitions means all.
func (c *Client) LogDirs(ctx context.Context, brokerID int32, partitions []model.TopicPartition) ([]model.RemoteDir, error) {
	const firstVersionWithErrorCode = 3
	byTopic := map[string][]int32{}
	for _, tp := range partitions {
		byTopic[tp.Topic] = append(byTopic[tp.Topic], tp.Partition)
	}
	request := &sarama.DescribeLogDirsRequest{}
	for topic, ids := range byTopic {
		request.DescribeTopics = append(request.DescribeTopics, sarama.DescribeLogDirsRequestTopic{Topic: topic, PartitionIDs: ids})
	}
	response, err := call(ctx, c, brokerID, apiDescribeLogDirs, func(broker *sarama.Broker, version int16) (*sarama.DescribeLogDirsResponse, error) {
		request.Version = version
		return broker.DescribeLogDirs(request)
	})
	if err != nil {
		return nil, err
	}
	if response.Version < firstVersionWithErrorCode && len(response.LogDirs) == 0 {
		return nil, denied(c.needs(aclClusterDescribe))
	}
	var dirs []model.RemoteDir
	for _, dir := range response.LogDirs {
		if dir.ErrorCode == sarama.ErrNoError {
			dirs = append(dirs, newRemoteDir(dir))
		}
	}
	return dirs, refusal(response.ErrorCode, "", c.needs(aclClusterDescribe))
}

func newRemoteDir(described sarama.DescribeLogDirsResponseDirMetadata) model.RemoteDir {
	count := 0
	for _, topic := range described.Topics {
		count += len(topic.Partitions)
	}
	dir := model.RemoteDir{Path: described.Path, SizeBytes: make(map[model.TopicPartition]int64, count)}
	// Brokers before 3.3 give no capacity.
	if described.TotalBytes > 0 && described.UsableBytes >= 0 {
		dir.TotalBytes, dir.FreeBytes = units.Known(described.TotalBytes), units.Known(described.UsableBytes)
	}
	for _, topic := range described.Topics {
		for _, partition := range topic.Partitions {
			dir.SizeBytes[model.TopicPartition{Topic: topic.Topic, Partition: partition.PartitionID}] = partition.Size
		}
	}
	return dir
}

// Disks is a broker's log dirs, or why they are not known.
type Disks struct {
	Dirs []model.RemoteDir
	Err  error
}

// LogDirsOf is LogDirs for several brokers at once. Every broker asked for is in the result.
func (c *Client) LogDirsOf(ctx context.Context, brokerIDs []int32, partitions []model.TopicPartition) map[int32]Disks {
	shares, all := map[int32][]model.TopicPartition{}, map[int32]Disks{}
	for _, id := range brokerIDs {
		shares[id] = partitions
	}
	perBroker(shares, all, func(id int32, share []model.TopicPartition) map[int32]Disks {
		dirs, err := c.LogDirs(ctx, id, share)
		return map[int32]Disks{id: {dirs, err}}
	})
	return all
}
