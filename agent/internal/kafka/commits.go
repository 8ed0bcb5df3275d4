package kafka

import (
	"context"
	"fmt"
	"slices"

	"github.com/IBM/sarama"

	"github.com/retaind/retaind/policy/model"
)

const (
	groupsPerRequest = 200
	// firstBatchedOffsetFetch came with Kafka 3.0 (KIP-709).
	firstBatchedOffsetFetch = 8
)

// Commits is a group's committed offsets, or why they are not known. Topics
// that the principal may not describe are missing without an error.
type Commits struct {
	Offsets map[model.TopicPartition]int64 // -1 where Kafka gives -1
	// Shares is what a share group has instead.
	Shares map[model.TopicPartition]Share
	Err    error
}

// Commits returns the commits of each group, by name, from the coordinator
// that ListGroups named. Every group asked for is in the result; one that does
// not exist has no offsets and no error.
//
// It never looks a coordinator up, since on a new cluster that would create
// __consumer_offsets.
func (c *Client) Commits(ctx context.Context, groups []Group) map[string]Commits {
	byCoordinator, sharesByCoordinator := make(map[int32][]string), make(map[int32][]string)
	for _, group := range groups {
		names := byCoordinator
		if group.IsShareGroup() {
			names = sharesByCoordinator
		}
		names[group.Coordinator] = append(names[group.Coordinator], group.Name)
	}
	results := make(map[string]Commits, len(groups))
	perBroker(byCoordinator, results, func(coordinator int32, names []string) map[string]Commits {
		return c.coordinatorCommits(ctx, coordinator, names)
	})
	perBroker(sharesByCoordinator, results, func(coordinator int32, names []string) map[string]Commits {
		return c.shareCommits(ctx, coordinator, names)
	})
	return results
}

func (c *Client) coordinatorCommits(ctx context.Context, coordinator int32, names []string) map[string]Commits {
	results := make(map[string]Commits, len(names))
	for len(names) > 0 {
		asked := names[:min(len(names), groupsPerRequest)]
		request := &sarama.OffsetFetchRequest{}
		response, err := call(ctx, c, coordinator, apiOffsetFetch, func(broker *sarama.Broker, version int16) (*sarama.OffsetFetchResponse, error) {
			request.Version = version
			if version < firstBatchedOffsetFetch {
				asked, request.ConsumerGroup = names[:1], names[0]
				return broker.FetchOffset(request)
			}
			for _, name := range asked {
				request.Groups = append(request.Groups, sarama.OffsetFetchRequestGroup{GroupId: name})
				results[name] = Commits{Err: errOmitted}
			}
			return broker.FetchOffset(request)
		})
		if err != nil {
			// Give up on the rest, so that a hung broker costs one timeout.
			for _, name := range names {
				results[name] = Commits{Err: err}
			}
			break
		}
		if request.Version < firstBatchedOffsetFetch {
			results[asked[0]] = c.newCommits(asked[0], response.Err, response.Blocks)
		}
		for _, group := range response.Groups {
			if slices.Contains(asked, group.GroupId) {
				results[group.GroupId] = c.newCommits(group.GroupId, group.Err, group.Blocks)
			}
		}
		names = names[len(asked):]
	}
	return results
}

func (c *Client) newCommits(group string, code sarama.KError, blocks map[string]map[int32]*sarama.OffsetFetchResponseBlock) Commits {
	groupACL := c.needsToDescribe(group)
	if err := refusal(code, "", groupACL); err != nil {
		return Commits{Err: err}
	}
	count := 0
	for _, partitions := range blocks {
		count += len(partitions)
	}
	offsets := make(map[model.TopicPartition]int64, count)
	for topic, partitions := range blocks {
		for partition, block := range partitions {
			tp := model.TopicPartition{Topic: topic, Partition: partition}
			if block.Err != sarama.ErrNoError {
				acl := groupACL
				if block.Err == sarama.ErrTopicAuthorizationFailed {
					acl = c.needs(onTopic("Describe", topic))
				}
				return Commits{Err: fmt.Errorf("%s: %w", tp, refusal(block.Err, "", acl))}
			}
			offsets[tp] = block.Offset
		}
	}
	return Commits{Offsets: offsets}
}
