package policy

import (
	"cmp"
	"slices"
	"strings"
)

// LedgerTopic is the topic through which a cluster's agents share their state.
const LedgerTopic = "_retaind"

// Subject is the incident without its time and message. It is equal for as long as the incident is open.
func (i Incident) Subject() Incident {
	return Incident{Kind: i.Kind, Topic: i.Topic, Group: i.Group, Path: i.Path}
}

// incidentOrder starts with those of disks and the agent. Lists are cut short, and groups can fill any.
var incidentOrder = []IncidentKind{
	IncidentDiskFilling, IncidentDiskReserve, IncidentCannotAct, IncidentLedgerFragile,
	IncidentShed, IncidentLoss, IncidentAtRisk, IncidentOutsideChange,
	IncidentReverted, IncidentNoCeiling, IncidentGiveUp, IncidentReleaseBlocked, IncidentCommitExpiring, IncidentBlind,
}

func compareIncidents(a, b Incident) int {
	return cmp.Or(
		cmp.Compare(slices.Index(incidentOrder, a.Kind), slices.Index(incidentOrder, b.Kind)),
		cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Path, b.Path),
	)
}

func (e *evaluation) page(incident Incident) {
	incident.Since = e.now
	e.report.Incidents = append(e.report.Incidents, incident)
}

func (e *evaluation) pageForAgent() {
	if !e.report.Complete {
		const shown = 3
		message := strings.Join(e.report.Unknown[:min(shown, len(e.report.Unknown))], "; ")
		e.page(Incident{Kind: IncidentBlind, Message: "not everything can be seen: " + message})
	}
	if e.Enforcing && e.CannotAct != "" {
		e.page(Incident{Kind: IncidentCannotAct, Message: "no hold can be taken or released: " + e.CannotAct})
	}
	if e.LedgerUnreadable != "" {
		e.page(Incident{Kind: IncidentReleaseBlocked, Topic: LedgerTopic, Message: "nothing is released or reclaimed: " + e.LedgerUnreadable})
	}
	if e.LedgerFragile != "" {
		e.page(Incident{Kind: IncidentLedgerFragile, Topic: LedgerTopic, Message: e.LedgerFragile})
	}
}

// isUnreadableLedger tells what blocks every release from what blocks one topic's.
func (i Incident) isUnreadableLedger() bool {
	return i.Kind == IncidentReleaseBlocked && i.Topic == LedgerTopic
}

// closeIncidents dates the incidents that were open before. One stays open
// while its reader or its topic is unknown: going blind resolves nothing.
func (e *evaluation) closeIncidents() {
	type subject struct{ group, topic string }
	unknown := map[subject]bool{}
	for _, reader := range e.report.Readers {
		if reader.State == StateUnknown {
			unknown[subject{reader.Name, reader.Topic}] = true
		}
	}

	incidents := e.report.Incidents
	slices.SortStableFunc(incidents, compareIncidents)
	incidents = slices.CompactFunc(incidents, func(a, b Incident) bool { return a.Subject() == b.Subject() })
	fresh := len(incidents)
	for _, past := range e.Memory.remembered.Incidents {
		if index, found := slices.BinarySearchFunc(incidents[:fresh], past, compareIncidents); found {
			incidents[index].Since = past.Since
		} else if topic := e.topics[past.Topic]; unknown[subject{past.Group, past.Topic}] || (topic != nil && topic.Problem != "") {
			incidents = append(incidents, past)
		} else if past.Topic == LedgerTopic && !e.report.Complete {
			incidents = append(incidents, past)
		}
	}
	slices.SortFunc(incidents, compareIncidents)
	e.report.Incidents, e.memory.remembered.Incidents = incidents, incidents
}
