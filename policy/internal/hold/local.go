package hold

import (
	"slices"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// On a tiered topic a local limit follows its total by default, and would fill the disk with what a hold keeps.
// So the write that raises the total also fixes the local limit where it was, and the release undoes both.
//
// A local limit costs no reader a record. So somebody else's value freezes nothing: it is the baseline from then on.

// compareLocalWithIntent needs the baselines of the totals.
func (s *Status) compareLocalWithIntent() {
	for _, key := range retention.Keys {
		localKey := retention.LocalKey(key)
		baseline := s.Baseline.Limit(localKey)
		if held, ok := s.Intent.Setting(localKey); ok && s.ownsLocal(held) {
			s.Fixed, *baseline = append(s.Fixed, localKey), held.Baseline
			if !baseline.Override && s.KnowsInherited() {
				*baseline = s.SmallestInherited(localKey)
			}
		}
		// Whoever disables copying during a hold is told by Kafka to set the local limit to the hold's value.
		if slices.Contains(s.Raised, key) && s.Baseline.IsBoundToLocal(key) && baseline.Value != s.Baseline.Limit(key).Value {
			*baseline = followingTotal
		}
	}
}

// ownsLocal allows for a broker that is behind, as an earlier value that passed for somebody else's would stay for good.
func (s *Status) ownsLocal(held model.HeldSetting) bool {
	current := *s.Settings.Limit(held.Key)
	mayBeEarlier := s.IsOpen() && s.mayNotShowLastWrite() && current.Override && slices.Contains(held.Raised, current.Value)
	return s.owns(held, current) || mayBeEarlier
}

var followingTotal = retention.Limit{Value: retention.SameAsTotal, Override: true, Origin: retention.OriginCopyDisabled}

// withLocalLimits returns the target with the local limits that go with its totals.
func (s *Status) withLocalLimits(target retention.Settings) retention.Settings {
	for _, key := range retention.Keys {
		total, local := target.Limit(key).Value, target.Limit(retention.LocalKey(key))
		switch {
		case total == s.Settings.Limit(key).Value && !slices.Contains(s.Raised, key):
		case target.IsBoundToLocal(key) && local.Value != total:
			*local = followingTotal
		case target.IsKafkaTiered():
			// MSK refuses a local limit that equals its total.
			if kept, isDue := s.keptLocally(key); isDue && kept != local.Value && retention.Compare(kept, total) < 0 {
				*local = retention.Limit{Value: kept, Override: true, Origin: retention.OriginFixed}
			}
		}
	}
	return target
}

// keptLocally is the least that any replica's disk keeps without the hold. It is due unless the local limit can stay as it is.
func (s *Status) keptLocally(key string) (least int64, isDue bool) {
	localKey := retention.LocalKey(key)
	isFixed := slices.Contains(s.Fixed, localKey)
	if isFixed && s.IsBaselineUnsure {
		return 0, false
	}
	values := []int64{s.Baseline.Limit(localKey).Value}
	if !s.Baseline.Limit(localKey).Override {
		for _, inherited := range s.Inherited {
			values = append(values, inherited.Limit(localKey).Value)
		}
	}
	isDue = isFixed || slices.Contains(values, retention.SameAsTotal)
	baseline := s.LeastInherited(s.Baseline)
	return slices.MinFunc(append(values, baseline.Limit(key).Value), retention.Compare), isDue
}

// ReachesDisk reports whether raising a limit makes the replicas grow.
func (s *Status) ReachesDisk(key string) bool {
	return !s.Settings.IsKafkaTiered() || (slices.Contains(s.Raised, key) && s.Settings.FollowsTotal(key))
}

// TakesRoom is false for a hold that keeps its data in remote storage alone.
func (s *Status) TakesRoom() bool { return slices.ContainsFunc(retention.Keys, s.ReachesDisk) }

// OnDisk returns what frees a disk that has a baseline, under a hold's limits.
func (s *Status) OnDisk(baseline retention.Settings, held retention.Limits) retention.DiskLimits {
	for _, key := range retention.Keys {
		if !s.ReachesDisk(key) {
			*held.Of(key) = 0
		}
	}
	return retention.DiskLimits(baseline.DiskRetention().OverFiles().AtLeast(held))
}

// fixLocal is for a topic that has become tiered during its hold, has lost a local limit, or inherits another value by now.
func (c cycle) fixLocal() *Write {
	if !c.IsOpen() || !c.IsRaised() || len(c.Reverted) > 0 || c.hasDisowned() {
		return nil
	}
	isDue, wasTaken := c.withLocalLimits(c.Settings) != c.Settings, c.hasLostLocal()
	switch {
	case !isDue && wasTaken:
		return c.hold(c.Settings, WhyDisowned)
	case !isDue || (wasTaken && c.hasSpentRetakes()):
		return nil
	}
	write := c.hold(c.withLocalLimits(c.withUnseenRaises(c.Settings)), WhyLocalLimit)
	if wasTaken {
		write.Intent.Reverts = append(write.Intent.Reverts, c.Scene.Now)
	}
	write.SavesDisk = c.TakesRoom()
	return write
}

// hasLostLocal is true if somebody has removed or replaced a local limit that the hold set.
func (s *Status) hasLostLocal() bool {
	return s.isConfirmed() && slices.ContainsFunc(s.Intent.Written(), func(held model.HeldSetting) bool {
		return retention.IsLocalKey(held.Key) && !slices.Contains(s.Fixed, held.Key)
	})
}

// fixInPlaceOfShed frees as much of the disk as a shed would, and costs no reader a record.
func (c cycle) fixInPlaceOfShed() *Write {
	write := c.fixLocal()
	if write == nil || len(write.Changes) == 0 || !c.CanWrite() {
		return nil
	}
	write.Mine = true
	return write
}
