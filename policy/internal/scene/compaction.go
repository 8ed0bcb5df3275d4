package scene

import (
	"math"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// slowCleanerBytesPerSecond is far below what a cleaner manages, so that a busy one is not taken for a dead one.
const slowCleanerBytesPerSecond = 10 << 20

// compaction is a compacted replica as the cleaner sees it. It needs no memory
// of earlier looks: the files' times tell how long the cleaner has had.
type compaction struct {
	*Replica
	// firstDirty is the index of the first segment that is not compacted.
	firstDirty int
	ratio      float64
}

// barrier keeps the cleaner from a segment and all later ones.
type barrier struct {
	Stuck
	segment int
}

// stoppedCompaction returns the segments that the cleaner should have compacted by now, if any.
// compactedBytes is all that it may have to read before it gets to this replica.
func (r *Replica) stoppedCompaction(compactedBytes int64) Stuck {
	settings, cleaner := &r.Owner.Settings, r.Owner.Scene.Cleaner
	isRecorded := !r.Dir.CleanedAtMs.IsUnknown() || cleaner.SwitchedOffBy != ""
	if !settings.Compact || r.Future || !isRecorded || settings.VendorTiering == retention.VendorTieringEnabled {
		return Stuck{}
	}
	c := compaction{Replica: r, firstDirty: r.SegmentOf(max(r.CleanedOffset.Or(0), r.Log.StartOffset)), ratio: settings.MinCleanableRatio}
	if c.ratio >= 1 {
		c.ratio = retention.DefaultCleanableRatio
	}
	sinceMs := c.lastRanMs() - 3*cleaner.Backoff.Milliseconds()
	end := c.cleanableEnd(sinceMs)
	if !c.isDue(end) {
		return Stuck{}
	}
	dirty, isSureOfSettings := r.Segments[c.firstDirty:end], !r.Owner.Assumed || r.Owner.Internal
	for _, barrier := range c.barriers(cleaner) {
		// A transaction stops the cleaner whatever the topic's settings are.
		if (isSureOfSettings || barrier.Obstacle == OpenTransaction) && !c.isDue(min(end, barrier.segment)) {
			return Stuck{barrier.Obstacle, dirty, barrier.Seconds}
		}
	}

	// With nothing in its way, the cleaner may only be busy.
	sinceMs -= stuckGrace.Milliseconds() + 1000*compactedBytes/slowCleanerBytesPerSecond
	switch cleanedAtMs := r.Dir.CleanedAtMs.Or(0); {
	case !c.isDue(c.cleanableEnd(sinceMs)) || r.CleaningAtMs > sinceMs || !isSureOfSettings:
		return Stuck{}
	case cleanedAtMs > sinceMs:
		return Stuck{Obstacle: PassedOver, Segments: dirty}
	default:
		return Stuck{CleanerIdle, dirty, units.SecondsBetween(cleanedAtMs, c.lastRanMs())}
	}
}

// lastRanMs is now, or offline the broker's last sign of life: a stopped cleaner owes nothing for the time since.
func (c compaction) lastRanMs() int64 {
	if !c.Owner.Scene.Offline {
		return c.nowMs
	}
	return min(c.nowMs, max(c.Dir.CheckpointedAtMs.Or(0), c.active().ModifiedMs))
}

// cleanableEnd returns the index after the dirty segments that were closed and old enough at a time.
func (c compaction) cleanableEnd(timeMs int64) int {
	end, lagMs := c.firstDirty, c.Owner.Settings.MinCompactionLagMs
	for ; end < len(c.Segments)-1; end++ {
		// A segment may stay open long after its last write, but not after the next one's.
		isOpen := c.Segments[end+1].ModifiedMs > timeMs
		if isOpen || (lagMs > 0 && timeMs-c.WrittenMs(end) < lagMs) {
			break
		}
	}
	return end
}

// isDue is the cleaner's test of whether the dirty segments before end are worth its work.
func (c compaction) isDue(end int) bool {
	if end <= c.firstDirty {
		return false
	}
	return float64(retention.SumBytes(c.Segments[c.firstDirty:end])) > c.ratio*float64(retention.SumBytes(c.Segments[:end]))
}

func (c compaction) barriers(cleaner model.Cleaner) (found []barrier) {
	settings := &c.Owner.Settings
	if cleaner.SwitchedOffBy != "" {
		found = append(found, barrier{Stuck{Obstacle: CleanerOff}, 0})
	}
	if settings.MinCleanableRatio >= 1 && settings.MaxCompactionLagMs == math.MaxInt64 {
		found = append(found, barrier{Stuck{Obstacle: RatioOfOne}, 0})
	}
	if open := c.OldestTransaction; open != nil {
		found = append(found, barrier{Stuck{Obstacle: OpenTransaction}, c.SegmentOf(open.FirstOffset)})
	}
	for index := c.firstDirty; index < len(c.Segments) && settings.MinCompactionLagMs > 0; index++ {
		if aheadSeconds := units.SecondsBetween(c.nowMs, c.Segments[index].LargestTimestampMs); aheadSeconds > stuckGrace.Seconds() {
			found = append(found, barrier{Stuck{Obstacle: FutureUnderLag, Seconds: aheadSeconds}, index})
			break
		}
	}
	// The checkpoint that stands in offline is seconds behind, so the high watermark must have stayed for longer.
	at := c.SegmentOf(c.Log.HighWatermark)
	if at < len(c.Segments)-1 && c.nowMs-c.Segments[at+1].ModifiedMs > stuckGrace.Milliseconds() {
		found = append(found, barrier{Stuck{Obstacle: LowWatermark}, at})
	}
	return found
}
