package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy"
)

// reliefCycles is what freeing space may take: a page, the write, the broker's check and the delete delay.
const reliefCycles = 6

// noteWhatMayGo follows each cycle of an agent, and works out by the rules what it could have freed.
func (w *world) noteWhatMayGo(a *agent) {
	for r := range w.replicas {
		switch {
		case r.broker != a.broker:
		case a.process.disturbed:
			r.mayGo = nil
		default:
			r.mayGo = append(r.mayGo[max(0, len(r.mayGo)-reliefCycles+1):], w.mayGoBelow(a, r))
		}
	}
}

func (w *world) mayGoBelow(a *agent, r *replica) int64 {
	t := r.partition.topic
	if t.frozen || t.raced || t.forgotten || t.keepers != nil || t.changesOn(a.broker, w.now) < len(t.changes) {
		return 0
	}
	var offset int64
	if t.overrides() != t.baseline {
		offset = r.startUnder(t.baseline, w.now)
	}
	if rule := a.ruleFor(t).Reclaim; rule != nil && r.partition.leader != nil && w.areReadersProven(t) {
		offset = max(offset, w.reclaimableBelow(r, rule))
	}
	return offset
}

func (w *world) areReadersProven(t *topic) bool {
	named := t.rule.Hold.Groups[0]
	return !w.isCoordinatorDown() && !slices.ContainsFunc(w.brokers, func(b *broker) bool { return b.agent.hadOldRulesAt > w.now-5*interval && !b.agent.isSilent() }) &&
		!slices.ContainsFunc(t.readers, func(g *reader) bool { return g.vanished && (g.name == named || strings.HasSuffix(named, "*")) })
}

// reclaimableBelow stops at back-dated data too, which may need its shield.
func (w *world) reclaimableBelow(r *replica, rule *policy.ReclaimRule) (offset int64) {
	t := r.partition.topic
	limit := r.end
	for _, g := range t.readers {
		if !rule.DeleteUnread || g.isPin() {
			limit = min(limit, g.needs(r))
		}
	}
	if t.pinnedUntil > w.now || (t.backDated && !rule.DeleteUnread) {
		return 0
	}
	for index, segment := range r.segments[:len(r.segments)-1] {
		if r.endOf(index) > limit || r.broker.nowMs(w.now)-segment.LargestTimestampMs < rule.MinAge.Milliseconds() {
			break
		}
		offset = r.endOf(index)
	}
	return offset
}

// checkDisk follows each tick. A disk that fills gets more room, so that the run goes on.
func (w *world) checkDisk(d *disk) {
	if 4*d.tickBytes > 5*d.lastTickBytes {
		d.surgedAt = w.now
	}
	d.peakTickBytes, d.lastTickBytes, d.tickBytes = max(d.peakTickBytes, d.tickBytes), d.tickBytes, 0
	if d.usedBytes <= d.capacityBytes {
		return
	}
	excuse := excuseNothingMayGo
	for r := range w.replicas {
		switch {
		case r.dir.disk != d:
		case w.since(d.surgedAt) <= (reliefCycles+2)*interval:
			excuse = excuseSurge
		case len(r.mayGo) < reliefCycles || w.since(d.broker.agent.cycleBegan) > interval:
			excuse = excuseUnguarded
		case r.segments[0].SizeBytes > 0 && r.endOf(0) <= slices.Min(r.mayGo):
			w.fail(NoFullDisk, "%s is full, and %s could have gone below offset %d for %d cycles", d.name, r, slices.Min(r.mayGo), reliefCycles)
		}
	}
	w.log("%s is full (%s)", d.name, excuse)
	w.count(excuse)
	d.capacityBytes, d.filled = 1<<30, true
}

// checkNeed allows a step that costs data only after a page, and only for a
// disk with the topic on it that the fastest inflow so far would fill within look_ahead.
func (w *world) checkNeed(p *process, t *topic, step string, promised Invariant) {
	needed := p.pausedAtWrite
	for r := range t.replicas {
		if d := r.dir.disk; r.broker == p.host {
			d.relieved = true
			needed = needed || d.filled || d.freeBytes() < max(d.peakTickBytes, d.tickBytes)*int64(lookAhead/tick)
		}
	}
	switch {
	case !needed && w.since(t.movedAt) > w.since(p.lookedAt)+time.Second:
		w.fail(promised, "%s %s, though no disk of its own is in danger", p.name, step)
	case p.agent.pagedAt == longAgo:
		w.fail(promised, "%s %s without a page", p.name, step)
	}
}
