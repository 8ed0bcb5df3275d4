package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/IBM/sarama"

	"github.com/retaind/retaind/policy/model"
)

const partitionsPerRequest = 5000

// OffsetResult is an offset, or the reason why it is not known.
type OffsetResult struct {
	Offset int64
	// TimestampMs is that of the record that a look-up by time has found.
	TimestampMs int64
	Err         error
}

// StartOffsets returns each partition's log start offset, from its leader.
// Every partition asked for is in the result.
func (c *Client) StartOffsets(ctx context.Context, partitions []model.TopicPartition) map[model.TopicPartition]OffsetResult {
	return c.listOffsets(ctx, apiListOffsets, partitions, func(model.TopicPartition) int64 { return sarama.OffsetOldest })
}

// LocalStartOffsets returns the first offset on each leader's disk, before
// which records are in remote storage. Every partition asked for is in the result.
func (c *Client) LocalStartOffsets(ctx context.Context, partitions []model.TopicPartition) map[model.TopicPartition]OffsetResult {
	const earliestLocal = -4
	return c.listOffsets(ctx, apiListLocalOffsets, partitions, func(model.TopicPartition) int64 { return earliestLocal })
}

// HighWatermarks returns each partition's high watermark, from its leader.
// Every partition asked for is in the result.
func (c *Client) HighWatermarks(ctx context.Context, partitions []model.TopicPartition) map[model.TopicPartition]OffsetResult {
	return c.listOffsets(ctx, apiListOffsets, partitions, func(model.TopicPartition) int64 { return sarama.OffsetNewest })
}

// OffsetsAt returns each partition's first offset whose timestamp is not before
// the given one, or -1 if there is none. Every partition asked for is in the result.
func (c *Client) OffsetsAt(ctx context.Context, timestampsMs map[model.TopicPartition]int64) map[model.TopicPartition]OffsetResult {
	return c.listOffsets(ctx, apiListOffsets, slices.Collect(maps.Keys(timestampsMs)), func(tp model.TopicPartition) int64 { return max(0, timestampsMs[tp]) })
}

// byLeader groups partitions by their leader, and calls fail for each that has none.
func (c *Client) byLeader(ctx context.Context, partitions []model.TopicPartition, fail func(model.TopicPartition, error)) (*routes, map[int32][]model.TopicPartition) {
	routes, err := c.currentRoutes(ctx)
	led := make(map[int32][]model.TopicPartition)
	for _, tp := range partitions {
		if err != nil {
			fail(tp, err)
			continue
		}
		switch leader, ok := routes.leader(tp); {
		case !ok:
			fail(tp, fmt.Errorf("%w, or retaind's principal lacks %s", ErrUnknownTopic, c.needs(onTopic("Describe", tp.Topic))))
		case leader == noLeader:
			fail(tp, errNoLeader)
		default:
			if len(led) == 0 {
				led[leader] = make([]model.TopicPartition, 0, len(partitions)/len(routes.addresses))
			}
			led[leader] = append(led[leader], tp)
		}
	}
	return routes, led
}

func (c *Client) listOffsets(ctx context.Context, a api, partitions []model.TopicPartition, which func(model.TopicPartition) int64) map[model.TopicPartition]OffsetResult {
	results := make(map[model.TopicPartition]OffsetResult, len(partitions))
	_, byLeader := c.byLeader(ctx, partitions, func(tp model.TopicPartition, err error) { results[tp] = OffsetResult{Err: err} })
	var (
		mutex   sync.Mutex
		leaders sync.WaitGroup
	)
	for leader, led := range byLeader {
		leaders.Go(func() {
			answers := c.leaderOffsets(ctx, a, leader, led, which)
			mutex.Lock()
			defer mutex.Unlock()
			for index, answer := range answers {
				results[led[index]] = answer
			}
		})
	}
	leaders.Wait()
	return results
}

// leaderOffsets answers in the order of partitions.
func (c *Client) leaderOffsets(ctx context.Context, a api, leader int32, partitions []model.TopicPartition, which func(model.TopicPartition) int64) []OffsetResult {
	results := make([]OffsetResult, 0, len(partitions))
	unanswered, err := inChunks(partitions, partitionsPerRequest, func(chunk []model.TopicPartition) error {
		response, err := call(ctx, c, leader, a, func(broker *sarama.Broker, version int16) (*sarama.OffsetResponse, error) {
			request := &sarama.OffsetRequest{Version: version, IsolationLevel: sarama.ReadUncommitted}
			for _, tp := range chunk {
				request.AddBlock(tp.Topic, tp.Partition, which(tp), 1)
			}
			return broker.GetAvailableOffsets(request)
		})
		if err != nil {
			return err
		}
		for _, tp := range chunk {
			results = append(results, c.offsetResult(tp, response.GetBlock(tp.Topic, tp.Partition), which(tp) >= 0))
		}
		return nil
	})
	return append(results, slices.Repeat([]OffsetResult{{Err: err}}, len(unanswered))...)
}

func (c *Client) offsetResult(tp model.TopicPartition, block *sarama.OffsetResponseBlock, mayBeNone bool) OffsetResult {
	switch {
	case block == nil:
		return OffsetResult{Err: errOmitted}
	case block.Err != sarama.ErrNoError:
		return OffsetResult{Err: refusal(block.Err, "", c.needs(onTopic("Describe", tp.Topic)))}
	case block.Offset < 0 && !mayBeNone:
		return OffsetResult{Err: fmt.Errorf("the leader answered with offset %d", block.Offset)}
	}
	return OffsetResult{Offset: block.Offset, TimestampMs: max(block.Timestamp, 0)}
}
