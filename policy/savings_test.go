package policy

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/bounds"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const week = 7 * day

// newAmpleWorld is a daemon's, which looks every hour at a topic that keeps a week for a reader that keeps up.
func newAmpleWorld(t *testing.T, overrides ...string) *world {
	t.Helper()
	w := newWorld(t, append([]string{"retention.ms=604800000"}, overrides...)...)
	w.rules.Interval, w.producesPerTick, w.readsPerTick[testGroup] = time.Hour, 10, 10_000
	w.tamper = func(s *model.Snapshot) { s.Daemon = true }
	return w
}

func (w *world) alsoTamper(more func(*model.Snapshot)) {
	first := w.tamper
	w.tamper = func(s *model.Snapshot) { first(s); more(s) }
}

func (w *world) savings() report.Savings {
	w.t.Helper()
	answer, err := Savings(w.snapshot(), w.rules, w.now, w.memory, nil)
	if err != nil {
		w.t.Fatal(err)
	}
	return answer
}

// wantSuggestion takes 0 for none.
func (w *world) wantSuggestion(want time.Duration, reason ...string) report.TopicSaving {
	w.t.Helper()
	topic := w.savings().Topics[0]
	if topic.SuggestedSeconds.Or(0) != want.Seconds() || (want == 0 && (topic.SavesBytes != 0 || topic.RuleYAML != "")) {
		w.t.Fatalf("want a suggestion of %v: %+v", want, topic)
	}
	wantText(w.t, topic.Reason, reason...)
	return topic
}

func (w *world) stallFor(span time.Duration) {
	delete(w.readsPerTick, testGroup)
	w.run(span)
	w.readsPerTick[testGroup] = 10_000
	w.tick()
}

func (w *world) restartFromJSON() (storedBytes int) {
	w.t.Helper()
	text, err := json.Marshal(w.memory)
	needs, _ := json.Marshal(w.memory.topics[testTopic].Needs)
	if w.memory = (Memory{}); err != nil || json.Unmarshal(text, &w.memory) != nil {
		w.t.Fatalf("the memory does not read back: %v", err)
	}
	return len(needs)
}

func TestSuggestionFollowsTheGreatestNeedOf35Days(t *testing.T) {
	w := newAmpleWorld(t)
	w.run(6 * day)
	if !w.wantSuggestion(day, "provisional").Provisional {
		t.Error("six days pass for a week")
	}
	w.stallFor(30 * time.Hour)
	w.run(33 * day)
	if storedBytes := w.restartFromJSON(); storedBytes > 600 {
		t.Errorf("a topic's needs take %d bytes", storedBytes)
	}
	w.tick()
	topic := w.wantSuggestion(3*day, "billing has needed records 1d6h old")
	wantAbout(t, "watched", units.Known(topic.WatchedSeconds), 35*day, day)
	if topic.Provisional {
		t.Error("35 days are provisional")
	}
	w.run(3 * day)
	w.wantSuggestion(day)
}

func TestPromisedBytesAreWhatTheSuggestionDeletes(t *testing.T) {
	w := newAmpleWorld(t)
	w.alsoTamper(func(s *model.Snapshot) {
		topic := s.Topics[testTopic]
		topic.Partitions[0].Replicas = []int32{3, 2}
		topic.Partitions = append(topic.Partitions, model.Partition{ID: 1, Replicas: []int32{3, 4}})
		s.Topics[testTopic] = topic
	})
	w.run(10 * day)
	topic, answer := w.wantSuggestion(day, "1 of 2 partitions"), w.savings()
	preview, err := Explain(w.snapshot(), w.rules, w.now, w.memory, report.Question{Topic: testTopic, Set: []string{"retention.ms=86400000"}})
	before := w.log.SizeBytes()
	w.set("retention.ms=86400000")
	w.retain()
	freed := before - w.log.SizeBytes()
	want := []report.DiskSaving{{BrokerID: 2, Path: "/data", Bytes: freed}, {BrokerID: 3, Bytes: freed}}
	if err != nil || freed == 0 || topic.SavesBytes != 2*freed || !slices.Equal(answer.Disks, want) || preview.Partitions[0].Preview.Bytes != freed {
		t.Errorf("%d bytes went, of %+v; explain: %+v, %v", freed, answer, preview.Partitions, err)
	}
	wantText(t, answer.Notes[0], "only the partitions on its own broker")
}

func TestWhatCountsAsANeed(t *testing.T) {
	for name, test := range map[string]struct {
		happen func(*world)
		want   time.Duration
		reason string
	}{
		"a rewind": {func(w *world) { w.commits[testGroup] -= 480; w.look() }, 4 * day, "billing has needed records"},
		"a new group that is first seen halfway": {
			func(w *world) { w.commits["new"], w.readsPerTick["new"] = w.log.EndOffset-100, 10_000; w.look() }, 0, "new has needed records 7d old",
		},
		"a new group at the end": {func(w *world) { w.commits["new"], w.readsPerTick["new"] = w.log.EndOffset, 10_000; w.look() }, day, ""},
		"back-dated records": {
			func(w *world) { w.backDating = 2 * day; w.run(3 * day); w.backDating = 0 }, 4 * day, "billing has needed records 2d old",
		},
		"a stall before future timestamps": {func(w *world) { w.backDating = -week; w.tick(); w.stallFor(2 * day); w.backDating = 0 }, 4 * day, "billing"},
		"a loss":                           {func(w *world) { w.stallFor(8 * day) }, 0, "billing has lost or skipped"},
		"a loss while the daemon was down": {
			func(w *world) {
				w.stallFor(time.Hour)
				delete(w.readsPerTick, testGroup)
				w.run(day / 2)
				for range 8 * 24 {
					w.pass()
				}
				w.readsPerTick[testGroup] = 10_000
			}, 0, "billing has lost or skipped",
		},
	} {
		for sight, w := range map[string]*world{"disk": newAmpleWorld(t), "no disk": newAmpleWorld(t).fromAfar(true)} {
			t.Run(name+"/"+sight, func(t *testing.T) {
				w.t = t
				w.run(8 * day)
				test.happen(w)
				w.run(2 * day)
				w.wantSuggestion(test.want, test.reason)
			})
		}
	}
}

func TestIgnoringTheNeediestGroupStartsAfresh(t *testing.T) {
	w := newAmpleWorld(t)
	w.commits["old-poc"] = 0
	w.run(9 * day)
	w.wantSuggestion(0, "old-poc", "ignore_groups")
	w.rules.IgnoreGroups = []string{"old-*"}
	w.run(day)
	wantAbout(t, "watched", units.Known(w.wantSuggestion(day, "provisional").WatchedSeconds), day, time.Hour)
}

func TestOnlyAFullViewCountsAsWatched(t *testing.T) {
	blinded := func(blind func(*model.Snapshot)) func(*world) {
		return func(w *world) {
			defer func(seeing func(*model.Snapshot)) { w.tamper = seeing }(w.tamper)
			w.alsoTamper(blind)
			w.run(week)
		}
	}
	for name, weekUnwatched := range map[string]func(*world){
		"the daemon is down": func(w *world) {
			for range 7 * 24 {
				w.pass()
			}
		},
		"the cluster is silent":   blinded(func(s *model.Snapshot) { s.Topics, s.Groups = nil, nil }),
		"a coordinator is silent": blinded(func(s *model.Snapshot) { s.GroupsListed = false }),
		"commits are refused":     blinded(func(s *model.Snapshot) { s.Groups[0].Problem = "denied" }),
		"groups may be hidden":    blinded(func(s *model.Snapshot) { s.NoRelease = "groups may be hidden" }),
		"the disk is unread":      blinded(func(s *model.Snapshot) { s.LogDirs = nil }),
		"commands look":           blinded(func(s *model.Snapshot) { s.Daemon = false }),
	} {
		t.Run(name, func(t *testing.T) {
			w := newAmpleWorld(t)
			w.run(day)
			weekUnwatched(w)
			w.run(day)
			wantAbout(t, "watched", units.Known(w.savings().Topics[0].WatchedSeconds), 2*day, 2*time.Hour)
		})
	}
}

func TestTopicsWithNoSuggestion(t *testing.T) {
	for reason, change := range map[string]func(*world){
		"its time is not limited":          func(w *world) { w.set("retention.ms=-1", "retention.bytes=1000000") },
		"it is compacted":                  func(w *world) { w.set("cleanup.policy=compact,delete") },
		"tiered topics":                    func(w *world) { w.set("remote.storage.enable=true") },
		"retention.bytes=":                 func(w *world) { w.set("retention.bytes=100000") },
		"no reader is known":               func(w *world) { clear(w.commits); clear(w.readsPerTick) },
		"not known how far behind billing": func(w *world) { w.alsoTamper(func(s *model.Snapshot) { s.Groups[0].Problem = "denied" }) },
		"rules[0] already declares 1d; `r": func(w *world) {
			w.rules.Topics = []model.TopicRule{{Topics: []string{"*"}, Retention: &model.DeclaredRetention{Time: day}}}
		},
		"it is read again from its start": func(w *world) {
			const name = "app-changelog"
			w.rules.Topics = []model.TopicRule{{Topics: []string{name}}}
			w.alsoTamper(func(s *model.Snapshot) {
				s.Topics, s.LogDirs[0].Replicas[0].Topic = map[string]model.Topic{name: s.Topics[testTopic]}, name
			})
		},
	} {
		t.Run(reason, func(t *testing.T) {
			w := newAmpleWorld(t)
			w.run(day)
			change(w)
			w.run(day)
			w.wantSuggestion(0, reason)
		})
	}
}

func TestSlowSegmentsAreNamed(t *testing.T) {
	for _, test := range [][2]string{{"segment.bytes=1073741824", "segment.ms=7d keeps"}, {"segment.bytes=1048576", "segment.bytes=1MiB keeps"}} {
		w := newAmpleWorld(t, test[0])
		w.run(3 * day)
		topic := w.wantSuggestion(day)
		if len(topic.Caveats) != 1 || topic.SavesBytes != 0 {
			t.Fatalf("%+v", topic)
		}
		wantText(t, topic.Caveats[0], test[1], "set segment.ms=21600000")

		w.producesPerTick, w.memory = 0, Memory{}
		w.run(day / 4)
		wantText(t, w.wantSuggestion(day).Caveats[0], "keeps a segment open")
	}
}

func TestStalledReaderLastsAsLongUnderTheSuggestedRule(t *testing.T) {
	untilLoss := func(w *world) time.Duration {
		w.run(2 * day)
		delete(w.readsPerTick, testGroup)
		return w.until("the loss", func() bool { return w.commits[testGroup] < w.log.StartOffset })
	}
	for _, sizeLimit := range []string{"retention.bytes=-1", "retention.bytes=1000000"} {
		today, shortened := newAmpleWorld(t, sizeLimit), newAmpleWorld(t, sizeLimit)
		shortened.run(8 * day)
		wantText(t, shortened.wantSuggestion(day).RuleYAML, "retention: {time: 1d}\n  hold: {groups: [\"*\"], max_time: 7d}\n")
		shortened.rules.Topics = []model.TopicRule{{
			Topics: []string{testTopic}, Retention: &model.DeclaredRetention{Time: day}, Hold: &model.HoldRule{Groups: []string{"*"}, MaxTime: week},
		}}
		shortened.enforcing, shortened.rules.ActBefore = true, 6*time.Hour
		shortened.until("the lowering", func() bool { return shortened.settings.RetentionMs.Value == day.Milliseconds() })
		if before, after := untilLoss(today), untilLoss(shortened); after < before {
			t.Errorf("with %s it lasts %v, and lasted %v", sizeLimit, after, before)
		}
	}
}

func TestEstimateWithNoDiskIsNearTheTruth(t *testing.T) {
	w := newAmpleWorld(t).fromAfar(true)
	w.run(9 * day)
	estimate := func(cuts Cuts) float64 {
		answer, err := Savings(w.snapshot(), w.rules, w.now, w.memory, cuts)
		if err != nil || len(answer.Disks) != 1 || answer.Disks[0].Path != "/data" {
			t.Fatalf("%+v, %v", answer, err)
		}
		taken := retention.Deletable(w.log, retention.Limits{Ms: day.Milliseconds(), Bytes: -1}, w.now.UnixMilli())
		return float64(answer.SavesBytes) / float64(retention.SumBytes(w.log.Segments[:len(taken)]))
	}
	if ratio := estimate(nil); ratio < 0.98 || ratio > 1.02 {
		t.Errorf("at an even pace the estimate is %.2f of the truth", ratio)
	}
	w.producesPerTick = 200
	w.run(day / 2)
	askedMs := w.now.Add(-day).UnixMilli()
	offset, _ := slices.BinarySearch(w.timestampsMs, askedMs)
	cut := bounds.Mark{Offset: int64(offset), AskedMs: askedMs, TimestampMs: units.Known(w.timestampsMs[offset])}
	if ratio := estimate(Cuts{{Topic: testTopic}: cut}); ratio < 0.98 || ratio > 1.02 {
		t.Errorf("after a burst the estimate is %.2f of the truth", ratio)
	}

	w.fromAfar(false).tick()
	wantText(t, w.wantSuggestion(day).Caveats[0], "1 partition of unknown size")
}

func TestLooseBoundIsNeitherANeedNorWatched(t *testing.T) {
	w := newAmpleWorld(t).fromAfar(true)
	w.run(8 * day)
	watched, seeing := w.savings().Topics[0].WatchedSeconds, w.tamper
	w.alsoTamper(func(s *model.Snapshot) {
		log := s.Topics[testTopic].Partitions[0].Bounds
		log.Marks = log.Marks[:1]
	})
	delete(w.readsPerTick, testGroup)
	w.tick()
	w.wantSuggestion(0, "not known how far behind")
	w.tamper = seeing
	w.tick()
	if topic := w.wantSuggestion(day); topic.WatchedSeconds != watched {
		t.Errorf("watched for %vs, and %vs before", topic.WatchedSeconds, watched)
	}
}
