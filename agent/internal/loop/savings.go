package loop

import (
	"context"
	"slices"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/bounds"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// Savings answers from the snapshot behind the report. The cuts may be of an earlier one, or missing.
func (r Result) Savings(cuts policy.Cuts) (report.Savings, error) {
	savings, err := policy.Savings(r.View.Snapshot, r.Rules, r.Report.At, r.next, cuts)
	savings.Unknown = append(savings.Unknown, r.Report.Unknown...)
	return savings, err
}

// LookUpCuts asks where each suggestion would cut the partitions whose segments are not seen. With none it asks nothing.
func (r Result) LookUpCuts(ctx context.Context, cluster kafka.API) policy.Cuts {
	if !r.hasPartitionFromAfar() {
		return nil
	}
	savings, _ := r.Savings(nil) // with no answer there is nothing to ask
	questions := map[model.TopicPartition]int64{}
	for _, topic := range savings.In(report.SavingShorter) {
		for _, partition := range r.View.Topics[topic.Topic].Partitions {
			if partition.FromAfar && partition.Bounds != nil {
				key := model.TopicPartition{Topic: topic.Topic, Partition: partition.ID}
				questions[key] = max(0, r.Report.At.UnixMilli()-int64(1000*topic.SuggestedSeconds.Or(0)))
			}
		}
	}
	if len(questions) == 0 {
		return nil
	}
	cuts := make(policy.Cuts, len(questions))
	for key, answer := range cluster.OffsetsAt(ctx, questions) {
		topic := r.View.Topics[key.Topic]
		partition, _ := topic.Partition(key.Partition)
		switch {
		case answer.Err != nil: // its saving is estimated from the other look-ups
		case answer.Offset < 0:
			cuts[key] = bounds.Mark{Offset: partition.HighWatermark, AskedMs: questions[key]}
		default:
			cuts[key] = bounds.Mark{Offset: answer.Offset, AskedMs: questions[key], TimestampMs: units.Known(answer.TimestampMs)}
		}
	}
	return cuts
}

func (r Result) hasPartitionFromAfar() bool {
	for _, topic := range r.View.Topics {
		if slices.ContainsFunc(topic.Partitions, func(partition model.Partition) bool { return partition.FromAfar }) {
			return true
		}
	}
	return false
}
