package pressure

import (
	"cmp"
	"slices"

	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// fitShare keeps a full hold a little short of the reserve, which pages.
const fitShare = 0.95

// needsRoom is true for a hold that is taken or near, and for one that a lagging reader's forecast counts on.
func (t *topic) needsRoom() bool {
	lags := func(group *readers.Group) bool {
		return group.IsProtected && slices.ContainsFunc(group.Readers, func(reader *readers.Reader) bool { return !t.Readers.KeepsUp(reader) })
	}
	return t.MayChange() && t.TakesRoom() && (t.IsInPlay() || slices.ContainsFunc(t.Readers.Groups, lags))
}

func (t *topic) isHeldOnDisk() bool { return t.IsRaised() && t.TakesRoom() }

// findRoom shares out each disk that this agent watches, and adds what the other agents found.
func (st *site) findRoom() {
	for index := range st.topics {
		t := &st.topics[index]
		t.OwnRoom = model.Room{Fit: retention.Unlimited, Most: retention.Unlimited}
		if t.isSized {
			t.OwnRoom.Brokers = t.measuredBrokers()
		}
		if t.isSized || (t.TopicRule.Hold != nil && t.TakesRoom()) {
			t.Unbounded = st.findUnbounded(t)
		}
	}
	for _, disk := range st.watched {
		disk.share()
	}
	for index := range st.topics {
		t := &st.topics[index]
		t.Room = t.OwnRoom
		if t.isSized {
			t.addOthersRoom()
		}
	}
}

// measuredBrokers are those on which this agent knows the inflow of all the topic's replicas.
func (t *topic) measuredBrokers() (ids []int32) {
	isUnmeasured := func(partition model.Partition) bool {
		replica := t.Replicas[partition.ID]
		return partition.Local && (replica == nil || !replica.Flow.Measured)
	}
	if id, hasDisks := t.Scene.BrokerID.Get(); hasDisks && !slices.ContainsFunc(t.Partitions, isUnmeasured) {
		ids = append(ids, int32(id))
	}
	for _, broker := range t.Scene.OtherBrokers {
		if !t.isSpokenFor(broker.ID) && !slices.ContainsFunc(t.Remote, func(r scene.RemoteReplica) bool { return r.Broker.ID == broker.ID && !r.Flow.Measured }) {
			ids = append(ids, broker.ID)
		}
	}
	return ids
}

// isSpokenFor is true if a broker's own agent has said how much room the topic has there.
func (t *topic) isSpokenFor(brokerID int32) bool {
	return slices.ContainsFunc(t.FreshVerdicts(), func(verdict scene.Verdict) bool {
		return verdict.From.ID == model.AgentID(brokerID) && slices.Contains(verdict.Room.Brokers, brokerID)
	})
}

// isEstimated is true if this look has seen the disks that a broker keeps the topic on, or knows that it cannot.
func (t *topic) isEstimated(brokerID int32) bool {
	isUnread := func(partition model.Partition) bool { return partition.Local && t.Replicas[partition.ID] == nil }
	isOwn := model.AgentID(brokerID) == t.Scene.Peers.Self && !slices.ContainsFunc(t.Partitions, isUnread)
	return isOwn || slices.ContainsFunc(t.Scene.OtherBrokers, func(broker model.RemoteBroker) bool { return broker.ID == brokerID })
}

func (st *site) findUnbounded(t *topic) hold.Unbounded {
	for _, broker := range st.OtherBrokers {
		isMute := len(broker.Dirs) == 0 || slices.ContainsFunc(broker.Dirs, func(dir model.RemoteDir) bool { return dir.FreeBytes.IsUnknown() })
		if isMute && !broker.HasAgent && slices.ContainsFunc(t.Partitions, func(p model.Partition) bool { return slices.Contains(p.Replicas, broker.ID) }) {
			return hold.Unbounded{Broker: units.Known(int64(broker.ID))}
		}
	}
	for _, disk := range st.local {
		if disk.FreeBytes.IsUnknown() && disk.Share(t.Name) != nil {
			return hold.Unbounded{Disk: disk.Place}
		}
	}
	return hold.Unbounded{}
}

func (t *topic) addOthersRoom() {
	for _, verdict := range t.FreshVerdicts() {
		t.Room = t.Room.And(verdict.Room)
	}
	for _, partition := range t.Partitions {
		for _, id := range partition.Replicas {
			switch isDown := !slices.Contains(t.Scene.Brokers, id); {
			case slices.Contains(t.Room.Brokers, id):
			case isDown && !t.IsRaised():
				t.Down = units.Known(int64(id))
			case t.Scene.Enforcing:
				t.Awaited, t.Room.Most = units.Known(int64(id)), t.Room.Most.AtMost(t.lastReportedMost(id))
				if !isDown && !t.isEstimated(id) && !slices.Contains(t.Unseen, id) {
					t.Unseen = append(t.Unseen, id)
				}
			}
		}
	}
}

// lastReportedMost is what agents that have since fallen silent found room for on a broker.
func (t *topic) lastReportedMost(brokerID int32) retention.Limits {
	most := retention.Unlimited
	for _, verdict := range t.Verdicts() {
		if model.SameTopic(verdict.TopicID, t.ID) && slices.Contains(verdict.Room.Brokers, brokerID) {
			most = most.AtMost(verdict.Room.Most)
		}
	}
	return most
}

// bid is one hold's part in sharing out a disk. Its amounts are bytes of growth.
type bid struct {
	*topic
	disk    *Disk
	tenants []tenant
	// fixed is the part of the hold that no disk cuts.
	fixed retention.Limits
	// neededBytes, inForceBytes and ceilingBytes are at the steady inflow, which errs towards more.
	neededBytes, inForceBytes, ceilingBytes float64
	// These are at the usual inflow, so that a burst elsewhere costs no reader its data.
	usualFixedBytes, usualInForceBytes float64
}

func (d *Disk) newBid(t *topic, tenants []tenant) *bid {
	b := &bid{topic: t, disk: d, tenants: tenants}
	switch {
	case t.StandsStill:
		b.fixed = t.HeldLimits()
	case t.IsTimeUncut():
		b.fixed.Ms = t.Ceiling.Limits().Ms
	case t.holdsBackDatedData():
		b.fixed.Ms = t.NeededLimits(0).Ms
	}
	needed := b.fixed
	if t.IsInPlay() {
		needed = needed.AtLeast(t.NeededLimits(0))
	}
	b.neededBytes = b.growthUnder(needed, steadyRate)
	b.inForceBytes = max(b.neededBytes, b.growthUnder(t.HeldLimits(), steadyRate))
	b.ceilingBytes = b.growthUnder(t.Ceiling.Limits(), steadyRate)
	b.usualFixedBytes = b.growthUnder(b.fixed, usualRate)
	b.usualInForceBytes = max(b.growthUnder(needed, usualRate), b.growthUnder(t.HeldLimits(), usualRate))
	return b
}

func (b *bid) growthUnder(held retention.Limits, inflow rateOf) float64 {
	return b.disk.peakGrowthBytes(b.tenants, held, inflow)
}

// holdsBackDatedData is true if a reader's data is older than the baseline and the hold can have let it get.
func (t *topic) holdsBackDatedData() bool {
	return float64(t.All.Protected.AgeMs)/1000 > secondsOf(t.Baseline.RetentionMs.Value)+t.HeldSeconds()+t.SlackSeconds()
}

func (t tenant) isSized() bool { return t.topic != nil && t.topic.isSized }

// bids returns the holds on a disk, in the order in which they get its space, and its other tenants.
func (d *Disk) bids() (bids []*bid, others []tenant) {
	byTopic := map[*topic][]tenant{}
	for _, t := range d.tenants {
		t = t.asBidding()
		if t.isSized() {
			byTopic[t.topic] = append(byTopic[t.topic], t)
		} else {
			others = append(others, t)
		}
	}
	for t, tenants := range byTopic {
		bids = append(bids, d.newBid(t, tenants))
	}
	// Among equals the modest go first, and leave the rest of their share to the others.
	slices.SortFunc(bids, func(a, b *bid) int {
		return cmp.Or(
			cmp.Compare(b.TopicRule.Priority, a.TopicRule.Priority),
			cmp.Compare(a.ceilingBytes-a.neededBytes, b.ceilingBytes-b.neededBytes),
			cmp.Compare(a.Name, b.Name),
		)
	})
	return bids, others
}

// share gives every hold what its readers need, and what is left by priority.
func (d *Disk) share() {
	if d.FreeBytes.IsUnknown() || !slices.ContainsFunc(d.tenants, tenant.isSized) {
		return
	}
	bids, others := d.bids()
	freeBytes, reserveBytes := float64(d.FreeBytes.Or(0)+d.PendingBytes), float64(d.ReserveBytes.Or(0))
	spareBytes := freeBytes - reserveBytes - d.peakGrowthBytes(others, noHold, steadyRate)
	unclaimedBytes, leftByBaselines := spareBytes, freeBytes-d.peakGrowthBytes(others, noHold, usualRate)
	takenByHolds := 0.0
	sharers := map[int]int{}
	for _, b := range bids {
		spareBytes -= b.neededBytes
		unclaimedBytes -= b.inForceBytes
		leftByBaselines -= b.usualFixedBytes
		takenByHolds += b.usualInForceBytes - b.usualFixedBytes
		if b.IsInPlay() {
			sharers[b.TopicRule.Priority]++
		}
	}
	isLost := leftByBaselines <= 0 && d.fillsWithNoHold(freeBytes, bids, others)
	for _, b := range bids {
		shareBytes := min(spareBytes, spareBytes/float64(max(sharers[b.TopicRule.Priority], 1)))
		if b.IsInPlay() {
			sharers[b.TopicRule.Priority]--
			spareBytes -= max(0, min(shareBytes, b.ceilingBytes-b.neededBytes))
		}
		// A hold grows into another's space only once that one has come down.
		fitBytes := min(b.neededBytes+shareBytes, b.inForceBytes+max(0, unclaimedBytes))
		room := model.Room{Disk: d.Place, Fit: b.limitsWithin(fitShare*fitBytes, steadyRate)}
		if isLost {
			// The disk fills some day without any hold. Until then a hold must only not fill it at once.
			room.Most = retention.Limits{Ms: -1, Bytes: b.sizeLimitWithin(freeBytes - min(reserveBytes, freeBytes)/2)}
		} else {
			leftBytes := leftByBaselines - min(reserveBytes, max(0, leftByBaselines))/2 - takenByHolds
			room.Most = b.limitsWithin(b.usualInForceBytes+leftBytes, usualRate)
		}
		room.Most = room.Most.AtLeast(room.Fit)
		if !d.HasAgent || !b.isSpokenFor(int32(d.BrokerID.Or(-1))) {
			if b.OwnRoom.Most.AtMost(room.Most) != b.OwnRoom.Most {
				b.tightest = d
			}
			b.OwnRoom = b.OwnRoom.And(room)
		}
	}
}

// fillsWithNoHold counts only measured inflows. The peaks may never meet, so a disk that only they would fill has no room, and is not lost either.
func (d *Disk) fillsWithNoHold(freeBytes float64, bids []*bid, others []tenant) bool {
	growthBytes := func(tenants []tenant, held retention.Limits) float64 {
		measured := slices.DeleteFunc(slices.Clone(tenants), func(t tenant) bool { return !t.flow.Measured })
		return d.peakGrowthBytes(measured, held, usualRate)
	}
	freeBytes -= growthBytes(others, noHold)
	for _, b := range bids {
		freeBytes -= growthBytes(b.tenants, b.fixed)
	}
	return freeBytes <= min(0, -d.overestimateBytes())
}

// limitsWithin returns the highest limits under which the topic grows by no
// more than allowedBytes. It cuts the size limit first, which holds at any inflow.
func (b *bid) limitsWithin(allowedBytes float64, inflow rateOf) retention.Limits {
	ceiling := b.Ceiling.Limits()
	least := b.Baseline.Limits().AtLeast(b.fixed).AtMost(ceiling)
	limits := ceiling.AtMost(retention.Limits{Ms: -1, Bytes: b.sizeLimitWithin(allowedBytes)}).AtLeast(least)
	allowedBytes = max(allowedBytes, b.growthUnder(b.fixed, inflow))
	fits := func(ms, bytes int64) bool {
		return b.growthUnder(retention.Limits{Ms: ms, Bytes: bytes}, inflow) <= allowedBytes
	}
	switch {
	case fits(limits.Ms, limits.Bytes):
	case fits(limits.Ms, least.Bytes):
		limits.Bytes = highest(least.Bytes, limits.Bytes, func(bytes int64) bool { return fits(limits.Ms, bytes) })
	default:
		limits.Bytes = least.Bytes
		limits.Ms = highest(least.Ms, limits.Ms, func(ms int64) bool { return fits(ms, limits.Bytes) })
	}
	for _, key := range retention.Keys {
		if value := limits.Of(key); *value == *ceiling.Of(key) {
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
		totalBytesPerSecond += t.flow.Steady.Bytes
	}
	limitBytes := 0.0
	for _, t := range b.tenants {
		share := 1 / float64(len(b.tenants))
		if totalBytesPerSecond > 0 {
			share = t.flow.Steady.Bytes / totalBytesPerSecond
		}
		overshootBytes := float64(b.Settings.SegmentBytes) + t.flow.Ongoing.Bytes*t.unlinkSeconds
		limitBytes = max(limitBytes, float64(t.sizeBytes)+share*allowedBytes-overshootBytes)
	}
	return int64(limitBytes)
}

// highest finds, to within a percent, the greatest limit from low up to high that fits.
func highest(low, high int64, fits func(int64) bool) int64 {
	if low < 0 {
		return low
	}
	for high = min(retention.AmountOf(high), max(low, 1<<56)); high-low > max(1, low/100); {
		if middle := low + (high-low)/2; fits(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}
