package policy

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// smallDisk takes 1000 minutes of the inflow, and keeps a fifth in reserve.
func smallDisk(t *testing.T, overrides ...string) *world {
	w := newWorld(t, overrides...)
	w.protect(model.HoldRule{MaxTime: 14 * day})
	w.producesPerTick, w.diskBytes, w.settings.SegmentBytes = 10, 10_000*recordBytes, 50*recordBytes
	w.rules.Reserve, w.rules.LookAhead = model.Reserve{Fraction: 0.2}, time.Hour
	w.commits[testGroup] = 0
	return w
}

// leastFree runs for a span, and returns the least free space seen.
func (w *world) leastFree(span time.Duration) int64 {
	least := w.diskBytes
	for end := w.now.Add(span); w.now.Before(end); w.tick() {
		least = min(least, w.diskBytes-w.usedBytes())
	}
	return least
}

func (w *world) did(kind model.ActionKind) bool {
	return slices.ContainsFunc(w.applied, func(action model.Action) bool { return action.Kind == kind })
}

func TestReclaimTakesOnlyReadDataAndOnlyAsMuchAsNeeded(t *testing.T) {
	w := smallDisk(t).transcribed()
	w.rules.Topics[0].Reclaim = &model.ReclaimRule{MinAge: time.Hour}
	w.catchUp()
	if least := w.leastFree(16 * time.Hour); least < 2000*recordBytes || least > 2700*recordBytes {
		t.Errorf("the least free space was %d", least)
	}
	if w.wantPages(); !w.did(model.ActionReclaim) || w.report.Disks[0].ReclaimableBytes == 0 {
		t.Errorf("disk %+v", w.report.Disks[0])
	}
}

func TestNoReclaimWithoutProof(t *testing.T) {
	for name, change := range map[string]func(*world){
		"no rule for it":         func(w *world) { w.rules.Topics[0].Reclaim = nil },
		"too young":              func(w *world) { w.rules.Topics[0].Reclaim.MinAge = day },
		"frozen":                 func(w *world) { w.freezes = []model.Freeze{{Topic: testTopic}} },
		"an unprotected laggard": func(w *world) { w.commits["laggard"] = 0 },
		"a named group missing":  func(w *world) { w.rules.Topics[0].Hold.Groups = []string{testGroup, "audit"} },
		"partial group list":     func(w *world) { w.tamper = func(s *model.Snapshot) { s.GroupsListed = false } },
		"hidden groups":          func(w *world) { w.tamper = func(s *model.Snapshot) { s.NoRelease = "an ACL" } },
		"other rules":            func(w *world) { w.withPeer(3, func(report *model.AgentReport) { report.Rules = "older" }) },
		"a refused group": func(w *world) {
			w.tamper = func(s *model.Snapshot) { s.Groups = append(s.Groups, model.Group{Name: "other", Problem: "refused"}) }
		},
		"no readers": func(w *world) { w.rules.Topics[0].Hold = nil; clear(w.commits); clear(w.readsPerTick) },
	} {
		t.Run(name, func(t *testing.T) {
			w := smallDisk(t)
			w.rules.Topics[0].Reclaim = &model.ReclaimRule{}
			w.catchUp()
			change(w)
			w.run(990 * time.Minute)
			if w.wantActions(); !w.pages(report.IncidentDiskFilling) || !w.pages(report.IncidentDiskReserve) {
				t.Errorf("incidents: %+v", w.report.Incidents)
			}
		})
	}
}

func TestReclaimDoesNotExposeBackDatedUnreadData(t *testing.T) {
	w := smallDisk(t)
	w.rules.Topics[0] = model.TopicRule{Topics: []string{"*"}, Reclaim: &model.ReclaimRule{}}
	w.produce(4000, w.now)
	w.produce(3500, w.now.Add(-30*day))
	w.commits[testGroup] = 4000
	w.run(2 * time.Hour)
	if w.wantActions(); !w.pages(report.IncidentDiskReserve) {
		t.Errorf("the disk was not under pressure: %+v", w.report.Disks)
	}
}

// crowdedDisk has a hold that fitted, until another topic began to fill the disk without limit.
func crowdedDisk(t *testing.T, readsPerTick int64) *world {
	w := smallDisk(t, "retention.ms=4h")
	w.run(6 * time.Hour)
	w.readsPerTick[testGroup] = readsPerTick
	w.run(5 * time.Hour)
	w.neighbour = newWorld(t, "retention.ms=-1")
	w.neighbour.producesPerTick, w.neighbour.settings.SegmentBytes = 15, 50*recordBytes
	return w
}

func TestTighteningFreesWhatReadersHavePassed(t *testing.T) {
	w := crowdedDisk(t, 10).transcribed()
	w.neighbour.set("retention.ms=3h")
	if least := w.leastFree(day); least < 2000*recordBytes {
		t.Errorf("the least free space was %d", least)
	}
	w.wantPages()
	if !w.did(model.ActionTighten) || w.did(model.ActionShed) || len(w.applied) > 6 {
		t.Errorf("%d actions: %+v", len(w.applied), w.applied)
	}
}

func TestShedComesLastAndAfterAPage(t *testing.T) {
	w := crowdedDisk(t, 0).transcribed()
	w.until("the page", func() bool { return w.pages(report.IncidentDiskFilling) })
	if w.did(model.ActionShed) {
		t.Fatal("the shed came with the page")
	}
	w.until("the shed", func() bool { return w.did(model.ActionShed) })
	wantText(t, w.applied[len(w.applied)-1].Reason, "/data", "billing loses")

	w.neighbour.set("retention.ms=1m")
	w.tick()
	w.until("the retake", w.isHeld)
	w.wantPages(report.IncidentShed, report.IncidentLoss)
}

func TestLowestPriorityIsShedFirstAndAloneIfThatIsEnough(t *testing.T) {
	w := smallDisk(t, "retention.ms=2h")
	w.rules.Topics = append(w.rules.Topics, model.TopicRule{Topics: []string{"zlogs"}, Priority: -1, Hold: w.rules.Topics[0].Hold})
	var foreignBytes int64
	w.tamper = func(s *model.Snapshot) {
		twin, usedBytes := model.TopicPartition{Topic: "zlogs"}, 2*w.log.SizeBytes()+foreignBytes
		replica := s.LogDirs[0].Replicas[0]
		replica.TopicPartition = twin
		s.LogDirs[0].Replicas = append(s.LogDirs[0].Replicas, replica)
		s.LogDirs[0].Filesystem = model.Filesystem{UsedBytes: units.Known(usedBytes), FreeBytes: units.Known(w.diskBytes - usedBytes)}
		s.Topics[twin.Topic], s.Groups[0].Commits[twin] = s.Topics[testTopic], 0
		s.Intents = map[string]model.Intent{testTopic: w.intents[testTopic], twin.Topic: w.intents[testTopic]}
	}
	w.run(5 * time.Hour)
	foreignBytes = 3000 * recordBytes
	w.until("a shed", func() bool { return w.did(model.ActionShed) })
	if actions := w.report.Plan.Actions; len(actions) != 1 || actions[0].Topic != "zlogs" {
		t.Errorf("actions: %+v", actions)
	}
}

func TestUnreadDataGoesOnlyWhereTheRuleSaysSo(t *testing.T) {
	for _, deleteUnread := range []bool{false, true} {
		w := smallDisk(t)
		w.rules.Topics[0] = model.TopicRule{Topics: []string{"*"}, Reclaim: &model.ReclaimRule{DeleteUnread: deleteUnread}}
		least := w.leastFree(day)
		if (least > 0) != deleteUnread || w.did(model.ActionReclaim) != deleteUnread {
			t.Errorf("delete_unread=%v: the least free space was %d", deleteUnread, least)
		}
	}
}

func TestOthersBytesAloneCauseAPageButNoAction(t *testing.T) {
	w := smallDisk(t)
	w.rules.Topics[0].Reclaim = &model.ReclaimRule{}
	w.produce(9000, w.now)
	w.producesPerTick = 0
	w.catchUp()
	w.run(30 * time.Minute)
	w.wantActions()
	w.wantPages(report.IncidentDiskReserve)
}

func TestReclaimByHandTakesTheLeastHarmfulFirst(t *testing.T) {
	w := smallDisk(t)
	w.produce(9000, w.now)
	w.commits[testGroup] = 1505
	for acceptLoss, wantTo := range map[bool]int64{false: 1500, true: 3000} {
		plan, err := w.control().Reclaim("/data", 0.6, acceptLoss)
		if err != nil {
			t.Fatal(err)
		}
		trim := plan.Actions[0].Trims[0]
		if trim.ToOffset != wantTo || plan.ShortfallBytes != (3000-wantTo)*recordBytes || (len(trim.Losses) > 0) != acceptLoss || (len(plan.Withheld) > 0) == acceptLoss {
			t.Errorf("accept loss %v: %+v", acceptLoss, plan)
		}
	}
}

func TestStuckDataIsFlaggedWithItsCause(t *testing.T) {
	for want, overrides := range map[report.StuckCause][]string{
		report.StuckFutureTimestamp: nil,
		report.StuckCompactOnly:     {"cleanup.policy=compact"},
		report.StuckCleaner:         {"cleanup.policy=compact,delete"},
		report.StuckUpload:          {"remote.storage.enable=true"},
		report.StuckCheck:           nil,
	} {
		w := newWorld(t, append(overrides, "retention.ms=1h")...)
		if want == report.StuckFutureTimestamp {
			w.produce(1, w.now.Add(365*day))
		}
		w.produce(25, w.now)
		if w.look(); len(w.report.Disks[0].Stuck) > 0 {
			t.Errorf("%s: flagged too early: %+v", want, w.report.Disks[0].Stuck)
		}
		for range 2 { // the broker deletes nothing
			w.now = w.now.Add(2 * time.Hour)
			w.look()
		}
		if stuck := w.report.Disks[0].Stuck; len(stuck) != 1 || stuck[0].Cause != want || stuck[0].Bytes != w.log.SizeBytes() {
			t.Errorf("%s: got %+v", want, stuck)
		}
	}
}

func TestLeftoverOfADeletedTopicIsNamed(t *testing.T) {
	w := newWorld(t)
	w.produce(5, w.now)
	w.tamper = func(s *model.Snapshot) { s.LogDirs[0].Replicas[0].TopicID = "an-earlier-one" }
	w.look()
	if got, want := w.report.Disks[0].Extras, []model.Extra{{Name: "orders-0", Kind: model.ExtraOrphan, Bytes: 5 * recordBytes}}; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestWorstCaseOfAHold(t *testing.T) {
	w := smallDisk(t, "retention.bytes=100000")
	for ceiling, fits := range map[int64]bool{5_000_000: true, 9_000_000: false} {
		w.protect(model.HoldRule{MaxPartitionBytes: ceiling})
		w.run(2 * time.Minute)
		// On top come a segment, and the inflow of the delete delay.
		want := report.DiskBytes{Path: "/data", Bytes: units.Known(ceiling + 60*recordBytes), Fits: fits}
		if got := w.report.Plan.Topics[0].WorstCase[0]; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestReliefThatIsRefusedIsNotCountedOn(t *testing.T) {
	for name, tamper := range map[string]func(*model.Snapshot){
		"refused":       func(s *model.Snapshot) { s.Refusals = map[string]error{testTopic: errors.New("denied")} },
		"no ledger":     func(s *model.Snapshot) { s.CannotAct = "not enough replicas" },
		"a deaf writer": nil,
	} {
		t.Run(name, func(t *testing.T) {
			w := crowdedDisk(t, 10)
			w.neighbour.set("retention.ms=4h")
			if w.tamper = tamper; tamper == nil {
				w.withPeer(1, func(*model.AgentReport) {})
			} else {
				w.rules.Topics[0].Reclaim = &model.ReclaimRule{}
			}
			w.fails = func(action model.Action) bool { return action.Kind != model.ActionShed }
			if least := w.leastFree(6 * time.Hour); least <= 0 || !w.did(model.ActionShed) {
				t.Errorf("the least free space was %d", least)
			}
		})
	}
}

func TestGroupBetweenTwoCoordinatorsKeepsItsData(t *testing.T) {
	w := smallDisk(t)
	w.rules.Topics[0].Reclaim = &model.ReclaimRule{}
	w.commits["slow"] = 0
	w.catchUp()
	w.run(13 * time.Hour)
	delete(w.commits, "slow")
	if took := w.until("the reclaim", func() bool { return w.did(model.ActionReclaim) }); took != (11)*time.Minute {
		t.Errorf("its data went after %v", took)
	}
}

func TestPinnedTopicIsNotTightened(t *testing.T) {
	w := smallDisk(t, "retention.ms=4h")
	w.catchUp()
	w.pin(35*day, "")
	w.run(12 * time.Hour)
	w.pins[0].From = map[int32]int64{0: w.log.EndOffset}
	w.run(time.Hour)
	w.wantActions(model.ActionHold)
}

func TestCopyingABacklogIsNoLastingInflow(t *testing.T) {
	for backlog, fills := range map[int64]bool{6000: false, 12_000: true} {
		w := smallDisk(t)
		w.producesPerTick = 0
		w.tamper = func(s *model.Snapshot) { s.Topics[testTopic].Partitions[0].HighWatermark = backlog }
		for range 10 {
			w.produce(500, epoch.Add(-5*time.Hour))
			w.tick()
		}
		if disk := w.report.Disks[0]; w.pages(report.IncidentDiskFilling) != fills || disk.InflowBytesPerSecond != units.Known(0.0) {
			t.Errorf("a backlog of %d: %+v", backlog, disk)
		}
	}
}

func TestReadersDoNotCountOnAPinThatADiskIsGoingToEnd(t *testing.T) {
	w := smallDisk(t, "retention.ms=1h").transcribed()
	w.happens("the topic is pinned for three days, and has room for less than one")
	w.pin(3*day, "")
	w.run(2 * time.Hour)
	foretold := map[string]time.Time{}
	for _, reader := range w.report.Readers {
		foretold[reader.Name] = w.now.Add(time.Duration(reader.LossInSeconds.Or(float64(100*day/time.Second))) * time.Second)
	}
	w.until("the shed", func() bool { return w.did(model.ActionShed) })
	if len(foretold) != 2 {
		t.Errorf("want the group and the pin, got %v", foretold)
	}
	for name, at := range foretold {
		if early := w.now.Sub(at); early < 0 || early > 30*time.Minute {
			t.Errorf("the loss of %s was foretold %s before the shed", name, early)
		}
	}
}

func TestRevertOfASizedHoldNamesNoValueToCopy(t *testing.T) {
	w := smallDisk(t, "retention.ms=1h")
	w.until("the hold", w.isHeld)
	w.set("retention.ms=1h")
	w.until("the incident", func() bool { return w.pages(report.IncidentReverted) })
	if message := w.incident(report.IncidentReverted).Message; strings.Contains(message, "retention.ms=") {
		t.Error(message)
	}
}
