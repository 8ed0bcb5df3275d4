package segment

import (
	"encoding/binary"
	"errors"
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
type HeaderReader struct {
	log       io.ReaderAt
	sizeBytes int64
	// window holds the bytes from windowAt on, so that small batches share a read.
	window   []byte
	windowAt int64
}

// NewHeaderReader reads the first sizeBytes of log.
func NewHeaderReader(log io.ReaderAt, sizeBytes int64) *HeaderReader {
	return &HeaderReader{log: log, sizeBytes: sizeBytes}
}

// At returns the header of the batch that starts at position. The error is
// [io.EOF] where no whole batch follows: at the end, at a half-written batch,
// and at the zeros of a preallocated file.
func (r *HeaderReader) At(position int64) (Header, error) {
	data, err := r.peek(position)
	if err != nil {
		return Header{}, err
	}
	if len(data) <= magicAt {
		return Header{}, io.EOF
	}
	length, magic := int32At(data, 8), int(data[magicAt])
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
	header := decodeHeader(data, magic)
	header.SizeBytes = prefixBytes + length
	if offset := int64At(data, 0); offset < 0 || header.LastOffset < offset {
		return Header{}, &CorruptError{position, fmt.Sprintf("offsets %d to %d are impossible", offset, header.LastOffset)}
	}
	return header, nil
}

// peek returns a header's worth of bytes, or fewer at the end of the file.
func (r *HeaderReader) peek(position int64) ([]byte, error) {
	if position < 0 || position >= r.sizeBytes {
		return nil, io.EOF
	}
	wantBytes := min(v2HeaderBytes, r.sizeBytes-position)
	if position < r.windowAt || position+wantBytes > r.windowAt+int64(len(r.window)) {
		if r.window == nil {
			r.window = make([]byte, min(windowBytes, r.sizeBytes))
		}
		buffer := r.window[:min(windowBytes, r.sizeBytes-position)]
		count, err := r.log.ReadAt(buffer, position)
		r.window, r.windowAt = buffer[:count], position
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return r.window[position-r.windowAt:], nil
}

func decodeHeader(data []byte, magic int) Header {
	offset := int64At(data, 0)
	if magic == 2 {
		return Header{
			BaseOffset:     offset,
			LastOffset:     offset + int32At(data, 23),
			MaxTimestampMs: int64At(data, 35),
			CRC:            binary.BigEndian.Uint32(data[17:]),
			Control:        data[22]&controlBit != 0,
			Empty:          int32At(data, 57) == 0,
		}
	}
	header := Header{BaseOffset: offset, LastOffset: offset, MaxTimestampMs: NoTimestamp, CRC: binary.BigEndian.Uint32(data[12:])}
	if data[17]&codecMask != 0 {
		header.BaseOffset = -1
	}
	if magic == 1 {
		header.MaxTimestampMs = int64At(data, 18)
	}
	return header
}

func int32At(data []byte, at int) int64 { return int64(int32(binary.BigEndian.Uint32(data[at:]))) }
func int64At(data []byte, at int) int64 { return int64(binary.BigEndian.Uint64(data[at:])) }
