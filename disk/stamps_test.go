package disk

import (
	"testing"
	"time"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
)

// stamped is one compressed batch.
func stamped(t *testing.T, offset int64, timestampsMs ...int64) []byte {
	t.Helper()
	var builder segment.Builder
	builder.Start(segment.CodecZstd, 1<<20)
	for at, timestampMs := range timestampsMs {
		builder.Add(&segment.Record{Offset: int64(at), TimestampMs: timestampMs, Value: []byte("v")})
	}
	batch, err := builder.Finish()
	check(t, err)
	batch.Place(offset, 0)
	return batch
}

func TestBackDatedRecordIsFoundInsideABatch(t *testing.T) {
	f := newFixture(t)
	log := stamped(t, 0, 50_000, 49_500, 0, 51_000)
	f.write(f.path(0, segment.LogExt), log, len(log))
	equalSlices(t, "with no deadline", f.scan().BackDated)

	f.scanner.WatchStamps(func(string) time.Duration { return time.Second })
	equalSlices(t, "under a deadline", f.scan().BackDated, model.Stamp{Offset: 2})
	f.scan()
	equal(t, "logs opened while idle", f.count("open", segment.LogExt), 0)

	next := stamped(t, 4, 52_000, 7, 53_000)
	f.write(f.path(4, segment.LogExt), next, len(next))
	equalSlices(t, "after a roll", f.scan().BackDated, model.Stamp{Offset: 2}, model.Stamp{Offset: 5, TimestampMs: 7})
}

func TestOneScanReadsOnlySoManyRecords(t *testing.T) {
	f := newFixture(t)
	var log []byte
	var offset int64
	for ; len(log) < 4*stampBytesPerScan; offset++ {
		if offset == 0 {
			log = stamped(t, 0, 50_000)
			continue
		}
		log = append(log, log[:segment.Entry(log).Header().SizeBytes]...)
		segment.Batch(log[len(log)-int(segment.Entry(log).Header().SizeBytes):]).Place(offset, 0)
	}
	log = append(log, stamped(t, offset, 0)...)
	f.write(f.path(0, segment.LogExt), log, len(log))
	f.scan()

	f.scanner.WatchStamps(func(string) time.Duration { return time.Second })
	for range 4 {
		if found := f.scan().BackDated; len(found) > 0 || f.readBytes > 2*stampBytesPerScan {
			t.Fatalf("a scan read %d bytes, and found %v", f.readBytes, found)
		}
	}
	equalSlices(t, "in the end", f.scan().BackDated, model.Stamp{Offset: offset})
}
