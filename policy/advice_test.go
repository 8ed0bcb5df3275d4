package policy

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

func TestNeededPaceIsEnoughAndNotMuchMore(t *testing.T) {
	for share, wantLoss := range map[float64]bool{1: false, 0.8: true} {
		// A dense hour, then a trickle: the reader must outrun the inflow to get through the hour in time.
		w := newWorld(t, "retention.ms=3h")
		w.producesPerTick, w.commits[testGroup] = 100, 0
		w.run(time.Hour)
		w.producesPerTick = 1
		w.run(110 * time.Minute)
		needed, ok := w.wantState(report.StateAtRisk).NeededOffsetsPerSecond.Get()
		if !ok {
			t.Fatal("no pace is named")
		}
		w.readsPerTick[testGroup] = int64(math.Ceil(needed * 60 * share))
		if w.run(3 * time.Hour); (len(w.report.Losses) > 0) != wantLoss {
			t.Errorf("at %v of %v offsets/s the losses are %+v", share, needed, w.report.Losses)
		}
	}
}

func TestSuggestedRuleFitsTheDisk(t *testing.T) {
	for name, test := range map[string]struct {
		limit     string
		freeBytes int64
		want      string
	}{
		"roomy":              {"retention.ms=6h", 1 << 40, "    max_time: 7d\n"},
		"time bound by disk": {"retention.ms=6h", 2 * 10_000 * 60 * 20, "    max_time: 20h\n"},
		"size bound by disk": {"retention.bytes=1000000", 20 << 20, "    max_time: 9d\n    max_partition_bytes: 10MiB\n"},
		"no room":            {"retention.ms=6h", 1000, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.limit).warnsEarly()
			w.producesPerTick, w.freeBytes, w.commits[testGroup] = 10, test.freeBytes, 0
			w.run(30 * time.Minute)
			advice := w.report.Advice[0]
			if got := strings.TrimPrefix(advice.RuleYAML, "- topics: [\"orders\"]\n  hold:\n    groups: [\"billing\"]\n"); got != test.want {
				t.Errorf("got %q, want %q; steps %q", got, test.want, advice.Steps)
			}
		})
	}
}

func TestSuggestedRuleDoesNotTakeAGroupIDForAPattern(t *testing.T) {
	for group, glob := range map[string]string{"etl*": "etl?", "g\xff": "g?"} {
		w := newWorld(t, "retention.ms=6h").warnsEarly()
		w.producesPerTick, w.commits[group] = 10, 0
		w.run(30 * time.Minute)
		wantText(t, w.report.Advice[0].RuleYAML, `groups: ["`+glob+`"]`)
		if !model.MatchesAny([]string{glob}, group) {
			t.Errorf("%q does not cover %q", glob, group)
		}
	}
}

func TestASlowReaderAtRiskIsToldToSpeedUp(t *testing.T) {
	const ticksPerCommit, readsPerTick = 8, 54
	w := newWorld(t, "retention.ms=3h")
	w.settings.SegmentBytes, w.producesPerTick, w.commits[testGroup] = 500*recordBytes, 100, 0
	w.run(time.Hour)
	w.producesPerTick = 1
	w.run(time.Hour)
	warnings := 0
	for tick := 1; tick <= 60; tick++ {
		if tick%ticksPerCommit == 0 {
			w.commits[testGroup] += ticksPerCommit * readsPerTick
		}
		w.tick()
		if reader := w.reader(); reader.State == report.StateAtRisk && reader.Pace == report.PaceBehind {
			if warnings++; reader.NeededOffsetsPerSecond.Or(units.Forever) < reader.OffsetsPerSecond.Or(0) {
				t.Fatalf("%s. %s", reader.Reason, w.report.Advice[0].Steps[0])
			}
		}
	}
	if warnings == 0 {
		t.Error("the reader was never at risk while it moved")
	}
}
