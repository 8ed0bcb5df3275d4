package hold

import (
	"time"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Inputs are all that a decision on a topic rests on.
type Inputs struct {
	*Status
	// Own is what the readers need on this broker, and All on every agent's together.
	Own, All *Demand
	Pressure
}

// Demand is what a topic's readers need of its settings.
type Demand struct {
	// Wants is why a hold is needed, for Claims. Lingers is why one that is not needed should stay all the same.
	// Bystander is an unprotected reader that depends on the hold. Each is nil if there is none.
	Wants, Lingers, Bystander *Cause
	Claims                    []model.Claim
	// Nearing, BackDated and Unwarned are as in [model.Verdict].
	Nearing, BackDated, Unwarned bool
	// IsClear is true when every replica's latest verdict, of whichever generation, has no need of a hold.
	IsClear     bool
	LeadSeconds float64
	// Margin is the least among this broker's readers that need a hold.
	Margin forecast.Fate
	// Protected is what the readers with a claim need, and Everyone what all do.
	Protected, Everyone Need
	// Excused are the protected groups that have lost their claim.
	Excused []string
}

// Cause is who asks for a hold, and why.
type Cause struct {
	Kind      CauseKind
	Group     string
	Partition int32
	// Fate is what would delete the reader's data, by Limit.
	Fate  forecast.Fate
	Limit retention.Limit
	Pin   model.Pin
	// Quote is what Agent said.
	Agent model.AgentID
	Quote string
}

// CauseKind tells what a [Cause] is.
type CauseKind uint8

// The kinds of [Cause].
const (
	Pinned CauseKind = iota + 1
	ShortMargin
	NearSizeLimit
	MayBeNearSizeLimit
	Backfill
	Skipped
	Dependent
	Reported
)

// Need is how much of a topic some readers still need. Its amounts are as in [model.Need].
type Need struct {
	Evidence       Evidence
	AgeMs, Bytes   int64
	BytesPerSecond float64
	Floors         map[int32]int64
}

// least returns the value of a setting that leaves the readers a margin of seconds.
func (n Need) least(key string, seconds float64) int64 {
	if key == retention.KeyMs {
		return n.AgeMs + int64(1000*seconds)
	}
	return n.Bytes + int64(n.BytesPerSecond*seconds)
}

// IsMetBy reports whether a setting leaves the readers more than the lead that goes with it.
func (n Need) IsMetBy(key string, value int64, actBefore time.Duration) bool {
	keepsSeconds := float64(value) / 1000
	if key == retention.KeyBytes {
		keepsSeconds = float64(value) / max(n.BytesPerSecond, forecast.IdleBytesPerSecond)
	}
	return value < 0 || value > n.least(key, min(actBefore.Seconds(), model.LeadShare*keepsSeconds))
}

// Pressure is what the disks allow a hold.
type Pressure struct {
	// OwnRoom is that of the disks that this agent watches, and Room that of all.
	OwnRoom, Room model.Room
	// Unbounded names one of this agent's disks whose capacity cannot be known.
	Unbounded Unbounded
	// Down is a broker that cannot be asked as the hold is taken. Awaited is one whose room is not in yet.
	Down, Awaited units.Quantity[int64]
	// Unseen are the live ones among those awaited whose disks this look has no estimate of either.
	Unseen []int32
	// ShedFor names a disk that fills unless the hold ends now, or that lacks room for the topic ShedInFavourOf.
	ShedFor, ShedInFavourOf string
	// ComingShed is nil unless a disk is going to end the hold.
	ComingShed *ComingShed
}

// ComingShed is when a hold gives way to a disk, if the inflow stays.
type ComingShed struct {
	Seconds float64
	Disk    string
}

// Unbounded is a broker that tells no capacity, or a disk of this one that does not, or neither.
type Unbounded struct {
	Broker units.Quantity[int64]
	Disk   string
}

// IsInPlay is true for a hold that is taken, wanted or near.
func (in *Inputs) IsInPlay() bool { return in.IsRaised() || in.IsWanted() || in.All.Nearing }

// IsWanted is true while a pin or a reader on any broker needs the hold.
func (in *Inputs) IsWanted() bool { return in.All.Wants != nil }

// IsTimeUncut is true where the next record may be of any age, so that no time limit says how much
// is kept. Only an operator's pin may do that to a topic that has no size limit to bound it.
func (in *Inputs) IsTimeUncut() bool {
	return len(in.Pins) > 0 || (in.All.BackDated && in.Baseline.RetentionBytes.Value >= 0)
}

// LacksCeiling is true when a reader needs a limit raised that its rule does not let rise.
func (in *Inputs) LacksCeiling() bool {
	rule := in.Own.Margin.Rule
	isByLimit := rule == retention.RuleTime || rule == retention.RuleSize
	return isByLimit && in.Ceiling.Limit(rule.Key()).Value == in.Baseline.Limit(rule.Key()).Value
}

// CanDoWith is true if every replica's agent says that no reader needs more than the limits.
func (in *Inputs) CanDoWith(limits retention.Limits) bool {
	need, actBefore := in.All.Everyone, in.Scene.Rules.ActBefore
	isCalm := need.Evidence.IsComplete() && !in.IsWanted() && in.All.Lingers == nil && len(in.Pins) == 0
	return isCalm && need.IsMetBy(retention.KeyMs, limits.Ms, actBefore) && need.IsMetBy(retention.KeyBytes, limits.Bytes, actBefore)
}

// IsWorthAnnouncing is true if another agent may have to act on this one's verdict.
func (in *Inputs) IsWorthAnnouncing() bool {
	waitsToLower := len(in.ToLower) > 0 && in.BarToShortening() == model.NoBar
	hasReplica := len(in.Own.Everyone.Floors) > 0 || len(in.Remote) > 0 || in.Unbounded != Unbounded{}
	return in.Own.Wants != nil || (hasReplica && (in.IsOpen() || in.IsInPlay() || waitsToLower))
}
