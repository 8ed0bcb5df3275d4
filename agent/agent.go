package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/agent/internal/notify"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/units"
)

// farewellTimeout bounds the last report of an agent that is stopping.
const farewellTimeout = time.Second

// Agent is the daemon. Report and Explain may be called at any time; they
// answer from the last cycle and never reach Kafka.
type Agent struct {
	latest   atomic.Pointer[published]
	reloads  chan func() (*Config, error)
	notifier *notify.Notifier
	checkups checkups
	// clientProperties is the config's, which no reload changes.
	clientProperties string

	// The rest belongs to Run.
	config  *Config
	log     *slog.Logger
	client  *kafka.Client
	journal *journal.Journal
	loop    *loop.Loop
}

type published struct {
	loop.Result
	at time.Time
	// lasts is how long the result counts as fresh.
	lasts time.Duration
}

// New takes the state_dir and recalls what is in it. Run gives it back.
func New(cfg *Config, version string, log *slog.Logger) (*Agent, error) {
	if err := cfg.CheckLive(); err != nil {
		return nil, err
	}
	store, err := journal.Open(cfg.StateDir)
	if err != nil {
		return nil, err
	}
	recalled, err := journal.Recall(cfg.StateDir, cfg.DiskClusterID)
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	a := &Agent{config: cfg, clientProperties: cfg.ClientProperties, log: log, client: newDaemonClient(cfg), journal: store, reloads: make(chan func() (*Config, error), 1)}
	hostClock := clock.System()
	host, _ := os.Hostname() // without one, messages name the broker only
	a.notifier = notify.New(notify.Options{StateDir: cfg.StateDir, Webhooks: cfg.Notify, Host: host, Version: version, Clock: hostClock, Log: log})
	a.loop = loop.New(loop.Parts{
		Config: cfg, Version: version, Kafka: a.client, Scanner: observe.NewScanner(cfg), Clock: hostClock,
		Store: store, Recalled: recalled, Log: log, Notifier: a.notifier,
		Publish: func(result loop.Result) {
			a.latest.Store(&published{Result: result, at: time.Now(), lasts: 3*a.config.Rules.Interval + 2*requestTimeout(a.config)})
		},
	})
	return a, nil
}

// Run works until ctx ends, and leaves holds in place. It outlasts any outage,
// and fails only for the wrong cluster, or one too old to enforce on.
func (a *Agent) Run(ctx context.Context) error {
	a.notifier.Start()
	defer a.stop(ctx)
	for {
		started := time.Now()
		if err := a.loop.Cycle(ctx); err != nil && ctx.Err() == nil {
			return err
		}
		a.checkUp(ctx)
		interval := a.config.Rules.Interval
		select {
		case <-ctx.Done():
			return nil
		case load := <-a.reloads:
			a.reload(load)
		case <-time.After(max(interval-time.Since(started), interval/2)):
		}
	}
}

func (a *Agent) stop(ctx context.Context) {
	a.notifier.Stop() // first, so that the loop can put the last deliveries in the ledger
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	a.loop.Stop(ctx)
	a.client.Close()
	if err := a.journal.Close(); err != nil {
		a.log.Warn("state_dir stays locked until the process ends", "error", err)
	}
}

// Reload has Run call load before its next cycle, which then comes at once. If
// that fails, or the new config needs a restart, the old one stays in use and
// the agent's health says why.
func (a *Agent) Reload(load func() (*Config, error)) {
	select {
	case a.reloads <- load:
	default: // one is waiting already
	}
}

func (a *Agent) reload(load func() (*Config, error)) {
	cfg, err := load()
	if err == nil {
		err = checkReloadable(a.config, cfg)
	}
	if err != nil {
		a.log.Error("the config is not reloaded; the old one stays in use", "error", err)
		a.loop.KeepConfig(err)
		return
	}
	for _, warning := range cfg.Warnings {
		a.log.Warn("config", "warning", warning)
	}
	a.config = cfg
	a.loop.Reconfigure(cfg)
	a.notifier.Reconfigure(cfg.Notify)
	a.log.Info("the config is reloaded")
}

func checkReloadable(old, cfg *Config) error {
	var keys []string
	for _, key := range []struct {
		name string
		same bool
	}{
		{"log_dirs", slices.Equal(old.LogDirs, cfg.LogDirs)},
		{"kafka.bootstrap", slices.Equal(old.Bootstrap, cfg.Bootstrap)},
		{"state_dir", old.StateDir == cfg.StateDir},
		{"listen", old.Listen == cfg.Listen},
		{"web_config", old.WebConfig == cfg.WebConfig},
		{"metrics", old.Metrics == cfg.Metrics},
	} {
		if !key.same {
			keys = append(keys, key.name)
		}
	}
	if len(keys) > 0 {
		return fmt.Errorf("a change to %s needs a restart", strings.Join(keys, ", "))
	}
	return nil
}

// Report returns the last report, or false before the first.
func (a *Agent) Report() (policy.Report, bool) {
	latest := a.latest.Load()
	if latest == nil {
		return policy.Report{}, false
	}
	report, health := latest.Report, *latest.Report.Agent
	if reason := latest.whyStale(); reason != "" {
		report, health.Stale, health.CanAct = report.Outdated(reason), true, false
	}
	health.Webhooks, health.Checkup = a.notifier.Health(), a.checkups.latest.Load()
	report.Agent = &health
	return report, true
}

// Explain answers from the snapshot behind the last report.
func (a *Agent) Explain(question policy.Question) (policy.Explanation, error) {
	latest := a.latest.Load()
	if latest == nil {
		return policy.Explanation{}, errors.New("the first cycle has not finished")
	}
	if reason := latest.whyStale(); reason != "" {
		return policy.Explanation{}, errors.New(reason)
	}
	return latest.Explain(question)
}

func (p *published) whyStale() string {
	if time.Since(p.at) <= p.lasts {
		return ""
	}
	return "the daemon has finished no cycle for over " + units.FormatDuration(p.lasts)
}
