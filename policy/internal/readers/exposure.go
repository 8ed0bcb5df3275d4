package readers

import (
	"maps"
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

// Exposure is how a reader would stand under the baseline. It is zero where no hold is possible.
type Exposure struct {
	Margin forecast.Fate
	// Threat is [hold.ShortMargin] within the lead. A group with a claim can also be near the size limit, or behind a backfill.
	Threat hold.CauseKind
	// IsByLeast is true if Margin is that of an unseen replica, whose broker may inherit less than this one.
	IsByLeast bool
	// NeedsHold is true for a threat that a hold can answer. IsNearing is true a few cycles before a short margin.
	NeedsHold, IsNearing bool
	// IsDependent is true for an unprotected reader whose data only another's hold keeps. If that puts it
	// at risk, it is a bystander, which gets an incident before any lowering and delays a release once.
	IsDependent, IsBystander, IsUnwarned bool
}

func (t *Topic) expose(r *Reader, open []report.Incident) Exposure {
	isUnseen := t.Scene.Peers.HasUnseenReplica(r.Partition)
	baseline := r.Timeline.Cautious(t.Baseline.Limits())
	margin := baseline.Margin(r.Position)
	unshielded, _ := t.unshielded(r, baseline.Limits, margin)
	x, leadSeconds := Exposure{Margin: forecast.Sooner(margin, unshielded)}, t.Scene.LeadSeconds(baseline)
	if isUnseen || r.IsBounded() {
		least := r.Timeline.Cautious(t.LeastInherited(t.Baseline).Limits())
		if worst := least.WorstMargin(r.Place); worst.Seconds <= t.Scene.LeadSeconds(least) && worst.Seconds < x.Margin.Seconds {
			x.Margin, x.IsByLeast, leadSeconds = worst, true, t.Scene.LeadSeconds(least)
		}
	}
	x.IsNearing = x.Margin.Seconds <= leadSeconds+t.Scene.FreshSeconds()
	_, followingBytes := r.Behind(isUnseen)
	canRaiseSize := retention.Compare(t.Ceiling.RetentionBytes.Value, baseline.Limits.Bytes) > 0
	switch {
	case t.isSizeUnmeasured(r, baseline.Limits) && min(hoping(baseline).Margin(r.Position).Seconds, unshielded.Seconds) > leadSeconds:
		x.Threat, x.NeedsHold, x.IsNearing = hold.MayBeNearSizeLimit, canRaiseSize && !t.hasOnlyFreshLag(r), false
	case x.Margin.Seconds <= leadSeconds:
		x.Threat, x.NeedsHold = hold.ShortMargin, true
	case !r.Group.HasClaim() || r.Group.Pin != nil:
	case model.IsNearSizeLimit(followingBytes, baseline.Limits.Bytes):
		// A lull in the inflow makes any margin by size look long, and one batch can end it.
		x.Threat, x.NeedsHold = hold.NearSizeLimit, canRaiseSize
	case r.Timeline.TakesExpiredData(baseline, leadSeconds):
		x.Threat = hold.Backfill
	}

	x.IsDependent = x.NeedsHold && t.IsRaised() && !r.Group.IsProtected && !r.IsLost && r.Position < r.End
	if x.IsDependent {
		owed := r.owedPosition()
		isOwedLess := owed > r.Position && (owed >= r.End || baseline.Margin(owed).Seconds > t.Scene.LeadSeconds(baseline))
		x.IsBystander = !isOwedLess && t.pinnedSeconds(r) < t.WarnBefore().Seconds()
		x.IsUnwarned = x.IsBystander && !t.hasWarned(r.Group, open)
	}
	return x
}

// pinnedSeconds is how long a pin keeps the reader's data for everybody.
func (t *Topic) pinnedSeconds(r *Reader) (seconds float64) {
	for _, pin := range t.Pins {
		from, isNamed := pin.From[r.Partition.ID]
		if pin.UntilGroup == "" && (isNamed || pin.Earliest) && from <= r.Position {
			seconds = max(seconds, pin.Until.Sub(t.Scene.Now).Seconds())
		}
	}
	return seconds
}

// hasWarned is true once the group's incident has been open since an earlier cycle.
func (t *Topic) hasWarned(group *Group, open []report.Incident) bool {
	subject := report.Incident{Kind: report.IncidentAtRisk, Topic: t.Name, Group: group.Name}
	index, isOpen := slices.BinarySearchFunc(open, subject, report.CompareIncidents)
	return isOpen && t.Scene.Now.Sub(open[index].Since).Abs() >= t.Scene.Rules.Interval/2
}

// Endangered judges the topic's bounded partitions under limits.
func (t *Topic) Endangered(groups []*Group, limits retention.Limits) (found []report.Endangered) {
	for _, partition := range t.Partitions {
		bounded := t.Bounded[partition.ID]
		if bounded == nil {
			continue
		}
		for _, group := range groups {
			commit, isReader := group.CommitIn(partition.ID)
			if claim := t.ClaimOf(group.Name, partition.ID); commit == forecast.NoCommit && claim != forecast.NoCommit {
				commit, isReader = claim, true
			}
			position := max(commit, partition.StartOffset)
			if rule := t.threat(bounded, position, limits); isReader && rule != retention.RuleNone {
				found = append(found, report.Endangered{
					Name: group.Name, TopicPartition: model.TopicPartition{Topic: t.Name, Partition: partition.ID},
					Offset: position, UnreadOffsets: partition.HighWatermark - position, Rule: rule,
				})
			}
		}
	}
	return found
}

// threat is the rule that may take a record within the lead.
func (t *Topic) threat(timeline scene.Timeline, position int64, limits retention.Limits) retention.DeletionRule {
	cautious := timeline.Cautious(limits)
	margin := cautious.Margin(position)
	_, followingBytes := timeline.Behind(position, true)
	switch {
	case position >= cautious.Log.EndOffset:
	case margin.Seconds <= t.Scene.LeadSeconds(cautious):
		return margin.Rule
	case model.IsNearSizeLimit(followingBytes, limits.Bytes):
		return retention.RuleSize
	}
	return retention.RuleNone
}

// GroupsWith returns the groups with the commits that Kafka has forgotten and an agent still reports.
func (t *Topic) GroupsWith(claims []model.Claim) []*Group {
	groups := slices.Clone(t.Groups)
	for _, claim := range claims {
		index := slices.IndexFunc(groups, func(group *Group) bool { return group.Pin == nil && group.Name == claim.Group })
		if index < 0 {
			index, groups = len(groups), append(groups, &Group{Name: claim.Group, Kind: claim.Kind, listed: unlisted})
		}
		if commit, _ := groups[index].CommitIn(claim.Partition); commit == forecast.NoCommit {
			commits := map[int32]int64{}
			maps.Copy(commits, groups[index].Commits)
			commits[claim.Partition] = claim.Offset
			groups[index] = &Group{Name: claim.Group, Kind: claim.Kind, Commits: commits, listed: unlisted}
		}
	}
	return groups
}

// LossesIn returns what readers would lose if a partition's log start moved to offset.
func (t *Topic) LossesIn(partition int32, offset int64) []model.PreviewLoss {
	losses := []model.PreviewLoss{}
	for _, reader := range t.byPartition[partition] {
		if reader.Doubt == NoDoubt && reader.Position < offset {
			losses = append(losses, model.PreviewLoss{Name: reader.Group.Name, FromOffset: reader.Position, ToOffset: offset})
		}
	}
	return losses
}
