package doctor

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/policy/report"
)

// maxLoggedFindings bounds one run's log lines, since a bad default can touch thousands of topics.
const maxLoggedFindings = 20

// firstCheckupCycle spares a restarted daemon the wait for its schedule, once its rates have settled.
const firstCheckupCycle = 10

// Checkups runs doctor's retention family between the daemon's cycles, on the evidence of the last one.
type Checkups struct {
	latest atomic.Pointer[report.Checkup]

	// The rest belongs to the daemon's loop.
	schedule string
	due      time.Time
	// standing are the warnings of the last run, which are not logged again.
	standing map[findingKey]bool
}

type findingKey struct {
	check, subject string
	severity       Severity
}

// Latest is nil until a run has finished. It may be called at any time.
func (c *Checkups) Latest() *report.Checkup { return c.latest.Load() }

// IsDue puts a run off until the cluster answers and rates are measured, so that an outage does not clear the findings.
func (c *Checkups) IsDue(cfg *config.Config, last loop.Result, now time.Time) bool {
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

// Run examines the last cycle, and logs the warnings that are new.
func (c *Checkups) Run(ctx context.Context, cfg *config.Config, client kafka.API, last loop.Result, log *slog.Logger) {
	facts, err := ReadServer(cfg)
	if err != nil {
		log.Warn("doctor goes on with the running broker's settings alone", "error", err)
		facts = &Facts{Rules: cfg.Rules, Silences: cfg.Doctor.Silences}
	}
	facts.Now = last.Report.At
	facts.addLook(ctx, client, last, RatesFromDaemon)
	if ctx.Err() != nil {
		return
	}
	checks := Scheduled()
	diagnosis := Run(checks, facts)
	c.latest.Store(diagnosis.Checkup(checks))
	c.logNew(diagnosis, log)
}

func (c *Checkups) logNew(diagnosis Diagnosis, log *slog.Logger) {
	standing, fresh := map[findingKey]bool{}, 0
	for _, finding := range diagnosis.Findings {
		if finding.Severity == Info {
			continue
		}
		key := findingKey{finding.Check, finding.Subject, finding.Severity}
		standing[key] = true
		if c.standing[key] {
			continue
		}
		fresh++
		if fresh <= maxLoggedFindings {
			log.Warn("doctor", "check", finding.Check, "severity", finding.Severity, "subject", finding.Subject, "finding", finding.Message, "fix", finding.Fix)
		}
	}
	if fresh > maxLoggedFindings {
		log.Warn("doctor found more; `retaind doctor --only retention --all` lists them", "more", fresh-maxLoggedFindings)
	}
	c.standing = standing
}
