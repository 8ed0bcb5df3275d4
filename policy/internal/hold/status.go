// Package hold is the life cycle of a hold. [Classify] names its state, and [Decide] plans its next write.
package hold

import (
	"cmp"
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Status compares a topic's settings with its rule, its pins and its latest intent. It is
// derived afresh every cycle and never stored, so a crash, a late write or a revert needs no repair of its own.
type Status struct {
	*scene.Topic
	State report.HoldState
	// Intent has generation 0 if the ledger has none for the topic.
	Intent model.Intent
	// Rule is nil when nothing may be changed. Barred then says why, if something asks for it.
	Rule   *model.HoldRule
	Barred model.Bar

	// The state sums up the two limits, each of which can be in one of these lists of keys.
	// Raised have a value that a hold set. Reverted are back at the baseline under a confirmed hold.
	// CameBack have a raised value again after its release, which stays, as it may be anybody's.
	Raised, Reverted, CameBack []string
	// Fixed are the local limits that have a value that a hold set.
	Fixed []string
	// Foreign is a value that somebody else set on a held or declared topic.
	Foreign *Foreign

	// Baseline is the topic without a hold, and Ceiling with every raise that is allowed.
	Baseline, Ceiling retention.Settings
	// IsBaselineUnsure is true when a release would fall back on a value that is not known.
	IsBaselineUnsure bool
	// ToRaise and ToLower lead to the declared retention.
	ToRaise, ToLower []model.Change
	// allowed holds the ceilings themselves, 0 where there is none. A hold may be above them.
	allowed retention.Limits
}

// Foreign names a limit that is not as retaind left it.
type Foreign struct {
	Key string
	// Declared is true if the rule declares Expected. Otherwise that is the baseline, and Held what a hold set, if it did.
	Declared bool
	Expected int64
	Held     units.Quantity[int64]
	// WasOurs is true for the value that the hold had before its last change.
	WasOurs bool
}

// Classify finds the state of the topic's hold.
func Classify(topic *scene.Topic) *Status {
	s := &Status{Topic: topic, Rule: topic.TopicRule.Hold, Baseline: topic.Settings, Ceiling: topic.Settings}
	if intent, ok := topic.Scene.Intents[topic.Name]; ok && model.SameTopic(intent.TopicID, topic.ID) {
		s.Intent = intent
	}
	if !s.IsOpen() && s.isConfirmed() && topic.Scene.Now.Sub(s.Intent.ConfirmedAt) > model.ReleaseRememberedFor {
		s.Intent.Settings = nil
	}
	if topic.HasSettings() {
		s.compareWithIntent()
		s.compareLocalWithIntent()
	}
	peerRules := s.peerRules()
	s.Rule = cmp.Or(s.Rule, s.fallbackRule(peerRules))
	if bar := topic.BarToChange(); bar != model.NoBar && s.Rule != nil {
		s.Rule, s.Barred = nil, bar
	}
	if s.MayChange() {
		s.findCeiling(append(peerRules, s.Rule))
		s.compareWithDeclared()
	}
	s.State = s.name()
	return s
}

func (s *Status) name() report.HoldState {
	switch {
	case !s.HasSettings():
		return report.HoldUnknown
	case s.Foreign != nil:
		return report.HoldForeign
	case len(s.Reverted) > 0:
		return report.HoldReverted
	case s.IsOpen() && !s.isConfirmed():
		return report.HoldRaising
	case s.IsOpen() && s.Intent.Tight:
		return report.HoldTight
	case s.IsOpen():
		return report.HoldHeld
	case s.mayBeRaised():
		return report.HoldReleasing
	case s.WasJustShed():
		return report.HoldShed
	}
	return report.HoldBaseline
}

// IsOpen is true from a hold's intent until its release's.
func (s *Status) IsOpen() bool { return s.Intent.Kind == model.ActionHold }

// WasJustShed is true for as long as the ledger and an incident tell of a shed.
func (s *Status) WasJustShed() bool { return s.Scene.Now.Sub(s.Intent.ShedAt) < shedRememberedFor }

// IsRaised is true while a value that a hold set is in force.
func (s *Status) IsRaised() bool { return len(s.Raised) > 0 }

// MayChange is true if something allows writes to the topic, and its settings are known.
func (s *Status) MayChange() bool { return s.Rule != nil && s.HasSettings() }

// Protects reports whether a rule or a pin holds the topic for a group.
func (s *Status) Protects(group string) bool {
	return s.Rule != nil && (model.MatchesAny(s.Rule.Groups, group) || s.Awaits(group))
}

func (s *Status) isConfirmed() bool { return !s.Intent.ConfirmedAt.IsZero() }

// mayBeRaised is true from a hold's intent until its release is confirmed.
func (s *Status) mayBeRaised() bool {
	return s.IsOpen() || (s.Intent.Kind == model.ActionRelease && !s.isConfirmed())
}

// peerRules are those under which other agents ask for a hold. During a rollout they may allow more than ours.
func (s *Status) peerRules() (rules []*model.HoldRule) {
	for _, verdict := range s.FreshVerdicts() {
		if (verdict.AsksForHold() || verdict.Nearing) && verdict.From.Rules != s.Scene.Peers.Fingerprint {
			rules = append(rules, &verdict.Rule)
		}
	}
	return rules
}

// fallbackRule lets a topic be finished, pinned or declared where the config has no hold for it.
func (s *Status) fallbackRule(peerRules []*model.HoldRule) *model.HoldRule {
	switch {
	case s.IsOpen() || (s.Intent.Generation > 0 && !s.isConfirmed()):
		return &s.Intent.Rule
	case len(peerRules) > 0:
		return peerRules[0]
	case len(s.Pins) > 0 || s.TopicRule.Retention != nil || len(s.FreshVerdicts()) > 0:
		return &model.HoldRule{}
	}
	return nil
}

func (s *Status) compareWithIntent() {
	for _, held := range s.Intent.Settings {
		key, current := held.Key, *s.Settings.Limit(held.Key)
		wasOurs, isBaseline := slices.Contains(held.Raised, current.Value), held.Baseline.StandsIn(current)
		switch {
		case retention.IsLocalKey(key):
		case s.isAsDeclared(key) && (wasOurs || !isBaseline):
			// The rule now declares this very value, so it is neither a hold nor a stranger's.
		case s.owns(held, current):
			s.Raised = append(s.Raised, key)
			s.findBaseline(held)
		case !s.IsOpen() && current.Override && wasOurs && !isBaseline:
			s.CameBack = append(s.CameBack, key)
		case !s.IsOpen() || held.Superseded:
		case !isBaseline:
			s.Foreign = &Foreign{Key: key, Expected: held.Baseline.Value, Held: units.Known(held.Latest()), WasOurs: wasOurs && current.Override}
		case s.isConfirmed():
			s.Reverted = append(s.Reverted, key)
		}
	}
	for _, untouched := range s.Intent.Untouched {
		found := retention.Limit{Value: untouched.Value, Override: untouched.Override}
		if !found.StandsIn(*s.Settings.Limit(untouched.Key)) && !s.isAsDeclared(untouched.Key) {
			s.Foreign = &Foreign{Key: untouched.Key, Expected: untouched.Value}
		}
	}
}

// owns reports whether the ledger says that a value is retaind's. Being equal to one that was is not enough.
func (s *Status) owns(held model.HeldSetting, current retention.Limit) bool {
	switch {
	case !current.Override || !s.mayBeRaised():
		return false
	case !s.isConfirmed():
		return slices.Contains(held.Raised, current.Value)
	}
	return !held.Superseded && current.Value == held.Latest()
}

// findBaseline resolves an inherited baseline afresh, as the smallest among the replicas' brokers.
func (s *Status) findBaseline(held model.HeldSetting) {
	baseline := held.Baseline
	switch {
	case baseline.Override:
	case s.KnowsInherited():
		baseline = s.SmallestInherited(held.Key)
	default:
		s.IsBaselineUnsure = true
	}
	// A release must not dip below the declared value on the way. If that
	// is less than some broker's default, it is a lowering, and waits its turn.
	declared, isDeclared := s.declared(held.Key)
	isHigher := isDeclared && retention.Compare(declared.Value, baseline.Value) > 0
	if isHigher && !s.IsBaselineUnsure && !s.Lowers(held.Key, baseline, declared.Value) {
		baseline = declared
	}
	*s.Baseline.Limit(held.Key) = baseline
}

func (s *Status) findCeiling(rules []*model.HoldRule) {
	for _, key := range retention.Keys {
		ceilings := []int64{0}
		for _, rule := range rules {
			ceilings = append(ceilings, rule.CeilingOf(key))
		}
		for _, pin := range s.Pins {
			ceilings = append(ceilings, pin.CeilingOf(key))
		}
		target, current := slices.MaxFunc(ceilings, retention.Compare), *s.Settings.Limit(key)
		if key == retention.KeyMs {
			target = s.Deadline.CapMs(target)
		}
		*s.allowed.Of(key) = target
		if target != 0 && target != current.Value && !s.Lowers(key, current, target) {
			*s.Ceiling.Limit(key) = retention.Limit{Value: target, Override: true, Origin: retention.OriginCeiling}
		}
	}
}

// Labelled returns settings with the raised keys marked as a hold's.
func (s *Status) Labelled(settings retention.Settings) retention.Settings {
	for _, key := range s.Raised {
		settings.Limit(key).Origin = retention.OriginHold
	}
	for _, key := range s.Fixed {
		settings.Limit(key).Origin = retention.OriginFixed
	}
	return settings
}

// HeldLimits are the values in force of the raised keys, and 0 for the others.
func (s *Status) HeldLimits() (limits retention.Limits) {
	for _, key := range s.Raised {
		*limits.Of(key) = s.Settings.Limit(key).Value
	}
	return limits
}

// HeldSeconds is how long the hold has been in force.
func (s *Status) HeldSeconds() float64 {
	if !s.IsRaised() {
		return 0
	}
	return max(0, s.Scene.Now.Sub(s.Intent.HeldSince).Seconds())
}

// Claims are the positions that an open hold was taken for.
func (s *Status) Claims() []model.Claim {
	if !s.IsOpen() {
		return nil
	}
	return s.Intent.Claims
}

// IsNewClaim is true for a group that the ledger would not know of if its commits vanished.
func (s *Status) IsNewClaim(claim model.Claim) bool {
	return len(s.Claims()) < MaxClaims && !slices.ContainsFunc(s.Claims(), func(known model.Claim) bool { return known.Group == claim.Group })
}

func (s *Status) isSettled() bool {
	return s.IsRaised() && (s.State == report.HoldHeld || s.State == report.HoldTight)
}

// ClaimOf returns [forecast.NoCommit] if the hold has no claim for the reader.
func (s *Status) ClaimOf(group string, partition int32) int64 {
	for _, claim := range s.Claims() {
		if claim.Group == group && claim.Partition == partition {
			return claim.Offset
		}
	}
	return forecast.NoCommit
}

// IsBelowBaseline is true once an inherited value has risen above the hold.
func (s *Status) IsBelowBaseline() bool {
	return slices.ContainsFunc(s.Raised, func(key string) bool {
		return s.Lowers(key, *s.Baseline.Limit(key), s.Settings.Limit(key).Value)
	})
}
