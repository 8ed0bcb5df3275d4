package policy

import (
	"testing"

	"github.com/retaind/retaind/policy/model"
)

func TestAnotherWritersHoldIsNotInterruptedAtFirstSight(t *testing.T) {
	for name, test := range map[string]struct {
		writer string
		landed bool
		cycles int
	}{
		"its own":     {"broker-2", true, 1},
		"another's":   {"broker-3", true, 2},
		"an operator": {"ann@laptop", true, 2},
		"not written": {"broker-3", false, 2},
	} {
		w := stalledWorld(t)
		w.withPeer(3, func(*model.AgentReport) {})
		w.enforcing = false
		w.until("the need", func() bool { return len(w.report.Plan.Actions) > 0 })
		theirs := w.report.Plan.Actions[0]
		theirs.Intent.Writer = test.writer
		if w.propose(theirs); test.landed {
			w.write(theirs)
		}
		w.enforcing, w.applied = true, nil
		cycles := 0
		for ; len(w.applied) == 0 && cycles < 10; cycles++ {
			w.tick()
		}
		if cycles != test.cycles {
			t.Errorf("%s: finished in cycle %d, want %d", name, cycles, test.cycles)
		}
	}
}
