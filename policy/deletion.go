package policy

import "encoding/json"

// DeletionRule is one of the three rules by which a broker deletes a segment.
type DeletionRule string

// The rules, in the order in which a broker applies them. In JSON no rule is null.
const (
	RuleNone     DeletionRule = ""
	RuleLogStart DeletionRule = "log_start"
	RuleSize     DeletionRule = "size"
	RuleTime     DeletionRule = "time"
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

// Retention holds the limits of a pass. A negative limit is off; both are off
// unless cleanup.policy includes delete.
type Retention struct {
	Ms    int64
	Bytes int64
}

// Deletable replays a broker's retention pass. It returns the rule that takes
// each of the leading segments; the others stay.
//
// Brokers before 3.0 apply the rules in another order, and may need a second
// pass to reach the same result.
func Deletable(log Log, retention Retention, nowMs int64) []DeletionRule {
	var taken []DeletionRule
	remainingBytes := log.sizeBytes()
	apply := func(rule DeletionRule, takes func(index int) bool) {
		for index := len(taken); index < len(log.Segments) && log.mayGo(index) && takes(index); index++ {
			taken = append(taken, rule)
			remainingBytes -= log.Segments[index].SizeBytes
		}
	}
	apply(RuleLogStart, log.belowStart)
	apply(RuleSize, func(index int) bool {
		return retention.Bytes >= 0 && remainingBytes-log.Segments[index].SizeBytes >= retention.Bytes
	})
	apply(RuleTime, func(index int) bool {
		return retention.Ms >= 0 && nowMs-log.Segments[index].LargestTimestampMs > retention.Ms
	})
	return taken
}

// mayGo holds the conditions that every rule shares.
func (l Log) mayGo(index int) bool {
	return l.HighWatermark >= l.endOf(index) && !l.isEmptyActive(index)
}

func (l Log) belowStart(index int) bool {
	return !l.isActive(index) && l.endOf(index) <= l.StartOffset
}

func (l Log) isActive(index int) bool { return index == len(l.Segments)-1 }

func (l Log) isEmptyActive(index int) bool {
	return l.isActive(index) && l.Segments[index].SizeBytes == 0
}

// endOf returns the offset that follows the segment.
func (l Log) endOf(index int) int64 {
	if l.isActive(index) {
		return l.EndOffset
	}
	return l.Segments[index+1].BaseOffset
}

func (l Log) sizeBytes() int64 { return sumBytes(l.Segments) }

func sumBytes(segments []Segment) (total int64) {
	for _, segment := range segments {
		total += segment.SizeBytes
	}
	return total
}
