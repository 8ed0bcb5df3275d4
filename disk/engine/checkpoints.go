package engine

import (
	"fmt"

	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
)

type partitionOffsets = map[model.TopicPartition]int64

// readCheckpoints gives the partitions their offsets, and reports whether the files need writing anew.
func (s *Store) readCheckpoints() (stale bool, err error) {
	data, err := vfs.ReadFile(s.fs, s.path(segment.StartOffsetFile))
	if vfs.IgnoreMissing(err) != nil {
		return false, err
	}
	starts, err := segment.ParseCheckpoint(data)
	if err != nil {
		return false, fmt.Errorf("%s is damaged (%w); restore it, or remove it and accept that deleted records may come back", segment.StartOffsetFile, err)
	}
	if data, err = vfs.ReadFile(s.fs, s.path(segment.CleanerOffsetFile)); vfs.IgnoreMissing(err) != nil {
		return false, err
	}
	cleaned, damage := segment.ParseCheckpoint(data)
	if damage != nil {
		s.logger.Warn("ignored a damaged checkpoint; compaction starts over", "file", s.path(segment.CleanerOffsetFile), "reason", damage)
	}
	for _, p := range s.partitions() {
		p.startOffset, p.cleanedOffset = starts[p.name], cleaned[p.name]
	}
	return damage != nil, nil
}

// fitCheckpoints brings the checkpointed offsets within the recovered log. It
// reports whether one lay beyond it, and so would apply to records yet to come.
func (p *Partition) fitCheckpoints() (stale bool) {
	if p.cleanedOffset > p.active().baseOffset {
		p.cleanedOffset, stale = 0, true
	}
	if p.startOffset > p.active().endOffset {
		p.startOffset, stale = p.active().endOffset, true
	}
	p.startOffset = max(p.startOffset, p.segments[0].baseOffset)
	return stale
}

func (s *Store) writeCheckpoints() error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	if err := s.writeCheckpoint(segment.StartOffsetFile, s.startOffsets()); err != nil {
		return err
	}
	return s.writeCheckpoint(segment.CleanerOffsetFile, s.cleanedOffsets())
}

func (s *Store) writeCheckpoint(name string, offsets partitionOffsets) error {
	return s.replace(s.path(name), segment.FormatCheckpoint(offsets))
}

func (s *Store) startOffsets() partitionOffsets {
	return s.positiveOffsets(func(p *Partition) int64 { return p.startOffset })
}

func (s *Store) cleanedOffsets() partitionOffsets {
	return s.positiveOffsets(func(p *Partition) int64 { return p.cleanedOffset })
}

func (s *Store) positiveOffsets(of func(*Partition) int64) partitionOffsets {
	offsets := make(partitionOffsets)
	for _, p := range s.partitions() {
		p.mu.Lock()
		if offset := of(p); offset > 0 {
			offsets[p.name] = offset
		}
		p.mu.Unlock()
	}
	return offsets
}
