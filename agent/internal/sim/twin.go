package sim

import (
	"slices"
	"time"
)

// The twin is the same cluster without retaind. Each replica and disk has one, which gets
// the same records, faults and changes from people at the same moments, and no write of an agent's.

// answerCycles is what answering a change in a disk's inflow may take: measuring it, and freeing space.
const answerCycles = reliefCycles + 2

// twinOverridesOn returns what people have set on the topic, as far as it has reached a broker.
func (t *topic) twinOverridesOn(b *broker, now time.Duration) limits {
	return t.changes[t.changesOn(b, now)-1].baseline
}

// checkAgainstTwin comes before a pass moves a replica's log start, and after that of its twin.
func (w *world) checkAgainstTwin(r *replica, start int64) {
	t := r.partition.topic
	w.count(countTwinPass)
	// Segments roll at other offsets in the twin, which by itself moves a deletion by up to a segment.
	kept := max(r.twin.start, r.startUnder(t.twinOverridesOn(r.broker, w.now), w.now))
	if start <= kept {
		return
	}
	if excuse := w.excuseHarm(r, start); excuse != "" {
		w.count(excuse)
		return
	}
	w.fail(NoHarm, "%s deletes offsets %d to %d under %v, which its twin keeps under %v",
		r, kept, start-1, t.overridesOn(r.broker, w.now), t.baseline.on(r.broker))
}

// excuseHarm names why no agent could keep a replica's log start from passing its twin's.
func (w *world) excuseHarm(r *replica, start int64) Counter {
	t := r.partition.topic
	isByFormer := slices.ContainsFunc(t.former, func(former limits) bool { return r.startUnder(former, w.now) >= start })
	switch {
	case isByFormer && t.raced:
		return excuseHarmRaced
	case isByFormer && t.forgotten:
		return excuseHarmOldCopy
	}
	// All that is left to excuse is an override that was enough when it was written, and hides a default that is now higher.
	inForce := t.changes[t.changesOn(r.broker, w.now)-1]
	hidesDefault := inForce.baseline[byTime] == 0 && inForce.overrides[byTime] != 0 && inForce.lookedAt <= t.unsettledAt
	switch {
	case !hidesDefault:
		return ""
	case w.blackout && t.answeredAt <= t.unsettledAt:
		return excuseHarmAllDead
	case t.forgotten || t.strayed:
		return excuseHarmUnrecorded
	case t.answeredAt > t.unsettledAt:
		return ""
	}
	return excuseHarmUnanswered
}

// unsettle notes a change in what the topic inherits, which only an agent's next cycle can answer.
func (w *world) unsettle(t *topic) {
	t.unsettledAt = w.now
	for r := range t.replicas {
		r.dir.disk.answered = 0
	}
}

// noteFull keeps, for the end of the run, why the agents may not be to blame for a full disk.
func (w *world) noteFull(d *disk) {
	d.filled, d.filledAt, d.filledInBlackout = true, w.now, w.blackout
	switch {
	case d.answered < answerCycles && w.blackout:
		d.excuse = excuseFullAllDead
	case d.answered < answerCycles:
		d.excuse = excuseFullUnanswered
	}
	for r := range w.replicas {
		if r.dir.disk == d {
			w.loseHold(r.partition.topic) // the readers are owed the new room after an agent's next chance
		}
		keepsMore := r.sizeBytes()+r.deletedBytes > r.twin.sizeBytes()+r.twin.deletedBytes
		if d.excuse == "" && r.dir.disk == d && keepsMore {
			d.excuse = w.excuseKeeping(r.partition.topic, d)
		}
	}
}

// excuseKeeping names why no agent could bring a topic down to what a disk can take.
func (w *world) excuseKeeping(t *topic, d *disk) Counter {
	// Only a size limit can bound a hold whose time is not cut, and only a live agent can shed it.
	isUnwatched := w.since(d.watchedSince) < answerCycles*interval
	isUnbounded := isUnwatched && t.baseline[bySize] == 0
	answerableAt := d.answeredAt - reliefCycles*interval
	switch {
	case t.raced || t.forgotten || t.strayed:
		return excuseFullUnrecorded
	case w.since(t.frozenByHandAt) < answerCycles*interval || t.frozenByHandAt > d.answeredAt:
		return excuseFullFrozen
	case isUnbounded && t.pinnedUntil > answerableAt:
		return excuseFullPinned
	}
	return ""
}

// checkTwinDisks ends a run. A twin that fills later dies all the same.
func (w *world) checkTwinDisks() {
	for _, d := range w.disks() {
		switch {
		case !d.filled && d.wasHeldUnwatched && d.isTight():
			w.count(countOutlived)
		case !d.filled:
		case d.twin.filled:
			w.count(countTwinFull)
		case d.excuse != "":
			w.count(d.excuse)
		case d.filledInBlackout:
			w.fail(NoHarm, "%s was full at %.2fs with every agent dead, and its twin never is", d.name, d.filledAt.Seconds())
		default:
			w.fail(NoHarm, "%s was full at %.2fs under live agents, and its twin never is", d.name, d.filledAt.Seconds())
		}
	}
}

// watcher is the agent that answers for a broker's disks: its own, or else the writer.
func (w *world) watcher(b *broker) *agent {
	if !b.agent.isSilent() {
		return b.agent
	}
	return w.writer
}

// noteAnswers follows an undisturbed cycle.
func (w *world) noteAnswers(a *agent) {
	for _, d := range w.disks() {
		if w.watcher(d.broker) != a || d.broker.down {
			continue
		}
		if w.since(d.watchedAt) > 3*interval/2 {
			d.watchedSince = w.now
		}
		d.watchedAt = w.now
		d.answered++
		if w.since(d.watchedSince) >= 2*interval {
			d.answeredAt = a.cycleBegan - 2*interval
		}
	}
	for _, t := range w.topics {
		_, contested := t.appendsSince(a.process, a.cycleBegan-interval)
		if !contested && !t.frozenByHand && a.changesSeen(t, a.cycleBegan) >= a.process.settingsSeen[t] {
			t.answeredAt = a.cycleBegan
		}
	}
}

// disksAllow is the model's own word on whether a topic's disks can take what its
// protected readers need and a renewal on top, for good, outside the reserve.
func (w *world) disksAllow(t *topic) bool {
	for r := range t.replicas {
		d := r.dir.disk
		if d.filled && w.since(d.filledAt) < 5*interval {
			return false // a report from before it got more room may still count
		}
		neededBytes := int64(0)
		for other := range w.replicas {
			if other.dir.disk == d {
				neededBytes += w.peakBytesOf(other)
			}
		}
		// A hold that was shed also waits for the pressure to end.
		if t.shedAt != longAgo {
			neededBytes = max(neededBytes, d.usedBytes+slices.Max(d.recentTickBytes[:])*int64(lookAhead/tick))
		}
		if float64(max(neededBytes, d.usedBytes)) > (1-reserveShare)*float64(d.capacityBytes) {
			return false
		}
	}
	return true
}

// peakBytesOf is what a replica grows to at its highest recent inflow, if it keeps its baseline and what its readers need.
func (w *world) peakBytesOf(r *replica) int64 {
	const renewal = 3 * actBefore
	t := r.partition.topic
	keptMs := t.baseline.on(r.broker)[byTime]
	for _, g := range t.readers {
		for _, p := range t.partitions {
			if offset := max(g.positions[p.id], p.replicas[0].start); g.protected && offset < p.end() {
				keptMs = max(keptMs, r.broker.nowMs(w.now+renewal)-p.records[offset].timestampMs)
			}
		}
	}
	tickBytes := t.recordBytes
	for _, record := range r.partition.records[max(0, len(r.partition.records)-len(r.dir.disk.recentTickBytes)):] {
		tickBytes = max(tickBytes, record.bytes)
	}
	ticks := (time.Duration(keptMs)*time.Millisecond + r.broker.checkEvery + t.deleteDelay) / tick
	return max(r.sizeBytes()+tickBytes*int64(renewal/tick), tickBytes*int64(ticks)) + t.segmentBytes
}
