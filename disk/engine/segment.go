package engine

import (
	"math"
	"math/rand/v2"
	"sync/atomic"

	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/retention"
)

// pendingIndexBytes is how much of the offset index waits in memory, so that an
// append is one write. Recovery derives again whatever was not written.
const pendingIndexBytes = 256 * segment.OffsetEntryBytes

// logSegment is a .log file and its indexes. Its partition's mu guards it.
type logSegment struct {
	baseOffset, endOffset, sizeBytes int64
	log                              *vfs.Handle
	offsets, times                   indexFile
	// badIndex makes lookups walk the log until the indexes are rebuilt.
	badIndex atomic.Bool

	// latest is the greatest timestamp, and the end of the first batch that has it.
	latest segment.TimeEntry
	// indexedPosition and indexedMs are those of the last entry in each index.
	indexedPosition, indexedMs int64
	modifiedMs                 int64

	// As in Kafka, these are fixed when the segment is created or loaded.
	createdMs, jitterMs, indexBytes, indexIntervalBytes int64
	firstTimestampMs                                    int64
}

// indexFile is an index, the end of which is still in memory.
type indexFile struct {
	handle       *vfs.Handle
	writtenBytes int64
	// pending is appended to or dropped but never overwritten, so readers can keep it.
	pending []byte
}

func (x *indexFile) sizeBytes() int64 { return x.writtenBytes + int64(len(x.pending)) }

func (x *indexFile) write() error {
	if len(x.pending) == 0 {
		return nil
	}
	err := x.handle.Use(func(file vfs.File) error {
		_, err := file.WriteAt(x.pending, x.writtenBytes)
		return err
	})
	if err == nil {
		x.markWritten()
	}
	return err
}

func (x *indexFile) markWritten() { x.writtenBytes, x.pending = x.sizeBytes(), nil }

// newSegment returns an empty segment. It touches no file.
func (p *Partition) newSegment(baseOffset int64) *logSegment {
	settings, files, nowMs := p.settings(), p.store.files, p.store.nowMs()
	seg := &logSegment{
		baseOffset:         baseOffset,
		endOffset:          baseOffset,
		log:                files.Handle(p.path(baseOffset, segment.LogExt)),
		offsets:            indexFile{handle: files.Handle(p.path(baseOffset, segment.OffsetIndexExt))},
		times:              indexFile{handle: files.Handle(p.path(baseOffset, segment.TimeIndexExt))},
		latest:             segment.TimeEntry{TimestampMs: segment.NoTimestamp, Offset: baseOffset},
		indexedMs:          segment.NoTimestamp,
		firstTimestampMs:   segment.NoTimestamp,
		modifiedMs:         nowMs,
		createdMs:          nowMs,
		indexBytes:         settings.indexBytes,
		indexIntervalBytes: settings.indexIntervalBytes,
	}
	if settings.jitterMs > 0 {
		seg.jitterMs = rand.Int64N(min(settings.jitterMs, settings.segmentMs))
	}
	return seg
}

// createSegment makes the .log file last: without it the others are debris.
func (p *Partition) createSegment(baseOffset int64) (*logSegment, error) {
	for _, ext := range []string{segment.OffsetIndexExt, segment.TimeIndexExt, segment.LogExt} {
		if err := p.store.createEmpty(p.path(baseOffset, ext)); err != nil {
			return nil, err
		}
	}
	return p.newSegment(baseOffset), nil
}

func (s *Store) createEmpty(path string) error {
	file, err := s.fs.Create(path)
	if err == nil {
		file.Close() // nothing was written that could be lost
	}
	return err
}

// note takes in a batch that now ends the log, and indexes it as Kafka does.
func (s *logSegment) note(header segment.Header) {
	if s.sizeBytes == 0 {
		s.firstTimestampMs = header.MaxTimestampMs
	}
	if header.MaxTimestampMs > s.latest.TimestampMs {
		s.latest = segment.TimeEntry{TimestampMs: header.MaxTimestampMs, Offset: header.LastOffset}
	}
	if s.sizeBytes-s.indexedPosition > s.indexIntervalBytes {
		s.offsets.pending = segment.OffsetEntry{Offset: header.LastOffset, Position: s.sizeBytes}.AppendTo(s.offsets.pending, s.baseOffset)
		s.indexedPosition = s.sizeBytes
		s.indexLatest()
	}
	s.sizeBytes += header.SizeBytes
	s.endOffset = header.LastOffset + 1
}

func (s *logSegment) indexLatest() {
	if s.latest.TimestampMs > s.indexedMs {
		s.times.pending = s.latest.AppendTo(s.times.pending, s.baseOffset)
		s.indexedMs = s.latest.TimestampMs
	}
}

// writeIndexes never leaves the time index behind the offset index: readers of
// the files rely on that.
func (s *logSegment) writeIndexes() error {
	if s.badIndex.Load() {
		// They are rebuilt after the roll; until then only their sizes matter.
		s.offsets.markWritten()
		s.times.markWritten()
	}
	if err := s.times.write(); err != nil {
		return err
	}
	return s.offsets.write()
}

// shouldRoll is Kafka's rule, for the batch that is about to be appended.
func (s *logSegment) shouldRoll(next segment.Header, settings *settings, nowMs int64) bool {
	waitedMs := nowMs - s.createdMs
	if s.firstTimestampMs >= 0 {
		waitedMs = next.MaxTimestampMs - s.firstTimestampMs
	}
	limitMs := settings.segmentMs
	if settings.compacts {
		limitMs = min(limitMs, settings.maxCompactionLagMs)
	}
	return s.sizeBytes > 0 && (s.sizeBytes+next.SizeBytes > settings.segmentBytes ||
		waitedMs > limitMs-s.jitterMs ||
		s.offsets.sizeBytes()/segment.OffsetEntryBytes >= s.indexBytes/segment.OffsetEntryBytes ||
		s.times.sizeBytes()/segment.TimeEntryBytes >= s.indexBytes/segment.TimeEntryBytes-1 ||
		next.LastOffset-s.baseOffset > math.MaxInt32)
}

func (s *logSegment) describe() retention.Segment {
	described := retention.Segment{BaseOffset: s.baseOffset, SizeBytes: s.sizeBytes, LargestTimestampMs: s.latest.TimestampMs, ModifiedMs: s.modifiedMs}
	if described.LargestTimestampMs < 0 {
		described.LargestTimestampMs = s.modifiedMs
	}
	return described
}

func (s *logSegment) retire() {
	s.log.Retire()
	s.offsets.handle.Retire()
	s.times.handle.Retire()
}
