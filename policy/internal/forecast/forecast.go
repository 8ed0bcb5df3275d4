// Package forecast is numbers only: inflow, pace, margin, loss and growth.
package forecast

import (
	"iter"
	"math"
	"time"

	"github.com/retaind/retaind/policy/bounds"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Fate is when a segment becomes deletable. The wait for the broker's next
// check and for the high watermark is never counted as safety.
type Fate struct {
	Seconds float64
	Rule    retention.DeletionRule
	// Blocked is true when an earlier segment that goes later sets the time.
	Blocked bool
}

// NeverGoes is the fate of data that no limit reaches.
var NeverGoes = Fate{Seconds: units.Forever}

// Sooner returns a unless b comes first.
func Sooner(a, b Fate) Fate {
	if b.Seconds < a.Seconds && b.Seconds <= units.HorizonSeconds {
		return b
	}
	return a
}

// after applies the prefix rule: no segment goes before those ahead of it.
func (f Fate) after(previous Fate) Fate {
	if previous.Seconds <= f.Seconds {
		return f
	}
	if previous.Rule == retention.RuleNone {
		f.Rule = retention.RuleNone
	}
	return Fate{Seconds: previous.Seconds, Rule: f.Rule, Blocked: true}
}

// Forecast runs the deletion rule forward in time, for one replica under one
// pair of limits and a constant inflow.
type Forecast struct {
	Log retention.Log
	// Bounds stand in for Log's segments where those are not seen.
	// IsHopeful then counts only the bytes that are known to follow a record, and not all that may.
	Bounds    *bounds.Log
	IsHopeful bool
	// BurstSeconds of inflow may come in one write, and Bounds' inflow was measured over WatchedSeconds.
	BurstSeconds, WatchedSeconds float64
	Limits                       retention.Limits
	Inflow                       Rate
	NowMs                        int64
	// RollSeconds is when the active segment closes, and PeriodSeconds how long each later one is open.
	RollSeconds, PeriodSeconds float64
	// WritesGoOn assumes that the active segment gets no older until it closes.
	WritesGoOn bool
}

// SecondsToWrite is how long the inflow takes to add bytes.
func (f *Forecast) SecondsToWrite(bytes int64) float64 {
	if bytes <= 0 {
		return 0
	}
	return float64(bytes) / f.Inflow.Bytes // forever without inflow
}

// BySize is for data that has followingBytes after it once it is closed, in closedSeconds.
func (f *Forecast) BySize(closedSeconds float64, followingBytes int64) Fate {
	switch {
	case f.Limits.Bytes < 0:
		return NeverGoes
	case followingBytes >= f.Limits.Bytes:
		return Fate{Rule: retention.RuleSize}
	}
	return Sooner(NeverGoes, Fate{Seconds: closedSeconds + f.SecondsToWrite(f.Limits.Bytes-followingBytes), Rule: retention.RuleSize})
}

// ByTime is for data whose newest record has that timestamp.
func (f *Forecast) ByTime(timestampMs int64) Fate {
	if f.Limits.Ms < 0 {
		return NeverGoes
	}
	leftMs := float64(f.Limits.Ms) + 1 - float64(f.NowMs-timestampMs) // equality keeps
	return Sooner(NeverGoes, Fate{Seconds: max(0, leftMs/1000), Rule: retention.RuleTime})
}

// Fates yields each segment's index and fate. An empty active segment has the
// fate of a record written now.
func (f *Forecast) Fates(yield func(int, Fate) bool) { f.fatesFrom(0, yield) }

// lastUnblocked is the last closed segment, up to that of a position, that none before it can outlast:
// each has more bytes after it, and no newer record.
func (f *Forecast) lastUnblocked(position int64) (last int) {
	segments := f.Log.Segments
	for index := 1; index < len(segments)-1 && segments[index].BaseOffset <= position; index++ {
		if segments[index].LargestTimestampMs >= segments[last].LargestTimestampMs {
			last = index
		}
	}
	return last
}

// fatesFrom starts at a segment that is not blocked.
func (f *Forecast) fatesFrom(first int, yield func(int, Fate) bool) {
	followingBytes := retention.SumBytes(f.Log.Segments[first:])
	var previous Fate
	for index := first; index < len(f.Log.Segments); index++ {
		followingBytes -= f.Log.Segments[index].SizeBytes
		previous = f.ownFate(index, followingBytes).after(previous)
		if !yield(index, previous) {
			return
		}
	}
}

func (f *Forecast) ownFate(index int, followingBytes int64) Fate {
	timestampMs := f.Log.Segments[index].LargestTimestampMs
	if f.Log.BelowStart(index) {
		return Fate{Rule: retention.RuleLogStart}
	}
	if !f.Log.IsActive(index) {
		return Sooner(f.BySize(0, followingBytes), f.ByTime(timestampMs))
	}
	if f.Log.IsEmptyActive(index) {
		timestampMs = f.NowMs
	}
	aged := f.ByTime(timestampMs)
	if f.WritesGoOn && aged.Seconds > 0 {
		aged.Seconds += f.RollSeconds
	}
	return Sooner(f.BySize(f.RollSeconds, 0), aged)
}

// Keeps is how long the limits keep a record, segment boundaries aside.
func (f Forecast) Keeps() Fate {
	kept := f.BySize(0, 0)
	if f.Limits.Ms >= 0 {
		kept = Sooner(kept, Fate{Seconds: float64(f.Limits.Ms) / 1000, Rule: retention.RuleTime})
	}
	return kept
}

// spans yields the end of each run of offsets that goes at once, and its fate. Runs before from may be left out.
// As an iterator it would cost each reader's forecast three allocations.
func (f *Forecast) spans(from int64, yield func(end int64, goes Fate) bool) {
	if f.Bounds != nil {
		f.boundedSpans(from, yield)
		return
	}
	f.fatesFrom(f.lastUnblocked(from), func(index int, goes Fate) bool { return yield(f.Log.EndOf(index), goes) })
}

// isGone is true if this replica has deleted the record already, and only the leader's copy is left.
func (f *Forecast) isGone(position int64) bool {
	return f.Bounds == nil && position < min(f.Log.Segments[0].BaseOffset, f.Log.EndOffset)
}

// Margin is the fate of the record at position, or of one written now if there is none yet.
func (f Forecast) Margin(position int64) Fate {
	var last Fate
	switch {
	case f.isGone(position):
		return Fate{Rule: retention.RuleLogStart}
	case f.Bounds == nil:
		f.spans(position, func(end int64, goes Fate) bool {
			last = goes
			return end <= position
		})
		if position < f.Log.EndOffset {
			return last
		}
	case position < f.Log.EndOffset:
		return f.boundedFate(position)
	default:
		return Sooner(f.soonestBySize(0), f.ByTime(f.NowMs))
	}
	return Sooner(f.BySize(f.RollSeconds, 0), f.ByTime(f.NowMs)).after(last)
}

// WorstMargin assumes a segment that ends at the reader's next record, as one
// may on a replica that no agent sees.
func (f Forecast) WorstMargin(place model.Place) Fate {
	if f.Bounds != nil {
		return f.Margin(place.Offset)
	}
	return Sooner(f.BySize(0, place.UnreadBytes), f.ByTime(place.NextTimestampMs.Or(f.NowMs)))
}

// deadlines yields, for each segment with something unread, how many offsets
// must be read before it goes, and when that is.
func (f *Forecast) deadlines(position int64) iter.Seq2[float64, Fate] {
	return func(yield func(float64, Fate) bool) {
		if f.isGone(position) && !yield(1, Fate{Rule: retention.RuleLogStart}) {
			return
		}
		f.spans(position, func(end int64, goes Fate) bool {
			offsets := float64(end - position)
			if end == f.Log.EndOffset && f.WritesGoOn {
				offsets += f.Inflow.Offsets * f.RollSeconds
			}
			isUnread := offsets > 0
			return !isUnread || yield(offsets, goes)
		})
	}
}

// Loss is when retention overtakes a reader that goes on at its pace, and whose commit trails it by trailingOffsets.
func (f Forecast) Loss(position int64, trailingOffsets, offsetsPerSecond float64) Fate {
	var last Fate
	for offsets, goes := range f.deadlines(position) {
		if goes.Seconds < (offsets+trailingOffsets)/offsetsPerSecond {
			return goes
		}
		last = goes
	}
	kept := f.Keeps()
	if offsetsPerSecond >= f.Inflow.Offsets || kept.Rule == retention.RuleNone {
		return NeverGoes
	}
	// It gets through what is there, but falls back. A record written at t goes
	// at t+kept and is read at (lag + inflow*t)/pace; the first segment to close
	// after those two meet is the one it loses.
	lag := float64(f.Log.EndOffset-position) + trailingOffsets
	meetSeconds := (kept.Seconds*offsetsPerSecond - lag) / (f.Inflow.Offsets - offsetsPerSecond)
	closesSeconds := max(meetSeconds, 0)
	if f.WritesGoOn {
		closesSeconds = f.RollSeconds + math.Ceil(max(0, meetSeconds-f.RollSeconds)/f.PeriodSeconds)*f.PeriodSeconds
	}
	return Sooner(NeverGoes, Fate{Seconds: closesSeconds + kept.Seconds, Rule: kept.Rule}).after(last)
}

// SlowLoss is the loss of a reader that moves. The log start passes its commit,
// which trails its reading by up to one step. And a small error in its pace can
// decide which of two segments catches it, so this names the earlier.
func (f Forecast) SlowLoss(position int64, reader Progress, interval time.Duration) Fate {
	offsets, seconds := reader.sumSteps()
	trailingOffsets := reader.TrailingOffsets()
	likely := f.Loss(position, trailingOffsets, offsets/seconds)
	if likely.Rule == retention.RuleNone {
		return likely
	}
	// A commit is seen up to an interval after it was made.
	early := f.Loss(position, trailingOffsets, offsets/(seconds+interval.Seconds()/2))
	early.Seconds = max(early.Seconds, likely.Seconds-f.PeriodSeconds)
	return Sooner(likely, early)
}

// NeededPace is the least pace that loses nothing: forever if none would do.
func (f Forecast) NeededPace(position int64, trailingOffsets float64) float64 {
	needed := f.Inflow.Offsets
	for offsets, goes := range f.deadlines(position) {
		needed = max(needed, (offsets+trailingOffsets)/goes.Seconds)
	}
	return needed
}
