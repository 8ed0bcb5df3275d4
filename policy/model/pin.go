package model

import (
	"fmt"
	"time"

	"github.com/retaind/retaind/policy/retention"
)

// Pin is a reader set by an operator. It holds its topic whatever its margin.
type Pin struct {
	// Name tells a topic's pins apart.
	Name    string    `json:"name"`
	Topic   string    `json:"topic"`
	TopicID string    `json:"topic_id"`
	Who     string    `json:"who"`
	Reason  string    `json:"reason"`
	At      time.Time `json:"at"`
	Until   time.Time `json:"until"`
	// From holds the offsets by partition. With Earliest, partitions added later are pinned too.
	From     map[int32]int64 `json:"from"`
	Earliest bool            `json:"earliest"`
	// MaxTimeMs and MaxPartitionBytes are the pin's ceilings, -1 for none.
	MaxTimeMs         int64 `json:"max_time_ms"`
	MaxPartitionBytes int64 `json:"max_partition_bytes"`
	// UntilGroup ends the pin once that group has needed it, has moved from GroupFrom and is clear of the baseline.
	UntilGroup string          `json:"until_group"`
	GroupFrom  map[int32]int64 `json:"-"`
}

// Freeze stops every agent's writes to a topic, or to all if Topic is empty. An Outside one still lets them undo their own.
type Freeze struct {
	Topic  string    `json:"topic"`
	Who    string    `json:"who"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	// Outside is true when an agent froze the topic after somebody else's change.
	Outside bool `json:"outside"`
}

// Covers reports whether the freeze stops writes to topic.
func (f Freeze) Covers(topic string) bool { return f.Topic == "" || f.Topic == topic }

// ReaderName is the pin's name among readers.
func (p Pin) ReaderName() string { return "pin:" + p.Name }

// ID changes when the pin is set again.
func (p Pin) ID() string { return fmt.Sprintf("%s@%d", p.Name, p.At.UnixMilli()) }

// CeilingOf returns -1 for none.
func (p Pin) CeilingOf(key string) int64 {
	if key == retention.KeyBytes {
		return p.MaxPartitionBytes
	}
	return p.MaxTimeMs
}
