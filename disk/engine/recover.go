package engine

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/segment"
)

// cutSuffix marks bytes that recovery took out of the log and left for the operator.
const cutSuffix = ".cut"

// listing is the files of a partition directory, by their offsets, ascending.
type listing struct {
	logs, swaps, snapshots []int64
	// debris is the names of what a crash or a pending deletion has left.
	debris []string
}

func (p *Partition) list() (found listing, err error) {
	entries, err := p.store.fs.List(p.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return found, fmt.Errorf("%s is missing; restore it, or make an empty directory there to start the partition over", p.dir)
	}
	var indexes []segment.Name
	for _, entry := range entries {
		name, ok := segment.ParseName(entry.Name())
		switch {
		case !ok || strings.HasPrefix(name.Suffix, cutSuffix):
		case slices.Contains([]string{segment.DeletedSuffix, segment.CleanedSuffix, vfs.TempSuffix}, name.Suffix):
			found.debris = append(found.debris, entry.Name())
		case name.Ext == segment.LogExt && name.Suffix == segment.SwapSuffix:
			found.swaps = append(found.swaps, name.BaseOffset)
		case name.Suffix != "":
		case name.Ext == segment.LogExt:
			found.logs = append(found.logs, name.BaseOffset)
		case name.Ext == segment.SnapshotExt:
			found.snapshots = append(found.snapshots, name.BaseOffset)
		case name.Ext == segment.OffsetIndexExt || name.Ext == segment.TimeIndexExt:
			indexes = append(indexes, name)
		}
	}
	for _, index := range indexes {
		if _, hasLog := slices.BinarySearch(found.logs, index.BaseOffset); !hasLog {
			found.debris = append(found.debris, index.String())
		}
	}
	return found, err
}

// recover loads the partition. It reads everything before it changes a log, so
// that damage leaves the records as they were found.
func (p *Partition) recover() error {
	found, err := p.list()
	if err != nil {
		return err
	}
	// What a killed process renamed or removed must be durable before anything builds on it.
	if err := p.store.fs.SyncDir(p.dir); err != nil {
		return err
	}
	if err := p.checkTopicID(); err != nil {
		return err
	}
	for _, baseOffset := range found.swaps {
		if err := p.recoverSwap(baseOffset, found.logs); err != nil {
			return err
		}
	}
	if len(found.swaps) > 0 {
		if found, err = p.list(); err != nil {
			return err
		}
	}
	if len(found.logs) == 0 {
		if found.logs, err = p.restartEmpty(found); err != nil {
			return err
		}
		found.debris = nil
	}
	producersKnown, err := p.loadSnapshot(found.snapshots)
	if err != nil {
		return err
	}
	loaded, err := p.loadSegments(found.logs)
	if err != nil {
		return err
	}
	for _, name := range found.debris {
		if err := p.store.fs.Remove(filepath.Join(p.dir, name)); err != nil {
			return err
		}
	}
	if err := p.repair(loaded, found.logs[len(loaded):]); err != nil {
		return err
	}
	p.flushedOffset, p.namedOffset = p.recoveryPoint, p.active().baseOffset
	if endOffset := p.active().endOffset; endOffset < p.recoveryPoint {
		p.store.logger.Error("records that had been synced are missing, and their offsets will be given out again",
			"dir", p.dir, "from_offset", endOffset, "to_offset", p.recoveryPoint)
		producersKnown = false
	}
	if !producersKnown {
		return p.rebuildProducers()
	}
	return nil
}

func (p *Partition) checkTopicID() error {
	path := filepath.Join(p.dir, segment.PartitionMetadataFile)
	data, err := vfs.ReadFile(p.store.fs, path)
	if vfs.IgnoreMissing(err) != nil {
		return err
	}
	id, _ := segment.ParsePartitionMetadata(data) // one that cannot be read is written anew
	if id == "" {
		return p.store.replace(path, segment.FormatPartitionMetadata(p.topic.id.String()))
	}
	if id != p.topic.id.String() {
		return fmt.Errorf("%s names topic id %s, but %s has %s; if the segments do belong here, remove that file", path, id, p.topic.name, p.topic.id)
	}
	return nil
}

// restartEmpty gives a directory with no segment one, where its log is known to have ended.
func (p *Partition) restartEmpty(found listing) ([]int64, error) {
	offset := slices.Max(append([]int64{p.startOffset}, found.snapshots...))
	p.store.logger.Error("the partition has no segments, and starts empty", "dir", p.dir, "offset", offset)
	if _, err := p.createSegment(offset); err != nil {
		return nil, err
	}
	return []int64{offset}, p.store.fs.SyncDir(p.dir)
}

// loadSnapshot sets the recovery point, and reports whether the producers up to it are known.
func (p *Partition) loadSnapshot(offsets []int64) (bool, error) {
	if p.snapshots = offsets; len(offsets) == 0 {
		return true, nil
	}
	p.recoveryPoint = offsets[len(offsets)-1]
	path := p.path(p.recoveryPoint, segment.SnapshotExt)
	data, err := vfs.ReadFile(p.store.fs, path)
	if err != nil {
		return false, err
	}
	entries, damage := segment.ParseSnapshot(data)
	if damage != nil {
		p.store.logger.Warn("a producer snapshot is damaged, and is rebuilt from the log", "file", path, "reason", damage)
	}
	p.producers.restore(entries)
	return damage == nil, nil
}

// loadSegments stops early where lost power has left a hole.
func (p *Partition) loadSegments(baseOffsets []int64) ([]*loader, error) {
	var loaded []*loader
	nowMs := p.store.nowMs()
	visit := func(batch segment.Batch) { p.producers.note(batch, nowMs) }
	for at, baseOffset := range baseOffsets {
		l := &loader{Partition: p, seg: p.newSegment(baseOffset), recoveryPoint: p.recoveryPoint, last: at == len(baseOffsets)-1, visit: visit}
		p.segments, loaded = append(p.segments, l.seg), append(loaded, l)
		if err := l.load(); err != nil {
			return nil, err
		}
		if l.damage != nil {
			if torn, err := l.tailIsTorn(); err != nil {
				return nil, err
			} else if !torn {
				return nil, asDamage(l.seg.log, l.damage)
			}
		}
		if l.last || l.seg.endOffset == baseOffsets[at+1] {
			continue
		}
		if l.seg.endOffset < p.recoveryPoint || l.seg.endOffset > baseOffsets[at+1] {
			return nil, &DamageError{Path: l.seg.log.Path(), Position: l.seg.sizeBytes,
				Reason: fmt.Sprintf("its records end before offset %d, but the next segment starts at %d", l.seg.endOffset, baseOffsets[at+1])}
		}
		break
	}
	return loaded, nil
}

func (p *Partition) repair(loaded []*loader, behindHole []int64) error {
	for _, baseOffset := range slices.Backward(behindHole) {
		if err := p.setAside(baseOffset); err != nil {
			return err
		}
	}
	for _, l := range loaded {
		if l.damage != nil {
			if err := l.cutTail(); err != nil {
				return err
			}
		}
		if l.seg != p.active() {
			l.seg.indexLatest()
		}
		var lacked bool
		err := p.store.reserve.lend(func() (err error) {
			lacked, err = p.settleIndexes(l.seg)
			return err
		})
		if vfs.IsFull(err) {
			// The store has to open, so that retention can make room.
			l.seg.badIndex.Store(true)
			p.store.report("write the indexes of "+l.seg.log.Path(), err)
		} else if err != nil {
			return err
		}
		if lacked && l.seg.baseOffset < p.recoveryPoint && l.seg.endOffset <= p.recoveryPoint {
			p.store.logger.Warn("rebuilt a segment's indexes", "file", l.seg.log.Path())
		}
	}
	return nil
}

// setAside takes a segment out of the log that follows a hole in it.
func (p *Partition) setAside(baseOffset int64) error {
	fsys, path := p.store.fs, p.path(baseOffset, segment.LogExt)
	aside, err := p.asidePath(path)
	if err == nil {
		err = fsys.Rename(path, aside)
	}
	for _, ext := range []string{segment.OffsetIndexExt, segment.TimeIndexExt} {
		if err == nil {
			err = vfs.IgnoreMissing(fsys.Remove(p.path(baseOffset, ext)))
		}
	}
	if err != nil {
		return err
	}
	p.store.logger.Warn("set aside a segment that follows unsynced records which were lost; remove it when done with it", "file", aside)
	return fsys.SyncDir(p.dir)
}

// asidePath returns a name that no earlier recovery has used.
func (p *Partition) asidePath(path string) (string, error) {
	for attempt, aside := 1, path+cutSuffix; ; attempt, aside = attempt+1, path+cutSuffix+strconv.Itoa(attempt+1) {
		if _, err := p.store.fs.Stat(aside); err != nil {
			return aside, vfs.IgnoreMissing(err)
		}
	}
}

func (l *loader) cutTail() error {
	return l.seg.log.Use(func(log vfs.File) error {
		details := []any{"file", l.seg.log.Path(), "position", l.seg.sizeBytes, "bytes", l.fileBytes - l.seg.sizeBytes, "reason", l.damage.Reason}
		if l.seg.endOffset < l.recoveryPoint {
			// No crash explains this, so the bytes are kept.
			aside, err := l.copyAside(io.NewSectionReader(log, l.seg.sizeBytes, l.fileBytes-l.seg.sizeBytes))
			if err != nil {
				return err
			}
			details = append(details, "copy", aside)
		}
		if err := log.Truncate(l.seg.sizeBytes); err != nil {
			return err
		}
		l.store.logger.Warn("cut a torn tail off a log", details...)
		return log.Sync()
	})
}

func (l *loader) copyAside(tail io.Reader) (string, error) {
	aside, err := l.asidePath(l.seg.log.Path())
	if err != nil {
		return "", err
	}
	file, err := l.store.fs.Create(aside)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if _, err := io.Copy(io.NewOffsetWriter(file, 0), tail); err != nil {
		return "", err
	}
	return aside, errors.Join(file.Sync(), l.store.fs.SyncDir(l.dir))
}

// rebuildProducers reads the whole log, and replaces the snapshots that were of no use.
func (p *Partition) rebuildProducers() error {
	clear(p.producers)
	nowMs := p.store.nowMs()
	err := p.eachSegment(everySegment, func(v *view, offset int64) error {
		return v.walk(offset, func(batch segment.Batch) error {
			p.producers.note(batch, nowMs)
			return nil
		})
	})
	if err != nil {
		return err
	}
	p.recoveryPoint, p.flushedOffset = -1, 0
	if err := p.checkpoint(); err != nil {
		return err
	}
	return p.store.fs.SyncDir(p.dir)
}
