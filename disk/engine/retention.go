package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/retention"
)

// DeleteRecords durably raises the log start to offset, or to the end if that
// is -1, and returns the new start. The segments below go at the next retention check.
func (p *Partition) DeleteRecords(offset int64) (startOffset int64, err error) {
	if settings := p.settings(); settings.compacts && !settings.deletes {
		return 0, fmt.Errorf("%w: %s is only compacted; add delete to its cleanup.policy", ErrPolicyViolation, p.topic.name)
	}
	p.mu.Lock()
	if offset == -1 {
		offset = p.active().endOffset
	}
	if offset < 0 || offset > p.active().endOffset {
		err = p.outOfRange(offset)
	}
	startOffset, flushed := p.startOffset, offset <= p.flushedOffset
	p.mu.Unlock()
	if closed := p.interrupted(); closed != nil {
		return startOffset, closed
	}
	if err != nil || offset <= startOffset {
		return startOffset, err
	}
	// The start must never outlive the records that lead up to it.
	if !flushed {
		if err := p.Flush(); err != nil {
			return startOffset, err
		}
	}
	return p.raiseStart(offset)
}

func (p *Partition) raiseStart(offset int64) (int64, error) {
	s := p.store
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	// If the topic goes after this, its purge writes the file again.
	if err := p.interrupted(); err != nil {
		return 0, err
	}
	offsets := s.startOffsets()
	offsets[p.name] = max(offsets[p.name], offset)
	if err := s.writeCheckpoint(segment.StartOffsetFile, offsets); err != nil {
		return 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.startOffset = max(p.startOffset, offset)
	return p.startOffset, nil
}

// retain is one retention pass. It needs upkeepMu.
func (p *Partition) retain() error {
	rules, err := p.planRetention()
	if len(rules) == 0 {
		return err
	}
	// The producers of these segments must be in a snapshot, and a segment after
	// them must be durable. On a full disk the latter has to do: space comes first.
	if err = errors.Join(err, p.checkpoint()); err != nil && !vfs.IsFull(err) {
		return err
	}
	if syncErr := p.store.fs.SyncDir(p.dir); syncErr != nil {
		return errors.Join(err, syncErr)
	}
	for _, rule := range rules {
		if deleteErr := p.deleteOldest(rule); deleteErr != nil {
			return errors.Join(err, deleteErr)
		}
	}
	return err
}

// planRetention returns the rule for each leading segment that goes, and rolls if all do.
func (p *Partition) planRetention() ([]retention.DeletionRule, error) {
	settings, nowMs := p.settings(), p.store.nowMs()
	limits := retention.Limits{Ms: -1, Bytes: -1}
	if settings.deletes {
		limits = retention.Limits{Ms: settings.retentionMs, Bytes: settings.retentionBytes}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.producers.expire(nowMs - p.store.settings.producerExpiryMs)
	p.newcomers.expire(nowMs - p.store.settings.producerExpiryMs)
	log := retention.Log{StartOffset: p.startOffset, HighWatermark: p.active().endOffset, EndOffset: p.active().endOffset}
	for _, seg := range p.segments {
		log.Segments = append(log.Segments, seg.describe())
	}
	rules := retention.Deletable(log, limits, nowMs)
	if len(rules) == len(p.segments) {
		if err := p.store.reserve.lend(p.roll); err != nil {
			return rules[:len(rules)-1], err
		}
	}
	return rules, nil
}

// deleteOldest is the first phase of a deletion.
func (p *Partition) deleteOldest(rule retention.DeletionRule) error {
	s := p.store
	if err := p.interrupted(); err != nil {
		return err
	}
	p.mu.Lock()
	seg := p.segments[0]
	path := seg.log.Path()
	err := s.reserve.lend(func() error { return s.fs.Rename(path, path+segment.DeletedSuffix) })
	if err == nil {
		p.segments = slices.Delete(p.segments, 0, 1)
		p.startOffset = max(p.startOffset, seg.endOffset)
		seg.retire()
	}
	p.mu.Unlock()
	if err != nil {
		return err
	}
	s.logger.Debug("deleted a segment", "file", path, "rule", rule, "bytes", seg.sizeBytes)
	doomed := []string{path + segment.DeletedSuffix}
	for _, index := range []string{seg.offsets.handle.Path(), seg.times.handle.Path()} {
		// An index that stays is debris for the next start.
		if s.fs.Rename(index, index+segment.DeletedSuffix) == nil {
			doomed = append(doomed, index+segment.DeletedSuffix)
		}
	}
	s.unlinks.add(unlink{paths: doomed, renamedMs: s.nowMs(), delayMs: p.settings().deleteDelayMs})
	// One at a time, or lost power could keep an older segment and not this one.
	return s.fs.SyncDir(p.dir)
}

// unlinkQueue is the second phase of deletions.
type unlinkQueue struct {
	mu      sync.Mutex
	waiting []unlink
}

type unlink struct {
	paths              []string
	renamedMs, delayMs int64
}

func (q *unlinkQueue) add(files unlink) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, files)
}

func (q *unlinkQueue) takeDue(nowMs int64) (due []unlink) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(files unlink) bool {
		if nowMs-files.renamedMs < files.delayMs {
			return false
		}
		due = append(due, files)
		return true
	})
	return due
}

func (s *Store) unlinkDue() (err error) {
	for _, files := range s.unlinks.takeDue(s.nowMs()) {
		var failure error
		for _, path := range files.paths {
			failure = errors.Join(failure, vfs.IgnoreMissing(s.fs.Remove(path)))
		}
		if failure != nil {
			s.unlinks.add(unlink{paths: files.paths, renamedMs: s.nowMs(), delayMs: minuteMs})
		}
		err = errors.Join(err, failure)
	}
	return err
}
