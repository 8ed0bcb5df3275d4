// Package readers finds who reads a topic, where each is, what it has lost and what lies ahead of it.
package readers

import (
	"cmp"
	"maps"
	"slices"

	"github.com/retaind/retaind/policy/internal/deadline"
	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// Topic is a topic with its readers.
type Topic struct {
	*hold.Status
	// Expiry is nil for a topic with no deadline, and for one that is only listed.
	Expiry *deadline.Topic
	Groups []*Group
	// Absent names a group that has only just dropped out of the group list.
	Absent string
	// NeverRead is a source that has given no position so far, and so may read any topic. It is mostly nil.
	NeverRead *model.Group
	// Losses are those that this look has found.
	Losses []Loss
	// Memory is for the next look.
	Memory Memory

	past        Memory
	byPartition map[int32][]*Reader
	// drafts hold the progress of one group's readers while it is tracked.
	drafts *[]forecast.Progress
}

// Group is anything that reads a topic at some offsets: a consumer group, a share group, a source or a pin. A pin's name has a prefix.
type Group struct {
	Name    string
	Kind    model.ReaderKind
	Members units.Quantity[int64]
	// Commits are the live ones, by partition, or a failed source's last. Doubt says why they are not known, and Problem what was said.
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
	// listed is nil for a pin, and empty for a group that Kafka does not list.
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
	CommitSum int64            `json:"commit_sum,omitempty"`
	MovedMs   int64            `json:"moved_ms,omitempty"`
	IsPin     bool             `json:"pin,omitempty"`
	Kind      model.ReaderKind `json:"kind,omitempty"`
	life
	Partitions forecast.ByPartition[forecast.Progress] `json:"partitions"`
}

// Directory has the snapshot's groups by the topics that they read.
type Directory struct {
	listed map[string]*model.Group
	// commits are by topic, group and partition.
	commits map[string]map[string]map[int32]int64
	// assigned has the topics of which each group's members have a partition.
	assigned      map[groupOnTopic]bool
	failedSources []*model.Group
	// drafts are lent to each topic in turn.
	drafts *[]forecast.Progress
}

type groupOnTopic struct{ group, topic string }

// NewDirectory sorts the scene's commits.
func NewDirectory(s *scene.Scene) Directory {
	d := Directory{listed: make(map[string]*model.Group, len(s.Groups)), commits: map[string]map[string]map[int32]int64{}}
	d.assigned, d.drafts = map[groupOnTopic]bool{}, new([]forecast.Progress)
	for index := range s.Groups {
		group := &s.Groups[index]
		d.listed[group.Name] = group
		if group.Kind.IsSource() && group.Problem != "" {
			d.failedSources = append(d.failedSources, group)
		}
		for _, member := range group.Roster {
			for _, key := range member.Assigned {
				d.assigned[groupOnTopic{group.Name, key.Topic}] = true
			}
		}
		if group.Problem == "" || group.Kind.IsSource() {
			d.addCommits(s, group)
		}
	}
	return d
}

func (d Directory) addCommits(s *scene.Scene, group *model.Group) {
	// Most groups read one topic, which is then looked up once.
	var topic *scene.Topic
	var commits map[int32]int64
	for key, commit := range group.Commits {
		if topic == nil || topic.Name != key.Topic {
			if topic = s.Topic(key.Topic); topic == nil {
				continue
			}
			commits = d.commitsOf(group, topic)
		}
		commits[key.Partition] = max(commit, forecast.NoCommit)
	}
}

func (d Directory) commitsOf(group *model.Group, topic *scene.Topic) map[int32]int64 {
	if d.commits[topic.Name] == nil {
		d.commits[topic.Name] = map[string]map[int32]int64{}
	}
	groups := d.commits[topic.Name]
	if groups[group.Name] == nil {
		groups[group.Name] = make(map[int32]int64, min(len(group.Commits), len(topic.Partitions)))
	}
	return groups[group.Name]
}

// List returns the topic with its groups, which have no Readers yet.
func (d Directory) List(status *hold.Status, past Memory) *Topic {
	t := &Topic{Status: status, past: past, Groups: append(d.groups(status, past), pins(status)...)}
	for _, source := range d.failedSources {
		if len(source.Commits) == 0 && !status.Ignores(source.Name) {
			t.NeverRead = cmp.Or(t.NeverRead, source)
		}
	}
	return t
}

// kindsOn finds who has commits in the topic, had some at the last look, has a claim on its hold, or is a failed source that its rule names.
func (d Directory) kindsOn(status *hold.Status, past Memory) map[string]model.ReaderKind {
	kinds := make(map[string]model.ReaderKind, len(d.commits[status.Name]))
	add := func(name string, kind model.ReaderKind) {
		if listed := d.listed[name]; listed != nil {
			kinds[name] = listed.Kind
		} else if !kind.IsSource() || status.Scene.IsSilent() { // any other has left the config
			kinds[name] = kind
		}
	}
	for _, claim := range status.Claims() {
		add(claim.Group, claim.Kind)
	}
	for name, remembered := range past {
		if !remembered.IsPin {
			add(name, remembered.Kind)
		}
	}
	for name := range d.commits[status.Name] {
		add(name, model.KindGroup)
	}
	for _, source := range d.failedSources {
		if status.TopicRule.Names(source.Name) || status.Awaits(source.Name) {
			add(source.Name, source.Kind)
		}
	}
	return kinds
}

func (d Directory) groups(status *hold.Status, past Memory) (groups []*Group) {
	commits, kinds := d.commits[status.Name], d.kindsOn(status, past)
	for _, name := range slices.DeleteFunc(slices.Sorted(maps.Keys(kinds)), status.Ignores) {
		group := &Group{Name: name, Kind: kinds[name], Commits: commits[name], IsProtected: status.Protects(name), GiveUpSeconds: units.Forever}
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
		group := &Group{Name: pin.ReaderName(), Kind: model.KindPin, Pin: pin, Commits: pin.From, IsProtected: status.Rule != nil, GiveUpSeconds: units.Forever}
		if status.Scene.IsSilent() {
			group.Doubt = ClusterSilent
		}
		groups = append(groups, group)
	}
	return groups
}

// IsConsumerGroup is true if its commits can expire, and Kafka's tools can reset them.
func (g *Group) IsConsumerGroup() bool { return g.Kind == model.KindGroup }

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

// Named returns the group or source of that name, or an empty one if it does not read the topic.
func (t *Topic) Named(name string) *Group {
	for _, group := range t.Groups {
		if group.Pin == nil && group.Name == name {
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
