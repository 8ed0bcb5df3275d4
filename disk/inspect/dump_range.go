package inspect

import (
	"math"

	"github.com/retaind/retaind/disk/internal/replay"
	"github.com/retaind/retaind/disk/segment"
)

// dumpRange is the records that were asked for.
type dumpRange struct{ fromOffset, toOffset, sinceMs int64 }

var everyRecord = dumpRange{math.MinInt64, math.MaxInt64, math.MinInt64}

func (o *DumpOptions) wanted() dumpRange {
	wanted := everyRecord
	if o.FromOffset > 0 {
		wanted.fromOffset = o.FromOffset
	}
	if o.ToOffset != nil {
		wanted.toOffset = *o.ToOffset
	}
	if !o.Since.IsZero() {
		wanted.sinceMs = o.Since.UnixMilli()
	}
	return wanted
}

func (r dumpRange) has(record *segment.Record) bool {
	return record.Offset >= r.fromOffset && !r.isPast(record.Offset) && record.TimestampMs >= r.sinceMs
}

func (r dumpRange) isPast(offset int64) bool {
	return offset >= r.toOffset && r.toOffset != everyRecord.toOffset
}

// hidesEmpty reports whether a log goes unmentioned if it has nothing to show.
func (d *dumper) hidesEmpty(file dumpedFile) bool { return file.listed && d.wanted() != everyRecord }

// seek returns a position before which the log has nothing in the range. It is
// 0 if an index is missing or disagrees with the log, so that no record is lost.
func (r dumpRange) seek(file dumpedFile, log replay.Opened) (position int64) {
	baseOffset, named := file.baseOffset()
	if !named || r.fromOffset <= baseOffset && r.sinceMs == everyRecord.sinceMs {
		return 0
	}
	offsets, err := file.openSibling(segment.OffsetIndexExt)
	if err != nil {
		return 0
	}
	defer offsets.Close()
	index, headers := segment.OffsetIndex(offsets.Index(baseOffset)), log.Headers()
	position = checkedPosition(index, headers, r.fromOffset)
	if r.sinceMs == everyRecord.sinceMs {
		return position
	}
	times, err := file.openSibling(segment.TimeIndexExt)
	if err != nil {
		return position
	}
	defer times.Close()
	older, count, err := segment.TimeIndex(times.Index(baseOffset)).Search(func(entry segment.TimeEntry) bool { return entry.TimestampMs < r.sinceMs })
	if err != nil || count == 0 {
		return position
	}
	olderAt, header, err := headers.Find(checkedPosition(index, headers, older.Offset), older.Offset)
	if err != nil || header.MaxTimestampMs != older.TimestampMs {
		return position
	}
	return max(position, olderAt)
}

// checkedPosition looks up where a walk to offset can start.
func checkedPosition(index segment.OffsetIndex, headers *segment.HeaderReader, offset int64) int64 {
	entry, err := index.Lookup(offset)
	if err != nil || entry.Position == 0 {
		return 0
	}
	if _, header, err := headers.Find(entry.Position, entry.Offset); err != nil || header.LastOffset != entry.Offset {
		return 0
	}
	return entry.Position
}
