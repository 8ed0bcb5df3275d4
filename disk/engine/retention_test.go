package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/disk/internal/faultfs"
	"github.com/retaind/retaind/disk/segment"
)

func TestRetention(t *testing.T) {
	// Three segments of 4,096 bytes, whose newest records are 97, 93 and 89 ms old.
	for settings, want := range map[string][]int64{
		"retention.bytes=8193":                          {0, 4, 8},
		"retention.bytes=8192":                          {4, 8},
		"retention.bytes=0":                             {12},
		"retention.ms=97":                               {0, 4, 8},
		"retention.ms=96":                               {4, 8},
		"retention.ms=88":                               {12},
		"retention.ms=0 cleanup.policy=":                {0, 4, 8},
		"retention.ms=92 cleanup.policy=compact,delete": {8},
	} {
		t.Run(settings, func(t *testing.T) {
			r := newRig(t, "log.segment.bytes=4096", "log.cleaner.enable=false")
			r.create()
			r.fill(12)
			must(t, r.topic().ReplaceSettings(settingsOf(strings.Fields(settings)...), false))
			r.clockMs.Add(100)
			r.maintain()
			r.crash(faultfs.LoseAll)
			r.wantBases(want...)
			r.wantOffsets(want[0], 12)
		})
	}
}

func TestDeletionHasTwoPhases(t *testing.T) {
	r := newRig(t)
	r.create("segment.bytes=1024", "retention.bytes=1024")
	r.fill(2)
	r.maintain()
	r.set("file.delete.delay.ms", "0") // as in Kafka, too late for these files
	r.clockMs.Add(59_999)
	if r.maintain(); len(r.files("t-0", segment.DeletedSuffix)) != 3 {
		t.Fatalf("the directory has %v", r.files("t-0", ""))
	}
	_, err := r.p().Read(0, 1, true)
	wantError(t, err, ErrOffsetOutOfRange)
	r.clockMs.Add(1)
	if r.maintain(); len(r.files("t-0", segment.DeletedSuffix)) != 0 {
		t.Fatalf("the directory has %v", r.files("t-0", ""))
	}
}

func TestDeleteRecords(t *testing.T) {
	r := newRig(t)
	r.create("segment.bytes=4096")
	r.fill(10)
	for _, test := range []struct {
		offset, want int64
		err          error
	}{{5, 5, nil}, {3, 5, nil}, {11, 5, ErrOffsetOutOfRange}, {-2, 5, ErrOffsetOutOfRange}} {
		start, err := r.p().DeleteRecords(test.offset)
		if wantError(t, err, test.err); start != test.want {
			t.Errorf("%+v: the log starts at %d", test, start)
		}
	}
	r.crash(faultfs.LoseAll)
	r.wantOffsets(5, 10)
	r.wantBases(0, 4, 8)
	_, err := r.p().DeleteRecords(-1)
	must(t, err)
	r.maintain()
	r.wantBases(8)
	r.wantOffsets(10, 10)

	r.set("cleanup.policy", "compact")
	_, err = r.p().DeleteRecords(10)
	wantError(t, err, ErrPolicyViolation)
}

func TestFullDisk(t *testing.T) {
	r := newRig(t)
	r.create("segment.bytes=4096")
	r.disk.CapacityBytes = r.disk.Usage().UsedBytes + 10*1024 + 500
	r.fill(10)
	wantFull := func() {
		t.Helper()
		_, err := r.p().Append(kilobyte(startMs))
		wantError(t, err, ErrDiskFull)
		wantText(t, err.Error(), "lower retention")
	}
	wantFull()
	if len(r.records()) != 10 || len(r.read(segmentPath(8, segment.LogExt))) != 2048 {
		t.Fatal("the failed write has left its mark")
	}

	// With not one byte free, the store restarts and takes the changes that make room.
	r.disk = r.disk.Crash(faultfs.LoseNothing, 0)
	r.disk.CapacityBytes = r.disk.Usage().UsedBytes
	r.start()
	_, err := r.p().DeleteRecords(1)
	must(t, err)
	r.set("retention.bytes", "0")
	wantFull() // the reserve's space is not for records
	r.maintain()
	r.wantOffsets(10, 10)
	wantFull()

	r.clockMs.Add(minuteMs)
	r.maintain()
	r.fill(5)
	if len(r.files("", reserveFile)) != 1 {
		t.Error("the reserve is not back")
	}
}

func compacted(t *testing.T, properties ...string) *rig {
	r := newRig(t, append(properties, "log.cleaner.min.cleanable.ratio=0")...)
	r.create("cleanup.policy=compact", "delete.retention.ms=1000")
	return r
}

func (r *rig) roll() {
	r.t.Helper()
	r.p().mu.Lock()
	defer r.p().mu.Unlock()
	must(r.t, r.p().roll())
}

func (r *rig) wantRecords(want string) {
	r.t.Helper()
	if got := fmt.Sprint(r.records()); got != "["+want+"]" {
		r.t.Fatalf("the log has %s, want [%s]", got, want)
	}
}

func TestCompaction(t *testing.T) {
	for _, codec := range codecs {
		t.Run(codec.String(), func(t *testing.T) {
			r := compacted(t)
			r.append(keyed(codec, "a=1", "b=1", "c=1"), keyed(codec, "a=2"))
			r.roll()
			r.append(keyed(codec, "a=3", "b="))
			r.roll()
			r.append(keyed(codec, "c=2")) // the active segment replaces nothing
			r.maintain()
			r.wantRecords("2:c=1 4:a=3 5:b= 6:c=2")
			r.wantBases(0, 6)

			r.clockMs.Add(999)
			r.maintain()
			r.wantRecords("2:c=1 4:a=3 5:b= 6:c=2")
			r.clockMs.Add(1)
			r.maintain()
			r.wantRecords("2:c=1 4:a=3 6:c=2")
			r.restart()
			r.wantOffsets(0, 7)
			if records := r.records(); records[1].timestampMs != startMs || r.logged.Len() > 0 {
				t.Errorf("got %#v, and the log %s", records, &r.logged)
			}
		})
	}
}

func TestCompactionKeepsSegmentsContiguous(t *testing.T) {
	r := compacted(t)
	r.set("segment.bytes", "100")
	r.append(keyed(0, "a=1"), keyed(0, "a=2"), keyed(0, "a=3"), keyed(0, "b=1"))
	r.maintain()
	r.restart()
	r.wantRecords("2:a=3 3:b=1")
	if got := len(r.read(segmentPath(0, segment.LogExt))); got != segment.BatchHeaderBytes {
		t.Errorf("the emptied segment has %d bytes", got)
	}
}

func TestCompactionWaits(t *testing.T) {
	r := compacted(t)
	r.set("min.compaction.lag.ms", "500")
	r.set("min.cleanable.dirty.ratio", "0.6")
	r.append(keyed(0, "a=1", "a=2"))
	r.roll()
	r.clockMs.Add(499)
	r.maintain()
	r.wantRecords("0:a=1 1:a=2")
	r.clockMs.Add(1)
	r.maintain()
	r.wantRecords("1:a=2")

	r.append(keyed(0, "a=3"))
	r.roll()
	r.restart()
	r.maintain()
	r.wantRecords("1:a=2 2:a=3") // only half is dirty
	r.set("max.compaction.lag.ms", "500")
	r.clockMs.Add(1)
	r.maintain()
	r.wantRecords("2:a=3")
}

func TestCompactionInLittleMemory(t *testing.T) {
	r := compacted(t, fmt.Sprint("log.cleaner.dedupe.buffer.size=", 2*bytesPerKey))
	for _, pair := range []string{"a=1", "b=1", "c=1", "a=2", "b=", "c=2"} {
		r.append(keyed(0, pair))
	}
	r.roll()
	for _, want := range []string{"0:a=1 1:b=1 2:c=1 3:a=2 4:b= 5:c=2", "1:b=1 2:c=1 3:a=2 4:b= 5:c=2", "3:a=2 4:b= 5:c=2", "3:a=2 5:c=2"} {
		r.maintain()
		r.wantRecords(want)
		r.clockMs.Add(1000)
	}
}

func TestCompactionOnAFullDisk(t *testing.T) {
	r := compacted(t)
	r.append(keyed(0, "a=1", "a="+strings.Repeat("x", 5000)))
	r.roll()
	must(t, r.checkpointAll())
	before := r.files("t-0", "")
	r.disk.CapacityBytes = r.disk.Usage().UsedBytes + 100
	if wantError(t, r.Maintain(), ErrDiskFull); !slices.Equal(r.files("t-0", ""), before) || len(r.records()) != 2 {
		t.Fatalf("the failed round has left %v", r.files("t-0", ""))
	}
	r.disk.CapacityBytes = 0
	if r.maintain(); len(r.records()) != 1 {
		t.Error("compaction did not resume")
	}
}
