package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/retention"
)

// Rules is what the operator asked for.
type Rules struct {
	// Interval is the time between snapshots.
	Interval time.Duration `json:"interval,omitzero"`
	// WarnBefore is how near a loss must be for a reader to be at risk.
	WarnBefore time.Duration `json:"warn_before,omitzero"`
	// ActBefore is the greatest margin at which a hold is taken.
	ActBefore time.Duration `json:"act_before,omitzero"`
	// Reserve is the space to keep free on each filesystem.
	Reserve Reserve `json:"reserve,omitzero"`
	// LookAhead is how far ahead disk pressure is acted on.
	LookAhead time.Duration `json:"look_ahead,omitzero"`
	// IgnoreGroups are globs of groups that are not readers.
	IgnoreGroups []string `json:"ignore_groups,omitzero"`
	// Sources are sorted by name.
	Sources []Source `json:"readers,omitzero"`
	// Topics are tried in order, and the first match wins.
	Topics []TopicRule `json:"topics,omitzero"`
}

// Reserve is a share of a filesystem or a size; the greater counts.
type Reserve struct {
	Fraction float64 `json:"fraction,omitzero"`
	Bytes    int64   `json:"bytes,omitzero"`
}

// TopicRule says what may be done to the topics that match its globs.
type TopicRule struct {
	Topics []string `json:"topics,omitzero"`
	// Priority orders topics under disk pressure: the lowest gives way first.
	Priority int `json:"priority,omitzero"`
	// WarnBefore, unless 0, replaces that of the rules and is taken as written.
	WarnBefore time.Duration `json:"warn_before,omitzero"`
	// IgnoreGroups are not readers of these topics.
	IgnoreGroups []string `json:"ignore_groups,omitzero"`
	Labels       Labels   `json:"labels,omitzero"`
	// DeleteBy, unless 0, is the greatest age of a record, by its timestamp or its arrival.
	DeleteBy time.Duration `json:"delete_by,omitzero"`
	// Each of these is nil where the rule does not allow it.
	Hold      *HoldRule          `json:"hold,omitzero"`
	Reclaim   *ReclaimRule       `json:"reclaim,omitzero"`
	Retention *DeclaredRetention `json:"retention,omitzero"`
}

// Labels are an operator's own, and go on a topic's alerts and webhooks.
type Labels map[string]string

// ReclaimRule allows DeleteRecords under disk pressure.
type ReclaimRule struct {
	MinAge time.Duration `json:"min_age,omitzero"`
	// DeleteUnread allows, as the last resort, what not every reader has passed.
	DeleteUnread bool `json:"delete_unread,omitzero"`
}

// DeclaredRetention is the baseline that a topic is to have. A limit of 0 is
// not declared, and a negative one is unlimited.
type DeclaredRetention struct {
	Time           time.Duration `json:"time,omitzero"`
	PartitionBytes int64         `json:"partition_bytes,omitzero"`
	// TopicBytes is one copy of the topic, divided over its partitions.
	TopicBytes int64 `json:"topic_bytes,omitzero"`
	// Window is nil if settings may be lowered at any time.
	Window *Window `json:"window,omitzero"`
}

// Window is a recurring span of time.
type Window struct {
	// Schedule is the cron expression and its time zone, in words.
	Schedule string        `json:"schedule,omitzero"`
	For      time.Duration `json:"for,omitzero"`
	// Cron and Zone are the parts of Schedule, as a config has them.
	Cron, Zone string `json:"-"`
	// Next returns the first opening after a time, or zero if there is none.
	Next func(time.Time) time.Time `json:"-"`
}

// IsOpen is always true for nil.
func (w *Window) IsOpen(now time.Time) bool {
	if w == nil {
		return true
	}
	opening := w.Next(now.Add(-w.For))
	return !opening.IsZero() && !opening.After(now)
}

// ValueOf returns what is declared for a setting, and 0 if nothing is.
func (d *DeclaredRetention) ValueOf(key string, partitions int) int64 {
	switch {
	case d == nil:
		return 0
	case key == retention.KeyMs && d.Time < 0:
		return -1
	case key == retention.KeyMs:
		return d.Time.Milliseconds()
	case d.TopicBytes > 0:
		return max(1, d.TopicBytes/int64(max(partitions, 1)))
	}
	return max(-1, d.PartitionBytes+d.TopicBytes)
}

// HoldRule names the groups to keep data for, and how far. A ceiling of 0
// means that the rule gives none, so that setting is never raised.
type HoldRule struct {
	Groups []string `json:"groups,omitzero"`
	// MaxTime is the ceiling of retention.ms.
	MaxTime time.Duration `json:"max_time,omitzero"`
	// MaxPartitionBytes is the ceiling of retention.bytes.
	MaxPartitionBytes int64 `json:"max_partition_bytes,omitzero"`
	// GiveUpAfter is how long a lagging group may stand still and keep its claim.
	// If it is 0, the group keeps it for [HoldRule.Patience] and until it has lost data all the same.
	GiveUpAfter time.Duration `json:"give_up_after,omitzero"`
}

// Patience is the least time that a lagging group may stand still and keep its claim.
func (r HoldRule) Patience() time.Duration {
	const week = 7 * 24 * time.Hour
	return cmp.Or(r.GiveUpAfter, max(week, r.MaxTime))
}

// Fingerprint is the same for rules that decide alike. It hashes the keys that are set, under the
// names in their tags, so that a version with more keys agrees on a config that uses none of them.
func (r Rules) Fingerprint() string {
	text, _ := json.Marshal(r) // nothing in Rules can fail to marshal
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// SharedFingerprint leaves out what may differ between the agents of one cluster.
func (r Rules) SharedFingerprint() string {
	r.Interval, r.WarnBefore, r.Reserve, r.LookAhead = 0, 0, Reserve{}, 0
	return r.Fingerprint()
}

// Ignores reports whether group is left out of every report. A group that a
// hold names in full is never ignored.
func (r Rules) Ignores(group string) bool {
	return MatchesAny(r.IgnoreGroups, group) && !slices.ContainsFunc(r.Topics, func(rule TopicRule) bool { return rule.Names(group) })
}

// Protects reports whether any rule would hold data for group.
func (r Rules) Protects(group string) bool {
	return slices.ContainsFunc(r.Topics, func(rule TopicRule) bool {
		return rule.Hold != nil && MatchesAny(rule.Hold.Groups, group)
	})
}

// NamedGroups returns the groups that any hold names in full, each once.
func (r Rules) NamedGroups() (names []string) {
	for _, rule := range r.Topics {
		names = append(names, rule.NamedGroups()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// MayChange reports whether a rule allows writes to the topic's settings, or has a deadline for its records.
func (r Rules) MayChange(topic string) bool {
	rule, _ := r.RuleFor(topic)
	return rule.Hold != nil || rule.Retention != nil || rule.DeleteBy > 0
}

// MayHold reports whether a rule allows a hold on the topic.
func (r Rules) MayHold(topic string) bool {
	rule, _ := r.RuleFor(topic)
	return rule.Hold != nil
}

// HoldCeilings returns the ceilings of the topic's rule, as the changes that a trial of its hold asks for.
func (r Rules) HoldCeilings(name string, topic Topic) (changes []Change) {
	rule, _ := r.RuleFor(name)
	if rule.Hold == nil || !topic.HasSettings() || topic.BarToChange() != NoBar {
		return nil
	}
	for _, key := range retention.Keys {
		if ceiling := rule.Hold.CeilingOf(key); ceiling != 0 {
			changes = append(changes, topic.trialOf(key, ceiling)...)
		}
	}
	return changes
}

// Declares reports whether a rule declares the topic's retention.
func (r Rules) Declares(topic string) bool {
	rule, _ := r.RuleFor(topic)
	return rule.Retention != nil
}

// RuleFor returns the first rule that matches and its index, or an empty rule and -1.
func (r Rules) RuleFor(topic string) (TopicRule, int) {
	for index, rule := range r.Topics {
		if MatchesAny(rule.Topics, topic) {
			return rule, index
		}
	}
	return TopicRule{}, -1
}

// BytesOf is the reserve of a filesystem.
func (r Reserve) BytesOf(capacityBytes int64) int64 {
	return max(r.Bytes, int64(r.Fraction*float64(capacityBytes)))
}

// CeilingOf returns 0 where the rule gives none.
func (r HoldRule) CeilingOf(key string) int64 {
	if key == retention.KeyBytes {
		return r.MaxPartitionBytes
	}
	return r.MaxTime.Milliseconds()
}

// DeletesUnread is true if the rule allows the last resort.
func (r TopicRule) DeletesUnread() bool { return r.Reclaim != nil && r.Reclaim.DeleteUnread }

// LeadShare caps the lead at this share of what the baseline keeps.
const LeadShare = 0.25

// IsNearSizeLimit is true for data that is within the lead of a size limit.
func IsNearSizeLimit(followingBytes, limitBytes int64) bool {
	return limitBytes >= 0 && float64(followingBytes) > (1-LeadShare)*float64(limitBytes)
}

// Names is true if the rule's hold has the group's name in full.
func (r TopicRule) Names(group string) bool {
	return r.Hold != nil && slices.Contains(r.Hold.Groups, group)
}

// NamedGroups returns the hold's groups that are no globs.
func (r TopicRule) NamedGroups() []string {
	if r.Hold == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Hold.Groups), func(name string) bool { return strings.ContainsAny(name, "*?") })
}

// HasMoreThanHold is true if the rule has any key but its topics and its hold.
func (r TopicRule) HasMoreThanHold() bool {
	return r.Reclaim != nil || r.Retention != nil || r.DeleteBy != 0 || r.Priority != 0 || r.WarnBefore != 0 || len(r.IgnoreGroups)+len(r.Labels) > 0
}
