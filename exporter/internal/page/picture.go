package page

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// percent is a position or a width in a picture. With no viewBox, text keeps its size at any width.
type percent float64

func (p percent) String() string { return strconv.FormatFloat(float64(p), 'f', 2, 64) + "%" }

const (
	// deletedWidth is set aside for what has gone, where a lost reader stands.
	deletedWidth percent = 5
	// evenShare of the width is divided evenly, so that a segment which took no time still shows.
	evenShare = 0.15
	// Neighbours of a kind are drawn as one until they reach minBlockWidth.
	minBlockWidth percent = 1.2
	// minTickGap leaves room for the labels on a phone.
	minTickGap percent = 30
)

// segmentKind is also a class in the style sheet.
type segmentKind string

const (
	segmentDue    segmentKind = "due"
	segmentHeld   segmentKind = "held"
	segmentKept   segmentKind = "kept"
	segmentActive segmentKind = "active"
)

func kindOf(partition report.PartitionExplanation, segment report.SegmentExplanation) segmentKind {
	switch {
	case segment.DeletableNow:
		return segmentDue
	case segment.BaseOffset < partition.BaselineStartOffset:
		return segmentHeld
	case segment.Active:
		return segmentActive
	}
	return segmentKept
}

// picture is a partition's segments along time, oldest on the left, with a lane for each reader.
type picture struct {
	report.PartitionExplanation
	// Detailed adds each reader's figures and reason.
	Detailed bool
	// Deleted is the width of what has gone, and Edge is where the baseline would start the log.
	Deleted, Edge percent
	Blocks        []block
	Ticks         []tick
	HeldBytes     int64
	// OutOfOrder is true if some timestamps are ahead of the clock, or behind an earlier segment's.
	OutOfOrder bool
	Lanes      list[lane]
}

// block is one segment, or several narrow ones.
type block struct {
	X, Width percent
	Kind     segmentKind
	Title    string
}

// tick is the age of the newest record in the segment that ends at X.
type tick struct {
	X     percent
	Label string
}

type lane struct {
	report.Reader
	// Placed is false for a reader whose position is not known.
	Placed bool
	X      percent
}

// scale holds where each segment starts, and then where the last one ends.
type scale []percent

func draw(partition report.PartitionExplanation, now time.Time, readers list[report.Reader]) picture {
	p := picture{PartitionExplanation: partition, Lanes: list[lane]{Total: readers.Total, Hidden: readers.Hidden, Filtered: readers.Filtered, Link: readers.Link}}
	if len(partition.Segments) == 0 {
		for _, reader := range readers.Items {
			p.Lanes.Items = append(p.Lanes.Items, lane{Reader: reader})
		}
		return p
	}
	if partition.Segments[0].BaseOffset > 0 {
		p.Deleted = deletedWidth
	}
	var s scale
	s, p.OutOfOrder = scaleOf(partition.Segments, now, p.Deleted)
	p.Edge, p.Blocks, p.Ticks = s.locate(partition.Segments, partition.BaselineStartOffset), s.blocks(partition, now), s.ticks(partition.Segments, now)
	for _, segment := range partition.Segments {
		if kindOf(partition, segment) == segmentHeld {
			p.HeldBytes += segment.Bytes
		}
	}
	for _, reader := range readers.Items {
		offset, placed := reader.Offset.Get()
		if unread, ok := reader.UnreadOffsets.Get(); ok && !placed {
			offset, placed = partition.HighWatermark-unread, true // it reads the topic, and has no commit here
		}
		p.Lanes.Items = append(p.Lanes.Items, lane{reader, placed, s.locate(partition.Segments, offset)})
	}
	return p
}

// scaleOf gives each segment the time from the newest record before it to its
// own. Producers choose timestamps, so one that is out of order gets no time.
func scaleOf(segments []report.SegmentExplanation, now time.Time, from percent) (s scale, outOfOrder bool) {
	const skewMs = 60_000
	count := float64(len(segments))
	spansMs := make([]float64, len(segments))
	var reachedMs, totalMs float64
	for i, segment := range segments {
		switch atMs := float64(segment.LargestTimestampMs); {
		case segment.Bytes == 0 || atMs <= 0:
		case atMs > float64(now.UnixMilli())+skewMs || atMs < reachedMs-skewMs:
			outOfOrder = true
		case reachedMs == 0:
			reachedMs = atMs
		case atMs > reachedMs:
			spansMs[i], totalMs, reachedMs = atMs-reachedMs, totalMs+atMs-reachedMs, atMs
		}
	}
	// Nothing tells when the first segment began, so it gets the mean.
	spansMs[0] = totalMs / max(count-1, 1)
	totalMs += spansMs[0]
	s = scale{from}
	for i, spanMs := range spansMs {
		share := 1 / count
		if totalMs > 0 {
			share = evenShare/count + (1-evenShare)*spanMs/totalMs
		}
		s = append(s, s[i]+percent(share)*(100-from))
	}
	s[len(segments)] = 100
	return s, outOfOrder
}

// locate is exact at a segment's ends, and goes by offsets in between.
func (s scale) locate(segments []report.SegmentExplanation, offset int64) percent {
	if offset < segments[0].BaseOffset {
		return s[0] / 2
	}
	index, _ := slices.BinarySearchFunc(segments, offset+1, func(segment report.SegmentExplanation, end int64) int {
		return cmp.Compare(segment.EndOffset, end)
	})
	if index == len(segments) {
		return 100
	}
	segment := segments[index]
	return s[index] + (s[index+1]-s[index])*percent(max(offset-segment.BaseOffset, 0))/percent(max(segment.EndOffset-segment.BaseOffset, 1))
}

func (s scale) blocks(partition report.PartitionExplanation, now time.Time) []block {
	var blocks []block
	segments := partition.Segments
	for from, to := 0, 0; from < len(segments); from = to {
		first, bytes := segments[from], int64(0)
		kind := kindOf(partition, first)
		for ; to < len(segments) && s[to]-s[from] < minBlockWidth && kindOf(partition, segments[to]) == kind; to++ {
			bytes += segments[to].Bytes
		}
		last := segments[to-1]
		blocks = append(blocks, block{s[from], s[to] - s[from], kind, fmt.Sprintf("%s, %s, offsets %s\nnewest record: %s\ncan go: %s",
			units.Plural(to-from, "segment"), units.FormatBytes(bytes), offsets(first.BaseOffset, last.EndOffset), age(now, last.LargestTimestampMs), goes(first))})
	}
	return blocks
}

// ticks go from the newest record back, so that it always has one. So has the oldest segment, which goes next, if there is room.
func (s scale) ticks(segments []report.SegmentExplanation, now time.Time) []tick {
	var ticks []tick
	oldest := slices.IndexFunc(segments, func(segment report.SegmentExplanation) bool { return segment.Bytes > 0 })
	for i, segment := range slices.Backward(segments) {
		if segment.Bytes == 0 {
			continue
		}
		if x := s[i+1]; len(ticks) == 0 || ticks[len(ticks)-1].X-x >= minTickGap && (i == oldest || x-s[oldest+1] >= minTickGap) {
			ticks = append(ticks, tick{x, age(now, segment.LargestTimestampMs)})
		}
	}
	return ticks
}

// Anchor keeps a label at this position inside the picture.
func (p percent) Anchor() string {
	switch {
	case p < 12:
		return "start"
	case p > 88:
		return "end"
	}
	return "middle"
}
