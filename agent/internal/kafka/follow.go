package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
)

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// Follower reads the committed records of all of a topic's partitions, and goes on where it stopped.
type Follower struct {
	Client *Client
	Topic  string
	// Reset is called before the topic is read from its start again, as when it has been replaced.
	Reset func()
	Visit func(Record)

	topicID string
	next    map[int32]int64
}

// CatchUp returns nil once it has read every partition to its end.
func (f *Follower) CatchUp(ctx context.Context) error {
	err := f.catchUp(ctx)
	if errors.Is(err, ErrOutOfRange) {
		f.Rewind()
		err = f.catchUp(ctx)
	}
	return during(fmt.Sprintf("read topic %q", f.Topic), err)
}

// Rewind has the next CatchUp begin at the start.
func (f *Follower) Rewind() { f.next = nil }

func (f *Follower) catchUp(ctx context.Context) error {
	metadata, _, err := f.Client.fetchMetadata(ctx, []string{f.Topic})
	if err != nil {
		return err
	}
	if len(metadata.Topics) != 1 {
		return errOmitted
	}
	topic, addresses := f.Client.newTopic(metadata.Topics[0]), brokerAddresses(metadata)
	if topic.Err != nil {
		return topic.Err
	}
	if f.next == nil || f.topicID != topic.ID {
		f.topicID, f.next = topic.ID, map[int32]int64{}
		f.Reset()
	}
	led := map[string][]int32{}
	for _, partition := range topic.Partitions {
		leader, hasLeader := addresses[partition.Leader]
		if !hasLeader {
			return errNoLeader
		}
		led[leader] = append(led[leader], partition.ID)
	}
	for leader, partitions := range led {
		if err := f.readFrom(ctx, leader, partitions); err != nil {
			return err
		}
	}
	return nil
}

// readFrom fetches only the partitions that have grown.
func (f *Follower) readFrom(ctx context.Context, leader string, partitions []int32) error {
	unread := slices.DeleteFunc(slices.Clone(partitions), func(partition int32) bool { _, hasBegun := f.next[partition]; return hasBegun })
	starts, err := f.offsets(ctx, leader, unread, sarama.OffsetOldest)
	if err != nil {
		return err
	}
	maps.Copy(f.next, starts)
	ends, err := f.offsets(ctx, leader, partitions, sarama.OffsetNewest)
	for _, partition := range partitions {
		if err == nil && f.next[partition] != ends[partition] {
			position := cursor{next: f.next[partition], visit: f.Visit, partition: partition, onlyCommitted: true}
			err = f.Client.read(ctx, leader, f.Topic, &position)
			f.next[partition] = position.next
		}
	}
	return err
}

// offsets needs no routes, which would cost the metadata of every topic.
func (f *Follower) offsets(ctx context.Context, leader string, partitions []int32, which int64) (map[int32]int64, error) {
	offsets := make(map[int32]int64, len(partitions))
	if len(partitions) == 0 {
		return offsets, nil
	}
	var response *sarama.OffsetResponse
	err := f.Client.exchange(ctx, leader, func(conn *connection) (err error) {
		request := &sarama.OffsetRequest{}
		if request.Version, err = conn.version(apiListOffsets); err != nil {
			return err
		}
		for _, partition := range partitions {
			request.AddBlock(f.Topic, partition, which, 1)
		}
		response, err = conn.broker.GetAvailableOffsets(request)
		return err
	})
	if err != nil {
		return nil, during(leader, err)
	}
	for _, partition := range partitions {
		result := f.Client.offsetResult(model.TopicPartition{Topic: f.Topic, Partition: partition}, response.GetBlock(f.Topic, partition), false)
		if result.Err != nil {
			return nil, result.Err
		}
		offsets[partition] = result.Offset
	}
	return offsets, nil
}

func (c *cursor) endOf(answer *kmsg.FetchResponseTopicPartition) int64 {
	if c.onlyCommitted {
		return max(answer.LastStableOffset, 0)
	}
	return max(answer.HighWatermark, 0)
}

// passesOver is true for a marker, and for a batch of a transaction that was aborted.
func (c *cursor) passesOver(batch segment.Batch) bool {
	header := batch.Header()
	includes := func(transaction abortedTransaction) bool {
		return transaction.ProducerID == batch.Producer().ID && transaction.FirstOffset <= header.LastOffset
	}
	if header.Control {
		c.aborted = slices.DeleteFunc(c.aborted, includes)
		return true
	}
	return batch.Transactional() && slices.ContainsFunc(c.aborted, includes)
}
