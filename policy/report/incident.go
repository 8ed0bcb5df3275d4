package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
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
	// Described is set if Path names a disk that its broker has only described.
	Described *DescribedDisk `json:"described_disk,omitempty"`
	// Severity can change while the incident is open.
	Severity Severity `json:"severity"`
	// Labels are those of the topic's rule.
	Labels model.Labels `json:"labels,omitempty"`
	// LossInSeconds is that of the worst partition, for a group at risk.
	LossInSeconds units.Quantity[float64] `json:"loss_in_seconds,omitzero"`
}

// Severity says whether an [Incident] should wake somebody.
type Severity string

// The severities.
const (
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Subject is what an [Incident] is about. It stays the same for as long as that is open.
type Subject struct {
	Kind               IncidentKind
	Topic, Group, Path string
}

// IncidentKind tells what an [Incident] is about.
type IncidentKind string

// The kinds of [Incident].
const (
	IncidentLoss           IncidentKind = "loss"
	IncidentSkip           IncidentKind = "skip"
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
	IncidentStrimzi        IncidentKind = "strimzi_failing"
	IncidentDeadline       IncidentKind = "delete_by"
	IncidentBlind          IncidentKind = "blind"
)

// Subject identifies the incident.
func (i Incident) Subject() Subject { return Subject{i.Kind, i.Topic, i.Group, i.Path} }

// CompareUrgency is the order for people: critical ones first, and among equals the nearest loss.
func CompareUrgency(a, b Incident) int {
	switch {
	case a.Severity == b.Severity:
	case a.Severity == Critical:
		return -1
	case b.Severity == Critical:
		return 1
	}
	return cmp.Or(
		cmp.Compare(slices.Index(incidentOrder, a.Kind), slices.Index(incidentOrder, b.Kind)),
		cmp.Compare(a.LossInSeconds.Or(units.Forever), b.LossInSeconds.Or(units.Forever)),
		CompareIncidents(a, b),
	)
}

// incidentOrder starts with those of disks and the agent. Lists are cut short, and groups can fill any.
var incidentOrder = []IncidentKind{
	IncidentDiskFilling, IncidentDiskReserve, IncidentCannotAct, IncidentLedgerFragile, IncidentStrimzi,
	IncidentShed, IncidentDeadline, IncidentLoss, IncidentAtRisk, IncidentSkip, IncidentOutsideChange,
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
