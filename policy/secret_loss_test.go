package policy

import (
	"fmt"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

func (w *world) restartAtLatest() {
	w.happens("billing restarts with auto.offset.reset=latest")
	w.commits[testGroup] = w.log.EndOffset
	w.catchUp()
}

func (w *world) wantSkip(from, atLeastTo int64) {
	w.t.Helper()
	if skips := w.report.Skips; len(skips) != 1 || skips[0].FromOffset != from || skips[0].ToOffset < atLeastTo {
		w.t.Fatalf("skips %+v, want one from %d to %d", skips, from, atLeastTo)
	}
	rewind := fmt.Sprintf("--topic orders:0 --reset-offsets --to-offset %d", w.log.StartOffset)
	wantText(w.t, w.report.Skips[0].Reason, "may have been skipped", rewind)
}

func TestResetAfterALoss(t *testing.T) {
	for name, toLatest := range map[string]bool{"to the latest": true, "to the earliest": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "retention.ms=2h").transcribed()
			w.producesPerTick, w.commits[testGroup] = 10, 0
			w.run(140 * time.Minute)
			end := w.log.EndOffset
			if w.readsPerTick[testGroup] = 50; toLatest {
				w.restartAtLatest()
			}
			w.tick()
			lostTo := w.report.Losses[0].ToOffset
			if toLatest {
				w.wantSkip(lostTo, end)
			} else if len(w.report.Skips) > 0 && w.report.Skips[0].ToOffset > w.log.StartOffset {
				t.Errorf("skips: %+v", w.report.Skips)
			}
		})
	}
}

func TestHoldOutlastsASkipAfterACommitHasExpired(t *testing.T) {
	for name, isRewound := range map[string]bool{"it is rewound": true, "nobody acts": false} {
		t.Run(name, func(t *testing.T) {
			w := stalledWorld(t).transcribed()
			w.run(3 * day)
			delete(w.commits, testGroup)
			w.run(time.Hour)
			w.wantPages(report.IncidentCommitExpiring)
			end := w.log.EndOffset
			w.restartAtLatest()
			w.run(20 * time.Hour)
			w.wantSkip(0, end)
			w.wantPages(report.IncidentSkip)
			if w.log.StartOffset != 0 {
				t.Fatalf("the log starts at %d", w.log.StartOffset)
			}
			if isRewound {
				w.commits[testGroup], w.readsPerTick[testGroup] = 0, 1000
			}
			took := w.until("the release", func() bool { return w.did(model.ActionRelease) })
			if w.wantPages(); (took < 4*time.Hour) != isRewound {
				t.Errorf("the release came %v later", took)
			}
		})
	}
}

func TestWarningOutlastsTheCommitsThatExpire(t *testing.T) {
	w := newWorld(t, "retention.ms=30d").transcribed()
	w.rules.Interval, w.producesPerTick, w.commits[testGroup] = time.Hour, 1, 0
	w.editGroup(withoutMembers)
	w.run(7 * day)
	w.wantPages(report.IncidentCommitExpiring)
	delete(w.commits, testGroup)
	w.run(day)
	if !w.isCritical(report.IncidentCommitExpiring) || w.report.Headline(w.now).IsOK() {
		t.Fatalf("incidents: %+v", w.report.Incidents)
	}
	end := w.log.EndOffset
	w.restartAtLatest()
	w.tick()
	w.wantSkip(0, end)
}

func TestGroupThatIsDeletedIsForgotten(t *testing.T) {
	w := newWorld(t, "retention.ms=30d")
	w.producesPerTick, w.commits[testGroup] = 1, 0
	w.editGroup(withoutMembers)
	w.run(time.Hour)
	delete(w.commits, testGroup)
	if w.tick(); len(w.report.Readers)+len(w.report.Incidents) > 0 {
		t.Errorf("readers %+v, incidents %+v", w.report.Readers, w.report.Incidents)
	}
}

func TestNewProtocolCountsExpiryFromTheCommit(t *testing.T) {
	w := newWorld(t, "retention.ms=30d").transcribed()
	w.rules.Interval, w.producesPerTick = time.Hour, 1
	w.editGroup(func(group *model.Group) { group.ExpiresByCommit = true })
	w.catchUp()
	w.run(day)
	w.readsPerTick[testGroup] = 0
	w.run(8 * day)
	w.wantPages(report.IncidentCommitExpiring)
	w.happens("its member leaves")
	w.editGroup(func(group *model.Group) { group.ExpiresByCommit, group.Members = true, units.Known[int64](0) })
	w.tick()
	wantAbout(t, "the expiry", w.reader().CommitExpiresInSeconds, 0, 0)
}

func TestPartitionThatIsAddedIsOwedFromItsStart(t *testing.T) {
	w := newWorld(t, "retention.ms=1h").transcribed()
	w.commits[testGroup] = 0
	w.run(5 * time.Minute)
	w.happens("a partition is added, and gets 200 records")
	added := newWorld(t, "retention.ms=1h")
	added.produce(200, w.now)
	w.tamper = func(s *model.Snapshot) {
		added.now = w.now
		added.retain()
		other := added.snapshot()
		topic, partition, replica := s.Topics[testTopic], other.Topics[testTopic].Partitions[0], other.LogDirs[0].Replicas[0]
		partition.ID, replica.Partition = 1, 1
		topic.Partitions, s.LogDirs[0].Replicas = append(topic.Partitions, partition), append(s.LogDirs[0].Replicas, replica)
		s.Topics[testTopic] = topic
	}
	w.run(45 * time.Minute)
	w.wantPages(report.IncidentAtRisk)
	w.run(20 * time.Minute)
	w.wantLoss(model.LossSeen, 0, 200)
}

func TestMemberWithoutCommitLosesOnlyWhatCameSince(t *testing.T) {
	w := newWorld(t, "retention.ms=1h").transcribed()
	w.produce(50, w.now)
	w.commits[testGroup] = -1
	w.run(2 * time.Hour)
	w.wantState(report.StateSafe)
	w.wantNoLoss()
	w.happens("20 records arrive")
	w.produce(20, w.now)
	w.run(50 * time.Minute)
	w.wantPages(report.IncidentAtRisk)
	w.run(20 * time.Minute)
	w.wantLoss(model.LossSeen, 50, 70)
}

func TestTombstonesBoundTheMarginOnACompactedTopic(t *testing.T) {
	for name, test := range map[string]struct {
		commit, readsPerTick int64
		isAtRisk             bool
	}{"stalled": {5, 0, true}, "stalled at the start": {0, 0, false}, "quick enough": {5, 10, false}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "cleanup.policy=compact", "delete.retention.ms=4h").transcribed()
			w.produce(1000, w.now.Add(-30*day))
			w.tamper = func(s *model.Snapshot) { s.LogDirs[0].Replicas[0].CleanedOffset = units.Known[int64](900) }
			w.tick()
			w.commits[testGroup], w.readsPerTick[testGroup] = test.commit, test.readsPerTick
			w.run(time.Hour)
			w.wantPages()
			w.run(2 * time.Hour)
			if reader := w.reader(); (reader.State == report.StateAtRisk) != test.isAtRisk || reader.Rule != retention.RuleCompaction {
				t.Errorf("got %+v", reader)
			}
		})
	}
}

func TestGroupThatARuleNamesIsNeverOld(t *testing.T) {
	w := newWorld(t, "retention.bytes=30000").transcribed()
	w.protect(model.HoldRule{MaxTime: day})
	w.produce(60, w.now)
	w.commits[testGroup] = 3
	w.run(5 * time.Minute)
	w.wantLoss(model.LossSeen, 3, w.log.StartOffset)
	if !w.isCritical(report.IncidentLoss) {
		t.Errorf("incidents: %+v", w.report.Incidents)
	}
}

func TestAnotherAgentsSightOfALossCounts(t *testing.T) {
	w := newWorld(t, "retention.bytes=30000")
	w.produce(60, w.now)
	w.commits[testGroup] = 3
	w.tamper = func(s *model.Snapshot) {
		shared := model.Loss{Name: testGroup, TopicID: w.topicID, FromOffset: 3, ToOffset: 20, Evidence: model.LossSeen, UpdatedAt: epoch}
		shared.Topic = testTopic
		elsewhere := shared
		elsewhere.Partition = 7
		s.SharedLosses = []model.Loss{shared, elsewhere}
	}
	w.run(5 * time.Minute)
	w.wantLoss(model.LossSeen, 3, 30)
}
