package policy

import (
	"cmp"
	"slices"
)

// replicaView joins a replica's files with the cluster's view of its partition.
type replicaView struct {
	*Replica
	dir *LogDir
	log Log
	// topic is nil for an orphan, which the cluster does not expect here, and while the cluster is silent.
	topic  *topicView
	orphan bool
	// stuck is true when the broker is not deleting what it should.
	stuck bool
	// readers include pins.
	readers []*readerView
	// settings is nil for a replica whose topic's settings are not known.
	settings *Settings
	flow     flow
	// backlogBytes is about what the replica has yet to copy from its leader.
	backlogBytes float64
	// growthBytesPerSecond is the inflow less what deletion and compaction take.
	growthBytesPerSecond Quantity[float64]
	nowMs                int64
}

// cautious forecasts the earliest that data can go: the latest burst goes on, or writes stop, whichever is worse.
func (r *replicaView) cautious(limits Retention) forecast {
	return r.forecast(limits, r.flow.peak, false)
}

// likely forecasts what happens if things go on as they are.
func (r *replicaView) likely(limits Retention) forecast {
	return r.forecast(limits, r.flow.steady, r.flow.continuous)
}

func (r *replicaView) forecast(limits Retention, inflow rate, writesGoOn bool) forecast {
	f := forecast{log: r.log, limits: limits, inflow: inflow, nowMs: r.nowMs, writesGoOn: writesGoOn, rollSeconds: forever, periodSeconds: forever}
	if inflow.Bytes == 0 {
		return f // a segment rolls only on an append
	}
	active := r.log.Segments[len(r.log.Segments)-1]
	openSeconds := 0.0
	if firstMs, ok := r.ActiveFirstTimestampMs.Get(); ok {
		openSeconds = secondsBetween(firstMs, max(active.LargestTimestampMs, r.nowMs))
	}
	rollAfterSeconds := float64(max(r.settings.SegmentMs, 1)) / 1000
	f.periodSeconds = min(f.secondsToWrite(max(r.settings.SegmentBytes, 1)), rollAfterSeconds)
	f.rollSeconds = min(f.secondsToWrite(r.settings.SegmentBytes-active.SizeBytes), max(0, rollAfterSeconds-openSeconds))
	return f
}

// deletable is what the broker's next check takes from this replica.
func (r *replicaView) deletable() []DeletionRule {
	if r.settings.Tiered() {
		// The limits also wait for an upload, which the files do not show.
		return Deletable(r.log, Retention{Ms: -1, Bytes: -1}, r.nowMs)
	}
	return Deletable(r.log, r.settings.DiskRetention(), r.nowMs)
}

// place locates an offset: exactly if the scan did, and else by its segment, erring towards more unread.
func (r *replicaView) place(offset int64) Place {
	if index, found := slices.BinarySearchFunc(r.Places, offset, func(place Place, offset int64) int {
		return cmp.Compare(place.Offset, offset)
	}); found {
		return r.Places[index]
	}
	place := Place{Offset: offset, NextOffset: offset}
	if index := r.segmentOf(offset); index < len(r.log.Segments) {
		place.UnreadBytes = sumBytes(r.log.Segments[index:])
		// The previous segment's newest record is about the oldest in this one.
		place.NextTimestampMs = Known(min(r.log.Segments[index].LargestTimestampMs, r.log.Segments[max(index-1, 0)].LargestTimestampMs))
	}
	return place
}

// segmentOf returns the index of the first segment with anything from offset on, or their number.
func (r *replicaView) segmentOf(offset int64) int {
	if offset >= r.log.EndOffset {
		return len(r.log.Segments)
	}
	index, found := slices.BinarySearchFunc(r.log.Segments, offset, func(segment Segment, offset int64) int {
		return cmp.Compare(segment.BaseOffset, offset)
	})
	if found {
		return index
	}
	return max(index-1, 0)
}

func (r *replicaView) inflowBytesPerSecond() Quantity[float64] {
	if !r.flow.measured {
		return Quantity[float64]{}
	}
	return Known(r.flow.steady.Bytes)
}

// plus adds two quantities; the sum is known only if both are.
func plus[T int64 | float64](a, b Quantity[T]) Quantity[T] {
	if a.certainty != known || b.certainty != known {
		return Quantity[T]{}
	}
	return Known(a.value + b.value)
}
