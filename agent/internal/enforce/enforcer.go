// Package enforce carries out a plan: intent, write, read-back, confirmation.
// It may die between any two; the next evaluation sees how far it got.
package enforce

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
)

const (
	readBackTimeout = 5 * time.Second
	readBackPause   = 25 * time.Millisecond
)

// ErrOvertaken means that the topic or the ledger changed after the plan was
// made. Nothing was written, and the next plan starts from the new facts.
var ErrOvertaken = errors.New("the plan is out of date")

// Enforcer writes topic settings. It is not safe for concurrent use.
type Enforcer struct {
	client *kafka.Client
	ledger *ledger.Ledger
	// goneSince holds when each topic with an intent was first found deleted.
	goneSince map[string]time.Time
}

// New returns an enforcer that records its intents in book.
func New(client *kafka.Client, book *ledger.Ledger) *Enforcer {
	return &Enforcer{client: client, ledger: book}
}

// Writer names the agent of a view in the ledger and the journal.
func Writer(view observe.View) string { return fmt.Sprintf("broker-%d", view.BrokerID.Or(-1)) }

// Apply carries out one action. It calls landed once the brokers show the new
// values, before the ledger says so, so that a crash cannot hide a change.
func (e *Enforcer) Apply(ctx context.Context, view observe.View, action policy.Action, landed func()) error {
	intent := action.Intent
	intent.Writer = Writer(view)
	if err := e.ledger.Propose(ctx, intent); errors.Is(err, ledger.ErrOutbid) {
		return fmt.Errorf("%w: %w", ErrOvertaken, err)
	} else if err != nil {
		return err
	}
	if len(action.Changes) > 0 {
		if err := e.write(ctx, view, action); err != nil {
			return err
		}
	}
	landed()
	return e.ledger.Confirm(ctx, intent, time.Now())
}

func (e *Enforcer) write(ctx context.Context, view observe.View, action policy.Action) error {
	// There is no compare-and-set. Looking just before the write narrows the gap.
	before := e.overrides(ctx, int32(view.BrokerID.Or(-1)), action)
	if before.Err != nil {
		return before.Err
	}
	var alterations []kafka.Alteration
	for _, change := range action.Changes {
		if !shows(before, change.Key, change.From) && !shows(before, change.Key, change.To) {
			return fmt.Errorf("%w: somebody has just changed %s", ErrOvertaken, change.Key)
		}
		alterations = append(alterations, kafka.Alteration{Key: change.Key, Value: strconv.FormatInt(change.To.Value, 10), Delete: !change.To.Override})
	}

	writeErr := e.client.AlterTopic(ctx, action.Topic, alterations)
	if writeErr != nil && !errors.Is(writeErr, kafka.ErrOutcomeUnknown) {
		return writeErr
	}
	if err := e.readBack(ctx, view.Cluster, action); err != nil {
		return errors.Join(writeErr, err)
	}
	return nil
}

func (e *Enforcer) overrides(ctx context.Context, brokerID int32, action policy.Action) kafka.Config {
	keys := make([]string, len(action.Changes))
	for index, change := range action.Changes {
		keys[index] = change.Key
	}
	return e.client.TopicConfigs(ctx, brokerID, []string{action.Topic}, keys)[action.Topic]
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
	ctx, cancel := context.WithTimeout(ctx, readBackTimeout)
	defer cancel()
	for _, brokerID := range liveReplicas(cluster, action.Topic) {
		for {
			config := e.overrides(ctx, brokerID, action)
			if config.Err == nil && !slices.ContainsFunc(action.Changes, func(change policy.Change) bool { return !shows(config, change.Key, change.To) }) {
				break
			}
			select {
			case <-ctx.Done():
				return fmt.Errorf("broker %d does not show the new settings after %s", brokerID, readBackTimeout)
			case <-time.After(readBackPause):
			}
		}
	}
	return nil
}

func liveReplicas(cluster kafka.Cluster, name string) []int32 {
	topic, _ := findTopic(cluster, name)
	return slices.DeleteFunc(slices.Clone(cluster.Brokers), func(id int32) bool {
		return !slices.ContainsFunc(topic.Partitions, func(partition kafka.Partition) bool { return slices.Contains(partition.Replicas, id) })
	})
}

func findTopic(cluster kafka.Cluster, name string) (kafka.Topic, bool) {
	index := slices.IndexFunc(cluster.Topics, func(topic kafka.Topic) bool { return topic.Name == name })
	if index < 0 {
		return kafka.Topic{}, false
	}
	return cluster.Topics[index], true
}
