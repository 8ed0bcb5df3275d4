package inspect

import (
	"errors"
	"fmt"
	"io"

	"github.com/retaind/retaind/disk/internal/replay"
	"github.com/retaind/retaind/disk/segment"
)

const rebuildAdvice = "a broker rebuilds a segment's indexes at start-up if its .index file is gone"

var (
	errIndexName    = errors.New("its name must start with the segment's base offset, from which its entries count")
	errNoBatchThere = errors.New("the log has no whole batch")
)

// row prints an index entry in the format for the output that was asked for.
func (d *dumper) row(file dumpedFile, textFormat, jsonFormat string, values ...any) {
	format := textFormat
	if d.JSON {
		d.out.quoted(`{"file":`, []byte(file.path))
		format = "," + jsonFormat + "}"
	}
	d.out.buffer = fmt.Appendf(d.out.buffer, format, values...)
	d.out.endLine()
}

// openLogOf returns a log with no File if there is none to check the index against.
func (d *dumper) openLogOf(file dumpedFile) (replay.Opened, error) {
	log, err := file.openSibling(segment.LogExt)
	if err != nil && d.VerifyIndexOnly {
		return log, fmt.Errorf("it cannot be checked without its log: %w", err)
	}
	if err != nil {
		d.notes.warn(file.path, "it is not checked against its log: "+err.Error())
	}
	return log, nil
}

func wholeEntries(index replay.Opened, entryBytes int64) error {
	if extraBytes := index.SizeBytes % entryBytes; extraBytes > 0 {
		return fmt.Errorf("it ends inside the entry at byte %d", index.SizeBytes-extraBytes)
	}
	return nil
}

func (d *dumper) warnOfPartialEntry(file dumpedFile, index replay.Opened, entryBytes int64) {
	if err := wholeEntries(index, entryBytes); err != nil {
		d.notes.warn(file.path, err.Error())
	}
}

func (d *dumper) concludeSanityCheck(file dumpedFile, err error) error {
	if err != nil {
		return fmt.Errorf("it fails the sanity check: %w; %s", err, rebuildAdvice)
	}
	d.heading(file.path + " passed sanity check.")
	return nil
}

func (d *dumper) dumpOffsetIndex(file dumpedFile, opened replay.Opened) error {
	baseOffset, named := file.baseOffset()
	if !named {
		return errIndexName
	}
	index := segment.OffsetIndex(opened.Index(baseOffset))
	if d.IndexSanityCheck && (opened.SizeBytes > 0 || d.Kafka27) {
		return d.concludeSanityCheck(file, offsetIndexSanity(opened, baseOffset))
	}
	d.warnOfPartialEntry(file, opened, segment.OffsetEntryBytes)
	if opened.SizeBytes < segment.OffsetEntryBytes {
		if !d.Kafka27 {
			d.heading(file.path + " is empty.")
		}
		return nil
	}
	log, err := d.openLogOf(file)
	if err != nil {
		return err
	}
	defer log.Close()
	headers := log.Headers()
	var position int64
	for entry, err := range index.Slots() {
		padding := entry == segment.OffsetEntry{Offset: baseOffset}
		if err = errors.Join(err, d.stopped()); err != nil || position > 0 && entry.Offset == baseOffset {
			return err
		}
		if log.File != nil && !padding {
			if err := d.checkOffsetEntry(file, headers, entry); errors.Is(err, errNoBatchThere) && hasGrown(log) {
				return nil // the entry is newer than our view of the log
			} else if err != nil {
				return fmt.Errorf("the entry at byte %d: %w", position, err)
			}
		}
		// Kafka prints the first slot even if it is padding, unless the log has no batch.
		if !d.VerifyIndexOnly && (!padding || !d.JSON && log.SizeBytes > 0) {
			d.row(file, "offset: %d position: %d", `"offset":%d,"position":%d`, entry.Offset, entry.Position)
		}
		position += segment.OffsetEntryBytes
	}
	return nil
}

func (d *dumper) checkOffsetEntry(file dumpedFile, headers *segment.HeaderReader, entry segment.OffsetEntry) error {
	header, err := headers.At(entry.Position)
	switch {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%w at byte %d; %s", errNoBatchThere, entry.Position, rebuildAdvice)
	case err != nil:
		return fmt.Errorf("in the log: %w; %s", err, rebuildAdvice)
	case header.SizeBytes > d.MaxMessageBytes:
		return fmt.Errorf("its batch takes %d bytes; raise --max-message-size from %d", header.SizeBytes, d.MaxMessageBytes)
	case header.LastOffset != entry.Offset:
		d.notes.found(foundWrongOffset, file.path, entry.Offset, header.LastOffset)
	}
	return nil
}

// lastSlotOf returns an index of just the last whole entry, and that entry's position.
func lastSlotOf(index replay.Opened, baseOffset, entryBytes int64) (segment.Index, int64) {
	position := max(index.SizeBytes/entryBytes-1, 0) * entryBytes
	return segment.Index{File: io.NewSectionReader(index, position, entryBytes), SizeBytes: entryBytes, BaseOffset: baseOffset}, position
}

func offsetIndexSanity(index replay.Opened, baseOffset int64) error {
	last, position := lastSlotOf(index, baseOffset, segment.OffsetEntryBytes)
	for entry, err := range segment.OffsetIndex(last).Slots() {
		if err != nil {
			return err
		}
		if entry.Offset < baseOffset {
			return fmt.Errorf("its last offset, at byte %d, is %d and so below the base offset", position, entry.Offset)
		}
	}
	return wholeEntries(index, segment.OffsetEntryBytes)
}

func timeIndexSanity(index replay.Opened, baseOffset int64) error {
	first, _, firstErr := segment.TimeIndex{File: index, SizeBytes: min(index.SizeBytes, segment.TimeEntryBytes), BaseOffset: baseOffset}.LastSlot()
	last, padding, lastErr := segment.TimeIndex(index.Index(baseOffset)).LastSlot()
	_, position := lastSlotOf(index, baseOffset, segment.TimeEntryBytes)
	switch {
	case firstErr != nil || lastErr != nil:
		return errors.Join(firstErr, lastErr)
	case last.TimestampMs < first.TimestampMs && padding:
		return fmt.Errorf("its last entry, at byte %d, is zeros, which is normal only while the segment is active", position)
	case last.TimestampMs < first.TimestampMs:
		return fmt.Errorf("its last timestamp, at byte %d, is %d and so below the first, %d", position, last.TimestampMs, first.TimestampMs)
	case last.Offset < baseOffset:
		return fmt.Errorf("its last offset, at byte %d, is %d and so below the base offset", position, last.Offset)
	}
	return wholeEntries(index, segment.TimeEntryBytes)
}

func (d *dumper) dumpTimeIndex(file dumpedFile, opened replay.Opened) error {
	baseOffset, named := file.baseOffset()
	if !named {
		return errIndexName
	}
	if d.IndexSanityCheck {
		return d.concludeSanityCheck(file, timeIndexSanity(opened, baseOffset))
	}
	d.warnOfPartialEntry(file, opened, segment.TimeEntryBytes)
	log, err := d.openLogOf(file)
	if err != nil {
		return err
	}
	defer log.Close()
	check := timeIndexCheck{dumper: d, path: file.path, log: log, previous: segment.TimeEntry{TimestampMs: segment.NoTimestamp},
		headers: log.Headers(), batches: segment.NewBatchReader(log, log.SizeBytes, d.limitBytes)}
	if offsets, err := file.openSibling(segment.OffsetIndexExt); err == nil {
		defer offsets.Close()
		check.offsets = segment.OffsetIndex(offsets.Index(baseOffset))
	}
	var position int64
	for entry, err := range segment.TimeIndex(opened.Index(baseOffset)).Slots() {
		padding := entry == segment.TimeEntry{Offset: baseOffset}
		if err = errors.Join(err, d.stopped()); err != nil || position > 0 && entry.Offset == baseOffset {
			return err
		}
		if log.File != nil && !padding {
			if err := check.entry(entry); err != nil {
				return fmt.Errorf("the entry at byte %d: in the log: %w; dump the log to see the damage", position, err)
			}
		}
		if !d.VerifyIndexOnly && (!padding || !d.JSON) {
			d.row(file, "timestamp: %d offset: %d", `"timestamp_ms":%d,"offset":%d`, entry.TimestampMs, entry.Offset)
		}
		position += segment.TimeEntryBytes
	}
	return nil
}

// timeIndexCheck holds a time index against its log, in one pass over a sound one.
type timeIndexCheck struct {
	*dumper
	path     string
	log      replay.Opened
	offsets  segment.OffsetIndex // empty if the file is missing
	headers  *segment.HeaderReader
	batches  *segment.BatchReader
	previous segment.TimeEntry
	position int64
}

func (c *timeIndexCheck) entry(entry segment.TimeEntry) error {
	previous := c.previous
	if c.previous = entry; entry.Offset < previous.Offset {
		c.position = checkedPosition(c.offsets, c.headers, entry.Offset)
	}
	position, header, err := c.headers.Find(c.position, entry.Offset)
	switch c.position = position; {
	case errors.Is(err, io.EOF):
		if !hasGrown(c.log) {
			c.notes.found(foundMissingOffset, c.path, entry.Offset, -1)
		}
		return nil
	case err != nil:
		return err
	case header.LastOffset != entry.Offset:
		c.notes.found(foundMissingOffset, c.path, entry.Offset, header.LastOffset)
		return nil
	}
	batch, err := c.batches.EntryAt(position)
	if err != nil {
		return err
	}
	greatestMs := int64(segment.NoTimestamp)
	c.records.ResetEntry(batch, int(c.limitBytes))
	for record := c.records.Next(); record != nil; record = c.records.Next() {
		greatestMs = max(greatestMs, record.TimestampMs)
	}
	if err := c.records.Err(); err != nil {
		return fmt.Errorf("the batch at byte %d: %w", position, err)
	}
	if greatestMs != entry.TimestampMs {
		c.notes.found(foundWrongTimestamp, c.path, entry.TimestampMs, greatestMs)
	}
	if previous.TimestampMs >= entry.TimestampMs {
		c.notes.found(foundFallingTimestamp, c.path, entry.TimestampMs, previous.TimestampMs)
	}
	return nil
}

func (d *dumper) dumpTxnIndex(file dumpedFile, opened replay.Opened) error {
	d.warnOfPartialEntry(file, opened, segment.TxnEntryBytes)
	var position int64
	for entry, err := range segment.TxnIndex(opened.Index(0)).Slots() {
		if err = errors.Join(err, d.stopped()); err != nil {
			return err
		}
		if entry.Version != 0 {
			return fmt.Errorf("the entry at byte %d has version %d; it is damaged, or not a transaction index", position, entry.Version)
		}
		d.row(file, "version: 0 producerId: %d firstOffset: %d lastOffset: %d lastStableOffset: %d",
			`"version":0,"producer_id":%d,"first_offset":%d,"last_offset":%d,"last_stable_offset":%d`,
			entry.ProducerID, entry.FirstOffset, entry.LastOffset, entry.LastStableOffset)
		position += segment.TxnEntryBytes
	}
	return nil
}
