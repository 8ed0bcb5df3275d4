package scene

import (
	"slices"
	"time"

	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// stuckGrace is allowed on top of three checks: the cleaner and the uploader have rhythms of their own.
const stuckGrace = time.Minute

// Stuck is segments that should have been deleted or compacted by now.
type Stuck struct {
	Obstacle Obstacle
	Segments []retention.Segment
	// Seconds is how far ahead a future timestamp lies, or how long the cleaner has been idle.
	Seconds float64
}

// Obstacle is what keeps [Stuck] data.
type Obstacle uint8

// The obstacles to deletion, and from CleanerOff on those to compaction.
const (
	FutureTimestamp Obstacle = iota + 1
	CompactOnly
	NoUpload
	NoCleaning
	NoCheck
	CleanerOff
	RatioOfOne
	OpenTransaction
	FutureUnderLag
	LowWatermark
	PassedOver
	CleanerIdle
)

func (s *Scene) findStuck() {
	var compactedBytes int64
	for _, replica := range s.Replicas {
		if replica.HasSettings() && replica.Owner.Settings.Compact {
			compactedBytes += replica.Log.SizeBytes()
		}
	}
	for _, replica := range s.Replicas {
		switch {
		case !replica.HasSettings():
		case replica.Owner.Settings.Delete:
			replica.findUndeleted(compactedBytes)
		default:
			uncompacted := replica.stoppedCompaction(compactedBytes)
			replica.IsStuck = len(uncompacted.Segments) > 0
			replica.flag(uncompacted)
			replica.flag(Stuck{Obstacle: CompactOnly, Segments: replica.pastIgnoredLimits()})
		}
	}
}

func (r *Replica) flag(stuck Stuck) {
	if retention.SumBytes(stuck.Segments) > 0 {
		r.Stuck = append(r.Stuck, stuck)
	}
}

// pastIgnoredLimits counts only limits set on the topic, which show that somebody expects them to work.
func (r *Replica) pastIgnoredLimits() []retention.Segment {
	limits := retention.Unlimited
	for _, key := range retention.Keys {
		if limit := r.Owner.Settings.Limit(key); limit.Override && !r.Owner.Internal {
			*limits.Of(key) = limit.Value
		}
	}
	if limits == retention.Unlimited {
		return nil
	}
	return r.TakenBy(retention.DiskLimits(limits))
}

func (r *Replica) findUndeleted(compactedBytes int64) {
	topic, limits := r.Owner, r.Owner.Settings.DiskRetention()
	due := r.TakenBy(limits)
	r.flag(r.shieldedByFuture(limits, len(due)))
	if len(due) > 0 && !r.Future {
		past, _ := topic.past.Overdue.Get(r.Partition)
		overdue := past.Observe(r.Segments[0].BaseOffset, r.nowMs)
		topic.Measured.Overdue.Put(r.Partition, overdue, 1)
		r.IsStuck = topic.Scene.SecondsSince(overdue.SinceMs) > (3*topic.Scene.CheckInterval + stuckGrace).Seconds()
	}
	switch {
	case !r.IsStuck:
		r.flag(r.stoppedCompaction(compactedBytes))
	case topic.Settings.Tiered():
		r.flag(Stuck{Obstacle: NoUpload, Segments: due})
	case topic.Settings.Compact:
		r.flag(Stuck{Obstacle: NoCleaning, Segments: due})
	default:
		r.flag(Stuck{Obstacle: NoCheck, Segments: due})
	}
}

// shieldedByFuture returns the segments that were written longer ago than the
// time limit, and stay only for a timestamp that has not yet come.
func (r *Replica) shieldedByFuture(limits retention.DiskLimits, goneSegments int) Stuck {
	kept := r.Segments[goneSegments:]
	if limits.Ms < 0 || len(kept) == 0 || kept[0].LargestTimestampMs <= r.nowMs {
		return Stuck{}
	}
	young := slices.IndexFunc(kept, func(segment retention.Segment) bool {
		return r.nowMs-min(segment.ModifiedMs, segment.LargestTimestampMs) <= limits.Ms
	})
	if young < 0 {
		young = len(kept)
	}
	// Back-dated segments behind a future one count even if all were written just now.
	for index := young; index < len(kept); index++ {
		if r.nowMs-kept[index].LargestTimestampMs > limits.Ms {
			young = index + 1
		}
	}
	return Stuck{FutureTimestamp, kept[:young], units.SecondsBetween(r.nowMs, kept[0].LargestTimestampMs)}
}
