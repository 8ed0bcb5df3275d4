package observe

import (
	"context"
	"maps"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

const (
	// trialLasts is how long Kafka's word counts that it would take a hold.
	trialLasts = time.Hour
	// refusalLastsIntervals is shorter, so that a mended ACL shows soon.
	refusalLastsIntervals = 10
)

// trials remembers what Kafka said to each topic's hold, asked with validate_only.
type trials struct {
	// of is the config that was tried.
	of      *config.Config
	answers map[string]trial
}

type trial struct {
	refusal error
	dueAt   time.Duration
	// limits are the topic's at the time.
	limits [4]int64
}

func limitsOf(topic model.Topic) [4]int64 {
	s := &topic.Settings
	return [4]int64{s.RetentionMs.Value, s.RetentionBytes.Value, s.LocalRetentionMs.Value, s.LocalRetentionBytes.Value}
}

// stands is false for a refusal once the limits have changed, as a hold may have been taken after all.
func (t trial) stands(topic model.Topic, now time.Duration) bool {
	return now < t.dueAt && (t.refusal == nil || t.limits == limitsOf(topic))
}

// tryHolds notes in the view which holds Kafka would refuse. It changes nothing.
func (o *Observer) tryHolds(ctx context.Context, view *View) {
	if o.trials.of != o.Config {
		o.trials = trials{of: o.Config, answers: map[string]trial{}}
	}
	answers, now := o.trials.answers, o.Clock.Elapsed()
	maps.DeleteFunc(answers, func(_ string, answer trial) bool { return now > answer.dueAt+trialLasts })
	due := map[string][]kafka.Alteration{}
	for name, topic := range view.Topics {
		if answers[name].stands(topic, now) {
			continue
		}
		if changes := o.Config.Rules.HoldCeilings(name, topic); len(changes) > 0 {
			due[name] = kafka.Alterations(changes)
		}
	}
	if len(due) > 0 {
		for name, refusal := range o.Kafka.TryAlterTopics(ctx, due) {
			lasts := trialLasts
			if refusal != nil {
				lasts = min(lasts, refusalLastsIntervals*o.Config.Rules.Interval)
			}
			answers[name] = trial{refusal, now + lasts, limitsOf(view.Topics[name])}
		}
	}
	for name, answer := range answers {
		if topic, ok := view.Topics[name]; ok && answer.refusal != nil {
			topic.Refusal = answer.refusal.Error()
			view.Topics[name] = topic
		}
	}
}

// HasRefusedHold reports whether a trial has shown that Kafka would refuse some topic's hold.
func (v View) HasRefusedHold() bool {
	for _, topic := range v.Topics {
		if topic.Refusal != "" {
			return true
		}
	}
	return false
}
