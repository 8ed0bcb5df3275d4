package sim

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/agent/internal/notify"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// agent is retaind on one host, across restarts.
type agent struct {
	world  *world
	broker *broker
	// process is nil while it does not run.
	process   *process
	installed bool
	oldRules  bool
	// saved is its state_dir.
	saved journal.Recollection

	report     report.Report
	reportedBy *process
	cycleBegan time.Duration
	reportedAt time.Duration
	// hadOldRulesAt is its last cycle with the old rule file.
	hadOldRulesAt time.Duration
	// pagedAt is when it began to page that a disk is filling.
	pagedAt time.Duration
	// readTo is how far it has read the ledger, and savedTo how much of that is in its state_dir.
	readTo, savedTo int64
	// knows holds the commits that it has seen on its own replicas, with the time of the first look.
	knows map[sighting]time.Duration
}

type sighting struct {
	reader  *reader
	replica *replica
}

func (a *agent) ruleFor(t *topic) model.TopicRule {
	if a.oldRules {
		return t.oldRule
	}
	return t.rule
}

func (a *agent) config() *config.Config {
	cfg := &config.Config{
		BrokerID: units.Known(int64(a.broker.id)), ClusterID: clusterID, Enforce: true, MaxWritesPerHour: 1000,
		Rules: model.Rules{Interval: interval, WarnBefore: warnBefore, ActBefore: actBefore, LookAhead: lookAhead, Reserve: model.Reserve{Fraction: reserveShare}},
	}
	if a.hasNoDisk() {
		cfg.BrokerID = units.Quantity[int64]{}
	}
	for _, t := range a.world.topics {
		rule := a.ruleFor(t)
		if plant := a.world.sabotage.Rule; plant != nil {
			plant(&rule)
		}
		cfg.Rules.Topics = append(cfg.Rules.Topics, rule)
	}
	return cfg
}

func (a *agent) start() {
	if a.process == nil && a.installed && !a.world.blackout {
		a.process = a.world.spawn(a.String(), a.broker, a, a.run)
	}
}

func (a *agent) run(ctx context.Context, p *process) {
	w := a.world
	w.log("%s starts", p.name)
	var (
		cluster kafka.API       = p
		scanner observe.Scanner = p
	)
	if plant := w.sabotage.Kafka; plant != nil {
		cluster = plant(cluster)
	}
	if plant := w.sabotage.Scanner; plant != nil {
		scanner = plant(scanner)
	}
	// Through JSON, so that a restart forgets what a real one does.
	var recalled journal.Recollection
	if text, err := json.Marshal(a.saved); err != nil || json.Unmarshal(text, &recalled) != nil {
		panic(fmt.Sprintf("seed %d: the agent's state cannot be stored: %v", w.seed, err))
	}
	if a.hasNoDisk() {
		recalled.ClusterAgent = cmp.Or(recalled.ClusterAgent, model.ClusterAgentID(p.random.Uint32()))
	}
	log := slog.New(slog.DiscardHandler)
	daemon := loop.New(loop.Parts{
		Config: a.config(), Kafka: cluster, Scanner: scanner, Clock: leadingClock{p}, Store: stateDir{p}, Recalled: recalled,
		Log: log, Notifier: notify.New(notify.Options{Clock: p, Log: log}), Publish: func(status report.Report) { a.published(p, status) },
	})
	oldRules := a.oldRules
	for first := true; !p.dead; first = false {
		if oldRules != a.oldRules {
			oldRules = a.oldRules
			daemon.Reconfigure(a.config())
		}
		// The first cycle has no rates to go by.
		a.cycleBegan, p.disturbed, p.midWrite = w.now, first || a.broker.down, false
		p.isFirstCycle = first
		if oldRules {
			a.hadOldRulesAt = w.now
		}
		w.count(countCycle)
		if a.hasNoDisk() {
			w.count(countAfar)
		}
		chances := w.chancesOf(a)
		if err := daemon.Cycle(ctx); p.dead {
			return
		} else if err != nil {
			panic(fmt.Sprintf("seed %d: %v", w.seed, err))
		}
		p.disturbed = p.disturbed || a.broker.down || oldRules != a.oldRules
		w.noteWhatMayGo(a)
		w.checkDeadline(a, p)
		if !p.disturbed {
			w.noteCycle(a, chances)
			w.noteAnswers(a)
			w.checkLedgerSize(a)
		}
		_ = p.wait(daemon.Pause(w.since(a.cycleBegan)))
	}
}

func (a *agent) published(p *process, status report.Report) {
	w := a.world
	if p.dead {
		return
	}
	if plant := w.sabotage.Report; plant != nil {
		status = plant(status)
	}
	a.report, a.reportedBy = status, p
	w.checkRecord(p, status)
	if w.isHealthy {
		w.checkQuiet(p, status)
	}
	if !slices.ContainsFunc(status.Incidents, func(open report.Incident) bool { return open.Kind == report.IncidentDiskFilling }) {
		a.pagedAt = longAgo
	} else if a.pagedAt == longAgo {
		a.pagedAt = w.now
		w.log("%s pages that a disk is filling", p.name)
	}
	w.noteWarnings(status)
	if status.Plan.Writer && w.writer != a {
		if w.writer != nil && w.since(w.writer.reportedAt) > 2*interval && w.writer.reportedAt != longAgo {
			w.count(countFailover)
		}
		w.writer = a
	}
}

// intends tells what the agent means by a write to a topic's settings.
func (a *agent) intends(t *topic) model.Action {
	for _, action := range a.report.Plan.Actions {
		if action.Topic == t.name && action.Mine && len(action.Changes) > 0 {
			return action
		}
	}
	return model.Action{}
}

// crashed restarts the agent later, perhaps without its state_dir.
func (a *agent) crashed(random dice) {
	w := a.world
	w.count(countCrash)
	for _, t := range w.topics {
		if t.lateWriter == a.process {
			t.strayed, t.needsThaw = true, true
		}
	}
	if a.process = nil; random.chance(0.4) {
		w.log("%s loses its state", a)
		a.saved, a.savedTo, a.knows = journal.Recollection{}, 0, map[sighting]time.Duration{}
	}
	a.readTo = a.savedTo
	for _, t := range w.topics {
		if t.keepers != nil && a.readTo < t.lostTo {
			t.keepers = slices.DeleteFunc(t.keepers, func(keeper *agent) bool { return keeper == a })
			t.forgotten = t.forgotten || len(t.keepers) == 0
		}
	}
	for r := range w.replicas {
		if w.watcher(r.broker) == a {
			r.mayGo = nil
		}
	}
	w.after(pick(random, time.Second, random.between(interval, 12*interval)), a.start)
}

// isSilent is true once no other agent can take this one's last report for fresh.
func (a *agent) isSilent() bool {
	return a.world.since(a.reportedAt) > 4*interval+2*max(a.broker.skew, 0)
}

// stateDir is a loop.Store in memory.
type stateDir struct{ *process }

func (stateDir) Append(...journal.Entry) error { return nil }

func (s stateDir) Save(recollection journal.Recollection) error {
	if !s.dead {
		s.agent.saved, s.agent.savedTo = recollection, s.agent.readTo
	}
	return nil
}
