//go:build unix

package policy

import (
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
)

// BenchmarkDeleteBy sets a deadline on every topic against none, in the evaluation alone, which is only a part of a cycle.
func BenchmarkDeleteBy(b *testing.B) {
	b.Run("disk", func(b *testing.B) { benchmarkDeleteBy(b, fullSizeSnapshot) })
	b.Run("no disk", func(b *testing.B) { benchmarkDeleteBy(b, fullSizeFromAfar) })
}

// benchAgent is one of the two that are compared.
type benchAgent struct {
	rules  model.Rules
	memory Memory
	cost   cost
	// cpuSeconds has an entry for each cycle. Unlike the time that passes, it does not depend on what else runs.
	cpuSeconds []float64
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for this process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// usualSeconds is the lower quartile, which leaves out the cycles that shared the processor's caches.
func (a *benchAgent) usualSeconds() float64 {
	return slices.Sorted(slices.Values(a.cpuSeconds))[len(a.cpuSeconds)/4]
}

func (a *benchAgent) cycle(snapshot *model.Snapshot, now time.Time) {
	for _, topic := range snapshot.Topics {
		for index := range topic.Partitions {
			topic.Partitions[index].Dates = nil
		}
	}
	// Collections would fall into step with the turns, and be charged to one side. What is allocated is counted apart.
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	before := cpuSeconds()
	defer func() { a.cpuSeconds = append(a.cpuSeconds, cpuSeconds()-before) }()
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
	with.cpuSeconds, without.cpuSeconds = nil, nil
	for b.Loop() {
		now = now.Add(with.rules.Interval)
		cycle()
	}
	b.ReportMetric(100*(with.usualSeconds()/without.usualSeconds()-1), "%cpu")
	b.ReportMetric(100*(with.cost.bytes/without.cost.bytes-1), "%allocated")
	b.ReportMetric(1000*without.usualSeconds(), "ms/evaluation")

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
