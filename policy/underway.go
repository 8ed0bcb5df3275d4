package policy

import (
	"fmt"
	"slices"
	"time"
)

// writeLasts is how long a live writer may take from its intent to its confirmation.
const writeLasts = 15 * time.Second

// leaveWriteUnderWay keeps this agent from taking another's write for an
// interrupted one at first sight. Two that did so would outbid each other's
// confirmations without end. A shed and a raise that is due now do not wait.
func (e *evaluation) leaveWriteUnderWay(topic *topicView, planned []Action) {
	intent := topic.hold.intent
	if !intent.ConfirmedAt.IsZero() {
		return
	}
	topic.next.underWay, topic.next.underWaySinceMs = intent.Generation, e.nowMs
	if topic.past.underWay == intent.Generation {
		topic.next.underWaySinceMs = min(topic.past.underWaySinceMs, e.nowMs)
	}
	if intent.Writer == "" || intent.Writer == fmt.Sprintf("broker-%d", e.peers.self) {
		return
	}
	for index := range planned {
		action, patienceSeconds := &planned[index], writeLasts.Seconds()
		raises := action.Kind == ActionHold && slices.ContainsFunc(action.Changes, func(change Change) bool {
			return !change.To.standsIn(*topic.Settings.limit(change.Key))
		})
		if raises {
			patienceSeconds = min(patienceSeconds, writerPatience*e.rules.Interval.Seconds())
		}
		mayWait := action.Intent.Generation > 0 && action.Kind != ActionShed && (!raises || !e.isUrgent(topic))
		if mayWait && secondsBetween(topic.next.underWaySinceMs, e.nowMs) < patienceSeconds {
			action.Mine = false
		}
	}
}

// mayShowOldValue is true while an earlier value of the hold may only mean that the broker which
// was asked is behind. Writing that again would undo the latest write, and be read back at once.
func (e *evaluation) mayShowOldValue(topic *topicView) bool {
	intent := topic.hold.intent
	showsOld := slices.ContainsFunc(intent.Settings, func(held HeldSetting) bool {
		return !held.Superseded && topic.Settings.limit(held.Key).Value != held.latest()
	})
	hasWaited := topic.past.underWay == intent.Generation && secondsBetween(topic.past.underWaySinceMs, e.nowMs) >= e.pulseSeconds()
	return showsOld && !hasWaited
}

// isUrgent is true when a reader here could lose data while the agent waits for another.
func (e *evaluation) isUrgent(topic *topicView) bool {
	patienceSeconds := (writerPatience + 1) * e.rules.Interval.Seconds()
	if topic.own.Wants == "" || topic.own.margin.seconds > patienceSeconds {
		return topic.isBelowBaseline()
	}
	inForce := topic.leastInherited(topic.Settings)
	return len(topic.hold.raised) == 0 || topic.isBelowBaseline() || slices.ContainsFunc(heldKeys, func(key string) bool {
		return amountOf(inForce.limit(key).Value) <= topic.own.Protected.least(key, patienceSeconds)
	})
}
