package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// compareWithDeclared finds what separates a topic from its declared retention, and whether somebody else did that.
func (h *holdView) compareWithDeclared(topic *topicView) {
	for _, key := range heldKeys {
		declared, isDeclared := topic.declared(key)
		current := *topic.Settings.limit(key)
		setting, held := h.intent.setting(key)
		if !isDeclared || declared.standsIn(current) || slices.Contains(h.raised, key) || (held && h.open && !setting.Superseded) {
			continue
		}
		index := slices.IndexFunc(h.intent.Declared, func(written DeclaredSetting) bool { return written.Key == key })
		change := Change{Key: key, From: current, To: declared}
		switch {
		case index >= 0 && !h.intent.ConfirmedAt.IsZero() && (!current.Override || current.Value != h.intent.Declared[index].Value):
			h.foreign = fmt.Sprintf("%s (rules[%d] declares %s)", topic.Settings.phrase(key), topic.ruleIndex, formatSetting(key, declared.Value))
		case topic.lowers(key, current, declared.Value) || (!current.Override && !topic.knowsInherited()):
			h.toLower = append(h.toLower, change)
		default:
			h.toRaise = append(h.toRaise, change)
		}
	}
}

// planDeclared raises at once. Lowering is a deletion, so it waits for every reader and for the window.
func (e *evaluation) planDeclared(topic *topicView) {
	hold := &topic.hold
	if barred := topic.whyNeverShortened(); barred != "" && len(hold.toLower) > 0 {
		hold.waiting = "its declared retention is not applied: " + barred
		return
	}
	action := Action{Kind: ActionDeclare, Changes: hold.toRaise, Reason: fmt.Sprintf("rules[%d] declares the topic's retention", topic.ruleIndex)}
	if len(hold.toLower) > 0 {
		if hold.waiting = e.whyNotLowered(topic); hold.waiting == "" && len(hold.toRaise) == 0 {
			action.Changes, action.Deletes = hold.toLower, true
			action.Reason += ", and no reader loses data by it"
		}
	}

	target := topic.Settings
	for _, change := range action.Changes {
		*target.limit(change.Key) = change.To
	}
	action.Intent = e.nextIntent(topic, ActionDeclare)
	written := action.Intent.Declared
	action.Intent.Declared, action.Intent.Settings = nil, slices.Clone(action.Intent.Settings)
	for _, key := range heldKeys {
		limit := *target.limit(key)
		setting := DeclaredSetting{Key: key, Value: limit.Value}
		if declared, ok := topic.declared(key); ok && (declared.standsIn(limit) || slices.Contains(written, setting)) {
			action.Intent.Declared = append(action.Intent.Declared, setting)
		}
	}
	for index := range action.Intent.Settings {
		// Should an agent report that an old hold's write has landed late, this is what to return to.
		held := &action.Intent.Settings[index]
		held.Baseline = *target.limit(held.Key)
	}
	interrupted := hold.intent.Kind == ActionDeclare && hold.intent.ConfirmedAt.IsZero()
	if len(action.Changes) > 0 || interrupted || !slices.Equal(action.Intent.Declared, written) {
		e.plan(action)
	}
}

func (e *evaluation) whyNotLowered(topic *topicView) string {
	need, window := topic.all.All, topic.rule.Retention.Window
	for _, change := range topic.hold.toLower {
		lowering := "lowering " + change.String() + " waits"
		switch {
		case need.Unknown != "":
			return lowering + ": " + need.Unknown
		case !change.From.Override && !topic.knowsInherited():
			return lowering + ": what the topic inherits is not known from every replica's broker"
		case need.metBy(change.Key, change.To.Value, e.rules.ActBefore):
		case change.Key == keyRetentionMs:
			return fmt.Sprintf("%s for a reader that is %s behind", lowering, units.FormatSeconds(float64(need.AgeMs)/1000))
		default:
			return fmt.Sprintf("%s for a reader that is %s behind", lowering, units.FormatBytes(need.Bytes))
		}
	}
	if !window.isOpen(e.now) {
		return fmt.Sprintf("lowering waits for its window, %s, which opens at %s", window.Schedule, window.Next(e.now).UTC().Format(time.RFC3339))
	}
	return ""
}
