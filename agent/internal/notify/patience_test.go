package notify

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const fiveMinutes = int(usualPatience / interval)

// patiently runs a test with one observer, and with three agents that share the ledger.
func patiently(t *testing.T, test func(*testing.T, *rig)) {
	for name, agents := range map[string]int{"observe": 1, "enforce": 3} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, agents, agents > 1)
			r.patient = true
			test(t, r)
		})
	}
}

// allReport dates incidents as the next cycle would, if they are new.
func (r *rig) allReport(incidents ...report.Incident) {
	for _, a := range r.agents {
		before := a.open
		a.open = nil
		for _, incident := range incidents {
			incident.Since = r.clock.Now().Add(interval)
			if len(before) > 0 && before[0].Subject() == incident.Subject() {
				incident.Since = before[0].Since
			}
			a.open = append(a.open, incident)
		}
	}
}

func risk(severity report.Severity, lossIn time.Duration) report.Incident {
	return report.Incident{
		Kind: report.IncidentAtRisk, Topic: "orders", Group: "billing", Severity: severity,
		LossInSeconds: units.Known(lossIn.Seconds()), Labels: model.Labels{"team": "payments"},
	}
}

func TestDistantRiskWaitsToOpenAndToResolve(t *testing.T) {
	patiently(t, func(t *testing.T, r *rig) {
		r.allReport(risk(report.Critical, time.Hour))
		r.after(fiveMinutes - 1)
		r.allReport()
		r.after(long)

		r.allReport(risk(report.Critical, time.Hour))
		r.after(fiveMinutes)
		if opened := r.after(1, "open billing, critical")[0]; opened.Labels["team"] != "payments" {
			t.Errorf("%+v lacks its rule's label", opened)
		}
		r.allReport()
		r.after(fiveMinutes)
		if ended := r.after(2, "resolved billing, critical")[0]; ended.Labels["team"] != "payments" {
			t.Errorf("%+v lacks its rule's label", ended)
		}
		r.wantNothingLeft()
	})
}

func TestFlappingIncidentOpensOnce(t *testing.T) {
	patiently(t, func(_ *testing.T, r *rig) {
		r.allReport(risk(report.Critical, 10*time.Minute))
		r.after(1, "open billing, critical")
		for round := range 12 {
			r.allReport()
			r.after(fiveMinutes - 2)
			r.allReport(risk([]report.Severity{report.Warning, report.Critical}[round%2], 10*time.Minute))
			r.after(1)
			r.agents[0].restart()
		}
	})
}

func TestRiseToCriticalIsSentOnce(t *testing.T) {
	patiently(t, func(t *testing.T, r *rig) {
		r.allReport(risk(report.Warning, 20*time.Hour))
		opened := r.after(long, "open billing")[0]

		// A consumer's restart.
		r.allReport(risk(report.Critical, time.Hour))
		r.after(fiveMinutes - 1)
		r.allReport(risk(report.Warning, 20*time.Hour))
		r.after(long)

		r.allReport(risk(report.Critical, 20*time.Minute))
		if risen := r.after(1, "open billing, critical")[0]; risen.ID != opened.ID {
			t.Errorf("%+v is not about %+v", risen, opened)
		}
		r.agents[0].restart()
		r.after(long)

		// After a lasting fall, a rise is news again.
		r.allReport(risk(report.Warning, 20*time.Hour))
		r.after(long)
		r.allReport(risk(report.Critical, time.Hour))
		r.after(fiveMinutes)
		r.after(1, "open billing, critical")

		r.allReport(risk(report.Warning, 20*time.Hour))
		r.after(long)
		r.allReport()
		r.after(long, "resolved billing, critical")
		r.wantNothingLeft()
	})
}

func TestRiseThatOneAgentSeesAndCannotDeliverIsRelayed(t *testing.T) {
	r := newRig(t, 3, true)
	r.allSee("billing")
	r.after(2, "open billing")
	r.shutOut(2)
	r.agents[2].open[0].Severity = report.Critical
	r.after(aTurn+2, "open billing, critical")
	r.shutOut()
	r.cycles(1) // its own attempt is withdrawn first
	before, _ := r.topic.paging()
	r.after(long)
	if after, _ := r.topic.paging(); after != before {
		t.Errorf("%d records were written while the agents merely differed", after-before)
	}
}

func TestRiskGivesWayToItsLoss(t *testing.T) {
	patiently(t, func(t *testing.T, r *rig) {
		near := risk(report.Critical, time.Minute)
		loss := report.Incident{Kind: report.IncidentLoss, Topic: near.Topic, Group: near.Group, Severity: report.Critical}
		r.allReport(near)
		r.after(2, "open billing, critical")
		r.allReport(near, loss)
		r.cycles(2)
		events, _ := r.take()
		told := map[string]string{}
		for _, e := range events {
			told[e.Kind] = e.Status
		}
		if len(events) != 2 || told["loss"] != "open" || told["at_risk"] != "resolved" {
			t.Errorf("%+v", events)
		}
		r.after(long)
	})
}

func TestRestartsOfBrokersAreNotSent(t *testing.T) {
	r := newRig(t, 1, true)
	r.patient = true
	a := r.agents[0]
	outage := []report.Incident{{Kind: report.IncidentBlind, Path: "here"}, {Kind: report.IncidentCannotAct, Severity: report.Critical}}
	for range 10 {
		a.blind = true
		r.allReport(outage...)
		r.after(4)
		a.blind = false
		r.allReport()
		r.after(4)
	}
	a.blind = true
	r.allReport(outage...)
	r.after(3 * fiveMinutes)
	r.after(long, "open here")
	a.restart()
	r.after(long)
	a.blind = false
	r.allReport()
	r.after(long, "resolved here")
}

func TestHoldIsANoticeToEachOfItsGroups(t *testing.T) {
	patiently(t, func(t *testing.T, r *rig) {
		hold := func(state report.HoldState) {
			for _, a := range r.agents {
				a.holds = []report.Hold{{Topic: "orders", State: state, Groups: []string{"billing", "etl"}, Reason: "it has 40m left", Labels: model.Labels{"team": "payments"}}}
			}
		}
		hold(report.HoldRaising)
		r.after(long)
		hold(report.HoldHeld)
		notice := r.after(1, "open billing, info", "open etl, info")[0]
		if notice.Kind != "hold" || notice.Labels["team"] != "payments" || !strings.Contains(notice.Message, "40m left") {
			t.Errorf("%+v", notice)
		}
		for _, state := range []report.HoldState{report.HoldRaising, report.HoldTight, report.HoldReleasing} {
			hold(state)
			r.after(2)
		}
		hold(report.HoldBaseline)
		r.after(long, "resolved billing, info", "resolved etl, info")
		r.wantNothingLeft()
	})
}

func TestSlackShowsSeverityAndLabels(t *testing.T) {
	r := newRig(t, 1, false)
	r.agents[0].Reconfigure([]config.Webhook{{URL: r.URL, Slack: true}})
	r.agents[0].holds = []report.Hold{{Topic: "clicks", State: report.HoldHeld}}
	r.allReport(report.Incident{Kind: report.IncidentDiskReserve, Path: "/data", Severity: report.Warning}, risk(report.Critical, time.Minute))
	r.cycles(1)
	_, bodies := r.take()
	var message slackMessage
	must(t, json.Unmarshal(bodies[0], &message))
	for index, start := range []string{"🔴 at_risk critical: billing on orders", "🟡 disk_reserve open", "🔵 hold open: clicks"} {
		if text := message.Blocks[2*index].Text.Text; !strings.HasPrefix(text, start) {
			t.Errorf("%q, want %q", text, start)
		}
	}
	if origin := message.Blocks[1].Elements[0].Text; !strings.HasSuffix(origin, "team=payments") {
		t.Errorf("%q lacks the label", origin)
	}
}

func TestWaitsAreThoseOfTheAlerts(t *testing.T) {
	text, err := os.ReadFile("../../../deploy/prometheus/retaind.rules.yml")
	must(t, err)
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert  string
				For    time.Duration
				Labels struct{ Severity report.Severity }
			}
		}
	}
	must(t, yaml.Unmarshal(text, &file))
	incidents := map[string]report.Incident{
		"RetaindDataLost": {Kind: report.IncidentLoss}, "RetaindOffsetsSkipped": {Kind: report.IncidentSkip},
		"RetaindOffsetsExpiring": {Kind: report.IncidentCommitExpiring}, "RetaindDiskFilling": {Kind: report.IncidentDiskFilling},
		"RetaindDiskLow": {Kind: report.IncidentDiskReserve}, "RetaindHoldTaken": {Kind: kindHold},
		"RetaindHoldGivingUp": {Kind: report.IncidentGiveUp}, "RetaindHoldShed": {Kind: report.IncidentShed},
		"RetaindHoldReverted": {Kind: report.IncidentReverted}, "RetaindNoCeiling": {Kind: report.IncidentNoCeiling},
		"RetaindReleaseBlocked": {Kind: report.IncidentReleaseBlocked}, "RetaindOutsideChange": {Kind: report.IncidentOutsideChange},
		"RetaindCannotAct": {Kind: report.IncidentCannotAct}, "RetaindBlind": {Kind: report.IncidentBlind},
		"RetaindDeadlineAtRisk":   {Kind: report.IncidentDeadline},
		"RetaindStrimziFailing":   {Kind: report.IncidentStrimzi},
		"RetaindLedgerFragile":    {Kind: report.IncidentLedgerFragile},
		"RetaindLedgerUnreadable": {Kind: report.IncidentReleaseBlocked, Topic: model.LedgerTopic},
	}
	compared := map[string]bool{}
	for _, rule := range file.Groups[0].Rules {
		incident, hasOne := incidents[rule.Alert]
		if !hasOne {
			continue
		}
		incident.Severity, compared[rule.Alert] = rule.Labels.Severity, true
		if wait := waitToOpen(incident); wait != rule.For {
			t.Errorf("%s waits %s, and the webhook %s", rule.Alert, rule.For, wait)
		}
	}
	if len(compared) != len(incidents) {
		t.Errorf("the rules have only %v", compared)
	}
}
