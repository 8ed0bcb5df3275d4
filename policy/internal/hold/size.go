package hold

import (
	"math"
	"slices"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// A hold follows its room only past these factors, so that it is rewritten rarely.
const (
	growthBand    = 1.25
	shrinkageBand = 0.9
)

// SlackSeconds is the margin that a hold with no room leaves its readers. It is renewed when the lead is left.
func (in *Inputs) SlackSeconds() float64 {
	return in.All.LeadSeconds + max(in.All.LeadSeconds, in.Scene.PulseSeconds()+in.Scene.FreshSeconds())
}

// NeededLimits are those that the protected readers need if they stand still for some seconds, within the ceiling.
func (in *Inputs) NeededLimits(seconds float64) (limits retention.Limits) {
	for _, key := range retention.Keys {
		*limits.Of(key) = in.enoughFor(in.All.Protected, key, seconds+in.SlackSeconds())
	}
	return limits.AtMost(in.Ceiling.Limits())
}

// enoughFor adds room for a batch to a need, as a quiet topic's is otherwise met by a single byte.
func (s *Status) enoughFor(need Need, key string, seconds float64) int64 {
	amount := need.least(key, seconds) + 1
	if key == retention.KeyBytes {
		amount += min(s.Settings.SegmentBytes, s.quarterOfBaselineBytes())
	}
	return retention.Round(key, amount, math.Ceil)
}

func (s *Status) quarterOfBaselineBytes() int64 {
	return int64(model.LeadShare * float64(max(0, s.Baseline.RetentionBytes.Value)))
}

// needWithBystanders is what a lowering that can wait must leave.
func (in *Inputs) needWithBystanders() Need {
	if in.All.Bystander != nil {
		return in.All.Everyone
	}
	return in.All.Protected
}

// sizing is what decides the value of one of a hold's keys. All are amounts; see [retention.AmountOf].
type sizing struct {
	*Inputs
	key      string
	isRaised bool
	// current is the least in force on any broker, and baseline the most that any keeps without the hold.
	current, baseline  int64
	ceiling, fit, most int64
	// step is the least change that is worth a write when one is needed: what half the lead takes.
	step int64
}

func (in *Inputs) sizingOf(key string) sizing {
	need, inForce := in.All.Protected, in.LeastInherited(in.Settings)
	return sizing{
		Inputs: in, key: key, isRaised: slices.Contains(in.Raised, key),
		current:  retention.AmountOf(inForce.Limit(key).Value),
		baseline: in.MostKeptBy(key, *in.Baseline.Limit(key)),
		ceiling:  retention.AmountOf(in.Ceiling.Limit(key).Value),
		fit:      retention.Round(key, retention.AmountOf(*in.Room.Fit.Of(key)), math.Floor),
		most:     retention.Round(key, retention.AmountOf(*in.Room.Most.Of(key)), math.Floor),
		step:     max(1, need.least(key, in.All.LeadSeconds/2)-need.least(key, 0)),
	}
}

func (z sizing) limitAt(amount int64) retention.Limit {
	limit := retention.Limit{Value: retention.LimitOf(amount), Override: true, Origin: retention.OriginNeed}
	switch amount {
	case z.baseline:
		limit.Origin = retention.OriginRisenDefault
	case z.ceiling:
		limit.Origin = retention.OriginCeiling
	case z.fit:
		limit.Origin = retention.OriginDisk(z.Room.Disk)
	}
	return limit
}

func (z sizing) isUncut() bool { return z.key == retention.KeyMs && z.IsTimeUncut() }

// raised returns the topic's settings with every raise that is due. Without
// mayGrow it only keeps the hold from falling below an inherited value that has risen.
func (in *Inputs) raised(mayGrow bool) retention.Settings {
	target := in.Settings
	for _, key := range retention.Keys {
		size := in.sizingOf(key)
		amount := size.current
		if mayGrow && in.Ceiling.Limit(key).Override {
			amount = size.grown()
		}
		if size.isRaised {
			amount = max(amount, size.baseline)
		}
		if amount > size.current {
			*target.Limit(key) = size.limitAt(amount)
		}
	}
	return target
}

func (z sizing) grown() int64 {
	need := z.All.Protected
	aim := min(z.most, z.enoughFor(need, z.key, z.SlackSeconds()))
	if z.Awaited.IsUnknown() || z.isUncut() {
		aim = max(aim, z.fit)
	}
	isDue := z.current <= need.least(z.key, z.All.LeadSeconds)
	if isDue && aim <= z.baseline && z.baseline < z.most {
		aim = z.baseline + 1 // an override must not undercut any broker's default
	}
	aim = min(aim, z.ceiling)
	isFirstOrLast := !z.isRaised || aim == z.ceiling
	switch {
	case aim <= z.current || (aim <= z.baseline && aim < z.ceiling):
	case isDue && (isFirstOrLast || aim-z.current >= z.step):
		return aim
	case z.wasJustLowered():
	case isFirstOrLast || float64(aim) > growthBand*float64(z.current):
		return aim
	}
	return z.current
}

// wasJustLowered keeps a hold from going up and down with every burst.
func (in *Inputs) wasJustLowered() bool {
	restSeconds := max(in.All.LeadSeconds, in.Scene.PulseSeconds())
	return in.Intent.Tight && (!in.isConfirmed() || in.Scene.Now.Sub(in.Intent.ConfirmedAt).Abs().Seconds() < restSeconds)
}

// MayGiveWay is true for a hold that the agents may tighten or shed. Their own freeze does not stop that.
func (s *Status) MayGiveWay() bool { return s.IsRaised() && s.Rule != nil && !s.StandsStill }

// Lowered returns the topic's settings with the hold brought down to its room, or
// to its ceiling once a pin or a rule with a higher one is gone. No protected reader loses by it.
func (in *Inputs) Lowered() retention.Settings {
	target, _ := in.lowered()
	return target
}

func (in *Inputs) lowered() (target retention.Settings, isForDisk bool) {
	target = in.Settings
	if !in.All.Protected.Evidence.IsComplete() || len(in.Reverted) > 0 {
		return target, false
	}
	for _, key := range in.Raised {
		size := in.sizingOf(key)
		amount, allowed := size.shrunk(), *in.allowed.Of(key)
		isAboveCeiling := size.baseline < allowed && allowed < amount
		if isAboveCeiling && in.IsWanted() && in.needWithBystanders().IsMetBy(key, allowed, in.Scene.Rules.ActBefore) {
			amount, size.ceiling = allowed, allowed
		}
		if in.Settings.IsKafkaTiered() && !in.Settings.FollowsTotal(key) {
			amount = max(amount, retention.AmountOf(in.Settings.Limit(retention.LocalKey(key)).Value)) // or Kafka refuses it
		}
		if amount < size.current {
			*target.Limit(key) = size.limitAt(amount)
			isForDisk = isForDisk || amount != size.ceiling
		}
	}
	return target, isForDisk
}

func (z sizing) shrunk() int64 {
	if z.baseline == math.MaxInt64 || z.isUncut() {
		return z.current
	}
	// A value of its own keeps the hold apart from its baseline.
	least := z.baseline + 1
	if !z.Room.Pressed {
		least = max(least, z.fit) // which only stops the growth, and gives a pressed disk nothing back
	}
	if z.Room.Pressed || z.current > z.most {
		need := z.All.Protected
		enough := min(z.most, z.enoughFor(need, z.key, z.SlackSeconds()))
		bare := z.enoughFor(need, z.key, z.All.LeadSeconds+z.Scene.FreshSeconds())
		if aim := max(least, enough, bare); z.current-aim >= z.step {
			return aim
		}
		return z.current
	}
	enough := z.enoughFor(z.needWithBystanders(), z.key, z.SlackSeconds())
	if z.key == retention.KeyBytes {
		enough += z.quarterOfBaselineBytes()
	}
	if aim := max(least, enough); float64(aim) < shrinkageBand*float64(z.current) {
		return aim
	}
	return z.current
}

// OutgrowsOwnRoom is true if this agent's disks, and not the ceiling, cost the hold's readers data within some seconds.
func (in *Inputs) OutgrowsOwnRoom(seconds float64) bool {
	return in.IsWanted() && in.Frozen == nil && slices.ContainsFunc(in.Raised, func(key string) bool {
		size := in.sizingOf(key)
		reach := max(size.current, retention.AmountOf(*in.OwnRoom.Most.Of(key)))
		return reach < size.ceiling && reach < in.All.Protected.least(key, seconds)
	})
}

// BoundOf says what limits a hold with these settings.
func (in *Inputs) BoundOf(settings retention.Settings) Bound {
	isCut := slices.ContainsFunc(retention.Keys, func(key string) bool {
		return retention.Compare(settings.Limit(key).Value, in.Ceiling.Limit(key).Value) < 0
	})
	switch {
	case isCut && !in.Awaited.IsUnknown():
		return BoundByNeed
	case isCut && in.Room.Disk != "":
		return BoundByDisk
	}
	return BoundByCeiling
}

// Prospect returns the most that the hold can come to keep, as renewals take it
// towards the end of its room. It is nil unless this agent is going to see to that.
func (in *Inputs) Prospect(decision Decision) *retention.Settings {
	if !in.MayChange() || !in.Scene.Enforcing || !in.CanChangeSettings() || decision.IsStopped {
		return nil
	}
	settings := in.Labelled(in.Ceiling)
	for _, key := range retention.Keys {
		size := in.sizingOf(key)
		if in.Room.Pressed {
			size.most = size.fit // a shed may come before any renewal
		}
		if amount := max(size.most, retention.AmountOf(in.Settings.Limit(key).Value)); amount < size.ceiling {
			*settings.Limit(key) = retention.Limit{Value: amount, Override: true, Origin: retention.OriginDisk(in.Room.Disk)}
		}
	}
	return &settings
}
