package sim

import (
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// lateAfter is the age of its evidence from which a write counts as late.
const lateAfter = 15 * time.Second

var writeCounters = map[model.ActionKind]Counter{
	model.ActionHold: countHold, model.ActionRelease: countRelease, model.ActionDeclare: countDeclare,
	model.ActionTighten: countTighten, model.ActionShed: countShed,
}

// checkWrite comes before retaind changes a topic's overrides.
func (w *world) checkWrite(p *process, t *topic, next limits) {
	var action model.Action
	if p.agent != nil {
		action = p.agent.intends(t)
		w.count(writeCounters[action.Kind])
	}
	before := t.overrides()
	w.log("%s sets %s to %v: %s %s", p.name, t.name, next, action.Kind, action.Reason)

	// Kafka has no compare-and-set, so what changed since the last look is overwritten.
	blind := p.settingsSeen[t] < len(t.changes)
	late := p.pausedAtWrite && (blind || w.since(p.commitsAt) > lateAfter)
	if late {
		w.count(countLateWrite)
		w.unsettle(t)
		t.lateWriter = p
	}
	if p.settingsSeen[t] < t.outsideChanges || (late && blind && len(t.former) > 0) {
		t.raced, t.needsThaw = true, true
		t.racedTo = append(t.racedTo, next)
	}
	t.isReleased = next == t.baseline
	if declared := t.declaredMs(); declared != 0 && next[byTime] == declared && t.baseline[byTime] != declared {
		t.former = append(t.former, t.baseline)
		t.baseline[byTime] = declared
	}

	lowers := false
	for r := range t.replicas {
		for key := range next {
			value := next.on(r.broker)[key]
			lowers = lowers || keepsLess(value, before.on(r.broker)[key])
			below := func(baseline limits) bool { return keepsLess(value, baseline.on(r.broker)[key]) }
			wasBaseline := (t.raced || t.forgotten) && slices.ContainsFunc(t.former, func(former limits) bool { return !below(former) })
			if next[key] != before[key] && below(t.baseline) && !wasBaseline && max(r.createdAt, t.unsettledAt) < p.lookedAt && p.knowsDefaults(r.broker) {
				w.fail(NeverBelow, "%s leaves %s=%d for %s, whose baseline is %v", p.name, limitKeys[key], value, r, t.baseline.on(r.broker))
			}
		}
	}
	w.noteSize(t, next, lowers)
	switch {
	case action.Kind == model.ActionShed:
		t.shedAt = w.now
		w.loseHold(t)
		w.checkNeed(p, t, "sheds the hold on "+t.name, NoLoss)
	case !lowers:
	case late:
		w.noteUndone(t)
	case p.agent == nil:
		w.count(countByHand)
		w.checkLowering(p, t, next)
		t.readers = slices.DeleteFunc(t.readers, (*reader).isPin)
		w.loseHold(t)
	default:
		w.checkLowering(p, t, next)
	}
}

// noteSize follows a write that leaves a hold below its ceiling. The readers are owed a renewal after an agent's next chance.
func (w *world) noteSize(t *topic, next limits, lowers bool) {
	hold := t.rule.Hold
	for key, ceiling := range (limits{hold.MaxTime.Milliseconds(), hold.MaxPartitionBytes}) {
		isSized := next[key] != t.overrides()[key] && next[key] != t.baseline[key] && keepsLess(next[key], ceiling)
		if isSized && (!lowers || t.hasTightDisk() || w.hasEndlessPin() || w.since(t.movedAt) < 3*interval) {
			w.count(countSized)
			w.loseHold(t)
		}
	}
}

// hasEndlessPin is true while a topic with no size limit is pinned. Should the agents die, that leaves no room on any disk.
func (w *world) hasEndlessPin() bool {
	return slices.ContainsFunc(w.topics, func(t *topic) bool { return t.pinnedUntil > w.now && t.baseline[bySize] == 0 })
}

// checkLowering takes a lowered setting for a deletion, even if the hold is back before a broker's next check.
func (w *world) checkLowering(p *process, t *topic, next limits) {
	for _, g := range t.readers {
		if w.hasGivenUp(g) {
			continue
		}
		for r := range t.replicas {
			if t.overrides()[byTime] == 0 && !p.knowsDefaults(r.broker) {
				continue // the twin judges this when the broker is back
			}
			start := r.startUnder(next, w.now)
			if !g.protected && p.agent != nil && start > max(g.needs(r), r.startUnder(t.overrides(), w.now)) {
				w.checkBystander(p, g, r)
			}
			if !g.protected || start <= max(g.needs(r), r.startUnder(t.overrides(), w.now), r.startUnder(t.ceiling(g, r.broker), w.now)) {
				continue
			}
			if excuse := w.excuseDeletion(p, g, r); excuse != "" {
				w.count(excuse)
				delete(g.dangers, r)
			} else {
				w.fail(NoLoss, "%s lowers %s to %v, which takes offsets %d to %d of %s from %s", p.name, t.name, next, g.needs(r), start-1, r, g.name)
			}
		}
	}
}

// noteWarnings follows every report of an agent's.
func (w *world) noteWarnings(status report.Report) {
	for _, incident := range status.Incidents {
		t := w.topicNamed(incident.Topic)
		if incident.Kind != report.IncidentAtRisk || t == nil {
			continue
		}
		for _, g := range t.readers {
			if g.name != incident.Group {
				continue
			}
			if g.warnedAt == 0 || w.since(g.warnedAt) > warnBefore {
				g.warnedSince = w.now
			}
			g.warnedAt = w.now
		}
	}
}

// checkBystander comes before an agent's lowering takes data from an unprotected reader.
func (w *world) checkBystander(p *process, g *reader, r *replica) {
	t, action := r.partition.topic, p.agent.intends(r.partition.topic)
	leader := r.partition.leader
	isLost := leader == nil || g.positions[r.partition.id] < leader.start
	isUnseen := g.vanished || g.coordinatorDown || g.uncommitted
	switch {
	case isLost || (g.vanished && action.Kind != model.ActionTighten):
	case w.excuseDeletion(p, g, r) != "":
		w.count(excuseNews)
	case action.Kind == model.ActionRelease && w.since(t.neededAt) < warnBefore-2*w.skewSpread() && t.lostHoldAt == longAgo:
		w.fail(WarnsFirst, "%s releases %s without waiting for %s", p.name, t.name, g)
	case isUnseen:
	case g.warnedAt == 0 || w.since(g.warnedSince) < interval/2:
		w.fail(WarnsFirst, "%s lowers %s, which costs %s data on %s with no incident first", p.name, t.name, g.name, r)
	default:
		w.count(countWarned)
	}
}

// excuseDeletion names why a process could not know that it endangers a reader.
func (w *world) excuseDeletion(p *process, g *reader, r *replica) Counter {
	t := r.partition.topic
	remembers := func(a *agent) bool { return a != nil && a.canSee(g, r.partition) }
	switch {
	case g.jumpedAt >= p.commitsAt || r.createdAt >= p.lookedAt || max(t.oddAt, t.unsettledAt) >= p.lookedAt:
		return excuseNews
	case r.broker != p.host && (w.since(max(t.oddAt, t.unsettledAt)) < 3*interval || r.broker.skew-p.host.skew > 2*smallSkew):
		return excuseNews
	case g.vanished && !remembers(p.agent) && (!remembers(r.broker.agent) || w.since(r.broker.agent.reportedAt) > interval):
		return excuseForgotten
	case g.isPin() && (t.forgotten || t.keepers != nil):
		return excuseNoCopy
	case g.isPin() && t.shedAt >= g.jumpedAt:
		return excuseShed
	}
	return ""
}

// checkReclaim comes before DeleteRecords moves a partition's log start.
func (w *world) checkReclaim(p *process, part *partition, start int64) {
	t, own := part.topic, part.replicaOn(p.host)
	w.log("%s reclaims %s up to %d", p.name, part.key(), start)
	w.count(countReclaim)
	rule := t.rule.Reclaim
	if rule == nil {
		w.fail(ReclaimsRead, "%s reclaims %s, whose rule does not allow it", p.name, part.key())
		return
	}
	if own == nil {
		own = part.leader // it has moved since the look
	}
	own.dir.disk.relieved = true
	for _, taken := range part.records[part.leader.start:start] {
		if ageMs := max(p.host.nowMs(w.now)-taken.timestampMs, w.since(taken.arrivedAt).Milliseconds()); rule.MinAge > 0 && ageMs < rule.MinAge.Milliseconds() && own.startUnder(t.overridesOn(p.host, w.now), w.now) < start {
			w.fail(ReclaimsRead, "%s reclaims data of %s that is %d ms old, less than min_age", p.name, part.key(), ageMs)
		}
	}
	for _, g := range t.readers {
		if g.vanished && (!g.protected || w.hasGivenUp(g)) {
			continue
		}
		unread := start > g.needs(part.leader)
		harmed := own
		for _, r := range part.replicas {
			// The reclaimed segments may be all that shields back-dated ones.
			exposed := r.startAfter(r.expired(t.overrides().on(r.broker), r.broker.nowMs(w.now), start, 0))
			if !unread && exposed > max(g.needs(r), r.startUnder(t.overrides(), w.now)) {
				unread, harmed = true, r
			}
		}
		if !unread {
			continue
		}
		switch excuse := w.excuseDeletion(p, g, harmed); {
		case excuse != "":
			w.count(excuse)
		case rule.DeleteUnread:
			w.count(countUnread)
			w.checkNeed(p, t, "deletes unread data of "+t.name, ReclaimsRead)
		default:
			w.fail(ReclaimsRead, "%s reclaims %s up to %d, which costs %s at %d data on %s", p.name, part.key(), start, g, g.positions[part.id], harmed)
		}
		clear(g.dangers)
	}
}
