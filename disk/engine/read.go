package engine

import (
	"errors"
	"fmt"
	"os"

	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/segment"
)

// Range is a run of whole batches in a segment file. Its bytes stay as they are
// until Release, whatever retention, compaction and topic deletion do.
type Range struct {
	// File is nil if SizeBytes is 0. It is shared: use ReadAt, or sendfile with an
	// explicit offset, and never Seek, Read or Close.
	File                *os.File
	Position, SizeBytes int64
	// StartOffset and EndOffset are the partition's at the time of the read.
	StartOffset, EndOffset int64
	// More says that records follow which the range does not have, so that
	// waiting would not make it larger.
	More bool

	file   vfs.File
	handle *vfs.Handle
}

// Release gives the file back. Call it once for every range, on one of its
// copies; an empty range needs none.
func (r *Range) Release() {
	if r.handle != nil {
		r.handle.Release()
		r.File, r.file, r.handle, r.SizeBytes = nil, nil, nil, 0
	}
}

// Read returns the batches from the one that holds offset on, up to maxBytes
// and the end of its segment. With atLeastOne the first batch comes whatever its
// size. At the end offset the range is empty. With [ErrOffsetOutOfRange] it
// still has the partition's offsets.
//
// It passes over the empty batches that compaction leaves, as some clients ask
// for one again and again. Only one that ends the log is served first, since it
// takes a consumer to the end offset.
func (p *Partition) Read(offset, maxBytes int64, atLeastOne bool) (Range, error) {
	for {
		result, v, err := p.startRead(offset)
		if v == nil {
			return result, err
		}
		position, first, err := v.find(offset)
		if err != nil {
			v.close()
			return result, err
		}
		offset = first.LastOffset + 1
		if !first.Empty || offset == result.EndOffset {
			return v.fill(result, position, first, maxBytes, atLeastOne)
		}
		v.close()
	}
}

// fill gives result the batches from first on, which is at position. The range takes over the view.
func (v *view) fill(result Range, position int64, first segment.Header, maxBytes int64, atLeastOne bool) (Range, error) {
	var err error
	result.More = true
	end := position
	switch {
	case first.SizeBytes <= maxBytes:
		end, err = v.boundary(position, position+min(maxBytes, v.sizeBytes))
	case atLeastOne:
		end += first.SizeBytes
	}
	// The batches before damage are served; a read that starts at it gets the error.
	var damage *DamageError
	if end > position && errors.As(err, &damage) {
		err = nil
	}
	if err != nil || end == position {
		v.close()
		return result, err
	}
	v.closeIndexes()
	result.File, _ = v.log.(*os.File)
	result.Position, result.SizeBytes, result.file, result.handle = position, end-position, v.log, v.handle
	result.More = end < v.sizeBytes || v.endOffset < result.EndOffset
	return result, nil
}

// startRead returns no view if there is nothing to read.
func (p *Partition) startRead(offset int64) (Range, *view, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	result := Range{StartOffset: p.startOffset, EndOffset: p.active().endOffset}
	switch {
	case p.closed != nil:
		return result, nil, p.closed
	case offset < result.StartOffset || offset > result.EndOffset:
		return result, nil, p.outOfRange(offset)
	case offset == result.EndOffset:
		return result, nil, nil
	}
	v, err := p.segments[p.segmentOf(offset)].view(false)
	return result, v, err
}

func (p *Partition) outOfRange(offset int64) error {
	return fmt.Errorf("%w: %d is not from %d to %d in %s", ErrOffsetOutOfRange, offset, p.startOffset, p.active().endOffset, p.name)
}

// eachSegment gives visit, oldest first, the segments that have a record and
// that wanted takes, and the offset to begin at. It stops at what is now the end.
func (p *Partition) eachSegment(wanted func(*logSegment) bool, visit func(v *view, offset int64) error) error {
	_, endOffset := p.Offsets()
	for offset := int64(0); ; {
		v, from, err := p.nextView(offset, endOffset, wanted)
		if v == nil {
			return err
		}
		err = visit(v, from)
		v.close()
		if errors.Is(err, errEnough) {
			return nil
		}
		if err != nil {
			return err
		}
		offset = v.endOffset
	}
}

func (p *Partition) nextView(offset, endOffset int64, wanted func(*logSegment) bool) (*view, int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed != nil {
		return nil, 0, p.closed
	}
	offset = max(offset, p.startOffset)
	for _, seg := range p.segments[p.segmentOf(offset):] {
		if from := max(offset, seg.baseOffset); from < min(seg.endOffset, endOffset) && wanted(seg) {
			v, err := seg.view(true)
			return v, from, err
		}
	}
	return nil, 0, nil
}

func everySegment(*logSegment) bool { return true }

// Replay gives visit every record from the log start on, oldest first, and stops
// at its first error. The bytes are valid only during the call.
func (p *Partition) Replay(visit func(KeyValue) error) error {
	var work workspace
	return p.eachSegment(everySegment, func(v *view, offset int64) error {
		return v.walk(offset, func(batch segment.Batch) error {
			return work.eachRecord(batch, func(record *segment.Record) error {
				if record.Offset < offset {
					return nil
				}
				return visit(KeyValue{record.Key, record.Value})
			})
		})
	})
}

// TimedOffset is a record's offset and timestamp. Both are -1 where there is no
// such record, as in ListOffsets.
type TimedOffset struct {
	Offset, TimestampMs int64
}

var noRecord = TimedOffset{-1, segment.NoTimestamp}

// OffsetForTime returns the first record whose timestamp is timestampMs or later.
func (p *Partition) OffsetForTime(timestampMs int64) (TimedOffset, error) {
	return p.search(timestampMs, false)
}

// OffsetOfMaxTimestamp returns the first record that has the greatest timestamp.
func (p *Partition) OffsetOfMaxTimestamp() (TimedOffset, error) {
	// Start from the greatest that is known not to be deleted, so that little is read.
	p.mu.Lock()
	var leastMs int64
	for _, seg := range p.segments {
		if seg.baseOffset >= p.startOffset || seg.latest.Offset > p.startOffset {
			leastMs = max(leastMs, seg.latest.TimestampMs)
		}
	}
	p.mu.Unlock()
	found, err := p.search(leastMs, true)
	if err == nil && found == noRecord && leastMs > 0 {
		return p.search(0, true) // it was deleted after all
	}
	return found, err
}

// search finds the first record from leastMs on, or the first of the greatest.
func (p *Partition) search(leastMs int64, greatest bool) (TimedOffset, error) {
	work := workspaces.Get().(*workspace)
	defer workspaces.Put(work)
	found := noRecord
	wanted := func(seg *logSegment) bool {
		return seg.latest.TimestampMs >= leastMs && seg.latest.TimestampMs > found.TimestampMs
	}
	err := p.eachSegment(wanted, func(v *view, offset int64) error {
		older, err := v.before(leastMs)
		if err != nil {
			return err
		}
		err = v.walk(max(offset, older), func(batch segment.Batch) error {
			if found.TimestampMs >= v.latestMs {
				return errEnough
			}
			if batch.Header().MaxTimestampMs < leastMs {
				return nil
			}
			return work.eachRecord(batch, func(record *segment.Record) error {
				if record.Offset >= offset && record.TimestampMs >= leastMs && record.TimestampMs > found.TimestampMs {
					if found = (TimedOffset{record.Offset, record.TimestampMs}); !greatest {
						return errEnough
					}
				}
				return nil
			})
		})
		if greatest && errors.Is(err, errEnough) {
			return nil // a later segment may have a greater one
		}
		return err
	})
	return found, err
}
