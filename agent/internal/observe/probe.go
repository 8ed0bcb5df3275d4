package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// probeUnseen asks leaders about the partitions of protected topics whose
// segments no agent sees: this broker's while a log dir is unreadable, and
// with others set, those of brokers without an agent.
func (o *Observer) probeUnseen(ctx context.Context, view *View, others bool) {
	seen := o.watchedBrokers(view)
	read := map[string]bool{}
	for _, group := range view.Groups {
		for partition := range group.Commits {
			read[partition.Topic] = true
		}
	}
	timestampsMs := map[model.TopicPartition]int64{}
	for name, topic := range view.Topics {
		if _, hasIntent := view.Intents[name]; !read[name] || topic.Problem != "" || (!hasIntent && !o.Config.Rules.MayChange(name)) {
			continue
		}
		for _, partition := range topic.Partitions {
			if (others || partition.Local) && !slices.ContainsFunc(partition.Replicas, func(id int32) bool { return seen[id] }) {
				timestampsMs[model.TopicPartition{Topic: name, Partition: partition.ID}] = o.probeMs(shortestRetentionMs(topic))
			}
		}
	}
	o.probe(ctx, view, timestampsMs)
}

func shortestRetentionMs(topic model.Topic) int64 {
	shortest := topic.Settings.RetentionMs.Value
	for _, inherited := range topic.Inherited {
		if value := inherited.RetentionMs.Value; !topic.Settings.RetentionMs.Override && value >= 0 && (shortest < 0 || value < shortest) {
			shortest = value
		}
	}
	return shortest
}

func (o *Observer) probeMs(retentionMs int64) int64 {
	return o.Config.Rules.ProbeTime(retentionMs, o.Clock.Now()).UnixMilli()
}

// Probe fills in the offsets and the probe of each of a topic's partitions, for a time limit.
func (o *Observer) Probe(ctx context.Context, view *View, topic string, retentionMs int64) {
	timestampsMs := map[model.TopicPartition]int64{}
	for _, partition := range view.Topics[topic].Partitions {
		timestampsMs[model.TopicPartition{Topic: topic, Partition: partition.ID}] = o.probeMs(retentionMs)
	}
	o.probe(ctx, view, timestampsMs)
}

func (o *Observer) probe(ctx context.Context, view *View, timestampsMs map[model.TopicPartition]int64) {
	if len(timestampsMs) == 0 {
		return
	}
	partitionOf := func(key model.TopicPartition) *model.Partition {
		partitions := view.Topics[key.Topic].Partitions
		return &partitions[slices.IndexFunc(partitions, func(partition model.Partition) bool { return partition.ID == key.Partition })]
	}
	var remote []model.TopicPartition
	byBroker := map[int32][]model.TopicPartition{}
	for key := range timestampsMs {
		partition := partitionOf(key)
		if !partition.Local {
			remote = append(remote, key) // local offsets were read in their proper order
		}
		for _, id := range partition.Replicas {
			byBroker[id] = append(byBroker[id], key)
		}
	}
	addOffsets(view, o.Kafka.StartOffsets(ctx, remote), o.Kafka.HighWatermarks(ctx, remote))

	// A broker that does not answer leaves the size to the other replicas, or unknown.
	sizes := map[model.TopicPartition]units.Quantity[int64]{}
	for _, id := range slices.Sorted(maps.Keys(byBroker)) {
		dirs, _ := o.Kafka.LogDirs(ctx, id, byBroker[id])
		for _, dir := range dirs {
			for key, bytes := range dir.SizeBytes {
				sizes[key] = units.Known(max(bytes, sizes[key].Or(0)))
			}
		}
	}
	for key, young := range o.Kafka.OffsetsAt(ctx, timestampsMs) {
		switch partition := partitionOf(key); {
		case young.Err != nil && !partition.Local:
			partition.Problem = cmp.Or(partition.Problem, "its timestamps are not known: "+young.Err.Error())
		case young.Err == nil && young.Offset < 0:
			partition.Probe = &model.Probe{YoungFrom: partition.HighWatermark, SizeBytes: sizes[key]}
		case young.Err == nil:
			partition.Probe = &model.Probe{YoungFrom: young.Offset, SizeBytes: sizes[key]}
		}
	}
}
