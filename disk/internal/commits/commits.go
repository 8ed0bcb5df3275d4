// Package commits decodes the offset commits in __consumer_offsets.
package commits

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	lastCommitType   = 1 // the higher types describe groups and their members
	lastValueVersion = 4
)

// ErrNotCommit matches the error for a record of another type.
var ErrNotCommit = errors.New("not an offset commit")

// Commit is a group's position in a partition.
type Commit struct {
	Group     string
	Topic     string
	Partition int32
	// Deleted marks a tombstone, which has none of the fields below.
	Deleted      bool
	Offset       int64
	CommitTimeMs int64
	// TopicID is zero unless the broker was 4.1 or later.
	TopicID [16]byte
}

// Decode reads a record's key and value. Control records are not for it, and
// a commit in a transactional batch counts only after its commit marker.
func Decode(key, value []byte) (Commit, error) {
	if len(key) < 2 {
		return Commit{}, errors.New("the key is too short to have a type")
	}
	if binary.BigEndian.Uint16(key) > lastCommitType {
		return Commit{}, ErrNotCommit
	}
	var decodedKey kmsg.OffsetCommitKey
	if err := decodedKey.ReadFrom(key); err != nil {
		return Commit{}, fmt.Errorf("the key of an offset commit: %w", err)
	}
	commit := Commit{Group: decodedKey.Group, Topic: decodedKey.Topic, Partition: decodedKey.Partition, Deleted: value == nil}
	if commit.Deleted {
		return commit, nil
	}
	if len(value) >= 2 && binary.BigEndian.Uint16(value) > lastValueVersion {
		return Commit{}, fmt.Errorf("the commit of group %q has version %d, which is unknown", commit.Group, binary.BigEndian.Uint16(value))
	}
	var decodedValue kmsg.OffsetCommitValue
	if err := decodedValue.ReadFrom(value); err != nil {
		return Commit{}, fmt.Errorf("the commit of group %q: %w", commit.Group, err)
	}
	commit.Offset, commit.CommitTimeMs, commit.TopicID = decodedValue.Offset, decodedValue.CommitTimestamp, decodedValue.TopicID
	return commit, nil
}
