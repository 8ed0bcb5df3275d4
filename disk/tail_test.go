package disk

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestALargeActiveSegmentIsReadThroughItsIndexes(t *testing.T) {
	f := newFixture(t)
	timestampsMs := rising(1000, 2000)
	timestampsMs[7] = 9000
	f.active(50, run(50, timestampsMs...))
	replica := f.scan()
	equalSlices(t, "segments", shapes(replica), shape{50, 2000, 9000})
	equal(t, "end offset", replica.EndOffset, 2050)
	equal(t, "first timestamp", replica.ActiveFirstTimestampMs.Or(0), 1000)
	if f.readBytes > 32<<10 {
		t.Errorf("read %d bytes", f.readBytes)
	}
	if replica.OtherBytes == 0 || replica.OtherBytes > 1<<20 {
		t.Errorf("the sparse indexes count as %d bytes", replica.OtherBytes)
	}

	f.active(50, run(50, append(timestampsMs, 9500)...))
	equalSlices(t, "after an append", shapes(f.scan()), shape{50, 2001, 9500})
	equal(t, "indexes opened", f.count("open", "index"), 0)
	equalSlices(t, "the earlier result", shapes(replica), shape{50, 2000, 9000})
}

func TestOnlyWholeBatchesCount(t *testing.T) {
	log, _, _ := encode(0, run(0, 100, 200, 300), false)
	whole := log[: 2*batchBytes : 2*batchBytes]
	tails := map[string]struct {
		data    []byte
		warning string
	}{
		"torn header":  {data: log[:len(whole)+10]},
		"torn body":    {data: log[:len(log)-1]},
		"preallocated": {data: append(whole, make([]byte, 1<<20)...)},
		"garbage":      {append(whole, bytes.Repeat([]byte{0xee}, 100)...), "byte 2048"},
		"stale batch":  {append(whole, log[:batchBytes]...), "backwards"},
	}
	for name, test := range tails {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.write(f.path(0, ".log"), test.data, 0)
			replica := f.scan()
			equal(t, "segment", replica.Segments[0].SizeBytes, 2*batchBytes)
			equal(t, "end offset", replica.EndOffset, 2)
			equal(t, "warned", len(replica.Warnings) > 0, test.warning != "")
			mentions(t, strings.Join(replica.Warnings, "\n"), test.warning)

			f.write(f.path(0, ".log"), log, len(test.data))
			equalSlices(t, "once written", shapes(f.scan()), shape{0, 3, 300})
		})
	}
}

func TestIndexesAheadOfTheLogAreNotBelieved(t *testing.T) {
	f := newFixture(t)
	f.active(0, run(0, rising(1000, 200)...))
	check(t, os.Truncate(f.path(0, ".log"), 100*batchBytes+5))
	equalSlices(t, "segments", shapes(f.scan()), shape{0, 100, 1099})
}

// A follower appends, truncates and appends again between scans.
func TestTheActiveSegmentIsFollowedThroughRandomChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	f := newFixture(t)
	timestampsMs := []int64{5}
	f.active(0, nil)
	for range 150 {
		if random.IntN(3) == 0 {
			timestampsMs = timestampsMs[:1+random.IntN(len(timestampsMs))]
		}
		for range random.IntN(1 << random.IntN(9)) {
			timestampsMs = append(timestampsMs, random.Int64N(1<<40))
		}
		f.truncateAndRefill(run(0, timestampsMs...))
		count := int64(len(timestampsMs))
		replica := f.scan(20)
		equalSlices(t, "segments", shapes(replica), shape{0, count, slices.Max(timestampsMs)})
		equal(t, "unread bytes", replica.Places[0].UnreadBytes, max(count-20, 0)*batchBytes)
		if count > 20 {
			equal(t, "next timestamp", replica.Places[0].NextTimestampMs.Or(0), timestampsMs[20])
		}
	}
}

// truncateAndRefill changes the active segment as a follower does: a broker
// that truncates an index only moves its cursor, so old entries stay behind the new.
func (f *fixture) truncateAndRefill(batches []batch) {
	log, offsetIndex, timeIndex := encode(0, batches, false)
	for ext, entries := range map[string][]byte{".index": offsetIndex, ".timeindex": timeIndex} {
		index, err := os.OpenFile(f.path(0, ext), os.O_WRONLY, 0)
		check(f.t, err)
		_, err = index.Write(entries)
		check(f.t, errors.Join(err, index.Close()))
	}
	f.write(f.path(0, ".log"), log, 0)
}

func TestIndexEntriesLeftByATruncationAreNotBelieved(t *testing.T) {
	// Records of one timestamp add one time entry, which overwrites few of the old.
	for name, test := range map[string]struct{ cut, refill []int64 }{
		"the cut records were younger": {rising(900_000, 100), slices.Repeat([]int64{2000}, 200)},
		"the cut records were older":   {rising(2000, 100), append([]int64{900_000}, rising(3000, 200)...)},
	} {
		t.Run(name, func(t *testing.T) {
			f, kept := newFixture(t), rising(1000, 100)
			f.active(0, run(0, slices.Concat(kept, test.cut)...))
			f.scan()
			timestampsMs := slices.Concat(kept, test.refill)
			f.truncateAndRefill(run(0, timestampsMs...))
			equalSlices(t, "segments", shapes(f.scan()), shape{0, int64(len(timestampsMs)), slices.Max(timestampsMs)})
		})
	}
}
