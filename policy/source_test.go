package policy

import (
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// mirror makes the world's group a source, whose position is as old as it trails.
type mirror struct {
	trails  time.Duration
	problem string
}

func (w *world) readBy(m *mirror) {
	if w.tamper == nil {
		w.tamper = func(*model.Snapshot) {}
	}
	w.alsoTamper(func(s *model.Snapshot) {
		s.Daemon = true
		for index := range s.Groups {
			group := &s.Groups[index]
			group.Kind, group.Members, group.AsOf, group.Problem = model.KindMirrorMaker, units.Quantity[int64]{}, w.now.Add(-m.trails), m.problem
		}
	})
}

// withAndWithoutADisk runs test on a topic that keeps two hours of ten records a minute.
func withAndWithoutADisk(t *testing.T, test func(*testing.T, *world)) {
	for name, hasDisk := range map[string]bool{"with a disk": true, "with none": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "retention.ms=7200000")
			if w.producesPerTick, w.commits[testGroup] = 10, 0; !hasDisk {
				w.fromAfar(true)
			}
			test(t, w)
		})
	}
}

func TestFailedSourceKeepsItsHold(t *testing.T) {
	withAndWithoutADisk(t, func(t *testing.T, w *world) {
		w.transcribed().protect(model.HoldRule{MaxTime: 14 * day})
		baseline, m := w.settings, &mirror{problem: "the target does not answer"}
		w.readBy(m)
		// Nothing but its last position is known, as after a restart.
		w.until("the hold", w.isHeld)
		w.run(3 * time.Hour)
		wantText(t, w.wantState(report.StateUnknown).Reason, m.problem)
		if w.log.StartOffset != 0 || w.reader().Kind != model.KindMirrorMaker {
			t.Fatalf("the log starts at %d, for %+v", w.log.StartOffset, w.reader())
		}

		w.catchUp()
		w.run(3 * time.Hour)
		if !w.isHeld() {
			t.Fatal("a position that is only the last known has ended the hold")
		}
		wantText(t, w.report.Holds[0].Waiting, "the position of billing is not known", m.problem)
		w.happens("the source answers")
		m.problem = ""
		w.until("the release", func() bool { return !w.isHeld() })
		w.wantBackAt(baseline)
		w.wantNoLoss()
	})
}

func TestFailedSourceBlocksOnlyItsOwnTopics(t *testing.T) {
	for name, test := range map[string]struct {
		lastTopic         string
		isNamed, reclaims bool
	}{
		"it read this topic": {lastTopic: testTopic},
		"the rule names it":  {lastTopic: "clicks", isNamed: true},
		"it read another":    {lastTopic: "clicks", reclaims: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := smallDisk(t)
			w.rules.Topics[0].Reclaim, w.rules.Topics[0].Hold.Groups = &model.ReclaimRule{}, []string{"*"}
			if test.isNamed {
				w.rules.Topics[0].Hold.Groups = []string{"*", "etl"}
			}
			w.catchUp()
			w.tamper = func(s *model.Snapshot) {
				last := map[model.TopicPartition]int64{{Topic: test.lastTopic}: w.log.EndOffset}
				s.Groups = append(s.Groups, model.Group{Name: "etl", Kind: model.KindSpark, Problem: "it is gone", Commits: last})
			}
			w.run(990 * time.Minute)
			isListed := slices.ContainsFunc(w.report.Readers, func(reader report.Reader) bool { return reader.Name == "etl" })
			if w.did(model.ActionReclaim) != test.reclaims || isListed == test.reclaims {
				t.Errorf("actions %+v, readers %+v", w.applied, w.report.Readers)
			}
		})
	}
}

func TestSourceThatLeavesTheConfigEndsItsHold(t *testing.T) {
	w := newWorld(t, "retention.ms=7200000")
	w.protect(model.HoldRule{MaxTime: 14 * day})
	w.producesPerTick, w.commits[testGroup] = 10, 0
	w.readBy(&mirror{})
	w.until("the hold", w.isHeld)
	clear(w.commits)
	if took := w.until("the release", func() bool { return !w.isHeld() }); took > time.Hour {
		t.Errorf("it took %s", took)
	}
}

func TestOldPositionIsNoLoss(t *testing.T) {
	withAndWithoutADisk(t, func(_ *testing.T, w *world) {
		w.readBy(&mirror{trails: 65 * time.Second})
		w.catchUp()
		w.run(time.Hour)
		// It reads everything at once, DeleteRecords follows it closely, and it saves its position every other minute.
		clear(w.readsPerTick)
		for minute := range 30 {
			w.pass()
			if w.log.StartOffset = w.log.EndOffset - 1; minute%2 == 1 {
				w.commits[testGroup] = w.log.EndOffset
			}
			w.retain()
			w.look()
		}
		w.wantNoLoss()
	})
}

func TestStoppedSourceHasItsLossOnRecord(t *testing.T) {
	withAndWithoutADisk(t, func(t *testing.T, w *world) {
		w.transcribed().readBy(&mirror{trails: 65 * time.Second})
		w.until("a deletion", func() bool { return w.log.StartOffset > 0 })
		wantText(t, w.wantState(report.StateAtRisk).Reason, "unless a newer one shows otherwise")
		w.wantNoLoss()
		w.producesPerTick = 0
		w.run(3 * time.Hour)
		w.wantLoss(model.LossSeen, 0, w.log.EndOffset)
		w.restartFromJSON()
		w.tick()
		w.wantState(report.StateLost)
	})
}

func TestWhatGoesWhileASourceFailsIsOnRecord(t *testing.T) {
	withAndWithoutADisk(t, func(t *testing.T, w *world) {
		m := &mirror{}
		w.readBy(m)
		w.catchUp()
		w.run(10 * time.Minute)
		m.problem = "it is stale"
		clear(w.readsPerTick)
		w.run(3 * time.Hour)
		m.problem, w.commits[testGroup] = "", w.log.EndOffset
		w.look()
		if skips := w.report.Skips; len(skips) != 1 || skips[0].FromOffset != 100 || skips[0].ToOffset != w.log.StartOffset {
			t.Errorf("the log start went to %d, and the skips are %+v", w.log.StartOffset, skips)
		}
	})
}

func TestShareGroupNeverJumps(t *testing.T) {
	w := newWorld(t, "retention.ms=7200000")
	w.producesPerTick, w.commits[testGroup] = 10, 0
	w.editGroup(func(group *model.Group) { group.Kind, group.Members = model.KindShareGroup, units.Known[int64](0) })
	w.run(3 * time.Hour)
	if reader := w.wantState(report.StateLost); !reader.CommitExpiresInSeconds.IsUnknown() {
		t.Errorf("its position does not expire: %+v", reader)
	}
	w.commits[testGroup] = w.log.EndOffset
	if w.look(); len(w.report.Skips) > 0 {
		t.Errorf("it goes on from the log start, but: %+v", w.report.Skips)
	}
}

func TestClockThatWasAheadHidesNoSourcesLoss(t *testing.T) {
	w := newWorld(t, "retention.ms=7200000")
	w.producesPerTick, w.commits[testGroup] = 10, 0
	w.readBy(&mirror{trails: 65 * time.Second})
	w.run(time.Hour)
	w.log.StartOffset, w.now = 5, w.now.Add(365*day)
	w.look()
	w.now = w.now.Add(-365 * day)
	w.run(10 * time.Minute)
	w.wantLoss(model.LossSeen, 0, 5)
}

func TestSourceThatWasNeverReadMayNeedAnyTopic(t *testing.T) {
	neverRead := func(s *model.Snapshot) {
		s.Groups = append(s.Groups, model.Group{Name: "etl", Kind: model.KindSpark, Problem: "it is not mounted"})
	}
	t.Run("no reclaim", func(t *testing.T) {
		w := smallDisk(t)
		w.rules.Topics[0].Reclaim, w.tamper = &model.ReclaimRule{}, neverRead
		w.catchUp()
		if w.run(990 * time.Minute); w.did(model.ActionReclaim) {
			t.Errorf("%+v", w.applied)
		}
	})
	t.Run("no shorter retention", func(t *testing.T) {
		w := newWorld(t)
		w.tamper = neverRead
		w.declare(model.DeclaredRetention{Time: 3 * time.Hour})
		w.run(10 * time.Minute)
		w.wantRetention(w.inherited.Limits())
		wantText(t, w.report.Plan.Topics[0].Note, "the position of etl is not known", "it is not mounted")
		w.rules.Topics[0].IgnoreGroups = []string{"etl"}
		w.until("the lowering", func() bool { return len(w.applied) > 0 })
	})
	t.Run("a hold ends as ever", func(t *testing.T) {
		w := stalledWorld(t)
		w.tamper = neverRead
		w.until("the hold", w.isHeld)
		w.catchUp()
		if took := w.until("the release", func() bool { return !w.isHeld() }); took > 2*time.Hour {
			t.Errorf("it took %s", took)
		}
	})
}

// A mirror saves its last record, so it stands at the marker of the last transaction.
func TestMirrorAtAMarkerIsQuietWithNoDisk(t *testing.T) {
	w := newWorld(t).fromAfar(true)
	w.rules.Interval = 10 * time.Minute
	w.readBy(&mirror{trails: 65 * time.Second})
	for range 3 {
		w.produce(5, w.now)
		w.commits[testGroup] = w.log.EndOffset - 1
		w.tick()
	}
	for end := w.now.Add(5 * day); w.now.Before(end); w.tick() {
		w.wantPages()
	}
	if len(w.report.Losses) > 0 {
		t.Errorf("losses: %+v", w.report.Losses)
	}
}

func TestWhatGoesWhileASourceFailsFromTheStartIsOnRecord(t *testing.T) {
	withAndWithoutADisk(t, func(t *testing.T, w *world) {
		m := &mirror{problem: "it is stale"}
		w.readBy(m)
		w.run(3 * time.Hour)
		if w.report.Complete || !w.report.LacksOnlySources {
			t.Errorf("want only the source missing: %q", w.report.Unknown)
		}
		goneTo := w.log.StartOffset
		m.problem, w.commits[testGroup] = "", w.log.EndOffset
		w.catchUp()
		w.run(10 * time.Minute)
		if skips := w.report.Skips; len(skips) != 1 || skips[0].FromOffset != 0 || skips[0].ToOffset < goneTo {
			t.Errorf("offsets 0 to %d went, and the skips are %+v", goneTo, skips)
		}
	})
}
