package observe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/disk"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
)

// trimTrialLasts is how long the right to delete a topic's records counts as proved.
const trimTrialLasts = time.Hour

// deadlines is what an observer keeps for delete_by.
type deadlines struct {
	// provedAt holds when each topic's trial last passed.
	provedAt map[string]time.Duration
}

// StampWatcher is a [Scanner] that can read records; see disk.Scanner.
type StampWatcher interface {
	WatchStamps(tolerance disk.StampTolerance)
}

// watchStamps has the scanner look for back-dated records on the topics with a deadline.
func (o *Observer) watchStamps() {
	var tolerance disk.StampTolerance
	if rules := o.Config.Rules; len(rules.Deadlines()) > 0 {
		tolerance = func(topic string) time.Duration {
			rule, _ := rules.RuleFor(topic)
			return rule.DeleteBy / model.DeadlineSteps
		}
	}
	if watcher, canRead := o.Scanner.(StampWatcher); canRead {
		watcher.WatchStamps(tolerance)
	}
}

// dateForDeadlines makes the look-ups by time that delete_by needs.
func (o *Observer) dateForDeadlines(ctx context.Context, view *View, past policy.Memory) {
	o.readClocks(view)
	defer o.readClocks(view)
	open := past.Inquiries(&view.Snapshot, o.Config.Rules, o.Clock.Now())
	var tiered []*policy.Inquiry
	for _, q := range open {
		if q.IsTiered {
			tiered = append(tiered, q)
		}
	}
	before := o.localStarts(ctx, tiered)
	for _, q := range tiered {
		q.LocalStartOffset = before[q.TopicPartition].Offset
	}
	o.lookUp(ctx, open)
	after := o.localStarts(ctx, tiered)
	for _, q := range tiered {
		start := after[q.TopicPartition]
		if err := cmp.Or(before[q.TopicPartition].Err, start.Err); err != nil {
			failToDate(q, err)
		} else if start.Offset != q.LocalStartOffset {
			q.Discard()
		}
	}
}

func (o *Observer) localStarts(ctx context.Context, tiered []*policy.Inquiry) map[model.TopicPartition]kafka.OffsetResult {
	if len(tiered) == 0 {
		return nil
	}
	partitions := make([]model.TopicPartition, len(tiered))
	for index, q := range tiered {
		partitions[index] = q.TopicPartition
	}
	return o.Kafka.LocalStartOffsets(ctx, partitions)
}

func failToDate(q *policy.Inquiry, err error) {
	q.Fail(q.String() + " cannot be dated: " + err.Error())
}

// lookUp asks in rounds, as a request can name each partition only once.
func (o *Observer) lookUp(ctx context.Context, open []*policy.Inquiry) {
	for len(open) > 0 {
		questions := make(map[model.TopicPartition]int64, len(open))
		for _, q := range open {
			questions[q.TopicPartition], _ = q.Question()
		}
		answers := o.Kafka.OffsetsAt(ctx, questions)
		open = slices.DeleteFunc(open, func(q *policy.Inquiry) bool {
			if answer := answers[q.TopicPartition]; answer.Err != nil {
				failToDate(q, answer.Err)
			} else {
				q.Learn(model.Stamp{Offset: answer.Offset, TimestampMs: answer.TimestampMs})
			}
			_, isNeeded := q.Question()
			return !isNeeded
		})
	}
}

// tryTrims finds a missing ACL long before a record is due. DeleteRecords up to offset 0 deletes nothing.
func (o *Observer) tryTrims(ctx context.Context, view *View) {
	if !o.Daemon || !o.Config.Enforce || len(o.Config.Rules.Deadlines()) == 0 {
		return
	}
	now, trials, provedAt := o.Clock.Elapsed(), map[model.TopicPartition]int64{}, map[string]time.Duration{}
	for name, topic := range view.Topics {
		if at, isProved := o.deadlines.provedAt[name]; isProved && now-at < trimTrialLasts {
			provedAt[name] = at
			continue
		}
		rule, _ := o.Config.Rules.RuleFor(name)
		isFrozen := slices.ContainsFunc(view.Freezes, func(freeze model.Freeze) bool { return freeze.Covers(name) })
		if rule.DeleteBy > 0 && !isFrozen && len(topic.Partitions) > 0 && topic.HasSettings() && topic.BarToChange() == model.NoBar {
			trials[model.TopicPartition{Topic: name, Partition: topic.Partitions[0].ID}] = 0
		}
	}
	o.deadlines.provedAt = provedAt
	if len(trials) == 0 {
		return
	}
	for key, err := range o.Kafka.DeleteRecords(ctx, trials) {
		if topic := view.Topics[key.Topic]; errors.Is(err, kafka.ErrDenied) {
			topic.TrimRefusal = err.Error()
			view.Topics[key.Topic] = topic
		} else if err == nil {
			provedAt[key.Topic] = now
		}
	}
}
