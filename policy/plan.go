package policy

import (
	"time"
)

// Plan is what enforce mode would do now.
type Plan struct {
	Actions []Action `json:"actions"`
}

// Action is one write to one topic's configuration.
type Action struct {
	Kind   ActionKind `json:"kind"`
	Topic  string     `json:"topic"`
	Reason string     `json:"reason"`
	// Changes is empty when only the ledger has to be brought up to date.
	Changes []Change `json:"changes"`
	// Intent must be in the ledger before the write is sent.
	Intent Intent `json:"-"`
}

// ActionKind tells what an [Action] does to a hold.
type ActionKind string

// The kinds of [Action].
const (
	ActionHold    ActionKind = "hold"
	ActionRelease ActionKind = "release"
)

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

// Intent is the durable record of a hold: enough to finish it from nothing.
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
	// Rule keeps the hold's readers protected should the rule leave the config.
	Rule HoldRule
	// Claims are the positions the hold was taken for, in case their groups vanish.
	Claims []Claim
	// Reverts are the times, within the last hour, that somebody undid the hold.
	Reverts []time.Time
}

// HeldSetting is one raised setting.
type HeldSetting struct {
	Key      string
	Baseline Limit
	// Raised lists every value this hold has set, the latest last. None of them may become a baseline.
	Raised []int64
}

// Claim is a group's commit in a partition of the intent's topic.
type Claim struct {
	Group     string
	Partition int32
	Offset    int64
}
