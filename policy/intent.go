package policy

import (
	"slices"
	"time"
)

// maxRaisedValues bounds the size of an intent.
const maxRaisedValues = 8

// nextIntent carries forward all that the topic's latest intent still has to say.
func (e *evaluation) nextIntent(topic *topicView, kind ActionKind) Intent {
	intent := topic.hold.intent
	if intent.Kind == ActionDeclare && intent.ConfirmedAt.IsZero() {
		intent.Declared = nil // it may never have been written
	}
	intent.Kind, intent.Topic, intent.TopicID = kind, topic.name, topic.ID
	if topic.hold.rule != nil {
		intent.Rule = *topic.hold.rule
	}
	intent.Generation++
	intent.Writer, intent.ConfirmedAt, intent.Tight = "", time.Time{}, false
	intent.Reverts = e.recentReverts(intent)
	if e.now.Sub(intent.ShedAt) > shedPagesFor {
		intent.ShedAt, intent.ShedReason = time.Time{}, ""
	}
	if kind != ActionHold {
		intent.Claims, intent.Untouched = nil, nil
	}
	return intent
}

// holdIntent is the intent to hold the topic at the target's values. The reason counts only for a new hold.
func (e *evaluation) holdIntent(topic *topicView, target Settings, reason string) Intent {
	hold := topic.hold
	intent := e.nextIntent(topic, ActionHold)
	if !hold.open {
		intent.HeldSince, intent.Reason = e.now, reason
	}
	if len(topic.all.Claims) > 0 {
		intent.Claims = topic.all.Claims
	}
	intent.Settings, intent.Untouched, intent.Repairs = nil, nil, 0
	for _, key := range heldKeys {
		current, value, baseline := *topic.Settings.limit(key), target.limit(key).Value, *hold.baseline.limit(key)
		isRaised := slices.Contains(hold.raised, key)
		if !isRaised && value == current.Value {
			intent.Untouched = append(intent.Untouched, UntouchedSetting{Key: key, Value: current.Value, Override: current.Override})
			continue
		}
		earlier, _ := hold.intent.setting(key)
		raised := slices.DeleteFunc(slices.Clone(earlier.Raised), func(old int64) bool {
			return old == value || old == current.Value || old == baseline.Value
		})
		raised = raised[max(0, len(raised)-maxRaisedValues+2):]
		if isRaised && current.Value != value {
			raised = append(raised, current.Value) // it stays ours should the write not land
		}
		intent.Settings = append(intent.Settings, HeldSetting{Key: key, Baseline: baseline, Raised: append(raised, value)})
	}
	return intent
}

func (e *evaluation) recentReverts(intent Intent) []time.Time {
	return slices.DeleteFunc(slices.Clone(intent.Reverts), func(at time.Time) bool { return e.now.Sub(at) > revertWindow })
}
