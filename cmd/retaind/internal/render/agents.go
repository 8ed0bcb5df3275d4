package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// alikeAgents differ only in their broker and the age of their report.
type alikeAgents []report.AgentStatus

// agents gives those that are alike one row, so that thirty brokers take a few.
func (p *Page) agents(status report.Report) {
	agents := status.Agents
	if len(agents) == 0 {
		return
	}
	reporting := keep(agents, report.AgentStatus.IsReporting)
	usualRules := commonestRules(reporting)
	title := fmt.Sprintf("Agents: %d of %s reporting, ", len(reporting), report.CountAgents(agents))
	if at := slices.IndexFunc(agents, func(agent report.AgentStatus) bool { return agent.Writer }); at >= 0 {
		p.heading(bold, title+agents[at].Title()+" makes the changes")
	} else {
		p.heading(red, title+"so no hold is taken or released")
	}

	groups := groupBy(agents, func(agent report.AgentStatus) string {
		if p.All || agent.HasNoDisk() {
			return agent.Title()
		}
		return fmt.Sprintf("%q %q %q", agent.State, agent.Version, agent.RulesFingerprint)
	})
	var rows []row
	for _, group := range groups {
		first, alike := group[0], alikeAgents(group)
		note := agentNote(first, usualRules)
		state := spaced(first.State)
		if first.State == report.AgentNone {
			state = "missing"
		}
		rows = append(rows, yellow.when(note != "").row(
			state, alike.brokers(), cmp.Or(first.Version, "-"), cmp.Or(first.RulesFingerprint, "-"), alike.oldestReport(), note))
	}
	p.table("  ", []string{"STATE", "BROKERS", "VERSION", "RULES", "LAST REPORT", ""}, rows)
	if status.RulesDiffer() {
		p.line(yellow, "  The rules differ, so nothing is released or reclaimed: give every agent the same config, then SIGHUP.")
	}
}

var agentNotes = map[report.AgentState]string{
	report.AgentBlind:   "cannot read a log dir",
	report.AgentStale:   "silent for over three intervals",
	report.AgentStopped: "shut down, or no longer enforcing",
	report.AgentNone:    "no enforcing agent has reported",
}

func agentNote(agent report.AgentStatus, usualRules string) string {
	if agent.IsReporting() && agent.RulesFingerprint != usualRules {
		return strings.TrimPrefix(agentNotes[agent.State]+"; other rules", "; ")
	}
	return agentNotes[agent.State]
}

func commonestRules(agents []report.AgentStatus) (fingerprint string) {
	counts := map[string]int{}
	for _, agent := range agents {
		counts[agent.RulesFingerprint]++
		if counts[agent.RulesFingerprint] > counts[fingerprint] {
			fingerprint = agent.RulesFingerprint
		}
	}
	return fingerprint
}

// brokers writes the ids as runs: 1-6,8,9. An agent with no disk has a row of its own.
func (a alikeAgents) brokers() string {
	if a[0].HasNoDisk() {
		return "all (" + a[0].Name + ")"
	}
	var runs []string
	for start := 0; start < len(a); {
		end := start
		for end+1 < len(a) && a[end+1].BrokerID == a[end].BrokerID+1 {
			end++
		}
		run := strconv.Itoa(int(a[start].BrokerID))
		if end > start+1 {
			run += "-" + strconv.Itoa(int(a[end].BrokerID))
			start = end
		}
		runs, start = append(runs, run), start+1
	}
	return strings.Join(runs, ",")
}

func (a alikeAgents) oldestReport() string {
	oldestSeconds := -1.0
	for _, agent := range a {
		oldestSeconds = max(oldestSeconds, agent.ReportAgeSeconds.Or(-1))
	}
	switch {
	case oldestSeconds < 0:
		return "-"
	case oldestSeconds < 1:
		return "just now"
	case len(a) > 1:
		return "within " + units.FormatSeconds(oldestSeconds)
	}
	return units.FormatSeconds(oldestSeconds) + " ago"
}
