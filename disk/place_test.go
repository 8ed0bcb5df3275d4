package disk

import (
	"io/fs"
	"testing"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

func placeAt(offset, nextOffset, timestampMs, unreadBatches int64) model.Place {
	return model.Place{Offset: offset, NextOffset: nextOffset, NextTimestampMs: units.Known(timestampMs), UnreadBytes: unreadBatches * batchBytes}
}

func TestPlacesPassMarkersAndGaps(t *testing.T) {
	f := newFixture(t)
	f.closed(10, []batch{{offset: 10, records: 5, timestampMs: 100}, {offset: 15, records: 1, timestampMs: 110, control: true}})
	f.closed(16, []batch{{offset: 16, records: 2, timestampMs: 120, empty: true}, {offset: 25, records: 5, timestampMs: 130}})
	active := []batch{{offset: 30, records: 1, timestampMs: 140}, {offset: 31, records: 1, timestampMs: 150, control: true}}
	f.active(30, active)

	equalSlices(t, "places", f.scan(99, 31, 3, 12, 15, 12, 30, 32).Places,
		placeAt(3, 10, 100, 6), placeAt(12, 12, 100, 6), placeAt(15, 25, 130, 3), placeAt(30, 30, 140, 2),
		model.Place{Offset: 31, NextOffset: 32}, model.Place{Offset: 32, NextOffset: 32}, model.Place{Offset: 99, NextOffset: 32})
	f.scan(3, 12, 15, 30, 31, 32)
	equal(t, "bytes read for readers that stand still", f.readBytes, 0)

	f.active(30, append(active, run(32, 160)...))
	equalSlices(t, "after an append", f.scan(12, 31).Places, placeAt(12, 12, 100, 7), placeAt(31, 32, 160, 1))
	equal(t, "closed segments opened", f.count("open", "10.log"), 0)

	f.rename(10, "", ".deleted")
	equalSlices(t, "after a deletion", f.scan(12).Places, placeAt(12, 25, 130, 4))
}

func TestAPlaceIsFoundThroughTheIndex(t *testing.T) {
	f := newFixture(t)
	f.closed(0, run(0, rising(1000, 2000)...))
	f.active(2000, nil)
	f.scan()
	for _, offset := range []int64{1, 4, 5, 6, 1234, 1999} {
		equalSlices(t, "place", f.scan(offset).Places, placeAt(offset, offset, 1000+offset, 2000-offset))
		if f.readBytes > 16<<10 {
			t.Errorf("read %d bytes to place %d", f.readBytes, offset)
		}
	}
}

func TestAPlaceFollowsCompaction(t *testing.T) {
	f := fourSegments(t)
	equalSlices(t, "before", f.scan(2).Places, placeAt(2, 2, 200, 5))
	f.compacted(2, ".swap", run(3, 210))
	f.rename(2, ".swap", "")
	equalSlices(t, "after", f.scan(2).Places, placeAt(2, 3, 210, 4))
}

func TestAnUnreadablePlaceIsLeftOut(t *testing.T) {
	f := fourSegments(t)
	f.before = func(op, name string) error {
		if op == "open" && name == "00000000000000000002.log" {
			return fs.ErrPermission
		}
		return nil
	}
	equalSlices(t, "places", f.scan(3, 4).Places, placeAt(4, 4, 300, 3))
}
