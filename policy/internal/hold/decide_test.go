package hold

import (
	"cmp"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

const (
	day                   = 24 * time.Hour
	baselineMs, ceilingMs = int64(2 * day / time.Millisecond), int64(14 * day / time.Millisecond)
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// situation is a topic's latest intent and its retention.ms, which together make a state.
type situation struct {
	kind                       model.ActionKind
	isConfirmed, isTight, shed bool
	valueMs                    int64
}

var situations = map[report.HoldState]situation{
	report.HoldUnknown:   {kind: model.ActionHold, isConfirmed: true},
	report.HoldBaseline:  {valueMs: baselineMs},
	report.HoldRaising:   {kind: model.ActionHold, valueMs: ceilingMs},
	report.HoldHeld:      {kind: model.ActionHold, isConfirmed: true, valueMs: ceilingMs},
	report.HoldTight:     {kind: model.ActionHold, isConfirmed: true, isTight: true, valueMs: ceilingMs},
	report.HoldReverted:  {kind: model.ActionHold, isConfirmed: true, valueMs: baselineMs},
	report.HoldForeign:   {kind: model.ActionHold, isConfirmed: true, valueMs: baselineMs + 1},
	report.HoldReleasing: {kind: model.ActionRelease, valueMs: ceilingMs},
	report.HoldShed:      {kind: model.ActionRelease, isConfirmed: true, shed: true, valueMs: baselineMs},
}

func (s situation) status(freezes ...model.Freeze) *Status {
	baseline := retention.Limit{Value: baselineMs, Override: true}
	topic := model.Topic{Settings: retention.Settings{Delete: true, RetentionMs: baseline, RetentionBytes: retention.Limit{Value: -1}}}
	topic.Settings.RetentionMs.Value = s.valueMs
	if s.valueMs == 0 {
		topic.Problem = "refused"
	}
	snapshot := model.Snapshot{Enforcing: true, Freezes: freezes, Topics: map[string]model.Topic{"orders": topic}}
	if s.kind != "" {
		held := model.HeldSetting{Key: retention.KeyMs, Baseline: baseline, Raised: []int64{ceilingMs}}
		intent := model.Intent{Kind: s.kind, Generation: 1, Tight: s.isTight, Settings: []model.HeldSetting{held}}
		if s.isConfirmed {
			intent.ConfirmedAt = now
		}
		if s.shed {
			intent.ShedAt = now
		}
		snapshot.Intents = map[string]model.Intent{"orders": intent}
	}
	rule := model.TopicRule{Topics: []string{"*"}, Hold: &model.HoldRule{MaxTime: 14 * day}}
	_, topics := scene.Gather(snapshot, model.Rules{Interval: time.Minute, WarnBefore: day, Topics: []model.TopicRule{rule}}, now, nil)
	return Classify(topics[0])
}

func inputs(status *Status, demand Demand) *Inputs {
	room := model.Room{Brokers: []int32{int32(status.Scene.Peers.Self)}, Fit: retention.Unlimited, Most: retention.Unlimited}
	return &Inputs{Status: status, Own: &demand, All: &demand, Pressure: Pressure{OwnRoom: room, Room: room}}
}

type outcome struct {
	why  Why
	wait Wait
}

func outcomeOf(in *Inputs) outcome {
	decision, _ := Decide(in, Timers{})
	return outcome{cmp.Or(decision.Write, &Write{}).Why, decision.Wait}
}

func TestEveryStateMeetsEveryDemand(t *testing.T) {
	known := Need{Evidence: Complete()}
	demands := [...]Demand{
		{Wants: &Cause{Kind: ShortMargin}, Protected: known, Everyone: known},
		{IsClear: true, Protected: known, Everyone: known},
		{IsClear: true, Protected: known, Everyone: known, Bystander: &Cause{Kind: Dependent}},
		{}, // nothing is known
	}
	// A reader needs the hold; all are clear; all but a bystander are; nothing is known.
	for state, want := range map[report.HoldState][len(demands)]outcome{
		report.HoldUnknown:   {{0, WaitSettings}, {0, WaitSettings}, {0, WaitSettings}, {0, WaitSettings}},
		report.HoldBaseline:  {{WhyWanted, WaitWanted}, {}, {}, {}},
		report.HoldRaising:   {{WhyUnconfirmedHold, WaitWanted}, {WhyClear, WaitDue}, {WhyBystanders, WaitBystanders}, {WhyUnconfirmedHold, WaitEvidence}},
		report.HoldHeld:      {{0, WaitWanted}, {WhyClear, WaitDue}, {WhyBystanders, WaitBystanders}, {0, WaitEvidence}},
		report.HoldTight:     {{0, WaitWanted}, {WhyClear, WaitDue}, {WhyBystanders, WaitBystanders}, {0, WaitEvidence}},
		report.HoldReverted:  {{WhyReverted, WaitWanted}, {WhyUnneeded, NoWait}, {WhyUnneeded, NoWait}, {}},
		report.HoldForeign:   {{WhyForeign, WaitForeign}, {WhyForeign, WaitForeign}, {WhyForeign, WaitForeign}, {WhyForeign, WaitForeign}},
		report.HoldReleasing: {{0, WaitWanted}, {WhyClear, WaitDue}, {WhyBystanders, WaitBystanders}, {0, WaitEvidence}},
		report.HoldShed:      {{0, WaitShed}, {}, {}, {}},
	} {
		status := situations[state].status()
		if status.State != state {
			t.Errorf("%+v is %s, want %s", situations[state], status.State, state)
		}
		for column, demand := range demands {
			if got := outcomeOf(inputs(status, demand)); got != want[column] {
				t.Errorf("%s, column %d: got %+v, want %+v", state, column, got, want[column])
			}
			frozen := situations[state].status(model.Freeze{Who: "ops"})
			if got := outcomeOf(inputs(frozen, demand)); got.why != 0 {
				t.Errorf("%s, column %d: a write under an operator's freeze: %+v", state, column, got)
			}
		}
	}
}

func TestShedComesBeforeAnyDemandAndTheAgentsOwnFreeze(t *testing.T) {
	for _, state := range []report.HoldState{report.HoldRaising, report.HoldHeld, report.HoldTight, report.HoldReleasing} {
		in := inputs(situations[state].status(model.Freeze{Topic: "orders", Outside: true}), Demand{Wants: &Cause{Kind: Pinned}})
		in.ShedFor = "/data on broker 1"
		if got := outcomeOf(in); got != (outcome{WhyShed, WaitShedding}) {
			t.Errorf("%s: got %+v", state, got)
		}
	}
}

func TestOnlyARecentShedWaitsForThePressureToEnd(t *testing.T) {
	for age, want := range map[time.Duration]Wait{30 * time.Minute: WaitShed, 2 * time.Hour: WaitWanted} {
		in := inputs(situations[report.HoldShed].status(), Demand{Wants: &Cause{Kind: ShortMargin}})
		in.Intent.ShedAt, in.Room.Pressed = now.Add(-age), true
		if got := outcomeOf(in); got.wait != want {
			t.Errorf("after %v: got %+v", age, got)
		}
	}
}

func TestAskingTwiceMovesNoTimer(t *testing.T) {
	known := Need{Evidence: Complete()}
	in := inputs(situations[report.HoldHeld].status(), Demand{IsClear: true, LeadSeconds: 60, Protected: known, Everyone: known})
	first, timers := Decide(in, Timers{})
	again, same := Decide(in, timers)
	if first.Wait != WaitClear || again != first || same != timers {
		t.Errorf("first %+v with %+v, then %+v with %+v", first, timers, again, same)
	}
}

// The broker that was asked may be behind, and a confirmation speaks only for the keys that were written.
func TestLoweringOneLimitSettlesAnUnseenWriteOfTheOther(t *testing.T) {
	const shownBytes = 8 << 30
	for _, unseenBytes := range []int64{shownBytes / 2, shownBytes * 2} {
		status := situations[report.HoldRaising].status()
		status.Settings.RetentionBytes = retention.Limit{Value: shownBytes, Override: true}
		intent := status.Intent
		intent.Settings = append(intent.Settings, model.HeldSetting{
			Key: retention.KeyBytes, Baseline: retention.Limit{Value: 1 << 30, Override: true}, Raised: []int64{shownBytes, unseenBytes},
		})
		status.Scene.Intents["orders"] = intent
		known := Need{Evidence: Complete()}
		in := inputs(Classify(status.Topic), Demand{Wants: &Cause{Kind: ShortMargin}, Protected: known, Everyone: known})
		in.Room.Fit.Ms, in.Room.Most.Ms = ceilingMs/2, ceilingMs/2

		decision, _ := Decide(in, Timers{})
		write := cmp.Or(decision.Write, &Write{})
		held, _ := write.Intent.Setting(retention.KeyBytes)
		if write.Why != WhyNoRoom || !changesKey(write.Changes, retention.KeyBytes) || held.Latest() != max(shownBytes, unseenBytes) {
			t.Errorf("after an unseen write of %d: %+v", unseenBytes, write)
		}
	}
}
