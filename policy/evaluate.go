package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// Evaluate forecasts every deletion on the snapshot's replicas, judges each
// reader and disk, and plans holds and releases. The memory it returns goes
// into the next snapshot.
func Evaluate(snapshot Snapshot, rules Rules, now time.Time) (Report, Memory) {
	e := evaluate(snapshot, rules, now)
	sortReaders(e.report.Readers)
	return e.report, e.memory
}

// evaluation is the working state of one call of Evaluate.
type evaluation struct {
	Snapshot
	rules Rules
	now   time.Time
	nowMs int64

	topics map[string]*topicView
	peers  peers
	// failedGroups are those whose commits or assignments could not be fetched.
	failedGroups []*Group
	// disks are this broker's, and remoteDisks those of OtherBrokers.
	disks       []*diskView
	remoteDisks []*diskView
	replicas    []*replicaView
	losses      lossBook
	report      Report
	memory      Memory
	// missed holds the problems reported so far; every replica may have one.
	missed map[string]bool
	// cleanerLoadBytes is worked out when it is first needed.
	cleanerLoadBytes Quantity[int64]
}

// topicView gathers all that is known of one topic.
type topicView struct {
	Topic
	name string
	// seen is false when the cluster did not describe the topic.
	seen     bool
	replicas map[int32]*replicaView
	// remoteTenants are its replicas on OtherBrokers.
	remoteTenants []tenant
	groups        []*groupView
	// rule is empty, and ruleIndex negative, if none matches.
	rule      TopicRule
	ruleIndex int
	pins      []Pin
	// absent names a reader that has only just dropped out of the group list.
	absent string
	// frozen is the topic's or the cluster's freeze, if any. standsStill is true under a person's, which stops every write.
	frozen      *Freeze
	standsStill bool
	hold        holdView
	// own is this agent's verdict, and all that of every agent together.
	own, all   demand
	past, next topicMemory
}

func evaluate(snapshot Snapshot, rules Rules, now time.Time) *evaluation {
	e := gather(snapshot, rules, now)
	var topics []*topicView
	readers := 0
	for _, name := range slices.Sorted(maps.Keys(e.topics)) {
		topic := e.topics[name]
		e.trackReaders(topic)
		e.assessDemand(topic)
		topics = append(topics, topic)
		for _, group := range topic.groups {
			readers += len(group.readers)
		}
	}
	e.report.Readers = make([]Reader, 0, readers)
	e.forecastDisks()
	e.findRoom(topics)
	e.relieveDisks()
	e.memory.remembered.Topics = make(map[string]topicMemory, len(topics))
	for _, topic := range topics {
		e.decide(topic)
		e.judgeReaders(topic)
		e.reportHold(topic)
		e.reportTopic(topic)
		e.reportRule(topic)
		e.announce(topic)
		e.memory.remembered.Topics[topic.name] = topic.next
	}
	e.advise()
	e.finish()
	return e
}

// gather sorts the snapshot by topic, and judges nothing yet.
func gather(snapshot Snapshot, rules Rules, now time.Time) *evaluation {
	e := &evaluation{Snapshot: snapshot, rules: rules, now: now, nowMs: now.UnixMilli(), topics: map[string]*topicView{}, missed: map[string]bool{}}
	e.report = Report{
		At: now, ClusterID: snapshot.ClusterID, BrokerID: snapshot.BrokerID, Complete: true,
		Holds: []Hold{}, Disks: []Disk{}, Topics: []TopicReport{}, Incidents: []Incident{},
		Advice: []Advice{}, Plan: emptyPlan(), Unknown: []string{},
		Pins: []Pin{}, Freezes: append([]Freeze{}, snapshot.Freezes...),
		BlindSpots: []string{
			"consumers that keep their offsets outside Kafka, such as Spark, MirrorMaker 2 and old ZooKeeper clients",
			"share groups, and consumers that assign their own partitions and have not committed yet",
		},
	}
	e.losses = openLossBook(snapshot.Memory.Losses)
	for _, problem := range snapshot.Problems {
		e.missing(problem)
	}

	e.gatherPeers()
	e.gatherTopics()
	e.gatherControls()
	e.gatherReplicas()
	e.gatherGroups()
	e.gatherRemoteDisks()
	return e
}

func emptyPlan() Plan { return Plan{Actions: []Action{}, Topics: []PlannedTopic{}} }

// missing records evidence that should be there and is not.
func (e *evaluation) missing(problem string) {
	e.report.Complete = false
	if !e.missed[problem] {
		e.missed[problem] = true
		e.report.Unknown = append(e.report.Unknown, problem)
	}
}

func (e *evaluation) gatherTopics() {
	for name, topic := range e.Topics {
		view := &topicView{Topic: topic, name: name, seen: true}
		if past := e.Memory.remembered.Topics[name]; sameTopic(past.ID, topic.ID) {
			view.past = past
		}
		view.next.ID = cmp.Or(topic.ID, view.past.ID)
		view.inheritFromReplicas()
		e.topics[name] = view
	}
	if e.Topics != nil {
		return
	}
	for name, past := range e.Memory.remembered.Topics {
		next := topicMemory{ID: past.ID, PinsUsed: past.PinsUsed, PinsMoved: past.PinsMoved}
		e.topics[name] = &topicView{Topic: Topic{ID: past.ID, Problem: clusterSilent}, name: name, past: past, next: next}
	}
}

// inheritFromReplicas is for a topic with no replica here, to which this broker's defaults mean nothing.
func (t *topicView) inheritFromReplicas() {
	if !slices.ContainsFunc(t.Partitions, func(partition Partition) bool { return partition.Local }) {
		t.Settings = t.leastInherited(t.Settings)
	}
}

const clusterSilent = "the cluster did not answer"

// sameTopic is false when two ids show that a topic was deleted and created again.
func sameTopic(id, otherID string) bool { return id == "" || otherID == "" || id == otherID }

func (e *evaluation) gatherReplicas() {
	for index := range e.LogDirs {
		dir := &e.LogDirs[index]
		if dir.Problem != "" {
			e.missing(fmt.Sprintf("log dir %s: %s", dir.Path, dir.Problem))
		}
		e.report.Unknown = append(e.report.Unknown, dir.Warnings...)
		for index := range dir.Replicas {
			e.gatherReplica(dir, &dir.Replicas[index])
		}
	}
}

func (e *evaluation) gatherReplica(dir *LogDir, replica *Replica) {
	if replica.Problem != "" {
		e.missing(fmt.Sprintf("%s in %s: %s", units.Text(replica.DirName()), dir.Path, replica.Problem))
	}
	if replica.Problem != "" || len(replica.Segments) == 0 {
		return
	}
	view := &replicaView{Replica: replica, dir: dir, nowMs: e.nowMs}
	view.log = Log{Segments: replica.Segments, StartOffset: replica.Segments[0].BaseOffset, HighWatermark: replica.EndOffset, EndOffset: replica.EndOffset}
	e.replicas = append(e.replicas, view)

	topic := e.topics[replica.Topic]
	if topic == nil || !sameTopic(topic.ID, replica.TopicID) || topic.hasMovedAway(replica.Partition) {
		// The leftover of a deleted or moved topic neither grows nor shrinks.
		view.flow.measured, view.orphan = e.Topics != nil, e.Topics != nil
		return
	}
	view.topic = topic
	if topic.Problem == "" {
		view.settings = &topic.Settings
	}
	leaderEnd := replica.EndOffset
	if partition, ok := topic.partition(replica.Partition); ok && partition.Problem == "" {
		leaderEnd = partition.HighWatermark
		view.log.StartOffset = max(view.log.StartOffset, partition.StartOffset)
		view.log.HighWatermark = min(partition.HighWatermark, replica.EndOffset)
	}
	e.measureInflow(topic, view, leaderEnd)
	if !replica.Future {
		if topic.replicas == nil {
			topic.replicas = make(map[int32]*replicaView, len(topic.past.Inflows))
		}
		topic.replicas[replica.Partition] = view
	}
}

func (t *topicView) hasMovedAway(id int32) bool {
	partition, ok := t.partition(id)
	return ok && !partition.Local
}

func (e *evaluation) measureInflow(topic *topicView, replica *replicaView, leaderEnd int64) {
	oldest := replica.Segments[0]
	if e.Offline {
		history := historyRate(replica.log, oldest.LargestTimestampMs, e.nowMs)
		replica.flow = flow{measured: true, steady: history, peak: history}
		return
	}
	past, next := topic.past.Inflows, &topic.next.Inflows
	if replica.Future {
		past, next = topic.past.FutureInflows, &topic.next.FutureInflows
	}
	before, _ := past.get(replica.Partition)
	measured := before.observe(replica.log, leaderEnd, e.nowMs, e.rules.Interval)
	next.put(replica.Partition, measured, len(past))
	// A log that was copied has young files, and one that was backfilled old records.
	history := historyRate(replica.log, oldest.ModifiedMs, e.nowMs)
	if history.Bytes > 0 && oldest.LargestTimestampMs < oldest.ModifiedMs {
		history = historyRate(replica.log, oldest.LargestTimestampMs, e.nowMs)
	}
	replica.flow, replica.backlogBytes = measured.flow(history), float64(measured.Behind)*replica.log.bytesPerOffset()
	if measured.WatchedSeconds > 0 {
		replica.growthBytesPerSecond = Known(measured.NetBytesPerSecond)
	}
}

// partition looks by position first, since partitions come sorted and without gaps from a cluster.
func (t *topicView) partition(id int32) (Partition, bool) {
	if id >= 0 && int(id) < len(t.Partitions) && t.Partitions[id].ID == id {
		return t.Partitions[id], true
	}
	if index := slices.IndexFunc(t.Partitions, func(p Partition) bool { return p.ID == id }); index >= 0 {
		return t.Partitions[index], true
	}
	return Partition{}, false
}

func (e *evaluation) reportTopic(topic *topicView) {
	if len(topic.replicas) == 0 {
		return
	}
	report := TopicReport{Topic: topic.name, Replicas: len(topic.replicas), InflowBytesPerSecond: Known(0.0), Reason: topic.Problem}
	limits, kept := topic.Settings.retention(), neverGoes
	for _, id := range slices.Sorted(maps.Keys(topic.replicas)) {
		replica := topic.replicas[id]
		report.Bytes += replica.log.sizeBytes()
		report.InflowBytesPerSecond = plus(report.InflowBytesPerSecond, replica.inflowBytesPerSecond())
		if topic.Problem == "" {
			kept = sooner(kept, replica.likely(limits).keeps())
		}
	}
	switch {
	case topic.Problem != "":
		if topic.seen {
			e.missing(fmt.Sprintf("settings of %s: %s", topic.name, topic.Problem))
		}
	case limits.Bytes > 0 && report.InflowBytesPerSecond.IsUnknown():
		report.Reason = inflowUnmeasured
	case kept.rule == RuleNone:
		report.KeepsSeconds, report.Reason = Never(), topic.Settings.whyNothingGoes(limits)
	default:
		report.KeepsSeconds, report.Rule, report.Reason = timeUntil(kept.seconds), kept.rule, topic.Settings.readerPhrase(kept.rule)
	}
	if topic.Problem == "" {
		report.RetentionMs, report.RetentionBytes = Known(limits.Ms), Known(limits.Bytes)
	}
	e.report.Topics = append(e.report.Topics, report)
}

const inflowUnmeasured = "the size limit depends on the inflow, which takes a second look to measure"

func (e *evaluation) finish() {
	e.memory.Losses = e.losses.close()
	e.report.Losses = append([]Loss{}, e.memory.Losses...)
	slices.Reverse(e.report.Losses)
	e.pageForLosses()
	e.pageForAgent()
	e.pageForRefusals()
	e.closeIncidents()
	e.report.Unknown = append(e.report.Unknown, e.Notes...)
	slices.SortStableFunc(e.report.Plan.Actions, func(a, b Action) int { return cmp.Compare(a.Kind.urgency(), b.Kind.urgency()) })
}

func worseReaderFirst(a, b *Reader) int {
	if a.State != b.State {
		return cmp.Compare(b.State.severity(), a.State.severity())
	}
	if order := cmp.Or(
		cmp.Compare(a.LossInSeconds.Or(forever), b.LossInSeconds.Or(forever)),
		cmp.Compare(a.MarginSeconds.Or(forever), b.MarginSeconds.Or(forever)),
	); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Topic, b.Topic), strings.Compare(a.Name, b.Name), cmp.Compare(a.Partition, b.Partition))
}

// sortReaders compares in place, as a Reader is costly to pass.
func sortReaders(readers []Reader) {
	sort.Slice(readers, func(a, b int) bool { return worseReaderFirst(&readers[a], &readers[b]) < 0 })
}

// Outdated returns the report as it must be shown once its evidence has gone
// stale: every reader unknown, for the given reason.
func (r Report) Outdated(reason string) Report {
	r.Complete = false
	r.Unknown = append([]string{reason}, r.Unknown...)
	r.Plan, r.Advice = emptyPlan(), []Advice{}
	r.Readers = slices.Clone(r.Readers)
	for index, reader := range r.Readers {
		r.Readers[index] = Reader{
			Name: reader.Name, TopicPartition: reader.TopicPartition, Offset: reader.Offset, Protected: reader.Protected,
			State: StateUnknown, Pace: PaceUnknown, Reason: reason,
		}
	}
	return r
}
