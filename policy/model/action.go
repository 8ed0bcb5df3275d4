package model

import (
	"cmp"
	"slices"

	"github.com/retaind/retaind/policy/retention"
)

// Action is one change to one topic.
type Action struct {
	Kind   ActionKind `json:"kind"`
	Topic  string     `json:"topic"`
	Reason string     `json:"reason"`
	// Changes is empty when the topic's settings stay as they are.
	Changes []Change `json:"changes"`
	// Trims are the DeleteRecords requests of a reclaim or a deadline.
	Trims []Trim `json:"trims,omitempty"`

	// Intent must be in the ledger before Changes are sent. Its generation is 0 if the action has none.
	Intent Intent `json:"-"`
	// TopicID is the topic that Trims were planned for.
	TopicID string `json:"-"`
	// EndsPins are to be erased from the ledger.
	EndsPins []Pin `json:"-"`
	// Deletes marks an action that must be planned again, from fresh commits of every group, before it is taken.
	Deletes bool `json:"-"`
	// SavesDisk marks a write that only a disk's size calls for. No cap on writes holds it up.
	SavesDisk bool `json:"-"`
	// SizedBy is as in [Hold]. Reason ends with it.
	SizedBy string `json:"-"`
	// ForPin marks a hold that a pin asks for.
	ForPin bool `json:"-"`
	// UnseenBrokers have a replica on a disk that the look has not seen. A raise is to be planned again with those.
	UnseenBrokers []int32 `json:"-"`
	// Mine is false for an action that is left to the cluster's writer.
	Mine bool `json:"-"`
}

// ActionKind tells what an [Action] does.
type ActionKind string

// The kinds of [Action]. An [Intent] is a hold, a release or a declaration.
const (
	ActionHold    ActionKind = "hold"
	ActionRelease ActionKind = "release"
	ActionDeclare ActionKind = "declare" // set a rule's declared retention
	ActionTighten ActionKind = "tighten" // lower a hold at no cost to its readers
	ActionShed    ActionKind = "shed"    // end a hold that its readers still need, to save a disk
	ActionReclaim ActionKind = "reclaim"
	ActionExpire  ActionKind = "delete_by" // delete the records that would outlive a rule's deadline
	ActionFreeze  ActionKind = "freeze"    // leave a topic alone after somebody else's change
	ActionUnpin   ActionKind = "unpin"     // erase pins that have expired
)

// Trim moves a partition's log start forward. Bytes counts the whole segments that it frees on this broker.
type Trim struct {
	TopicPartition
	FromOffset int64 `json:"from_offset"`
	// ToOffset is the new log start.
	ToOffset int64 `json:"to_offset"`
	Bytes    int64 `json:"bytes"`
	// Losses are the ranges that readers have not committed.
	Losses []PreviewLoss `json:"losses"`
}

// Change is one setting before and after a write.
type Change struct {
	// Key is one of [retention.WrittenKeys].
	Key  string          `json:"key"`
	From retention.Limit `json:"from"`
	To   retention.Limit `json:"to"`
}

// String reads like "retention.ms 2d (inherited) -> 14d".
func (c Change) String() string {
	side := func(limit retention.Limit) string {
		if limit.Override {
			return retention.Format(c.Key, limit.Value)
		}
		return retention.Format(c.Key, limit.Value) + " (inherited)"
	}
	return c.Key + " " + side(c.From) + " -> " + side(c.To)
}

// PreviewLoss is a range of offsets that a reader would lose.
type PreviewLoss struct {
	Name       string `json:"name"`
	FromOffset int64  `json:"from_offset"`
	ToOffset   int64  `json:"to_offset"`
}

// ChangesBetween lists the limits that differ in value, or in being an override.
func ChangesBetween(from, to retention.Settings) (changes []Change) {
	for _, key := range retention.WrittenKeys {
		if before, after := *from.Limit(key), *to.Limit(key); before.Value != after.Value || before.Override != after.Override {
			changes = append(changes, Change{Key: key, From: before, To: after})
		}
	}
	return changes
}

// urgency puts first what cannot wait, and the harmless steps against disk pressure before the others.
var urgency = []ActionKind{ActionFreeze, ActionHold, ActionExpire, ActionReclaim, ActionTighten, ActionShed, ActionRelease, ActionDeclare, ActionUnpin}

// CompareUrgency is the order of a plan.
func CompareUrgency(a, b Action) int {
	return cmp.Compare(slices.Index(urgency, a.Kind), slices.Index(urgency, b.Kind))
}
