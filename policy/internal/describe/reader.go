package describe

import (
	"fmt"

	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const inflowUnmeasured = "the size limit depends on the inflow, which takes a second look to measure"

// reasons keeps each reader's reason once, as most are alike.
type reasons struct {
	known map[string]string
	text  []byte
	// last is the limit that was named last, as a topic's readers mostly share one.
	last struct {
		rule  retention.DeletionRule
		limit retention.Limit
		words string
	}
}

func (r *reasons) by(rule retention.DeletionRule, limit retention.Limit) string {
	if last := &r.last; last.words == "" || last.rule != rule || last.limit != limit {
		last.rule, last.limit, last.words = rule, limit, by(rule, limit)
	}
	return r.last.words
}

func (r *reasons) add(parts ...string) {
	for _, part := range parts {
		r.text = append(r.text, part...)
	}
}

// take returns all that was added.
func (r *reasons) take() string {
	reason, isKnown := r.known[string(r.text)]
	if !isKnown {
		reason = string(r.text)
		r.known[reason] = reason
	}
	r.text = r.text[:0]
	return reason
}

func (r *reasons) of(t *demand.Topic, o *readers.Outlook) string {
	switch {
	case o.Doubt != readers.NoDoubt:
		return doubt(t.Topic, o.Reader)
	case o.IsLost:
		return fmt.Sprintf("offsets %d to %d were deleted before it committed them%s", o.Progress.Position, o.Progress.StartOffset-1, remarks(t, o))
	case !o.IsForecast:
		return inflowUnmeasured
	case o.MayBeAtMarker && o.Row.State == report.StateUnknown:
		return "its one unread offset can go " + when(o, o.Loss.Seconds) + ", and may be a record or only the end of a transaction"
	}
	r.addStanding(o, t.Scene.NowMs)
	r.add("; ")
	if o.IsSizeUnmeasured {
		r.add(sizeUnmeasured(t, o))
	} else {
		r.addFuture(t, o)
	}
	r.add(remarks(t, o))
	return r.take()
}

func doubt(t *scene.Topic, r *readers.Reader) string {
	switch r.Doubt {
	case readers.ClusterSilent:
		return model.ClusterSilent
	case readers.CoordinatorSilent:
		return "the group's coordinator did not answer"
	case readers.CommitsRefused:
		return r.Group.Problem
	case readers.OffsetsUnknown:
		return r.Partition.Problem
	case readers.PastEnd:
		return fmt.Sprintf("its commit %d is past the log end %d: the topic was re-created or truncated, or the commit is wrong",
			r.Progress.Commit, r.LogEnd())
	case readers.SettingsUnknown:
		return "the topic's settings are not known: " + t.Problem
	case readers.ReplicaUnread:
		return "its replica is in none of the log dirs that could be read"
	case readers.Undated:
		if r.Replica != nil {
			return "its next record is only in remote storage, and the leader has not told its age; nothing is lost yet"
		}
		return "the leader has not told the age of its next record; nothing is lost yet"
	case readers.NoDoubt:
	}
	return ""
}

// addStanding reads like "keeping up, with 12MiB unread".
func (r *reasons) addStanding(o *readers.Outlook, nowMs int64) {
	pace := "its pace is not known yet"
	switch waitedSeconds := o.Progress.WaitedSeconds(nowMs); {
	case o.Row.Pace == report.PaceCaughtUp:
		r.add("caught up")
		return
	case o.Row.Pace == report.PaceKeepingUp:
		pace = "keeping up"
	case o.Row.Pace == report.PaceBehind:
		pace = "reading " + offsetRate(o.Row.OffsetsPerSecond.Or(0)) + " against an inflow of " + offsetRate(o.Timeline.Inflow().Steady.Offsets)
	case o.Row.Pace == report.PaceUnknown:
	case o.Group.Pin != nil:
		pace = "pinned"
	case waitedSeconds > 0:
		pace = "not seen to move for " + units.FormatSeconds(waitedSeconds)
	default:
		pace = "taken as stalled"
	}
	switch {
	case o.Row.UnreadBytes.IsUnknown():
		r.add(pace, ", with ", units.Plural(o.Row.UnreadOffsets.Or(0), "offset"), " unread")
	case !o.Row.Exact:
		r.add(pace, ", with at most ", units.FormatBytes(o.Place.UnreadBytes), " unread")
	default:
		r.add(pace, ", with ", units.FormatBytes(o.Place.UnreadBytes), " unread")
	}
}

func sizeUnmeasured(t *demand.Topic, o *readers.Outlook) string {
	why := "not all that it has unread was seen to arrive"
	if o.Timeline.SizeBytes().IsUnknown() {
		why = "the brokers tell no sizes"
	}
	return "how near it is to " + byRule(retention.RuleSize, t.Labelled(t.Settings)) + " is not known, as " + why
}

// when words a time that may only be a bound.
func when(o *readers.Outlook, seconds float64) string {
	switch {
	case o.Row.Exact:
		return inWords(seconds)
	case seconds <= 0:
		return "from now on"
	}
	return "in as little as " + units.FormatSeconds(seconds)
}

func (r *reasons) addFuture(t *demand.Topic, o *readers.Outlook) {
	seconds, isComing := o.Row.LossInSeconds.Get()
	switch {
	case !isComing && o.InForce.Rule == retention.RuleNone:
		r.add("nothing is due to go: ", whyNothingGoes(t.Settings, t.Settings.Limits()))
	case !isComing && o.InForce.Rule == retention.RuleCompaction:
		r.add("if it stops, a tombstone that it has not read can go ", when(o, o.InForce.Seconds), " by ", byRule(o.InForce.Rule, t.Settings))
	case o.Loss.Rule == retention.RuleCompaction && isComing:
		r.add("can miss a key's deletion ", when(o, seconds), ", as the cleaner removes tombstones by ", by(o.Loss.Rule, o.Loss.Limit))
	case !isComing && o.InForce.Rule == retention.RuleDeadline:
		r.add("if it stops, its next record can go ", when(o, o.InForce.Seconds), " by ", deleteBy(t.Deadline.DeleteBy))
	case !isComing:
		settings := t.Labelled(t.Settings)
		r.add("if it stops, its next record can go ", when(o, o.InForce.Seconds), " by ", r.by(o.InForce.Rule, *settings.Limit(o.InForce.Rule.Key())))
	default:
		r.addLoss(o, seconds)
	}
}

func (r *reasons) addLoss(o *readers.Outlook, seconds float64) {
	switch {
	case o.Loss.Rule == retention.RuleLogStart:
		r.add("this replica no longer has its next record, which a change of leader would lose")
	case o.Row.Exact:
		r.add("loses data ", when(o, seconds), " by ", r.by(o.Loss.Rule, o.Loss.Limit))
	default:
		r.add("can lose data ", when(o, seconds), " by ", r.by(o.Loss.Rule, o.Loss.Limit))
	}
	if o.Loss.IsGivenUp {
		r.add(", once the hold gives up on it")
	}
	if o.Loss.ShedFor != "" {
		r.add(", once the hold is shed to save ", o.Loss.ShedFor)
	}
}

func limitedBy(loss readers.Ending) string {
	switch {
	case loss.IsGivenUp:
		return "give_up_after"
	case loss.ShedFor != "":
		return "the space on " + loss.ShedFor
	}
	return by(loss.Rule, loss.Limit)
}

// remarks adds what is unusual about a reader to its reason.
func remarks(t *demand.Topic, o *readers.Outlook) (text string) {
	add := func(applies bool, remark string) {
		if applies {
			text += "; " + remark
		}
	}
	const uncommitted = "it has no commit in this partition, so it counts from the log "
	isFromStart, lags := o.Position <= o.Partition.StartOffset && !o.IsLost, o.Position < o.End
	add(o.IsOldLoss, "it was so when first seen, so the group may be abandoned")
	add(o.HasVanished && !o.Group.Kind.IsSource(), "Kafka no longer has this commit, so the last one seen counts")
	add(o.HasVanished && o.Group.Kind.IsSource(), "its source no longer has this position, so the last one seen counts")
	add(o.Progress.WaitingStart != nil && !o.IsLost, "the log start has passed its last saved position, which is a loss unless a newer one shows otherwise")
	add(!o.HasCommit() && isFromStart, uncommitted+"start")
	add(!o.HasCommit() && !isFromStart && !o.IsLost, uncommitted+"end when it was first seen")
	add(o.Group.HasLeft && lags, "none of its members reads this topic any more")
	add(!o.Row.Exact && lags && t.Scene.Peers.KnowBetter(o.Partition), "an agent on one of its brokers sees the segments, and has the last word")
	add(o.IsBystander, "no rule protects it, and only a hold for others keeps its data")
	add(lags && o.Group.IsProtected && t.Frozen != nil, "retaind is frozen for this topic")
	add(lags && !o.Group.IsProtected && t.Barred != model.NoBar, Bar(t.Topic, t.Barred))
	return text
}

func lossReason(t *demand.Topic, loss readers.Loss) string {
	deletedBy := "the cause is not known"
	switch loss.DeletedBy {
	case readers.ByHand:
		deletedBy = "somebody called DeleteRecords"
	case readers.BySize:
		deletedBy = byRule(retention.RuleSize, t.Settings)
	case readers.ByTime:
		deletedBy = byRule(retention.RuleTime, t.Settings)
	case readers.ByHandOrOldLimit:
		deletedBy = "DeleteRecords, a rescue, or a limit that has since been raised"
	case readers.ByDeadline:
		deletedBy = deleteBy(t.Deadline.DeleteBy)
	case readers.ByUnknown:
	}
	if loss.DeletedBy == readers.BySize || loss.DeletedBy == readers.ByTime {
		deletedBy += howHoldEnded(t)
	}
	const old = "its commit was already below the log start when first seen"
	switch {
	case loss.MayBeMarker:
		return "may have been skipped, or only the end of a transaction: it was the last offset, and the group never committed it"
	case loss.Evidence == model.LossSkipped && loss.ToOffset <= loss.StartOffset:
		return "may have been skipped: its commit and the log start both passed them between two looks: " + deletedBy
	case loss.Evidence == model.LossSkipped:
		return "may have been skipped: its commit jumped towards the log end, as with auto.offset.reset=latest. " +
			rewind(loss.Topic, loss.Name, loss.Kind, loss.Partition, max(loss.FromOffset, loss.StartOffset))
	case loss.Evidence == model.LossSeen && !loss.IsFirstSight:
		return "the log start passed its commit: " + deletedBy
	case loss.Evidence == model.LossInferred:
		return "the log start passed its last position, and its commit jumped further than its pace explains: " + deletedBy
	case loss.ToOffset-loss.FromOffset == 1:
		return old + "; a single offset may have been only a transaction marker"
	}
	return old
}

func howHoldEnded(t *demand.Topic) string {
	switch {
	case t.State == report.HoldReverted:
		return ", as somebody reverted the hold"
	case t.WasJustShed() && !t.IsRaised():
		return ", as the hold was shed"
	}
	return ""
}
