package hold

import (
	"slices"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// declared returns the limit that the topic's rule declares, if it does. That never binds a tiered topic.
func (s *Status) declared(key string) (retention.Limit, bool) {
	value := s.TopicRule.Retention.ValueOf(key, len(s.Partitions))
	return retention.Limit{Value: value, Override: true, Origin: retention.OriginDeclared}, value != 0 && !s.Settings.RemoteStorage
}

func (s *Status) isAsDeclared(key string) bool {
	declared, isDeclared := s.declared(key)
	return isDeclared && declared.StandsIn(*s.Settings.Limit(key))
}

func (s *Status) stands(written model.DeclaredSetting) bool {
	current := s.Settings.Limit(written.Key)
	return current.Override && current.Value == written.Value
}

// compareWithDeclared finds what separates a topic from its declared retention, and whether somebody else did that.
func (s *Status) compareWithDeclared() {
	for _, key := range retention.Keys {
		declared, isDeclared := s.declared(key)
		held, isInIntent := s.Intent.Setting(key)
		isHeld := slices.Contains(s.Raised, key) || (isInIntent && s.IsOpen() && !held.Superseded)
		if !isDeclared || isHeld || s.isAsDeclared(key) {
			continue
		}
		wasChanged := s.isConfirmed() && slices.ContainsFunc(s.Intent.Declared, func(written model.DeclaredSetting) bool {
			return written.Key == key && !s.stands(written)
		})
		change := model.Change{Key: key, From: *s.Settings.Limit(key), To: declared}
		switch {
		case wasChanged:
			s.Foreign = &Foreign{Key: key, Declared: true, Expected: declared.Value}
		case s.Lowers(key, change.From, declared.Value) || s.inheritsUnknown(change):
			s.ToLower = append(s.ToLower, change)
		default:
			s.ToRaise = append(s.ToRaise, change)
		}
	}
}

func (s *Status) inheritsUnknown(change model.Change) bool {
	return !change.From.Override && !s.KnowsInherited()
}

// BarToShortening says why the rule's declared retention may not lower the topic's limits.
func (s *Status) BarToShortening() model.Bar {
	if s.cameUnlimited(retention.KeyMs) && s.cameUnlimited(retention.KeyBytes) {
		return s.BarToCutting(model.BarUnlimited)
	}
	return s.BarToCutting(model.NoBar)
}

// cameUnlimited is false for a limit that the rule itself has lifted, on its way to setting the other.
func (s *Status) cameUnlimited(key string) bool {
	declared, _ := s.declared(key)
	isLifted := declared.Value < 0 && slices.Contains(s.Intent.Declared, model.DeclaredSetting{Key: key, Value: -1})
	return retention.LimitOf(s.MostKeptBy(key, *s.Baseline.Limit(key))) < 0 && !isLifted
}

// decideDeclared raises at once. Lowering is a deletion, so it waits for every reader and for the window.
func (c cycle) decideDeclared() Decision {
	if len(c.ToLower) == 0 {
		return Decision{Write: c.declare(c.ToRaise)}
	}
	if c.BarToShortening() != model.NoBar {
		return Decision{Wait: WaitNeverShortened}
	}
	wait, change := c.waitToLower()
	if wait != NoWait || len(c.ToRaise) > 0 {
		return Decision{Write: c.declare(c.ToRaise), Wait: wait, WaitChange: change}
	}
	write := c.declare(c.ToLower)
	write.Why, write.Deletes = WhyDeclaredLower, true
	return Decision{Write: write}
}

func (c cycle) waitToLower() (Wait, model.Change) {
	for _, change := range c.ToLower {
		switch need := c.All.Everyone; {
		case !need.Evidence.IsComplete():
			return WaitLowerEvidence, change
		case c.inheritsUnknown(change):
			return WaitLowerInherited, change
		case !need.IsMetBy(change.Key, change.To.Value, c.Scene.Rules.ActBefore):
			return WaitLowerReader, change
		}
	}
	if !c.TopicRule.Retention.Window.IsOpen(c.Scene.Now) {
		return WaitWindow, model.Change{}
	}
	return NoWait, model.Change{}
}

// declare returns nil if there are no changes and the ledger is up to date.
func (c cycle) declare(changes []model.Change) *Write {
	target := c.Settings
	for _, change := range changes {
		*target.Limit(change.Key) = change.To
	}
	intent := c.nextIntent(model.ActionDeclare)
	written := intent.Declared
	intent.Declared, intent.Settings = nil, slices.Clone(intent.Settings)
	for _, key := range retention.Keys {
		setting := model.DeclaredSetting{Key: key, Value: target.Limit(key).Value}
		declared, isDeclared := c.declared(key)
		if isDeclared && (declared.StandsIn(*target.Limit(key)) || slices.Contains(written, setting)) {
			intent.Declared = append(intent.Declared, setting)
		}
	}
	for index, held := range intent.Settings {
		// Should an agent report that an old hold's write has landed late, this is what to return to.
		intent.Settings[index].Baseline = *target.Limit(held.Key)
	}
	wasInterrupted := c.Intent.Kind == model.ActionDeclare && !c.isConfirmed()
	if len(changes) == 0 && !wasInterrupted && slices.Equal(intent.Declared, written) {
		return nil
	}
	return &Write{Action: model.Action{Kind: model.ActionDeclare, Changes: changes, Intent: intent}, Why: WhyDeclared}
}
