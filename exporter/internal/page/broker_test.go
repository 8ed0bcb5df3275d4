package page

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retaind/retaind/policy"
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
	snapshot policy.Snapshot
	rules    policy.Rules

	mutex      sync.Mutex
	report     policy.Report
	events     []policy.Event
	historyErr error
}

// newBroker has topics named topic-000 and up, which keep two days, and groups that have read all of each.
func newBroker(t testing.TB, topics, partitions, groupsPerTopic int) *broker {
	t.Helper()
	settings, err := policy.InheritedSettings(func(key string) (string, bool) { return "48", key == "log.retention.hours" })
	if err != nil {
		t.Fatal(err)
	}
	var segments []policy.Segment
	for i := range int64(segmentsPerLog) {
		newest := epoch.Add(-time.Hour - time.Duration(segmentsPerLog-1-i)*segmentInterval).UnixMilli()
		segments = append(segments, policy.Segment{BaseOffset: logStart + i*segmentOffsets, SizeBytes: 16 << 20, LargestTimestampMs: newest, ModifiedMs: newest})
	}
	dir := policy.LogDir{Path: "/data/kafka", Filesystem: policy.Filesystem{ID: "1", UsedBytes: policy.Known[int64](1 << 40), FreeBytes: policy.Known[int64](1 << 40)}}
	b := &broker{
		rules:    policy.Rules{Interval: time.Minute, WarnBefore: day, ActBefore: time.Hour},
		snapshot: policy.Snapshot{ClusterID: "MkU3OEVBNTcwNTJENDM2Qk", BrokerID: policy.Known[int64](2), GroupsListed: true, OffsetsRetention: 7 * day, Topics: map[string]policy.Topic{}},
	}
	for i := range topics {
		name, topic := fmt.Sprintf("topic-%03d", i), policy.Topic{Settings: settings}
		commits := map[policy.TopicPartition]int64{}
		for id := range int32(partitions) {
			partition := policy.TopicPartition{Topic: name, Partition: id}
			topic.Partitions = append(topic.Partitions, policy.Partition{ID: id, Local: true, Leads: true, StartOffset: logStart, HighWatermark: logEnd})
			dir.Replicas = append(dir.Replicas, policy.Replica{TopicPartition: partition, Segments: segments, EndOffset: logEnd})
			commits[partition] = logEnd
		}
		b.snapshot.Topics[name] = topic
		for group := range groupsPerTopic {
			b.snapshot.Groups = append(b.snapshot.Groups, policy.Group{Name: fmt.Sprintf("group-%03d-%d", i, group), Members: policy.Known[int64](1), Commits: commits})
		}
	}
	b.snapshot.LogDirs = []policy.LogDir{dir}
	return b
}

// stall adds a group that stands at an offset of one partition.
func (b *broker) stall(group, topic string, partition int32, offset int64) *broker {
	commits := map[policy.TopicPartition]int64{}
	for _, other := range b.snapshot.Topics[topic].Partitions {
		commits[policy.TopicPartition{Topic: topic, Partition: other.ID}] = logEnd
	}
	commits[policy.TopicPartition{Topic: topic, Partition: partition}] = offset
	b.snapshot.Groups = append(b.snapshot.Groups, policy.Group{Name: group, Members: policy.Known[int64](1), Commits: commits})
	return b
}

// look evaluates twice, far enough apart to tell that a reader has stalled.
func (b *broker) look() *broker {
	_, b.snapshot.Memory = policy.Evaluate(b.snapshot, b.rules, epoch.Add(-3*time.Minute))
	b.report, _ = policy.Evaluate(b.snapshot, b.rules, epoch)
	b.report.Agent = &policy.AgentHealth{Version: "1.0", Mode: "enforce", CanAct: true, IntervalSeconds: 1}
	return b
}

// troubledBroker has something in every list, and users' text wherever it can go.
func troubledBroker(t testing.TB) *broker {
	b := newBroker(t, 3, 30, 2).stall("etl", "topic-001", 7, logStart+1500).stall("retired", "topic-001", 7, 100)
	for i, group := range hostileGroups {
		b.stall(group, "topic-002", 0, logStart+2000+int64(i)*500)
	}
	report := &b.look().report
	change := []policy.Change{{Key: "retention.ms", From: policy.Limit{Value: 2 * day.Milliseconds()}, To: policy.Limit{Value: 14 * day.Milliseconds(), Override: true}}}
	for i, text := range hostileGroups {
		topic, at := fmt.Sprintf("topic-%03d", i), epoch.Add(time.Duration(i-9)*time.Hour)
		report.Holds = append(report.Holds, policy.Hold{Topic: topic, Since: at, Reason: text + " is behind", Waiting: text, Changes: change, ProtectedUntil: new(epoch.Add(day)), LimitedBy: text})
		report.Pins = append(report.Pins, policy.Pin{Name: "spark", Topic: topic, Who: text, Reason: text, UntilGroup: text, At: at, Until: epoch.Add(day)})
		report.Freezes = append(report.Freezes, policy.Freeze{Topic: topic, Who: text, Reason: text, At: at})
		report.Unknown = append(report.Unknown, "the commits of "+text)
		b.events = append(b.events, policy.Event{At: at, Kind: "unpin", Topic: topic, Group: text, Who: text, Reason: text, Changes: change, Undo: "retaind pin --until-group " + text})
	}
	b.events = append(b.events, policy.Event{At: epoch, Kind: "loss", Topic: "topic-001", Group: "retired", Loss: &report.Losses[0]})
	report.Freezes = append(report.Freezes, policy.Freeze{Who: "root", At: epoch})
	report.Agents = []policy.AgentStatus{
		{BrokerID: 1, State: policy.AgentFresh, Writer: true, RulesFingerprint: "a"}, {BrokerID: 2, State: policy.AgentFresh, RulesFingerprint: "b"},
		{BrokerID: 3, State: policy.AgentStale, ReportAgeSeconds: policy.Known(600.0)},
	}
	report.Agent.ReloadProblem, report.Agent.Webhooks = "retaind.yaml:3: unknown key "+hostileGroups[0], []policy.WebhookHealth{{Problem: "status 500"}}
	return b
}

// largeBroker has 4,000 partitions and 40,000 readers.
func largeBroker(t testing.TB) *broker {
	return newBroker(t, 200, 20, 10).stall("etl", "topic-123", 17, logStart+1500).stall("audit", "topic-007", 3, logStart+3500).look()
}

func (b *broker) change(do func(*policy.Report)) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	do(&b.report)
}

func goStale(report *policy.Report) {
	health := *report.Agent
	health.Stale = true
	*report = report.Outdated("the daemon has finished no cycle")
	report.Agent = &health
}

func (b *broker) Report() (policy.Report, bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.report, !b.report.At.IsZero()
}

func (b *broker) Explain(question policy.Question) (policy.Explanation, error) {
	if report, _ := b.Report(); report.Agent.Stale {
		return policy.Explanation{}, errors.New(report.Unknown[0])
	}
	return policy.Explain(b.snapshot, b.rules, epoch, question)
}

func (b *broker) RecentHistory() ([]policy.Event, error) { return b.events, b.historyErr }
