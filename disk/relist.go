package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/retention"
)

const maxMetadataBytes = 4096

// relisting is one attempt to read a partition directory in full.
//
// Neither a listing nor the reads after it are atomic, and the broker renames
// files all the time. Segments that it removes from the front or adds at the
// back do no harm: what was read is still a run without gaps. Compaction and
// truncation do, so a directory that may have changed is listed once more, and
// the attempt fails if that shows a segment which the run lacks.
type relisting struct {
	known *partition
	dir   directory
	now   time.Time
	// recent says that the directory changed a moment ago.
	recent bool
	files  listing

	segments []retention.Segment
	notes    []note
	// vanished says that a listed file was gone when its turn came.
	vanished           bool
	timeIndexDiskBytes int64
}

// relist reads the directory anew, but no closed segment that it knows. On the
// last attempt it stops waiting for the broker to finish what it is doing.
func (p *partition) relist(root directory, now time.Time, lastAttempt bool) error {
	dir, err := root.openDirectory(p.name)
	if err != nil {
		return err
	}
	defer dir.close()
	before, err := dir.stat(".")
	if err != nil {
		return err
	}
	r := relisting{known: p, dir: dir, now: now, recent: !before.settled(now)}
	if r.files, err = list(dir); err != nil {
		return err
	}
	if r.recent && !lastAttempt && (r.files.swapping || len(r.files.logs) == 0) {
		return errChanged
	}
	topicID, warnings := r.readTopicID()
	if topicID != p.topicID {
		*p = partition{name: p.name, topicID: topicID, lastVersion: p.lastVersion}
	}
	end, err := r.readSegments()
	if err == nil {
		err = r.confirm(before.stamp)
	}
	if isGone(err) {
		return errChanged
	}
	if err != nil {
		return err
	}
	r.remember(end)
	p.warnings = slices.Concat(warnings, r.warnings())
	// Compaction's output grows, and an index is trimmed, without a trace on the directory.
	if !r.files.cleaning && !slices.ContainsFunc(p.notes, func(n note) bool { return n.padded }) {
		p.lease = newLease(before.stamp, now)
	}
	return nil
}

func (r *relisting) readTopicID() (topicID string, warnings []string) {
	if !r.files.hasMetadata {
		return "", nil
	}
	data, err := readFile(r.dir, segment.PartitionMetadataFile, maxMetadataBytes)
	if err == nil {
		topicID, err = segment.ParsePartitionMetadata(data)
	}
	if err != nil && !isGone(err) {
		warnings = []string{fmt.Sprintf("%s is ignored: %s", filepath.Join(r.known.name, segment.PartitionMetadataFile), describe(err))}
	}
	return topicID, warnings
}

func (r *relisting) readSegments() (tail, error) {
	for _, baseOffset := range r.files.swaps {
		end, err := readTail(r.dir, note{swap: true}.logName(baseOffset), baseOffset, r.now)
		if err != nil {
			return tail{}, err
		}
		r.files.promote(baseOffset, end.endOffset)
	}
	logs := r.files.logs
	if len(logs) == 0 {
		return tail{}, errNoSegments
	}
	r.segments, r.notes = make([]retention.Segment, 0, len(logs)), make([]note, 0, len(logs))
	for at, log := range logs[:len(logs)-1] {
		closed, closedNote, err := r.readClosed(log, r.recent && at == len(logs)-2)
		switch {
		case isGone(err):
			// Retention has overtaken the scan, so all before is gone too. If not, confirm will tell.
			r.segments, r.notes, r.timeIndexDiskBytes, r.vanished = r.segments[:0], r.notes[:0], 0, true
		case err != nil:
			return tail{}, err
		default:
			r.segments, r.notes = append(r.segments, closed), append(r.notes, closedNote)
		}
	}
	last := logs[len(logs)-1]
	var log openLog
	defer log.close()
	active, activeNote, end, err := r.known.readActive(r.dir, &log, last.name, last.baseOffset, r.now)
	r.segments, r.notes = append(r.segments, active), append(r.notes, activeNote)
	return end, err
}

// readClosed ages a segment as a broker that has loaded it does: by the last slot of its time index.
func (r *relisting) readClosed(log listedLog, justRolled bool) (retention.Segment, note, error) {
	info, err := r.dir.stat(log.name)
	if err != nil {
		return retention.Segment{}, note{}, err
	}
	closed := retention.Segment{BaseOffset: log.baseOffset, SizeBytes: info.sizeBytes, ModifiedMs: info.modifiedMs()}
	closedNote := note{inode: info.foldedInode(), unindexed: log.timeIndex == "", swap: log.swap}
	was, wasNote, unchanged := r.known.recall(closed, closedNote)
	if unchanged && !wasNote.provisional && !wasNote.padded {
		// A broker that recovers a segment rebuilds its indexes and leaves the log alone.
		if index := infoOrNone(r.dir, log.timeIndex); uint32(index.sizeBytes) == wasNote.timeIndexBytes {
			r.timeIndexDiskBytes += index.diskBytes
			return was, wasNote, nil
		}
	}
	closedNote.version = wasNote.version
	if !unchanged {
		closedNote.version = r.known.newVersion()
	}
	// An index that was padded before is no roll in progress.
	closedNote.provisional = justRolled && !wasNote.padded
	timestampMs := int64(segment.NoTimestamp)
	if !closedNote.unindexed {
		if timestampMs, err = r.readLastSlot(log, &closedNote); err != nil {
			return retention.Segment{}, note{}, err
		}
	}
	if closedNote.unindexed || (closedNote.padded && closedNote.provisional) {
		end, err := readTail(r.dir, log.name, log.baseOffset, r.now)
		if err != nil {
			return retention.Segment{}, note{}, err
		}
		timestampMs, closedNote.padded = end.maxTimestampMs, false
		if closedNote.provisional {
			closed.SizeBytes = end.sizeBytes
		}
	}
	closed.LargestTimestampMs = ageBy(timestampMs, closed.ModifiedMs)
	return closed, closedNote, nil
}

func (r *relisting) readLastSlot(log listedLog, into *note) (timestampMs int64, err error) {
	index, info, err := openWithInfo(r.dir, log.timeIndex)
	if err != nil {
		return 0, err
	}
	defer index.close()
	r.timeIndexDiskBytes += info.diskBytes
	slot, padded, err := segment.TimeIndex{File: index, SizeBytes: info.sizeBytes, BaseOffset: log.baseOffset}.LastSlot()
	if errors.Is(err, io.EOF) {
		err = errChanged
	}
	into.padded, into.timeIndexBytes = padded, uint32(info.sizeBytes)
	return slot.TimestampMs, err
}

// recall returns what is known of a segment, provided that its file is the same and unchanged.
func (p *partition) recall(seen retention.Segment, seenNote note) (retention.Segment, note, bool) {
	at, ok := findSegment(p.segments, seen.BaseOffset)
	if !ok {
		return retention.Segment{}, note{}, false
	}
	was, wasNote := p.segments[at], p.notes[at]
	if was.SizeBytes != seen.SizeBytes || was.ModifiedMs != seen.ModifiedMs ||
		wasNote.inode != seenNote.inode || wasNote.unindexed != seenNote.unindexed || wasNote.swap != seenNote.swap {
		return retention.Segment{}, note{}, false
	}
	return was, wasNote, true
}

func findSegment(segments []retention.Segment, baseOffset int64) (int, bool) {
	return slices.BinarySearchFunc(segments, baseOffset, func(s retention.Segment, target int64) int { return cmp.Compare(s.BaseOffset, target) })
}

// confirm returns errChanged unless the segments that were read have no gap.
func (r *relisting) confirm(before stamp) error {
	after, err := r.dir.stat(".")
	if err != nil || (after.stamp == before && !r.recent && !r.vanished) {
		return err
	}
	again, err := list(r.dir)
	if err != nil {
		return err
	}
	if again.swapping != r.files.swapping {
		return errChanged
	}
	activeOffset := r.segments[len(r.segments)-1].BaseOffset
	for _, log := range again.logs {
		_, read := findSegment(r.segments, log.baseOffset)
		if !read && log.baseOffset < activeOffset && !slices.Contains(r.files.others, log.name) {
			return errChanged
		}
	}
	// Among segments that are still there, one that has gone was merged into another.
	present := false
	for at, read := range r.segments {
		_, listed := again.find(read.BaseOffset)
		if listed = listed || r.notes[at].swap; present && !listed {
			return errChanged
		}
		present = listed
	}
	return nil
}

func (r *relisting) remember(end tail) {
	p := r.known
	if !slices.Equal(p.segments, r.segments) {
		p.segments = r.segments
	}
	p.notes, p.tail, p.hasTierState = r.notes, end, r.files.hasTierState
	p.activeLog = filepath.Join(p.name, r.files.logs[len(r.files.logs)-1].name)
	p.activeIndexBytes = indexDiskBytes(r.dir, "", end.baseOffset)
	p.deletedBytes, p.otherBytes = 0, r.timeIndexDiskBytes
	for _, name := range r.files.deleted {
		p.deletedBytes += infoOrNone(r.dir, name).diskBytes
	}
	activeIndex := segment.Name{BaseOffset: end.baseOffset, Ext: segment.OffsetIndexExt}.String()
	var snapshot fileInfo
	p.cleaningAtMs = 0
	for _, name := range r.files.others {
		if name == activeIndex {
			continue
		}
		info := infoOrNone(r.dir, name)
		p.otherBytes += info.diskBytes
		if name == r.files.snapshot {
			snapshot = info
		} else if strings.HasSuffix(name, segment.CleanedSuffix) {
			p.cleaningAtMs = max(p.cleaningAtMs, info.modifiedMs())
		}
	}
	p.producers = p.producers.refreshed(r.dir, r.files.snapshot, snapshot)
}

// infoOrNone gives zeros for a file that has gone meanwhile, or has no name.
func infoOrNone(dir directory, name string) fileInfo {
	if name == "" {
		return fileInfo{}
	}
	info, err := dir.stat(name)
	if err != nil {
		return fileInfo{}
	}
	return info
}

// warnings gives one line for each kind of oddity, however many segments have it.
func (r *relisting) warnings() []string {
	var warnings []string
	report := func(has func(at int) bool, problem string) {
		first, count := 0, 0
		for at := len(r.notes) - 1; at >= 0; at-- {
			if has(at) {
				first, count = at, count+1
			}
		}
		if count == 0 {
			return
		}
		subject := filepath.Join(r.known.name, r.notes[first].logName(r.segments[first].BaseOffset))
		if count > 1 {
			subject += fmt.Sprintf(" and %d more", count-1)
		}
		warnings = append(warnings, subject+": "+problem)
	}
	report(func(at int) bool { return r.notes[at].padded },
		"the time index ends in zeros, so from its next start the broker dates the segment to 1970 and deletes it early (KAFKA-10207); "+
			"while the broker is stopped, remove the segment's .index and .timeindex, and it rebuilds them")
	report(func(at int) bool { return r.notes[at].unindexed && !r.notes[at].swap && r.segments[at].SizeBytes > 0 },
		"no .timeindex, so the age comes from the records; a broker that finds the .index alone goes by the file's modification time instead")
	report(func(at int) bool { return r.notes[at].swap },
		"compaction has not finished; the file counts in place of the segments that it covers, as it will once the broker starts")
	return warnings
}
