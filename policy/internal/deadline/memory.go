package deadline

import (
	"cmp"
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// Memory is what the stage keeps of a topic.
type Memory struct {
	// Logs are in the order of their partitions.
	Logs []log `json:"logs,omitempty"`
	// IsOffClock is true while the arrivals may be in another time than the next start's, which then forgets them.
	IsOffClock bool `json:"is_off_clock,omitempty"`

	// isOfThisRun is false for a memory that was read from a file.
	isOfThisRun            bool
	mayTrail               bool
	dueSince, unheardSince forecast.Since
}

// log is a partition as its last look found it.
type log struct {
	Partition int32 `json:"partition"`
	Leader    int32 `json:"leader"`
	SeenMs    int64 `json:"seen_ms"`
	EndOffset int64 `json:"end_offset"`
	// Past changes about once a step, and is shared until then.
	Past *history `json:"past"`
}

type history struct {
	// Arrivals are those of the steps that are over.
	Arrivals    arrivals `json:"arrivals,omitempty"`
	StartOffset int64    `json:"start_offset"`
	// FirstMs is the timestamp of the first record, and FirstByMs a time by which that was there.
	FirstMs   units.Quantity[int64] `json:"first_ms,omitzero"`
	FirstByMs int64                 `json:"first_by_ms,omitempty"`
	// DueOffset is how far the log was due at CutMs. Every record before StampedOffset, deleted ones too, is stamped before that.
	CutMs         int64       `json:"cut_ms,omitempty"`
	DueOffset     int64       `json:"due_offset,omitempty"`
	StampedOffset int64       `json:"stamped_offset,omitempty"`
	Landmark      model.Stamp `json:"landmark,omitzero"`
	// WasDue is true if the log start last moved over a record that was due.
	WasDue bool `json:"was_due,omitempty"`
}

// find returns false for a partition that has not been seen.
func (m Memory) find(partition int32) (log, bool) {
	index, isFound := int(partition), true
	if index < 0 || index >= len(m.Logs) || m.Logs[index].Partition != partition {
		index, isFound = slices.BinarySearchFunc(m.Logs, partition, func(l log, id int32) int { return cmp.Compare(l.Partition, id) })
	}
	if !isFound || m.Logs[index].Past == nil {
		return log{}, false
	}
	return m.Logs[index], true
}

// recall returns false unless the offsets that are remembered still name the same records, as far as the offsets alone tell.
func (m Memory) recall(partition *model.Partition) (log, bool) {
	past, isFound := m.find(partition.ID)
	if !isFound || (m.IsOffClock && !m.isOfThisRun) || partition.HighWatermark < past.EndOffset || partition.StartOffset < past.Past.StartOffset {
		return log{}, false
	}
	return past, true
}

// mayTrail is true if this run's clock is behind a broker's or another agent's, or with none behind that of the last run.
func (t *Topic) mayTrail(past Memory) bool {
	switch {
	case t.hasWitness:
		return t.trailsWitness
	case past.isOfThisRun:
		return past.mayTrail
	}
	return !past.IsOffClock && slices.ContainsFunc(past.Logs, func(l log) bool { return l.SeenMs-t.steadyMs > t.StepMs })
}

// arrivedByMs is a time by which the record at an offset was there, or is going to be counted so.
func (l *log) arrivedByMs(offset int64) int64 {
	byMs := l.SeenMs
	for each := range l.Past.Arrivals.newestFirst {
		if each.endOffset <= offset {
			break
		}
		byMs = each.byMs
	}
	return min(byMs, l.SeenMs)
}

// oldestMs dates the first record by its timestamp or its arrival, whichever is older.
func (l *log) oldestMs() (datedMs int64, hasRecords bool) {
	return min(l.Past.FirstByMs, l.Past.FirstMs.Or(l.Past.FirstByMs)), l.Past.StartOffset < l.EndOffset
}

// observe folds in a look at a partition whose offsets are known.
func (t *Topic) observe(partition *model.Partition, memory Memory) log {
	past, isKnown := memory.recall(partition)
	dates := partition.Dates
	if !isKnown || (dates != nil && dates.IsReplaced) {
		past = log{Past: &history{}}
	}
	next := log{Partition: partition.ID, Leader: partition.Leader, SeenMs: t.steadyMs, EndOffset: partition.HighWatermark, Past: past.Past}
	isSameStep := t.endOfStep(past.SeenMs) == t.endOfStep(t.steadyMs)
	wasEmpty := past.Past.StartOffset >= past.EndOffset
	if isSameStep && dates == nil && partition.StartOffset == past.Past.StartOffset && (!wasEmpty || past.EndOffset == next.EndOffset) {
		return next
	}

	h := *past.Past
	next.Past = &h
	if datedMs, hadRecords := past.oldestMs(); partition.StartOffset > h.StartOffset {
		// Another agent's step may begin a little sooner.
		h.WasDue = hadRecords && (datedMs < t.CutMs+t.StepMs || h.DueOffset > h.StartOffset)
		h.StartOffset, h.FirstMs = partition.StartOffset, units.Quantity[int64]{}
	}
	var buffer [2 * steps]arrival
	list := t.thin(t.arrivalsOf(buffer[:0], past, partition), h.StartOffset)
	h.Arrivals = pack(list, t.StepMs)
	h.FirstByMs = next.arrivedByMs(h.StartOffset)
	if dates == nil || dates.Problem != "" {
		return next
	}
	h.FirstMs = dates.FirstMs
	if dates.CutMs == 0 || dates.CutMs > t.CutMs {
		return next
	}
	switch {
	case h.provesStamps(h.StartOffset, dates.CutMs):
		h.StampedOffset = dates.DueOffset
	case dates.CutMs < h.CutMs:
		h.StampedOffset = 0
	}
	h.CutMs, h.Landmark = dates.CutMs, dates.Landmark
	h.DueOffset = t.dueBySegments(partition, dates)
	for _, each := range list {
		if each.byMs <= dates.CutMs {
			h.DueOffset = max(h.DueOffset, each.endOffset)
		}
	}
	h.DueOffset = min(h.DueOffset, partition.HighWatermark)
	return next
}

// provesStamps is true if no record below the log start can be stamped at the cut or later.
func (h *history) provesStamps(startOffset, cutMs int64) bool {
	return startOffset == 0 || (startOffset <= h.StampedOffset && h.CutMs <= cutMs)
}

// arrivalsOf adds to list, oldest first, all that is known before this look.
func (t *Topic) arrivalsOf(list []arrival, past log, partition *model.Partition) []arrival {
	for each := range past.Past.Arrivals.newestFirst {
		list = append(list, each)
	}
	slices.Reverse(list)
	list = append(list, arrival{past.SeenMs, past.EndOffset})

	// What came while nobody looked was there when its file was last written.
	replica := t.ledReplica(partition)
	if replica == nil || t.JumpMs != 0 || t.steadyMs-past.SeenMs <= t.StepMs {
		return list
	}
	byMs := past.SeenMs
	for index, segment := range replica.Segments {
		if segment.ModifiedMs <= 0 {
			break
		}
		byMs = max(byMs, segment.ModifiedMs)
		list = append(list, arrival{byMs, min(replica.Log.EndOf(index), partition.HighWatermark)})
	}
	return list
}

// ledReplica is nil for a follower, which may have other records at the same offsets.
func (t *Topic) ledReplica(partition *model.Partition) *scene.Replica {
	if !partition.Leads {
		return nil
	}
	return t.status.Replicas[partition.ID]
}

// dueBySegments corrects the look-ups, which pass over a segment with no timestamps and can miss one that is due.
func (t *Topic) dueBySegments(partition *model.Partition, dates *model.Dates) int64 {
	replica := t.ledReplica(partition)
	if replica == nil || partition.StartOffset < replica.Segments[0].BaseOffset {
		return dates.DueOffset
	}
	for index := replica.SegmentOf(partition.StartOffset); index < len(replica.Segments); index++ {
		segment := replica.Segments[index]
		if segment.LargestTimestampMs == 0 && len(replica.Warnings) > 0 {
			segment.LargestTimestampMs = segment.ModifiedMs // a zero-padded time index reads as 1970
		}
		switch isUndated := segment.LargestTimestampMs == segment.ModifiedMs; {
		case segment.LargestTimestampMs < dates.CutMs:
		case isUndated && dates.DueOffset >= replica.Log.EndOf(index):
			return segment.BaseOffset
		default:
			return max(segment.BaseOffset, min(dates.DueOffset, replica.Log.EndOf(index)))
		}
	}
	return replica.EndOffset
}
