package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/enforce"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
)

// freshLookTries is how many looks in a row may be too slow to delete on before that pages.
const freshLookTries = 3

// Cycle looks, reports and acts. What deletes is planned a second time, from
// fresh commits of every group; the rest cannot wait for that. The error is the
// context's, or a refusal of the cluster: the wrong one, or one too old.
func (l *Loop) Cycle(ctx context.Context) error {
	started := l.parts.Clock.Elapsed()
	result, err := l.assess(ctx, false)
	if err != nil {
		return err
	}
	l.health.Cycles++
	if !result.Report.Complete {
		l.health.IncompleteCycles++
	}
	l.health.CycleSeconds = (l.parts.Clock.Elapsed() - started).Seconds()
	l.publish(result)
	if !l.parts.Config.Enforce {
		l.page(ctx)
		l.withdraw(ctx)
		return nil
	}
	wasCutOff := l.announceErr != nil
	if l.announce(ctx, result); wasCutOff && l.announceErr == nil {
		// The ledger is back, and a hold must not wait another interval for that news.
		if result, err = l.assess(ctx, false); err != nil {
			return err
		}
		l.publish(result)
	}

	acted := l.carryOut(ctx, result, false)
	if l.mayWrite && slices.ContainsFunc(result.Report.Plan.Actions, func(action policy.Action) bool { return action.Deletes && action.Mine }) {
		if result, err = l.assess(ctx, true); err != nil {
			return err
		}
		l.publish(result)
		acted = l.carryOut(ctx, result, true) || acted
	}
	if acted {
		if result, err = l.assess(ctx, false); err != nil {
			return err
		}
		l.publish(result)
		l.announce(ctx, result)
	}
	l.page(ctx)
	if result.Report.Plan.Writer && len(result.View.Freezes) == 0 {
		if err := l.enforcer.Tidy(ctx, result.View, result.Rules); err != nil && ctx.Err() == nil {
			l.parts.Log.Warn("old records stay in the ledger for now", "error", err)
		}
	}
	return ctx.Err()
}

// assess takes and judges one look, and records what is new in it.
func (l *Loop) assess(ctx context.Context, allGroups bool) (Result, error) {
	view, err := l.watcher.Look(ctx, allGroups)
	if err == nil && l.parts.Config.Enforce {
		view, err = l.prepareToAct(ctx, view, allGroups)
	}
	if err != nil {
		return Result{}, err
	}
	l.mayWrite = view.Enforcing && view.CannotAct == ""
	l.health.CanAct = l.mayWrite && !view.HasRefusedHold()
	result := l.watcher.Judge(view)
	l.recorder.evaluated(result, l.watcher.Memory)
	maps.DeleteFunc(l.refusals, func(topic string, _ error) bool {
		return !slices.ContainsFunc(result.Report.Plan.Actions, func(action policy.Action) bool { return action.Topic == topic && action.Mine })
	})
	return result, nil
}

// prepareToAct creates the ledger if need be, and notes in the view what stands in the way of a write.
func (l *Loop) prepareToAct(ctx context.Context, view observe.View, allGroups bool) (observe.View, error) {
	obstacle := errors.New(strings.Join(view.Problems, "; "))
	if view.Topics != nil {
		var created bool
		if created, obstacle = l.enforcer.CreateLedger(ctx, view); created {
			var err error
			if view, err = l.watcher.Look(ctx, allGroups); err != nil {
				return view, err
			}
		}
		if obstacle == nil {
			obstacle = l.enforcer.Check(ctx, view)
		}
	}
	// An old broker that joins later must not take the agent, and its alerts, down.
	if errors.Is(obstacle, kafka.ErrTooOld) && !l.hasActed {
		return view, fmt.Errorf("mode: enforce is refused: %w", obstacle)
	}
	l.hasActed = l.hasActed || obstacle == nil
	view.Enforcing, view.Refusals, l.mayAnnounce = true, maps.Clone(l.refusals), obstacle == nil
	if obstacle = cmp.Or(obstacle, l.announceErr); obstacle != nil {
		view.CannotAct = obstacle.Error()
	}
	return view, ctx.Err()
}

// announce publishes the agent's verdicts, unless a pause has made them too old to pass for fresh.
func (l *Loop) announce(ctx context.Context, result Result) {
	const slowLook = 10 * time.Second
	if !l.mayAnnounce || l.parts.Clock.Elapsed()-result.View.CommitsAt > max(result.Rules.Interval, slowLook) {
		return
	}
	report := result.Report.Plan.Announcement
	report.Version = l.parts.Version
	if l.announceErr = l.ledger.Announce(ctx, report); l.announceErr != nil && len(report.Verdicts) > 0 {
		// It may be too large. Without it the others assume the worst, and holds can still be taken.
		l.parts.Log.Warn("the agent's verdicts did not reach the ledger", "error", l.announceErr)
		report.Blind, report.Verdicts = true, nil
		l.announceErr = l.ledger.Announce(ctx, report)
	}
	if l.announceErr == nil {
		l.announced = &report
	}
}

// carryOut applies this agent's actions that delete, or the others, and reports whether it tried any.
func (l *Loop) carryOut(ctx context.Context, result Result, deleting bool) (tried bool) {
	who := fmt.Sprintf("broker-%d", result.View.BrokerID.Or(-1))
	for _, action := range result.Report.Plan.Actions {
		// A shed saves the broker, so it needs no ledger.
		if !action.Mine || action.Deletes != deleting || ctx.Err() != nil || (!l.mayWrite && action.Kind != policy.ActionShed) {
			continue
		}
		err := l.checkCap(action)
		if err == nil {
			err = l.enforcer.Apply(ctx, enforce.Order{Action: action, View: result.View, Who: who, Landed: func(done policy.Action) {
				if l.health.Writes++; isCapped(done) {
					l.wroteAt = append(l.wroteAt, l.parts.Clock.Elapsed())
				}
				l.recorder.changed(ctx, journal.Change(done, who, result.View.ClusterID, l.parts.Config.Bootstrap, l.parts.Clock.Now()))
			}})
		}
		if errors.Is(err, enforce.ErrStale) {
			// The rest of a long batch waits for the next look. Looks that are always too slow must page.
			if l.staleLooks++; !tried && l.staleLooks >= freshLookTries {
				l.noteFailure(action, who, err)
			}
			return true
		}
		if tried = true; deleting {
			l.staleLooks = 0
		}
		l.noteOutcome(ctx, action, who, err)
	}
	return tried
}

// checkCap holds writes to settings under the hourly cap. What lowers may use
// only half of it, so that it cannot starve a hold. What saves a disk is exempt.
func (l *Loop) checkCap(action policy.Action) error {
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

func isCapped(action policy.Action) bool {
	return len(action.Changes) > 0 && !action.SavesDisk
}

func (l *Loop) noteOutcome(ctx context.Context, action policy.Action, who string, err error) {
	switch {
	case err == nil:
		delete(l.refusals, action.Topic)
	case errors.Is(err, enforce.ErrOvertaken), ctx.Err() != nil:
		l.parts.Log.Info("a write was called off", "topic", action.Topic, "reason", err)
	default:
		l.noteFailure(action, who, err)
	}
}

func (l *Loop) noteFailure(action policy.Action, who string, err error) {
	l.health.FailedWrites++
	if l.refusals[action.Topic] == nil {
		l.recorder.record(journal.Entry{
			At: l.parts.Clock.Now(), Kind: journal.KindWriteFailed, Topic: action.Topic, Who: who,
			Reason: fmt.Sprintf("the %s failed: %v", action.Kind, err), Changes: action.Changes, Trims: action.Trims,
		})
	}
	l.refusals[action.Topic] = err
}
