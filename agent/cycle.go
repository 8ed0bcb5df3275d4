package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/enforce"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
)

// releaseEvidenceLasts is how old the commits behind a release may be.
const releaseEvidenceLasts = 5 * time.Second

// cycle looks, reports and acts. Holds go first, as they cannot wait. A release
// is a deletion, so it is planned a second time, from fresh commits of every group.
func (a *Agent) cycle(ctx context.Context) error {
	started := time.Now()
	result, err := a.assess(ctx, false)
	if err != nil {
		return err
	}
	a.health.Cycles++
	if !result.report.Complete {
		a.health.IncompleteCycles++
	}
	a.health.CycleSeconds = time.Since(started).Seconds()
	a.publish(result)
	if !a.health.CanAct {
		return nil
	}

	outdated := a.carryOut(ctx, result, policy.ActionHold)
	if slices.ContainsFunc(result.report.Plan.Actions, func(action policy.Action) bool { return action.Kind == policy.ActionRelease }) {
		if result, err = a.assess(ctx, true); err != nil {
			return err
		}
		a.publish(result)
		outdated = a.health.CanAct && a.carryOut(ctx, result, policy.ActionRelease)
	}
	if outdated {
		if result, err = a.assess(ctx, false); err != nil {
			return err
		}
		a.publish(result)
	}
	if a.health.CanAct {
		if err := a.enforcer.Tidy(ctx, result.view, time.Now()); err != nil && ctx.Err() == nil {
			a.log.Warn("old intents stay in the ledger for now", "error", err)
		}
	}
	return nil
}

// assess takes and judges one look, and records what is new in it.
func (a *Agent) assess(ctx context.Context, allGroups bool) (verdict, error) {
	view, err := a.watcher.look(ctx, allGroups)
	if err == nil && a.enforcer != nil {
		view, err = a.prepareToAct(ctx, view, allGroups)
	}
	if err != nil {
		return verdict{}, err
	}
	a.health.CanAct = view.Enforcing && view.CannotAct == ""
	result := a.watcher.judge(view)
	a.recorder.evaluated(result, a.watcher.memory)
	maps.DeleteFunc(a.refusals, func(topic string, _ error) bool {
		return !slices.ContainsFunc(result.report.Plan.Actions, func(action policy.Action) bool { return action.Topic == topic })
	})
	return result, nil
}

// prepareToAct creates the ledger if need be, and notes in the view what stands in the way of a write.
func (a *Agent) prepareToAct(ctx context.Context, view observe.View, allGroups bool) (observe.View, error) {
	obstacle := errors.New("the cluster did not answer")
	if view.Topics != nil {
		var created bool
		if created, obstacle = a.enforcer.CreateLedger(ctx, view); created {
			var err error
			if view, err = a.watcher.look(ctx, allGroups); err != nil {
				return view, err
			}
		}
		if obstacle == nil {
			obstacle = a.enforcer.Check(ctx, view)
		}
	}
	// An old broker that joins later must not take the agent, and its alerts, down.
	if errors.Is(obstacle, kafka.ErrTooOld) && !a.hasActed {
		return view, fmt.Errorf("mode: enforce is refused: %w", obstacle)
	}
	a.hasActed = a.hasActed || obstacle == nil
	view.Enforcing, view.Refusals = true, maps.Clone(a.refusals)
	if obstacle != nil {
		view.CannotAct = obstacle.Error()
	}
	return view, ctx.Err()
}

// carryOut applies the plan's actions of one kind, and reports whether it tried any.
func (a *Agent) carryOut(ctx context.Context, result verdict, kind policy.ActionKind) (tried bool) {
	for _, action := range result.report.Plan.Actions {
		if action.Kind != kind {
			continue
		}
		if ctx.Err() != nil || (kind == policy.ActionRelease && time.Since(result.report.At) > releaseEvidenceLasts) {
			break
		}
		tried = true
		entry := journal.Entry{Kind: string(kind), Topic: action.Topic, Who: enforce.Writer(result.view), Reason: action.Reason, Changes: action.Changes}
		err := a.enforcer.Apply(ctx, result.view, action, func() {
			a.health.Writes++
			entry.At, entry.Undo = time.Now(), journal.UndoCommand(a.config.Bootstrap, action.Topic, action.Changes)
			a.recorder.record(entry)
		})
		a.noteOutcome(ctx, entry, err)
	}
	return tried
}

func (a *Agent) noteOutcome(ctx context.Context, entry journal.Entry, err error) {
	switch {
	case err == nil:
		delete(a.refusals, entry.Topic)
	case errors.Is(err, enforce.ErrOvertaken), ctx.Err() != nil:
		a.log.Info("a write was called off", "topic", entry.Topic, "reason", err)
	default:
		a.health.FailedWrites++
		if a.refusals[entry.Topic] == nil {
			entry.At, entry.Kind, entry.Undo, entry.Reason = time.Now(), journal.KindWriteFailed, "", fmt.Sprintf("the %s failed: %v", entry.Kind, err)
			a.recorder.record(entry)
		}
		if a.refusals == nil {
			a.refusals = map[string]error{}
		}
		a.refusals[entry.Topic] = err
	}
}
