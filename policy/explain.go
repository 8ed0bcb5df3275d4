package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// The errors of [Explain] that lie with the question.
var (
	ErrNoSuchTopic = errors.New("no such topic or partition")
	ErrBadQuestion = errors.New("bad question")
)

// Explain answers a question from the same evaluation as [Evaluate].
func Explain(snapshot Snapshot, rules Rules, now time.Time, question Question) (Explanation, error) {
	if snapshot.Topics == nil {
		return Explanation{}, fmt.Errorf("%s; --offline needs only the files", strings.Join(snapshot.Problems, "; "))
	}
	question = question.resolve(snapshot.Topics)
	topic, ok := snapshot.Topics[question.Topic]
	if !ok || !slices.ContainsFunc(topic.Partitions, func(partition Partition) bool { return partition.Local }) {
		return Explanation{}, fmt.Errorf("%w: this broker has no replica of %s; `retaind disk` lists its topics", ErrNoSuchTopic, units.Text(question.Topic))
	}
	if topic.Problem != "" {
		return Explanation{}, fmt.Errorf("the settings of %s are not known: %s", question.Topic, topic.Problem)
	}
	inForce := topic.Settings
	if len(question.Set) > 0 {
		var err error
		if topic.Settings, err = inForce.previewing(question.Set); err != nil {
			return Explanation{}, fmt.Errorf("%w: %w", ErrBadQuestion, err)
		}
		// A preview shows the settings alone, with no hold to come.
		snapshot.Enforcing, snapshot.Intents, snapshot.Agents = false, nil, nil
	}
	snapshot.Topics = map[string]Topic{question.Topic: topic}

	e := evaluate(snapshot, rules, now)
	view := e.topics[question.Topic]
	explanation := Explanation{At: now, LocalPartitions: slices.Sorted(maps.Keys(view.replicas)), Unknown: e.report.Unknown}
	for _, id := range explanation.LocalPartitions {
		if int64(id) != question.Partition.Or(int64(id)) {
			continue
		}
		partition := view.explain(view.replicas[id])
		if len(question.Set) > 0 {
			partition.Preview = view.preview(view.replicas[id], inForce)
		}
		explanation.Partitions = append(explanation.Partitions, partition)
		if len(explanation.Partitions) == question.MaxPartitions {
			break
		}
	}
	if len(explanation.Partitions) == 0 {
		return Explanation{}, question.noReplica(view, e.report)
	}
	return explanation, nil
}

// resolve reads "orders-3" as a partition, unless a topic has that very name.
func (q Question) resolve(topics map[string]Topic) Question {
	cut := strings.LastIndexByte(q.Topic, '-')
	if _, isTopic := topics[q.Topic]; isTopic || cut < 0 || !q.Partition.IsUnknown() {
		return q
	}
	partition, err := strconv.ParseInt(q.Topic[cut+1:], 10, 32)
	if _, isTopic := topics[q.Topic[:cut]]; isTopic && err == nil {
		q.Topic, q.Partition = q.Topic[:cut], Known(partition)
	}
	return q
}

func (q Question) noReplica(topic *topicView, report Report) error {
	name := q.Topic
	if partition, ok := q.Partition.Get(); ok {
		name += "-" + strconv.FormatInt(partition, 10)
	}
	if !report.Complete {
		return fmt.Errorf("no replica of %s could be read: %s", name, strings.Join(report.Unknown, "; "))
	}
	return fmt.Errorf("%w: this broker has no replica of %s; of that topic it has partitions %v", ErrNoSuchTopic, name, slices.Sorted(maps.Keys(topic.replicas)))
}

func (t *topicView) explain(replica *replicaView) PartitionExplanation {
	settings := t.hold.inForce(t.Settings)
	partition := PartitionExplanation{
		TopicPartition: replica.TopicPartition, LogDir: replica.dir.Path,
		Settings:    []string{settings.phrase(keyRetentionMs), settings.phrase(keyRetentionBytes), settings.cleanupPhrase()},
		StartOffset: replica.log.StartOffset, HighWatermark: replica.log.HighWatermark, EndOffset: replica.log.EndOffset,
		Bytes: replica.log.sizeBytes(), InflowBytesPerSecond: replica.inflowBytesPerSecond(),
		BaselineStartOffset: t.baselineStartOffset(replica), Readers: []Reader{}, Warnings: append([]string{}, replica.Warnings...),
	}
	switch {
	case settings.Tiered():
		partition.Settings = append(partition.Settings, settings.TieringEvidence(), settings.diskPhrase(RuleTime), settings.diskPhrase(RuleSize))
		partition.Settings = slices.Compact(slices.Sorted(slices.Values(partition.Settings)))
		partition.Warnings = append(partition.Warnings, "the topic is tiered: a local segment goes only once it is uploaded, and readers lose nothing by that")
	case settings.Compact:
		partition.Warnings = append(partition.Warnings, "the topic is compacted: the cleaner also rewrites these segments, and offsets do not count records")
	}
	for _, reader := range replica.readers {
		partition.Readers = append(partition.Readers, *reader.report)
	}
	sortReaders(partition.Readers)
	partition.Segments = replica.explainSegments(settings)
	return partition
}

func (t *topicView) baselineStartOffset(replica *replicaView) int64 {
	gone := len(replica.deletable())
	if len(t.hold.raised) > 0 && !t.Settings.Tiered() {
		gone = max(gone, len(Deletable(replica.log, t.hold.baseline.DiskRetention(), replica.nowMs)))
	}
	if gone == len(replica.log.Segments) {
		return replica.log.EndOffset
	}
	return replica.log.Segments[gone].BaseOffset
}

func (r *replicaView) explainSegments(settings Settings) []SegmentExplanation {
	taken := r.deletable()
	followingBytes := r.log.sizeBytes()
	segments := make([]SegmentExplanation, 0, len(r.Segments))
	for index, fate := range r.cautious(settings.DiskRetention()).fates() {
		segment := r.Segments[index]
		followingBytes -= segment.SizeBytes
		if index < len(taken) {
			fate.rule = taken[index]
		}
		explained := SegmentExplanation{
			BaseOffset: segment.BaseOffset, EndOffset: r.log.endOf(index), Bytes: segment.SizeBytes, LargestTimestampMs: segment.LargestTimestampMs,
			Active: r.log.isActive(index), DeletableNow: index < len(taken) && !r.stuck, DeletableInSeconds: timeUntil(fate.seconds), Rule: fate.rule,
		}
		switch {
		case r.log.isEmptyActive(index):
			explained.DeletableInSeconds, explained.Rule, explained.Reason = Never(), RuleNone, "an empty active segment is never deleted"
		case fate.rule == RuleNone:
			explained.Reason = "stays: " + settings.whyNothingGoes(settings.DiskRetention())
		default:
			explained.Reason = r.whySegmentGoes(index, fate, followingBytes) + ": " + settings.diskPhrase(fate.rule) + r.whatSegmentWaitsFor(index, fate, len(taken))
		}
		segments = append(segments, explained)
	}
	return segments
}

func (r *replicaView) whySegmentGoes(index int, fate fate, followingBytes int64) string {
	ageSeconds := secondsBetween(r.Segments[index].LargestTimestampMs, r.nowMs)
	switch {
	case fate.rule == RuleLogStart:
		return fmt.Sprintf("it lies wholly below %d", r.log.StartOffset)
	case fate.rule == RuleSize && fate.seconds == 0:
		return units.FormatBytes(followingBytes) + " would remain without it"
	case fate.rule == RuleSize:
		return fmt.Sprintf("%s follow it, growing at %s", units.FormatBytes(followingBytes), byteRate(r.flow.peak.Bytes))
	case ageSeconds < 0:
		return "its newest timestamp is " + units.FormatSeconds(-ageSeconds) + " in the future"
	}
	return "its newest record is " + units.FormatSeconds(ageSeconds) + " old"
}

func (r *replicaView) whatSegmentWaitsFor(index int, fate fate, taken int) string {
	switch {
	case r.stuck && index < taken:
		return "; it is stuck: the broker has left it through several checks"
	case fate.blocked:
		return "; it waits for an earlier segment"
	case fate.seconds > 0 || index < taken:
		return ""
	case r.settings.Tiered():
		return "; it waits for its upload"
	}
	return fmt.Sprintf("; it waits for the high watermark, which is at %d", r.log.HighWatermark)
}

// preview compares what goes under the previewed settings with what goes anyway.
func (t *topicView) preview(replica *replicaView, inForce Settings) *Preview {
	before := len(Deletable(replica.log, inForce.retention(), replica.nowMs))
	after := len(Deletable(replica.log, t.Settings.retention(), replica.nowMs))
	preview := &Preview{Losses: []PreviewLoss{}}
	if after <= before {
		return preview
	}
	preview.Segments, preview.Bytes = after-before, sumBytes(replica.Segments[before:after])
	preview.Losses = replica.lossesBelow(replica.log.endOf(after - 1))
	return preview
}

// lossesBelow returns what readers would lose if the log start moved to offset.
func (r *replicaView) lossesBelow(offset int64) []PreviewLoss {
	losses := []PreviewLoss{}
	for _, reader := range r.readers {
		if reader.problem == "" && reader.position < offset {
			losses = append(losses, PreviewLoss{Name: reader.group.name, FromOffset: reader.position, ToOffset: offset})
		}
	}
	return losses
}
