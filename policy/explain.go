package policy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/describe"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// The errors of [Explain] that lie with the question.
var (
	ErrNoSuchTopic = errors.New("no such topic or partition")
	ErrBadQuestion = errors.New("bad question")
)

// Explain answers a question from the same evaluation as [Evaluate].
func Explain(snapshot model.Snapshot, rules model.Rules, now time.Time, past Memory, question report.Question) (report.Explanation, error) {
	question = resolve(question, snapshot.Topics)
	narrowed, err := narrow(snapshot, question)
	if err != nil {
		return report.Explanation{}, err
	}
	e := evaluate(narrowed, rules, now, past)
	topic := e.topics[0]
	answer := report.Explanation{At: now, LocalPartitions: []int32{}, Unknown: e.report.Unknown}
	for partition, timeline := range topic.Timelines {
		if timeline != nil && (timeline.IsExact() || !partition.Local) {
			answer.LocalPartitions = append(answer.LocalPartitions, partition.ID)
		}
	}
	slices.Sort(answer.LocalPartitions)
	for _, id := range answer.LocalPartitions {
		if int64(id) != question.Partition.Or(int64(id)) {
			continue
		}
		partition := explainPartition(topic, id, e.report.Readers)
		if len(question.Set) > 0 {
			partition.Preview = preview(topic.Readers, id, snapshot.Topics[topic.Name].Settings)
		}
		answer.Partitions = append(answer.Partitions, partition)
		if len(answer.Partitions) == question.MaxPartitions {
			break
		}
	}
	if len(answer.Partitions) > 0 {
		return answer, nil
	}
	name := question.Topic
	if partition, ok := question.Partition.Get(); ok {
		name += "-" + strconv.FormatInt(partition, 10)
	}
	if !e.report.Complete {
		return report.Explanation{}, fmt.Errorf("no replica of %s could be read: %s", name, strings.Join(answer.Unknown, "; "))
	}
	if snapshot.WholeCluster {
		return report.Explanation{}, fmt.Errorf("%w: the cluster has no %s; that topic has %s", ErrNoSuchTopic, name, units.Plural(len(topic.Partitions), "partition"))
	}
	return report.Explanation{}, fmt.Errorf("%w: this broker has no replica of %s; of that topic it has partitions %v",
		ErrNoSuchTopic, name, answer.LocalPartitions)
}

// resolve reads "orders-3" as a partition, unless a topic has that very name.
func resolve(q report.Question, topics map[string]model.Topic) report.Question {
	cut := strings.LastIndexByte(q.Topic, '-')
	if _, isTopic := topics[q.Topic]; isTopic || cut < 0 || !q.Partition.IsUnknown() {
		return q
	}
	partition, err := strconv.ParseInt(q.Topic[cut+1:], 10, 32)
	if _, isTopic := topics[q.Topic[:cut]]; isTopic && err == nil {
		q.Topic, q.Partition = q.Topic[:cut], units.Known(partition)
	}
	return q
}

// narrow returns the snapshot with only the question's topic, under the settings that it previews.
func narrow(snapshot model.Snapshot, q report.Question) (model.Snapshot, error) {
	topic := snapshot.Topics[q.Topic]
	switch {
	case snapshot.Topics == nil:
		return snapshot, fmt.Errorf("%s; --offline needs only the files", strings.Join(snapshot.Problems, "; "))
	case snapshot.WholeCluster && len(topic.Partitions) == 0 && topic.HasSettings():
		return snapshot, fmt.Errorf("%w: the cluster has no topic %s, or does not show it to this principal", ErrNoSuchTopic, units.Text(q.Topic))
	case !snapshot.WholeCluster && !slices.ContainsFunc(topic.Partitions, func(partition model.Partition) bool { return partition.IsJudged() }):
		return snapshot, fmt.Errorf("%w: this broker has no replica of %s; `retaind disk` lists its topics, and --cluster adds the others", ErrNoSuchTopic, units.Text(q.Topic))
	case !topic.HasSettings():
		return snapshot, fmt.Errorf("the settings of %s are not known: %s", q.Topic, topic.Problem)
	}
	previewed, err := topic.Settings.Previewing(q.Set)
	if err != nil {
		return snapshot, fmt.Errorf("%w: %w", ErrBadQuestion, err)
	}
	if len(q.Set) > 0 {
		// A preview shows the settings alone, with no hold to come.
		topic.Settings, snapshot.Enforcing, snapshot.Intents, snapshot.Agents = previewed, false, nil, nil
	}
	snapshot.Topics = map[string]model.Topic{q.Topic: topic}
	return snapshot, nil
}

// preview compares what goes under the topic's previewed settings with what goes anyway.
func preview(topic *readers.Topic, id int32, inForce retention.Settings) *report.Preview {
	replica := topic.Replicas[id]
	if replica == nil || (topic.Bounded[id] != nil && topic.Settings.MayHaveRemoteData()) {
		return boundedPreview(topic, id)
	}
	// Only the total limits cost readers their data.
	taken := func(limits retention.Limits) int { return len(replica.TakenBy(retention.DiskLimits(limits))) }
	before, after := taken(inForce.Limits()), taken(topic.Settings.Limits())
	if after <= before {
		return &report.Preview{Losses: []model.PreviewLoss{}}
	}
	return &report.Preview{
		Segments: after - before, Bytes: retention.SumBytes(replica.Segments[before:after]),
		Losses: topic.LossesIn(id, replica.Log.EndOf(after-1)),
	}
}

// boundedPreview has the most that each reader can lose.
func boundedPreview(topic *readers.Topic, id int32) *report.Preview {
	keptFrom := topic.Bounded[id].Cautious(topic.Settings.Limits()).KeptFrom()
	return &report.Preview{KeptFrom: units.Known(keptFrom), Losses: topic.LossesIn(id, keptFrom)}
}

func explainPartition(topic *demand.Topic, id int32, rows []report.Reader) report.PartitionExplanation {
	if replica := topic.Replicas[id]; replica != nil {
		return describe.Partition(topic, replica, rows)
	}
	return describe.BoundedPartition(topic, id, rows)
}
