package policy

import (
	"time"
)

// Plan is what enforce mode would do now.
type Plan struct {
	Actions []Action `json:"actions"`
	// Topics are those that a rule matches.
	Topics []PlannedTopic `json:"topics"`
	// Writer is true when this agent is the one that changes topics' settings.
	Writer bool `json:"-"`
	// Announcement is this agent's report for the ledger.
	Announcement AgentReport `json:"-"`
}

// PlannedTopic says what the rules mean for one topic.
type PlannedTopic struct {
	Topic string `json:"topic"`
	// Rule is the index of the first rule that matches, and Globs are its topics.
	Rule     int      `json:"rule"`
	Globs    []string `json:"globs"`
	Priority int      `json:"priority"`
	// Note says why the rule has no effect, or what a declared setting waits for, or what bounds its hold.
	Note string `json:"note"`
	// WorstCase is, for a rule with a hold, what the topic may grow to on each of this broker's disks.
	WorstCase []DiskBytes `json:"worst_case"`
}

// DiskBytes is an amount on one [Disk].
type DiskBytes struct {
	Path string `json:"path"`
	// Bytes is unknown while a limit by time alone waits for the inflow to be measured, or if there is no limit.
	Bytes Quantity[int64] `json:"bytes"`
	// Fits is true when that leaves the disk outside its reserve, other topics staying as they are.
	Fits bool `json:"fits"`
}

// Action is one change to one topic.
type Action struct {
	Kind   ActionKind `json:"kind"`
	Topic  string     `json:"topic"`
	Reason string     `json:"reason"`
	// Changes is empty when the topic's settings stay as they are.
	Changes []Change `json:"changes"`
	// Trims are the DeleteRecords requests of a reclaim.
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
	ActionFreeze  ActionKind = "freeze" // leave a topic alone after somebody else's change
	ActionUnpin   ActionKind = "unpin"  // erase pins that have expired
)

// Trim moves a partition's log start forward, to the end of one of this broker's segments.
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
	// Key is "retention.ms" or "retention.bytes".
	Key  string `json:"key"`
	From Limit  `json:"from"`
	To   Limit  `json:"to"`
}

// Limit is the value of a numeric topic setting and where it comes from.
type Limit struct {
	// Value is negative for no limit.
	Value int64 `json:"value"`
	// Override is true when the topic itself sets the value.
	Override bool `json:"override"`
	// Origin finishes the phrase "retention.ms=7d, ...", as in "inherited from log.retention.hours".
	Origin string `json:"origin"`
}

// String reads like "retention.ms 2d (inherited) -> 14d".
func (c Change) String() string {
	side := func(limit Limit) string {
		if limit.Override {
			return formatSetting(c.Key, limit.Value)
		}
		return formatSetting(c.Key, limit.Value) + " (inherited)"
	}
	return c.Key + " " + side(c.From) + " -> " + side(c.To)
}

// Intent is the durable record of what retaind has done to a topic: enough to finish a hold from nothing.
type Intent struct {
	Kind    ActionKind
	Topic   string
	TopicID string
	// Generation counts the topic's intents. The first in the ledger wins its generation.
	Generation int64
	// Writer is the agent that wrote the intent.
	Writer string
	// HeldSince and Reason are those of the hold's first intent.
	HeldSince time.Time
	Reason    string
	// ConfirmedAt is when the write was read back, and zero until then.
	ConfirmedAt time.Time

	Settings []HeldSetting
	// Untouched are the limits that a hold left as they were, by which an outside change shows.
	Untouched []UntouchedSetting
	// Rule keeps the hold's readers protected should the rule leave the config.
	Rule HoldRule
	// Claims are the positions the hold was taken for, in case their groups vanish.
	Claims []Claim
	// Reverts are the times, within the last hour, that somebody undid the hold.
	Reverts []time.Time
	// Tight marks a write that lowered the hold for a disk.
	Tight bool
	// BystandersSince is when the release began to wait for unprotected readers.
	BystandersSince time.Time
	// ShedAt and ShedReason are set for an hour after a hold was shed.
	ShedAt     time.Time
	ShedReason string
	// Declared holds the values set from a rule's declared retention, by which an outside change shows.
	Declared []DeclaredSetting
}

// DeclaredSetting is one declared setting that has been written.
type DeclaredSetting struct {
	Key   string
	Value int64
}

// HeldSetting is one raised setting.
type HeldSetting struct {
	Key      string
	Baseline Limit
	// Raised ends with the value to set. Those before it may still be in force until the write is confirmed.
	Raised []int64
	// Superseded is true for a setting that this intent does not write, and that an earlier one may have left raised.
	Superseded bool
}

// UntouchedSetting is a limit as a hold found and left it.
type UntouchedSetting struct {
	Key      string
	Value    int64
	Override bool
}

// Claim is a group's commit in a partition of the intent's topic.
type Claim struct {
	Group     string
	Partition int32
	Offset    int64
}
