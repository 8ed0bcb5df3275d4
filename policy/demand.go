package policy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/units"
)

const (
	// leadShare caps the lead at this share of the time the baseline keeps.
	leadShare = 0.25
	// maxClaims bounds the size of an intent.
	maxClaims = 256
	// noFloor is the floor of a partition with no reader.
	noFloor = math.MaxInt64
)

// demand is what a topic's readers need of its settings.
type demand struct {
	Verdict
	// margin is the least among the readers here that need a hold.
	margin fate
	// clear is true when every replica's latest verdict, of whichever generation, has no need of a hold.
	clear bool
}

// assessDemand judges the topic's own replicas, and then adds the other agents' verdicts.
func (e *evaluation) assessDemand(topic *topicView) {
	hold := topic.hold
	own := &topic.own
	own.margin = neverGoes
	own.Verdict = Verdict{Topic: topic.name, TopicID: topic.ID, Generation: hold.intent.Generation, Raised: len(hold.raised) > 0}
	if hold.rule == nil {
		return
	}
	own.Rule = *hold.rule
	own.Protected, own.All = e.emptyNeed(topic, e.whyGroupsUnseen(topic, topic.protects)), e.emptyNeed(topic, e.whyReadersUnseen(topic))
	if topic.Problem != "" {
		return
	}
	for _, replica := range topic.replicas {
		baseline := replica.cautious(hold.baseline.retention())
		own.LeadSeconds = max(own.LeadSeconds, e.leadSeconds(baseline))
		own.BackDated = own.BackDated || replica.takesExpiredData(baseline, e.leadSeconds(baseline))
	}
	for _, group := range topic.groups {
		claiming := group.protected && e.giveUpSeconds(topic, group) > 0
		if group.protected && !claiming {
			own.Excused = append(own.Excused, group.name)
		}
		for _, reader := range group.readers {
			e.assessReader(topic, reader, claiming)
		}
	}
	unseen := e.assessUnseen(topic)
	e.notePinsUsed(topic)
	own.Wants = cmp.Or(topic.whyPinned(), own.Wants, unseen)
	topic.all = e.withPeers(topic)
}

// emptyNeed starts a need with the evidence that is missing: what cannot be seen may still need the data.
func (e *evaluation) emptyNeed(topic *topicView, unseen string) Need {
	need := Need{Unknown: cmp.Or(topic.Problem, unseen), Floors: map[int32]int64{}}
	if topic.hold.baselineUnsure {
		need.Unknown = cmp.Or(need.Unknown, "what the topic would inherit is not known from every replica's broker")
	}
	for _, partition := range topic.Partitions {
		if !partition.Local {
			continue
		}
		need.Floors[partition.ID] = noFloor
		switch replica := topic.replicas[partition.ID]; {
		case replica == nil:
			need.Unknown = cmp.Or(need.Unknown, fmt.Sprintf("partition %d is in none of the log dirs that could be read", partition.ID))
		case !replica.flow.measured:
			need.Unknown = cmp.Or(need.Unknown, "the inflow has not been measured yet")
		default:
			need.BytesPerSecond = max(need.BytesPerSecond, replica.flow.peak.Bytes)
		}
	}
	return need
}

// whyGroupsUnseen says why a group that counts may have a commit that is not known.
func (e *evaluation) whyGroupsUnseen(topic *topicView, counts func(group string) bool) string {
	if !e.GroupsListed {
		return "not every consumer group could be listed"
	}
	for _, group := range e.failedGroups {
		switch {
		case !counts(group.Name) || (e.rules.Ignores(group.Name) && !topic.awaits(group.Name)):
		case group.Problem != "":
			return fmt.Sprintf("the commits of %s are not known: %s", units.Text(group.Name), group.Problem)
		default:
			return fmt.Sprintf("what the members of %s read is not known: %s", units.Text(group.Name), group.AssignmentProblem)
		}
	}
	return cmp.Or(e.NoRelease, e.peers.discord)
}

// whyReadersUnseen says why the topic may have a reader, protected or not, whose position is not known.
func (e *evaluation) whyReadersUnseen(topic *topicView) string {
	switch {
	case topic.absent != "":
		return units.Text(topic.absent) + " has only just disappeared, and may be moving to another coordinator"
	case len(e.ShareGroups) > 0:
		return fmt.Sprintf("the share group %s may read it; put it in ignore_groups if that does not matter", units.Text(e.ShareGroups[0]))
	}
	return e.whyGroupsUnseen(topic, func(string) bool { return true })
}

func (e *evaluation) assessReader(topic *topicView, reader *readerView, claiming bool) {
	own, baseline := &topic.own, topic.hold.baseline
	unseen := e.peers.hasUnseenReplica(*reader.partition)
	if own.All.include(reader, unseen); claiming {
		own.Protected.include(reader, unseen)
	}
	if !reader.isPlaced() {
		return
	}
	forecast := reader.replica.cautious(baseline.retention())
	margin, leadSeconds := forecast.margin(reader.position), e.leadSeconds(forecast)
	if unseen {
		// That replica's broker may also inherit less than this one.
		least := topic.leastInherited(baseline)
		worst := reader.replica.cautious(least.retention())
		if worstMargin := worst.worstMargin(reader.place); worstMargin.seconds <= e.leadSeconds(worst) && worstMargin.seconds < margin.seconds {
			margin, leadSeconds, baseline = worstMargin, e.leadSeconds(worst), least
		}
	}
	reader.needsHold = margin.seconds <= leadSeconds
	_, followingBytes := reader.need(unseen)
	isNearLimit := nearSizeLimit(followingBytes, forecast.limits.Bytes)
	nearLimit := func() string { return reader.who() + " is within a quarter of " + baseline.phrase(keyRetentionBytes) }
	own.Nearing = own.Nearing || (claiming && margin.seconds <= leadSeconds+freshIntervals*e.rules.Interval.Seconds())
	switch {
	case !reader.group.protected:
		e.noteBystander(topic, reader, forecast)
	case !claiming:
	case reader.group.pin != nil:
		// Pins come after the groups and give their own reason, but a short margin cannot wait for the writer.
		own.margin = sooner(own.margin, margin)
	case reader.needsHold:
		own.claim(reader)
		if margin.seconds < own.margin.seconds {
			own.margin = margin
			own.Wants = fmt.Sprintf("%s could lose data %s by %s", reader.who(), inWords(margin.seconds), baseline.readerPhrase(margin.rule))
		}
	case isNearLimit && compareLimits(topic.hold.ceiling.RetentionBytes.Value, forecast.limits.Bytes) > 0:
		// A lull in the inflow makes any margin by size look long, and one batch can end it.
		reader.needsHold = true
		own.claim(reader)
		own.Wants = cmp.Or(own.Wants, nearLimit())
	case isNearLimit:
		own.Lingers = cmp.Or(own.Lingers, nearLimit())
	case reader.replica.takesExpiredData(forecast, leadSeconds):
		own.Lingers = cmp.Or(own.Lingers, fmt.Sprintf("partition %d is still being written with timestamps that the baseline would delete", reader.partition.ID))
	}
}

func (d *demand) claim(reader *readerView) {
	if reader.progress.Commit != noCommit && !reader.progress.isNew() && len(d.Claims) < maxClaims {
		d.Claims = append(d.Claims, Claim{Group: reader.group.name, Partition: reader.partition.ID, Offset: reader.progress.Commit})
	}
}

func nearSizeLimit(followingBytes, limitBytes int64) bool {
	return limitBytes >= 0 && float64(followingBytes) > (1-leadShare)*float64(limitBytes)
}

// takesExpiredData is true during a backfill, when having caught up says nothing about the next record.
func (r *replicaView) takesExpiredData(baseline forecast, leadSeconds float64) bool {
	active := r.Segments[len(r.Segments)-1]
	writtenLately := secondsBetween(active.ModifiedMs, r.nowMs) <= leadSeconds
	return active.SizeBytes > 0 && writtenLately && baseline.byTime(active.LargestTimestampMs).seconds <= leadSeconds
}

// leadSeconds is the margin at which a hold is taken.
func (e *evaluation) leadSeconds(baseline forecast) float64 {
	return min(e.rules.ActBefore.Seconds(), leadShare*baseline.keeps().seconds)
}

func (r *readerView) who() string {
	return fmt.Sprintf("%s on partition %d", units.Text(r.group.name), r.partition.ID)
}

// need returns what the two limits count against the reader's segment. With
// the worst boundaries that segment ends at its next record.
func (r *readerView) need(worstBoundaries bool) (ageMs, followingBytes int64) {
	replica := r.replica
	index := replica.segmentOf(r.position)
	if index == len(replica.Segments) {
		return 0, 0
	}
	timestampMs, followingBytes := replica.Segments[index].LargestTimestampMs, sumBytes(replica.Segments[index+1:])
	if worstBoundaries || r.position < replica.Segments[0].BaseOffset {
		timestampMs, followingBytes = r.place.NextTimestampMs.Or(replica.nowMs), r.place.UnreadBytes
	}
	return max(0, replica.nowMs-max(timestampMs, 0)), followingBytes
}

func (n *Need) include(reader *readerView, worstBoundaries bool) {
	if commit, isReader := reader.group.commitIn(reader.partition.ID); isReader {
		n.Floors[reader.partition.ID] = min(n.Floors[reader.partition.ID], commit)
	}
	if reader.problem != "" {
		n.Unknown = cmp.Or(n.Unknown, reader.who()+" is unknown: "+reader.problem)
	}
	if !reader.isPlaced() {
		return
	}
	ageMs, followingBytes := reader.need(worstBoundaries)
	n.AgeMs, n.Bytes = max(n.AgeMs, ageMs), max(n.Bytes, followingBytes)
}

// merge adds another agent's need, as it may have grown since its report.
func (n *Need) merge(other Need, from *AgentReport) {
	if other.Unknown != "" {
		n.Unknown = cmp.Or(n.Unknown, fmt.Sprintf("on broker %d, %s", from.BrokerID, other.Unknown))
	}
	n.AgeMs = max(n.AgeMs, other.AgeMs+from.Age.Milliseconds())
	n.Bytes = max(n.Bytes, other.Bytes+int64(other.BytesPerSecond*from.Age.Seconds()))
	n.BytesPerSecond = max(n.BytesPerSecond, other.BytesPerSecond)
}

// least returns the value of a setting that leaves the readers a margin of seconds.
func (n Need) least(key string, seconds float64) int64 {
	if key == keyRetentionMs {
		return n.AgeMs + int64(1000*seconds)
	}
	return n.Bytes + int64(n.BytesPerSecond*seconds)
}

// metBy reports whether a setting leaves the readers more than the lead that goes with it.
func (n Need) metBy(key string, value int64, actBefore time.Duration) bool {
	keepsSeconds := float64(value) / 1000
	if key == keyRetentionBytes {
		keepsSeconds = float64(value) / max(n.BytesPerSecond, idleBytesPerSecond)
	}
	return value < 0 || value > n.least(key, min(actBefore.Seconds(), leadShare*keepsSeconds))
}

// withPeers is the demand of the whole cluster. Any fresh verdict is enough to
// raise. Lowering takes one from every replica's agent, and an agent for every partition.
func (e *evaluation) withPeers(topic *topicView) demand {
	all := topic.own
	all.Claims = slices.Clone(all.Claims)
	current, latest := map[int32]*Verdict{}, map[int32]*Verdict{}
	for _, verdict := range e.peers.freshVerdicts(topic) {
		if verdict.from.Witnessed || !e.Enforcing {
			latest[verdict.from.BrokerID] = verdict.Verdict
		}
		if verdict.Wants != "" {
			all.Wants = cmp.Or(all.Wants, fmt.Sprintf("on broker %d, %s", verdict.from.BrokerID, verdict.Wants))
			all.addClaims(verdict.Claims)
		}
		all.Lingers, all.LeadSeconds = cmp.Or(all.Lingers, verdict.Lingers), max(all.LeadSeconds, verdict.LeadSeconds)
		all.BackDated, all.Nearing = all.BackDated || verdict.BackDated, all.Nearing || verdict.Nearing
		all.Bystander, all.Unwarned = cmp.Or(all.Bystander, verdict.Bystander), all.Unwarned || verdict.Unwarned
		all.Protected.merge(verdict.Protected, verdict.from)
		all.All.merge(verdict.All, verdict.from)
		if verdict.Generation == all.Generation && latest[verdict.from.BrokerID] != nil {
			current[verdict.from.BrokerID] = verdict.Verdict
			all.checkFloors(topic, verdict.Verdict)
		}
	}
	all.clear = cmp.Or(all.Wants, all.Lingers, all.Protected.Unknown, e.whyNotAllJudged(topic, latest)) == ""
	if gap := e.whyNotAllJudged(topic, current); gap != "" {
		all.Protected.Unknown, all.All.Unknown = cmp.Or(all.Protected.Unknown, gap), cmp.Or(all.All.Unknown, gap)
	}
	return all
}

func (d *demand) addClaims(claims []Claim) {
	for _, claim := range claims {
		if len(d.Claims) < maxClaims && !slices.ContainsFunc(d.Claims, func(known Claim) bool {
			return known.Group == claim.Group && known.Partition == claim.Partition
		}) {
			d.Claims = append(d.Claims, claim)
		}
	}
}

// checkFloors compares a verdict with the commits of this snapshot, which are newer.
func (d *demand) checkFloors(topic *topicView, verdict *Verdict) {
	for _, group := range topic.groups {
		check := func(merged *Need, floors map[int32]int64) {
			for partition, floor := range floors {
				if commit, isReader := group.commitIn(partition); isReader && commit < floor {
					merged.Unknown = cmp.Or(merged.Unknown, units.Text(group.name)+" is new or has gone back since another agent's report")
					d.Unwarned = true
				}
			}
		}
		if check(&d.All, verdict.All.Floors); group.protected && !slices.Contains(verdict.Excused, group.name) {
			check(&d.Protected, verdict.Protected.Floors)
		}
	}
}

func (e *evaluation) whyNotAllJudged(topic *topicView, current map[int32]*Verdict) string {
	for _, partition := range topic.Partitions {
		covered := partition.Local
		for _, id := range partition.Replicas {
			if e.peers.fresh[id] == nil {
				continue
			}
			if covered = true; current[id] == nil || !hasKey(current[id].All.Floors, partition.ID) {
				return fmt.Sprintf("the agent of broker %d has not reported on partition %d yet", id, partition.ID)
			}
		}
		if !covered {
			return fmt.Sprintf("no agent sees partition %d", partition.ID)
		}
	}
	return ""
}

func hasKey(floors map[int32]int64, partition int32) bool {
	_, ok := floors[partition]
	return ok
}
