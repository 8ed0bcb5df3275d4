package page

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	day             = 24 * time.Hour
	segmentOffsets  = 1000
	segmentsPerLog  = 12
	segmentInterval = 4 * time.Hour
	// logStart leaves room for a commit that is lost.
	logStart = 5 * segmentOffsets
	logEnd   = logStart + segmentsPerLog*segmentOffsets
)

var epoch = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

// hostileGroups are ids that Kafka accepts.
var hostileGroups = []string{
	`<img src=x onerror="document.body.dataset.owned=1">`,
	`</script></style></title><script>document.body.dataset.owned=1</script>`,
	`"' autofocus onfocus='document.body.dataset.owned=1' {{.}} &amp;`,
	"evil\u202egnillib\x00\n\xff",
	"קבוצה-1",
	"start" + strings.Repeat("W", 32_000) + "end",
}

// broker is a Source that answers with policy's own evaluation of made-up logs.
type broker struct {
	snapshot model.Snapshot
	memory   policy.Memory
	rules    model.Rules

	savings    report.Savings
	savingsErr error

	mutex      sync.Mutex
	report     report.Report
	events     []report.Event
	historyErr error
}

// newBroker has topics named topic-000 and up, which keep two days, and groups that have read all of each.
func newBroker(t testing.TB, topics, partitions, groupsPerTopic int) *broker {
	t.Helper()
	settings, err := retention.InheritedSettings(func(key string) (string, bool) { return "48", key == "log.retention.hours" })
	if err != nil {
		t.Fatal(err)
	}
	var segments []retention.Segment
	for i := range int64(segmentsPerLog) {
		newest := epoch.Add(-time.Hour - time.Duration(segmentsPerLog-1-i)*segmentInterval).UnixMilli()
		segments = append(segments, retention.Segment{BaseOffset: logStart + i*segmentOffsets, SizeBytes: 16 << 20, LargestTimestampMs: newest, ModifiedMs: newest})
	}
	dir := model.LogDir{Path: "/data/kafka", Filesystem: model.Filesystem{ID: "1", UsedBytes: units.Known[int64](1 << 40), FreeBytes: units.Known[int64](1 << 40)}}
	b := &broker{
		rules:    model.Rules{Interval: time.Minute, WarnBefore: day, ActBefore: time.Hour},
		snapshot: model.Snapshot{ClusterID: "MkU3OEVBNTcwNTJENDM2Qk", BrokerID: units.Known[int64](2), GroupsListed: true, OffsetsRetention: 7 * day, Topics: map[string]model.Topic{}},
	}
	for i := range topics {
		name, topic := fmt.Sprintf("topic-%03d", i), model.Topic{Settings: settings}
		commits := map[model.TopicPartition]int64{}
		for id := range int32(partitions) {
			partition := model.TopicPartition{Topic: name, Partition: id}
			topic.Partitions = append(topic.Partitions, model.Partition{ID: id, Local: true, Leads: true, StartOffset: logStart, HighWatermark: logEnd})
			dir.Replicas = append(dir.Replicas, model.Replica{TopicPartition: partition, Segments: segments, EndOffset: logEnd})
			commits[partition] = logEnd
		}
		b.snapshot.Topics[name] = topic
		for group := range groupsPerTopic {
			b.snapshot.Groups = append(b.snapshot.Groups, model.Group{Name: fmt.Sprintf("group-%03d-%d", i, group), Members: units.Known[int64](1), Commits: commits})
		}
	}
	b.snapshot.LogDirs = []model.LogDir{dir}
	return b
}

// stall adds a group that stands at an offset of one partition.
func (b *broker) stall(group, topic string, partition int32, offset int64) *broker {
	commits := map[model.TopicPartition]int64{}
	for _, other := range b.snapshot.Topics[topic].Partitions {
		commits[model.TopicPartition{Topic: topic, Partition: other.ID}] = logEnd
	}
	commits[model.TopicPartition{Topic: topic, Partition: partition}] = offset
	b.snapshot.Groups = append(b.snapshot.Groups, model.Group{Name: group, Members: units.Known[int64](1), Commits: commits})
	return b
}

// look evaluates twice, far enough apart to tell that a reader has stalled.
func (b *broker) look() *broker {
	_, b.memory = policy.Evaluate(b.snapshot, b.rules, epoch.Add(-3*time.Minute), policy.Memory{})
	var next policy.Memory
	b.report, next = policy.Evaluate(b.snapshot, b.rules, epoch, b.memory)
	b.savings, b.savingsErr = policy.Savings(b.snapshot, b.rules, epoch, next, nil)
	b.report.Agent = &report.AgentHealth{Version: "1.0", Mode: "enforce", CanAct: true, IntervalSeconds: 1}
	return b
}

func (b *broker) RecentSavings() (report.Savings, error) { return b.savings, b.savingsErr }

// troubledBroker has something in every list, and users' text wherever it can go.
func troubledBroker(t testing.TB) *broker {
	b := newBroker(t, 3, 30, 2).stall("etl", "topic-001", 7, logStart+1500).stall("retired", "topic-001", 7, 100)
	for i, group := range hostileGroups {
		b.stall(group, "topic-002", 0, logStart+2000+int64(i)*500)
	}
	status := &b.look().report
	change := []model.Change{{Key: "retention.ms", From: retention.Limit{Value: 2 * day.Milliseconds()}, To: retention.Limit{Value: 14 * day.Milliseconds(), Override: true}}}
	for i, text := range hostileGroups {
		topic, at := fmt.Sprintf("topic-%03d", i), epoch.Add(time.Duration(i-9)*time.Hour)
		status.Holds = append(status.Holds, report.Hold{Topic: topic, Since: at, Reason: text + " is behind", Waiting: text, Changes: change, ProtectedUntil: new(epoch.Add(day)), LimitedBy: text})
		status.Pins = append(status.Pins, model.Pin{Name: "spark", Topic: topic, Who: text, Reason: text, UntilGroup: text, At: at, Until: epoch.Add(day)})
		status.Freezes = append(status.Freezes, model.Freeze{Topic: topic, Who: text, Reason: text, At: at})
		skip := model.Loss{Name: text, TopicPartition: model.TopicPartition{Topic: topic}, ToOffset: 5, Evidence: model.LossSkipped, At: at, UpdatedAt: at, Reason: text}
		status.Skips = append(status.Skips, skip)
		status.Unknown = append(status.Unknown, "the commits of "+text)
		b.events = append(b.events, report.Event{At: at, Kind: "unpin", Topic: topic, Group: text, Who: text, Reason: text, Changes: change, Undo: "retaind pin --until-group " + text})
	}
	b.events = append(b.events, report.Event{At: epoch, Kind: "loss", Topic: "topic-001", Group: "retired", Loss: &status.Losses[0]})
	status.Freezes = append(status.Freezes, model.Freeze{Who: "root", At: epoch})
	status.Agents = []report.AgentStatus{
		{BrokerID: 1, State: report.AgentFresh, Writer: true, RulesFingerprint: "a"}, {BrokerID: 2, State: report.AgentFresh, RulesFingerprint: "b"},
		{BrokerID: 3, State: report.AgentStale, ReportAgeSeconds: units.Known(600.0)},
	}
	status.Agent.ReloadProblem, status.Agent.Webhooks = "retaind.yaml:3: unknown key "+hostileGroups[0], []report.WebhookHealth{{Problem: "status 500"}}
	return b
}

// morningAfter has safe readers, though etl lost data on eight partitions in the night, and audit may have skipped some.
func morningAfter(t testing.TB) *broker {
	b := newBroker(t, 8, 12, 1).look()
	status, night := &b.report, epoch.Add(-5*time.Hour)
	record := func(group, topic string, partition int32, evidence model.LossEvidence, at time.Time) model.Loss {
		of := model.TopicPartition{Topic: topic, Partition: partition}
		return model.Loss{Name: group, TopicPartition: of, FromOffset: 100, ToOffset: 350, Evidence: evidence, At: at, UpdatedAt: at}
	}
	for partition := range int32(8) {
		status.Losses = append(status.Losses, record("etl", "topic-001", partition, model.LossSeen, night.Add(-time.Duration(partition)*time.Minute)))
	}
	status.Losses = append(status.Losses, record("retired", "topic-002", 0, model.LossOld, night), record("long-ago", "topic-002", 0, model.LossSeen, epoch.Add(-8*day)))
	status.Skips = []model.Loss{record("audit", "topic-003", 2, model.LossSkipped, night)}
	status.Skips[0].Reason = "its commit jumped. To rewind it: kafka-consumer-groups.sh --group audit --topic topic-003:2 --reset-offsets --to-offset 100 --execute"
	for index := range status.Disks[0].Topics {
		status.Disks[0].Topics[index].Bytes = int64(80-10*index) << 30
	}
	status.Disks[0].Topics[1].GrowthBytesPerSecond = units.Known(-1024.0)
	status.Disks[0].Topics[6].GrowthBytesPerSecond = units.Known(float64(1 << 20))
	return b
}

// silence is the first report of a daemon that the cluster does not answer.
func (b *broker) silence() report.Report {
	status, _ := policy.Evaluate(model.Snapshot{LogDirs: b.snapshot.LogDirs, Problems: []string{model.ClusterSilent}}, b.rules, epoch, policy.Memory{})
	status.Agent = &report.AgentHealth{Mode: "enforce", IntervalSeconds: 1}
	return status
}

// largeBroker has 4,000 partitions and 40,000 readers.
func largeBroker(t testing.TB) *broker {
	return newBroker(t, 200, 20, 10).stall("etl", "topic-123", 17, logStart+1500).stall("audit", "topic-007", 3, logStart+3500).look()
}

func (b *broker) change(do func(*report.Report)) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	do(&b.report)
}

func goStale(report *report.Report) {
	health := *report.Agent
	health.Stale = true
	*report = report.Outdated("the daemon has finished no cycle")
	report.Agent = &health
}

func (b *broker) Report() (report.Report, bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.report, !b.report.At.IsZero()
}

func (b *broker) Explain(question report.Question) (report.Explanation, error) {
	if status, _ := b.Report(); status.Agent.Stale {
		return report.Explanation{}, errors.New(status.Unknown[0])
	}
	return policy.Explain(b.snapshot, b.rules, epoch, b.memory, question)
}

func (b *broker) RecentHistory() ([]report.Event, error) { return b.events, b.historyErr }
