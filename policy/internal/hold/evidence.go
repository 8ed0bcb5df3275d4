package hold

import (
	"cmp"

	"github.com/retaind/retaind/policy/model"
)

// Evidence says whether all is known that a deletion must rest on. The zero Evidence is incomplete.
type Evidence struct {
	isAssessed bool
	gap        *Gap
}

// Complete returns evidence with no gap yet.
func Complete() Evidence { return Evidence{isAssessed: true} }

// IsComplete is what a release, a lowering and a reclaim ask. Only a shed does not.
func (e Evidence) IsComplete() bool { return e.isAssessed && e.gap == nil }

// Lacking adds a gap. The first is the one that is told.
func (e Evidence) Lacking(gap Gap) Evidence {
	if e.gap == nil {
		e.gap = new(gap)
	}
	return e
}

// And is complete only if both are.
func (e Evidence) And(other Evidence) Evidence {
	return Evidence{isAssessed: e.isAssessed && other.isAssessed, gap: cmp.Or(e.gap, other.gap)}
}

// Gap returns what is missing from evidence that is not complete.
func (e Evidence) Gap() Gap { return *cmp.Or(e.gap, &Gap{}) }

// Gap is one piece of missing evidence. Its kind says which of the other fields are set.
type Gap struct {
	Kind      GapKind
	Group     string
	Agent     model.AgentID
	Partition int32
	// Quote is what Kafka, the agent's adapter or another agent said. It is only passed on.
	Quote string
}

// GapKind tells what a [Gap] is.
type GapKind uint8

// The reasons not to release, lower or reclaim. Package demand finds them, and describe.Gap words them.
const (
	NotAssessed       GapKind = iota
	SettingsUnknown           // Quote
	BaselineUnsure            // what the topic would inherit
	GroupsUnlisted            // a coordinator did not answer
	LoweringBarred            // Quote is the snapshot's NoRelease: an ACL that may hide groups, or a ledger that is not understood
	CommitsUnknown            // Group, Quote
	AssignmentUnknown         // Group, Quote
	GroupMoving               // Group has only just disappeared
	SourceUnknown             // Group, Quote
	NamedGroupMissing         // Group is in the rule and has no commit
	RulesDiffer               // Agent
	ReplicaUnread             // Partition
	InflowUnmeasured          // it takes a second look
	ReaderInDoubt             // Group, Partition
	GroupWentBack             // Group, since another agent's report
	VerdictMissing            // Agent, Partition
	NoAgent                   // Partition
	PartitionUnseen           // Partition, Quote
	PeerLacks                 // Agent, Quote
)
