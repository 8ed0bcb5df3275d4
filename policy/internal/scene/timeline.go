package scene

import (
	"github.com/retaind/retaind/policy/bounds"
	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Timeline tells, for an offset of a partition, its age and the bytes after it.
// A [Replica] does so exactly, and a [Bounded] partition never errs towards safety.
type Timeline interface {
	IsExact() bool
	Inflow() forecast.Flow
	// InflowBytesPerSecond and SizeBytes are unknown unless they were measured.
	InflowBytesPerSecond() units.Quantity[float64]
	SizeBytes() units.Quantity[int64]
	// Cautious forecasts the earliest that data can go: the latest burst goes on, or writes stop, whichever is worse.
	Cautious(limits retention.Limits) forecast.Forecast
	// Likely forecasts what happens if things go on as they are.
	Likely(limits retention.Limits) forecast.Forecast
	// Place locates an offset, erring towards older and more unread.
	Place(offset int64) model.Place
	// Behind returns what the two limits count against a position's segment. With the worst boundaries that ends at its next record.
	Behind(position int64, worstBoundaries bool) (ageMs, followingBytes int64)
	// TakesExpiredData is true during a backfill, when having caught up says nothing about the next record.
	TakesExpiredData(baseline forecast.Forecast, leadSeconds float64) bool
}

// Bounded is a partition of which only the admin API tells.
type Bounded struct {
	*bounds.Log
	Owner *Topic
	Flow  forecast.Flow
	// watchedSeconds is the span that Flow was measured over.
	watchedSeconds float64
	// IsFirstLook is true if nothing was sampled before.
	IsFirstLook bool
	// GrowthBytesPerSecond is the inflow less what deletion and compaction take.
	GrowthBytesPerSecond units.Quantity[float64]
}

// Timeline returns the best that is known of a partition from an offset on, or nil.
func (t *Topic) Timeline(partition int32, offset int64) Timeline {
	replica, bounded := t.Replicas[partition], t.Bounded[partition]
	switch {
	case bounded != nil && (replica == nil || offset < replica.Segments[0].BaseOffset):
		return bounded
	case replica != nil:
		return replica
	}
	return nil
}

// Timelines yields the partitions whose readers are judged here, each with the timeline of its latest records if there is one.
func (t *Topic) Timelines(yield func(*model.Partition, Timeline) bool) {
	for index := range t.Partitions {
		partition := &t.Partitions[index]
		if partition.IsJudged() && !yield(partition, t.Timeline(partition.ID, 1<<62)) {
			return
		}
	}
}

// addBounded keeps the bounds of a partition that did not answer for a later look.
func (t *Topic) addBounded() {
	if len(t.Partitions) == 0 {
		t.Measured.Bounds, t.Measured.RemoteInflows = t.past.Bounds, t.past.RemoteInflows
	}
	for _, partition := range t.Partitions {
		log := partition.Bounds
		inflow, _ := t.past.RemoteInflows.Get(partition.ID)
		switch {
		case log != nil:
			inflow = inflow.ObserveSize(log.Look, t.Scene.NowMs, t.Scene.Rules.Interval)
			if t.Bounded == nil {
				t.Bounded = make(map[int32]*Bounded, len(t.Partitions))
			}
			t.Bounded[partition.ID] = t.newBounded(log, inflow, t.Replicas[partition.ID])
		case partition.Problem != "" || !t.HasSettings():
			log, _ = t.past.Bounds.Get(partition.ID)
		}
		if log != nil {
			t.Measured.Bounds.Put(partition.ID, log, len(t.past.Bounds))
			t.Measured.RemoteInflows.Put(partition.ID, inflow, len(t.past.Bounds))
		}
	}
}

func (t *Topic) newBounded(log *bounds.Log, inflow forecast.Inflow, twin *Replica) *Bounded {
	b := &Bounded{Log: log, Owner: t, IsFirstLook: inflow.WatchedSeconds == 0, watchedSeconds: inflow.WatchedSeconds}
	var history forecast.Rate
	if b.SpanSeconds() >= forecast.HistoryMinSeconds && !log.IsTiered && !log.IsCompacted {
		history, b.watchedSeconds = b.meanRate(), b.SpanSeconds()
	}
	b.Flow = inflow.Flow(history)
	if inflow.WatchedSeconds > 0 && !log.SizeBytes.IsUnknown() {
		b.GrowthBytesPerSecond = units.Known(inflow.NetBytesPerSecond)
	}
	if twin != nil {
		b.Flow = twin.Flow
	}
	return b
}

// SpanSeconds is the age of the oldest record, or 0.
func (b *Bounded) SpanSeconds() float64 {
	return max(0, b.Owner.Scene.SecondsSince(b.OldestMs().Or(b.Owner.Scene.NowMs)))
}

func (b *Bounded) meanRate() forecast.Rate {
	seconds := max(b.SpanSeconds(), b.Owner.Scene.FreshSeconds())
	return forecast.Rate{Bytes: float64(b.Log.SizeBytes.Or(0)) / seconds, Offsets: float64(b.EndOffset-b.StartOffset) / seconds}
}

// IsExact is false.
func (b *Bounded) IsExact() bool { return false }

// Inflow counts every record as large as a batch can be, if sizes are not told.
func (b *Bounded) Inflow() forecast.Flow { return b.Flow }

// InflowBytesPerSecond implements [Timeline].
func (b *Bounded) InflowBytesPerSecond() units.Quantity[float64] {
	if !b.Flow.Measured || b.Log.SizeBytes.IsUnknown() {
		return units.Quantity[float64]{}
	}
	return units.Known(b.Flow.Steady.Bytes)
}

// SizeBytes is that of the leader's replica.
func (b *Bounded) SizeBytes() units.Quantity[int64] { return b.Log.SizeBytes }

// Cautious implements [Timeline].
func (b *Bounded) Cautious(limits retention.Limits) forecast.Forecast {
	return b.forecast(limits, b.Flow.Peak)
}

// Likely implements [Timeline].
func (b *Bounded) Likely(limits retention.Limits) forecast.Forecast {
	return b.forecast(limits, b.Flow.Steady)
}

func (b *Bounded) forecast(limits retention.Limits, inflow forecast.Rate) forecast.Forecast {
	log := retention.Log{StartOffset: b.StartOffset, HighWatermark: b.EndOffset, EndOffset: b.EndOffset}
	return forecast.Forecast{
		Log: log, Bounds: b.Log, Limits: limits, Inflow: inflow, NowMs: b.Owner.Scene.NowMs,
		BurstSeconds: b.Owner.Scene.CycleSeconds(1), WatchedSeconds: b.watchedSeconds,
	}
}

// Place implements [Timeline].
func (b *Bounded) Place(offset int64) model.Place {
	place := model.Place{Offset: offset, NextOffset: offset, UnreadBytes: b.MostBytesFrom(offset)}
	if _, timestampMs, isDated := b.Shield(offset); isDated && offset < b.EndOffset {
		place.NextTimestampMs = units.Known(timestampMs)
	}
	return place
}

// Behind always assumes the worst boundaries.
func (b *Bounded) Behind(position int64, _ bool) (ageMs, followingBytes int64) {
	if position >= b.EndOffset {
		return 0, 0
	}
	shield, timestampMs, isDated := b.Shield(position)
	switch limitMs := b.Owner.Settings.Limits().Ms; {
	case isDated && limitMs >= 0:
		position = shield
	case limitMs >= 0:
		timestampMs = b.Owner.Scene.NowMs - limitMs
	case !isDated:
		timestampMs = 0 // with no limit it can be of any age
	}
	return max(0, b.Owner.Scene.NowMs-timestampMs), b.MostBytesFrom(position)
}

// TakesExpiredData implements [Timeline].
func (b *Bounded) TakesExpiredData(baseline forecast.Forecast, leadSeconds float64) bool {
	latestMs, isDated := b.NewestPossibleMs(b.EndOffset - 1)
	return isDated && b.Owner.Scene.SecondsSince(b.WrittenMs) <= leadSeconds && baseline.ByTime(latestMs).Seconds <= leadSeconds
}
