package report

import (
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// LossRollup is the whole of what one reader lost, or may have skipped, in one topic. The latest range stands for it.
type LossRollup struct {
	model.Loss
	// Offsets, Ranges and Partitions count them all, and Since is when the first was seen.
	Offsets            int64
	Ranges, Partitions int
	Since              time.Time
}

// RollUpLosses joins each reader's ranges in a topic, the latest first. Old ones stay apart, as their time is not known.
func RollUpLosses(losses []model.Loss) []LossRollup {
	type key struct {
		name, topic string
		isOld       bool
	}
	type place struct {
		index     int
		partition int32
	}
	var rollups []LossRollup
	indexes, counted := map[key]int{}, map[place]bool{}
	for _, loss := range losses {
		of := key{loss.Name, loss.Topic, loss.Evidence == model.LossOld}
		index, seen := indexes[of]
		if !seen {
			index = len(rollups)
			indexes[of] = index
			rollups = append(rollups, LossRollup{Loss: loss, Since: loss.At})
		}
		rollups[index].add(loss)
		if !counted[place{index, loss.Partition}] {
			counted[place{index, loss.Partition}] = true
			rollups[index].Partitions++
		}
	}
	slices.SortStableFunc(rollups, func(a, b LossRollup) int { return b.UpdatedAt.Compare(a.UpdatedAt) })
	return rollups
}

func (r *LossRollup) add(loss model.Loss) {
	r.Offsets += loss.ToOffset - loss.FromOffset
	r.Ranges++
	if loss.UpdatedAt.After(r.UpdatedAt) {
		r.Loss = loss
	}
	if loss.At.Before(r.Since) {
		r.Since = loss.At
	}
}

// LossesAfter returns those that are known to have grown after a moment.
func LossesAfter(losses []model.Loss, moment time.Time) []model.Loss {
	return only(losses, func(loss model.Loss) bool { return loss.Evidence != model.LossOld && loss.UpdatedAt.After(moment) })
}

// Amount reads like "5 offsets (10-14)", and has no range if there are several.
func (r LossRollup) Amount() string {
	if r.Ranges == 1 {
		return units.CountedOffsets(r.FromOffset, r.ToOffset)
	}
	return units.Plural(r.Offsets, "offset")
}

// Elsewhere goes on from the partition's name, as in " and 7 more partitions".
func (r LossRollup) Elsewhere() string { return andMorePartitions(r.Partitions - 1) }

func andMorePartitions(count int) string {
	if count == 0 {
		return ""
	}
	return " and " + units.Plural(count, "more partition")
}

// When is a moment, or two if it went on.
func (r LossRollup) When() string {
	first, last := units.Moment(r.Since), units.Moment(r.UpdatedAt)
	if first == last {
		return "at " + last
	}
	return "from " + first + " to " + last
}

// LostPins are the pins' readers of a topic whose data is gone in part, so that no hold can be said to protect them.
func (r Report) LostPins(topic string) []Rollup {
	var lost []Reader
	for _, pin := range r.Pins {
		if pin.Topic != topic {
			continue
		}
		name := pin.ReaderName()
		for index := range r.Readers {
			if reader := &r.Readers[index]; reader.State == StateLost && reader.Topic == topic && reader.Name == name {
				lost = append(lost, *reader)
			}
		}
	}
	return RollUp(lost)
}

// Elsewhere goes on from the worst partition's name, and counts the others in its state.
func (r Rollup) Elsewhere() string { return andMorePartitions(r.Alike() - 1) }

// only never returns nil, which would be null in JSON.
func only[T any](items []T, isWanted func(T) bool) []T {
	wanted := []T{}
	for _, item := range items {
		if isWanted(item) {
			wanted = append(wanted, item)
		}
	}
	return wanted
}
