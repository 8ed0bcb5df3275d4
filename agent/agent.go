package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/retaind/retaind/agent/internal/enforce"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/units"
)

// Agent is the daemon. Report and Explain may be called at any time; they
// answer from the last cycle and never reach Kafka.
type Agent struct {
	config *Config
	log    *slog.Logger
	latest atomic.Pointer[published]

	// The rest belongs to Run.
	watcher  *watcher
	enforcer *enforce.Enforcer
	recorder *recorder
	health   policy.AgentHealth
	// refusals holds, by topic, why the last write failed.
	refusals map[string]error
	// hasActed is true once the cluster has been found fit to enforce on.
	hasActed bool
}

type published struct {
	verdict
	at time.Time
}

// New takes the state_dir and recalls what is in it. Run gives it back.
func New(cfg *Config, version string, log *slog.Logger) (*Agent, error) {
	if err := cfg.CheckLive(); err != nil {
		return nil, err
	}
	book, err := journal.Open(cfg.StateDir)
	if err != nil {
		return nil, err
	}
	memory, err := journal.Recall(cfg.StateDir, cfg.DiskClusterID)
	if err != nil {
		return nil, errors.Join(err, book.Close())
	}
	a := &Agent{config: cfg, log: log, watcher: newWatcher(cfg, memory), recorder: &recorder{journal: book, log: log}}
	a.health = policy.AgentHealth{
		Version: version, Mode: "observe", RulesFingerprint: cfg.Rules.Fingerprint(),
		StartedAt: time.Now(), IntervalSeconds: cfg.Rules.Interval.Seconds(),
	}
	if cfg.Enforce {
		a.health.Mode, a.enforcer = "enforce", enforce.New(a.watcher.client, a.watcher.ledger)
	}
	return a, nil
}

// Run works until ctx ends, and leaves holds in place. It outlasts any outage,
// and fails only for the wrong cluster, or one too old to enforce on.
func (a *Agent) Run(ctx context.Context) error {
	defer a.watcher.client.Close()
	defer func() { a.recorder.close(a.watcher.memory) }()

	next := time.NewTimer(a.config.Rules.Interval)
	defer next.Stop()
	for {
		started := time.Now()
		if err := a.cycle(ctx); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		next.Reset(max(a.config.Rules.Interval-time.Since(started), a.config.Rules.Interval/2))
		select {
		case <-ctx.Done():
			return nil
		case <-next.C:
		}
	}
}

// Report returns the last report, or false before the first.
func (a *Agent) Report() (policy.Report, bool) {
	latest := a.latest.Load()
	if latest == nil {
		return policy.Report{}, false
	}
	reason := a.whyStale(latest)
	if reason == "" {
		return latest.report, true
	}
	report, health := latest.report.Outdated(reason), *latest.report.Agent
	health.Stale, health.CanAct = true, false
	report.Agent = &health
	return report, true
}

// Explain answers from the snapshot behind the last report.
func (a *Agent) Explain(question policy.Question) (policy.Explanation, error) {
	latest := a.latest.Load()
	if latest == nil {
		return policy.Explanation{}, errors.New("the first cycle has not finished")
	}
	if reason := a.whyStale(latest); reason != "" {
		return policy.Explanation{}, errors.New(reason)
	}
	return latest.explain(a.config.Rules, question)
}

func (a *Agent) whyStale(latest *published) string {
	limit := 3*a.config.Rules.Interval + 2*requestTimeout(a.config)
	if time.Since(latest.at) <= limit {
		return ""
	}
	return fmt.Sprintf("the daemon has finished no cycle for over %s", units.FormatDuration(limit))
}

func (a *Agent) publish(result verdict) {
	health := a.health
	health.JournalProblem = a.recorder.problem()
	result.report.Agent = &health
	a.latest.Store(&published{verdict: result, at: time.Now()})
}
