package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/retaind/retaind/agent/internal/enforce"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// Freeze stops every agent's writes to a topic, or with no topic to all. It releases nothing.
func (o *Operator) Freeze(ctx context.Context, topic, reason string) (Outcome, error) {
	view, err := o.look(ctx, true, topic)
	if err != nil {
		return o.outcome, err
	}
	if _, exists := view.Topics[topic]; topic != "" && !exists {
		return o.outcome, fmt.Errorf("%w: the cluster has no topic %s", policy.ErrNoSuchTopic, units.Text(topic))
	}
	for name, intent := range view.Intents {
		if intent.IsBelowCeiling() && (topic == "" || topic == name) {
			o.warn(fmt.Sprintf("the hold on %s is below its ceiling, for lack of disk space, and is not renewed while frozen: its readers may lose data", name))
		}
	}
	err = o.apply(ctx, view, model.Action{Kind: model.ActionFreeze, Topic: topic, Reason: cmp.Or(reason, "frozen by hand")})
	return o.outcome, err
}

// Thaw ends a topic's freeze, or with no topic the cluster's. On a topic, a
// value that somebody else set becomes the baseline, and past reverts are forgotten.
func (o *Operator) Thaw(ctx context.Context, topic string) (Outcome, error) {
	var view observe.View
	accepted := false
	err := o.untilNotOvertaken(ctx, func() (err error) {
		view, err = o.look(ctx, false, topic)
		err = cmp.Or(err, o.checkClusterID(view))
		if _, exists := view.Topics[topic]; exists && err == nil {
			accepted, err = o.acceptOutsideChanges(ctx, view, topic)
		}
		return err
	})
	if err != nil {
		return o.outcome, err
	}

	for _, freeze := range view.Freezes {
		switch {
		case freeze.Topic == topic:
		case freeze.Topic == "":
			o.warn("the whole cluster is still frozen: `retaind thaw` with no topic ends that")
		case topic == "":
			o.warn(fmt.Sprintf("%s stays frozen until `retaind thaw %[1]s`", freeze.Topic))
		}
	}
	if !isFrozen(view, topic) && !accepted {
		o.warn(units.Text(cmp.Or(topic, "the cluster")) + " has no freeze of its own")
		return o.outcome, nil
	}
	if err := o.ledger.Thaw(ctx, topic); err != nil {
		return o.outcome, err
	}
	o.record(ctx, view, model.Action{Kind: journal.KindThaw, Topic: topic, Reason: "thawed by hand"})
	return o.outcome, nil
}

func (o *Operator) acceptOutsideChanges(ctx context.Context, view observe.View, topic string) (accepted bool, err error) {
	intent, needed, err := o.control(view).Thaw(topic)
	if err != nil || !needed {
		return false, err
	}
	intent.Writer = o.who
	if err := o.ledger.Propose(ctx, intent); errors.Is(err, ledger.ErrOutbid) {
		return false, fmt.Errorf("%w: %w", enforce.ErrOvertaken, err)
	} else if err != nil {
		return false, err
	}
	return true, o.ledger.Confirm(ctx, intent, o.clock.Now())
}

func isFrozen(view observe.View, topic string) bool {
	return slices.ContainsFunc(view.Freezes, func(freeze model.Freeze) bool { return freeze.Topic == topic })
}
