package policy

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	recordBytes = 1000
	testTopic   = "orders"
	testGroup   = "billing"
	day         = 24 * time.Hour
)

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// world is one broker with one partition, which a test moves through time.
// Each tick is a cycle: traffic, the broker's retention pass, an evaluation and, if enforcing, its plan.
type world struct {
	t     *testing.T
	now   time.Time
	rules model.Rules

	inherited, settings retention.Settings
	topicID             string
	log                 retention.Log
	// remote are the segments that only remote storage has.
	remote           []retention.Segment
	firstTimestampMs int64
	timestampsMs     []int64
	commits          map[string]int64
	// producesPerTick and readsPerTick are in records.
	producesPerTick int
	readsPerTick    map[string]int64
	backDating      time.Duration
	freeBytes       int64

	enforcing bool
	intents   map[string]model.Intent
	pins      []model.Pin
	freezes   []model.Freeze
	// diskBytes, if set, makes free space follow the log's size.
	diskBytes int64
	// neighbour is another topic on the same disk, with no rule and no reader.
	neighbour *world
	// otherDiskBytes, if set, puts a second replica on a broker that has no agent and a disk of this size.
	otherDiskBytes int64
	// fails names the actions that the broker refuses.
	fails func(model.Action) bool
	// tamper changes the snapshot before it is evaluated.
	tamper func(*model.Snapshot)

	memory  Memory
	report  report.Report
	applied []model.Action
	// transcript is nil unless the test is a scenario.
	transcript *transcript
}

func newWorld(t *testing.T, overrides ...string) *world {
	t.Helper()
	inherited, err := retention.InheritedSettings(func(key string) (string, bool) { return "48", key == "log.retention.hours" })
	if err != nil {
		t.Fatal(err)
	}
	inherited.SegmentBytes = 10 * recordBytes
	w := &world{
		t: t, now: epoch, inherited: inherited, settings: inherited, topicID: "id-1", freeBytes: 1 << 40,
		rules:   model.Rules{Interval: time.Minute, WarnBefore: day, ActBefore: time.Hour},
		log:     retention.Log{Segments: []retention.Segment{{ModifiedMs: epoch.UnixMilli()}}},
		commits: map[string]int64{}, readsPerTick: map[string]int64{}, intents: map[string]model.Intent{},
	}
	w.set(overrides...)
	return w
}

func (w *world) set(overrides ...string) {
	w.t.Helper()
	for _, override := range overrides {
		settings, err := w.settings.Previewing([]string{override})
		if err != nil {
			w.t.Fatal(err)
		}
		key, _, _ := strings.Cut(override, "=")
		if limit := settings.Limit(key); limit != nil {
			limit.Origin = "set on the topic"
		}
		w.settings = settings
	}
}

// warnsEarly has readers at risk a day before their loss, however short the topic.
func (w *world) warnsEarly() *world {
	if len(w.rules.Topics) == 0 {
		w.rules.Topics = []model.TopicRule{{Topics: []string{"*"}}}
	}
	w.rules.Topics[0].WarnBefore = day
	return w
}

func (w *world) protect(rule model.HoldRule) {
	rule.Groups = []string{testGroup}
	w.rules.Topics, w.enforcing = []model.TopicRule{{Topics: []string{"ord*"}, Hold: &rule}}, true
}

func (w *world) produce(records int, timestamp time.Time) {
	segments := slices.Clone(w.log.Segments)
	for range records {
		if segments[len(segments)-1].SizeBytes+recordBytes > w.settings.SegmentBytes {
			segments = append(segments, retention.Segment{BaseOffset: w.log.EndOffset})
		}
		active := &segments[len(segments)-1]
		if active.SizeBytes == 0 {
			w.firstTimestampMs = timestamp.UnixMilli()
		}
		active.SizeBytes += recordBytes
		active.LargestTimestampMs, active.ModifiedMs = max(active.LargestTimestampMs, timestamp.UnixMilli()), w.now.UnixMilli()
		w.log.EndOffset++
		w.timestampsMs = append(w.timestampsMs, timestamp.UnixMilli())
	}
	w.log.Segments, w.log.HighWatermark = segments, w.log.EndOffset
}

func (w *world) retain() {
	if w.settings.RemoteStorage || len(w.remote) > 0 {
		w.retainTiered()
		return
	}
	w.log.Segments = w.log.Segments[len(retention.Deletable(w.log, w.settings.Limits(), w.now.UnixMilli())):]
	if len(w.log.Segments) == 0 {
		w.log.Segments = []retention.Segment{{BaseOffset: w.log.EndOffset, ModifiedMs: w.now.UnixMilli()}}
	}
	w.log.StartOffset = max(w.log.StartOffset, w.log.Segments[0].BaseOffset)
}

func (w *world) snapshot() model.Snapshot {
	partition := model.TopicPartition{Topic: testTopic}
	if w.diskBytes > 0 {
		w.freeBytes = w.diskBytes - w.usedBytes()
	}
	snapshot := model.Snapshot{
		GroupsListed: true, Enforcing: w.enforcing, Intents: w.intents, OffsetsRetention: 7 * day,
		BrokerID: units.Known[int64](2), Brokers: []int32{2}, Pins: w.pins, Freezes: w.freezes,
		LogDirs: []model.LogDir{{
			Path: "/data", Filesystem: model.Filesystem{ID: "1", UsedBytes: units.Known(w.usedBytes()), FreeBytes: units.Known(w.freeBytes)},
			Replicas: []model.Replica{{
				TopicPartition: partition, TopicID: w.topicID, Segments: w.log.Segments, EndOffset: w.log.EndOffset,
				ActiveFirstTimestampMs: units.Known(w.firstTimestampMs),
			}},
		}},
		Topics: map[string]model.Topic{testTopic: {
			ID: w.topicID, Settings: w.settings, Inherited: []retention.Settings{w.inherited},
			Partitions: []model.Partition{{Local: true, Leads: true, Replicas: []int32{2}, StartOffset: w.log.StartOffset, HighWatermark: w.log.HighWatermark}},
		}},
	}
	for name, commit := range w.commits {
		snapshot.Groups = append(snapshot.Groups, model.Group{Name: name, Members: units.Known[int64](1), Commits: map[model.TopicPartition]int64{partition: commit}})
	}
	if w.neighbour != nil {
		other := w.neighbour.snapshot()
		replica := other.LogDirs[0].Replicas[0]
		replica.Topic = "logs"
		snapshot.Topics[replica.Topic] = other.Topics[testTopic]
		snapshot.LogDirs[0].Replicas = append(snapshot.LogDirs[0].Replicas, replica)
	}
	if w.otherDiskBytes > 0 {
		w.addBrokerWithoutAgent(&snapshot)
	}
	if w.tamper != nil {
		w.tamper(&snapshot)
	}
	return snapshot
}

func (w *world) usedBytes() int64 {
	if w.neighbour == nil {
		return w.log.SizeBytes()
	}
	return w.log.SizeBytes() + w.neighbour.log.SizeBytes()
}

func (w *world) addBrokerWithoutAgent(snapshot *model.Snapshot) {
	dir := model.RemoteDir{
		Path: "/small", TotalBytes: units.Known(w.otherDiskBytes), FreeBytes: units.Known(w.otherDiskBytes - w.log.SizeBytes()),
		SizeBytes: map[model.TopicPartition]int64{{Topic: testTopic}: w.log.SizeBytes()},
	}
	snapshot.Brokers, snapshot.Topics[testTopic].Partitions[0].Replicas = []int32{2, 3}, []int32{2, 3}
	snapshot.OtherBrokers = []model.RemoteBroker{{ID: 3, Inherited: w.inherited, Dirs: []model.RemoteDir{dir}}}
}

func (w *world) look() {
	w.report, w.memory = Evaluate(w.snapshot(), w.rules, w.now, w.memory)
	w.transcript.noteReport(w)
}

// pass lets one interval go by with no agent.
func (w *world) pass() {
	w.transcript.noteInputs(w)
	if w.neighbour != nil {
		w.neighbour.now, w.neighbour.rules.Interval = w.now, w.rules.Interval
		w.neighbour.pass()
	}
	w.now = w.now.Add(w.rules.Interval)
	w.produce(w.producesPerTick, w.now.Add(-w.backDating))
	for name, reads := range w.readsPerTick {
		w.commits[name] = min(max(w.commits[name], w.log.StartOffset)+reads, w.log.EndOffset)
	}
	w.retain()
}

func (w *world) tick() {
	w.pass()
	w.look()
	if w.enforcing {
		for _, action := range w.report.Plan.Actions {
			if action.Mine && (w.fails == nil || !w.fails(action)) {
				w.apply(action)
			}
		}
	}
}

func (w *world) apply(action model.Action) {
	w.transcript.noteInputs(w)
	defer w.transcript.noteAction(w, action)
	if w.write(action); action.Intent.Generation > 0 {
		w.propose(action)
		w.confirm()
	}
	for _, trim := range action.Trims {
		w.log.StartOffset = trim.ToOffset
	}
	if len(action.EndsPins) > 0 {
		w.pins = nil
	}
	if action.Kind == model.ActionFreeze {
		w.freezes = []model.Freeze{{Topic: action.Topic, Who: "broker-2", Reason: action.Reason, Outside: true}}
	}
}

func (w *world) propose(action model.Action) {
	w.intents = map[string]model.Intent{testTopic: action.Intent}
}

func (w *world) write(action model.Action) {
	for _, change := range action.Changes {
		limit := retention.Limit{Value: change.To.Value, Override: true, Origin: "set on the topic"}
		if !change.To.Override {
			limit = *w.inherited.Limit(change.Key)
		}
		*w.settings.Limit(change.Key) = limit
	}
	w.wantValidTiering()
	w.applied = append(w.applied, action)
}

func (w *world) confirm() {
	intent := w.intents[testTopic]
	intent.ConfirmedAt = w.now
	w.intents = map[string]model.Intent{testTopic: intent}
}

func (w *world) run(span time.Duration) {
	for end := w.now.Add(span); w.now.Before(end); {
		w.tick()
	}
}

// until ticks until done holds, and returns how long that took.
func (w *world) until(what string, done func() bool) time.Duration {
	w.t.Helper()
	start := w.now
	for ticks := 0; !done(); ticks++ {
		if ticks > 5000 {
			w.t.Fatalf("%s did not happen; readers: %+v, holds: %+v", what, w.report.Readers, w.report.Holds)
		}
		w.tick()
	}
	return w.now.Sub(start)
}

func (w *world) reader() report.Reader {
	w.t.Helper()
	index := slices.IndexFunc(w.report.Readers, func(reader report.Reader) bool { return reader.Name == testGroup })
	if index < 0 {
		w.t.Fatalf("%s is not among the readers %+v", testGroup, w.report.Readers)
	}
	return w.report.Readers[index]
}

func (w *world) wantState(want report.State) report.Reader {
	w.t.Helper()
	reader := w.reader()
	if reader.State != want {
		w.t.Fatalf("state %s, want %s: %s", reader.State, want, reader.Reason)
	}
	return reader
}

func (w *world) wantPages(want ...report.IncidentKind) {
	w.t.Helper()
	var kinds []report.IncidentKind
	for _, incident := range w.report.Incidents {
		kinds = append(kinds, incident.Kind)
	}
	if !slices.Equal(kinds, want) {
		w.t.Fatalf("incidents %v, want %v: %+v", kinds, want, w.report.Incidents)
	}
}

func (w *world) pages(kind report.IncidentKind) bool {
	return slices.ContainsFunc(w.report.Incidents, func(incident report.Incident) bool { return incident.Kind == kind })
}

func (w *world) isHeld() bool { return len(w.report.Holds) > 0 }

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func wantAbout(t *testing.T, what string, got units.Quantity[float64], want, tolerance time.Duration) {
	t.Helper()
	if seconds, ok := got.Get(); !ok || seconds < (want-tolerance).Seconds() || seconds > (want+tolerance).Seconds() {
		t.Errorf("%s is %+v s, want %v ± %v", what, got, want, tolerance)
	}
}
