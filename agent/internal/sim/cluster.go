package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

const (
	byTime = iota
	bySize
)

var limitKeys = [2]string{byTime: "retention.ms", bySize: "retention.bytes"}

// limits are indexed by byTime and bySize. -1 is unlimited. Among a topic's overrides, 0 is none.
type limits [2]int64

func (l limits) on(b *broker) limits {
	for key, value := range l {
		if value == 0 {
			l[key] = b.defaults[key]
		}
	}
	return l
}

func keepsLess(a, b int64) bool { return uint64(a) < uint64(b) }

type broker struct {
	id   int32
	down bool
	// upAt is when it last came back.
	upAt       time.Duration
	defaults   limits
	checkEvery time.Duration
	// skew is that of the host, so the agent shares it.
	skew time.Duration
	// configLag is how long a change of settings takes to get here.
	configLag time.Duration
	dirs      []*logDir
	agent     *agent
}

func (b *broker) wallClock(now time.Duration) time.Time { return epoch.Add(now + b.skew) }

func (b *broker) nowMs(now time.Duration) int64 { return b.wallClock(now).UnixMilli() }

type logDir struct {
	path string
	disk *disk
	twin *logDir
}

type disk struct {
	name                     string
	broker                   *broker
	capacityBytes, usedBytes int64
	twin                     *disk
	// tickBytes is the inflow of the present tick, and recentTickBytes that of those before, the latest first.
	tickBytes       int64
	recentTickBytes [48]int64
	// answered counts its watcher's undisturbed cycles since its inflow, defaults or partitions last changed.
	answered int
	// watchedSince and watchedAt span the latest run of such cycles. What happened before answeredAt has been answered.
	watchedSince, watchedAt, answeredAt time.Duration

	relieved, filled, wasHeldUnwatched bool
	filledAt                           time.Duration
	filledInBlackout                   bool
	// excuse says why the agents may not be to blame that it filled.
	excuse Counter
}

const roomyBytes = 1 << 30

func (d *disk) isTight() bool { return d.twin.capacityBytes < roomyBytes }

func (d *disk) freeBytes() int64 { return max(0, d.capacityBytes-d.usedBytes) }

type topic struct {
	name         string
	segmentBytes int64
	deleteDelay  time.Duration
	// changes are the overrides, oldest first.
	changes    []change
	partitions []*partition
	readers    []*reader
	rule       model.TopicRule
	// oldRule is what agents with the previous rule file have.
	oldRule model.TopicRule

	// recordBytes is the usual size of the record that each partition gets at each tick.
	recordBytes int64
	burstFactor int64
	backDating  time.Duration
	// oddAt is the last tick with a burst or back-dated data, idleAt the last without writes, and movedAt the last reassignment.
	oddAt, idleAt, movedAt time.Duration
	backDated              bool

	promise
	deadline
}

type change struct {
	// baseline is what the overrides are in the twin.
	overrides, baseline limits
	// lookedAt is when whoever made it last looked at the cluster.
	lookedAt time.Duration
	// arrivesAt is indexed by broker id.
	arrivesAt []time.Duration
}

func (t *topic) overrides() limits { return t.changes[len(t.changes)-1].overrides }

// changesOn counts the changes that have reached a broker.
func (t *topic) changesOn(b *broker, now time.Duration) int {
	count := 1
	for count < len(t.changes) && t.changes[count].arrivesAt[b.id] <= now {
		count++
	}
	return count
}

func (t *topic) overridesOn(b *broker, now time.Duration) limits {
	return t.changes[t.changesOn(b, now)-1].overrides
}

func (w *world) alter(t *topic, overrides limits, lookedAt time.Duration) {
	next := change{overrides: overrides, baseline: t.baseline, lookedAt: lookedAt}
	for _, b := range w.brokers {
		next.arrivesAt = append(next.arrivesAt, w.now+b.configLag)
	}
	t.changes = append(t.changes, next)
}

type record struct {
	bytes, timestampMs int64
	arrivedAt          time.Duration
}

type partition struct {
	topic *topic
	id    int32
	// records is indexed by offset, and keeps what the replicas have deleted.
	records  []record
	replicas []*replica
	// leader is nil while no replica that has every record is up.
	leader *replica
}

func (p *partition) key() model.TopicPartition {
	return model.TopicPartition{Topic: p.topic.name, Partition: p.id}
}

func (p *partition) end() int64 { return int64(len(p.records)) }

func (p *partition) replicaOn(b *broker) *replica {
	for _, r := range p.replicas {
		if r.broker == b {
			return r
		}
	}
	return nil
}

func (p *partition) elect() {
	if p.leader != nil && !p.leader.broker.down {
		return
	}
	p.leader = nil
	for _, r := range p.replicas {
		if !r.broker.down && r.end == p.end() {
			p.leader = r
			return
		}
	}
}

type replica struct {
	partition *partition
	broker    *broker
	dir       *logDir
	// twin is nil in the twin.
	twin     *replica
	segments []retention.Segment
	// rollBytes is where the active segment closes. The first one's is random, which sets replicas' boundaries apart.
	rollBytes    int64
	start, end   int64
	deletedBytes int64
	createdAt    time.Duration
	// mayGo holds, for each of its agent's latest undisturbed cycles, the offset below which the rules let data go.
	mayGo []int64
}

func (r *replica) String() string {
	return fmt.Sprintf("%s on broker %d", r.partition.key(), r.broker.id)
}

func (r *replica) endOf(index int) int64 {
	if index+1 < len(r.segments) {
		return r.segments[index+1].BaseOffset
	}
	return r.end
}

func (r *replica) sizeBytes() (total int64) {
	for _, segment := range r.segments {
		total += segment.SizeBytes
	}
	return total
}

// expired counts the segments that a retention pass takes, were the log start at start and extraBytes more in the log.
func (r *replica) expired(keep limits, nowMs, start, extraBytes int64) int {
	count, last := 0, len(r.segments)-1
	leftBytes := r.sizeBytes() + extraBytes
	for ; count < last && r.endOf(count) <= start; count++ {
		leftBytes -= r.segments[count].SizeBytes
	}
	for ; count < last && keep[bySize] >= 0 && leftBytes-r.segments[count].SizeBytes >= keep[bySize]; count++ {
		leftBytes -= r.segments[count].SizeBytes
	}
	for count <= last && r.segments[count].SizeBytes > 0 && keep[byTime] >= 0 && r.segments[count].LargestTimestampMs < nowMs-keep[byTime] {
		count++
	}
	return count
}

// startAfter is the log start once count segments have gone.
func (r *replica) startAfter(count int) int64 {
	if count == 0 {
		return r.start
	}
	return max(r.start, r.endOf(count-1))
}

// startUnder is the log start after a pass under a topic's overrides.
func (r *replica) startUnder(overrides limits, now time.Duration) int64 {
	return r.startAfter(r.expired(overrides.on(r.broker), r.broker.nowMs(now), r.start, 0))
}

func emptySegment(baseOffset, nowMs int64) retention.Segment {
	return retention.Segment{BaseOffset: baseOffset, LargestTimestampMs: nowMs, ModifiedMs: nowMs}
}

// follow brings a replica up to its leader.
func (w *world) follow(r *replica) {
	p, nowMs := r.partition, r.broker.nowMs(w.now)
	if r.broker.down || p.leader == nil {
		return
	}
	leader := p.leader
	if r.twin == nil {
		leader = leader.twin
	} else {
		w.follow(r.twin)
	}
	if r.start = max(r.start, leader.start); r.end < r.start {
		r.end = r.start
		w.remove(r, len(r.segments))
	}
	for ; r.end < p.end(); r.end++ {
		next := p.records[r.end]
		if size := r.segments[len(r.segments)-1].SizeBytes; size > 0 && size+next.bytes > r.rollBytes {
			r.segments, r.rollBytes = append(r.segments, emptySegment(r.end, nowMs)), p.topic.segmentBytes
		}
		active := &r.segments[len(r.segments)-1]
		if active.SizeBytes == 0 || next.timestampMs > active.LargestTimestampMs {
			active.LargestTimestampMs = next.timestampMs
		}
		active.SizeBytes, active.ModifiedMs = active.SizeBytes+next.bytes, nowMs
		r.dir.disk.usedBytes += next.bytes
		r.dir.disk.tickBytes += next.bytes
	}
}

// remove renames the first segments, and gives their space back after the delete delay.
func (w *world) remove(r *replica, count int) {
	var bytes int64
	for _, segment := range r.segments[:count] {
		bytes += segment.SizeBytes
	}
	r.start = r.startAfter(count)
	if r.segments = r.segments[count:]; len(r.segments) == 0 {
		r.segments = []retention.Segment{emptySegment(r.end, r.broker.nowMs(w.now))}
	}
	r.deletedBytes += bytes
	w.after(r.partition.topic.deleteDelay, func() {
		r.deletedBytes -= bytes
		r.dir.disk.usedBytes -= bytes
	})
}

func (w *world) retentionPass(b *broker) {
	if b.down {
		return
	}
	for r := range w.replicas {
		if r.broker != b {
			continue
		}
		t, twin := r.partition.topic, r.twin
		if count := twin.expired(t.twinOverridesOn(b, w.now).on(b), b.nowMs(w.now), twin.start, 0); count > 0 {
			w.remove(twin, count)
		}
		count := r.expired(t.overridesOn(b, w.now).on(b), b.nowMs(w.now), r.start, 0)
		w.checkPass(r, r.startAfter(count))
		if count > 0 {
			w.checkAgainstTwin(r, r.startAfter(count))
			w.remove(r, count)
		}
		w.replicate(r.partition)
	}
}

func (w *world) replicate(p *partition) {
	for _, r := range p.replicas {
		w.follow(r)
	}
}

func (w *world) produce(t *topic) {
	if t.burstFactor > 1 || t.backDating > 0 {
		t.oddAt, t.backDated = w.now, t.backDated || t.backDating > 0
	}
	for _, p := range t.partitions {
		if p.leader != nil && t.burstFactor > 0 {
			bytes := t.recordBytes * t.burstFactor * (90 + w.random.Int64N(21)) / 100
			p.records = append(p.records, record{bytes: bytes, timestampMs: epoch.Add(w.now - t.backDating + t.stampsAhead).UnixMilli(), arrivedAt: w.now})
		} else {
			t.idleAt = w.now
		}
		w.replicate(p)
	}
	t.stampsAhead = 0
}

func (w *world) replicas(yield func(*replica) bool) {
	for _, t := range w.topics {
		for r := range t.replicas {
			if !yield(r) {
				return
			}
		}
	}
}

func (t *topic) replicas(yield func(*replica) bool) {
	for _, p := range t.partitions {
		for _, r := range p.replicas {
			if !yield(r) {
				return
			}
		}
	}
}

func (t *topic) hasReplicaOn(b *broker) bool {
	return slices.ContainsFunc(t.partitions, func(p *partition) bool { return p.replicaOn(b) != nil })
}

func (w *world) disks() (all []*disk) {
	for _, b := range w.brokers {
		for _, dir := range b.dirs {
			if !slices.Contains(all, dir.disk) {
				all = append(all, dir.disk)
			}
		}
	}
	return all
}

func (w *world) topicNamed(name string) *topic {
	for _, t := range w.topics {
		if t.name == name {
			return t
		}
	}
	return nil
}
