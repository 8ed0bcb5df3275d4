package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/retaind/retaind/policy/units"
)

// relief is the steps taken so far against the pressure on one filesystem.
type relief struct {
	*evaluation
	disk *diskView
	// gone counts, by replica, the leading segments that a reclaim takes.
	gone map[*replicaView]int
	// lowered holds the limits that holds come down to.
	lowered map[*topicView]Retention
	shed    map[*topicView]bool
	// reclaimGoesOn assumes that what readers pass will be reclaimed in later cycles too.
	reclaimGoesOn bool
	// returnSeconds is the time from a decision to free space until it is back.
	returnSeconds float64
}

// projection is a filesystem's future under a relief.
type projection struct {
	growth growthCurve
	// pendingBytes are as good as free: renamed, below the log start, or due at the next check.
	pendingBytes float64
}

func (e *evaluation) relieveDisks() {
	e.memory.remembered.fillingSinceMs = map[string]int64{}
	for _, disk := range e.watchedDisks() {
		if disk.FreeBytes.IsUnknown() || e.Topics == nil || e.Offline {
			continue
		}
		r := &relief{evaluation: e, disk: disk, gone: map[*replicaView]int{}, shed: map[*topicView]bool{}}
		for _, t := range disk.tenants {
			if t.topic != nil && t.flow.steady.Bytes > 0 && !t.topic.Internal {
				r.returnSeconds = max(r.returnSeconds, t.unlinkSeconds+freshIntervals*e.rules.Interval.Seconds())
			}
		}
		r.relieve()
	}
}

// relieve goes down the four steps only as far as needed.
func (r *relief) relieve() {
	if !r.isPressed() {
		return
	}
	r.reclaim(r.disk.reclaimable, r.isPressed, fmt.Sprintf(
		"Kafka's growth takes %s into its reserve within %s, and every reader has passed this data",
		r.disk.Path, units.FormatSeconds(r.horizonSeconds())))
	if r.isPressed() {
		r.tighten()
	}

	r.reclaimGoesOn = true
	fullSeconds := r.secondsToFull(r.project())
	// Another broker's disk is this agent's business only while a hold is on it.
	if fullSeconds > r.horizonSeconds() || (r.disk.broker != nil && len(r.raisedTopics()) == 0) {
		return
	}
	filling := Incident{Kind: IncidentDiskFilling, Path: r.disk.Path}
	if r.disk.broker != nil {
		filling.Path = r.nameOf(r.disk)
	}
	filling.Message = fmt.Sprintf("%s is full %s, even with all that is harmless done; %s", filling.Path, inWords(fullSeconds), r.whatComesNext())
	r.page(filling)
	// Growth has lasted at the second look at the earliest, so a page comes before anything that costs a reader data.
	if r.isAboutToFill() && r.hasGrowthLasted() {
		r.shedHolds()
		r.reclaim(r.unreadCandidates(), r.isAboutToFill, r.disk.Path+" would fill, and the rule says delete_unread")
	}
}

// reactionSeconds is how near a full disk may come before waiting is too late.
func (r *relief) reactionSeconds() float64 { return 2 * r.returnSeconds }

func (r *relief) horizonSeconds() float64 {
	return max(r.rules.LookAhead.Seconds(), r.reactionSeconds())
}

// project errs towards a fuller disk: the inflow stays up, and holds are renewed whatever their room.
func (r *relief) project() projection { return r.projectAt(steadyRate, true) }

// projectOngoing is for the steps that cost data. Outside the reserve it leaves
// out a burst that is over, and trusts the holds to stop at the end of their room.
func (r *relief) projectOngoing() projection {
	p := r.projectAt(ongoingRate, false)
	if r.isInReserve(p) {
		return r.project()
	}
	return p
}

func (r *relief) projectAt(inflow rateOf, pastRoom bool) projection {
	p := projection{pendingBytes: float64(r.disk.PendingBytes), growth: growthCurve{horizonSeconds: r.horizonSeconds()}}
	for _, t := range r.disk.tenants {
		held := r.heldLimitsOf(t.topic)
		gone := t.freedBy(t.limitsWith(held), r.gone[t.replica])
		p.pendingBytes += float64(gone.bytes)
		limits := t.limitsWith(held.atLeast(r.renewedLimitsOf(t.topic, pastRoom)))
		t.addTo(&p.growth, r.withReclaim(t, limits), gone, inflow(t.flow))
	}
	return p
}

// heldLimitsOf returns the topic's hold after the steps taken.
func (r *relief) heldLimitsOf(topic *topicView) Retention {
	if topic == nil || r.shed[topic] {
		return Retention{}
	}
	if lowered, ok := r.lowered[topic]; ok {
		return lowered
	}
	return topic.heldLimits()
}

// renewedLimitsOf returns what renewals make of a hold within the horizon.
func (r *relief) renewedLimitsOf(topic *topicView, pastRoom bool) Retention {
	if topic == nil || r.shed[topic] || len(topic.hold.raised) == 0 || topic.all.Wants == "" || topic.frozen != nil {
		return Retention{}
	}
	limits := r.neededLimits(topic, r.horizonSeconds())
	if pastRoom {
		return limits
	}
	return limits.atMost(topic.all.Room.Most)
}

// withReclaim lowers the limits under which a replica grows to what later reclaims leave of it.
func (r *relief) withReclaim(t tenant, limits Retention) Retention {
	if !r.reclaimGoesOn || t.topic == nil || t.broker != nil || !r.mayReclaim(t.topic) || !r.canWrite(t.topic) {
		return limits
	}
	readers := t.replica.readers
	if len(readers) == 0 || slices.ContainsFunc(readers, func(reader *readerView) bool { return !r.keepsUp(reader) }) {
		return limits
	}
	kept := max(t.topic.rule.Reclaim.MinAge, freshIntervals*r.rules.Interval)
	return limits.atMost(Retention{Ms: kept.Milliseconds(), Bytes: -1})
}

func (r *relief) freeBytes(p projection) float64 {
	return float64(r.disk.FreeBytes.Or(0)) + p.pendingBytes
}

func (r *relief) isInReserve(p projection) bool {
	return r.freeBytes(p) < float64(r.disk.ReserveBytes.Or(0))
}

// isPressed is true when Kafka's own growth takes the filesystem into its reserve, or deeper into it.
func (r *relief) isPressed() bool {
	p := r.project()
	roomBytes := max(r.freeBytes(p)-float64(r.disk.ReserveBytes.Or(0)), p.pendingBytes, 1)
	seconds, _ := p.growth.reaches(roomBytes)
	return seconds < forever
}

func (r *relief) secondsToFull(p projection) float64 {
	seconds, _ := p.growth.reaches(max(r.freeBytes(p), 1))
	return seconds
}

// isAboutToFill holds the harmful steps back until the reserve is reached, or waiting would be too late.
func (r *relief) isAboutToFill() bool {
	p := r.projectOngoing()
	seconds := r.secondsToFull(p)
	return seconds <= r.reactionSeconds() || (seconds < forever && r.isInReserve(p))
}

// takeSteps takes as few of the steps, in order, as end the trouble, or all, and returns how many.
func (r *relief) takeSteps(steps int, take func(step int), troubled func() bool) int {
	gone, shed := r.gone, r.shed
	takeFirst := func(count int) {
		r.gone, r.shed = maps.Clone(gone), maps.Clone(shed)
		for step := range count {
			take(step)
		}
	}
	count := sort.Search(steps, func(count int) bool { takeFirst(count); return !troubled() })
	takeFirst(count)
	return count
}

// canWrite is false when a step on the topic is likely to fail. It is still tried, but not counted on.
func (e *evaluation) canWrite(topic *topicView) bool {
	return e.CannotAct == "" && e.Refusals[topic.name] == nil
}

func (r *relief) reclaim(candidates []candidate, troubled func() bool, reason string) {
	count := r.takeSteps(len(candidates), func(step int) {
		if replica := candidates[step].replica; r.canWrite(replica.topic) {
			r.gone[replica] = max(r.gone[replica], candidates[step].index+1)
		}
	}, troubled)
	for _, action := range reclaimActions(candidates[:count], reason) {
		r.plan(action)
	}
}

func (e *evaluation) mayReclaim(topic *topicView) bool {
	return topic.rule.Reclaim != nil && topic.frozen == nil && topic.hold.foreign == "" &&
		topic.whyNeverTrimmed() == "" && e.whyReadersUnproven(topic) == ""
}

func (r *relief) unreadCandidates() []candidate {
	var found []candidate
	for _, replica := range r.disk.replicas {
		topic := replica.topic
		if replica.settings == nil || replica.stuck || !r.mayReclaim(topic) || !topic.rule.Reclaim.DeleteUnread {
			continue
		}
		if len(topic.pins) > 0 && !r.shed[topic] {
			continue
		}
		t := r.localTenant(replica)
		gone := t.freedBy(t.limitsWith(r.heldLimitsOf(topic)), r.gone[replica])
		found = append(found, slices.DeleteFunc(r.candidates(replica), func(c candidate) bool { return !c.oldEnough || c.index < gone.segments })...)
	}
	sortCandidates(found)
	return found
}

// raisedTopics are those with a hold and a replica on the disk: lowest priority first, and then the largest.
func (r *relief) raisedTopics() []*topicView {
	heldBytes := map[*topicView]int64{}
	for _, t := range r.disk.tenants {
		if t.topic != nil && len(t.topic.hold.raised) > 0 {
			heldBytes[t.topic] += t.freedBy(t.limitsWith(Retention{}), 0).bytes
		}
	}
	return slices.SortedFunc(maps.Keys(heldBytes), func(a, b *topicView) int {
		return cmp.Or(cmp.Compare(a.rule.Priority, b.rule.Priority), cmp.Compare(heldBytes[b], heldBytes[a]), cmp.Compare(a.name, b.name))
	})
}

// heldTopics are the raised topics that the agent may touch. Its own freeze does not stop it from taking back its own value.
func (r *relief) heldTopics() []*topicView {
	return slices.DeleteFunc(r.raisedTopics(), func(topic *topicView) bool { return topic.hold.rule == nil || topic.standsStill })
}

// freedBytes is what lower limits on a held topic free on the disk at once, besides the steps taken.
func (r *relief) freedBytes(topic *topicView, held Retention) (bytes int64) {
	for _, t := range r.disk.tenants {
		if t.topic == topic {
			before := t.freedBy(t.limitsWith(r.heldLimitsOf(topic)), r.gone[t.replica])
			bytes += t.freedBy(t.limitsWith(held), before.segments).bytes - before.bytes
		}
	}
	return bytes
}

// tighten tells the writer of the pressure, and stops counting on one that does not follow.
func (r *relief) tighten() {
	for _, t := range r.disk.tenants {
		if t.topic != nil {
			t.topic.own.Room.Pressed, t.topic.all.Room.Pressed = true, true
		}
	}
	r.lowered = map[*topicView]Retention{}
	for _, topic := range r.heldTopics() {
		target := r.loweredSettings(topic)
		if target == topic.Settings {
			continue
		}
		if topic.past.tightenAskedOf == topic.heldLimits() {
			topic.next.tightenAskedMs = topic.past.tightenAskedMs
		}
		topic.next.tightenAskedOf, topic.next.tightenAskedMs = topic.heldLimits(), cmp.Or(topic.next.tightenAskedMs, r.nowMs)
		isOverdue := secondsBetween(topic.next.tightenAskedMs, r.nowMs) > freshIntervals*r.rules.Interval.Seconds()
		if r.canWrite(topic) && topic.Refusal == "" && !isOverdue {
			r.lowered[topic] = topic.heldLimits().atMost(target.retention())
		}
	}
}

func (r *relief) whatComesNext() string {
	const shown = 3
	var steps, frozen []string
	for _, topic := range r.raisedTopics() {
		switch {
		case topic.standsStill && len(frozen) < shown:
			frozen = append(frozen, fmt.Sprintf("the hold on %s is frozen and cannot be shed: `retaind release %[1]s` ends it", topic.name))
		case !topic.standsStill && topic.hold.rule != nil && len(steps) < shown:
			steps = append(steps, fmt.Sprintf("shed the hold on %s (%s)", topic.name, topic.costOfShedding()))
		}
	}
	if len(r.unreadCandidates()) > 0 {
		steps = append(steps, "delete unread data where rules say delete_unread")
	}
	next := "the rules allow nothing more, so free space by hand: `retaind reclaim` shows how"
	if len(steps) > 0 {
		next = "at its reserve, enforce mode will " + strings.Join(steps, ", then ")
	}
	return strings.Join(append(frozen, next), "; ")
}
