package engine

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// tickMs is how often flush.ms and file.delete.delay.ms are looked at.
	tickMs = 100
	// rollPause lets quick rolls share a sync.
	rollPause = 50 * time.Millisecond
)

// Maintain does once, in order, what otherwise runs in the background: it syncs
// every partition, runs retention, compacts where that is due, and unlinks the
// deleted files whose delay is over.
func (s *Store) Maintain() error {
	if s.closed.Load() {
		return ErrClosed
	}
	return explainFull(errors.Join(s.checkpointAll(), s.retainAll(true), s.compactAll(), s.unlinkDue()))
}

func (s *Store) startBackground() {
	s.every(s.settings.retentionCheckMs, "run retention", func() error { return s.retainAll(false) })
	s.every(max(s.settings.cleanerBackoffMs, tickMs), "compact", s.compactAll)
	s.every(max(s.settings.checkpointMs, tickMs), "sync", s.checkpointAll)
	s.every(tickMs, "sync", s.flushDue)
	s.every(tickMs, "unlink deleted segments", s.unlinkDue)
	s.background.Go(func() {
		for s.await(time.After(rollPause)) {
			select {
			case <-s.stop:
			case <-s.rolled:
				s.report("sync a rolled segment", s.checkpointRolled())
			}
		}
	})
}

func (s *Store) every(intervalMs int64, name string, work func() error) {
	s.background.Go(func() {
		ticker := time.NewTicker(time.Duration(min(intervalMs, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond)
		defer ticker.Stop()
		var reported string
		for s.await(ticker.C) {
			// A failure that lasts is logged once.
			if err := work(); err == nil {
				reported = ""
			} else if err.Error() != reported {
				reported = err.Error()
				s.report(name, err)
			}
		}
	})
}

// await reports false if the store closes first.
func (s *Store) await(tick <-chan time.Time) bool {
	select {
	case <-s.stop:
		return false
	case <-tick:
		return true
	}
}

// forEach does the work for each of the partitions that is still open, whatever fails.
func forEach(partitions []*Partition, work func(*Partition) error) (failures error) {
	for _, p := range partitions {
		if p.interrupted() != nil {
			continue
		}
		if err := work(p); err != nil && p.interrupted() == nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", p.name, err))
		}
	}
	return failures
}

func (s *Store) checkpointAll() error { return forEach(s.partitions(), (*Partition).checkpoint) }

func (s *Store) checkpointRolled() error {
	return forEach(s.partitions(), func(p *Partition) error {
		p.mu.Lock()
		rolled := p.recoveryPoint < p.active().baseOffset
		p.mu.Unlock()
		if !rolled {
			return nil
		}
		return p.checkpoint()
	})
}

func (s *Store) flushDue() error {
	var timed []*Partition
	s.topicsMu.RLock()
	for _, topic := range s.byName {
		if state := topic.state.Load(); state.settings.flushMs < math.MaxInt64 {
			timed = append(timed, state.partitions...)
		}
	}
	s.topicsMu.RUnlock()
	return forEach(timed, func(p *Partition) error {
		p.mu.Lock()
		due := s.nowMs()-p.flushedMs >= p.settings().flushMs
		p.mu.Unlock()
		if !due {
			return nil
		}
		return p.Flush()
	})
}

// retainAll passes over a partition that is being compacted unless it is to
// wait: that can take long, and runs retention itself when it is done.
func (s *Store) retainAll(wait bool) error {
	err := forEach(s.partitions(), func(p *Partition) error {
		if wait {
			p.upkeepMu.Lock()
		} else if !p.upkeepMu.TryLock() {
			return nil
		}
		defer p.upkeepMu.Unlock()
		if err := p.startUpkeep(); err != nil {
			return err
		}
		return errors.Join(p.retain(), p.reindexBad())
	})
	s.adminMu.Lock()
	defer s.adminMu.Unlock()
	if s.closed.Load() {
		return err
	}
	return errors.Join(err, s.purgeAll())
}

// compactAll also runs retention on compacted topics, as Kafka's cleaner does.
func (s *Store) compactAll() error {
	return forEach(s.partitions(), func(p *Partition) error {
		if !s.settings.cleanerOn || !p.settings().compacts {
			return nil
		}
		p.upkeepMu.Lock()
		defer p.upkeepMu.Unlock()
		if err := p.startUpkeep(); err != nil {
			return err
		}
		err := p.compact()
		if p.swap != nil {
			return err
		}
		return errors.Join(err, p.retain())
	})
}

// startUpkeep must succeed before segments are removed or replaced.
func (p *Partition) startUpkeep() error {
	if err := p.interrupted(); err != nil {
		return err
	}
	return p.finishSwap()
}

func (p *Partition) reindexBad() (err error) {
	for _, seg := range p.rolledSegments() {
		if seg.badIndex.Load() {
			p.store.logger.Warn("rebuilding a segment's indexes", "file", seg.log.Path())
			err = errors.Join(err, p.reindex(seg))
		}
	}
	return err
}

func (p *Partition) rolledSegments() []*logSegment {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.segments[:len(p.segments)-1])
}
