package scene

import (
	"cmp"
	"maps"
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/model"
)

// RemoteDisk is a filesystem as its broker describes it.
type RemoteDisk struct {
	// RemoteDir is the first on it.
	model.RemoteDir
	Broker   *model.RemoteBroker
	Replicas []RemoteReplica
	// Paths are those of all its log dirs, and KafkaBytes what their replicas take.
	Paths      []string
	KafkaBytes int64
}

// RemoteReplica is a replica of which only the size is known.
type RemoteReplica struct {
	Owner     *Topic
	Broker    *model.RemoteBroker
	SizeBytes int64
	Flow      forecast.Flow
	// Twin is this broker's copy, if it has one, whose segments stand in for those that are not seen.
	Twin *Replica
	// Bounded is set otherwise, if the leader answered.
	Bounded *Bounded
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
			disks[at].Paths = append(disks[at].Paths, dir.Path)
			disks[at].Replicas = slices.Grow(disks[at].Replicas, len(dir.SizeBytes))
			keys := slices.AppendSeq(make([]model.TopicPartition, 0, len(dir.SizeBytes)), maps.Keys(dir.SizeBytes))
			slices.SortFunc(keys, comparePartitions)
			for _, key := range keys {
				disks[at].KafkaBytes += dir.SizeBytes[key]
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
	replica := RemoteReplica{Owner: topic, Broker: d.Broker, SizeBytes: sizeBytes, Twin: topic.Replicas[partition], Bounded: topic.Bounded[partition]}
	switch {
	case replica.Twin != nil:
		replica.Flow = replica.Twin.Flow
	case replica.Bounded == nil || replica.Bounded.SizeBytes().IsUnknown():
		inflow, _ := topic.past.RemoteInflows.Get(partition)
		if !inflow.Unsized {
			replica.Flow = inflow.Flow(forecast.Rate{})
		}
	case !topic.Settings.Delete && !topic.Internal:
		// Compaction takes most of what comes in.
		net := forecast.Rate{Bytes: max(0, replica.Bounded.GrowthBytesPerSecond.Or(0))}
		replica.Flow = forecast.Flow{Measured: replica.Bounded.Flow.Measured, Steady: net, Usual: net, Ongoing: net, Current: net}
	default:
		replica.Flow = replica.Bounded.Flow
	}
	d.Replicas = append(d.Replicas, replica)
	if topic.Remote == nil {
		topic.Remote = make([]RemoteReplica, 0, len(topic.Partitions))
	}
	topic.Remote = append(topic.Remote, replica)
}
