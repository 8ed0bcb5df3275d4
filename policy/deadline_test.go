package policy

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	testDeadline = 10 * time.Hour
	// testAllowance is a step, four intervals and the broker's delete delay.
	testAllowance = 17 * time.Minute
)

// deadlineWorld checks at every tick that nothing outlives the deadline, and that nothing young goes.
type deadlineWorld struct {
	*world
	arrivedMs []int64
	// clockError is how far the agent's clock is ahead, and steadyError how far it was at its start. lookUps counts the questions.
	clockError, steadyError time.Duration
	lookUps                 int
	// localStartOffset, if set, is where remote storage ends.
	localStartOffset int64
	// hearsBroker is true if the ledger tells the true time.
	hearsBroker bool
	agents      []model.AgentReport
	backDated   []model.Stamp
}

func withAndWithoutDisk(t *testing.T, test func(*testing.T, *deadlineWorld)) {
	for name, hasDisk := range map[string]bool{"disk": true, "no disk": false} {
		t.Run(name, func(t *testing.T) { test(t, newDeadlineWorld(t, hasDisk)) })
	}
}

func newDeadlineWorld(t *testing.T, hasDisk bool) *deadlineWorld {
	w := &deadlineWorld{world: newWorld(t)}
	w.rules.Topics, w.enforcing = []model.TopicRule{{Topics: []string{"ord*"}, DeleteBy: testDeadline}}, true
	if !hasDisk {
		w.fromAfar(true)
	}
	afar := w.tamper
	w.tamper = func(s *model.Snapshot) {
		s.LogDirs[0].Replicas[0].BackDated = w.backDated
		if afar != nil {
			afar(s)
		}
		s.Daemon, s.SteadyNow, s.Agents = true, w.now.Add(w.steadyError), w.agents
		if w.hearsBroker {
			s.BrokerNow = w.now
		}
		for _, q := range w.memory.Inquiries(s, w.rules, w.now.Add(w.clockError)) {
			q.LocalStartOffset = w.localStartOffset
			for askedMs, isNeeded := q.Question(); isNeeded; askedMs, isNeeded = q.Question() {
				q.Learn(w.lookUp(askedMs))
			}
		}
	}
	return w
}

// lookUp searches only one segment, as Kafka does.
func (w *deadlineWorld) lookUp(askedMs int64) model.Stamp {
	w.lookUps++
	index := slices.IndexFunc(w.log.Segments, func(s retention.Segment) bool { return s.SizeBytes > 0 && s.LargestTimestampMs >= askedMs })
	if index >= 0 {
		for offset := max(w.log.StartOffset, w.log.Segments[index].BaseOffset); offset < w.log.EndOf(index); offset++ {
			if w.timestampsMs[offset] >= askedMs {
				return model.Stamp{Offset: offset, TimestampMs: w.timestampsMs[offset]}
			}
		}
	}
	for offset := w.localStartOffset; offset > 0 && offset < w.log.EndOffset; offset++ {
		if w.timestampsMs[offset] >= askedMs {
			return model.Stamp{Offset: offset, TimestampMs: w.timestampsMs[offset]}
		}
	}
	return model.Stamp{Offset: -1}
}

func (w *deadlineWorld) noteArrivals() {
	for len(w.arrivedMs) < len(w.timestampsMs) {
		w.arrivedMs = append(w.arrivedMs, w.now.UnixMilli())
	}
}

func (w *deadlineWorld) idle(span time.Duration) {
	for end := w.now.Add(span); w.now.Before(end); w.noteArrivals() {
		w.noteArrivals()
		w.pass()
	}
}

func (w *deadlineWorld) step() {
	w.t.Helper()
	w.idle(w.rules.Interval)
	w.report, w.memory = Evaluate(w.snapshot(), w.rules, w.now.Add(w.clockError), w.memory)
	w.transcript.noteReport(w.world)
	for _, action := range w.report.Plan.Actions {
		if !action.Mine || !w.enforcing {
			continue
		}
		for _, trim := range action.Trims {
			for offset := trim.FromOffset; offset < trim.ToOffset; offset++ {
				if age := w.now.Sub(time.UnixMilli(min(w.arrivedMs[offset], w.timestampsMs[offset]))); age < testDeadline-testAllowance {
					w.t.Fatalf("offset %d goes at the age of %s: %+v", offset, age, action)
				}
			}
		}
		w.apply(action)
	}
}

func (w *deadlineWorld) steps(span time.Duration) {
	w.t.Helper()
	for range span / w.rules.Interval {
		w.step()
	}
}

func (w *deadlineWorld) oldestArrival() time.Duration {
	if w.log.StartOffset == w.log.EndOffset {
		return 0
	}
	return w.now.Sub(time.UnixMilli(w.arrivedMs[w.log.StartOffset]))
}

// keeps runs for a span in which no record may outlive the deadline.
func (w *deadlineWorld) keeps(span time.Duration) {
	w.t.Helper()
	for range span / w.rules.Interval {
		if w.step(); w.oldestArrival() > testDeadline-2*w.rules.Interval {
			w.t.Fatalf("offset %d arrived %s ago; incidents %+v", w.log.StartOffset, w.oldestArrival(), w.report.Incidents)
		}
	}
}

func (w *deadlineWorld) awaitIncident(phrase string) {
	w.t.Helper()
	for !w.pages(report.IncidentDeadline) {
		if w.step(); w.oldestArrival() >= testDeadline {
			w.t.Fatalf("the deadline has passed with no incident: %+v", w.report.Topics)
		}
	}
	wantText(w.t, w.report.Incidents[0].Message, phrase)
}

// restart keeps only what the memory's file has.
func (w *deadlineWorld) restart() {
	text, err := json.Marshal(w.memory)
	if w.memory = (Memory{}); err != nil || json.Unmarshal(text, &w.memory) != nil {
		w.t.Fatalf("the memory %s does not read back: %v", text, err)
	}
}

func TestDeadlineIsKeptQuietlyAndCheaply(t *testing.T) {
	withAndWithoutDisk(t, func(t *testing.T, w *deadlineWorld) {
		w.producesPerTick, w.commits[testGroup], w.readsPerTick[testGroup] = 1, 0, 5
		for range 2 * testDeadline / time.Minute {
			w.keeps(time.Minute)
			w.wantPages()
		}
		if len(w.applied) < 45 || len(w.applied) > 52 || w.lookUps > 500 || len(w.report.Losses)+len(w.report.Skips) > 0 {
			t.Errorf("%d trims, %d look-ups, losses %+v, skips %+v", len(w.applied), w.lookUps, w.report.Losses, w.report.Skips)
		}
		wantAbout(t, "the oldest record's age", w.report.Topics[0].OldestRecordAgeSeconds, w.oldestArrival(), 13*time.Minute)
	})
}

func TestDeadlineIsKeptBehindAFutureTimestampThroughRestarts(t *testing.T) {
	withAndWithoutDisk(t, func(_ *testing.T, w *deadlineWorld) {
		w.step()
		w.produce(1, w.now.Add(1000*day))
		w.producesPerTick = 1
		for range 12 {
			w.keeps(time.Hour)
			w.restart()
		}
	})
}

func TestLookUpThatADeletedRecordBlindsCostsNoYoungRecord(t *testing.T) {
	withAndWithoutDisk(t, func(t *testing.T, w *deadlineWorld) {
		w.produce(1, w.now.Add(1000*day))
		for index := range 9 {
			w.produce(1, w.now.Add(time.Duration(index)*time.Second-day))
		}
		w.produce(5, w.now)
		w.log.StartOffset = 1
		if w.steps(5 * time.Minute); w.log.StartOffset != 10 {
			t.Errorf("the log starts at %d, want 10", w.log.StartOffset)
		}
	})
}

func TestRecordStamped1970GoesByItsArrival(t *testing.T) {
	w := newDeadlineWorld(t, true)
	w.transcribed()
	w.produce(2, w.now)
	w.idle(time.Hour)
	w.produce(1, time.UnixMilli(0))
	w.produce(2, w.now)
	w.backDated = []model.Stamp{{Offset: 2}}
	w.awaitIncident("offset 2 of partition 0 is stamped 1970-01-01")
	if w.keeps(9 * time.Hour); w.log.StartOffset != 3 {
		t.Errorf("the log starts at %d, want 3", w.log.StartOffset)
	}
	w.keeps(time.Hour)
	w.wantPages()
}

func TestRecordsWithNoTimestampGoByTheirArrival(t *testing.T) {
	withAndWithoutDisk(t, func(t *testing.T, w *deadlineWorld) {
		w.produce(3, time.UnixMilli(-1))
		w.set("retention.ms=-1", "retention.bytes=1000000")
		w.log.Segments[0].LargestTimestampMs = w.log.Segments[0].ModifiedMs
		for range testDeadline/time.Minute - 20 {
			w.tick()
		}
		if w.log.StartOffset != 0 {
			t.Fatalf("%+v", w.applied)
		}
		if w.run(18 * time.Minute); w.log.StartOffset != 3 {
			t.Errorf("the log starts at %d, want 3", w.log.StartOffset)
		}
	})
}

func TestFilesDateWhatCameBeforeTheFirstLook(t *testing.T) {
	w := newDeadlineWorld(t, true)
	w.produce(10, w.now.Add(1000*day))
	w.idle(5 * time.Hour)
	w.produce(1, w.now.Add(1000*day))
	w.idle(time.Hour)
	w.keeps(testDeadline)
}

func TestClockThatJumpsDeletesNothingYoung(t *testing.T) {
	withAndWithoutDisk(t, func(_ *testing.T, w *deadlineWorld) {
		w.producesPerTick = 1
		w.keeps(testDeadline)
		w.clockError = 365 * day
		w.awaitIncident("clock has jumped by 365d")
		w.keeps(time.Hour)
		w.clockError = -365 * day
		w.steps(5 * time.Minute)
		w.clockError = 0
		w.step()
		w.keeps(testDeadline)
		w.wantPages()
	})
}

func TestClockAheadOfAnotherAgentsDeletesNothingYoung(t *testing.T) {
	w := newDeadlineWorld(t, true)
	w.produce(5, w.now.Add(-9*time.Hour))
	w.agents = []model.AgentReport{{ID: 3, At: w.now.Add(-5 * time.Hour), Witnessed: true, Deadlines: w.rules.Deadlines()}}
	if w.steps(2 * time.Hour); w.log.StartOffset != 0 {
		t.Errorf("%+v", w.applied)
	}
}

func TestReplacedLogKeepsItsYoungRecords(t *testing.T) {
	for name, records := range map[string]int{"shorter": 20, "longer": 2000} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutDisk(t, func(t *testing.T, w *deadlineWorld) {
				w.producesPerTick = 1
				w.keeps(9 * time.Hour)
				w.restart()
				// The topic's id stays, as after an unclean election.
				w.log, w.timestampsMs, w.arrivedMs = retention.Log{Segments: []retention.Segment{{}}}, nil, nil
				w.produce(records, w.now)
				if w.keeps(3 * time.Hour); w.log.StartOffset != 0 {
					t.Errorf("%+v", w.applied)
				}
			})
		})
	}
}

func TestReaderIsWarnedBeforeTheDeadlineEndsItsHold(t *testing.T) {
	withAndWithoutDisk(t, func(t *testing.T, w *deadlineWorld) {
		w.transcribed()
		w.rules.Topics[0].Hold = &model.HoldRule{Groups: []string{testGroup}, MaxTime: 14 * day}
		w.set("retention.ms=7200000")
		w.commits[testGroup] = 0
		w.produce(3, w.now)
		w.keeps(6 * time.Hour)
		reader := w.wantState(report.StateAtRisk)
		wantText(t, reader.Reason, "by delete_by=10h")
		wantAbout(t, "the loss", reader.LossInSeconds, 4*time.Hour-testAllowance, time.Minute)
		if w.settings.RetentionMs.Value != testDeadline.Milliseconds() || reader.Rule != retention.RuleDeadline {
			t.Errorf("the hold has %+v, and the reader %+v", w.settings.RetentionMs, reader)
		}
		w.keeps(4 * time.Hour)
		wantText(t, w.report.Losses[0].Reason, "delete_by=10h")
	})
}

func TestSlowReaderIsWarnedOfTheDeadline(t *testing.T) {
	withAndWithoutDisk(t, func(t *testing.T, w *deadlineWorld) {
		w.producesPerTick, w.commits[testGroup], w.readsPerTick[testGroup] = 4, 0, 1
		w.keeps(10 * time.Hour)
		forecast, from := w.wantState(report.StateAtRisk).LossInSeconds, w.now
		for !slices.ContainsFunc(w.applied, func(action model.Action) bool { return len(action.Trims[0].Losses) > 0 }) {
			w.keeps(time.Minute)
		}
		if share := forecast.Or(0) / w.now.Sub(from).Seconds(); share > 1 || share < 0.7 {
			t.Errorf("the loss was forecast in %v s, and came after %s", forecast, w.now.Sub(from))
		}
	})
}

func TestIncidentOpensBeforeADeadlineThatCannotBeKept(t *testing.T) {
	for phrase, hinder := range map[string]func(*deadlineWorld){
		"no agent runs with mode: enforce": func(w *deadlineWorld) { w.enforcing = false },
		"frozen":                           func(w *deadlineWorld) { w.freezes = []model.Freeze{{}} },
		"without cleanup.policy=delete":    func(w *deadlineWorld) { w.set("cleanup.policy=compact") },
		"it is compacted":                  func(w *deadlineWorld) { w.set("cleanup.policy=compact,delete") },
		"it has neither limit":             func(w *deadlineWorld) { w.set("retention.ms=-1") },
		"the rules of broker-3 keep it":    func(w *deadlineWorld) { w.agents = []model.AgentReport{{ID: 3}} },
	} {
		t.Run(phrase, func(t *testing.T) {
			withAndWithoutDisk(t, func(t *testing.T, w *deadlineWorld) {
				hinder(w)
				w.produce(3, w.now)
				w.steps(testDeadline / 2)
				w.wantPages()
				w.awaitIncident(phrase)
				if w.steps(testDeadline / 2); len(w.applied) > 0 || w.report.Incidents[0].Severity != report.Critical {
					t.Errorf("actions %+v, incidents %+v", w.applied, w.report.Incidents)
				}
			})
		})
	}
}

func TestObserverPlansItsTrimsAtEveryLook(t *testing.T) {
	w := newDeadlineWorld(t, true)
	w.enforcing, w.commits[testGroup] = false, 1
	w.produce(3, w.now.Add(-day))
	for range 5 {
		if w.step(); len(w.report.Plan.Actions) != 1 || w.report.Plan.Actions[0].Mine || len(w.report.Plan.Actions[0].Trims[0].Losses) != 1 {
			t.Fatalf("%+v", w.report.Plan.Actions)
		}
	}
}

func TestRuleWithTheFullNameTrimsAnUnlimitedTopic(t *testing.T) {
	w := newDeadlineWorld(t, false)
	w.set("retention.ms=-1", "cleanup.policy=compact,delete")
	w.rules.Topics[0].Topics, w.producesPerTick = []string{testTopic}, 1
	w.keeps(testDeadline + time.Hour)
}

func TestAnyAgentTrimsIfTheLeadersHasNot(t *testing.T) {
	w := newDeadlineWorld(t, false)
	w.agents = []model.AgentReport{{ID: 0, Deadlines: w.rules.Deadlines()}}
	w.produce(3, w.now.Add(-day))
	if w.steps(2 * time.Minute); len(w.applied) > 0 {
		t.Fatalf("it did not wait: %+v", w.applied)
	}
	if w.step(); w.log.StartOffset != 3 {
		t.Errorf("it waits on: %+v", w.report.Plan.Actions)
	}
}

func TestCommandWithNoConfigKnowsTheAgentsDeadline(t *testing.T) {
	rules := model.Rules{Topics: []model.TopicRule{{Topics: []string{"orders-raw"}}, {Topics: []string{"ord*"}, DeleteBy: day}, {Topics: []string{"*"}}}}
	control := Control{Snapshot: model.Snapshot{Agents: []model.AgentReport{{ID: 1, Stopped: true, Deadlines: rules.Deadlines()}}}}
	for topic, want := range map[string]time.Duration{testTopic: day, "orders-raw": 0, "logs": 0} {
		if got := control.Deadline(topic); got.Least != want || got.IsOwn {
			t.Errorf("%s has %+v, want %s", topic, got, want)
		}
	}
}

// startsWithClockError is a restart on a host whose clock is wrong already, so that no jump shows.
func (w *deadlineWorld) startsWithClockError(clockError time.Duration) {
	w.restart()
	w.clockError, w.steadyError = clockError, clockError
}

func TestAgentThatReachesTheClusterLateStillAwaitsTheOthersClocks(t *testing.T) {
	withAndWithoutDisk(t, func(t *testing.T, w *deadlineWorld) {
		w.producesPerTick = 1
		w.idle(time.Hour) // it is up, and its broker is not
		w.startsWithClockError(365 * day)
		for minute := range 20 {
			const theirInterval = 5 * time.Minute
			other := model.AgentReport{ID: 3, At: w.now, Interval: theirInterval, Witnessed: true, Deadlines: w.rules.Deadlines()}
			if time.Duration(minute)*time.Minute < theirInterval {
				other.Witnessed, other.Age = false, w.clockError
			}
			w.agents = []model.AgentReport{other}
			w.step()
		}
		if w.log.StartOffset != 0 {
			t.Errorf("%+v", w.applied)
		}
	})
}

func TestArrivalsByAClockThatWasBehindDeleteNothingYoung(t *testing.T) {
	for name, isAlone := range map[string]bool{"its own memory shows it": true, "another agent shows it": false} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutDisk(t, func(_ *testing.T, w *deadlineWorld) {
				if w.producesPerTick = 1; isAlone {
					w.keeps(time.Hour)
				}
				for _, clockError := range []time.Duration{-day, 0} {
					w.startsWithClockError(clockError)
					for range 30 {
						if !isAlone {
							w.agents = []model.AgentReport{{ID: 3, At: w.now, Witnessed: true, Deadlines: w.rules.Deadlines()}}
						}
						w.step()
					}
				}
				w.agents = nil
				w.keeps(testDeadline)
			})
		})
	}
}

// stallsBehindAFutureTimestamp has a reader whose records only that timestamp keeps, until the deadline takes it.
func (w *deadlineWorld) stallsBehindAFutureTimestamp() {
	w.set("retention.ms=7200000")
	w.step()
	w.produce(1, w.now.Add(1000*day))
	w.producesPerTick, w.commits[testGroup], w.readsPerTick[testGroup] = 1, 0, 5
	w.keeps(5 * time.Hour)
	w.wantPages()
	clear(w.readsPerTick)
}

func TestHoldComesBeforeTheDeadlineTakesAShield(t *testing.T) {
	withAndWithoutDisk(t, func(t *testing.T, w *deadlineWorld) {
		w.rules.Topics[0].Hold = &model.HoldRule{Groups: []string{testGroup}, MaxTime: testDeadline}
		w.stallsBehindAFutureTimestamp()
		if w.keeps(7 * time.Hour); len(w.report.Losses) > 0 || !w.isHeld() {
			t.Errorf("losses %+v, holds %+v", w.report.Losses, w.report.Holds)
		}
	})
}

func TestWarningComesBeforeTheDeadlineTakesAShield(t *testing.T) {
	withAndWithoutDisk(t, func(t *testing.T, w *deadlineWorld) {
		w.stallsBehindAFutureTimestamp()
		w.keeps(4 * time.Hour)
		forecast, from := w.wantState(report.StateAtRisk).LossInSeconds, w.now
		for len(w.report.Losses) == 0 {
			w.keeps(time.Minute)
		}
		if took := w.now.Sub(from); forecast.Or(0) > took.Seconds() || forecast.Or(0) < took.Seconds()/2 {
			t.Errorf("the loss was forecast in %v s, and came after %s", forecast.Or(0), took)
		}
	})
}

func TestDiskForecastCountsOnADeadlineThatIsKept(t *testing.T) {
	for name, isKept := range map[string]bool{"kept": true, "frozen": false} {
		t.Run(name, func(t *testing.T) {
			w := newDeadlineWorld(t, true)
			w.set("retention.ms=7200000")
			w.diskBytes, w.producesPerTick = 2000*recordBytes, 1
			if !isKept {
				w.freezes = []model.Freeze{{}}
			}
			w.produce(1, w.now.Add(1000*day))
			w.steps(5 * time.Hour)
			if seconds := w.report.Disks[0].FullInSeconds.Or(units.Forever); (seconds == units.Forever) != isKept {
				t.Errorf("the disk is full in %v s", seconds)
			}
		})
	}
}

// A deleted record's future timestamp sends a look-up from the first remote segment straight to the disk.
func TestLookUpThatSkipsRemoteSegmentsCostsNoYoungRecord(t *testing.T) {
	w := newDeadlineWorld(t, false)
	w.set(tiered, "retention.ms=-1", "retention.bytes=1000000")
	w.produce(1, w.now.Add(1000*day))
	w.produce(9, w.now.Add(-day))
	w.produce(25, w.now)
	w.log.StartOffset, w.localStartOffset = 1, 30
	if w.steps(30 * time.Minute); w.log.StartOffset != 10 {
		t.Errorf("the log starts at %d, want 10", w.log.StartOffset)
	}
}
