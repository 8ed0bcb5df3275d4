package standalone

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/disk/segment"
)

// Retention, compaction and deletion all take files from under the fetches.
func TestFetchesSurviveChurnAndLeakNoFiles(t *testing.T) {
	n := startNode(t, "log.retention.check.interval.ms=5", "log.cleaner.backoff.ms=1", "log.segment.delete.delay.ms=0", "auto.create.topics.enable=false")
	var done atomic.Bool
	var fetched atomic.Int64
	var clients sync.WaitGroup
	stop := func() { done.Store(true); clients.Wait() }
	defer stop()
	writer := n.dial()
	clients.Go(func() {
		// The pace keeps the segments, each of which costs several syncs, from piling up.
		for pace := time.Tick(10 * time.Millisecond); !done.Load(); <-pace {
			request := produceRequest("t", batchOf(strings.Repeat("v", 500)))
			code := receive[*kmsg.ProduceResponse](writer.send(request), request).Topics[0].Partitions[0].ErrorCode
			if code != kerr.UnknownTopicOrPartition.Code {
				wantCode(t, "produce", code, nil)
			}
		}
	})
	for range 3 {
		reader := n.dial()
		clients.Go(func() {
			for start := int64(0); !done.Load(); {
				start = fetchFromStart(reader, start, &fetched)
			}
		})
	}
	for range 2 {
		n.topic("t", 1, "cleanup.policy=compact,delete", "segment.bytes=2048", "retention.bytes=4000", "min.cleanable.dirty.ratio=0")
		goal := fetched.Load() + 300
		kafkatest.Eventually(t, patience, func() error {
			if start := n.admin.StartOffset("t", 0); start < 20 || fetched.Load() < goal {
				return fmt.Errorf("the log starts at %d, and %d batches are to go", start, goal-fetched.Load())
			}
			return nil
		})
		n.admin.DeleteTopic("t")
	}
	stop()

	kafkatest.Eventually(t, patience, func() error {
		descriptors, _ := filepath.Glob("/proc/self/fd/*")
		for _, descriptor := range descriptors {
			if path, _ := os.Readlink(descriptor); strings.HasPrefix(path, filepath.Join(n.options.DataDir, "t-0")) {
				return fmt.Errorf("%s is still open", path)
			}
		}
		return nil
	})
}

// fetchFromStart checks one answer, and returns where the log starts now.
func fetchFromStart(reader link, start int64, fetched *atomic.Int64) int64 {
	request := fetchRequest("t", start)
	answer := receive[*kmsg.FetchResponse](reader.send(request), request).Topics[0].Partitions[0]
	if answer.ErrorCode != kerr.UnknownTopicOrPartition.Code && answer.ErrorCode != kerr.OffsetOutOfRange.Code {
		wantCode(reader.t, "fetch", answer.ErrorCode, nil)
	}
	for data, last := answer.RecordBatches, start-1; len(data) > 0; fetched.Add(1) {
		batch, err := segment.ParseBatch(data)
		if err != nil || batch.Header().LastOffset <= last {
			reader.t.Errorf("the batch after offset %d is bad or out of order: %v", last, err)
			break
		}
		data, last = data[len(batch):], batch.Header().LastOffset
	}
	return max(answer.LogStartOffset, 0)
}
