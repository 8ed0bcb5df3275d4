package notify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const (
	// slackListed events of a message are spelled out, and the rest counted.
	slackListed = 10
	// slackTextBytes is within Slack's limit of 3,000 characters a block.
	slackTextBytes = 2900
)

// slackMessage has names only in plain_text blocks, which Slack does not parse.
// Text, which it does, shows in notifications and has only our own words.
type slackMessage struct {
	Text   string       `json:"text"`
	Blocks []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type     string      `json:"type"`
	Text     *slackText  `json:"text,omitempty"`
	Elements []slackText `json:"elements,omitempty"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji bool   `json:"emoji"`
}

var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func plain(text string) *slackText {
	return &slackText{Type: "plain_text", Text: clip(slackEscaper.Replace(text), slackTextBytes)}
}

// worstFirst decides what is spelled out in a storm, among events of one severity. Other kinds follow these.
var worstFirst = []report.IncidentKind{
	report.IncidentDiskFilling, report.IncidentShed, kindOverflow, report.IncidentLoss, report.IncidentCannotAct,
	report.IncidentDiskReserve, report.IncidentBlind, report.IncidentAtRisk,
}

func urgency(e event) int {
	place := slices.Index(worstFirst, report.IncidentKind(e.incident.Kind))
	if place < 0 {
		place = len(worstFirst)
	}
	rank := 1
	switch {
	case e.resolved:
		rank = 3
	case e.incident.Severity == string(severityInfo):
		rank = 2
	case isCritical(e.incident):
		rank = 0
	}
	return rank*(len(worstFirst)+1) + place
}

func slackMessageOf(batch []event) slackMessage {
	batch = slices.Clone(batch)
	slices.SortStableFunc(batch, func(a, b event) int {
		return cmp.Or(cmp.Compare(urgency(a), urgency(b)), cmp.Compare(a.incident.Kind, b.incident.Kind))
	})
	batch = slices.DeleteFunc(batch, riskThatCameTrue(batch))
	message := slackMessage{Text: "retaind: " + tally(batch)}
	listed := min(len(batch), slackListed)
	for _, e := range batch[:listed] {
		message.Blocks = append(message.Blocks,
			slackBlock{Type: "section", Text: plain(headline(e))},
			slackBlock{Type: "context", Elements: []slackText{*plain(origin(e))}})
	}
	if rest := batch[listed:]; len(rest) > 0 {
		message.Blocks = append(message.Blocks, slackBlock{Type: "section", Text: plain(
			fmt.Sprintf("And %d more: %s. Run retaind status for all that is open.", len(rest), tally(rest)))})
	}
	return message
}

// riskThatCameTrue picks out each at_risk that has ended in a loss, and must not show as good news.
func riskThatCameTrue(batch []event) func(event) bool {
	type reader struct{ topic, group string }
	lost := map[reader]bool{}
	for _, e := range batch {
		if !e.resolved && e.incident.Kind == string(report.IncidentLoss) {
			lost[reader{e.incident.Topic, e.incident.Group}] = true
		}
	}
	return func(e event) bool {
		return e.resolved && e.incident.Kind == string(report.IncidentAtRisk) && lost[reader{e.incident.Topic, e.incident.Group}]
	}
}

func statusWord(e event) string {
	switch {
	case e.abandoned:
		return "no longer watched"
	case e.resolved:
		return "resolved"
	case isCritical(e.incident):
		return "critical"
	}
	return "open"
}

// tally reads "2 loss critical, 1 skip open, 1 at_risk resolved".
func tally(events []event) string {
	var labels []string
	counts := map[string]int{}
	for _, e := range events {
		// The kind may come from the ledger.
		label := slackEscaper.Replace(e.incident.Kind) + " " + statusWord(e)
		if counts[label]++; counts[label] == 1 {
			labels = append(labels, label)
		}
	}
	for index, label := range labels {
		labels[index] = fmt.Sprintf("%d %s", counts[label], label)
	}
	return strings.Join(labels, ", ")
}

func headline(e event) string {
	incident := e.incident
	subject := cmp.Or(incident.Topic, agentName(e))
	if incident.Group != "" {
		subject = units.Text(incident.Group) + " on " + subject
	} else if incident.Path != "" {
		subject = units.Text(incident.Path) + " on " + subject
	}
	title := fmt.Sprintf("%s %s: %s", incident.Kind, statusWord(e), subject)
	switch {
	case e.abandoned:
		return "⚪ " + title + "\nThe agent that saw it has been silent for " + units.FormatDuration(silenceCounts) + ", so it may still be so."
	case e.resolved && incident.Kind == string(report.IncidentLoss):
		return "🟢 " + title + "\nNo more is being lost. retaind history has the ranges that were."
	case e.resolved:
		return "🟢 " + title
	case isCritical(incident):
		return "🔴 " + title + "\n" + incident.Message
	case incident.Severity == string(severityInfo):
		return "🔵 " + title + "\n" + incident.Message
	}
	return "🟡 " + title + "\n" + incident.Message
}

func agentName(e event) string {
	if hasNoDisk(e.incident.BrokerID) {
		return "the cluster's agent"
	}
	if e.incident.BrokerID < 0 {
		return cmp.Or(e.incident.Host, "an unknown broker")
	}
	return fmt.Sprintf("broker %d", e.incident.BrokerID)
}

func origin(e event) string {
	incident := e.incident
	parts := []string{"cluster " + cmp.Or(incident.ClusterID, "unknown"), agentName(e), incident.Host, "since " + incident.Since.Format("2006-01-02 15:04 MST"), "id " + incident.ID}
	for _, name := range slices.Sorted(maps.Keys(incident.Labels)) {
		parts = append(parts, name+"="+units.Text(incident.Labels[name]))
	}
	return strings.Join(slices.Compact(slices.DeleteFunc(parts, func(part string) bool { return part == "" })), " · ")
}
