package readers

import (
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// imminentSeconds is how near a loss must be for a reader that has broken its rhythm to be an emergency, however short the topic.
const imminentSeconds = 30 * 60

// Outlook is a reader's state, and what it rests on.
type Outlook struct {
	// Row lacks only its reason.
	Row report.Reader
	// Reader is at the position that incidents count from.
	*Reader
	// IsForecast is false for a reader that is in doubt or lost, or whose margin waits for the inflow to be measured.
	IsForecast bool
	// IsSizeUnmeasured is true if its bound by size is alarming, and what was measured is not.
	IsSizeUnmeasured bool
	// MayBeAtMarker is true if all that it has left may be the end of a transaction.
	MayBeAtMarker bool
	// InForce is its margin under the settings as they are.
	InForce forecast.Fate
	Loss    Ending
	// IsUrgent is true for a reader at risk that is in the second half of its warning. IsImminent is true within half an hour of its loss.
	IsUrgent, IsImminent bool
}

// Ending is when a reader loses data, and under which limits.
type Ending struct {
	forecast.Fate
	Limit  retention.Limit
	limits retention.Limits
	// IsGivenUp is true when the loss comes because the hold ends.
	IsGivenUp bool
	// ShedFor names a disk, when it comes because the hold gives way to that.
	ShedFor string
}

// Prospect is what will become of a topic's hold.
type Prospect struct {
	// Settings are those of a hold that is not yet taken in full, or nil.
	Settings *retention.Settings
	Shed     *hold.ComingShed
}

// Judge gives each of a group's readers its state. The result takes the place of spent.
func (t *Topic) Judge(group *Group, prospect Prospect, spent []Outlook) []Outlook {
	outlooks := slices.Grow(spent[:0], len(group.Readers))[:len(group.Readers)]
	here := t.Labelled(t.Settings)
	least := t.LeastInherited(here)
	for index, reader := range group.Readers {
		inForce := &here
		if !reader.Partition.Local {
			inForce = &least
		}
		outlooks[index] = t.judge(reader.owed(), inForce, prospect)
	}
	return outlooks
}

func (r *Reader) owed() *Reader {
	owed := r.owedPosition()
	if r.Doubt != NoDoubt || owed <= r.Position || r.mayBeAtMarker(*r.Progress) {
		return r
	}
	since := r.at(owed)
	if owed >= r.End {
		since.Progress = new(*r.Progress)
		since.Progress.WaitingSinceMs = 0
	}
	return since
}

func (t *Topic) judge(r *Reader, inForce *retention.Settings, prospect Prospect) Outlook {
	o := Outlook{Reader: r, Row: report.Reader{
		Name: r.Group.Name, Kind: r.Group.Kind, TopicPartition: model.TopicPartition{Topic: t.Name, Partition: r.Partition.ID},
		State: report.StateUnknown, Pace: report.PaceUnknown, Protected: r.Group.IsProtected, Dormant: r.Group.IsDormant,
		Exact: r.Partition.Local && !r.IsBounded(),
	}}
	row := &o.Row
	if r.HasCommit() {
		row.Offset = units.Known(r.Progress.Commit)
	}
	if r.Doubt != NoDoubt {
		return o
	}
	row.UnreadOffsets, row.UnreadBytes = units.Known(max(0, r.End-r.Position)), units.Known(r.Place.UnreadBytes)
	if r.Position < r.End && (r.Timeline.SizeBytes().IsUnknown() || (r.IsBounded() && t.Settings.MayHaveRemoteData())) {
		row.UnreadBytes = units.Quantity[int64]{}
	}
	row.UnreadAgeSeconds = t.unreadAge(r)
	row.CommitExpiresInSeconds = t.commitExpiry(r)
	row.Pace, row.OffsetsPerSecond = t.paceOf(r)
	if r.IsLost {
		row.State, row.Rule = report.StateLost, retention.RuleLogStart
		row.MarginSeconds, row.LossInSeconds = units.Known(0.0), units.Known(0.0)
		return o
	}
	o.InForce = r.Timeline.Cautious(inForce.Limits()).Margin(r.Position)
	if !r.Timeline.Inflow().Measured && inForce.Limits().Bytes > 0 && o.InForce.Seconds > 0 {
		return o
	}
	unshielded, _ := t.unshielded(r, inForce.Limits(), o.InForce)
	o.InForce = forecast.Sooner(forecast.Sooner(o.InForce, unshielded), t.tombstoneMargin(r))
	o.IsForecast, o.Loss = true, t.ending(&o, inForce, prospect)
	if tombstones := t.tombstoneLoss(&o); tombstones.Seconds < o.Loss.Seconds {
		o.Loss = Ending{Fate: tombstones, Limit: t.Settings.TombstoneMs, limits: o.Loss.limits}
	}
	t.withDeadline(&o)
	row.MarginSeconds, row.Rule = units.TimeUntil(o.InForce.Seconds), o.InForce.Rule

	loss, isKnown := t.bySizeMeasured(&o)
	o.IsSizeUnmeasured = !isKnown || (row.Pace == report.PaceKeepingUp && !t.isSoon(&o, loss) && t.isSizeUnmeasured(r, inForce.Limits()))
	if o.IsSizeUnmeasured {
		row.MarginSeconds, row.LossInSeconds = units.Quantity[float64]{}, units.Quantity[float64]{}
		if row.Pace == report.PaceKeepingUp && t.hasOnlyFreshLag(r) {
			row.State, row.LossInSeconds = report.StateSafe, units.Never()
		}
		return o
	}
	o.Loss, row.LossInSeconds = loss, units.TimeUntil(loss.Seconds)
	isSoon := t.isSoon(&o, loss)
	o.IsImminent = loss.Seconds < imminentSeconds
	o.IsUrgent = loss.Seconds < t.warnSeconds(r, loss)/2 || o.breaksRhythmNear(loss)
	o.MayBeAtMarker = r.Position < r.End && r.mayBeAtMarker(*r.Progress)
	switch {
	case o.MayBeAtMarker && isSoon:
		row.MarginSeconds, row.LossInSeconds = units.Quantity[float64]{}, units.Quantity[float64]{}
	case isSoon && row.Pace == report.PaceUnknown && o.InForce.Seconds > 0 && !r.IsBystander:
		row.LossInSeconds = units.Quantity[float64]{}
	case isSoon || r.IsBystander:
		row.State, row.NeededOffsetsPerSecond = report.StateAtRisk, units.TimeUntil(t.neededPace(&o))
	case (r.NeedsHold || r.Group.Pin != nil) && t.IsRaised():
		row.State = report.StateHeld
	default:
		row.State = report.StateSafe
	}
	return o
}

func (t *Topic) isSoon(o *Outlook, loss Ending) bool {
	return loss.Seconds < t.warnSeconds(o.Reader, loss) || o.breaksRhythmNear(loss)
}

func (o *Outlook) breaksRhythmNear(loss Ending) bool {
	return loss.Seconds < imminentSeconds && o.Row.Pace == report.PaceStalled && o.Progress.HasRhythm()
}

// warnSeconds is how near a loss must be for the reader to be at risk. On a short topic every pause would be within warn_before.
func (t *Topic) warnSeconds(r *Reader, loss Ending) float64 {
	if t.TopicRule.WarnBefore > 0 || loss.ShedFor != "" || loss.Seconds >= t.WarnBefore().Seconds() {
		return t.WarnBefore().Seconds()
	}
	keepsSeconds := r.Timeline.Likely(loss.limits).Keeps().Seconds
	if loss.Rule == retention.RuleCompaction {
		keepsSeconds = float64(loss.Limit.Value) / 1000
	}
	return min(t.WarnBefore().Seconds(), max(keepsSeconds/2, t.Scene.FreshSeconds()))
}

// isNearLoss is true for a reader that would be at risk if it stood still.
func (t *Topic) isNearLoss(r *Reader) bool {
	if r.Doubt != NoDoubt || r.Position >= r.End {
		return r.IsLost
	}
	limits := t.Baseline.Limits()
	margin := forecast.Sooner(hoping(r.Timeline.Cautious(limits)).Margin(r.Position), t.tombstoneMargin(r))
	if due := t.deadlineMargin(r); due.Seconds < margin.Seconds {
		margin, limits = due, retention.Limits{Ms: t.Expiry.KeptMs, Bytes: -1}
	}
	return r.IsLost || margin.Seconds < t.warnSeconds(r, Ending{Fate: margin, Limit: t.Settings.TombstoneMs, limits: limits})
}

func (t *Topic) unreadAge(r *Reader) units.Quantity[float64] {
	timestampMs, isDated := r.nextTimestampMs().Get()
	switch {
	case r.Position >= r.End:
		return units.Known(0.0)
	case !isDated || timestampMs < 0:
		return units.Quantity[float64]{}
	}
	return units.TimeUntil(t.Scene.SecondsSince(timestampMs))
}

func (t *Topic) isStalled(r *Reader) bool {
	pace, _ := t.paceOf(r)
	return pace == report.PaceStalled
}

func (o *Outlook) neededPace() float64 {
	if o.Loss.Rule == retention.RuleCompaction {
		return float64(max(o.cleanedOffset()-o.Position, 1)) / o.Loss.Seconds
	}
	if o.Loss.ShedFor != "" {
		return o.Timeline.Inflow().Steady.Offsets + float64(o.End-o.Position)/o.Loss.Seconds
	}
	trailingOffsets := 0.0
	if o.Row.Pace == report.PaceBehind {
		trailingOffsets = o.Progress.TrailingOffsets() // as in its loss
	}
	return o.Timeline.Likely(o.Loss.limits).NeededPace(o.Position, trailingOffsets)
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

func (t *Topic) ending(o *Outlook, inForce *retention.Settings, prospect Prospect) Ending {
	group, now := o.Group, t.Scene.Now
	if group.IsProtected && prospect.Settings != nil {
		inForce = prospect.Settings
	}
	best := t.endingUnder(inForce, o, 0)
	if shed := prospect.Shed; shed != nil && !o.catchesUpWithin(shed.Seconds) {
		if without := t.endingUnder(&t.Baseline, o, shed.Seconds); without.Seconds < best.Seconds {
			without.ShedFor = shed.Disk
			best = without
		}
	}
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

func (o *Outlook) catchesUpWithin(seconds float64) bool {
	gain := o.Row.OffsetsPerSecond.Or(0) - o.Timeline.Inflow().Steady.Offsets
	return gain*seconds >= float64(o.End-o.Position)
}

// endingUnder is for settings that apply after some seconds.
func (t *Topic) endingUnder(settings *retention.Settings, o *Outlook, afterSeconds float64) Ending {
	limits := settings.Limits()
	loss := forecast.Sooner(t.lossUnder(o.Timeline.Likely(limits), o), t.unshieldedLoss(o, limits))
	loss.Seconds = max(loss.Seconds, afterSeconds)
	return Ending{Fate: loss, Limit: *settings.Limit(loss.Rule.Key()), limits: limits}
}

func (t *Topic) lossUnder(likely forecast.Forecast, o *Outlook) forecast.Fate {
	interval := t.Scene.Rules.Interval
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
		return likely.SlowLoss(o.Position, *o.Progress, interval)
	default:
		return likely.Loss(o.Position, 0, o.Row.OffsetsPerSecond.Or(0))
	}
}

// IsGivingUp is true for a group that needs the hold and is about to lose its claim, or has.
func (t *Topic) IsGivingUp(group *Group) bool {
	if !group.IsProtected || group.GiveUpSeconds > min(t.WarnBefore(), t.Rule.Patience()/2).Seconds() {
		return false
	}
	return slices.ContainsFunc(group.Readers, func(reader *Reader) bool { return reader.NeedsHold })
}
