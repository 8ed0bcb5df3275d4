package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/IBM/sarama"
)

// CreateCompactedTopic creates a compacted topic with one partition. If the
// topic exists, it is left as it is, and that is no error. For a moment
// afterwards, Append and Read may find no topic or no leader.
func (c *Client) CreateCompactedTopic(ctx context.Context, name string, replicationFactor int, settings []Alteration) error {
	return during(fmt.Sprintf("create topic %q", name), c.createCompactedTopic(ctx, name, replicationFactor, settings))
}

func (c *Client) createCompactedTopic(ctx context.Context, name string, replicationFactor int, settings []Alteration) error {
	if replicationFactor < 1 || replicationFactor > math.MaxInt16 {
		return fmt.Errorf("replication factor %d is not between 1 and %d", replicationFactor, math.MaxInt16)
	}
	entries := make(map[string]*string, len(settings)+1)
	for _, setting := range settings {
		if !setting.Delete {
			entries[setting.Key] = &setting.Value
		}
	}
	entries["cleanup.policy"] = new("compact")

	// With ZooKeeper only the controller creates topics. With KRaft the
	// metadata names some broker that will pass the request on.
	metadata, _, err := c.fetchMetadata(ctx, []string{name})
	if err != nil {
		return err
	}
	// Asking anyway would need the right to create a topic that is there.
	if len(metadata.Topics) == 1 && metadata.Topics[0].Err == sarama.ErrNoError {
		return nil
	}
	controller, ok := brokerAddresses(metadata)[metadata.ControllerID]
	if !ok {
		return errors.New("the cluster has no controller now: see whether its controllers are running")
	}
	response, err := write(ctx, c, controller, apiCreateTopics, func(broker *sarama.Broker, version int16) (*sarama.CreateTopicsResponse, error) {
		return broker.CreateTopics(&sarama.CreateTopicsRequest{
			Version: version,
			Timeout: c.brokerSideTimeout(),
			TopicDetails: map[string]*sarama.TopicDetail{
				name: {NumPartitions: 1, ReplicationFactor: int16(replicationFactor), ConfigEntries: entries},
			},
		})
	})
	if err != nil {
		return err
	}
	result, ok := response.TopicErrors[name]
	if !ok {
		return outcomeUnknown(errOmitted)
	}
	if result.Err == sarama.ErrTopicAlreadyExists {
		return nil
	}
	return writeRefusal(result.Err, orEmpty(result.ErrMsg), c.needs(onTopic("Create", name)))
}

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
