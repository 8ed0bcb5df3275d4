package group

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/standalone/internal/wire"
	"github.com/retaind/retaind/disk/engine"
)

const (
	firstCommitWithGroupNotFound = 9
	firstBatchedOffsetFetch      = 8
)

// Commit answers OffsetCommit. What it accepts is in the store when it returns.
func (c *Coordinator) Commit(request *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	c.mu.Lock()
	defer c.mu.Unlock()
	g, refusal := c.committer(request)
	response := kmsg.NewPtrOffsetCommitResponse()
	accepted := map[partitionKey]commit{}
	for _, topic := range request.Topics {
		answered := kmsg.OffsetCommitResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			err, next := refusal, newCommit(partition, request.RetentionTimeMillis)
			switch {
			case err != nil:
			case !c.exists(topic.Topic, partition.Partition):
				err = kerr.UnknownTopicOrPartition
			case len(next.Metadata) > c.settings.MaxMetadataBytes || !isStorable(next.Metadata):
				err = kerr.OffsetMetadataTooLarge
			default:
				accepted[partitionKey{topic.Topic, partition.Partition}] = next
			}
			answered.Partitions = append(answered.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: partition.Partition, ErrorCode: code(err)})
		}
		response.Topics = append(response.Topics, answered)
	}
	if err := c.saveCommits(g, accepted); err != nil {
		for _, topic := range response.Topics {
			for i := range topic.Partitions {
				topic.Partitions[i].ErrorCode = cmp.Or(topic.Partitions[i].ErrorCode, err.Code)
			}
		}
	}
	return response
}

func newCommit(partition kmsg.OffsetCommitRequestTopicPartition, retentionMs int64) (next commit) {
	next.Version, next.CommitTimestamp = valueVersion, time.Now().UnixMilli()
	next.Offset, next.LeaderEpoch = partition.Offset, partition.LeaderEpoch
	if partition.Metadata != nil {
		next.Metadata = *partition.Metadata
	}
	if retentionMs >= 0 {
		const centuryMs = 100 * 365 * 24 * 3600 * 1000
		next.Version, next.ExpireTimestamp = valueVersionWithExpiry, next.CommitTimestamp+min(retentionMs, centuryMs)
	}
	return next
}

// committer returns the group that a request may commit for. Without a generation, that is only one with no members.
func (c *Coordinator) committer(request *kmsg.OffsetCommitRequest) (*group, *kerr.Error) {
	g := c.groups[request.Group]
	switch {
	case !isValidID(request.Group):
		return nil, kerr.InvalidGroupID
	case g == nil && request.Generation < 0:
		return newGroup(request.Group), nil
	case g == nil && request.Version >= firstCommitWithGroupNotFound:
		return nil, kerr.GroupIDNotFound
	case g == nil:
		return nil, kerr.IllegalGeneration
	case g.state == empty && request.Generation < 0:
		return g, nil
	}
	m, err := g.current(request.MemberID, request.InstanceID, request.Generation)
	if err != nil {
		return nil, err
	}
	if g.state == completing {
		return nil, kerr.RebalanceInProgress
	}
	c.keepAlive(g, m)
	return g, nil
}

func (c *Coordinator) saveCommits(g *group, commits map[partitionKey]commit) *kerr.Error {
	if len(commits) == 0 {
		return nil
	}
	records := make([]engine.KeyValue, 0, len(commits))
	for at, next := range commits {
		records = append(records, engine.KeyValue{Key: commitKey(g.id, at), Value: next.AppendTo(nil)})
	}
	if err := c.write(records); err != nil {
		return err
	}
	maps.Copy(g.commits, commits)
	c.groups[g.id] = g
	return nil
}

// Fetch answers OffsetFetch. An unknown group has no commits, which is no error.
func (c *Coordinator) Fetch(request *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	c.mu.Lock()
	defer c.mu.Unlock()
	response := kmsg.NewPtrOffsetFetchResponse()
	if request.Version < firstBatchedOffsetFetch {
		response.Topics = c.fetch(request.Group, request.Topics)
		return response
	}
	for _, asked := range wire.Distinct(request.Groups, func(asked kmsg.OffsetFetchRequestGroup) string { return asked.Group }) {
		var topics []kmsg.OffsetFetchRequestTopic
		if asked.Topics != nil {
			topics = []kmsg.OffsetFetchRequestTopic{}
		}
		for _, topic := range asked.Topics {
			topics = append(topics, kmsg.OffsetFetchRequestTopic{Topic: topic.Topic, Partitions: topic.Partitions})
		}
		answered := kmsg.OffsetFetchResponseGroup{Group: asked.Group}
		for _, topic := range c.fetch(asked.Group, topics) {
			converted := kmsg.OffsetFetchResponseGroupTopic{Topic: topic.Topic}
			for _, partition := range topic.Partitions {
				converted.Partitions = append(converted.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition(partition))
			}
			answered.Topics = append(answered.Topics, converted)
		}
		response.Groups = append(response.Groups, answered)
	}
	return response
}

// fetch takes nil topics for all.
func (c *Coordinator) fetch(groupID string, topics []kmsg.OffsetFetchRequestTopic) (answers []kmsg.OffsetFetchResponseTopic) {
	var commits map[partitionKey]commit
	if g := c.groups[groupID]; g != nil {
		commits = g.commits
	}
	if topics == nil {
		topics = committedTopics(commits)
	}
	seen := map[partitionKey]bool{}
	for _, topic := range topics {
		answered := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			at := partitionKey{topic.Topic, partition}
			if seen[at] {
				continue
			}
			seen[at] = true
			found, ok := commits[at]
			if !ok {
				found.Offset, found.LeaderEpoch = -1, -1
			}
			answered.Partitions = append(answered.Partitions, kmsg.OffsetFetchResponseTopicPartition{
				Partition: partition, Offset: found.Offset, LeaderEpoch: found.LeaderEpoch, Metadata: new(found.Metadata),
			})
		}
		answers = append(answers, answered)
	}
	return answers
}

func committedTopics(commits map[partitionKey]commit) (topics []kmsg.OffsetFetchRequestTopic) {
	partitions := map[string][]int32{}
	for at := range commits {
		partitions[at.topic] = append(partitions[at.topic], at.partition)
	}
	for _, topic := range slices.Sorted(maps.Keys(partitions)) {
		slices.Sort(partitions[topic])
		topics = append(topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: partitions[topic]})
	}
	return topics
}
