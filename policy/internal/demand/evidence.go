package demand

import (
	"math"

	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
)

// What cannot be seen may still need the data. This file finds what this agent cannot see, and peers.go what the others cannot.
//
//	A gap found in   blocks
//	groupsSeen       a release, any lowering, a reclaim, and `retaind release` without --accept-loss
//	newNeed          all of those but a reclaim
//	readersSeen      all of those but a release or a tightening: it delays the release once, as a bystander does
//	sourcesSeen      a reclaim and a declared lowering
//	Proof            a reclaim

// noFloor is the floor of a partition with no reader.
const noFloor = math.MaxInt64

// FailedGroups are those whose commits or assignments could not be fetched, so that they may read any topic. A source blocks only its own.
func FailedGroups(s *scene.Scene) (failed []*model.Group) {
	for index, group := range s.Groups {
		if (group.Problem != "" && !group.Kind.IsSource()) || group.AssignmentProblem != "" {
			failed = append(failed, &s.Groups[index])
		}
	}
	return failed
}

// groupsSeen is whether every commit of the groups that count is known.
func (t *Topic) groupsSeen(failed []*model.Group, counts func(group string) bool) hold.Evidence {
	evidence := hold.Complete()
	if !t.Scene.GroupsListed {
		return evidence.Lacking(hold.Gap{Kind: hold.GroupsUnlisted})
	}
	for _, group := range failed {
		switch {
		case !counts(group.Name) || t.Ignores(group.Name):
		case group.Problem != "":
			return evidence.Lacking(hold.Gap{Kind: hold.CommitsUnknown, Group: group.Name, Quote: group.Problem})
		default:
			return evidence.Lacking(hold.Gap{Kind: hold.AssignmentUnknown, Group: group.Name, Quote: group.AssignmentProblem})
		}
	}
	if source, hasFailed := t.Readers.FailedSource(counts); hasFailed {
		return evidence.Lacking(hold.Gap{Kind: hold.SourceUnknown, Group: source.Name, Quote: source.Problem})
	}
	if t.Scene.NoRelease != "" {
		return evidence.Lacking(hold.Gap{Kind: hold.LoweringBarred, Quote: t.Scene.NoRelease})
	}
	return evidence
}

func (t *Topic) rulesAgree() hold.Evidence {
	if dissenter := t.Scene.Peers.Dissenter; dissenter != nil {
		return hold.Complete().Lacking(hold.Gap{Kind: hold.RulesDiffer, Agent: dissenter.ID})
	}
	return hold.Complete()
}

func (t *Topic) readersSeen(failed []*model.Group) hold.Evidence {
	if t.Readers.Absent != "" {
		return hold.Complete().Lacking(hold.Gap{Kind: hold.GroupMoving, Group: t.Readers.Absent})
	}
	evidence := t.groupsSeen(failed, func(string) bool { return true })
	if t.IsRaised() {
		return evidence // a release only returns to the baseline, so one mistyped source must not delay them all
	}
	return evidence.And(t.sourcesSeen())
}

func (t *Topic) sourcesSeen() hold.Evidence {
	if source := t.Readers.NeverRead; source != nil {
		return hold.Complete().Lacking(hold.Gap{Kind: hold.SourceUnknown, Group: source.Name, Quote: source.Problem})
	}
	return hold.Complete()
}

// newNeed starts a need from the evidence on its readers, and adds that on the topic and its replicas here.
func (t *Topic) newNeed(readers hold.Evidence) hold.Need {
	need := hold.Need{Evidence: t.settingsSeen().And(readers), Floors: map[int32]int64{}}
	if t.IsBaselineUnsure {
		need.Evidence = need.Evidence.Lacking(hold.Gap{Kind: hold.BaselineUnsure})
	}
	for partition, timeline := range t.Timelines {
		if t.Scene.Peers.KnowBetter(partition) {
			continue
		}
		need.Floors[partition.ID] = noFloor
		switch {
		case partition.Local && t.Replicas[partition.ID] == nil:
			need.Evidence = need.Evidence.Lacking(hold.Gap{Kind: hold.ReplicaUnread, Partition: partition.ID})
		case timeline == nil:
			need.Evidence = need.Evidence.Lacking(hold.Gap{Kind: hold.PartitionUnseen, Partition: partition.ID, Quote: partition.Problem})
		case !timeline.Inflow().Measured:
			need.Evidence = need.Evidence.Lacking(hold.Gap{Kind: hold.InflowUnmeasured})
		}
		if timeline != nil {
			need.BytesPerSecond = max(need.BytesPerSecond, timeline.Inflow().Peak.Bytes)
		}
	}
	return need
}

func (t *Topic) settingsSeen() hold.Evidence {
	if t.HasSettings() {
		return hold.Complete()
	}
	return hold.Complete().Lacking(hold.Gap{Kind: hold.SettingsUnknown, Quote: t.Problem})
}

// EveryoneSeen is whether this agent knows every reader of the topic, protected or not.
func (t *Topic) EveryoneSeen() hold.Evidence { return t.everyoneSeen }

// Proof is whether it is certain that every reader of the topic is known, as a reclaim needs.
func (t *Topic) Proof() hold.Evidence {
	evidence := t.settingsSeen().And(t.everyoneSeen).And(t.sourcesSeen()).And(t.rulesAgree())
	for _, name := range t.TopicRule.NamedGroups() {
		if len(t.Readers.Named(name).Commits) == 0 {
			return evidence.Lacking(hold.Gap{Kind: hold.NamedGroupMissing, Group: name})
		}
	}
	return evidence
}

// BoundsSeen is whether the topic's bounds show every reader. Every group counts there, whatever the agents' rules say.
func (t *Topic) BoundsSeen() hold.Evidence {
	evidence := t.newNeed(t.everyoneSeen).Evidence
	for _, partition := range t.Partitions {
		if partition.Bounds == nil {
			evidence = evidence.Lacking(hold.Gap{Kind: hold.PartitionUnseen, Partition: partition.ID, Quote: partition.Problem})
		}
	}
	return evidence
}
