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
	if !topic.hold.mayBeRaised() && kind != ActionDeclare {
		intent.Settings = nil // or an unconfirmed intent would make old values ours again
	}
	if len(topic.hold.raised) == 0 || topic.all.Wants != "" {
		intent.BystandersSince = time.Time{}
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
	if !hold.open && len(hold.raised) == 0 {
		intent.HeldSince, intent.Reason = e.now, reason
	}
	if len(topic.all.Claims) > 0 {
		intent.Claims = topic.all.Claims
	}
	earlier := intent
	intent.Settings, intent.Untouched = nil, nil
	for _, key := range heldKeys {
		current, value, baseline := *topic.Settings.limit(key), target.limit(key).Value, *hold.baseline.limit(key)
		isRaised := slices.Contains(hold.raised, key)
		if !isRaised && value == current.Value {
			intent.Untouched = append(intent.Untouched, UntouchedSetting{Key: key, Value: current.Value, Override: current.Override})
			continue
		}
		var raised []int64
		if underWay, _ := earlier.setting(key); hold.intent.ConfirmedAt.IsZero() {
			raised = slices.DeleteFunc(slices.Clone(underWay.Raised), func(old int64) bool {
				return old == value || old == current.Value || old == baseline.Value
			})
			raised = raised[max(0, len(raised)-maxRaisedValues+2):]
		}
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

// IsBelowCeiling reports whether the hold depends on agents to renew it.
func (i Intent) IsBelowCeiling() bool {
	return i.Kind == ActionHold && slices.ContainsFunc(i.Settings, func(held HeldSetting) bool {
		return !held.Superseded && compareLimits(held.latest(), i.Rule.ceilingOf(held.Key)) < 0
	})
}

// WithLateWrite returns the intent that follows i if an earlier hold's write may have landed
// after it, or false if that changes nothing. It is not confirmed, so those values are ours.
func (i Intent) WithLateWrite(late Intent) (next Intent, isNews bool) {
	if i.Generation <= late.Generation {
		return i, false
	}
	next = i
	next.Generation, next.Writer, next.ConfirmedAt = i.Generation+1, late.Writer, time.Time{}
	next.Settings, next.Untouched = slices.Clone(i.Settings), slices.Clone(i.Untouched)
	if i.Kind == ActionDeclare {
		next.Kind = ActionRelease
	}
	for _, written := range late.Settings {
		isNews = next.adopt(written) || isNews
	}
	return next, isNews
}

func (i *Intent) adopt(written HeldSetting) (isNews bool) {
	value := Limit{Value: written.latest(), Override: true}
	index := slices.IndexFunc(i.Settings, func(held HeldSetting) bool { return held.Key == written.Key })
	if index >= 0 {
		held := &i.Settings[index]
		if held.Baseline.standsIn(value) || (i.Kind == ActionHold && held.latest() == value.Value) {
			return false
		}
		held.Raised = slices.Concat([]int64{value.Value}, held.Raised)
		return true
	}
	index = slices.IndexFunc(i.Untouched, func(untouched UntouchedSetting) bool { return untouched.Key == written.Key })
	if index >= 0 {
		written.Baseline = Limit{Value: i.Untouched[index].Value, Override: i.Untouched[index].Override}
	}
	if written.Baseline.standsIn(value) {
		return false
	}
	if index >= 0 {
		i.Untouched = slices.Delete(i.Untouched, index, index+1)
	}
	written.Raised, written.Superseded = []int64{value.Value}, true
	i.Settings = append(i.Settings, written)
	return true
}
