package policy

import (
	"fmt"
	"runtime"
	"testing"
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
			topic.Partitions = append(topic.Partitions, Partition{ID: id})
		}
		snapshot.Topics[testTopic] = topic
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		Evaluate(snapshot, w.rules, w.now)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if narrow, wide := allocatedBytes(1), allocatedBytes(5000); wide > 2*narrow {
		t.Errorf("groups with one commit each take %d KiB on a topic of one partition, and %d KiB on one of 5,000", narrow>>10, wide>>10)
	}
}
