package enforce

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
)

const (
	// oursFor is how long after a release its raised values still count as ours, should a paused agent's write land late.
	oursFor = 24 * time.Hour
	// goneFor is how long a topic must stay deleted before its baseline is forgotten.
	goneFor = time.Hour
)

// CreateLedger creates the ledger if the view has none, waits until it can be
// read, and reports whether the view is now out of date.
func (e *Enforcer) CreateLedger(ctx context.Context, view observe.View) (created bool, err error) {
	if view.LedgerExists {
		return false, nil
	}
	if err := e.client.CheckIncrementalAlter(ctx); err != nil {
		return false, err
	}
	if err := e.ledger.Create(ctx, len(view.Cluster.Brokers)); err != nil {
		return false, fmt.Errorf("create the ledger %s: %w", ledger.Topic, err)
	}
	ctx, cancel := context.WithTimeout(ctx, readBackTimeout)
	defer cancel()
	for {
		if _, err = e.client.Metadata(ctx); err == nil {
			if _, _, err = e.client.Read(ctx, ledger.Topic, 0); err == nil {
				return true, nil
			}
		}
		select {
		case <-ctx.Done():
			return false, fmt.Errorf("the ledger %s was created but cannot be read: %w", ledger.Topic, err)
		case <-time.After(readBackPause):
		}
	}
}

// Check returns why nothing can be written now. It matches kafka.ErrTooOld if the cluster never can be.
func (e *Enforcer) Check(ctx context.Context, view observe.View) error {
	// A broker that does not answer is no reason to stand by: the write may go through another.
	if err := e.client.CheckIncrementalAlter(ctx); errors.Is(err, kafka.ErrTooOld) {
		return err
	}
	if view.LedgerErr != nil {
		return view.LedgerErr
	}
	topic, ok := view.Topics[ledger.Topic]
	if ok && topic.Problem == "" && (topic.Settings.Delete || !topic.Settings.Compact) {
		return fmt.Errorf("the ledger %s would lose its records: set its cleanup.policy to compact", ledger.Topic)
	}
	return e.ledger.Restore(ctx)
}

// Tidy erases the intents that can no longer matter, which bounds the ledger's size.
func (e *Enforcer) Tidy(ctx context.Context, view observe.View, now time.Time) error {
	goneSince := map[string]time.Time{}
	defer func() { e.goneSince = goneSince }()
	for _, intent := range e.ledger.Intents() {
		retire := intent.Kind == policy.ActionRelease && !intent.ConfirmedAt.IsZero() && now.Sub(intent.ConfirmedAt) > oursFor
		if !retire && e.isGone(ctx, view, intent) {
			key := intent.Topic + "/" + intent.TopicID
			if goneSince[key] = now; !e.goneSince[key].IsZero() {
				goneSince[key] = e.goneSince[key]
			}
			retire = now.Sub(goneSince[key]) > goneFor
		}
		if retire {
			if err := e.ledger.Retire(ctx, intent); err != nil {
				return err
			}
		}
	}
	return nil
}

// isGone asks by name too, because an ACL can hide a topic from the list.
func (e *Enforcer) isGone(ctx context.Context, view observe.View, intent policy.Intent) bool {
	if topic, listed := findTopic(view.Cluster, intent.Topic); listed {
		return topic.ID != "" && topic.ID != intent.TopicID && (intent.TopicID != "" || view.Intents[intent.Topic].TopicID == topic.ID)
	}
	config := e.client.TopicConfigs(ctx, int32(view.BrokerID.Or(-1)), []string{intent.Topic}, []string{"retention.ms"})[intent.Topic]
	return errors.Is(config.Err, kafka.ErrUnknownTopic)
}
