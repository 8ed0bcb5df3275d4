package model

import (
	"slices"
	"time"

	"github.com/retaind/retaind/policy/retention"
)

// LedgerTopic is the topic through which a cluster's agents share their state.
const LedgerTopic = "_retaind"

// ReleaseRememberedFor is how long after a release one of its raised values pages if it comes back.
const ReleaseRememberedFor = 24 * time.Hour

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

// HeldSetting is one raised setting, or a local limit that was fixed so that it does not rise too.
type HeldSetting struct {
	Key      string
	Baseline retention.Limit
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
	Kind      ReaderKind
	Partition int32
	Offset    int64
}

// Latest is the value that the intent sets.
func (s HeldSetting) Latest() int64 { return s.Raised[len(s.Raised)-1] }

// Setting returns false for a key that the intent does not hold.
func (i Intent) Setting(key string) (HeldSetting, bool) {
	index := slices.IndexFunc(i.Settings, func(held HeldSetting) bool { return held.Key == key })
	if index < 0 {
		return HeldSetting{}, false
	}
	return i.Settings[index], true
}

// IsBelowCeiling reports whether the hold depends on agents to renew it.
func (i Intent) IsBelowCeiling() bool {
	return i.Kind == ActionHold && slices.ContainsFunc(i.Settings, func(held HeldSetting) bool {
		return !held.Superseded && !retention.IsLocalKey(held.Key) && retention.Compare(held.Latest(), i.Rule.CeilingOf(held.Key)) < 0
	})
}

// WithLateWrite returns the intent that follows i if an earlier hold's write may have landed
// after it, or false if that changes nothing. It is not confirmed, so those values are ours.
func (i Intent) WithLateWrite(late Intent) (next Intent, isNews bool) {
	if i.Generation <= late.Generation {
		return i, false
	}
	next = i
	next.Generation, next.Writer, next.ConfirmedAt = i.Generation+1, late.Writer, time.Time{}
	next.Settings, next.Untouched = slices.Clone(i.Settings), slices.Clone(i.Untouched)
	if i.Kind == ActionDeclare {
		next.Kind = ActionRelease
	}
	for _, written := range late.Settings {
		isNews = next.adopt(written) || isNews
	}
	return next, isNews
}

func (i *Intent) adopt(written HeldSetting) (isNews bool) {
	value := written.Limit()
	index := slices.IndexFunc(i.Settings, func(held HeldSetting) bool { return held.Key == written.Key })
	if index >= 0 {
		held := &i.Settings[index]
		if held.Baseline.StandsIn(value) || (i.Kind == ActionHold && held.Latest() == value.Value) {
			return false
		}
		held.Raised = slices.Concat([]int64{value.Value}, held.Raised)
		return true
	}
	index = slices.IndexFunc(i.Untouched, func(untouched UntouchedSetting) bool { return untouched.Key == written.Key })
	if index >= 0 {
		written.Baseline = retention.Limit{Value: i.Untouched[index].Value, Override: i.Untouched[index].Override}
	}
	if written.Baseline.StandsIn(value) {
		return false
	}
	if index >= 0 {
		i.Untouched = slices.Delete(i.Untouched, index, index+1)
	}
	written.Raised, written.Superseded = []int64{value.Value}, true
	i.Settings = append(i.Settings, written)
	return true
}

// Limit is the override that the intent sets.
func (s HeldSetting) Limit() retention.Limit {
	return retention.Limit{Value: s.Latest(), Override: true}
}

// Written returns the settings that the intent itself writes.
func (i Intent) Written() []HeldSetting {
	return slices.DeleteFunc(slices.Clone(i.Settings), func(held HeldSetting) bool { return held.Superseded })
}
