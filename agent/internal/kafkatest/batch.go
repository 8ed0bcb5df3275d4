package kafkatest

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Positions in a v2 batch.
const (
	lengthAt     = 8
	lengthEnd    = 12
	checksumAt   = 17
	attributesAt = 21
)

// Record is a record to produce, or one that was consumed.
type Record struct {
	Offset int64 // set by Consume
	Key    []byte
	Value  []byte
	Time   time.Time // zero means now; time.UnixMilli(-1) means no timestamp
}

// SizedRecord returns a record that takes exactly batchBytes in a segment when
// it is alone in its batch. It panics at a size that no record has: below 68,
// and 126 and 8255, where the record's length gains a byte.
func SizedRecord(batchBytes int, at time.Time) Record {
	const leastOverhead, mostOverhead = 68, 80
	// Lengths are varints, so some sizes cannot be had from the value alone.
	for _, key := range [][]byte{nil, []byte("k")} {
		for size := max(batchBytes-mostOverhead, 0); size <= batchBytes-leastOverhead; size++ {
			if record := (Record{Key: key, Value: make([]byte, size), Time: at}); len(encodeBatch([]Record{record})) == batchBytes {
				return record
			}
		}
	}
	panic(fmt.Sprintf("kafkatest: no record makes a batch of %d bytes", batchBytes))
}

// encodeBatch builds an uncompressed batch, which a broker stores as it is.
func encodeBatch(records []Record) []byte {
	now := time.Now()
	batch := kmsg.RecordBatch{
		Magic: 2, NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
		PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, MaxTimestamp: -1,
	}
	for i, record := range records {
		timestampMs := now.UnixMilli()
		if !record.Time.IsZero() {
			timestampMs = record.Time.UnixMilli()
		}
		if i == 0 {
			batch.FirstTimestamp = timestampMs
		}
		batch.MaxTimestamp = max(batch.MaxTimestamp, timestampMs)
		encoded := kmsg.Record{
			OffsetDelta: int32(i), TimestampDelta64: timestampMs - batch.FirstTimestamp, Key: record.Key, Value: record.Value,
		}
		// While the length is 0, it takes one byte, which it does not count.
		encoded.Length = int32(len(encoded.AppendTo(nil)) - 1)
		batch.Records = encoded.AppendTo(batch.Records)
	}
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[lengthAt:], uint32(len(raw)-lengthEnd))
	binary.BigEndian.PutUint32(raw[checksumAt:], crc32.Checksum(raw[attributesAt:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}
