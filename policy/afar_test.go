package policy

import (
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/bounds"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// fromAfar takes the agent's disk away, and gives it what the admin API would tell.
func (w *world) fromAfar(tellsSizes bool) *world {
	w.tamper = func(s *model.Snapshot) {
		key, partition := model.TopicPartition{Topic: testTopic}, &s.Topics[testTopic].Partitions[0]
		broker := model.RemoteBroker{ID: 2, Inherited: w.inherited}
		var sizeBytes units.Quantity[int64]
		if tellsSizes {
			sizeBytes = units.Known(w.log.SizeBytes())
			broker.Dirs = []model.RemoteDir{{
				Path: "/data", TotalBytes: units.Known(w.usedBytes() + w.freeBytes), FreeBytes: units.Known(w.freeBytes),
				SizeBytes: map[model.TopicPartition]int64{key: w.log.SizeBytes()},
			}}
		}
		s.BrokerID, s.LogDirs, s.OtherBrokers = units.Quantity[int64]{}, nil, []model.RemoteBroker{broker}
		s.ClusterAgent, s.WholeCluster, s.Daemon = model.ClusterAgentID(1), true, true
		partition.Local, partition.Leads, partition.FromAfar, partition.Bounds = false, false, true, w.bounds(sizeBytes)
	}
	return w
}

func (w *world) bounds(sizeBytes units.Quantity[int64]) *bounds.Log {
	look := bounds.Look{
		AtMs: w.now.UnixMilli(), StartOffset: w.log.StartOffset, EndOffset: w.log.EndOffset, SizeBytes: sizeBytes, Broker: 2,
		MaxBatchBytes: w.settings.MaxBatchBytes, IsTiered: w.settings.RemoteStorage,
	}
	if look.IsTiered {
		look.LocalStartOffset = units.Known(w.log.Segments[0].BaseOffset)
	}
	log, positions := w.memory.Bounds(model.TopicPartition{Topic: testTopic}, w.topicID)
	for _, commit := range w.commits {
		positions = append(positions, max(commit, w.log.StartOffset))
	}
	return new(w.date(log.Observe(look), positions))
}

func (w *world) date(log bounds.Log, positions []int64) bounds.Log {
	aim := bounds.Aim{Limits: w.settings.Limits().AtMost(w.inherited.Limits()), Horizon: day}
	for askMs, isNeeded := log.Question(positions, aim); isNeeded; askMs, isNeeded = log.Question(positions, aim) {
		index := slices.IndexFunc(w.timestampsMs[w.log.StartOffset:], func(ms int64) bool { return ms >= askMs })
		if offset := w.log.StartOffset + int64(index); index >= 0 {
			log = log.Learn(askMs, offset, w.timestampsMs[offset])
		} else {
			log = log.Learn(askMs, -1, 0)
		}
	}
	return log.Keeping(positions, aim)
}

func TestAgentWithNoDiskHoldsAndReleases(t *testing.T) {
	for name, overrides := range map[string][]string{"by time": nil, "by size": {"retention.ms=-1", "retention.bytes=200000"}} {
		t.Run(name, func(t *testing.T) {
			w := stalledWorld(t, overrides...).fromAfar(true).transcribed()
			baseline := w.settings
			w.until("the hold", w.isHeld)
			w.run(day)
			if reader := w.wantState(report.StateHeld); reader.Exact || len(w.report.Losses) > 0 {
				t.Errorf("%+v, and losses %+v", reader, w.report.Losses)
			}
			w.readsPerTick[testGroup] = 10_000
			w.until("the release", func() bool { return !w.isHeld() })
			w.wantBackAt(baseline)
		})
	}
}

func TestBoundIsNeverLaterThanTheMargin(t *testing.T) {
	for _, overrides := range [][]string{nil, {"retention.bytes=200000"}} {
		exact, afar := stalledWorld(t, overrides...), stalledWorld(t, overrides...).fromAfar(true)
		exact.enforcing, afar.enforcing, exact.rules.Topics, afar.rules.Topics = false, false, nil, nil
		for exact.tick(); exact.reader().State != report.StateLost; exact.tick() {
			afar.tick()
			if bound, margin := afar.reader().MarginSeconds.Or(0), exact.reader().MarginSeconds.Or(units.Forever); bound > margin {
				t.Fatalf("%v at %s: the bound is %v s, and the margin %v s", overrides, afar.now, bound, margin)
			}
		}
		if !afar.pages(report.IncidentAtRisk) {
			t.Errorf("%v: no incident came before the loss: %s", overrides, afar.reader().Reason)
		}
	}
}

// fullWorld has a partition at its size limit before the first look.
func fullWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, "retention.bytes=200000")
	w.protect(model.HoldRule{MaxTime: 14 * day, MaxPartitionBytes: 1 << 30})
	w.producesPerTick = 3
	for range 100 {
		w.pass()
	}
	return w
}

func TestSizeAloneEarnsAHoldAndNoPage(t *testing.T) {
	w := fullWorld(t).fromAfar(true).transcribed()
	w.commits[testGroup] = w.log.EndOffset - 5
	w.until("the hold", w.isHeld)
	w.wantPages()

	unguarded := fullWorld(t).fromAfar(true)
	unguarded.rules.Topics, unguarded.commits[testGroup] = nil, unguarded.log.EndOffset-5
	unguarded.run(10 * time.Minute)
	wantText(t, unguarded.wantState(report.StateUnknown).Reason, "not all that it has unread was seen to arrive")
	unguarded.wantPages()
}

func TestReaderThatKeepsUpWithAFullPartitionIsLeftAlone(t *testing.T) {
	w := fullWorld(t).fromAfar(true)
	w.commits[testGroup], w.readsPerTick[testGroup] = w.log.EndOffset-2, 3
	for tick := range 300 {
		if w.tick(); tick > 1 && (w.isHeld() || w.reader().State != report.StateSafe) {
			t.Fatalf("tick %d: %+v, holds %+v", tick, w.reader(), w.report.Holds)
		}
	}
	w.wantPages()
}

func TestTimeRuleWorksWhereSizesAreRefused(t *testing.T) {
	w := stalledWorld(t, "retention.bytes=1000000000").fromAfar(false).transcribed()
	w.rules.Topics = nil
	w.run(day / 2)
	w.wantPages()
	w.until("the warning", func() bool { return w.pages(report.IncidentAtRisk) })
	wantText(t, w.wantState(report.StateAtRisk).Reason, "in as little as", "retention.ms=2d")
}

func TestLastOffsetMayBeAMarker(t *testing.T) {
	w := newWorld(t).fromAfar(true).transcribed()
	w.rules.Interval = time.Hour
	w.produce(5, w.now)
	w.commits[testGroup] = 4
	for range 72 {
		w.tick()
		w.wantPages()
	}
	if len(w.report.Losses) > 0 || len(w.report.Skips) != 1 {
		t.Errorf("losses %+v, skips %+v", w.report.Losses, w.report.Skips)
	}
}

func TestLoneRecordAfterCatchingUpIsNoMarker(t *testing.T) {
	w := newWorld(t).fromAfar(true)
	w.rules.Interval = time.Hour
	w.produce(4, w.now)
	w.commits[testGroup] = 4
	w.run(2 * time.Hour)
	w.produce(1, w.now)
	w.until("the warning", func() bool { return w.pages(report.IncidentAtRisk) })
	w.until("the loss", func() bool { return w.pages(report.IncidentLoss) })
}

func TestSidecarHasTheLastWord(t *testing.T) {
	w := stalledWorld(t).fromAfar(true)
	afar := w.tamper
	w.tamper = func(s *model.Snapshot) {
		afar(s)
		s.Agents = []model.AgentReport{{ID: 2, Rules: w.rules.SharedFingerprint(), Witnessed: true}}
	}
	w.until("the loss", func() bool { return w.pages(report.IncidentLoss) || w.pages(report.IncidentAtRisk) || w.isHeld() })
	if w.wantPages(report.IncidentLoss); w.report.Plan.Writer || len(w.applied) > 0 {
		t.Errorf("it wrote %+v", w.applied)
	}
}

func TestUndatedReaderStopsTheFirstTimeLimit(t *testing.T) {
	w := newWorld(t, "retention.ms=-1", "retention.bytes=1000000000").fromAfar(true)
	w.producesPerTick, w.commits[testGroup] = 1, 0
	w.run(10 * time.Hour)
	w.alsoTamper(func(s *model.Snapshot) { s.Topics[testTopic].Partitions[0].Bounds.Marks = nil }) // the look-ups fail
	w.declare(model.DeclaredRetention{Time: 3 * time.Hour})
	if w.run(time.Hour); w.log.StartOffset != 0 {
		t.Fatalf("%+v", w.applied)
	}
	w.catchUp()
	w.until("the lowering", func() bool { return w.settings.RetentionMs.Value > 0 })
}
