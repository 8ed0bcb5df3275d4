package policy

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

func (w *world) control() Control { return Control{Snapshot: w.snapshot(), Rules: w.rules, Now: w.now} }

func (w *world) pin(lasting time.Duration, untilGroup string) {
	w.enforcing = true
	w.pins = []model.Pin{{
		Name: "backfill", Topic: testTopic, Who: "ops", At: w.now, Until: w.now.Add(lasting), UntilGroup: untilGroup,
		From: map[int32]int64{0: w.log.StartOffset}, Earliest: true, MaxTimeMs: -1, MaxPartitionBytes: -1,
	}}
}

func TestPinHoldsAnEmptyTopicUntilItExpires(t *testing.T) {
	w := newWorld(t).transcribed()
	baseline := w.settings
	w.pin(day, "")
	w.run(2 * time.Minute)
	if hold := w.report.Holds[0]; w.settings.RetentionMs.Value != -1 || !hold.ProtectedUntil.Equal(w.pins[0].Until) || hold.LimitedBy != "the end of pin:backfill" {
		t.Fatalf("retention.ms %d, hold %+v", w.settings.RetentionMs.Value, hold)
	}
	w.produce(30, w.now.Add(-30*day))
	w.run(23 * time.Hour)
	if reader := w.report.Readers[0]; w.log.StartOffset != 0 || reader.Name != "pin:backfill" || reader.State != report.StateHeld {
		t.Fatalf("start %d, reader %+v", w.log.StartOffset, reader)
	}
	w.run(3 * time.Hour)
	w.wantActions(model.ActionHold, model.ActionUnpin, model.ActionRelease)
	if w.wantPages(); w.settings != baseline {
		t.Errorf("settings %+v", w.settings)
	}
}

func TestPinEndsOnlyOnceItsGroupHasMovedAndTheBackfillIsOver(t *testing.T) {
	w := newWorld(t).transcribed()
	baseline := w.settings
	w.pin(35*day, testGroup)
	w.commits[testGroup] = 0 // caught up on an empty topic, which is no progress
	w.run(6 * time.Hour)
	w.catchUp()
	for range 360 {
		w.produce(3, w.now.Add(-30*day))
		w.tick()
	}
	w.wantActions(model.ActionHold)
	if w.wantBackAt(baseline); len(w.pins) > 0 {
		t.Errorf("pins: %+v", w.pins)
	}
}

func TestHoldNamesThePinThatLastsLongest(t *testing.T) {
	w := newWorld(t)
	w.pin(35*day, "")
	long, short := w.pins[0], w.pins[0]
	short.Name, short.Until = "short", w.now.Add(2*day)
	for _, w.pins = range [][]model.Pin{{long, short}, {short, long}} {
		action, _, err := w.control().Hold(testTopic)
		if err != nil {
			t.Fatal(err)
		}
		wantText(t, action.Reason, long.Until.UTC().Format(time.RFC3339))
	}
}

func TestHoldComesDownToItsRuleAfterAPin(t *testing.T) {
	w := stalledWorld(t).transcribed()
	w.pin(3*day, "")
	w.run(3*day + time.Hour)
	if w.wantActions(model.ActionHold, model.ActionHold, model.ActionTighten, model.ActionUnpin); w.settings.RetentionMs.Value != (14 * day).Milliseconds() {
		t.Errorf("retention.ms is %d", w.settings.RetentionMs.Value)
	}
}

func TestFreezeStopsEveryWriteButNotAnOperator(t *testing.T) {
	w := stalledWorld(t).transcribed()
	baseline := w.settings
	w.freezes = []model.Freeze{{Who: "ops"}}
	w.run(47*time.Hour + 30*time.Minute)
	w.wantActions()
	wantText(t, w.wantState(report.StateAtRisk).Reason, "frozen")

	w.pin(time.Hour, "")
	action, limits, err := w.control().Hold(testTopic)
	if err != nil || limits.Ms != -1 {
		t.Fatalf("limits %+v, %v", limits, err)
	}
	w.apply(action)
	w.catchUp()
	w.run(day)
	w.wantActions(model.ActionHold)

	if action, _, err = w.control().Release(testTopic); err != nil {
		t.Fatal(err)
	}
	if w.apply(action); w.settings != baseline || len(w.pins) > 0 {
		t.Errorf("settings %+v, pins %+v", w.settings, w.pins)
	}
}
