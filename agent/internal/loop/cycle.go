package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
)

// lossRewriteIntervals is how long the ledger may lag behind a loss that keeps growing.
const lossRewriteIntervals = 5

// Cycle looks, reports and acts. The error is the context's, or a refusal of
// the cluster: the wrong one, or one too old.
func (l *Loop) Cycle(ctx context.Context) error {
	result, err := l.firstLook(ctx)
	if err != nil {
		return err
	}
	if !l.parts.Config.Enforce {
		l.page(ctx)
		l.withdraw(ctx)
		return nil
	}
	result, err = l.checkIn(ctx, result)
	if err != nil {
		return err
	}
	result, err = l.act(ctx, result)
	if err != nil {
		return err
	}
	l.page(ctx)
	if l.reachesLedger() {
		l.shareLosses(ctx, lossRewriteIntervals*result.Rules.Interval)
		l.sharePositions(ctx, result)
	}
	l.tendPauses(ctx, result)
	l.tidy(ctx, result)
	return ctx.Err()
}

// firstLook is the one that the agent's health counts and times.
func (l *Loop) firstLook(ctx context.Context) (Result, error) {
	started := l.parts.Clock.Elapsed()
	result, err := l.assess(ctx, DueGroups)
	if err != nil {
		return Result{}, err
	}
	l.health.Cycles++
	if !result.Report.Complete {
		l.health.IncompleteCycles++
	}
	l.health.CycleSeconds = (l.parts.Clock.Elapsed() - started).Seconds()
	l.publish(result)
	return result, nil
}

// checkIn tells the other agents. If that shows the ledger to be back, a hold must not wait an interval for the news.
func (l *Loop) checkIn(ctx context.Context, result Result) (Result, error) {
	wasCutOff := l.announceErr != nil
	l.announce(ctx, result)
	if l.reachesLedger() {
		if err := l.enforcer.LearnBrokerTime(ctx, result.View); err != nil && ctx.Err() == nil {
			l.parts.Log.Warn("this host's clock cannot be checked against a broker's", "error", err)
		}
	}
	if wasCutOff && l.announceErr == nil {
		return l.lookAgain(ctx, DueGroups)
	}
	return result, nil
}

// act does at once what deletes nothing. What deletes is planned a second time, from fresh commits of every group.
func (l *Loop) act(ctx context.Context, result Result) (Result, error) {
	defer func() { l.watcher.disks = nil }()
	result, harmless, err := l.sizeRaises(ctx, result)
	if err != nil {
		return Result{}, err
	}
	tried := l.carryOut(ctx, result.View, harmless)
	if l.mayWrite && len(ownActions(result, deletes)) > 0 {
		fresh, err := l.lookAgain(ctx, AllGroups)
		if err != nil {
			return Result{}, err
		}
		triedToDelete := l.carryOut(ctx, fresh.View, ownActions(fresh, deletes))
		result, tried = fresh, tried || triedToDelete
	}
	if !tried {
		return result, nil
	}
	return l.readBack(ctx)
}

// sizeRaises returns the actions that delete nothing. A raise for which some disk's room is not known is planned again
// with that disk described, since it stays if every agent dies. If that fails twice, the capacity cannot be known.
func (l *Loop) sizeRaises(ctx context.Context, result Result) (Result, []model.Action, error) {
	isUnsized := func(action model.Action) bool { return len(action.UnseenBrokers) > 0 }
	for _, action := range ownActions(result, isUnsized) {
		l.watcher.disks = append(l.watcher.disks, action.UnseenBrokers...)
	}
	if l.mayWrite && len(l.watcher.disks) > 0 {
		var err error
		result, err = l.lookAgain(ctx, DueGroups)
		if err != nil {
			return Result{}, nil, err
		}
	}
	hasWaited := l.missedDisks
	l.missedDisks = len(ownActions(result, isUnsized)) > 0
	return result, ownActions(result, func(action model.Action) bool { return keeps(action) && (hasWaited || !isUnsized(action)) }), nil
}

// readBack shows people and the other agents what the writes have changed.
func (l *Loop) readBack(ctx context.Context) (Result, error) {
	result, err := l.lookAgain(ctx, DueGroups)
	if err == nil {
		l.announce(ctx, result)
	}
	return result, err
}

// shareLosses comes after a cycle's writes and pages, which must not wait for it, and its failure stops neither.
func (l *Loop) shareLosses(ctx context.Context, pause time.Duration) {
	if !l.parts.Config.Enforce || l.announced == nil {
		return
	}
	err := l.ledger.ShareLosses(ctx, int32(l.announced.ID), l.watcher.Memory.Losses, pause)
	if err == nil && l.isWriter && l.trustsClock(l.Latest().View) {
		err = l.ledger.ForgetOldLosses(ctx)
	}
	if err != nil && ctx.Err() == nil {
		l.parts.Log.Warn("the ledger's losses are not up to date; trying again", "error", err)
	}
}

// tidy has the writer remove the ledger's old records.
func (l *Loop) tidy(ctx context.Context, result Result) {
	if !result.Report.Plan.Writer || len(result.View.Freezes) > 0 || !l.trustsClock(result.View) {
		return
	}
	err := l.enforcer.Tidy(ctx, result.View, result.Rules)
	if err != nil && ctx.Err() == nil {
		l.parts.Log.Warn("old records stay in the ledger for now", "error", err)
	}
}

// trustsClock is false while what only looks old could be erased.
func (l *Loop) trustsClock(view observe.View) bool {
	view.BrokerNow, _ = l.ledger.BrokerNow()
	return view.ClockLead(l.parts.Clock.Now()) <= 0
}

func (l *Loop) lookAgain(ctx context.Context, groups Groups) (Result, error) {
	result, err := l.assess(ctx, groups)
	if err == nil {
		l.publish(result)
	}
	return result, err
}

// assess takes and judges one look, and records what is new in it.
func (l *Loop) assess(ctx context.Context, groups Groups) (Result, error) {
	view, err := l.watcher.Look(ctx, groups)
	if err == nil {
		err = l.checkRecalledCluster(view)
	}
	if err == nil && l.parts.Config.Enforce {
		view, err = l.prepareToAct(ctx, view, groups)
	}
	if err != nil {
		return Result{}, err
	}
	l.mayWrite = view.Enforcing && view.CannotAct == ""
	l.health.CanAct = l.mayWrite && !view.HasRefusedHold()
	result := l.latest.replace(func() Result { return l.watcher.Judge(view) })
	l.recorder.evaluated(result, l.watcher.Memory)
	maps.DeleteFunc(l.refusals, func(topic string, _ error) bool {
		return len(ownActions(result, func(action model.Action) bool { return action.Topic == topic })) == 0
	})
	return result, nil
}

// checkRecalledCluster is for an agent that has neither a disk nor a cluster id to tell whose state it has.
func (l *Loop) checkRecalledCluster(view observe.View) error {
	cfg, recalled := l.parts.Config, l.recorder.clusterID
	if !cfg.HasNoDisk() || cfg.ClusterID != "" || recalled == "" || view.ClusterID == "" || view.ClusterID == recalled {
		return nil
	}
	return fmt.Errorf("state_dir %s is of cluster %q, but the cluster at %v is %q: give another --state-dir, or set kafka.cluster_id to start afresh in this one",
		cfg.StateDir, recalled, cfg.Bootstrap, view.ClusterID)
}

// prepareToAct creates the ledger if need be, and notes in the view what stands in the way of a write.
func (l *Loop) prepareToAct(ctx context.Context, view observe.View, groups Groups) (observe.View, error) {
	obstacle := errors.New(strings.Join(view.Problems, "; "))
	if view.Topics != nil {
		var created bool
		created, obstacle = l.enforcer.CreateLedger(ctx, view)
		if created {
			var err error
			view, err = l.watcher.Look(ctx, groups)
			if err != nil {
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
	view.StrimziProblem = l.health.Strimzi.Problem
	obstacle = cmp.Or(obstacle, l.announceErr)
	if obstacle != nil {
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
	l.announceErr = l.ledger.Announce(ctx, report)
	if l.announceErr != nil && len(report.Verdicts) > 0 {
		// It may be too large. Without it the others assume the worst, and holds can still be taken.
		l.parts.Log.Warn("the agent's report did not reach the ledger", "error", l.announceErr)
		report.Blind, report.Verdicts = true, nil
		l.announceErr = l.ledger.Announce(ctx, report)
	}
	if l.announceErr == nil {
		l.announced = &report
	}
}
