package engine

import (
	"bytes"
	"errors"
	"io"
	"sort"

	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/segment"
)

// view is a segment as it was at one moment, with its files held open. It is
// read without a lock, whatever retention and compaction do meanwhile.
type view struct {
	seg                              *logSegment
	baseOffset, endOffset, sizeBytes int64
	latestMs                         int64
	log                              vfs.File
	handle                           *vfs.Handle
	offsets, times                   indexView
	headers                          *segment.HeaderReader
}

// indexView has no file if nothing is written, or if the index cannot be used.
type indexView struct {
	indexFile
	file vfs.File
}

// segmentOf returns the index of the segment that holds offset.
func (p *Partition) segmentOf(offset int64) int {
	return max(sort.Search(len(p.segments), func(at int) bool { return p.segments[at].baseOffset > offset })-1, 0)
}

// view needs the partition's mu.
func (s *logSegment) view(withTimes bool) (*view, error) {
	log, err := s.log.Acquire()
	if err != nil {
		return nil, err
	}
	v := &view{seg: s, baseOffset: s.baseOffset, endOffset: s.endOffset, sizeBytes: s.sizeBytes, latestMs: s.latest.TimestampMs, log: log, handle: s.log}
	v.headers = segment.NewHeaderReader(log, s.sizeBytes)
	if !s.badIndex.Load() {
		v.offsets = v.openIndex(s.offsets)
		if withTimes {
			v.times = v.openIndex(s.times)
		}
	}
	return v, nil
}

func (v *view) openIndex(index indexFile) indexView {
	opened := indexView{indexFile: index}
	if index.writtenBytes > 0 {
		var err error
		if opened.file, err = index.handle.Acquire(); err != nil && vfs.IgnoreMissing(err) == nil {
			v.seg.badIndex.Store(true)
		}
	}
	return opened
}

func (v *view) closeIndexes() {
	for _, index := range []*indexView{&v.offsets, &v.times} {
		if index.file != nil {
			index.handle.Release()
		}
		*index = indexView{}
	}
}

func (v *view) close() {
	v.closeIndexes()
	v.handle.Release()
}

// parts returns the pieces of an index, newest first.
func (x indexView) parts(baseOffset int64) [2]segment.Index {
	parts := [2]segment.Index{{File: bytes.NewReader(x.pending), SizeBytes: int64(len(x.pending)), BaseOffset: baseOffset}, {BaseOffset: baseOffset}}
	if x.file != nil {
		parts[1].File, parts[1].SizeBytes = x.file, x.writtenBytes
	}
	return parts
}

// indexed returns the position of the last indexed batch that accept takes. It
// believes no entry that the log does not bear out.
func (v *view) indexed(accept func(segment.OffsetEntry) bool) (int64, error) {
	for _, part := range v.offsets.parts(v.baseOffset) {
		entry, count, err := segment.OffsetIndex(part).Search(accept)
		if err != nil {
			return 0, err
		}
		if count == 0 {
			continue
		}
		header, err := v.headers.At(entry.Position)
		if err != nil && !isNoBatch(err) {
			return 0, err
		}
		if err == nil && header.LastOffset == entry.Offset {
			return entry.Position, nil
		}
		v.seg.badIndex.Store(true)
		break
	}
	return 0, nil
}

func isNoBatch(err error) bool {
	var corrupt *segment.CorruptError
	return errors.Is(err, io.EOF) || errors.As(err, &corrupt)
}

// header reads a header where a batch must start.
func (v *view) header(position int64) (segment.Header, error) {
	header, err := v.headers.At(position)
	switch {
	case errors.Is(err, io.EOF):
		err = &segment.CorruptError{Position: position, Reason: "no whole batch starts here"}
	case err == nil && (header.BaseOffset < v.baseOffset || header.LastOffset >= v.endOffset):
		err = &segment.CorruptError{Position: position, Reason: "the batch's offsets are not the segment's"}
	}
	return header, asDamage(v.handle, err)
}

// asDamage names the file in a [segment.CorruptError], and passes other errors on.
func asDamage(log *vfs.Handle, err error) error {
	if corrupt, ok := errors.AsType[*segment.CorruptError](err); ok {
		return &DamageError{Path: log.Path(), Position: corrupt.Position, Reason: corrupt.Reason}
	}
	return err
}

// find returns the first batch that ends at or after offset, which must be below the view's end.
func (v *view) find(offset int64) (position int64, header segment.Header, err error) {
	position, err = v.indexed(func(entry segment.OffsetEntry) bool { return entry.Offset <= offset })
	for err == nil {
		if header, err = v.header(position); err != nil || header.LastOffset >= offset {
			break
		}
		position += header.SizeBytes
	}
	return position, header, err
}

// boundary returns the last end of a batch that lies between position and limit.
func (v *view) boundary(position, limit int64) (int64, error) {
	if limit >= v.sizeBytes {
		return v.sizeBytes, nil
	}
	indexed, err := v.indexed(func(entry segment.OffsetEntry) bool { return entry.Position <= limit })
	if err != nil {
		return 0, err
	}
	for position = max(position, indexed); ; {
		header, err := v.header(position)
		if err != nil || position+header.SizeBytes > limit {
			return position, err
		}
		position += header.SizeBytes
	}
}

// bearsOut reports whether the log has the batch that a time entry names.
func (v *view) bearsOut(entry segment.TimeEntry) (bool, error) {
	if entry.Offset < v.baseOffset || entry.Offset >= v.endOffset {
		return false, nil
	}
	_, header, err := v.find(entry.Offset)
	return header.LastOffset == entry.Offset && header.MaxTimestampMs == entry.TimestampMs, err
}

// before returns an offset below which every batch is older than timestampMs.
func (v *view) before(timestampMs int64) (int64, error) {
	for _, part := range v.times.parts(v.baseOffset) {
		entry, count, err := segment.TimeIndex(part).Search(func(entry segment.TimeEntry) bool { return entry.TimestampMs < timestampMs })
		if err != nil {
			return 0, err
		}
		if count == 0 {
			continue
		}
		if sound, err := v.bearsOut(entry); err != nil || sound {
			return entry.Offset, err
		}
		v.seg.badIndex.Store(true)
		break
	}
	return v.baseOffset, nil
}

// errEnough ends a walk early.
var errEnough = errors.New("enough")

// walk gives visit the checked batches from the one that holds offset on.
func (v *view) walk(offset int64, visit func(segment.Batch) error) error {
	if max(offset, v.baseOffset) >= v.endOffset {
		return nil
	}
	position, _, err := v.find(offset)
	batches := segment.NewBatchReader(v.log, v.sizeBytes, maxBatchBytes)
	for err == nil && position < v.sizeBytes {
		var batch segment.Batch
		if batch, err = batches.At(position); err == nil {
			err = visit(batch)
		}
		var unreadable recordsError
		if errors.As(err, &unreadable) {
			err = &segment.CorruptError{Position: position, Reason: unreadable.Error()}
		}
		position += int64(len(batch))
	}
	return asDamage(v.handle, err)
}

// recordsError marks a stored batch whose records cannot be read, for walk to place.
type recordsError struct{ error }

// eachRecord gives visit a stored batch's records.
func (w *workspace) eachRecord(batch segment.Batch, visit func(*segment.Record) error) error {
	w.records.Reset(batch, maxBatchBytes)
	for record := w.records.Next(); record != nil; record = w.records.Next() {
		if err := visit(record); err != nil {
			return err
		}
	}
	if err := w.records.Err(); err != nil {
		return recordsError{err}
	}
	return nil
}
