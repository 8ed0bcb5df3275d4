package readers

import (
	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// Loss is one that still lacks its reason in words.
type Loss struct {
	model.Loss
	DeletedBy Deleter
	// IsFirstSight is true if the reader was lost when it was first seen.
	IsFirstSight bool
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
)

// findLoss returns what the log start has taken from the reader.
func (t *Topic) findLoss(r *Reader, past forecast.Progress, look forecast.Sighting, book LossBook) (loss Loss, isFound bool) {
	wasFollowed := !past.IsNew() && !past.RewoundBy(look.Commit)
	isAnothersDoing := func() bool { return r.startWasSetByHand() || t.wasReclaimedBehind(r, past) }
	switch {
	case r.IsLost:
		loss = t.newLoss(r, model.LossSeen, look.Position, look.Start)
		// Only a group that nobody watched or named may have been abandoned long ago.
		wasWatched := wasFollowed || look.Commit == forecast.NoCommit
		if !t.TopicRule.Names(r.Group.Name) && !t.Awaits(r.Group.Name) && book.isOld(loss.Loss, !wasWatched) {
			loss.Evidence = model.LossOld
		}
		loss.IsFirstSight = !wasWatched
	case wasFollowed && past.Commit != forecast.NoCommit && past.OvertakenUnseen(look, t.Scene.Rules.Interval) && !isAnothersDoing():
		loss = t.newLoss(r, model.LossInferred, max(past.Position, past.StartOffset), look.Start)
	default:
		return Loss{}, false
	}
	return loss, true
}

func (t *Topic) newLoss(r *Reader, evidence model.LossEvidence, fromOffset, toOffset int64) Loss {
	return Loss{DeletedBy: t.deleter(r), Loss: model.Loss{
		Name: r.Group.Name, TopicPartition: model.TopicPartition{Topic: t.Name, Partition: r.Partition.ID}, TopicID: t.Measured.ID,
		FromOffset: fromOffset, ToOffset: toOffset, Evidence: evidence, At: t.Scene.Now, UpdatedAt: t.Scene.Now,
	}}
}

// findSkip returns the reader's latest skip, while rewinding would still bring something back.
// A consumer resets only once its position is gone: after a loss, or when its commit has expired.
func (t *Topic) findSkip(r *Reader, past forecast.Progress, look forecast.Sighting, hasLost bool) *forecast.Skip {
	mayHaveReset := !past.IsNew() && past.Commit != forecast.NoCommit && (hasLost || past.Position < past.StartOffset || past.VanishedMs != 0)
	switch skip := past.Skip; {
	case mayHaveReset && past.JumpedBy(look):
		return &forecast.Skip{FromOffset: max(past.Position, look.Start), ToOffset: look.Position, AtMs: look.AtMs}
	case skip == nil || look.Position < skip.ToOffset || look.Start >= skip.ToOffset || t.Scene.SecondsSince(skip.AtMs) >= t.WarnBefore().Seconds():
		return nil
	}
	return past.Skip
}

// BeforeSkip returns the reader as it would stand if its skip were undone.
func (r *Reader) BeforeSkip() *Reader {
	return r.at(max(r.Progress.Skip.FromOffset, r.Partition.StartOffset))
}

func (r *Reader) at(position int64) *Reader {
	moved := *r
	moved.Position, moved.Place = position, r.Replica.Place(position)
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
	if !isKnown || !t.HasSettings() || r.Replica == nil || t.TopicRule.DeletesUnread() {
		return false
	}
	mayHaveTaken := func(limits retention.Limits) bool {
		return r.isAtSizeLimit(limits) || (limits.Ms >= 0 && t.Scene.NowMs-max(timestampMs, 0) > limits.Ms)
	}
	return !mayHaveTaken(past.Limits) && !mayHaveTaken(t.Settings.Limits())
}

// isAtSizeLimit tells the size rule's work from what is left, which is never less than the limit.
func (r *Reader) isAtSizeLimit(limits retention.Limits) bool {
	return limits.Bytes >= 0 && r.Replica.Log.SizeBytes() >= limits.Bytes
}

func (t *Topic) deleter(r *Reader) Deleter {
	switch limits := t.Settings.Limits(); {
	case !t.HasSettings() || r.Replica == nil:
		return ByUnknown
	case r.startWasSetByHand():
		return ByHand
	case r.isAtSizeLimit(limits):
		return BySize
	case limits.Ms >= 0:
		return ByTime
	}
	return ByHandOrOldLimit
}
