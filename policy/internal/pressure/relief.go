package pressure

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/retention"
)

// Filling is a disk that fills even with all that is harmless done, or on which one hold is in the way of another.
type Filling struct {
	Disk        *Disk
	FullSeconds float64
	// IsBursty is true if most of the inflow that fills it is not what the last looks saw.
	IsBursty bool
	// Holds are those on it, in the order in which they would be shed.
	Holds []*demand.Topic
	// MayDeleteUnread is true if a rule allows the last resort, and there is something to take.
	MayDeleteUnread bool
	// Minor and Vital are set if the disk does not fill, as both stop at the end of their room.
	Minor, Vital *demand.Topic
}

// relief is the steps taken so far against the pressure on one filesystem.
type relief struct {
	scene *scene.Scene
	disk  *Disk
	// gone counts, by replica, the leading segments that a reclaim takes.
	gone map[*scene.Replica]int
	// lowered holds the limits that holds come down to.
	lowered map[*topic]retention.Limits
	shed    map[*topic]bool
	// reclaimGoesOn assumes that what readers pass will be reclaimed in later cycles too.
	reclaimGoesOn bool
	// returnSeconds is the time from a decision to free space until it is back.
	returnSeconds float64
	// lookAheadSeconds is how far the projections run.
	lookAheadSeconds float64
}

func newRelief(s *scene.Scene, disk *Disk) *relief {
	r := &relief{scene: s, disk: disk, gone: map[*scene.Replica]int{}, lowered: map[*topic]retention.Limits{}, shed: map[*topic]bool{}}
	r.lookAheadSeconds = s.Rules.LookAhead.Seconds()
	for _, t := range disk.tenants {
		if t.topic != nil && t.flow.Steady.Bytes > 0 && !t.topic.Internal {
			r.returnSeconds = max(r.returnSeconds, t.unlinkSeconds+s.FreshSeconds())
		}
	}
	return r
}

// relieve goes down the four steps only as far as needed: reclaim what is read, tighten, shed, delete what is unread.
func (r *relief) relieve(watch Watch, result *Result) {
	isCrowded := r.isCrowded()
	if !isCrowded && !r.isPressed() {
		return
	}
	result.Reclaims = append(result.Reclaims, r.reclaim(r.disk.reclaimable, false)...)
	if isCrowded || r.isPressed() {
		r.tighten()
	}

	r.reclaimGoesOn = true
	fullSeconds, raised := r.project().secondsToFull(), r.raisedTopics()
	isFilling := fullSeconds <= r.horizonSeconds()
	minor, vital := r.holdInTheWay(raised)
	// Another broker's disk is a sidecar's business only while a hold is on it.
	if (!isFilling && minor == nil) || (!r.disk.Exact && !r.scene.WholeCluster && len(raised) == 0) {
		return
	}
	alarm := Filling{Disk: r.disk, FullSeconds: fullSeconds, IsBursty: r.isBursty(), MayDeleteUnread: len(r.unreadCandidates()) > 0}
	for _, t := range raised {
		alarm.Holds = append(alarm.Holds, &t.Topic)
	}
	if !isFilling {
		alarm.Minor, alarm.Vital = &minor.Topic, &vital.Topic
	}
	result.Fillings = append(result.Fillings, alarm)

	isAboutToFill := r.isAboutToFill()
	watch.filling = watch.filling.While(isAboutToFill || minor != nil, r.scene.NowMs)
	watch, hasFallen := r.watchFreeSpace(watch)
	result.Timers[r.disk.Place] = watch
	// Growth has lasted at the second look at the earliest, so a page comes before anything that costs a reader data.
	switch {
	case !r.hasGrowthLasted(watch.filling.Seconds(r.scene.NowMs)):
	case isAboutToFill && !hasFallen && !r.fillsAtCurrentRate():
		// Only an average still remembers the growth.
	case isAboutToFill:
		r.shedHolds(raised)
		result.Reclaims = append(result.Reclaims, r.reclaim(r.unreadCandidates(), true)...)
	default:
		minor.ShedFor, minor.ShedInFavourOf = r.disk.Place, vital.Name
	}
}

// holdInTheWay returns the lowest hold whose space one of higher priority is about to need, and that one.
// Both would stop at the end of their room, so the disk does not fill, and priority would count for nothing.
func (r *relief) holdInTheWay(raised []*topic) (minor, vital *topic) {
	for _, t := range raised {
		switch {
		case !t.MayGiveWay():
		case minor == nil && r.bytesFreedByShed(t) > 0:
			minor = t
		case minor != nil && t.TopicRule.Priority > minor.TopicRule.Priority && r.outgrowsDisk(t):
			return minor, t
		}
	}
	return nil, nil
}

func (r *relief) outgrowsDisk(t *topic) bool {
	return t.IsRaised() && t.tightest == r.disk && t.OutgrowsOwnRoom(r.reactionSeconds())
}

// isCrowded is true if a hold is at the end of its room, and one of lower priority has some or would take it back.
// The baselines' coming peaks can bring that about long before the disk is near its reserve.
func (r *relief) isCrowded() bool {
	lowest := math.MaxInt
	for _, t := range r.disk.tenants {
		if t.topic != nil && (t.topic.MayGiveWay() || t.topic.WasJustShed()) {
			lowest = min(lowest, t.topic.TopicRule.Priority)
		}
	}
	return slices.ContainsFunc(r.disk.tenants, func(t tenant) bool {
		return t.topic != nil && t.topic.TopicRule.Priority > lowest && r.outgrowsDisk(t.topic)
	})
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
	count := sort.Search(steps, func(count int) bool {
		takeFirst(count)
		return !troubled()
	})
	takeFirst(count)
	return count
}

func (r *relief) reclaim(candidates []candidate, isLastResort bool) (reclaims []Reclaim) {
	troubled := r.isPressed
	if isLastResort {
		troubled = r.isAboutToFill
	}
	count := r.takeSteps(len(candidates), func(step int) {
		if c := candidates[step]; c.topic.CanWrite() {
			r.gone[c.replica] = max(r.gone[c.replica], c.index+1)
		}
	}, troubled)
	for _, action := range reclaimActions(candidates[:count]) {
		reclaims = append(reclaims, Reclaim{Action: action, Path: r.disk.Path, HorizonSeconds: r.horizonSeconds(), IsLastResort: isLastResort})
	}
	return reclaims
}

func (r *relief) unreadCandidates() (found []candidate) {
	for _, t := range r.disk.tenants {
		if t.topic == nil || t.broker != nil || t.replica.IsStuck || !t.topic.TopicRule.DeletesUnread() || !t.topic.mayReclaim() {
			continue
		}
		if len(t.topic.Pins) > 0 && !r.shed[t.topic] {
			continue
		}
		gone := r.freed(t)
		isKept := func(c candidate) bool { return !c.isOldEnough || c.index < gone.segments }
		found = append(found, slices.DeleteFunc(t.topic.candidates(t.replica), isKept)...)
	}
	sortCandidates(found)
	return found
}

// raisedTopics are those with a hold and a replica on the disk: lowest priority first, and then the largest.
func (r *relief) raisedTopics() []*topic {
	heldBytes := map[*topic]int64{}
	for _, t := range r.disk.tenants {
		if t.topic != nil && t.topic.isHeldOnDisk() {
			heldBytes[t.topic] += t.freedUnder(noHold, 0).bytes
		}
	}
	return slices.SortedFunc(maps.Keys(heldBytes), func(a, b *topic) int {
		return cmp.Or(cmp.Compare(a.TopicRule.Priority, b.TopicRule.Priority), cmp.Compare(heldBytes[b], heldBytes[a]), cmp.Compare(a.Name, b.Name))
	})
}

// tighten tells the writer of the pressure, and stops counting on one that does not follow.
func (r *relief) tighten() {
	for _, t := range r.disk.tenants {
		if t.topic != nil && t.topic.TakesRoom() {
			t.topic.OwnRoom.Pressed, t.topic.Room.Pressed = true, true
		}
	}
	r.assumeTightened(r.raisedTopics())
}

func (r *relief) assumeTightened(raised []*topic) {
	for _, t := range raised {
		if t.MayGiveWay() && t.CanChangeSettings() && !t.timers.IsTighteningOverdue(t.Status) {
			r.lowered[t] = t.HeldLimits().AtMost(t.Lowered().Limits())
		}
	}
}

// shedHolds sheds as few holds as save the disk, lowest priority first.
func (r *relief) shedHolds(raised []*topic) {
	steps := slices.DeleteFunc(raised, func(t *topic) bool { return !t.MayGiveWay() || r.bytesFreedByShed(t) == 0 })
	if !r.wouldSheddingMatter(steps) {
		return
	}
	count := r.takeSteps(len(steps), func(step int) { r.shed[steps[step]] = true }, r.isAboutToFill)
	for _, t := range steps[:count] {
		t.ShedFor = r.disk.Place
	}
}

// bytesFreedByShed is what the baseline frees on the disk at once, besides the steps taken.
func (r *relief) bytesFreedByShed(held *topic) (bytes int64) {
	for _, t := range r.disk.tenants {
		if t.topic == held {
			before := r.freed(t)
			bytes += t.freedUnder(noHold, before.segments).bytes - before.bytes
		}
	}
	return bytes
}

// wouldSheddingMatter spares readers a loss that saves nothing. Inside the reserve every byte matters, while the growth goes on.
func (r *relief) wouldSheddingMatter(holds []*topic) bool {
	before := r.projectOngoing()
	if before.isInReserve() && r.fillsAtCurrentRate() {
		return true
	}
	without := *r
	without.shed = map[*topic]bool{}
	for _, t := range holds {
		without.shed[t] = true
	}
	return without.projectOngoing().secondsToFull()-before.secondsToFull() >= r.returnSeconds
}
