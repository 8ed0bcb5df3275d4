package inspect

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/retaind/retaind/disk/internal/replay"
	"github.com/retaind/retaind/disk/segment"
)

const (
	entryPrefixBytes = 12 // the offset and the length
	entryMagicBytes  = 17 // with no more than these left, Kafka's tool stops quietly
	noSequence       = -1
)

// logDump is the state of printing one .log or .checkpoint file.
type logDump struct {
	*dumper
	file   dumpedFile
	log    replay.Opened
	wanted dumpRange
	// pending are the headings that wait for something to be printed.
	pending []string

	entry    segment.Entry
	header   segment.Header
	producer segment.Producer
	position int64
	crc      uint32
	valid    bool
	// jsonPrefix is the start of each line for the present batch.
	jsonPrefix []byte

	lastOffset int64
	// firstFailure and failures are of records that could not be printed.
	firstFailure error
	failures     int
}

func (d *dumper) dumpLog(file dumpedFile, log replay.Opened) error {
	l := &logDump{dumper: d, file: file, log: log, wanted: d.wanted(), lastOffset: -1}
	if d.hidesEmpty(file) {
		l.pending = []string{"Dumping " + file.path, l.title()}
	} else {
		d.heading(l.title())
	}
	err := l.walk()
	if l.failures > 1 {
		l.firstFailure = fmt.Errorf("%w (the first of %d such failures)", l.firstFailure, l.failures)
	}
	if l.firstFailure != nil && err != nil {
		return fmt.Errorf("%w; then %w", l.firstFailure, err)
	}
	return errors.Join(l.firstFailure, err)
}

func (l *logDump) title() string {
	if l.file.ext == raftSnapshotExt {
		offsetDigits, epochDigits, _ := strings.Cut(l.file.stem(), "-")
		offset, offsetErr := strconv.ParseInt(offsetDigits, 10, 64)
		epoch, epochErr := strconv.ParseInt(epochDigits, 10, 32)
		switch {
		case l.file.stem() == "bootstrap":
			return "KRaft bootstrap snapshot"
		case offsetErr != nil || epochErr != nil:
			return "KRaft snapshot"
		}
		return fmt.Sprintf("Snapshot end offset: %d, epoch: %d", offset, epoch)
	}
	baseOffset, named := l.file.baseOffset()
	if !named {
		if first, err := l.log.Headers().At(0); err == nil {
			baseOffset = max(first.BaseOffset, 0)
		}
	}
	if l.Kafka27 {
		return fmt.Sprint("Starting offset: ", baseOffset)
	}
	return fmt.Sprint("Log starting offset: ", baseOffset)
}

func (l *logDump) walk() (err error) {
	sizeBytes := l.log.SizeBytes
	if l.MaxBytes != nil {
		sizeBytes = min(sizeBytes, *l.MaxBytes)
	}
	batches := segment.NewBatchReader(l.log, sizeBytes, l.limitBytes)
	for l.position = l.wanted.seek(l.file, l.log); l.position < sizeBytes; l.position += int64(len(l.entry)) {
		if l.entry, err = batches.EntryAt(l.position); err != nil {
			return l.end(err, sizeBytes)
		}
		l.header = l.entry.Header()
		if l.wanted.toOffset != everyRecord.toOffset && l.wanted.isPast(l.firstOffset()) {
			return nil
		}
		if l.header.LastOffset >= l.wanted.fromOffset && l.header.MaxTimestampMs >= l.wanted.sinceMs {
			l.printEntry()
		}
		if err := l.stopped(); err != nil {
			return err
		}
	}
	return nil
}

// firstOffset opens a compressed v0 or v1 entry, whose header has only the last offset.
func (l *logDump) firstOffset() int64 {
	if l.header.BaseOffset < 0 && l.wanted.isPast(l.header.LastOffset) {
		l.records.ResetEntry(l.entry, int(l.limitBytes))
		if first := l.records.Next(); first != nil {
			return first.Offset
		}
	}
	return l.header.BaseOffset
}

func (l *logDump) printPending() {
	for _, text := range l.pending {
		l.heading(text)
	}
	l.pending = nil
}

func (l *logDump) printEntry() {
	l.printPending()
	stored, computed := l.entry.Checksums()
	l.crc, l.valid = stored, stored == computed
	l.producer = segment.Producer{ID: -1, Epoch: -1, BaseSequence: noSequence}
	if batch, ok := l.entry.Batch(); ok {
		l.producer = batch.Producer()
	}
	if l.JSON {
		l.prepareJSON()
	} else {
		l.batchText()
	}
	if !l.valid {
		l.notes.warn(l.file.path, fmt.Sprintf("the batch at byte %d is damaged: its checksum is %d, but its bytes give %d", l.position, stored, computed))
	}
	if l.Records {
		l.printRecords()
	}
}

func (l *logDump) printRecords() {
	l.records.ResetEntry(l.entry, int(l.limitBytes))
	for record := l.records.Next(); record != nil; record = l.records.Next() {
		if l.lastOffset >= 0 && record.Offset != l.lastOffset+1 && !l.JSON && l.wanted == everyRecord {
			l.notes.found(foundOffsetGap, l.file.path, l.lastOffset, record.Offset)
		}
		if l.lastOffset = record.Offset; !l.wanted.has(record) {
			continue
		}
		var err error
		if l.JSON {
			err = l.recordJSON(record)
		} else {
			err = l.recordText(record)
		}
		if err == nil {
			l.out.endLine()
			continue
		}
		l.out.dropLine()
		l.fail(fmt.Errorf("offset %d, in the batch at byte %d: %w", record.Offset, l.position, err))
	}
	if err := l.records.Err(); errors.Is(err, segment.ErrTooLarge) {
		l.fail(fmt.Errorf("the batch at byte %d: %w; if it is sound, raise --max-message-size", l.position, err))
	} else if err != nil {
		l.fail(fmt.Errorf("the batch at byte %d: %w; without its records the file may still print", l.position, err))
	}
}

func (l *logDump) fail(err error) {
	if l.failures++; l.failures == 1 {
		l.firstFailure = err
	}
}

// sequence returns the producer's number for an offset, which wraps to 0.
func (l *logDump) sequence(offset int64) int64 {
	if l.producer.BaseSequence == noSequence {
		return noSequence
	}
	sequence := int64(l.producer.BaseSequence) + offset - l.header.BaseOffset
	if sequence > math.MaxInt32 {
		sequence -= math.MaxInt32 + 1
	}
	return sequence
}

// end deals with the bytes at which no batch starts.
func (l *logDump) end(cause error, sizeBytes int64) error {
	leftBytes := sizeBytes - l.position
	tail, isTail := errors.AsType[*segment.TailError](cause)
	corrupt, isCorrupt := errors.AsType[*segment.CorruptError](cause)
	if !isTail && !isCorrupt {
		return fmt.Errorf("byte %d: %w", l.position, cause)
	}
	if isTail && tail.Preallocated && leftBytes > entryMagicBytes {
		return l.checkZeros(sizeBytes)
	}
	var prefix [entryPrefixBytes]byte
	count, _ := l.log.ReadAt(prefix[:], l.position)
	entryBytes := entryPrefixBytes + int64(int32(binary.BigEndian.Uint32(prefix[8:])))
	// Kafka takes any length that runs past the end for a torn write, whatever the format.
	torn := isTail || count == len(prefix) && entryBytes > leftBytes
	if torn && l.MaxBytes == nil {
		l.printPending()
		l.heading(fmt.Sprintf("Found %d invalid bytes at the end of %s", leftBytes, filepath.Base(l.file.path)))
	}
	switch {
	case isCorrupt && !torn && entryBytes > l.limitBytes:
		return fmt.Errorf("%w; if it is sound, raise --max-message-size", corrupt)
	case isCorrupt && l.position == 0:
		return fmt.Errorf("%w; it is damaged from the start, or not one of Kafka's logs", corrupt)
	case !torn:
		return fmt.Errorf("%w; --from-offset can start past the damage, if the index reaches there", corrupt)
	case sizeBytes == l.log.SizeBytes:
		l.notes.warn(l.file.path, fmt.Sprintf("no whole batch starts at byte %d; a write is under way or was cut short, or its length is damaged", l.position))
	}
	return nil
}

// checkZeros tells a preallocated end from a hole.
func (l *logDump) checkZeros(sizeBytes int64) error {
	dataAt, err := segment.NewBatchReader(l.log, sizeBytes, l.limitBytes).FirstNonZero(l.position)
	if errors.Is(err, io.EOF) {
		l.notes.warn(l.file.path, fmt.Sprintf("it has only zeros from byte %d on, as a preallocated segment does", l.position))
		return nil
	}
	if err != nil {
		return err
	}
	// A broker that has appended meanwhile has filled the start too.
	_, err = segment.NewBatchReader(l.log, sizeBytes, l.limitBytes).EntryAt(l.position)
	if tail, ok := errors.AsType[*segment.TailError](err); ok && tail.Preallocated {
		return fmt.Errorf("no valid batch at byte %d: zeros run up to byte %d; --from-offset can start past them, if the index reaches there", l.position, dataAt)
	}
	return nil
}
