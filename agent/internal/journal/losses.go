package journal

import (
	"slices"
	"sort"

	"github.com/retaind/retaind/policy/model"
)

// LossSet has each lost or skipped offset of a reader once. The zero value is empty.
type LossSet struct {
	// losses are in the order of their arrival. One that a neighbour has absorbed is nil.
	losses []*model.Loss
	// byOwner has indexes into losses, by rising offset.
	byOwner map[lossOwner][]int
}

type lossOwner struct {
	group string
	model.TopicPartition
	topicID string
	isSkip  bool
}

func ownerOf(loss model.Loss) lossOwner {
	return lossOwner{loss.Name, loss.TopicPartition, loss.TopicID, loss.Evidence == model.LossSkipped}
}

// overlapping returns the owner's indexes, and the span of those that share an offset with the loss.
func (s *LossSet) overlapping(loss model.Loss) (indexes []int, first, end int) {
	indexes = s.byOwner[ownerOf(loss)]
	first = sort.Search(len(indexes), func(at int) bool { return s.losses[indexes[at]].ToOffset > loss.FromOffset })
	end = first
	for end < len(indexes) && s.losses[indexes[end]].FromOffset < loss.ToOffset {
		end++
	}
	return indexes, first, end
}

// Add joins the loss with those that it overlaps, and reports whether there was none.
func (s *LossSet) Add(loss model.Loss) (isNew bool) {
	if s.byOwner == nil {
		s.byOwner = map[lossOwner][]int{}
	}
	indexes, first, end := s.overlapping(loss)
	place := len(s.losses)
	for _, index := range indexes[first:end] {
		loss, place = joined(*s.losses[index], loss), min(place, index)
		s.losses[index] = nil
	}
	if first == end {
		s.losses = append(s.losses, nil)
	}
	s.losses[place], s.byOwner[ownerOf(loss)] = &loss, slices.Replace(indexes, first, end, place)
	return first == end
}

// Covers reports whether one of its ranges has all of the loss's offsets.
func (s *LossSet) Covers(loss model.Loss) bool {
	indexes, first, end := s.overlapping(loss)
	if end != first+1 {
		return false
	}
	known := s.losses[indexes[first]]
	return known.FromOffset <= loss.FromOffset && loss.ToOffset <= known.ToOffset
}

// OldestFirst returns the losses by when they were first seen.
func (s *LossSet) OldestFirst() []model.Loss {
	live := slices.DeleteFunc(slices.Clone(s.losses), func(loss *model.Loss) bool { return loss == nil })
	slices.SortStableFunc(live, func(a, b *model.Loss) int { return a.At.Compare(b.At) })
	losses := slices.Grow([]model.Loss(nil), len(live))
	for _, loss := range live {
		losses = append(losses, *loss)
	}
	return losses
}

// joined has the words of the range that starts first, since a skip's command
// rewinds to there. Of an old loss it has them only if both are old.
func joined(earlier, later model.Loss) model.Loss {
	whole := later
	isOld, wasOld := later.Evidence == model.LossOld, earlier.Evidence == model.LossOld
	if (isOld && !wasOld) || (isOld == wasOld && earlier.FromOffset < later.FromOffset) {
		whole = earlier
	}
	whole.FromOffset, whole.ToOffset = min(earlier.FromOffset, later.FromOffset), max(earlier.ToOffset, later.ToOffset)
	whole.At, whole.UpdatedAt = later.At, later.UpdatedAt
	if earlier.At.Before(later.At) {
		whole.At = earlier.At
	}
	if earlier.UpdatedAt.After(later.UpdatedAt) {
		whole.UpdatedAt = earlier.UpdatedAt
	}
	return whole
}

func lossEntry(loss *model.Loss, clusterID string) Entry {
	kind := KindLoss
	if loss.Evidence == model.LossSkipped {
		kind = KindSkip
	}
	return Entry{At: loss.At, Kind: kind, ClusterID: clusterID, Topic: loss.Topic, Group: loss.Name, Reason: loss.Reason, Loss: loss}
}

// collection gathers entries, with each loss once: at its full extent, and where it first came up.
type collection struct {
	entries []Entry
	losses  LossSet
}

func (c *collection) add(entries ...Entry) {
	for _, entry := range entries {
		if entry.Loss == nil || c.losses.Add(*entry.Loss) {
			c.entries = append(c.entries, entry)
		}
	}
}

func (c *collection) list() []Entry {
	entries, losses := make([]Entry, 0, len(c.entries)), c.losses.losses
	for _, entry := range c.entries {
		if entry.Loss == nil {
			entries = append(entries, entry)
			continue
		}
		if losses[0] != nil {
			entries = append(entries, lossEntry(losses[0], entry.ClusterID))
		}
		losses = losses[1:]
	}
	return entries
}

// WithLosses adds a cluster's losses to the entries, or extends those that are there.
func WithLosses(entries []Entry, losses []model.Loss, clusterID string) []Entry {
	var all collection
	all.add(entries...)
	for index := range losses {
		all.add(lossEntry(&losses[index], clusterID))
	}
	return all.list()
}

// changedLosses returns the entries for losses that are new or have grown.
func changedLosses(before, after []model.Loss) (entries []Entry) {
	// Mostly nothing has changed, or only at the end.
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		before, after = before[1:], after[1:]
	}
	var known LossSet
	for _, loss := range before {
		known.Add(loss)
	}
	for _, loss := range after {
		if known.isNews(loss) {
			entries = append(entries, lossEntry(new(loss), ""))
		}
	}
	return entries
}

func (s *LossSet) isNews(loss model.Loss) bool {
	indexes, first, end := s.overlapping(loss)
	if loss.Evidence == model.LossOld {
		// A group that was long lost when first seen is reported once, however far the log moves on.
		return first == end
	}
	return !s.Covers(loss) || s.losses[indexes[first]].Evidence == model.LossOld
}

// Bundles puts together a group's losses on a topic, and likewise its skips,
// where the last of them was. Any other entry is a bundle of its own.
func Bundles(entries []Entry) [][]Entry {
	type subject struct{ kind, clusterID, topic, group string }
	var bundles [][]Entry
	places := map[subject]int{}
	for _, entry := range slices.Backward(entries) {
		of := subject{entry.Kind, entry.ClusterID, entry.Topic, entry.Group}
		if place, isOpen := places[of]; isOpen && entry.Loss != nil {
			bundles[place] = append(bundles[place], entry)
			continue
		}
		if entry.Loss != nil {
			places[of] = len(bundles)
		}
		bundles = append(bundles, []Entry{entry})
	}
	slices.Reverse(bundles)
	for _, bundle := range bundles {
		slices.Reverse(bundle)
	}
	return bundles
}
