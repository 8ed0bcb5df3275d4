package observe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// brokersToDescribe are the live ones whose disks the look needs: all others', or else
// those that were asked for, and those with no agent and a replica that may be changed.
func (o *Observer) brokersToDescribe(view *View, request Request) (ids []int32) {
	if view.WholeCluster {
		return slices.DeleteFunc(slices.Clone(view.Brokers), func(id int32) bool { return o.isOwn(view, id) && !o.blind })
	}
	ids = slices.Clone(request.Disks)
	if request.standsIn() {
		known := inLedger(view)
		for _, topic := range view.Cluster.Topics {
			if known[topic.Name] || o.Config.Rules.MayChange(topic.Name) {
				ids = append(ids, replicaBrokers(topic)...)
			}
		}
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id int32) bool {
		return !slices.Contains(view.Brokers, id) || (o.hasSidecar(view, id) && !slices.Contains(request.Disks, id))
	})
}

func (o *Observer) isOwn(view *View, brokerID int32) bool {
	return view.BrokerID == units.Known(int64(brokerID))
}

// hasSidecar is true if an agent reads the broker's log dirs, this one included.
func (o *Observer) hasSidecar(view *View, brokerID int32) bool {
	if o.isOwn(view, brokerID) {
		return !o.blind
	}
	return slices.ContainsFunc(view.Agents, func(agent model.AgentReport) bool { return agent.ID == model.AgentID(brokerID) && o.counts(agent) })
}

func (o *Observer) counts(agent model.AgentReport) bool {
	return agent.IsFresh(o.Config.Rules.Interval) && !agent.Blind
}

// judgeFromAfar marks the partitions whose readers this look follows without a replica: all, or
// else those of topics that may be changed which no sidecar sees and no agent for the cluster covers.
func (o *Observer) judgeFromAfar(view *View, request Request) {
	isCovered := slices.ContainsFunc(view.Agents, func(agent model.AgentReport) bool { return agent.ID.CoversCluster() && o.counts(agent) })
	if !view.WholeCluster && (!request.standsIn() || isCovered) {
		return
	}
	known := inLedger(view)
	isWatched := func(id int32) bool { return o.hasSidecar(view, id) }
	for name, topic := range view.Topics {
		mayChange := known[name] || o.Config.Rules.MayChange(name)
		for index := range topic.Partitions {
			partition := &topic.Partitions[index]
			partition.FromAfar = !partition.Local && (view.WholeCluster || (mayChange && !slices.ContainsFunc(partition.Replicas, isWatched)))
		}
	}
}

// noteAbsentBrokers names those that a view of the whole cluster lacks. It is no problem by itself, or each restart would be.
func noteAbsentBrokers(view *View) {
	if !view.WholeCluster {
		return
	}
	absent := map[int32]bool{}
	for _, topic := range view.Cluster.Topics {
		for _, partition := range topic.Partitions {
			for _, id := range partition.Replicas {
				if !slices.Contains(view.Brokers, id) {
					absent[id] = true
				}
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(absent)) {
		view.Notes = append(view.Notes, fmt.Sprintf("broker %d and its disks: it has replicas, and is not among the live brokers", id))
	}
}

func hasReplicaOn(topic kafka.Topic, brokerIDs []int32) bool {
	return slices.ContainsFunc(topic.Partitions, func(partition kafka.Partition) bool {
		return slices.ContainsFunc(partition.Replicas, func(id int32) bool { return slices.Contains(brokerIDs, id) })
	})
}

// describeDisks leaves out a broker that does not answer, since a hold then waits for it. One
// that refuses is listed with no log dir: waiting would not help. No partitions means all.
func (o *Observer) describeDisks(ctx context.Context, view *View, brokerIDs []int32, partitions []model.TopicPartition) {
	if len(brokerIDs) == 0 {
		return
	}
	answers := o.Kafka.LogDirsOf(ctx, brokerIDs, partitions)
	var refusal error
	for _, id := range brokerIDs {
		answer := answers[id]
		switch {
		case errors.Is(answer.Err, kafka.ErrDenied) || errors.Is(answer.Err, kafka.ErrTooOld):
			refusal = answer.Err
		case answer.Err != nil:
			if view.WholeCluster {
				view.Problems = append(view.Problems, "disks and sizes: "+answer.Err.Error())
			}
			continue
		}
		settings, isKnown := o.brokers[id]
		if !isKnown {
			settings = o.fileSettings()
		}
		view.OtherBrokers = append(view.OtherBrokers, model.RemoteBroker{
			ID: id, HasAgent: o.hasSidecar(view, id), Inherited: settings.inherited, CheckInterval: settings.checkInterval, Dirs: answer.Dirs,
		})
	}
	if refusal != nil && view.WholeCluster {
		view.Notes = append(view.Notes, "disks, and how near readers are to retention.bytes: "+refusal.Error())
	}
}

// remotePartitions have no replica here, and are judged from afar or lie on one of the brokers.
func remotePartitions(view *View, brokerIDs []int32) (keys []model.TopicPartition) {
	isDescribed := func(id int32) bool { return slices.Contains(brokerIDs, id) }
	for name, topic := range view.Topics {
		for _, partition := range topic.Partitions {
			if partition.FromAfar || (!partition.Local && slices.ContainsFunc(partition.Replicas, isDescribed)) {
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
	o.describeTopics(ctx, view, func(topic kafka.Topic) bool { return hasReplicaOn(topic, ids) }, ids)
	// Those that were read between two readings of the ledger stay as they were.
	for name, topic := range described {
		view.Topics[name] = topic
	}

	keys := remotePartitions(view, ids)
	starts := o.Kafka.StartOffsets(ctx, keys)
	o.describeDisks(ctx, view, ids, nil)
	addOffsets(view, starts, o.Kafka.HighWatermarks(ctx, keys))
	o.addBounds(ctx, view, keys, nil, policy.Memory{}.Bounds)
}
