package engine

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/retaind/retaind/disk/internal/faultfs"
	"github.com/retaind/retaind/disk/segment"
)

// stopped returns three segments of ten batches, synced up to an offset and then killed.
func stopped(t *testing.T, syncedOffset int) *rig {
	r := newRig(t)
	r.create("segment.bytes=10240", "index.interval.bytes=2048")
	r.fill(syncedOffset)
	r.maintain()
	r.fill(30 - syncedOffset)
	r.disk = r.disk.Crash(faultfs.LoseNothing, 0)
	return r
}

func (r *rig) contents(suffix string) map[string]string {
	contents := map[string]string{}
	for _, name := range r.files("t-0", suffix) {
		contents[name] = string(r.read(dataDir + "/t-0/" + name))
	}
	return contents
}

func flip(position int) func([]byte) []byte {
	return func(data []byte) []byte { data[position] ^= 0x10; return data }
}

func cut(sizeBytes int) func([]byte) []byte {
	return func(data []byte) []byte { return data[:sizeBytes] }
}

func pad(count int, with byte) func([]byte) []byte {
	return func(data []byte) []byte { return append(data, slices.Repeat([]byte{with}, count)...) }
}

func TestTornTailIsCut(t *testing.T) {
	for _, test := range []struct {
		name         string
		synced       int
		base         int64
		damage       func([]byte) []byte
		wantEnd      int64
		wantLogged   string
		wantSetAside int
	}{
		{"inside a header", 25, 20, cut(9*1024 + 30), 29, "position=9216 bytes=30", 0},
		{"inside the records", 25, 20, cut(9*1024 + 500), 29, "position=9216 bytes=500", 0},
		{"a bad last checksum", 25, 20, flip(9*1024 + 500), 29, "checksum", 0},
		{"a bad last offset", 25, 20, flip(9*1024 + 6), 29, "offsets do not follow", 0},
		{"zeros", 30, 20, pad(5000, 0), 30, "position=10240 bytes=5000", 0},
		{"garbage", 30, 20, pad(5000, 2), 30, "position=10240 bytes=5000", 0},
		{"the first batch", 20, 20, cut(100), 20, "position=0", 0},
		{"synced records", 30, 20, cut(8*1024 + 100), 28, "from_offset=28 to_offset=30", 1},
		{"a rolled segment that was not synced", 12, 10, cut(5*1024 + 100), 15, "set aside", 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := stopped(t, test.synced)
			r.edit(segmentPath(test.base, segment.LogExt), test.damage)
			r.start()
			wantText(t, r.logged.String(), test.wantLogged)
			r.wantOffsets(0, test.wantEnd)
			r.fill(1)
			r.restart()
			if got, aside := len(r.records()), r.files("t-0", cutSuffix); got != int(test.wantEnd)+1 || len(aside) != test.wantSetAside || r.logged.Len() > 0 {
				t.Errorf("%d records, %v set aside, and the second start said %q", got, aside, &r.logged)
			}
		})
	}
}

func TestDamageInTheMiddleDestroysNothing(t *testing.T) {
	for _, test := range []struct {
		name         string
		synced       int
		base         int64
		damage       func([]byte) []byte
		wantPosition int64
	}{
		{"a record", 20, 20, flip(3*1024 + 500), 3072},
		{"a length that points past the end", 20, 20, flip(3*1024 + 9), 3072},
		{"a length that points into a batch", 20, 20, flip(3*1024 + 11), 3072},
		{"a base offset", 20, 20, flip(3*1024 + 7), 3072},
		{"zeros", 20, 20, func(data []byte) []byte { clear(data[2048:6144]); return data }, 2048},
		{"an unsynced rolled segment", 0, 10, flip(500), 0},
		{"the end of a synced segment", 30, 10, flip(9*1024 + 500), 9216},
		{"a shortened segment", 30, 10, cut(4096), 4096},
		{"an emptied segment", 30, 0, cut(0), 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := stopped(t, test.synced)
			path := segmentPath(test.base, segment.LogExt)
			r.edit(path, test.damage)
			before := r.contents("")
			var damage *DamageError
			if err := r.tryStart(); !errors.As(err, &damage) || damage.Path != path || damage.Position != test.wantPosition {
				t.Fatalf("got %v, want damage at byte %d of %s", err, test.wantPosition, path)
			}
			if !maps.Equal(r.contents(""), before) || r.disk.Usage().OpenFiles > 0 {
				t.Error("files have changed, or are still open")
			}

			// The way out that the docs give: keep what precedes the damage.
			r.edit(path, cut(int(damage.Position)))
			for base := test.base + 10; base < 30; base += 10 {
				must(t, r.disk.Remove(segmentPath(base, segment.LogExt)))
			}
			r.start()
			r.wantOffsets(0, test.base+damage.Position/1024)
		})
	}
}

func TestMissingSegments(t *testing.T) {
	r := stopped(t, 30)
	must(t, r.disk.Remove(segmentPath(10, segment.LogExt)))
	wantText(t, r.tryStart().Error(), "end before offset 10, but the next segment starts at 20")
	must(t, r.disk.Remove(segmentPath(0, segment.LogExt)))
	r.start()
	r.wantOffsets(20, 30)

	must(t, r.Close())
	must(t, r.disk.Remove(segmentPath(20, segment.LogExt)))
	r.start()
	r.wantOffsets(30, 30)
}

func TestIndexesAreRebuilt(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"missing":         nil,
		"empty":           cut(0),
		"short":           func(data []byte) []byte { return data[:len(data)/3] },
		"half an entry":   func(data []byte) []byte { return data[:len(data)-3] },
		"padded":          pad(96, 0),
		"garbage":         func(data []byte) []byte { return slices.Repeat([]byte{0x7f}, len(data)) },
		"bad last entry":  func(data []byte) []byte { return flip(len(data) - 1)(data) },
		"bad first entry": func(data []byte) []byte { data[7] ^= 1; return data },
	} {
		for _, ext := range []string{segment.OffsetIndexExt, segment.TimeIndexExt} {
			t.Run(name+ext, func(t *testing.T) {
				r := stopped(t, 30)
				want := r.contents("index")
				if path := segmentPath(10, ext); damage == nil {
					must(t, r.disk.Remove(path))
				} else {
					r.edit(path, damage)
				}
				r.start()
				for offset := range int64(30) {
					fetched, err := r.p().Read(offset, 1024, false)
					found, timeErr := r.p().OffsetForTime(startMs + offset)
					if must(t, errors.Join(err, timeErr)); fetched.Position != offset%10*1024 || found.Offset != offset {
						t.Fatalf("offset %d is found at byte %d, and by time at %d", offset, fetched.Position, found.Offset)
					}
					fetched.Release()
				}
				if r.maintain(); !maps.Equal(r.contents("index"), want) {
					t.Errorf("the indexes are\n%x, want\n%x", r.contents("index"), want)
				}
			})
		}
	}
}

func TestDamageBelowTheRecoveryPointShowsOnReading(t *testing.T) {
	r := stopped(t, 30)
	r.edit(segmentPath(10, segment.LogExt), flip(4*1024+9))
	r.start()
	fetched, err := r.p().Read(13, 2048, true)
	if must(t, err); fetched.SizeBytes != 1024 {
		t.Errorf("got %d bytes, want the batch before the damage", fetched.SizeBytes)
	}
	_, err = r.p().Read(14, 2048, true)
	wantText(t, err.Error(), "00000000000000000010.log is damaged at byte 4096")
	wantText(t, r.p().Replay(func(KeyValue) error { return nil }).Error(), "damaged at byte 4096")
}

func TestStartReadsOnlyFromTheRecoveryPoint(t *testing.T) {
	r := newRig(t)
	r.create("segment.bytes=1048576")
	r.fill(3000)
	must(t, r.Close())
	r.crash(faultfs.LoseNothing)
	if readBytes := r.disk.Usage().ReadBytes; readBytes > 64<<10 {
		t.Errorf("a clean start read %d bytes", readBytes)
	}
	r.fill(500)
	r.crash(faultfs.LoseNothing)
	if readBytes := r.disk.Usage().ReadBytes; readBytes < 500<<10 || readBytes > 600<<10 {
		t.Errorf("a start with 500 KiB to check read %d bytes", readBytes)
	}
	r.wantOffsets(0, 3500)
}

func TestFailedSyncIsFinal(t *testing.T) {
	r := newRig(t)
	r.create("flush.messages=1")
	r.fill(1)
	r.disk.Before = func(op faultfs.Op) error {
		if op.Name == "sync" && strings.HasSuffix(op.Path, segment.LogExt) {
			r.disk.Before = nil
			return syscall.EIO
		}
		return nil
	}
	for range 2 {
		_, err := r.p().Append(kilobyte(startMs))
		wantText(t, err.Error(), "check the disk, then restart")
	}
	if len(r.records()) == 0 {
		t.Error("reads have stopped too")
	}
}
