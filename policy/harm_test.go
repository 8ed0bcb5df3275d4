package policy

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

func (w *world) wantNoLoss() {
	w.t.Helper()
	if len(w.report.Losses) > 0 {
		w.t.Fatalf("losses: %+v", w.report.Losses)
	}
}

func (w *world) editTopic(edit func(*model.Topic)) {
	w.tamper = func(s *model.Snapshot) {
		topic := s.Topics[testTopic]
		edit(&topic)
		s.Topics[testTopic] = topic
	}
}

func TestGlobCutsNothingThatMustStayWhole(t *testing.T) {
	for _, test := range []struct {
		topic, glob, limit string
		isLowered          bool
	}{
		{"orders", "*", "retention.ms=30d", true},
		{"orders", "*", "retention.ms=-1", false},
		{"orders", "orders", "retention.ms=-1", true},
		{"__remote_log_metadata", "*", "retention.ms=-1", false},
		{"__remote_log_metadata", "__remote_log_metadata", "retention.ms=30d", false},
		{"_schemas", "*", "retention.ms=30d", false},
		{"app-store-changelog", "app-*", "retention.ms=30d", false},
		{"app-store-changelog", "app-store-changelog", "retention.ms=30d", true},
	} {
		w := newWorld(t, test.limit)
		w.rules.Topics = []model.TopicRule{{Topics: []string{test.glob}, Retention: &model.DeclaredRetention{Time: day}}}
		w.tamper = func(s *model.Snapshot) {
			s.Topics = map[string]model.Topic{test.topic: s.Topics[testTopic]}
			s.LogDirs[0].Replicas[0].Topic = test.topic
		}
		w.run(3 * time.Minute)
		lowers := slices.ContainsFunc(w.report.Plan.Actions, func(action model.Action) bool { return len(action.Changes) > 0 })
		if lowers != test.isLowered {
			t.Errorf("%+v: the plan is %+v", test, w.report.Plan)
		}
	}
}

func TestHoldFitsTheDiskOfABrokerWithoutAgent(t *testing.T) {
	w := smallDisk(t, "retention.ms=4h").transcribed()
	w.diskBytes, w.otherDiskBytes = 0, w.diskBytes
	w.until("the hold", w.isHeld)
	wantText(t, w.report.Holds[0].SizedBy, "/small on broker 3")
	w.run(day)
	if least := w.outliveAgent(2 * day); least <= 0 {
		t.Errorf("the disk filled")
	}
}

func TestHoldFillsNoDiskOnceItsAgentIsDead(t *testing.T) {
	for name, limit := range map[string]string{"time": "retention.ms=4h", "size": "retention.bytes=2000000"} {
		t.Run(name, func(t *testing.T) {
			w := smallDisk(t, limit).transcribed()
			w.protect(model.HoldRule{MaxTime: 14 * day, MaxPartitionBytes: 200 << 30})
			w.until("the hold", w.isHeld)
			if least := w.outliveAgent(3 * day); least < 2000*recordBytes {
				t.Errorf("the least free space was %d", least)
			}
		})
	}
}

func TestOwnFreezeDoesNotStopAShed(t *testing.T) {
	w := crowdedDisk(t, 0).transcribed()
	w.set("retention.bytes=1GiB")
	w.until("the shed", func() bool { return w.did(model.ActionShed) })
	if !w.did(model.ActionFreeze) || w.freeBytes <= 0 || w.settings.RetentionBytes.Value != 1<<30 {
		t.Errorf("%d bytes are free, under %+v", w.freeBytes, w.settings.Limits())
	}
}

func TestOperatorsFreezeNamesTheHoldThatFillsTheDisk(t *testing.T) {
	w := crowdedDisk(t, 0).transcribed()
	w.freezes, w.applied = []model.Freeze{{Who: "ops"}}, nil
	w.until("the page", func() bool { return w.pages(report.IncidentDiskFilling) })
	wantText(t, w.report.Incidents[0].Message, "retaind release orders")
	w.run(30 * time.Minute)
	w.wantActions()
}

func TestBurstOnAnotherTopicShedsNothing(t *testing.T) {
	w := smallDisk(t, "retention.ms=1h").transcribed()
	w.diskBytes, w.neighbour = 100_000*recordBytes, newWorld(t, "retention.ms=-1")
	w.neighbour.settings.SegmentBytes = 1000 * recordBytes
	w.tamper = func(s *model.Snapshot) { s.CheckInterval = 5 * time.Minute }
	w.run(2 * time.Hour)
	w.neighbour.producesPerTick = 6000
	w.run(2 * time.Minute)
	w.neighbour.producesPerTick = 0
	w.run(2 * time.Hour)
	if w.wantNoLoss(); w.did(model.ActionShed) {
		t.Error("the hold was shed")
	}
}

func TestHoldOutlastsABurstThatEndedInTheReserve(t *testing.T) {
	w := smallDisk(t, "retention.ms=1h").transcribed()
	w.diskBytes, w.neighbour = 100_000*recordBytes, newWorld(t, "retention.ms=-1")
	w.neighbour.settings.SegmentBytes = 1000 * recordBytes
	w.run(2 * time.Hour)
	w.neighbour.producesPerTick = 85_000
	w.tick()
	w.neighbour.producesPerTick = 0
	w.run(3 * time.Hour)
	if w.wantNoLoss(); w.did(model.ActionShed) || !w.report.Disks[0].InReserve {
		t.Errorf("want the hold kept on a disk in its reserve: %+v", w.applied)
	}
}

func TestFillingIncidentTellsABurstFromGrowth(t *testing.T) {
	const bursts = "if its bursts of inflow go on"
	w := smallDisk(t, "retention.ms=1h")
	w.diskBytes, w.neighbour = 100_000*recordBytes, newWorld(t, "retention.ms=-1")
	w.neighbour.settings.SegmentBytes = 1000 * recordBytes
	w.run(time.Hour)
	for _, records := range []int{15_000, 0} {
		w.neighbour.producesPerTick = records
		for range 4 {
			w.tick()
		}
		if message := w.incident(report.IncidentDiskFilling).Message; message == "" || strings.Contains(message, bursts) != (records == 0) {
			t.Errorf("with %d records a look, the incident says %q", records, message)
		}
	}
}

func TestBurstsThatKeepComingShedAHold(t *testing.T) {
	w := smallDisk(t, "retention.ms=1h")
	w.neighbour = newWorld(t, "retention.ms=-1")
	w.run(8 * time.Hour)
	for !w.did(model.ActionShed) {
		w.neighbour.produce(400, w.now)
		if least := w.leastFree(5 * time.Minute); least <= 0 {
			t.Fatal("the disk is full, and the hold is still on it")
		}
	}
}

func TestBystanderHearsOfTheReleaseAndDelaysIt(t *testing.T) {
	for name, catchesUp := range map[string]bool{"it catches up": true, "it stays behind": false} {
		t.Run(name, func(t *testing.T) {
			w := stalledWorld(t).transcribed()
			w.run(3 * day)
			w.commits["audit"] = 0
			w.run(time.Hour)
			w.wantPages(report.IncidentAtRisk)
			w.catchUp()
			w.run(20 * time.Hour)
			w.wantNoLoss()
			if catchesUp {
				w.readsPerTick["audit"] = 1 << 30
			}
			took := w.until("the release", func() bool { return w.did(model.ActionRelease) })
			if w.tick(); (took < time.Hour) != catchesUp || (len(w.report.Losses) == 0) != catchesUp {
				t.Errorf("the release took %v more; losses %+v", took, w.report.Losses)
			}
		})
	}
}

func TestTighteningWarnsAnUnprotectedReaderFirst(t *testing.T) {
	w := crowdedDisk(t, 10).transcribed()
	w.commits["audit"] = 0
	w.neighbour.producesPerTick = 40
	for !w.did(model.ActionTighten) {
		wasWarned := w.pages(report.IncidentAtRisk)
		if w.tick(); w.did(model.ActionTighten) && !wasWarned || w.did(model.ActionShed) {
			t.Fatalf("actions: %+v", w.applied)
		}
	}
}

func TestOperatorsValueStaysThoughItIsTheCeiling(t *testing.T) {
	w := stalledWorld(t).transcribed()
	baseline := w.settings
	w.until("the hold", w.isHeld)
	w.wantBackAt(baseline)
	w.set("retention.ms=14d")
	w.run(time.Hour)
	w.wantPages(report.IncidentOutsideChange)
	w.run(day)
	w.wantPages()
	w.wantActions(model.ActionHold, model.ActionRelease)
}

func TestHoldRisesWithTheDefault(t *testing.T) {
	w := stalledWorld(t).transcribed()
	w.until("the hold", w.isHeld)
	w.happens("the cluster's default becomes 90d")
	w.inherited.RetentionMs.Value = (90 * day).Milliseconds()
	w.tick()
	w.wantRetention(retention.Limits{Ms: w.inherited.RetentionMs.Value, Bytes: -1})
	w.wantBackAt(w.inherited)
}

func TestReclaimLeavesTheDataOfAMemberWithoutCommit(t *testing.T) {
	w := smallDisk(t)
	w.produce(9000, w.now)
	w.commits[testGroup], w.commits["new"] = 9000, -1
	if plan, err := w.control().Reclaim("/data", 0.5, false); err != nil || len(plan.Actions) > 0 || len(plan.Withheld) == 0 {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestReclaimLeavesACompactedTopicUnlessItIsNamed(t *testing.T) {
	for glob, trims := range map[string]bool{"ord*": false, testTopic: true} {
		w := smallDisk(t, "cleanup.policy=compact,delete")
		w.rules.Topics[0].Topics = []string{glob}
		w.produce(9000, w.now)
		w.commits[testGroup] = 9000
		if plan, err := w.control().Reclaim("/data", 0.5, true); err != nil || (len(plan.Actions) > 0) != trims {
			t.Errorf("%s: got %+v, %v", glob, plan, err)
		}
	}
}

func TestHoldLastsUntilItsCeilingByDefault(t *testing.T) {
	w := stalledWorld(t, "retention.ms=7d").transcribed()
	w.rules.Interval = 15 * time.Minute
	w.protect(model.HoldRule{MaxTime: 14 * day})
	if took := w.until("the loss", func() bool { return len(w.report.Losses) > 0 }); took < 14*day || took > 15*day {
		t.Errorf("the loss came after %v", took)
	}
}

func TestQuietTopicNearItsSizeLimitIsHeld(t *testing.T) {
	w := stalledWorld(t, "retention.bytes=1000000").transcribed()
	w.producesPerTick = 0
	w.happens("970 records of 1 KB are there")
	w.produce(970, w.now)
	w.run(time.Hour)
	w.happens("50 more arrive at once")
	w.produce(50, w.now)
	w.run(time.Hour)
	w.wantNoLoss()
	w.wantState(report.StateHeld)
}

func TestHoldIsTakenWhileTheCoordinatorIsDown(t *testing.T) {
	w := stalledWorld(t).transcribed()
	w.run(day)
	w.happens("the group's coordinator goes down")
	w.tamper = func(s *model.Snapshot) { s.Groups, s.GroupsListed = nil, false }
	w.run(2 * day)
	w.happens("it comes back")
	w.tamper = nil
	w.tick()
	w.wantNoLoss()
	w.wantState(report.StateHeld)
}

func TestHoldThatKafkaWouldRefuseIsNotCountedOn(t *testing.T) {
	w := stalledWorld(t, "retention.ms=12h").warnsEarly().transcribed()
	w.happens("the principal lacks AlterConfigs")
	w.editTopic(func(topic *model.Topic) { topic.Refusal = "it lacks AlterConfigs" })
	w.run(time.Hour)
	w.wantState(report.StateAtRisk)
	w.wantPages(report.IncidentCannotAct, report.IncidentAtRisk)
	wantText(t, w.report.Plan.Topics[0].Note, "AlterConfigs")
}

func TestPinThatNobodyWillReleaseSaysSo(t *testing.T) {
	w := newWorld(t).transcribed()
	w.pin(time.Hour, "")
	w.enforcing = false
	action, _, err := w.control().Hold(testTopic)
	if err != nil {
		t.Fatal(err)
	}
	w.apply(action)
	w.run(30 * time.Minute)
	wantText(t, w.report.Holds[0].Waiting, "nobody will release it")
	w.wantPages()
	w.run(time.Hour)
	w.wantPages(report.IncidentReleaseBlocked)
}

func TestLiveGroupsCommitsDoNotEndItsPin(t *testing.T) {
	w := newWorld(t).transcribed()
	w.producesPerTick = 1
	w.catchUp()
	w.pin(35*day, testGroup)
	w.run(6 * time.Hour)
	w.wantActions(model.ActionHold)
}

func TestFingerprintIsPinned(t *testing.T) {
	rules := model.Rules{
		Interval: time.Minute, WarnBefore: day, ActBefore: time.Hour, Reserve: model.Reserve{Fraction: 0.15}, IgnoreGroups: []string{"console-*"},
		Topics: []model.TopicRule{{
			Topics: []string{"orders-*"}, Hold: &model.HoldRule{Groups: []string{testGroup}, MaxTime: 14 * day},
			Reclaim: &model.ReclaimRule{MinAge: time.Hour}, Retention: &model.DeclaredRetention{Time: 2 * day},
		}},
	}
	// If this changes, agents of two versions disagree on the same config and release nothing.
	if got, want := rules.Fingerprint(), "73e8e21a0cd62bcf"; got != want {
		t.Errorf("the fingerprint is %s, want %s", got, want)
	}
}

func TestOperatorsValueAfterAnotherStaysThoughItIsTheHolds(t *testing.T) {
	w := stalledWorld(t).transcribed()
	w.until("the hold", w.isHeld)
	w.set("retention.ms=30d")
	w.run(time.Hour)
	w.set("retention.ms=14d")
	w.run(time.Hour)
	intent, _, err := w.control().Thaw(testTopic)
	if err != nil {
		t.Fatal(err)
	}
	w.freezes = nil
	w.apply(model.Action{Kind: model.ActionHold, Reason: "thawed", Intent: intent})
	w.wantBackAt(w.settings)
}

func TestGroupThatFallsBehindLaterOutlastsARestart(t *testing.T) {
	w := stalledWorld(t).transcribed()
	w.rules.Topics[0].Hold.Groups = []string{"*"}
	w.until("the hold", w.isHeld)
	w.commits["audit"] = 1
	w.run(time.Hour)
	delete(w.commits, "audit")
	w.catchUp()
	w.happens("the agent restarts with an empty state_dir")
	w.memory = Memory{}
	if w.run(day); w.log.StartOffset > 1 {
		t.Errorf("the log starts at %d", w.log.StartOffset)
	}
}

func TestFrozenHoldThatDoesHarmSaysSo(t *testing.T) {
	w := stalledWorld(t).transcribed()
	w.pin(time.Hour, "")
	w.pins[0].MaxTimeMs = (14 * day).Milliseconds()
	w.until("the hold", w.isHeld)
	w.freezes = []model.Freeze{{Topic: testTopic, Who: "ops"}}
	w.run(2 * time.Hour)
	w.wantPages(report.IncidentReleaseBlocked)
	w.happens("the cluster's default becomes 90d")
	w.inherited.RetentionMs.Value = (90 * day).Milliseconds()
	w.tick()
	wantText(t, w.incident(report.IncidentCannotAct).Message, "retaind release orders")
}

func TestHoldDoesNotBridgeThePausesThatKeepADiskFromFilling(t *testing.T) {
	w := smallDisk(t, "retention.ms=8h").transcribed()
	w.rules.Interval, w.producesPerTick, w.settings.SegmentBytes = 10*time.Minute, 0, 1<<30
	for range 6 {
		w.happens("the nightly job writes a quarter of the disk")
		w.produce(2500, w.now)
		if least := w.leastFree(day); least < 2000*recordBytes {
			t.Fatalf("the least free space was %d", least)
		}
	}
}

func TestBackDatedDataFillsNoDiskOnceTheAgentIsDead(t *testing.T) {
	w := smallDisk(t, "retention.ms=1h").transcribed()
	w.backDating = 50 * time.Minute
	w.happens("records arrive 50 minutes old")
	w.until("the hold", w.isHeld)
	w.run(time.Hour)
	if least := w.outliveAgent(3 * day); least <= 0 {
		t.Errorf("the least free space was %d", least)
	}
}

func TestSecondPinGetsOnlyWhatTheFirstLeaves(t *testing.T) {
	w := smallDisk(t, "retention.bytes=500000")
	w.diskBytes, w.otherDiskBytes = 0, w.diskBytes
	w.pin(day, "")
	first, limits, err := w.control().Hold(testTopic)
	if err != nil {
		t.Fatal(err)
	}
	w.apply(first)
	w.tamper = func(s *model.Snapshot) {
		topic := s.Topics[testTopic]
		topic.ID, topic.Settings = "id-2", newWorld(t, "retention.bytes=500000").settings
		pin := s.Pins[0]
		pin.Topic = "second"
		s.Topics[pin.Topic], s.Pins = topic, append(s.Pins, pin)
		s.OtherBrokers[0].Dirs[0].SizeBytes[model.TopicPartition{Topic: pin.Topic}] = 0
	}
	if _, second, err := w.control().Hold("second"); err != nil || limits.Bytes+second.Bytes > w.otherDiskBytes {
		t.Errorf("the pins take %d and %d of %d bytes; %v", limits.Bytes, second.Bytes, w.otherDiskBytes, err)
	}
}
