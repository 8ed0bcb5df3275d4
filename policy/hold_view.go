package policy

import (
	"fmt"
	"slices"
	"time"
)

// ReleaseRememberedFor is how long after a release one of its raised values pages if it comes back.
const ReleaseRememberedFor = 24 * time.Hour

const (
	originCeiling  = "the hold's ceiling"
	originDeclared = "declared by a rule"
)

// holdView compares a topic's settings with its rule, its pins and its latest intent.
type holdView struct {
	// intent has generation 0 if the ledger has none for the topic.
	intent Intent
	// open is true from a hold's intent until its release's.
	open bool
	// rule is nil when nothing may be changed. barred then says why, if something asks for it.
	rule   *HoldRule
	barred string

	// raised lists the keys whose value is one that a hold set.
	raised []string
	// reverted is true when a confirmed hold is, in part, back at its baseline.
	reverted bool
	// foreign describes a value that somebody else set on a held or declared topic.
	foreign string
	// foreignWasOurs is true if that is the value which the hold had before its last change.
	foreignWasOurs bool
	// cameBack describes a raised value that is there again after its release. It stays, as it may be anybody's.
	cameBack string

	// baseline is the topic without a hold, and ceiling with every raise that is allowed.
	baseline, ceiling Settings
	// allowed holds the ceilings themselves, 0 where there is none. A hold may be above them.
	allowed Retention
	// baselineUnsure is true when a release would fall back on a value that is not known.
	baselineUnsure bool
	// toRaise and toLower lead to the declared retention.
	toRaise, toLower []Change

	// The rest is decided during the evaluation.

	// isSized is true if the disks' room is worked out for the hold. awaitsDisk names a disk whose room is not in yet.
	isSized    bool
	awaitsDisk string
	// shedFor is the reason to shed the hold now.
	shedFor string
	// stopped is true when the agents leave the topic alone.
	stopped bool
	// waiting says what a release or a declared setting waits for.
	waiting string
	// protectedSeconds is how long the hold keeps its readers' data, and limitedBy why.
	protectedSeconds float64
	limitedBy        string
}

func (e *evaluation) viewHold(topic *topicView) holdView {
	hold := holdView{rule: topic.rule.Hold, baseline: topic.Settings, ceiling: topic.Settings, protectedSeconds: forever}
	if intent, ok := e.Intents[topic.name]; ok && sameTopic(intent.TopicID, topic.ID) {
		hold.intent, hold.open = intent, intent.Kind == ActionHold
		if !hold.open && !intent.ConfirmedAt.IsZero() && e.now.Sub(intent.ConfirmedAt) > ReleaseRememberedFor {
			hold.intent.Settings = nil
		}
	}
	if topic.Problem == "" {
		hold.compareWithIntent(topic)
	}

	// During a rollout another agent's rule may ask for more than ours.
	var rules []*HoldRule
	for _, verdict := range e.peers.freshVerdicts(topic) {
		if (verdict.Wants != "" || verdict.Nearing) && verdict.from.Rules != e.report.Plan.Announcement.Rules {
			rules = append(rules, &verdict.Rule)
		}
	}
	switch {
	case hold.rule != nil:
	case hold.open || len(hold.raised) > 0 || (hold.intent.Generation > 0 && hold.intent.ConfirmedAt.IsZero()):
		hold.rule = &hold.intent.Rule
	case len(rules) > 0:
		hold.rule = rules[0]
	case len(topic.pins) > 0 || topic.rule.Retention != nil || len(e.peers.freshVerdicts(topic)) > 0:
		hold.rule = &HoldRule{}
	}
	if barred := topic.whyNeverChanged(); barred != "" && hold.rule != nil {
		hold.rule, hold.barred = nil, barred
	}
	if hold.rule != nil && topic.Problem == "" {
		hold.findCeiling(topic, append(rules, hold.rule))
		hold.compareWithDeclared(topic)
	}
	return hold
}

func (t *topicView) whyNeverChanged() string {
	switch {
	case t.Internal:
		return "internal topics are never changed"
	case t.Problem != "":
		return ""
	case !t.Settings.Delete:
		return "topics without cleanup.policy=delete are never changed"
	case t.Settings.IsVendorTiered():
		return "topics that Confluent Server has tiered are never changed (" + t.Settings.TieringEvidence() + ")"
	case t.Settings.RemoteStorage:
		return "tiered topics are never changed"
	}
	return ""
}

// declared returns the limit that the topic's rule declares, if it does.
func (t *topicView) declared(key string) (Limit, bool) {
	value := t.rule.Retention.valueOf(key, len(t.Partitions))
	return Limit{Value: value, Override: true, Origin: originDeclared}, value != 0
}

func (h *holdView) compareWithIntent(topic *topicView) {
	for _, held := range h.intent.Settings {
		current := *topic.Settings.limit(held.Key)
		declared, isDeclared := topic.declared(held.Key)
		switch {
		case isDeclared && declared.standsIn(current) && (slices.Contains(held.Raised, current.Value) || !held.Baseline.standsIn(current)):
			// The rule now declares this very value, so it is neither a hold nor a stranger's.
		case h.owns(held, current):
			h.raised = append(h.raised, held.Key)
			baseline := h.baselineOf(held, topic.Topic)
			// A release must not dip below the declared value on the way. If that
			// is less than some broker's default, it is a lowering, and waits its turn.
			if isDeclared && compareLimits(declared.Value, baseline.Value) > 0 && !h.baselineUnsure && !topic.lowers(held.Key, baseline, declared.Value) {
				baseline = declared
			}
			*h.baseline.limit(held.Key) = baseline
		case !h.open && current.Override && slices.Contains(held.Raised, current.Value) && !held.Baseline.standsIn(current):
			h.cameBack = topic.Settings.phrase(held.Key)
		case !h.open || held.Superseded:
		case held.Baseline.standsIn(current):
			h.reverted = h.reverted || !h.intent.ConfirmedAt.IsZero()
		default:
			h.foreignWasOurs = current.Override && slices.Contains(held.Raised, current.Value)
			h.foreign = fmt.Sprintf("%s (the hold set %s; the baseline was %s)", topic.Settings.phrase(held.Key),
				formatSetting(held.Key, held.latest()), formatSetting(held.Key, held.Baseline.Value))
		}
	}
	for _, untouched := range h.intent.Untouched {
		current := *topic.Settings.limit(untouched.Key)
		declared, isDeclared := topic.declared(untouched.Key)
		if found := (Limit{Value: untouched.Value, Override: untouched.Override}); !found.standsIn(current) && (!isDeclared || !declared.standsIn(current)) {
			h.foreign = fmt.Sprintf("%s (it was %s when the hold was taken)", topic.Settings.phrase(untouched.Key), formatSetting(untouched.Key, untouched.Value))
		}
	}
}

// mayBeRaised is true from a hold's intent until its release is confirmed.
func (h holdView) mayBeRaised() bool {
	return h.open || (h.intent.Kind == ActionRelease && h.intent.ConfirmedAt.IsZero())
}

// owns reports whether the ledger says that a value is retaind's. Being equal to one that was is not enough.
func (h holdView) owns(held HeldSetting, current Limit) bool {
	switch {
	case !current.Override || !h.mayBeRaised():
		return false
	case h.intent.ConfirmedAt.IsZero():
		return slices.Contains(held.Raised, current.Value)
	}
	return !held.Superseded && current.Value == held.latest()
}

func (s HeldSetting) latest() int64 { return s.Raised[len(s.Raised)-1] }

// baselineOf resolves an inherited baseline afresh, as the smallest among the replicas' brokers.
func (h *holdView) baselineOf(held HeldSetting, topic Topic) Limit {
	if held.Baseline.Override {
		return held.Baseline
	}
	if !topic.knowsInherited() {
		h.baselineUnsure = true
		return held.Baseline
	}
	return topic.smallestInherited(held.Key)
}

func (h *holdView) findCeiling(topic *topicView, rules []*HoldRule) {
	for _, key := range heldKeys {
		ceilings := []int64{0}
		for _, rule := range rules {
			ceilings = append(ceilings, rule.ceilingOf(key))
		}
		for _, pin := range topic.pins {
			ceilings = append(ceilings, pin.ceilingOf(key))
		}
		target, current := slices.MaxFunc(ceilings, compareLimits), *topic.Settings.limit(key)
		*h.allowed.of(key) = target
		if target != 0 && target != current.Value && !topic.lowers(key, current, target) {
			*h.ceiling.limit(key) = Limit{Value: target, Override: true, Origin: originCeiling}
		}
	}
}

func (r HoldRule) ceilingOf(key string) int64 {
	if key == keyRetentionBytes {
		return r.MaxPartitionBytes
	}
	return r.MaxTime.Milliseconds()
}

func (i Intent) setting(key string) (HeldSetting, bool) {
	index := slices.IndexFunc(i.Settings, func(held HeldSetting) bool { return held.Key == key })
	if index < 0 {
		return HeldSetting{}, false
	}
	return i.Settings[index], true
}

// inForce returns the topic's settings, with our values named as ours.
func (h holdView) inForce(settings Settings) Settings {
	for _, key := range h.raised {
		settings.limit(key).Origin = "raised by a hold"
	}
	return settings
}

func (h *holdView) limitProtection(seconds float64, by string) {
	if seconds < h.protectedSeconds {
		h.protectedSeconds, h.limitedBy = seconds, by
	}
}

func (h holdView) claims() []Claim {
	if !h.open {
		return nil
	}
	return h.intent.Claims
}

func (h holdView) claimOf(group string, partition int32) int64 {
	for _, claim := range h.claims() {
		if claim.Group == group && claim.Partition == partition {
			return claim.Offset
		}
	}
	return noCommit
}
