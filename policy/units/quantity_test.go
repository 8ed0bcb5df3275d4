package units_test

import (
	"math"
	"testing"

	"github.com/retaind/retaind/policy/units"
)

func TestEveryValueIsKnown(t *testing.T) {
	for _, value := range []int64{0, 1, -1, math.MaxInt64, math.MinInt64 + 2} {
		if got, isKnown := units.Known(value).Get(); got != value || !isKnown {
			t.Errorf("%d reads back as %d, %t", value, got, isKnown)
		}
	}
	// A record's timestamp can be anything.
	if got, isKnown := units.Known[int64](math.MinInt64).Get(); got > math.MinInt64+2 || !isKnown {
		t.Errorf("the least integer reads back as %d, %t", got, isKnown)
	}
	for _, value := range []float64{0, -1.5, math.SmallestNonzeroFloat64, math.MaxFloat64, math.Inf(1), math.Inf(-1), math.NaN()} {
		if got, isKnown := units.Known(value).Get(); math.Float64bits(got) != math.Float64bits(value) || !isKnown {
			t.Errorf("%g reads back as %g, %t", value, got, isKnown)
		}
	}
}
