package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/units"
)

const (
	// maxRetakes within revertWindow; after that the agents stop fighting whoever reverts the hold.
	maxRetakes   = 3
	revertWindow = time.Hour
	// writerPatience is how many intervals an agent leaves a raise to the writer.
	writerPatience = 2
)

// decide plans at most one write for the topic, from its settings as they are.
// So a crash, a late write or a revert is repaired by the next cycle.
func (e *evaluation) decide(topic *topicView) {
	earlier := len(e.report.Plan.Actions)
	hold, need := &topic.hold, topic.all
	hold.stopped = topic.frozen != nil || hold.foreign != ""
	e.dateShed(topic)
	secondsToRelease := e.secondsToRelease(topic)
	switch {
	case topic.Problem != "":
		hold.waiting = "its settings are not known: " + topic.Problem
	case hold.rule == nil:
		hold.waiting = hold.barred
	case hold.shedFor != "":
		hold.stopped, hold.waiting = true, "it is being shed"
		e.planShed(topic)
	case topic.frozen != nil:
		hold.waiting = "frozen by " + units.Text(topic.frozen.Who)
		if !topic.standsStill {
			// The agents' own freeze leaves somebody else's value alone. Their own must still do no harm.
			e.planResize(topic, false)
		}
	case hold.foreignWasOurs && e.now.Sub(hold.intent.ConfirmedAt).Abs().Seconds() < e.pulseSeconds():
		hold.waiting = "this broker may not have its latest change yet"
	case hold.foreign != "":
		hold.waiting = "somebody else changed the topic"
		e.plan(Action{Kind: ActionFreeze, Topic: topic.name, Reason: "somebody set " + hold.foreign})
	case need.Wants != "" && e.staysShed(topic):
		hold.stopped, hold.waiting = true, "it was shed"
	case need.Wants != "":
		hold.waiting = need.Wants
		e.planHold(topic, true)
	case len(hold.raised) == 0:
		e.planOnBaseline(topic)
	default:
		e.planRelease(topic, secondsToRelease)
	}
	e.leaveWriteUnderWay(topic, e.report.Plan.Actions[earlier:])
	e.pageForHold(topic)
}

// planHold takes or keeps the hold.
func (e *evaluation) planHold(topic *topicView, mayGrow bool) {
	hold := topic.hold
	switch {
	case e.planResize(topic, mayGrow):
	case hold.open && topic.all.Wants != "" && !hold.intent.BystandersSince.IsZero() && !hold.reverted:
		reason := "the release is off, as " + topic.all.Wants
		e.plan(Action{Kind: ActionHold, Reason: reason, Intent: e.holdIntent(topic, topic.Settings, "")})
	default:
		e.planConfirmation(topic)
	}
}

// planResize brings the hold to its size, and reports whether that takes a write. A raise comes first, as it cannot wait.
func (e *evaluation) planResize(topic *topicView, mayGrow bool) bool {
	hold := &topic.hold
	target := e.raisedSettings(topic, mayGrow)
	if len(changesBetween(topic.Settings, target)) == 0 {
		return e.planLowering(topic)
	}
	target = topic.withUnseenRaises(target)
	changes := changesBetween(topic.Settings, target)
	action := Action{Kind: ActionHold, Changes: changes, ForPin: len(topic.pins) > 0, Mine: e.cannotWaitForWriter(topic)}
	action.Reason = cmp.Or(topic.all.Wants, hold.intent.Reason)
	action.Intent = e.holdIntent(topic, target, action.Reason)
	switch {
	case topic.isBelowBaseline():
		action.Reason, action.Mine = "the topic would now inherit more than its hold keeps", true
	case hold.reverted:
		hold.stopped = len(action.Intent.Reverts) >= maxRetakes
		if hold.stopped || e.mayHaveBeenShed(topic) {
			return true
		}
		action.Intent.Reverts = append(action.Intent.Reverts, e.now)
		action.Reason = "somebody reverted the hold, and " + action.Reason
	default:
		action.SavesDisk = len(hold.raised) > 0 && topic.all.Room.Disk != ""
	}
	action.SizedBy = topic.whatSizesHold(target)
	e.plan(action)
	return true
}

// withUnseenRaises repeats an unconfirmed raise that may have landed, which the next intent would otherwise disown.
func (t *topicView) withUnseenRaises(target Settings) Settings {
	if !t.hold.open || !t.hold.intent.ConfirmedAt.IsZero() {
		return target
	}
	for _, held := range t.hold.intent.Settings {
		if limit := target.limit(held.Key); !held.Superseded && held.Baseline.standsIn(*limit) && !t.lowers(held.Key, *limit, held.latest()) {
			*limit = Limit{Value: held.latest(), Override: true, Origin: "what the hold was to be"}
		}
	}
	return target
}

func (t *topicView) isBelowBaseline() bool {
	return slices.ContainsFunc(t.hold.raised, func(key string) bool {
		return t.lowers(key, *t.hold.baseline.limit(key), t.Settings.limit(key).Value)
	})
}

// cannotWaitForWriter lets any agent raise for its own readers. Having one
// writer only avoids contention; the ledger is what keeps writes apart.
func (e *evaluation) cannotWaitForWriter(topic *topicView) bool {
	if topic.own.Wants == "" {
		return false
	}
	topic.next.wantedSinceMs = cmp.Or(topic.past.wantedSinceMs, e.nowMs)
	patienceSeconds := writerPatience * e.rules.Interval.Seconds()
	return secondsBetween(topic.next.wantedSinceMs, e.nowMs) >= patienceSeconds || e.isUrgent(topic)
}

// mayHaveBeenShed waits, for at most the lead, until each replica's agent has
// reported since the hold vanished: one cut off from the ledger may have shed it.
func (e *evaluation) mayHaveBeenShed(topic *topicView) bool {
	topic.next.revertedSinceMs = cmp.Or(topic.past.revertedSinceMs, e.nowMs)
	if secondsBetween(topic.next.revertedSinceMs, e.nowMs) >= max(topic.all.LeadSeconds, e.pulseSeconds()) {
		return false
	}
	return slices.ContainsFunc(e.peers.verdicts[topic.name], func(verdict peerVerdict) bool {
		return verdict.Raised && verdict.Generation == topic.hold.intent.Generation && len(verdict.All.Floors) > 0 && !verdict.from.Stopped
	})
}

// planConfirmation finishes a hold whose write landed but was never read back.
func (e *evaluation) planConfirmation(topic *topicView) {
	hold := topic.hold
	if hold.open && hold.intent.ConfirmedAt.IsZero() && !e.mayShowOldValue(topic) && !slices.ContainsFunc(hold.intent.Settings, func(held HeldSetting) bool {
		return !held.Superseded && !slices.Contains(hold.raised, held.Key)
	}) {
		e.plan(Action{
			Kind: ActionHold, Reason: "finishing an interrupted hold: " + hold.intent.Reason,
			Changes: changesBetween(hold.baseline, topic.Settings), Intent: e.holdIntent(topic, topic.Settings, ""),
		})
	}
}

// secondsToRelease counts down while the readers are clear of the baseline. The
// count runs on through a resizing, or lasting pressure would keep the hold for ever.
func (e *evaluation) secondsToRelease(topic *topicView) float64 {
	need := topic.all
	if len(topic.hold.raised) == 0 || topic.hold.stopped || !need.clear {
		return forever
	}
	topic.next.clearSinceMs = min(cmp.Or(topic.past.clearSinceMs, e.nowMs), e.nowMs)
	return need.LeadSeconds - secondsBetween(topic.next.clearSinceMs, e.nowMs)
}

// planRelease is for a topic that is raised and that no reader needs held.
func (e *evaluation) planRelease(topic *topicView, secondsLeft float64) {
	hold, need := &topic.hold, topic.all
	hold.waiting = cmp.Or(need.Protected.Unknown, need.Lingers)
	mayGrow := hold.waiting != "" && hold.open && !hold.reverted
	if hold.waiting == "" && secondsLeft > 0 {
		hold.waiting = "its readers are clear of the baseline; the release comes " + inWords(secondsLeft) + " if they stay so"
	}
	if hold.waiting == "" {
		hold.waiting = e.whyBystandersDelay(topic)
		if hold.waiting != "" && hold.intent.BystandersSince.IsZero() {
			e.planDelay(topic)
			return
		}
	}
	if hold.waiting != "" {
		e.planHold(topic, mayGrow)
		return
	}
	reason := fmt.Sprintf("every protected reader has been clear of the baseline for %s", units.FormatSeconds(need.LeadSeconds))
	for _, group := range need.Excused {
		reason += fmt.Sprintf(", except %s, which made no progress for give_up_after=%s", units.Text(group), units.ExactDuration(hold.rule.Patience()))
	}
	hold.waiting = "the release is due"
	e.plan(e.releaseAction(topic, reason))
}

// releaseAction ends the topic's pins too: a release comes only when none holds it any more, or is forced.
func (e *evaluation) releaseAction(topic *topicView, reason string) Action {
	intent := e.nextIntent(topic, ActionRelease)
	changes := changesBetween(topic.Settings, topic.hold.baseline)
	if topic.hold.open && topic.hold.intent.ConfirmedAt.IsZero() && topic.Refusal == "" {
		// The hold's write may have landed unseen, and after the release its values would be nobody's.
		changes = append(changes, topic.baselineRewrites()...)
	}
	return Action{Kind: ActionRelease, Reason: reason, Changes: changes, Intent: intent, EndsPins: topic.pins, Deletes: len(changes) > 0}
}

// baselineRewrites set the held keys that already show their baseline, as the broker that was asked may be behind.
func (t *topicView) baselineRewrites() (changes []Change) {
	for _, held := range t.hold.intent.Settings {
		if current := *t.Settings.limit(held.Key); held.Baseline.standsIn(current) {
			changes = append(changes, Change{Key: held.Key, From: Limit{Value: held.latest(), Override: true}, To: current})
		}
	}
	return changes
}

// planOnBaseline brings the ledger up to date for a topic that is not raised, and then sees to its declared retention.
func (e *evaluation) planOnBaseline(topic *topicView) {
	hold := topic.hold
	switch {
	case hold.open || len(topic.pins) > 0:
		if topic.all.Protected.Unknown == "" {
			e.plan(e.releaseAction(topic, "the topic is on its baseline, and no reader needs a hold any more"))
		}
	case hold.intent.Kind == ActionRelease && hold.intent.ConfirmedAt.IsZero():
		action := e.releaseAction(topic, "finishing an interrupted release")
		action.Changes = append(action.Changes, topic.baselineRewrites()...)
		e.plan(action)
	default:
		e.planDeclared(topic)
	}
}

// plan leaves an action to the writer unless it is already marked as this agent's own.
func (e *evaluation) plan(action Action) {
	action.Mine = action.Mine || e.peers.writes
	e.report.Plan.Actions = append(e.report.Plan.Actions, action.complete())
}

func (a Action) complete() Action {
	a.Topic = cmp.Or(a.Topic, a.Intent.Topic)
	a.Reason += prefixed("; ", a.SizedBy)
	if a.Changes == nil {
		a.Changes = []Change{}
	}
	return a
}

// urgency puts first what cannot wait, and the harmless steps against disk pressure before the others.
func (k ActionKind) urgency() int {
	return slices.Index([]ActionKind{ActionFreeze, ActionHold, ActionReclaim, ActionTighten, ActionShed, ActionRelease, ActionDeclare, ActionUnpin}, k)
}

func changesBetween(from, to Settings) []Change {
	var changes []Change
	for _, key := range heldKeys {
		if before, after := *from.limit(key), *to.limit(key); before.Value != after.Value || before.Override != after.Override {
			changes = append(changes, Change{Key: key, From: before, To: after})
		}
	}
	return changes
}
