package disk

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	// maxAttempts bounds the reads of a directory that the broker keeps changing.
	maxAttempts = 6
	// firstPause doubles with each attempt; together they outlast a few renames.
	firstPause = time.Millisecond
)

var (
	errChanged    = errors.New("its segments kept changing while they were read; the next scan tries again")
	errNoSegments = errors.New("it holds no .log file; if it is a copy, copy the segments too")
)

// partition is what scans have learnt about one partition directory.
type partition struct {
	name         string
	lease        lease
	topicID      string
	hasTierState bool
	// isGrowing is true if the last scan found appends.
	isGrowing bool
	// segments is handed to callers, so a change makes a new slice. notes runs parallel to it.
	segments []retention.Segment
	notes    []note
	tail     tail
	// activeLog is the path of the active .log file within the log directory.
	activeLog string
	// otherBytes leaves out activeIndexBytes, which changes without a trace on the directory.
	deletedBytes, otherBytes, activeIndexBytes int64
	warnings                                   []string
	producers                                  producerState
	cleaningAtMs                               int64
	// cursors are ascending by offset.
	cursors     []cursor
	lastVersion uint32
	// stamps is nil unless its records are read.
	stamps *stamps
}

// note is what must be remembered of a segment beyond [policy.Segment].
type note struct {
	// inode is folded, which makes a note a third smaller.
	inode uint32
	// version changes whenever bytes that were read before may have changed.
	version        uint32
	timeIndexBytes uint32
	// provisional marks a segment that is active or has only just rolled.
	provisional bool
	// padded and unindexed mark a time index that ends in zeros, or is missing.
	padded, unindexed bool
	// swap marks a segment that still has compaction's suffix.
	swap bool
}

func (n note) logName(baseOffset int64) string {
	name := segment.Name{BaseOffset: baseOffset, Ext: segment.LogExt}
	if n.swap {
		name.Suffix = segment.SwapSuffix
	}
	return name.String()
}

func (p *partition) newVersion() uint32 {
	p.lastVersion++
	return p.lastVersion
}

// refresh brings p up to date. An idle partition costs it a single stat.
func (p *partition) refresh(v *visit, dir stamp, now time.Time) error {
	if p.lease.use(dir) && p.followActive(v, now) == nil {
		return nil
	}
	v.active.close()
	p.lease = lease{}
	for attempt := 1; ; attempt++ {
		err := p.relist(v.root, now, attempt == maxAttempts)
		if !errors.Is(err, errChanged) || attempt == maxAttempts {
			if errors.Is(err, errChanged) || errors.Is(err, errNoSegments) {
				return fmt.Errorf("%s: %w", p.name, err)
			}
			return err
		}
		time.Sleep(firstPause << (attempt - 1))
	}
}

// followActive catches up with appends, which leave the directory unchanged.
func (p *partition) followActive(v *visit, now time.Time) error {
	// A log that grew last time is likely to be opened anyway.
	if !p.isGrowing {
		info, err := v.root.stat(p.activeLog)
		if err != nil || p.tail.isCurrent(info.stamp) {
			return err
		}
	}
	last := len(p.segments) - 1
	active, activeNote, end, err := p.readActive(v.root, &v.active, p.activeLog, p.tail.baseOffset, now)
	if err != nil {
		return err
	}
	// An index grows by a block for megabytes of log, so a few appends leave its disk space as it was.
	if activeNote.version != p.notes[last].version || end.sizeBytes/indexWorthBytes != p.tail.sizeBytes/indexWorthBytes {
		p.activeIndexBytes = indexDiskBytes(v.root, p.name, active.BaseOffset)
	}
	if active != p.segments[last] {
		p.segments = slices.Clone(p.segments)
		p.segments[last] = active
	}
	p.isGrowing = end.sizeBytes > p.tail.sizeBytes
	p.notes[last], p.tail = activeNote, end
	return nil
}

// readActive reads the last segment, going on from the remembered tail if it can.
func (p *partition) readActive(dir directory, log *openLog, name string, baseOffset int64, now time.Time) (retention.Segment, note, tail, error) {
	activeNote := note{provisional: true, swap: strings.HasSuffix(name, segment.SwapSuffix)}
	if err := log.turnTo(dir, name); err != nil {
		return retention.Segment{}, note{}, tail{}, err
	}
	end, appended, err := log.readOn(dir, baseOffset, p.tail, now)
	if err != nil {
		return retention.Segment{}, note{}, tail{}, err
	}
	activeNote.inode = end.stamp.foldedInode()
	if appended {
		activeNote.version = p.notes[len(p.notes)-1].version
	} else {
		activeNote.version = p.newVersion()
	}
	return end.segment(), activeNote, end, nil
}

func indexDiskBytes(dir directory, subdir string, baseOffset int64) (total int64) {
	for _, ext := range []string{segment.OffsetIndexExt, segment.TimeIndexExt} {
		total += infoOrNone(dir, filepath.Join(subdir, segment.Name{BaseOffset: baseOffset, Ext: ext}.String())).diskBytes
	}
	return total
}

func (p *partition) replica() model.Replica {
	replica := model.Replica{
		TopicID:           p.topicID,
		HasTierState:      p.hasTierState,
		CleaningAtMs:      p.cleaningAtMs,
		OldestTransaction: p.producers.oldest,
		Segments:          slices.Clip(p.segments),
		EndOffset:         p.tail.endOffset,
		DeletedBytes:      p.deletedBytes,
		OtherBytes:        p.otherBytes + p.activeIndexBytes,
		Warnings:          slices.Clone(p.warnings),
	}
	if p.tail.firstTimestampMs >= 0 {
		replica.ActiveFirstTimestampMs = units.Known(p.tail.firstTimestampMs)
	}
	if p.tail.damage != nil {
		replica.Warnings = append(replica.Warnings,
			fmt.Sprintf("%s: %v; the rest is not counted, and a broker that recovers this log cuts it off", p.activeLog, p.tail.damage))
	}
	return replica
}
