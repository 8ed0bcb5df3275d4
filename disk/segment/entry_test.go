package segment

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func message(format int, flags byte, record Record) Entry {
	data := binary.BigEndian.AppendUint64(nil, uint64(record.Offset))
	data = append(data, 0, 0, 0, 0, 0, 0, 0, 0, byte(format), flags)
	if format == 1 {
		data = binary.BigEndian.AppendUint64(data, uint64(record.TimestampMs))
	}
	for _, field := range [][]byte{record.Key, record.Value} {
		length := int32(len(field))
		if field == nil {
			length = -1
		}
		data = append(binary.BigEndian.AppendUint32(data, uint32(length)), field...)
	}
	putInt32(data, lengthAt, int64(len(data)-prefixBytes))
	putInt32(data, prefixBytes, int64(crc32.ChecksumIEEE(data[magicAt:])))
	return data
}

func wrap(t testing.TB, format int, codec Codec, lastOffset int64, inner []byte) Entry {
	t.Helper()
	var payload bytes.Buffer
	writer, err := newCompressor(codec)
	if err != nil {
		t.Fatal(err)
	}
	writer.Reset(&payload)
	if _, err := writer.Write(inner); errors.Join(err, writer.Close()) != nil {
		t.Fatal("compression failed")
	}
	if codec == CodecLZ4 && format == 0 {
		payload.Bytes()[6]++ // Kafka's check byte is wrong in v0
	}
	return message(format, byte(codec), Record{Offset: lastOffset, Value: payload.Bytes()})
}

func wrapRecords(t testing.TB, format int, codec Codec, records []Record) Entry {
	var inner []byte
	for _, record := range records {
		record.Offset -= int64(format) * records[0].Offset // v1 counts from the first
		inner = append(inner, message(format, 0, record)...)
	}
	return wrap(t, format, codec, records[len(records)-1].Offset, inner)
}

func readLog(data []byte) (records []Record, err error) {
	batches := NewBatchReader(bytes.NewReader(data), int64(len(data)), testLimitBytes)
	var reader RecordReader
	for position := int64(0); ; {
		entry, err := batches.EntryAt(position)
		if err != nil {
			return records, err
		}
		if stored, computed := entry.Checksums(); stored != computed {
			err = errors.New("wrong checksum")
		}
		reader.ResetEntry(entry, testLimitBytes)
		for record := reader.Next(); record != nil; record = reader.Next() {
			records = append(records, Record{Offset: record.Offset, TimestampMs: record.TimestampMs, Key: bytes.Clone(record.Key), Value: bytes.Clone(record.Value)})
		}
		if err = errors.Join(err, reader.Err()); err != nil {
			return records, err
		}
		position += entry.Header().SizeBytes
	}
}

// mixedLog has entries of every format and codec, with gaps between offsets.
func mixedLog(t testing.TB, seed uint64, entries int) (data []byte, records []Record, ends []int) {
	random := rand.New(rand.NewPCG(seed, 0))
	payload := func() []byte {
		return [][]byte{nil, {}, bytes.Repeat([]byte{byte(random.Int())}, 1+random.IntN(40))}[random.IntN(3)]
	}
	var builder Builder
	var offset int64
	for range entries {
		format, codec := random.IntN(3), allCodecs[random.IntN(4)]
		batch := make([]Record, 1+random.IntN(4))
		if format < 2 && codec == CodecNone {
			batch = batch[:1]
		}
		for i := range batch {
			offset += 1 + random.Int64N(3)
			batch[i] = Record{Offset: offset, TimestampMs: random.Int64N(1e12), Key: payload(), Value: payload()}
			if format == 0 {
				batch[i].TimestampMs = NoTimestamp
			}
		}
		switch {
		case format == 2:
			data = append(data, build(t, &builder, codec, batch...)...)
		case codec == CodecNone:
			data = append(data, message(format, 0, batch[0])...)
		default:
			data = append(data, wrapRecords(t, format, codec, batch)...)
		}
		records, ends = append(records, batch...), append(ends, len(data))
	}
	return data, records, ends
}

func TestEveryFormatRoundTrips(t *testing.T) {
	for seed := range uint64(8) {
		data, want, _ := mixedLog(t, seed, 20)
		if got, err := readLog(data); !errors.Is(err, io.EOF) || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %v, %v; want %v", seed, got, err, want)
		}
	}
}

func TestEveryCutIsATornEnd(t *testing.T) {
	data, _, ends := mixedLog(t, 1, 5)
	start := 0
	for _, end := range ends {
		for cut := start + 1; cut < end; cut++ {
			_, err := NewBatchReader(bytes.NewReader(data), int64(cut), testLimitBytes).EntryAt(int64(start))
			if tail, ok := errors.AsType[*TailError](err); !ok || tail.Position != int64(start) || tail.SizeBytes != int64(cut-start) {
				t.Fatalf("cut at %d, in the entry at %d: got %v", cut, start, err)
			}
		}
		start = end
	}
}

func TestPreallocatedEnd(t *testing.T) {
	first := message(1, 0, Record{})
	data := slices.Concat(first, make([]byte, 10000))
	_, err := readLog(data)
	if tail, ok := errors.AsType[*TailError](err); !ok || *tail != (TailError{int64(len(first)), 10000, true}) {
		t.Errorf("got %v", err)
	}
	firstNonZero := func() (int64, error) {
		return NewBatchReader(bytes.NewReader(data), int64(len(data)), testLimitBytes).FirstNonZero(int64(len(first)))
	}
	if at, err := firstNonZero(); !errors.Is(err, io.EOF) {
		t.Errorf("only zeros: got %d, %v", at, err)
	}
	data[9000] = 1
	if at, err := firstNonZero(); at != 9000 {
		t.Errorf("a hole: got %d, %v", at, err)
	}
}

func TestBadMessages(t *testing.T) {
	inner := message(1, 0, Record{Offset: 5, Value: []byte("v")})
	flipped := slices.Clone(inner)
	flipped[len(flipped)-1]++
	for name, data := range map[string][]byte{
		"a wrong checksum":     flipped,
		"no inner message":     wrap(t, 1, CodecGzip, 9, nil),
		"a cut inner message":  wrap(t, 1, CodecGzip, 9, inner[:len(inner)-1]),
		"another inner format": wrap(t, 0, CodecGzip, 9, inner),
		"nested compression":   wrap(t, 1, CodecGzip, 9, wrap(t, 1, CodecGzip, 9, inner)),
		"a low wrapper offset": wrap(t, 1, CodecGzip, 4, inner),
		"zstd":                 wrap(t, 1, CodecZstd, 9, inner),
		"a null payload":       message(1, byte(CodecGzip), Record{}),
	} {
		if _, err := readLog(data); errors.Is(err, io.EOF) {
			t.Errorf("%s went unnoticed", name)
		}
	}
	huge := wrap(t, 1, CodecGzip, 9, message(1, 0, Record{Value: make([]byte, 2*testLimitBytes)}))
	if _, err := readLog(huge); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a message past the limit: got %v", err)
	}
}

func TestSlotsRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	const baseOffset = 1 << 40
	var offsets, times []byte
	var wantOffsets []OffsetEntry
	var wantTimes []TimeEntry
	for i := range 5000 {
		offset := baseOffset + int64(random.Int32())
		wantOffsets, wantTimes = append(wantOffsets, OffsetEntry{offset, int64(random.Int32())}), append(wantTimes, TimeEntry{random.Int64(), offset})
		offsets, times = wantOffsets[i].AppendTo(offsets, baseOffset), wantTimes[i].AppendTo(times, baseOffset)
	}
	// A partial entry is left out.
	for got, err := range (OffsetIndex{bytes.NewReader(append(offsets, 1)), int64(len(offsets) + 1), baseOffset}).Slots() {
		if err != nil || got != wantOffsets[0] {
			t.Fatalf("got %v, %v; want %v", got, err, wantOffsets[0])
		}
		wantOffsets = wantOffsets[1:]
	}
	for got, err := range (TimeIndex{bytes.NewReader(times), int64(len(times)), baseOffset}).Slots() {
		if err != nil || got != wantTimes[0] {
			t.Fatalf("got %v, %v; want %v", got, err, wantTimes[0])
		}
		wantTimes = wantTimes[1:]
	}
	if len(wantOffsets)+len(wantTimes) > 0 {
		t.Errorf("%d and %d entries did not come", len(wantOffsets), len(wantTimes))
	}
}

func FuzzEntries(f *testing.F) {
	for seed := range uint64(12) {
		data, _, _ := mixedLog(f, seed, 2)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := readLog(data)
		if tail, ok := errors.AsType[*TailError](err); ok && tail.Position+tail.SizeBytes != int64(len(data)) {
			t.Errorf("%v, in a file of %d bytes", err, len(data))
		}
	})
}

func FuzzIndexes(f *testing.F) {
	f.Add(OffsetEntry{9, 70}.AppendTo(OffsetEntry{3, 20}.AppendTo(nil, 0), 0), int64(5))
	f.Add(append(TimeEntry{100, 3}.AppendTo(nil, 0), make([]byte, 30)...), int64(100))
	f.Fuzz(func(t *testing.T, data []byte, target int64) {
		index := Index{File: bytes.NewReader(data), SizeBytes: int64(len(data))}
		var offsets, times []byte
		var failure error
		for entry, err := range OffsetIndex(index).Slots() {
			offsets, failure = entry.AppendTo(offsets, 0), errors.Join(failure, err)
		}
		for entry, err := range TimeIndex(index).Slots() {
			times, failure = entry.AppendTo(times, 0), errors.Join(failure, err)
		}
		var transactions int
		for _, err := range TxnIndex(index).Slots() {
			transactions, failure = transactions+1, errors.Join(failure, err)
		}
		if !bytes.Equal(offsets, data[:len(data)-len(data)%OffsetEntryBytes]) || !bytes.Equal(times, data[:len(data)-len(data)%TimeEntryBytes]) ||
			transactions != len(data)/TxnEntryBytes || failure != nil {
			t.Errorf("the entries do not give the bytes back; error: %v", failure)
		}
		if entry, err := OffsetIndex(index).Lookup(target); err != nil || entry.Position < 0 || entry.Position > 0 && entry.Offset > target {
			t.Errorf("looking up %d: got %v, %v", target, entry, err)
		}
	})
}
