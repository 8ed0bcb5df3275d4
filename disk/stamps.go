package disk

import (
	"errors"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// No index has a segment's oldest timestamp, so finding one takes reading the records. A scan reads only so much
// of a log dir, in turns. It passes over a backlog that is too long, so on a busy broker it sees a sample.
const (
	stampBytesPerScan    = 512 << 10
	stampReplicasPerScan = 16
	stampBacklogBytes    = 16 << 20
	stampBatchBytes      = 16 << 20
	mostBackDated        = 4
)

// StampTolerance says by how much a topic's record may be older than an earlier one. With 0 its records are not read.
type StampTolerance func(topic string) time.Duration

// WatchStamps has later scans fill in each replica's BackDated. With nil they stop.
func (s *Scanner) WatchStamps(tolerance StampTolerance) {
	for _, dir := range s.dirs {
		dir.dir.stampTolerance.Store(&tolerance)
	}
}

// stamps is how far a partition's records have been read, and what was found.
type stamps struct {
	baseOffset, position int64
	version              uint32
	newestMs             int64
	// backDated is handed to callers, so a change makes a new slice. Both offsets and timestamps rise.
	backDated []model.Stamp
}

// readStamps takes the replicas in the order of the entries.
func (d *logDir) readStamps(root directory, replicas []model.Replica) {
	tolerance := d.stampTolerance.Load()
	if tolerance == nil || *tolerance == nil {
		return
	}
	leftBytes, leftReplicas, first := int64(stampBytesPerScan), stampReplicasPerScan, d.nextStamps
	for turn := range replicas {
		at := (first + turn) % len(replicas)
		replica, p := &replicas[at], d.entries[at].partition
		if replica.Topic == "" || replica.Problem != "" || replica.Future {
			continue
		}
		if leftBytes > 0 && leftReplicas > 0 && !p.hasReadStamps() {
			if allowed := (*tolerance)(replica.Topic); allowed > 0 {
				leftBytes -= p.readStamps(root, allowed, leftBytes, d.now())
				leftReplicas, d.nextStamps = leftReplicas-1, at+1
			}
		}
		if p.stamps != nil {
			replica.BackDated = p.stamps.backDated
		}
	}
}

func (p *partition) hasReadStamps() bool {
	last, s := len(p.segments)-1, p.stamps
	return s != nil && s.baseOffset == p.segments[last].BaseOffset && s.version == p.notes[last].version && s.position == p.segments[last].SizeBytes
}

// readStamps passes over the rest of a segment that cannot be read. The scan itself reports a disk that fails.
func (p *partition) readStamps(root directory, tolerance time.Duration, mostBytes int64, now time.Time) (readBytes int64) {
	if p.stamps == nil {
		p.stamps = &stamps{}
	}
	s, last := p.stamps, len(p.segments)-1
	at, isThere := findSegment(p.segments, s.baseOffset)
	at = min(at, last)
	if !isThere || p.notes[at].version != s.version {
		s.moveTo(p, at, 0)
		s.backDated = slices.DeleteFunc(slices.Clone(s.backDated), func(found model.Stamp) bool { return found.Offset >= s.baseOffset })
	}
	if retention.SumBytes(p.segments[at:])-s.position > stampBacklogBytes {
		at, s.newestMs = last, min(p.segments[last].LargestTimestampMs, now.UnixMilli())
		s.moveTo(p, last, p.segments[last].SizeBytes)
	}
	for {
		from := s.position
		if from < p.segments[at].SizeBytes && p.readSegmentStamps(root, at, tolerance, from+mostBytes-readBytes, now) != nil {
			s.position = p.segments[at].SizeBytes
		}
		readBytes += s.position - from
		if at == last || s.position < p.segments[at].SizeBytes {
			return readBytes
		}
		at++
		s.moveTo(p, at, 0)
	}
}

func (s *stamps) moveTo(p *partition, at int, position int64) {
	s.baseOffset, s.version, s.position = p.segments[at].BaseOffset, p.notes[at].version, position
}

func (p *partition) readSegmentStamps(root directory, at int, tolerance time.Duration, untilPosition int64, now time.Time) error {
	s := p.stamps
	log, _, err := openWithInfo(root, filepath.Join(p.name, p.notes[at].logName(s.baseOffset)))
	if err != nil {
		return err
	}
	defer log.close()
	batches := segment.NewBatchReader(log, p.segments[at].SizeBytes, stampBatchBytes)
	var records segment.RecordReader
	for s.position < untilPosition {
		entry, err := batches.EntryAt(s.position)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		s.position += int64(len(entry))
		if entry.Header().Control || entry.LogAppendTime() {
			continue
		}
		records.ResetEntry(entry, stampBatchBytes)
		for record := records.Next(); record != nil; record = records.Next() {
			if record.TimestampMs >= 0 && record.TimestampMs < s.newestMs-tolerance.Milliseconds() {
				s.note(model.Stamp{Offset: record.Offset, TimestampMs: record.TimestampMs})
			}
			s.newestMs = max(s.newestMs, min(record.TimestampMs, now.UnixMilli()))
		}
	}
	return nil
}

// note keeps the oldest and the last. A record that is both older and later than another stands for it.
func (s *stamps) note(found model.Stamp) {
	kept := min(len(s.backDated), mostBackDated-1)
	for kept > 0 && s.backDated[kept-1].TimestampMs >= found.TimestampMs {
		kept--
	}
	s.backDated = append(s.backDated[:kept:kept], found)
}
