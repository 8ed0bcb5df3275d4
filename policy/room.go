package policy

import (
	"cmp"
	"fmt"
	"slices"
)

// Room is how far the disks of some brokers let a topic's hold go. A negative limit is one that they do not cut.
type Room struct {
	// Brokers are those whose disks it speaks for.
	Brokers []int32
	// Fit keeps every disk outside its reserve. Most may use part of the
	// reserve for what readers need, and still fills no disk if every agent dies.
	Fit, Most Retention
	// Disk names the one that sets Fit.
	Disk string
	// Unknown names a broker whose capacity cannot be known, so that only the ceiling bounds the hold there.
	Unknown string
	// Pressed is true while Kafka's growth takes one of the disks into its reserve.
	Pressed bool
}

func (r *Room) merge(other Room) {
	if r.Fit.atMost(other.Fit) != r.Fit {
		r.Disk = other.Disk
	}
	r.Brokers = slices.Concat(r.Brokers, other.Brokers)
	r.Fit, r.Most = r.Fit.atMost(other.Fit), r.Most.atMost(other.Most)
	r.Unknown, r.Pressed = cmp.Or(r.Unknown, other.Unknown), r.Pressed || other.Pressed
}

// findRoom shares out each disk that this agent watches, and adds what the other agents found.
func (e *evaluation) findRoom(topics []*topicView) {
	for _, topic := range topics {
		topic.own.Room = Room{Fit: unlimited, Most: unlimited}
		topic.hold.isSized = e.needsRoom(topic)
		if topic.hold.isSized {
			topic.own.Room.Brokers, topic.own.Room.Unknown = e.measuredBrokers(topic), e.whyUnbounded(topic)
		}
	}
	for _, disk := range e.watchedDisks() {
		e.shareDisk(disk)
	}
	for _, topic := range topics {
		topic.all.Room = topic.own.Room
		if topic.hold.isSized {
			e.addOthersRoom(topic)
			topic.next.awaitedDisk = !slices.Contains(topic.own.Room.Brokers, e.peers.self)
		}
	}
}

func (e *evaluation) watchedDisks() []*diskView { return slices.Concat(e.disks, e.remoteDisks) }

// needsRoom is true for a hold that is taken or near, and for one that a lagging reader's forecast counts on.
func (e *evaluation) needsRoom(topic *topicView) bool {
	if topic.hold.rule == nil || topic.Problem != "" {
		return false
	}
	return topic.isInPlay() || slices.ContainsFunc(topic.groups, func(group *groupView) bool {
		return group.protected && slices.ContainsFunc(group.readers, func(reader *readerView) bool { return !e.keepsUp(reader) })
	})
}

func (t *topicView) isInPlay() bool {
	return len(t.hold.raised) > 0 || t.all.Wants != "" || t.all.Nearing
}

// measuredBrokers are those on which this agent knows the inflow of all the topic's replicas.
func (e *evaluation) measuredBrokers(topic *topicView) (ids []int32) {
	if !slices.ContainsFunc(topic.Partitions, func(partition Partition) bool {
		replica := topic.replicas[partition.ID]
		return partition.Local && (replica == nil || !replica.flow.measured)
	}) {
		ids = append(ids, e.peers.self)
	}
	for _, broker := range e.OtherBrokers {
		if !slices.ContainsFunc(topic.remoteTenants, func(t tenant) bool { return t.broker.ID == broker.ID && !t.flow.measured }) {
			ids = append(ids, broker.ID)
		}
	}
	return ids
}

// whyUnbounded names a disk of the topic's whose capacity cannot be known.
func (e *evaluation) whyUnbounded(topic *topicView) string {
	for _, broker := range e.OtherBrokers {
		tellsCapacity := len(broker.Dirs) > 0 && !slices.ContainsFunc(broker.Dirs, func(dir RemoteDir) bool { return dir.FreeBytes.IsUnknown() })
		if !tellsCapacity && topic.hasReplicaOn(broker.ID) {
			return fmt.Sprintf("broker %d has no agent and does not tell its capacity%s", broker.ID, onlyTheCeiling)
		}
	}
	for _, disk := range e.disks {
		if disk.FreeBytes.IsUnknown() && disk.topics[topic.name] != nil {
			return "the capacity of " + e.nameOf(disk) + " is not known" + onlyTheCeiling
		}
	}
	return ""
}

const onlyTheCeiling = ", so only the ceiling bounds the hold there"

func (t *topicView) hasReplicaOn(brokerID int32) bool {
	return slices.ContainsFunc(t.Partitions, func(partition Partition) bool { return slices.Contains(partition.Replicas, brokerID) })
}

func (e *evaluation) addOthersRoom(topic *topicView) {
	room := &topic.all.Room
	for _, verdict := range e.peers.freshVerdicts(topic) {
		room.merge(verdict.Room)
	}
	for _, partition := range topic.Partitions {
		for _, id := range partition.Replicas {
			switch isDown := !slices.Contains(e.Brokers, id); {
			case slices.Contains(room.Brokers, id):
			case isDown && len(topic.hold.raised) == 0:
				room.Unknown = fmt.Sprintf("broker %d is down%s", id, onlyTheCeiling)
			case e.Enforcing:
				topic.hold.awaitsDisk = fmt.Sprintf("the disk of broker %d has not been measured yet", id)
				room.Most = room.Most.atMost(e.lastReportedMost(topic, id))
			}
		}
	}
}

// lastReportedMost is what agents that have since fallen silent found room for on a broker.
func (e *evaluation) lastReportedMost(topic *topicView, brokerID int32) Retention {
	most := unlimited
	for _, verdict := range e.peers.verdicts[topic.name] {
		if sameTopic(verdict.TopicID, topic.ID) && slices.Contains(verdict.Room.Brokers, brokerID) {
			most = most.atMost(verdict.Room.Most)
		}
	}
	return most
}

// bid is one hold's part in sharing out a disk. Its amounts are bytes of growth.
type bid struct {
	topic   *topicView
	tenants []tenant
	// fixed is the part of the hold that no disk cuts, and needed adds what its readers need.
	fixed, needed Retention
	// neededBytes, inForceBytes and ceilingBytes are at the steady inflow, which errs towards more.
	neededBytes, inForceBytes, ceilingBytes float64
	// These are at the usual inflow, so that a burst elsewhere costs no reader its data.
	usualFixedBytes, usualNeededBytes, usualInForceBytes float64
}

func (e *evaluation) newBid(topic *topicView, tenants []tenant) *bid {
	b := &bid{topic: topic, tenants: tenants}
	ceiling := topic.hold.ceiling.retention()
	switch {
	case topic.standsStill:
		b.fixed = topic.heldLimits()
	case topic.isTimeUncut():
		b.fixed.Ms = ceiling.Ms
	case e.holdsBackDatedData(topic):
		b.fixed.Ms = e.neededLimits(topic, 0).Ms
	}
	if b.needed = b.fixed; topic.isInPlay() {
		b.needed = b.fixed.atLeast(e.neededLimits(topic, 0))
	}
	b.neededBytes = peakGrowthBytes(tenants, b.needed, steadyRate)
	b.inForceBytes = max(b.neededBytes, peakGrowthBytes(tenants, topic.heldLimits(), steadyRate))
	b.ceilingBytes = peakGrowthBytes(tenants, ceiling, steadyRate)
	b.usualFixedBytes = peakGrowthBytes(tenants, b.fixed, usualRate)
	b.usualNeededBytes = peakGrowthBytes(tenants, b.needed, usualRate)
	b.usualInForceBytes = max(b.usualNeededBytes, peakGrowthBytes(tenants, topic.heldLimits(), usualRate))
	return b
}

// isTimeUncut is true where the next record may be of any age, so that no time limit says how much is kept.
func (t *topicView) isTimeUncut() bool { return len(t.pins) > 0 || t.all.BackDated }

// holdsBackDatedData is true if a reader's data is older than the baseline and the hold can have let it get.
func (e *evaluation) holdsBackDatedData(topic *topicView) bool {
	oldestSeconds := float64(amountOf(topic.hold.baseline.RetentionMs.Value))/1000 + e.heldSeconds(topic) + e.slackSeconds(topic)
	return float64(topic.all.Protected.AgeMs)/1000 > oldestSeconds
}

// bidsFor returns the holds on a disk, in the order in which they get its space, and its other tenants.
func (e *evaluation) bidsFor(disk *diskView) (bids []*bid, others []tenant) {
	if !slices.ContainsFunc(disk.tenants, func(t tenant) bool { return t.topic != nil && t.topic.hold.isSized }) {
		return nil, nil
	}
	byTopic := map[*topicView][]tenant{}
	for _, t := range disk.tenants {
		if t.topic != nil && t.topic.hold.isSized {
			byTopic[t.topic] = append(byTopic[t.topic], t)
		} else {
			others = append(others, t)
		}
	}
	for topic, tenants := range byTopic {
		bids = append(bids, e.newBid(topic, tenants))
	}
	// Among equals the modest go first, and leave the rest of their share to the others.
	slices.SortFunc(bids, func(a, b *bid) int {
		return cmp.Or(
			cmp.Compare(b.topic.rule.Priority, a.topic.rule.Priority),
			cmp.Compare(a.ceilingBytes-a.neededBytes, b.ceilingBytes-b.neededBytes),
			cmp.Compare(a.topic.name, b.topic.name),
		)
	})
	return bids, others
}

// shareDisk gives every hold what its readers need, and what is left by priority.
func (e *evaluation) shareDisk(disk *diskView) {
	bids, others := e.bidsFor(disk)
	if len(bids) == 0 || disk.FreeBytes.IsUnknown() {
		return
	}
	freeBytes, reserveBytes := float64(disk.FreeBytes.Or(0)+disk.PendingBytes), float64(disk.ReserveBytes.Or(0))
	spareBytes := freeBytes - reserveBytes - peakGrowthBytes(others, Retention{}, steadyRate)
	unclaimedBytes, leftByBaselines := spareBytes, freeBytes-peakGrowthBytes(others, Retention{}, usualRate)
	takenByHolds := 0.0
	sharers := map[int]int{}
	for _, b := range bids {
		spareBytes -= b.neededBytes
		unclaimedBytes -= b.inForceBytes
		leftByBaselines -= b.usualFixedBytes
		takenByHolds += b.usualInForceBytes - b.usualFixedBytes
		if b.topic.isInPlay() {
			sharers[b.topic.rule.Priority]++
		}
	}
	for _, b := range bids {
		priority := b.topic.rule.Priority
		shareBytes := min(spareBytes, spareBytes/float64(max(sharers[priority], 1)))
		if b.topic.isInPlay() {
			sharers[priority]--
			spareBytes -= max(0, min(shareBytes, b.ceilingBytes-b.neededBytes))
		}
		// A hold grows into another's space only once that one has come down.
		fitBytes := min(b.neededBytes+shareBytes, b.inForceBytes+max(0, unclaimedBytes))
		room := Room{Disk: e.nameOf(disk), Fit: b.limitsWithin(fitShare*fitBytes, steadyRate)}
		// The peaks may never meet, so a disk that only they would fill has no room, and is not lost either.
		if leftByBaselines > 0 || leftByBaselines > -sawtoothBytes(disk.tenants)-followerBytes(disk.tenants) {
			leftBytes := leftByBaselines - min(reserveBytes, max(0, leftByBaselines))/2 - takenByHolds
			room.Most = b.limitsWithin(b.usualInForceBytes+leftBytes, usualRate)
		} else {
			// The disk fills some day without any hold. Until then a hold must only not fill it at once.
			room.Most = Retention{Ms: -1, Bytes: b.sizeLimitWithin(freeBytes - min(reserveBytes, freeBytes)/2)}
		}
		room.Most = room.Most.atLeast(room.Fit)
		b.topic.own.Room.merge(room)
	}
}

// fitShare keeps a full hold a little short of the reserve, which pages.
const fitShare = 0.95

// limitsWithin returns the highest limits under which the topic grows by no
// more than allowedBytes. It cuts the size limit first, which holds at any inflow.
func (b *bid) limitsWithin(allowedBytes float64, inflow rateOf) Retention {
	ceiling := b.topic.hold.ceiling.retention()
	least := b.topic.hold.baseline.retention().atLeast(b.fixed).atMost(ceiling)
	limits := ceiling.atMost(Retention{Ms: -1, Bytes: b.sizeLimitWithin(allowedBytes)}).atLeast(least)
	allowedBytes = max(allowedBytes, peakGrowthBytes(b.tenants, b.fixed, inflow))
	fits := func(limits Retention) bool { return peakGrowthBytes(b.tenants, limits, inflow) <= allowedBytes }
	switch {
	case fits(limits):
	case fits(Retention{Ms: limits.Ms, Bytes: least.Bytes}):
		limits.Bytes = highest(least.Bytes, limits.Bytes, func(bytes int64) bool { return fits(Retention{limits.Ms, bytes}) })
	default:
		limits.Bytes = least.Bytes
		limits.Ms = highest(least.Ms, limits.Ms, func(ms int64) bool { return fits(Retention{ms, limits.Bytes}) })
	}
	for _, key := range heldKeys {
		if value := limits.of(key); *value == *ceiling.of(key) {
			*value = -1
		}
	}
	return limits
}

// sizeLimitWithin is where the busiest partition stands once the topic has grown
// by allowedBytes. The partitions of an idle topic are taken to grow alike.
func (b *bid) sizeLimitWithin(allowedBytes float64) int64 {
	totalBytesPerSecond := 0.0
	for _, t := range b.tenants {
		totalBytesPerSecond += t.flow.steady.Bytes
	}
	limitBytes := 0.0
	for _, t := range b.tenants {
		share := 1 / float64(len(b.tenants))
		if totalBytesPerSecond > 0 {
			share = t.flow.steady.Bytes / totalBytesPerSecond
		}
		overshootBytes := float64(b.topic.Settings.SegmentBytes) + t.flow.ongoing.Bytes*t.unlinkSeconds
		limitBytes = max(limitBytes, float64(t.sizeBytes)+share*allowedBytes-overshootBytes)
	}
	return int64(limitBytes)
}

// highest finds, to within a percent, the greatest limit from low up to high that fits.
func highest(low, high int64, fits func(int64) bool) int64 {
	if low < 0 {
		return low
	}
	for high = min(amountOf(high), max(low, 1<<56)); high-low > max(1, low/100); {
		if middle := low + (high-low)/2; fits(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}
