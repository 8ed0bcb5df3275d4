package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// ErrWouldLose means that a release was refused, and nothing changed, because unread data could go.
var ErrWouldLose = errors.New("unread data could go; give --accept-loss to release all the same")

// ReleaseRequest asks to put a topic back on its baseline.
type ReleaseRequest struct {
	// Topic is empty for every topic that is held or pinned.
	Topic      string
	AcceptLoss bool
	// Apply is false to only show the plan.
	Apply bool
}

// Release restores baselines and ends pins. It freezes the topic, or for all
// topics the cluster, so that no agent takes the holds again.
func (o *Operator) Release(ctx context.Context, request ReleaseRequest) (Outcome, error) {
	view, planned, safe, err := o.watchRelease(ctx, request)
	if err != nil {
		return o.outcome, err
	}
	o.warnOfDeclared(view, request.Topic)
	freeze := model.Action{Kind: model.ActionFreeze, Topic: request.Topic, Reason: "so that a release by hand is not undone", Changes: []model.Change{}}
	if !isFrozen(view, request.Topic) {
		planned = slices.Insert(planned, 0, freeze)
	}
	if refused := !safe && !request.AcceptLoss; refused || !request.Apply {
		if o.outcome.Actions = append(o.outcome.Actions, planned...); refused {
			err = ErrWouldLose
		}
		return o.outcome, err
	}

	if view, err = o.look(ctx, true, request.Topic); err == nil && !isFrozen(view, request.Topic) {
		err = o.apply(ctx, view, freeze)
	}
	if err != nil {
		return o.outcome, err
	}
	o.outcome.Applied = true
	// Planned again under the freeze: an agent may have taken a hold meanwhile.
	err = o.untilNotOvertaken(ctx, func() error {
		view, err := o.look(ctx, true, request.Topic)
		if err != nil {
			return err
		}
		actions, safe, err := o.planRelease(ctx, &view, request.Topic)
		if err == nil && !safe && !request.AcceptLoss {
			err = fmt.Errorf("a reader has just fallen behind, so the rest is frozen but not released: %w", ErrWouldLose)
		}
		for _, action := range actions {
			if err == nil {
				err = o.apply(ctx, view, action)
			}
		}
		return err
	})
	o.tendPauses(ctx, view)
	return o.outcome, err
}

// warnOfDeclared is for a retention that was set short because a hold stood behind it.
func (o *Operator) warnOfDeclared(view observe.View, topic string) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(view.Topics)), func(name string) bool {
		return (topic != "" && name != topic) || !o.config.Rules.Declares(name) || !o.config.Rules.MayHold(name)
	})
	if len(names) > 0 {
		o.warn(fmt.Sprintf("the retention that a rule declares stays on %s, first %s, with no hold behind it: if it is short, raise it once no agent runs",
			units.Plural(len(names), "topic"), names[0]))
	}
}

// watchRelease looks again while only a size limit is in the way. What follows a
// reader is measured once it has passed the log end of an earlier look.
func (o *Operator) watchRelease(ctx context.Context, request ReleaseRequest) (view observe.View, planned []model.Action, safe bool, err error) {
	const looks, pause = 5, 1500 * time.Millisecond // one auto-commit of a Java consumer
	isByTime := func(reader report.Endangered) bool { return reader.Rule != retention.RuleSize }
	for look := 1; ; look++ {
		view, err = o.look(ctx, false, request.Topic)
		if err == nil {
			planned, safe, err = o.planRelease(ctx, &view, request.Topic)
		}
		mayClear := len(o.outcome.Endangered) > 0 && !slices.ContainsFunc(o.outcome.Endangered, isByTime) && !request.AcceptLoss
		if err != nil || !mayClear || look == looks {
			return view, planned, safe, err
		}
		if err := o.clock.Sleep(ctx, pause); err != nil {
			return view, nil, false, err
		}
	}
}

// planRelease reports safe only if it is known that no reader loses data.
func (o *Operator) planRelease(ctx context.Context, view *observe.View, topic string) (actions []model.Action, safe bool, err error) {
	names := []string{topic}
	if topic == "" {
		if err := o.observer.CheckLedgerTopicsVisible(ctx, view); err != nil {
			return nil, false, fmt.Errorf("not every held topic can be seen: %w", err)
		}
		names = slices.Sorted(maps.Keys(view.Topics))
	}
	safe, o.outcome.Endangered = true, []report.Endangered{}
	for _, name := range names {
		action, limits, err := o.control(*view).Release(name)
		if err != nil {
			return nil, false, err
		}
		if action.Intent.Generation == 0 && len(action.EndsPins) == 0 {
			continue
		}
		if actions = append(actions, action); len(action.Changes) == 0 {
			continue
		}
		o.observer.Bound(ctx, view, name, limits)
		endangered, unseen := o.control(*view).Endangered(name, limits)
		if unseen != nil {
			o.warn(fmt.Sprintf("who would lose data in %s is not fully known: %v", name, unseen))
		}
		o.outcome.Endangered = append(o.outcome.Endangered, endangered...)
		safe = safe && unseen == nil && len(endangered) == 0
	}
	if len(actions) == 0 && !o.outcome.Applied {
		o.warn("there is no hold or pin on " + cmp.Or(topic, "any topic"))
	}
	return actions, safe, nil
}
