// Package loop is the daemon's cycle: look, judge, report, act. It knows the
// world only through its parts, so the simulator runs the same code.
package loop

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/enforce"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/notify"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// Parts is all that a loop touches.
type Parts struct {
	Config  *config.Config
	Version string
	Kafka   kafka.API
	Scanner observe.Scanner
	Clock   clock.Clock
	Store   Store
	// Recalled is what Store held at the start.
	Recalled journal.Recollection
	Log      *slog.Logger
	// Notifier hears of every report. Its owner starts, reconfigures and stops it.
	Notifier *notify.Notifier
	// Publish gets each report as soon as it is known.
	Publish func(report.Report)
}

// Loop is one agent. Only Latest is safe for concurrent use.
type Loop struct {
	parts    Parts
	ledger   *ledger.Ledger
	watcher  *Watcher
	enforcer *enforce.Enforcer
	recorder *recorder
	health   report.AgentHealth
	latest   latest

	// refusals holds, by topic, why the last write failed.
	refusals map[string]error
	// mayAnnounce is true when the last look found the ledger usable.
	mayAnnounce bool
	// announceErr is why the last report did not reach the ledger.
	announceErr error
	// announced is the last report that did.
	announced *model.AgentReport
	// staleLooks counts the looks in a row that were too old to delete anything on.
	staleLooks int
	// wroteAt holds the elapsed times of the last hour's writes.
	wroteAt []time.Duration
	// mayWrite is true when the last look found nothing in the way of every write.
	mayWrite bool
	// hasActed is true once the cluster has been found fit to enforce on.
	hasActed bool
	// missedDisks is true if the last cycle put off a raise for disks that were not described.
	missedDisks bool
	// hurriesUntil is the elapsed time by which a cluster that was silent has had its first retention pass.
	hurriesUntil time.Duration
	// isWriter is from the last report.
	isWriter bool
}

// New returns a loop that has not yet looked.
func New(parts Parts) *Loop {
	book := ledger.New(parts.Kafka, parts.Clock)
	book.Recall(parts.Recalled.Ledger)
	l := &Loop{
		parts: parts, ledger: book, refusals: map[string]error{},
		watcher:  &Watcher{Observer: &observe.Observer{Kafka: parts.Kafka, Ledger: book, Scanner: parts.Scanner, Clock: parts.Clock}, Memory: parts.Recalled.Memory},
		enforcer: &enforce.Enforcer{Kafka: parts.Kafka, Ledger: book, Clock: parts.Clock},
		recorder: &recorder{store: parts.Store, ledger: book, clock: parts.Clock, log: parts.Log, journalled: map[string]bool{}},
		health:   report.AgentHealth{Version: parts.Version, StartedAt: parts.Clock.Now()},
	}
	for _, id := range parts.Recalled.ChangeIDs {
		l.recorder.journalled[id] = true
	}
	l.watcher.Observer.Daemon = true
	if parts.Config.HasNoDisk() {
		id := cmp.Or(parts.Recalled.ClusterAgent, model.ClusterAgentID(rand.Uint32())) //nolint:gosec // it only has to differ
		l.watcher.Observer.ClusterAgent, l.recorder.clusterAgent = id, id
		l.health.Bootstrap, l.recorder.clusterID = parts.Config.Bootstrap, parts.Recalled.ClusterID
	}
	l.Reconfigure(parts.Config)
	return l
}

// Reconfigure takes another config for the same broker, from the next cycle on.
func (l *Loop) Reconfigure(cfg *config.Config) {
	l.parts.Config, l.watcher.Observer.Config, l.watcher.Rules = cfg, cfg, cfg.Rules
	l.watcher.ForHolds = cfg.Enforce
	l.enforcer.UseStrimzi(cfg.Strimzi)
	l.health.Strimzi = report.StrimziHealth{}
	l.health.Mode, l.health.ReloadProblem = "observe", ""
	if cfg.Enforce {
		l.health.Mode = "enforce"
	}
	l.health.RulesFingerprint, l.health.IntervalSeconds = cfg.Rules.Fingerprint(), cfg.Rules.Interval.Seconds()
}

// KeepConfig notes in the agent's health why a new config was refused.
func (l *Loop) KeepConfig(problem error) { l.health.ReloadProblem = problem.Error() }

// Stop saves what the next run needs, and tells the other agents not to wait for this one.
func (l *Loop) Stop(ctx context.Context) {
	l.page(ctx)
	l.shareLosses(ctx, 0) // even if the last cycle did not reach the ledger: the stop may have cut it short
	l.withdraw(ctx)
	l.recorder.record()
	l.recorder.save(l.watcher.Memory)
	l.watcher.Observer.CloseSources()
}

func (l *Loop) withdraw(ctx context.Context) {
	if l.announced == nil {
		return
	}
	last := *l.announced
	last.At, last.Stopped, last.Verdicts = l.parts.Clock.Now(), true, nil
	l.announced, l.announceErr = nil, nil
	if err := l.ledger.Announce(ctx, last); err != nil {
		l.parts.Log.Warn("the other agents will notice only in three intervals that this one has stopped", "error", err)
	}
}

func (l *Loop) publish(result Result) {
	health := l.health
	health.JournalProblem = l.recorder.problem()
	result.Report.Agent = &health
	l.parts.Notifier.Observe(result.Report, result.View.Topics != nil)
	l.isWriter = result.Report.Plan.Writer
	l.parts.Publish(result.Report)
}

func (l *Loop) reachesLedger() bool {
	return l.parts.Config.Enforce && l.mayAnnounce && l.announceErr == nil
}

// page settles with the other agents who tells the webhooks what.
func (l *Loop) page(ctx context.Context) {
	team := notify.Team{Enforcing: l.parts.Config.Enforce, Interval: l.parts.Config.Rules.Interval, Writer: l.isWriter}
	if l.reachesLedger() {
		team.Ledger = l.ledger
	}
	l.parts.Notifier.Dispatch(ctx, team)
}
