// Package demand works out what a topic's readers need of its settings, here and by the other agents' verdicts.
package demand

import (
	"cmp"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// Topic is a topic with what its readers need. Its Pressure is for a later stage to add.
type Topic struct {
	hold.Inputs
	Readers *readers.Topic
	// PinMemory is for the next look.
	PinMemory PinMemory
	// everyoneSeen is whether this agent knows every reader of the topic, protected or not.
	everyoneSeen hold.Evidence
}

// Assess judges the topic's own replicas, and then adds the other agents' verdicts.
func Assess(tracked *readers.Topic, failed []*model.Group, past PinMemory) *Topic {
	t := &Topic{Readers: tracked, Inputs: hold.Inputs{Status: tracked.Status, Own: &hold.Demand{Margin: forecast.NeverGoes}}}
	t.All, t.everyoneSeen = t.Own, t.readersSeen(failed)
	if !t.HasSettings() {
		t.PinMemory = past
	}
	if t.Rule == nil {
		return t
	}
	t.Own.Protected = t.newNeed(t.groupsSeen(failed, t.Protects).And(t.rulesAgree()))
	t.Own.Everyone = t.newNeed(t.everyoneSeen.And(t.rulesAgree()))
	if !t.HasSettings() {
		return t
	}
	for partition, timeline := range t.Timelines {
		if timeline == nil || t.Scene.Peers.KnowBetter(partition) {
			continue
		}
		baseline := timeline.Cautious(t.Baseline.Limits())
		leadSeconds := t.Scene.LeadSeconds(baseline)
		t.Own.LeadSeconds = max(t.Own.LeadSeconds, leadSeconds)
		t.Own.BackDated = t.Own.BackDated || timeline.TakesExpiredData(baseline, leadSeconds)
	}
	for _, group := range tracked.Groups {
		if group.IsProtected && !group.HasClaim() {
			t.Own.Excused = append(t.Own.Excused, group.Name)
		}
		for _, reader := range group.Readers {
			if !t.Scene.Peers.KnowBetter(reader.Partition) {
				t.addReader(reader)
			}
		}
	}
	t.PinMemory = t.followPins(past)
	t.Own.Wants = cmp.Or(t.Pinned(), t.Own.Wants)
	t.All = t.withPeers()
	return t
}

func (t *Topic) addReader(reader *readers.Reader) {
	own, group := t.Own, reader.Group
	t.include(&own.Everyone, reader)
	if reader.IsDependent && own.Bystander == nil {
		own.Bystander = t.causeOf(reader, hold.Dependent)
	}
	own.Unwarned = own.Unwarned || reader.IsUnwarned
	if !group.HasClaim() {
		return
	}
	t.include(&own.Protected, reader)
	if reader.CanUndoSkip() {
		// What it has skipped stays until somebody has had the time to rewind it.
		t.include(&own.Protected, reader.BeforeSkip())
		t.include(&own.Everyone, reader.BeforeSkip())
		own.Lingers = cmp.Or(own.Lingers, t.causeOf(reader, hold.Skipped))
	}
	own.Nearing = own.Nearing || reader.IsNearing
	switch {
	case !reader.IsPlaced():
	case group.Pin != nil:
		// Pins come after the groups and give their own reason, but a short margin cannot wait for the writer.
		own.Margin = forecast.Sooner(own.Margin, reader.Margin)
	case reader.NeedsHold:
		t.addNeedOfHold(reader)
	case reader.Threat != 0 && own.Lingers == nil:
		own.Lingers = t.causeOf(reader, reader.Threat)
	}
}

func (t *Topic) addNeedOfHold(reader *readers.Reader) {
	own := t.Own
	if reader.Group.Pin == nil && reader.HasCommit() && len(own.Claims) < hold.MaxClaims {
		own.Claims = append(own.Claims, model.Claim{
			Group: reader.Group.Name, Kind: reader.Group.Kind, Partition: reader.Partition.ID, Offset: reader.Progress.Commit,
		})
	}
	isShortest := reader.Threat != hold.NearSizeLimit && reader.Margin.Seconds < own.Margin.Seconds
	if isShortest {
		own.Margin = reader.Margin
	}
	if isShortest || own.Wants == nil {
		own.Wants = t.causeOf(reader, reader.Threat)
	}
}

func (t *Topic) causeOf(reader *readers.Reader, kind hold.CauseKind) *hold.Cause {
	baseline, fate := t.Baseline, reader.Margin
	if reader.IsByLeast {
		baseline = t.LeastInherited(baseline)
	}
	if kind == hold.NearSizeLimit || kind == hold.MayBeNearSizeLimit {
		fate.Rule = retention.RuleSize
	}
	return &hold.Cause{Kind: kind, Group: reader.Group.Name, Partition: reader.Partition.ID, Fate: fate, Limit: *baseline.Limit(fate.Rule.Key())}
}

func (t *Topic) include(need *hold.Need, reader *readers.Reader) {
	id := reader.Partition.ID
	if commit, isReader := reader.Group.CommitIn(id); isReader {
		need.Floors[id] = min(need.Floors[id], commit)
	}
	if reader.Doubt != readers.NoDoubt {
		need.Evidence = need.Evidence.Lacking(hold.Gap{Kind: hold.ReaderInDoubt, Group: reader.Group.Name, Partition: id})
	}
	if reader.IsPlaced() {
		ageMs, followingBytes := reader.Behind(t.Scene.Peers.HasUnseenReplica(reader.Partition))
		need.AgeMs, need.Bytes = max(need.AgeMs, ageMs), max(need.Bytes, followingBytes)
	}
}
