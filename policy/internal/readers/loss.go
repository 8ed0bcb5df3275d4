package readers

import (
	"time"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

// Loss is one that still lacks its reason in words.
type Loss struct {
	model.Loss
	Kind        model.ReaderKind
	DeletedBy   Deleter
	StartOffset int64
	// IsFirstSight is true if the reader was lost when it was first seen.
	IsFirstSight bool
	MayBeMarker  bool
}

// Deleter is the likely cause of a [Loss].
type Deleter uint8

// The causes of a loss.
const (
	ByUnknown Deleter = iota
	ByHand
	BySize
	ByTime
	ByHandOrOldLimit
	ByDeadline
)

// noteMisses adds what the reader has missed to the topic's losses. It returns the skip that is still news,
// and the offsets that went while it moved slowly, on which its next commit decides.
func (t *Topic) noteMisses(r *Reader, past forecast.Progress, look forecast.Sighting, book LossBook) (skip, suspected *forecast.Skip) {
	interval := t.Scene.Rules.Interval
	note := func(missed forecast.Skip, evidence model.LossEvidence) {
		t.Losses = append(t.Losses, t.newLoss(r, evidence, missed.FromOffset, missed.ToOffset))
	}
	if past.Skip != nil && t.isNews(past.Skip, look) {
		skip = past.Skip
	}
	switch {
	case past.Suspected == nil:
	case r.IsLost || past.KeepsItsPace(look):
		note(*past.Suspected, model.LossInferred)
	case look.Commit == past.Commit && past.Pace(look.AtMs, interval) == report.PaceBehind:
		suspected = past.Suspected
	default:
		skip = past.Suspected
		note(*skip, model.LossSkipped)
	}

	// Where a rule reclaims, the log start follows the commits closely.
	mayBeReclaimed := t.TopicRule.Reclaim != nil && !t.Expiry.HasTaken(r.Partition.ID)
	isSuspect := !r.IsLost && !mayBeReclaimed && t.wasOvertaken(r, past, look) && past.SeemsToHaveReset(look, interval)
	if isSuspect {
		suspected = &forecast.Skip{FromOffset: max(past.Position, past.StartOffset), ToOffset: look.Start, AtMs: look.AtMs}
	}
	if isSuspect && past.Position < past.StartOffset {
		note(*suspected, model.LossInferred) // it was lost already, so it has reset
		suspected = nil
	}
	if r.IsLost {
		loss := t.seenLoss(r, past, look, book)
		t.Losses, r.IsOldLoss = append(t.Losses, loss), loss.Evidence == model.LossOld
	}
	if found, isFound := t.findSkip(r, past, look, isSuspect); isFound {
		skip = new(found)
		note(found, model.LossSkipped)
	}
	return skip, suspected
}

// seenLoss is what the log start has surely taken from the reader.
func (t *Topic) seenLoss(r *Reader, past forecast.Progress, look forecast.Sighting, book LossBook) Loss {
	loss := t.newLoss(r, model.LossSeen, look.Position, look.Start)
	loss.IsFirstSight = look.Commit != forecast.NoCommit && (past.IsNew() || past.RewoundBy(look.Commit))
	// Only a group that nobody watched or named may have been abandoned long ago.
	if !t.TopicRule.Names(r.Group.Name) && !t.Awaits(r.Group.Name) && book.isOld(loss.Loss, loss.IsFirstSight) {
		loss.Evidence = model.LossOld
	}
	return loss
}

// wasOvertaken is true if retention has passed a reader's last position further than its pace explains.
func (t *Topic) wasOvertaken(r *Reader, past forecast.Progress, look forecast.Sighting) bool {
	if !past.IsFollowedBy(look) || !past.OvertakenUnseen(look, t.Scene.Rules.Interval) {
		return false
	}
	return t.Expiry.HasTaken(r.Partition.ID) || (!r.startWasSetByHand() && !t.wasReclaimedBehind(r, past))
}

func (t *Topic) newLoss(r *Reader, evidence model.LossEvidence, fromOffset, toOffset int64) Loss {
	return Loss{Kind: r.Group.Kind, DeletedBy: t.deleter(r), StartOffset: r.Partition.StartOffset, Loss: model.Loss{
		Name: r.Group.Name, TopicPartition: model.TopicPartition{Topic: t.Name, Partition: r.Partition.ID}, TopicID: t.Measured.ID,
		FromOffset: fromOffset, ToOffset: toOffset, Evidence: evidence, At: t.Scene.Now, UpdatedAt: t.Scene.Now,
	}}
}

// findSkip returns what the reader may have missed besides: records that it may have jumped over, and those that went as it moved.
// A consumer resets only once its position is gone: when it is overtaken, or when its commit has expired.
func (t *Topic) findSkip(r *Reader, past forecast.Progress, look forecast.Sighting, isSuspect bool) (skip forecast.Skip, isFound bool) {
	wasGone := past.Position < past.StartOffset || past.VanishedMs != 0 || wentWhileUnread(r, past, look)
	if !past.IsFollowedBy(look) || (!wasGone && !t.wasOvertaken(r, past, look)) {
		return skip, false
	}
	skip = forecast.Skip{FromOffset: max(past.Position, past.StartOffset), ToOffset: min(look.Start, look.Position), AtMs: look.AtMs}
	if isSuspect {
		skip.FromOffset = look.Start
	}
	if past.JumpedBy(look) && r.Group.Kind.MayJump() {
		skip.ToOffset = look.Position
	}
	return skip, skip.FromOffset < skip.ToOffset
}

// isNews is true until a skip is undone or warn_before is over. One that cannot be undone is told for an hour, as a loss is.
func (t *Topic) isNews(skip *forecast.Skip, look forecast.Sighting) bool {
	lasts := t.WarnBefore()
	if look.Start >= skip.ToOffset {
		lasts = min(lasts, time.Hour)
	}
	return look.Position >= skip.ToOffset && t.Scene.SecondsSince(skip.AtMs) < lasts.Seconds()
}

// CanUndoSkip is true while rewinding the reader would bring skipped records back.
func (r *Reader) CanUndoSkip() bool {
	return r.Doubt == NoDoubt && r.Progress.Skip != nil && r.Progress.Skip.ToOffset > r.Partition.StartOffset
}

// BeforeSkip returns the reader as it would stand if its skip were undone.
func (r *Reader) BeforeSkip() *Reader {
	return r.at(max(r.Progress.Skip.FromOffset, r.Partition.StartOffset))
}

func (r *Reader) at(position int64) *Reader {
	moved := *r
	moved.Timeline = r.topic.Timeline(r.Partition.ID, position)
	moved.Position, moved.Place = position, moved.Timeline.Place(position)
	return &moved
}

// startWasSetByHand is true when the log start lies inside a leader's segment,
// where only DeleteRecords puts it. Kafka Streams does that right behind its commit.
func (r *Reader) startWasSetByHand() bool {
	return r.Partition.Leads && r.Replica != nil && r.Partition.StartOffset > r.Replica.Segments[0].BaseOffset
}

// wasReclaimedBehind is true when no limit, at this look or the last, can have
// taken the reader's next record. Then DeleteRecords did, and a reclaim, which
// ends on a segment's boundary, follows the commits unless its rule says otherwise.
func (t *Topic) wasReclaimedBehind(r *Reader, past forecast.Progress) bool {
	timestampMs, isKnown := past.NextTimestampMs.Get()
	wasJustSeen := t.Scene.SecondsSince(past.SeenMs) <= t.Scene.FreshSeconds() // or there may have been other limits meanwhile
	if !isKnown || !wasJustSeen || !t.HasSettings() || r.Timeline == nil || t.TopicRule.DeletesUnread() {
		return false
	}
	mayHaveTaken := func(limits retention.Limits) bool {
		if r.IsBounded() && limits.Ms > 0 {
			limits.Ms -= int64(model.LeadShare * float64(limits.Ms)) // the broker has another clock
		}
		return r.isAtSizeLimit(limits) || (limits.Ms >= 0 && t.Scene.NowMs-max(timestampMs, 0) > limits.Ms)
	}
	// A hold that has just been written may have been away.
	isRewritten := t.IsOpen() && (t.Intent.ConfirmedAt.IsZero() || t.Scene.Now.Sub(t.Intent.ConfirmedAt).Seconds() <= t.Scene.FreshSeconds())
	if isRewritten && mayHaveTaken(t.LeastInherited(t.Baseline).Limits()) {
		return false
	}
	return !mayHaveTaken(past.Limits) && !mayHaveTaken(t.LeastInherited(t.Settings).Limits())
}

// isAtSizeLimit tells the size rule's work from what is left, which is never less than the limit.
func (r *Reader) isAtSizeLimit(limits retention.Limits) bool {
	return limits.Bytes >= 0 && r.Timeline.SizeBytes().Or(limits.Bytes) >= limits.Bytes
}

func (t *Topic) deleter(r *Reader) Deleter {
	switch limits := t.Settings.Limits(); {
	case !t.HasSettings() || r.Timeline == nil:
		return ByUnknown
	case t.Expiry.HasTaken(r.Partition.ID):
		return ByDeadline
	case r.startWasSetByHand():
		return ByHand
	case r.isAtSizeLimit(limits) && !r.Timeline.SizeBytes().IsUnknown():
		return BySize
	case limits.Ms >= 0 && t.Scene.NowMs-r.Progress.NextTimestampMs.Or(0) > limits.Ms:
		return ByTime
	}
	return ByHandOrOldLimit
}
