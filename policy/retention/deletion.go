// Package retention is Kafka's deletion rule, and the settings that it goes by.
package retention

import "encoding/json"

// Segment is a segment as the broker's retention sees it.
type Segment struct {
	BaseOffset int64
	// SizeBytes counts the .log file only, without a preallocated tail.
	SizeBytes int64
	// LargestTimestampMs is the time the broker ages the segment by: its
	// greatest record timestamp, or ModifiedMs if no record has one.
	LargestTimestampMs int64
	// ModifiedMs is the .log file's modification time.
	ModifiedMs int64
}

// DeletionRule is a rule by which a broker deletes records.
type DeletionRule string

// The rules, in the order in which a broker applies them. In JSON no rule is null.
const (
	RuleNone     DeletionRule = ""
	RuleLogStart DeletionRule = "log_start"
	RuleSize     DeletionRule = "size"
	RuleTime     DeletionRule = "time"
	// RuleCompaction takes no segment. It is the cleaner's removal of tombstones.
	RuleCompaction DeletionRule = "compaction"
	// RuleDeadline is not the broker's. It is retaind's DeleteRecords for a rule's delete_by.
	RuleDeadline DeletionRule = "delete_by"
)

// MarshalJSON writes the rule's name, or null.
func (r DeletionRule) MarshalJSON() ([]byte, error) {
	if r == RuleNone {
		return []byte("null"), nil
	}
	return json.Marshal(string(r))
}

// Log is one replica as a retention pass sees it.
type Log struct {
	// Segments are oldest first; the last is the active one.
	Segments      []Segment
	StartOffset   int64
	HighWatermark int64
	EndOffset     int64
}

// Limits holds the limits of a pass. A negative limit is off; both are off
// unless cleanup.policy includes delete.
type Limits struct {
	Ms    int64
	Bytes int64
}

// Deletable replays a broker's retention pass. It returns the rule that takes
// each of the leading segments; the others stay.
//
// Brokers before 3.0 apply the rules in another order, and may need a second
// pass to reach the same result.
func Deletable(log Log, retention Limits, nowMs int64) []DeletionRule {
	var taken []DeletionRule
	remainingBytes := log.SizeBytes()
	apply := func(rule DeletionRule, takes func(index int) bool) {
		for index := len(taken); index < len(log.Segments) && log.MayGo(index) && takes(index); index++ {
			taken = append(taken, rule)
			remainingBytes -= log.Segments[index].SizeBytes
		}
	}
	apply(RuleLogStart, log.BelowStart)
	apply(RuleSize, func(index int) bool {
		return retention.Bytes >= 0 && remainingBytes-log.Segments[index].SizeBytes >= retention.Bytes
	})
	apply(RuleTime, func(index int) bool {
		return retention.Ms >= 0 && nowMs-log.Segments[index].LargestTimestampMs > retention.Ms
	})
	return taken
}

// MayGo holds the conditions that every rule shares.
func (l Log) MayGo(index int) bool {
	return l.HighWatermark >= l.EndOf(index) && !l.IsEmptyActive(index)
}

// BelowStart is true for a closed segment that lies wholly below the log start.
func (l Log) BelowStart(index int) bool {
	return !l.IsActive(index) && l.EndOf(index) <= l.StartOffset
}

// IsActive is true for the last segment.
func (l Log) IsActive(index int) bool { return index == len(l.Segments)-1 }

// IsEmptyActive is true for an active segment that nothing was written to.
func (l Log) IsEmptyActive(index int) bool {
	return l.IsActive(index) && l.Segments[index].SizeBytes == 0
}

// EndOf returns the offset that follows the segment.
func (l Log) EndOf(index int) int64 {
	if l.IsActive(index) {
		return l.EndOffset
	}
	return l.Segments[index+1].BaseOffset
}

// SizeBytes is what retention.bytes counts.
func (l Log) SizeBytes() int64 { return SumBytes(l.Segments) }

// SumBytes counts .log files only.
func SumBytes(segments []Segment) (total int64) {
	for _, segment := range segments {
		total += segment.SizeBytes
	}
	return total
}

// BytesPerOffset is the mean over the whole log.
func (l Log) BytesPerOffset() float64 {
	return float64(l.SizeBytes()) / float64(max(1, l.EndOffset-l.Segments[0].BaseOffset))
}

// Key is that of the limit behind the rule.
func (r DeletionRule) Key() string {
	switch r {
	case RuleSize:
		return KeyBytes
	case RuleCompaction:
		return keyTombstoneMs
	default:
		return KeyMs
	}
}
