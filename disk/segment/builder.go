package segment

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// Builder writes one v2 batch after another, compressing as it goes and reusing
// its buffers. The zero value is ready for Start or Rewrite.
type Builder struct {
	header       [v2HeaderBytes]byte
	output       bytes.Buffer
	staged, body []byte
	compressors  [codecMask + 1]compressor
	// writer is nil until the batch has records to compress.
	writer         compressor
	limitBytes     int
	count          int64
	maxTimestampMs int64
	err            error
}

// Start begins a batch of at most limitBytes, at offset 0 and with no producer id.
func (b *Builder) Start(codec Codec, limitBytes int) {
	var blank [v2HeaderBytes]byte
	blank[magicAt] = 2
	for at := producerIDAt; at < recordCountAt; at++ {
		blank[at] = 0xff // -1 for id, epoch and sequence
	}
	b.Rewrite(blank[:], codec, limitBytes)
}

// Rewrite begins a batch that takes the place of original: it has the same
// range of offsets, producer and flags, whichever of the records are added.
func (b *Builder) Rewrite(original Batch, codec Codec, limitBytes int) {
	copy(b.header[:], original)
	b.header[flagsAt] = b.header[flagsAt]&^codecMask | byte(codec)&codecMask
	b.output.Reset()
	b.output.Write(b.header[:])
	b.staged, b.writer, b.limitBytes = b.staged[:0], nil, limitBytes
	b.count, b.maxTimestampMs, b.err = 0, NoTimestamp, nil
}

// SetDeleteHorizon sets the time from which tombstones may go. It must come before Add.
func (b *Builder) SetDeleteHorizon(horizonMs int64) {
	b.header[flagsAt] |= deleteHorizonBit
	putInt64(b.header[:], baseTimestampAt, horizonMs)
}

// Add appends a record. Offsets must rise.
func (b *Builder) Add(record *Record) {
	header := b.header[:]
	if b.count == 0 && header[flagsAt]&deleteHorizonBit == 0 {
		putInt64(header, baseTimestampAt, record.TimestampMs)
	}
	offsetDelta := record.Offset - int64At(header, 0)
	putInt32(header, lastOffsetDeltaAt, max(offsetDelta, int32At(header, lastOffsetDeltaAt)))
	b.count++
	b.maxTimestampMs = max(b.maxTimestampMs, record.TimestampMs)

	body := b.body[:0]
	body = append(body, 0) // attributes
	body = binary.AppendVarint(body, record.TimestampMs-int64At(header, baseTimestampAt))
	body = binary.AppendVarint(body, offsetDelta)
	body = appendNullable(appendNullable(body, record.Key), record.Value)
	if body = append(body, record.headers...); len(record.headers) == 0 {
		body = append(body, 0)
	}
	b.body = body
	b.staged = append(binary.AppendVarint(b.staged, int64(len(body))), body...)
	if len(b.staged) >= xerialChunkBytes {
		b.compress()
	}
}

func appendNullable(to, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(to, -1)
	}
	return append(binary.AppendVarint(to, int64(len(field))), field...)
}

func (b *Builder) compress() {
	if b.err == nil && b.writer == nil {
		codec := Batch(b.header[:]).Codec()
		if b.compressors[codec] == nil {
			b.compressors[codec], b.err = newCompressor(codec)
		}
		if b.err == nil {
			b.writer = b.compressors[codec]
			b.writer.Reset(&b.output)
		}
	}
	if b.err == nil {
		_, b.err = b.writer.Write(b.staged)
	}
	b.staged = b.staged[:0]
	b.checkSize()
}

func (b *Builder) checkSize() {
	if b.err == nil && b.output.Len() > b.limitBytes {
		b.err = fmt.Errorf("%w: the batch takes more than %d bytes", ErrTooLarge, b.limitBytes)
	}
}

// Finish returns the batch, valid until the next Start or Rewrite. One with no
// records is a bare header that keeps its offsets in the log.
func (b *Builder) Finish() (Batch, error) {
	if b.count == 0 {
		b.header[flagsAt] &^= codecMask | deleteHorizonBit
		putInt64(b.header[:], baseTimestampAt, NoTimestamp)
	} else if b.compress(); b.err == nil {
		b.err = b.writer.Close()
	}
	if b.checkSize(); b.err != nil {
		return nil, b.err
	}
	batch := Batch(b.output.Bytes())
	copy(batch, b.header[:])
	putInt32(batch, lengthAt, int64(len(batch)-prefixBytes))
	putInt64(batch, maxTimestampAt, b.maxTimestampMs)
	putInt32(batch, recordCountAt, b.count)
	putInt32(batch, crcAt, int64(batch.checksum()))
	return batch, nil
}
