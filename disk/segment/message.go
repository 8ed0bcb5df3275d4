package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Positions in a v0 or v1 message.
const (
	messageFlagsAt     = 17
	messageTimestampAt = 18
)

// messageState is what a [RecordReader] keeps while it reads a v0 or v1 entry.
type messageState struct {
	// outer is nil while the reader is on a v2 batch.
	outer, current Entry
	// offsetShift turns v1's relative inner offsets into absolute ones.
	offsetShift int64
	index       int
}

// ResetEntry is Reset for an entry of any format.
func (r *RecordReader) ResetEntry(entry Entry, limitBytes int) {
	if batch, ok := entry.Batch(); ok {
		r.Reset(batch, limitBytes)
		return
	}
	r.openMessages(entry, limitBytes)
	wrapperOffset := int64At(entry, 0)
	if entry.Codec() == CodecNone || entry.Format() == 0 || wrapperOffset == 0 {
		return
	}
	// The offsets count back from the last one. Decompressing twice keeps memory bounded.
	var lastOffset int64
	for record := r.Next(); record != nil; record = r.Next() {
		lastOffset = record.Offset
	}
	if r.err == nil && lastOffset > wrapperOffset {
		r.err = fmt.Errorf("its offset %d is below that of its last inner message, %d", wrapperOffset, lastOffset)
	}
	if r.err == nil {
		r.openMessages(entry, limitBytes)
		r.messages.offsetShift = wrapperOffset - lastOffset
	}
}

// Message returns the v0 or v1 message behind the record that Next returned
// last, which has a checksum of its own; nil in a v2 batch.
func (r *RecordReader) Message() Entry { return r.messages.current }

func (r *RecordReader) openMessages(entry Entry, limitBytes int) {
	r.messages = messageState{outer: entry}
	r.limitBytes, r.totalBytes = limitBytes, 0
	r.unread, r.source, r.err = entry, nil, nil
	if entry.Codec() == CodecNone {
		return
	}
	_, payload, ok := messageFields(entry)
	switch r.unread = nil; {
	case !ok || payload == nil:
		r.err = errors.New("it is compressed, but has no value of a possible length")
	case entry.Codec() == CodecZstd:
		r.err = fmt.Errorf("format v%d cannot hold zstd", entry.Format())
	case entry.Codec() == CodecLZ4 && entry.Format() == 0:
		r.decompressor.mended = mendLZ4Header(append(r.decompressor.mended[:0], payload...))
		payload = r.decompressor.mended
		fallthrough
	default:
		r.source, r.err = r.decompressor.open(entry.Codec(), payload, limitBytes)
	}
}

func (r *RecordReader) nextMessage() *Record {
	state := &r.messages
	if !r.has(prefixBytes) {
		if len(r.unread) == 0 && state.index > 0 {
			return nil
		}
		return r.fail(errors.New("the entry ends before it"))
	}
	length := int32At(r.unread, lengthAt)
	if length < leastLength[state.outer.Format()] {
		return r.fail(fmt.Errorf("length %d is too small", length))
	}
	if state.outer.Codec() != CodecNone && length > int64(r.limitBytes) {
		return r.fail(fmt.Errorf("%w: it decompresses to %d bytes, and the limit is %d", ErrTooLarge, length, r.limitBytes))
	}
	end := prefixBytes + int(length)
	if !r.has(end) {
		return r.fail(errors.New("the entry ends inside it"))
	}
	message := Entry(r.unread[:end])
	if message.Format() != state.outer.Format() || message.Codec() != CodecNone {
		return r.fail(errors.New("it is compressed again, or not in its wrapper's format"))
	}
	key, value, ok := messageFields(message)
	if !ok {
		return r.fail(errors.New("its fields do not add up to its length"))
	}
	r.record = Record{Offset: int64At(message, 0) + state.offsetShift, TimestampMs: NoTimestamp, Key: key, Value: value}
	if state.outer.LogAppendTime() {
		r.record.TimestampMs = int64At(state.outer, messageTimestampAt)
	} else if message.Format() == 1 {
		r.record.TimestampMs = int64At(message, messageTimestampAt)
	}
	r.unread, state.current = r.unread[end:], message
	state.index++
	return &r.record
}

func messageFields(message Entry) (key, value []byte, ok bool) {
	fields := kbin.Reader{Src: message[messageTimestampAt+8*message.Format():]}
	field := func() []byte {
		if length := fields.Int32(); length != -1 {
			return fields.Span(int(length))
		}
		return nil
	}
	key, value = field(), field()
	return key, value, fields.Ok() && len(fields.Src) == 0
}

// mendLZ4Header puts the standard check byte in the frame. In format v0 Kafka
// hashes the frame's magic too, and no longer checks the result.
func mendLZ4Header(frame []byte) []byte {
	const descriptorAt, contentSizeBit = len(lz4Magic), 0x08
	checkAt := descriptorAt + 2
	if len(frame) > descriptorAt && frame[descriptorAt]&contentSizeBit != 0 {
		checkAt += 8
	}
	if len(frame) > checkAt {
		frame[checkAt] = byte(shortXXH32(frame[descriptorAt:checkAt]) >> 8)
	}
	return frame
}

// shortXXH32 is xxHash32 with seed 0, for fewer than 16 bytes.
func shortXXH32(data []byte) uint32 {
	const prime1, prime2, prime3, prime4, prime5 = 2654435761, 2246822519, 3266489917, 668265263, 374761393
	hash := prime5 + uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		hash = bits.RotateLeft32(hash+binary.LittleEndian.Uint32(data)*prime3, 17) * prime4
	}
	for _, b := range data {
		hash = bits.RotateLeft32(hash+uint32(b)*prime5, 11) * prime1
	}
	hash = (hash ^ hash>>15) * prime2
	hash = (hash ^ hash>>13) * prime3
	return hash ^ hash>>16
}
