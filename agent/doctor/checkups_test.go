package doctor

import (
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

func TestCheckupsFollowTheSchedule(t *testing.T) {
	var c Checkups
	midnight := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, step := range []struct {
		why, schedule string
		minute        int
		cycles        int64
		outage, want  bool
	}{
		{"not yet", "17 * * * *", 16, 1, false, false},
		{"no rates yet", "17 * * * *", 17, 1, false, false},
		{"due", "17 * * * *", 18, 2, false, true},
		{"done", "17 * * * *", 19, 3, false, false},
		{"no cluster", "17 * * * *", 77, 4, true, false},
		{"the cluster is back", "17 * * * *", 300, 5, false, true},
		{"missed runs are not made up", "17 * * * *", 301, 6, false, false},
		{"reloaded", "* * * * *", 302, 7, false, false},
		{"due on the new schedule", "* * * * *", 303, 8, false, true},
		{"off", "", 400, 9, false, false},
	} {
		var cfg config.Config
		cfg.Doctor.Schedule = step.schedule
		last := loop.Result{Report: report.Report{Agent: &report.AgentHealth{Cycles: step.cycles}}}
		if !step.outage {
			last.View.Topics = map[string]model.Topic{}
		}
		c.latest.Store(&report.Checkup{})
		if got := c.IsDue(&cfg, last, midnight.Add(time.Duration(step.minute)*time.Minute)); got != step.want {
			t.Errorf("%s: due is %t", step.why, got)
		}
		if cleared := c.latest.Load() == nil; cleared != (step.schedule == "") {
			t.Errorf("%s: cleared is %t", step.why, cleared)
		}
	}
}

func TestTheFirstCheckupDoesNotWaitForTheSchedule(t *testing.T) {
	var cfg config.Config
	cfg.Doctor.Schedule = "0 0 1 1 *"
	for cycles, want := range map[int64]bool{firstCheckupCycle - 1: false, firstCheckupCycle: true} {
		last := loop.Result{Report: report.Report{Agent: &report.AgentHealth{Cycles: cycles}}}
		last.View.Topics = map[string]model.Topic{}
		if got := new(Checkups).IsDue(&cfg, last, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)); got != want {
			t.Errorf("after %d cycles, due is %t", cycles, got)
		}
	}
}

func TestCheckupsLogAWarningWhenItAppears(t *testing.T) {
	var c Checkups
	linesFor := func(warnings int) int {
		diagnosis := Diagnosis{Findings: []Finding{{Severity: Info}}}
		for index := range warnings {
			diagnosis.Findings = append(diagnosis.Findings, Finding{Severity: Warning, Subject: strconv.Itoa(index)})
		}
		var log strings.Builder
		c.logNew(diagnosis, slog.New(slog.NewTextHandler(&log, nil)))
		return strings.Count(log.String(), "\n")
	}
	for _, step := range []struct{ warnings, lines int }{{1, 1}, {1, 0}, {2, 1}, {0, 0}, {1, 1}, {1000, maxLoggedFindings + 1}} {
		if got := linesFor(step.warnings); got != step.lines {
			t.Errorf("%d warnings: %d lines, want %d", step.warnings, got, step.lines)
		}
	}
}
