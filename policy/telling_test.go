package policy

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
)

func TestLossByARescueIsNotBlamedOnRetention(t *testing.T) {
	w := newWorld(t)
	w.producesPerTick, w.commits[testGroup] = 10, 0
	w.run(time.Hour)
	w.tamper = func(s *model.Snapshot) { s.Topics, s.Groups, s.GroupsListed = nil, nil, false }
	w.run(10 * time.Minute)
	w.tamper, w.log.Segments = nil, w.log.Segments[20:]
	w.run(5 * time.Minute)
	if len(w.report.Losses) != 1 {
		t.Fatalf("the losses are %+v", w.report.Losses)
	}
	wantText(t, w.report.Losses[0].Reason, "a rescue")
}

func TestHoldThatCannotBeSeenHasAnUnknownEnd(t *testing.T) {
	for name, blind := range map[string]func(*model.Snapshot){
		"silent cluster":     func(s *model.Snapshot) { s.Topics, s.Groups, s.GroupsListed = nil, nil, false },
		"silent coordinator": func(s *model.Snapshot) { s.Groups, s.GroupsListed = nil, false },
	} {
		w := stalledWorld(t)
		w.until("the hold", w.isHeld)
		if hold := w.report.Holds[0]; hold.EndUnknown {
			t.Errorf("with all in sight: %+v", hold)
		}
		w.tamper = blind
		if w.tick(); !w.report.Holds[0].EndUnknown {
			t.Errorf("%s: %+v", name, w.report.Holds[0])
		}
	}
}

func TestHoldFitsOnlyBesideWhatOtherTopicsWillAdd(t *testing.T) {
	for limit, fits := range map[string]bool{"retention.ms=1h": true, "retention.ms=30d": false} {
		w := smallDisk(t, "retention.ms=1h")
		w.protect(model.HoldRule{MaxTime: 6 * time.Hour})
		w.neighbour = newWorld(t, limit)
		w.neighbour.producesPerTick = 1
		w.until("the hold", w.isHeld)
		w.run(10 * time.Minute)
		if worst, sizedBy := w.report.Plan.Topics[0].WorstCase[0], w.report.Holds[0].SizedBy; worst.Fits != fits || (sizedBy == "") != fits {
			t.Errorf("beside %s the worst case is %+v, and the hold says %q", limit, worst, sizedBy)
		}
	}
}
