package segment

import (
	"errors"
	"io"
)

const (
	offsetEntryBytes = 8
	timeEntryBytes   = 12
)

// Index is an .index or .timeindex file. That of an active segment ends in
// zeros, which the broker overwrites and at last cuts off.
type Index struct {
	File       io.ReaderAt
	SizeBytes  int64
	BaseOffset int64
}

// OffsetEntry says that the append which ended with Offset starts at Position in the .log file.
type OffsetEntry struct {
	Offset   int64
	Position int64
}

// TimeEntry says that TimestampMs is the greatest so far, and that its batch ends at Offset.
type TimeEntry struct {
	TimestampMs int64
	Offset      int64
}

// OffsetIndex is an .index file.
type OffsetIndex Index

// Lookup returns the last entry at or below offset, from where a walk finds
// that offset's batch. If there is none it returns the start of the segment.
func (x OffsetIndex) Lookup(offset int64) (OffsetEntry, error) {
	found := OffsetEntry{Offset: x.BaseOffset}
	err := Index(x).search(offsetEntryBytes, func(slot []byte) bool {
		entry := OffsetEntry{Offset: x.BaseOffset + int32At(slot, 0), Position: int32At(slot, 4)}
		if entry.Position <= 0 || entry.Offset > offset {
			return false
		}
		found = entry
		return true
	})
	return found, err
}

// TimeIndex is a .timeindex file.
type TimeIndex Index

// LastEntry returns the last entry before any padding. If there is none its
// timestamp is [NoTimestamp].
func (x TimeIndex) LastEntry() (TimeEntry, error) {
	found := TimeEntry{TimestampMs: NoTimestamp, Offset: x.BaseOffset}
	err := Index(x).search(timeEntryBytes, func(slot []byte) bool {
		if [timeEntryBytes]byte(slot) == [timeEntryBytes]byte{} {
			return false
		}
		found = x.decode(slot)
		return true
	})
	return found, err
}

// LastSlot returns what a broker that loads the file takes for its last entry,
// and whether that is really padding. An empty file gives [NoTimestamp], and
// one that has shrunk below SizeBytes gives [io.EOF].
func (x TimeIndex) LastSlot() (entry TimeEntry, padding bool, err error) {
	slots := x.SizeBytes / timeEntryBytes
	if slots == 0 {
		return TimeEntry{TimestampMs: NoTimestamp, Offset: x.BaseOffset}, false, nil
	}
	slot := make([]byte, timeEntryBytes)
	if count, err := x.File.ReadAt(slot, (slots-1)*timeEntryBytes); count < len(slot) {
		return TimeEntry{}, false, err
	}
	entry = x.decode(slot)
	// Timestamps rise, so 0 can be real only in the first slot.
	return entry, slots > 1 && entry.TimestampMs == 0, nil
}

func (x TimeIndex) decode(slot []byte) TimeEntry {
	return TimeEntry{TimestampMs: int64At(slot, 0), Offset: x.BaseOffset + int32At(slot, 8)}
}

// search finds the end of the leading slots that accept takes; the last slot
// that it took is then the last of them. It gallops from the start, as a plain
// binary search would pull an active index's megabytes of padding into the page cache.
func (x Index) search(slotBytes int64, accept func(slot []byte) bool) error {
	slot := make([]byte, slotBytes)
	low, high := int64(0), x.SizeBytes/slotBytes
	for low < high {
		probe := min(2*low, low+(high-low)/2)
		count, err := x.File.ReadAt(slot, probe*slotBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		// A short read means that the broker has just cut the padding off.
		if count == len(slot) && accept(slot) {
			low = probe + 1
		} else {
			high = probe
		}
	}
	return nil
}
