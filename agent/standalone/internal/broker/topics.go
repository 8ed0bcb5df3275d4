package broker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/standalone/internal/wire"
	"github.com/retaind/retaind/disk/engine"
)

// brokerDefault stands for a count that the request leaves to the broker.
const brokerDefault = -1

func (b *Broker) createTopics(request *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	response := kmsg.NewPtrCreateTopicsResponse()
	name := func(asked kmsg.CreateTopicsRequestTopic) string { return asked.Topic }
	repeats := countRepeats(request.Topics, name)
	for _, asked := range wire.Distinct(request.Topics, name) {
		answer := kmsg.NewCreateTopicsResponseTopic()
		answer.Topic = asked.Topic
		err := repeats.check(asked.Topic)
		if err == nil {
			err = b.createAsAsked(asked, request.ValidateOnly, &answer)
		}
		answer.ErrorCode, answer.ErrorMessage = b.explain(asked.Topic, err)
		response.Topics = append(response.Topics, answer)
	}
	return response
}

func (b *Broker) createAsAsked(asked kmsg.CreateTopicsRequestTopic, validateOnly bool, answer *kmsg.CreateTopicsResponseTopic) error {
	spec, err := b.topicSpec(asked)
	if err != nil {
		return err
	}
	configs, err := b.store.CheckTopic(spec)
	if err != nil {
		return err
	}
	if !validateOnly {
		topic, err := b.createTopic(spec)
		if err != nil {
			return err
		}
		answer.TopicID = topic.ID()
	}
	answer.NumPartitions, answer.ReplicationFactor = spec.Partitions, 1
	for _, config := range configs {
		answer.Configs = append(answer.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: config.Name, Value: valueOf(config), Source: int8(config.Source)})
	}
	return nil
}

func (b *Broker) topicSpec(asked kmsg.CreateTopicsRequestTopic) (engine.TopicSpec, error) {
	spec := engine.TopicSpec{Name: asked.Topic, Partitions: asked.NumPartitions}
	// As in Kafka, a key's last value counts.
	last := map[string]int{}
	for at, config := range asked.Configs {
		last[config.Name] = at
	}
	for at, config := range asked.Configs {
		if config.Value == nil {
			return spec, nullValue(config.Name)
		}
		if at != last[config.Name] {
			continue
		}
		spec.Settings = append(spec.Settings, engine.Setting{Name: config.Name, Value: *config.Value})
	}
	switch assigned := len(asked.ReplicaAssignment); {
	case assigned > 0 && (asked.NumPartitions != brokerDefault || asked.ReplicationFactor != brokerDefault):
		return spec, engine.Refuse(kerr.InvalidRequest, "give either an assignment, or the numbers of partitions and replicas")
	case assigned > 0:
		spec.Partitions = int32(assigned)
	case asked.ReplicationFactor != 1 && asked.ReplicationFactor != brokerDefault:
		return spec, engine.Refuse(kerr.InvalidReplicationFactor, "retaind standalone does not replicate: use a replication factor of 1, not %d", asked.ReplicationFactor)
	case asked.NumPartitions == brokerDefault:
		spec.Partitions = b.settings.defaultPartitions
	}
	seen := map[int32]bool{}
	for _, assignment := range asked.ReplicaAssignment {
		if index := assignment.Partition; index < 0 || index >= spec.Partitions || seen[index] || !slices.Equal(assignment.Replicas, onlyThisNode) {
			return spec, errReplicas
		}
		seen[assignment.Partition] = true
	}
	return spec, nil
}

func (b *Broker) createTopic(spec engine.TopicSpec) (*engine.Topic, error) {
	b.topicsMu.Lock()
	defer b.topicsMu.Unlock()
	if err := b.groups.SettleDrops(); err != nil {
		return nil, fmt.Errorf("create topic %s: %w", spec.Name, err)
	}
	topic, err := b.store.CreateTopic(spec)
	if err == nil {
		b.log.To.Info("topic created", "topic", spec.Name, "partitions", spec.Partitions)
	}
	return topic, err
}

func (b *Broker) deleteTopics(request *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	for _, name := range request.TopicNames {
		request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	response := kmsg.NewPtrDeleteTopicsResponse()
	// One topic can be named by its name and again by its id.
	identity := func(asked kmsg.DeleteTopicsRequestTopic) string {
		topic := b.byNameOrID(orEmpty(asked.Topic), asked.TopicID)
		return cmp.Or(topic.label(), nameOrID(kmsg.MetadataRequestTopic{Topic: asked.Topic, TopicID: asked.TopicID}))
	}
	repeats := countRepeats(request.Topics, identity)
	for _, asked := range wire.Distinct(request.Topics, identity) {
		topic := b.byNameOrID(orEmpty(asked.Topic), asked.TopicID)
		answer := kmsg.DeleteTopicsResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID}
		if topic.err == nil {
			answer.Topic, answer.TopicID = new(topic.Name()), topic.ID()
		}
		err := b.deleteTopic(topic.toChange().unless(repeats.check(identity(asked))))
		answer.ErrorCode, answer.ErrorMessage = b.explain(topic.label(), err)
		response.Topics = append(response.Topics, answer)
	}
	return response
}

func (b *Broker) deleteTopic(topic found) error {
	if !b.settings.allowDelete {
		return engine.Refuse(kerr.TopicDeletionDisabled, "topics cannot be deleted: set delete.topic.enable=true in server.properties")
	}
	if topic.err != nil {
		return topic.err
	}
	b.topicsMu.Lock()
	defer b.topicsMu.Unlock()
	err := topic.Delete()
	// A topic can be gone although removing its files failed.
	if _, remains := b.store.Topic(topic.Name()); !remains {
		b.groups.DropTopic(topic.Name())
		b.log.To.Info("topic deleted", "topic", topic.Name())
	}
	return err
}

func (b *Broker) createPartitions(request *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	response := kmsg.NewPtrCreatePartitionsResponse()
	name := func(asked kmsg.CreatePartitionsRequestTopic) string { return asked.Topic }
	repeats := countRepeats(request.Topics, name)
	for _, asked := range wire.Distinct(request.Topics, name) {
		answer := kmsg.CreatePartitionsResponseTopic{Topic: asked.Topic}
		topic := b.byName(asked.Topic).toChange().unless(repeats.check(asked.Topic))
		answer.ErrorCode, answer.ErrorMessage = b.explain(asked.Topic, grow(topic, asked, request.ValidateOnly))
		response.Topics = append(response.Topics, answer)
	}
	return response
}

func grow(topic found, asked kmsg.CreatePartitionsRequestTopic, validateOnly bool) error {
	if topic.err != nil {
		return topic.err
	}
	isElsewhere := func(assignment kmsg.CreatePartitionsRequestTopicAssignment) bool {
		return !slices.Equal(assignment.Replicas, onlyThisNode)
	}
	if added := len(asked.Assignment); added > 0 && (len(topic.Partitions())+added != int(asked.Count) || slices.ContainsFunc(asked.Assignment, isElsewhere)) {
		return errReplicas
	}
	return topic.Grow(asked.Count, validateOnly)
}
