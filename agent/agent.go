package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/retaind/retaind/agent/doctor"
	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/agent/internal/notify"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/report"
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
	checkups doctor.Checkups
	savings  savingsCache
	loop     *loop.Loop
	// clientProperties is the config's, which no reload changes.
	clientProperties string

	// The rest belongs to Run.
	config    *Config
	log       *slog.Logger
	client    *kafka.Client
	journal   *journal.Journal
	reloading reloading
	scanner   *replaceableScanner
	// checkupTime is replaced in tests, since cron counts in minutes.
	checkupTime func() time.Time
	// identityProblem is the last one that was logged.
	identityProblem string
}

type published struct {
	report.Report
	at time.Time
	// lasts is how long the report counts as fresh.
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
	recalled, err := journal.Recall(cfg.StateDir, cmp.Or(cfg.DiskClusterID, cfg.ClusterID))
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	for _, gap := range recalled.Gaps {
		log.Warn("state_dir is not recalled in full", "reason", gap)
	}
	// The daemon waits less for a quota than a command does: the next cycle reads on from where this one got.
	options := observe.ClientOptions(cfg)
	options.ThrottlePatience = options.Timeout
	a := &Agent{
		config: cfg, clientProperties: cfg.ClientProperties, log: log, client: kafka.New(options), journal: store,
		reloads: make(chan func() (*Config, error), 1), checkupTime: time.Now,
	}
	a.scanner = &replaceableScanner{observe.NewScanner(cfg)}
	hostClock := clock.System()
	host, _ := os.Hostname() // without one, messages name the broker only
	a.notifier = notify.New(notify.Options{
		StateDir: cfg.StateDir, Webhooks: cfg.Notify, Host: host, Version: version, Clock: hostClock, Log: log,
	})
	a.loop = loop.New(loop.Parts{
		Config: cfg, Version: version, Kafka: a.client, Scanner: a.scanner, Clock: hostClock,
		Store: store, Recalled: recalled, Log: log, Notifier: a.notifier,
		Publish: func(status report.Report) {
			lasts := 3*a.config.Rules.Interval + 2*observe.ClientOptions(a.config).Timeout
			a.latest.Store(&published{Report: status, at: time.Now(), lasts: lasts})
		},
	})
	return a, nil
}

// Run works until ctx ends, and leaves holds in place. It outlasts any outage,
// and fails only for the wrong cluster, or one too old to enforce on, and never because of a reload.
func (a *Agent) Run(ctx context.Context) error {
	a.notifier.Start()
	defer a.stop(ctx)
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	news := a.watchFiles(ctx)
	for {
		started := time.Now()
		err := a.loop.Cycle(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // the error is that of being stopped
		}
		if err != nil {
			if a.undoReload(err) {
				continue
			}
			return err
		}
		last := a.loop.Latest()
		last.Report = a.latest.Load().Report
		a.settleReload(last)
		if a.learnIdentity(last.View.LogDirs) {
			continue
		}
		if a.checkups.IsDue(a.config, last, a.checkupTime()) {
			a.checkups.Run(ctx, a.config, a.client, last, a.log)
		}
		a.lookUpCuts(ctx, last)
		select {
		case <-ctx.Done():
			return nil
		case load := <-a.reloads:
			a.reload(load)
		case act := <-news:
			act()
		case <-time.After(a.loop.Pause(time.Since(started))):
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

// Report returns the last report, or false before the first.
func (a *Agent) Report() (report.Report, bool) {
	latest := a.latest.Load()
	if latest == nil {
		return report.Report{}, false
	}
	report, health := latest.Report, *latest.Agent
	if reason := latest.whyStale(); reason != "" {
		report, health.Stale, health.CanAct = report.Outdated(reason), true, false
	}
	health.Webhooks, health.Checkup = a.notifier.Health(), a.checkups.Latest()
	report.Agent = &health
	return report, true
}

// Explain answers from the snapshot behind the last report.
func (a *Agent) Explain(question report.Question) (report.Explanation, error) {
	if _, err := a.fresh(); err != nil {
		return report.Explanation{}, err
	}
	return a.loop.Latest().Explain(question)
}

func (a *Agent) fresh() (*published, error) {
	latest := a.latest.Load()
	if latest == nil {
		return nil, errors.New("the first cycle has not finished")
	}
	if reason := latest.whyStale(); reason != "" {
		return nil, errors.New(reason)
	}
	return latest, nil
}

func (p *published) whyStale() string {
	if time.Since(p.at) <= p.lasts {
		return ""
	}
	return "the daemon has finished no cycle for over " + units.FormatDuration(p.lasts)
}
