package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// BatchHeaderBytes is the size of a v2 batch with no records.
const BatchHeaderBytes = v2HeaderBytes

// Positions in a v2 batch.
const (
	lengthAt          = 8
	leaderEpochAt     = 12
	crcAt             = 17
	attributesAt      = 21
	flagsAt           = 22 // the low byte of the attributes, which has every bit in use
	lastOffsetDeltaAt = 23
	baseTimestampAt   = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	producerEpochAt   = 51
	baseSequenceAt    = 53
	recordCountAt     = 57
)

const (
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	deleteHorizonBit = 0x40
)

var (
	// ErrOldFormat matches the error for a v0 or v1 message where a v2 batch is needed.
	ErrOldFormat = errors.New("only format v2 is supported")
	// ErrTooLarge matches the error for a size past the limit that the caller set.
	ErrTooLarge = errors.New("too large")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is the bytes of one whole v2 batch, as [ParseBatch] returns them.
type Batch []byte

// ParseBatch returns the batch at the start of data, without copying it. It
// checks the frame and the checksum; a [RecordReader] checks the records.
func ParseBatch(data []byte) (Batch, error) {
	if len(data) > magicAt && data[magicAt] < 2 {
		return nil, fmt.Errorf("format v%d: %w", data[magicAt], ErrOldFormat)
	}
	if len(data) < v2HeaderBytes {
		return nil, fmt.Errorf("%d bytes are too few for a batch", len(data))
	}
	length := int32At(data, lengthAt)
	switch {
	case data[magicAt] != 2:
		return nil, fmt.Errorf("format %d is unknown", data[magicAt])
	case length < leastLength[2]:
		return nil, fmt.Errorf("length %d is too small", length)
	case length > int64(len(data)-prefixBytes):
		return nil, fmt.Errorf("length %d is more than the %d bytes that follow", length, len(data)-prefixBytes)
	}
	batch := Batch(data[:prefixBytes+length])
	if stored, computed := binary.BigEndian.Uint32(batch[crcAt:]), batch.checksum(); stored != computed {
		return nil, fmt.Errorf("its checksum is %d, but its bytes give %d", stored, computed)
	}
	return batch, nil
}

func (b Batch) checksum() uint32 { return crc32.Checksum(b[attributesAt:], castagnoli) }

// Header returns the offsets, size and greatest timestamp.
func (b Batch) Header() Header { return Entry(b).Header() }

// Codec returns how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b[flagsAt] & codecMask) }

// RecordCount returns the number of records that the header announces.
func (b Batch) RecordCount() int { return int(int32At(b, recordCountAt)) }

// LogAppendTime reports whether the broker's time stands for every record's.
func (b Batch) LogAppendTime() bool { return b[flagsAt]&logAppendTimeBit != 0 }

// Transactional reports whether the batch is part of a transaction.
func (b Batch) Transactional() bool { return b[flagsAt]&transactionalBit != 0 }

// DeleteHorizonMs returns the time from which compaction may drop the batch's
// tombstones, if it has set one.
func (b Batch) DeleteHorizonMs() (int64, bool) {
	return int64At(b, baseTimestampAt), b[flagsAt]&deleteHorizonBit != 0
}

// LeaderEpoch returns the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() int32 { return int32(int32At(b, leaderEpochAt)) }

// Producer identifies a batch among those of an idempotent producer.
type Producer struct {
	// ID is negative if the producer is not idempotent.
	ID           int64
	Epoch        int16
	BaseSequence int32
}

// Producer returns who wrote the batch.
func (b Batch) Producer() Producer {
	return Producer{
		ID:           int64At(b, producerIDAt),
		Epoch:        int16(binary.BigEndian.Uint16(b[producerEpochAt:])),
		BaseSequence: int32(int32At(b, baseSequenceAt)),
	}
}

// Place sets the two fields that a broker assigns. The checksum covers neither.
func (b Batch) Place(baseOffset int64, leaderEpoch int32) {
	putInt64(b, 0, baseOffset)
	putInt32(b, leaderEpochAt, int64(leaderEpoch))
}

// SetMaxTimestamp sets the greatest timestamp and its type, and renews the
// checksum if either has changed.
func (b Batch) SetMaxTimestamp(timestampMs int64, logAppendTime bool) {
	if int64At(b, maxTimestampAt) == timestampMs && b.LogAppendTime() == logAppendTime {
		return
	}
	b[flagsAt] &^= logAppendTimeBit
	if logAppendTime {
		b[flagsAt] |= logAppendTimeBit
	}
	putInt64(b, maxTimestampAt, timestampMs)
	putInt32(b, crcAt, int64(b.checksum()))
}

func putInt32(data []byte, at int, value int64) { binary.BigEndian.PutUint32(data[at:], uint32(value)) }
func putInt64(data []byte, at int, value int64) { binary.BigEndian.PutUint64(data[at:], uint64(value)) }
