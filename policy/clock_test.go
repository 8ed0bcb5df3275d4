package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

func TestLoneAgentThatStartsAheadDeletesByTheBrokersClock(t *testing.T) {
	for _, lead := range []time.Duration{10 * time.Minute, 365 * day} {
		withAndWithoutDisk(t, func(t *testing.T, w *deadlineWorld) {
			w.hearsBroker, w.producesPerTick = true, 1
			w.startsWithClockError(lead)
			w.awaitIncident("ahead of that of the ledger's broker")
			if w.keeps(testDeadline + time.Hour); len(w.applied) == 0 {
				t.Error("nothing was deleted")
			}
		})
	}
}

// By its own clock nothing is near the deadline.
func TestAgentThatIsBehindTheBrokerSaysSoAtOnce(t *testing.T) {
	withAndWithoutDisk(t, func(t *testing.T, w *deadlineWorld) {
		w.hearsBroker, w.producesPerTick = true, 1
		w.startsWithClockError(-day)
		w.steps(15 * time.Minute)
		wantText(t, w.incident(report.IncidentDeadline).Message, "1d behind that of the ledger's broker")
		w.startsWithClockError(0)
		w.keeps(testDeadline / 2)
		if len(w.applied) > 0 {
			t.Errorf("%+v", w.applied)
		}
	})
}

func TestUncheckedClockDeletesNothing(t *testing.T) {
	w := newDeadlineWorld(t, false)
	w.alsoTamper(func(s *model.Snapshot) { s.ClockUnchecked = "the ledger tells no time" })
	w.produce(3, w.now)
	w.awaitIncident("the ledger tells no time")
	if w.steps(testDeadline / 2); len(w.applied) > 0 {
		t.Errorf("%+v", w.applied)
	}
}

func TestWrongClockGivesNothingUp(t *testing.T) {
	scenarios := map[string]func(*world){
		"a pin": func(w *world) { w.pin(day, "") },
		"a stalled reader": func(w *world) {
			w.protect(model.HoldRule{Groups: []string{testGroup}, MaxTime: 60 * day, GiveUpAfter: day})
			w.commits[testGroup] = 0
			w.produce(3, w.now.Add(10*time.Minute-time.Duration(w.settings.RetentionMs.Value)*time.Millisecond))
		},
		"a declared retention": func(w *world) {
			w.commits[testGroup] = 0
			w.produce(3, w.now.Add(-2*day))
			w.declare(model.DeclaredRetention{Time: day})
		},
	}
	clocks := map[string]struct {
		lead    time.Duration
		witness func(*model.Snapshot, time.Time)
	}{
		"ahead of": {30 * day, func(s *model.Snapshot, now time.Time) { s.BrokerNow = now }},
		"behind":   {-30 * day, func(s *model.Snapshot, now time.Time) { s.BrokerNow = now }},
		"jumped":   {30 * day, func(s *model.Snapshot, now time.Time) { s.SteadyNow = now }},
	}
	for name, begin := range scenarios {
		for phrase, clock := range clocks {
			t.Run(name+", "+phrase, func(t *testing.T) {
				w := newWorld(t)
				begin(w)
				w.run(5 * time.Minute)
				for range 4 * 60 {
					w.pass()
					snapshot := w.snapshot()
					clock.witness(&snapshot, w.now)
					w.report, w.memory = Evaluate(snapshot, w.rules, w.now.Add(clock.lead), w.memory)
					for _, action := range w.report.Plan.Actions {
						if action.Deletes || len(action.EndsPins) > 0 {
							t.Fatalf("%+v", action)
						}
					}
				}
				wantText(t, strings.Join(w.report.Unknown, "\n"), phrase)
			})
		}
	}
}
