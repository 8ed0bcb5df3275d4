package savings

import (
	"math"
	"slices"

	"github.com/retaind/retaind/policy/bounds"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Cuts are look-ups by time, at about the age of a suggestion, in partitions whose segments are not seen.
type Cuts map[model.TopicPartition]bounds.Mark

// measure finds what the suggestion would delete now and the baseline would not. A partition's replicas are taken to be alike.
func (t *Topic) measure(cuts Cuts) {
	baseline := t.Baseline.Limits()
	suggested := retention.Limits{Ms: t.Suggested.Milliseconds(), Bytes: baseline.Bytes}
	for partition, timeline := range t.Timelines {
		key := model.TopicPartition{Topic: t.Name, Partition: partition.ID}
		if timeline == nil || timeline.SizeBytes().IsUnknown() {
			t.UnsizedPartitions++
			continue
		}
		t.IsEstimate = t.IsEstimate || !timeline.IsExact()
		bytes := max(0, takenBytes(timeline, suggested, cuts[key])-takenBytes(timeline, baseline, cuts[key]))
		brokers := partition.Replicas
		if len(brokers) == 0 {
			brokers = []int32{int32(t.Scene.Self())}
		}
		for _, id := range brokers {
			t.Disks = report.AddDiskSavings(t.Disks, report.DiskSaving{BrokerID: id, Path: t.diskOf(id, key), Bytes: bytes})
		}
		if seconds := t.openSeconds(timeline); seconds > t.Suggested.Seconds()/2 {
			t.SegmentSeconds = max(t.SegmentSeconds, seconds)
		}
	}
}

// openSeconds is for how long a segment takes records.
func (t *Topic) openSeconds(timeline scene.Timeline) float64 {
	rollSeconds := float64(t.Settings.SegmentMs) / 1000
	if bytesPerSecond := timeline.Inflow().Steady.Bytes; bytesPerSecond > 0 {
		return min(float64(t.Settings.SegmentBytes)/bytesPerSecond, rollSeconds)
	}
	// A topic that is idle just now may still have a long segment open.
	if replica, isExact := timeline.(*scene.Replica); isExact {
		newestMs := replica.Segments[len(replica.Segments)-1].LargestTimestampMs
		if units.SecondsBetween(replica.ActiveFirstTimestampMs.Or(newestMs), newestMs) > t.Suggested.Seconds()/2 {
			return rollSeconds
		}
	}
	return 0
}

func takenBytes(timeline scene.Timeline, limits retention.Limits, cut bounds.Mark) int64 {
	switch timeline := timeline.(type) {
	case *scene.Replica:
		return retention.SumBytes(timeline.TakenBy(retention.DiskLimits(limits)))
	case *scene.Bounded:
		return estimateTakenBytes(timeline, limits, cut)
	}
	return 0
}

// estimateTakenBytes takes records to be of the mean size, and segments to be as the mean inflow fills them.
func estimateTakenBytes(log *scene.Bounded, limits retention.Limits, cut bounds.Mark) int64 {
	sizeBytes, settings := float64(log.SizeBytes().Or(0)), &log.Owner.Settings
	if log.EndOffset <= log.StartOffset || log.SpanSeconds() == 0 {
		return 0
	}
	share := 0.0
	if limits.Ms >= 0 {
		share = (offsetAt(log, cut, log.Owner.Scene.NowMs-limits.Ms) - float64(log.StartOffset)) / float64(log.EndOffset-log.StartOffset)
	}
	if share >= 1 {
		return int64(sizeBytes) // the open segment goes too
	}
	dueBytes := max(0, share*sizeBytes)
	if limits.Bytes >= 0 {
		dueBytes = max(dueBytes, sizeBytes-float64(limits.Bytes))
	}
	segmentBytes := max(1, min(float64(settings.SegmentBytes), sizeBytes/log.SpanSeconds()*float64(settings.SegmentMs)/1000))
	return int64(math.Floor(math.Round(dueBytes)/segmentBytes) * segmentBytes)
}

// offsetAt is about the first offset that is not older than a time. It assumes an even pace between the nearest look-ups.
func offsetAt(log *scene.Bounded, cut bounds.Mark, timeMs int64) float64 {
	type point struct{ timeMs, offset int64 }
	before, after := point{0, log.StartOffset}, point{log.AtMs, log.EndOffset}
	for _, mark := range append(slices.Clip(log.Marks), cut) {
		for _, atMs := range []int64{mark.AskedMs, mark.TimestampMs.Or(mark.AskedMs)} {
			if before.timeMs < atMs && atMs <= timeMs {
				before = point{atMs, mark.Offset}
			} else if timeMs < atMs && atMs < after.timeMs {
				after = point{atMs, mark.Offset}
			}
		}
	}
	if before.timeMs == 0 {
		return float64(log.StartOffset)
	}
	elapsed := min(1, float64(timeMs-before.timeMs)/float64(max(1, after.timeMs-before.timeMs)))
	return float64(before.offset) + elapsed*float64(after.offset-before.offset)
}

// diskOf names a replica's filesystem as the report does, by its first log dir. It is empty if that is not known.
func (t *Topic) diskOf(brokerID int32, key model.TopicPartition) string {
	s := t.Scene
	if replica := t.Replicas[key.Partition]; replica != nil && model.AgentID(brokerID) == s.Self() {
		for index := range s.LogDirs {
			if dir := &s.LogDirs[index]; dir == replica.Dir || (dir.Filesystem.ID != "" && dir.Filesystem.ID == replica.Dir.Filesystem.ID) {
				return dir.Path
			}
		}
	}
	for _, disk := range s.RemoteDisks {
		if disk.Broker.ID != brokerID {
			continue
		}
		for _, dir := range disk.Broker.Dirs {
			if _, isThere := dir.SizeBytes[key]; isThere && slices.Contains(disk.Paths, dir.Path) {
				return disk.Path
			}
		}
	}
	return ""
}
