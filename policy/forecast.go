package policy

import (
	"iter"
	"math"
	"time"
)

// horizonSeconds is a hundred years. What lies beyond it never comes.
const horizonSeconds = 100 * 365 * 24 * 3600

var forever = math.Inf(1)

func timeUntil(seconds float64) Quantity[float64] {
	if seconds > horizonSeconds {
		return Never()
	}
	return Known(math.Round(max(seconds, 0)*1000) / 1000)
}

// fate is when a segment becomes deletable. The wait for the broker's next
// check and for the high watermark is never counted as safety.
type fate struct {
	seconds float64
	rule    DeletionRule
	// blocked is true when an earlier segment that goes later sets the time.
	blocked bool
}

var neverGoes = fate{seconds: forever}

func sooner(a, b fate) fate {
	if b.seconds < a.seconds && b.seconds <= horizonSeconds {
		return b
	}
	return a
}

// after applies the prefix rule: no segment goes before those ahead of it.
func (f fate) after(previous fate) fate {
	if previous.seconds <= f.seconds {
		return f
	}
	if previous.rule == RuleNone {
		f.rule = RuleNone
	}
	return fate{seconds: previous.seconds, rule: f.rule, blocked: true}
}

// forecast runs the deletion rule forward in time, for one replica under one
// pair of limits and a constant inflow.
type forecast struct {
	log    Log
	limits Retention
	inflow rate
	nowMs  int64
	// rollSeconds is when the active segment closes, and periodSeconds how long each later one is open.
	rollSeconds, periodSeconds float64
	// writesGoOn assumes that the active segment gets no older until it closes.
	writesGoOn bool
}

func (f forecast) secondsToWrite(bytes int64) float64 {
	if bytes <= 0 {
		return 0
	}
	return float64(bytes) / f.inflow.Bytes // forever without inflow
}

// bySize is for data that has followingBytes after it once it is closed, in closedSeconds.
func (f forecast) bySize(closedSeconds float64, followingBytes int64) fate {
	switch {
	case f.limits.Bytes < 0:
		return neverGoes
	case followingBytes >= f.limits.Bytes:
		return fate{rule: RuleSize}
	}
	return sooner(neverGoes, fate{seconds: closedSeconds + f.secondsToWrite(f.limits.Bytes-followingBytes), rule: RuleSize})
}

func (f forecast) byTime(timestampMs int64) fate {
	if f.limits.Ms < 0 {
		return neverGoes
	}
	leftMs := float64(f.limits.Ms) + 1 - float64(f.nowMs-timestampMs) // equality keeps
	return sooner(neverGoes, fate{seconds: max(0, leftMs/1000), rule: RuleTime})
}

// fates yields each segment's index and fate. An empty active segment has the
// fate of a record written now.
func (f forecast) fates() iter.Seq2[int, fate] {
	return func(yield func(int, fate) bool) {
		followingBytes := f.log.sizeBytes()
		var previous fate
		for index, segment := range f.log.Segments {
			followingBytes -= segment.SizeBytes
			previous = f.ownFate(index, followingBytes).after(previous)
			if !yield(index, previous) {
				return
			}
		}
	}
}

func (f forecast) ownFate(index int, followingBytes int64) fate {
	timestampMs := f.log.Segments[index].LargestTimestampMs
	if f.log.belowStart(index) {
		return fate{rule: RuleLogStart}
	}
	if !f.log.isActive(index) {
		return sooner(f.bySize(0, followingBytes), f.byTime(timestampMs))
	}
	if f.log.isEmptyActive(index) {
		timestampMs = f.nowMs
	}
	aged := f.byTime(timestampMs)
	if f.writesGoOn && aged.seconds > 0 {
		aged.seconds += f.rollSeconds
	}
	return sooner(f.bySize(f.rollSeconds, 0), aged)
}

// keeps is how long the limits keep a record, segment boundaries aside.
func (f forecast) keeps() fate {
	kept := f.bySize(0, 0)
	if f.limits.Ms >= 0 {
		kept = sooner(kept, fate{seconds: float64(f.limits.Ms) / 1000, rule: RuleTime})
	}
	return kept
}

// margin is the fate of the record at position, or of one written now if there is none yet.
func (f forecast) margin(position int64) fate {
	var last fate
	for index, fate := range f.fates() {
		if position < f.log.Segments[0].BaseOffset {
			break // this replica has deleted it already; only the leader's copy is left
		}
		if position < f.log.endOf(index) {
			return fate
		}
		last = fate
	}
	if position < f.log.EndOffset {
		return fate{rule: RuleLogStart}
	}
	return sooner(f.bySize(f.rollSeconds, 0), f.byTime(f.nowMs)).after(last)
}

// worstMargin assumes a segment that ends at the reader's next record, as one
// may on a replica that no agent sees.
func (f forecast) worstMargin(place Place) fate {
	return sooner(f.bySize(0, place.UnreadBytes), f.byTime(place.NextTimestampMs.Or(f.nowMs)))
}

// deadlines yields, for each segment with something unread, how many offsets
// must be read before it goes, and when that is.
func (f forecast) deadlines(position int64) iter.Seq2[float64, fate] {
	return func(yield func(float64, fate) bool) {
		if position < f.log.Segments[0].BaseOffset && !yield(1, fate{rule: RuleLogStart}) {
			return
		}
		for index, fate := range f.fates() {
			offsets := float64(f.log.endOf(index) - position)
			if f.log.isActive(index) && f.writesGoOn {
				offsets += f.inflow.Offsets * f.rollSeconds
			}
			if offsets > 0 && !yield(offsets, fate) {
				return
			}
		}
	}
}

// loss is when retention overtakes a reader that goes on at its pace, and whose commit trails it by trailingOffsets.
func (f forecast) loss(position int64, trailingOffsets, offsetsPerSecond float64) fate {
	var last fate
	for offsets, fate := range f.deadlines(position) {
		if fate.seconds < (offsets+trailingOffsets)/offsetsPerSecond {
			return fate
		}
		last = fate
	}
	kept := f.keeps()
	if offsetsPerSecond >= f.inflow.Offsets || kept.rule == RuleNone {
		return neverGoes
	}
	// It gets through what is there, but falls back. A record written at t goes
	// at t+kept and is read at (lag + inflow*t)/pace; the first segment to close
	// after those two meet is the one it loses.
	lag := float64(f.log.EndOffset-position) + trailingOffsets
	meetSeconds := (kept.seconds*offsetsPerSecond - lag) / (f.inflow.Offsets - offsetsPerSecond)
	closesSeconds := max(meetSeconds, 0)
	if f.writesGoOn {
		closesSeconds = f.rollSeconds + math.Ceil(max(0, meetSeconds-f.rollSeconds)/f.periodSeconds)*f.periodSeconds
	}
	return sooner(neverGoes, fate{seconds: closesSeconds + kept.seconds, rule: kept.rule}).after(last)
}

// slowLoss is the loss of a reader that moves. The log start passes its commit,
// which trails its reading by up to one step. And a small error in its pace can
// decide which of two segments catches it, so this names the earlier.
func (f forecast) slowLoss(position int64, reader progress, interval time.Duration) fate {
	offsets, seconds := reader.sumSteps()
	trailingOffsets := reader.trailingOffsets()
	likely := f.loss(position, trailingOffsets, offsets/seconds)
	if likely.rule == RuleNone {
		return likely
	}
	// A commit is seen up to an interval after it was made.
	early := f.loss(position, trailingOffsets, offsets/(seconds+interval.Seconds()/2))
	early.seconds = max(early.seconds, likely.seconds-f.periodSeconds)
	return sooner(likely, early)
}

// neededPace is the least pace that loses nothing: forever if none would do.
func (f forecast) neededPace(position int64, trailingOffsets float64) float64 {
	needed := f.inflow.Offsets
	for offsets, fate := range f.deadlines(position) {
		needed = max(needed, (offsets+trailingOffsets)/fate.seconds)
	}
	return needed
}
