package demand

import (
	"cmp"
	"slices"

	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
)

// withPeers is the demand of the whole cluster. Any fresh verdict is enough to
// raise. Lowering takes one from every replica's agent, and an agent for every partition.
func (t *Topic) withPeers() *hold.Demand {
	all := new(*t.Own)
	current, latest := map[model.AgentID]*model.Verdict{}, map[model.AgentID]*model.Verdict{}
	for _, verdict := range t.FreshVerdicts() {
		merge(all, verdict)
		if !verdict.From.Witnessed && t.Scene.Enforcing {
			continue
		}
		latest[verdict.From.ID] = verdict.Verdict
		if verdict.Generation == t.Intent.Generation {
			current[verdict.From.ID] = verdict.Verdict
			t.checkFloors(all, verdict.Verdict)
		}
	}
	all.IsClear = all.Wants == nil && all.Lingers == nil && all.Protected.Evidence.And(t.allJudged(latest)).IsComplete()
	judged := t.allJudged(current)
	all.Protected.Evidence, all.Everyone.Evidence = all.Protected.Evidence.And(judged), all.Everyone.Evidence.And(judged)
	return all
}

// merge is where the ledger's sentences become values.
func merge(all *hold.Demand, verdict scene.Verdict) {
	quoted := func(quote string) *hold.Cause {
		if quote == "" {
			return nil
		}
		return &hold.Cause{Kind: hold.Reported, Agent: verdict.From.ID, Quote: quote}
	}
	all.Wants = cmp.Or(all.Wants, quoted(verdict.Wants))
	all.Lingers = cmp.Or(all.Lingers, quoted(verdict.Lingers))
	all.Bystander = cmp.Or(all.Bystander, quoted(verdict.Bystander))
	all.LeadSeconds = max(all.LeadSeconds, verdict.LeadSeconds)
	all.BackDated = all.BackDated || verdict.BackDated
	all.Nearing = all.Nearing || verdict.Nearing
	all.Unwarned = all.Unwarned || verdict.Unwarned
	mergeNeed(&all.Protected, verdict.Protected, verdict.From)
	mergeNeed(&all.Everyone, verdict.All, verdict.From)
	if verdict.AsksForHold() {
		all.Claims = hold.WithClaims(all.Claims, verdict.Claims)
	}
}

// mergeNeed adds another agent's need, as it may have grown since its report.
func mergeNeed(need *hold.Need, other model.Need, from *model.AgentReport) {
	if other.Unknown != "" {
		need.Evidence = need.Evidence.Lacking(hold.Gap{Kind: hold.PeerLacks, Agent: from.ID, Quote: other.Unknown})
	}
	need.AgeMs = max(need.AgeMs, other.AgeMs+from.Age.Milliseconds())
	need.Bytes = max(need.Bytes, other.Bytes+int64(other.BytesPerSecond*from.Age.Seconds()))
	need.BytesPerSecond = max(need.BytesPerSecond, other.BytesPerSecond)
}

// checkFloors compares a verdict with the commits of this snapshot, which are newer.
func (t *Topic) checkFloors(all *hold.Demand, verdict *model.Verdict) {
	for _, group := range t.Readers.Groups {
		wentBack := hold.Gap{Kind: hold.GroupWentBack, Group: group.Name}
		if isBelow(group, verdict.All.Floors) {
			all.Everyone.Evidence, all.Unwarned = all.Everyone.Evidence.Lacking(wentBack), true
		}
		if group.IsProtected && !slices.Contains(verdict.Excused, group.Name) && isBelow(group, verdict.Protected.Floors) {
			all.Protected.Evidence, all.Unwarned = all.Protected.Evidence.Lacking(wentBack), true
		}
	}
}

func isBelow(group *readers.Group, floors map[int32]int64) bool {
	for partition, floor := range floors {
		if commit, isReader := group.CommitIn(partition); isReader && commit < floor {
			return true
		}
	}
	return false
}

// allJudged is whether the verdicts cover every replica that has a sidecar, and every partition.
func (t *Topic) allJudged(verdicts map[model.AgentID]*model.Verdict) hold.Evidence {
	for _, partition := range t.Partitions {
		for _, id := range partition.Replicas {
			if sidecar := model.AgentID(id); t.Scene.Peers.Fresh[sidecar] != nil && !verdicts[sidecar].Covers(partition.ID) {
				return hold.Complete().Lacking(hold.Gap{Kind: hold.VerdictMissing, Agent: sidecar, Partition: partition.ID})
			}
		}
		_, isCovered := t.Own.Everyone.Floors[partition.ID]
		for _, verdict := range verdicts {
			isCovered = isCovered || verdict.Covers(partition.ID)
		}
		if !isCovered {
			return hold.Complete().Lacking(hold.Gap{Kind: hold.NoAgent, Partition: partition.ID})
		}
	}
	return hold.Complete()
}
