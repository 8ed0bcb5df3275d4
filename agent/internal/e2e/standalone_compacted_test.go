//go:build realkafka

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/disk/engine"
	"github.com/retaind/retaind/disk/segment"
)

// Compaction leaves an empty batch at the end of a segment, on which kafkajs and kafka-go never get on.
func TestStandaloneServesACompactedTopicToEveryClient(t *testing.T) {
	t.Parallel()
	const topic = "compacted"
	dataDir := filepath.Join(t.TempDir(), "data")
	want := writeCompactedTopic(t, dataDir, topic)
	log := launchOwnLog(t, dataDir, promptGroups(t, "log.cleaner.enable=false"))

	for name, consume := range map[string]func(*testing.T, ownLog, string, string, int) []string{
		"kafkajs": consumeWithKafkajs, "kafka-go": consumeWithKafkaGo, "sarama": consumeWithSarama, "kcat": consumeWithKcat,
	} {
		t.Run(name, func(t *testing.T) {
			if got := consume(t, log, topic, name, len(want)); !slices.Equal(got, want) {
				t.Errorf("read %d records, which are not the %d that are left", len(got), len(want))
			}
		})
	}
}

// writeCompactedTopic returns the values that are left. Its first segments keep no record, and a later one only its first batch.
func writeCompactedTopic(t *testing.T, dataDir, name string) (left []string) {
	store, err := engine.Open(dataDir, engine.Options{Manual: true})
	engineMust(t, err)
	defer store.Close()
	partition := createOnEngine(t, store, name, settings{"cleanup.policy": "compact", "segment.bytes": "1048576"}).Partitions()[0]
	const records, keys, perBatch, loneKeyAt = 5000, 100, 10, 2100
	for first := 0; first < records; first += perBatch {
		var batch []kafkatest.Record
		for at := first; at < first+perBatch; at++ {
			key := strconv.Itoa(at % keys)
			if at == loneKeyAt {
				key = "lone"
			}
			batch = append(batch, kafkatest.Record{Key: []byte(key), Value: fmt.Appendf(nil, "%01000d", at), Time: time.Now()})
		}
		_, err := partition.Append(engineBatch(t, segment.CodecNone, batch))
		engineMust(t, err)
	}
	engineMust(t, store.Maintain())
	engineMust(t, partition.Replay(func(record engine.KeyValue) error {
		left = append(left, string(record.Value))
		return nil
	}))
	first, err := os.Stat(filepath.Join(dataDir, name+"-0", "00000000000000000000.log"))
	if engineMust(t, err); first.Size() != 61 {
		t.Fatalf("the first segment has %d bytes, and not just an empty batch", first.Size())
	}
	return left
}

func consumeWithKafkaGo(t *testing.T, log ownLog, topic, group string, count int) (values []string) {
	reader := kafkago.NewReader(kafkago.ReaderConfig{
		Brokers: []string{log.bootstrap}, Topic: topic, GroupID: group, MaxWait: time.Second, CommitInterval: time.Second,
	})
	defer reader.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for len(values) < count {
		message, err := reader.ReadMessage(ctx)
		if err != nil {
			t.Fatalf("after %d of %d records: %v", len(values), count, err)
		}
		values = append(values, string(message.Value))
	}
	return values
}
