package segment

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is a batch's compression.
type Codec uint8

// The codecs, by their numbers in a batch.
const (
	CodecNone Codec = iota
	CodecGzip
	CodecSnappy
	CodecLZ4
	CodecZstd
)

// String returns the name that Kafka's tools print.
func (c Codec) String() string {
	if c > CodecZstd {
		return fmt.Sprintf("codec %d", uint8(c))
	}
	return [...]string{"none", "gzip", "snappy", "lz4", "zstd"}[c]
}

const (
	// xerialHeader starts snappy as Java frames it: a magic, then two versions.
	xerialHeader     = "\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01"
	xerialMagicBytes = 8
	xerialChunkBytes = 32 << 10

	lz4Magic          = "\x04\x22\x4d\x18"
	lz4IndependentBit = 0x20

	// leastBlockLimitBytes admits the blocks and windows of ordinary producers, however small a record must be.
	leastBlockLimitBytes = 8 << 20
)

// decompressor keeps each codec's state, which is costly to make, between batches.
type decompressor struct {
	codec          Codec
	payload        bytes.Reader
	mended         []byte // a copy of a v0 LZ4 payload
	gzip           gzip.Reader
	snappy         snappyReader
	lz4            *lz4.Reader
	zstd           *zstd.Decoder
	zstdLimitBytes int
}

func (d *decompressor) open(codec Codec, payload []byte, limitBytes int) (source io.Reader, err error) {
	limitBytes = max(limitBytes, leastBlockLimitBytes)
	d.codec = codec
	d.payload.Reset(payload)
	switch codec {
	case CodecGzip:
		source, err = &d.gzip, d.gzip.Reset(&d.payload)
	case CodecSnappy:
		d.snappy.reset(payload, limitBytes)
		source = &d.snappy
	case CodecLZ4:
		source, err = d.openLZ4(payload)
	case CodecZstd:
		source, err = d.openZstd(limitBytes)
	default:
		err = errors.New("no such compression")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", codec, err)
	}
	return source, nil
}

func (d *decompressor) openLZ4(payload []byte) (io.Reader, error) {
	if len(payload) <= len(lz4Magic) || string(payload[:len(lz4Magic)]) != lz4Magic || payload[len(lz4Magic)]&lz4IndependentBit == 0 {
		return nil, errors.New("not a frame of independent blocks, which is all that Kafka reads")
	}
	if d.lz4 == nil {
		d.lz4 = lz4.NewReader(nil)
	}
	d.lz4.Reset(&d.payload)
	return d.lz4, nil
}

func (d *decompressor) openZstd(limitBytes int) (io.Reader, error) {
	if d.zstd == nil || d.zstdLimitBytes != limitBytes {
		// With a concurrency of 1 there is no goroutine, and so nothing to close.
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(limitBytes)))
		if err != nil {
			return nil, err
		}
		d.zstd, d.zstdLimitBytes = decoder, limitBytes
	}
	return d.zstd, d.zstd.Reset(&d.payload)
}

// snappyReader reads Java's chunks, or librdkafka's one raw block, a block at a time.
type snappyReader struct {
	payload, block, unread []byte
	chunked                bool
	limitBytes             int
}

func (r *snappyReader) reset(payload []byte, limitBytes int) {
	r.chunked = len(payload) >= len(xerialHeader) && string(payload[:xerialMagicBytes]) == xerialHeader[:xerialMagicBytes]
	if r.chunked {
		payload = payload[len(xerialHeader):]
	}
	r.payload, r.unread, r.limitBytes = payload, nil, limitBytes
}

func (r *snappyReader) Read(into []byte) (int, error) {
	for len(r.unread) == 0 {
		if err := r.decodeBlock(); err != nil {
			return 0, err
		}
	}
	count := copy(into, r.unread)
	r.unread = r.unread[count:]
	return count, nil
}

func (r *snappyReader) decodeBlock() error {
	if len(r.payload) == 0 {
		return io.EOF
	}
	encoded := r.payload
	if r.chunked {
		if len(encoded) < 4 || int32At(encoded, 0) < 0 || int32At(encoded, 0) > int64(len(encoded)-4) {
			return io.ErrUnexpectedEOF
		}
		r.payload = encoded[4:]
		encoded = r.payload[:int32At(encoded, 0)]
	}
	r.payload = r.payload[len(encoded):]
	blockBytes, err := snappy.DecodedLen(encoded)
	if err != nil {
		return err
	}
	if blockBytes > r.limitBytes {
		return fmt.Errorf("%w: a block decompresses to %d bytes, and the limit is %d", ErrTooLarge, blockBytes, r.limitBytes)
	}
	r.block = slices.Grow(r.block[:0], blockBytes)
	r.unread, err = snappy.DecodeStrict(r.block[:blockBytes], encoded)
	return err
}

// compressor is a codec's writer, which can be used again.
type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

func newCompressor(codec Codec) (compressor, error) {
	switch codec {
	case CodecNone:
		return new(plainWriter), nil
	case CodecGzip:
		return gzip.NewWriter(nil), nil
	case CodecSnappy:
		return new(snappyWriter), nil
	case CodecLZ4:
		writer := lz4.NewWriter(nil)
		return writer, writer.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
	case CodecZstd:
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	}
	return nil, fmt.Errorf("%s: no such compression", codec)
}

type plainWriter struct{ io.Writer }

func (w *plainWriter) Reset(to io.Writer) { w.Writer = to }
func (w *plainWriter) Close() error       { return nil }

// snappyWriter writes Java's chunks.
type snappyWriter struct {
	plainWriter
	started      bool
	block, chunk []byte
}

func (w *snappyWriter) Reset(to io.Writer) { w.Writer, w.started = to, false }

func (w *snappyWriter) Write(data []byte) (int, error) {
	for part := range slices.Chunk(data, xerialChunkBytes) {
		w.chunk = w.chunk[:0]
		if !w.started {
			w.chunk, w.started = append(w.chunk, xerialHeader...), true
		}
		w.block = snappy.Encode(w.block[:cap(w.block)], part)
		w.chunk = append(binary.BigEndian.AppendUint32(w.chunk, uint32(len(w.block))), w.block...)
		if _, err := w.Writer.Write(w.chunk); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
