package policy

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

func (w *world) declare(retention model.DeclaredRetention) {
	if len(w.rules.Topics) == 0 {
		w.rules.Topics, w.enforcing = []model.TopicRule{{Topics: []string{"*"}}}, true
	}
	w.rules.Topics[0].Retention = &retention
}

func (w *world) wantRetention(want retention.Limits) {
	w.t.Helper()
	if got := w.settings.Limits(); got != want {
		w.t.Fatalf("retention %+v, want %+v; plan %+v", got, want, w.report.Plan)
	}
}

func TestDeclaredRetentionRaisesAtOnceAndLowersWithCare(t *testing.T) {
	w := newWorld(t).transcribed()
	w.producesPerTick, w.commits["unprotected"] = 1, 0
	w.run(10 * time.Hour)
	twoAtNight := &model.Window{Schedule: "0 2 * * * UTC", For: time.Hour, Next: func(after time.Time) time.Time {
		return after.Add(-2 * time.Hour).Truncate(day).Add(day + 2*time.Hour)
	}}
	w.declare(model.DeclaredRetention{Time: 3 * day, TopicBytes: 200 * recordBytes, Window: twoAtNight})
	w.tick()
	w.wantRetention(retention.Limits{Ms: (3 * day).Milliseconds(), Bytes: -1})

	w.run(12 * time.Hour)
	wantText(t, w.report.Plan.Topics[0].Note, "waits for a reader")
	w.readsPerTick["unprotected"] = 1 << 20
	w.tick()
	wantText(t, w.report.Plan.Topics[0].Note, "window", "2026-03-03T02:00:00Z")

	w.until("the lowering", func() bool { return len(w.applied) > 1 })
	w.wantRetention(retention.Limits{Ms: (3 * day).Milliseconds(), Bytes: 200 * recordBytes})
	if w.now.Hour() != 2 || !w.applied[1].Deletes {
		t.Errorf("at %v: %+v", w.now, w.applied[1])
	}
	w.run(day)
	w.wantActions(model.ActionDeclare, model.ActionDeclare)
	w.wantPages()
}

func TestTopicBytesAreDividedOverThePartitions(t *testing.T) {
	if got := (&model.DeclaredRetention{TopicBytes: 300}).ValueOf(retention.KeyBytes, 4); got != 75 {
		t.Errorf("got %d", got)
	}
}

func TestOutsideChangeToADeclaredTopicWins(t *testing.T) {
	w := newWorld(t).transcribed()
	w.declare(model.DeclaredRetention{Time: 3 * day})
	w.run(time.Hour)
	w.set("retention.ms=1h")
	w.run(time.Hour)
	w.wantActions(model.ActionDeclare, model.ActionFreeze)
	w.wantPages(report.IncidentOutsideChange)
}

func TestReleaseGoesStraightToAHigherDeclaredValue(t *testing.T) {
	w := stalledWorld(t).transcribed()
	w.declare(model.DeclaredRetention{Time: 3 * day})
	w.until("the hold", w.isHeld)
	w.declare(model.DeclaredRetention{Time: 10 * day})
	w.run(day)
	w.wantRetention(retention.Limits{Ms: (10 * day).Milliseconds(), Bytes: -1})
	if w.wantPages(); len(w.report.Losses) > 0 || w.isHeld() {
		t.Errorf("losses %+v, holds %+v", w.report.Losses, w.report.Holds)
	}
}
