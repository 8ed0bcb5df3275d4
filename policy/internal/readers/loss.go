package readers

import (
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// maxLosses bounds the memory and the report.
const maxLosses = 10_000

// Loss is one that still lacks its reason in words.
type Loss struct {
	model.Loss
	DeletedBy Deleter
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
func (t *Topic) findLoss(r *Reader, past forecast.Progress, look forecast.Sighting) (loss Loss, isFound bool) {
	wasFollowed := !past.IsNew() && past.Commit != forecast.NoCommit && !past.RewoundBy(look.Commit)
	evidence, fromOffset := model.LossOld, look.Position
	switch {
	case r.IsLost && wasFollowed:
		evidence = model.LossSeen
	case r.IsLost:
	case wasFollowed && past.OvertakenUnseen(look, t.Scene.Rules.Interval) && !r.startWasSetByHand() && !t.wasReclaimedBehind(r, past):
		evidence, fromOffset = model.LossInferred, max(past.Position, past.StartOffset)
	default:
		return Loss{}, false
	}
	return Loss{DeletedBy: t.deleter(r), Loss: model.Loss{
		Name: r.Group.Name, TopicPartition: model.TopicPartition{Topic: t.Name, Partition: r.Partition.ID}, TopicID: t.Measured.ID,
		FromOffset: fromOffset, ToOffset: look.Start, Evidence: evidence, At: t.Scene.Now, UpdatedAt: t.Scene.Now,
	}}, true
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

// LossBook is the past losses, oldest first, and finds each reader's latest.
type LossBook struct {
	losses []model.Loss
	latest map[lossOwner]int
}

type lossOwner struct {
	group string
	model.TopicPartition
	topicID string
}

func ownerOf(loss model.Loss) lossOwner {
	return lossOwner{loss.Name, loss.TopicPartition, loss.TopicID}
}

// OpenLossBook never changes past.
func OpenLossBook(past []model.Loss) LossBook {
	book := LossBook{losses: past, latest: make(map[lossOwner]int, len(past))}
	for index, loss := range past {
		book.latest[ownerOf(loss)] = index
	}
	return book
}

// continuedBy finds the reader's latest loss, if the new one overlaps it.
func (b LossBook) continuedBy(loss model.Loss) (index int, isFound bool) {
	index, isFound = b.latest[ownerOf(loss)]
	return index, isFound && b.losses[index].FromOffset <= loss.FromOffset && loss.FromOffset < b.losses[index].ToOffset
}

func (b LossBook) evidenceOf(loss model.Loss) model.LossEvidence {
	if index, isContinued := b.continuedBy(loss); isContinued {
		return b.losses[index].Evidence
	}
	return loss.Evidence
}

// With returns the losses after one look's. Beyond the limit it drops the oldest, those that never paged first.
func (b LossBook) With(found []model.Loss) []model.Loss {
	losses := slices.Clone(b.losses)
	for _, loss := range found {
		switch index, isContinued := b.continuedBy(loss); {
		case !isContinued:
			losses = append(losses, loss)
		case loss.ToOffset > losses[index].ToOffset:
			losses[index].ToOffset, losses[index].UpdatedAt = loss.ToOffset, loss.At
		}
	}
	excess := len(losses) - maxLosses
	losses = slices.DeleteFunc(losses, func(loss model.Loss) bool {
		if excess <= 0 || loss.Evidence != model.LossOld {
			return false
		}
		excess--
		return true
	})
	return losses[max(excess, 0):]
}
