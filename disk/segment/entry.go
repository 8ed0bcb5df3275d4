package segment

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
)

// Entry is the bytes of a v2 batch or of a v0 or v1 message, as
// [BatchReader.EntryAt] returns them: whole, but not yet checked.
type Entry []byte

// Format returns the magic byte: 0, 1 or 2.
func (e Entry) Format() int { return int(e[magicAt]) }

// Header returns the offsets, size and greatest timestamp.
func (e Entry) Header() Header {
	offset := int64At(e, 0)
	header := Header{BaseOffset: offset, LastOffset: offset, SizeBytes: prefixBytes + int32At(e, lengthAt), MaxTimestampMs: NoTimestamp}
	if e.Format() == 2 {
		header.LastOffset += int32At(e, lastOffsetDeltaAt)
		header.MaxTimestampMs, header.CRC = int64At(e, maxTimestampAt), binary.BigEndian.Uint32(e[crcAt:])
		header.Control, header.Empty = e[flagsAt]&controlBit != 0, int32At(e, recordCountAt) == 0
		return header
	}
	header.CRC = binary.BigEndian.Uint32(e[prefixBytes:])
	if e.Codec() != CodecNone {
		header.BaseOffset = -1
	}
	if e.Format() == 1 {
		header.MaxTimestampMs = int64At(e, messageTimestampAt)
	}
	return header
}

// Batch returns the entry as a batch, if its format is v2.
func (e Entry) Batch() (Batch, bool) { return Batch(e), e.Format() == 2 }

// Codec returns how the records are compressed.
func (e Entry) Codec() Codec { return Codec(e.flags() & codecMask) }

// LogAppendTime reports whether the broker's time stands for every record's.
func (e Entry) LogAppendTime() bool { return e.Format() > 0 && e.flags()&logAppendTimeBit != 0 }

func (e Entry) flags() byte {
	if e.Format() == 2 {
		return e[flagsAt]
	}
	return e[messageFlagsAt]
}

// Checksums returns the checksum that the entry holds and the one that its bytes give.
func (e Entry) Checksums() (stored, computed uint32) {
	if batch, ok := e.Batch(); ok {
		return binary.BigEndian.Uint32(e[crcAt:]), batch.checksum()
	}
	return binary.BigEndian.Uint32(e[prefixBytes:]), crc32.ChecksumIEEE(e[magicAt:])
}

// TailError reports that a file goes on past its last whole entry. That is
// normal in a segment that a broker is writing, or was when it died.
type TailError struct {
	Position  int64
	SizeBytes int64
	// Preallocated is set if the tail starts with zeros, not with part of an
	// entry. [BatchReader.FirstNonZero] tells whether it holds nothing else.
	Preallocated bool
}

func (e *TailError) Error() string {
	if e.Preallocated {
		return fmt.Sprintf("zeros take the place of a batch at byte %d, %d bytes before the end", e.Position, e.SizeBytes)
	}
	return fmt.Sprintf("the file ends %d bytes into the batch at byte %d", e.SizeBytes, e.Position)
}

// EntryAt returns the entry of any format that starts at position, valid until
// the next call. It checks the frame, not the checksum. The error is [io.EOF]
// exactly at the end, a [*TailError] at a torn or preallocated end, and a
// [*CorruptError] where no entry can start.
func (r *BatchReader) EntryAt(position int64) (Entry, error) {
	leftBytes := r.sizeBytes - position
	if leftBytes == 0 {
		return nil, io.EOF
	}
	if position < 0 || leftBytes < 0 {
		return nil, &CorruptError{position, fmt.Sprintf("the file has %d bytes", r.sizeBytes)}
	}
	data, err := r.read(position, min(leftBytes, magicAt+1))
	if err != nil {
		return nil, err
	}
	if zeros := bytes.Equal(data, zeroPage[:len(data)]); zeros || leftBytes <= magicAt+1 {
		return nil, &TailError{position, leftBytes, zeros}
	}
	length, format := int32At(data, lengthAt), int(data[magicAt])
	switch {
	case length < leastLength[0]:
		return nil, &CorruptError{position, fmt.Sprintf("length %d is too small", length)}
	case format >= len(leastLength):
		return nil, &CorruptError{position, fmt.Sprintf("format %d is unknown", format)}
	case prefixBytes+length > leftBytes:
		return nil, &TailError{position, leftBytes, false}
	case length < leastLength[format]:
		return nil, &CorruptError{position, fmt.Sprintf("length %d is too small for format v%d", length, format)}
	case prefixBytes+length > r.limitBytes:
		return nil, &CorruptError{position, fmt.Sprintf("length %d is past the limit of %d", length, r.limitBytes)}
	}
	return r.read(position, prefixBytes+length)
}

var zeroPage [4096]byte

// FirstNonZero returns the position of the first byte from position on that is
// not zero; [io.EOF] if there is none.
func (r *BatchReader) FirstNonZero(position int64) (int64, error) {
	for position < r.sizeBytes {
		data, err := r.read(position, min(r.sizeBytes-position, int64(len(zeroPage))))
		if err != nil {
			return 0, err
		}
		if !bytes.Equal(data, zeroPage[:len(data)]) {
			return position + int64(len(data)-len(bytes.TrimLeft(data, "\x00"))), nil
		}
		position += int64(len(data))
	}
	return 0, io.EOF
}
