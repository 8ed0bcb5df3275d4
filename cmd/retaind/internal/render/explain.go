package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// mostSegments is the longest list that is shown whole.
const mostSegments = 12

// Explain shows each segment, when it goes and why.
func (p *Page) Explain(explanation report.Explanation) {
	p.line(faint, "At "+units.Moment(explanation.At))
	if len(explanation.Partitions) == 0 {
		p.heading(yellow, "No replica on this broker could be explained.")
	}
	for _, partition := range explanation.Partitions {
		p.partition(partition, explanation.At)
	}
	if slices.ContainsFunc(explanation.Partitions, func(partition report.PartitionExplanation) bool { return !partition.Exact }) {
		p.heading(faint, "No segments can be seen from here, so times are the least that can be true. On a replica's broker this lists them.")
	}
	p.bullets(yellow, "Not seen", explanation.Unknown, everything)
}

func (p *Page) partition(partition report.PartitionExplanation, now time.Time) {
	if !partition.Exact {
		p.heading(bold, units.Text(partition.String())+", as its leader tells it")
		p.detail("", partition.BoundedSummary())
	} else {
		p.heading(bold, units.Text(partition.String())+" in "+units.Text(partition.LogDir))
		p.detail("", fmt.Sprintf("%s in %s, inflow %s; log start %d, high watermark %d, end %d",
			units.FormatBytes(partition.Bytes), units.Plural(len(partition.Segments), "segment"), report.FormatInflow(partition.InflowBytesPerSecond),
			partition.StartOffset, partition.HighWatermark, partition.EndOffset))
	}
	for _, setting := range partition.Settings {
		p.detail("", setting)
	}
	for _, warning := range partition.Warnings {
		p.line(yellow, "  warning: "+warning)
	}
	switch {
	case partition.Preview == nil:
	case !partition.Exact:
		p.boundedPreview(partition)
	default:
		p.preview(*partition.Preview)
	}
	if len(partition.Segments) > 0 {
		p.gap()
		p.table("  ", []string{"OFFSETS", "SIZE", "AGE", "GOES IN", "RULE", "WHY"}, p.segmentRows(partition, now))
	}
	if len(partition.Readers) > 0 {
		p.gap()
		p.eachReader("  ", partition.Readers)
		for _, reader := range report.WorstFirst(partition.Readers) {
			if reader.State != report.StateSafe || p.All {
				p.detail(units.Text(reader.Name)+": ", reader.Reason)
			}
		}
	}
}

func (p *Page) preview(preview report.Preview) {
	p.gap()
	if preview.Segments == 0 {
		p.line(green, "  With --set, nothing more would be deleted at once.")
		return
	}
	p.line(yellow, fmt.Sprintf("  With --set, a further %s (%s) would be deleted at once.", units.Plural(preview.Segments, "segment"), units.FormatBytes(preview.Bytes)))
	for _, loss := range preview.Losses {
		p.line(red, fmt.Sprintf("  %s would lose %s.", units.Text(loss.Name), units.CountedOffsets(loss.FromOffset, loss.ToOffset)))
	}
}

func (p *Page) boundedPreview(partition report.PartitionExplanation) {
	p.gap()
	keptFrom := partition.Preview.KeptFrom.Or(partition.EndOffset)
	if keptFrom <= partition.StartOffset {
		p.line(green, "  With --set, nothing would be deleted at once.")
		return
	}
	p.line(yellow, "  With --set, at most "+units.CountedOffsets(partition.StartOffset, keptFrom)+" would be deleted at once.")
	for _, loss := range partition.Preview.Losses {
		p.line(red, fmt.Sprintf("  %s may lose up to %s.", units.Text(loss.Name), units.CountedOffsets(loss.FromOffset, loss.ToOffset)))
	}
}

func (p *Page) segmentRows(partition report.PartitionExplanation, now time.Time) []row {
	segments := partition.Segments
	notable := func(i int) bool {
		return p.All || len(segments) <= mostSegments || i < 2 || i >= len(segments)-2 ||
			differ(segments[i-1], segments[i]) || differ(segments[i], segments[i+1]) || len(readersIn(partition, segments[i])) > 0
	}
	var rows []row
	for i := 0; i < len(segments); {
		end, bytes := i, int64(0)
		for ; end < len(segments) && !notable(end); end++ {
			bytes += segments[end].Bytes
		}
		if end-i > 1 {
			rows = append(rows, faint.row(fmt.Sprintf("... %d more like these, %s; --all lists them", end-i, units.FormatBytes(bytes))))
			i = end
			continue
		}
		rows = append(rows, segmentRow(segments[i], partition.Settings, now))
		if readers := readersIn(partition, segments[i]); len(readers) > 0 {
			rows = append(rows, cyan.row("^ read next by "+names(readers)))
		}
		i++
	}
	return rows
}

func differ(a, b report.SegmentExplanation) bool {
	return a.DeletableNow != b.DeletableNow || a.Rule != b.Rule
}

func readersIn(partition report.PartitionExplanation, segment report.SegmentExplanation) []string {
	var readers []string
	for _, reader := range partition.Readers {
		if offset, ok := reader.Offset.Get(); ok && segment.BaseOffset <= offset && offset < segment.EndOffset {
			readers = append(readers, reader.Name)
		}
	}
	slices.Sort(readers)
	return readers
}

func segmentRow(segment report.SegmentExplanation, settings []string, now time.Time) row {
	span := units.Offsets(segment.BaseOffset, segment.EndOffset)
	if segment.Active {
		span += " active"
	}
	// In floats, since a producer's timestamp can be further off than a Duration holds.
	ageSeconds := (float64(now.UnixMilli()) - float64(segment.LargestTimestampMs)) / 1000
	age := units.FormatSeconds(max(0, ageSeconds))
	if ageSeconds <= -1 {
		age = units.FormatSeconds(-ageSeconds) + " ahead"
	}
	tone, goes := plain, timeTo(segment.DeletableInSeconds, true)
	if segment.DeletableNow {
		tone, goes = yellow, "now"
	}
	why := segment.Reason
	if segment.Rule != retention.RuleNone {
		// The settings stand above the table, and the rule says which one it is.
		for _, setting := range settings {
			why = strings.Replace(why, ": "+setting, "", 1)
		}
	}
	return tone.row(span, units.FormatBytes(segment.Bytes), age, goes, spaced(segment.Rule), why)
}
