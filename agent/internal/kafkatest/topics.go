package kafkatest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic describes a topic to create.
type Topic struct {
	Name       string
	Partitions int32             // default 1
	Replicas   int16             // default 1
	On         []int32           // or one partition on these brokers, in the order in which they lead
	Configs    map[string]string // for tiny segments, see Cluster.SegmentBytesKey
}

// CreateTopics creates topics, and waits until their leaders serve them.
func (c *Client) CreateTopics(topics ...Topic) {
	c.t.Helper()
	request := kmsg.NewPtrCreateTopicsRequest()
	for _, topic := range topics {
		wanted := kmsg.CreateTopicsRequestTopic{
			Topic: topic.Name, NumPartitions: max(topic.Partitions, 1), ReplicationFactor: max(topic.Replicas, 1),
		}
		if topic.On != nil {
			wanted.NumPartitions, wanted.ReplicationFactor = -1, -1
			wanted.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: topic.On}}
		}
		for key, value := range topic.Configs {
			wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
		}
		request.Topics = append(request.Topics, wanted)
	}
	response, err := send[*kmsg.CreateTopicsResponse](c.kafka, request)
	c.check("create topics", err)
	for _, created := range response.Topics {
		c.check("create topic "+created.Topic, codeError(created.ErrorCode, created.ErrorMessage))
	}
	for _, topic := range request.Topics {
		c.check("wait for topic "+topic.Topic, c.onEveryBroker(func(broker *kgo.Broker) error {
			_, err := describeTopic(broker, topic.Topic)
			return err
		}))
		for partition := range max(topic.NumPartitions, 1) {
			c.HighWatermark(topic.Topic, partition)
		}
	}
}

// DeleteTopic deletes a topic.
func (c *Client) DeleteTopic(topic string) {
	c.t.Helper()
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.TopicNames = []string{topic}
	response, err := send[*kmsg.DeleteTopicsResponse](c.kafka, request)
	c.check("delete topic "+topic, err)
	c.check("delete topic "+topic, codeError(response.Topics[0].ErrorCode, response.Topics[0].ErrorMessage))
	c.check("wait for the end of topic "+topic, c.onEveryBroker(func(broker *kgo.Broker) error {
		if _, err := describeTopic(broker, topic); !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return errors.Join(errors.New("the topic is still there"), err)
		}
		return nil
	}))
}

// Topics returns the names of all topics, internal ones included, sorted.
func (c *Client) Topics() []string {
	c.t.Helper()
	response, err := send[*kmsg.MetadataResponse](c.kafka, kmsg.NewPtrMetadataRequest())
	c.check("list topics", err)
	var names []string
	for _, topic := range response.Topics {
		names = append(names, *topic.Topic)
	}
	slices.Sort(names)
	return names
}

// Replicas returns the brokers that have a topic's first partition, and those of them that are in sync.
func (c *Client) Replicas(topic string) (all, inSync []int32) {
	c.t.Helper()
	described, err := describeTopic(c.kafka, topic)
	c.check("describe topic "+topic, err)
	return described.Partitions[0].Replicas, described.Partitions[0].ISR
}

// SetConfigs sets some of a topic's overrides, and leaves the others.
func (c *Client) SetConfigs(topic string, configs map[string]string) {
	c.t.Helper()
	var changes []kmsg.IncrementalAlterConfigsRequestResourceConfig
	for key, value := range configs {
		changes = append(changes, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Op: kmsg.IncrementalAlterConfigOpSet, Value: &value})
	}
	c.check("set configs of "+topic, c.alter(topic, changes))
}

// DeleteConfigs removes some of a topic's overrides.
func (c *Client) DeleteConfigs(topic string, keys ...string) {
	c.t.Helper()
	var changes []kmsg.IncrementalAlterConfigsRequestResourceConfig
	for _, key := range keys {
		changes = append(changes, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Op: kmsg.IncrementalAlterConfigOpDelete})
	}
	c.check("delete configs of "+topic, c.alter(topic, changes))
}

func (c *Client) alter(topic string, changes []kmsg.IncrementalAlterConfigsRequestResourceConfig) error {
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, Configs: changes},
	}
	response, err := send[*kmsg.IncrementalAlterConfigsResponse](c.kafka, request)
	if err != nil {
		return err
	}
	if err := codeError(response.Resources[0].ErrorCode, response.Resources[0].ErrorMessage); err != nil {
		return err
	}
	return c.onEveryBroker(func(broker *kgo.Broker) error {
		current, err := overrides(broker, topic)
		if err != nil {
			return err
		}
		for _, change := range changes {
			value, set := current[change.Name]
			if set != (change.Value != nil) || set && value != *change.Value {
				return fmt.Errorf("%s is still %q", change.Name, value)
			}
		}
		return nil
	})
}

// Overrides returns the settings that a topic has of its own.
func (c *Client) Overrides(topic string) map[string]string {
	c.t.Helper()
	current, err := overrides(c.kafka, topic)
	c.check("read configs of "+topic, err)
	return current
}

func overrides(from kmsg.Requestor, topic string) (map[string]string, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}}
	response, err := send[*kmsg.DescribeConfigsResponse](from, request)
	if err != nil {
		return nil, err
	}
	resource := response.Resources[0]
	own := make(map[string]string)
	for _, config := range resource.Configs {
		if config.Source == kmsg.ConfigSourceDynamicTopicConfig && config.Value != nil {
			own[config.Name] = *config.Value
		}
	}
	return own, codeError(resource.ErrorCode, resource.ErrorMessage)
}
