package policy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// Pin is a reader set by an operator. It holds its topic whatever its margin.
type Pin struct {
	// Name tells a topic's pins apart.
	Name    string    `json:"name"`
	Topic   string    `json:"topic"`
	TopicID string    `json:"topic_id"`
	Who     string    `json:"who"`
	Reason  string    `json:"reason"`
	At      time.Time `json:"at"`
	Until   time.Time `json:"until"`
	// From holds the offsets by partition. With Earliest, partitions added later are pinned too.
	From     map[int32]int64 `json:"from"`
	Earliest bool            `json:"earliest"`
	// MaxTimeMs and MaxPartitionBytes are the pin's ceilings, -1 for none.
	MaxTimeMs         int64 `json:"max_time_ms"`
	MaxPartitionBytes int64 `json:"max_partition_bytes"`
	// UntilGroup ends the pin once that group has needed it, has moved from GroupFrom and is clear of the baseline.
	UntilGroup string          `json:"until_group"`
	GroupFrom  map[int32]int64 `json:"-"`
}

// Freeze stops every agent's writes to a topic, or to all if Topic is empty.
type Freeze struct {
	Topic  string    `json:"topic"`
	Who    string    `json:"who"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	// Outside is true when an agent froze the topic after somebody else's change.
	Outside bool `json:"outside"`
}

// Covers reports whether the freeze stops writes to topic.
func (f Freeze) Covers(topic string) bool { return f.Topic == "" || f.Topic == topic }

func (p Pin) readerName() string { return "pin:" + p.Name }

// id changes when the pin is set again.
func (p Pin) id() string { return fmt.Sprintf("%s@%d", p.Name, p.At.UnixMilli()) }

func (p Pin) ceilingOf(key string) int64 {
	if key == keyRetentionBytes {
		return p.MaxPartitionBytes
	}
	return p.MaxTimeMs
}

// gatherControls hands each topic its rule, pins and freeze, and plans the end of pins that have expired.
func (e *evaluation) gatherControls() {
	for name, topic := range e.topics {
		topic.rule, topic.ruleIndex = e.rules.ruleFor(name)
		topic.frozen = e.freezeOf(name)
		topic.standsStill = slices.ContainsFunc(e.Freezes, func(freeze Freeze) bool { return freeze.Covers(name) && !freeze.Outside })
	}
	for _, pin := range e.Pins {
		switch topic := e.topics[pin.Topic]; {
		case !e.now.Before(pin.Until):
			if e.freezeOf(pin.Topic) == nil {
				e.plan(Action{Kind: ActionUnpin, Topic: pin.Topic, Reason: fmt.Sprintf("the pin %s has expired", units.Text(pin.Name)), EndsPins: []Pin{pin}})
			}
		case topic != nil && sameTopic(pin.TopicID, topic.ID):
			topic.pins = append(topic.pins, pin)
			e.report.Pins = append(e.report.Pins, pin)
		}
	}
}

// freezeOf prefers the topic's own freeze to the cluster's.
func (e *evaluation) freezeOf(topic string) (found *Freeze) {
	for index, freeze := range e.Freezes {
		if freeze.Covers(topic) && (found == nil || freeze.Topic != "") {
			found = &e.Freezes[index]
		}
	}
	return found
}

func (t *topicView) pinReader(pin *Pin) *groupView {
	view := &groupView{name: pin.readerName(), pin: pin, commits: maps.Clone(pin.From), protected: t.hold.rule != nil}
	if !t.seen {
		view.problem = clusterSilent
	}
	return view
}

// awaits reports whether a pin ends when the group is done.
func (t *topicView) awaits(group string) bool {
	return group != "" && slices.ContainsFunc(t.pins, func(pin Pin) bool { return pin.UntilGroup == group })
}

func (t *topicView) protects(group string) bool {
	return t.hold.rule != nil && (matchesAny(t.hold.rule.Groups, group) || t.awaits(group))
}

// notePinsUsed finds the pins whose group has come to depend on them. A live
// group commits all the time, so its moving does not show that the backfill has begun.
func (e *evaluation) notePinsUsed(topic *topicView) {
	for _, pin := range topic.pins {
		isUsed := topic.own.BackDated || slices.Contains(topic.past.PinsUsed, pin.id())
		for _, group := range topic.groups {
			if group.pin == nil && group.name == pin.UntilGroup {
				isUsed = isUsed || slices.ContainsFunc(group.readers, (*readerView).dependsOnHold)
			}
		}
		for _, verdict := range e.peers.verdicts[topic.name] {
			isUsed = isUsed || slices.Contains(verdict.PinsUsed, pin.id())
		}
		if isUsed && pin.UntilGroup != "" {
			topic.next.PinsUsed = append(topic.next.PinsUsed, pin.id())
		}
		// A group that is rewound on a quiet topic ends where it began.
		if topic.hasMoved(pin) || slices.Contains(topic.past.PinsMoved, pin.id()) {
			topic.next.PinsMoved = append(topic.next.PinsMoved, pin.id())
		}
	}
	topic.own.PinsUsed = topic.next.PinsUsed
}

// dependsOnHold leaves out what is only assumed: a position with no commit, or one that is out of date.
func (r *readerView) dependsOnHold() bool {
	return r.needsHold && r.problem == "" && r.progress.Commit != noCommit
}

// whyPinned names the last to expire of the pins that hold the topic by themselves. One whose
// group has needed it and made progress leaves that to the group, and ends with the release.
func (t *topicView) whyPinned() (reason string) {
	var until time.Time
	for _, pin := range t.pins {
		if slices.Contains(t.next.PinsUsed, pin.id()) && slices.Contains(t.next.PinsMoved, pin.id()) {
			continue
		}
		if pin.Until.Before(until) {
			continue
		}
		until = pin.Until
		reason = fmt.Sprintf("pinned by %s until %s", units.Text(pin.Who), pin.Until.UTC().Format(time.RFC3339))
		if pin.Reason != "" {
			reason += ": " + units.Text(pin.Reason)
		}
	}
	return reason
}

func (t *topicView) hasCommits(name string) bool {
	return slices.ContainsFunc(t.groups, func(group *groupView) bool { return group.pin == nil && group.name == name && len(group.commits) > 0 })
}

func (t *topicView) hasMoved(pin Pin) bool {
	for _, group := range t.groups {
		if group.pin != nil || group.name != pin.UntilGroup {
			continue
		}
		for partition, commit := range group.commits {
			if commit != noCommit && commit != pin.GroupFrom[partition] {
				return true
			}
		}
	}
	return false
}
