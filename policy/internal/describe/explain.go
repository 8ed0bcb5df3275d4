package describe

import (
	"fmt"
	"slices"

	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Partition explains a replica segment by segment. Its readers' rows are taken from the topic's.
func Partition(t *demand.Topic, replica *scene.Replica, rows []report.Reader) report.PartitionExplanation {
	settings, log := t.Labelled(t.Settings), replica.Log
	p := report.PartitionExplanation{
		TopicPartition: replica.TopicPartition, LogDir: replica.Dir.Path, Exact: true,
		Settings:    []string{Setting(settings, retention.KeyMs), Setting(settings, retention.KeyBytes), cleanupPolicy(settings)},
		StartOffset: log.StartOffset, HighWatermark: log.HighWatermark, EndOffset: log.EndOffset,
		Bytes: log.SizeBytes(), InflowBytesPerSecond: replica.InflowBytesPerSecond(), BaselineStartOffset: baselineStartOffset(t, replica),
		Readers: rowsOf(replica.TopicPartition, rows), Segments: segments(replica, settings), Warnings: append([]string{}, replica.Warnings...),
	}
	switch {
	case settings.Tiered():
		p.Settings = append(p.Settings, settings.TieringEvidence(), onDisk(retention.RuleTime, settings), onDisk(retention.RuleSize, settings))
		p.Settings = slices.Compact(slices.Sorted(slices.Values(p.Settings)))
		p.Warnings = append(p.Warnings, "the topic is tiered: a local segment goes only once it is uploaded, and readers lose nothing by that")
	case settings.Compact:
		p.Warnings = append(p.Warnings, "the topic is compacted: the cleaner also rewrites these segments, and offsets do not count records")
	}
	return p
}

// BoundedPartition explains one whose segments are not seen.
func BoundedPartition(t *demand.Topic, id int32, rows []report.Reader) report.PartitionExplanation {
	bounded, settings := t.Bounded[id], t.LeastInherited(t.Labelled(t.Settings))
	key := model.TopicPartition{Topic: t.Name, Partition: id}
	p := report.PartitionExplanation{
		TopicPartition: key,
		Settings:       []string{Setting(settings, retention.KeyMs), Setting(settings, retention.KeyBytes), cleanupPolicy(settings)},
		StartOffset:    bounded.StartOffset, HighWatermark: bounded.EndOffset, EndOffset: bounded.EndOffset, BaselineStartOffset: bounded.StartOffset,
		Bytes: bounded.SizeBytes().Or(0), InflowBytesPerSecond: bounded.InflowBytesPerSecond(),
		Readers: rowsOf(key, rows), Segments: []report.SegmentExplanation{}, Warnings: []string{},
	}
	if !bounded.OldestMs().IsUnknown() {
		p.FirstAgeSeconds = units.Known(bounded.SpanSeconds())
	}
	if t.IsRaised() {
		p.BaselineStartOffset = bounded.Cautious(t.Baseline.Limits()).KeptFrom()
	}
	return p
}

func rowsOf(key model.TopicPartition, rows []report.Reader) []report.Reader {
	own := []report.Reader{}
	for _, row := range rows {
		if row.TopicPartition == key {
			own = append(own, row)
		}
	}
	return own
}

// onDisk names the setting behind a rule that deletes local files.
func onDisk(rule retention.DeletionRule, settings retention.Settings) string {
	if rule == retention.RuleLogStart {
		return byRule(rule, settings)
	}
	return Setting(settings, settings.DiskKey(rule.Key()))
}

func baselineStartOffset(t *demand.Topic, replica *scene.Replica) int64 {
	gone := len(replica.Deletable())
	if t.IsRaised() && !t.Settings.Tiered() {
		gone = max(gone, len(replica.TakenBy(t.Baseline.DiskRetention())))
	}
	if gone == len(replica.Segments) {
		return replica.EndOffset
	}
	return replica.Segments[gone].BaseOffset
}

func segments(r *scene.Replica, settings retention.Settings) []report.SegmentExplanation {
	taken, followingBytes := r.Deletable(), r.Log.SizeBytes()
	rows := make([]report.SegmentExplanation, 0, len(r.Segments))
	cautious := r.Cautious(settings.DiskRetention().OverFiles())
	for index, fate := range cautious.Fates {
		segment, isDue := r.Segments[index], index < len(taken)
		followingBytes -= segment.SizeBytes
		if isDue {
			fate.Rule = taken[index]
		}
		row := report.SegmentExplanation{
			BaseOffset: segment.BaseOffset, EndOffset: r.Log.EndOf(index), Bytes: segment.SizeBytes, LargestTimestampMs: segment.LargestTimestampMs,
			Active: r.Log.IsActive(index), DeletableNow: isDue && !r.IsStuck, DeletableInSeconds: units.TimeUntil(fate.Seconds), Rule: fate.Rule,
		}
		switch {
		case r.Log.IsEmptyActive(index):
			row.DeletableInSeconds, row.Rule, row.Reason = units.Never(), retention.RuleNone, "an empty active segment is never deleted"
		case fate.Rule == retention.RuleNone:
			row.Reason = "stays: " + whyNothingGoes(settings, settings.DiskRetention().OverFiles())
		default:
			row.Reason = whySegmentGoes(r, segment, fate, followingBytes) + ": " + onDisk(fate.Rule, settings) + segmentWaits(r, fate, isDue)
		}
		rows = append(rows, row)
	}
	return rows
}

func whySegmentGoes(r *scene.Replica, segment retention.Segment, fate forecast.Fate, followingBytes int64) string {
	ageSeconds := r.Owner.Scene.SecondsSince(segment.LargestTimestampMs)
	switch {
	case fate.Rule == retention.RuleLogStart:
		return fmt.Sprintf("it lies wholly below %d", r.Log.StartOffset)
	case fate.Rule == retention.RuleSize && fate.Seconds == 0:
		return units.FormatBytes(followingBytes) + " would remain without it"
	case fate.Rule == retention.RuleSize:
		return units.FormatBytes(followingBytes) + " follow it, growing at " + byteRate(r.Flow.Peak.Bytes)
	case ageSeconds < 0:
		return "its newest timestamp is " + units.FormatSeconds(-ageSeconds) + " in the future"
	}
	return "its newest record is " + units.FormatSeconds(ageSeconds) + " old"
}

func segmentWaits(r *scene.Replica, fate forecast.Fate, isDue bool) string {
	switch {
	case r.IsStuck && isDue:
		return "; it is stuck: the broker has left it through several checks"
	case fate.Blocked:
		return "; it waits for an earlier segment"
	case fate.Seconds > 0 || isDue:
		return ""
	case r.Owner.Settings.Tiered():
		return "; it waits for its upload"
	}
	return fmt.Sprintf("; it waits for the high watermark, which is at %d", r.Log.HighWatermark)
}
