package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	sd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/policy/report"
)

const (
	// firstReportWait is how long readiness waits for the first cycle. That makes the
	// wrong cluster fail `systemctl start`, while a broker that hangs only delays it.
	firstReportWait = 3 * time.Second
	startingPoll    = 50 * time.Millisecond
	runningPoll     = time.Second

	// patiencePeriods is for how many periods of the watchdog an overdue loop still
	// feeds it. Each wait on a broker or a log dir has a timeout, so a cycle ends, but
	// many waits in a row can make it overdue. A restart would only begin them again.
	patiencePeriods = 5

	maxStatusRunes = 300
)

// supervisor tells systemd how the daemon is doing. Its methods belong to one goroutine.
type supervisor struct {
	send   func(state string)
	report func() (report.Report, bool)
	log    *slog.Logger
	// watchdog is the unit's WatchdogSec, or 0.
	watchdog time.Duration

	startedAt time.Time
	// freshAt is when the loop was last seen to be on time.
	freshAt   time.Time
	ready     bool
	reloading bool
	starving  bool
	status    string
}

// notifySystemd does nothing unless systemd started the process and listens.
func notifySystemd(log *slog.Logger, state string) {
	if _, err := sd.SdNotify(false, state); err != nil {
		log.Warn("systemd was not notified", "error", err)
	}
}

func newSupervisor(report func() (report.Report, bool), log *slog.Logger) *supervisor {
	watchdog, err := sd.SdWatchdogEnabled(false)
	if err != nil {
		log.Warn("systemd's watchdog will not be fed", "error", err)
	}
	now := time.Now()
	return &supervisor{send: func(state string) { notifySystemd(log, state) }, report: report, log: log, watchdog: watchdog, startedAt: now, freshAt: now}
}

// run reports until ctx ends. For each hangup it calls reload, which calls done once the config has been read.
func (s *supervisor) run(ctx context.Context, hangups <-chan os.Signal, reload func(done func())) {
	reloaded := make(chan struct{}, 1)
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			s.beginReload()
			reload(func() {
				select {
				case reloaded <- struct{}{}:
				case <-ctx.Done():
				}
			})
		case <-reloaded:
			s.endReload()
		case <-time.After(s.pause()):
		}
		s.check(time.Now())
	}
}

func (s *supervisor) pause() time.Duration {
	switch {
	case !s.ready:
		return startingPoll
	case s.watchdog > 0:
		return min(runningPoll, s.watchdog/4)
	}
	return runningPoll
}

func (s *supervisor) beginReload() {
	if s.ready && !s.reloading {
		s.reloading = true
		s.send(sd.SdNotifyReloading + "\n" + sd.SdNotifyMonotonicUsec())
	}
}

func (s *supervisor) endReload() {
	if s.reloading {
		s.reloading = false
		s.send(sd.SdNotifyReady)
	}
}

func (s *supervisor) check(now time.Time) {
	report, reported := s.report()
	if status := describeReport(report, reported); status != s.status {
		s.status = status
		s.send(statusState(status))
	}
	if !s.ready && (reported || now.Sub(s.startedAt) >= firstReportWait) {
		s.ready = true
		s.send(sd.SdNotifyReady)
	}
	// Stale allows for the interval, however long that is.
	if reported && !report.Agent.Stale {
		s.freshAt = now
	}
	if s.watchdog == 0 {
		return
	}
	overdue := now.Sub(s.freshAt)
	wasStarving := s.starving
	switch s.starving = overdue > patiencePeriods*s.watchdog; {
	case !s.starving:
		s.send(sd.SdNotifyWatchdog)
	case !wasStarving:
		s.log.Error("the loop is stuck, so systemd's watchdog is no longer fed", "overdue", overdue.Round(time.Second))
	}
}

// statusState keeps to one line: after a line break, a group's id could pass for a state.
func statusState(text string) string {
	line := []rune(render.Printable(strings.ReplaceAll(text, "\n", "; ")))
	if len(line) > maxStatusRunes {
		line = append(line[:maxStatusRunes], '…')
	}
	return "STATUS=" + string(line)
}

// describeReport is the line that `systemctl status` shows.
func describeReport(status report.Report, reported bool) string {
	if !reported {
		return "waiting for the first look at the broker"
	}
	if status.Agent.Stale {
		return status.Agent.Mode + ": the loop is overdue; its last report is from " + status.At.UTC().Format(time.RFC3339)
	}
	states := map[report.State]int{}
	for _, reader := range status.Readers {
		// This runs every second, and readers are worst first.
		if !reader.State.WorseThan(report.StateHeld) {
			break
		}
		states[reader.State]++
	}
	text := fmt.Sprintf("%s: readers %d", status.Agent.Mode, len(status.Readers))
	for _, state := range []report.State{report.StateLost, report.StateAtRisk, report.StateUnknown} {
		if states[state] > 0 {
			text += fmt.Sprintf(", %s %d", strings.ReplaceAll(string(state), "_", " "), states[state])
		}
	}
	text += fmt.Sprintf(", holds %d, incidents %d", len(status.Holds), len(status.Incidents))
	if problem := status.Agent.ReloadProblem; problem != "" {
		text += "; reload refused: " + problem
	}
	if !status.Complete && len(status.Unknown) > 0 {
		text += "; cannot see: " + status.Unknown[0]
	}
	return text
}
