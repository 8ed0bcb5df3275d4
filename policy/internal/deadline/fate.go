package deadline

import (
	"slices"

	"github.com/retaind/retaind/policy/units"
)

// MarginSeconds is the least time until the deadline takes the record at an offset. stampedMs is not after its timestamp.
func (t *Topic) MarginSeconds(partition int32, offset int64, stampedMs units.Quantity[int64]) float64 {
	l, isFound := t.memory.find(partition)
	switch {
	case !isFound:
		return t.secondsLeft(stampedMs.Or(t.NowMs))
	case offset >= l.EndOffset:
		return t.secondsLeft(t.NowMs)
	case offset < l.Past.DueOffset:
		return 0
	}
	// Only a prefix goes, so it lasts at least as long as the first record.
	firstMs, _ := l.oldestMs()
	arrivedMs := l.arrivedByMs(offset)
	return t.secondsLeft(min(arrivedMs, max(stampedMs.Or(arrivedMs), firstMs)))
}

// FirstGoesSeconds is the least time until the deadline takes any record of the partition.
func (t *Topic) FirstGoesSeconds(partition int32) float64 {
	l, isFound := t.memory.find(partition)
	if !isFound {
		return 0
	}
	firstMs, _ := l.oldestMs()
	return t.secondsLeft(firstMs)
}

// ArrivalBefore dates a record by its arrival, and returns false unless that was well before stampedMs.
func (t *Topic) ArrivalBefore(partition int32, offset, stampedMs int64) (afterMs int64, isBefore bool) {
	l, isFound := t.memory.find(partition)
	if !isFound {
		return 0, false
	}
	byMs := l.arrivedByMs(offset)
	return byMs - t.StepMs, stampedMs > byMs+t.StepMs
}

// milestone says that the records up to some offsets ahead of a reader go within some seconds.
type milestone struct{ offsets, seconds float64 }

// course is the way ahead of a reader, to the log end.
type course []milestone

// courseFrom fills way, which is empty.
func (t *Topic) courseFrom(way course, partition int32, position int64, marginSeconds float64) course {
	l, isFound := t.memory.find(partition)
	if !isFound {
		return append(way, milestone{0, marginSeconds})
	}
	way = append(way, milestone{float64(max(0, l.EndOffset-position)), t.secondsLeft(t.NowMs)})
	for each := range l.Past.Arrivals.newestFirst {
		if each.endOffset <= position {
			break
		}
		way = append(way, milestone{float64(each.endOffset - position), max(marginSeconds, t.secondsLeft(min(each.byMs, t.NowMs)))})
	}
	way = append(way, milestone{0, marginSeconds})
	slices.Reverse(way)
	return way
}

// LossSeconds is when the deadline overtakes a reader that goes on at its pace, or forever. Rates are in offsets a second.
func (t *Topic) LossSeconds(partition int32, position int64, marginSeconds, trailingOffsets, pace, inflow float64) float64 {
	var last milestone
	var spareSeconds float64
	for index, next := range t.courseFrom(make(course, 0, steps), partition, position, marginSeconds) {
		spare := next.seconds - (next.offsets+trailingOffsets)/pace
		switch {
		case spare >= 0:
			last, spareSeconds = next, spare
		case index == 0:
			return marginSeconds
		default:
			return last.seconds + (next.seconds-last.seconds)*spareSeconds/(spareSeconds-spare)
		}
	}
	if pace >= inflow {
		return units.Forever
	}
	return last.seconds + spareSeconds*pace/(inflow-pace)
}

// NeededPace is the least at which a reader loses nothing of what is there.
func (t *Topic) NeededPace(partition int32, position int64, marginSeconds float64) (offsetsPerSecond float64) {
	if marginSeconds <= 0 {
		return units.Forever
	}
	for _, next := range t.courseFrom(nil, partition, position, marginSeconds) {
		offsetsPerSecond = max(offsetsPerSecond, next.offsets/next.seconds)
	}
	return offsetsPerSecond
}
