package kafka

import (
	"context"

	"github.com/IBM/sarama"

	"github.com/retaind/retaind/policy"
)

// ReplicaSizes returns the bytes in the .log files of a broker's replicas. One that it does not have is left out.
func (c *Client) ReplicaSizes(ctx context.Context, brokerID int32, partitions []policy.TopicPartition) (map[policy.TopicPartition]int64, error) {
	const firstVersionWithErrorCode = 3
	byTopic := map[string][]int32{}
	for _, tp := range partitions {
		byTopic[tp.Topic] = append(byTopic[tp.Topic], tp.Partition)
	}
	request := &sarama.DescribeLogDirsRequest{}
	for topic, ids := range byTopic {
		request.DescribeTopics = append(request.DescribeTopics, sarama.DescribeLogDirsRequestTopic{Topic: topic, PartitionIDs: ids})
	}
	var response *sarama.DescribeLogDirsResponse
	err := c.ask(ctx, brokerID, func(conn *connection) (err error) {
		if request.Version, err = conn.version(apiDescribeLogDirs); err == nil {
			response, err = conn.broker.DescribeLogDirs(request)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if response.Version < firstVersionWithErrorCode && len(response.LogDirs) == 0 {
		return nil, denied(c.needs(aclClusterDescribe))
	}
	sizes := map[policy.TopicPartition]int64{}
	for _, dir := range response.LogDirs {
		for _, topic := range dir.Topics {
			for _, partition := range topic.Partitions {
				tp := policy.TopicPartition{Topic: topic.Topic, Partition: partition.PartitionID}
				sizes[tp] = max(sizes[tp], partition.Size) // during a move there are two copies
			}
		}
	}
	return sizes, refusal(response.ErrorCode, "", c.needs(aclClusterDescribe))
}
