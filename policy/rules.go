package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"
)

// Rules is what the operator asked for.
type Rules struct {
	// Interval is the time between snapshots.
	Interval time.Duration
	// WarnBefore is how near a loss must be for a reader to be at risk.
	WarnBefore time.Duration
	// ActBefore is the greatest margin at which a hold is taken.
	ActBefore time.Duration
	// Reserve is the space to keep free on each filesystem.
	Reserve Reserve
	// LookAhead is how far ahead disk pressure is acted on.
	LookAhead time.Duration
	// IgnoreGroups are globs of groups that are not readers.
	IgnoreGroups []string
	// Topics are tried in order, and the first match wins.
	Topics []TopicRule
}

// Reserve is a share of a filesystem or a size; the greater counts.
type Reserve struct {
	Fraction float64
	Bytes    int64
}

// TopicRule says what may be done to the topics that match its globs.
type TopicRule struct {
	Topics []string
	// Priority orders topics under disk pressure: the lowest gives way first.
	Priority int
	// Each of these is nil where the rule does not allow it.
	Hold      *HoldRule
	Reclaim   *ReclaimRule
	Retention *DeclaredRetention
}

// ReclaimRule allows DeleteRecords under disk pressure.
type ReclaimRule struct {
	MinAge time.Duration
	// DeleteUnread allows, as the last resort, what not every reader has passed.
	DeleteUnread bool
}

// DeclaredRetention is the baseline that a topic is to have. A limit of 0 is
// not declared, and a negative one is unlimited.
type DeclaredRetention struct {
	Time           time.Duration
	PartitionBytes int64
	// TopicBytes is one copy of the topic, divided over its partitions.
	TopicBytes int64
	// Window is nil if settings may be lowered at any time.
	Window *Window
}

// Window is a recurring span of time.
type Window struct {
	// Schedule is the cron expression and its time zone, in words.
	Schedule string
	For      time.Duration
	// Next returns the first opening after a time, or zero if there is none.
	Next func(time.Time) time.Time `json:"-"`
}

func (w *Window) isOpen(now time.Time) bool {
	if w == nil {
		return true
	}
	opening := w.Next(now.Add(-w.For))
	return !opening.IsZero() && !opening.After(now)
}

// valueOf returns what is declared for a setting, and 0 if nothing is.
func (d *DeclaredRetention) valueOf(key string, partitions int) int64 {
	switch {
	case d == nil:
		return 0
	case key == keyRetentionMs && d.Time < 0:
		return -1
	case key == keyRetentionMs:
		return d.Time.Milliseconds()
	case d.TopicBytes > 0:
		return max(1, d.TopicBytes/int64(max(partitions, 1)))
	}
	return max(-1, d.PartitionBytes+d.TopicBytes)
}

// HoldRule names the groups to keep data for, and how far. A ceiling of 0
// means that the rule gives none, so that setting is never raised.
type HoldRule struct {
	Groups []string
	// MaxTime is the ceiling of retention.ms.
	MaxTime time.Duration
	// MaxPartitionBytes is the ceiling of retention.bytes.
	MaxPartitionBytes int64
	// GiveUpAfter is how long a lagging group may stand still and keep its claim.
	GiveUpAfter time.Duration
}

// Fingerprint is the same for rules that decide alike.
func (r Rules) Fingerprint() string {
	text, _ := json.Marshal(r) // nothing in Rules can fail to marshal
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// sharedFingerprint leaves out what may differ between the agents of one cluster.
func (r Rules) sharedFingerprint() string {
	return Rules{ActBefore: r.ActBefore, IgnoreGroups: r.IgnoreGroups, Topics: r.Topics}.Fingerprint()
}

// Ignores reports whether group is left out of every report. A group that a
// hold names in full is never ignored.
func (r Rules) Ignores(group string) bool {
	return matchesAny(r.IgnoreGroups, group) && !slices.ContainsFunc(r.Topics, func(rule TopicRule) bool {
		return rule.Hold != nil && slices.Contains(rule.Hold.Groups, group)
	})
}

// Protects reports whether any rule would hold data for group.
func (r Rules) Protects(group string) bool {
	return slices.ContainsFunc(r.Topics, func(rule TopicRule) bool {
		return rule.Hold != nil && matchesAny(rule.Hold.Groups, group)
	})
}

// MayChange reports whether a rule allows writes to the topic's settings.
func (r Rules) MayChange(topic string) bool {
	rule, _ := r.ruleFor(topic)
	return rule.Hold != nil || rule.Retention != nil
}

// Declares reports whether a rule declares the topic's retention.
func (r Rules) Declares(topic string) bool {
	rule, _ := r.ruleFor(topic)
	return rule.Retention != nil
}

// ruleFor returns the first rule that matches and its index, or an empty rule and -1.
func (r Rules) ruleFor(topic string) (TopicRule, int) {
	for index, rule := range r.Topics {
		if matchesAny(rule.Topics, topic) {
			return rule, index
		}
	}
	return TopicRule{}, -1
}

func (r Reserve) bytesOf(capacityBytes int64) int64 {
	return max(r.Bytes, int64(r.Fraction*float64(capacityBytes)))
}
