package policy

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

func (w *world) editGroup(edit func(*model.Group)) {
	w.tamper = func(s *model.Snapshot) {
		for index := range s.Groups {
			edit(&s.Groups[index])
		}
	}
}

func withoutMembers(group *model.Group) { group.Members = units.Known[int64](0) }

func readingTopic(topic string) func(*model.Group) {
	return func(group *model.Group) {
		group.Roster = []model.Member{{ClientID: "worker-7", Host: "192.0.2.7", Assigned: []model.TopicPartition{{Topic: topic}}}}
		group.HasWholeRoster = true
	}
}

func (w *world) incident(kind report.IncidentKind) report.Incident {
	for _, incident := range w.report.Incidents {
		if incident.Kind == kind {
			return incident
		}
	}
	return report.Incident{}
}

func (w *world) isCritical(kind report.IncidentKind) bool {
	return w.incident(kind).Severity == report.Critical
}

func TestJobOnAShortTopicOpensNothingFromItsFirstSight(t *testing.T) {
	for limit, period := range map[string]int{"retention.ms=12h": 60, "retention.ms=1h": 10, "retention.ms=20m": 2} {
		w := newWorld(t, limit)
		w.producesPerTick, w.commits[testGroup] = 5, 0
		w.editGroup(withoutMembers)
		for minute := 1; minute <= 5*period; minute++ {
			if minute%period == 0 {
				w.commits[testGroup] = w.log.EndOffset
			}
			w.tick()
			w.wantState(report.StateSafe)
			w.wantPages()
		}
	}
}

func TestSeverityFollowsUrgency(t *testing.T) {
	for name, test := range map[string]struct{ own, warning time.Duration }{"half the topic": {0, 6 * time.Hour}, "the rule's own": {10 * time.Hour, 10 * time.Hour}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "retention.ms=12h").transcribed()
			w.rules.Topics = []model.TopicRule{{Topics: []string{"*"}, WarnBefore: test.own, Labels: model.Labels{"team": "payments"}}}
			w.producesPerTick, w.commits[testGroup] = 10, 0
			w.editGroup(readingTopic(testTopic))
			w.until("the warning", func() bool { return w.pages(report.IncidentAtRisk) })
			incident := w.incident(report.IncidentAtRisk)
			wantAbout(t, "the loss at the warning", incident.LossInSeconds, test.warning, 2*time.Minute)
			wantText(t, incident.Message, "worker-7 at 192.0.2.7")
			if incident.Severity != report.Warning || incident.Labels["team"] != "payments" {
				t.Errorf("got %+v", incident)
			}
			w.until("the alarm", func() bool { return w.isCritical(report.IncidentAtRisk) })
			wantAbout(t, "the loss at the alarm", w.reader().LossInSeconds, test.warning/2, 2*time.Minute)
			wantAbout(t, "the age of its next record", w.reader().UnreadAgeSeconds, 12*time.Hour-test.warning/2, 2*time.Minute)
		})
	}
}

func TestBrokenRhythmIsCriticalWithinHalfAnHour(t *testing.T) {
	w := newWorld(t, "retention.ms=40m").transcribed()
	w.producesPerTick = 10
	w.catchUp()
	w.run(10 * time.Minute)
	w.readsPerTick[testGroup] = 0
	w.until("the alarm", func() bool { return w.pages(report.IncidentAtRisk) })
	wantAbout(t, "the loss", w.reader().LossInSeconds, 29*time.Minute, time.Minute+time.Second)
	if !w.isCritical(report.IncidentAtRisk) {
		t.Errorf("incidents: %+v", w.report.Incidents)
	}
}

func TestDormantReaderWakesNobody(t *testing.T) {
	for name, test := range map[string]struct {
		edit                         func(*model.Group)
		isProtected                  bool
		riskWakes, lossWakes, isLeft bool
	}{
		"it has left the topic": {edit: readingTopic("another"), isLeft: true},
		"it is abandoned":       {edit: withoutMembers, lossWakes: true},
		"it is protected":       {edit: withoutMembers, isProtected: true, riskWakes: true, lossWakes: true},
		"it has a member":       {edit: readingTopic(testTopic), riskWakes: true, lossWakes: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "retention.ms=12h").transcribed()
			if test.isProtected {
				w.protect(model.HoldRule{MaxTime: day})
				w.enforcing = false
			}
			w.produce(10, w.now.Add(-11*time.Hour))
			w.commits[testGroup] = 3
			w.editGroup(test.edit)
			w.run(30 * time.Minute)
			if !w.pages(report.IncidentAtRisk) || w.isCritical(report.IncidentAtRisk) != test.riskWakes {
				t.Errorf("at risk: %+v", w.report.Incidents)
			}
			if steps := w.report.Advice[0].Steps; test.isLeft {
				wantText(t, steps[len(steps)-1], "--delete-offsets")
			} else {
				wantText(t, steps[0], "7 offsets that wait")
			}
			w.run(time.Hour)
			if !w.pages(report.IncidentLoss) || w.isCritical(report.IncidentLoss) != test.lossWakes {
				t.Errorf("lost: %+v", w.report.Incidents)
			}
		})
	}
}

func TestPassingBlindnessOpensNothing(t *testing.T) {
	for name, test := range map[string]struct {
		limit string
		takes time.Duration
	}{"all is well": {"retention.ms=2d", 6 * time.Minute}, "a loss is near": {"retention.ms=20m", time.Minute}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.limit).transcribed()
			w.enforcing, w.producesPerTick, w.commits[testGroup] = true, 10, 0
			w.run(12 * time.Minute)
			w.happens("a broker restarts, and the ledger has too few replicas")
			w.tamper = func(s *model.Snapshot) {
				s.Daemon, s.Problems, s.CannotAct = true, []string{"broker 3 is down"}, "too few replicas"
			}
			if took := w.until("the incident", func() bool { return w.pages(report.IncidentBlind) }); took != test.takes {
				t.Errorf("it opened after %v", took)
			}
			if !w.isCritical(report.IncidentCannotAct) {
				t.Errorf("incidents: %+v", w.report.Incidents)
			}
		})
	}
}

func TestRuleIgnoresAGroupOnItsOwnTopicsOnly(t *testing.T) {
	for glob, want := range map[string]int{"ord*": 0, "another": 1} {
		w := newWorld(t)
		w.rules.Topics, w.commits["old-poc"] = []model.TopicRule{{Topics: []string{glob}, IgnoreGroups: []string{"old-*"}}}, 0
		if w.tick(); len(w.report.Readers) != want {
			t.Errorf("%s: readers %+v", glob, w.report.Readers)
		}
	}
}
