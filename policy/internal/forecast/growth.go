package forecast

import (
	"cmp"
	"math"
	"slices"

	"github.com/retaind/retaind/policy/units"
)

// DiskHorizonSeconds is a year. Today's rates say nothing about what lies beyond it.
const DiskHorizonSeconds = 365 * 24 * 3600

// Growth is the change in a filesystem's use from now on: straight lines, and drops where segments go.
type Growth struct {
	// HorizonSeconds is how far it is followed.
	HorizonSeconds float64
	bytesPerSecond float64
	// turns are the first exactTurns; later ones are summed in steps, by coarseStep.
	turns, steps []turn
}

const (
	// exactTurns keeps the memory of a forecast from growing with the segments on a disk.
	exactTurns = 2048
	// coarseShift leaves a float 9 bits of mantissa: a step is at most 0.2% of the time until it.
	coarseShift = 52 - 9
)

// coarseStep returns the step that a time falls in, and its end. A later turn errs towards a fuller disk.
func coarseStep(seconds float64) (index int, endSeconds float64) {
	step := math.Float64bits(max(seconds, 1)) >> coarseShift
	return int(step - math.Float64bits(1)>>coarseShift), math.Float64frombits((step + 1) << coarseShift)
}

func (g *Growth) add(next turn) {
	if len(g.turns) < exactTurns {
		g.turns = append(g.turns, next)
		return
	}
	if g.steps == nil {
		last, _ := coarseStep(g.HorizonSeconds)
		g.steps = make([]turn, last+1)
	}
	index, endSeconds := coarseStep(next.seconds)
	step := &g.steps[index]
	*step = turn{min(endSeconds, g.HorizonSeconds), step.freedBytes + next.freedBytes, step.endedBytesPerSecond + next.endedBytesPerSecond}
}

type turn struct {
	seconds, freedBytes, endedBytesPerSecond float64
}

// Free gives bytes back after some seconds.
func (g *Growth) Free(seconds float64, bytes int64) {
	if bytes > 0 && seconds < g.HorizonSeconds {
		g.add(turn{seconds: seconds, freedBytes: float64(bytes)})
	}
}

// Grow adds an inflow that lasts some seconds.
func (g *Growth) Grow(bytesPerSecond, forSeconds float64) {
	if bytesPerSecond < IdleBytesPerSecond {
		return
	}
	g.bytesPerSecond += bytesPerSecond
	if forSeconds < g.HorizonSeconds {
		g.add(turn{seconds: forSeconds, endedBytesPerSecond: bytesPerSecond})
	}
}

// Reaches returns when, within the horizon, use has grown by limitBytes, or else forever and the most it grows.
func (g *Growth) Reaches(limitBytes float64) (seconds, peakBytes float64) {
	if limitBytes <= 0 {
		return 0, 0
	}
	if g.bytesPerSecond == 0 {
		return units.Forever, 0
	}
	for _, step := range g.steps {
		if step.seconds > 0 {
			g.turns = append(g.turns, step)
		}
	}
	clear(g.steps)
	slices.SortFunc(g.turns, func(a, b turn) int { return cmp.Compare(a.seconds, b.seconds) })
	grownBytes, slope := 0.0, g.bytesPerSecond
	g.turns = append(g.turns, turn{seconds: g.HorizonSeconds})
	for _, turn := range g.turns {
		next := grownBytes + slope*(turn.seconds-seconds)
		if next >= limitBytes {
			return seconds + (limitBytes-grownBytes)/slope, limitBytes
		}
		peakBytes = max(peakBytes, next)
		seconds, grownBytes, slope = turn.seconds, next-turn.freedBytes, max(0, slope-turn.endedBytesPerSecond)
	}
	return units.Forever, peakBytes
}

// Reset empties the curve for another year's forecast, and keeps its memory.
func (g *Growth) Reset() {
	clear(g.steps)
	*g = Growth{HorizonSeconds: DiskHorizonSeconds, turns: g.turns[:0], steps: g.steps}
}
