//go:build realkafka

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

var killRounds = flag.Int("kill-rounds", 5, "how often TestStandaloneOutlastsKills sends SIGKILL")

const (
	loadTopic      = "load"
	loadPartitions = 4
	loadPadding    = "................................................................................"
)

// movingLog lets clients follow a log that comes back on another port.
type movingLog struct{ bootstrap atomic.Pointer[string] }

func (m *movingLog) client(t *testing.T, options ...kgo.Opt) *kgo.Client {
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		if address := m.bootstrap.Load(); address != nil {
			return new(net.Dialer).DialContext(ctx, network, *address)
		}
		return nil, &net.OpError{Op: "dial", Err: errors.New("the log is down")}
	}
	return franzClient(t, *m.bootstrap.Load(), append(options, kgo.Dialer(dial), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 5 * time.Millisecond }), kgo.AlwaysRetryEOF())...)
}

// loadWriter is an idempotent producer that numbers its records in each partition.
type loadWriter struct {
	client *kgo.Client
	acks   atomic.Int64
	// offsets holds the acknowledged offset of each record, by partition and number.
	offsets [loadPartitions][]int64
}

func (w *loadWriter) run(t *testing.T, id int, stop *atomic.Bool) {
	for sent := 0; !stop.Load(); sent++ {
		record := &kgo.Record{Topic: loadTopic, Partition: int32(sent % loadPartitions), Value: fmt.Appendf(nil, "%d %d %s", id, sent/loadPartitions, loadPadding)}
		w.client.Produce(t.Context(), record, func(record *kgo.Record, err error) {
			if err != nil && !stop.Swap(true) {
				t.Errorf("producer %d: %v", id, err)
			}
			w.offsets[record.Partition] = append(w.offsets[record.Partition], record.Offset)
			w.acks.Add(1)
		})
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if err := w.client.Flush(ctx); err != nil {
		t.Errorf("producer %d: %v", id, err)
	}
}

// commitUntilKilled counts upwards for one group, on a connection that does not follow the log.
func commitUntilKilled(ctx context.Context, client *kgo.Client, group string, acknowledged *atomic.Int64) {
	for offset := int64(1); ; offset++ {
		request := kmsg.NewPtrOffsetCommitRequest()
		request.Group = group
		request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: loadTopic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}}}
		response, err := request.RequestWith(ctx, client.SeedBrokers()[0])
		if err != nil || response.Topics[0].Partitions[0].ErrorCode != 0 {
			return
		}
		acknowledged.Store(offset)
	}
}

func TestStandaloneOutlastsKills(t *testing.T) {
	t.Parallel()
	dataDir := filepath.Join(t.TempDir(), "data")
	// Small segments and an eager cleaner put rolls and compactions in the way of the kills.
	properties := promptGroups(t, "log.segment.bytes=1048576", "offsets.topic.segment.bytes=16384", "log.cleaner.backoff.ms=20", "log.segment.delete.delay.ms=20")
	log := launchOwnLog(t, dataDir, properties)
	kafkatest.NewClient(t, log.bootstrap).CreateTopics(kafkatest.Topic{Name: loadTopic, Partitions: loadPartitions})
	var moving movingLog
	moving.bootstrap.Store(new(log.bootstrap))

	var stop atomic.Bool
	var writing sync.WaitGroup
	defer func() { stop.Store(true); writing.Wait() }()
	var writers []*loadWriter
	for id, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		writer := &loadWriter{client: moving.client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(codec),
			kgo.ProducerBatchMaxBytes(4096), kgo.ProducerLinger(0), kgo.MaxBufferedRecords(1000), kgo.StopProducerOnDataLossDetected())}
		writers = append(writers, writer)
		writing.Go(func() { writer.run(t, id, &stop) })
	}

	commits := make([]atomic.Int64, *killRounds)
	for round := range commits {
		killUnderLoad(t, log, &moving, writers, fmt.Sprint("round-", round), &commits[round])
		log = launchOwnLog(t, dataDir, properties)
		moving.bootstrap.Store(new(log.bootstrap))
	}
	stop.Store(true)
	writing.Wait()

	admin, total := kafkatest.NewClient(t, log.bootstrap), int64(0)
	for round := range commits {
		// One more commit may have been stored whose answer never left.
		want := commits[round].Load()
		if got := admin.Committed(fmt.Sprint("round-", round), loadTopic, 0); got != want && got != want+1 {
			t.Errorf("round %d: the commit is %d, and %d was acknowledged", round, got, want)
		}
		total += want
	}
	t.Logf("%d kills, %d commits, %d records", *killRounds, total, wantEachRecordOnce(t, log, writers))
}

// killUnderLoad waits until every writer and the committer are at work, and then for a random number of records.
func killUnderLoad(t *testing.T, log ownLog, moving *movingLog, writers []*loadWriter, group string, committed *atomic.Int64) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	committer := franzClient(t, log.bootstrap)
	defer committer.Close()
	var committing sync.WaitGroup
	committing.Go(func() { commitUntilKilled(ctx, committer, group, committed) })
	for _, writer := range writers {
		for goal := writer.acks.Load() + 1 + rand.Int64N(3000); writer.acks.Load() < goal || committed.Load() == 0; time.Sleep(time.Millisecond) {
			if ctx.Err() != nil || t.Failed() {
				t.Fatalf("the load stalled in %s", group)
			}
		}
	}
	moving.bootstrap.Store(nil)
	log.kill()
	cancel()
	committing.Wait()
}

func wantEachRecordOnce(t *testing.T, log ownLog, writers []*loadWriter) (count int64) {
	admin, stored := kafkatest.NewClient(t, log.bootstrap), int64(0)
	for partition := range int32(loadPartitions) {
		stored += admin.HighWatermark(loadTopic, partition)
	}
	for _, writer := range writers {
		count += writer.acks.Load()
	}
	if stored != count {
		t.Fatalf("the log has %d records, and %d were acknowledged", stored, count)
	}
	next := make([][loadPartitions]int, len(writers))
	pollRecords(t, franzClient(t, log.bootstrap, kgo.ConsumeTopics(loadTopic)), int(count), func(record *kgo.Record) {
		id := int(record.Value[0] - '0')
		number, offsets := next[id][record.Partition], writers[id].offsets[record.Partition]
		if want := fmt.Sprintf("%d %d %s", id, number, loadPadding); string(record.Value) != want || offsets[number] != record.Offset {
			t.Fatalf("partition %d has %q at offset %d, where record %d of that producer is due",
				record.Partition, strings.TrimRight(string(record.Value), "."), record.Offset, number)
		}
		next[id][record.Partition]++
	})
	return count
}
