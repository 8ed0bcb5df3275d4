package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

const maxShareAnswerBytes = 32 << 20

var apiDescribeShareGroupOffsets = api{"DescribeShareGroupOffsets", 90, 0, 1, "4.1"}

// Share is how far a share group has got in a partition.
type Share struct {
	// StartOffset is -1 before its first acknowledgement. Nothing below it is owed, but Kafka moves it one write late.
	StartOffset int64
	// Lag counts what is neither accepted nor rejected. It is unknown before Kafka 4.2.
	Lag units.Quantity[int64]
	// LogStart and LogEnd were read just after the lag. IsCaughtUp is true if the lag was 0 just after that.
	LogStart, LogEnd units.Quantity[int64]
	IsCaughtUp       bool
}

// IsShareGroup is true for a group whose members acknowledge single records.
func (g Group) IsShareGroup() bool { return g.Type == "share" }

// shareCommits asks twice, since a lag of 0 says nothing of records that came after it.
func (c *Client) shareCommits(ctx context.Context, coordinator int32, names []string) map[string]Commits {
	results := c.describeShares(ctx, coordinator, names)
	withLag := map[model.TopicPartition]bool{}
	mayBeCaughtUp := map[string]bool{}
	for name, commits := range results {
		for partition, share := range commits.Shares {
			if lag, isKnown := share.Lag.Get(); isKnown {
				withLag[partition] = true
				if lag == 0 {
					mayBeCaughtUp[name] = true
				}
			}
		}
	}
	if len(withLag) == 0 {
		return results
	}
	partitions := slices.Collect(maps.Keys(withLag))
	ends, starts := c.HighWatermarks(ctx, partitions), c.StartOffsets(ctx, partitions)
	later := c.describeShares(ctx, coordinator, slices.Sorted(maps.Keys(mayBeCaughtUp)))
	for name, commits := range results {
		for partition, share := range commits.Shares {
			if start, end := starts[partition], ends[partition]; !share.Lag.IsUnknown() && start.Err == nil && end.Err == nil {
				share.LogStart, share.LogEnd = units.Known(start.Offset), units.Known(end.Offset)
				share.IsCaughtUp = later[name].Shares[partition].Lag.Or(1) == 0
				commits.Shares[partition] = share
			}
		}
	}
	return results
}

func (c *Client) describeShares(ctx context.Context, coordinator int32, names []string) map[string]Commits {
	results := make(map[string]Commits, len(names))
	unanswered, err := inChunks(names, groupsPerRequest, func(asked []string) error {
		request := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
		for _, name := range asked {
			request.Groups = append(request.Groups, kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: name})
			results[name] = Commits{Err: errOmitted}
		}
		return c.ask(ctx, coordinator, func(conn *connection) (err error) {
			if request.Version, err = conn.version(apiDescribeShareGroupOffsets); err != nil {
				return err
			}
			// sarama and the pool leave their deadlines behind. The context is the limit.
			if err := conn.socket.SetDeadline(time.Time{}); err != nil {
				return err
			}
			response, err := roundTrip[*kmsg.DescribeShareGroupOffsetsResponse](conn.socket, c.options.ClientID, request, maxShareAnswerBytes)
			if err != nil {
				return err
			}
			for _, group := range response.Groups {
				if slices.Contains(asked, group.GroupID) {
					results[group.GroupID] = c.newShares(group)
				}
			}
			return nil
		})
	})
	for _, name := range unanswered {
		results[name] = Commits{Err: err}
	}
	return results
}

func (c *Client) newShares(group kmsg.DescribeShareGroupOffsetsResponseGroup) Commits {
	acl := c.needsToDescribe(group.GroupID)
	if err := refusal(sarama.KError(group.ErrorCode), orEmpty(group.ErrorMessage), acl); err != nil {
		return Commits{Err: err}
	}
	shares := map[model.TopicPartition]Share{}
	for _, topic := range group.Topics {
		for _, answer := range topic.Partitions {
			partition := model.TopicPartition{Topic: topic.Topic, Partition: answer.Partition}
			if err := refusal(sarama.KError(answer.ErrorCode), orEmpty(answer.ErrorMessage), acl); err != nil {
				return Commits{Err: fmt.Errorf("%s: %w", partition, err)}
			}
			share := Share{StartOffset: max(answer.StartOffset, -1)}
			if answer.StartOffset >= 0 && answer.Lag >= 0 {
				share.Lag = units.Known(answer.Lag)
			}
			shares[partition] = share
		}
	}
	return Commits{Shares: shares}
}
