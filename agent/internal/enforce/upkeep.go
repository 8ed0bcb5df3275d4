package enforce

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
)

const (
	// silentFor is how long an agent's last report is kept.
	silentFor = 24 * time.Hour
	// goneFor is how long a topic must stay deleted before its baseline is forgotten.
	goneFor = time.Hour
)

// CreateLedger creates the ledger if the view has none, waits until it can be
// read, and reports whether the view is now out of date.
func (e *Enforcer) CreateLedger(ctx context.Context, view observe.View) (created bool, err error) {
	if view.LedgerExists {
		return false, nil
	}
	if view.LedgerErr != nil {
		return false, view.LedgerErr // it may only be hidden
	}
	if err := e.Kafka.CheckIncrementalAlter(ctx); err != nil {
		return false, err
	}
	if err := e.Ledger.Create(ctx, len(view.Cluster.Brokers)); err != nil {
		return false, fmt.Errorf("create the ledger %s: %w", ledger.Topic, err)
	}
	err = clock.Poll(ctx, e.Clock, readBackPause, readBackTimeout, func() (err error) {
		if _, err = e.Kafka.Metadata(ctx); err == nil {
			_, err = e.Kafka.Read(ctx, ledger.Topic, 0, func(kafka.Record) {})
		}
		return err
	})
	if err != nil {
		return false, fmt.Errorf("the ledger %s was created but cannot be read: %w", ledger.Topic, err)
	}
	return true, nil
}

// Check returns why nothing can be written now. It matches kafka.ErrTooOld if the cluster never can be.
func (e *Enforcer) Check(ctx context.Context, view observe.View) error {
	// A broker that does not answer is no reason to stand by: the write may go through another.
	if err := e.Kafka.CheckIncrementalAlter(ctx); errors.Is(err, kafka.ErrTooOld) {
		return err
	}
	if view.LedgerErr != nil {
		return view.LedgerErr
	}
	if !slices.Contains(view.Cluster.Brokers, view.Asked) {
		return fmt.Errorf("broker %d is not among the cluster's live brokers", view.Asked)
	}
	topic, ok := view.Topics[ledger.Topic]
	if ok && topic.Problem == "" && (topic.Settings.Delete || !topic.Settings.Compact) {
		return fmt.Errorf("the ledger %s would lose its records: set its cleanup.policy to compact", ledger.Topic)
	}
	if err := e.Ledger.Restore(ctx); err != nil {
		return err
	}
	return e.reportLate(ctx)
}

// Tidy erases the records that can no longer matter, which bounds the ledger's size.
func (e *Enforcer) Tidy(ctx context.Context, view observe.View, rules model.Rules) error {
	goneSince := map[string]time.Duration{}
	defer func() { e.goneSince = goneSince }()
	intents := e.Ledger.Intents()
	unlisted := e.askUnlisted(ctx, view, intents)
	for _, intent := range intents {
		retire := intent.Kind != model.ActionHold && !intent.ConfirmedAt.IsZero() &&
			e.Clock.Now().Sub(intent.ConfirmedAt) > model.ReleaseRememberedFor && !rules.Declares(intent.Topic)
		if !retire && isGone(view, intent, unlisted) {
			key := intent.Topic + "/" + intent.TopicID
			since, known := e.goneSince[key]
			if !known {
				since = e.Clock.Elapsed()
			}
			goneSince[key], retire = since, e.Clock.Elapsed()-since > goneFor
		}
		if retire {
			if err := e.Ledger.Retire(ctx, intent); err != nil {
				return err
			}
		}
	}
	for _, agent := range view.Agents {
		if agent.Age > silentFor {
			if err := e.Ledger.ForgetAgent(ctx, agent.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// askUnlisted asks by name for the topics that are not in the list, because an ACL can hide one from it.
func (e *Enforcer) askUnlisted(ctx context.Context, view observe.View, intents []model.Intent) map[string]kafka.Config {
	var names []string
	for _, intent := range intents {
		if _, listed := findTopic(view.Cluster, intent.Topic); !listed {
			names = append(names, intent.Topic)
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return e.Kafka.TopicConfigs(ctx, view.Asked, slices.Compact(names), []string{"retention.ms"})
}

func isGone(view observe.View, intent model.Intent, unlisted map[string]kafka.Config) bool {
	if topic, listed := findTopic(view.Cluster, intent.Topic); listed {
		return topic.ID != "" && topic.ID != intent.TopicID && (intent.TopicID != "" || view.Intents[intent.Topic].TopicID == topic.ID)
	}
	return errors.Is(unlisted[intent.Topic].Err, kafka.ErrUnknownTopic)
}
