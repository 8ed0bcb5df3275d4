package exporter

import (
	"math"

	"github.com/retaind/retaind/policy/report"
)

var agentStates = []report.AgentState{report.AgentFresh, report.AgentBlind, report.AgentStale, report.AgentStopped, report.AgentNone}

// clusterSamples sum up what the ledger shows.
func clusterSamples(status report.Report) samples {
	var s samples
	counts := map[report.AgentState]int{}
	for _, agent := range status.Agents {
		counts[agent.State]++
	}
	for _, state := range agentStates {
		s.add(agentsInState, float64(counts[state]), label{"state", string(state)})
	}
	s.addFlag(agentRulesDiffer, status.RulesDiffer())
	s.add(pinsInForce, float64(len(status.Pins)))
	s.add(freezesInForce, float64(len(status.Freezes)))
	for _, freeze := range status.Freezes {
		if freeze.Topic == "" {
			s.addTime(freezeStart, freeze.At, label{"topic", ""})
		}
	}
	s.addFlag(clusterFrozen, status.IsClusterFrozen())
	return s
}

// controlRuns has a run for each hold, topic's freeze and pin.
func controlRuns(report report.Report, ruleLabels topicLabels) []samples {
	var runs []samples
	for _, hold := range report.Holds {
		var run samples
		topic := label{"topic", hold.Topic}
		run.addTime(holdStart, hold.Since, topic)
		run.add(holdState, 1, topic, label{"state", string(hold.State)})
		if hold.ProtectedUntil != nil {
			run.addTime(holdProtectedUntil, *hold.ProtectedUntil, topic)
		} else if !hold.EndUnknown {
			run.add(holdProtectedUntil, math.Inf(1), topic)
		}
		for _, group := range hold.Groups {
			run.add(holdInfo, 1, withRuleLabels(hold.Labels, topic, label{"consumergroup", group})...)
		}
		if len(hold.Groups) == 0 {
			run.add(holdInfo, 1, withRuleLabels(hold.Labels, topic, label{"consumergroup", ""})...)
		}
		runs = append(runs, append(run, ruleLabels.takeInfo(hold.Topic)...))
	}
	for _, freeze := range report.Freezes {
		if freeze.Topic != "" {
			var run samples
			run.addTime(freezeStart, freeze.At, label{"topic", freeze.Topic})
			runs = append(runs, append(run, ruleLabels.takeInfo(freeze.Topic)...))
		}
	}
	for _, pin := range report.Pins {
		var run samples
		run.addTime(pinExpiry, pin.Until, label{"topic", pin.Topic}, label{"name", pin.Name})
		runs = append(runs, run)
	}
	return runs
}
