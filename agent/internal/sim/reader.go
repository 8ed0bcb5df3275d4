package sim

import "time"

// reader is a consumer group on one topic, or a pin.
type reader struct {
	name      string
	protected bool
	// positions is indexed by partition. A group commits as it reads.
	positions []int64
	// recordsPerTick is 0 while it is stalled. The topic gets one.
	recordsPerTick float64
	credit         float64

	vanished, coordinatorDown bool
	// abandoned is true for an unprotected group that stands still until long after the trouble, so that a release has to go ahead without it.
	abandoned bool
	// lossExcuse is that of its latest loss.
	lossExcuse Counter
	// uncommitted is true for a new group's member that reads and has yet to commit.
	uncommitted   bool
	firstCommitAt time.Duration
	// resetsToLatest is its auto.offset.reset, and hasMissed true once a record is gone that it has not read.
	resetsToLatest, hasMissed bool
	// warnedSince and warnedAt span the latest run of reports in which it was at risk.
	warnedSince, warnedAt time.Duration
	// movedAt is when it last made progress or had nothing to read, and jumpedAt when it appeared or went back.
	movedAt, jumpedAt time.Duration
	// gaveUpAt is the last tick at which it had stood still for give_up_after.
	gaveUpAt time.Duration
	// pinnedUntil is 0 for a group.
	pinnedUntil time.Duration

	dangers map[*replica]*danger
}

func (g *reader) String() string {
	if g.uncommitted {
		return "the uncommitted " + g.name
	}
	return g.name
}

func (g *reader) isPin() bool { return g.pinnedUntil != 0 }

// needs is the first offset that the reader could still get and has not read.
func (g *reader) needs(r *replica) int64 {
	offset := max(g.positions[r.partition.id], r.start)
	if leader := r.partition.leader; leader != nil {
		offset = max(offset, leader.start)
	}
	return offset
}

func (w *world) consume(t *topic, g *reader) {
	if g.isPin() || g.abandoned || g.vanished || g.coordinatorDown {
		return
	}
	g.credit += g.recordsPerTick
	records := int64(g.credit)
	g.credit -= float64(records)
	for _, p := range t.partitions {
		if p.leader == nil || records == 0 {
			continue
		}
		if g.positions[p.id] < p.leader.start {
			w.reset(g, p, longAgo)
		}
		if next := min(p.end(), g.needs(p.leader)+records); next != g.positions[p.id] {
			g.positions[p.id], g.movedAt = next, w.now
		}
	}
}
