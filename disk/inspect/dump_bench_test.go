package inspect

import (
	"io"
	"math/rand/v2"
	"testing"

	"github.com/retaind/retaind/disk/segment"
)

// BenchmarkDump is for profiling; `make bench-dump` compares with Kafka.
func BenchmarkDump(b *testing.B) {
	for _, work := range []struct {
		name                     string
		codec                    segment.Codec
		valueBytes, batchRecords int
		binary, json             bool
	}{
		{name: "text", valueBytes: 1024, batchRecords: 15},
		{name: "binary", valueBytes: 1024, batchRecords: 15, binary: true},
		{name: "json", valueBytes: 1024, batchRecords: 15, json: true},
		{name: "small", valueBytes: 100, batchRecords: 150},
		{name: "unbatched", valueBytes: 100, batchRecords: 1},
		{name: "lz4", codec: segment.CodecLZ4, valueBytes: 1024, batchRecords: 15},
		{name: "zstd", codec: segment.CodecZstd, valueBytes: 1024, batchRecords: 15},
	} {
		b.Run(work.name, func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 0))
			records := make([]segment.Record, work.batchRecords)
			for i := range records {
				records[i] = segment.Record{TimestampMs: 1772334000000, Value: make([]byte, work.valueBytes)}
				for at := range records[i].Value {
					if records[i].Value[at] = byte(random.Int()); !work.binary {
						records[i].Value[at] = 'a' + records[i].Value[at]%26
					}
				}
			}
			batch := segment.Batch(dumpBatch(b, work.codec, 0, records...))
			var log []byte
			for offset := int64(0); len(log) < 32<<20; offset += int64(len(records)) {
				batch.Place(offset, 0)
				log = append(log, batch...)
			}
			paths := []string{dumpInput(b, b.TempDir(), "0.log", log)}
			b.SetBytes(int64(len(log)))
			b.ReportAllocs()
			for b.Loop() {
				if err := Dump(b.Context(), io.Discard, io.Discard, paths, DumpOptions{Payloads: true, JSON: work.json}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
