package forecast

import (
	"cmp"
	"time"

	"github.com/retaind/retaind/policy/bounds"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	// sustainedIntervals is the span of the running average, in intervals.
	sustainedIntervals = 20
	// HistoryMinSeconds is how far back a log must reach for its own size to say something about its inflow.
	HistoryMinSeconds = 3600
	// loadPeriodSeconds is how often a load is taken to come that has come only once.
	loadPeriodSeconds = 24 * 3600
	// IdleBytesPerSecond is where a decaying average counts as nothing.
	IdleBytesPerSecond = 0.001
)

// Rate is per second.
type Rate struct {
	Bytes   float64 `json:"bytes"`
	Offsets float64 `json:"offsets"`
}

func faster(a, b Rate) Rate {
	if b.Bytes > a.Bytes {
		return b
	}
	return a
}

// Inflow measures what is appended to one replica.
type Inflow struct {
	AtMs        int64 `json:"at_ms"`
	ActiveBase  int64 `json:"active_base"`
	ActiveBytes int64 `json:"active_bytes"`
	EndOffset   int64 `json:"end_offset"`
	SizeBytes   int64 `json:"size_bytes"`
	// Behind is how many offsets the replica still had to copy from its leader.
	Behind int64 `json:"behind,omitempty"`

	WatchedSeconds float64 `json:"watched_seconds"`
	Sustained      Rate    `json:"sustained"`
	// Recent holds the last three intervals, the latest first.
	Recent [3]Rate `json:"recent"`
	// Assumed is the part of each, in bytes a second, that only the size of earlier writes suggests.
	Assumed [3]float32 `json:"assumed,omitzero"`
	// IsFirst is true while only one interval has been measured.
	IsFirst bool `json:"is_first,omitempty"`
	// Unsized is true where the brokers tell no sizes.
	Unsized bool `json:"unsized,omitempty"`
	// BytesPerOffset is that of the latest writes, where only sizes are told. It fades while deletions hide them.
	BytesPerOffset float64 `json:"bytes_per_offset,omitempty"`
	// NetBytesPerSecond is growth less what compaction took.
	NetBytesPerSecond float64 `json:"net_bytes_per_second"`
}

// Observe folds in one more look at the replica, whose leader is at leaderEnd.
func (in Inflow) Observe(log retention.Log, leaderEnd, nowMs int64, interval time.Duration) Inflow {
	active := log.Segments[len(log.Segments)-1]
	next := Inflow{AtMs: nowMs, ActiveBase: active.BaseOffset, ActiveBytes: active.SizeBytes, EndOffset: log.EndOffset, SizeBytes: log.SizeBytes()}
	next.Behind = max(0, leaderEnd-log.EndOffset, in.EndOffset+in.Behind-max(log.EndOffset, in.EndOffset))
	appended := Rate{Bytes: in.appendedBytes(log), Offsets: float64(log.EndOffset - in.EndOffset)}
	if in.Behind > 0 || next.Behind > 0 {
		// Copying a backlog ends. What lasts is the pace of the leader.
		appended.Offsets += float64(next.Behind - in.Behind)
		appended.Bytes = appended.Offsets * log.BytesPerOffset()
	}
	return in.fold(next, appended, 0, interval)
}

// ObserveSize is Observe for a partition of which only the size is told. Across a deletion offsets count at
// their mean size or their latest, whichever is more, and with no size as large as they can be. The log start takes the place of the active segment.
func (in Inflow) ObserveSize(look bounds.Look, nowMs int64, interval time.Duration) Inflow {
	sizeBytes, isSized := look.SizeBytes.Get()
	next := Inflow{AtMs: nowMs, ActiveBase: look.StartOffset, EndOffset: look.EndOffset, SizeBytes: sizeBytes, Unsized: !isSized}
	if in.Unsized != next.Unsized {
		in = Inflow{}
	}
	appended := Rate{Bytes: float64(sizeBytes - in.SizeBytes), Offsets: float64(look.EndOffset - in.EndOffset)}
	meanBytes := float64(sizeBytes) / float64(max(1, look.EndOffset-look.StartOffset))
	next.BytesPerOffset = in.BytesPerOffset
	assumedBytes := 0.0
	switch {
	case !isSized || in.AtMs == 0:
		appended.Bytes = appended.Offsets * float64(look.MaxBatchBytes)
	case appended.Offsets == 0:
		appended.Bytes = 0
	case look.IsTiered && appended.Bytes <= 0:
		appended.Bytes = appended.Offsets * in.Sustained.Bytes / max(in.Sustained.Offsets, IdleBytesPerSecond)
	case look.StartOffset != in.ActiveBase || appended.Bytes <= 0:
		appended.Bytes = max(appended.Bytes, appended.Offsets*meanBytes)
		assumedBytes = max(0, appended.Offsets*in.BytesPerOffset-appended.Bytes)
		appended.Bytes += assumedBytes
		next.BytesPerOffset += (meanBytes - in.BytesPerOffset) / sustainedIntervals
	default:
		next.BytesPerOffset = appended.Bytes / appended.Offsets
	}
	return in.fold(next, appended, assumedBytes, interval)
}

// fold takes the sizes of the next look, and what was appended since the last.
func (in Inflow) fold(next Inflow, appended Rate, assumedBytes float64, interval time.Duration) Inflow {
	if in.AtMs == 0 {
		return next
	}
	elapsed := units.SecondsBetween(in.AtMs, next.AtMs)
	if elapsed >= 0 && elapsed < interval.Seconds()/2 {
		return in // too short a time to divide by
	}
	next.WatchedSeconds, next.Sustained, next.Recent, next.NetBytesPerSecond = in.WatchedSeconds, in.Sustained, in.Recent, in.NetBytesPerSecond
	next.Assumed = in.Assumed
	if elapsed <= 0 || next.EndOffset < in.EndOffset {
		return next // the clock or the log went back: keep the rates, and measure from here
	}

	latest := Rate{Bytes: appended.Bytes / elapsed, Offsets: appended.Offsets / elapsed}
	next.IsFirst = in.WatchedSeconds == 0
	next.Recent = [3]Rate{latest, in.Recent[0], in.Recent[1]}
	next.Assumed = [3]float32{float32(assumedBytes / elapsed), in.Assumed[0], in.Assumed[1]}
	next.WatchedSeconds = min(in.WatchedSeconds+elapsed, max(elapsed, sustainedIntervals*interval.Seconds()))
	blend := func(average, value float64) float64 { return average + (value-average)*elapsed/next.WatchedSeconds }
	next.Sustained = Rate{Bytes: blend(in.Sustained.Bytes, latest.Bytes), Offsets: blend(in.Sustained.Offsets, latest.Offsets)}
	if next.Sustained.Bytes < IdleBytesPerSecond {
		next.Sustained = Rate{}
	}
	next.NetBytesPerSecond = blend(in.NetBytesPerSecond, float64(next.SizeBytes-in.SizeBytes)/elapsed)
	return next
}

func (in Inflow) appendedBytes(log retention.Log) float64 {
	var bytes int64
	for index := len(log.Segments) - 1; index >= 0 && log.Segments[index].BaseOffset >= in.ActiveBase; index-- {
		bytes += log.Segments[index].SizeBytes
		if log.Segments[index].BaseOffset == in.ActiveBase {
			return float64(max(0, bytes-in.ActiveBytes))
		}
	}
	// The segment that was active is gone, so count offsets at their average size.
	offsets, sizeBytes := log.EndOffset-log.Segments[0].BaseOffset, log.SizeBytes()
	if offsets <= 0 {
		offsets, sizeBytes = in.EndOffset-in.ActiveBase, in.ActiveBytes
	}
	return float64(log.EndOffset-in.EndOffset) * float64(sizeBytes) / float64(max(offsets, 1))
}

// Flow is what forecasts assume about a replica's inflow.
type Flow struct {
	Measured bool
	// Steady ignores a single burst, so that forecasts of loss do not flap;
	// Peak does not, so that margins err on the side of the reader.
	Steady, Peak Rate
	// Ongoing leaves out a burst that only one look saw, or that is over. Usual is the average of the whole log, or else ongoing.
	Ongoing, Usual Rate
	// Current is what the last looks saw, with no average in it.
	Current Rate
	// Continuous is true while writes keep the active segment young.
	Continuous bool
}

// Flow adds the average of the whole log to what was measured.
func (in Inflow) Flow(history Rate) Flow {
	median, seen := medianOf(in.Recent), in.Recent
	for index, bytes := range in.Assumed {
		seen[index].Bytes = max(0, seen[index].Bytes-float64(bytes)) // or one burst would confirm itself
	}
	steady := faster(history, faster(in.Sustained, median))
	ongoing := faster(history, medianOf(seen))
	usual := cmp.Or(history, ongoing)
	if in.IsFirst {
		usual = cmp.Or(history, in.Recent[0]) // the median of one interval and two blanks is nothing
	}
	return Flow{
		Current:    medianOf(seen),
		Ongoing:    ongoing,
		Usual:      usual,
		Measured:   in.WatchedSeconds > 0 || history.Bytes > 0,
		Steady:     steady,
		Peak:       faster(steady, in.Recent[0]),
		Continuous: median.Bytes > 0,
	}
}

func medianOf(rates [3]Rate) Rate {
	a, b, c := rates[0], rates[1], rates[2]
	if a.Bytes > b.Bytes {
		a, b = b, a
	}
	if median := faster(a, c); median.Bytes <= b.Bytes {
		return median
	}
	return b
}

// HistoryRate is the average since the oldest segment closed at closedMs. It
// keeps a nightly batch in the forecast through the quiet hours.
func HistoryRate(log retention.Log, closedMs, nowMs int64) Rate {
	span := units.SecondsBetween(closedMs, nowMs)
	if len(log.Segments) < 2 || span < HistoryMinSeconds {
		return Rate{}
	}
	if span < loadPeriodSeconds && units.SecondsBetween(bulkWrittenMs(log), nowMs) > span/2 {
		span = loadPeriodSeconds
	}
	return Rate{Bytes: float64(retention.SumBytes(log.Segments[1:])) / span, Offsets: float64(log.EndOffset-log.EndOf(0)) / span}
}

// bulkWrittenMs is a time by which all but the last tenth of the log was written.
func bulkWrittenMs(log retention.Log) int64 {
	index, leftBytes := len(log.Segments)-1, log.SizeBytes()/10
	for ; index > 0 && log.Segments[index].SizeBytes <= leftBytes; index-- {
		leftBytes -= log.Segments[index].SizeBytes
	}
	return log.Segments[index].ModifiedMs
}
