package engine

import (
	"slices"

	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/segment"
)

// swap puts a compacted segment in the place of its inputs.
//
// The output is written as .log.cleaned, which a restart discards. Its rename to
// .log.swap is the commit: from then on a restart finishes the work, and knows
// the inputs by the offsets that the file covers.
type swap struct {
	output *logSegment
	inputs []int64
}

// commitSwap makes output, which is synced, the segment that readers get.
func (p *Partition) commitSwap(output *logSegment, inputs []*logSegment) error {
	if err := output.log.Rename(p.path(output.baseOffset, segment.LogExt) + segment.SwapSuffix); err != nil {
		return err
	}
	output.badIndex.Store(true) // the files of that name are still the first input's
	p.swap = &swap{output: output}
	p.mu.Lock()
	defer p.mu.Unlock()
	first := slices.Index(p.segments, inputs[0])
	p.segments = slices.Replace(p.segments, first, first+len(inputs), output)
	for _, input := range inputs {
		p.swap.inputs = append(p.swap.inputs, input.baseOffset)
		input.retire()
	}
	return nil
}

// finishSwap can be repeated after a failure.
func (p *Partition) finishSwap() error {
	if p.swap == nil {
		return nil
	}
	if err := p.placeSwap(p.swap); err != nil {
		return err
	}
	output := p.swap.output
	p.swap = nil
	return p.reindex(output)
}

func (p *Partition) placeSwap(s *swap) error {
	fsys, path := p.store.fs, p.path(s.output.baseOffset, segment.LogExt)
	if err := fsys.SyncDir(p.dir); err != nil || s.output.log.Path() == path {
		return err
	}
	for _, baseOffset := range s.inputs {
		for _, ext := range []string{segment.OffsetIndexExt, segment.TimeIndexExt, segment.LogExt} {
			// The rename replaces the first input's log, so that a scan never finds it missing.
			if input := p.path(baseOffset, ext); input != path {
				if err := vfs.IgnoreMissing(fsys.Remove(input)); err != nil {
					return err
				}
			}
		}
	}
	if err := fsys.SyncDir(p.dir); err != nil {
		return err
	}
	p.mu.Lock()
	err := s.output.log.Rename(path)
	p.mu.Unlock()
	if err != nil {
		return err
	}
	return fsys.SyncDir(p.dir)
}

func (p *Partition) recoverSwap(baseOffset int64, logs []int64) error {
	output := p.newSegment(baseOffset)
	output.log = p.store.files.Handle(p.path(baseOffset, segment.LogExt) + segment.SwapSuffix)
	defer output.retire()
	l := loader{Partition: p, seg: output}
	if err := l.load(); err != nil {
		return err
	}
	next, followed := slices.BinarySearch(logs, output.endOffset)
	if l.damage == nil && (!followed || output.sizeBytes == 0) {
		l.damage = &segment.CorruptError{Position: output.sizeBytes, Reason: "no segment starts where it ends"}
	}
	if l.damage != nil {
		return asDamage(output.log, l.damage)
	}
	first, _ := slices.BinarySearch(logs, baseOffset)
	p.store.logger.Info("finishing an interrupted compaction", "file", output.log.Path())
	return p.placeSwap(&swap{output: output, inputs: logs[first:next]})
}
