package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/IBM/sarama"

	"github.com/retaind/retaind/policy/model"
)

var apiDeleteRecords = api{"DeleteRecords", 21, 0, 1, "0.11"}

// DeleteRecords raises log starts, with one request per leader that is never
// repeated. Every partition is in the result, with nil for success. After
// ErrOutcomeUnknown the records may well be gone.
func (c *Client) DeleteRecords(ctx context.Context, startOffsets map[model.TopicPartition]int64) map[model.TopicPartition]error {
	results := make(map[model.TopicPartition]error, len(startOffsets))
	fail := func(tp model.TopicPartition, err error) { results[tp] = err }
	partitions := slices.DeleteFunc(slices.Collect(maps.Keys(startOffsets)), func(tp model.TopicPartition) bool {
		// To Kafka, -1 means "everything". Here it could only be a missing commit.
		if startOffsets[tp] < 0 {
			fail(tp, fmt.Errorf("offset %d is not a log start", startOffsets[tp]))
		}
		return startOffsets[tp] < 0
	})
	routes, byLeader := c.byLeader(ctx, partitions, fail)
	perBroker(byLeader, results, func(leader int32, led []model.TopicPartition) map[model.TopicPartition]error {
		// The leader waits this long for its followers.
		request := &sarama.DeleteRecordsRequest{Timeout: c.options.Timeout / 2, Topics: map[string]*sarama.DeleteRecordsRequestTopic{}}
		for _, tp := range led {
			if request.Topics[tp.Topic] == nil {
				request.Topics[tp.Topic] = &sarama.DeleteRecordsRequestTopic{PartitionOffsets: map[int32]int64{}}
			}
			request.Topics[tp.Topic].PartitionOffsets[tp.Partition] = startOffsets[tp]
		}
		response, err := write(ctx, c, routes.addresses[leader], apiDeleteRecords, func(broker *sarama.Broker, version int16) (*sarama.DeleteRecordsResponse, error) {
			request.Version = version
			return broker.DeleteRecords(request)
		})
		outcomes := make(map[model.TopicPartition]error, len(led))
		for _, tp := range led {
			switch {
			case err != nil:
				outcomes[tp] = err
			case response.Topics[tp.Topic] == nil || response.Topics[tp.Topic].Partitions[tp.Partition] == nil:
				outcomes[tp] = outcomeUnknown(errOmitted)
			default:
				outcomes[tp] = writeRefusal(response.Topics[tp.Topic].Partitions[tp.Partition].Err, "", c.needs(onTopic("Delete", tp.Topic)))
			}
		}
		return outcomes
	})
	return results
}
