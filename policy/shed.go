package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// shedPagesFor keeps the incident open after a hold was shed.
const shedPagesFor = time.Hour

// shedHolds sheds as few holds as save the disk, lowest priority first.
func (r *relief) shedHolds() {
	steps := slices.DeleteFunc(r.heldTopics(), func(topic *topicView) bool { return r.freedBytes(topic, Retention{}) == 0 })
	if !r.wouldSheddingMatter(steps) {
		return
	}
	count := r.takeSteps(len(steps), func(step int) { r.shed[steps[step]] = true }, r.isAboutToFill)
	for _, topic := range steps[:count] {
		topic.hold.shedFor = fmt.Sprintf("%s would fill; %s", r.nameOf(r.disk), topic.costOfShedding())
	}
}

// wouldSheddingMatter spares readers a loss that saves nothing. Inside the reserve every byte matters.
func (r *relief) wouldSheddingMatter(holds []*topicView) bool {
	before := r.projectOngoing()
	if r.isInReserve(before) {
		return true
	}
	without := *r
	without.shed = map[*topicView]bool{}
	for _, topic := range holds {
		without.shed[topic] = true
	}
	return r.secondsToFull(without.projectOngoing())-r.secondsToFull(before) >= r.returnSeconds
}

// hasGrowthLasted tells a burst from a disk that is filling. It waits half of
// the time that is left, and no longer than space takes to return.
func (r *relief) hasGrowthLasted() bool {
	name := r.nameOf(r.disk)
	sinceMs := min(cmp.Or(r.Memory.remembered.fillingSinceMs[name], r.nowMs), r.nowMs)
	r.memory.remembered.fillingSinceMs[name] = sinceMs
	patienceSeconds := min(r.secondsToFull(r.projectOngoing())/2, r.returnSeconds)
	return sinceMs < r.nowMs && secondsBetween(sinceMs, r.nowMs) >= patienceSeconds
}

// costOfShedding names the offsets that the baseline takes at once from readers on this broker.
func (t *topicView) costOfShedding() string {
	if len(t.replicas) == 0 {
		return "the readers of " + t.name + " lose what only the hold keeps"
	}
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

// planShed ends a hold that is still needed. Any agent may do so for a disk that it watches.
func (e *evaluation) planShed(topic *topicView) {
	action := e.releaseAction(topic, topic.hold.shedFor)
	action.Intent.ShedAt, action.Intent.ShedReason = e.now, action.Reason
	// It waits for no second look: what the readers do cannot make it unnecessary.
	action.Kind, action.Mine, action.Deletes, action.SavesDisk = ActionShed, true, false, true
	e.plan(action)
}

// staysShed is true until the space has returned and the pressure is over.
func (e *evaluation) staysShed(topic *topicView) bool {
	intent := topic.hold.intent
	if topic.hold.open || intent.ShedAt.IsZero() {
		return false
	}
	returnSeconds := e.pulseSeconds() + float64(topic.Settings.DeleteDelayMs)/1000
	shedMs := max(intent.ShedAt.UnixMilli(), topic.next.shedSeenMs)
	return secondsBetween(shedMs, e.nowMs) < returnSeconds || topic.all.Room.Pressed
}

// dateShed notes the last look before a shed, since by a clock that is ahead another agent's looks long past.
func (e *evaluation) dateShed(topic *topicView) {
	past, next := topic.past, &topic.next
	next.lookedMs, next.shedAtMs, next.shedSeenMs = e.nowMs, topic.hold.intent.ShedAt.UnixMilli(), past.shedSeenMs
	if past.lookedMs != 0 && past.shedAtMs != next.shedAtMs {
		next.shedSeenMs = past.lookedMs
	}
}
