package policy

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// logOf builds segments of ten offsets each from (size, timestamp) pairs.
func logOf(pairs ...[2]int64) retention.Log {
	var log retention.Log
	for _, pair := range pairs {
		log.Segments = append(log.Segments, retention.Segment{BaseOffset: log.EndOffset, SizeBytes: pair[0], LargestTimestampMs: pair[1]})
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
	with := func(start, highWatermark int64) retention.Log {
		log := three
		log.StartOffset, log.HighWatermark = start, highWatermark
		return log
	}
	future := logOf([2]int64{100, 9000}, [2]int64{100, 100}, [2]int64{100, 900})
	for name, test := range map[string]struct {
		log    retention.Log
		limits retention.Limits
		want   []retention.DeletionRule
	}{
		"no limits":                         {three, retention.Limits{Ms: -1, Bytes: -1}, nil},
		"size: equality deletes":            {three, retention.Limits{Ms: -1, Bytes: 200}, []retention.DeletionRule{retention.RuleSize}},
		"size: a byte more keeps":           {three, retention.Limits{Ms: -1, Bytes: 201}, nil},
		"size 0 takes the active segment":   {three, retention.Limits{Ms: -1, Bytes: 0}, []retention.DeletionRule{retention.RuleSize, retention.RuleSize, retention.RuleSize}},
		"time: equality keeps":              {three, retention.Limits{Ms: 800, Bytes: -1}, []retention.DeletionRule{retention.RuleTime}},
		"time takes the active segment":     {three, retention.Limits{Ms: 0, Bytes: -1}, []retention.DeletionRule{retention.RuleTime, retention.RuleTime, retention.RuleTime}},
		"the greatest limit":                {three, retention.Limits{Ms: math.MaxInt64, Bytes: math.MaxInt64}, nil},
		"an empty active segment stays":     {logOf([2]int64{100, 1}, [2]int64{0, 1}), retention.Limits{Ms: 0, Bytes: 0}, []retention.DeletionRule{retention.RuleSize}},
		"the high watermark stops all":      {with(0, 19), retention.Limits{Ms: 0, Bytes: 0}, []retention.DeletionRule{retention.RuleSize}},
		"log start, whole segments only":    {with(19, 30), retention.Limits{Ms: -1, Bytes: -1}, []retention.DeletionRule{retention.RuleLogStart}},
		"log start spares the last":         {with(30, 30), retention.Limits{Ms: -1, Bytes: -1}, []retention.DeletionRule{retention.RuleLogStart, retention.RuleLogStart}},
		"all three rules in order":          {with(10, 30), retention.Limits{Ms: 0, Bytes: 100}, []retention.DeletionRule{retention.RuleLogStart, retention.RuleSize, retention.RuleTime}},
		"a future timestamp shields":        {future, retention.Limits{Ms: 500, Bytes: -1}, nil},
		"size exposes what it had shielded": {future, retention.Limits{Ms: 500, Bytes: 200}, []retention.DeletionRule{retention.RuleSize, retention.RuleTime}},
	} {
		if got := retention.Deletable(test.log, test.limits, now); !slices.Equal(got, test.want) {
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
		limits := retention.Limits{Ms: rapid.Int64Range(-1, now).Draw(t, "ms"), Bytes: rapid.Int64Range(-1, 30).Draw(t, "bytes")}
		goesAt := func(index int, ms int64) bool { return index < len(retention.Deletable(log, limits, ms)) }

		for index, fate := range (&forecast.Forecast{Log: log, Limits: limits, NowMs: now, RollSeconds: units.Forever}).Fates {
			if fate.Rule == retention.RuleNone {
				if goesAt(index, 100*now) {
					t.Fatalf("segment %d goes, but the forecast says never", index)
				}
				continue
			}
			ms := now + int64(math.Round(fate.Seconds*1000))
			if !goesAt(index, ms) || (ms > now && goesAt(index, ms-1)) || retention.Deletable(log, limits, ms)[index] != fate.Rule {
				t.Fatalf("segment %d: the forecast says %+v, the pass then %v", index, fate, retention.Deletable(log, limits, ms))
			}
		}
	})
}
