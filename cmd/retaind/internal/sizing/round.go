package sizing

import (
	"math"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// People act on these figures as printed, so each is rounded to its safe side.

// AtLeast writes a size that is needed, rounded up.
func AtLeast(bytes int64) string { return formatRounded(bytes, math.Ceil) }

// AtMost writes a size that there is room for, rounded down.
func AtMost(bytes int64) string { return formatRounded(bytes, math.Floor) }

// formatRounded rounds to the last digit that [units.FormatBytes] shows.
func formatRounded(bytes int64, round func(float64) float64) string {
	step := 1.0
	for float64(bytes) >= 1024*step {
		step *= 1024
	}
	if step > 1 && float64(bytes) < 100*step {
		step /= 10
	}
	return units.FormatBytes(wholeBytes(round(float64(bytes)/step) * step))
}

// NoLongerThan writes a time that is survived, rounded down to the last unit that [units.FormatSeconds] shows.
func NoLongerThan(seconds float64) string {
	const day, year = 24 * time.Hour, 365 * 24 * time.Hour
	for _, band := range []struct{ from, step time.Duration }{
		{10 * year, year}, {100 * day, day}, {day, time.Hour}, {time.Hour, time.Minute}, {10 * time.Second, time.Second},
	} {
		if step := band.step.Seconds(); seconds >= band.from.Seconds() {
			return units.FormatSeconds(math.Floor(seconds/step) * step)
		}
	}
	return units.FormatSeconds(seconds)
}
