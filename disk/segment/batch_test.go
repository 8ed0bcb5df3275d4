package segment

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"runtime"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const testLimitBytes = 1 << 20

var allCodecs = []Codec{CodecNone, CodecGzip, CodecSnappy, CodecLZ4, CodecZstd}

func build(t testing.TB, builder *Builder, codec Codec, records ...Record) Batch {
	t.Helper()
	builder.Start(codec, 64<<20)
	for _, record := range records {
		builder.Add(&record)
	}
	batch, err := builder.Finish()
	if err != nil {
		t.Fatal(err)
	}
	return bytes.Clone(batch)
}

func readRecords(reader *RecordReader, batch Batch) (records []Record, err error) {
	reader.Reset(batch, testLimitBytes)
	for record := reader.Next(); record != nil; record = reader.Next() {
		records = append(records, Record{record.Offset, record.TimestampMs, bytes.Clone(record.Key), bytes.Clone(record.Value), bytes.Clone(record.headers)})
	}
	return records, reader.Err()
}

// framed puts a payload behind a header that another library encodes.
func framed(codec Codec, count int32, payload []byte) Batch {
	batch := Batch((&kmsg.RecordBatch{
		FirstOffset: 40, Length: int32(49 + len(payload)), Magic: 2, Attributes: int16(codec), LastOffsetDelta: 2, FirstTimestamp: 1000,
		MaxTimestamp: 1005, ProducerID: 7, ProducerEpoch: 8, FirstSequence: 9, NumRecords: count, Records: payload,
	}).AppendTo(nil))
	putInt32(batch, crcAt, int64(batch.checksum()))
	return batch
}

func foreignRecord() []byte {
	record := kmsg.Record{TimestampDelta64: 5, OffsetDelta: 2, Value: []byte("v"), Headers: []kmsg.Header{{Key: "h", Value: []byte("1")}, {Key: ""}}}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	return record.AppendTo(nil)
}

func TestReadsAnotherEncoder(t *testing.T) {
	// librdkafka sends snappy as one raw block.
	for _, data := range []Batch{framed(CodecNone, 1, foreignRecord()), framed(CodecSnappy, 1, snappy.Encode(nil, foreignRecord()))} {
		batch, err := ParseBatch(data)
		if err != nil {
			t.Fatal(err)
		}
		records, err := readRecords(new(RecordReader), batch)
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprintf("%v %d %d %t %s", batch.Producer(), records[0].Offset, records[0].TimestampMs, records[0].Key == nil, records[0].Value)
		for key, value := range records[0].Headers() {
			got += fmt.Sprintf(" %s=%s/%t", key, value, value == nil)
		}
		if want := "{7 8 9} 42 1005 true v h=1/false =/true"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	field := func() []byte {
		sizeBytes := []int{-1, 0, 10, 200, 100_000}[random.IntN(5)]
		if sizeBytes < 0 {
			return nil
		}
		return bytes.Repeat([]byte{byte(random.Int())}, random.IntN(sizeBytes+1))
	}
	var builder Builder
	var reader RecordReader
	for round := range 30 {
		want := make([]Record, 1+random.IntN(12))
		for at := range want {
			want[at] = Record{int64(3 * at), random.Int64N(1 << 50), field(), field(), []byte{2, 2, 'k', 1}}
		}
		codec := allCodecs[round%len(allCodecs)]
		batch, err := ParseBatch(build(t, &builder, codec, want...))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := readRecords(&reader, batch); err != nil || !reflect.DeepEqual(got, want) || batch.Header().LastOffset != want[len(want)-1].Offset {
			t.Fatalf("round %d with %s: %d records of %d came back, %v", round, codec, len(got), len(want), err)
		}
	}
}

func TestOversizedRecordIsRefusedInBoundedMemory(t *testing.T) {
	huge := Record{Value: make([]byte, 24<<20)}
	batches := []Batch{framed(CodecSnappy, 1, []byte{0xff, 0xff, 0xff, 0xff, 0x07})}
	for _, codec := range allCodecs[1:] {
		batches = append(batches, build(t, new(Builder), codec, huge))
	}
	for _, batch := range batches {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := readRecords(new(RecordReader), batch)
		runtime.ReadMemStats(&after)
		if usedBytes := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrTooLarge) || usedBytes > 8<<20 {
			t.Errorf("%s: got %v, using %d bytes", batch.Codec(), err, usedBytes)
		}
	}
}

func TestReadingRecordsDoesNotAllocate(t *testing.T) {
	batch := build(t, new(Builder), CodecNone, make([]Record, 100)...)
	var reader RecordReader
	if allocations := testing.AllocsPerRun(10, func() {
		for reader.Reset(batch, 0); reader.Next() != nil; {
			continue
		}
	}); allocations > 0 || reader.Err() != nil {
		t.Errorf("%v allocations, %v", allocations, reader.Err())
	}
}

func TestBatchReader(t *testing.T) {
	batch := framed(CodecNone, 1, foreignRecord())
	size := int64(len(batch))
	log := bytes.Join([][]byte{batch, batch[:70], batch}, nil)
	reader := NewBatchReader(bytes.NewReader(log), int64(len(log)), testLimitBytes)
	var corrupt *CorruptError
	if got, err := reader.At(0); err != nil || !bytes.Equal(got, batch) {
		t.Errorf("the first batch: %v", err)
	}
	if _, err := reader.At(size); !errors.As(err, &corrupt) || corrupt.Position != size {
		t.Errorf("the torn batch: %v", err)
	}
	if position, err := reader.Resync(size, 40, 40); err != nil || position != size+70 {
		t.Errorf("the next sound batch is at %d, %v", position, err)
	}
	if _, err := reader.Resync(size, 41, 99); !errors.Is(err, io.EOF) {
		t.Errorf("a batch with other offsets: %v", err)
	}
	if _, err := NewBatchReader(bytes.NewReader(log), size, size-1).At(0); !errors.As(err, &corrupt) {
		t.Errorf("a batch past the limit: %v", err)
	}
}

func TestSnapshot(t *testing.T) {
	want := []SnapshotEntry{{1, 2, 3, 4, 5, 6, -1, -1}, {7, 8, 9, 10, 11, 12, 13, 14}}
	data := FormatSnapshot(want)
	if got, err := ParseSnapshot(data); err != nil || len(data) != 10+2*46 || !reflect.DeepEqual(got, want) {
		t.Errorf("%d bytes give %v, %v", len(data), got, err)
	}
	for at := range data {
		damaged := bytes.Clone(data)
		damaged[at] ^= 1
		_, flipErr := ParseSnapshot(damaged)
		if _, cutErr := ParseSnapshot(data[:at]); flipErr == nil || cutErr == nil {
			t.Errorf("damage at byte %d goes unnoticed", at)
		}
	}
}

// FuzzBatch renews the length and checksum, or hardly an input would reach the
// records. Whatever reads without an error must survive a rewrite.
func FuzzBatch(f *testing.F) {
	var builder Builder
	var reader RecordReader
	f.Add([]byte(framed(CodecNone, 1, foreignRecord())))
	for _, codec := range allCodecs {
		f.Add([]byte(build(f, &builder, codec, Record{Key: []byte("key")}, Record{Offset: 1, Value: []byte("value value value")})))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = NewBatchReader(bytes.NewReader(data), int64(len(data)), testLimitBytes).Resync(0, 0, 1<<40)
		if data = bytes.Clone(data); len(data) >= BatchHeaderBytes {
			putInt32(data, lengthAt, int64(len(data)-prefixBytes))
			putInt32(data, crcAt, int64(Batch(data).checksum()))
		}
		batch, err := ParseBatch(data)
		if err != nil {
			return
		}
		want, err := readRecords(&reader, batch)
		if err != nil || batch.LogAppendTime() {
			return
		}
		builder.Rewrite(batch, CodecNone, 1<<30)
		for _, record := range want {
			builder.Add(&record)
		}
		if batch, err = builder.Finish(); err != nil {
			t.Fatal(err)
		}
		if got, err := readRecords(&reader, batch); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}
