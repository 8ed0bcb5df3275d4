package policy

import (
	"fmt"
	"math"
	"time"

	"github.com/retaind/retaind/policy/units"
)

const (
	defaultCleanableRatio = 0.5
	// slowCleanerBytesPerSecond is far below what a cleaner manages, so that a busy one is not taken for a dead one.
	slowCleanerBytesPerSecond = 10 << 20
)

// Cleaner is the broker's log cleaner.
type Cleaner struct {
	// SwitchedOffBy is the setting that keeps it from running, if one does.
	SwitchedOffBy string
	// Backoff is log.cleaner.backoff.ms.
	Backoff time.Duration
}

// Transaction is one that has neither been committed nor aborted.
type Transaction struct {
	ProducerID, FirstOffset int64
}

// compaction is a compacted replica as the cleaner sees it. It needs no memory
// of earlier looks: the files' times tell how long the cleaner has had.
type compaction struct {
	*replicaView
	// firstDirty is the index of the first segment that is not compacted.
	firstDirty int
	ratio      float64
}

// obstacle keeps the cleaner from a segment and all later ones.
type obstacle struct {
	segment int
	cause   StuckCause
	reason  string
}

// stoppedCompaction returns the segments that the cleaner should have compacted by now, if any, and why it has not.
func (e *evaluation) stoppedCompaction(replica *replicaView) (dirty []Segment, why obstacle) {
	settings := replica.settings
	isRecorded := !replica.dir.CleanedAtMs.IsUnknown() || e.Cleaner.SwitchedOffBy != ""
	if !settings.Compact || replica.Future || !isRecorded || settings.VendorTiering == VendorTieringEnabled {
		return nil, obstacle{}
	}
	c := compaction{replicaView: replica, ratio: settings.MinCleanableRatio}
	c.firstDirty = replica.segmentOf(max(replica.CleanedOffset.Or(0), replica.log.StartOffset))
	if c.ratio >= 1 {
		c.ratio = defaultCleanableRatio
	}
	sinceMs := e.lastRanMs(replica) - 3*e.Cleaner.Backoff.Milliseconds()
	end := c.cleanableEnd(sinceMs)
	if !c.isDue(end) {
		return nil, obstacle{}
	}
	dirty = replica.Segments[c.firstDirty:end]
	for _, why := range c.obstacles(e.Cleaner) {
		// A transaction stops the cleaner whatever the topic's settings are.
		isSure := why.cause == StuckTransaction || !replica.topic.Assumed || replica.topic.Internal
		if isSure && !c.isDue(min(end, why.segment)) {
			return dirty, why
		}
	}

	// With nothing in its way, the cleaner may only be busy.
	sinceMs -= stuckGrace.Milliseconds() + 1000*e.compactedBytes()/slowCleanerBytesPerSecond
	if !c.isDue(c.cleanableEnd(sinceMs)) || replica.CleaningAtMs > sinceMs || replica.topic.Assumed && !replica.topic.Internal {
		return nil, obstacle{}
	}
	if replica.dir.CleanedAtMs.Or(0) > sinceMs {
		return dirty, obstacle{cause: StuckCompaction, reason: "the cleaner works on other partitions and passes this one over, " +
			"as it does after an error; see log-cleaner.log for an uncleanable partition"}
	}
	idle := units.FormatSeconds(secondsBetween(replica.dir.CleanedAtMs.Or(0), e.lastRanMs(replica)))
	return dirty, obstacle{cause: StuckCompaction, reason: "the cleaner has finished nothing in this log dir for " + idle +
		"; see log-cleaner.log for a dead thread or an uncleanable partition"}
}

// lastRanMs is now, or offline the broker's last sign of life: a stopped cleaner owes nothing for the time since.
func (e *evaluation) lastRanMs(replica *replicaView) int64 {
	if !e.Offline {
		return e.nowMs
	}
	return min(e.nowMs, max(replica.dir.CheckpointedAtMs.Or(0), replica.Segments[len(replica.Segments)-1].ModifiedMs))
}

// compactedBytes is all that the broker's cleaner may have to read before it gets to a replica.
func (e *evaluation) compactedBytes() int64 {
	if e.cleanerLoadBytes.IsUnknown() {
		var total int64
		for _, replica := range e.replicas {
			if replica.settings != nil && replica.settings.Compact {
				total += replica.log.sizeBytes()
			}
		}
		e.cleanerLoadBytes = Known(total)
	}
	return e.cleanerLoadBytes.Or(0)
}

// cleanableEnd returns the index after the dirty segments that were closed and old enough at a time.
func (c compaction) cleanableEnd(timeMs int64) int {
	end := c.firstDirty
	for ; end < len(c.Segments)-1; end++ {
		segment := c.Segments[end]
		writtenMs := segment.LargestTimestampMs
		if writtenMs > c.nowMs {
			writtenMs = segment.ModifiedMs
		}
		// A segment may stay open long after its last write, but not after the next one's.
		isOpen := c.Segments[end+1].ModifiedMs > timeMs
		isYoung := c.settings.MinCompactionLagMs > 0 && timeMs-writtenMs < c.settings.MinCompactionLagMs
		if isOpen || isYoung {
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
	return float64(sumBytes(c.Segments[c.firstDirty:end])) > c.ratio*float64(sumBytes(c.Segments[:end]))
}

func (c compaction) obstacles(cleaner Cleaner) (obstacles []obstacle) {
	add := func(segment int, reason string) {
		obstacles = append(obstacles, obstacle{segment, StuckCompaction, reason})
	}
	if cleaner.SwitchedOffBy != "" {
		add(0, "the broker runs no cleaner: remove "+cleaner.SwitchedOffBy)
	}
	if c.settings.MinCleanableRatio >= 1 && c.settings.MaxCompactionLagMs == math.MaxInt64 {
		add(0, "min.cleanable.dirty.ratio=1 is never passed: lower it, or set max.compaction.lag.ms")
	}
	if open := c.OldestTransaction; open != nil {
		reason := fmt.Sprintf("producer id %d has had a transaction open since offset %d, and the cleaner stops there; "+
			"end it, or abort it with kafka-transactions.sh if it hangs", open.ProducerID, open.FirstOffset)
		obstacles = append(obstacles, obstacle{c.segmentOf(open.FirstOffset), StuckTransaction, reason})
	}
	for index := c.firstDirty; index < len(c.Segments) && c.settings.MinCompactionLagMs > 0; index++ {
		if aheadSeconds := secondsBetween(c.nowMs, c.Segments[index].LargestTimestampMs); aheadSeconds > stuckGrace.Seconds() {
			add(index, "a timestamp "+units.FormatSeconds(aheadSeconds)+" in the future keeps the cleaner from its segment "+
				"and all later ones; fix the producer, and set min.compaction.lag.ms=0")
			break
		}
	}
	// The checkpoint that stands in offline is seconds behind, so the high watermark must have stayed for longer.
	if at := c.segmentOf(c.log.HighWatermark); at < len(c.Segments)-1 && c.nowMs-c.Segments[at+1].ModifiedMs > stuckGrace.Milliseconds() {
		add(at, fmt.Sprintf("the high watermark stays at %d, and the cleaner stops there; bring the partition's replicas back in sync",
			c.log.HighWatermark))
	}
	return obstacles
}
