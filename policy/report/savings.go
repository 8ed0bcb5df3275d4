package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// Savings is the body of `retaind savings -o json` and of /api/v1/savings. Its lists are never null.
type Savings struct {
	At time.Time `json:"at"`
	// SavesBytes and Disks are the sums over Topics, which have the biggest saving first.
	SavesBytes    int64         `json:"saves_bytes"`
	SavesPerMonth *float64      `json:"saves_per_month,omitempty"`
	Disks         []DiskSaving  `json:"disks"`
	Topics        []TopicSaving `json:"topics"`
	// Notes say what the figures rest on, and Unknown what could not be seen this time.
	Notes   []string `json:"notes"`
	Unknown []string `json:"unknown"`
}

// SavingState sorts topics into three lists.
type SavingState string

// The states, in the order of an answer.
const (
	SavingShorter  SavingState = "shorter"   // it has a suggestion
	SavingKeep     SavingState = "keep"      // it should stay as it is, or too little is known
	SavingNoReader SavingState = "no_reader" // nobody is known to read it, so nothing is claimed
)

// TopicSaving compares what a topic keeps with what its readers have needed.
type TopicSaving struct {
	Topic string      `json:"topic"`
	State SavingState `json:"state"`
	// KeepsSeconds is as in [TopicReport], but without any hold.
	KeepsSeconds units.Quantity[float64] `json:"keeps_seconds"`
	// NeedsSeconds is the greatest age of an unread record that is remembered. It is unknown with no reader, or one that is lost or unknown.
	NeedsSeconds units.Quantity[float64] `json:"needs_seconds"`
	// WatchedSeconds is for how long a daemon saw that it had readers, and saw them all.
	WatchedSeconds   float64                 `json:"watched_seconds"`
	SuggestedSeconds units.Quantity[float64] `json:"suggested_seconds"`
	// Provisional is true under a week of watching, with no daemon, and while groups may be hidden.
	Provisional bool `json:"provisional"`
	// SavesBytes is what the suggestion would delete now, over all replicas of the partitions that are seen.
	SavesBytes     int64        `json:"saves_bytes"`
	SavesPerMonth  *float64     `json:"saves_per_month,omitempty"`
	Disks          []DiskSaving `json:"disks"`
	Partitions     int          `json:"partitions"`
	SeenPartitions int          `json:"seen_partitions"`
	// Reason explains the state, and Caveats qualify a suggestion.
	Reason  string   `json:"reason"`
	Caveats []string `json:"caveats"`
	// RuleYAML is an entry for the top of the config's rules list, or empty with no suggestion.
	RuleYAML string `json:"rule_yaml"`
}

// DiskSaving is what one disk gets back. Path is empty where only the broker is known.
type DiskSaving struct {
	BrokerID int32  `json:"broker_id"`
	Path     string `json:"path"`
	Bytes    int64  `json:"bytes"`
}

// AddDiskSavings adds to sums that are sorted by disk.
func AddDiskSavings(sums []DiskSaving, more ...DiskSaving) []DiskSaving {
	for _, disk := range more {
		index, isListed := slices.BinarySearchFunc(sums, disk, func(a, b DiskSaving) int {
			return cmp.Or(cmp.Compare(a.BrokerID, b.BrokerID), cmp.Compare(a.Path, b.Path))
		})
		if isListed {
			sums[index].Bytes += disk.Bytes
		} else if disk.Bytes > 0 {
			sums = slices.Insert(sums, index, disk)
		}
	}
	return sums
}

// CompareSavings is the order of an answer.
func CompareSavings(a, b TopicSaving) int {
	states := []SavingState{SavingShorter, SavingKeep, SavingNoReader}
	return cmp.Or(
		cmp.Compare(slices.Index(states, a.State), slices.Index(states, b.State)),
		cmp.Compare(b.SavesBytes, a.SavesBytes),
		cmp.Compare(a.Topic, b.Topic),
	)
}

// In returns the topics in one state.
func (s Savings) In(state SavingState) []TopicSaving {
	return only(s.Topics, func(topic TopicSaving) bool { return topic.State == state })
}

// IsProvisional is true if any suggestion is.
func (s Savings) IsProvisional() bool {
	return slices.ContainsFunc(s.Topics, func(topic TopicSaving) bool { return topic.State == SavingShorter && topic.Provisional })
}

// Priced returns the answer with money added.
func (s Savings) Priced(perGiBMonth float64) Savings {
	const bytesPerGiB = 1 << 30
	s.SavesPerMonth, s.Topics = new(perGiBMonth*float64(s.SavesBytes)/bytesPerGiB), slices.Clone(s.Topics)
	for index := range s.Topics {
		s.Topics[index].SavesPerMonth = new(perGiBMonth * float64(s.Topics[index].SavesBytes) / bytesPerGiB)
	}
	return s
}
