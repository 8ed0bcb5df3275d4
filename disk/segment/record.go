package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
)

const leastRecordWindowBytes = 64 << 10

// Record is a record of a v2 batch, or a v0 or v1 message. A null key or value is nil.
type Record struct {
	Offset      int64
	TimestampMs int64
	Key, Value  []byte
	// headers are still encoded, count included, so that reading allocates nothing.
	headers []byte
}

// Headers yields each header's key and value.
func (r *Record) Headers() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		encoded := fields{data: r.headers}
		for range encoded.varint() {
			if !yield(encoded.bytes(), encoded.bytes()) {
				return
			}
		}
	}
}

// RecordReader reads the records of one batch after another. It decompresses as
// it goes and reuses its buffers. The zero value is ready for Reset.
type RecordReader struct {
	record Record
	err    error
	batch  Batch
	left   int
	// unread is what has been decompressed and not yet parsed; source has the rest, or is nil.
	unread       []byte
	source       io.Reader
	window       []byte
	limitBytes   int
	totalBytes   int64
	decompressor decompressor
	messages     messageState
}

// Reset starts on a batch. If it is compressed, a record, block or window that
// needs more than limitBytes is an error, as is a total of 2 GiB.
func (r *RecordReader) Reset(batch Batch, limitBytes int) {
	r.batch, r.left, r.limitBytes, r.totalBytes = batch, batch.RecordCount(), limitBytes, 0
	r.unread, r.source, r.err, r.messages = batch[v2HeaderBytes:], nil, nil, messageState{}
	switch {
	case r.left < 0:
		r.err = fmt.Errorf("the record count is %d", r.left)
	case batch.Codec() != CodecNone && len(r.unread) > 0:
		r.source, r.err = r.decompressor.open(batch.Codec(), r.unread, limitBytes)
		r.unread = nil
	}
}

// Next returns the next record, valid until the following call. It returns nil
// after the last record or an error.
func (r *RecordReader) Next() *Record {
	if r.err != nil {
		return nil
	}
	if r.messages.outer != nil {
		return r.nextMessage()
	}
	if !r.has(binary.MaxVarintLen32) && r.err != nil {
		return nil
	}
	if r.left == 0 {
		if len(r.unread) > 0 {
			r.err = fmt.Errorf("bytes follow the last of the %d records", r.batch.RecordCount())
		}
		return nil
	}
	length, lengthBytes := binary.Varint(r.unread)
	if lengthBytes <= 0 || lengthBytes > binary.MaxVarintLen32 || length < 0 || length > math.MaxInt32-binary.MaxVarintLen32 {
		return r.fail(errors.New("its length is missing or impossible"))
	}
	if r.batch.Codec() != CodecNone && length > int64(r.limitBytes) {
		return r.fail(fmt.Errorf("%w: it decompresses to %d bytes, and the limit is %d", ErrTooLarge, length, r.limitBytes))
	}
	end := lengthBytes + int(length)
	if !r.has(end) {
		return r.fail(errors.New("the batch ends inside it"))
	}
	if !r.decode(r.unread[lengthBytes:end]) {
		return r.fail(errors.New("its fields do not add up to its length"))
	}
	r.unread = r.unread[end:]
	r.left--
	return &r.record
}

// Err returns what ended the reading, or nil if the batch is sound so far.
func (r *RecordReader) Err() error { return r.err }

// fail keeps the error of the decompressor, if that is the cause.
func (r *RecordReader) fail(err error) *Record {
	switch {
	case r.err != nil:
	case r.messages.outer != nil:
		r.err = fmt.Errorf("message %d: %w", r.messages.index, err)
	default:
		r.err = fmt.Errorf("record %d: %w", r.batch.RecordCount()-r.left, err)
	}
	return nil
}

// has reports whether wantBytes are unread, and decompresses them if need be.
func (r *RecordReader) has(wantBytes int) bool {
	return len(r.unread) >= wantBytes || r.fill(wantBytes) && len(r.unread) >= wantBytes
}

// fill decompresses until wantBytes are unread or the payload ends. The window
// grows with the bytes that really come, not with what a length claims.
func (r *RecordReader) fill(wantBytes int) bool {
	if r.source == nil {
		return true
	}
	filled := copy(r.window, r.unread)
	for filled < wantBytes && r.source != nil {
		if filled == len(r.window) {
			grown := make([]byte, max(min(2*filled, wantBytes), leastRecordWindowBytes))
			copy(grown, r.window)
			r.window = grown
		}
		count, err := r.source.Read(r.window[filled:])
		filled += count
		if r.totalBytes += int64(count); r.totalBytes > math.MaxInt32 {
			err = fmt.Errorf("%w: the batch decompresses to over 2 GiB", ErrTooLarge)
		}
		if errors.Is(err, io.EOF) {
			r.source = nil
		} else if err != nil {
			r.err = fmt.Errorf("%s: %w", r.decompressor.codec, err)
			return false
		}
	}
	r.unread = r.window[:filled]
	return true
}

func (r *RecordReader) decode(body []byte) bool {
	if len(body) == 0 {
		return false
	}
	encoded := fields{data: body, at: 1} // past the attributes, which have no use yet
	r.record.TimestampMs = int64At(r.batch, baseTimestampAt) + encoded.varlong()
	if r.batch.LogAppendTime() {
		r.record.TimestampMs = int64At(r.batch, maxTimestampAt)
	}
	r.record.Offset = int64At(r.batch, 0) + encoded.varint()
	r.record.Key = encoded.bytes()
	r.record.Value = encoded.bytes()
	r.record.headers = body[encoded.at:]
	return encoded.passHeaders()
}

// passHeaders reports whether sound headers are all that is left.
func (f *fields) passHeaders() bool {
	headerCount := f.varint()
	for range headerCount {
		if f.bytes() == nil {
			return false
		}
		f.bytes()
	}
	return headerCount >= 0 && !f.bad && f.at == len(f.data)
}

// fields reads the parts of a record. Once bad is set the results mean nothing.
type fields struct {
	data []byte
	at   int
	bad  bool
}

func (f *fields) varlong() int64 {
	value, count := binary.Varint(f.data[f.at:])
	if count <= 0 {
		f.bad = true
		return 0
	}
	f.at += count
	return value
}

// varint refuses the overlong forms that Go would read and Java would not.
func (f *fields) varint() int64 {
	from := f.at
	value := f.varlong()
	if f.at-from > binary.MaxVarintLen32 || value != int64(int32(value)) {
		f.bad = true
		return 0
	}
	return value
}

func (f *fields) bytes() []byte {
	length := f.varint()
	if f.bad || length < -1 || length > int64(len(f.data)-f.at) {
		f.bad = true
		return nil
	}
	if length == -1 {
		return nil
	}
	from := f.at
	f.at += int(length)
	return f.data[from:f.at:f.at]
}
