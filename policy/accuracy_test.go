package policy

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/units"
)

// slowReaderErrors runs a reader that commits at its own rhythm, and falls to a
// steady share of the inflow. It returns how late each forecast was, in seconds and as a share of its horizon.
func slowReaderErrors(t *testing.T, seed uint64) (lateSeconds, shares []float64) {
	const step, interval = 100 * time.Millisecond, 2 * time.Second
	random := rand.New(rand.NewPCG(seed, 1))
	between := func(least, most float64) float64 { return least + (most-least)*random.Float64() }
	recordsPerSecond, keepsSeconds, faltersSeconds, share := between(4, 16), between(30, 60), between(10, 40), between(0.2, 0.5)
	stepsPerCommit := 10 + random.IntN(20)
	limit := fmt.Sprintf("retention.bytes=%.0f", keepsSeconds*recordsPerSecond*recordBytes)
	if seed%2 == 1 {
		limit = fmt.Sprintf("retention.ms=%.0f", keepsSeconds*1000)
	}
	w := newWorld(t, limit)
	w.rules.Interval, w.settings.SegmentBytes, w.commits[testGroup] = interval, int64(between(3, 15)*recordsPerSecond*recordBytes), 0

	var madeAt, namedAt []float64
	for steps := 0; w.log.StartOffset <= w.commits[testGroup]; steps++ {
		w.now = w.now.Add(step)
		elapsed := w.now.Sub(epoch).Seconds()
		w.produce(int(elapsed*recordsPerSecond)-int(w.log.EndOffset), w.now)
		if steps%stepsPerCommit == 0 {
			w.commits[testGroup] = int64((min(elapsed, faltersSeconds) + share*max(0, elapsed-faltersSeconds)) * recordsPerSecond)
		}
		if w.retain(); steps%int(interval/step) > 0 {
			continue
		}
		// Before this, its pace still spans commits from when it kept up.
		if w.look(); elapsed > faltersSeconds+(forecast.PaceSteps+2)*max(interval, time.Duration(stepsPerCommit)*step).Seconds() {
			madeAt, namedAt = append(madeAt, elapsed), append(namedAt, elapsed+w.report.Readers[0].LossInSeconds.Or(units.Forever))
		}
	}
	lostAt := w.now.Sub(epoch).Seconds()
	for index, at := range madeAt {
		if late := namedAt[index] - lostAt; at < lostAt {
			lateSeconds, shares = append(lateSeconds, late), append(shares, math.Abs(late)/(lostAt-at))
		}
	}
	return lateSeconds, shares
}

func TestSlowReadersForecastIsNeverLate(t *testing.T) {
	var allShares []float64
	for seed := range uint64(100) {
		lateSeconds, shares := slowReaderErrors(t, seed)
		if latest := slices.Max(append(lateSeconds, 0)); latest > 2 {
			t.Errorf("seed %d: a forecast was %.1f s late, which is over a cycle", seed, latest)
		}
		allShares = append(allShares, shares...)
	}
	if slices.Sort(allShares); allShares[len(allShares)/2] > 0.05 {
		t.Errorf("the median error is %.0f%% of the horizon", 100*allShares[len(allShares)/2])
	}
}
