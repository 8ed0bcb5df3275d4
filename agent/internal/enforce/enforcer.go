// Package enforce carries out a plan: intent, write, read-back, confirmation.
// It may die between any two; the next evaluation sees how far it got.
package enforce

import (
	"cmp"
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

// evidenceLasts is how old the commits behind a deletion may be when it is sent.
const evidenceLasts = 15 * time.Second

// datesLast is how old the look behind a deadline's deletion may be. It rests on no reader, so a slow coordinator must not stop it.
const datesLast = 2 * time.Minute

// ErrOvertaken means that the topic or the ledger changed after the plan was
// made. Nothing was written, and the next plan starts from the new facts.
var ErrOvertaken = errors.New("the plan is out of date")

// ErrStale is ErrOvertaken by the passing of time alone.
var ErrStale = fmt.Errorf("%w: the commits behind it are over %s old", ErrOvertaken, evidenceLasts)

// Enforcer writes to the cluster. It is not safe for concurrent use.
type Enforcer struct {
	Kafka  kafka.API
	Ledger *ledger.Ledger
	Clock  clock.Clock

	// goneSince holds when each topic with an intent was first found deleted.
	goneSince map[string]time.Duration
	// late are the intents whose writes may have landed late, until the ledger knows.
	late []model.Intent
	// nextRestampAt is when the ledger's timestamp type may be set again.
	nextRestampAt time.Duration

	kube        kubernetes
	nextSweepAt time.Duration
}

// Order is an action with what it was planned from.
type Order struct {
	model.Action
	View observe.View
	// Who goes into the ledger. ByHand marks an operator's order, which no freeze stops.
	Who    string
	ByHand bool
	// Landed is called with what was done once the brokers show it, and before
	// the ledger says so, so that a crash cannot hide a change.
	Landed func(model.Action)
}

// Apply carries out one order.
func (e *Enforcer) Apply(ctx context.Context, order Order) error {
	var err error
	switch {
	case order.Kind == model.ActionReclaim, order.Kind == model.ActionExpire:
		return e.reclaim(ctx, order)
	case order.Intent.Generation > 0:
		return e.change(ctx, order)
	case order.Kind == model.ActionFreeze:
		err = e.freeze(ctx, order)
	default:
		err = e.Ledger.RemovePins(ctx, order.EndsPins)
	}
	if err == nil {
		order.Landed(order.Action)
	}
	return err
}

// freeze takes an agent's freeze back if an intent got in ahead of it, which may name the strange value as ours.
func (e *Enforcer) freeze(ctx context.Context, order Order) error {
	if !order.ByHand {
		// It must not replace a person's freeze, which it could then take back.
		if err := cmp.Or(e.checkSameSettings(ctx, order), e.Ledger.Refresh(ctx), e.lastCheck(order)); err != nil {
			return err
		}
	}
	err := e.Ledger.Freeze(ctx, model.Freeze{Topic: order.Topic, Who: order.Who, Reason: order.Reason, At: e.Clock.Now(), Outside: !order.ByHand})
	if err != nil || order.ByHand {
		return err
	}
	judged := order.View.Intents[order.Topic]
	if !slices.ContainsFunc(e.Ledger.Intents(), func(intent model.Intent) bool {
		return intent.Topic == order.Topic && intent.TopicID == judged.TopicID && intent.Generation > judged.Generation
	}) {
		return nil
	}
	if err := e.Ledger.Thaw(ctx, order.Topic); err != nil {
		return err
	}
	return fmt.Errorf("%w: the ledger has a newer change to the topic", ErrOvertaken)
}

// checkSameSettings is for a look that has aged. Against a newer intent, a hold's earlier value looks like a stranger's.
func (e *Enforcer) checkSameSettings(ctx context.Context, order Order) error {
	if e.Clock.Elapsed()-order.View.BeganAt <= evidenceLasts {
		return nil
	}
	seen := order.View.Topics[order.Topic].Settings
	config := e.Kafka.TopicConfigs(ctx, order.View.Asked, []string{order.Topic}, []string{"retention.ms", "retention.bytes"})[order.Topic]
	if config.Err == nil && (!shows(config, "retention.ms", seen.RetentionMs) || !shows(config, "retention.bytes", seen.RetentionBytes)) {
		return fmt.Errorf("%w: the topic's settings have changed", ErrOvertaken)
	}
	return config.Err
}

// checkSameLedger is for a look that has aged. Read on from an offset of the
// old topic, a new ledger would seem to lack the intents that outbid ours.
func (e *Enforcer) checkSameLedger(ctx context.Context, view observe.View) error {
	if e.Clock.Elapsed()-view.BeganAt <= evidenceLasts {
		return nil
	}
	cluster, err := e.Kafka.Metadata(ctx)
	if err != nil {
		return err
	}
	then, _ := findTopic(view.Cluster, ledger.Topic)
	if now, _ := findTopic(cluster, ledger.Topic); now.ID != then.ID {
		return fmt.Errorf("%w: the ledger has been replaced", ErrOvertaken)
	}
	return nil
}

func (e *Enforcer) change(ctx context.Context, order Order) error {
	// An intent that is then called off would still have closed the hold.
	if err := e.lastCheck(order); err != nil {
		return err
	}
	if order.Kind == model.ActionRelease || order.Kind == model.ActionTighten {
		if err := e.checkNoEdit(ctx, order); err != nil {
			return err
		}
	}
	order.Intent.Writer = order.Who
	intent := order.Intent
	ledgerErr := e.checkSameLedger(ctx, order.View)
	if ledgerErr == nil {
		ledgerErr = e.Ledger.Propose(ctx, intent)
	}
	switch {
	case errors.Is(ledgerErr, ledger.ErrOutbid):
		return fmt.Errorf("%w: %w", ErrOvertaken, ledgerErr)
	case ledgerErr != nil && order.Kind != model.ActionShed:
		return ledgerErr
	case ledgerErr != nil:
		// A full disk takes the broker down, so a shed goes ahead, and is recorded later.
		e.Ledger.Remember(intent)
	}
	if len(order.Changes) > 0 {
		if err := e.write(ctx, order); err != nil {
			return err
		}
	}
	order.Landed(order.Action)
	if ledgerErr != nil {
		return nil //nolint:nilerr // the shed is done, and the ledger's failure pages by itself
	}
	if err := e.Ledger.RemovePins(ctx, order.EndsPins); err != nil {
		return err
	}
	return e.Ledger.Confirm(ctx, intent, e.Clock.Now())
}

// isStoppedBy lets an order pass the agents' own freeze if it sheds, or was planned under it.
func (o Order) isStoppedBy(freeze model.Freeze) bool {
	isKnown := slices.ContainsFunc(o.View.Freezes, func(seen model.Freeze) bool { return seen.Topic == freeze.Topic })
	return freeze.Covers(o.Topic) && (!freeze.Outside || (!isKnown && o.Kind != model.ActionShed))
}

// lastCheck comes right before a request that changes a topic, with the ledger just read.
func (e *Enforcer) lastCheck(order Order) error {
	if !order.ByHand && slices.ContainsFunc(e.Ledger.Freezes(), order.isStoppedBy) {
		return fmt.Errorf("%w: somebody has just frozen the topic", ErrOvertaken)
	}
	if order.Kind == model.ActionExpire && e.Clock.Elapsed()-order.View.BeganAt > datesLast {
		return fmt.Errorf("%w: the offsets behind it are over %s old", ErrOvertaken, datesLast)
	}
	if order.Kind == model.ActionExpire || (!order.Deletes && order.Kind != model.ActionShed) {
		return nil
	}
	for _, pin := range e.Ledger.Pins() {
		if pin.Topic == order.Topic && !slices.ContainsFunc(order.View.Pins, func(seen model.Pin) bool {
			return seen.Topic == pin.Topic && seen.Name == pin.Name && seen.At.Equal(pin.At)
		}) {
			return fmt.Errorf("%w: somebody has just pinned the topic", ErrOvertaken)
		}
	}
	if order.Deletes && e.Clock.Elapsed()-order.View.CommitsAt > evidenceLasts {
		return ErrStale
	}
	return nil
}

// reclaim looks at the topic's id once more: offsets of a deleted topic must not be applied to its successor.
func (e *Enforcer) reclaim(ctx context.Context, order Order) error {
	cluster, err := e.Kafka.Metadata(ctx)
	if err != nil {
		return err
	}
	if topic, ok := findTopic(cluster, order.Topic); !ok || topic.ID != order.TopicID {
		return fmt.Errorf("%w: the topic has been deleted", ErrOvertaken)
	}
	if order.View.LedgerExists {
		if err := e.Ledger.Refresh(ctx); err != nil && !order.ByHand {
			return err
		}
	}
	if err := e.lastCheck(order); err != nil {
		return err
	}

	startOffsets := map[model.TopicPartition]int64{}
	for _, trim := range order.Trims {
		startOffsets[trim.TopicPartition] = trim.ToOffset
	}
	outcomes := e.Kafka.DeleteRecords(ctx, startOffsets)
	done := order.Action
	done.Trims = nil
	var failures []error
	for _, trim := range order.Trims {
		err := outcomes[trim.TopicPartition]
		if errors.Is(err, kafka.ErrOutcomeUnknown) {
			// A slow follower makes the request time out without undoing it.
			start := e.Kafka.StartOffsets(ctx, []model.TopicPartition{trim.TopicPartition})[trim.TopicPartition]
			if start.Err == nil && start.Offset >= trim.ToOffset {
				err = nil
			}
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("partition %d: %w", trim.Partition, err))
		} else {
			done.Trims = append(done.Trims, trim)
		}
	}
	if len(done.Trims) > 0 {
		order.Landed(done)
	}
	return errors.Join(failures...)
}

func findTopic(cluster kafka.Cluster, name string) (kafka.Topic, bool) {
	index, found := slices.BinarySearchFunc(cluster.Topics, name, func(topic kafka.Topic, name string) int { return cmp.Compare(topic.Name, name) })
	if !found {
		return kafka.Topic{}, false
	}
	return cluster.Topics[index], true
}
