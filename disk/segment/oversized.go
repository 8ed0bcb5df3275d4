package segment

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
)

const (
	// outlineKeyBytes and outlineHeaderBytes bound what is kept of a record that is over the limit.
	outlineKeyBytes    = 1 << 10
	outlineHeaderBytes = 16 << 10
	// recordHeadBytes holds the attributes, the timestamp, the offset and the key's length.
	recordHeadBytes = 1 + binary.MaxVarintLen64 + 2*binary.MaxVarintLen32
)

// NextOrOutline is Next for a v2 batch whose records may be of any size. Of a
// record over the limit, compressed or not, it returns only an outline, and never
// holds the rest: the offset, the first KiB of the key, and the headers if they
// are short. oversizedBytes is then the record's size, and otherwise 0.
func (r *RecordReader) NextOrOutline() (record *Record, oversizedBytes int) {
	if r.err != nil {
		return nil, 0
	}
	length, lengthBytes := binary.Varint(r.peek(binary.MaxVarintLen32))
	if r.left == 0 || lengthBytes <= 0 || length <= int64(r.limitBytes) || length > math.MaxInt32 {
		return r.Next(), 0
	}
	r.unread = r.unread[lengthBytes:]
	if !r.outline(int(length)) {
		return r.fail(errors.New("its fields do not add up to its length")), 0
	}
	r.left--
	return &r.record, int(length)
}

func (r *RecordReader) outline(leftBytes int) bool {
	pass := func(count int) bool {
		leftBytes -= count
		return leftBytes >= 0 && r.discard(count)
	}
	head := fields{data: r.peek(recordHeadBytes + outlineKeyBytes), at: 1}
	if len(head.data) == 0 {
		return false
	}
	head.varlong()
	r.record = Record{Offset: int64At(r.batch, 0) + head.varint(), TimestampMs: NoTimestamp}
	keyBytes := int(max(head.varint(), 0))
	r.record.Key = bytes.Clone(head.data[head.at:min(head.at+min(keyBytes, outlineKeyBytes), len(head.data))])
	if head.bad || !pass(head.at) || !pass(keyBytes) {
		return false
	}

	value := fields{data: r.peek(binary.MaxVarintLen32)}
	valueBytes := int(max(value.varint(), 0))
	if value.bad || !pass(value.at) || !pass(valueBytes) {
		return false
	}
	if leftBytes <= outlineHeaderBytes {
		headers := fields{data: bytes.Clone(r.peek(leftBytes))}
		if !headers.passHeaders() {
			return false
		}
		r.record.headers = headers.data
	}
	return pass(leftBytes)
}

// peek returns the next wantBytes, or fewer at the end of the batch or after an error.
func (r *RecordReader) peek(wantBytes int) []byte {
	if len(r.unread) < wantBytes && !r.fill(wantBytes) {
		return nil
	}
	return r.unread[:min(wantBytes, len(r.unread))]
}

func (r *RecordReader) discard(count int) bool {
	for count > 0 {
		passed := len(r.peek(min(count, leastRecordWindowBytes)))
		if passed == 0 {
			return false
		}
		r.unread, count = r.unread[passed:], count-passed
	}
	return true
}
