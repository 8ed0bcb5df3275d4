package segment

import (
	"errors"
	"io"
)

const readAheadBytes = 256 << 10

// BatchReader reads whole batches from a .log file: At sound v2 ones, EntryAt
// any. It holds one batch, or 256 KiB if that is more.
type BatchReader struct {
	window
	limitBytes int64
}

// NewBatchReader reads the first sizeBytes of log, and takes a batch of more
// than limitBytes for damage.
func NewBatchReader(log io.ReaderAt, sizeBytes, limitBytes int64) *BatchReader {
	return &BatchReader{window{log: log, sizeBytes: sizeBytes, aheadBytes: readAheadBytes}, limitBytes}
}

// At returns the batch that starts at position, valid until the next call. The
// error is [io.EOF] exactly at the end, and a [*CorruptError] for anything that
// is not a whole, sound batch.
func (r *BatchReader) At(position int64) (Batch, error) {
	data, err := r.EntryAt(position)
	if tail, ok := errors.AsType[*TailError](err); ok {
		return nil, &CorruptError{position, tail.Error()}
	}
	if err != nil {
		return nil, err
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
	data, err := r.peek(position, wantBytes)
	if err == nil && int64(len(data)) < wantBytes {
		return nil, &CorruptError{position, "the file has shrunk"}
	}
	return data, err
}

// window reads ahead in a log, so that small batches share a read.
type window struct {
	log                   io.ReaderAt
	sizeBytes, aheadBytes int64
	data                  []byte
	dataAt                int64
}

// peek returns wantBytes from position on, or fewer if the file has shrunk.
func (w *window) peek(position, wantBytes int64) ([]byte, error) {
	if position < w.dataAt || position+wantBytes > w.dataAt+int64(len(w.data)) {
		readBytes := min(max(wantBytes, w.aheadBytes), w.sizeBytes-position)
		if int64(cap(w.data)) < readBytes {
			w.data = make([]byte, readBytes)
		}
		count, err := w.log.ReadAt(w.data[:readBytes], position)
		w.data, w.dataAt = w.data[:count], position
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	data := w.data[position-w.dataAt:]
	return data[:min(wantBytes, int64(len(data)))], nil
}
