package sim

import (
	"fmt"
	"slices"
	"time"
)

// scheduleFaults draws the faults that come from outside the agents. Those at a request are in process.request.
func (w *world) scheduleFaults() {
	onTopic := []func(*topic){
		w.stall, w.stall, w.burst, w.backDate, w.idle, w.rewind, w.vanish, w.loseCoordinator, w.moveLeader, w.reassign,
		w.revert, w.changeFromOutside, w.pin, w.freeze, w.releaseByHand, w.spike, w.join, w.awaitRelease,
	}
	onBroker := []func(*broker){w.stopBroker, w.killAgent, w.killAnyAgent, w.delayConfigs}
	onCluster := []func(){w.loseLedger, w.ledger.compact, w.stopLedger, w.changeDefaults}
	kinds, count := w.random.Perm(len(onTopic)+len(onBroker)+len(onCluster)), w.random.IntN(9)
	if w.random.chance(0.4) {
		// Many faults of a few kinds meet in ways that a few of many kinds rarely do.
		kinds, count = kinds[:4], 6+w.random.IntN(10)
	}
	for range count {
		t, b := pick(w.random, w.topics...), pick(w.random, w.brokers...)
		choice := pick(w.random, kinds...)
		w.after(w.random.between(interval, troubleLasts-interval), func() {
			switch {
			case choice < len(onTopic):
				onTopic[choice](t)
			case choice < len(onTopic)+len(onBroker):
				onBroker[choice-len(onTopic)](b)
			default:
				onCluster[choice-len(onTopic)-len(onBroker)]()
			}
		})
	}
	if w.random.chance(0.15) {
		w.rollOutRules()
	}
	if w.random.chance(0.2) {
		w.after(w.random.between(4*interval, troubleLasts-interval), w.killAllAgents)
	}
}

// during logs a fault, and undoes it after a while or at the end of the trouble.
func (w *world) during(most time.Duration, what string, subject any, undo func()) {
	w.log(what, subject)
	w.after(min(w.random.between(tick, most), troubleLasts-w.now), func() {
		w.log("over: "+what, subject)
		undo()
	})
}

func (w *world) someGroup(t *topic) *reader {
	return pick(w.random, slices.DeleteFunc(slices.Clone(t.readers), (*reader).isPin)...)
}

func (w *world) slow(g *reader, lasts time.Duration) {
	g.recordsPerTick = pick(w.random, 0, 0, 0, 0.4)
	if !g.protected && g.recordsPerTick == 0 && lasts > troubleLasts/2 {
		w.log("%s is abandoned", g.name)
		g.abandoned = true
		return
	}
	w.log("%s reads %v records a tick for %s", g.name, g.recordsPerTick, lasts)
	w.after(lasts, func() { g.recordsPerTick = max(g.recordsPerTick, 4) })
}

func (w *world) stall(t *topic) {
	w.slow(w.someGroup(t), w.random.between(0, troubleLasts-w.now))
}

func (w *world) burst(t *topic) {
	t.burstFactor = pick[int64](w.random, 2, 4, 8)
	w.during(4*interval, "a burst on %s", t.name, func() { t.burstFactor = 1 })
}

// spike writes many minutes' worth at once.
func (w *world) spike(t *topic) {
	t.burstFactor = pick[int64](w.random, 10, 25)
	w.during(tick, "a spike on %s", t.name, func() { t.burstFactor = 1 })
}

// join starts a new group at the log start, which reads for a while before its first commit.
func (w *world) join(t *topic) {
	prefix := pick(w.random, "side-", "side-", "audit-")
	g := &reader{
		name: fmt.Sprintf("%s%s-%d", prefix, t.name, len(w.result.Trace)), protected: prefix != "side-",
		uncommitted: true, jumpedAt: w.now, movedAt: w.now, dangers: map[*replica]*danger{},
	}
	for _, p := range t.partitions {
		g.positions = append(g.positions, p.replicas[0].start)
	}
	t.readers = append(t.readers, g)
	w.slow(g, w.random.between(0, troubleLasts-w.now))
	w.during(12*interval, "%s has not committed", g.name, func() { g.uncommitted, g.firstCommitAt = false, w.now })
}

// changeDefaults gives every broker another retention.ms, which may be above any ceiling.
func (w *world) changeDefaults() {
	retentionMs := minutesMs(pick[int64](w.random, 15, 30, 130))
	w.log("somebody sets every broker's default to %d", retentionMs)
	w.count(countDefaults)
	for _, b := range w.brokers {
		b.defaults[byTime] = retentionMs
	}
	for _, t := range w.topics {
		w.unsettle(t)
		w.loseHold(t)
	}
}

// awaitRelease is an operator who, right after the next release, sets what happens to be the ceiling.
func (w *world) awaitRelease(t *topic) { t.choosesCeiling = true }

func (w *world) chooseCeiling(t *topic) {
	if t.choosesCeiling && t.isConfirmed && t.isReleased && t.overrides() == t.baseline {
		t.choosesCeiling, t.choseCeilingAt = false, w.now
		w.count(countCeiling)
		w.setFromOutside(t, t.rule.Hold.MaxTime.Milliseconds())
	}
}

func (w *world) killAllAgents() {
	w.log("every agent dies, and stays dead")
	w.blackout = true
	for _, b := range w.hosts {
		w.killAgent(b)
	}
}

func (w *world) idle(t *topic) {
	t.burstFactor = 0
	w.during(20*interval, "no writes to %s", t.name, func() { t.burstFactor = 1 })
}

func (w *world) backDate(t *topic) {
	t.backDating = pick(w.random, 10*time.Minute, 15*time.Minute, time.Hour)
	w.during(8*interval, "back-dated data on %s", t.name, func() { t.backDating = 0 })
}

func (w *world) rewind(t *topic) {
	g := w.someGroup(t)
	if g.vanished || g.coordinatorDown || g.uncommitted {
		return
	}
	for index, position := range g.positions {
		g.positions[index] = w.random.Int64N(position + 1)
	}
	g.jumpedAt = w.now
	clear(g.dangers)
	w.log("%s rewinds to %v", g.name, g.positions)
	w.slow(g, w.random.between(0, troubleLasts-w.now))
}

func (w *world) vanish(t *topic) {
	g := w.someGroup(t)
	if g.uncommitted {
		return
	}
	vanishedAt := w.now
	g.vanished = true
	w.during(troubleLasts, "%s vanishes", g.name, func() {
		// Only a protected group stays a reader while it is gone, and only if an agent has seen it so.
		resets := g.vanished && g.resetsToLatest && g.protected && w.since(vanishedAt) > 2*interval
		g.vanished, g.jumpedAt = false, w.now
		for _, p := range t.partitions {
			if resets && p.leader != nil {
				w.reset(g, p, vanishedAt)
			}
		}
	})
}

func (w *world) loseCoordinator(t *topic) {
	g := w.someGroup(t)
	g.coordinatorDown = true
	w.during(10*interval, "the coordinator of %s is down", g.name, func() { g.coordinatorDown = false })
}

func (w *world) moveLeader(t *topic) {
	p := pick(w.random, t.partitions...)
	if r := pick(w.random, p.replicas...); !r.broker.down && r.end == p.end() {
		w.log("%s leads", r)
		p.leader = r
	}
}

func (w *world) reassign(t *topic) {
	p, target := pick(w.random, t.partitions...), pick(w.random, w.brokers...)
	if p.leader == nil || target.down || p.replicaOn(target) != nil {
		return
	}
	index := w.random.IntN(len(p.replicas))
	old, moved := p.replicas[index], w.newReplica(p, target, p.leader.start)
	w.log("%s moves to broker %d", old, target.id)
	w.follow(moved)
	t.movedAt = w.now
	old.dir.disk.usedBytes -= old.sizeBytes()
	old.twin.dir.disk.usedBytes -= old.twin.sizeBytes()
	defer w.unsettle(t)
	if p.replicas[index] = moved; p.leader == old {
		p.leader = moved
	}
}

// revert is a tool that applies the settings it knows, once or again and again.
func (w *world) revert(t *topic) {
	for round := range pick(w.random, 1, 1, 6) {
		w.after(time.Duration(round)*3*interval, func() {
			if !w.calm && t.overrides() != t.baseline {
				w.log("somebody reverts %s to %v", t.name, t.baseline)
				w.alter(t, t.baseline, w.now)
				w.noteUndone(t)
			}
		})
	}
}

func (w *world) changeFromOutside(t *topic) {
	w.setFromOutside(t, minutesMs(pick[int64](w.random, 19, 21, 25))+int64(len(t.changes)))
}

func (w *world) setFromOutside(t *topic, retentionMs int64) {
	next := t.overrides()
	next[byTime] = retentionMs
	w.log("somebody sets %s to %v", t.name, next)
	t.former = append(t.former, t.baseline)
	t.baseline[byTime] = retentionMs
	w.alter(t, next, w.now)
	t.outsideChanges = len(t.changes)
	w.unsettle(t)
	w.loseHold(t)
	w.handsOff(t)
}

func (w *world) setDown(b *broker, down bool) {
	b.down = down
	for r := range w.replicas {
		r.partition.elect()
		w.replicate(r.partition)
	}
}

func (w *world) stopBroker(b *broker) {
	w.setDown(b, true)
	w.during(8*interval, "broker %d is down", b.id, func() {
		b.upAt = w.now
		for _, t := range w.topics {
			if t.hasReplicaOn(b) {
				t.unsettledAt = w.now
			}
		}
		for _, dir := range b.dirs {
			dir.disk.answered = 0
		}
		w.setDown(b, false)
	})
}

func (w *world) killAgent(b *broker) {
	if p := b.agent.process; p != nil {
		w.log("%s is killed", p.name)
		p.kill()
		b.agent.crashed(w.random)
	}
}

func (w *world) delayConfigs(b *broker) {
	b.configLag = w.random.between(2*time.Second, 2*interval)
	w.during(15*interval, "broker %d gets settings late", b.id, func() { b.configLag = 0 })
}

func (w *world) stopLedger() {
	w.ledger.down = true
	w.during(8*interval, "%s has no leader", "the ledger", func() { w.ledger.down = false })
}

func (w *world) rollOutRules() {
	for _, b := range w.hosts {
		if b.agent.oldRules = w.random.chance(0.5); b.agent.oldRules {
			w.during(2*troubleLasts, "%s has the old rule file", b.agent, func() { b.agent.oldRules = false })
			for _, t := range w.topics {
				t.mixedRules = true
			}
		}
	}
}

func (w *world) killAnyAgent(*broker) { w.killAgent(pick(w.random, w.hosts...)) }
