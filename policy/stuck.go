package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// stuckGrace is allowed on top of three checks: the cleaner and the uploader have rhythms of their own.
const stuckGrace = time.Minute

// findStuck flags data that should have gone by now.
func (e *evaluation) findStuck(view *diskView, replica *replicaView) {
	settings := *replica.settings
	flag := func(cause StuckCause, segments []Segment, reason string) {
		if bytes := sumBytes(segments); bytes > 0 {
			view.addStuck(Stuck{Topic: replica.Topic, Cause: cause, Replicas: 1, Bytes: bytes, Reason: reason})
		}
	}
	flagCompaction := func() bool {
		dirty, why := e.stoppedCompaction(replica)
		if len(dirty) > 0 {
			flag(why.cause, dirty, fmt.Sprintf("%s has %s to compact: %s", replica.TopicPartition, plural(len(dirty), "segment"), why.reason))
		}
		return len(dirty) > 0
	}
	if !settings.Delete {
		replica.stuck = flagCompaction()
		// Only a limit set on the topic shows that somebody expects it to work.
		limits := Retention{Ms: -1, Bytes: -1}
		for _, key := range heldKeys {
			if limit := settings.limit(key); limit.Override && !replica.topic.Internal {
				*limits.of(key) = limit.Value
			}
		}
		if limits != (Retention{Ms: -1, Bytes: -1}) {
			flag(StuckCompactOnly, replica.takenBy(limits), settings.whyNothingGoes(limits)+"; use compact,delete")
		}
		return
	}

	limits := settings.DiskRetention()
	due := replica.takenBy(limits)
	if shielded, aheadSeconds := replica.shieldedByFuture(limits, len(due)); len(shielded) > 0 {
		flag(StuckFutureTimestamp, shielded, fmt.Sprintf("a timestamp %s in the future keeps its segment and all later ones; fix the producer, and use DeleteRecords or retention.bytes",
			units.FormatSeconds(aheadSeconds)))
	}
	replica.stuck = e.isOverdue(replica, len(due) > 0)
	switch {
	case !replica.stuck:
		flagCompaction()
	case settings.Tiered():
		flag(StuckUpload, due, "segments past local retention are not being uploaded; see the broker's remote log manager")
	case settings.Compact:
		flag(StuckCleaner, due, "the log cleaner, which deletes for compacted topics, is not doing so; see log-cleaner.log")
	default:
		flag(StuckCheck, due, "the broker's retention check is not deleting them; see whether the log dir is offline")
	}
}

func (r *replicaView) takenBy(limits Retention) []Segment {
	return r.Segments[:len(Deletable(r.log, limits, r.nowMs))]
}

// shieldedByFuture returns the segments that were written longer ago than the
// time limit, and stay only for a timestamp that has not yet come.
func (r *replicaView) shieldedByFuture(limits Retention, goneSegments int) (shielded []Segment, aheadSeconds float64) {
	kept := r.Segments[goneSegments:]
	if limits.Ms < 0 || len(kept) == 0 || kept[0].LargestTimestampMs <= r.nowMs {
		return nil, 0
	}
	young := slices.IndexFunc(kept, func(segment Segment) bool {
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
	return kept[:young], secondsBetween(r.nowMs, kept[0].LargestTimestampMs)
}

// isOverdue is true once the same first segment has stayed deletable through several checks.
func (e *evaluation) isOverdue(replica *replicaView, deletable bool) bool {
	if !deletable || replica.Future {
		return false
	}
	since, ok := replica.topic.past.Overdue.get(replica.Partition)
	if base := replica.Segments[0].BaseOffset; !ok || since.BaseOffset != base {
		since = overdue{BaseOffset: base, SinceMs: e.nowMs}
	}
	replica.topic.next.Overdue.put(replica.Partition, since, 1)
	return secondsBetween(since.SinceMs, e.nowMs) > (3*e.CheckInterval + stuckGrace).Seconds()
}

func (v *diskView) addStuck(stuck Stuck) {
	index := slices.IndexFunc(v.Stuck, func(other Stuck) bool { return other.Topic == stuck.Topic && other.Cause == stuck.Cause })
	if index < 0 {
		v.Stuck = append(v.Stuck, stuck)
		return
	}
	v.Stuck[index].Replicas++
	v.Stuck[index].Bytes += stuck.Bytes
}
