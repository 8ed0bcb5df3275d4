package forecast

import (
	"testing"

	"github.com/retaind/retaind/policy/units"
)

func TestManyDeletionsAreCountedALittleLate(t *testing.T) {
	// A byte comes in each second, and after a day one goes each second for ever.
	const day, segments, segmentSeconds = 86400, 20 * exactTurns, 10
	curve := Growth{HorizonSeconds: day + segments*segmentSeconds}
	curve.Grow(1, units.Forever)
	for index := range segments {
		curve.Free(float64(day+index*segmentSeconds), segmentSeconds)
	}
	if len(curve.turns) > exactTurns {
		t.Errorf("it keeps %d turns", len(curve.turns))
	}
	if seconds, peakBytes := curve.Reaches(2 * day); seconds != units.Forever || peakBytes < day || peakBytes > day+0.002*curve.HorizonSeconds {
		t.Errorf("full after %v s, with a peak of %v bytes", seconds, peakBytes)
	}
	if seconds, _ := curve.Reaches(day / 2); seconds != day/2 {
		t.Errorf("half the peak is reached after %v s", seconds)
	}
}
