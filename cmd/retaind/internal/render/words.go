package render

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const (
	unknownWord = "unknown"
	// everything is a limit that no list reaches.
	everything = math.MaxInt32
)

// timeTo words a time to an event. JSON has one null for never and unknown,
// so the caller says whether the evidence was there.
func timeTo(seconds units.Quantity[float64], hasEvidence bool) string {
	return report.FormatTimeTo(orNever(seconds, hasEvidence))
}

func orNever(seconds units.Quantity[float64], hasEvidence bool) units.Quantity[float64] {
	if hasEvidence && seconds.IsUnknown() {
		return units.Never()
	}
	return seconds
}

func ago(now, then time.Time) string { return units.Between(then, now) + " ago" }

func names(list []string) string { return strings.Join(each(list, units.Text), ", ") }

func number(quantity units.Quantity[int64]) string {
	if value, ok := quantity.Get(); ok {
		return strconv.FormatInt(value, 10)
	}
	return unknownWord
}

// spaced turns a constant such as at_risk into words.
func spaced[T ~string](constant T) string {
	return cmp.Or(strings.ReplaceAll(string(constant), "_", " "), "-")
}

func stateTone(state report.State) tone {
	switch state {
	case report.StateLost, report.StateAtRisk:
		return red
	case report.StateHeld:
		return cyan
	case report.StateSafe:
		return plain
	default:
		return yellow
	}
}

// provenance says who made a report, about which broker, and when.
func provenance(report report.Report) string {
	text := "One look, without a daemon"
	if agent := report.Agent; agent != nil {
		text = fmt.Sprintf("From the daemon (%s, %s mode)", agent.Version, agent.Mode)
	}
	if id, ok := report.BrokerID.Get(); ok {
		text += fmt.Sprintf(", broker %d", id)
	}
	switch {
	case report.ClusterID == "":
	case report.WholeCluster:
		text += ", all of cluster " + units.Text(report.ClusterID)
	default:
		text += ", cluster " + units.Text(report.ClusterID)
	}
	return text + ", at " + units.Moment(report.At)
}

func (p *Page) source(report report.Report) {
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
	if agent.Strimzi.Problem != "" {
		p.line(red, "Strimzi's topic operator cannot be paused or resumed, so it may undo a hold: "+agent.Strimzi.Problem)
	}
	if len(agent.Strimzi.Paused) > 0 {
		p.line(faint, "KafkaTopics paused for a hold: "+names(agent.Strimzi.Paused))
	}
	if len(agent.Strimzi.Edited) > 0 {
		p.line(yellow, "Edits wait for the release, except those that raise retention: "+names(agent.Strimzi.Edited))
	}
	if agent.JournalProblem != "" {
		p.line(yellow, "The journal cannot be written: "+agent.JournalProblem)
	}
}
