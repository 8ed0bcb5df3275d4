package sim

import (
	"slices"
	"time"
)

const (
	// smallSkew is as far as a host's clock may be off for other hosts to answer for its replicas.
	smallSkew = 20 * time.Second
	// offFor is the longest that agents may leave a hold off after it was shed or has vanished.
	offFor = actBefore + 2*interval
	// maxReverts is how often they retake a hold.
	maxReverts = 3
)

// promise is the model's own account of what is owed to a topic. None of it comes from an agent's report.
type promise struct {
	baseline limits
	// former are the earlier baselines. After a race, any of them may be the one that stays.
	former []limits
	raced  bool
	// racedTo is what was written over an outside change. A thaw may take that for the baseline too.
	racedTo []limits
	// outsideChanges counts the changes up to the last new value from outside.
	outsideChanges int
	mixedRules     bool

	// frozen is true from a freeze or an outside change until the thaw.
	frozen, needsThaw bool
	// frozenByHand leaves out the agents' own freeze. frozenByHandAt is the last tick of one.
	frozenByHand   bool
	frozenByHandAt time.Duration
	// unsettledAt is the last change in what it inherits, or late write. answeredAt is when a cycle last began that could answer one.
	unsettledAt, answeredAt time.Duration
	// neededAt is when an agent last had a chance to see that a protected reader needs a hold.
	neededAt time.Duration
	// lateWriter has landed a raise late, and is yet to say so. strayed is true if it died first.
	lateWriter *process
	strayed    bool
	// choosesCeiling is true while an operator waits for a release to set the ceiling's value.
	choosesCeiling bool
	choseCeilingAt time.Duration
	// isReleased is true if retaind last wrote the baseline, and isConfirmed if the ledger has confirmed its last intent.
	isReleased, isConfirmed bool

	freezes         int
	controlsRunning int
	reverts         int

	thawedAt, undoneAt, shedAt time.Duration
	// lostHoldAt is when something beyond the agents last lowered the settings.
	lostHoldAt time.Duration
	// pinnedUntil is when the last pin that was tried has surely expired.
	pinnedUntil time.Duration

	appends []appended
	// recordedTo is the ledger's end after the topic's last intent or pin, and lostTo what that was when the ledger was lost.
	recordedTo, lostTo int64
	// thawedTo is the ledger's end after the last thaw. thawLost is true if a copy of a lost ledger may still have the freeze.
	thawedTo int64
	thawLost bool
	// keepers can restore what was lost; it is nil once one has. forgotten is true if none was left.
	keepers   []*agent
	forgotten bool
}

type appended struct {
	by     *process
	at     time.Duration
	intent bool
}

func newPromise(t *topic) promise {
	return promise{
		baseline: t.baseline, thawedAt: longAgo, undoneAt: longAgo, shedAt: longAgo, lostHoldAt: longAgo,
		frozenByHandAt: longAgo, unsettledAt: longAgo, pinnedUntil: longAgo, neededAt: longAgo,
		choseCeilingAt: longAgo,
	}
}

// appendsSince reports whether self has appended an intent for the topic, and others anything.
func (p *promise) appendsSince(self *process, since time.Duration) (own, others bool) {
	for _, record := range p.appends {
		if record.at >= since {
			own, others = own || (record.by == self && record.intent), others || record.by != self
		}
	}
	return own, others
}

// noteUndone is for a hold that was ended by a revert or a late write, which look alike to the agents.
func (w *world) noteUndone(t *topic) {
	t.undoneAt, t.needsThaw = w.now, true
	w.loseHold(t)
	t.reverts++
}

// whyOff names what lets the agents leave a topic unheld now.
func (w *world) whyOff(t *topic) Counter {
	switch {
	case t.frozen:
		return excuseFrozen
	case w.since(t.shedAt) < offFor+2*w.skewSpread():
		return excuseShed
	case w.since(t.undoneAt) < offFor || t.reverts > maxReverts:
		return excuseReverted
	}
	return ""
}

func (w *world) skewSpread() (spread time.Duration) {
	for _, b := range w.hosts {
		spread = max(spread, b.skew.Abs())
	}
	return spread
}

// ceiling is the most that a reader is owed on a broker. During a rollout the lower rule file counts.
func (t *topic) ceiling(g *reader, b *broker) limits {
	if g.isPin() && t.rule.DeleteBy > 0 {
		return limits{t.raisedTo(t.rule.DeleteBy.Milliseconds(), b), -1}
	}
	if g.isPin() {
		return limits{-1, -1}
	}
	hold := t.rule.Hold
	if t.mixedRules && t.oldRule.Hold != nil {
		hold = t.oldRule.Hold
	}
	ceiling := limits{t.raisedTo(hold.MaxTime.Milliseconds(), b), t.baseline.on(b)[bySize]}
	if keepsLess(ceiling[bySize], hold.MaxPartitionBytes) {
		ceiling[bySize] = hold.MaxPartitionBytes
	}
	return ceiling
}

// raisedTo is a broker's time limit under a ceiling. One that would lower another replica's default cannot be set.
func (t *topic) raisedTo(ceilingMs int64, b *broker) int64 {
	for r := range t.replicas {
		if keepsLess(ceilingMs, t.baseline.on(r.broker)[byTime]) {
			return t.baseline.on(b)[byTime]
		}
	}
	return ceilingMs
}

// isBelowCeiling is true for a hold that only a renewal takes as far as a reader is owed.
func (t *topic) isBelowCeiling(g *reader, b *broker) bool {
	inForce, ceiling := t.overrides().on(b), t.ceiling(g, b)
	return keepsLess(inForce[byTime], ceiling[byTime]) || keepsLess(inForce[bySize], ceiling[bySize])
}

func (t *topic) isOutsideChangeOnItsWay(brokers []*broker, now time.Duration) bool {
	return slices.ContainsFunc(brokers, func(b *broker) bool { return t.changesOn(b, now) < t.outsideChanges })
}

func (t *topic) declaredMs() int64 {
	if t.rule.Retention == nil {
		return 0
	}
	return t.rule.Retention.Time.Milliseconds()
}

func (w *world) isOnBaseline(t *topic) bool {
	want := t.baseline
	if declared := t.declaredMs(); declared != 0 {
		want[byTime] = declared
	}
	return t.overrides() == want
}

// checkEnd ends the run once every topic is on its baseline and no write can still be on its way.
func (w *world) checkEnd() {
	timeIsUp := w.now >= w.calmAt+calmLasts
	var excuses []Counter
	for _, t := range w.topics {
		switch {
		case !timeIsUp && w.since(t.choseCeilingAt) < 2*actBefore:
			return // the agents get the time to take it for their own
		case w.isOnBaseline(t) && t.controlsRunning == 0:
		case t.raced && slices.Contains(t.former, t.overrides()):
			excuses = append(excuses, excuseRaced)
		case !timeIsUp:
			return
		case t.keepsRacedValue():
			excuses = append(excuses, excuseRaced)
		case t.strayed:
			excuses = append(excuses, excuseStrayed)
		case t.forgotten:
			excuses = append(excuses, excuseNoCopy)
		default:
			w.fail(EndsOnBaseline, "%s has %v, not %v (declared: %d ms)%s", t.name, t.overrides(), t.baseline, t.declaredMs(), w.agentsWord(t))
		}
	}
	// A twin is given the time to reach its peak.
	awaitsTwin := slices.ContainsFunc(w.disks(), func(d *disk) bool { return d.filled && !d.twin.filled })
	if !timeIsUp && awaitsTwin {
		return
	}
	if !timeIsUp && slices.ContainsFunc(w.hosts, func(b *broker) bool { return b.agent.process != nil && b.agent.process.disturbed }) {
		return
	}
	w.checkTwinDisks()
	for _, excuse := range excuses {
		w.count(excuse)
	}
	for _, d := range w.disks() {
		if d.relieved && !d.filled {
			w.count(countSavedDisk)
		}
	}
	w.over = true
}

// agentsWord is what the writer says of a topic's hold, for a failure's message.
func (w *world) agentsWord(t *topic) string {
	if w.writer != nil {
		for _, hold := range w.writer.report.Holds {
			if hold.Topic == t.name {
				return "; the writer says: " + hold.Waiting
			}
		}
	}
	return ""
}

// keepsRacedValue is true if a write over an outside change has left one of its limits, and the other is back.
func (t *topic) keepsRacedValue() bool {
	now := t.overrides()
	return slices.ContainsFunc(t.racedTo, func(raced limits) bool {
		return now == raced || now == limits{raced[byTime], t.baseline[bySize]}
	})
}
