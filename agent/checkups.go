package agent

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/retaind/retaind/agent/internal/doctor"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/policy"
)

// maxLoggedFindings bounds one run's log lines, since a bad default can touch thousands of topics.
const maxLoggedFindings = 20

// firstCheckupCycle spares a restarted daemon the wait for its schedule, once its rates have settled.
const firstCheckupCycle = 10

// checkups runs doctor's retention family between the daemon's cycles, on the evidence of the last one.
type checkups struct {
	latest atomic.Pointer[policy.Checkup]

	// The rest belongs to the agent's Run.
	// now replaces the clock in tests, since cron counts in minutes.
	now      func() time.Time
	schedule string
	due      time.Time
	// standing are the warnings of the last run, which are not logged again.
	standing map[findingKey]bool
}

type findingKey struct {
	check, subject string
	severity       doctor.Severity
}

// checkUp follows each cycle.
func (a *Agent) checkUp(ctx context.Context) {
	now := time.Now
	if a.checkups.now != nil {
		now = a.checkups.now
	}
	if last := a.latest.Load(); last != nil && a.checkups.isDue(a.config, last.Result, now()) {
		a.checkups.run(ctx, a.config, a.client, last.Result, a.log)
	}
}

// isDue puts a run off until the cluster answers and rates are measured, so that an outage does not clear the findings.
func (c *checkups) isDue(cfg *Config, last loop.Result, now time.Time) bool {
	if c.schedule != cfg.Doctor.Schedule {
		c.schedule, c.due = cfg.Doctor.Schedule, cfg.Doctor.Next(now)
	}
	if c.due.IsZero() {
		c.latest.Store(nil)
		return false
	}
	first := c.latest.Load() == nil && last.Report.Agent.Cycles >= firstCheckupCycle
	if (now.Before(c.due) && !first) || last.View.Topics == nil || last.Report.Agent.Cycles < 2 {
		return false
	}
	c.due = cfg.Doctor.Next(now)
	return true
}

func (c *checkups) run(ctx context.Context, cfg *Config, client kafka.API, last loop.Result, log *slog.Logger) {
	facts, err := doctor.ReadServer(cfg)
	if err != nil {
		log.Warn("doctor goes on with the running broker's settings alone", "error", err)
		facts = &doctor.Facts{Rules: cfg.Rules, Silences: cfg.Doctor.Silences}
	}
	facts.Now = last.Report.At
	facts.AddLook(ctx, client, last, doctor.RatesFromDaemon)
	if ctx.Err() != nil {
		return
	}
	checks := doctor.Scheduled()
	diagnosis := doctor.Run(checks, facts)
	c.latest.Store(diagnosis.Checkup(checks))
	c.logNew(diagnosis, log)
}

func (c *checkups) logNew(diagnosis Diagnosis, log *slog.Logger) {
	standing, fresh := map[findingKey]bool{}, 0
	for _, finding := range diagnosis.Findings {
		if finding.Severity == doctor.Info {
			continue
		}
		key := findingKey{finding.Check, finding.Subject, finding.Severity}
		if standing[key] = true; c.standing[key] {
			continue
		}
		if fresh++; fresh <= maxLoggedFindings {
			log.Warn("doctor", "check", finding.Check, "severity", finding.Severity, "subject", finding.Subject, "finding", finding.Message, "fix", finding.Fix)
		}
	}
	if fresh > maxLoggedFindings {
		log.Warn("doctor found more; `retaind doctor --only retention --all` lists them", "more", fresh-maxLoggedFindings)
	}
	c.standing = standing
}
