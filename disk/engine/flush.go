package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/segment"
)

// syncGuard makes a failed sync of a log final. The kernel reports a lost write
// once and then drops it, so a second sync would succeed and prove nothing.
type syncGuard struct {
	mu      sync.Mutex
	failure atomic.Pointer[error]
}

func (g *syncGuard) err() error {
	if failure := g.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (g *syncGuard) sync(log vfs.File) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.err() == nil {
		if err := log.Sync(); err != nil {
			g.failure.Store(new(fmt.Errorf("the partition takes no writes since a sync failed (%s); check the disk, then restart", err.Error())))
		}
	}
	return g.err()
}

// flushWork is what it takes to make the logs durable up to an offset.
type flushWork struct {
	logs []*vfs.Handle
	// syncDir is set if a segment's name is new.
	syncDir               bool
	endOffset, baseOffset int64
}

// segmentsFrom returns those that may have changed since the log ended at offset.
func (p *Partition) segmentsFrom(offset int64) []*logSegment {
	first := len(p.segments)
	for first > 0 && p.segments[first-1].endOffset >= offset {
		first--
	}
	return p.segments[first:]
}

func (p *Partition) planFlush() flushWork {
	active := p.active()
	work := flushWork{syncDir: p.namedOffset < active.baseOffset, endOffset: active.endOffset, baseOffset: active.baseOffset}
	for _, seg := range p.segmentsFrom(p.flushedOffset) {
		work.logs = append(work.logs, seg.log)
	}
	return work
}

func (p *Partition) doFlush(work flushWork) error {
	for _, log := range work.logs {
		// Retention may have taken the segment meanwhile.
		if err := vfs.IgnoreMissing(log.Use(p.syncs.sync)); err != nil {
			return err
		}
	}
	if work.syncDir {
		return p.store.fs.SyncDir(p.dir)
	}
	return nil
}

func (p *Partition) noteFlush(work flushWork) {
	p.flushedOffset, p.flushedMs = max(p.flushedOffset, work.endOffset), p.store.nowMs()
	p.namedOffset = max(p.namedOffset, work.baseOffset)
}

// flushLocked makes every record durable before a reader can see the latest.
func (p *Partition) flushLocked() error {
	work := p.planFlush()
	if err := p.doFlush(work); err != nil {
		return err
	}
	p.noteFlush(work)
	return nil
}

// Flush makes the records so far outlive lost power. Appends go on meanwhile.
func (p *Partition) Flush() error {
	p.snapshotMu.Lock()
	defer p.snapshotMu.Unlock()
	p.mu.Lock()
	work, closed := p.planFlush(), p.closed
	done := p.flushedOffset == work.endOffset && !work.syncDir
	p.mu.Unlock()
	if closed != nil || done {
		return closed
	}
	return p.flush(work)
}

func (p *Partition) flush(work flushWork) error {
	if err := p.doFlush(work); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteFlush(work)
	return nil
}

// checkpoint moves the recovery point to the end of the log. The point is the
// name of a producer snapshot, which is written once all before it is durable.
func (p *Partition) checkpoint() error {
	p.snapshotMu.Lock()
	defer p.snapshotMu.Unlock()

	p.mu.Lock()
	if errors.Is(p.closed, ErrUnknownTopic) {
		p.mu.Unlock()
		return nil
	}
	work, err := p.planFlush(), p.trim()
	var indexes []*vfs.Handle
	for _, seg := range p.segmentsFrom(p.recoveryPoint) {
		if err == nil && !seg.badIndex.Load() {
			err = p.store.reserve.lend(seg.writeIndexes)
			indexes = append(indexes, seg.times.handle, seg.offsets.handle)
		}
	}
	if p.recoveryPoint == work.endOffset && !work.syncDir {
		p.mu.Unlock()
		return err
	}
	snapshot := p.producers.snapshot()
	p.mu.Unlock()

	// The records come first, even if the indexes could not be written.
	if err = errors.Join(err, p.flush(work)); err != nil {
		return err
	}
	for _, index := range indexes {
		if err := vfs.IgnoreMissing(index.Use(vfs.File.Sync)); err != nil {
			return err
		}
	}
	return p.writeSnapshot(work.endOffset, snapshot)
}

func (p *Partition) writeSnapshot(offset int64, snapshot []byte) error {
	if !slices.Contains(p.snapshots, offset) {
		p.snapshots = append(p.snapshots, offset) // first, as a failed write may leave the file
	}
	if err := p.store.replace(p.path(offset, segment.SnapshotExt), snapshot); err != nil {
		return err
	}
	p.mu.Lock()
	p.recoveryPoint = offset
	p.mu.Unlock()

	var err error
	p.snapshots = slices.DeleteFunc(p.snapshots, func(old int64) bool {
		if old == offset || err != nil {
			return false
		}
		err = vfs.IgnoreMissing(p.store.fs.Remove(p.path(old, segment.SnapshotExt)))
		return err == nil
	})
	return err
}
