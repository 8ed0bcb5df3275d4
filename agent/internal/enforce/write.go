package enforce

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy"
)

const (
	readBackTimeout = 5 * time.Second
	readBackPause   = 25 * time.Millisecond
)

func (e *Enforcer) write(ctx context.Context, order Order) error {
	// There is no compare-and-set. Looking just before the write narrows the gap.
	before := e.overrides(ctx, order.View.Asked, order.Action)
	if before.Err != nil {
		return before.Err
	}
	var alterations []kafka.Alteration
	for _, change := range order.Changes {
		if !shows(before, change.Key, change.From) && !shows(before, change.Key, change.To) {
			return fmt.Errorf("%w: somebody has just changed %s", ErrOvertaken, change.Key)
		}
		alterations = append(alterations, kafka.Alteration{Key: change.Key, Value: strconv.FormatInt(change.To.Value, 10), Delete: !change.To.Override})
	}
	if err := e.lastCheck(order); err != nil {
		return err
	}

	writeErr := e.Kafka.AlterTopic(ctx, order.Topic, alterations)
	if writeErr != nil && !errors.Is(writeErr, kafka.ErrOutcomeUnknown) {
		return writeErr
	}
	if err := e.readBack(ctx, order.View.Cluster, order.Action); err != nil {
		return errors.Join(writeErr, err)
	}
	return nil
}

func (e *Enforcer) overrides(ctx context.Context, brokerID int32, action policy.Action) kafka.Config {
	keys := make([]string, len(action.Changes))
	for index, change := range action.Changes {
		keys[index] = change.Key
	}
	return e.Kafka.TopicConfigs(ctx, brokerID, []string{action.Topic}, keys)[action.Topic]
}

func shows(config kafka.Config, key string, limit policy.Limit) bool {
	value := config.Values[key]
	if !limit.Override {
		return value.Source != kafka.SourceTopic
	}
	number, err := strconv.ParseInt(value.Value, 10, 64)
	return value.Source == kafka.SourceTopic && err == nil && max(number, -1) == limit.Value
}

// readBack waits for every live broker with a replica: each applies the change in its own time.
func (e *Enforcer) readBack(ctx context.Context, cluster kafka.Cluster, action policy.Action) error {
	topic, _ := findTopic(cluster, action.Topic)
	waiting := slices.DeleteFunc(slices.Clone(cluster.Brokers), func(id int32) bool {
		return !slices.ContainsFunc(topic.Partitions, func(partition kafka.Partition) bool { return slices.Contains(partition.Replicas, id) })
	})
	return clock.Poll(ctx, e.Clock, readBackPause, readBackTimeout, func() error {
		waiting = slices.DeleteFunc(waiting, func(id int32) bool {
			config := e.overrides(ctx, id, action)
			return config.Err == nil && !slices.ContainsFunc(action.Changes, func(change policy.Change) bool { return !shows(config, change.Key, change.To) })
		})
		if len(waiting) > 0 {
			return fmt.Errorf("broker %d does not show the new settings after %s", waiting[0], readBackTimeout)
		}
		return nil
	})
}
