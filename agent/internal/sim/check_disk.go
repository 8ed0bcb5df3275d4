package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// reliefCycles is what freeing space may take: a page, the write, the broker's check and the delete delay.
const reliefCycles = 6

// noteWhatMayGo follows each cycle of an agent, and works out by the rules what it could have freed.
func (w *world) noteWhatMayGo(a *agent) {
	for r := range w.replicas {
		switch {
		case w.watcher(r.broker) != a:
		case a.process.disturbed || r.broker.down:
			r.mayGo = nil
		default:
			r.mayGo = append(r.mayGo[max(0, len(r.mayGo)-reliefCycles+1):], w.mayGoBelow(a, r))
		}
	}
}

func (w *world) mayGoBelow(a *agent, r *replica) int64 {
	t := r.partition.topic
	if t.frozenByHand || t.raced || t.strayed || t.forgotten || t.keepers != nil || a.changesSeen(t, w.now) < len(t.changes) {
		return 0
	}
	var offset int64
	if t.overrides() != t.baseline {
		offset = r.startUnder(t.baseline, w.now)
	}
	rule, isReachable := a.ruleFor(t).Reclaim, r.broker == a.broker && !t.frozen && r.partition.leader != nil
	if rule != nil && isReachable && w.areReadersProven(t) && (rule.DeleteUnread || !a.tellsOfSkip(t)) {
		offset = max(offset, w.reclaimableBelow(r, rule))
	}
	return offset
}

// tellsOfSkip is true while an incident says that a group may not have read what lies behind it.
func (a *agent) tellsOfSkip(t *topic) bool {
	return slices.ContainsFunc(a.report.Incidents, func(incident report.Incident) bool {
		return incident.Kind == report.IncidentSkip && incident.Topic == t.name
	})
}

func (w *world) areReadersProven(t *topic) bool {
	named := t.rule.Hold.Groups[0]
	return !w.isCoordinatorDown() && !slices.ContainsFunc(w.hosts, func(b *broker) bool { return b.agent.hadOldRulesAt > w.now-5*interval && !b.agent.isSilent() }) &&
		!slices.ContainsFunc(t.readers, func(g *reader) bool { return g.vanished && (g.name == named || strings.HasSuffix(named, "*")) })
}

// reclaimableBelow stops at back-dated data too, which may need its shield.
func (w *world) reclaimableBelow(r *replica, rule *model.ReclaimRule) (offset int64) {
	t := r.partition.topic
	limit := r.end
	for _, g := range t.readers {
		if !rule.DeleteUnread || g.isPin() {
			limit = min(limit, g.needs(r))
		}
		if g.uncommitted && !rule.DeleteUnread {
			return 0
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
	if 4*d.tickBytes > 5*d.recentTickBytes[0] {
		d.answered = 0
	}
	copy(d.recentTickBytes[1:], d.recentTickBytes[:])
	d.recentTickBytes[0], d.tickBytes = d.tickBytes, 0
	d.twin.filled = d.twin.filled || d.twin.usedBytes > d.twin.capacityBytes
	d.wasHeldUnwatched = d.wasHeldUnwatched || (w.blackout && d.usedBytes > d.twin.usedBytes)
	if w.since(d.watchedAt) > 3*interval/2 {
		d.watchedSince = w.now
	}
	if d.usedBytes <= d.capacityBytes {
		return
	}
	excuse := excuseNothingMayGo
	for r := range w.replicas {
		switch {
		case r.dir.disk != d:
		case d.answered < answerCycles:
			excuse = excuseSurge
		case len(r.mayGo) < reliefCycles || w.since(d.watchedSince) < reliefCycles*interval:
			excuse = excuseUnguarded
		case r.segments[0].SizeBytes > 0 && r.endOf(0) <= slices.Min(r.mayGo):
			w.fail(NoFullDisk, "%s is full, and %s could have gone below offset %d for %d cycles", d.name, r, slices.Min(r.mayGo), reliefCycles)
		}
	}
	w.log("%s is full (%s)", d.name, excuse)
	w.count(excuse)
	w.noteFull(d)
	d.capacityBytes = roomyBytes
}

// checkNeed allows a step that costs data only after a page, and only for a disk with the topic on it that
// would fill within look_ahead. Outside the reserve, growth counts only if more than one look can have seen it.
func (w *world) checkNeed(p *process, t *topic, step string, promised Invariant) {
	const ticksOfALook = int(interval / tick)
	needed := p.pausedAtWrite
	for r := range t.replicas {
		d := r.dir.disk
		ticks := slices.Sorted(slices.Values(d.recentTickBytes[:]))
		if float64(d.freeBytes()) > reserveShare*float64(d.capacityBytes) {
			ticks = ticks[:len(ticks)-ticksOfALook]
		}
		inDanger := d.filled || d.freeBytes() < slices.Max(ticks)*int64(lookAhead/tick)
		needed, d.relieved = needed || inDanger, true
		if inDanger && r.broker != p.host && w.watcher(r.broker) == p.agent {
			w.count(countShedFor)
		}
	}
	switch {
	case !needed && w.since(t.movedAt) > w.since(p.lookedAt)+time.Second:
		w.fail(promised, "%s %s, though no disk is in danger", p.name, step)
	case p.agent.pagedAt == longAgo:
		w.fail(promised, "%s %s without a page", p.name, step)
	}
}
