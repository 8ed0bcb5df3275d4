package main

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/report"
)

// supervised is a supervisor with a report and a clock that the test sets.
type supervised struct {
	supervisor
	latest *report.Report
	sent   []string
}

func newSupervised(watchdog time.Duration) *supervised {
	s := &supervised{}
	s.supervisor = supervisor{
		watchdog: watchdog, log: slog.New(slog.DiscardHandler),
		send: func(state string) { s.sent = append(s.sent, state) },
		report: func() (report.Report, bool) {
			if s.latest == nil {
				return report.Report{}, false
			}
			return *s.latest, true
		},
	}
	return s
}

func (s *supervised) want(t *testing.T, at time.Duration, state string, want bool) {
	t.Helper()
	s.sent = nil
	if s.check(time.Time{}.Add(at)); slices.Contains(s.sent, state) != want {
		t.Errorf("at %s it sent %q; want %s: %t", at, s.sent, state, want)
	}
}

func TestReadinessWaitsOnlyBrieflyForTheBroker(t *testing.T) {
	silent := newSupervised(0)
	silent.want(t, time.Second, "READY=1", false)
	silent.want(t, firstReportWait, "READY=1", true)
	silent.want(t, time.Minute, "READY=1", false)
	silent.want(t, time.Minute, "WATCHDOG=1", false)

	quick := newSupervised(0)
	quick.latest = &report.Report{Agent: &report.AgentHealth{}}
	quick.want(t, time.Millisecond, "READY=1", true)
}

func TestWatchdogIsFedByProgress(t *testing.T) {
	const fed = "WATCHDOG=1"
	s := newSupervised(2 * time.Minute)
	s.want(t, 9*time.Minute, fed, true)
	s.want(t, 11*time.Minute, fed, false) // the first cycle never ends

	// An incomplete report is progress, and one report lasts for a long interval.
	s.latest = &report.Report{Agent: &report.AgentHealth{}, Unknown: []string{"the cluster did not answer"}}
	s.want(t, 12*time.Minute, fed, true)
	s.want(t, time.Hour, fed, true)

	s.latest.Agent.Stale = true
	s.want(t, time.Hour+9*time.Minute, fed, true)
	s.want(t, time.Hour+11*time.Minute, fed, false)
	s.latest.Agent.Stale = false
	s.want(t, time.Hour+12*time.Minute, fed, true)
}

func TestReloadBeforeReadinessIsNotAnnounced(t *testing.T) {
	s := newSupervised(0)
	s.beginReload()
	if s.endReload(); len(s.sent) > 0 {
		t.Errorf("it sent %q", s.sent)
	}
}

func TestStatusIsOneLine(t *testing.T) {
	s := newSupervised(0)
	s.latest = &report.Report{
		Agent: &report.AgentHealth{Mode: "enforce"}, Holds: make([]report.Hold, 1), Unknown: []string{"group a\nMAINPID=1"},
		Readers: []report.Reader{{State: report.StateLost}, {State: report.StateAtRisk}, {State: report.StateUnknown}, {State: report.StateSafe}},
	}
	const status = "STATUS=enforce: readers 4, lost 1, at risk 1, unknown 1, holds 1, incidents 0; cannot see: group a; MAINPID=1"
	s.want(t, 0, status, true)
	s.want(t, time.Second, status, false)
	if got := statusState(strings.Repeat("é", 5000)); len(got) > 1000 {
		t.Errorf("a status of %d bytes", len(got))
	}
}
