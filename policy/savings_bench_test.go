package policy

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/bounds"
	"github.com/retaind/retaind/policy/internal/savings"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// fullSizeSnapshot has 4,000 partitions of 25 segments, each with two readers that are one segment behind.
func fullSizeSnapshot(now time.Time) model.Snapshot {
	const topics, partitions, segments, offsetsPerSegment = 200, 20, 25, 1000
	start := int64(now.Sub(epoch)/(6*time.Hour)) * offsetsPerSegment
	end := start + segments*offsetsPerSegment
	settings, _ := retention.InheritedSettings(func(string) (string, bool) { return "", false })
	dir := model.LogDir{Path: "/data", Filesystem: model.Filesystem{ID: "1", UsedBytes: units.Known[int64](1 << 47), FreeBytes: units.Known[int64](1 << 47)}}
	s := model.Snapshot{Daemon: true, GroupsListed: true, BrokerID: units.Known[int64](1), Brokers: []int32{1, 2, 3}, Topics: map[string]model.Topic{}}
	for index := range topics {
		name, topic, commits := fmt.Sprint("topic-", index), model.Topic{Settings: settings}, map[model.TopicPartition]int64{}
		for id := range int32(partitions) {
			replica := model.Replica{TopicPartition: model.TopicPartition{Topic: name, Partition: id}, EndOffset: end}
			for at := range int64(segments) {
				newestMs := now.Add(-time.Duration(segments-1-at) * 6 * time.Hour).UnixMilli()
				replica.Segments = append(replica.Segments, retention.Segment{BaseOffset: start + at*offsetsPerSegment, SizeBytes: 1 << 30, LargestTimestampMs: newestMs, ModifiedMs: newestMs})
			}
			topic.Partitions = append(topic.Partitions, model.Partition{ID: id, Local: true, Replicas: s.Brokers, StartOffset: start, HighWatermark: end})
			dir.Replicas, commits[replica.TopicPartition] = append(dir.Replicas, replica), end-offsetsPerSegment
		}
		s.Topics[name] = topic
		s.Groups = append(s.Groups, model.Group{Name: name + "-a", Commits: commits}, model.Group{Name: name + "-b", Commits: commits})
	}
	s.LogDirs = []model.LogDir{dir}
	return s
}

// fullSizeFromAfar is the same as the admin API tells it.
func fullSizeFromAfar(now time.Time) model.Snapshot {
	s := fullSizeSnapshot(now)
	dir := model.RemoteDir{Path: "/data", TotalBytes: units.Known[int64](1 << 48), FreeBytes: units.Known[int64](1 << 47), SizeBytes: map[model.TopicPartition]int64{}}
	for _, replica := range s.LogDirs[0].Replicas {
		partition, segments := &s.Topics[replica.Topic].Partitions[replica.Partition], replica.Segments
		dir.SizeBytes[replica.TopicPartition] = retention.SumBytes(segments)
		look := bounds.Look{AtMs: now.UnixMilli(), StartOffset: partition.StartOffset, EndOffset: partition.HighWatermark, MaxBatchBytes: 1 << 20}
		look.SizeBytes = units.Known(retention.SumBytes(segments))
		unreadMs := segments[len(segments)-2].LargestTimestampMs
		log := bounds.Log{}.Observe(look).Learn(0, look.StartOffset, segments[0].LargestTimestampMs).Learn(unreadMs, segments[len(segments)-1].BaseOffset, unreadMs)
		partition.Local, partition.FromAfar, partition.Bounds = false, true, &log
	}
	for _, id := range s.Brokers {
		s.OtherBrokers = append(s.OtherBrokers, model.RemoteBroker{ID: id, Dirs: []model.RemoteDir{dir}})
	}
	s.BrokerID, s.LogDirs, s.ClusterAgent, s.WholeCluster = units.Quantity[int64]{}, nil, model.ClusterAgentID(1), true
	return s
}

// cost sums the time and the allocations of some calls.
type cost struct{ seconds, bytes float64 }

func (c *cost) add(work func()) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	started := time.Now()
	work()
	c.seconds += time.Since(started).Seconds()
	runtime.ReadMemStats(&after)
	c.bytes += float64(after.TotalAlloc - before.TotalAlloc)
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkSavings sets the cost of savings against the evaluation alone, which is only a part of a cycle.
func BenchmarkSavings(b *testing.B) {
	b.Run("disk", func(b *testing.B) { benchmarkSavings(b, fullSizeSnapshot) })
	b.Run("no disk", func(b *testing.B) { benchmarkSavings(b, fullSizeFromAfar) })
}

func benchmarkSavings(b *testing.B, snapshotAt func(time.Time) model.Snapshot) {
	const cyclesPerAnswer = 20
	rules := model.Rules{Interval: 30 * time.Second, WarnBefore: day, ActBefore: time.Hour}
	var memory Memory
	now := epoch
	for range savings.RememberedDays {
		now = now.Add(day)
		_, memory = Evaluate(snapshotAt(now), rules, now, memory)
	}
	snapshot := snapshotAt(now)
	var evaluating, observing, answering cost
	var answer report.Savings
	var e evaluation
	for b.Loop() {
		for range cyclesPerAnswer {
			now = now.Add(rules.Interval)
			evaluating.add(func() { e = evaluate(snapshot, rules, now, memory) })
			observing.add(func() {
				for _, topic := range e.topics {
					before := memory.of(topic.Topic)
					before.Needs.Observe(topic, before.Groups)
				}
			})
			memory = e.memory
		}
		answering.add(func() { answer, _ = Savings(snapshot, rules, now, memory, nil) })
		if snapshot.WholeCluster {
			// Another answer says which cuts to look up.
			answering.add(func() { answer, _ = Savings(snapshot, rules, now, memory, nil) })
		}
	}
	if answer.SavesBytes == 0 {
		b.Fatalf("nothing is saved: %+v", answer.Topics[0])
	}
	b.ReportMetric(100*(observing.seconds+answering.seconds)/(evaluating.seconds-observing.seconds), "%cpu")
	b.ReportMetric(100*(observing.bytes+answering.bytes)/(evaluating.bytes-observing.bytes), "%allocated")
	last := e.report
	e = evaluation{}
	withSavings := liveBytes()
	runtime.KeepAlive(answer)
	for name, topic := range memory.topics {
		topic.Needs = savings.Memory{}
		memory.topics[name] = topic
	}
	without := liveBytes()
	runtime.KeepAlive(snapshot)
	runtime.KeepAlive(memory)
	runtime.KeepAlive(last)
	b.ReportMetric(100*(withSavings-without)/without, "%kept")
	b.ReportMetric(1000*evaluating.seconds/float64(b.N)/cyclesPerAnswer, "ms/evaluation")
}
