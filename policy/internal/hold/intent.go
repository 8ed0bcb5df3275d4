package hold

import (
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

const (
	// MaxClaims and maxRaisedValues bound the size of an intent.
	MaxClaims         = 256
	maxRaisedValues   = 8
	shedRememberedFor = time.Hour
)

// hold is the write that holds the topic at the target's values.
func (in *Inputs) hold(target retention.Settings, why Why) *Write {
	intent := in.nextIntent(model.ActionHold)
	opensHold := !in.IsOpen() && !in.IsRaised()
	if opensHold {
		intent.HeldSince = in.Scene.Now
	}
	intent.Claims = WithClaims(in.All.Claims, in.Claims())
	earlier := intent
	intent.Settings, intent.Untouched = nil, nil
	for _, key := range retention.WrittenKeys {
		current, value := in.Settings.Limit(key), target.Limit(key).Value
		if value == current.Value && !in.isOurs(key) {
			if !retention.IsLocalKey(key) {
				intent.Untouched = append(intent.Untouched, model.UntouchedSetting{Key: key, Value: value, Override: current.Override})
			}
			continue
		}
		underWay, _ := earlier.Setting(key)
		raised := append(in.stillOurs(key, underWay.Raised, value), value)
		intent.Settings = append(intent.Settings, model.HeldSetting{Key: key, Baseline: *in.Baseline.Limit(key), Raised: raised})
	}
	action := model.Action{Kind: model.ActionHold, Changes: in.withUnseenLoweringsUndone(model.ChangesBetween(in.Settings, target)), Intent: intent}
	return &Write{Action: action, Why: why, OpensHold: opensHold}
}

// WithClaims adds those of other readers, as far as there is room.
func WithClaims(claims, more []model.Claim) []model.Claim {
	claims = slices.Clip(claims)
	for _, claim := range more {
		isSame := func(known model.Claim) bool { return known.Group == claim.Group && known.Partition == claim.Partition }
		if len(claims) < MaxClaims && !slices.ContainsFunc(claims, isSame) {
			claims = append(claims, claim)
		}
	}
	return claims
}

// disown gives up limits that somebody else has set. Should they then set the hold's very value, that is theirs too.
func (in *Inputs) disown(keys ...string) *Write {
	intent := in.nextIntent(model.ActionHold)
	intent.Settings = slices.Clone(intent.Settings)
	for index, held := range intent.Settings {
		intent.Settings[index].Superseded = held.Superseded || slices.Contains(keys, held.Key)
	}
	return &Write{Action: model.Action{Kind: model.ActionHold, Intent: intent}, Why: WhyDisowned}
}

func (s *Status) hasDisowned() bool {
	return s.IsOpen() && slices.ContainsFunc(s.Intent.Settings, func(held model.HeldSetting) bool {
		return held.Superseded && !retention.IsLocalKey(held.Key)
	})
}

// isOurs is true for a limit, total or local, whose value a hold set.
func (s *Status) isOurs(key string) bool {
	return slices.Contains(s.Raised, key) || slices.Contains(s.Fixed, key)
}

// stillOurs are the values that may be in force until the write of a new one is confirmed.
func (s *Status) stillOurs(key string, underWay []int64, value int64) (values []int64) {
	current, baseline := s.Settings.Limit(key).Value, s.Baseline.Limit(key).Value
	if !s.isConfirmed() {
		values = slices.DeleteFunc(slices.Clone(underWay), func(old int64) bool { return old == value || old == current || old == baseline })
		values = values[max(0, len(values)-maxRaisedValues+2):]
	}
	if s.isOurs(key) && current != value {
		values = append(values, current)
	}
	return values
}

// release ends the topic's pins too: it comes only when none holds the topic any more, or is forced.
func (in *Inputs) release(why Why) *Write {
	action := model.Action{Kind: model.ActionRelease, Intent: in.nextIntent(model.ActionRelease), EndsPins: in.Pins}
	action.Changes = model.ChangesBetween(in.Settings, in.Baseline)
	if in.IsOpen() && !in.isConfirmed() && in.Refusal == "" {
		// The hold's write may have landed unseen, and after the release its values would be nobody's.
		action.Changes = in.withBaselineRewrites(action.Changes)
	}
	action.Deletes = len(action.Changes) > 0
	if why == WhyUnconfirmedRelease {
		action.Changes = in.withBaselineRewrites(action.Changes)
	}
	return &Write{Action: action, Why: why}
}

// nextIntent carries forward all that the topic's latest intent still has to say.
func (in *Inputs) nextIntent(kind model.ActionKind) model.Intent {
	intent := in.Intent
	if intent.Kind == model.ActionDeclare && !in.isConfirmed() {
		intent.Declared = nil // it may never have been written
	}
	intent.Kind, intent.Topic, intent.TopicID = kind, in.Name, in.ID
	intent.Generation++
	intent.Writer, intent.ConfirmedAt, intent.Tight = "", time.Time{}, false
	intent.Reverts = in.RecentReverts()
	if in.Rule != nil {
		intent.Rule = *in.Rule
	}
	if !in.WasJustShed() {
		intent.ShedAt, intent.ShedReason = time.Time{}, ""
	}
	if !in.mayBeRaised() && kind != model.ActionDeclare {
		intent.Settings = nil // or an unconfirmed intent would make old values ours again
	}
	if !in.IsRaised() || in.IsWanted() {
		intent.BystandersSince = time.Time{}
	}
	if kind != model.ActionHold {
		intent.Claims, intent.Untouched = nil, nil
	}
	return intent
}
