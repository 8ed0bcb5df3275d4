package segment

import (
	"encoding/binary"
	"errors"
	"io"
)

// The sizes of an entry in each index.
const (
	OffsetEntryBytes = 8
	TimeEntryBytes   = 12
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
	found, _, err := x.Search(func(entry OffsetEntry) bool { return entry.Offset <= offset })
	return found, err
}

// Search returns the last of the leading entries that accept takes, and their
// number. If there is none it returns the start of the segment.
func (x OffsetIndex) Search(accept func(OffsetEntry) bool) (found OffsetEntry, count int64, err error) {
	found = OffsetEntry{Offset: x.BaseOffset}
	count, err = Index(x).search(OffsetEntryBytes, func(slot []byte) bool {
		entry := x.decode(slot)
		if entry.Position <= 0 || !accept(entry) {
			return false
		}
		found = entry
		return true
	})
	return found, count, err
}

func (x OffsetIndex) decode(slot []byte) OffsetEntry {
	return OffsetEntry{Offset: x.BaseOffset + int32At(slot, 0), Position: int32At(slot, 4)}
}

// AppendTo appends the entry as it stands in the index of the segment at baseOffset.
func (e OffsetEntry) AppendTo(index []byte, baseOffset int64) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(index, uint32(e.Offset-baseOffset)), uint32(e.Position))
}

// AppendTo appends the entry as it stands in the index of the segment at baseOffset.
func (e TimeEntry) AppendTo(index []byte, baseOffset int64) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(index, uint64(e.TimestampMs)), uint32(e.Offset-baseOffset))
}

// TimeIndex is a .timeindex file.
type TimeIndex Index

// LastEntry returns the last entry before any padding. If there is none its
// timestamp is [NoTimestamp].
func (x TimeIndex) LastEntry() (TimeEntry, error) {
	found, _, err := x.Search(func(TimeEntry) bool { return true })
	return found, err
}

// Search returns the last of the leading entries that accept takes, and their
// number. If there is none its timestamp is [NoTimestamp].
func (x TimeIndex) Search(accept func(TimeEntry) bool) (found TimeEntry, count int64, err error) {
	found = TimeEntry{TimestampMs: NoTimestamp, Offset: x.BaseOffset}
	count, err = Index(x).search(TimeEntryBytes, func(slot []byte) bool {
		if [TimeEntryBytes]byte(slot) == [TimeEntryBytes]byte{} || !accept(x.decode(slot)) {
			return false
		}
		found = x.decode(slot)
		return true
	})
	return found, count, err
}

// LastSlot returns what a broker that loads the file takes for its last entry,
// and whether that is really padding. An empty file gives [NoTimestamp], and
// one that has shrunk below SizeBytes gives [io.EOF].
func (x TimeIndex) LastSlot() (entry TimeEntry, padding bool, err error) {
	slots := x.SizeBytes / TimeEntryBytes
	if slots == 0 {
		return TimeEntry{TimestampMs: NoTimestamp, Offset: x.BaseOffset}, false, nil
	}
	slot := make([]byte, TimeEntryBytes)
	if count, err := x.File.ReadAt(slot, (slots-1)*TimeEntryBytes); count < len(slot) {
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
func (x Index) search(slotBytes int64, accept func(slot []byte) bool) (taken int64, err error) {
	slot := make([]byte, slotBytes)
	low, high := int64(0), x.SizeBytes/slotBytes
	for low < high {
		probe := min(2*low, low+(high-low)/2)
		count, err := x.File.ReadAt(slot, probe*slotBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		// A short read means that the broker has just cut the padding off.
		if count == len(slot) && accept(slot) {
			low = probe + 1
		} else {
			high = probe
		}
	}
	return low, nil
}
