package disk

import (
	"errors"
	"io"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/retention"
)

// indexWorthBytes is the distance from which a search of the indexes costs less than a walk.
const indexWorthBytes = 64 << 10

// tail is how far a .log file has been read, and what was in it.
type tail struct {
	baseOffset int64
	// stamp is the file's when it was read, and zero if it never was.
	stamp   stamp
	settled bool
	// sizeBytes and endOffset follow last, the last whole batch.
	sizeBytes, endOffset             int64
	last                             segment.Header
	firstTimestampMs, maxTimestampMs int64
	// damage is what ended the walk, if that was neither the end nor a torn write.
	damage *segment.CorruptError
}

func emptyTail(baseOffset int64) tail {
	return tail{baseOffset: baseOffset, endOffset: baseOffset, firstTimestampMs: segment.NoTimestamp, maxTimestampMs: segment.NoTimestamp}
}

func (t *tail) isCurrent(log stamp) bool { return t.settled && t.stamp == log }

func (t *tail) segment() retention.Segment {
	return retention.Segment{
		BaseOffset:         t.baseOffset,
		SizeBytes:          t.sizeBytes,
		LargestTimestampMs: ageBy(t.maxTimestampMs, t.stamp.modifiedMs()),
		ModifiedMs:         t.stamp.modifiedMs(),
	}
}

// ageBy picks the time that a broker ages a segment by. Timestamp 0 is a time like any other.
func ageBy(maxTimestampMs, modifiedMs int64) int64 {
	if maxTimestampMs >= 0 {
		return maxTimestampMs
	}
	return modifiedMs
}

// readTail reads a .log file to its last whole batch.
func readTail(dir directory, name string, baseOffset int64, now time.Time) (tail, error) {
	var log openLog
	defer log.close()
	if err := log.turnTo(dir, name); err != nil {
		return tail{}, err
	}
	end, _, err := log.readOn(dir, baseOffset, tail{}, now)
	return end, err
}

// readOn goes on from known if the file has only been appended to since, and reports whether it has.
func (l *openLog) readOn(dir directory, baseOffset int64, known tail, now time.Time) (end tail, appended bool, err error) {
	name, info, headers := l.name, l.info, l.headers
	end = emptyTail(baseOffset)
	if known.sizeBytes > 0 && known.baseOffset == baseOffset && known.stamp.inode == info.inode {
		// A follower may have truncated the file and filled it again, to any size.
		last, err := headers.At(known.sizeBytes - known.last.SizeBytes)
		if appended = err == nil && last == known.last; appended {
			end = known
		}
	}
	// The indexes beside a .swap file may be those of the segment that it replaces.
	if info.sizeBytes-end.sizeBytes >= indexWorthBytes && !strings.HasSuffix(name, segment.SwapSuffix) {
		subdir, _ := filepath.Split(name)
		if mark, ok := readIndexMark(dir, subdir, baseOffset); ok && mark.Position > end.sizeBytes {
			// The size is taken again, so that it covers all that the indexes name.
			if info, err = l.file.stat(); err != nil {
				return tail{}, false, err
			}
			l.info = info
			headers.Reset(l.file, info.sizeBytes)
			if mark.timeIsBorneOut(dir, subdir, headers, baseOffset) {
				end.skipTo(headers, mark)
			}
		}
	}
	end.stamp, end.settled = info.stamp, info.settled(now)
	err = end.walk(headers)
	return end, appended, err
}

// walk takes in the batches from sizeBytes on.
func (t *tail) walk(headers *segment.HeaderReader) error {
	t.damage = nil
	for {
		header, err := headers.At(t.sizeBytes)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if damage, isDamage := errors.AsType[*segment.CorruptError](err); isDamage {
			t.damage = damage
			return nil
		}
		if err != nil {
			return err
		}
		if header.LastOffset < t.endOffset {
			t.damage = &segment.CorruptError{Position: t.sizeBytes, Reason: "its offsets go backwards"}
			return nil
		}
		if t.sizeBytes == 0 {
			t.firstTimestampMs = header.MaxTimestampMs
		}
		t.maxTimestampMs = max(t.maxTimestampMs, header.MaxTimestampMs)
		t.sizeBytes, t.endOffset, t.last = t.sizeBytes+header.SizeBytes, header.LastOffset+1, header
	}
}

// indexMark is the last entry of each index. The broker adds to both at once,
// so no batch before the position has a greater timestamp.
type indexMark struct {
	segment.OffsetEntry
	latest segment.TimeEntry
}

// readIndexMark reports false if the indexes are of no use; the log itself then has the answer.
func readIndexMark(dir directory, subdir string, baseOffset int64) (indexMark, bool) {
	// The offset index comes first: the time index may be ahead of it, but not behind.
	mark := indexMark{OffsetEntry: lookUpOffset(dir, subdir, baseOffset, math.MaxInt64)}
	if mark.Position == 0 {
		return indexMark{}, false
	}
	index, info, err := openWithInfo(dir, filepath.Join(subdir, segment.Name{BaseOffset: baseOffset, Ext: segment.TimeIndexExt}.String()))
	if err != nil {
		return indexMark{}, false
	}
	defer index.close()
	mark.latest, err = segment.TimeIndex{File: index, SizeBytes: info.sizeBytes, BaseOffset: baseOffset}.LastEntry()
	return mark, err == nil
}

// timeIsBorneOut reports whether the batch that the time entry names has its timestamp.
// A follower that truncates leaves the old entries in the file until new ones overwrite them.
func (m indexMark) timeIsBorneOut(dir directory, subdir string, headers *segment.HeaderReader, baseOffset int64) bool {
	if m.latest.TimestampMs == segment.NoTimestamp {
		return true
	}
	from := m.OffsetEntry
	// While timestamps rise, it is the batch at the mark, and takes no search.
	if header, err := headers.At(from.Position); err != nil || header.BaseOffset < 0 || header.BaseOffset > m.latest.Offset {
		from = lookUpOffset(dir, subdir, baseOffset, m.latest.Offset)
	}
	_, header, err := headers.Find(from.Position, m.latest.Offset)
	return err == nil && header.MaxTimestampMs == m.latest.TimestampMs
}

// lookUpOffset returns the segment's start if its index cannot be read.
func lookUpOffset(dir directory, subdir string, baseOffset, offset int64) segment.OffsetEntry {
	start := segment.OffsetEntry{Offset: baseOffset}
	index, info, err := openWithInfo(dir, filepath.Join(subdir, segment.Name{BaseOffset: baseOffset, Ext: segment.OffsetIndexExt}.String()))
	if err != nil {
		return start
	}
	defer index.close()
	found, err := segment.OffsetIndex{File: index, SizeBytes: info.sizeBytes, BaseOffset: baseOffset}.Lookup(offset)
	if err != nil {
		return start
	}
	return found
}

// skipTo jumps to the mark and walks on from there. It leaves t alone unless
// the log bears the indexes out, which after a crash or in a copy it may not.
func (t *tail) skipTo(headers *segment.HeaderReader, mark indexMark) {
	first, err := headers.At(0)
	if err != nil || !bearsOut(headers, mark.OffsetEntry, t.baseOffset) {
		return
	}
	if mark.latest.TimestampMs < first.MaxTimestampMs {
		return
	}
	ahead := *t
	ahead.sizeBytes, ahead.firstTimestampMs = mark.Position, first.MaxTimestampMs
	ahead.maxTimestampMs = max(t.maxTimestampMs, mark.latest.TimestampMs)
	if ahead.walk(headers) == nil && ahead.sizeBytes > mark.Position && ahead.endOffset > max(mark.Offset, mark.latest.Offset) {
		*t = ahead
	}
}

// bearsOut reports whether a batch that fits the index entry starts at its position.
func bearsOut(headers *segment.HeaderReader, entry segment.OffsetEntry, baseOffset int64) bool {
	header, err := headers.At(entry.Position)
	return err == nil && header.LastOffset >= baseOffset && header.LastOffset <= entry.Offset
}
