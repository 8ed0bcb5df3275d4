package kafkatest

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// StartOffset returns a partition's log start offset.
func (c *Client) StartOffset(topic string, partition int32) int64 {
	c.t.Helper()
	const earliest = -2
	return c.listOffset(topic, partition, earliest)
}

// HighWatermark returns a partition's high watermark.
func (c *Client) HighWatermark(topic string, partition int32) int64 {
	c.t.Helper()
	const latest = -1
	return c.listOffset(topic, partition, latest)
}

func (c *Client) listOffset(topic string, partition int32, timestamp int64) (offset int64) {
	c.t.Helper()
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition, wanted.Timestamp = partition, timestamp
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}
	c.check(fmt.Sprintf("list offsets of %s-%d", topic, partition), c.onLeader(topic, partition, func(leader *kgo.Broker) error {
		response, err := send[*kmsg.ListOffsetsResponse](leader, request)
		if err != nil {
			return err
		}
		result := response.Topics[0].Partitions[0]
		offset = result.Offset
		return kerr.ErrorForCode(result.ErrorCode)
	}))
	return offset
}

// DeleteRecords raises a partition's log start offset.
func (c *Client) DeleteRecords(topic string, partition int32, startOffset int64) {
	c.t.Helper()
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{
		Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: startOffset}},
	}}
	c.check(fmt.Sprintf("delete records of %s-%d", topic, partition), c.onLeader(topic, partition, func(leader *kgo.Broker) error {
		response, err := send[*kmsg.DeleteRecordsResponse](leader, request)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}))
}

// Commit commits an offset for a group that has no members, as Flink does.
func (c *Client) Commit(group, topic string, partition int32, offset int64) {
	c.t.Helper()
	c.check(fmt.Sprintf("commit %s-%d for %s", topic, partition, group), c.TryCommit(group, topic, partition, offset))
}

// TryCommit is Commit for any goroutine.
func (c *Client) TryCommit(group, topic string, partition int32, offset int64) error {
	commit := kmsg.NewOffsetCommitRequestTopicPartition()
	commit.Partition, commit.Offset = partition, offset
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = group
	request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{commit}}}
	return retry(func() error {
		response, err := send[*kmsg.OffsetCommitResponse](c.kafka, request)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	})
}

// Committed returns a group's commit, or -1 if it has none.
func (c *Client) Committed(group, topic string, partition int32) (offset int64) {
	c.t.Helper()
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = group
	request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{partition}}}
	c.check("fetch the commit of "+group, retry(func() error {
		response, err := send[*kmsg.OffsetFetchResponse](c.kafka, request)
		if err != nil {
			return err
		}
		if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
			return err
		}
		result := response.Topics[0].Partitions[0]
		offset = result.Offset
		return kerr.ErrorForCode(result.ErrorCode)
	}))
	return offset
}
