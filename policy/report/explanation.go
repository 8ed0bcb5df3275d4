package report

import (
	"fmt"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Question asks for the segments of one topic.
type Question struct {
	Topic string
	// Partition is unknown to ask for all. A Topic such as "orders-3" that
	// names no topic is read as a partition.
	Partition units.Quantity[int64]
	// Set previews topic settings, each as "key=value".
	Set []string
	// MaxPartitions, unless 0, limits the answer to the lowest partitions.
	MaxPartitions int
}

// Explanation is the body of `retaind explain -o json` and of /api/v1/explain.
type Explanation struct {
	At         time.Time              `json:"at"`
	Partitions []PartitionExplanation `json:"partitions"`
	// LocalPartitions are all of the topic's partitions that were read on this broker, asked for or not.
	LocalPartitions []int32 `json:"local_partitions"`
	// Unknown lists what could not be seen or had to be assumed.
	Unknown []string `json:"unknown"`
}

// PartitionExplanation is one replica, segment by segment.
type PartitionExplanation struct {
	model.TopicPartition
	LogDir string `json:"log_dir"`
	// Exact is false where no segment was seen. There are then none, and the offsets that would go are the most that can.
	Exact bool `json:"exact"`
	// FirstAgeSeconds is the age of the first record, where no segment was seen.
	FirstAgeSeconds units.Quantity[float64] `json:"first_age_seconds,omitzero"`
	// Settings are phrases such as "retention.bytes=2GiB, inherited from log.retention.bytes".
	Settings []string `json:"settings"`

	StartOffset          int64                   `json:"start_offset"`
	HighWatermark        int64                   `json:"high_watermark"`
	EndOffset            int64                   `json:"end_offset"`
	Bytes                int64                   `json:"bytes"`
	InflowBytesPerSecond units.Quantity[float64] `json:"inflow_bytes_per_second"`
	// BaselineStartOffset is where the segments would start after the broker's
	// next check if there were no hold. What stays below it, a hold keeps.
	BaselineStartOffset int64 `json:"baseline_start_offset"`

	Readers  []Reader             `json:"readers"`
	Segments []SegmentExplanation `json:"segments"`
	// Preview compares with the settings in force. It is set only when the question previews settings.
	Preview  *Preview `json:"preview"`
	Warnings []string `json:"warnings"`
}

// SegmentExplanation says when a segment goes and why.
type SegmentExplanation struct {
	BaseOffset int64 `json:"base_offset"`
	// EndOffset is exclusive.
	EndOffset          int64 `json:"end_offset"`
	Bytes              int64 `json:"bytes"`
	LargestTimestampMs int64 `json:"largest_timestamp_ms"`
	Active             bool  `json:"active"`
	// DeletableNow is true when the broker's next check takes the segment.
	DeletableNow bool `json:"deletable_now"`
	// DeletableInSeconds is the earliest it can go at the present inflow, and Rule what takes it then.
	DeletableInSeconds units.Quantity[float64] `json:"deletable_in_seconds"`
	Rule               retention.DeletionRule  `json:"rule"`
	Reason             string                  `json:"reason"`
}

// Preview is what previewed settings would delete at once, beyond what goes anyway.
type Preview struct {
	Segments int   `json:"segments"`
	Bytes    int64 `json:"bytes"`
	// KeptFrom takes their place where no segment was seen: no offset from it on would go.
	KeptFrom units.Quantity[int64] `json:"kept_from_offset,omitzero"`
	// Losses are the ranges that readers would lose.
	Losses []model.PreviewLoss `json:"losses"`
}

// BoundedSummary is what the admin API tells of the partition.
func (p PartitionExplanation) BoundedSummary() string {
	size := units.FormatBytes(p.Bytes)
	if p.Bytes == 0 && p.EndOffset > p.StartOffset {
		size = "size unknown"
	}
	text := fmt.Sprintf("%s, inflow %s; log start %d, high watermark %d", size, FormatInflow(p.InflowBytesPerSecond), p.StartOffset, p.HighWatermark)
	if seconds, isKnown := p.FirstAgeSeconds.Get(); isKnown {
		text += "; the first record is " + units.FormatSeconds(seconds) + " old"
	}
	if p.BaselineStartOffset > p.StartOffset {
		text += "; without its hold, at most " + units.CountedOffsets(p.StartOffset, p.BaselineStartOffset) + " would go"
	}
	return text
}
