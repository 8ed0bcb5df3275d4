package policy

import (
	"testing"
	"time"
)

// withPeer gives the partition a second replica. Its agent echoes this one's last report, as changed by edit.
func (w *world) withPeer(brokerID int32, edit func(*AgentReport)) {
	w.tamper = func(s *Snapshot) {
		s.Topics[testTopic].Partitions[0].Replicas = []int32{2, brokerID}
		report := w.report.Plan.Announcement
		report.BrokerID, report.Rules, report.Witnessed = brokerID, w.rules.sharedFingerprint(), true
		report.Verdicts = append([]Verdict{}, report.Verdicts...)
		edit(&report)
		s.Agents = []AgentReport{report}
	}
}

func eachVerdict(edit func(*Verdict)) func(*AgentReport) {
	return func(report *AgentReport) {
		for index := range report.Verdicts {
			edit(&report.Verdicts[index])
		}
	}
}

func TestWriterIsTheLowestBrokerWithAFreshReport(t *testing.T) {
	for name, test := range map[string]struct {
		brokerID int32
		edit     func(*AgentReport)
		writes   bool
	}{
		"higher":        {3, func(*AgentReport) {}, true},
		"lower":         {1, func(report *AgentReport) { report.Age = 15 * time.Minute }, false},
		"lower, stale":  {1, func(report *AgentReport) { report.Age = 15*time.Minute + 1 }, true},
		"lower, ending": {1, func(report *AgentReport) { report.Stopped = true }, true},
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
	w.withPeer(1, func(*AgentReport) {})
	w.until("the need", func() bool { return len(w.report.Plan.Actions) > 0 })
	if took := w.until("the hold", func() bool { return len(w.applied) > 0 }); took != writerPatience*w.rules.Interval {
		t.Errorf("it waited %v", took)
	}
}

func TestAnotherAgentsRuleIsEnoughToRaise(t *testing.T) {
	w := newWorld(t)
	w.enforcing = true
	w.withPeer(3, func(report *AgentReport) {
		report.Rules = "newer"
		report.Verdicts = []Verdict{{
			Topic: testTopic, Wants: "audit is behind", Rule: HoldRule{Groups: []string{"audit"}, MaxTime: 9 * day},
			Room: Room{Brokers: []int32{3}, Fit: unlimited, Most: unlimited},
		}}
	})
	w.run(time.Hour)
	if w.wantActions(ActionHold); w.settings.RetentionMs.Value != (9 * day).Milliseconds() {
		t.Errorf("retention.ms is %d", w.settings.RetentionMs.Value)
	}
}

func TestReleaseTakesEveryReplicasWord(t *testing.T) {
	for name, edit := range map[string]func(*AgentReport){
		"still needed there":     eachVerdict(func(v *Verdict) { v.Wants = "behind" }),
		"unknown there":          eachVerdict(func(v *Verdict) { v.Protected.Unknown = "hung" }),
		"of an older hold":       eachVerdict(func(v *Verdict) { v.Generation-- }),
		"from before a rewind":   eachVerdict(func(v *Verdict) { v.Protected.Floors = map[int32]int64{0: 1 << 40} }),
		"without this partition": eachVerdict(func(v *Verdict) { v.All.Floors = map[int32]int64{} }),
		"no verdict":             func(report *AgentReport) { report.Verdicts = nil },
		"other rules":            func(report *AgentReport) { report.Rules = "older" },
		"never seen to arrive":   func(report *AgentReport) { report.Witnessed = false },
	} {
		t.Run(name, func(t *testing.T) {
			w := stalledWorld(t).transcribed()
			baseline := w.settings
			w.until("the hold", w.isHeld)
			w.catchUp()
			w.happens("the report of broker 3 is: " + name)
			w.withPeer(3, edit)
			w.run(6 * time.Hour)
			w.wantActions(ActionHold)
			w.happens("broker 3 agrees")
			w.withPeer(3, func(*AgentReport) {})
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

func TestPartitionThatNoAgentSeesIsJudgedByItsProbe(t *testing.T) {
	for name, test := range map[string]struct {
		probe Probe
		holds bool
	}{
		"young and small": {Probe{YoungFrom: 40, SizeBytes: Known[int64](1000)}, false},
		"old":             {Probe{YoungFrom: 41, SizeBytes: Known[int64](1000)}, true},
		"large":           {Probe{SizeBytes: Known[int64](300_000)}, true},
		"size unknown":    {Probe{}, true},
	} {
		w := stalledWorld(t, "retention.bytes=200000")
		w.tamper = func(s *Snapshot) {
			topic := s.Topics[testTopic]
			topic.Partitions = append(topic.Partitions, Partition{ID: 1, Replicas: []int32{7}, HighWatermark: 100, Probe: &test.probe})
			s.Topics[testTopic], s.Groups[0].Commits[TopicPartition{testTopic, 1}] = topic, 40
		}
		if w.run(time.Hour); w.isHeld() != test.holds {
			t.Errorf("%s: holds %+v", name, w.report.Holds)
		}
	}
}
