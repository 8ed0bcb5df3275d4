package exporter

import (
	"math"

	"github.com/retaind/retaind/policy"
)

var agentStates = []policy.AgentState{policy.AgentFresh, policy.AgentBlind, policy.AgentStale, policy.AgentStopped, policy.AgentNone}

// clusterSamples sum up what the ledger shows.
func clusterSamples(report policy.Report) samples {
	var s samples
	counts := map[policy.AgentState]int{}
	for _, agent := range report.Agents {
		counts[agent.State]++
	}
	for _, state := range agentStates {
		s.add(agentsInState, float64(counts[state]), label{"state", string(state)})
	}
	s.addFlag(agentRulesDiffer, report.RulesDiffer())
	s.add(pinsInForce, float64(len(report.Pins)))
	s.add(freezesInForce, float64(len(report.Freezes)))
	for _, freeze := range report.Freezes {
		if freeze.Topic == "" {
			s.addTime(freezeStart, freeze.At, label{"topic", ""})
		}
	}
	s.addFlag(clusterFrozen, report.IsClusterFrozen())
	return s
}

// controlRuns has a run for each hold, topic's freeze and pin.
func controlRuns(report policy.Report) []samples {
	var runs []samples
	for _, hold := range report.Holds {
		var run samples
		topic := label{"topic", hold.Topic}
		run.addTime(holdStart, hold.Since, topic)
		if hold.ProtectedUntil == nil {
			run.add(holdProtectedUntil, math.Inf(1), topic)
		} else {
			run.addTime(holdProtectedUntil, *hold.ProtectedUntil, topic)
		}
		runs = append(runs, run)
	}
	for _, freeze := range report.Freezes {
		if freeze.Topic != "" {
			var run samples
			run.addTime(freezeStart, freeze.At, label{"topic", freeze.Topic})
			runs = append(runs, run)
		}
	}
	for _, pin := range report.Pins {
		var run samples
		run.addTime(pinExpiry, pin.Until, label{"topic", pin.Topic}, label{"name", pin.Name})
		runs = append(runs, run)
	}
	return runs
}
