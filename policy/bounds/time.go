package bounds

import (
	"cmp"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// The time rule stops at the first segment that is young enough. So what keeps a record is the greatest
// timestamp from the log start up to it. That only rises along the log, and look-ups by time find it by halving.

const (
	// A bound may be early by a fiftieth of the margin. That is at most coarsestMs, and at least a 2000th of the limit.
	marginParts, limitParts = 50, 2000
	coarsestMs, finestMs    = 15 * 60 * 1000, 100
	// Ahead of a reader in danger, marks are an eighth of their own margin apart.
	aheadParts = 8
)

// Mark is the answer to a look-up by time.
type Mark struct {
	Offset int64 `json:"offset"`
	// AskedMs is later than the timestamp of every record before Offset.
	AskedMs int64 `json:"asked"`
	// TimestampMs is that of the record at Offset, and unknown if the look-up found none.
	TimestampMs units.Quantity[int64] `json:"timestamp,omitzero"`
}

// Aim says how close the bounds must come.
type Aim struct {
	// Limits are the least that the topic may come to keep.
	Limits retention.Limits
	// Horizon is how far ahead the way of the readers at Moving is followed.
	Horizon time.Duration
	Moving  []int64
}

func compareMark(mark Mark, offset int64) int { return cmp.Compare(mark.Offset, offset) }

// Learn takes in the first offset whose timestamp is not before askedMs, or a negative one for none.
func (l Log) Learn(askedMs, offset, timestampMs int64) Log {
	mark := Mark{Offset: offset, AskedMs: askedMs, TimestampMs: units.Known(max(timestampMs, askedMs))}
	switch {
	case offset < 0:
		mark = Mark{Offset: l.EndOffset, AskedMs: askedMs}
	case askedMs == 0:
		mark.Offset = l.StartOffset // only gaps come before the oldest record
	}
	index, isKnown := slices.BinarySearchFunc(l.Marks, mark.Offset, compareMark)
	rest := l.Marks[index:]
	if isKnown {
		mark.AskedMs = min(mark.AskedMs, rest[0].AskedMs)
		mark.TimestampMs = cmp.Or(mark.TimestampMs, rest[0].TimestampMs)
		rest = rest[1:]
	}
	for index > 0 && l.Marks[index-1].AskedMs >= askedMs && l.Marks[index-1].TimestampMs.IsUnknown() {
		index-- // it says less than the new one
	}
	l.Marks = slices.Concat(l.Marks[:index], []Mark{mark}, rest)
	return l
}

// marksAround returns the index of the last dated mark up to an offset, and of the first mark after it. Either may be out of range.
func (l *Log) marksAround(offset int64) (before, after int) {
	after, _ = slices.BinarySearchFunc(l.Marks, offset+1, compareMark)
	before = after - 1
	for before >= 0 && l.Marks[before].TimestampMs.IsUnknown() {
		before--
	}
	return before, after
}

// Shield returns a record that the one at an offset outlasts, or false if none is dated.
func (l *Log) Shield(offset int64) (shieldOffset, timestampMs int64, isDated bool) {
	before, _ := l.marksAround(offset)
	if before < 0 {
		return 0, 0, false
	}
	return l.Marks[before].Offset, l.Marks[before].TimestampMs.Or(0), true
}

// bracket returns between which times the greatest timestamp up to an offset lies. Later than now counts as now.
func (l *Log) bracket(offset int64) (leastMs, mostMs int64, isDated bool) {
	shield, leastMs, isDated := l.Shield(offset)
	mostMs = l.AtMs
	if _, after := l.marksAround(offset); after < len(l.Marks) {
		mostMs = min(mostMs, l.Marks[after].AskedMs-1)
	}
	if isDated && shield == offset {
		mostMs = leastMs
	}
	return leastMs, mostMs, isDated
}

// LikelyTimestampMs is a guess, to show a reader's age by. Nothing may be deleted on it.
func (l *Log) LikelyTimestampMs(offset int64) units.Quantity[int64] {
	leastMs, mostMs, isDated := l.bracket(offset)
	if !isDated {
		return units.Quantity[int64]{}
	}
	return units.Known(max(leastMs, min(l.arrivedAfterMs(offset), mostMs)))
}

// OldestMs is the timestamp of the first record.
func (l *Log) OldestMs() units.Quantity[int64] {
	if len(l.Marks) == 0 || l.Marks[0].AskedMs != 0 {
		return units.Quantity[int64]{}
	}
	return l.Marks[0].TimestampMs
}

// Question returns the time to look up next for readers at the positions, or false if the bounds are close enough.
func (l *Log) Question(positions []int64, aim Aim) (askMs int64, isNeeded bool) {
	if l.StartOffset >= l.EndOffset {
		return 0, false
	}
	if len(l.Marks) == 0 || l.Marks[0].AskedMs != 0 {
		return 0, true
	}
	worst := 1.0
	for _, position := range positions {
		leastMs, mostMs, isDated := l.bracket(position)
		looseness := float64(mostMs-leastMs) / float64(l.toleranceMs(position, leastMs, aim))
		if isDated && position < l.EndOffset && looseness > worst {
			worst, askMs, isNeeded = looseness, l.guess(position, leastMs, mostMs), true
		}
	}
	if isNeeded {
		return askMs, true
	}
	return l.questionAhead(aim)
}

func (l *Log) marginMs(timestampMs int64, aim Aim) int64 {
	return min(retention.AmountOf(aim.Limits.Ms), 1<<60) - (l.AtMs - timestampMs)
}

func (l *Log) toleranceMs(position, leastMs int64, aim Aim) int64 {
	// The size rule can take the shield, so that must be close in bytes too.
	shield, _, _ := l.Shield(position)
	if aim.Limits.Ms >= 0 && aim.Limits.Bytes >= 0 && l.MostBytesFrom(shield)-l.MostBytesFrom(position) > aim.Limits.Bytes/marginParts && !l.SizeBytes.IsUnknown() {
		return finestMs
	}
	return min(coarsestMs, max(l.marginMs(leastMs, aim)/marginParts, aim.Limits.Ms/limitParts, finestMs))
}

// guess tries the record's time of arrival, which is mostly its timestamp, and then halves its age or the bracket.
func (l *Log) guess(position, leastMs, mostMs int64) int64 {
	if arrivedMs := l.arrivedAfterMs(position); leastMs < arrivedMs && arrivedMs <= mostMs {
		return arrivedMs
	}
	// Most readers are near the end, so the steps back from now grow.
	const firstStepMs, growth = 60_000, 8
	return max(mostMs-max(firstStepMs, growth*(l.AtMs-mostMs)), leastMs+(mostMs-leastMs+1)/2)
}

// questionAhead dates the records that are about to go, where a reader has yet to pass them.
func (l *Log) questionAhead(aim Aim) (askMs int64, isNeeded bool) {
	if len(aim.Moving) == 0 {
		return 0, false
	}
	before, _ := l.marksAround(slices.Min(aim.Moving))
	for index := max(before, 0); index < len(l.Marks) && l.Marks[index].Offset+1 < l.EndOffset; index++ {
		leastMs, mostMs, isDated := l.bracket(l.Marks[index].Offset + 1)
		marginMs := l.marginMs(leastMs, aim)
		if marginMs >= l.horizonMs(aim) {
			break
		}
		stepMs := max(marginMs, -marginMs, aim.Limits.Ms/marginParts, finestMs*aheadParts) / aheadParts
		if isDated && mostMs-leastMs > 2*stepMs {
			return leastMs + stepMs, true
		}
	}
	return 0, false
}

// horizonMs leaves out the readers that are nowhere near a loss, as a warning does.
func (l *Log) horizonMs(aim Aim) int64 {
	return min(aim.Horizon.Milliseconds(), retention.AmountOf(aim.Limits.Ms)/2)
}

// marksFor keeps the oldest record's mark, those around each reader, and those ahead of one in danger.
func (l *Log) marksFor(positions []int64, aim Aim) []Mark {
	if len(l.Marks) <= 1+2*len(positions) {
		return l.Marks
	}
	isKept := make([]bool, len(l.Marks)+1)
	isKept[0] = true
	for _, position := range positions {
		before, after := l.marksAround(position)
		isKept[max(before, 0)], isKept[after] = true, true
		for index := max(before, 0); index < len(l.Marks); index++ {
			timestampMs, isDated := l.Marks[index].TimestampMs.Get()
			isKept[index] = true
			if isDated && l.marginMs(timestampMs, aim) >= l.horizonMs(aim) {
				break
			}
		}
	}
	var kept []Mark
	for index, mark := range l.Marks {
		if isKept[index] {
			kept = append(kept, mark)
		}
	}
	return kept
}

// NewestPossibleMs is not before the timestamp of any record up to an offset, unless that lies in the future.
func (l *Log) NewestPossibleMs(offset int64) (timestampMs int64, isDated bool) {
	_, timestampMs, isDated = l.bracket(offset)
	return timestampMs, isDated
}
