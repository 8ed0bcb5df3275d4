package rescue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// mostAdvisedTopics keeps the advice to what fills the disk.
const mostAdvisedTopics = 3

func (p *plan) unknown() []string {
	unknown := slices.Concat(p.known.unknown, p.known.readers.gaps, p.known.readers.notes)
	if unmarked := slices.IndexFunc(p.logs, func(log *replicaPlan) bool {
		return log.barrier == "" && log.hasSettings && len(log.Segments) > 1 && log.CheckpointedHighWatermark.IsUnknown()
	}); unmarked >= 0 {
		unknown = append(unknown, fmt.Sprintf("the high watermark of some partitions, such as %s, is in no checkpoint: their segments expire only as far as a group has read", p.logs[unmarked].TopicPartition))
	}
	for _, topic := range p.request.Topics {
		if slices.ContainsFunc(p.logs, func(log *replicaPlan) bool { return log.Topic == topic && log.barrier == "" && len(log.positions) == 0 }) {
			unknown = append(unknown, fmt.Sprintf("who reads %s: no group has a commit for it, so none of it counts as read", topic))
		}
	}
	return unknown
}

// advice says what to change so that the broker starts, and does not fill the disk again.
func (p *plan) advice(report Report) []string {
	advice := []string{}
	for _, leftover := range p.leftovers {
		if leftover.Kind == model.ExtraForeign {
			advice = append(advice, fmt.Sprintf("Move %s out of the log dir: Kafka does not start beside a directory that is not its own.", units.Text(leftover.Name)))
		}
	}
	advice = append(advice, "Stop or throttle the producers that filled the disk, or grow it. A replica that catches up also needs room for what it missed.")
	bytes := map[string]int64{}
	for _, log := range p.logs {
		bytes[log.Topic] += sizeOf(log.Replica)
		for _, taken := range log.steps[:log.taken] {
			bytes[log.Topic] -= taken.diskBytes()
		}
	}
	largest := slices.SortedFunc(maps.Keys(bytes), func(a, b string) int { return cmp.Or(cmp.Compare(bytes[b], bytes[a]), cmp.Compare(a, b)) })
	for _, topic := range largest[:min(len(largest), mostAdvisedTopics)] {
		if bytes[topic] > 0 && bytes[topic] >= bytes[largest[0]]/10 {
			advice = append(advice, fmt.Sprintf("%s keeps %s here%s.", topic, units.FormatBytes(bytes[topic]), p.known.advice(topic)))
		}
	}
	if at := slices.IndexFunc(p.logs, (*replicaPlan).keepsExpiredUnread); at >= 0 {
		advice = append(advice, fmt.Sprintf("Expired segments that a reader still needs stay, as in %s. Kafka deletes them about 30 s after it starts, unless you raise the topic's retention first.", p.logs[at].TopicPartition))
	}
	if len(report.Losses) > 0 {
		advice = append(advice, "Tell the owners of the readers that lose data. Their consumers go where auto.offset.reset says, and its default, latest, skips all that is left too.")
	}
	if !p.known.alone && slices.ContainsFunc(p.steps, func(s step) bool { return s.isSegment && s.needsTopic() }) {
		advice = append(advice, "If this broker leads a trimmed partition again, its followers delete up to the same offset: do not count on their copies.")
	}
	return advice
}

func (r *replicaPlan) keepsExpiredUnread() bool {
	return slices.ContainsFunc(r.steps[r.taken:], func(s step) bool { return s.class == ClassExpiredUnread })
}

func (e *evidence) advice(topic string) string {
	t := e.topics[topic]
	switch {
	case e.tiering(topic) != "":
		return " and is tiered: check that its uploads work, and how much it is set to keep locally"
	case !t.hasPolicy:
		return ": check its retention.ms and retention.bytes as soon as a broker answers"
	case t.settings.Compact:
		return " and is compacted: check in log-cleaner.log that the cleaner runs"
	case t.settings.RetentionBytes.Value < 0:
		return fmt.Sprintf(" (%s), with no size limit known: set retention.bytes, which counts per partition, as soon as a broker answers", describeTime(t.settings.RetentionMs))
	}
	return fmt.Sprintf(" (%s, %s per partition): lower one of them as soon as a broker answers", describeTime(t.settings.RetentionMs), describeSize(t.settings.RetentionBytes))
}

func describeTime(limit retention.Limit) string {
	if limit.Value < 0 {
		return "no time limit known"
	}
	return "retention.ms=" + units.FormatSeconds(float64(limit.Value)/float64(time.Second/time.Millisecond))
}

func describeSize(limit retention.Limit) string {
	return "retention.bytes=" + units.FormatBytes(limit.Value)
}
