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

const (
	tiered       = "remote.storage.enable=true"
	copyDisabled = "remote.log.copy.disable=true"
)

// retainTiered uploads every closed segment at once. The total limits then go over all, and the local ones over the disk.
func (w *world) retainTiered() {
	whole := w.log
	whole.Segments = slices.Concat(w.remote, w.log.Segments)
	closed := len(whole.Segments) - 1
	gone := min(closed, len(retention.Deletable(whole, w.settings.Limits(), w.now.UnixMilli())))
	offDisk := len(w.remote) + len(retention.Deletable(w.log, w.settings.DiskRetention().OverFiles(), w.now.UnixMilli()))
	offDisk = max(gone, min(closed, offDisk))
	w.remote, w.log.Segments = whole.Segments[gone:offDisk], whole.Segments[offDisk:]
	w.log.StartOffset = max(w.log.StartOffset, whole.Segments[gone].BaseOffset)
}

// wantValidTiering is Kafka's check of a write.
func (w *world) wantValidTiering() {
	for _, key := range retention.Keys {
		total, local := w.settings.Limit(key).Value, w.settings.Limit("local."+key).Value
		isAbove := total >= 0 && (local == -1 || local > total)
		if w.settings.RemoteStorage && (isAbove || (w.settings.RemoteCopyDisabled && local != -2 && local != total)) {
			w.t.Fatalf("Kafka refuses %s=%d with a local limit of %d", key, total, local)
		}
	}
}

// tieredWorld has a sidecar, which dates remote records by the API.
func tieredWorld(t *testing.T, overrides ...string) *world {
	w := stalledWorld(t, append(overrides, tiered)...)
	w.tamper = func(s *model.Snapshot) {
		s.Topics[testTopic].Partitions[0].Bounds = w.bounds(units.Known(w.log.SizeBytes()))
	}
	return w
}

// runBeside fails if the disk ever has more than that of a twin with no agent.
func (w *world) runBeside(twin *world, span time.Duration) {
	w.t.Helper()
	for end := w.now.Add(span); w.now.Before(end); w.tick() {
		for twin.now.Before(w.now) {
			twin.pass()
		}
		if w.log.SizeBytes() > twin.log.SizeBytes() || w.log.StartOffset > twin.log.StartOffset {
			w.t.Fatalf("at %s the disk has %d bytes and the log starts at %d; in the twin %d and %d",
				w.now, w.log.SizeBytes(), w.log.StartOffset, twin.log.SizeBytes(), twin.log.StartOffset)
		}
	}
}

func (w *world) wantLocal(want retention.DiskLimits) {
	w.t.Helper()
	if got := w.settings.DiskRetention(); got != want {
		w.t.Fatalf("the disk keeps %+v, want %+v", got, want)
	}
}

var twoDaysOnDisk = retention.DiskLimits{Ms: 2 * day.Milliseconds(), Bytes: -1}

func TestTieredHoldLeavesTheDiskAsItWas(t *testing.T) {
	for name, overrides := range map[string][]string{
		"by time":          nil,
		"by size":          {"retention.bytes=200000"},
		"local is short":   {"local.retention.ms=1h", "retention.bytes=200000"},
		"local is -2 here": {"local.retention.ms=-2", "retention.ms=1d"},
	} {
		for agent, w := range map[string]func(*testing.T) *world{
			"sidecar": func(t *testing.T) *world { return tieredWorld(t, overrides...) },
			"no disk": func(t *testing.T) *world { return tieredWorld(t, overrides...).fromAfar(true) },
		} {
			t.Run(name+"/"+agent, func(t *testing.T) {
				w := w(t).transcribed()
				baseline := w.settings
				w.runBeside(tieredWorld(t, overrides...), 3*day)
				if w.wantState(report.StateHeld); len(w.remote) == 0 || w.log.StartOffset > 0 || w.report.Disks[0].HeldBytes > 0 {
					t.Fatalf("%d remote segments from offset %d, on %+v", len(w.remote), w.log.StartOffset, w.report.Disks[0])
				}
				w.wantPages()
				w.wantBackAt(baseline)
				w.wantActions(model.ActionHold, model.ActionRelease)
			})
		}
	}
}

func TestTieredPinFixesTheLocalLimits(t *testing.T) {
	w := tieredWorld(t, "retention.bytes=200000").transcribed()
	baseline := w.settings
	w.rules.Topics = nil
	w.pin(day, "")
	action, _, err := w.control().Hold(testTopic)
	if err != nil {
		t.Fatal(err)
	}
	w.apply(action)
	w.wantRetention(retention.Unlimited)
	w.runBeside(tieredWorld(t, "retention.bytes=200000"), day)
	w.wantBackAt(baseline)
}

func TestTieredHoldIsNeverCutForADisk(t *testing.T) {
	w := tieredWorld(t).transcribed()
	w.rules.Topics[0].Reclaim = &model.ReclaimRule{DeleteUnread: true}
	w.rules.Topics[0].Retention = &model.DeclaredRetention{Time: day}
	w.rules.Reserve, w.rules.LookAhead, w.diskBytes = model.Reserve{Fraction: 0.5}, day, 1_300_000
	w.run(3 * day)
	w.neighbour = newWorld(t)
	w.neighbour.producesPerTick = 5
	w.until("the page", func() bool { return w.pages(report.IncidentDiskFilling) })
	w.run(2 * time.Hour)
	w.wantActions(model.ActionHold)
	w.wantRetention(retention.Limits{Ms: 14 * day.Milliseconds(), Bytes: -1})
	wantText(t, w.report.Plan.Topics[0].Note, "declared retention is not applied", "tiered")
}

func TestTieredCrashAtEveryStepEndsOnTheBaseline(t *testing.T) {
	for step := range 8 {
		isRelease, isWritten, stallsAfter := step&1 != 0, step&2 != 0, step&4 != 0
		w := tieredWorld(t, "retention.bytes=200000", "local.retention.bytes=-2")
		baseline := w.settings
		if isRelease {
			w.until("the hold", w.isHeld)
			w.catchUp()
		}
		w.enforcing = false
		w.until("the plan", func() bool { return len(w.report.Plan.Actions) > 0 })
		if w.propose(w.report.Plan.Actions[0]); isWritten {
			w.write(w.report.Plan.Actions[0])
		}
		w.memory, w.enforcing = Memory{}, true
		if stallsAfter {
			clear(w.readsPerTick)
			w.runBeside(tieredWorld(t, "retention.bytes=200000"), day)
			w.wantState(report.StateHeld)
		}
		w.wantBackAt(baseline)
	}
}

func TestTieredLateWriteIsUndone(t *testing.T) {
	w := tieredWorld(t).transcribed()
	baseline := w.settings
	w.until("the hold", w.isHeld)
	w.wantBackAt(baseline)
	w.happens("the hold's write lands once more, and its agent reports that")
	w.write(w.applied[0])
	intent, _ := w.intents[testTopic].WithLateWrite(w.applied[0].Intent)
	w.propose(model.Action{Intent: intent})
	w.wantBackAt(baseline)
}

func TestTieredRevertIsRetaken(t *testing.T) {
	for name, keys := range map[string][]string{
		"both": {retention.KeyMs, retention.KeyLocalMs}, "total": {retention.KeyMs}, "local": {retention.KeyLocalMs},
	} {
		t.Run(name, func(t *testing.T) {
			w := tieredWorld(t).transcribed()
			baseline := w.settings
			w.until("the hold", w.isHeld)
			held := w.settings
			for round := range 6 {
				for _, key := range keys {
					*w.settings.Limit(key) = *baseline.Limit(key)
				}
				if w.tick(); (w.settings == held) != (round < 3) {
					t.Fatalf("after revert %d: %+v", round+1, w.settings)
				}
			}
			if !w.pages(report.IncidentReverted) {
				t.Errorf("incidents: %+v", w.report.Incidents)
			}
			w.wantBackAt(baseline)
		})
	}
}

func TestTieredOutsideChangeWins(t *testing.T) {
	for _, change := range []string{
		"retention.ms=5d", "retention.bytes=300000", "local.retention.ms=1h", "local.retention.bytes=50000", "local.retention.ms=-2",
	} {
		t.Run(change, func(t *testing.T) {
			w := tieredWorld(t, "retention.bytes=200000").transcribed()
			w.until("the hold", w.isHeld)
			w.set(change)
			w.run(time.Hour)
			if intent, isNeeded, _ := w.control().Thaw(testTopic); isNeeded {
				w.freezes = nil
				w.apply(model.Action{Intent: intent})
			}
			w.run(day)
			theirs := tieredWorld(t, "retention.bytes=200000", change).settings
			w.wantState(report.StateHeld)
			w.wantLocal(theirs.DiskRetention())
			w.wantBackAt(theirs)
		})
	}
}

func TestTieredLocalLimitFollowsWhatIsInherited(t *testing.T) {
	w := tieredWorld(t).transcribed()
	w.until("the hold", w.isHeld)
	for _, step := range []struct {
		key   string
		value time.Duration
	}{{retention.KeyMs, 3 * day}, {retention.KeyMs, day}, {retention.KeyLocalMs, time.Hour}} {
		w.happens("the broker's default for " + step.key + " becomes " + units.ExactDuration(step.value))
		w.inherited.Limit(step.key).Value = step.value.Milliseconds()
		w.run(time.Hour)
		w.wantLocal(retention.DiskLimits{Ms: step.value.Milliseconds(), Bytes: -1})
	}
	baseline := w.inherited
	baseline.RemoteStorage = true
	w.wantBackAt(baseline)
}

func TestTopicBecomesTieredDuringItsHold(t *testing.T) {
	w := tieredWorld(t).transcribed()
	baseline := w.settings
	w.set("remote.storage.enable=false")
	w.run(3 * day)
	w.set(tiered)
	w.run(time.Hour)
	w.wantLocal(twoDaysOnDisk)
	w.wantBackAt(baseline)
}

func TestHoldIsShedOnceItIsOnTheDiskAgain(t *testing.T) {
	for name, test := range map[string]struct{ change, after []string }{
		"tiering ends":     {[]string{"remote.storage.enable=false"}, nil},
		"copying ends":     {[]string{copyDisabled, "local.retention.ms=14d"}, []string{copyDisabled, tiered, "local.retention.ms=-2"}},
		"the fix is taken": {[]string{"local.retention.ms=-2"}, []string{tiered, "local.retention.ms=-2"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := tieredWorld(t).transcribed()
			w.rules.Reserve, w.rules.LookAhead, w.diskBytes = model.Reserve{Fraction: 0.1}, time.Hour, 2_000_000
			w.until("the hold", w.isHeld)
			w.set(test.change...)
			w.fails = func(action model.Action) bool { return w.settings.IsKafkaTiered() && action.Kind != model.ActionShed }
			asSidecar := w.tamper
			w.tamper = func(s *model.Snapshot) {
				if asSidecar(s); w.settings.IsKafkaTiered() {
					s.Refusals = map[string]error{testTopic: errors.New("a policy forbids local limits")}
				}
			}
			w.run(day / 2)
			w.neighbour = newWorld(t)
			w.neighbour.producesPerTick = 20
			w.until("the shed", func() bool { return w.applied[len(w.applied)-1].Kind == model.ActionShed })
			if want := stalledWorld(t, test.after...).settings; len(model.ChangesBetween(w.settings, want)) > 0 {
				t.Errorf("left to undo: %v", model.ChangesBetween(w.settings, want))
			}
		})
	}
}

func TestTopicThatBecomesTieredOnAFullDiskIsFixedAndNotShed(t *testing.T) {
	w := tieredWorld(t)
	w.set("remote.storage.enable=false")
	w.rules.Reserve, w.rules.LookAhead, w.diskBytes = model.Reserve{Fraction: 0.1}, time.Hour, 1<<30
	w.run(3 * day)
	w.diskBytes, w.enforcing = w.usedBytes()+20_000, false
	w.until("the shed", func() bool {
		return slices.ContainsFunc(w.report.Plan.Actions, func(action model.Action) bool { return action.Kind == model.ActionShed })
	})
	w.set(tiered)
	w.enforcing = true
	w.run(time.Hour)
	w.wantActions(model.ActionHold, model.ActionHold)
	w.wantLocal(twoDaysOnDisk)
	w.wantState(report.StateHeld)
}

func TestTopicWhoseReleaseKafkaWouldRefuseIsNotHeld(t *testing.T) {
	w := tieredWorld(t, "retention.ms=1h", "local.retention.ms=1d")
	w.run(2 * time.Hour)
	w.wantActions()
	wantText(t, w.report.Plan.Topics[0].Note, "local.retention.ms=1d", "is above retention.ms=1h")
}

func TestHoldWithCopyingDisabledTakesTheLocalLimitAlong(t *testing.T) {
	w := tieredWorld(t, copyDisabled, "retention.ms=2d", "local.retention.ms=2d").transcribed()
	baseline := w.settings
	w.run(3 * day)
	if w.wantState(report.StateHeld); w.report.Disks[0].HeldBytes == 0 {
		t.Errorf("the hold takes no room: %+v", w.report.Disks[0])
	}
	w.wantBackAt(baseline)
}

func TestReleaseThatKafkaWouldRefuseWaitsAndPages(t *testing.T) {
	w := tieredWorld(t).transcribed()
	w.until("the hold", w.isHeld)
	w.set("local.retention.ms=5d")
	w.catchUp()
	w.until("the page", func() bool { return w.pages(report.IncidentReleaseBlocked) })
	wantText(t, w.report.Holds[0].Waiting, "local.retention.ms=5d", "is above retention.ms=2d")
	w.set("local.retention.ms=1d")
	w.wantBackAt(tieredWorld(t, "local.retention.ms=1d").settings)
}

func TestHealthyReaderInRemoteStorageIsLeftAlone(t *testing.T) {
	limits := []string{"retention.bytes=2000000", "local.retention.bytes=30000"}
	for name, w := range map[string]*world{"sidecar": tieredWorld(t, limits...), "no disk": tieredWorld(t, limits...).fromAfar(true)} {
		for tick := range 1200 {
			w.commits[testGroup] = max(0, w.log.EndOffset-150)
			if w.tick(); tick > 80 && (len(w.applied) > 0 || w.reader().State != report.StateSafe) {
				t.Fatalf("%s, tick %d: %+v, after %+v", name, tick, w.reader(), w.applied)
			}
		}
	}
}

func TestTrialOfATieredHoldIsValidWhereTheHoldIs(t *testing.T) {
	for _, overrides := range [][]string{
		nil, {"retention.bytes=200000"}, {"local.retention.ms=1h"}, {copyDisabled, "local.retention.ms=2d"}, {"retention.ms=30d", "local.retention.ms=20d"},
	} {
		w := tieredWorld(t, overrides...)
		onDisk := w.settings.DiskRetention()
		changes := w.rules.HoldCeilings(testTopic, w.snapshot().Topics[testTopic])
		if w.write(model.Action{Changes: changes}); len(changes) == 0 || (w.settings.IsKafkaTiered() && w.settings.DiskRetention() != onDisk) {
			t.Errorf("%v: the trial is %v", overrides, changes)
		}
	}
}
