package sim

import (
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

const (
	// deadlineEvery so many seeds give their first topic a delete_by.
	deadlineEvery = 17
	// deadlineCycles is how many undisturbed ones an agent may take to trim a partition, in its turn or out of it.
	deadlineCycles = 4
)

// The promises of delete_by.
const (
	KeepsDeadline Invariant = "no record outlives delete_by but after an incident, and for a reason"
	DeletesDue    Invariant = "delete_by takes only records that are due"
)

var (
	countExpiry       = counter("agents: deletions for delete_by")
	countByArrival    = counter("checked: deletions for delete_by past a future timestamp")
	countDeadlineKept = counter("checked: looks at which no record had outlived delete_by")
	excuseOverdue     = counter("overdue record excused: an obstacle, and its incident")
)

// deadline is the model's account of a topic's delete_by.
type deadline struct {
	// stampsAhead is how far in the future the next record is stamped.
	stampsAhead time.Duration
	// hinderedAt is the last cycle with something that keeps agents from deleting.
	hinderedAt time.Duration
	watches    map[watchKey]*watch
}

type watchKey struct {
	process   *process
	partition *partition
}

// watch is a run of undisturbed cycles in which a process has followed a partition.
type watch struct{ since, lastAt time.Duration }

// addDeadline draws from a stream of its own, so that the other seeds stay as they are.
func (w *world) addDeadline() {
	if w.seed%deadlineEvery != deadlineEvery-1 || w.isHealthy {
		return
	}
	random, t := newDice(w.seed, 2<<32), w.topics[0]
	deleteBy := pick(random, 14*interval, 20*interval, 24*interval)
	if t.rule.Retention != nil {
		deleteBy = max(deleteBy, t.rule.Retention.Time)
	}
	for _, rule := range []*model.TopicRule{&t.rule, &t.oldRule} {
		rule.DeleteBy = deleteBy
		if rule.Hold != nil {
			rule.Hold.MaxTime = min(rule.Hold.MaxTime, deleteBy)
		}
	}
	t.deadline = deadline{hinderedAt: longAgo, watches: map[watchKey]*watch{}}
	if random.chance(0.5) {
		w.after(history+random.between(2*interval, 8*interval), func() { t.stampsAhead = 1000 * time.Hour })
	}
	w.log("%s has delete_by %s", t.name, deleteBy)
}

// isExpiring tells a deletion for the deadline from a reclaim.
func (p *process) isExpiring(part *partition, start int64) bool {
	return p.agent != nil && slices.ContainsFunc(p.agent.report.Plan.Actions, func(action model.Action) bool {
		return action.Kind == model.ActionExpire && slices.ContainsFunc(action.Trims, func(trim model.Trim) bool {
			return trim.TopicPartition == part.key() && trim.ToOffset == start
		})
	})
}

// checkExpiry comes before a deletion for the deadline. A rule has asked for it, so the twin gets it too.
func (w *world) checkExpiry(p *process, part *partition, start int64) {
	t := part.topic
	w.log("%s deletes %s up to %d for delete_by", p.name, part.key(), start)
	w.count(countExpiry)
	for offset := part.leader.start; offset < start; offset++ {
		taken := part.records[offset]
		byTimestamp := time.Duration(p.host.nowMs(w.now)-taken.timestampMs) * time.Millisecond
		if age := max(byTimestamp, w.since(taken.arrivedAt)); t.rule.DeleteBy == 0 || age < t.rule.DeleteBy-w.allowance(p, t)-time.Second {
			w.fail(DeletesDue, "%s deletes offset %d of %s at the age of %s, under delete_by %s", p.name, offset, part.key(), age, t.rule.DeleteBy)
		}
		if byTimestamp < 0 {
			w.count(countByArrival)
		}
	}
	part.leader.twin.start = max(part.leader.twin.start, start)
	// It may have been all that shielded back-dated records.
	t.oddAt = w.now
	for _, g := range t.readers {
		clear(g.dangers)
	}
}

// allowance is the greatest if a broker has not told how often it checks.
func (w *world) allowance(p *process, t *topic) time.Duration {
	most := t.rule.DeleteBy / 2
	var checkEvery time.Duration
	for _, b := range w.brokers {
		if b.down || b.upAt >= p.agent.cycleBegan {
			return most
		}
		checkEvery = max(checkEvery, b.checkEvery)
	}
	return min(most, t.rule.DeleteBy/50+4*interval+checkEvery+t.deleteDelay)
}

// checkDeadline follows each of an agent's cycles.
func (w *world) checkDeadline(a *agent, p *process) {
	t := w.topics[0]
	if t.rule.DeleteBy == 0 {
		return
	}
	if t.frozen || slices.ContainsFunc(a.report.Freezes, func(freeze model.Freeze) bool { return freeze.Covers(t.name) }) || !a.report.Agent.CanAct {
		t.hinderedAt = w.now
	}
	for _, part := range t.partitions {
		key := watchKey{p, part}
		if p.disturbed || part.leader == nil || a.replicaOf(part) == nil {
			delete(t.watches, key)
			continue
		}
		if t.watches[key] == nil || w.since(t.watches[key].lastAt) > 3*interval/2 {
			t.watches[key] = &watch{since: w.now}
		}
		t.watches[key].lastAt = w.now
		if w.since(t.watches[key].since) >= (deadlineCycles-1)*interval && part.leader.start < part.end() {
			w.checkOldest(a, part, t.watches[key].since)
		}
	}
}

// checkOldest asks that the first record lasts no longer than until the agent's next cycle.
func (w *world) checkOldest(a *agent, part *partition, watchedSince time.Duration) {
	t, oldest := part.topic, part.records[part.leader.start]
	// From a future timestamp on, a record counts from when the agent is sure to have seen it.
	isFuture := func(r record) bool { return r.timestampMs > epoch.Add(r.arrivedAt).UnixMilli() }
	age := w.since(oldest.arrivedAt)
	if slices.ContainsFunc(part.records[:part.leader.start+1], isFuture) {
		age = min(age, w.since(watchedSince))
	}
	isTold := slices.ContainsFunc(a.report.Incidents, func(open report.Incident) bool { return open.Kind == report.IncidentDeadline })
	switch {
	case age+interval <= t.rule.DeleteBy+2*w.skewSpread():
		w.count(countDeadlineKept)
	case w.since(t.hinderedAt) > deadlineCycles*interval:
		w.fail(KeepsDeadline, "offset %d of %s is %s old under delete_by %s, and nothing hinders %s", part.leader.start, part.key(), age, t.rule.DeleteBy, a)
	case !isTold && w.since(t.hinderedAt) == 0 && age > t.rule.DeleteBy+2*w.skewSpread():
		w.fail(KeepsDeadline, "offset %d of %s is %s old under delete_by %s, and %s has no incident", part.leader.start, part.key(), age, t.rule.DeleteBy, a)
	default:
		w.count(excuseOverdue)
	}
}

// leadingClock is a process's, with the lead that is planted.
type leadingClock struct{ *process }

func (c leadingClock) Now() time.Time { return c.process.Now().Add(c.world.sabotage.ClockLead) }
