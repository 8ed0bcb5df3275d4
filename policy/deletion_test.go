package policy

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// logOf builds segments of ten offsets each from (size, timestamp) pairs.
func logOf(pairs ...[2]int64) Log {
	var log Log
	for _, pair := range pairs {
		log.Segments = append(log.Segments, Segment{BaseOffset: log.EndOffset, SizeBytes: pair[0], LargestTimestampMs: pair[1]})
		if pair[0] > 0 {
			log.EndOffset += 10
		}
	}
	log.HighWatermark = log.EndOffset
	return log
}

func TestDeletable(t *testing.T) {
	const now = 1000
	three := logOf([2]int64{100, 100}, [2]int64{100, 200}, [2]int64{100, 300})
	with := func(start, highWatermark int64) Log {
		log := three
		log.StartOffset, log.HighWatermark = start, highWatermark
		return log
	}
	future := logOf([2]int64{100, 9000}, [2]int64{100, 100}, [2]int64{100, 900})
	for name, test := range map[string]struct {
		log    Log
		limits Retention
		want   []DeletionRule
	}{
		"no limits":                         {three, Retention{-1, -1}, nil},
		"size: equality deletes":            {three, Retention{-1, 200}, []DeletionRule{RuleSize}},
		"size: a byte more keeps":           {three, Retention{-1, 201}, nil},
		"size 0 takes the active segment":   {three, Retention{-1, 0}, []DeletionRule{RuleSize, RuleSize, RuleSize}},
		"time: equality keeps":              {three, Retention{800, -1}, []DeletionRule{RuleTime}},
		"time takes the active segment":     {three, Retention{0, -1}, []DeletionRule{RuleTime, RuleTime, RuleTime}},
		"the greatest limit":                {three, Retention{math.MaxInt64, math.MaxInt64}, nil},
		"an empty active segment stays":     {logOf([2]int64{100, 1}, [2]int64{0, 1}), Retention{0, 0}, []DeletionRule{RuleSize}},
		"the high watermark stops all":      {with(0, 19), Retention{0, 0}, []DeletionRule{RuleSize}},
		"log start, whole segments only":    {with(19, 30), Retention{-1, -1}, []DeletionRule{RuleLogStart}},
		"log start spares the last":         {with(30, 30), Retention{-1, -1}, []DeletionRule{RuleLogStart, RuleLogStart}},
		"all three rules in order":          {with(10, 30), Retention{0, 100}, []DeletionRule{RuleLogStart, RuleSize, RuleTime}},
		"a future timestamp shields":        {future, Retention{500, -1}, nil},
		"size exposes what it had shielded": {future, Retention{500, 200}, []DeletionRule{RuleSize, RuleTime}},
	} {
		if got := Deletable(test.log, test.limits, now); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

// With no inflow, the forecast must name the very millisecond from which a pass takes each segment.
func TestForecastAgreesWithThePass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const now = 5000
		var pairs [][2]int64
		for range rapid.IntRange(1, 8).Draw(t, "segments") {
			pairs = append(pairs, [2]int64{rapid.Int64Range(1, 5).Draw(t, "size"), rapid.Int64Range(0, 2*now).Draw(t, "timestamp")})
		}
		log := logOf(pairs...)
		log.StartOffset = rapid.Int64Range(0, log.EndOffset).Draw(t, "start")
		limits := Retention{Ms: rapid.Int64Range(-1, now).Draw(t, "ms"), Bytes: rapid.Int64Range(-1, 30).Draw(t, "bytes")}
		goesAt := func(index int, ms int64) bool { return index < len(Deletable(log, limits, ms)) }

		for index, fate := range (forecast{log: log, limits: limits, nowMs: now, rollSeconds: forever}).fates() {
			if fate.rule == RuleNone {
				if goesAt(index, 100*now) {
					t.Fatalf("segment %d goes, but the forecast says never", index)
				}
				continue
			}
			ms := now + int64(math.Round(fate.seconds*1000))
			if !goesAt(index, ms) || (ms > now && goesAt(index, ms-1)) || Deletable(log, limits, ms)[index] != fate.rule {
				t.Fatalf("segment %d: the forecast says %+v, the pass then %v", index, fate, Deletable(log, limits, ms))
			}
		}
	})
}
