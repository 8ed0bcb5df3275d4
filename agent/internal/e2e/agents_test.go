//go:build realkafka

package e2e

import (
	"strings"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

// Each step leaves three agents that agree.
func TestManyAgents(t *testing.T) {
	t.Parallel()
	pager, picky := startReceiver(t), startReceiver(t)
	f := startFleet(t, kafkatest.Config{Properties: lazy}, agentConfig{rules: guardRule, more: notifyKey(pager, picky)})
	if replicas, _ := f.admin.Replicas("_retaind"); len(replicas) != 3 || f.admin.Overrides("_retaind")["min.insync.replicas"] != "2" {
		t.Errorf("the ledger is on %v with %v, want three copies of which two must agree", replicas, f.admin.Overrides("_retaind"))
	}
	// These incidents stay open through the other steps' reloads, and an agent's death and return with no state.
	incidents := openIncidentsOnce(t, f, pager, picky)
	otherRulesBlockTheRelease(t, f)
	historyIsShared(t, f)
	partitionWithNoAgent(t, f)
	incidents.resolveOnce()
	notices := only(pager.heard(), func(event heardEvent) bool { return event.Kind == "hold" && event.Status == "open" })
	if len(notices) == 0 || notices[0].Severity != "info" || notices[0].Group != notices[0].Topic {
		t.Errorf("want a notice to the group that each hold was taken for: %+v", notices)
	}
}

func otherRulesBlockTheRelease(t *testing.T, f *fleet) {
	writer, l := f.agents[1], newLaggard(t, f.Broker(1), nil, 2, 3)
	f.agents[3].reload("max_time: 14d", "max_time: 13d")
	f.cycles(3)
	l.fallBehind()
	writer.awaitHistory("hold", l.name, 1)
	l.awaitHold(writer, l.held())
	l.catchUp()
	writer.awaitWaiting(l.name, "runs with other rules")
	f.cycles(cyclesForRelease)
	wantOverrides(t, l.admin, l.name, l.held())
	f.agents[3].reload("max_time: 13d", "max_time: 14d")
	l.awaitRelease(writer)
}

// Broker 3 has no replica of the topic, so its agent knows only what the ledger tells.
func historyIsShared(t *testing.T, f *fleet) {
	bystander, l := f.agents[3], newLaggard(t, f.Broker(1), settings{"retention.ms": millis(day)}, 2)
	l.fallBehind()
	hold := bystander.awaitHistory("hold", l.name, 1)[0]
	if len(hold.Changes) == 1 {
		// The size follows in a write of its own if broker 2's agent had yet to report its room.
		hold.Changes = append(hold.Changes, bystander.awaitHistory("hold", l.name, 2)[1].Changes...)
	}
	if hold.Who == "broker-3" || !strings.HasPrefix(hold.Who, "broker-") || len(hold.Changes) != 2 || hold.Changes[0].From.Value != day.Milliseconds() {
		t.Errorf("want another agent's hold, with the values before and after: %s", asJSON(hold))
	}
	l.awaitHold(f.agents[1], l.held())
	operate(t, f.Cluster, "freeze", l.name, "--reason", "an upgrade").exits(0)
	if freeze := bystander.awaitHistory("freeze", l.name, 1)[0]; freeze.Reason != "an upgrade" || !strings.Contains(freeze.Who, "@") {
		t.Errorf("want the freeze by a person: %s", asJSON(freeze))
	}

	operate(t, f.Cluster, append(strings.Fields(hold.Undo)[1:], "--accept-loss", "--apply")...).exits(0)
	awaitOverrides(t, l.admin, l.name, l.baseline)
	l.catchUp()
	operate(t, f.Cluster, "thaw", l.name).exits(0)
	l.awaitRelease(f.agents[1])
}

func partitionWithNoAgent(t *testing.T, f *fleet) {
	f.killAgents(3)
	f.awaitAgreement()
	writer, l := f.agents[1], newLaggard(t, f.Broker(3), nil)
	l.fallBehind()
	wantPhrases(t, writer.awaitHistory("hold", l.name, 1)[0].Reason, "on partition 0 could lose data now by retention.ms=2d")
	l.awaitHold(writer, l.held())
	l.catchUp()
	l.awaitRelease(writer)
	f.startAgents(3)
}
