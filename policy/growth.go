package policy

import (
	"cmp"
	"math"
	"slices"
)

// diskHorizonSeconds is a year. Today's rates say nothing about what lies beyond it.
const diskHorizonSeconds = 365 * 24 * 3600

// growthCurve is the change in a filesystem's use from now on: straight lines, and drops where segments go.
type growthCurve struct {
	// horizonSeconds is how far it is followed.
	horizonSeconds float64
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

func (g *growthCurve) add(next turn) {
	if len(g.turns) < exactTurns {
		g.turns = append(g.turns, next)
		return
	}
	if g.steps == nil {
		last, _ := coarseStep(g.horizonSeconds)
		g.steps = make([]turn, last+1)
	}
	index, endSeconds := coarseStep(next.seconds)
	step := &g.steps[index]
	*step = turn{min(endSeconds, g.horizonSeconds), step.freedBytes + next.freedBytes, step.endedBytesPerSecond + next.endedBytesPerSecond}
}

type turn struct {
	seconds, freedBytes, endedBytesPerSecond float64
}

func (g *growthCurve) free(seconds float64, bytes int64) {
	if bytes > 0 && seconds < g.horizonSeconds {
		g.add(turn{seconds: seconds, freedBytes: float64(bytes)})
	}
}

func (g *growthCurve) grow(bytesPerSecond, forSeconds float64) {
	if bytesPerSecond < idleBytesPerSecond {
		return
	}
	g.bytesPerSecond += bytesPerSecond
	if forSeconds < g.horizonSeconds {
		g.add(turn{seconds: forSeconds, endedBytesPerSecond: bytesPerSecond})
	}
}

// reaches returns when, within the horizon, use has grown by limitBytes, or else forever and the most it grows.
func (g *growthCurve) reaches(limitBytes float64) (seconds, peakBytes float64) {
	if limitBytes <= 0 {
		return 0, 0
	}
	if g.bytesPerSecond == 0 {
		return forever, 0
	}
	for _, step := range g.steps {
		if step.seconds > 0 {
			g.turns = append(g.turns, step)
		}
	}
	clear(g.steps)
	slices.SortFunc(g.turns, func(a, b turn) int { return cmp.Compare(a.seconds, b.seconds) })
	grownBytes, slope := 0.0, g.bytesPerSecond
	for _, turn := range append(g.turns, turn{seconds: g.horizonSeconds}) {
		next := grownBytes + slope*(turn.seconds-seconds)
		if next >= limitBytes {
			return seconds + (limitBytes-grownBytes)/slope, limitBytes
		}
		peakBytes = max(peakBytes, next)
		seconds, grownBytes, slope = turn.seconds, next-turn.freedBytes, max(0, slope-turn.endedBytesPerSecond)
	}
	return forever, peakBytes
}

// unlinkSeconds is the longest from a segment's becoming deletable to its space coming back.
func (e *evaluation) unlinkSeconds(settings Settings) float64 {
	return e.CheckInterval.Seconds() + float64(settings.DeleteDelayMs)/1000
}

// addReplica adds a replica under limits, less its first segments, which the
// caller has accounted for. It counts deletions late, since for a disk the wait
// for the check and the unlink is a cost.
func (g *growthCurve) addReplica(replica *replicaView, limits Retention, goneSegments int, inflow rate, delaySeconds float64) {
	if replica.stuck {
		g.grow(inflow.Bytes, forever)
		return
	}
	forecast := replica.forecast(limits, inflow, replica.flow.continuous)
	var last fate
	for index, fate := range forecast.fates() {
		if last = fate; fate.seconds >= g.horizonSeconds {
			break
		} else if index >= goneSegments {
			g.free(fate.seconds+delaySeconds, replica.Segments[index].SizeBytes)
		}
	}
	if copying := replica.growthBytesPerSecond.Or(0); replica.backlogBytes > 0 && copying > 0 {
		g.grow(copying, replica.backlogBytes/copying)
	}
	switch {
	case replica.topic.Internal && !replica.settings.Delete:
		// Its keys repeat, so little is left of a segment once it has closed.
		g.grow(inflow.Bytes, 2*forecast.periodSeconds)
	case replica.settings.Compact && !replica.settings.Delete:
		g.grow(replica.growthBytesPerSecond.Or(0), forever)
	default:
		// New data piles up to the peak of its sawtooth: the limit, a segment and the delay.
		g.grow(inflow.Bytes, max(forecast.keeps().seconds+forecast.periodSeconds, last.seconds)+delaySeconds)
	}
}
