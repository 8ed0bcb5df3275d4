package readers

import (
	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Where no segment is seen, a bound can be far too early. That is reason enough for a hold, and never for a page.

// IsBounded is true for a reader that is judged from what the admin API tells.
func (r *Reader) IsBounded() bool { return r.Timeline != nil && !r.Timeline.IsExact() }

// hoping returns a forecast that counts only what was measured.
func hoping(f forecast.Forecast) forecast.Forecast {
	if f.IsHopeful = true; f.Bounds != nil && f.Bounds.SizeBytes.IsUnknown() {
		f.Limits.Bytes = -1
	}
	return f
}

// isSizeUnmeasured is true if the reader is near a size limit only for all that is known.
func (t *Topic) isSizeUnmeasured(r *Reader, limits retention.Limits) bool {
	if !r.IsBounded() || r.Position >= r.End {
		return false
	}
	cautious := r.Timeline.Cautious(limits)
	worst := cautious.Margin(r.Position)
	_, mostBytes := r.Behind(true)
	isNear := model.IsNearSizeLimit(mostBytes, limits.Bytes) || (worst.Rule == retention.RuleSize && worst.Seconds <= t.Scene.LeadSeconds(cautious))
	return isNear && !model.IsNearSizeLimit(2*cautious.Bounds.LeastBytesFrom(r.Position), limits.Bytes)
}

// hasOnlyFreshLag is true for a reader whose unread records all came about since the last look, or may have if there
// was none. A deletion in that time hides their size, and the next look will find the reader past them.
func (t *Topic) hasOnlyFreshLag(r *Reader) bool {
	pace, _ := t.paceOf(r)
	if r.Progress.WaitedSeconds(t.Scene.NowMs) >= t.Scene.CycleSeconds(1)/2 && t.Scene.Daemon {
		return false
	}
	return pace == report.PaceKeepingUp || (pace == report.PaceUnknown && t.Bounded[r.Partition.ID].IsFirstLook)
}

// mayBeAtMarker is true if all that the reader has left may be the end of a transaction, which no reader
// is given and many do not commit. One that had caught up and has no member there has more likely missed a record.
func (r *Reader) mayBeAtMarker(p forecast.Progress) bool {
	if !r.IsBounded() || r.Group.Pin != nil || p.Commit == forecast.NoCommit || p.Commit != r.End-1 {
		return false
	}
	cameLater := p.KeptUp && p.WaitingSinceMs > p.MovedMs
	return r.Group.isAssigned || !cameLater
}

// nextTimestampMs is the likely one, where Place has only the least.
func (r *Reader) nextTimestampMs() units.Quantity[int64] {
	if bounded, isBounded := r.Timeline.(*scene.Bounded); isBounded && r.Position < r.End {
		return bounded.LikelyTimestampMs(r.Position)
	}
	return r.Place.NextTimestampMs
}

// bySizeMeasured returns false if a reader's bound on size is alarming, and what was measured is not.
// The time rule may then still put it at risk.
func (t *Topic) bySizeMeasured(o *Outlook) (loss Ending, isKnown bool) {
	if !o.IsBounded() || o.Loss.Rule != retention.RuleSize || o.IsBystander || !t.isSoon(o, o.Loss) {
		return o.Loss, true
	}
	hopeful := hoping(o.Timeline.Likely(o.Loss.limits))
	measured := Ending{Fate: t.lossUnder(hopeful, o), Limit: o.Loss.Limit, limits: hopeful.Limits}
	if measured.Rule == retention.RuleTime {
		measured.Limit = retention.Limit{Value: hopeful.Limits.Ms, Origin: t.Settings.RetentionMs.Origin}
		return measured, t.isSoon(o, measured)
	}
	return o.Loss, t.isSoon(o, measured)
}
