package sim

import (
	"slices"
	"time"
)

// foresight is how far ahead an agent must see a deletion coming. It is half the lead.
const foresight = 2 * interval

// danger lasts while the baseline would take a reader's next record from a replica within foresight.
type danger struct {
	since time.Duration
	// hadChance is true once an agent has had a whole cycle in which to hold for it.
	hadChance bool
}

func (w *world) isInDanger(g *reader, r *replica) bool {
	return w.isInDangerUnder(r.partition.topic.baseline, g, r)
}

// needsWrite is false while a hold below its ceiling is enough for now: it is owed a renewal only later.
func (w *world) needsWrite(g *reader, r *replica) bool {
	t := r.partition.topic
	return !t.isBelowCeiling(g, r.broker) || w.isInDangerUnder(t.overrides(), g, r)
}

func (w *world) isInDangerUnder(overrides limits, g *reader, r *replica) bool {
	t := r.partition.topic
	var comingBytes int64
	if t.burstFactor > 0 && w.since(t.idleAt) > 2*interval {
		comingBytes = t.recordBytes * int64(foresight/tick) / 2
	}
	return r.startAfter(r.expired(overrides.on(r.broker), r.broker.nowMs(w.now+foresight), r.start, comingBytes)) > g.needs(r)
}

func (w *world) trackDangers(t *topic) {
	if t.frozenByHand {
		t.frozenByHandAt = w.now
	}
	for _, g := range t.readers {
		if !slices.ContainsFunc(t.partitions, func(p *partition) bool { return g.positions[p.id] < p.end() }) {
			g.movedAt = w.now
		}
		if !g.isPin() && t.rule.Hold.GiveUpAfter > 0 && w.since(g.movedAt)+tick >= t.rule.Hold.GiveUpAfter {
			g.gaveUpAt = w.now
		}
		for r := range t.replicas {
			switch {
			case !g.protected || w.hasGivenUp(g) || !w.isInDanger(g, r):
				delete(g.dangers, r)
			case g.dangers[r] == nil:
				g.dangers[r] = &danger{since: w.now}
			}
		}
	}
}

// canSee is true if an agent is able to learn a reader's position, or must remember it.
func (a *agent) canSee(g *reader, p *partition) bool {
	if !g.vanished && !g.coordinatorDown {
		return p.leader != nil
	}
	seenAt, known := a.knows[sighting{g, a.replicaOf(p)}]
	return known && seenAt > g.jumpedAt && p.leader != nil
}

func (w *world) isCoordinatorDown() bool {
	return slices.ContainsFunc(w.topics, func(t *topic) bool {
		return slices.ContainsFunc(t.readers, func(g *reader) bool { return g.coordinatorDown })
	})
}

// isAbleOn is true if nothing keeps an agent from raising a topic.
func (a *agent) isAbleOn(t *topic) bool {
	w := a.world
	for r := range t.replicas {
		// No hold may be below what a broker that is down last said that it keeps.
		if keepsLess(r.broker.defaults[byTime], a.process.defaultsSeen[r.broker.id][byTime]) && r.broker.down {
			return false
		}
	}
	return w.whyOff(t) == "" && t.thawedAt < a.cycleBegan && a.ruleFor(t).Hold != nil && a.changesSeen(t, a.cycleBegan) == len(t.changes)
}

type chance struct {
	sighting
	danger *danger
}

// chancesOf lists the dangers that an agent must see in the cycle that begins now.
func (w *world) chancesOf(a *agent) (chances []chance) {
	for r := range w.replicas {
		if w.since(r.createdAt) < interval {
			continue // the first look at a new replica has no rates to go by
		}
		t := r.partition.topic
		for _, g := range t.readers {
			if danger := g.dangers[r]; danger != nil && a.isAbleOn(t) && a.answersFor(r) && a.canSee(g, r.partition) && w.needsWrite(g, r) {
				chances = append(chances, chance{sighting{g, r}, danger})
			}
		}
	}
	return chances
}

// noteCycle follows an undisturbed cycle.
func (w *world) noteCycle(a *agent, chances []chance) {
	for _, c := range chances {
		t := c.replica.partition.topic
		// An agent that is outbid leaves the write to the winner, and at first sight one that is under way.
		since := a.cycleBegan
		if !t.isConfirmed {
			since -= interval
		}
		_, contested := t.appendsSince(a.process, since)
		if !contested && w.whyOff(t) == "" && a.answersFor(c.replica) && a.canSee(c.reader, c.replica.partition) && w.isInDanger(c.reader, c.replica) &&
			w.needsWrite(c.reader, c.replica) && w.disksAllow(t) {
			c.danger.hadChance, t.neededAt = true, a.cycleBegan
		}
	}
	for r := range w.replicas {
		t := r.partition.topic
		if slices.Contains(t.keepers, a) {
			t.keepers = nil
		}
		for _, g := range t.readers {
			key := sighting{g, r}
			if r == a.replicaOf(r.partition) && r.createdAt < a.cycleBegan && !g.vanished && !g.coordinatorDown && !g.uncommitted && a.canSee(g, r.partition) && a.ruleFor(t).Hold != nil && a.knows[key] <= g.jumpedAt {
				a.knows[key] = a.cycleBegan
			}
		}
	}
}

// checkPass comes before a retention pass moves a replica's log start. Any replica may lead next, so each counts.
func (w *world) checkPass(r *replica, start int64) {
	t := r.partition.topic
	for _, g := range t.readers {
		switch needed := g.needs(r); {
		case !g.protected:
		case start > needed:
			excuse := w.excuseLoss(g, r, start)
			if excuse == "" {
				w.fail(NoLoss, "%s loses offsets %d to %d of %s under %v%s", g, needed, start-1, r, t.overridesOn(r.broker, w.now), w.agentsWord(t))
			}
			if w.blackout && (excuse == excuseNoRoom || excuse == excuseNoAgent) {
				excuse = excuseAllDead
			}
			if excuse != g.lossExcuse {
				w.log("%s begins to lose data, with offsets %d to %d of %s (%s)", g, needed, start-1, r, excuse)
			}
			g.lossExcuse = excuse
			w.count(excuse)
		case r.startUnder(t.baseline, w.now) > needed:
			w.count(countSaved)
		}
	}
}

func (w *world) excuseLoss(g *reader, r *replica, start int64) Counter {
	t := r.partition.topic
	danger := g.dangers[r]
	switch {
	case r.startUnder(t.ceiling(g, r.broker), w.now) >= start:
		return excuseCeiling
	case r.startUnder(t.overrides(), w.now) < start:
		return excuseLagging
	case g.isPin() && t.shedAt >= g.jumpedAt:
		return excuseShed
	case g.isPin() && t.forgotten:
		return excuseNoCopy
	case !w.disksAllow(t) && t.isBelowCeiling(g, r.broker):
		return excuseNoRoom
	case danger != nil && danger.hadChance, g.isPin() && t.lostHoldAt < g.jumpedAt && !t.hasTightDisk():
		return ""
	case w.hasGivenUp(g):
		return excuseGaveUp
	case w.whyOff(t) != "":
		return w.whyOff(t)
	case g.vanished && !r.broker.agent.canSee(g, r.partition):
		return excuseForgotten
	case danger == nil || w.since(danger.since) <= interval+time.Second:
		return excuseTooFast
	}
	return excuseNoAgent
}

// hasGivenUp lasts until every agent has seen and reported that the group is moving again.
func (w *world) hasGivenUp(g *reader) bool {
	return g.gaveUpAt != 0 && w.since(g.gaveUpAt) <= 2*interval
}

// loseHold is for a hold that goes for a reason the design allows. The readers are owed it again after an agent's next chance.
func (w *world) loseHold(t *topic) {
	t.lostHoldAt = w.now
	for _, g := range t.readers {
		for _, danger := range g.dangers {
			danger.hadChance = false
		}
	}
}

func (t *topic) hasTightDisk() bool {
	for r := range t.replicas {
		if r.dir.disk.isTight() {
			return true
		}
	}
	return false
}
