package policy

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

func TestLossInMatchesWhatThenHappens(t *testing.T) {
	for _, limit := range []string{"retention.ms=6h", "retention.bytes=1440000"} {
		for _, readsPerTick := range []int64{0, 1, 2, 3} {
			t.Run(fmt.Sprintf("%s reading %d of 4", limit, readsPerTick), func(t *testing.T) {
				w := newWorld(t, limit).warnsEarly()
				w.producesPerTick, w.readsPerTick[testGroup] = 4, readsPerTick
				w.run(30 * time.Minute)
				reader := w.wantState(report.StateAtRisk)
				if reader.MarginSeconds.Or(units.Forever) > reader.LossInSeconds.Or(0) {
					t.Errorf("the margin %v is longer than the time to the loss %v", reader.MarginSeconds, reader.LossInSeconds)
				}
				took := w.until("the loss", func() bool { return len(w.report.Losses) > 0 })
				wantAbout(t, "loss in", reader.LossInSeconds, took, took/20)
			})
		}
	}
}

func TestReaderThatKeepsUpIsSafeOnAShortTopic(t *testing.T) {
	w := newWorld(t, "retention.ms=1h")
	w.producesPerTick, w.readsPerTick[testGroup] = 7, 7
	w.run(3 * time.Hour)
	reader := w.wantState(report.StateSafe)
	wantAbout(t, "margin", reader.MarginSeconds, time.Hour, time.Second)
	if !reader.LossInSeconds.IsNever() || reader.Rule != retention.RuleTime || !w.report.Headline(w.now).IsOK() {
		t.Errorf("got %+v", reader)
	}
	wantText(t, reader.Reason, "caught up", "retention.ms=1h, set on the topic")
}

func TestJobThatCommitsEveryTenMinutesDoesNotFlap(t *testing.T) {
	w := newWorld(t, "retention.ms=6h").warnsEarly()
	w.producesPerTick, w.commits[testGroup] = 5, 0
	for minute := 1; minute <= 300; minute++ {
		if minute%10 == 0 {
			w.commits[testGroup] = w.log.EndOffset
		}
		if w.tick(); minute > 20 {
			w.wantState(report.StateSafe)
		}
	}
	if took := w.until("the stall to show", func() bool { return w.reader().State == report.StateAtRisk }); took > 22*time.Minute {
		t.Errorf("the stall showed after %v", took)
	}
}

func TestSingleBurstShortensTheMarginButDoesNotPage(t *testing.T) {
	w := newWorld(t, "retention.bytes=20000000")
	w.producesPerTick, w.commits[testGroup] = 1, 0
	w.run(2 * time.Hour)
	w.produce(100, w.now)
	w.tick()
	if reader := w.wantState(report.StateSafe); reader.Rule != retention.RuleSize || reader.MarginSeconds.Or(units.Forever) > 4*3600 {
		t.Errorf("got %+v", reader)
	}
}

func TestFirstLookIsUnknownWhereThePaceOrInflowDecides(t *testing.T) {
	for limit, want := range map[string]report.State{"retention.ms=6h": report.StateUnknown, "retention.bytes=1GiB": report.StateUnknown, "retention.ms=7d": report.StateSafe} {
		w := newWorld(t, limit).warnsEarly()
		w.produce(25, w.now)
		w.commits[testGroup] = 3
		w.look()
		w.wantState(want)
	}
}

func TestFutureTimestampShieldsLaterSegments(t *testing.T) {
	w := newWorld(t, "retention.ms=1h")
	w.produce(10, w.now.Add(10*day))
	w.produce(15, w.now.Add(-10*day))
	w.commits[testGroup] = 12
	w.run(3 * time.Minute)
	wantAbout(t, "margin", w.wantState(report.StateSafe).MarginSeconds, 10*day+57*time.Minute, time.Second)
}

func TestMissingEvidenceMakesReadersUnknown(t *testing.T) {
	for name, tamper := range map[string]func(*model.Snapshot){
		"cluster": func(s *model.Snapshot) {
			s.Topics, s.Groups, s.GroupsListed, s.Problems = nil, nil, false, []string{"down"}
		},
		"coordinator": func(s *model.Snapshot) { s.Groups, s.GroupsListed, s.Problems = nil, false, []string{"down"} },
		"commits":     func(s *model.Snapshot) { s.Groups[0] = model.Group{Name: testGroup, Problem: "refused"} },
		"leader": func(s *model.Snapshot) {
			s.Topics[testTopic].Partitions[0].Problem, s.Problems = "no leader", []string{"down"}
		},
		"log dir": func(s *model.Snapshot) { s.LogDirs[0] = model.LogDir{Path: "/data", Problem: "hung"} },
		"settings": func(s *model.Snapshot) {
			s.Topics[testTopic] = model.Topic{ID: "id-1", Problem: "refused", Partitions: s.Topics[testTopic].Partitions}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "retention.ms=6h").warnsEarly()
			w.producesPerTick, w.commits[testGroup] = 1, 0
			w.run(10 * time.Minute)
			since := w.report.Incidents[0].Since

			w.tamper = tamper
			w.run(5 * time.Minute)
			if reader := w.wantState(report.StateUnknown); !reader.MarginSeconds.IsUnknown() || reader.Reason == "" || w.report.Complete {
				t.Errorf("got %+v", reader)
			}
			w.wantPages(report.IncidentAtRisk, report.IncidentBlind)

			w.tamper = nil
			w.tick()
			w.wantState(report.StateAtRisk)
			if w.wantPages(report.IncidentAtRisk); !w.report.Incidents[0].Since.Equal(since) {
				t.Errorf("the outage restarted the incident")
			}
		})
	}
}

func TestOddCommits(t *testing.T) {
	w := newWorld(t)
	w.produce(25, w.now)
	w.commits[testGroup] = 26
	w.run(3 * time.Minute)
	wantText(t, w.wantState(report.StateUnknown).Reason, "past the log end 25")

	w.commits[testGroup], w.memory = -1, Memory{}
	w.tick()
	w.produce(5, w.now)
	w.run(3 * time.Minute)
	if reader := w.wantState(report.StateSafe); !reader.Offset.IsUnknown() || reader.UnreadOffsets != units.Known[int64](5) {
		t.Errorf("got %+v", reader)
	}
}

func TestTrailingMarkerIsNeitherUnreadNorLost(t *testing.T) {
	w := newWorld(t, "retention.ms=1h")
	w.produce(5, w.now)
	w.commits[testGroup] = 4
	w.tamper = func(s *model.Snapshot) { s.LogDirs[0].Replicas[0].Places = []model.Place{{Offset: 4, NextOffset: 5}} }
	w.run(2 * time.Hour)
	if reader := w.wantState(report.StateSafe); w.log.StartOffset != 5 || reader.UnreadOffsets != units.Known[int64](0) || len(w.report.Losses) > 0 {
		t.Errorf("start %d, reader %+v, losses %+v", w.log.StartOffset, reader, w.report.Losses)
	}
}

func TestCompactOnlyTopicLosesNothing(t *testing.T) {
	w := newWorld(t, "retention.ms=1ms", "cleanup.policy=compact")
	w.protect(model.HoldRule{MaxTime: day})
	w.produce(25, w.now)
	w.commits[testGroup] = 0
	w.run(time.Hour)
	if reader := w.wantState(report.StateSafe); !reader.LossInSeconds.IsNever() || reader.Protected || len(w.applied) > 0 {
		t.Errorf("reader %+v, actions %+v", reader, w.applied)
	}
}

func TestTieredTopicIsJudgedByItsTotalRetention(t *testing.T) {
	w := newWorld(t, "retention.ms=7d", "local.retention.ms=1h", "remote.storage.enable=true")
	w.protect(model.HoldRule{MaxTime: 30 * day})
	w.produce(35, w.now)
	w.commits[testGroup] = 12
	w.run(10 * time.Minute)
	wantAbout(t, "margin", w.wantState(report.StateSafe).MarginSeconds, 7*day-10*time.Minute, time.Second)

	w.log.Segments = w.log.Segments[2:]
	w.look()
	if wantText(t, w.wantState(report.StateUnknown).Reason, "remote storage"); len(w.report.Losses)+len(w.applied) > 0 {
		t.Errorf("losses %+v, actions %+v", w.report.Losses, w.applied)
	}
}

func TestCommitsAboutToExpirePage(t *testing.T) {
	w := newWorld(t, "retention.ms=30d").transcribed()
	w.rules.Interval = time.Hour
	w.produce(5, w.now.Add(-2*day))
	w.commits[testGroup] = 0
	w.tamper = func(s *model.Snapshot) { s.Groups[0].Members = units.Known[int64](0) }
	w.tick()
	wantAbout(t, "expiry", w.reader().CommitExpiresInSeconds, 5*day, time.Hour)
	if took := w.until("the page", func() bool { return w.pages(report.IncidentCommitExpiring) }); took != 4*day {
		t.Errorf("it paged after %v", took)
	}
}

func TestIgnoredGroupIsNoReaderUnlessNamedInFull(t *testing.T) {
	w := newWorld(t)
	w.rules.IgnoreGroups = []string{"b*"}
	w.commits[testGroup], w.commits["bystander"] = 0, 0
	w.protect(model.HoldRule{MaxTime: 7 * day})
	if w.tick(); len(w.report.Readers) != 1 || w.report.Readers[0].Name != testGroup {
		t.Errorf("readers: %+v", w.report.Readers)
	}
}

func TestEvaluationIsAFunctionOfItsInput(t *testing.T) {
	w := newWorld(t, "retention.bytes=50000")
	w.producesPerTick, w.readsPerTick[testGroup], w.commits["stalled"] = 4, 1, 0
	w.run(time.Hour)
	w.now = w.now.Add(time.Minute)
	w.produce(20, w.now)
	w.retain()
	w.commits[testGroup]++

	stored, err := json.Marshal(w.memory)
	if err != nil {
		t.Fatal(err)
	}
	first, _ := Evaluate(w.snapshot(), w.rules, w.now, w.memory)
	again, _ := Evaluate(w.snapshot(), w.rules, w.now, w.memory)
	w.memory = Memory{Losses: w.memory.Losses}
	if err := json.Unmarshal(stored, &w.memory); err != nil {
		t.Fatal(err)
	}
	if restarted, _ := Evaluate(w.snapshot(), w.rules, w.now, w.memory); !reflect.DeepEqual(first, again) || !reflect.DeepEqual(first, restarted) {
		t.Errorf("first: %+v\nagain: %+v\nafter a restart: %+v", first, again, restarted)
	}
}
