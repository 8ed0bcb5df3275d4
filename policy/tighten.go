package policy

import (
	"slices"
	"time"
)

// shedPagesFor keeps the incident open after a hold was shed.
const shedPagesFor = time.Hour

// pulseSeconds is how long a lowered setting must stand for every broker's check to have seen it.
func (e *evaluation) pulseSeconds() float64 {
	return 2*e.CheckInterval.Seconds() + e.rules.Interval.Seconds()
}

// tightSettings lowers the raised keys to what the readers of every replica
// need to get through one pulse. It reports false if that is not known, as
// under a pin, which is there for bursts and back-dated data.
func (e *evaluation) tightSettings(topic *topicView) (Settings, bool) {
	hold, need, tight := topic.hold, topic.all, topic.Settings
	slackSeconds := need.LeadSeconds + e.pulseSeconds() + freshIntervals*e.rules.Interval.Seconds()
	for _, key := range hold.raised {
		if key == keyRetentionMs && need.BackDated {
			continue
		}
		// A value of its own keeps the hold apart from its baseline.
		value := max(need.Protected.least(key, slackSeconds), hold.baseline.limit(key).Value+1)
		if key == keyRetentionBytes {
			value += topic.Settings.SegmentBytes
		}
		if limit := tight.limit(key); compareLimits(value, limit.Value) < 0 && !topic.lowers(key, *hold.baseline.limit(key), value) {
			*limit = Limit{Value: value, Override: true, Origin: "what the hold's readers need"}
		}
	}
	return tight, hold.open && need.Protected.Unknown == "" && len(topic.pins) == 0
}

// planTightening lowers a hold without cost to its readers: for a disk under
// pressure, or to its ceiling once a pin or a rule with a higher one is gone.
func (e *evaluation) planTightening(topic *topicView) (planned bool) {
	hold := topic.hold
	target, known := e.tightSettings(topic)
	if !hold.open || topic.all.Protected.Unknown != "" || hold.reverted {
		return false
	}
	reason := "a disk is under pressure, so the hold keeps only what its readers need until the brokers' next check"
	if !topic.all.Tighten || !known {
		target, reason = topic.Settings, "the hold is above its ceiling, which is enough for its readers"
		if topic.all.Wants == "" || len(changesBetween(topic.Settings, hold.ceiling)) > 0 {
			return false
		}
		for _, key := range hold.raised {
			allowed, baseline := *hold.allowed.of(key), *hold.baseline.limit(key)
			if allowed > 0 && allowed != baseline.Value && compareLimits(allowed, target.limit(key).Value) < 0 &&
				!topic.lowers(key, baseline, allowed) && topic.all.Protected.metBy(key, allowed, e.rules.ActBefore) {
				*target.limit(key) = Limit{Value: allowed, Override: true, Origin: originCeiling}
			}
		}
	}
	changes := changesBetween(topic.Settings, target)
	if len(changes) == 0 {
		return false
	}
	intent := e.holdIntent(topic, target, "")
	intent.Tight = topic.all.Tighten && known
	e.plan(Action{Kind: ActionTighten, Reason: reason, Changes: changes, Intent: intent, Deletes: true, SavesDisk: intent.Tight})
	return true
}

// staysTight is true during a pulse, unless a reader has come to need more.
// The hold then returns to its ceiling, where it outlives the agents.
func (e *evaluation) staysTight(topic *topicView) bool {
	hold, need := topic.hold, topic.all
	if !hold.open || !hold.intent.Tight || hold.reverted || hold.intent.ConfirmedAt.IsZero() || len(topic.pins) > 0 {
		return false
	}
	return e.now.Sub(hold.intent.ConfirmedAt).Abs().Seconds() < e.pulseSeconds() && !slices.ContainsFunc(hold.raised, func(key string) bool {
		return compareLimits(topic.Settings.limit(key).Value, need.Protected.least(key, need.LeadSeconds)) <= 0
	})
}

// planShed ends a hold that is still needed. Any agent may do so for its own disk.
func (e *evaluation) planShed(topic *topicView) {
	action := e.releaseAction(topic, topic.hold.shedFor)
	action.Intent.ShedAt, action.Intent.ShedReason = e.now, action.Reason
	// It waits for no second look: what the readers do cannot make it unnecessary.
	action.Kind, action.Mine, action.Deletes, action.SavesDisk = ActionShed, true, false, true
	e.plan(action)
}

// shedSeconds is how long a shed hold stays off: the lead, and no less than the brokers need to delete.
func (e *evaluation) shedSeconds(topic *topicView) float64 {
	return max(topic.all.LeadSeconds, e.pulseSeconds())
}

func (e *evaluation) isShedFor(topic *topicView) bool {
	intent := topic.hold.intent
	return !topic.hold.open && !intent.ShedAt.IsZero() && secondsBetween(max(intent.ShedAt.UnixMilli(), topic.next.shedSeenMs), e.nowMs) < e.shedSeconds(topic)
}

// dateShed notes the last look before a shed, since by a clock that is ahead another agent's looks long past.
func (e *evaluation) dateShed(topic *topicView) {
	past, next := topic.past, &topic.next
	next.lookedMs, next.shedAtMs, next.shedSeenMs = e.nowMs, topic.hold.intent.ShedAt.UnixMilli(), past.shedSeenMs
	if past.lookedMs != 0 && past.shedAtMs != next.shedAtMs {
		next.shedSeenMs = past.lookedMs
	}
}
