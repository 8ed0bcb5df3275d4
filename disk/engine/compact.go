package engine

import (
	"bufio"
	"errors"
	"hash/maphash"
	"io"
	"math"
	"time"

	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/segment"
)

const (
	// bytesPerKey is about what an entry of the offset map takes.
	bytesPerKey      = 48
	writeBufferBytes = 256 << 10
)

// compaction is one round over one partition, as Kafka's cleaner does it: note
// the latest offset of each key in the dirty part, then rewrite the log up to
// there without the records that those replace.
type compaction struct {
	*Partition
	workspace
	limits *settings
	nowMs  int64
	// latest goes by two independent hashes, 128 bits in all, so its size does not depend on the keys'.
	latest map[[2]uint64]int64
	seeds  [2]maphash.Seed
	// mappedOffset is the first offset that latest does not cover.
	mappedOffset int64
	// dueMs is the earliest horizon among the tombstones that stay; 0 if none does.
	dueMs int64
}

// compact runs a round if one is due. It needs upkeepMu.
func (p *Partition) compact() error {
	c := &compaction{Partition: p, limits: p.settings(), nowMs: p.store.nowMs()}
	segments, dirtyOffset := c.plan()
	if len(segments) == 0 {
		return nil
	}
	// A record may go only once the one that replaces it is durable.
	if err := p.checkpoint(); err != nil {
		return err
	}
	if err := p.store.reserve.restore(); err != nil {
		return err
	}
	if err := c.mapKeys(segments, dirtyOffset); err != nil {
		return err
	}
	// Oldest first, so that a tombstone's clock starts only when the values that it hides are gone.
	for len(segments) > 0 && segments[0].baseOffset < c.mappedOffset {
		count := c.groupSize(segments)
		if err := c.rewrite(segments[:count]); err != nil {
			return err
		}
		segments = segments[count:]
	}
	p.tombstonesDueMs = c.dueMs

	p.store.checkpointMu.Lock()
	defer p.store.checkpointMu.Unlock()
	p.mu.Lock()
	p.cleanedOffset = c.mappedOffset
	p.mu.Unlock()
	return p.store.writeCheckpoint(segment.CleanerOffsetFile, p.store.cleanedOffsets())
}

// plan returns the segments that may be compacted, or none if it is not yet worth it.
func (c *compaction) plan() (segments []*logSegment, dirtyOffset int64) {
	segments = c.rolledSegments()
	c.mu.Lock()
	dirtyOffset = max(c.cleanedOffset, c.startOffset)
	c.mu.Unlock()
	var cleanBytes, dirtyBytes int64
	overdue := c.tombstonesDueMs > 0 && c.tombstonesDueMs <= c.nowMs
	for at, seg := range segments {
		if seg.endOffset <= dirtyOffset {
			cleanBytes += seg.sizeBytes
			continue
		}
		if c.limits.minCompactionLagMs > 0 && c.nowMs-seg.describe().LargestTimestampMs < c.limits.minCompactionLagMs {
			segments = segments[:at]
			break
		}
		dirtyBytes += seg.sizeBytes
		overdue = overdue || (seg.firstTimestampMs >= 0 && c.nowMs-seg.firstTimestampMs > c.limits.maxCompactionLagMs)
	}
	if !overdue && float64(dirtyBytes) <= c.limits.minDirtyRatio*float64(cleanBytes+dirtyBytes) {
		return nil, 0
	}
	return segments, dirtyOffset
}

// walk reads a segment, and gives up if the partition closes.
func (c *compaction) walk(seg *logSegment, offset int64, visit func(segment.Batch) error) error {
	c.mu.Lock()
	v, err := seg.view(false)
	c.mu.Unlock()
	if err != nil {
		return err
	}
	defer v.close()
	return v.walk(offset, func(batch segment.Batch) error {
		if err := c.interrupted(); err != nil {
			return err
		}
		return visit(batch)
	})
}

func (c *compaction) hash(key []byte) [2]uint64 {
	return [2]uint64{maphash.Bytes(c.seeds[0], key), maphash.Bytes(c.seeds[1], key)}
}

// mapKeys stops when the map is full; the next round goes on from there.
func (c *compaction) mapKeys(segments []*logSegment, dirtyOffset int64) error {
	c.latest, c.seeds = make(map[[2]uint64]int64), [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	c.mappedOffset = min(dirtyOffset, segments[len(segments)-1].endOffset)
	for _, seg := range segments {
		err := c.walk(seg, dirtyOffset, func(batch segment.Batch) error {
			if int64(len(c.latest))*bytesPerKey >= c.store.settings.cleanerBufferBytes {
				return errEnough
			}
			c.mappedOffset = batch.Header().LastOffset + 1
			return c.eachRecord(batch, func(record *segment.Record) error {
				if record.Key != nil {
					c.latest[c.hash(record.Key)] = record.Offset
				}
				return nil
			})
		})
		if errors.Is(err, errEnough) {
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// groupSize returns how many of the leading segments fit into one.
func (c *compaction) groupSize(segments []*logSegment) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	var logBytes, offsetBytes, timeBytes int64
	for at, seg := range segments {
		logBytes, offsetBytes, timeBytes = logBytes+seg.sizeBytes, offsetBytes+seg.offsets.sizeBytes(), timeBytes+seg.times.sizeBytes()
		if at > 0 && (seg.baseOffset >= c.mappedOffset || logBytes > c.limits.segmentBytes ||
			max(offsetBytes, timeBytes) > c.limits.indexBytes || seg.endOffset-1-segments[0].baseOffset > math.MaxInt32) {
			return at
		}
	}
	return len(segments)
}

// rewrite replaces inputs with one segment.
func (c *compaction) rewrite(inputs []*logSegment) error {
	path := c.path(inputs[0].baseOffset, segment.LogExt) + segment.CleanedSuffix
	output := c.newSegment(inputs[0].baseOffset)
	output.log, output.modifiedMs = c.store.files.Handle(path), inputs[len(inputs)-1].modifiedMs
	changed, err := c.writeOutput(output, inputs)
	if err == nil && changed {
		if err = c.commitSwap(output, inputs); err == nil {
			return c.finishSwap()
		}
	}
	return errors.Join(err, vfs.IgnoreMissing(c.store.fs.Remove(path)))
}

// writeOutput reports whether the output differs from its input, and syncs it only then.
func (c *compaction) writeOutput(output *logSegment, inputs []*logSegment) (changed bool, err error) {
	file, err := c.store.fs.Create(output.log.Path())
	if err != nil {
		return false, err
	}
	defer file.Close()
	writer := bufio.NewWriterSize(io.NewOffsetWriter(file, 0), int(min(inputs[0].sizeBytes*int64(len(inputs)), writeBufferBytes)))
	endOffset := inputs[len(inputs)-1].endOffset
	changed = len(inputs) > 1
	for _, input := range inputs {
		err := c.walk(input, input.baseOffset, func(batch segment.Batch) error {
			kept, same, err := c.filter(batch)
			if err != nil {
				return err
			}
			// The last batch stays even if it is empty, so that the segment ends where it did.
			header := kept.Header()
			dropped := header.Empty && header.LastOffset+1 < endOffset
			if changed = changed || dropped || !same; dropped {
				return nil
			}
			output.note(header)
			_, err = writer.Write(kept)
			return err
		})
		if err != nil {
			return false, err
		}
	}
	switch {
	case !changed:
		return false, nil
	case output.endOffset != endOffset || output.sizeBytes > math.MaxInt32:
		return false, errors.New("the compacted segment would not cover its offsets, or would pass 2 GiB; lower segment.bytes")
	}
	output.offsets.pending, output.times.pending = nil, nil
	if err := writer.Flush(); err != nil {
		return false, err
	}
	// Records with no timestamp age by the file's.
	if err := c.store.fs.SetModified(output.log.Path(), time.UnixMilli(output.modifiedMs)); err != nil {
		return false, err
	}
	return true, file.Sync()
}

// filter returns a batch with the records that stay. A tombstone stays until the
// horizon that the first round to see it writes into its batch.
func (c *compaction) filter(batch segment.Batch) (kept segment.Batch, same bool, err error) {
	if batch.Header().LastOffset >= c.mappedOffset {
		return batch, true, nil
	}
	horizonMs, stamped := batch.DeleteHorizonMs()
	stays := func(record *segment.Record) bool {
		expired := record.Value == nil && stamped && c.nowMs >= horizonMs
		return record.Key != nil && !expired && c.latest[c.hash(record.Key)] <= record.Offset
	}
	var count int
	var tombstones bool
	err = c.eachRecord(batch, func(record *segment.Record) error {
		if stays(record) {
			count, tombstones = count+1, tombstones || record.Value == nil
		}
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	if tombstones && !stamped {
		horizonMs = c.nowMs + min(c.limits.tombstoneMs, math.MaxInt64-c.nowMs)
	}
	if tombstones && (c.dueMs == 0 || horizonMs < c.dueMs) {
		c.dueMs = horizonMs
	}
	if count == batch.RecordCount() && (stamped || !tombstones) {
		return batch, true, nil
	}
	c.builder.Rewrite(batch, batch.Codec(), maxBatchBytes)
	if tombstones {
		c.builder.SetDeleteHorizon(horizonMs)
	}
	if count > 0 {
		err = c.eachRecord(batch, func(record *segment.Record) error {
			if stays(record) {
				c.builder.Add(record)
			}
			return nil
		})
	}
	if err == nil {
		kept, err = c.builder.Finish()
	}
	return kept, false, err
}
