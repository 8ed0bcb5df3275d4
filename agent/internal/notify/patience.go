package notify

import (
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const (
	// usualPatience is the range in the alert rules: an incident is over once it has been gone for this long.
	usualPatience = 5 * time.Minute
	// nearLoss ends all waiting for a reader at risk.
	nearLoss = 30 * time.Minute

	// An interval under trialInterval is for trying retaind out, and makes the patience trialCycles long.
	trialInterval = time.Second
	trialCycles   = 10
)

func patienceFor(agent *report.AgentHealth) time.Duration {
	if agent == nil {
		return 0
	}
	interval := time.Duration(agent.IntervalSeconds * float64(time.Second))
	if interval < trialInterval {
		return trialCycles * interval
	}
	return usualPatience
}

// waitToOpen is the "for" of the incident's alert.
func waitToOpen(open report.Incident) time.Duration {
	switch open.Kind {
	case report.IncidentAtRisk:
		if open.LossInSeconds.Or(units.Forever) < nearLoss.Seconds() {
			return 0
		}
		return 5 * time.Minute
	case report.IncidentCommitExpiring:
		if open.Severity == report.Critical {
			return 0
		}
		return 10 * time.Minute
	case report.IncidentReleaseBlocked:
		if open.Topic == model.LedgerTopic {
			return time.Hour
		}
		return 10 * time.Minute
	case report.IncidentGiveUp, report.IncidentNoCeiling, report.IncidentCannotAct:
		return 10 * time.Minute
	case report.IncidentDiskReserve, report.IncidentBlind, report.IncidentLedgerFragile, report.IncidentStrimzi:
		return 15 * time.Minute
	default:
		return 0
	}
}

// spell is a time in which an incident was never gone for as long as the patience. Its times are elapsed ones.
type spell struct {
	since, lastSeen time.Duration
	// critical has no gaps.
	critical stopwatch
}

// spells are by incident id.
type spells map[string]*spell

// follow times a look's incidents.
func (all spells) follow(incidents []report.Incident, seen look) []sighted {
	followed := make([]sighted, 0, len(incidents))
	for _, open := range incidents {
		found := sighted{Incident: seen.describe(open), isRising: open.Severity == report.Critical}
		s := all[found.ID]
		// Blindness must be unbroken, or a long rolling restart would add up to it.
		if s == nil || open.Kind == report.IncidentBlind {
			// The report's own date outlives a restart.
			s = &spell{since: seen.elapsed - max(seen.at.Sub(open.Since), 0)}
			all[found.ID] = s
		}
		s.lastSeen = seen.elapsed
		wait := time.Duration(float64(waitToOpen(open)) * seen.patience.Seconds() / usualPatience.Seconds())
		found.hasLasted = seen.elapsed-s.since >= wait
		switch {
		case !found.isRising:
			s.critical = stopwatch{}
		case open.Kind == report.IncidentAtRisk && s.critical.run(seen.elapsed) < wait:
			found.Severity = string(report.Warning)
		}
		followed = append(followed, found)
	}
	for id, s := range all {
		switch gone := seen.elapsed - s.lastSeen; {
		case gone > seen.patience:
			delete(all, id)
		case gone > 0:
			s.critical = stopwatch{}
		}
	}
	return followed
}

// stopwatch is stopped when zero.
type stopwatch struct {
	isRunning bool
	started   time.Duration
}

// run starts it if need be, and returns how long it has been running.
func (s *stopwatch) run(elapsed time.Duration) time.Duration {
	if !s.isRunning {
		*s = stopwatch{isRunning: true, started: elapsed}
	}
	return elapsed - s.started
}

// linger times the good news about an entry, which counts only once it has lasted.
type linger struct{ missing, milder stopwatch }

// miss notes that a look lacks the incident, and reports whether that has closed it.
func (e *entry) miss(seen look) bool {
	e.Open = e.linger.missing.run(seen.elapsed) < seen.patience && !seen.superseded[e.Incident.ID]
	return !e.Open
}

// severityAfter keeps a critical entry so until the reports have said otherwise for the patience.
func (e *entry) severityAfter(found sighted, seen look) string {
	switch {
	case !isCritical(e.Incident):
		e.linger.milder = stopwatch{}
		return found.Severity
	case found.isRising:
		e.linger.milder = stopwatch{}
	case e.linger.milder.run(seen.elapsed) >= seen.patience:
		return found.Severity
	}
	return e.Incident.Severity
}
