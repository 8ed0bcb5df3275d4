package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

const (
	snapshotVersion     = 1
	snapshotCRCAt       = 2
	snapshotCountAt     = 6
	snapshotHeaderBytes = 10
)

// EmptySnapshotBytes is the size of a .snapshot file with no producer.
const EmptySnapshotBytes = snapshotHeaderBytes

// SnapshotEntry is a producer's batch in a .snapshot file. The fields are the
// file's own, in its order and sizes.
type SnapshotEntry struct {
	ProducerID       int64
	ProducerEpoch    int16
	LastSequence     int32
	LastOffset       int64
	OffsetDelta      int32
	TimestampMs      int64
	CoordinatorEpoch int32
	// TransactionOffset is where the open transaction starts, or -1.
	TransactionOffset int64
}

// FormatSnapshot returns the bytes of a .snapshot file.
func FormatSnapshot(entries []SnapshotEntry) []byte {
	data := make([]byte, snapshotHeaderBytes, snapshotHeaderBytes+binary.Size(entries))
	data, _ = binary.Append(data, binary.BigEndian, entries) // it fails only for types of no fixed size
	binary.BigEndian.PutUint16(data, snapshotVersion)
	putInt32(data, snapshotCountAt, int64(len(entries)))
	putInt32(data, snapshotCRCAt, int64(crc32.Checksum(data[snapshotCountAt:], castagnoli)))
	return data
}

// ParseSnapshot reads a .snapshot file.
func ParseSnapshot(data []byte) ([]SnapshotEntry, error) {
	if len(data) < snapshotHeaderBytes {
		return nil, fmt.Errorf("%d bytes are too few for a snapshot", len(data))
	}
	count := int32At(data, snapshotCountAt)
	switch version := binary.BigEndian.Uint16(data); {
	case version != snapshotVersion:
		return nil, fmt.Errorf("version %d is unknown", version)
	case binary.BigEndian.Uint32(data[snapshotCRCAt:]) != crc32.Checksum(data[snapshotCountAt:], castagnoli):
		return nil, errors.New("its checksum does not match")
	case count*int64(binary.Size(SnapshotEntry{})) != int64(len(data)-snapshotHeaderBytes):
		return nil, fmt.Errorf("its size does not fit %d entries", count)
	}
	entries := make([]SnapshotEntry, count)
	_, err := binary.Decode(data[snapshotHeaderBytes:], binary.BigEndian, entries)
	return entries, err
}
