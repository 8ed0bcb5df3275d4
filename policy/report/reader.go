package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// State is the verdict on a reader.
type State string

// A reader's state is the first of these that fits.
const (
	StateUnknown State = "unknown" // the evidence is missing or stale
	StateLost    State = "lost"    // its position is below the log start
	StateAtRisk  State = "at_risk" // its loss is less than warn_before away
	StateHeld    State = "held"    // a hold is what keeps its data
	StateSafe    State = "safe"
)

// Pace sums up how a reader moves.
type Pace string

// The paces of a reader.
const (
	PaceUnknown   Pace = "unknown" // not yet watched for long enough
	PaceCaughtUp  Pace = "caught_up"
	PaceKeepingUp Pace = "keeping_up" // never more than one of its own commits behind
	PaceBehind    Pace = "behind"     // moving, with a backlog
	PaceStalled   Pace = "stalled"
)

// Reader is a group's position in one partition, or a pin's, whose name starts with "pin:".
type Reader struct {
	Name string           `json:"name"`
	Kind model.ReaderKind `json:"kind"`
	model.TopicPartition
	// Offset is the group's commit, unknown where it has none.
	Offset units.Quantity[int64] `json:"offset"`
	State  State                 `json:"state"`
	// Exact is false where no segment was seen. The times are then the least that can be true, and UnreadBytes the most.
	Exact bool `json:"exact"`
	// MarginSeconds is the time until the next record can be deleted if the reader stops now.
	// It is unknown in [StateUnknown], and while nothing has measured what follows a reader that keeps up.
	MarginSeconds units.Quantity[float64] `json:"margin_seconds"`
	// LossInSeconds is the time until retention overtakes the reader at its
	// present pace, with a hold's ceiling and give-up counted in.
	LossInSeconds units.Quantity[float64] `json:"loss_in_seconds"`
	// Rule is what ends the margin.
	Rule   retention.DeletionRule `json:"rule"`
	Reason string                 `json:"reason"`

	// UnreadOffsets is not a count of records: markers and compaction use up offsets.
	UnreadOffsets units.Quantity[int64] `json:"unread_offsets"`
	UnreadBytes   units.Quantity[int64] `json:"unread_bytes"`
	// UnreadAgeSeconds is the age of the next record by its timestamp, and 0 with nothing unread.
	UnreadAgeSeconds units.Quantity[float64] `json:"unread_age_seconds"`

	Pace             Pace                    `json:"pace"`
	OffsetsPerSecond units.Quantity[float64] `json:"offsets_per_second"`
	// NeededOffsetsPerSecond is the least pace that loses nothing. It is set
	// for readers at risk, and is never when no pace would do.
	NeededOffsetsPerSecond units.Quantity[float64] `json:"needed_offsets_per_second"`

	// Protected is true when a rule or a pin holds data for this reader.
	Protected bool `json:"protected"`
	// Dormant is true for a group that has left the topic, or has never been seen alive.
	Dormant bool `json:"dormant"`
	// CommitExpiresInSeconds estimates when Kafka forgets the commit of a group with no members.
	CommitExpiresInSeconds units.Quantity[float64] `json:"commit_expires_in_seconds"`
}

// Endangered is a reader that limits could cost data soon, if segment boundaries are at their worst.
type Endangered struct {
	Name string `json:"name"`
	model.TopicPartition
	Offset        int64                  `json:"offset"`
	UnreadOffsets int64                  `json:"unread_offsets"`
	Rule          retention.DeletionRule `json:"rule"`
}

// WorseThan orders states for people, as [ReaderStates] does.
func (s State) WorseThan(other State) bool {
	return slices.Index(ReaderStates, s) < slices.Index(ReaderStates, other)
}

func compareDanger(a, b *Reader) int {
	if a.State != b.State {
		return cmp.Compare(slices.Index(ReaderStates, a.State), slices.Index(ReaderStates, b.State))
	}
	return cmp.Or(
		cmp.Compare(a.LossInSeconds.Or(units.Forever), b.LossInSeconds.Or(units.Forever)),
		cmp.Compare(a.MarginSeconds.Or(units.Forever), b.MarginSeconds.Or(units.Forever)),
	)
}

// CompareReaders is the order of a report: worst first, and then by name.
func CompareReaders(a, b *Reader) int {
	if order := compareDanger(a, b); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Topic, b.Topic), strings.Compare(a.Name, b.Name), cmp.Compare(a.Partition, b.Partition))
}
