package engine

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/disk/internal/faultfs"
	"github.com/retaind/retaind/disk/segment"
)

var codecs = []segment.Codec{segment.CodecNone, segment.CodecGzip, segment.CodecSnappy, segment.CodecLZ4, segment.CodecZstd}

func TestAppendRefuses(t *testing.T) {
	plain := func() []byte { return keyed(segment.CodecNone, "a=1", "b=2") }
	at := func(timestampMs int64) []byte { return batchOf(segment.CodecGzip, record{timestampMs: timestampMs}) }
	large := func() []byte { return keyed(segment.CodecZstd, "a="+strings.Repeat("x", 5000)) }
	flipped := plain()
	flipped[70] ^= 1
	for _, test := range []struct {
		name, setting string
		batch         []byte
		want          error
	}{
		{"nothing", "", nil, ErrCorruptBatch},
		{"half a batch", "", plain()[:70], ErrCorruptBatch},
		{"a flipped bit", "", flipped, ErrCorruptBatch},
		{"format v1", "", patched(plain(), 16, 1), ErrInvalidRecord},
		{"two batches", "", append(plain(), plain()...), ErrInvalidRecord},
		{"no records", "", batchOf(segment.CodecNone), ErrInvalidRecord},
		{"a base offset", "", patched(plain(), 7, 5), ErrInvalidRecord},
		{"a count above the offsets", "", patched(plain(), 60, 3), ErrInvalidRecord},
		{"a count above the records", "", patched(patched(plain(), 60, 3), 26, 2), ErrInvalidRecord},
		{"a count below the records", "", patched(patched(plain(), 60, 1), 26, 0), ErrInvalidRecord},
		{"a wrong offset delta", "", patched(plain(), 64, 2), ErrInvalidRecord},
		{"an unknown codec", "", patched(plain(), 22, 6), ErrInvalidRecord},
		{"the wrong codec", "", patched(plain(), 22, 4), ErrInvalidRecord},
		{"a control batch", "", patched(plain(), 22, 0x20), ErrInvalidRecord},
		{"a transaction", "", patched(plain(), 22, 0x10), ErrTransactional},
		{"no sequence", "", sentBy(plain(), 1, 0, -1), ErrInvalidRecord},
		{"a producer's LogAppendTime", "", patched(plain(), 22, 0x08), ErrInvalidTimestamp},
		{"the future", "", at(startMs + hourMs + 1), ErrInvalidTimestamp},
		{"the allowed future", "", at(startMs + hourMs), nil},
		{"the past", "message.timestamp.before.max.ms=10", at(startMs - 11), ErrInvalidTimestamp},
		{"the allowed past", "message.timestamp.before.max.ms=10", at(startMs - 10), nil},
		{"the end of time", "", at(math.MinInt64), ErrInvalidTimestamp},
		{"no timestamp", "message.timestamp.before.max.ms=10", at(-1), nil},
		{"no key", "cleanup.policy=compact", at(startMs), ErrInvalidRecord},
		{"a large batch", "max.message.bytes=1023", kilobyte(startMs), ErrMessageTooLarge},
		{"the largest batch", "max.message.bytes=1024", kilobyte(startMs), nil},
		{"more than a segment", "internal.segment.bytes=1023", kilobyte(startMs), ErrBatchTooLarge},
		{"a large record", "max.decompressed.message.bytes=5000", large(), ErrInvalidRecord},
		{"large once decompressed", "compression.type=uncompressed max.message.bytes=5000", large(), ErrMessageTooLarge},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t)
			r.create(strings.Fields(test.setting)...)
			_, err := r.p().Append(test.batch)
			wantError(t, err, test.want)
			if stored := r.p().SizeBytes() > 0; stored != (err == nil) {
				t.Errorf("stored: %t, with the error %v", stored, err)
			}
		})
	}
}

func TestBatchesAreStoredAsTheyArrive(t *testing.T) {
	r := newRig(t)
	r.create()
	var want []byte
	for at, codec := range codecs {
		batch := keyed(codec, "a=1", "b=2")
		want = append(want, batch...)
		want[len(want)-len(batch)+7] = byte(2 * at)
		r.append(batch)
	}
	if got := r.read(segmentPath(0, segment.LogExt)); !slices.Equal(got, want) {
		t.Errorf("the log is\n%x, want\n%x", got, want)
	}
}

func TestTopicCompression(t *testing.T) {
	for _, codec := range codecs {
		r := newRig(t)
		r.create("compression.type=" + strings.Replace(codec.String(), "none", "uncompressed", 1))
		r.append(sentBy(keyed(segment.CodecLZ4, "a=1", "b="), 9, 1, 4))
		stored, err := segment.ParseBatch(r.read(segmentPath(0, segment.LogExt)))
		must(t, err)
		if got := fmt.Sprint(stored.Codec(), stored.Producer(), r.records()); got != codec.String()+" {9 1 4} [0:a=1 1:b=]" {
			t.Errorf("stored %s for %s", got, codec)
		}
	}
}

func TestTimestamps(t *testing.T) {
	r := newRig(t)
	r.create()
	// Some clients leave the header's greatest timestamp unset.
	r.append(patched(batchOf(segment.CodecNone, record{timestampMs: 50}, record{timestampMs: 40}), 42, 0))
	if found, _ := r.p().OffsetOfMaxTimestamp(); found != (TimedOffset{0, 50}) {
		t.Errorf("the greatest timestamp is %v", found)
	}
	r.set("message.timestamp.type", "LogAppendTime")
	appended, err := r.p().Append(batchOf(segment.CodecZstd, record{timestampMs: 1}, record{timestampMs: math.MaxInt64}))
	must(t, err)
	if records := r.records(); appended != (Appended{2, startMs, 0}) || records[2].timestampMs != startMs || records[3].timestampMs != startMs {
		t.Errorf("got %+v and %#v", appended, records)
	}
}

func TestIdempotentProducer(t *testing.T) {
	for name, interrupt := range map[string]func(*rig){
		"running":     func(*rig) {},
		"restarted":   (*rig).restart,
		"killed":      func(r *rig) { r.crash(faultfs.LoseNothing) },
		"all deleted": func(r *rig) { r.set("retention.bytes", "0"); r.maintain(); r.crash(faultfs.LoseAll) },
		"snapshot damaged": func(r *rig) {
			must(r.t, r.Close())
			r.edit(dataDir+"/t-0/"+r.files("t-0", segment.SnapshotExt)[0], func(data []byte) []byte { return data[:20] })
			r.start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.create()
			send := func(epoch int16, sequence int32, wantOffset int64, want error) {
				t.Helper()
				appended, err := r.p().Append(sentBy(keyed(segment.CodecNone, "a=1", "b=2"), 5, epoch, sequence))
				if wantError(t, err, want); appended.BaseOffset != wantOffset {
					t.Fatalf("sequence %d is at offset %d, want %d", sequence, appended.BaseOffset, wantOffset)
				}
			}
			// The third batch wraps around.
			sequences := []int32{math.MaxInt32 - 4, math.MaxInt32 - 2, math.MaxInt32, 1, 3, 5}
			for at, sequence := range sequences {
				send(1, sequence, int64(2*at), nil)
			}
			interrupt(r)
			send(1, sequences[0], 0, ErrOutOfSequence)
			for at := 1; at < len(sequences); at++ {
				send(1, sequences[at], int64(2*at), nil)
			}
			send(1, 8, 0, ErrOutOfSequence)
			send(1, 7, 12, nil)
			send(2, 9, 0, ErrOutOfSequence)
			send(2, 0, 14, nil)
			interrupt(r)
			send(1, 9, 0, ErrStaleEpoch)

			r.clockMs.Add(24 * hourMs)
			r.maintain()
			send(1, 100, 16, nil)
		})
	}
}

func TestProducerIDsAreNeverReused(t *testing.T) {
	r, last := newRig(t), int64(0)
	for range 3 {
		for range producerIDBlock + 1 {
			id, err := r.NewProducerID()
			if must(t, err); id <= last {
				t.Fatalf("got id %d after %d", id, last)
			}
			last = id
		}
		r.crash(faultfs.LoseAll)
	}
}

func TestRolling(t *testing.T) {
	for _, test := range []struct {
		name, settings string
		want           []int64
	}{
		{"a segment may be exactly full", "segment.bytes=4096", []int64{0, 4, 8}},
		{"size", "segment.bytes=4095", []int64{0, 3, 6, 9}},
		{"the internal key wins", "internal.segment.bytes=5120 segment.bytes=1024", []int64{0, 5}},
		{"record time", "segment.ms=3", []int64{0, 4, 8}},
		{"the time index keeps a slot", "segment.index.bytes=48 index.interval.bytes=0", []int64{0, 4, 8}},
		{"the offset index", "segment.index.bytes=40 index.interval.bytes=0 message.timestamp.type=LogAppendTime", []int64{0, 6}},
		{"an index with no room", "segment.index.bytes=4", []int64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t)
			r.create(strings.Fields(test.settings)...)
			r.fill(6)
			r.crash(faultfs.LoseNothing)
			r.fill(4)
			r.wantBases(test.want...)
		})
	}
	t.Run("wall time, without timestamps", func(t *testing.T) {
		r := newRig(t)
		r.create("segment.ms=100")
		for range 4 {
			r.append(kilobyte(-1))
			r.clockMs.Add(50)
		}
		r.wantBases(0, 3)
	})
}

func TestFlushSettings(t *testing.T) {
	survivors := func(r *rig) int64 {
		after := unopened(t, r.disk.Crash(faultfs.LoseAll, 0))
		after.start()
		return int64(len(after.records()))
	}
	r := newRig(t)
	r.create("flush.messages=3", "flush.ms=1000", "segment.bytes=2048")
	r.fill(5)
	r.clockMs.Add(999)
	if must(t, r.flushDue()); survivors(r) != 3 {
		t.Errorf("%d records survive, want the 3 of flush.messages", survivors(r))
	}
	r.clockMs.Add(1)
	if must(t, r.flushDue()); survivors(r) != 5 {
		t.Errorf("%d records survive after flush.ms, want 5", survivors(r))
	}
}

func TestAppendIsOneWrite(t *testing.T) {
	r := newRig(t)
	r.create()
	r.fill(1)
	var ops []string
	r.disk.Before = func(op faultfs.Op) error { ops = append(ops, op.Name); return nil }
	r.fill(100)
	if !slices.Equal(ops, slices.Repeat([]string{"write"}, 100)) {
		t.Errorf("100 appends took %v", ops)
	}
}

func TestFullDiskDoesNotReorderANewProducer(t *testing.T) {
	r := newRig(t)
	r.create()
	first := func() []byte { return sentBy(kilobyte(startMs), 7, 0, 0) }
	second := func() []byte { return sentBy(keyed(0, "small=enough"), 7, 0, 1) }
	r.disk.CapacityBytes = r.disk.Usage().UsedBytes + 500
	_, err := r.p().Append(first())
	wantError(t, err, ErrDiskFull)
	_, err = r.p().Append(second())
	wantError(t, err, ErrOutOfSequence)

	r.disk.CapacityBytes = 0
	r.append(first(), second())
	r.wantOffsets(0, 2)
}
