package engine

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/retaind/retaind/disk/segment"
)

// benchBatch is about a Java producer's 16 KiB, before compression.
func benchBatch(codec segment.Codec, valueBytes int) []byte {
	random := rand.New(rand.NewPCG(1, 1))
	records := make([]record, 16000/(valueBytes+10))
	for at := range records {
		value := make([]byte, valueBytes)
		for i := range value {
			value[i] = 'A' + byte(random.IntN(26))
		}
		records[at] = record{timestampMs: startMs, value: string(value)}
	}
	return batchOf(codec, records...)
}

func benchPartition(b *testing.B, store *Store, settings ...string) *Partition {
	topic, err := store.CreateTopic(TopicSpec{Name: "t", Partitions: 1, Settings: settingsOf(settings...)})
	must(b, err)
	return topic.Partitions()[0]
}

func appendAgain(b *testing.B, p *Partition, batch []byte) {
	clear(batch[:8])
	if _, err := p.Append(batch); err != nil {
		b.Fatal(err)
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, codec := range codecs {
		for _, valueBytes := range []int{100, 1000} {
			b.Run(fmt.Sprint(codec, "/", valueBytes), func(b *testing.B) {
				p, batch := benchPartition(b, openOnDisk(b, b.TempDir())), benchBatch(codec, valueBytes)
				b.SetBytes(int64(len(batch)))
				b.ReportAllocs()
				for b.Loop() {
					appendAgain(b, p, batch)
				}
			})
		}
	}
}

func BenchmarkRead(b *testing.B) {
	p, batch := benchPartition(b, openOnDisk(b, b.TempDir())), benchBatch(segment.CodecNone, 1000)
	for range 4096 {
		appendAgain(b, p, batch)
	}
	_, end := p.Offsets()
	b.ReportAllocs()
	for b.Loop() {
		fetched, err := p.Read(rand.Int64N(end), 1<<20, true)
		must(b, err)
		fetched.Release()
	}
}

func BenchmarkOpen1000Segments(b *testing.B) {
	store := openOnDisk(b, b.TempDir())
	p, batch := benchPartition(b, store, "segment.bytes=65536"), benchBatch(segment.CodecNone, 1000)
	for range 4000 {
		appendAgain(b, p, batch)
	}
	must(b, store.Close())
	for b.Loop() {
		must(b, openOnDisk(b, store.Dir()).Close())
	}
}
