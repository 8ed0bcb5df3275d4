package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
)

// Incident is something a person should look at. It is one per kind and
// subject, not per partition, and stays in the report while it is open.
type Incident struct {
	Kind    IncidentKind `json:"kind"`
	Topic   string       `json:"topic,omitempty"`
	Group   string       `json:"group,omitempty"`
	Path    string       `json:"path,omitempty"`
	Since   time.Time    `json:"since"`
	Message string       `json:"message"`
}

// IncidentKind tells what an [Incident] is about.
type IncidentKind string

// The kinds of [Incident].
const (
	IncidentLoss           IncidentKind = "loss"
	IncidentAtRisk         IncidentKind = "at_risk"
	IncidentNoCeiling      IncidentKind = "no_ceiling"
	IncidentGiveUp         IncidentKind = "give_up"
	IncidentCommitExpiring IncidentKind = "commit_expiring"
	IncidentOutsideChange  IncidentKind = "outside_change"
	IncidentReverted       IncidentKind = "reverted"
	IncidentCannotAct      IncidentKind = "cannot_act"
	IncidentDiskReserve    IncidentKind = "disk_reserve"
	IncidentDiskFilling    IncidentKind = "disk_filling"
	IncidentShed           IncidentKind = "shed"
	IncidentReleaseBlocked IncidentKind = "release_blocked"
	IncidentLedgerFragile  IncidentKind = "ledger_fragile"
	IncidentBlind          IncidentKind = "blind"
)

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

// CompareIncidents is the order of a report, in which those of one subject are equal.
func CompareIncidents(a, b Incident) int {
	return cmp.Or(
		cmp.Compare(slices.Index(incidentOrder, a.Kind), slices.Index(incidentOrder, b.Kind)),
		cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Path, b.Path),
	)
}

// isUnreadableLedger tells what blocks every release from what blocks one topic's.
func (i Incident) isUnreadableLedger() bool {
	return i.Kind == IncidentReleaseBlocked && i.Topic == model.LedgerTopic
}
