package readers

import (
	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

// deadlineMargin is the least time until delete_by takes the reader's next record, whatever holds it.
func (t *Topic) deadlineMargin(r *Reader) forecast.Fate {
	if !t.Expiry.Deletes() {
		return forecast.NeverGoes
	}
	return forecast.Fate{Seconds: t.Expiry.MarginSeconds(r.Partition.ID, r.Position, r.Place.NextTimestampMs), Rule: retention.RuleDeadline}
}

// A future timestamp keeps the time rule from all records behind it. The deadline takes that
// shield by its arrival, and the time rule then takes at once what it would have taken long ago.

// unshielded returns the fate of the reader's next record once its shield goes, and whether only that keeps it now.
// margin is the cautious one under the limits.
func (t *Topic) unshielded(r *Reader, limits retention.Limits, margin forecast.Fate) (fate forecast.Fate, isOverdue bool) {
	if !t.Expiry.Deletes() || r.Position >= r.End {
		return forecast.NeverGoes, false
	}
	timestampMs, isShielded := int64(0), margin.Blocked
	if r.IsBounded() {
		timestampMs, isShielded = t.Expiry.ArrivalBefore(r.Partition.ID, r.Position, r.Place.NextTimestampMs.Or(0))
	} else if isShielded {
		ageMs, _ := r.Behind(false)
		timestampMs = t.Scene.NowMs - ageMs
	}
	if !isShielded {
		return forecast.NeverGoes, false
	}
	cautious := r.Timeline.Cautious(limits)
	fate = cautious.ByTime(timestampMs)
	isOverdue = fate.Seconds <= 0
	fate.Seconds = max(fate.Seconds, t.Expiry.FirstGoesSeconds(r.Partition.ID))
	return fate, isOverdue
}

// unshieldedLoss spares a reader that moves, unless it is overdue and cannot catch up in time.
func (t *Topic) unshieldedLoss(o *Outlook, limits retention.Limits) forecast.Fate {
	if !t.Expiry.Deletes() || o.Row.Pace == report.PaceKeepingUp {
		return forecast.NeverGoes
	}
	fate, isOverdue := t.unshielded(o.Reader, limits, o.Timeline.Cautious(limits).Margin(o.Position))
	isTooSlow := isOverdue && o.Row.OffsetsPerSecond.Or(0)*fate.Seconds < float64(o.End-o.Position)
	if o.Row.Pace == report.PaceStalled || isTooSlow {
		return fate
	}
	return forecast.NeverGoes
}

// withDeadline brings an outlook's margin and loss forward to the deadline's, where those come first.
func (t *Topic) withDeadline(o *Outlook) {
	if !t.Expiry.Deletes() {
		return
	}
	margin := t.deadlineMargin(o.Reader)
	limits := retention.Limits{Ms: t.Expiry.KeptMs, Bytes: -1}
	o.InForce = forecast.Sooner(o.InForce, margin)
	seconds := t.deadlineLossSeconds(o, margin.Seconds, limits)
	isAfterPin := o.Group.Pin != nil && seconds >= o.Group.Pin.Until.Sub(t.Scene.Now).Seconds()
	if loss := (forecast.Fate{Seconds: seconds, Rule: retention.RuleDeadline}); !isAfterPin && forecast.Sooner(o.Loss.Fate, loss) == loss {
		o.Loss = Ending{Fate: loss, Limit: retention.Limit{Value: t.Deadline.DeleteBy.Milliseconds()}, limits: limits}
	}
}

func (t *Topic) deadlineLossSeconds(o *Outlook, marginSeconds float64, limits retention.Limits) float64 {
	pace := o.Row.OffsetsPerSecond.Or(0)
	switch {
	case o.Row.Pace == report.PaceCaughtUp:
		return forecast.NeverGoes.Seconds
	case o.Row.Pace == report.PaceKeepingUp:
		dueSeconds := o.Progress.PatienceSeconds(t.Scene.Rules.Interval)/2 - o.Progress.WaitedSeconds(t.Scene.NowMs)
		if marginSeconds > max(dueSeconds, 0) {
			return forecast.NeverGoes.Seconds
		}
		return marginSeconds
	case pace <= 0:
		return marginSeconds
	}
	// The timestamps show a burst from before the first look, which the arrivals do not.
	byTimestamps := max(marginSeconds, t.lossUnder(o.Timeline.Likely(limits), o).Seconds)
	return min(byTimestamps, t.Expiry.LossSeconds(o.Partition.ID, o.Position, marginSeconds, o.Progress.TrailingOffsets(), pace, o.Timeline.Inflow().Steady.Offsets))
}

func (t *Topic) neededPace(o *Outlook) float64 {
	if o.Loss.Rule != retention.RuleDeadline {
		return o.neededPace()
	}
	return max(o.neededPace(), t.Expiry.NeededPace(o.Partition.ID, o.Position, t.deadlineMargin(o.Reader).Seconds))
}
