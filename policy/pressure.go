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
	// gone counts, by replica, the leading segments that the steps free.
	gone map[*replicaView]int
	shed map[*topicView]bool
	// reclaimGoesOn assumes that what readers pass will be reclaimed in later cycles too.
	reclaimGoesOn bool
	// reactionSeconds is the time from a decision to free space until it is surely back.
	reactionSeconds float64
}

// projection is a filesystem's future under a relief.
type projection struct {
	growth growthCurve
	// pendingBytes are as good as free: renamed, below the log start, or due at the next check.
	pendingBytes float64
}

func (e *evaluation) relieveDisks() {
	for _, disk := range e.disks {
		if disk.FreeBytes.IsUnknown() || e.Topics == nil || e.Offline {
			continue
		}
		r := &relief{evaluation: e, disk: disk, gone: map[*replicaView]int{}, shed: map[*topicView]bool{}}
		for _, replica := range disk.replicas {
			if replica.settings != nil && replica.flow.steady.Bytes > 0 && !replica.topic.Internal {
				r.reactionSeconds = max(r.reactionSeconds, 2*(e.unlinkSeconds(*replica.settings)+freshIntervals*e.rules.Interval.Seconds()))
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
	r.reclaim(r.disk.reclaimable, r.isPressed,
		fmt.Sprintf("Kafka's growth takes %s into its reserve within %s, and every reader has passed this data", r.disk.Path, units.FormatSeconds(r.horizonSeconds())))
	r.tighten()

	r.reclaimGoesOn = true
	fullSeconds := r.secondsToFull(r.project())
	if fullSeconds > r.horizonSeconds() {
		return
	}
	filling := Incident{Kind: IncidentDiskFilling, Path: r.disk.Path}
	filling.Message = fmt.Sprintf("%s is full %s, even with all that is harmless done; %s", r.disk.Path, inWords(fullSeconds), r.whatComesNext())
	r.page(filling)
	// Nothing that costs a reader data is done before a page.
	if !slices.ContainsFunc(r.Memory.remembered.Incidents, func(open Incident) bool { return open.Subject() == filling.Subject() }) {
		return
	}
	r.shedHolds()
	r.reclaim(r.unreadCandidates(), r.isAboutToFill, r.disk.Path+" would fill, and the rule says delete_unread")
}

func (r *relief) horizonSeconds() float64 { return max(r.rules.LookAhead.Seconds(), r.reactionSeconds) }

func (r *relief) project() projection {
	p := projection{pendingBytes: float64(r.disk.PendingBytes), growth: growthCurve{horizonSeconds: r.horizonSeconds()}}
	for _, replica := range r.disk.replicas {
		limits, gone := Retention{Ms: -1, Bytes: -1}, 0
		if replica.settings != nil && !replica.stuck {
			limits, gone = r.limitsOf(replica), max(r.gone[replica], len(replica.deletable()))
		}
		p.pendingBytes += float64(sumBytes(replica.Segments[:gone]))
		r.addGrowth(&p.growth, replica, limits, gone)
	}
	return p
}

// limitsOf returns the limits under which a replica goes on growing.
func (r *relief) limitsOf(replica *replicaView) Retention {
	topic, limits := replica.topic, replica.settings.DiskRetention()
	if r.shed[topic] {
		limits = topic.hold.baseline.retention()
	} else if topic.hold.open && topic.hold.intent.Tight {
		limits = topic.hold.ceiling.retention()
	}
	keepsUp := len(replica.readers) > 0 && !slices.ContainsFunc(replica.readers, func(reader *readerView) bool {
		pace, _ := r.paceOf(reader)
		return reader.problem != "" || reader.group.pin != nil || (pace != PaceCaughtUp && pace != PaceKeepingUp)
	})
	if r.reclaimGoesOn && keepsUp && r.mayReclaim(topic) && r.canWrite(topic) {
		keptMs := max(topic.rule.Reclaim.MinAge, freshIntervals*r.rules.Interval).Milliseconds()
		limits.Ms = slices.MinFunc([]int64{limits.Ms, keptMs}, compareLimits)
	}
	return limits
}

func (r *relief) freeBytes(p projection) float64 {
	return float64(r.disk.FreeBytes.Or(0)) + p.pendingBytes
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
	p := r.project()
	seconds := r.secondsToFull(p)
	return seconds <= r.reactionSeconds || (seconds < forever && r.freeBytes(p) < float64(r.disk.ReserveBytes.Or(0)))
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
	return topic.rule.Reclaim != nil && topic.frozen == nil && topic.hold.foreign == "" && e.whyReadersUnproven(topic) == ""
}

func (r *relief) unreadCandidates() []candidate {
	var found []candidate
	for _, replica := range r.disk.replicas {
		topic := replica.topic
		if replica.settings == nil || replica.stuck || !r.mayReclaim(topic) || !topic.rule.Reclaim.DeleteUnread || (len(topic.pins) > 0 && !r.shed[topic]) {
			continue
		}
		found = append(found, slices.DeleteFunc(r.candidates(replica), func(c candidate) bool { return !c.oldEnough || c.index < r.gone[replica] })...)
	}
	sortCandidates(found)
	return found
}

// heldTopics are those with a hold that the agent may touch and a replica on the disk, lowest priority first.
func (r *relief) heldTopics() []*topicView {
	var held []*topicView
	for name := range r.disk.topics {
		if topic := r.topics[name]; topic != nil && len(topic.hold.raised) > 0 && topic.hold.rule != nil && topic.frozen == nil && topic.hold.foreign == "" {
			held = append(held, topic)
		}
	}
	slices.SortFunc(held, func(a, b *topicView) int {
		return cmp.Or(cmp.Compare(a.rule.Priority, b.rule.Priority), cmp.Compare(r.disk.topics[b.name].HeldBytes, r.disk.topics[a.name].HeldBytes), cmp.Compare(a.name, b.name))
	})
	return held
}

// lowering is what lower limits on a held topic would free at once: by replica, the leading segments.
type lowering struct {
	topic *topicView
	gone  map[*replicaView]int
}

// lowerings passes over a hold that frees nothing on this disk.
func (r *relief) lowerings(limitsOf func(*topicView) (Settings, bool)) []lowering {
	var found []lowering
	for _, topic := range r.heldTopics() {
		settings, possible := limitsOf(topic)
		gone := map[*replicaView]int{}
		for _, replica := range topic.replicas {
			taken := len(replica.takenBy(settings.retention()))
			if possible && slices.Contains(r.disk.LogDirs, replica.dir.Path) && !replica.stuck && taken > max(r.gone[replica], len(replica.deletable())) {
				gone[replica] = taken
			}
		}
		if len(gone) > 0 {
			found = append(found, lowering{topic, gone})
		}
	}
	return found
}

// tighten asks the writer, and stops counting on one that does not follow.
func (r *relief) tighten() {
	steps := r.lowerings(r.tightSettings)
	askedSinceMs := func(topic *topicView) int64 {
		if topic.hold.intent.Tight {
			return r.nowMs
		}
		return cmp.Or(topic.past.tightenAskedMs, r.nowMs)
	}
	count := r.takeSteps(len(steps), func(step int) {
		topic := steps[step].topic
		if r.canWrite(topic) && secondsBetween(askedSinceMs(topic), r.nowMs) <= freshIntervals*r.rules.Interval.Seconds() {
			maps.Copy(r.gone, steps[step].gone)
		}
	}, r.isPressed)
	for _, step := range steps[:count] {
		step.topic.own.Tighten, step.topic.all.Tighten, step.topic.next.tightenAskedMs = true, true, askedSinceMs(step.topic)
	}
}

func (r *relief) shedHolds() {
	steps := r.lowerings(func(topic *topicView) (Settings, bool) { return topic.hold.baseline, true })
	count := r.takeSteps(len(steps), func(step int) {
		maps.Copy(r.gone, steps[step].gone)
		r.shed[steps[step].topic] = true
	}, r.isAboutToFill)
	for _, step := range steps[:count] {
		step.topic.hold.shedFor = fmt.Sprintf("%s on broker %d would fill; %s", r.disk.Path, r.peers.self, step.topic.costOfShedding())
	}
}

// costOfShedding names the offsets that the baseline takes at once from readers on this broker.
func (t *topicView) costOfShedding() string {
	offsets := map[string]int64{}
	for _, replica := range t.replicas {
		if taken := len(replica.takenBy(t.hold.baseline.retention())); taken > 0 {
			for _, loss := range replica.lossesBelow(replica.log.endOf(taken - 1)) {
				offsets[loss.Name] += loss.ToOffset - loss.FromOffset
			}
		}
	}
	var costs []string
	for _, name := range slices.Sorted(maps.Keys(offsets)) {
		costs = append(costs, fmt.Sprintf("%s loses %s", units.Text(name), plural(offsets[name], "offset")))
	}
	return cmp.Or(strings.Join(costs, ", "), "nobody loses data at once") + " of " + t.name + " here"
}

func (r *relief) whatComesNext() string {
	const shown = 3
	var steps []string
	for _, topic := range r.heldTopics() {
		if len(steps) < shown {
			steps = append(steps, fmt.Sprintf("shed the hold on %s (%s)", topic.name, topic.costOfShedding()))
		}
	}
	if len(r.unreadCandidates()) > 0 {
		steps = append(steps, "delete unread data where rules say delete_unread")
	}
	if len(steps) == 0 {
		return "the rules allow nothing more, so free space by hand: `retaind reclaim` shows how"
	}
	return "at its reserve, enforce mode will " + strings.Join(steps, ", then ")
}
