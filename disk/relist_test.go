package disk

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// fourSegments has two batches in each closed segment and one in the active one.
func fourSegments(t *testing.T) *fixture {
	f := newFixture(t)
	f.closed(0, run(0, 100, 90))
	f.closed(2, run(2, 200, 210))
	f.closed(4, run(4, 300, 310))
	f.active(6, run(6, 400))
	return f
}

var fourShapes = []shape{{0, 2, 100}, {2, 2, 210}, {4, 2, 310}, {6, 1, 400}}

func TestClosedSegmentsAreAgedAsTheBrokerAgesThem(t *testing.T) {
	f := newFixture(t)
	f.closed(0, run(0, -1, -1))
	untimedMs := f.clock.UnixMilli()
	f.closed(2, run(2, 0))
	f.closed(3, run(3, 500))
	_, _, stale := encode(3, run(3, 450), true)
	f.write(f.path(3, ".timeindex"), stale, 0)
	f.active(4, nil)

	replica := f.scan()
	equalSlices(t, "segments", shapes(replica), shape{0, 2, untimedMs}, shape{2, 1, 0}, shape{3, 1, 450}, shape{4, 0, f.clock.UnixMilli()})
	equal(t, "end offset", replica.EndOffset, 4)
	equal(t, "first timestamp is unknown", replica.ActiveFirstTimestampMs.IsUnknown(), true)
	equalSlices(t, "warnings", replica.Warnings)

	f.closed(3, run(3, 500))
	f.age(f.dir)
	equal(t, "after recovery", shapes(f.scan())[2], shape{3, 1, 500})
}

func TestClosedSegmentsAreReadOnce(t *testing.T) {
	f := fourSegments(t)
	first := f.scan()
	equalSlices(t, "segments", shapes(first), fourShapes...)

	idle := f.scan()
	equal(t, "partitions entered while idle", f.count("enter", ""), 0)
	equal(t, "bytes read while idle", f.readBytes, 0)
	equal(t, "slice is shared", &idle.Segments[0], &first.Segments[0])

	f.closed(6, run(6, 400, 410))
	f.active(8, run(8, 500))
	f.rename(0, "", ".deleted")
	rolled := f.scan()
	equalSlices(t, "segments", shapes(rolled), shape{2, 2, 210}, shape{4, 2, 310}, shape{6, 2, 410}, shape{8, 1, 500})
	equal(t, "time indexes opened", f.count("open", ".timeindex"), 1)
	equal(t, "deleted files count", rolled.DeletedBytes >= 2*batchBytes, true)
	equalSlices(t, "the earlier result", shapes(first), fourShapes...)
}

func TestARebuiltTimeIndexIsReadAgain(t *testing.T) {
	f := fourSegments(t)
	f.write(f.path(2, ".timeindex"), nil, 0)
	emptied := f.scan().Segments[1]
	equal(t, "age with an empty index", emptied.LargestTimestampMs, emptied.ModifiedMs)

	_, _, rebuilt := encode(2, run(2, 200, 210), true)
	f.write(f.path(2, ".timeindex"), rebuilt, 0)
	for range 3 * leaseScans {
		f.scan()
	}
	equalSlices(t, "once the lease is out", shapes(f.scan()), fourShapes...)
}

func TestAPaddedTimeIndexDatesItsSegmentTo1970(t *testing.T) {
	f := fourSegments(t)
	check(t, os.Truncate(f.path(4, ".timeindex"), 1200))
	replica := f.scan()
	equal(t, "segment", shapes(replica)[2], shape{4, 2, 0})
	mentions(t, strings.Join(replica.Warnings, "\n"), "04.log", "ends in zeros")

	check(t, os.Chtimes(f.dir, time.Now(), time.Now()))
	equal(t, "after an unrelated change", shapes(f.scan())[2], shape{4, 2, 0})

	check(t, os.Truncate(f.path(4, ".timeindex"), 12))
	replica = f.scan()
	equalSlices(t, "once trimmed", shapes(replica), fourShapes...)
	equalSlices(t, "warnings", replica.Warnings)
}

func TestARollInProgressIsNotRemembered(t *testing.T) {
	f := newFixture(t)
	f.active(0, run(0, 100, 120))
	check(t, os.Truncate(f.path(0, ".log"), 1<<20))
	f.active(2, run(2, 200))
	check(t, os.Chtimes(f.dir, time.Now(), time.Now()))
	replica := f.scan()
	equalSlices(t, "while rolling", shapes(replica), shape{0, 2, 120}, shape{2, 1, 200})
	equalSlices(t, "warnings", replica.Warnings)

	f.closed(0, run(0, 100, 120))
	equalSlices(t, "after the roll", shapes(f.scan()), shape{0, 2, 120}, shape{2, 1, 200})
}

func TestAChangeWithinOneClockStepIsSeen(t *testing.T) {
	f := fourSegments(t)
	tick := time.Now()
	f.scanner.dirs[0].dir.now = func() time.Time { return tick.Add(time.Second) }
	check(t, os.Chtimes(f.dir, tick, tick))
	f.scan()
	f.rename(0, "", ".deleted")
	check(t, os.Chtimes(f.dir, tick, tick))
	equalSlices(t, "segments", shapes(f.scan()), fourShapes[1:]...)
}

func TestACopyOfTheLogsAloneIsEnough(t *testing.T) {
	f := fourSegments(t)
	indexes, err := filepath.Glob(filepath.Join(f.dir, "*index"))
	check(t, err)
	for _, index := range indexes {
		check(t, os.Remove(index))
	}
	replica := f.scan(3)
	equalSlices(t, "segments", shapes(replica), fourShapes...)
	equal(t, "unread bytes", replica.Places[0].UnreadBytes, 4*batchBytes)
	mentions(t, strings.Join(replica.Warnings, "\n"), "00.log and 2 more", "no .timeindex")
}

func TestCompactionIsFollowedThroughEachStep(t *testing.T) {
	f := fourSegments(t)
	f.scan()
	merged := []shape{{0, 1, 210}, {4, 2, 310}, {6, 1, 400}}

	f.compacted(0, ".cleaned", run(3, 210))
	equalSlices(t, "while cleaning", shapes(f.scan()), fourShapes...)
	f.rename(0, ".cleaned", ".swap")
	equalSlices(t, "swap written", shapes(f.scan()), merged...)
	f.rename(0, "", ".deleted")
	replica := f.scan(0)
	equalSlices(t, "one input gone", shapes(replica), merged...)
	equal(t, "next offset", replica.Places[0].NextOffset, 3)
	mentions(t, strings.Join(replica.Warnings, "\n"), ".log.swap", "compaction has not finished")
	f.rename(2, "", ".deleted")
	f.rename(0, ".swap", "")
	replica = f.scan()
	equalSlices(t, "done", shapes(replica), merged...)
	equalSlices(t, "warnings", replica.Warnings)
}

func TestRacesLeaveNoGap(t *testing.T) {
	races := map[string]struct {
		change func(f *fixture)
		want   []shape
	}{
		"retention": {func(f *fixture) {
			f.rename(0, "", ".deleted")
			f.rename(2, "", ".deleted")
		}, fourShapes[2:]},
		"compaction": {func(f *fixture) {
			f.compacted(2, ".swap", run(5, 310))
			f.rename(2, "", ".deleted")
			f.rename(4, "", ".deleted")
			f.rename(2, ".swap", "")
		}, []shape{{0, 2, 100}, {2, 1, 310}, {6, 1, 400}}},
		"compaction halfway": {func(f *fixture) {
			f.compacted(2, ".swap", run(5, 310))
			f.rename(2, "", ".deleted")
		}, []shape{{0, 2, 100}, {2, 1, 310}, {6, 1, 400}}},
		"truncation": {func(f *fixture) {
			f.rename(6, "", ".deleted")
			f.rename(4, "", ".deleted")
			f.active(2, run(2, 200))
		}, []shape{{0, 2, 100}, {2, 1, 200}}},
	}
	for name, race := range races {
		t.Run(name, func(t *testing.T) {
			// The change lands ahead of each of the scan's operations in turn.
			for step, reached := 0, true; reached; step++ {
				f := fourSegments(t)
				reached = false
				f.before = func(string, string) error {
					if len(f.calls) == step+1 {
						reached = true
						race.change(f)
					}
					return nil
				}
				if got := shapes(f.scan()); !slices.Equal(got, race.want) && !slices.Equal(got, fourShapes) {
					t.Fatalf("changed before %q: got %v, which the log never was", f.calls[step], got)
				}
				if f.before = nil; reached {
					equalSlices(t, "the next scan", shapes(f.scan()), race.want...)
				}
			}
		})
	}
}

func TestAPartitionDeletedDuringTheScanIsLeftOut(t *testing.T) {
	f := fourSegments(t)
	f.once("open", f.path(2, ".timeindex"), func() { check(t, os.RemoveAll(f.dir)) })
	dir := f.scanDir()
	equal(t, "problem", dir.Problem, "")
	equal(t, "replicas", len(dir.Replicas), 0)
}

func TestARecreatedTopicStartsAfresh(t *testing.T) {
	f := fourSegments(t)
	metadata := filepath.Join(f.dir, "partition.metadata")
	f.write(metadata, []byte("version: 0\ntopic_id: AAAAAAAAAAAAAAAAAAAAAQ"), 0)
	equal(t, "topic id", f.scan(1).TopicID, "AAAAAAAAAAAAAAAAAAAAAQ")

	check(t, os.RemoveAll(f.dir))
	check(t, os.Mkdir(f.dir, 0o755))
	f.write(metadata, []byte("version: 0\ntopic_id: AAAAAAAAAAAAAAAAAAAAAg"), 0)
	f.closed(0, run(0, 700, 710))
	f.active(2, nil)
	replica := f.scan(1)
	equal(t, "topic id", replica.TopicID, "AAAAAAAAAAAAAAAAAAAAAg")
	equal(t, "first segment", shapes(replica)[0], shape{0, 2, 710})
	equal(t, "next timestamp", replica.Places[0].NextTimestampMs.Or(0), 710)
}

func TestAStalledScanDoesNotTakeAFreshChangeForSettled(t *testing.T) {
	f := fourSegments(t)
	// The scan reads the clock, and then waits ten seconds for the disk.
	tick := time.Now()
	f.scanner.dirs[0].dir.now = func() time.Time { return tick.Add(-10 * time.Second) }
	check(t, os.Chtimes(f.dir, tick, tick))
	f.scan()

	f.scanner.dirs[0].dir.now = time.Now
	f.closed(6, run(6, 400))
	f.active(7, run(7, 500))
	check(t, os.Chtimes(f.dir, tick, tick))
	equal(t, "end offset after a roll in the same tick", f.scan().EndOffset, 8)
}
