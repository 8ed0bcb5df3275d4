package page

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// logOf has a segment of ten offsets for each age, from offset 0.
func logOf(ages ...time.Duration) report.PartitionExplanation {
	var partition report.PartitionExplanation
	for i, age := range ages {
		partition.Segments = append(partition.Segments, report.SegmentExplanation{
			BaseOffset: int64(i) * 10, EndOffset: int64(i+1) * 10, Bytes: 100, LargestTimestampMs: epoch.Add(-age).UnixMilli(), Active: i == len(ages)-1,
		})
	}
	return partition
}

func at(offsets ...int64) (readers list[report.Reader]) {
	for _, offset := range offsets {
		readers.Items = append(readers.Items, report.Reader{Offset: units.Known(offset)})
	}
	return readers
}

func near(a, b percent) bool { return math.Abs(float64(a-b)) < 0.01 }

func TestPicturePlacesTheEdgeAndTheReaders(t *testing.T) {
	partition := logOf(3*time.Hour, 2*time.Hour, time.Hour, 0)
	partition.Segments[0].DeletableNow, partition.BaselineStartOffset = true, 20
	readers := at(0, 15, 20, 40, 99)
	readers.Items = append(readers.Items, report.Reader{})
	p := draw(partition, epoch, readers)
	var kinds []segmentKind
	for _, block := range p.Blocks {
		kinds = append(kinds, block.Kind)
	}
	if !slices.Equal(kinds, []segmentKind{segmentDue, segmentHeld, segmentKept, segmentActive}) || !near(p.Edge, 50) || p.HeldBytes != 100 || p.OutOfOrder {
		t.Errorf("got %+v", p)
	}
	for i, want := range []percent{0, 37.5, 50, 100, 100} {
		if lane := p.Lanes.Items[i]; !lane.Placed || !near(lane.X, want) {
			t.Errorf("offset %d is at %v, want %v", lane.Offset.Or(-1), lane.X, want)
		}
	}
	if p.Lanes.Items[5].Placed {
		t.Error("a reader with no known position is drawn")
	}
	if len(p.Ticks) != 2 || p.Ticks[0].Label != "now" || p.Ticks[1].Label != "3h ago" || !near(p.Ticks[1].X, 25) {
		t.Errorf("ticks %+v", p.Ticks)
	}
}

func TestWidthFollowsTime(t *testing.T) {
	blocks := draw(logOf(10*time.Hour, 9*time.Hour, 0), epoch, at()).Blocks
	if blocks[2].Width < 5*blocks[1].Width {
		t.Errorf("nine hours against one: %+v", blocks)
	}
}

func TestALostReaderStandsBeforeTheLog(t *testing.T) {
	partition := logOf(2*time.Hour, time.Hour, 0)
	partition.Segments = partition.Segments[1:]
	if p := draw(partition, epoch, at(3)); p.Lanes.Items[0].X >= p.Blocks[0].X {
		t.Errorf("got %+v", p)
	}
}

func TestOddLogsFillThePictureExactly(t *testing.T) {
	many := make([]time.Duration, 20_000)
	for i := range many {
		many[i] = time.Duration(len(many)-i) * time.Minute
	}
	extreme := logOf(0, 0, 0)
	extreme.Segments[0].LargestTimestampMs, extreme.Segments[1].LargestTimestampMs = math.MinInt64, math.MaxInt64
	for name, test := range map[string]struct {
		partition  report.PartitionExplanation
		outOfOrder bool
	}{
		"empty":       {report.PartitionExplanation{Segments: []report.SegmentExplanation{{Active: true}}}, false},
		"all at once": {logOf(0, 0, 0), false},
		"many":        {logOf(many...), false},
		"future":      {logOf(2*time.Hour, -365*day, time.Hour, 0), true},
		"back-dated":  {logOf(2*time.Hour, 365*day, time.Hour, 0), true},
		"extreme":     {extreme, true},
	} {
		p, reached := draw(test.partition, epoch, at(0)), percent(0)
		for _, block := range p.Blocks {
			if !near(block.X, reached) || block.Width <= 0 {
				t.Errorf("%s: %+v after %v", name, block, reached)
			}
			reached += block.Width
		}
		if !near(reached, 100) || len(p.Blocks) > 100 || p.OutOfOrder != test.outOfOrder {
			t.Errorf("%s: %d blocks reach %v, out of order: %v", name, len(p.Blocks), reached, p.OutOfOrder)
		}
	}
}
