package rescue

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/retaind/retaind/disk/internal/replay"
	"github.com/retaind/retaind/disk/segment"
)

// trueMaxTimestampMs reads what a time index leaves out. After a crash one may
// end early or in zeros, which makes its segment look older than it is.
func trueMaxTimestampMs(dir string, baseOffset int64) (int64, error) {
	path := func(ext string) string {
		return filepath.Join(dir, segment.Name{BaseOffset: baseOffset, Ext: ext}.String())
	}
	log, err := replay.Open(path(segment.LogExt))
	if err != nil {
		return 0, err
	}
	defer log.Close()
	// An index that cannot be opened reads as an empty one.
	times, _ := replay.Open(path(segment.TimeIndexExt))
	defer times.Close()
	offsets, _ := replay.Open(path(segment.OffsetIndexExt))
	defer offsets.Close()

	greatestMs, position := int64(segment.NoTimestamp), int64(0)
	last, timesErr := segment.TimeIndex(times.Index(baseOffset)).LastEntry()
	from, offsetsErr := segment.OffsetIndex(offsets.Index(baseOffset)).Lookup(last.Offset)
	opened := times.File != nil && offsets.File != nil
	if opened && timesErr == nil && offsetsErr == nil && from.Position < log.SizeBytes {
		greatestMs, position = last.TimestampMs, from.Position
	}
	for headers := log.Headers(); ; {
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
	logs, _, _ := replay.LogsIn(dir)
	found, keyless := errors.New("found"), false
	for at := len(logs) - 1; at >= 0; at-- {
		err := replay.File(ctx, filepath.Join(dir, logs[at].String()), true, func(entry segment.Entry, record *segment.Record) error {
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
