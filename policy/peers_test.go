package policy

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// withPeer gives the partition a second replica. Its agent echoes this one's last report, as changed by edit.
func (w *world) withPeer(brokerID int32, edit func(*model.AgentReport)) {
	w.tamper = func(s *model.Snapshot) {
		s.Topics[testTopic].Partitions[0].Replicas = []int32{2, brokerID}
		report := w.report.Plan.Announcement
		report.ID, report.Rules, report.Witnessed = model.AgentID(brokerID), w.rules.SharedFingerprint(), true
		report.Verdicts = append([]model.Verdict{}, report.Verdicts...)
		edit(&report)
		s.Agents = []model.AgentReport{report}
	}
}

func eachVerdict(edit func(*model.Verdict)) func(*model.AgentReport) {
	return func(report *model.AgentReport) {
		for index := range report.Verdicts {
			edit(&report.Verdicts[index])
		}
	}
}

func TestWriterIsTheLowestBrokerWithAFreshReport(t *testing.T) {
	for name, test := range map[string]struct {
		brokerID int32
		edit     func(*model.AgentReport)
		writes   bool
	}{
		"higher":        {3, func(*model.AgentReport) {}, true},
		"lower":         {1, func(report *model.AgentReport) { report.Age = 15 * time.Minute }, false},
		"lower, stale":  {1, func(report *model.AgentReport) { report.Age = 15*time.Minute + 1 }, true},
		"lower, ending": {1, func(report *model.AgentReport) { report.Stopped = true }, true},
	} {
		w := stalledWorld(t)
		w.withPeer(test.brokerID, test.edit)
		if w.tick(); w.report.Plan.Writer != test.writes {
			t.Errorf("%s: writer=%v", name, w.report.Plan.Writer)
		}
	}
}

func TestAgentRaisesForItselfIfTheWriterDoesNot(t *testing.T) {
	w := stalledWorld(t)
	w.withPeer(1, func(*model.AgentReport) {})
	w.until("the need", func() bool { return len(w.report.Plan.Actions) > 0 })
	if took := w.until("the hold", func() bool { return len(w.applied) > 0 }); took != hold.WriterPatience*w.rules.Interval {
		t.Errorf("it waited %v", took)
	}
}

func TestAnotherAgentsRuleIsEnoughToRaise(t *testing.T) {
	w := newWorld(t)
	w.enforcing = true
	w.withPeer(3, func(report *model.AgentReport) {
		report.Rules = "newer"
		report.Verdicts = []model.Verdict{{
			Topic: testTopic, Wants: "audit is behind", Rule: model.HoldRule{Groups: []string{"audit"}, MaxTime: 9 * day},
			Room: model.Room{Brokers: []int32{3}, Fit: retention.Unlimited, Most: retention.Unlimited},
		}}
	})
	w.run(time.Hour)
	if w.wantActions(model.ActionHold); w.settings.RetentionMs.Value != (9 * day).Milliseconds() {
		t.Errorf("retention.ms is %d", w.settings.RetentionMs.Value)
	}
}

func TestReleaseTakesEveryReplicasWord(t *testing.T) {
	for name, edit := range map[string]func(*model.AgentReport){
		"still needed there":     eachVerdict(func(v *model.Verdict) { v.Wants = "behind" }),
		"unknown there":          eachVerdict(func(v *model.Verdict) { v.Protected.Unknown = "hung" }),
		"of an older hold":       eachVerdict(func(v *model.Verdict) { v.Generation-- }),
		"from before a rewind":   eachVerdict(func(v *model.Verdict) { v.Protected.Floors = map[int32]int64{0: 1 << 40} }),
		"without this partition": eachVerdict(func(v *model.Verdict) { v.All.Floors = map[int32]int64{} }),
		"no verdict":             func(report *model.AgentReport) { report.Verdicts = nil },
		"other rules":            func(report *model.AgentReport) { report.Rules = "older" },
		"never seen to arrive":   func(report *model.AgentReport) { report.Witnessed = false },
	} {
		t.Run(name, func(t *testing.T) {
			w := stalledWorld(t).transcribed()
			baseline := w.settings
			w.until("the hold", w.isHeld)
			w.catchUp()
			w.happens("the report of broker 3 is: " + name)
			w.withPeer(3, edit)
			w.run(6 * time.Hour)
			w.wantActions(model.ActionHold)
			w.happens("broker 3 agrees")
			w.withPeer(3, func(*model.AgentReport) {})
			w.wantBackAt(baseline)
		})
	}
}

func TestNothingIsAnnouncedWhileNothingIsHeld(t *testing.T) {
	w := stalledWorld(t)
	if w.run(day); len(w.report.Plan.Announcement.Verdicts) > 0 {
		t.Errorf("announced %+v", w.report.Plan.Announcement)
	}
}
