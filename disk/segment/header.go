package segment

import (
	"encoding/binary"
	"fmt"
	"io"
)

// NoTimestamp stands where a batch has none, as in format v0.
const NoTimestamp = -1

const (
	prefixBytes   = 12 // the offset and the length, which every format starts with
	magicAt       = 16
	v2HeaderBytes = 61
	windowBytes   = 4096

	codecMask  = 0x07
	controlBit = 0x20
)

// leastLength is the smallest valid length field of each format.
var leastLength = [...]int64{14, 22, v2HeaderBytes - prefixBytes}

// Header describes a v2 batch, or a v0 or v1 message, without its records.
type Header struct {
	// BaseOffset is -1 for a compressed v0 or v1 message, which keeps it in the payload.
	BaseOffset int64
	LastOffset int64
	// SizeBytes includes the header.
	SizeBytes      int64
	MaxTimestampMs int64
	CRC            uint32
	// Control marks a batch that consumers never see, such as a transaction marker.
	Control bool
	// Empty marks a batch whose records compaction has all removed.
	Empty bool
}

// CorruptError reports bytes that cannot be the start of a batch.
type CorruptError struct {
	Position int64
	Reason   string
}

func (e *CorruptError) Error() string {
	return fmt.Sprintf("no valid batch at byte %d: %s", e.Position, e.Reason)
}

// HeaderReader reads the batch headers of a .log file. It checks no checksums.
type HeaderReader struct{ window }

// NewHeaderReader reads the first sizeBytes of log.
func NewHeaderReader(log io.ReaderAt, sizeBytes int64) *HeaderReader {
	return &HeaderReader{window{log: log, sizeBytes: sizeBytes, aheadBytes: windowBytes}}
}

// Reset turns to another file, or to the same as it is now, and keeps the buffer.
func (r *HeaderReader) Reset(log io.ReaderAt, sizeBytes int64) {
	r.window = window{log: log, sizeBytes: sizeBytes, aheadBytes: windowBytes, data: r.data[:0]}
}

// Limit has the reader take the file to end at sizeBytes, and keeps what it has read.
func (r *HeaderReader) Limit(sizeBytes int64) { r.sizeBytes = sizeBytes }

// At returns the header of the batch that starts at position. The error is
// [io.EOF] where no whole batch follows: at the end, at a half-written batch,
// and at the zeros of a preallocated file.
func (r *HeaderReader) At(position int64) (Header, error) {
	if position < 0 || position >= r.sizeBytes {
		return Header{}, io.EOF
	}
	data, err := r.peek(position, min(v2HeaderBytes, r.sizeBytes-position))
	if err != nil {
		return Header{}, err
	}
	if len(data) <= magicAt {
		return Header{}, io.EOF
	}
	length, magic := int32At(data, lengthAt), int(data[magicAt])
	switch {
	case length == 0:
		return Header{}, io.EOF
	case magic >= len(leastLength):
		return Header{}, &CorruptError{position, fmt.Sprintf("format %d is unknown", magic)}
	case length < leastLength[magic]:
		return Header{}, &CorruptError{position, fmt.Sprintf("length %d is too small", length)}
	case prefixBytes+length > r.sizeBytes-position, int64(len(data)) < prefixBytes+leastLength[magic]:
		return Header{}, io.EOF
	}
	header := Entry(data).Header()
	if offset := int64At(data, 0); offset < 0 || header.LastOffset < offset {
		return Header{}, &CorruptError{position, fmt.Sprintf("offsets %d to %d are impossible", offset, header.LastOffset)}
	}
	return header, nil
}

// Find walks from position to the first batch that reaches offset.
func (r *HeaderReader) Find(position, offset int64) (int64, Header, error) {
	for {
		header, err := r.At(position)
		if err != nil || header.LastOffset >= offset {
			return position, header, err
		}
		position += header.SizeBytes
	}
}

func int32At(data []byte, at int) int64 { return int64(int32(binary.BigEndian.Uint32(data[at:]))) }
func int64At(data []byte, at int) int64 { return int64(binary.BigEndian.Uint64(data[at:])) }
