package hold

import (
	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

// Timers say since when things have been true of a hold. Only one is stored: what happened while nobody looked is unknown.
type Timers struct {
	// Blocked runs while a hold that nobody wants cannot be released.
	Blocked forecast.Since `json:"blocked_since_ms,omitempty"`
	// clear runs while the readers are clear of the baseline. It runs on
	// through a resizing, or lasting pressure would keep the hold for ever.
	clear forecast.Since
	// wanted runs while a raise for this broker's readers is left to the writer, and reverted while a retake waits.
	wanted, reverted forecast.Since
	// tighten runs while a disk of this agent's waits for the hold to come down from tightenFrom.
	tighten     forecast.Since
	tightenFrom retention.Limits
	// unconfirmed runs while the intent of that generation awaits its confirmation.
	unconfirmed forecast.Since
	generation  int64
	// shedAtMs is the intent's ShedAt at the look at lookedMs. shedSeenMs is the last look
	// before it changed, since by a clock that is ahead another agent's shed looks long past.
	lookedMs, shedAtMs, shedSeenMs int64
}

// advance is the one place where a hold's timers move.
func (t Timers) advance(in *Inputs) Timers {
	nowMs := in.Scene.NowMs
	shedAtMs := in.Intent.ShedAt.UnixMilli()
	if t.lookedMs != 0 && t.shedAtMs != shedAtMs {
		t.shedSeenMs = t.lookedMs
	}
	t.lookedMs, t.shedAtMs = nowMs, shedAtMs

	isFree := in.Frozen == nil && in.Foreign == nil
	t.clear = t.clear.While(isFree && in.IsRaised() && in.All.IsClear, nowMs)

	mayAct := isFree && in.ShedFor == ""
	isUnreleasable := in.Barred != model.NoBar || in.Baseline.LocalAboveTotal() != "" || !in.All.Protected.Evidence.IsComplete()
	t.Blocked = t.Blocked.While(mayAct && in.IsRaised() && !in.IsWanted() && isUnreleasable, nowMs)

	isRaiseDue := mayAct && in.MayChange() && in.IsWanted() && !t.staysShed(in) && in.raised(true) != in.Settings
	t.wanted = t.wanted.While(isRaiseDue && in.Own.Wants != nil, nowMs)
	isRetakeDue := isRaiseDue && in.State == report.HoldReverted && !in.IsBelowBaseline() && !in.hasSpentRetakes()
	t.reverted = t.reverted.While(isRetakeDue, nowMs)

	if t.tightenFrom != in.HeldLimits() {
		t.tighten, t.tightenFrom = 0, in.HeldLimits()
	}
	t.tighten = t.tighten.While(in.OwnRoom.Pressed && in.MayGiveWay() && in.Lowered() != in.Settings, nowMs)

	if t.generation != in.Intent.Generation {
		t.unconfirmed, t.generation = 0, in.Intent.Generation
	}
	t.unconfirmed = t.unconfirmed.While(!in.isConfirmed(), nowMs)
	return t
}

// staysShed is true until the space has returned and the pressure is over. Pressure that comes much later is another matter.
func (t Timers) staysShed(in *Inputs) bool {
	if in.IsOpen() || in.Intent.ShedAt.IsZero() {
		return false
	}
	returnSeconds := in.Scene.PulseSeconds() + in.Settings.DeleteDelaySeconds()
	return in.Scene.SecondsSince(max(t.shedAtMs, t.shedSeenMs)) < returnSeconds || (in.Room.Pressed && in.WasJustShed())
}

// IsTighteningOverdue is true once the writer has had its time to bring the hold down, and has not.
func (t Timers) IsTighteningOverdue(s *Status) bool {
	return t.tightenFrom == s.HeldLimits() && t.tighten.Seconds(s.Scene.NowMs) > s.Scene.FreshSeconds()
}
