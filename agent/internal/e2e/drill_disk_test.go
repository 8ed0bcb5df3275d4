//go:build realkafka

package e2e

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

const (
	mebibyte       = 1 << 20
	smallDiskBytes = 32 * mebibyte
	bigRecordBytes = 64 << 10
	// diskRecords would fill the small disk.
	diskRecords = smallDiskBytes / bigRecordBytes
)

const smallDiskRules = `- topics: ["read", "unread"]
  reclaim: {min_age: 1s}
- topics: [minor]
  priority: 1
  hold: {groups: ["*"], max_partition_bytes: 1GiB}
- topics: [vital]
  priority: 9
  hold: {groups: ["*"], max_partition_bytes: 1GiB}
`

// smallDisk is a fleet whose broker 3 has little room.
type smallDisk struct {
	*fleet
	leastFreeBytes int64
}

func (c crew) drillSmallDisk(t *testing.T) {
	logDir := filepath.Join(mountTmpfs(t, smallDiskBytes), "logs")
	s := smallDisk{fleet: c.start(t, kafkatest.Config{BrokerProperties: map[int32]settings{3: {"log.dirs": logDir}}},
		agentConfig{disk: "reserve: 8MiB, look_ahead: 10s", actBefore: 5 * time.Second, rules: smallDiskRules})}
	if !slices.Contains(c, 3) {
		s.lowestPriorityGivesWay() // with no disk there is no reclaim
		return
	}
	s.onlyReadDataGoes()
	s.lowestPriorityGivesWay()
	s.unguardedItFails()
}

func (s *smallDisk) create(limits settings, topics ...string) {
	for _, topic := range topics {
		s.admin.CreateTopics(kafkatest.Topic{
			Name: topic, On: everyBroker(s.Cluster), Configs: merged(limits, settings{s.SegmentBytesKey(): strconv.Itoa(4 * bigRecordBytes)}),
		})
		s.admin.Commit(topic, topic, 0, 0)
	}
	s.leastFreeBytes = smallDiskBytes
}

func (s *smallDisk) produce(topic string, count int) (end int64) {
	return s.admin.Produce(topic, 0, slices.Repeat([]kafkatest.Record{kafkatest.SizedRecord(bigRecordBytes, time.Time{})}, count)...)
}

// pace waits a cycle, and returns the report of the agent that watches the small disk.
func (s *smallDisk) pace() report.Report {
	s.t.Helper()
	s.cycles(1)
	if !s.Broker(3).Running() {
		s.t.Fatal("the guarded broker has failed")
	}
	report := s.watching(3).afterCycles(0)
	s.leastFreeBytes = min(s.leastFreeBytes, smallDiskIn(report).FreeBytes.Or(smallDiskBytes))
	return report
}

func smallDiskIn(status report.Report) report.Disk {
	for _, disk := range status.Disks {
		if disk.BrokerID.Or(0) == 3 {
			return disk
		}
	}
	return report.Disk{}
}

func (s *smallDisk) remove(topics ...string) {
	for _, topic := range topics {
		s.awaitInSync(topic)
		s.admin.DeleteTopic(topic)
	}
	s.watching(3).await(func(report report.Report) error {
		if smallDiskIn(report).FreeBytes.Or(0) < smallDiskBytes*3/4 {
			return errors.New("the space has not come back: " + asJSON(report.Disks))
		}
		return nil
	})
}

// The oldest data on the disk is unread, and must be passed over.
func (s *smallDisk) onlyReadDataGoes() {
	const perCycle, lag, unread = 12, 48, 32
	t := s.t
	s.create(nil, "read", "unread")
	s.produce("unread", unread)
	member := joinGroup(t, s.Broker(1), "read", "read")
	var commit, end int64
	for end < diskRecords*3/2 {
		end = s.produce("read", perCycle)
		s.pace()
		if start := s.admin.StartOffset("read", 0); start > commit {
			t.Fatalf("the log starts at %d, past the commit %d", start, commit)
		}
		if end > lag {
			wantOffsets(t, member.readUpTo(end-lag), commit, end-lag)
			commit = end - lag
		}
	}
	wantOffsets(t, member.readUpTo(end), commit, end)
	member.Close()
	wantOffsets(t, readAsGroup(t, s.Broker(1), "unread", "unread", unread), 0, unread)
	s.wantNoLoss("read")
	reclaims := s.agents[1].history("reclaim", "read")
	if len(reclaims) == 0 || slices.ContainsFunc(reclaims, func(event report.Event) bool { return event.Who != "broker-3" }) {
		t.Errorf("want reclaims, all by the small disk's agent: %s", asJSON(reclaims))
	}
	t.Logf("guarded: %d MiB went through %d MiB in %d reclaims, with at least %.1f MiB free, and all %d records were read",
		end*bigRecordBytes/mebibyte, smallDiskBytes/mebibyte, len(reclaims), float64(s.leastFreeBytes)/mebibyte, end+unread)
	s.remove("read", "unread")
}

// The vital topic is the larger one, so only priority can put the minor one first.
func (s *smallDisk) lowestPriorityGivesWay() {
	t, d := s.t, s.watching(3)
	s.create(settings{"retention.bytes": strconv.Itoa(4 * mebibyte)}, "minor", "vital")
	var end int64
	produceUntil := func(kind report.IncidentKind, topic string, minor, vital int) {
		for !slices.ContainsFunc(incidentsIn(s.pace(), topic), func(incident report.Incident) bool { return incident.Kind == kind }) {
			if end > diskRecords {
				t.Fatalf("%s never had a %s incident: %s", topic, kind, asJSON(d.events("--topic", topic)))
			}
			s.produce("minor", minor)
			end = s.produce("vital", vital)
		}
		awaitStartOffset(t, s.admin, topic, 1)
	}
	produceUntil(report.IncidentShed, "minor", 4, 5)
	if got := s.admin.Consume("vital", 0, 0, end); int64(len(got)) != end {
		t.Fatalf("the vital topic has %d of %d records", len(got), end)
	}
	// The last hold stops at the end of its room, and keeps what fits.
	produceUntil(report.IncidentLoss, "vital", 0, 8)
	s.awaitInSync("vital")

	var story []string
	for _, event := range d.events() {
		switch {
		case event.Kind == "shed":
			story = append(story, "shed "+event.Topic)
			wantPhrases(t, event.Reason, "on broker 3 would fill", event.Topic+" loses")
		case event.Kind == "incident_opened" && event.Incident == report.IncidentDiskFilling && strings.Contains(event.Reason, "shed the hold on minor"):
			story = append(story, "page")
		}
	}
	if len(story) < 2 || story[0] != "page" || !slices.Contains(story, "shed minor") {
		t.Errorf("the history goes %q, want a page, then the minor hold shed", story)
	}
	d.awaitIncident(report.IncidentLoss, "minor")
	t.Logf("nothing read: %q, with at least %.1f MiB free", story, float64(s.leastFreeBytes)/mebibyte)
	s.remove("minor", "vital")
}

func (s *smallDisk) unguardedItFails() {
	s.killAgents(1, 2, 3)
	s.create(nil, "bare")
	var end int64
	for s.Broker(3).Running() {
		if end > diskRecords*3/2 {
			s.t.Fatalf("the broker is still up after %d records", end)
		}
		// A write that the dying follower holds up may fail.
		_, _ = s.admin.TryProduce("bare", 0, kafkatest.SizedRecord(bigRecordBytes, time.Time{}))
		end++
	}
	if log := s.Broker(3).Log(s.t); !strings.Contains(log, "No space left on device") && !strings.Contains(log, "InternalError") {
		s.t.Error("the broker failed, but not for want of space")
	}
	s.t.Logf("unguarded: the broker failed after %d MiB", end*bigRecordBytes/mebibyte)
}
