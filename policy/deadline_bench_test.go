package policy

import (
	"runtime"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/bounds"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// BenchmarkDeleteBy sets a deadline on every topic against none, in the evaluation alone, which is only a part of a cycle.
func BenchmarkDeleteBy(b *testing.B) {
	b.Run("disk", func(b *testing.B) { benchmarkDeleteBy(b, fullSizeSnapshot) })
	b.Run("no disk", func(b *testing.B) { benchmarkDeleteBy(b, fullSizeSnapshotFromAfar) })
}

func fullSizeSnapshotFromAfar(now time.Time) model.Snapshot {
	s := fullSizeSnapshot(now)
	broker := model.RemoteBroker{ID: 1, Dirs: []model.RemoteDir{{Path: "/data", SizeBytes: map[model.TopicPartition]int64{}}}}
	for _, replica := range s.LogDirs[0].Replicas {
		partition := &s.Topics[replica.Topic].Partitions[replica.Partition]
		sizeBytes := int64(len(replica.Segments)) << 30
		log := bounds.Log{}.Observe(bounds.Look{AtMs: now.UnixMilli(), StartOffset: partition.StartOffset, EndOffset: replica.EndOffset, SizeBytes: units.Known(sizeBytes)})
		last := replica.Segments[len(replica.Segments)-1]
		log = log.Learn(0, partition.StartOffset, replica.Segments[0].LargestTimestampMs).Learn(last.LargestTimestampMs-1, last.BaseOffset, last.LargestTimestampMs)
		partition.Local, partition.FromAfar, partition.Bounds = false, true, &log
		broker.Dirs[0].SizeBytes[replica.TopicPartition] = sizeBytes
	}
	s.BrokerID, s.LogDirs, s.OtherBrokers, s.ClusterAgent, s.WholeCluster = units.Quantity[int64]{}, nil, []model.RemoteBroker{broker}, model.ClusterAgentID(1), true
	return s
}

// benchAgent is one of the two that are compared.
type benchAgent struct {
	rules  model.Rules
	memory Memory
	cost   cost
	// quickestSeconds is what a cycle takes when nothing else has the cores.
	quickestSeconds float64
}

func (a *benchAgent) cycle(snapshot *model.Snapshot, now time.Time) {
	for _, topic := range snapshot.Topics {
		for index := range topic.Partitions {
			topic.Partitions[index].Dates = nil
		}
	}
	before := a.cost.seconds
	defer func() { a.quickestSeconds = min(a.quickestSeconds, a.cost.seconds-before) }()
	a.cost.add(func() {
		for _, q := range a.memory.Inquiries(snapshot, a.rules, now) {
			startOffset := snapshot.Topics[q.Topic].Partitions[q.Partition].StartOffset
			for askedMs, isNeeded := q.Question(); isNeeded; askedMs, isNeeded = q.Question() {
				found := model.Stamp{Offset: -1}
				if askedMs == 0 {
					found = model.Stamp{Offset: startOffset, TimestampMs: now.Add(-6 * day).UnixMilli()}
				}
				q.Learn(found)
			}
		}
		_, a.memory = Evaluate(*snapshot, a.rules, now, a.memory)
	})
}

func benchmarkDeleteBy(b *testing.B, snapshotAt func(time.Time) model.Snapshot) {
	const deleteBy = 10 * day
	newAgent := func(deleteBy time.Duration) *benchAgent {
		rule := model.TopicRule{Topics: []string{"*"}, Hold: &model.HoldRule{Groups: []string{"*"}, MaxTime: 8 * day}, DeleteBy: deleteBy}
		return &benchAgent{rules: model.Rules{Interval: 30 * time.Second, WarnBefore: day, ActBefore: time.Hour, Topics: []model.TopicRule{rule}}}
	}
	with, without := newAgent(deleteBy), newAgent(0)
	var snapshot model.Snapshot
	now := epoch
	cycle := func() {
		snapshot.Enforcing = true
		with.cycle(&snapshot, now)
		without.cycle(&snapshot, now)
	}
	for range model.DeadlineSteps {
		now = now.Add(deleteBy / model.DeadlineSteps)
		snapshot = snapshotAt(now)
		cycle()
	}
	with.cost, without.cost = cost{}, cost{}
	with.quickestSeconds, without.quickestSeconds = units.Forever, units.Forever
	for b.Loop() {
		now = now.Add(with.rules.Interval)
		cycle()
	}
	b.ReportMetric(100*(with.quickestSeconds/without.quickestSeconds-1), "%cpu")
	b.ReportMetric(100*(with.cost.bytes/without.cost.bytes-1), "%allocated")
	b.ReportMetric(1000*without.quickestSeconds, "ms/evaluation")

	last, _ := Evaluate(snapshot, with.rules, now, with.memory)
	if last.Topics[0].OldestRecordAgeSeconds.Or(0) == 0 {
		b.Fatalf("no record is dated: %+v", last.Topics[0])
	}
	both := liveBytes()
	with.memory = Memory{}
	onlyWithout := liveBytes()
	without.memory = Memory{}
	neither := liveBytes()
	addedBytes := (both - onlyWithout) - (onlyWithout - neither)
	b.ReportMetric(100*addedBytes/onlyWithout, "%kept")
	b.ReportMetric(addedBytes/1024, "KiB-kept")
	runtime.KeepAlive(snapshot)
	runtime.KeepAlive(last)
}
