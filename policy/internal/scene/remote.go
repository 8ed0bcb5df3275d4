package scene

import (
	"cmp"
	"maps"
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// RemoteDisk is a filesystem that this agent watches for a broker that has no agent.
type RemoteDisk struct {
	// RemoteDir is the first on it.
	model.RemoteDir
	Broker   *model.RemoteBroker
	Replicas []RemoteReplica
}

// RemoteReplica is a replica of which only the size is known.
type RemoteReplica struct {
	Owner     *Topic
	Broker    *model.RemoteBroker
	SizeBytes int64
	Flow      forecast.Flow
	// Twin is this broker's copy, if it has one, whose segments stand in for those that are not seen.
	Twin *Replica
}

func (s *Scene) addRemoteDisks() {
	for index := range s.OtherBrokers {
		broker := &s.OtherBrokers[index]
		var disks []*RemoteDisk
		for _, dir := range broker.Dirs {
			at := slices.IndexFunc(disks, func(disk *RemoteDisk) bool { return disk.mayHold(dir) })
			if at < 0 {
				at, disks = len(disks), append(disks, &RemoteDisk{RemoteDir: dir, Broker: broker})
			}
			for _, key := range slices.SortedFunc(maps.Keys(dir.SizeBytes), comparePartitions) {
				// The bytes of an unknown topic are missing from the free space all the same.
				if topic := s.topics[key.Topic]; topic != nil && topic.HasSettings() {
					disks[at].add(topic, key.Partition, dir.SizeBytes[key])
				}
			}
		}
		s.RemoteDisks = append(s.RemoteDisks, disks...)
	}
}

// mayHold can only guess. A wrong yes counts two disks' growth against one, which is the safe side.
func (d *RemoteDisk) mayHold(dir model.RemoteDir) bool {
	const tolerance = 1000
	difference := dir.FreeBytes.Or(0) - d.FreeBytes.Or(0)
	return dir.TotalBytes == d.TotalBytes && max(difference, -difference) <= dir.TotalBytes.Or(0)/tolerance
}

func comparePartitions(a, b model.TopicPartition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

func (d *RemoteDisk) add(topic *Topic, partition int32, sizeBytes int64) {
	replica := RemoteReplica{Owner: topic, Broker: d.Broker, SizeBytes: sizeBytes, Twin: topic.Replicas[partition]}
	if replica.Twin != nil {
		replica.Flow = replica.Twin.Flow
	} else {
		replica.Flow = topic.measureRemoteInflow(partition, sizeBytes)
	}
	d.Replicas = append(d.Replicas, replica)
	topic.Remote = append(topic.Remote, replica)
}

// measureRemoteInflow counts offsets at their mean size, since a size alone hides what was deleted.
func (t *Topic) measureRemoteInflow(id int32, sizeBytes int64) forecast.Flow {
	inflow, isDone := t.Measured.RemoteInflows.Get(id)
	if !isDone {
		inflow, _ = t.past.RemoteInflows.Get(id)
		if partition, ok := t.Partition(id); ok && partition.Problem == "" {
			whole := retention.Segment{BaseOffset: partition.StartOffset, SizeBytes: sizeBytes}
			// No segment is known, so none may pass for the one that was active.
			inflow.ActiveBase = min(inflow.ActiveBase, whole.BaseOffset-1)
			log := retention.Log{Segments: []retention.Segment{whole}, EndOffset: partition.HighWatermark}
			inflow = inflow.Observe(log, log.EndOffset, t.Scene.NowMs, t.Scene.Rules.Interval)
		}
		t.Measured.RemoteInflows.Put(id, inflow, len(t.past.RemoteInflows))
	}
	flow := inflow.Flow(forecast.Rate{})
	if !t.Settings.Delete {
		// Compaction takes most of what comes in.
		net := forecast.Rate{Bytes: max(0, inflow.NetBytesPerSecond)}
		flow.Steady, flow.Usual, flow.Ongoing = net, net, net
	}
	return flow
}
