package policy

import (
	"cmp"
	"time"
)

const (
	// sustainedIntervals is the span of the running average, in intervals.
	sustainedIntervals = 20
	// historyMinSeconds is how far back a log must reach for its own size to say something about its inflow.
	historyMinSeconds = 3600
	// idleBytesPerSecond is where a decaying average counts as nothing.
	idleBytesPerSecond = 0.001
)

type rate struct {
	Bytes   float64 `json:"bytes"`
	Offsets float64 `json:"offsets"`
}

func faster(a, b rate) rate {
	if b.Bytes > a.Bytes {
		return b
	}
	return a
}

// inflow measures what is appended to one replica.
type inflow struct {
	AtMs        int64 `json:"at_ms"`
	ActiveBase  int64 `json:"active_base"`
	ActiveBytes int64 `json:"active_bytes"`
	EndOffset   int64 `json:"end_offset"`
	SizeBytes   int64 `json:"size_bytes"`
	// Behind is how many offsets the replica still had to copy from its leader.
	Behind int64 `json:"behind,omitempty"`

	WatchedSeconds float64 `json:"watched_seconds"`
	Sustained      rate    `json:"sustained"`
	// Recent holds the last three intervals, the latest first.
	Recent [3]rate `json:"recent"`
	// IsFirst is true while only one interval has been measured.
	IsFirst bool `json:"is_first,omitempty"`
	// NetBytesPerSecond is growth less what compaction took.
	NetBytesPerSecond float64 `json:"net_bytes_per_second"`
}

// observe folds in one more look at the replica, whose leader is at leaderEnd.
func (in inflow) observe(log Log, leaderEnd, nowMs int64, interval time.Duration) inflow {
	active := log.Segments[len(log.Segments)-1]
	next := inflow{AtMs: nowMs, ActiveBase: active.BaseOffset, ActiveBytes: active.SizeBytes, EndOffset: log.EndOffset, SizeBytes: log.sizeBytes()}
	next.Behind = max(0, leaderEnd-log.EndOffset, in.EndOffset+in.Behind-max(log.EndOffset, in.EndOffset))
	if in.AtMs == 0 {
		return next
	}
	elapsed := secondsBetween(in.AtMs, nowMs)
	if elapsed >= 0 && elapsed < interval.Seconds()/2 {
		return in // too short a time to divide by
	}
	next.WatchedSeconds, next.Sustained, next.Recent, next.NetBytesPerSecond = in.WatchedSeconds, in.Sustained, in.Recent, in.NetBytesPerSecond
	if elapsed <= 0 || log.EndOffset < in.EndOffset {
		return next // the clock or the log went back: keep the rates, and measure from here
	}

	latest := rate{Bytes: in.appendedBytes(log) / elapsed, Offsets: float64(log.EndOffset-in.EndOffset) / elapsed}
	if in.Behind > 0 || next.Behind > 0 {
		// Copying a backlog ends. What lasts is the pace of the leader.
		latest.Offsets = float64(log.EndOffset+next.Behind-in.EndOffset-in.Behind) / elapsed
		latest.Bytes = latest.Offsets * log.bytesPerOffset()
	}
	next.IsFirst = in.WatchedSeconds == 0
	next.Recent = [3]rate{latest, in.Recent[0], in.Recent[1]}
	next.WatchedSeconds = min(in.WatchedSeconds+elapsed, max(elapsed, sustainedIntervals*interval.Seconds()))
	blend := func(average, value float64) float64 { return average + (value-average)*elapsed/next.WatchedSeconds }
	next.Sustained = rate{Bytes: blend(in.Sustained.Bytes, latest.Bytes), Offsets: blend(in.Sustained.Offsets, latest.Offsets)}
	if next.Sustained.Bytes < idleBytesPerSecond {
		next.Sustained = rate{}
	}
	next.NetBytesPerSecond = blend(in.NetBytesPerSecond, float64(next.SizeBytes-in.SizeBytes)/elapsed)
	return next
}

func (in inflow) appendedBytes(log Log) float64 {
	var bytes int64
	for index := len(log.Segments) - 1; index >= 0 && log.Segments[index].BaseOffset >= in.ActiveBase; index-- {
		bytes += log.Segments[index].SizeBytes
		if log.Segments[index].BaseOffset == in.ActiveBase {
			return float64(max(0, bytes-in.ActiveBytes))
		}
	}
	// The segment that was active is gone, so count offsets at their average size.
	offsets, sizeBytes := log.EndOffset-log.Segments[0].BaseOffset, log.sizeBytes()
	if offsets <= 0 {
		offsets, sizeBytes = in.EndOffset-in.ActiveBase, in.ActiveBytes
	}
	return float64(log.EndOffset-in.EndOffset) * float64(sizeBytes) / float64(max(offsets, 1))
}

func (l Log) bytesPerOffset() float64 {
	return float64(l.sizeBytes()) / float64(max(1, l.EndOffset-l.Segments[0].BaseOffset))
}

// flow is what forecasts assume about a replica's inflow.
type flow struct {
	measured bool
	// steady ignores a single burst, so that forecasts of loss do not flap;
	// peak does not, so that margins err on the side of the reader.
	steady, peak rate
	// ongoing leaves out a burst that only one look saw, or that is over. usual is the average of the whole log, or else ongoing.
	ongoing, usual rate
	// continuous is true while writes keep the active segment young.
	continuous bool
}

func (in inflow) flow(history rate) flow {
	a, b, c := in.Recent[0], in.Recent[1], in.Recent[2]
	if a.Bytes > b.Bytes {
		a, b = b, a
	}
	median := faster(a, c)
	if median.Bytes > b.Bytes {
		median = b
	}
	steady := faster(history, faster(in.Sustained, median))
	ongoing := faster(history, median)
	usual := cmp.Or(history, ongoing)
	if in.IsFirst {
		usual = cmp.Or(history, in.Recent[0]) // the median of one interval and two blanks is nothing
	}
	return flow{
		ongoing:    ongoing,
		usual:      usual,
		measured:   in.WatchedSeconds > 0 || history.Bytes > 0,
		steady:     steady,
		peak:       faster(steady, in.Recent[0]),
		continuous: median.Bytes > 0,
	}
}

// historyRate is the average since the oldest segment closed at closedMs. It
// keeps a nightly batch in the forecast through the quiet hours.
func historyRate(log Log, closedMs, nowMs int64) rate {
	span := secondsBetween(closedMs, nowMs)
	if len(log.Segments) < 2 || span < historyMinSeconds {
		return rate{}
	}
	return rate{Bytes: float64(sumBytes(log.Segments[1:])) / span, Offsets: float64(log.EndOffset-log.endOf(0)) / span}
}

// secondsBetween subtracts as floats, because timestamps in records can be anything.
func secondsBetween(fromMs, toMs int64) float64 { return (float64(toMs) - float64(fromMs)) / 1000 }
