// Package bounds is what the admin API tells of a partition whose segments nobody sees: how old its
// records are at most, from look-ups by time, and how much follows them at most, from samples of its size.
package bounds

import (
	"slices"

	"github.com/retaind/retaind/policy/units"
)

// Log is one partition. Its methods return changed copies, so an earlier look's stays as it was.
type Log struct {
	Look
	// Marks and Samples are in the order of their offsets. The last sample is that of this look.
	Marks   []Mark   `json:"marks,omitempty"`
	Samples []Sample `json:"samples,omitempty"`
	// Stretches bound the size of what is only in remote storage.
	Stretches []Stretch `json:"stretches,omitempty"`
	// GrownBytes sums the growth that was seen. What was written is never less.
	GrownBytes int64 `json:"grown,omitempty"`
	// MeasuredFrom is the log end since which no deletion can have hidden growth. One may yet come until UnsureUntilMs.
	MeasuredFrom  int64 `json:"measured_from,omitempty"`
	UnsureUntilMs int64 `json:"unsure_until_ms,omitempty"`
	// WrittenMs is the last look at which the end had moved.
	WrittenMs int64 `json:"written_ms,omitempty"`
}

// Look is what one look finds. The size must be read after the start and before the end.
type Look struct {
	AtMs        int64 `json:"at_ms"`
	StartOffset int64 `json:"start_offset"`
	EndOffset   int64 `json:"end_offset"`
	// SizeBytes is that of the replica on Broker, which leads.
	SizeBytes units.Quantity[int64] `json:"size_bytes,omitzero"`
	Broker    int32                 `json:"broker"`
	// LocalStartOffset is where that replica begins. It must be read after the size, which a deletion since StartOffset may have cut.
	LocalStartOffset units.Quantity[int64] `json:"local_start_offset,omitzero"`

	MaxBatchBytes int64 `json:"-"`
	// CheckMs is the longest that a broker keeps segments below the log start.
	CheckMs int64 `json:"-"`
	// Either makes a log shrink while its start stays. A tiered one also has more than its size.
	IsCompacted bool `json:"-"`
	IsTiered    bool `json:"is_tiered,omitempty"`
}

// Observe folds in one more look.
func (l Log) Observe(look Look) Log {
	if len(l.Samples) == 0 || look.EndOffset < l.EndOffset || look.StartOffset < l.StartOffset {
		return Log{Look: look, Samples: []Sample{{EndOffset: look.EndOffset, AtMs: look.AtMs}}, MeasuredFrom: look.EndOffset}
	}
	next := l
	next.Look, next.Stretches = look, l.stretchesAt(look)
	if look.EndOffset > l.EndOffset {
		next.WrittenMs = look.AtMs
	}

	isSized := !l.SizeBytes.IsUnknown() && !look.SizeBytes.IsUnknown()
	isSameReplica := isSized && look.Broker == l.Broker
	growthBytes := look.SizeBytes.Or(0) - l.SizeBytes.Or(0)
	hasShrunk, hasStartMoved := isSameReplica && growthBytes < 0, look.latestStart() > l.StartOffset
	switch {
	case hasShrunk:
		next.UnsureUntilMs = 0
	case hasStartMoved || look.Broker != l.Broker:
		// As after DeleteRecords, the segments may only go at the next check.
		next.UnsureUntilMs = look.AtMs + look.CheckMs
	}
	mayHaveLeftDisk := look.IsTiered && (look.LocalStartOffset.IsUnknown() || look.LocalStartOffset != l.LocalStartOffset)
	if mayHaveLeftDisk {
		// That may have come after the size was read, and show in the next.
		next.UnsureUntilMs = max(next.UnsureUntilMs, look.AtMs+1)
	}
	mayHideGrowth := !isSameReplica || hasShrunk || hasStartMoved || mayHaveLeftDisk || l.AtMs < l.UnsureUntilMs
	switch {
	case mayHideGrowth && l.hasUnreplicated():
		next.MeasuredFrom = look.EndOffset + 1
	case mayHideGrowth && look.EndOffset > l.EndOffset:
		next.MeasuredFrom = look.EndOffset
	}
	if isSameReplica {
		next.GrownBytes += max(0, growthBytes)
	}
	next.Samples = l.samplesWith(Sample{EndOffset: look.EndOffset, GrownBytes: next.GrownBytes, AtMs: look.AtMs})

	// A young record shields those behind it only while it is there.
	gone, _ := slices.BinarySearchFunc(l.Marks, look.StartOffset, compareMark)
	if look.IsCompacted && hasShrunk {
		gone = len(l.Marks)
	}
	next.Marks = l.Marks[gone:]
	// Until the broker's next check, a segment below the log start can hide every record. So that answer lasts one look.
	if last := len(next.Marks) - 1; last >= 0 && next.Marks[last].AskedMs == 0 && next.Marks[last].TimestampMs.IsUnknown() {
		next.Marks = next.Marks[:last]
	}
	return next
}

// Keeping drops the marks and samples that no reader at one of the positions is going to need.
func (l Log) Keeping(positions []int64, aim Aim) Log {
	l.Marks = l.marksFor(positions, aim)
	l.Samples = l.samplesFor(positions, aim.Limits.Bytes >= 0)
	if aim.Limits.Bytes < 0 {
		l.Stretches = nil
	}
	return l
}
