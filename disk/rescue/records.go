package rescue

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/retaind/retaind/disk/segment"
)

// maxEntryBytes bounds the memory that one batch or record may take.
const maxEntryBytes = 128 << 20

// visitor sees each record, with the batch that holds it.
type visitor func(entry segment.Entry, record *segment.Record) error

// logsIn returns the .log files of a partition directory, oldest first.
func logsIn(dir string) (logs []segment.Name, swapping bool, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name, ok := segment.ParseName(entry.Name())
		if swapping = swapping || name.Suffix == segment.SwapSuffix; ok && name.Ext == segment.LogExt && name.Suffix == "" {
			logs = append(logs, name)
		}
	}
	return logs, swapping, err
}

// readPartition visits every record of a partition directory.
func readPartition(ctx context.Context, dir string, visit visitor) error {
	logs, swapping, err := logsIn(dir)
	if err == nil && swapping {
		err = fmt.Errorf("%s is in the middle of a compaction, which only the broker can finish", dir)
	}
	if err == nil && len(logs) == 0 {
		err = fmt.Errorf("%s holds no .log file", dir)
	}
	if err != nil {
		return err
	}
	return readLogs(ctx, dir, logs, visit)
}

func readLogs(ctx context.Context, dir string, logs []segment.Name, visit visitor) error {
	for at, name := range logs {
		if err := readRecords(ctx, filepath.Join(dir, name.String()), at == len(logs)-1, visit); err != nil {
			return err
		}
	}
	return nil
}

// readRecords allows the last file of a log a torn end: a full disk leaves one, and the broker cuts it off.
func readRecords(ctx context.Context, path string, isLast bool, visit visitor) error {
	file, sizeBytes, err := openSized(path)
	if err != nil {
		return err
	}
	defer file.Close()
	entries := segment.NewBatchReader(file, sizeBytes, maxEntryBytes)
	var records segment.RecordReader
	for position := int64(0); ctx.Err() == nil; {
		entry, err := entries.EntryAt(position)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if tail, ok := errors.AsType[*segment.TailError](err); ok && isLast && isEnd(entries, tail) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if err := visitEntry(entry, &records, visit); err != nil {
			return fmt.Errorf("%s: the batch at byte %d: %w", path, position, err)
		}
		position += int64(len(entry))
	}
	return ctx.Err()
}

// isEnd tells a torn or preallocated end from damage with more batches behind it.
func isEnd(entries *segment.BatchReader, tail *segment.TailError) bool {
	_, err := entries.FirstNonZero(tail.Position)
	if err == nil {
		_, err = entries.Resync(tail.Position+1, 0, math.MaxInt64)
	}
	return errors.Is(err, io.EOF)
}

func visitEntry(entry segment.Entry, records *segment.RecordReader, visit visitor) error {
	if stored, computed := entry.Checksums(); stored != computed {
		return errors.New("its checksum is wrong")
	}
	records.ResetEntry(entry, maxEntryBytes)
	for record := records.Next(); record != nil; record = records.Next() {
		if err := visit(entry, record); err != nil {
			return err
		}
	}
	return records.Err()
}

func openSized(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

// trueMaxTimestampMs reads what a time index leaves out. After a crash one may
// end early or in zeros, which makes its segment look older than it is.
func trueMaxTimestampMs(dir string, baseOffset int64) (int64, error) {
	open := func(ext string) (segment.Index, func() error, error) {
		file, sizeBytes, err := openSized(filepath.Join(dir, segment.Name{BaseOffset: baseOffset, Ext: ext}.String()))
		return segment.Index{File: file, SizeBytes: sizeBytes, BaseOffset: baseOffset}, file.Close, err
	}
	log, closeLog, err := open(segment.LogExt)
	if err != nil {
		return 0, err
	}
	defer closeLog() //nolint:errcheck // it was only read
	times, closeTimes, timesErr := open(segment.TimeIndexExt)
	defer closeTimes() //nolint:errcheck // it was only read
	offsets, closeOffsets, offsetsErr := open(segment.OffsetIndexExt)
	defer closeOffsets() //nolint:errcheck // it was only read

	greatestMs, position := int64(segment.NoTimestamp), int64(0)
	if timesErr == nil && offsetsErr == nil {
		last, timesErr := segment.TimeIndex(times).LastEntry()
		from, offsetsErr := segment.OffsetIndex(offsets).Lookup(last.Offset)
		if timesErr == nil && offsetsErr == nil && from.Position < log.SizeBytes {
			greatestMs, position = last.TimestampMs, from.Position
		}
	}
	for headers := segment.NewHeaderReader(log.File, log.SizeBytes); ; {
		header, err := headers.At(position)
		if errors.Is(err, io.EOF) {
			return greatestMs, nil
		}
		if err != nil {
			return 0, err
		}
		greatestMs, position = max(greatestMs, header.MaxTimestampMs), position+header.SizeBytes
	}
}

// takesKeylessRecords reports whether the newest segment with data starts with
// a record that has no key, which a compacted topic refuses.
func takesKeylessRecords(ctx context.Context, dir string) bool {
	logs, _, _ := logsIn(dir)
	found, keyless := errors.New("found"), false
	for at := len(logs) - 1; at >= 0; at-- {
		err := readRecords(ctx, filepath.Join(dir, logs[at].String()), true, func(entry segment.Entry, record *segment.Record) error {
			if entry.Header().Control {
				return nil
			}
			keyless = record.Key == nil
			return found
		})
		if err != nil {
			break
		}
	}
	return keyless
}
