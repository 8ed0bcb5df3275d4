package readers

import (
	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

// The cleaner removes a tombstone delete.retention.ms after it first passes it. A reader
// that has read the key and misses the tombstone keeps a value that was deleted.

// hasNoTombstoneToLose is true for a reader that has read nothing yet, or that the cleaner has not reached.
func (t *Topic) hasNoTombstoneToLose(r *Reader, past forecast.Progress) bool {
	if !t.Settings.Compact || r.Timeline == nil {
		return false
	}
	isStarting := past.RewoundBy(r.Progress.Commit) || (!r.isOfKnownGroup && !t.IsFirstLook())
	isAtAnEnd := r.Position <= r.Partition.StartOffset || r.Position >= r.End
	// Its position would not do: that moves on over what the cleaner removes.
	return isStarting || isAtAnEnd || !r.HasCommit() || r.Progress.Commit >= r.cleanedOffset()
}

// tombstonesSafeMs is the earliest that the clock of a tombstone which the reader needs can have started. It
// stays while the commit does: once the tombstone is gone, the next record is a younger one.
func (t *Topic) tombstonesSafeMs(r *Reader, past forecast.Progress) int64 {
	nowMs := t.Scene.NowMs
	switch {
	case !t.Settings.Compact:
		return past.TombstonesSafeMs
	case t.hasNoTombstoneToLose(r, past):
		return nowMs
	case past.TombstonesSafeMs != 0 && past.Commit == r.Progress.Commit:
		return past.TombstonesSafeMs
	}
	return max(past.TombstonesSafeMs, min(r.nextTimestampMs().Or(nowMs), nowMs))
}

// tombstoneMargin is the least time until a tombstone that the reader has not read can go, if it stops now.
func (t *Topic) tombstoneMargin(r *Reader) forecast.Fate {
	if !t.Settings.Compact || t.Settings.TombstoneMs.Value < 0 || r.Group.Pin != nil {
		return forecast.NeverGoes
	}
	sinceMs := min(r.Progress.TombstonesSafeMs, t.Scene.NowMs)
	seconds := float64(t.Settings.TombstoneMs.Value)/1000 - t.Scene.SecondsSince(sinceMs)
	return forecast.Sooner(forecast.NeverGoes, forecast.Fate{Seconds: max(0, seconds), Rule: retention.RuleCompaction})
}

// tombstoneLoss is the margin, for a reader that will not get past the cleaner within it.
func (t *Topic) tombstoneLoss(o *Outlook) forecast.Fate {
	margin := t.tombstoneMargin(o.Reader)
	cleanedOffsets := float64(o.cleanedOffset() - o.Position)
	switch {
	case o.Row.Pace == report.PaceCaughtUp || o.Row.Pace == report.PaceKeepingUp || o.Position <= o.Partition.StartOffset:
	case o.Row.Pace != report.PaceBehind || cleanedOffsets > margin.Seconds*o.Row.OffsetsPerSecond.Or(0):
		return margin
	}
	return forecast.NeverGoes
}

// cleanedOffset is how far the cleaner has got, or may have.
func (r *Reader) cleanedOffset() int64 {
	if r.Replica == nil {
		return r.End
	}
	return r.Replica.CleanedOffset.Or(0)
}
