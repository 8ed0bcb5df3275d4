package policy

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
)

func TestPartitionsElsewhereCostAGroupNothing(t *testing.T) {
	allocatedBytes := func(partitions int32) uint64 {
		w := newWorld(t)
		for index := range 200 {
			w.commits[fmt.Sprint("group-", index)] = 0
		}
		snapshot := w.snapshot()
		topic := snapshot.Topics[testTopic]
		for id := int32(1); id < partitions; id++ {
			topic.Partitions = append(topic.Partitions, model.Partition{ID: id})
		}
		snapshot.Topics[testTopic] = topic
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		Evaluate(snapshot, w.rules, w.now, w.memory)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if narrow, wide := allocatedBytes(1), allocatedBytes(5000); wide > 2*narrow {
		t.Errorf("groups with one commit each take %d KiB on a topic of one partition, and %d KiB on one of 5,000", narrow>>10, wide>>10)
	}
}

func TestUnreadableReplicasTakeLinearTime(t *testing.T) {
	// The best of three, and a ratio, so that a busy machine does not matter.
	took := func(replicas, repeats int) time.Duration {
		dir := model.LogDir{Path: "/data"}
		for index := range replicas {
			dir.Replicas = append(dir.Replicas, model.Replica{TopicPartition: model.TopicPartition{Topic: fmt.Sprintf("topic-%05d", index)}, Problem: "permission denied"})
		}
		best := time.Hour
		for range 3 {
			started := time.Now()
			for range repeats {
				Evaluate(model.Snapshot{LogDirs: []model.LogDir{dir}}, model.Rules{Interval: time.Minute}, epoch, Memory{})
			}
			best = min(best, time.Since(started))
		}
		return best
	}
	if small, large := took(200, 200), took(40_000, 1); large > 20*small {
		t.Errorf("40,000 replicas take %s at once, and %s in lots of 200", large, small)
	}
}
