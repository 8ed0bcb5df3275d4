package enforce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

const (
	readBackTimeout = 5 * time.Second
	readBackPause   = 25 * time.Millisecond
)

func (e *Enforcer) write(ctx context.Context, order Order) error {
	wonAt := e.Clock.Elapsed()
	if order.Kind == model.ActionHold {
		e.pauseBeforeRaise(ctx, order)
	}
	// There is no compare-and-set. Looking just before the write narrows the gap.
	before := e.overrides(ctx, order.View.Asked, order.Action)
	if before.Err != nil {
		return before.Err
	}
	for _, change := range order.Changes {
		if !shows(before, change.Key, change.From) && !shows(before, change.Key, change.To) {
			return fmt.Errorf("%w: somebody has just changed %s", ErrOvertaken, change.Key)
		}
	}
	if err := cmp.Or(e.checkStillWins(ctx, order.Intent, wonAt), e.lastCheck(order)); err != nil {
		return err
	}

	sentAt := e.Clock.Elapsed()
	writeErr := e.Kafka.AlterTopic(ctx, order.Topic, kafka.Alterations(order.Changes))
	if writeErr != nil && !errors.Is(writeErr, kafka.ErrOutcomeUnknown) {
		return writeErr
	}
	if order.Intent.Kind == model.ActionHold {
		e.noteIfLate(ctx, order.Intent, e.Clock.Elapsed()-sentAt)
	}
	if err := e.readBack(ctx, order.View, order.Action); err != nil {
		return errors.Join(writeErr, err)
	}
	return nil
}

func (e *Enforcer) overrides(ctx context.Context, brokerID int32, action model.Action) kafka.Config {
	keys := make([]string, len(action.Changes))
	for index, change := range action.Changes {
		keys[index] = change.Key
	}
	return e.Kafka.TopicConfigs(ctx, brokerID, []string{action.Topic}, keys)[action.Topic]
}

func shows(config kafka.Config, key string, limit retention.Limit) bool {
	value := config.Values[key]
	if !limit.Override {
		return value.Source != kafka.SourceTopic
	}
	number, err := strconv.ParseInt(value.Value, 10, 64)
	return value.Source == kafka.SourceTopic && err == nil && retention.Normal(key, number) == limit.Value
}

// readBack waits for every live broker with a replica, and for the one that this agent asks: each applies the change in its own time.
func (e *Enforcer) readBack(ctx context.Context, view observe.View, action model.Action) error {
	topic, _ := findTopic(view.Cluster, action.Topic)
	waiting := slices.DeleteFunc(slices.Clone(view.Cluster.Brokers), func(id int32) bool {
		return id != view.Asked && !slices.ContainsFunc(topic.Partitions, func(partition kafka.Partition) bool { return slices.Contains(partition.Replicas, id) })
	})
	return clock.Poll(ctx, e.Clock, readBackPause, readBackTimeout, func() error {
		waiting = slices.DeleteFunc(waiting, func(id int32) bool {
			config := e.overrides(ctx, id, action)
			return config.Err == nil && !slices.ContainsFunc(action.Changes, func(change model.Change) bool { return !shows(config, change.Key, change.To) })
		})
		if len(waiting) > 0 {
			return fmt.Errorf("broker %d does not show the new settings after %s", waiting[0], readBackTimeout)
		}
		return nil
	})
}
