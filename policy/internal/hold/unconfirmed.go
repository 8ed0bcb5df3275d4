package hold

import (
	"slices"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// Until a write is read back, it may or may not have landed, and the broker that was asked may be behind.

// hasLanded is true if all that the intent raises is in force.
func (s *Status) hasLanded() bool {
	return !slices.ContainsFunc(s.Intent.Written(), func(held model.HeldSetting) bool {
		return !retention.IsLocalKey(held.Key) && !slices.Contains(s.Raised, held.Key)
	})
}

// mayShowOldValue is true while an earlier value of the hold may only mean that the
// broker is behind. Writing that again would undo the latest write, and be read back at once.
func (c cycle) mayShowOldValue() bool {
	isOld := func(held model.HeldSetting) bool { return c.Settings.Limit(held.Key).Value != held.Latest() }
	return slices.ContainsFunc(c.Intent.Written(), isOld) && c.timers.unconfirmed.Seconds(c.Scene.NowMs) < c.Scene.PulseSeconds()
}

// mayNotShowLastWrite is true soon after a confirmation, which a broker that is behind can have given from an earlier write.
func (s *Status) mayNotShowLastWrite() bool {
	return s.Scene.Now.Sub(s.Intent.ConfirmedAt).Abs().Seconds() < s.Scene.PulseSeconds()
}

// withUnseenRaises repeats a raise that may have landed, which the next intent would otherwise disown or undercut.
func (s *Status) withUnseenRaises(target retention.Settings) retention.Settings {
	if !s.IsOpen() || s.isConfirmed() {
		return target
	}
	for _, held := range s.Intent.Written() {
		if retention.IsLocalKey(held.Key) {
			continue // it is worked out afresh from its total
		}
		limit := target.Limit(held.Key)
		if !held.Limit().StandsIn(*limit) && !s.Lowers(held.Key, *limit, held.Latest()) {
			*limit = retention.Limit{Value: held.Latest(), Override: true, Origin: retention.OriginUnseenRaise}
		}
	}
	return target
}

// withUnseenLoweringsUndone also sets a key that is to stay as it shows, if a lowering of it may have landed.
// Once the next intent is confirmed, the lower value would pass for a stranger's.
func (s *Status) withUnseenLoweringsUndone(changes []model.Change) []model.Change {
	if !s.IsOpen() || s.isConfirmed() {
		return changes
	}
	for _, held := range s.Intent.Written() {
		current := *s.Settings.Limit(held.Key)
		if slices.Contains(s.Raised, held.Key) && retention.Compare(held.Latest(), current.Value) < 0 && !changesKey(changes, held.Key) {
			changes = append(changes, model.Change{Key: held.Key, From: held.Limit(), To: current})
		}
	}
	return changes
}

func changesKey(changes []model.Change, key string) bool {
	return slices.ContainsFunc(changes, func(change model.Change) bool { return change.Key == key })
}

// withBaselineRewrites also sets the held keys that already show their baseline.
func (s *Status) withBaselineRewrites(changes []model.Change) []model.Change {
	for _, held := range s.Intent.Settings {
		if current := *s.Settings.Limit(held.Key); held.Baseline.StandsIn(current) && !changesKey(changes, held.Key) {
			changes = append(changes, model.Change{Key: held.Key, From: held.Limit(), To: current})
		}
	}
	return changes
}
