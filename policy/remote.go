package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// RemoteBroker is what the admin API tells of a broker whose disks no agent watches.
type RemoteBroker struct {
	ID int32
	// Inherited is what its topics have without overrides.
	Inherited     Settings
	CheckInterval time.Duration
	Dirs          []RemoteDir
}

// RemoteDir is a log dir as its broker describes it.
type RemoteDir struct {
	Path string
	// TotalBytes and FreeBytes are those of its filesystem. They are unknown before Kafka 3.3.
	TotalBytes, FreeBytes Quantity[int64]
	// SizeBytes counts each replica's .log files.
	SizeBytes map[TopicPartition]int64
}

// sharesFilesystemWith can only guess. A wrong yes counts two disks' growth against one, which is the safe side.
func (d RemoteDir) sharesFilesystemWith(disk *diskView) bool {
	const tolerance = 1000
	difference := d.FreeBytes.Or(0) - disk.FreeBytes.Or(0)
	return d.TotalBytes == disk.TotalBytes && max(difference, -difference) <= d.TotalBytes.Or(0)/tolerance
}

// gatherRemoteDisks adds the disks that this agent watches for brokers that have no agent.
func (e *evaluation) gatherRemoteDisks() {
	for index := range e.OtherBrokers {
		broker := &e.OtherBrokers[index]
		var disks []*diskView
		for _, dir := range broker.Dirs {
			at := slices.IndexFunc(disks, dir.sharesFilesystemWith)
			if at < 0 {
				at, disks = len(disks), append(disks, e.newRemoteDisk(broker, dir))
			}
			for _, partition := range slices.SortedFunc(maps.Keys(dir.SizeBytes), comparePartitions) {
				e.addRemoteTenant(disks[at], partition, dir.SizeBytes[partition])
			}
		}
		e.remoteDisks = append(e.remoteDisks, disks...)
	}
}

func comparePartitions(a, b TopicPartition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

func (e *evaluation) newRemoteDisk(broker *RemoteBroker, dir RemoteDir) *diskView {
	disk := &diskView{broker: broker}
	disk.Path, disk.TotalBytes, disk.FreeBytes = dir.Path, dir.TotalBytes, dir.FreeBytes
	disk.ReserveBytes = Known(e.rules.Reserve.bytesOf(dir.TotalBytes.Or(0)))
	return disk
}

func (e *evaluation) addRemoteTenant(disk *diskView, key TopicPartition, sizeBytes int64) {
	topic := e.topics[key.Topic]
	if topic == nil || topic.Problem != "" {
		return // its bytes are missing from the free space all the same
	}
	t := tenant{topic: topic, broker: disk.broker, sizeBytes: sizeBytes, replica: topic.replicas[key.Partition]}
	t.unlinkSeconds = disk.broker.CheckInterval.Seconds() + float64(topic.Settings.DeleteDelayMs)/1000
	if t.replica != nil {
		t.flow = t.replica.flow
	} else {
		t.flow, t.reachSeconds = e.measureRemoteInflow(topic, key.Partition, sizeBytes), e.reachSeconds(t)
	}
	disk.tenants = append(disk.tenants, t)
	topic.remoteTenants = append(topic.remoteTenants, t)
}

// reachSeconds bounds the age of a log's oldest record by the time limit, and by how long a hold has kept more.
func (e *evaluation) reachSeconds(t tenant) float64 {
	hold := t.topic.hold
	seconds := float64(amountOf(t.limitsWith(Retention{}).Ms)) / 1000
	if slices.Contains(hold.raised, keyRetentionMs) {
		seconds = min(seconds+e.heldSeconds(t.topic), float64(amountOf(t.topic.Settings.RetentionMs.Value))/1000)
	}
	return seconds
}

func (e *evaluation) heldSeconds(topic *topicView) float64 {
	if len(topic.hold.raised) == 0 {
		return 0
	}
	return max(0, e.now.Sub(topic.hold.intent.HeldSince).Seconds())
}

// measureRemoteInflow counts offsets at their mean size, since a size alone hides what was deleted.
func (e *evaluation) measureRemoteInflow(topic *topicView, id int32, sizeBytes int64) flow {
	measured, isDone := topic.next.RemoteInflows.get(id)
	if !isDone {
		measured, _ = topic.past.RemoteInflows.get(id)
		if partition, ok := topic.partition(id); ok && partition.Problem == "" {
			whole := Segment{BaseOffset: partition.StartOffset, SizeBytes: sizeBytes}
			// No segment is known, so none may pass for the one that was active.
			measured.ActiveBase = min(measured.ActiveBase, whole.BaseOffset-1)
			log := Log{Segments: []Segment{whole}, EndOffset: partition.HighWatermark}
			measured = measured.observe(log, log.EndOffset, e.nowMs, e.rules.Interval)
		}
		topic.next.RemoteInflows.put(id, measured, len(topic.past.RemoteInflows))
	}
	result := measured.flow(rate{})
	if !topic.Settings.Delete {
		// Compaction takes most of what comes in.
		net := rate{Bytes: max(0, measured.NetBytesPerSecond)}
		result.steady, result.usual, result.ongoing = net, net, net
	}
	return result
}

// nameOf is the disk's path, with its broker.
func (e *evaluation) nameOf(disk *diskView) string {
	id := e.peers.self
	if disk.broker != nil {
		id = disk.broker.ID
	}
	return fmt.Sprintf("%s on broker %d", disk.Path, id)
}
