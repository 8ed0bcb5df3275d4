package scene

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/model"
)

// Topic is the cluster's view of a topic, with its rule, controls and replicas.
type Topic struct {
	model.Topic
	Scene *Scene
	Name  string
	// Index is its place among the topics, which every stage keeps.
	Index int
	// TopicRule is empty, and RuleIndex negative, if none matches.
	TopicRule model.TopicRule
	RuleIndex int
	Deadline  model.Deadline
	Pins      []model.Pin
	// Frozen is the topic's or the cluster's freeze, if any. StandsStill is true under a person's, which stops every write.
	Frozen      *model.Freeze
	StandsStill bool

	// Replicas are those on this broker, by partition, and Bounded what the API tells of others. Remote are those on described disks.
	Replicas map[int32]*Replica
	Bounded  map[int32]*Bounded
	Remote   []RemoteReplica
	// Measured is for the next look.
	Measured Memory
	past     Memory
}

func (s *Scene) addTopic(name string, topic model.Topic, past Memory) {
	t := &Topic{Topic: topic, Scene: s, Name: name, Frozen: s.freezeOf(name)}
	if model.SameTopic(past.ID, topic.ID) {
		t.past = past
	}
	t.Measured.ID = cmp.Or(topic.ID, t.past.ID)
	t.Measured.Partitions = cmp.Or(len(topic.Partitions), t.past.Partitions)
	t.TopicRule, t.RuleIndex = s.Rules.RuleFor(name)
	t.Deadline = s.deadlines.Of(name)
	t.StandsStill = slices.ContainsFunc(s.Freezes, func(freeze model.Freeze) bool { return freeze.Covers(name) && !freeze.Outside })
	if !slices.ContainsFunc(t.Partitions, func(partition model.Partition) bool { return partition.Local }) {
		// This broker's defaults mean nothing to a topic with no replica here.
		t.Settings = t.LeastInherited(t.Settings)
	}
	s.topics[name] = t
}

// IsFirstLook is true if no replica of the topic was measured before.
func (t *Topic) IsFirstLook() bool { return t.past.Inflows == nil && t.past.Bounds == nil }

// CanWrite is false when a write to the topic is likely to fail. It is still tried, but not counted on.
func (t *Topic) CanWrite() bool { return t.Scene.CannotAct == "" && t.Scene.Refusals[t.Name] == nil }

// CanChangeSettings also heeds the trial of the topic's hold.
func (t *Topic) CanChangeSettings() bool { return t.CanWrite() && t.Refusal == "" }

// UnlinkSeconds is the longest from a segment's becoming deletable on this broker to its space coming back.
func (t *Topic) UnlinkSeconds() float64 {
	return t.Scene.CheckInterval.Seconds() + t.Settings.DeleteDelaySeconds()
}

// Awaits reports whether a pin ends when the group is done.
func (t *Topic) Awaits(group string) bool {
	return group != "" && slices.ContainsFunc(t.Pins, func(pin model.Pin) bool { return pin.UntilGroup == group })
}

// Ignores reports whether the group is no reader of this topic, whatever it commits.
func (t *Topic) Ignores(group string) bool {
	isIgnoredHere := model.MatchesAny(t.TopicRule.IgnoreGroups, group) && !t.TopicRule.Names(group)
	return (isIgnoredHere || t.Scene.Rules.Ignores(group)) && !t.Awaits(group)
}

// WarnBefore is the configured time that people get to react on this topic.
func (t *Topic) WarnBefore() time.Duration {
	return cmp.Or(t.TopicRule.WarnBefore, t.Scene.Rules.WarnBefore)
}

// IsAdded is true for a partition that the topic did not have at the last look.
func (t *Topic) IsAdded(partition int32) bool {
	return t.past.Partitions > 0 && int(partition) >= t.past.Partitions
}

// replayedTopics are those that Kafka or its tools read from the start, under their usual names.
var replayedTopics = []string{
	"_schemas", "_confluent*",
	// Connect's and MirrorMaker's state
	"*connect*-configs", "*connect*-offsets", "*connect*-status", "*connect*_configs", "*connect*_offsets", "*connect*_status*",
	"mm2-*.internal",
	// Debezium's schema history
	"*schema-history*", "*schema_history*", "*schemahistory*", "*schema-changes*", "*dbhistory*",
	// Kafka Streams
	"*-changelog",
}

// IsKafkas is true for a topic that no rule can have cut.
func (t *Topic) IsKafkas() bool { return strings.HasPrefix(t.Name, "__") }

// IsReplayed goes by the topic's name.
func (t *Topic) IsReplayed() bool { return t.IsKafkas() || model.MatchesAny(replayedTopics, t.Name) }

// BarToCutting says why the topic must stay whole: for the given bar, if any, or as it is replayed.
// A rule that names it in full lifts both.
func (t *Topic) BarToCutting(bar model.Bar) model.Bar {
	switch {
	case slices.Contains(t.TopicRule.Topics, t.Name) && !t.IsKafkas():
		return model.NoBar
	case bar == model.NoBar && t.IsReplayed():
		return model.BarReplayed
	}
	return bar
}

// BarToTrimming says why no reclaim may take the topic's oldest records, whoever has read them.
func (t *Topic) BarToTrimming() model.Bar {
	bar := model.NoBar
	if t.Settings.Compact {
		bar = model.BarCompacted
	}
	return cmp.Or(t.BarToAllButHolds(), t.BarToCutting(bar))
}
