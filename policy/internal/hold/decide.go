package hold

import (
	"cmp"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	// maxRetakes within revertWindow; after that the agents stop fighting whoever reverts the hold.
	maxRetakes   = 3
	revertWindow = time.Hour
)

// cycle is the inputs with the timers as they stand now. Its methods only ask.
type cycle struct {
	*Inputs
	timers Timers
}

// Decide plans at most one write for the topic, and returns the timers for the next cycle.
func Decide(in *Inputs, past Timers) (Decision, Timers) {
	c := cycle{in, past.advance(in)}
	decision := c.decide()
	decision.IsStopped = decision.IsStopped || in.Frozen != nil || in.Foreign != nil
	if write := decision.Write; write != nil {
		write.Mine = (write.Mine || in.Scene.Peers.Writes) && !c.leavesToWriterUnderWay(write)
	}
	return decision, c.timers
}

func (c cycle) decide() Decision {
	// A bar, a shed and a freeze are inputs, not states: they come before all but the unknown.
	switch {
	case c.State == report.HoldUnknown:
	case c.Rule == nil:
		return Decision{Wait: WaitBarred}
	case c.ShedFor != "":
		if fix := c.fixInPlaceOfShed(); fix != nil {
			return Decision{Write: fix, Wait: WaitWanted}
		}
		return Decision{Write: c.shed(), Wait: WaitShedding, IsStopped: true}
	case c.StandsStill:
		return Decision{Wait: WaitFrozen}
	case c.Frozen != nil && c.isHeldKeyForeign():
		return Decision{Write: c.disown(c.Foreign.Key), Wait: WaitFrozen}
	case c.Frozen != nil:
		// The agents' own freeze leaves somebody else's value alone. Their own must still do no harm.
		return Decision{Write: cmp.Or(c.raise(false), c.fixLocal(), c.lower()), Wait: WaitFrozen}
	}

	switch c.State {
	case report.HoldBaseline, report.HoldShed, report.HoldReleasing:
		return c.decideClosed()
	case report.HoldRaising, report.HoldHeld, report.HoldTight:
		return c.decideOpen()
	case report.HoldReverted:
		return c.decideReverted()
	case report.HoldForeign:
		return c.decideForeign()
	case report.HoldUnknown:
	}
	return Decision{Wait: WaitSettings}
}

func (c cycle) decideClosed() Decision {
	switch {
	case c.IsWanted() && c.timers.staysShed(c.Inputs):
		return Decision{Wait: WaitShed, IsStopped: true}
	case c.IsWanted() || c.IsRaised() || len(c.Pins) > 0:
		return c.decideOpen()
	case c.State == report.HoldReleasing:
		return Decision{Write: c.release(WhyUnconfirmedRelease)}
	}
	return c.decideDeclared()
}

func (c cycle) decideOpen() Decision {
	switch {
	case c.IsWanted() && c.hasSpentRetakes() && c.hasDisowned():
		return Decision{Write: c.raise(false), Wait: WaitWanted, IsStopped: true}
	case c.IsWanted():
		return Decision{Write: c.keep(true), Wait: WaitWanted}
	case c.IsRaised():
		return c.decideRelease()
	case c.All.Protected.Evidence.IsComplete():
		return Decision{Write: c.release(WhyUnneeded)}
	}
	return Decision{}
}

func (c cycle) decideReverted() Decision {
	if !c.IsWanted() || c.IsBelowBaseline() {
		return c.decideOpen()
	}
	retake := c.raise(true)
	switch {
	case retake != nil && c.hasSpentRetakes() && c.mayNotShowLastWrite():
		return Decision{Wait: WaitWanted, IsStopped: true}
	case retake != nil && c.hasSpentRetakes():
		return Decision{Write: c.disown(c.Reverted...), Wait: WaitWanted, IsStopped: true}
	case retake == nil || c.mayHaveBeenShed():
		return Decision{Wait: WaitWanted}
	}
	retake.Why, retake.SavesDisk = WhyReverted, false
	retake.Intent.Reverts = append(retake.Intent.Reverts, c.Scene.Now)
	return Decision{Write: retake, Wait: WaitWanted}
}

func (c cycle) decideForeign() Decision {
	if c.Foreign.WasOurs && c.mayNotShowLastWrite() {
		return Decision{Wait: WaitBroker}
	}
	return Decision{Write: &Write{Action: model.Action{Kind: model.ActionFreeze}, Why: WhyForeign}, Wait: WaitForeign}
}

// isHeldKeyForeign is true once it is sure that somebody else has replaced a value of the hold's.
func (c cycle) isHeldKeyForeign() bool {
	return c.Foreign != nil && !c.Foreign.Held.IsUnknown() && !c.Foreign.WasOurs && c.isConfirmed()
}

// decideRelease is for a topic that is raised and that no reader needs held.
func (c cycle) decideRelease() Decision {
	mayGrow := c.IsOpen() && c.State != report.HoldReverted
	clearSeconds, bystanderSeconds := c.secondsToClear(), c.secondsForBystanders()
	hasBystanders := c.All.Bystander != nil || !c.All.Everyone.Evidence.IsComplete()
	switch {
	case !c.All.Protected.Evidence.IsComplete():
		return Decision{Write: c.keep(mayGrow), Wait: WaitEvidence}
	case c.All.Lingers != nil:
		return Decision{Write: c.keep(mayGrow), Wait: WaitLingers}
	case clearSeconds > 0:
		return Decision{Write: c.keep(false), Wait: WaitClear, WaitSeconds: clearSeconds}
	case c.Baseline.LocalAboveTotal() != "":
		return Decision{Write: c.keep(false), Wait: WaitLocalLimit}
	case !hasBystanders || (bystanderSeconds <= 0 && !c.All.Unwarned):
		return Decision{Write: c.release(WhyClear), Wait: WaitDue}
	case c.Intent.BystandersSince.IsZero():
		// Their time starts in the ledger, where it outlasts restarts and changes of writer.
		delay := c.hold(c.Settings, WhyBystanders)
		delay.Intent.BystandersSince = c.Scene.Now
		return Decision{Write: delay, Wait: WaitBystanders, WaitSeconds: bystanderSeconds}
	}
	return Decision{Write: c.keep(false), Wait: WaitBystanders, WaitSeconds: bystanderSeconds}
}

func (c cycle) secondsToClear() float64 {
	if !c.All.IsClear {
		return units.Forever
	}
	return c.All.LeadSeconds - c.timers.clear.Seconds(c.Scene.NowMs)
}

// secondsForBystanders is what is left of the one delay that unprotected readers get.
func (c cycle) secondsForBystanders() float64 {
	since := cmp.Or(c.Intent.BystandersSince, c.Scene.Now)
	return c.WarnBefore().Seconds() - c.Scene.Now.Sub(since).Seconds()
}

// keep takes a hold or brings it to its size. A raise comes first, as it cannot wait.
func (c cycle) keep(mayGrow bool) *Write {
	if resize := cmp.Or(c.raise(mayGrow), c.fixLocal(), c.lower()); resize != nil {
		return resize
	}
	if c.IsOpen() && c.IsWanted() && !c.Intent.BystandersSince.IsZero() && c.State != report.HoldReverted {
		return c.hold(c.Settings, WhyReleaseOff)
	}
	if c.isSettled() && slices.ContainsFunc(c.All.Claims, c.IsNewClaim) {
		return c.hold(c.Settings, WhyNewClaim)
	}
	if c.State == report.HoldRaising && c.hasLanded() && !c.mayShowOldValue() {
		finish := c.hold(c.Settings, WhyUnconfirmedHold)
		finish.Changes = model.ChangesBetween(c.Baseline, c.Settings)
		return finish
	}
	return nil
}

func (c cycle) raise(mayGrow bool) *Write {
	target := c.raised(mayGrow)
	if target == c.Settings {
		return nil
	}
	target = c.withLocalLimits(c.withUnseenRaises(target))
	write := c.hold(target, WhyWanted)
	write.Bound, write.ForPin = c.BoundOf(target), len(c.Pins) > 0
	if mayGrow {
		write.UnseenBrokers = c.Unseen
	}
	if c.IsBelowBaseline() {
		write.Why, write.Mine = WhyBelowBaseline, true
		return write
	}
	write.Mine = c.cannotWaitForWriter()
	write.SavesDisk = c.IsRaised() && c.Room.Disk != ""
	return write
}

// lower is a deletion, so bystanders hear of it first.
func (c cycle) lower() *Write {
	target, isForDisk := c.lowered()
	if target == c.Settings || c.All.Unwarned {
		return nil
	}
	repeated := c.withUnseenRaises(target)
	for _, key := range retention.Keys {
		if *target.Limit(key) == *c.Settings.Limit(key) {
			*target.Limit(key) = *repeated.Limit(key)
		}
	}
	write := c.hold(c.withLocalLimits(target), WhyAboveCeiling)
	write.Kind, write.Deletes = model.ActionTighten, true
	if isForDisk {
		write.Why, write.Intent.Tight, write.SavesDisk = WhyNoRoom, true, true
	}
	return write
}

// shed ends a hold that is still needed. Any agent may do so for a disk that it watches.
func (c cycle) shed() *Write {
	write := c.release(WhyShed)
	write.Intent.ShedAt = c.Scene.Now
	// It waits for no second look: what the readers do cannot make it unnecessary.
	write.Kind, write.Mine, write.Deletes, write.SavesDisk = model.ActionShed, true, false, true
	return write
}

// RecentReverts are the times within the last hour that the hold was taken again.
func (s *Status) RecentReverts() []time.Time {
	return slices.DeleteFunc(slices.Clone(s.Intent.Reverts), func(at time.Time) bool { return s.Scene.Now.Sub(at) > revertWindow })
}

func (s *Status) hasSpentRetakes() bool { return len(s.RecentReverts()) >= maxRetakes }
