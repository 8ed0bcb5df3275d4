// Package replay reads a log's records from its files, checking each batch.
package replay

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

// Visitor sees each record, with the batch that holds it.
type Visitor func(entry segment.Entry, record *segment.Record) error

// LogsIn returns the .log files of a partition directory, oldest first.
func LogsIn(dir string) (logs []segment.Name, swapping bool, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name, ok := segment.ParseName(entry.Name())
		if swapping = swapping || name.Suffix == segment.SwapSuffix; ok && name.Ext == segment.LogExt && name.Suffix == "" {
			logs = append(logs, name)
		}
	}
	return logs, swapping, err
}

// Partition visits every record of a partition directory.
func Partition(ctx context.Context, dir string, visit Visitor) error {
	logs, swapping, err := LogsIn(dir)
	if err == nil && swapping {
		err = fmt.Errorf("%s is in the middle of a compaction, which only the broker can finish", dir)
	}
	if err == nil && len(logs) == 0 {
		err = fmt.Errorf("%s holds no .log file", dir)
	}
	if err != nil {
		return err
	}
	return Logs(ctx, dir, logs, visit)
}

// Logs visits the records of some of a directory's .log files, the last of which ends the log.
func Logs(ctx context.Context, dir string, logs []segment.Name, visit Visitor) error {
	for at, name := range logs {
		if err := File(ctx, filepath.Join(dir, name.String()), at == len(logs)-1, visit); err != nil {
			return err
		}
	}
	return nil
}

// File allows the last file of a log a torn end: a full disk leaves one, and the broker cuts it off.
func File(ctx context.Context, path string, isLast bool, visit Visitor) error {
	file, err := Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	entries := segment.NewBatchReader(file, file.SizeBytes, maxEntryBytes)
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

func visitEntry(entry segment.Entry, records *segment.RecordReader, visit Visitor) error {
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
