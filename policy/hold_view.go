package policy

import (
	"cmp"
	"fmt"
	"slices"
)

var heldKeys = []string{keyRetentionMs, keyRetentionBytes}

// holdView compares a topic's settings with its rule and its latest intent.
type holdView struct {
	// intent has generation 0 if the ledger has none for the topic.
	intent Intent
	// open is true from a hold's intent until its release's.
	open bool
	// rule is nil when nothing may be held. barred then says why, if a rule asks for it.
	rule   *HoldRule
	barred string

	// raised lists the keys whose value is one that we set.
	raised []string
	// reverted is true when a confirmed hold is, in part, back at its baseline.
	reverted bool
	// foreign describes a value that somebody else set during the hold.
	foreign string

	// baseline is the topic without our values, and ceiling with all that the rule allows.
	baseline, ceiling Settings
	// baselineUnsure is true when a release would fall back on a value that is not known.
	baselineUnsure bool
	// stopped is true once the agent has decided to leave the topic alone.
	stopped bool
}

func (e *evaluation) viewHold(topic *topicView) holdView {
	hold := holdView{rule: e.rules.holdRule(topic.name), baseline: topic.Settings}
	if intent, ok := e.Intents[topic.name]; ok && sameTopic(intent.TopicID, topic.ID) {
		hold.intent, hold.open = intent, intent.Kind == ActionHold
	}
	if topic.Problem == "" {
		hold.compareWithIntent(topic)
	}
	if hold.rule == nil && (hold.open || len(hold.raised) > 0) {
		hold.rule = &hold.intent.Rule
	}
	if barred := topic.whyNeverChanged(); barred != "" && hold.rule != nil {
		hold.rule, hold.barred = nil, barred
	}
	hold.ceiling = topic.Settings
	if hold.rule != nil && topic.Problem == "" {
		hold.findCeiling(topic)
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
	case t.Settings.RemoteStorage:
		return "tiered topics are never changed"
	}
	return ""
}

func (h *holdView) compareWithIntent(topic *topicView) {
	for _, held := range h.intent.Settings {
		current := topic.Settings.limit(held.Key)
		switch {
		case current == nil:
		case current.Override && slices.Contains(held.Raised, current.Value):
			h.raised = append(h.raised, held.Key)
			*h.baseline.limit(held.Key) = h.baselineOf(held, topic.Inherited)
		case !h.open:
		case held.Baseline.standsIn(*current):
			h.reverted = h.reverted || !h.intent.ConfirmedAt.IsZero()
		default:
			h.foreign = fmt.Sprintf("%s (the hold set %s; the baseline was %s)", topic.Settings.phrase(held.Key),
				formatSetting(held.Key, held.latest()), formatSetting(held.Key, held.Baseline.Value))
		}
	}
}

// standsIn reports whether the topic is as it was when l was its baseline. An inherited value may have changed since.
func (l Limit) standsIn(current Limit) bool {
	return l.Override == current.Override && (!l.Override || l.Value == current.Value)
}

func (s HeldSetting) latest() int64 { return s.Raised[len(s.Raised)-1] }

// baselineOf resolves an inherited baseline afresh, as the smallest among the replicas' brokers.
func (h *holdView) baselineOf(held HeldSetting, inherited []Settings) Limit {
	if held.Baseline.Override {
		return held.Baseline
	}
	if len(inherited) == 0 {
		h.baselineUnsure = true
		return held.Baseline
	}
	smallest := slices.MinFunc(inherited, func(a, b Settings) int { return compareLimits(a.limit(held.Key).Value, b.limit(held.Key).Value) })
	return *smallest.limit(held.Key)
}

// compareLimits orders by how much is kept, so unlimited comes last.
func compareLimits(a, b int64) int { return cmp.Compare(uint64(max(a, -1)), uint64(max(b, -1))) }

func (h *holdView) findCeiling(topic *topicView) {
	for _, key := range heldKeys {
		target := h.rule.ceilingOf(key)
		if held, ok := h.intent.setting(key); ok && h.open {
			target = max(target, held.latest()) // an edited rule never lowers a hold in force
		}
		current := topic.Settings.limit(key)
		// An override applies on every broker, so it must not be below what any of them inherits.
		lowersAnother := !current.Override && slices.ContainsFunc(topic.Inherited, func(other Settings) bool {
			return compareLimits(other.limit(key).Value, target) > 0
		})
		if target > 0 && compareLimits(target, current.Value) > 0 && !lowersAnother {
			*h.ceiling.limit(key) = Limit{Value: target, Override: true, Origin: originCeiling}
		}
	}
}

const originCeiling = "the hold's ceiling"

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

func (h holdView) protects(group string) bool {
	return h.rule != nil && matchesAny(h.rule.Groups, group)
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
