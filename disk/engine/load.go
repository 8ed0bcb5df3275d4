package engine

import (
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/segment"
)

// loader reads a segment from disk. It takes the indexes' word for what lies
// below the recovery point, and reads the log from their last entry on.
type loader struct {
	*Partition
	seg           *logSegment
	log           vfs.File
	fileBytes     int64
	recoveryPoint int64
	// last marks the active segment, which compaction has never touched.
	last bool
	// visit, if set, gets the batches from the recovery point on.
	visit func(segment.Batch)

	// damage is what ended the reading before the end of the file.
	damage *segment.CorruptError
}

// load fills in the segment, and changes no file.
func (l *loader) load() error {
	info, err := l.store.fs.Stat(l.seg.log.Path())
	if err != nil {
		return err
	}
	l.fileBytes, l.seg.modifiedMs = info.Size(), info.ModTime().UnixMilli()
	return l.seg.log.Use(func(log vfs.File) error {
		l.log = log
		if err := l.skipIndexed(); err != nil {
			return err
		}
		return l.readTail()
	})
}

// skipIndexed moves to the last indexed batch below the recovery point, if the log bears both indexes out.
func (l *loader) skipIndexed() error {
	seg := l.seg
	if l.recoveryPoint <= seg.baseOffset {
		return nil
	}
	offsets, err := l.openIndex(seg.offsets.handle)
	if err != nil {
		return vfs.IgnoreMissing(err)
	}
	defer seg.offsets.handle.Release()
	times, err := l.openIndex(seg.times.handle)
	if err != nil {
		return vfs.IgnoreMissing(err)
	}
	defer seg.times.handle.Release()

	mark, offsetCount, err := segment.OffsetIndex(offsets).Search(func(entry segment.OffsetEntry) bool { return entry.Offset < l.recoveryPoint })
	if err != nil || offsetCount == 0 {
		return err
	}
	latest, timeCount, err := segment.TimeIndex(times).Search(func(entry segment.TimeEntry) bool { return entry.Offset <= mark.Offset })
	if err != nil {
		return err
	}
	v := &view{seg: new(logSegment), baseOffset: seg.baseOffset, endOffset: mark.Offset + 1, sizeBytes: l.fileBytes, handle: seg.log}
	v.headers = segment.NewHeaderReader(l.log, l.fileBytes)
	v.offsets.file, v.offsets.writtenBytes = offsets.File.(vfs.File), offsetCount*segment.OffsetEntryBytes
	first, marked, sound, err := checkMark(v, mark, latest)
	var damage *DamageError
	if err != nil && !errors.As(err, &damage) {
		return err
	}
	if sound && err == nil {
		seg.sizeBytes, seg.endOffset, seg.firstTimestampMs = mark.Position, marked.BaseOffset, first.MaxTimestampMs
		seg.latest, seg.indexedMs, seg.indexedPosition = latest, latest.TimestampMs, mark.Position
		seg.offsets.writtenBytes, seg.times.writtenBytes = v.offsets.writtenBytes, timeCount*segment.TimeEntryBytes
	}
	return nil
}

func checkMark(v *view, mark segment.OffsetEntry, latest segment.TimeEntry) (first, marked segment.Header, sound bool, err error) {
	if first, err = v.header(0); err == nil {
		marked, err = v.header(mark.Position)
	}
	sound = err == nil && marked.LastOffset == mark.Offset && latest.TimestampMs >= max(first.MaxTimestampMs, marked.MaxTimestampMs)
	if sound && latest.TimestampMs != segment.NoTimestamp {
		sound, err = v.bearsOut(latest)
	}
	return first, marked, sound && !v.seg.badIndex.Load(), err
}

func (l *loader) openIndex(handle *vfs.Handle) (segment.Index, error) {
	info, err := l.store.fs.Stat(handle.Path())
	if err != nil {
		return segment.Index{}, err
	}
	file, err := handle.Acquire()
	return segment.Index{File: file, SizeBytes: info.Size(), BaseOffset: l.seg.baseOffset}, err
}

func (l *loader) readTail() error {
	seg := l.seg
	batches := segment.NewBatchReader(l.log, l.fileBytes, maxBatchBytes)
	for {
		batch, err := batches.At(seg.sizeBytes)
		if errors.Is(err, io.EOF) || errors.As(err, &l.damage) {
			return nil
		}
		if err != nil {
			return err
		}
		// No checksum covers the base offset. Only compaction leaves gaps.
		header := batch.Header()
		unexplainedGap := header.BaseOffset > seg.endOffset && l.last && header.LastOffset >= l.recoveryPoint
		if header.BaseOffset < seg.endOffset || header.LastOffset < header.BaseOffset || header.LastOffset-seg.baseOffset > math.MaxInt32 || unexplainedGap {
			l.damage = &segment.CorruptError{Position: seg.sizeBytes, Reason: "the batch's offsets do not follow those before it"}
			return nil
		}
		seg.note(header)
		if l.visit != nil && header.BaseOffset >= l.recoveryPoint {
			l.visit(batch)
		}
	}
}

// tailIsTorn reports whether the damage is what an interrupted write leaves,
// with nothing sound behind it.
func (l *loader) tailIsTorn() (torn bool, err error) {
	err = l.seg.log.Use(func(log vfs.File) error {
		batches := segment.NewBatchReader(log, l.fileBytes, maxBatchBytes)
		_, err := batches.Resync(l.damage.Position+1, l.seg.endOffset, l.seg.baseOffset+math.MaxInt32)
		if !errors.Is(err, io.EOF) {
			return err
		}
		if torn = l.last; torn || l.seg.endOffset < l.recoveryPoint {
			return nil
		}
		// Only lost power tears a rolled segment: it is short, or ends in zeros.
		var lastByte [1]byte
		if _, err := log.ReadAt(lastByte[:], l.fileBytes-1); err != nil {
			return err
		}
		_, err = segment.NewHeaderReader(log, l.fileBytes).At(l.damage.Position)
		if err != nil && !isNoBatch(err) {
			return err
		}
		torn = errors.Is(err, io.EOF) || lastByte[0] == 0
		return nil
	})
	return torn, err
}

// settleIndexes makes the index files what the loaded segment says they are,
// and reports whether they lacked anything.
func (p *Partition) settleIndexes(seg *logSegment) (lacked bool, err error) {
	// At no point may the offset index be ahead of the time index, so it is cut first and written last.
	for _, index := range []*indexFile{&seg.offsets, &seg.times} {
		created, err := p.cutIndex(index)
		if err != nil {
			return false, err
		}
		lacked = lacked || created || len(index.pending) > 0
	}
	for _, index := range []*indexFile{&seg.times, &seg.offsets} {
		if len(index.pending) == 0 {
			continue
		}
		if err := index.write(); err != nil {
			return false, err
		}
		if err := index.handle.Use(vfs.File.Sync); err != nil {
			return false, err
		}
	}
	return lacked, nil
}

// cutIndex keeps as much of the file as agrees with the index in memory.
func (p *Partition) cutIndex(index *indexFile) (created bool, err error) {
	info, err := p.store.fs.Stat(index.handle.Path())
	if err != nil {
		if vfs.IgnoreMissing(err) != nil {
			return false, err
		}
		return true, p.store.createEmpty(index.handle.Path())
	}
	if info.Size() == index.writtenBytes {
		return false, nil
	}
	return false, index.handle.Use(func(file vfs.File) error {
		if len(index.pending) > 0 && info.Size() >= index.sizeBytes() {
			present := make([]byte, len(index.pending))
			if _, err := file.ReadAt(present, index.writtenBytes); err != nil {
				return err
			}
			if bytes.Equal(present, index.pending) {
				index.markWritten()
			}
		}
		if info.Size() == index.writtenBytes {
			return nil
		}
		if err := file.Truncate(index.writtenBytes); err != nil || len(index.pending) == 0 {
			return err
		}
		return file.Sync()
	})
}

// reindex rebuilds the indexes of a rolled segment while it is being read. It needs upkeepMu.
func (p *Partition) reindex(seg *logSegment) error {
	fresh := p.newSegment(seg.baseOffset)
	fresh.log = seg.log
	l := loader{Partition: p, seg: fresh}
	if err := l.load(); err != nil {
		return err
	}
	if l.damage == nil && fresh.endOffset != seg.endOffset {
		l.damage = &segment.CorruptError{Position: fresh.sizeBytes, Reason: "the file has lost records"}
	}
	if l.damage != nil {
		return asDamage(seg.log, l.damage)
	}
	fresh.indexLatest()
	_, err := p.settleIndexes(fresh)
	if err == nil {
		p.mu.Lock()
		seg.offsets, fresh.offsets = fresh.offsets, seg.offsets
		seg.times, fresh.times = fresh.times, seg.times
		seg.badIndex.Store(false)
		p.mu.Unlock()
	}
	fresh.offsets.handle.Retire()
	fresh.times.handle.Retire()
	return err
}
