package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/IBM/sarama"

	"github.com/retaind/retaind/policy/model"
)

// Alteration sets one of a topic's overrides, or deletes it so that the topic
// inherits again.
type Alteration struct {
	Key    string
	Value  string
	Delete bool
}

// Alterations returns the request that makes the changes.
func Alterations(changes []model.Change) []Alteration {
	alterations := make([]Alteration, len(changes))
	for index, change := range changes {
		alterations[index] = Alteration{Key: change.Key, Value: strconv.FormatInt(change.To.Value, 10), Delete: !change.To.Override}
	}
	return alterations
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
	return during(fmt.Sprintf("alter topic %q", topic), c.alterTopic(ctx, topic, changes))
}

// TryAlterTopics asks whether Kafka would take the changes, and makes none. The result
// holds each topic's refusal, or nil. A topic that got no clear answer is left out.
func (c *Client) TryAlterTopics(ctx context.Context, changes map[string][]Alteration) map[string]error {
	answers := map[string]error{}
	for topics := range slices.Chunk(slices.Sorted(maps.Keys(changes)), topicsPerRequest) {
		request := &sarama.IncrementalAlterConfigsRequest{ValidateOnly: true}
		for _, topic := range topics {
			request.Resources = append(request.Resources, alterationsOf(topic, changes[topic]))
		}
		outcomes, err := c.alter(ctx, request)
		if err != nil {
			break
		}
		for topic, err := range outcomes {
			if !errors.Is(err, ErrOutcomeUnknown) && !errors.Is(err, ErrUnknownTopic) {
				answers[topic] = err
			}
		}
	}
	return answers
}

func (c *Client) alterTopic(ctx context.Context, topic string, changes []Alteration) error {
	resource := alterationsOf(topic, changes)
	if len(resource.ConfigEntries) < len(changes) {
		return errors.New("a key is changed twice in one request")
	}
	outcomes, err := c.alter(ctx, &sarama.IncrementalAlterConfigsRequest{Resources: []*sarama.IncrementalAlterConfigsResource{resource}})
	if err != nil {
		return err
	}
	outcome, answered := outcomes[topic]
	if !answered {
		return outcomeUnknown(errOmitted)
	}
	return outcome
}

func alterationsOf(topic string, changes []Alteration) *sarama.IncrementalAlterConfigsResource {
	entries := make(map[string]sarama.IncrementalAlterConfigsEntry, len(changes))
	for _, change := range changes {
		entry := sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: &change.Value}
		if change.Delete {
			entry = sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationDelete}
		}
		entries[change.Key] = entry
	}
	return &sarama.IncrementalAlterConfigsResource{Type: sarama.TopicResource, Name: topic, ConfigEntries: entries}
}

// alter returns the outcome for each topic that the broker names.
func (c *Client) alter(ctx context.Context, request *sarama.IncrementalAlterConfigsRequest) (map[string]error, error) {
	routes, err := c.currentRoutes(ctx)
	if err != nil {
		return nil, err
	}
	// Any broker takes this write, so choose the one last seen to be well.
	response, err := write(ctx, c, routes.source, apiIncrementalAlter, func(broker *sarama.Broker, version int16) (*sarama.IncrementalAlterConfigsResponse, error) {
		request.Version = version
		return broker.IncrementalAlterConfigs(request)
	})
	if err != nil {
		return nil, err
	}
	outcomes := make(map[string]error, len(response.Resources))
	for _, resource := range response.Resources {
		acl := c.needs(onTopic("AlterConfigs", resource.Name))
		outcomes[resource.Name] = writeRefusal(sarama.KError(resource.ErrorCode), resource.ErrorMsg, acl)
	}
	return outcomes, nil
}
