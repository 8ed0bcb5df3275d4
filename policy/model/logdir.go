package model

import (
	"cmp"
	"strconv"
	"time"

	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// TopicPartition names a partition.
type TopicPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// String returns the name of the partition's directory.
func (tp TopicPartition) String() string {
	return tp.Topic + "-" + strconv.Itoa(int(tp.Partition))
}

// LogDir is what one scan found in one of the broker's log directories.
type LogDir struct {
	Path string
	// Problem says why the directory could not be read. Only Path is set with it.
	Problem    string
	Filesystem Filesystem
	Replicas   []Replica
	Extras     []Extra
	// CleanedAtMs is when the log cleaner last wrote its checkpoint, and unknown without one that can be read.
	CleanedAtMs units.Quantity[int64]
	// CheckpointedAtMs is when the high watermarks were last written, as they are every few seconds while the broker runs.
	CheckpointedAtMs units.Quantity[int64]
	// Warnings name what was passed over, such as a malformed checkpoint file.
	Warnings []string
}

// Filesystem is the capacity behind a log directory.
type Filesystem struct {
	// ID is the same for directories that share their free space.
	ID        string
	UsedBytes units.Quantity[int64]
	// FreeBytes is what the broker may still write, without blocks reserved for root.
	FreeBytes units.Quantity[int64]
}

// Replica is one partition directory.
type Replica struct {
	TopicPartition
	// FutureName is the directory's name while the replica is Future.
	FutureName string
	// TopicID is from partition.metadata, and empty where there is none.
	TopicID string
	// Future marks the copy being made by a move between log directories.
	Future bool
	// HasTierState is true if the directory has a file in which Confluent Server tracks its uploads.
	HasTierState bool
	// Problem says why the segments could not be read.
	Problem string
	// Segments are oldest first; the last is the active one. Scans share the
	// slice, so nobody may change it.
	Segments []retention.Segment
	// EndOffset follows the last whole batch.
	EndOffset int64
	// ActiveFirstTimestampMs is that of the active segment's first batch, from which segment.ms counts.
	ActiveFirstTimestampMs units.Quantity[int64]

	CheckpointedStartOffset   units.Quantity[int64]
	CheckpointedHighWatermark units.Quantity[int64]
	// CleanedOffset is the first that is not compacted, and unknown if the cleaner has never finished with the replica.
	CleanedOffset units.Quantity[int64]
	// CleaningAtMs is the last write to compaction's unfinished output, or 0 with none.
	CleaningAtMs int64
	// OldestTransaction is the oldest that was open when the last segment closed, or nil.
	OldestTransaction *Transaction

	// DeletedBytes is the disk space of .deleted files, which the broker is about to unlink.
	DeletedBytes int64
	// OtherBytes is the disk space of indexes, snapshots and the like, which retention.bytes ignores.
	OtherBytes int64

	// BackDated are some records that are stamped well before an earlier one, in the order of their offsets. They are looked for only under a deadline.
	BackDated []Stamp
	// Places locate the offsets that the scan was asked about.
	Places []Place
	// Warnings name oddities that change what the broker does, such as a zero-padded time index.
	Warnings []string
}

// DirName returns the name of the replica's directory.
func (r *Replica) DirName() string { return cmp.Or(r.FutureName, r.String()) }

// Place says what a reader at Offset would read next.
type Place struct {
	Offset int64
	// NextOffset is the first offset from Offset on that lies in a batch of
	// records, past transaction markers and compacted gaps. With none left it
	// is the replica's EndOffset.
	NextOffset int64
	// NextTimestampMs is the greatest timestamp in that batch.
	NextTimestampMs units.Quantity[int64]
	// UnreadBytes is the size of that batch and all that follows it.
	UnreadBytes int64
}

// Extra is a directory in a log directory that is not a live replica.
type Extra struct {
	Name  string    `json:"name"`
	Kind  ExtraKind `json:"kind"`
	Bytes int64     `json:"bytes"`
}

// ExtraKind tells what an [Extra] is.
type ExtraKind string

// The kinds of [Extra].
const (
	ExtraDeleted    ExtraKind = "deleted"     // a removed replica that the broker is about to erase
	ExtraStray      ExtraKind = "stray"       // a replica the broker set aside; it gets no retention
	ExtraOrphan     ExtraKind = "orphan"      // a replica of a deleted or moved topic that the broker has not set aside
	ExtraFuture     ExtraKind = "future"      // a copy on its way from another log directory; its topic counts it too
	ExtraMetadata   ExtraKind = "metadata"    // the KRaft log
	ExtraIndexCache ExtraKind = "index_cache" // indexes of tiered segments
	ExtraForeign    ExtraKind = "foreign"     // not Kafka's; it stops the broker's next start
)

// Cleaner is the broker's log cleaner.
type Cleaner struct {
	// SwitchedOffBy is the setting that keeps it from running, if one does.
	SwitchedOffBy string
	// Backoff is log.cleaner.backoff.ms.
	Backoff time.Duration
}

// Transaction is one that has neither been committed nor aborted.
type Transaction struct {
	ProducerID, FirstOffset int64
}

// AddTierState marks each of topics that has a .tierstate file in one of dirs.
func AddTierState(topics map[string]Topic, dirs []LogDir) {
	for _, dir := range dirs {
		for index := range dir.Replicas {
			replica := &dir.Replicas[index]
			if !replica.HasTierState {
				continue
			}
			if topic, ok := topics[replica.Topic]; ok && SameTopic(topic.ID, replica.TopicID) {
				topic.Settings.VendorTiering = max(topic.Settings.VendorTiering, retention.VendorTieringStateFile)
				topics[replica.Topic] = topic
			}
		}
	}
}
