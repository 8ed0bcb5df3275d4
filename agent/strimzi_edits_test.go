package agent_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

func (r strimziRig) editSpec(key, value string) {
	r.api.edit(func(resource *kafkaTopic) {
		resource.Metadata.Generation++
		resource.Spec.Config[key] = []byte(value)
	})
}

func TestReleaseWaitsForAnAPIServerThatIsDown(t *testing.T) {
	r := newStrimziRig(t)
	r.start()
	r.awaitPause()
	r.api.interceptWith(func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(http.StatusBadGateway); return true })
	r.awaitProblem("502")
	r.editSpec("retention.ms", "7200000")
	r.admin.Commit("billing", "orders", 0, 10)
	r.await("release that is due, and an incident", func(status report.Report) bool {
		return slices.ContainsFunc(status.Plan.Actions, func(action model.Action) bool { return action.Kind == model.ActionRelease }) &&
			slices.ContainsFunc(status.Incidents, func(incident report.Incident) bool { return incident.Kind == report.IncidentStrimzi })
	})
	r.awaitCycles(2)
	r.wantRetentionMs(ceilingMs)

	r.api.interceptWith(nil)
	r.await("end of both", func(status report.Report) bool { return len(status.Holds)+len(status.Incidents) == 0 })
	r.wantRetentionMs("7200000")
}

func TestEditThatKeepsMoreDoesNotWaitForTheResume(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ key, value, whileHeld, released string }{
		"less waits":       {"retention.ms", "60000", ceilingMs, baselineMs},
		"no number waits":  {"retention.ms", `"7d"`, ceilingMs, baselineMs},
		"below the hold":   {"retention.ms", "7200000", ceilingMs, "7200000"},
		"above the hold":   {"retention.ms", "2592000000", "2592000000", "2592000000"},
		"a limit not held": {"retention.bytes", "2097152", "2097152", "2097152"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newStrimziRig(t)
			awaitValue := func(want string) {
				t.Helper()
				r.awaitCycles(3)
				kafkatest.Eventually(t, patience, func() error {
					if got := r.admin.Overrides("orders")[test.key]; got != want {
						return fmt.Errorf("%s is %s, want %s", test.key, got, want)
					}
					return nil
				})
			}
			r.start()
			r.awaitPause()
			r.editSpec(test.key, test.value)
			r.await("word of the edit", func(status report.Report) bool { return len(status.Agent.Strimzi.Edited) == 1 })
			awaitValue(test.whileHeld)
			r.catchUp()
			r.awaitResume()
			awaitValue(test.released)
			if status, _ := r.agent.Report(); len(status.Incidents) > 0 {
				t.Errorf("incidents: %+v", status.Incidents)
			}
		})
	}
}

func TestReleaseByHandKeepsWhatAnEditHasRaised(t *testing.T) {
	r := newStrimziRig(t)
	r.pin()
	r.editSpec("retention.ms", "7200000")
	r.release()
	r.wantRetentionMs("7200000")
}

func TestNoFreezeStopsAnEditThatKeepsMore(t *testing.T) {
	r := newStrimziRig(t)
	r.start()
	r.awaitState(report.StateHeld)
	r.awaitPause()
	r.operate(func(o *control.Operator) (control.Outcome, error) {
		return o.Freeze(t.Context(), "orders", "to take over")
	})
	r.editSpec("retention.ms", "-1")
	r.await("word of the edit", func(status report.Report) bool { return len(status.Agent.Strimzi.Edited) == 1 })
	r.awaitCycles(2)
	r.wantRetentionMs("-1")
}

func TestEditThatStopsDeletionIsResumedAtOnce(t *testing.T) {
	r := newStrimziRig(t)
	r.start()
	r.awaitState(report.StateHeld)
	r.awaitPause()
	r.editSpec("cleanup.policy", `"compact"`)
	r.awaitResume()
	if r.awaitCycles(2); r.isPaused() {
		t.Error("it is paused again")
	}
	r.wantRetentionMs(ceilingMs)
}
