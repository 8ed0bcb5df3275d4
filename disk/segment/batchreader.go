package segment

import (
	"errors"
	"fmt"
	"io"
)

const readAheadBytes = 256 << 10

// BatchReader reads whole batches from a .log file: At sound v2 ones, EntryAt
// any. It holds one batch, or 256 KiB if that is more.
type BatchReader struct {
	log                   io.ReaderAt
	sizeBytes, limitBytes int64
	window                []byte
	windowAt              int64
}

// NewBatchReader reads the first sizeBytes of log, and takes a batch of more
// than limitBytes for damage.
func NewBatchReader(log io.ReaderAt, sizeBytes, limitBytes int64) *BatchReader {
	return &BatchReader{log: log, sizeBytes: sizeBytes, limitBytes: limitBytes}
}

// At returns the batch that starts at position, valid until the next call. The
// error is [io.EOF] exactly at the end, and a [*CorruptError] for anything that
// is not a whole, sound batch.
func (r *BatchReader) At(position int64) (Batch, error) {
	leftBytes := r.sizeBytes - position
	if leftBytes == 0 {
		return nil, io.EOF
	}
	if position < 0 || leftBytes < v2HeaderBytes {
		return nil, &CorruptError{position, "the file ends inside a batch header"}
	}
	data, err := r.read(position, v2HeaderBytes)
	if err != nil {
		return nil, err
	}
	switch length := int32At(data, lengthAt); {
	case length < leastLength[0]:
		return nil, &CorruptError{position, fmt.Sprintf("length %d is too small", length)}
	case prefixBytes+length > leftBytes:
		return nil, &CorruptError{position, fmt.Sprintf("length %d runs past the end of the file", length)}
	case prefixBytes+length > r.limitBytes:
		return nil, &CorruptError{position, fmt.Sprintf("length %d is past the limit of %d", length, r.limitBytes)}
	default:
		if data, err = r.read(position, prefixBytes+length); err != nil {
			return nil, err
		}
	}
	batch, err := ParseBatch(data)
	if err != nil {
		return nil, &CorruptError{position, err.Error()}
	}
	return batch, nil
}

// Resync returns the position of the first sound batch from position on whose
// base offset lies in the given range, ends included; [io.EOF] if there is none.
// It tells damage in the middle of a file from a torn end.
func (r *BatchReader) Resync(position, leastOffset, mostOffset int64) (int64, error) {
	for ; position+v2HeaderBytes <= r.sizeBytes; position++ {
		data, err := r.read(position, v2HeaderBytes)
		if err != nil {
			return 0, err
		}
		if offset := int64At(data, 0); data[magicAt] != 2 || offset < leastOffset || offset > mostOffset {
			continue
		}
		var corrupt *CorruptError
		if _, err := r.At(position); !errors.As(err, &corrupt) {
			return position, err
		}
	}
	return 0, io.EOF
}

func (r *BatchReader) read(position, wantBytes int64) ([]byte, error) {
	if position < r.windowAt || position+wantBytes > r.windowAt+int64(len(r.window)) {
		readBytes := min(max(wantBytes, readAheadBytes), r.sizeBytes-position)
		if int64(cap(r.window)) < readBytes {
			r.window = make([]byte, readBytes)
		}
		count, err := r.log.ReadAt(r.window[:readBytes], position)
		r.window, r.windowAt = r.window[:count], position
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if int64(count) < wantBytes {
			return nil, &CorruptError{position, "the file has shrunk"}
		}
	}
	return r.window[position-r.windowAt:][:wantBytes], nil
}
