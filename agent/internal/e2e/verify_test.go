//go:build realkafka

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/disk/inspect"
)

// verifyIsQuietUnderLoad checks both copies of logs that roll, expire and are compacted meanwhile.
func verifyIsQuietUnderLoad(t *testing.T, cluster *kafkatest.Cluster) {
	client := cluster.Client(t)
	busy := settings{cluster.SegmentBytesKey(): "32768", "index.interval.bytes": "256", "retention.bytes": "200000", "file.delete.delay.ms": "0"}
	topics := []kafkatest.Topic{
		{Name: "rolling", Replicas: 2, Configs: busy},
		{Name: "preallocated", Replicas: 2, Configs: merged(busy, settings{"preallocate": "true", "message.timestamp.type": "LogAppendTime"})},
		{Name: "compacted", Replicas: 2, Configs: merged(busy, settings{"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0.01", "compression.type": "lz4"})},
	}
	client.CreateTopics(append(topics, kafkatest.Topic{Name: "quiet", Replicas: 2, Configs: busy})...)
	client.Produce("quiet", 0, slices.Repeat([]kafkatest.Record{kafkatest.SizedRecord(1024, time.Time{})}, 100)...)
	client.ProduceTransaction("rolling", 0, false, kafkatest.Record{Value: []byte("aborted")})
	client.ProduceTransaction("quiet", 0, false, kafkatest.Record{Value: []byte("aborted")})

	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	// Two writers to a partition make a follower append several batches at once.
	for _, topic := range slices.Concat(topics, topics) {
		writer := cluster.Client(t)
		load.Go(func() {
			for ctx.Err() == nil {
				records := make([]kafkatest.Record, 1+rand.IntN(8))
				for at := range records {
					value := fmt.Appendf(nil, "%x", rand.Perm(100))
					records[at] = kafkatest.Record{Key: fmt.Append(nil, rand.IntN(200)), Value: value, Time: time.Now().Add(-rand.N(time.Second))}
				}
				if _, err := writer.TryProduce(topic.Name, 0, records...); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	dirs := slices.Concat(cluster.Broker(1).LogDirs, cluster.Broker(2).LogDirs)
	rounds := 0
	for deadline := time.Now().Add(patience); rounds < 30 || client.StartOffset("rolling", 0) < 1500; rounds++ {
		result := retaind(t, append([]string{"verify", "-o", "json"}, dirs...)...).exits(0)
		if report := decode[inspect.VerifyReport](result); len(report.Warnings) > 0 || report.Batches < 200 || time.Now().After(deadline) {
			t.Fatalf("round %d: %s", rounds, result)
		}
	}
	t.Logf("verify ran %d times under load", rounds)
}

func verifyNamesPlantedDamage(t *testing.T, cluster *kafkatest.Cluster) {
	logDir := cluster.Broker(1).LogDirs[0]
	retaind(t, "verify", logDir).exits(0).says("No damage")
	flip := func(name string, position int64) string {
		path := filepath.Join(logDir, "quiet-0", name)
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err == nil {
			defer file.Close()
			_, err = file.WriteAt([]byte{0x55}, position)
		}
		if err != nil {
			t.Fatal(err)
		}
		return path
	}
	log, index, times := flip("00000000000000000000.log", 5*1024+500), flip("00000000000000000032.index", 3*8+7), flip("00000000000000000064.timeindex", 3)
	active := flip("00000000000000000096.log", 1024+9) // a length, which now runs past the end
	t.Log(retaind(t, "verify", logDir).exits(1).says("DAMAGE in 4 places",
		log+", byte 5120: the batch's checksum", index+", byte 24:", times+", byte 0:", active+", byte 1024: the batch's length"))

	logs, _ := filepath.Glob(filepath.Join(logDir, "quiet-0", "*.log"))
	for _, path := range logs {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
	retaind(t, "verify", logDir).exits(1).says("DAMAGE in 1 place", "every .log file is missing", "reached offset 102")
}

func TestVerifyAcceptsWhatEveryVersionWrites(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		variants := []settings{{}, {"compression.type": "gzip"}, {"message.timestamp.type": "LogAppendTime"}}
		if broker.Cluster.Version == kafkatest.Kafka2 {
			for _, format := range []string{"0.9.0", "0.10.0"} {
				variants = append(variants, settings{"message.format.version": format}, settings{"message.format.version": format, "compression.type": "gzip"})
			}
		}
		arguments := []string{"verify", "-o", "json"}
		for _, variant := range variants {
			client, topic := newTopic(t, broker, merged(variant, settings{"index.interval.bytes": "1"}))
			for range 20 {
				records := make([]kafkatest.Record, 3)
				for at := range records {
					records[at] = kafkatest.Record{Value: fmt.Appendf(nil, "%x", rand.Perm(150)), Time: time.Now().Add(-rand.N(time.Second))}
				}
				client.ProduceBatch(topic, 0, records...)
			}
			arguments = append(arguments, partitionDir(broker, topic, 0))
		}
		result := retaind(t, arguments...).exits(0)
		if report := decode[inspect.VerifyReport](result); len(report.Warnings) > 0 || report.Segments < 2*len(variants) {
			t.Error(result)
		}
	})
}
