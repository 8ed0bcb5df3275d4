//go:build realkafka

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

// awkwardBytes favours the bytes at which UTF-8 decoders differ.
func awkwardBytes(random *rand.Rand, count int) []byte {
	const edges = "a\"\\\n\x00\x1b\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff"
	data := make([]byte, count)
	for i := range data {
		data[i] = edges[random.IntN(len(edges))]
	}
	return data
}

func dumpProducer(t *testing.T, broker *kafkatest.Broker, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(broker.Address), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func produceAll(t *testing.T, client *kgo.Client, records ...*kgo.Record) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

func produceVariety(t *testing.T, client *kgo.Client, topic string, withHeaders bool) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 12 {
		records := []*kgo.Record{
			{Key: []byte("k"), Value: bytes.Repeat([]byte("é😀 "), 20)},
			{Value: awkwardBytes(random, 300)},
			{Key: awkwardBytes(random, round)},
			{Key: []byte{}, Value: []byte{}},
			{},
		}
		if withHeaders {
			records[0].Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte("1")}, {Key: string(awkwardBytes(random, 6))}, {}}
		}
		for _, record := range records {
			record.Topic = topic
		}
		produceAll(t, client, records...)
	}
}

// writeCoordinatorRecords leaves transactions, a classic group and tombstones.
func writeCoordinatorRecords(t *testing.T, broker *kafkatest.Broker, admin *kafkatest.Client, small map[string]string) {
	t.Helper()
	admin.CreateTopics(kafkatest.Topic{Name: "txn", Partitions: 14, Configs: small})
	producer := dumpProducer(t, broker, kgo.TransactionalID("writer"))
	for round := range 4 {
		if err := producer.BeginTransaction(); err != nil {
			t.Fatal(err)
		}
		var records []*kgo.Record
		for partition := range int32(2 + 4*round) {
			records = append(records, &kgo.Record{Topic: "txn", Partition: partition, Value: awkwardBytes(rand.New(rand.NewPCG(3, 4)), 1200)})
		}
		produceAll(t, producer, records...)
		if err := producer.EndTransaction(t.Context(), kgo.TransactionEndTry(round%2 == 0)); err != nil {
			t.Fatal(err)
		}
	}
	member := joinGroup(t, broker, "classic", "txn")
	member.readUpTo(1)
	admin.Commit("gone", "txn", 0, 1)
	admin.Request(&kmsg.DeleteGroupsRequest{Groups: []string{"gone"}})
}

// writeEveryKindOfFile returns a copy of a live log dir, whose active indexes keep their padding.
func writeEveryKindOfFile(t *testing.T) string {
	cluster := kafkatest.Start(t, kafkatest.Config{MetadataInLogDir: true, Properties: map[string]string{
		"log.cleaner.backoff.ms": "100", "log.index.interval.bytes": "200", "log.index.size.max.bytes": "4096",
		"metadata.log.max.record.bytes.between.snapshots": "2000",
	}})
	broker, admin := cluster.Brokers[0], cluster.Client(t)
	dir, small := broker.LogDirs[0], map[string]string{cluster.SegmentBytesKey(): "4096"}
	admin.CreateTopics(
		kafkatest.Topic{Name: "compacted", Configs: map[string]string{"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", cluster.SegmentBytesKey(): "1024"}},
		kafkatest.Topic{Name: "preallocated", Configs: map[string]string{"preallocate": "true", cluster.SegmentBytesKey(): "65536"}},
		kafkatest.Topic{Name: "appended", Configs: map[string]string{"message.timestamp.type": "LogAppendTime"}},
		kafkatest.Topic{Name: "numbers"})
	for i := range 20 {
		admin.ProduceBatch("compacted", 0, kafkatest.Record{Key: []byte("same"), Value: []byte("old")},
			kafkatest.Record{Key: fmt.Append(nil, i), Value: []byte("kept")}, kafkatest.Record{Key: fmt.Append(nil, "tombstone", i)})
	}
	admin.Produce("numbers", 0, kafkatest.Record{Key: []byte("\xff\xff\xff\xff"), Value: []byte("\x00\x00\x00\x00\x00\x00\x01\x02 and more")}, kafkatest.Record{})
	for name, codec := range map[string]kgo.CompressionCodec{"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression()} {
		// The second topic's batches are compressed by Java.
		admin.CreateTopics(kafkatest.Topic{Name: name, Configs: small},
			kafkatest.Topic{Name: "java-" + name, Configs: map[string]string{"compression.type": strings.Replace(name, "none", "uncompressed", 1)}})
		produceVariety(t, dumpProducer(t, broker, kgo.ProducerBatchCompression(codec)), name, true)
	}
	plain := dumpProducer(t, broker, kgo.ProducerBatchCompression(kgo.NoCompression()))
	for _, topic := range []string{"java-none", "java-gzip", "java-snappy", "java-lz4", "java-zstd", "appended", "preallocated"} {
		produceVariety(t, plain, topic, true)
	}
	writeCoordinatorRecords(t, broker, admin, small)
	//nolint:staticcheck,revive // This is how franz-go opts in to KIP-848.
	next := context.WithValue(t.Context(), "opt_in_kafka_next_gen_balancer_beta", true)
	joinGroup(t, broker, "modern", "numbers", kgo.WithContext(next)).readUpTo(1)
	kafkatest.Eventually(t, patience, func() error {
		if checkpoint, err := os.ReadFile(filepath.Join(dir, "cleaner-offset-checkpoint")); err != nil || !bytes.Contains(checkpoint, []byte("compacted")) {
			return errors.New("nothing is compacted yet")
		}
		return nil
	})
	dir = copyOfStilled(t, broker)
	// Older brokers have a snapshot of this name, which gets a heading of its own.
	if err := os.Link(filesMatching(t, dir, "__cluster_metadata-0/*.checkpoint")[0], filepath.Join(dir, "bootstrap.checkpoint")); err != nil {
		t.Fatal(err)
	}
	// Kafka's tool throws at the zeros, so this file cannot share a run.
	held := filepath.Join(dir, "held", "preallocated-0")
	if err := errors.Join(os.Mkdir(filepath.Dir(held), 0o755), os.Rename(filepath.Join(dir, "preallocated-0"), held)); err != nil {
		t.Fatal(err)
	}
	return dir
}

// copyOfStilled copies a log dir while the broker is frozen. The clients can then still close.
func copyOfStilled(t *testing.T, broker *kafkatest.Broker) string {
	t.Helper()
	broker.Pause(t)
	defer broker.Resume(t)
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(broker.LogDirs[0])); err != nil {
		t.Fatal(err)
	}
	return dir
}

func writeOldFormats(t *testing.T) string {
	cluster := kafkatest.Start(t, kafkatest.Config{Version: kafkatest.Kafka2, Properties: map[string]string{
		"log.index.interval.bytes": "200", "log.index.size.max.bytes": "4096"}})
	broker, admin := cluster.Brokers[0], cluster.Client(t)
	var topics []kafkatest.Topic
	for format, version := range []string{"0.9.0", "0.10.0"} {
		for _, codec := range []string{"uncompressed", "gzip", "snappy", "lz4"} {
			topics = append(topics, kafkatest.Topic{Name: fmt.Sprintf("v%d-%s", format, strings.Replace(codec, "uncompressed", "none", 1)),
				Configs: map[string]string{"message.format.version": version, "compression.type": codec, "segment.bytes": "4096"}})
		}
	}
	topics = append(topics, kafkatest.Topic{Name: "v1-appended", Configs: map[string]string{
		"message.format.version": "0.10.0", "compression.type": "gzip", "message.timestamp.type": "LogAppendTime"}})
	admin.CreateTopics(topics...)
	producer := dumpProducer(t, broker, kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for _, topic := range topics {
		produceVariety(t, producer, topic.Name, false)
	}
	writeCoordinatorRecords(t, broker, admin, map[string]string{"segment.bytes": "4096"})
	return copyOfStilled(t, broker)
}

func filesMatching(t *testing.T, dir string, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, err := filepath.Glob(filepath.Join(dir, pattern))
		if err != nil || len(found) == 0 {
			t.Fatalf("no file matches %s: %v", pattern, err)
		}
		paths = append(paths, found...)
	}
	return paths
}

// indexesIn leaves out the indexes of empty logs, at which Kafka's tool throws.
func indexesIn(t *testing.T, dir string) (all, closed []string) {
	t.Helper()
	logs := filesMatching(t, dir, "*/*.log")
	for i, log := range logs {
		if info, err := os.Stat(log); err != nil || info.Size() == 0 {
			continue
		}
		stem := strings.TrimSuffix(log, ".log")
		all = append(all, stem+".index", stem+".timeindex")
		if i+1 < len(logs) && filepath.Dir(logs[i+1]) == filepath.Dir(log) {
			closed = append(closed, stem+".index", stem+".timeindex")
		}
	}
	return all, closed
}

// damagedCopies returns copies of an uncompressed log that Kafka's tool still reads to the end.
func damagedCopies(t *testing.T, log string) (paths []string) {
	t.Helper()
	data, err := os.ReadFile(log)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for i, copied := range [][]byte{
		bytes.Replace(data, []byte("😀"), []byte("oops"), 1),
		data[:len(data)-1],
		data[:17],
		slices.Concat(data, make([]byte, 17)),
		slices.Concat(data, []byte("some text that was appended by mistake")),
		nil,
	} {
		paths = append(paths, filepath.Join(dir, fmt.Sprintf("%020d.log", i)))
		if err := os.WriteFile(paths[i], copied, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}
