package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/enforce"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
)

// freshLookTries is how many looks in a row may be too slow to delete on before that pages.
const freshLookTries = 3

func deletes(action model.Action) bool { return action.Deletes }

func keeps(action model.Action) bool { return !action.Deletes }

func ownActions(result Result, wanted func(model.Action) bool) (own []model.Action) {
	for _, action := range result.Report.Plan.Actions {
		if action.Mine && wanted(action) {
			own = append(own, action)
		}
	}
	return own
}

// carryOut applies actions that were planned from view, and reports whether it tried any.
func (l *Loop) carryOut(ctx context.Context, view observe.View, actions []model.Action) (tried bool) {
	return l.carryOutAs(ctx, enforce.Order{View: view}, actions)
}

func (l *Loop) carryOutAs(ctx context.Context, order enforce.Order, actions []model.Action) (tried bool) {
	view, who := order.View, order.View.Self().String()
	order.Who = who
	order.Landed = func(done model.Action) {
		l.health.Writes++
		if isCapped(done) {
			l.wroteAt = append(l.wroteAt, l.parts.Clock.Elapsed())
		}
		l.recorder.changed(ctx, journal.Change(done, who, view.ClusterID, l.parts.Config.Bootstrap, l.parts.Clock.Now()))
	}
	isStale := false
	for _, action := range actions {
		restsOnCommits := action.Kind != model.ActionExpire
		isPremature := view.AwaitsBrokerTime && (action.Deletes || len(action.EndsPins) > 0)
		// A shed saves the broker, so it needs no ledger.
		allowed := (l.mayWrite && !isPremature) || action.Kind == model.ActionShed
		if !allowed || ctx.Err() != nil || (isStale && restsOnCommits) {
			continue
		}
		err := l.checkCap(action)
		if err == nil {
			order.Action = action
			err = l.enforcer.Apply(ctx, order)
		}
		if errors.Is(err, enforce.ErrStale) {
			// The rest of a long batch waits for the next look. Looks that are always too slow must page.
			l.staleLooks++
			if !tried && l.staleLooks >= freshLookTries {
				l.noteFailure(action, who, err)
			}
			isStale = true
			continue
		}
		tried = true
		if action.Deletes && restsOnCommits {
			l.staleLooks = 0
		}
		l.noteOutcome(ctx, action, who, err)
	}
	return tried || isStale
}

// checkCap holds writes to settings under the hourly cap. What lowers may use
// only half of it, so that it cannot starve a hold. What saves a disk is exempt.
func (l *Loop) checkCap(action model.Action) error {
	if !isCapped(action) {
		return nil
	}
	now, limit := l.parts.Clock.Elapsed(), l.parts.Config.MaxWritesPerHour
	l.wroteAt = slices.DeleteFunc(l.wroteAt, func(at time.Duration) bool { return now-at >= time.Hour })
	if len(l.wroteAt) >= limit || (action.Deletes && len(l.wroteAt) > limit/2) {
		return fmt.Errorf("%d writes within an hour leave no room for it under max_writes_per_hour=%d", len(l.wroteAt), limit)
	}
	return nil
}

func isCapped(action model.Action) bool {
	return len(action.Changes) > 0 && !action.SavesDisk
}

func (l *Loop) noteOutcome(ctx context.Context, action model.Action, who string, err error) {
	switch {
	case err == nil:
		delete(l.refusals, action.Topic)
	case errors.Is(err, enforce.ErrOvertaken), ctx.Err() != nil:
		l.parts.Log.Info("a write was called off", "topic", action.Topic, "reason", err)
	default:
		l.noteFailure(action, who, err)
	}
}

func (l *Loop) noteFailure(action model.Action, who string, err error) {
	l.health.FailedWrites++
	if l.refusals[action.Topic] == nil {
		l.recorder.record(journal.Entry{
			At: l.parts.Clock.Now(), Kind: journal.KindWriteFailed, Topic: action.Topic, Who: who,
			Reason: fmt.Sprintf("the %s failed: %v", action.Kind, err), Changes: action.Changes, Trims: action.Trims,
		})
	}
	l.refusals[action.Topic] = err
}
