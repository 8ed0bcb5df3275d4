package observe

import (
	"context"
	"errors"
	"slices"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

// unwatchedBrokers are the live ones that have no agent to watch their disks, and a replica that may be held.
func (o *Observer) unwatchedBrokers(view *View) (ids []int32) {
	watched, known := o.watchedBrokers(view), inLedger(view)
	for _, topic := range view.Cluster.Topics {
		if !known[topic.Name] && !o.Config.Rules.MayHold(topic.Name) {
			continue
		}
		for _, id := range replicaBrokers(topic) {
			if !watched[id] && !slices.Contains(ids, id) && slices.Contains(view.Brokers, id) {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return ids
}

// watchedBrokers are those whose log dirs an agent reads, this one included.
func (o *Observer) watchedBrokers(view *View) map[int32]bool {
	watched := map[int32]bool{}
	for _, agent := range view.Agents {
		watched[agent.BrokerID] = agent.IsFresh(o.Config.Rules.Interval) && !agent.Blind
	}
	watched[int32(view.BrokerID.Or(-1))] = !o.blind
	return watched
}

func hasReplicaOn(topic kafka.Topic, brokerIDs []int32) bool {
	return slices.ContainsFunc(topic.Partitions, func(partition kafka.Partition) bool {
		return slices.ContainsFunc(partition.Replicas, func(id int32) bool { return slices.Contains(brokerIDs, id) })
	})
}

// describeDisks leaves out a broker that does not answer, since a hold then waits
// for it. One that refuses is listed with no log dir: waiting would not help.
func (o *Observer) describeDisks(ctx context.Context, view *View, brokerIDs []int32) {
	settings := o.askBrokers(ctx, brokerIDs)
	for _, id := range brokerIDs {
		dirs, err := o.Kafka.LogDirs(ctx, id, nil)
		if err != nil && !errors.Is(err, kafka.ErrDenied) {
			continue
		}
		broker := settings[id]
		if broker.err != nil {
			broker = o.fileSettings()
		}
		view.OtherBrokers = append(view.OtherBrokers, model.RemoteBroker{ID: id, Inherited: broker.inherited, CheckInterval: broker.checkInterval, Dirs: dirs})
	}
}

// remotePartitions are those on the view's other brokers whose inflow only their offsets can tell.
func remotePartitions(view *View) (keys []model.TopicPartition) {
	isOther := func(id int32) bool {
		return slices.ContainsFunc(view.OtherBrokers, func(broker model.RemoteBroker) bool { return broker.ID == id })
	}
	for name, topic := range view.Topics {
		for _, partition := range topic.Partitions {
			if !partition.Local && slices.ContainsFunc(partition.Replicas, isOther) {
				keys = append(keys, model.TopicPartition{Topic: name, Partition: partition.ID})
			}
		}
	}
	return keys
}

// LookAtDisks adds to a look from afar the disks that have a replica of the topic, and the topics that share them.
func (o *Observer) LookAtDisks(ctx context.Context, view *View, name string) {
	index := slices.IndexFunc(view.Cluster.Topics, func(topic kafka.Topic) bool { return topic.Name == name })
	if index < 0 {
		return
	}
	ids := slices.DeleteFunc(replicaBrokers(view.Cluster.Topics[index]), func(id int32) bool { return !slices.Contains(view.Brokers, id) })
	described := view.Topics
	o.describeTopics(ctx, view, func(topic kafka.Topic) bool { return hasReplicaOn(topic, ids) })
	// Those that were read between two readings of the ledger stay as they were.
	for name, topic := range described {
		view.Topics[name] = topic
	}
	o.describeDisks(ctx, view, ids)
}
