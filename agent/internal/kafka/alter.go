package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/IBM/sarama"
)

// Alteration sets one of a topic's overrides, or deletes it so that the topic
// inherits again.
type Alteration struct {
	Key    string
	Value  string
	Delete bool
}

// CheckIncrementalAlter returns ErrTooOld if any live broker cannot change one
// setting and leave the others, and another error if one could not be asked.
func (c *Client) CheckIncrementalAlter(ctx context.Context) error {
	routes, err := c.currentRoutes(ctx)
	if err != nil {
		return err
	}
	brokers := slices.Sorted(maps.Keys(routes.addresses))
	failures := make([]error, len(brokers))
	var wg sync.WaitGroup
	for i, brokerID := range brokers {
		wg.Go(func() {
			failures[i] = c.ask(ctx, brokerID, func(conn *connection) error {
				_, err := conn.version(apiIncrementalAlter)
				return err
			})
		})
	}
	wg.Wait()
	err = joinErrors(failures)
	if errors.Is(err, ErrTooOld) {
		return fmt.Errorf("%w; the older AlterConfigs would drop a topic's other overrides, so upgrade Kafka or use mode: observe", err)
	}
	return err
}

// AlterTopic changes a topic's overrides, all or none, in one request that is
// never repeated. Brokers take a moment to show the change. After
// ErrOutcomeUnknown, read the settings back.
func (c *Client) AlterTopic(ctx context.Context, topic string, changes []Alteration) error {
	if err := c.alterTopic(ctx, topic, changes); err != nil {
		return fmt.Errorf("alter topic %q: %w", topic, err)
	}
	return nil
}

func (c *Client) alterTopic(ctx context.Context, topic string, changes []Alteration) error {
	entries := make(map[string]sarama.IncrementalAlterConfigsEntry, len(changes))
	for _, change := range changes {
		if _, twice := entries[change.Key]; twice {
			return fmt.Errorf("%s is changed twice in one request", change.Key)
		}
		entry := sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: &change.Value}
		if change.Delete {
			entry = sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationDelete}
		}
		entries[change.Key] = entry
	}
	routes, err := c.currentRoutes(ctx)
	if err != nil {
		return err
	}
	var response *sarama.IncrementalAlterConfigsResponse
	// Any broker takes this write, so choose the one last seen to be well.
	err = c.write(ctx, routes.source, apiIncrementalAlter, func(broker *sarama.Broker, version int16) (err error) {
		response, err = broker.IncrementalAlterConfigs(&sarama.IncrementalAlterConfigsRequest{
			Version:   version,
			Resources: []*sarama.IncrementalAlterConfigsResource{{Type: sarama.TopicResource, Name: topic, ConfigEntries: entries}},
		})
		return err
	})
	if err != nil {
		return err
	}
	for _, resource := range response.Resources {
		if resource.Name == topic {
			return writeRefusal(sarama.KError(resource.ErrorCode), resource.ErrorMsg, c.needs(onTopic("AlterConfigs", topic)))
		}
	}
	return outcomeUnknown(errOmitted)
}
