// Package readers finds who reads a topic, where each is, what it has lost and what lies ahead of it.
package readers

import (
	"cmp"
	"maps"
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// Topic is a topic with its readers.
type Topic struct {
	*hold.Status
	Groups []*Group
	// Absent names a group that has only just dropped out of the group list.
	Absent string
	// Losses are those that this look has found.
	Losses []Loss
	// Memory is for the next look.
	Memory Memory

	past        Memory
	byPartition map[int32][]*Reader
}

// Group is anything that reads a topic at some offsets: a consumer group or a pin. Any kind but the first has a prefix to its name.
type Group struct {
	Name    string
	Members units.Quantity[int64]
	// Commits are the live ones, by partition. Doubt says why they are not known, and Problem what the coordinator said.
	Commits map[int32]int64
	Doubt   Doubt
	Problem string
	// IsProtected is true if a rule or a pin holds data for it.
	IsProtected bool
	// Pin is set if it is one.
	Pin *model.Pin

	// HasLeft is true if it is alive, and none of its members reads the topic any more.
	HasLeft bool
	// IsDormant is true if it has left, or has been at risk, empty and still ever since it was first seen.
	IsDormant bool
	// listed is nil for any kind but a consumer group, and empty for one that Kafka does not list.
	listed *model.Group
	// isAssigned is true if a member has a partition of the topic.
	isAssigned bool

	// Readers are its positions on this broker.
	Readers []*Reader
	// StillSinceMs is when it last moved in this topic or began to lag; 0 while it has no lag.
	StillSinceMs int64
	// GiveUpSeconds is how much longer it may stand still and keep its claim.
	GiveUpSeconds float64
	idleSinceMs   int64
}

var unlisted = &model.Group{}

// Memory is what is kept of a topic's groups, by name.
type Memory map[string]groupMemory

type groupMemory struct {
	// IdleSinceMs is about when the group last had a member or committed.
	IdleSinceMs int64 `json:"idle_since_ms"`
	// AbsentSince runs while the group's commits are gone.
	AbsentSince forecast.Since `json:"absent_since_ms,omitempty"`
	// CommitSum changes, and MovedMs with it, when the group commits in any partition of the topic, on any broker.
	CommitSum   int64 `json:"commit_sum,omitempty"`
	MovedMs     int64 `json:"moved_ms,omitempty"`
	IsOtherKind bool  `json:"pin,omitempty"`
	life
	Partitions forecast.ByPartition[forecast.Progress] `json:"partitions"`
}

// Directory has the cluster's consumer groups by the topics that they read.
type Directory struct {
	listed map[string]*model.Group
	// commits are by topic, group and partition.
	commits map[string]map[string]map[int32]int64
	// assigned has the topics of which each group's members have a partition.
	assigned map[groupOnTopic]bool
}

type groupOnTopic struct{ group, topic string }

// NewDirectory sorts the scene's commits.
func NewDirectory(s *scene.Scene) Directory {
	d := Directory{listed: make(map[string]*model.Group, len(s.Groups)), commits: map[string]map[string]map[int32]int64{}}
	d.assigned = map[groupOnTopic]bool{}
	for index := range s.Groups {
		group := &s.Groups[index]
		d.listed[group.Name] = group
		for _, member := range group.Roster {
			for _, key := range member.Assigned {
				d.assigned[groupOnTopic{group.Name, key.Topic}] = true
			}
		}
		for key, commit := range group.Commits {
			topic := s.Topic(key.Topic)
			if topic == nil || group.Problem != "" {
				continue
			}
			if d.commits[key.Topic] == nil {
				d.commits[key.Topic] = map[string]map[int32]int64{}
			}
			groups := d.commits[key.Topic]
			if groups[group.Name] == nil {
				groups[group.Name] = make(map[int32]int64, min(len(group.Commits), len(topic.Partitions)))
			}
			groups[group.Name][key.Partition] = max(commit, forecast.NoCommit)
		}
	}
	return d
}

// List returns the topic with its groups, which have no Readers yet. Each kind of reader has its source here.
func (d Directory) List(status *hold.Status, past Memory) *Topic {
	return &Topic{Status: status, past: past, Groups: append(d.consumerGroups(status, past), pins(status)...)}
}

// consumerGroups are those that have commits in the topic, had some at the last look, or have a claim on its hold.
func (d Directory) consumerGroups(status *hold.Status, past Memory) (groups []*Group) {
	commits := d.commits[status.Name]
	names := slices.Collect(maps.Keys(commits))
	for name, remembered := range past {
		if !remembered.IsOtherKind {
			names = append(names, name)
		}
	}
	for _, claim := range status.Claims() {
		names = append(names, claim.Group)
	}
	slices.Sort(names)
	for _, name := range slices.DeleteFunc(slices.Compact(names), status.Ignores) {
		group := &Group{Name: name, Commits: commits[name], IsProtected: status.Protects(name), GiveUpSeconds: units.Forever}
		group.listed, group.isAssigned = cmp.Or(d.listed[name], unlisted), d.assigned[groupOnTopic{name, status.Name}]
		switch listed := d.listed[name]; {
		case listed != nil && listed.Problem != "":
			group.Members, group.Doubt, group.Problem = listed.Members, CommitsRefused, listed.Problem
		case listed != nil:
			group.Members = listed.Members
		case status.Scene.IsSilent():
			group.Doubt = ClusterSilent
		case !status.Scene.GroupsListed:
			group.Doubt = CoordinatorSilent
		}
		groups = append(groups, group)
	}
	return groups
}

func pins(status *hold.Status) (groups []*Group) {
	for index := range status.Pins {
		pin := &status.Pins[index]
		group := &Group{Name: pin.ReaderName(), Pin: pin, Commits: pin.From, IsProtected: status.Rule != nil, GiveUpSeconds: units.Forever}
		if status.Scene.IsSilent() {
			group.Doubt = ClusterSilent
		}
		groups = append(groups, group)
	}
	return groups
}

// IsConsumerGroup is true if Kafka keeps its commits, so that they can expire, be reset, or move with a coordinator.
func (g *Group) IsConsumerGroup() bool { return g.listed != nil }

// HasClaim is true for a protected group that the hold has not given up on.
func (g *Group) HasClaim() bool { return g.IsProtected && g.GiveUpSeconds > 0 }

// CommitIn returns the group's live commit in a partition. A missing one
// counts if the group reads the topic; a pin covers only what it names.
func (g *Group) CommitIn(partition int32) (commit int64, isReader bool) {
	if commit, ok := g.Commits[partition]; ok {
		return commit, true
	}
	if g.Pin != nil {
		return forecast.NoCommit, g.Pin.Earliest
	}
	return forecast.NoCommit, len(g.Commits) > 0
}

// Member returns the consumer that is assigned the reader's partition, if one is.
func (r *Reader) Member(topic string) (model.Member, bool) {
	for _, member := range cmp.Or(r.Group.listed, unlisted).Roster {
		if slices.Contains(member.Assigned, model.TopicPartition{Topic: topic, Partition: r.Partition.ID}) {
			return member, true
		}
	}
	return model.Member{}, false
}

// ConsumerGroup returns the group of that name, or an empty one if it does not read the topic.
func (t *Topic) ConsumerGroup(name string) *Group {
	for _, group := range t.Groups {
		if group.IsConsumerGroup() && group.Name == name {
			return group
		}
	}
	return &Group{}
}

// InDoubt returns the reader that a [hold.ReaderInDoubt] gap of this topic names.
func (t *Topic) InDoubt(gap hold.Gap) *Reader {
	readers := t.byPartition[gap.Partition]
	return readers[slices.IndexFunc(readers, func(r *Reader) bool { return r.Group.Name == gap.Group && r.Doubt != NoDoubt })]
}

// ReadersOf returns the readers of one of the topic's replicas, pins included.
func (t *Topic) ReadersOf(replica *scene.Replica) []*Reader {
	if replica.Future {
		return nil
	}
	return t.byPartition[replica.Partition]
}

// LossesBelow returns what readers would lose if the replica's log start moved to offset.
func (t *Topic) LossesBelow(replica *scene.Replica, offset int64) []model.PreviewLoss {
	losses := []model.PreviewLoss{}
	for _, reader := range t.ReadersOf(replica) {
		if reader.Doubt == NoDoubt && reader.Position < offset {
			losses = append(losses, model.PreviewLoss{Name: reader.Group.Name, FromOffset: reader.Position, ToOffset: offset})
		}
	}
	return losses
}
