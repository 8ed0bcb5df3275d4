package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// history is how much data the topics start with.
const history = 12 * interval

func minutesMs(minutes int64) int64 { return minutes * time.Minute.Milliseconds() }

// build draws a cluster, lets it fill for a while, and starts it.
func (w *world) build() {
	random := w.random
	w.now = -history
	for id := range pick(random, 1, 2, 2, 3, 3, 3, 4) {
		w.brokers = append(w.brokers, w.newBroker(int32(id)))
	}
	pick(random, w.brokers...).agent.installed = true
	w.hosts = slices.Clone(w.brokers)
	w.addClusterAgents()
	for index := range pick(random, 1, 2, 2) {
		w.topics = append(w.topics, w.newTopic(fmt.Sprintf("t%d", index)))
	}
	w.addDeadline()
	for ; w.now < 0; w.now += tick {
		for _, t := range w.topics {
			w.produce(t)
		}
	}
	for _, t := range w.topics {
		w.addReaders(t)
	}
	tight := random.chance(0.45) && !w.isHealthy
	for _, d := range w.disks() {
		w.sizeDisk(d, tight && random.chance(0.6))
	}
	if random.chance(0.01) {
		w.ledger.oldEvents = maxEvents
	}
	if !w.isHealthy {
		w.requestFaultShare = pick(random, 0, 0, 0.1, 0.3)
	}

	w.every(0, tick, w.tick)
	inStep := random.chance(0.3)
	for _, b := range w.brokers {
		w.every(random.between(0, b.checkEvery), b.checkEvery, func() { w.retentionPass(b) })
	}
	for _, b := range w.hosts {
		if inStep {
			w.after(time.Second, b.agent.start)
		} else {
			w.after(random.between(0, interval), b.agent.start)
		}
	}
}

func (w *world) tick() {
	for _, t := range w.topics {
		w.produce(t)
		t.readers = slices.DeleteFunc(t.readers, func(g *reader) bool { return g.isPin() && g.pinnedUntil <= w.now+tick })
		for _, g := range t.readers {
			w.consume(t, g)
		}
		w.trackDangers(t)
	}
	for _, d := range w.disks() {
		w.checkDisk(d)
	}
}

func (w *world) newBroker(id int32) *broker {
	random := w.random
	b := &broker{
		id: id, defaults: limits{minutesMs(pick[int64](random, 16, 16, 18, 24)), -1},
		checkEvery: pick(random, tick, interval, 3*tick), configLag: random.between(0, 20*time.Millisecond),
		skew: pick(random, 0, 0, random.between(-smallSkew, smallSkew)),
	}
	if random.chance(0.04) {
		b.skew = pick(random, -3*interval, 3*interval)
	}
	for index := range pick(random, 1, 1, 2) {
		dir := &logDir{path: fmt.Sprintf("/data%d", index), disk: &disk{name: fmt.Sprintf("disk %d of broker %d", index, id), broker: b}}
		dir.disk.twin = &disk{}
		if index > 0 && random.chance(0.3) {
			dir.disk = b.dirs[0].disk
		}
		dir.twin = &logDir{disk: dir.disk.twin}
		b.dirs = append(b.dirs, dir)
	}
	b.agent = w.newAgent(b, random.chance(0.8))
	w.log("broker %d: defaults %v, checks every %s, skew %s", id, b.defaults, b.checkEvery, b.skew)
	return b
}

func (w *world) newTopic(name string) *topic {
	random := w.random
	t := &topic{name: name, recordBytes: 1000 * (1 + random.Int64N(4)), burstFactor: 1, deleteDelay: pick(random, time.Second, tick, interval), oddAt: longAgo, idleAt: longAgo, movedAt: longAgo}
	t.segmentBytes = t.recordBytes * pick[int64](random, 3, 5, 9)
	minuteBytes := t.recordBytes * int64(time.Minute/tick)
	t.baseline = limits{pick(random, 0, 0, minutesMs(16), minutesMs(20)), pick(random, 0, 0, 18*minuteBytes)}
	t.changes = []change{{overrides: t.baseline, baseline: t.baseline}}

	ceilingMinutes := pick[int64](random, 28, 120, 120)
	hold := model.HoldRule{
		Groups: []string{pick(random, "app-*", "app-"+name), "audit-*"}, GiveUpAfter: pick(random, 18*interval, 24*time.Hour, 0, 0),
		MaxTime: time.Duration(ceilingMinutes) * time.Minute, MaxPartitionBytes: pick[int64](random, 0, 1, 1, 1, 1) * ceilingMinutes * minuteBytes,
	}
	t.rule = model.TopicRule{Topics: []string{name}, Priority: random.IntN(3), Hold: &hold}
	if random.chance(0.6) {
		t.rule.Reclaim = &model.ReclaimRule{MinAge: pick(random, 0, 3*interval), DeleteUnread: random.chance(0.3)}
	}
	if random.chance(0.2) {
		t.rule.Retention = &model.DeclaredRetention{Time: pick(random, 17*time.Minute, 22*time.Minute)}
	}
	lower := hold
	lower.MaxTime -= 2 * time.Minute
	t.oldRule = pick(random, model.TopicRule{Topics: t.rule.Topics}, model.TopicRule{Topics: t.rule.Topics, Hold: &lower})
	t.promise = newPromise(t)

	copies := min(len(w.brokers), pick(random, 1, 2, 2, 3))
	for id := range pick(random, 1, 1, 2) {
		p := &partition{topic: t, id: int32(id)}
		for _, index := range random.Perm(len(w.brokers))[:copies] {
			p.replicas = append(p.replicas, w.newReplica(p, w.brokers[index], 0))
		}
		p.elect()
		t.partitions = append(t.partitions, p)
		w.log("replicas %v", p.replicas)
	}
	w.log("%s: baseline %v, %d bytes a record, %d a segment, delete delay %s, hold %v, reclaim %v, declared %v, old file holds %t",
		name, t.baseline, t.recordBytes, t.segmentBytes, t.deleteDelay, hold, t.rule.Reclaim, t.rule.Retention, t.oldRule.Hold != nil)
	return t
}

func (w *world) newReplica(p *partition, b *broker, start int64) *replica {
	r := &replica{
		partition: p, broker: b, dir: pick(w.random, b.dirs...), start: start, end: start, createdAt: w.now,
		segments: []retention.Segment{emptySegment(start, b.nowMs(w.now))}, rollBytes: 1 + w.random.Int64N(p.topic.segmentBytes),
	}
	twin := *r
	twin.dir, twin.segments = r.dir.twin, slices.Clone(r.segments)
	r.twin = &twin
	return r
}

func (w *world) addReaders(t *topic) {
	for index, prefix := range []string{"app-", "audit-", "side-"} {
		if index > 0 && w.random.chance(0.6) {
			continue
		}
		g := &reader{name: prefix + t.name, protected: prefix != "side-", recordsPerTick: 4, dangers: map[*replica]*danger{}}
		var lag int64
		g.resetsToLatest = (w.seed+uint64(index))%3 == 0
		if w.random.chance(0.6) && !w.isHealthy {
			lag = w.random.Int64N(t.partitions[0].end())
			w.slow(g, w.random.between(4*interval, troubleLasts))
		}
		for _, p := range t.partitions {
			g.positions = append(g.positions, p.end()-lag)
		}
		t.readers = append(t.readers, g)
		w.log("%s is at %v", g.name, g.positions)
	}
}

// sizeDisk gives a tight disk about what the baselines need, and others room for any hold.
func (w *world) sizeDisk(d *disk, tight bool) {
	d.capacityBytes, d.answered, d.watchedAt = roomyBytes, answerCycles, longAgo
	d.recentTickBytes[0], d.tickBytes = d.tickBytes/int64(history/tick), 0
	if tight && d.usedBytes > 0 {
		d.capacityBytes = d.usedBytes * (190 + w.random.Int64N(210)) / 100
		w.log("%s has %d of %d bytes in use", d.name, d.usedBytes, d.capacityBytes)
	}
	d.twin.capacityBytes = d.capacityBytes
}
