package hold

import (
	"cmp"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

// What an operator asks for goes ahead on a frozen topic, and takes its settings as it finds them.

// PinByHand returns the write that protects a topic for its pins, and the settings that follow.
func PinByHand(in Inputs) (*Write, retention.Settings) {
	in.Status = new(*in.Status)
	in.Intent.Tight = false // a pin does not wait for a lowering to rest
	target := in.withLocalLimits(in.raised(true))
	write := in.hold(target, WhyWanted)
	write.Bound, write.ForPin = in.BoundOf(target), true
	write.Intent.BystandersSince, write.Intent.Reverts = time.Time{}, nil
	if in.State == report.HoldForeign {
		write.Intent.Declared = nil
	}
	return write, target
}

// ReleaseByHand returns the action that puts a topic back on its baseline and ends its pins, expired ones too.
func ReleaseByHand(s *Status) model.Action {
	action := withoutDemand(s).release(WhyUnneeded).Action
	action.Topic = s.Name
	action.EndsPins = slices.DeleteFunc(slices.Clone(s.Scene.Pins), func(pin model.Pin) bool { return pin.Topic != s.Name })
	if !s.IsOpen() && len(action.Changes) == 0 {
		action.Intent = model.Intent{Topic: s.Name}
	}
	return action
}

// Thaw returns the intent that takes other people's values for the baseline
// and forgets past reverts, or false if there is nothing of the kind.
func Thaw(s *Status) (intent model.Intent, isNeeded bool) {
	in := withoutDemand(s)
	if s.IsOpen() || s.IsRaised() {
		intent = in.hold(s.Settings, WhyForeign).Intent
	} else {
		intent = in.nextIntent(cmp.Or(s.Intent.Kind, model.ActionRelease))
		intent.Settings = nil
	}
	intent.Reverts, intent.Declared = nil, nil
	// Without the agents' rules, a declared value that was changed shows only in the intent.
	isChanged := slices.ContainsFunc(s.Intent.Declared, func(written model.DeclaredSetting) bool {
		return !slices.Contains(s.Raised, written.Key) && !s.stands(written)
	})
	return intent, isChanged || s.Foreign != nil || s.hasDisowned() || len(s.CameBack)+len(s.Reverted)+len(s.Intent.Reverts) > 0
}

func withoutDemand(s *Status) *Inputs { return &Inputs{Status: s, Own: &Demand{}, All: &Demand{}} }
