package forecast

import (
	"math/rand/v2"
	"testing"

	"github.com/retaind/retaind/policy/retention"
)

func TestMarginIsTheFateOfAWalkFromTheFirstSegment(t *testing.T) {
	const offsetsPerSegment = 10
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		f := Forecast{NowMs: 10_000, Inflow: Rate{Bytes: float64(random.IntN(3))}, RollSeconds: float64(random.IntN(5)), WritesGoOn: random.IntN(2) == 0}
		f.Limits = retention.Limits{Ms: random.Int64N(12)*1000 - 1, Bytes: random.Int64N(20) - 1}
		for index := range 1 + random.Int64N(8) {
			next := retention.Segment{BaseOffset: index * offsetsPerSegment, SizeBytes: random.Int64N(4), LargestTimestampMs: (index + random.Int64N(6)) * 1000}
			f.Log.Segments, f.Log.EndOffset = append(f.Log.Segments, next), next.BaseOffset+offsetsPerSegment
		}
		f.Log.StartOffset = random.Int64N(f.Log.EndOffset)
		for index, want := range f.Fates {
			if got := f.Margin(f.Log.Segments[index].BaseOffset + random.Int64N(offsetsPerSegment)); got != want {
				t.Fatalf("segment %d has the margin %+v and the fate %+v in %+v", index, got, want, f)
			}
		}
	}
}
