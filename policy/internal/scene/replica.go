package scene

import (
	"cmp"
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Replica joins a replica's files with the cluster's view of its partition.
type Replica struct {
	*model.Replica
	Dir *model.LogDir
	Log retention.Log
	// Owner is nil for an orphan, which the cluster does not expect here, and for an unknown topic while it is silent.
	Owner    *Topic
	IsOrphan bool
	// Stuck is its data that should have gone. IsStuck is true when the broker frees nothing of it.
	Stuck   []Stuck
	IsStuck bool
	Flow    forecast.Flow
	// BacklogBytes is about what the replica has yet to copy from its leader.
	BacklogBytes float64
	// GrowthBytesPerSecond is the inflow less what deletion and compaction take.
	GrowthBytesPerSecond units.Quantity[float64]
	nowMs                int64
}

func (s *Scene) addReplica(dir *model.LogDir, files *model.Replica) {
	if files.Problem != "" || len(files.Segments) == 0 {
		return
	}
	r := &Replica{Replica: files, Dir: dir, nowMs: s.NowMs}
	r.Log = retention.Log{Segments: r.Segments, StartOffset: r.Segments[0].BaseOffset, HighWatermark: r.EndOffset, EndOffset: r.EndOffset}
	s.Replicas = append(s.Replicas, r)

	topic := s.topics[r.Topic]
	if topic == nil || !topic.expects(files) {
		// The leftover of a deleted or moved topic neither grows nor shrinks.
		r.Flow.Measured, r.IsOrphan = !s.IsSilent(), !s.IsSilent()
		return
	}
	r.Owner = topic
	leaderEnd := r.EndOffset
	if partition, ok := topic.Partition(r.Partition); ok && partition.Problem == "" {
		leaderEnd = partition.HighWatermark
		r.Log.StartOffset = max(r.Log.StartOffset, partition.StartOffset)
		r.Log.HighWatermark = min(partition.HighWatermark, r.EndOffset)
	}
	r.measureInflow(leaderEnd)
	if r.Future {
		return
	}
	if topic.Replicas == nil {
		topic.Replicas = make(map[int32]*Replica, len(topic.past.Inflows))
	}
	topic.Replicas[r.Partition] = r
}

func (t *Topic) expects(replica *model.Replica) bool {
	partition, isListed := t.Partition(replica.Partition)
	return model.SameTopic(t.ID, replica.TopicID) && (partition.Local || !isListed)
}

func (r *Replica) measureInflow(leaderEnd int64) {
	topic, oldest := r.Owner, r.Segments[0]
	if topic.Scene.Offline {
		history := forecast.HistoryRate(r.Log, oldest.LargestTimestampMs, r.nowMs)
		r.Flow = forecast.Flow{Measured: true, Steady: history, Peak: history}
		return
	}
	past, next := topic.past.Inflows, &topic.Measured.Inflows
	if r.Future {
		past, next = topic.past.FutureInflows, &topic.Measured.FutureInflows
	}
	before, _ := past.Get(r.Partition)
	inflow := before.Observe(r.Log, leaderEnd, r.nowMs, topic.Scene.Rules.Interval)
	next.Put(r.Partition, inflow, len(past))
	// A log that was copied has young files, and one that was backfilled old records.
	history := forecast.HistoryRate(r.Log, oldest.ModifiedMs, r.nowMs)
	if history.Bytes > 0 && oldest.LargestTimestampMs < oldest.ModifiedMs {
		history = forecast.HistoryRate(r.Log, oldest.LargestTimestampMs, r.nowMs)
	}
	r.Flow = inflow.Flow(history)
	r.BacklogBytes = float64(inflow.Behind) * r.Log.BytesPerOffset()
	if inflow.WatchedSeconds > 0 {
		r.GrowthBytesPerSecond = units.Known(inflow.NetBytesPerSecond)
	}
}

// HasSettings is true if the replica's topic is known, and so are its settings.
func (r *Replica) HasSettings() bool { return r.Owner != nil && r.Owner.HasSettings() }

// IsExact is true.
func (r *Replica) IsExact() bool { return true }

// Inflow implements [Timeline].
func (r *Replica) Inflow() forecast.Flow { return r.Flow }

// SizeBytes implements [Timeline].
func (r *Replica) SizeBytes() units.Quantity[int64] { return units.Known(r.Log.SizeBytes()) }

// Behind implements [Timeline].
func (r *Replica) Behind(position int64, worstBoundaries bool) (ageMs, followingBytes int64) {
	index := r.SegmentOf(position)
	if index == len(r.Segments) {
		return 0, 0
	}
	timestampMs, followingBytes := r.Segments[index].LargestTimestampMs, retention.SumBytes(r.Segments[index+1:])
	if worstBoundaries || position < r.Segments[0].BaseOffset {
		place := r.placeReaching(position)
		timestampMs, followingBytes = place.NextTimestampMs.Or(r.nowMs), place.UnreadBytes
	}
	return max(0, r.nowMs-max(timestampMs, 0)), followingBytes
}

// placeReaching also finds the place of a commit from which only markers and gaps lead to the position.
func (r *Replica) placeReaching(position int64) model.Place {
	index, _ := slices.BinarySearchFunc(r.Places, position, func(place model.Place, position int64) int {
		return cmp.Compare(place.NextOffset, position)
	})
	if index < len(r.Places) && r.Places[index].Offset <= position {
		return r.Places[index]
	}
	return r.Place(position)
}

// MeanBytesPerSecond is the inflow as far as one look shows it.
func (r *Replica) MeanBytesPerSecond() float64 {
	scene := r.Owner.Scene
	closedSeconds := max(scene.SecondsSince(r.Segments[0].ModifiedMs), scene.FreshSeconds())
	return max(float64(retention.SumBytes(r.Segments[1:]))/closedSeconds, r.LoneSegmentBytesPerSecond())
}

// Cautious implements [Timeline].
func (r *Replica) Cautious(limits retention.Limits) forecast.Forecast {
	return r.Forecast(limits, r.Flow.Peak, false)
}

// Likely implements [Timeline].
func (r *Replica) Likely(limits retention.Limits) forecast.Forecast {
	return r.Forecast(limits, r.Flow.Steady, r.Flow.Continuous)
}

// Forecast runs the replica forward at a constant inflow.
func (r *Replica) Forecast(limits retention.Limits, inflow forecast.Rate, writesGoOn bool) forecast.Forecast {
	f := forecast.Forecast{Log: r.Log, Limits: limits, Inflow: inflow, NowMs: r.nowMs, WritesGoOn: writesGoOn}
	f.RollSeconds, f.PeriodSeconds = units.Forever, units.Forever
	if inflow.Bytes == 0 {
		return f // a segment rolls only on an append
	}
	active, settings := r.active(), &r.Owner.Settings
	openSeconds := 0.0
	if firstMs, ok := r.ActiveFirstTimestampMs.Get(); ok {
		openSeconds = units.SecondsBetween(firstMs, max(active.LargestTimestampMs, r.nowMs))
	}
	rollAfterSeconds := float64(max(settings.SegmentMs, 1)) / 1000
	f.PeriodSeconds = min(f.SecondsToWrite(max(settings.SegmentBytes, 1)), rollAfterSeconds)
	f.RollSeconds = min(f.SecondsToWrite(settings.SegmentBytes-active.SizeBytes), max(0, rollAfterSeconds-openSeconds))
	return f
}

func (r *Replica) active() retention.Segment { return r.Segments[len(r.Segments)-1] }

// LoneSegmentBytesPerSecond is the mean inflow of a log that is all in its active segment, as that of a
// job whose batches expire in its pauses. A hold bridges those, so it must not take a pause for idleness.
func (r *Replica) LoneSegmentBytesPerSecond() float64 {
	firstMs, isDated := r.ActiveFirstTimestampMs.Get()
	if len(r.Segments) > 1 || !isDated {
		return 0
	}
	return float64(r.active().SizeBytes) / max(r.Owner.Scene.SecondsSince(firstMs), r.Owner.Scene.FreshSeconds())
}

// Deletable is what the broker's next check takes from this replica.
func (r *Replica) Deletable() []retention.DeletionRule {
	if r.Owner.Settings.Tiered() {
		// The limits also wait for an upload, which the files do not show.
		return retention.Deletable(r.Log, retention.Unlimited, r.nowMs)
	}
	return retention.Deletable(r.Log, r.Owner.Settings.DiskRetention().OverFiles(), r.nowMs)
}

// TakenBy returns the segments that a check under these limits would delete now.
func (r *Replica) TakenBy(limits retention.DiskLimits) []retention.Segment {
	return r.Segments[:len(retention.Deletable(r.Log, limits.OverFiles(), r.nowMs))]
}

// TakesExpiredData implements [Timeline].
func (r *Replica) TakesExpiredData(baseline forecast.Forecast, leadSeconds float64) bool {
	active := r.active()
	isWrittenLately := units.SecondsBetween(active.ModifiedMs, r.nowMs) <= leadSeconds
	return active.SizeBytes > 0 && isWrittenLately && baseline.ByTime(active.LargestTimestampMs).Seconds <= leadSeconds
}

// WrittenMs is a segment's newest timestamp, or its file's if that lies in the future.
func (r *Replica) WrittenMs(index int) int64 {
	if segment := r.Segments[index]; segment.LargestTimestampMs > r.nowMs {
		return segment.ModifiedMs
	}
	return r.Segments[index].LargestTimestampMs
}

// Place locates an offset: exactly if the scan did, and else by its segment, erring towards more unread.
func (r *Replica) Place(offset int64) model.Place {
	index, isExact := slices.BinarySearchFunc(r.Places, offset, func(place model.Place, offset int64) int {
		return cmp.Compare(place.Offset, offset)
	})
	if isExact {
		return r.Places[index]
	}
	place := model.Place{Offset: offset, NextOffset: offset}
	if index := r.SegmentOf(offset); index < len(r.Segments) {
		place.UnreadBytes = retention.SumBytes(r.Segments[index:])
		// The previous segment's newest record is about the oldest in this one.
		place.NextTimestampMs = units.Known(min(r.Segments[index].LargestTimestampMs, r.Segments[max(index-1, 0)].LargestTimestampMs))
	}
	return place
}

// SegmentOf returns the index of the first segment with anything from offset on, or their number.
func (r *Replica) SegmentOf(offset int64) int {
	if offset >= r.Log.EndOffset {
		return len(r.Segments)
	}
	index, found := slices.BinarySearchFunc(r.Segments, offset, func(segment retention.Segment, offset int64) int {
		return cmp.Compare(segment.BaseOffset, offset)
	})
	if found {
		return index
	}
	return max(index-1, 0)
}

// InflowBytesPerSecond is unknown until it is measured.
func (r *Replica) InflowBytesPerSecond() units.Quantity[float64] {
	if !r.Flow.Measured {
		return units.Quantity[float64]{}
	}
	return units.Known(r.Flow.Steady.Bytes)
}
