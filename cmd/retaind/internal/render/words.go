package render

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/units"
)

const (
	unknownWord = "unknown"
	// everything is a limit that no list reaches.
	everything = math.MaxInt32
)

// timeTo words a time to an event. JSON has one null for never and unknown,
// so the caller says whether the evidence was there.
func timeTo(seconds policy.Quantity[float64], hasEvidence bool) string {
	switch value, ok := seconds.Get(); {
	case ok && value <= 0:
		return "now"
	case ok:
		return units.FormatSeconds(value)
	case seconds.IsNever() || hasEvidence:
		return "never"
	}
	return unknownWord
}

func size(bytes policy.Quantity[int64]) string {
	if value, ok := bytes.Get(); ok {
		return units.FormatBytes(value)
	}
	return unknownWord
}

func inflow(bytesPerSecond policy.Quantity[float64]) string {
	if value, ok := bytesPerSecond.Get(); ok {
		return units.FormatBytes(int64(math.Round(value))) + "/s"
	}
	return unknownWord
}

func number(quantity policy.Quantity[int64]) string {
	if value, ok := quantity.Get(); ok {
		return strconv.FormatInt(value, 10)
	}
	return unknownWord
}

// offsets words a half-open range with its last offset, as people read ranges.
func offsets(from, toExclusive int64) string {
	if toExclusive <= from {
		return fmt.Sprintf("%d (empty)", from)
	}
	return fmt.Sprintf("%d-%d", from, toExclusive-1)
}

func lostRange(from, toExclusive int64) string {
	return counted(toExclusive-from, "offset") + " (" + offsets(from, toExclusive) + ")"
}

func counted[T int | int64](count T, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// moment is in UTC, as an incident's timeline is.
func moment(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05Z") }

func ago(now, then time.Time) string {
	return units.FormatDuration(max(0, now.Sub(then)).Round(time.Second)) + " ago"
}

// spaced turns a constant such as at_risk into words.
func spaced[T ~string](constant T) string {
	return cmp.Or(strings.ReplaceAll(string(constant), "_", " "), "-")
}

func stateTone(state policy.State) tone {
	switch state {
	case policy.StateLost, policy.StateAtRisk:
		return red
	case policy.StateHeld:
		return cyan
	case policy.StateSafe:
		return plain
	default:
		return yellow
	}
}

// provenance says who made a report, about which broker, and when.
func provenance(report policy.Report) string {
	text := "One look, without a daemon"
	if agent := report.Agent; agent != nil {
		text = fmt.Sprintf("From the daemon (%s, %s mode)", agent.Version, agent.Mode)
	}
	if id, ok := report.BrokerID.Get(); ok {
		text += fmt.Sprintf(", broker %d", id)
	}
	if report.ClusterID != "" {
		text += ", cluster " + units.Text(report.ClusterID)
	}
	return text + ", at " + moment(report.At)
}

func (p *page) source(report policy.Report) {
	p.line(faint, provenance(report))
	agent := report.Agent
	if agent == nil {
		return
	}
	if agent.Stale {
		p.line(red, "The daemon's loop is overdue, so this report is old: read its log, or add --no-daemon for a fresh look.")
	}
	if agent.Mode == "enforce" && !agent.CanAct {
		p.line(red, "The daemon cannot act now: it takes and releases no holds.")
	}
	if agent.ReloadProblem != "" {
		p.line(yellow, "The last reload was refused, so the daemon still runs its earlier config:")
		for problem := range strings.SplitSeq(agent.ReloadProblem, "\n") {
			p.detail("", problem)
		}
	}
	for index, webhook := range agent.Webhooks {
		if webhook.Problem != "" {
			p.line(yellow, fmt.Sprintf("The webhook notify[%d] fails, with %d waiting: %s", index, webhook.Waiting, webhook.Problem))
		}
	}
	if agent.JournalProblem != "" {
		p.line(yellow, "The journal cannot be written: "+agent.JournalProblem)
	}
}
