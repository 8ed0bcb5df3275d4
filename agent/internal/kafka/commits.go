package kafka

import (
	"context"
	"fmt"
	"maps"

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
	Err     error
}

// Commits returns the commits of each group, by name, from the coordinator
// that ListGroups named. Every group asked for is in the result; one that does
// not exist has no offsets and no error.
//
// It never looks a coordinator up, since on a new cluster that would create
// __consumer_offsets.
func (c *Client) Commits(ctx context.Context, groups []Group) map[string]Commits {
	byCoordinator := make(map[int32][]string)
	for _, group := range groups {
		byCoordinator[group.Coordinator] = append(byCoordinator[group.Coordinator], group.Name)
	}
	results := make(map[string]Commits, len(groups))
	perBroker(byCoordinator, results, func(coordinator int32, names []string) map[string]Commits {
		return c.coordinatorCommits(ctx, coordinator, names)
	})
	return results
}

func (c *Client) coordinatorCommits(ctx context.Context, coordinator int32, names []string) map[string]Commits {
	results := make(map[string]Commits, len(names))
	for len(names) > 0 {
		var answered map[string]Commits
		var asked int
		err := c.ask(ctx, coordinator, func(conn *connection) error {
			version, err := conn.version(apiOffsetFetch)
			if err != nil {
				return err
			}
			if version < firstBatchedOffsetFetch {
				asked = 1
				answered, err = c.fetchOneGroup(conn.broker, version, names[0])
			} else {
				asked = min(len(names), groupsPerRequest)
				answered, err = c.fetchGroups(conn.broker, version, names[:asked])
			}
			return err
		})
		if err != nil {
			// Give up on the rest, so that a hung broker costs one timeout.
			for _, name := range names {
				results[name] = Commits{Err: err}
			}
			break
		}
		maps.Copy(results, answered)
		names = names[asked:]
	}
	return results
}

func (c *Client) fetchOneGroup(broker *sarama.Broker, version int16, name string) (map[string]Commits, error) {
	response, err := broker.FetchOffset(&sarama.OffsetFetchRequest{Version: version, ConsumerGroup: name})
	if err != nil {
		return nil, err
	}
	return map[string]Commits{name: c.newCommits(name, response.Err, response.Blocks)}, nil
}

func (c *Client) fetchGroups(broker *sarama.Broker, version int16, names []string) (map[string]Commits, error) {
	results := make(map[string]Commits, len(names))
	request := &sarama.OffsetFetchRequest{Version: version}
	for _, name := range names {
		request.Groups = append(request.Groups, sarama.OffsetFetchRequestGroup{GroupId: name})
		results[name] = Commits{Err: errOmitted}
	}
	response, err := broker.FetchOffset(request)
	if err != nil {
		return nil, err
	}
	for _, group := range response.Groups {
		if _, asked := results[group.GroupId]; asked {
			results[group.GroupId] = c.newCommits(group.GroupId, group.Err, group.Blocks)
		}
	}
	return results, nil
}

func (c *Client) newCommits(group string, code sarama.KError, blocks map[string]map[int32]*sarama.OffsetFetchResponseBlock) Commits {
	groupACL := c.needs(fmt.Sprintf("Describe on Group %q", group))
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
