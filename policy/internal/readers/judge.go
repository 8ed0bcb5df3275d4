package readers

import (
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Outlook is a reader's state, and what it rests on.
type Outlook struct {
	// Row lacks only its reason.
	Row report.Reader
	// Reader is at the position that incidents count from.
	*Reader
	// IsForecast is false for a reader that is in doubt or lost, or whose margin waits for the inflow to be measured.
	IsForecast bool
	// InForce is its margin under the settings as they are.
	InForce forecast.Fate
	Loss    Ending
}

// Ending is when a reader loses data, and under which limits.
type Ending struct {
	forecast.Fate
	Limit  retention.Limit
	limits retention.Limits
	// IsGivenUp is true when the loss comes because the hold ends.
	IsGivenUp bool
}

// Judge gives each of a group's readers its state. A hold that is not yet taken counts only as the prospect, if there is one.
func (t *Topic) Judge(group *Group, prospect *retention.Settings) []Outlook {
	outlooks := make([]Outlook, len(group.Readers))
	inForce := t.Labelled(t.Settings)
	for index, reader := range group.Readers {
		outlooks[index] = t.judge(reader.owed(), &inForce, prospect)
	}
	return outlooks
}

func (r *Reader) owed() *Reader {
	owed := r.owedPosition()
	if r.Doubt != NoDoubt || owed <= r.Position {
		return r
	}
	since := *r
	since.Position, since.Place = owed, r.Replica.Place(owed)
	if owed >= r.End {
		since.Progress.WaitingSinceMs = 0
	}
	return &since
}

func (t *Topic) judge(r *Reader, inForce, prospect *retention.Settings) Outlook {
	o := Outlook{Reader: r, Row: report.Reader{
		Name: r.Group.Name, TopicPartition: model.TopicPartition{Topic: t.Name, Partition: r.Partition.ID},
		State: report.StateUnknown, Pace: report.PaceUnknown, Protected: r.Group.IsProtected,
	}}
	row := &o.Row
	if r.HasCommit() {
		row.Offset = units.Known(r.Progress.Commit)
	}
	if r.Doubt != NoDoubt {
		return o
	}
	row.UnreadOffsets, row.UnreadBytes = units.Known(max(0, r.End-r.Position)), units.Known(r.Place.UnreadBytes)
	row.CommitExpiresInSeconds = t.commitExpiry(r)
	row.Pace, row.OffsetsPerSecond = t.paceOf(r)
	if r.IsLost {
		row.State, row.Rule = report.StateLost, retention.RuleLogStart
		row.MarginSeconds, row.LossInSeconds = units.Known(0.0), units.Known(0.0)
		return o
	}
	o.InForce = r.Replica.Cautious(inForce.Limits()).Margin(r.Position)
	if !r.Replica.Flow.Measured && inForce.Limits().Bytes > 0 && o.InForce.Seconds > 0 {
		return o
	}
	o.IsForecast, o.Loss = true, t.ending(&o, inForce, prospect)
	row.MarginSeconds, row.Rule = units.TimeUntil(o.InForce.Seconds), o.InForce.Rule
	row.LossInSeconds = units.TimeUntil(o.Loss.Seconds)

	isSoon := o.Loss.Seconds < t.Scene.Rules.WarnBefore.Seconds()
	switch {
	case isSoon && row.Pace == report.PaceUnknown && o.InForce.Seconds > 0 && !r.IsBystander:
		row.LossInSeconds = units.Quantity[float64]{}
	case isSoon || r.IsBystander:
		row.State, row.NeededOffsetsPerSecond = report.StateAtRisk, units.TimeUntil(o.neededPace())
	case (r.NeedsHold || r.Group.Pin != nil) && t.IsRaised():
		row.State = report.StateHeld
	default:
		row.State = report.StateSafe
	}
	return o
}

func (o *Outlook) neededPace() float64 {
	trailingOffsets := 0.0
	if o.Row.Pace == report.PaceBehind {
		trailingOffsets = o.Progress.TrailingOffsets() // as in its loss
	}
	return o.Replica.Likely(o.Loss.limits).NeededPace(o.Position, trailingOffsets)
}

// KeepsUp is true for a consumer that is never more than one of its own commits behind.
func (t *Topic) KeepsUp(r *Reader) bool {
	pace, _ := t.paceOf(r)
	return r.Doubt == NoDoubt && r.Group.Pin == nil && (pace == report.PaceCaughtUp || pace == report.PaceKeepingUp)
}

func (t *Topic) paceOf(r *Reader) (report.Pace, units.Quantity[float64]) {
	pace := r.Progress.Pace(t.Scene.NowMs, t.Scene.Rules.Interval)
	switch neverMoves := t.Scene.Offline || r.Group.Pin != nil; {
	case pace == report.PaceStalled, neverMoves && pace != report.PaceCaughtUp:
		return report.PaceStalled, units.Known(0.0)
	case len(r.Progress.Steps) == 0:
		return pace, units.Quantity[float64]{}
	}
	return pace, units.Known(r.Progress.OffsetsPerSecond())
}

func (t *Topic) ending(o *Outlook, inForce, prospect *retention.Settings) Ending {
	group, now := o.Group, t.Scene.Now
	if group.IsProtected && prospect != nil {
		inForce = prospect
	}
	best := t.endingUnder(inForce, o, 0)
	if !group.IsProtected && group.Pin == nil && t.IsRaised() {
		// Another's hold can end at any time.
		if without := t.endingUnder(&t.Baseline, o, t.pinnedSeconds(o.Reader)); without.Seconds < best.Seconds {
			return without
		}
	}
	if group.Pin != nil && best.Seconds >= group.Pin.Until.Sub(now).Seconds() {
		best.Fate = forecast.NeverGoes // what goes after the pin has ended is no loss
	}
	giveUpSeconds := group.GiveUpSeconds
	for _, pin := range t.Pins {
		giveUpSeconds = max(giveUpSeconds, pin.Until.Sub(now).Seconds()) // a pin keeps the hold for everybody
	}
	if giveUpSeconds < best.Seconds && (o.Row.Pace == report.PaceStalled || o.Row.Pace == report.PaceUnknown) {
		if without := t.endingUnder(&t.Baseline, o, giveUpSeconds); without.Seconds < best.Seconds {
			without.IsGivenUp = true
			return without
		}
	}
	return best
}

// endingUnder is for settings that apply after some seconds.
func (t *Topic) endingUnder(settings *retention.Settings, o *Outlook, afterSeconds float64) Ending {
	limits := settings.Limits()
	loss := t.lossUnder(limits, o)
	loss.Seconds = max(loss.Seconds, afterSeconds)
	return Ending{Fate: loss, Limit: *settings.Limit(loss.Rule.Key()), limits: limits}
}

func (t *Topic) lossUnder(limits retention.Limits, o *Outlook) forecast.Fate {
	likely, interval := o.Replica.Likely(limits), t.Scene.Rules.Interval
	switch o.Row.Pace {
	case report.PaceCaughtUp:
		return forecast.NeverGoes
	case report.PaceKeepingUp:
		// Its next commit should cover all that is waiting, if the data lasts that long.
		dueSeconds := o.Progress.PatienceSeconds(interval)/2 - o.Progress.WaitedSeconds(t.Scene.NowMs)
		if margin := likely.Margin(o.Position); margin.Seconds <= max(dueSeconds, 0) {
			return margin
		}
		return forecast.NeverGoes
	case report.PaceBehind:
		return likely.SlowLoss(o.Position, o.Progress, interval)
	default:
		return likely.Loss(o.Position, 0, o.Row.OffsetsPerSecond.Or(0))
	}
}

func (t *Topic) commitExpiry(r *Reader) units.Quantity[float64] {
	members, isKnown := r.Group.Members.Get()
	switch {
	case !isKnown || t.Scene.OffsetsRetention <= 0 || r.HasVanished || !r.HasCommit():
		return units.Quantity[float64]{}
	case members > 0:
		return units.Never()
	}
	return units.TimeUntil(t.Scene.OffsetsRetention.Seconds() - t.Scene.SecondsSince(r.Group.idleSinceMs))
}

// IsExpiring is true soon before Kafka forgets where a stalled group was: it would restart at auto.offset.reset.
func (t *Topic) IsExpiring(o *Outlook) bool {
	warning := min(t.Scene.Rules.WarnBefore, t.Scene.OffsetsRetention/2)
	return o.Row.Pace == report.PaceStalled && !o.IsOldLoss && o.Row.CommitExpiresInSeconds.Or(units.Forever) < warning.Seconds()
}

// IsGivingUp is true for a group that needs the hold and is about to lose its claim, or has.
func (t *Topic) IsGivingUp(group *Group) bool {
	if !group.IsProtected || group.GiveUpSeconds > min(t.Scene.Rules.WarnBefore, t.Rule.Patience()/2).Seconds() {
		return false
	}
	return slices.ContainsFunc(group.Readers, func(reader *Reader) bool { return reader.NeedsHold })
}
