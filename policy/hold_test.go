package policy

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// stalledWorld has a protected reader that needs a hold within two days.
func stalledWorld(t *testing.T, overrides ...string) *world {
	w := newWorld(t, overrides...)
	w.rules.Interval = 5 * time.Minute
	w.protect(model.HoldRule{MaxTime: 14 * day, MaxPartitionBytes: 1 << 30, GiveUpAfter: 7 * day})
	w.producesPerTick, w.commits[testGroup] = 2, 0
	return w
}

func (w *world) catchUp() { w.readsPerTick[testGroup] = 1 << 30 }

func (w *world) wantActions(want ...model.ActionKind) {
	w.t.Helper()
	var kinds []model.ActionKind
	for _, action := range w.applied {
		kinds = append(kinds, action.Kind)
	}
	if !slices.Equal(kinds, want) {
		w.t.Fatalf("actions %v, want %v: %+v", kinds, want, w.applied)
	}
}

func (w *world) wantBackAt(baseline retention.Settings) {
	w.t.Helper()
	w.catchUp()
	w.run(3 * time.Hour)
	if intent := w.intents[testTopic]; w.settings != baseline || w.isHeld() || intent.Kind != model.ActionRelease || intent.ConfirmedAt.IsZero() {
		w.t.Fatalf("settings %+v, want %+v; intent %+v", w.settings, baseline, intent)
	}
	if len(w.report.Losses) > 0 {
		w.t.Fatalf("losses: %+v", w.report.Losses)
	}
}

func TestHoldAndRelease(t *testing.T) {
	for name, test := range map[string]struct {
		overrides []string
		changes   []string
		reason    string
		margin    time.Duration
	}{
		"inherited time": {nil, []string{"retention.ms 2d (inherited) -> 14d"}, "retention.ms=2d, inherited from log.retention.hours", 57 * time.Minute},
		"size": {
			[]string{"retention.bytes=200000"},
			[]string{"retention.ms 2d (inherited) -> 14d", "retention.bytes 200000B -> 1GiB"}, "within a quarter of retention.bytes=200000B", 2 * time.Hour,
		},
		"time above its ceiling": {
			[]string{"retention.ms=30d", "retention.bytes=200000"}, []string{"retention.bytes 200000B -> 1GiB"}, "retention.bytes", 2 * time.Hour,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := stalledWorld(t, test.overrides...).transcribed()
			baseline := w.settings
			w.until("the hold", func() bool { return len(w.applied) > 0 })
			wantAbout(t, "the margin at the hold", w.reader().MarginSeconds, test.margin, 3*time.Minute)
			var changes []string
			for _, change := range w.applied[0].Changes {
				changes = append(changes, change.String())
			}
			if wantText(t, w.applied[0].Reason, testGroup, test.reason); !slices.Equal(changes, test.changes) {
				t.Errorf("changes %q, want %q", changes, test.changes)
			}

			w.run(2 * day)
			w.wantState(report.StateHeld)
			w.wantPages()

			w.catchUp()
			if took := w.until("the release", func() bool { return len(w.applied) > 1 }); took != 65*time.Minute {
				t.Errorf("the release came after %v, want one look and the lead", took)
			}
			w.wantBackAt(baseline)
			w.wantActions(model.ActionHold, model.ActionRelease)
		})
	}
}

func TestLeadIsAQuarterOfAShortBaseline(t *testing.T) {
	w := stalledWorld(t, "retention.ms=40m")
	w.rules.Interval = time.Minute
	w.until("the hold", func() bool { return len(w.applied) > 0 })
	wantAbout(t, "the margin at the hold", w.reader().MarginSeconds, 570*time.Second, 31*time.Second)
}

func TestComingHoldCountsOnlyIfItCanBeTaken(t *testing.T) {
	for name, test := range map[string]struct {
		tamper func(*model.Snapshot)
		pages  []report.IncidentKind
	}{
		"enforcing": {nil, nil},
		"observing": {func(s *model.Snapshot) { s.Enforcing = false }, []report.IncidentKind{report.IncidentAtRisk}},
		"no ledger": {func(s *model.Snapshot) { s.CannotAct = "no ledger" }, []report.IncidentKind{report.IncidentCannotAct, report.IncidentAtRisk}},
		"refused":   {func(s *model.Snapshot) { s.Refusals = map[string]error{testTopic: errors.New("vetoed")} }, []report.IncidentKind{report.IncidentCannotAct, report.IncidentAtRisk}},
	} {
		t.Run(name, func(t *testing.T) {
			w := stalledWorld(t, "retention.ms=12h").warnsEarly()
			w.tamper = test.tamper
			w.run(time.Hour)
			w.wantPages(test.pages...)
		})
	}
}

func TestOnlyProtectedGroupsHold(t *testing.T) {
	w := stalledWorld(t)
	w.catchUp()
	w.commits["bystander"] = 0
	w.run(3 * day)
	if w.wantActions(); len(w.report.Losses) != 1 {
		t.Errorf("losses: %+v", w.report.Losses)
	}
}

func TestLimitWithoutCeilingPages(t *testing.T) {
	w := stalledWorld(t, "retention.bytes=200000").transcribed()
	w.protect(model.HoldRule{MaxTime: 14 * day})
	w.until("the page", func() bool { return w.pages(report.IncidentNoCeiling) })
	w.wantState(report.StateAtRisk)
	wantText(t, w.report.Incidents[1].Message, "max_partition_bytes")
}

func TestHoldNeverLowersAnotherBroker(t *testing.T) {
	w := stalledWorld(t)
	w.tamper = func(s *model.Snapshot) {
		topic, unlimited := s.Topics[testTopic], w.inherited
		unlimited.RetentionMs.Value = -1
		topic.Inherited = append(topic.Inherited, unlimited)
		s.Topics[testTopic] = topic
	}
	w.until("the page", func() bool { return w.pages(report.IncidentNoCeiling) })
	w.wantActions()
}

func TestGiveUpPagesFirstAndThenReleases(t *testing.T) {
	w := stalledWorld(t).transcribed()
	if took := w.until("the page", func() bool { return w.pages(report.IncidentGiveUp) }); took != 6*day+5*time.Minute {
		t.Errorf("it paged after %v", took)
	}
	w.tick()
	wantText(t, w.wantState(report.StateAtRisk).Reason, "gives up")
	w.until("the release", func() bool { return len(w.applied) > 1 })
	wantText(t, w.applied[1].Reason, "give_up_after=7d")
	w.run(day)
	w.wantActions(model.ActionHold, model.ActionRelease)
}

func TestNoReleaseWithoutEvidence(t *testing.T) {
	change := func(edit func(*model.Topic)) func(*model.Snapshot) {
		return func(s *model.Snapshot) { topic := s.Topics[testTopic]; edit(&topic); s.Topics[testTopic] = topic }
	}
	for name, tamper := range map[string]func(*model.Snapshot){
		"partial group list":     func(s *model.Snapshot) { s.GroupsListed = false },
		"hidden groups":          func(s *model.Snapshot) { s.NoRelease = "an ACL is missing" },
		"refused commits":        func(s *model.Snapshot) { s.Groups[0] = model.Group{Name: testGroup, Problem: "refused"} },
		"commit past the end":    func(s *model.Snapshot) { s.Groups[0].Commits[model.TopicPartition{Topic: testTopic}] += 5 },
		"hung log dir":           func(s *model.Snapshot) { s.LogDirs[0] = model.LogDir{Path: "/data", Problem: "hung"} },
		"silent cluster":         func(s *model.Snapshot) { s.Topics, s.Groups, s.GroupsListed = nil, nil, false },
		"unknown inheritance":    change(func(topic *model.Topic) { topic.Inherited = nil }),
		"partition seen by none": change(func(topic *model.Topic) { topic.Partitions = append(topic.Partitions, model.Partition{ID: 1}) }),
	} {
		t.Run(name, func(t *testing.T) {
			w := stalledWorld(t).transcribed()
			baseline := w.settings
			w.until("the hold", w.isHeld)
			w.catchUp()
			w.happens("evidence goes missing: " + name)
			w.tamper = tamper
			w.run(6 * time.Hour)
			if w.wantActions(model.ActionHold); w.report.Holds[0].Waiting == "" {
				t.Error("the hold does not say what it waits for")
			}
			w.happens("it is back")
			w.tamper = nil
			w.wantBackAt(baseline)
		})
	}
}

func TestReleaseChecksWhatTheTopicInheritsNow(t *testing.T) {
	w := stalledWorld(t)
	w.until("the hold", w.isHeld)
	w.inherited.RetentionMs.Value = (10 * time.Hour).Milliseconds()
	w.commits[testGroup], w.readsPerTick[testGroup] = w.log.EndOffset-2*12*20, 2 // twenty hours behind
	w.run(6 * time.Hour)
	w.wantActions(model.ActionHold)
	w.wantBackAt(w.inherited)
}

func TestLullInTheInflowDoesNotRelease(t *testing.T) {
	w := stalledWorld(t, "retention.ms=-1", "retention.bytes=200000")
	w.until("the hold", w.isHeld)
	w.producesPerTick = 0
	w.run(4 * day)
	w.wantActions(model.ActionHold)
}

func TestVanishedGroupKeepsItsHoldEvenWithoutMemory(t *testing.T) {
	w := stalledWorld(t).transcribed()
	w.until("the hold", w.isHeld)
	delete(w.commits, testGroup)
	w.run(6 * time.Hour)
	w.memory = Memory{}
	w.run(6 * time.Hour)
	w.wantActions(model.ActionHold)
	wantText(t, w.wantState(report.StateHeld).Reason, "no longer has this commit")

	w.until("the give-up", func() bool { return len(w.applied) > 1 })
	if w.run(time.Hour); len(w.report.Readers) > 0 {
		t.Errorf("readers: %+v", w.report.Readers)
	}
}

func TestRemovedRuleStillProtectsUntilTheRelease(t *testing.T) {
	w := stalledWorld(t).transcribed()
	baseline := w.settings
	w.until("the hold", w.isHeld)
	w.rules.Topics = nil
	w.run(day)
	w.wantActions(model.ActionHold)
	w.wantBackAt(baseline)
}

func TestEditedCeilingCostsNoDataAndKeepsTheBaseline(t *testing.T) {
	w := stalledWorld(t).transcribed()
	baseline := w.settings
	w.until("the hold", w.isHeld)
	w.protect(model.HoldRule{MaxTime: 30 * day})
	w.run(2 * day)
	// The reader is four days behind by now, so only the second ceiling is enough for it.
	for _, step := range [][2]time.Duration{{3 * day, 30 * day}, {5 * day, 5 * day}} {
		w.protect(model.HoldRule{MaxTime: step[0]})
		if w.run(time.Hour); w.settings.RetentionMs.Value != step[1].Milliseconds() {
			t.Errorf("with max_time %v, retention.ms is %d", step[0], w.settings.RetentionMs.Value)
		}
	}
	w.wantBackAt(baseline)
}

func TestCrashAtEveryStepEndsOnTheBaseline(t *testing.T) {
	for _, kind := range []model.ActionKind{model.ActionHold, model.ActionRelease} {
		for _, written := range []bool{false, true} {
			for _, stallsAfter := range []bool{false, true} {
				w := stalledWorld(t, "retention.bytes=200000")
				baseline := w.settings
				if kind == model.ActionRelease {
					w.until("the hold", w.isHeld)
					w.catchUp()
				}
				w.enforcing = false
				w.until("the plan", func() bool { return len(w.report.Plan.Actions) > 0 && w.report.Plan.Actions[0].Kind == kind })
				if w.propose(w.report.Plan.Actions[0]); written {
					w.write(w.report.Plan.Actions[0])
				}

				w.memory, w.enforcing = Memory{}, true
				if stallsAfter {
					clear(w.readsPerTick)
					w.run(3 * day)
					w.wantState(report.StateHeld)
					w.wantPages()
				}
				w.wantBackAt(baseline)
			}
		}
	}
}

func TestLateWriteAfterTheReleaseIsUndone(t *testing.T) {
	w := stalledWorld(t).transcribed()
	baseline := w.settings
	w.until("the hold", w.isHeld)
	w.wantBackAt(baseline)
	w.happens("the hold's write lands once more, and its agent reports that")
	w.write(w.applied[0])
	intent, isNews := w.intents[testTopic].WithLateWrite(w.applied[0].Intent)
	if !isNews {
		t.Fatal("the late write changes nothing")
	}
	w.propose(model.Action{Intent: intent})
	w.wantBackAt(baseline)
}

func TestSomebodyElsesValueWins(t *testing.T) {
	w := stalledWorld(t, "retention.bytes=200000").transcribed()
	w.until("the hold", w.isHeld)
	w.set("retention.ms=5d")
	w.catchUp()
	w.run(day)
	w.wantActions(model.ActionHold, model.ActionFreeze, model.ActionHold)
	w.wantPages(report.IncidentOutsideChange)

	intent, needed, err := w.control().Thaw(testTopic)
	if err != nil || !needed {
		t.Fatalf("thaw: %v, %v", needed, err)
	}
	w.freezes = nil
	w.apply(model.Action{Intent: intent})
	theirs := newWorld(t, "retention.bytes=200000", "retention.ms=5d").settings
	w.wantBackAt(theirs)
	w.wantPages()
}

func TestLossByARevertNamesIt(t *testing.T) {
	w := newWorld(t, "retention.ms=2h").transcribed()
	w.protect(model.HoldRule{MaxTime: 14 * day})
	w.produce(1, w.now)
	w.commits[testGroup] = 0
	w.until("the hold", w.isHeld)
	w.run(2 * time.Hour)
	w.happens("a tool reverts the hold, and the broker deletes before the next look")
	w.set("retention.ms=2h")
	w.retain()
	w.tick()
	wantText(t, w.incident(report.IncidentLoss).Message, "as somebody reverted the hold")
	w.incident(report.IncidentReverted)
	if w.run(10 * time.Minute); w.report.Advice[0].RuleYAML != "" {
		t.Errorf("it advises %+v", w.report.Advice)
	}
}

func TestPlanNamesALimitWithNoCeiling(t *testing.T) {
	w := newWorld(t, "retention.bytes=500000")
	w.protect(model.HoldRule{MaxTime: 14 * day})
	w.tick()
	wantText(t, w.report.Plan.Topics[0].Note, "no max_partition_bytes", "retention.bytes=500000B")
}

func TestRevertedHoldIsRetakenThreeTimes(t *testing.T) {
	w := stalledWorld(t).transcribed()
	w.rules.Interval = time.Minute
	baseline := w.settings
	w.until("the hold", w.isHeld)
	for range 10 {
		w.settings = baseline
		w.tick()
	}
	w.wantActions(model.ActionHold, model.ActionHold, model.ActionHold, model.ActionHold, model.ActionHold)
	w.wantRetention(baseline.Limits())
	w.wantPages(report.IncidentAtRisk, report.IncidentReverted)
	wantText(t, w.report.Incidents[1].Message, "has stopped", "retention.ms=1209600000")

	// The operator follows that advice, so the value is theirs.
	w.set("retention.ms=14d")
	w.wantBackAt(w.settings)
}

func TestUnseenReplicaIsAssumedToHaveTheWorstBoundaries(t *testing.T) {
	for uncovered, want := range map[bool]int{false: 0, true: 1} {
		w := stalledWorld(t)
		w.produce(1, w.now.Add(-47*time.Hour))
		w.tamper = func(s *model.Snapshot) {
			if uncovered {
				s.Topics[testTopic].Partitions[0].Replicas = []int32{1, 2}
			}
			s.LogDirs[0].Replicas[0].Places = []model.Place{{NextTimestampMs: units.Known(epoch.Add(-47 * time.Hour).UnixMilli())}}
		}
		if w.run(time.Hour); len(w.applied) != want {
			t.Errorf("uncovered=%v: actions %+v", uncovered, w.applied)
		}
	}
}

func TestUnseenReplicaIsAssumedToInheritTheLeast(t *testing.T) {
	w := stalledWorld(t)
	w.tamper = func(s *model.Snapshot) {
		topic, shorter := s.Topics[testTopic], w.inherited
		shorter.RetentionMs.Value = (4 * time.Hour).Milliseconds()
		topic.Inherited, topic.Partitions[0].Replicas = append(topic.Inherited, shorter), []int32{2, 3}
		s.Topics[testTopic] = topic
	}
	if took := w.until("the hold", w.isHeld); took > 4*time.Hour {
		t.Errorf("the hold came after %v", took)
	}
}

func TestChangeToTheOtherLimitDuringAHoldWins(t *testing.T) {
	w := stalledWorld(t)
	w.until("the hold", w.isHeld)
	w.set("retention.bytes=100MiB")
	w.run(time.Hour)
	w.wantActions(model.ActionHold, model.ActionFreeze)
}

func TestHoldThatCannotBeReleasedPages(t *testing.T) {
	w := stalledWorld(t).transcribed()
	w.until("the hold", w.isHeld)
	w.set("confluent.tier.enable=true")
	w.catchUp()
	if took := w.until("the page", func() bool { return w.pages(report.IncidentReleaseBlocked) }); took < day {
		t.Errorf("it paged after %v", took)
	}
}
