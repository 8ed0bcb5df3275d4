package agent_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

const baselineMs, ceilingMs = "3600000", "1209600000"

type strimziRig struct {
	*rig
	api *apiServer
}

func newStrimziRig(t *testing.T) strimziRig {
	t.Parallel()
	api := newAPIServer(t)
	r := strimziRig{newRig(t), api}
	r.config.Strimzi = api.settings
	r.stall()
	return r
}

func (r strimziRig) isPaused() bool { return r.api.annotations()[pauseAnnotation] == "true" }

func (r strimziRig) awaitPause() {
	r.t.Helper()
	r.await("pause", func(status report.Report) bool {
		return r.isPaused() && slices.Equal(status.Agent.Strimzi.Paused, []string{"kafka/shop-orders"})
	})
}

// awaitResume wants nothing left in the resource or the ledger.
func (r strimziRig) awaitResume() {
	r.t.Helper()
	r.awaitCycles(2)
	r.await("resume", func(status report.Report) bool {
		health := status.Agent.Strimzi
		return len(r.api.annotations()) == 0 && len(health.Paused) == 0 && health.Problem == ""
	})
}

func (r strimziRig) catchUp() {
	r.t.Helper()
	r.admin.Commit("billing", "orders", 0, 10)
	r.await("release", func(status report.Report) bool { return len(status.Holds) == 0 })
}

func (r strimziRig) awaitProblem(phrase string) {
	r.t.Helper()
	r.await("problem saying "+phrase, func(status report.Report) bool { return strings.Contains(status.Agent.Strimzi.Problem, phrase) })
}

func (r strimziRig) operate(act func(*control.Operator) (control.Outcome, error)) (warnings string) {
	r.t.Helper()
	outcome, err := control.Operate(r.config, act)
	must(r.t, err)
	return strings.Join(outcome.Warnings, "\n")
}

func (r strimziRig) pin() (warnings string) {
	return r.operate(func(o *control.Operator) (control.Outcome, error) {
		return o.Pin(r.t.Context(), control.PinRequest{Topic: "orders", For: time.Hour, MaxTime: 14 * 24 * time.Hour})
	})
}

func (r strimziRig) release() (warnings string) {
	return r.operate(func(o *control.Operator) (control.Outcome, error) {
		return o.Release(r.t.Context(), control.ReleaseRequest{Topic: "orders", AcceptLoss: true, Apply: true})
	})
}

// wantEveryWritePaused fails the test if retaind changes the topic while the operator could undo it.
func (r strimziRig) wantEveryWritePaused() {
	r.cluster.ControlKey(kmsg.IncrementalAlterConfigs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if r.cluster.KeepControl(); !request.(*kmsg.IncrementalAlterConfigsRequest).ValidateOnly && !r.isPaused() {
			r.t.Error("the topic is written while its KafkaTopic is not paused")
		}
		return nil, nil, false
	})
}

func refusePatches(w http.ResponseWriter, request *http.Request) bool {
	if request.Method == http.MethodPatch {
		http.Error(w, `{"message": "no patch for you"}`, http.StatusForbidden)
	}
	return request.Method == http.MethodPatch
}

func TestKafkaTopicIsPausedFromBeforeTheRaiseUntilAfterTheRelease(t *testing.T) {
	r := newStrimziRig(t)
	r.wantEveryWritePaused()
	var patches atomic.Int32
	r.api.interceptWith(func(_ http.ResponseWriter, request *http.Request) bool {
		if request.Method == http.MethodPatch && patches.Add(1) == 1 {
			r.api.edit(func(*kafkaTopic) {}) // the operator writes its status
		}
		return false
	})
	r.start()
	r.awaitState(report.StateHeld)
	r.awaitPause()

	r.api.edit(func(resource *kafkaTopic) { clear(resource.Metadata.Annotations) })
	r.awaitPause()
	r.catchUp()
	r.awaitResume()
	r.wantRetentionMs(baselineMs)
}

func TestPinPausesAndReleaseResumesWithNoAgent(t *testing.T) {
	r := newStrimziRig(t)
	r.wantEveryWritePaused()
	r.pin()
	r.wantRetentionMs(ceilingMs)
	if warnings := r.release(); len(r.api.annotations()) > 0 {
		t.Errorf("it has %v, with the warnings %q", r.api.annotations(), warnings)
	}
	r.wantRetentionMs(baselineMs)
}

func TestPauseThatACommandLeavesIsEndedByAnyAgent(t *testing.T) {
	r := newStrimziRig(t)
	r.pin()
	r.api.interceptWith(refusePatches)
	if warnings := r.release(); !strings.Contains(warnings, "no patch for you") || !r.isPaused() {
		t.Fatalf("it has %v, with the warnings %q", r.api.annotations(), warnings)
	}
	r.api.interceptWith(nil)
	r.config.Strimzi.Namespace = "" // only the ledger says where to look, and the topic is frozen
	r.start()
	r.awaitResume()
}

func TestResumeThatANewHoldOvertakesFails(t *testing.T) {
	r := newStrimziRig(t)
	r.pin()
	var isOvertaken atomic.Bool
	r.api.interceptWith(func(_ http.ResponseWriter, request *http.Request) bool {
		if request.Method == http.MethodPatch && !isOvertaken.Swap(true) {
			r.pin()
		}
		return false
	})
	r.release()
	if r.wantRetentionMs(ceilingMs); !r.isPaused() {
		t.Error("the new hold is not paused")
	}
}

func TestPauseWhoseAnswerIsLostIsStillEnded(t *testing.T) {
	r := newStrimziRig(t)
	r.api.interceptWith(func(w http.ResponseWriter, request *http.Request) bool {
		if request.Method == http.MethodPatch {
			r.api.answer(httptest.NewRecorder(), request)
			w.WriteHeader(http.StatusGatewayTimeout)
		}
		return request.Method == http.MethodPatch
	})
	r.start()
	r.awaitPause()
	r.catchUp()
	r.awaitResume()
}

func TestPauseThatTheLedgerHasLostIsEnded(t *testing.T) {
	r := newStrimziRig(t)
	r.admin.Commit("billing", "orders", 0, 10)
	r.api.edit(func(resource *kafkaTopic) {
		resource.Metadata.Annotations = map[string]string{pauseAnnotation: "true", markAnnotation: "c1/7"}
	})
	r.start()
	r.awaitResume()
}

func TestDeletedTopicIsResumed(t *testing.T) {
	r := newStrimziRig(t)
	r.start()
	r.awaitPause()
	r.admin.DeleteTopic("orders")
	r.awaitResume()
}

func TestKafkaTopicThatIsNotOursToPauseIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, annotations := range map[string]map[string]string{
		"paused by a person":         {pauseAnnotation: "true"},
		"paused for another cluster": {pauseAnnotation: "true", markAnnotation: "c2/1"},
		"not managed":                {"strimzi.io/managed": "false"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newStrimziRig(t)
			r.api.edit(func(resource *kafkaTopic) { resource.Metadata.Annotations = maps.Clone(annotations) })
			r.start()
			r.awaitState(report.StateHeld)
			r.catchUp()
			if r.awaitCycles(2); !maps.Equal(r.api.annotations(), annotations) {
				t.Errorf("it has %v", r.api.annotations())
			}
		})
	}
}

func TestFailingAPIServerStopsNoRaiseAndIsTold(t *testing.T) {
	t.Parallel()
	for phrase, intercept := range map[string]func(http.ResponseWriter, *http.Request) bool{
		"no patch for you": refusePatches,
		"did not answer":   func(_ http.ResponseWriter, request *http.Request) bool { <-request.Context().Done(); return true },
		"cannot be read":   func(w http.ResponseWriter, _ *http.Request) bool { fmt.Fprint(w, "<html>"); return true },
	} {
		t.Run(phrase, func(t *testing.T) {
			r := newStrimziRig(t)
			r.api.interceptWith(intercept)
			r.start()
			r.awaitProblem(phrase)
			if r.admin.Overrides("orders")["retention.ms"] == baselineMs {
				t.Error("the topic is not raised")
			}
			r.api.interceptWith(nil)
			r.awaitPause()
			r.await("no problem", func(status report.Report) bool { return status.Agent.Strimzi.Problem == "" })
		})
	}
}

func TestAnotherClustersKafkaTopicIsLeftAlone(t *testing.T) {
	r := newStrimziRig(t)
	r.api.edit(func(resource *kafkaTopic) { resource.Status.TopicID = "AAAAAAAAAAAAAAAAAAAABw" })
	r.start()
	r.awaitState(report.StateHeld)
	if r.awaitCycles(2); r.isPaused() {
		t.Errorf("it has %v", r.api.annotations())
	}
}

func TestPauseIsForgottenOnceStrimziIsGone(t *testing.T) {
	r := newStrimziRig(t)
	r.start()
	r.awaitPause()
	r.api.interceptWith(func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(http.StatusNotFound); return true })
	r.reload(func(c *agent.Config) { c.Strimzi.Namespace = "" })
	r.catchUp()
	r.await("no pause on record", func(status report.Report) bool {
		return len(status.Agent.Strimzi.Paused) == 0 && status.Agent.Strimzi.Problem == ""
	})
}

func TestReleaseWarnsOfADeclaredRetentionThatLosesItsHold(t *testing.T) {
	r := newStrimziRig(t)
	const warning = "stays on 1 topic, first orders, with no hold behind it"
	if warnings := r.release(); strings.Contains(warnings, warning) {
		t.Errorf("with nothing declared: %s", warnings)
	}
	r.config.Rules.Topics[0].Retention = &model.DeclaredRetention{Time: time.Hour}
	if warnings := r.release(); !strings.Contains(warnings, warning) {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestReloadTakesTheStrimziKey(t *testing.T) {
	r := newStrimziRig(t)
	r.config.Strimzi.Namespace = ""
	r.start()
	if r.awaitState(report.StateHeld); r.isPaused() {
		t.Fatal("it is paused without a namespace")
	}
	r.reload(func(c *agent.Config) { c.Strimzi = r.api.settings })
	r.awaitPause()
}
