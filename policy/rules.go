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
	// Hold is nil for topics that are only observed.
	Hold *HoldRule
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

// MayHold reports whether a rule allows holds on topic.
func (r Rules) MayHold(topic string) bool { return r.holdRule(topic) != nil }

func (r Rules) holdRule(topic string) *HoldRule {
	for _, rule := range r.Topics {
		if matchesAny(rule.Topics, topic) {
			return rule.Hold
		}
	}
	return nil
}

func (r Reserve) bytesOf(capacityBytes int64) int64 {
	return max(r.Bytes, int64(r.Fraction*float64(capacityBytes)))
}
