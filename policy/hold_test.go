package policy

import (
	"errors"
	"slices"
	"testing"
	"time"
)

// stalledWorld has a protected reader that needs a hold within two days.
func stalledWorld(t *testing.T, overrides ...string) *world {
	w := newWorld(t, overrides...)
	w.rules.Interval = 5 * time.Minute
	w.protect(HoldRule{MaxTime: 14 * day, MaxPartitionBytes: 1 << 30, GiveUpAfter: 7 * day})
	w.producesPerTick, w.commits[testGroup] = 2, 0
	return w
}

func (w *world) catchUp() { w.readsPerTick[testGroup] = 1 << 30 }

func (w *world) wantActions(want ...ActionKind) {
	w.t.Helper()
	var kinds []ActionKind
	for _, action := range w.applied {
		kinds = append(kinds, action.Kind)
	}
	if !slices.Equal(kinds, want) {
		w.t.Fatalf("actions %v, want %v: %+v", kinds, want, w.applied)
	}
}

func (w *world) wantBackAt(baseline Settings) {
	w.t.Helper()
	w.catchUp()
	w.run(3 * time.Hour)
	if intent := w.intents[testTopic]; w.settings != baseline || w.isHeld() || intent.Kind != ActionRelease || intent.ConfirmedAt.IsZero() {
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
			w.wantState(StateHeld)
			w.wantPages()

			w.catchUp()
			if took := w.until("the release", func() bool { return len(w.applied) > 1 }); took != 65*time.Minute {
				t.Errorf("the release came after %v, want one look and the lead", took)
			}
			w.wantBackAt(baseline)
			w.wantActions(ActionHold, ActionRelease)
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
		tamper func(*Snapshot)
		pages  []IncidentKind
	}{
		"enforcing": {nil, nil},
		"observing": {func(s *Snapshot) { s.Enforcing = false }, []IncidentKind{IncidentAtRisk}},
		"no ledger": {func(s *Snapshot) { s.CannotAct = "no ledger" }, []IncidentKind{IncidentCannotAct, IncidentAtRisk}},
		"refused":   {func(s *Snapshot) { s.Refusals = map[string]error{testTopic: errors.New("vetoed")} }, []IncidentKind{IncidentCannotAct, IncidentAtRisk}},
	} {
		t.Run(name, func(t *testing.T) {
			w := stalledWorld(t, "retention.ms=12h")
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
	w.protect(HoldRule{MaxTime: 14 * day})
	w.until("the page", func() bool { return w.pages(IncidentNoCeiling) })
	w.wantState(StateAtRisk)
	wantText(t, w.report.Incidents[1].Message, "max_partition_bytes")
}

func TestHoldNeverLowersAnotherBroker(t *testing.T) {
	w := stalledWorld(t)
	w.tamper = func(s *Snapshot) {
		topic, unlimited := s.Topics[testTopic], w.inherited
		unlimited.RetentionMs.Value = -1
		topic.Inherited = append(topic.Inherited, unlimited)
		s.Topics[testTopic] = topic
	}
	w.until("the page", func() bool { return w.pages(IncidentNoCeiling) })
	w.wantActions()
}

func TestGiveUpPagesFirstAndThenReleases(t *testing.T) {
	w := stalledWorld(t).transcribed()
	if took := w.until("the page", func() bool { return w.pages(IncidentGiveUp) }); took != 6*day+5*time.Minute {
		t.Errorf("it paged after %v", took)
	}
	w.tick()
	wantText(t, w.wantState(StateAtRisk).Reason, "gives up")
	w.until("the release", func() bool { return len(w.applied) > 1 })
	wantText(t, w.applied[1].Reason, "give_up_after=7d")
	w.run(day)
	w.wantActions(ActionHold, ActionRelease)
}

func TestNoReleaseWithoutEvidence(t *testing.T) {
	change := func(edit func(*Topic)) func(*Snapshot) {
		return func(s *Snapshot) { topic := s.Topics[testTopic]; edit(&topic); s.Topics[testTopic] = topic }
	}
	for name, tamper := range map[string]func(*Snapshot){
		"partial group list":     func(s *Snapshot) { s.GroupsListed = false },
		"hidden groups":          func(s *Snapshot) { s.NoRelease = "an ACL is missing" },
		"refused commits":        func(s *Snapshot) { s.Groups[0] = Group{Name: testGroup, Problem: "refused"} },
		"commit past the end":    func(s *Snapshot) { s.Groups[0].Commits[TopicPartition{Topic: testTopic}] += 5 },
		"hung log dir":           func(s *Snapshot) { s.LogDirs[0] = LogDir{Path: "/data", Problem: "hung"} },
		"silent cluster":         func(s *Snapshot) { s.Topics, s.Groups, s.GroupsListed = nil, nil, false },
		"unknown inheritance":    change(func(topic *Topic) { topic.Inherited = nil }),
		"partition seen by none": change(func(topic *Topic) { topic.Partitions = append(topic.Partitions, Partition{ID: 1}) }),
	} {
		t.Run(name, func(t *testing.T) {
			w := stalledWorld(t).transcribed()
			baseline := w.settings
			w.until("the hold", w.isHeld)
			w.catchUp()
			w.happens("evidence goes missing: " + name)
			w.tamper = tamper
			w.run(6 * time.Hour)
			if w.wantActions(ActionHold); w.report.Holds[0].Waiting == "" {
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
	w.wantActions(ActionHold)
	w.wantBackAt(w.inherited)
}

func TestLullInTheInflowDoesNotRelease(t *testing.T) {
	w := stalledWorld(t, "retention.ms=-1", "retention.bytes=200000")
	w.until("the hold", w.isHeld)
	w.producesPerTick = 0
	w.run(4 * day)
	w.wantActions(ActionHold)
}

func TestVanishedGroupKeepsItsHoldEvenWithoutMemory(t *testing.T) {
	w := stalledWorld(t).transcribed()
	w.until("the hold", w.isHeld)
	delete(w.commits, testGroup)
	w.run(6 * time.Hour)
	w.memory = Memory{}
	w.run(6 * time.Hour)
	w.wantActions(ActionHold)
	wantText(t, w.wantState(StateHeld).Reason, "no longer has this commit")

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
	w.wantActions(ActionHold)
	w.wantBackAt(baseline)
}

func TestEditedCeilingCostsNoDataAndKeepsTheBaseline(t *testing.T) {
	w := stalledWorld(t).transcribed()
	baseline := w.settings
	w.until("the hold", w.isHeld)
	w.protect(HoldRule{MaxTime: 30 * day})
	w.run(2 * day)
	// The reader is four days behind by now, so only the second ceiling is enough for it.
	for _, step := range [][2]time.Duration{{3 * day, 30 * day}, {5 * day, 5 * day}} {
		w.protect(HoldRule{MaxTime: step[0]})
		if w.run(time.Hour); w.settings.RetentionMs.Value != step[1].Milliseconds() {
			t.Errorf("with max_time %v, retention.ms is %d", step[0], w.settings.RetentionMs.Value)
		}
	}
	w.wantBackAt(baseline)
}

func TestCrashAtEveryStepEndsOnTheBaseline(t *testing.T) {
	for _, kind := range []ActionKind{ActionHold, ActionRelease} {
		for _, written := range []bool{false, true} {
			for _, stallsAfter := range []bool{false, true} {
				w := stalledWorld(t, "retention.bytes=200000")
				baseline := w.settings
				if kind == ActionRelease {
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
					w.wantState(StateHeld)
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
	w.propose(Action{Intent: intent})
	w.wantBackAt(baseline)
}

func TestSomebodyElsesValueWins(t *testing.T) {
	w := stalledWorld(t, "retention.bytes=200000").transcribed()
	w.until("the hold", w.isHeld)
	w.set("retention.ms=5d")
	w.catchUp()
	w.run(day)
	w.wantActions(ActionHold, ActionFreeze)
	w.wantPages(IncidentOutsideChange)

	intent, needed, err := w.control().Thaw(testTopic)
	if err != nil || !needed {
		t.Fatalf("thaw: %v, %v", needed, err)
	}
	w.freezes = nil
	w.apply(Action{Intent: intent})
	theirs := newWorld(t, "retention.bytes=200000", "retention.ms=5d").settings
	w.wantBackAt(theirs)
	w.wantPages()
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
	w.wantActions(ActionHold, ActionHold, ActionHold, ActionHold)
	w.wantPages(IncidentAtRisk, IncidentReverted)
	wantText(t, w.report.Incidents[1].Message, "has stopped", "retention.ms=1209600000")
}

func TestUnseenReplicaIsAssumedToHaveTheWorstBoundaries(t *testing.T) {
	for uncovered, want := range map[bool]int{false: 0, true: 1} {
		w := stalledWorld(t)
		w.produce(1, w.now.Add(-47*time.Hour))
		w.tamper = func(s *Snapshot) {
			if uncovered {
				s.Topics[testTopic].Partitions[0].Replicas = []int32{1, 2}
			}
			s.LogDirs[0].Replicas[0].Places = []Place{{NextTimestampMs: Known(epoch.Add(-47 * time.Hour).UnixMilli())}}
		}
		if w.run(time.Hour); len(w.applied) != want {
			t.Errorf("uncovered=%v: actions %+v", uncovered, w.applied)
		}
	}
}

func TestUnseenReplicaIsAssumedToInheritTheLeast(t *testing.T) {
	w := stalledWorld(t)
	w.tamper = func(s *Snapshot) {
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
	w.wantActions(ActionHold, ActionFreeze)
}

func TestHoldThatCannotBeReleasedPages(t *testing.T) {
	w := stalledWorld(t).transcribed()
	w.until("the hold", w.isHeld)
	w.set("remote.storage.enable=true")
	w.catchUp()
	if took := w.until("the page", func() bool { return w.pages(IncidentReleaseBlocked) }); took < day {
		t.Errorf("it paged after %v", took)
	}
}
