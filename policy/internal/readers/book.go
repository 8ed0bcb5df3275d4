package readers

import (
	"iter"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
)

// The book is bounded by dropping losses that are over: beyond usualLosses those that are stale, and beyond mostLosses any.
const (
	usualLosses, mostLosses = 10_000, 100_000
	staleAfter              = 7 * 24 * time.Hour
)

// LossBook has each lost or skipped offset once, oldest first.
type LossBook struct {
	losses []model.Loss
	// latest is the index of each reader's last entry, and earlier links an entry to the one before it. Both count from 1.
	latest  map[lossOwner]int
	earlier []int
}

type lossOwner struct {
	group string
	model.TopicPartition
	topicID string
}

func ownerOf(loss *model.Loss) lossOwner {
	return lossOwner{loss.Name, loss.TopicPartition, loss.TopicID}
}

func isSkip(loss *model.Loss) bool { return loss.Evidence == model.LossSkipped }

// OpenLossBook joins this agent's past losses with what other agents have seen of its partitions.
func OpenLossBook(s *scene.Scene, past []model.Loss) LossBook {
	b := LossBook{losses: make([]model.Loss, 0, len(past)), latest: make(map[lossOwner]int, len(past))}
	for _, loss := range past {
		b.add(loss)
	}
	for _, loss := range s.SharedLosses {
		if topic := s.Topic(loss.Topic); topic != nil && topic.Timeline(loss.Partition, loss.ToOffset) != nil {
			b.add(loss)
		}
	}
	return b
}

// overlapping yields the reader's entries that share an offset with a loss.
func (b *LossBook) overlapping(loss *model.Loss) iter.Seq[*model.Loss] {
	return func(yield func(*model.Loss) bool) {
		for number := b.latest[ownerOf(loss)]; number > 0; number = b.earlier[number-1] {
			entry := &b.losses[number-1]
			if max(entry.FromOffset, loss.FromOffset) < min(entry.ToOffset, loss.ToOffset) && !yield(entry) {
				return
			}
		}
	}
}

// isOld tells how the book has the range, if it has it.
func (b *LossBook) isOld(loss model.Loss, otherwise bool) bool {
	for entry := range b.overlapping(&loss) {
		if !isSkip(entry) {
			return entry.Evidence == model.LossOld
		}
	}
	return otherwise
}

// add joins a range with those of its kind that it overlaps. Where a loss and a skip overlap, the loss counts.
func (b *LossBook) add(loss model.Loss) {
	into := &loss
	var heads []model.Loss
	cut := func(skip, lost *model.Loss) {
		if head := *skip; head.FromOffset < lost.FromOffset {
			head.ToOffset = lost.FromOffset
			heads = append(heads, head)
		}
		skip.FromOffset = min(lost.ToOffset, skip.ToOffset)
	}
	for entry := range b.overlapping(&loss) {
		switch {
		case isSkip(entry) == isSkip(into):
			*entry = joined(*entry, *into)
			if into != &loss {
				into.ToOffset = into.FromOffset
			}
			into = entry
		case isSkip(entry):
			cut(entry, into)
		default:
			cut(into, entry)
		}
	}
	if into == &loss && loss.FromOffset < loss.ToOffset {
		b.losses, b.earlier = append(b.losses, loss), append(b.earlier, b.latest[ownerOf(&loss)])
		b.latest[ownerOf(&loss)] = len(b.losses)
	}
	for _, head := range heads {
		b.add(head)
	}
}

func joined(entry, loss model.Loss) model.Loss {
	if entry.Evidence == model.LossOld && loss.Evidence != model.LossOld {
		entry.Evidence, entry.Reason, entry.UpdatedAt = loss.Evidence, loss.Reason, loss.UpdatedAt
	}
	if loss.ToOffset > entry.ToOffset {
		entry.ToOffset, entry.UpdatedAt = loss.ToOffset, loss.UpdatedAt
	}
	entry.FromOffset = min(entry.FromOffset, loss.FromOffset)
	return entry
}

// Close adds what one look has found and returns all entries. The book is of no use afterwards.
func (b *LossBook) Close(found []model.Loss, now time.Time) []model.Loss {
	for _, loss := range found {
		b.add(loss)
	}
	losses := slices.DeleteFunc(b.losses, func(loss model.Loss) bool { return loss.FromOffset >= loss.ToOffset })
	if len(losses) <= usualLosses {
		return losses
	}
	// One that goes on would only be found again, as if it were new.
	goesOn := make(map[lossOwner]bool, len(found))
	for index := range found {
		goesOn[ownerOf(&found[index])] = true
	}
	left := len(losses)
	return slices.DeleteFunc(losses, func(loss model.Loss) bool {
		isStale := loss.Evidence == model.LossOld || now.Sub(loss.UpdatedAt) > staleAfter
		if goesOn[ownerOf(&loss)] || left <= usualLosses || (left <= mostLosses && !isStale) {
			return false
		}
		left--
		return true
	})
}
