package policy

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

func (w *world) wantLoss(evidence model.LossEvidence, from, to int64) model.Loss {
	w.t.Helper()
	if losses := w.report.Losses; len(losses) != 1 || losses[0].Evidence != evidence || losses[0].FromOffset != from || losses[0].ToOffset != to {
		w.t.Fatalf("losses %+v, want one %s from %d to %d", losses, evidence, from, to)
	}
	return w.report.Losses[0]
}

func TestLossGrowsAndOutlivesTheReset(t *testing.T) {
	w := newWorld(t, "retention.bytes=30000").transcribed()
	w.produce(5, w.now)
	w.producesPerTick, w.commits[testGroup] = 5, 3
	w.until("two segments to go", func() bool { return w.log.StartOffset == 20 })
	w.wantState(report.StateLost)
	wantText(t, w.wantLoss(model.LossSeen, 3, 20).Reason, "retention.bytes=30000B")

	w.producesPerTick, w.commits[testGroup] = 0, w.log.EndOffset
	w.tick()
	w.wantState(report.StateSafe)
	w.wantPages(report.IncidentLoss, report.IncidentSkip)
	w.run(day)
	w.wantLoss(model.LossSeen, 3, 20)
	w.wantPages()
}

func TestResetBetweenTwoLooksIsInferred(t *testing.T) {
	w := newWorld(t, "retention.bytes=30000").transcribed()
	w.produce(25, w.now)
	w.readsPerTick[testGroup] = 1
	w.run(5 * time.Minute)
	w.producesPerTick, w.commits[testGroup] = 30, 21
	w.tick()
	w.wantNoLoss()
	w.producesPerTick = 0
	w.tick()
	w.wantLoss(model.LossInferred, 5, 20)
}

func TestSlowReaderMayHaveSpedUpJustInTime(t *testing.T) {
	w := newWorld(t, "retention.bytes=30000").transcribed()
	w.produce(25, w.now)
	w.readsPerTick[testGroup] = 1
	w.run(5 * time.Minute)
	w.producesPerTick, w.commits[testGroup] = 30, 21
	w.tick()
	w.producesPerTick, w.readsPerTick[testGroup] = 0, 17
	w.tick()
	w.wantNoLoss()
	w.wantPages(report.IncidentSkip)
}

func TestStalledReaderMayHaveStartedJustInTime(t *testing.T) {
	w := newWorld(t, "retention.bytes=30000").transcribed()
	w.produce(25, w.now)
	w.commits[testGroup] = 3
	w.run(5 * time.Minute)
	w.producesPerTick, w.commits[testGroup] = 30, 22
	w.tick()
	w.wantNoLoss()
	w.wantPages(report.IncidentSkip)
	if skip := w.report.Skips[0]; skip.FromOffset != 3 || skip.ToOffset != 20 {
		t.Errorf("got %+v", skip)
	}
}

func TestReclaimBehindASpurtIsNoLoss(t *testing.T) {
	for _, deleteUnread := range []bool{false, true} {
		w := newWorld(t)
		w.rules.Topics = []model.TopicRule{{Topics: []string{testTopic}, Reclaim: &model.ReclaimRule{DeleteUnread: deleteUnread}}}
		w.produce(25, w.now)
		w.commits[testGroup] = 3
		w.run(10 * time.Minute)
		w.commits[testGroup], w.log.StartOffset = 22, 20
		if w.tick(); (len(w.report.Skips) > 0) != deleteUnread {
			t.Errorf("delete_unread=%v: losses %+v", deleteUnread, w.report.Losses)
		}
	}
}

func TestFastReaderBehindAMovingStartLosesNothing(t *testing.T) {
	w := newWorld(t, "retention.bytes=20000")
	w.producesPerTick, w.readsPerTick[testGroup] = 100, 100
	w.tick()
	if w.run(time.Hour); len(w.report.Losses) > 0 {
		t.Errorf("losses: %+v", w.report.Losses)
	}
}

func TestPurgeBehindTheCommitIsNoLoss(t *testing.T) {
	w := newWorld(t)
	w.produce(35, w.now)
	w.commits[testGroup] = 3
	w.run(5 * time.Minute)
	w.commits[testGroup], w.log.StartOffset = 25, 25
	if w.tick(); len(w.report.Losses)+len(w.report.Skips) > 0 {
		t.Errorf("losses: %+v", w.report.Losses)
	}
}

func TestAbandonedGroupIsReportedOnceWithoutAPage(t *testing.T) {
	w := newWorld(t, "retention.bytes=30000").transcribed()
	w.produce(60, w.now)
	w.producesPerTick, w.commits[testGroup] = 5, 3
	w.run(20 * time.Minute)
	w.wantState(report.StateLost)
	w.wantLoss(model.LossOld, 3, w.log.StartOffset)
	w.wantPages()
}

func TestRecreatedTopicStartsAfresh(t *testing.T) {
	w := newWorld(t, "retention.ms=2h")
	w.protect(model.HoldRule{MaxTime: day})
	w.producesPerTick, w.commits[testGroup] = 1, 0
	w.until("the hold", w.isHeld)

	// The new topic happens to have the very value that the old one was held at.
	w.topicID, w.log, w.commits = "id-2", retention.Log{Segments: []retention.Segment{{}}}, map[string]int64{}
	w.run(3 * time.Hour)
	if len(w.report.Readers)+len(w.report.Holds)+len(w.report.Losses) > 0 || len(w.applied) != 1 {
		t.Errorf("report %+v, actions %+v", w.report, w.applied)
	}
}
