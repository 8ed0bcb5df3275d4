package observe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/bounds"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// One look makes so many rounds of look-ups by time, for so long. What is left of them leaves a bound early until the next.
const (
	mostRounds = 64
	roundsLast = 3 * time.Second
)

// inquiry is the dating of one partition's records.
type inquiry struct {
	key       model.TopicPartition
	partition *model.Partition
	log       bounds.Log
	positions []int64
	aim       bounds.Aim
	askedMs   int64
}

// pastBounds returns what an earlier look knew of a partition, and where its readers were.
type pastBounds func(key model.TopicPartition, topicID string) (bounds.Log, []int64)

// addBounds dates the records of the partitions that have offsets and whose segments, or some of them, are not seen.
func (o *Observer) addBounds(ctx context.Context, view *View, asked []model.TopicPartition, positions map[model.TopicPartition][]int64, past pastBounds) {
	var inquiries []*inquiry
	scanned, claims := scannedReplicas(view), claimsOf(view)
	onDisk := o.localPartsOf(ctx, view, asked, scanned, positions)
	aims := map[string]bounds.Aim{}
	for _, key := range asked {
		topic := view.Topics[key.Topic]
		partition := partitionIn(topic, key.Partition)
		isNeeded := !partition.Local || o.lacksSegments(view, key, scanned, slices.Concat(positions[key], claims[key]))
		if partition.Problem == "" && topic.HasSettings() && isNeeded {
			log, earlier := past(key, topic.ID)
			aim, isKnown := aims[key.Topic]
			if !isKnown {
				aim = o.aimFor(view, key.Topic)
				aims[key.Topic] = aim
			}
			inquiries = o.inquire(inquiries, view, key, aim, log, onDisk[key], slices.Concat(positions[key], claims[key]), earlier)
		}
	}
	o.date(ctx, inquiries)
}

// lacksSegments is true for a replica of this broker that could not be read and may need a hold, or has a reader in remote storage.
// Under a size limit any reader counts, as records must be measured before they leave the disk.
func (o *Observer) lacksSegments(view *View, key model.TopicPartition, scanned map[model.TopicPartition]*model.Replica, positions []int64) bool {
	topic, replica := view.Topics[key.Topic], scanned[key]
	if replica == nil {
		_, hasIntent := view.Intents[key.Topic]
		isSeenElsewhere := slices.ContainsFunc(partitionIn(topic, key.Partition).Replicas, func(id int32) bool { return id != view.Asked && o.hasSidecar(view, id) })
		return (hasIntent || o.Config.Rules.MayChange(key.Topic)) && !isSeenElsewhere
	}
	if !topic.Settings.MayHaveRemoteData() || len(positions) == 0 {
		return false
	}
	return slices.Min(positions) < replica.Segments[0].BaseOffset || o.aimFor(view, key.Topic).Limits.Bytes >= 0
}

func scannedReplicas(view *View) map[model.TopicPartition]*model.Replica {
	count := 0
	for _, dir := range view.LogDirs {
		count += len(dir.Replicas)
	}
	scanned := make(map[model.TopicPartition]*model.Replica, count)
	for _, dir := range view.LogDirs {
		for index := range dir.Replicas {
			if replica := &dir.Replicas[index]; replica.Problem == "" && len(replica.Segments) > 0 && !replica.Future {
				scanned[replica.TopicPartition] = replica
			}
		}
	}
	return scanned
}

// claimsOf are the positions that the ledger has for groups which Kafka may have forgotten.
func claimsOf(view *View) map[model.TopicPartition][]int64 {
	offsets := map[model.TopicPartition][]int64{}
	add := func(topic string, claims []model.Claim) {
		for _, claim := range claims {
			key := model.TopicPartition{Topic: topic, Partition: claim.Partition}
			offsets[key] = append(offsets[key], claim.Offset)
		}
	}
	for topic, intent := range view.Intents {
		add(topic, intent.Claims)
	}
	for _, agent := range view.Agents {
		for _, verdict := range agent.Verdicts {
			add(verdict.Topic, verdict.Claims)
		}
	}
	return offsets
}

func partitionIn(topic model.Topic, id int32) *model.Partition {
	if int(id) < len(topic.Partitions) && topic.Partitions[id].ID == id {
		return &topic.Partitions[id]
	}
	return &topic.Partitions[slices.IndexFunc(topic.Partitions, func(partition model.Partition) bool { return partition.ID == id })]
}

// inquire folds this look into a partition's bounds, and adds it to those to date.
func (o *Observer) inquire(all []*inquiry, view *View, key model.TopicPartition, aim bounds.Aim, past bounds.Log, onDisk localPart, positions, earlier []int64) []*inquiry {
	topic := view.Topics[key.Topic]
	partition := partitionIn(topic, key.Partition)
	look := bounds.Look{
		AtMs: o.Clock.Now().UnixMilli(), StartOffset: partition.StartOffset, EndOffset: partition.HighWatermark, Broker: partition.Leader,
		MaxBatchBytes: topic.Settings.MaxBatchBytes, CheckMs: view.CheckInterval.Milliseconds(),
		IsCompacted: topic.Settings.Compact, IsTiered: topic.Settings.MayHaveRemoteData(), LocalStartOffset: onDisk.startOffset,
	}
	sizeBytes, isDescribed := sizeOn(view, partition.Leader, key)
	look.SizeBytes = sizeBytes
	switch {
	case !onDisk.ownBytes.IsUnknown():
		look.SizeBytes, look.Broker = onDisk.ownBytes, view.Asked
	case isDescribed || partition.Local:
	case partition.FromAfar:
		partition.Problem = fmt.Sprintf("its size is not known: broker %d did not describe its log dirs", partition.Leader)
		return all
	default:
		// Only its inflow is wanted, which any replica shows.
		look.LocalStartOffset = units.Quantity[int64]{}
		for _, id := range partition.Replicas {
			if sizeBytes, _ := sizeOn(view, id, key); look.SizeBytes.IsUnknown() {
				look.SizeBytes, look.Broker = sizeBytes, id
			}
		}
	}

	q := &inquiry{key: key, partition: partition, log: past.Observe(look), aim: aim}
	for _, position := range positions {
		if len(earlier) > 0 && !slices.Contains(earlier, position) {
			q.aim.Moving = append(q.aim.Moving, position)
		}
	}
	if _, hasIntent := view.Intents[key.Topic]; partition.IsJudged() && q.log.WrittenMs == look.AtMs && (hasIntent || o.Config.Rules.MayHold(key.Topic)) {
		positions = append(positions, look.EndOffset-1) // a backfill shows there
	}
	positions = append(positions, earlier...)
	for index := range positions {
		positions[index] = max(positions[index], look.StartOffset)
	}
	slices.Sort(positions)
	q.positions, partition.Bounds = slices.Compact(positions), &q.log
	switch {
	case topic.Internal || (!topic.Settings.Delete && len(positions) == 0):
		q.log = q.log.Keeping(nil, q.aim)
	case onDisk.hasSegmentsFor(q.positions):
		q.log = q.log.Keeping(q.positions, q.aim)
	default:
		all = append(all, q)
	}
	return all
}

// sizeOn is unknown for a broker that refuses to tell, and false if it has not answered.
func sizeOn(view *View, brokerID int32, key model.TopicPartition) (sizeBytes units.Quantity[int64], isDescribed bool) {
	index := slices.IndexFunc(view.OtherBrokers, func(broker model.RemoteBroker) bool { return broker.ID == brokerID })
	if index < 0 {
		return sizeBytes, false
	}
	dirs := view.OtherBrokers[index].Dirs
	for _, dir := range dirs {
		if bytes, isThere := dir.SizeBytes[key]; isThere {
			sizeBytes = units.Known(max(bytes, sizeBytes.Or(0))) // the other is a copy on its way between log dirs
		}
	}
	return sizeBytes, len(dirs) == 0 || !sizeBytes.IsUnknown()
}

// aimFor goes by the least that a topic keeps now, after its release, or once its declared retention is applied.
func (o *Observer) aimFor(view *View, name string) bounds.Aim {
	topic := view.Topics[name]
	rule, _ := o.Config.Rules.RuleFor(name)
	limits := topic.LeastInherited(topic.Settings).Limits()
	if view.aimsAt != nil {
		limits = limits.AtMost(*view.aimsAt)
	}
	for _, key := range retention.Keys {
		held, _ := view.Intents[name].Setting(key)
		for _, value := range []int64{held.Baseline.Value, rule.Retention.ValueOf(key, len(topic.Partitions))} {
			if value > 0 && retention.Compare(value, *limits.Of(key)) < 0 {
				*limits.Of(key) = value
			}
		}
	}
	limits.Ms = view.DeadlinesUnder(o.Config.Rules).Of(name).CapMs(limits.Ms)
	return bounds.Aim{Limits: limits, Horizon: cmp.Or(rule.WarnBefore, o.Config.Rules.WarnBefore)}
}

// date looks records up by time until the bounds are close enough. A request can name each partition only once.
func (o *Observer) date(ctx context.Context, all []*inquiry) {
	open, began := slices.Clone(all), o.Clock.Elapsed()
	for round := 0; round < mostRounds && o.Clock.Elapsed()-began < roundsLast; round++ {
		questions := map[model.TopicPartition]int64{}
		open = slices.DeleteFunc(open, func(q *inquiry) bool {
			askMs, isNeeded := q.log.Question(q.positions, q.aim)
			if isNeeded {
				q.askedMs, questions[q.key] = askMs, askMs
			}
			return !isNeeded
		})
		if len(open) == 0 {
			break
		}
		answers := o.Kafka.OffsetsAt(ctx, questions)
		open = slices.DeleteFunc(open, func(q *inquiry) bool {
			answer := answers[q.key]
			if answer.Err == nil {
				q.log = q.log.Learn(q.askedMs, answer.Offset, answer.TimestampMs)
			}
			return answer.Err != nil
		})
	}
	for _, q := range all {
		q.log = q.log.Keeping(q.positions, q.aim)
	}
}

// Bound adds the offsets and the bounds of a topic's partitions to a look from afar, for limits that it may get.
// Calls for the same topic build on each other.
func (o *Observer) Bound(ctx context.Context, view *View, name string, limits retention.Limits) {
	topic := view.Topics[name]
	var keys []model.TopicPartition
	var leaders []int32
	for index := range topic.Partitions {
		partition := &topic.Partitions[index]
		partition.FromAfar, partition.Problem, partition.Bounds = true, "", nil
		keys, leaders = append(keys, model.TopicPartition{Topic: name, Partition: partition.ID}), append(leaders, partition.Leader)
	}
	slices.Sort(leaders)
	leaders = slices.DeleteFunc(leaders, func(id int32) bool { return !slices.Contains(view.Brokers, id) })

	sized := *view
	sized.OtherBrokers, sized.aimsAt = nil, &limits
	starts := o.Kafka.StartOffsets(ctx, keys)
	o.describeDisks(ctx, &sized, slices.Compact(leaders), keys)
	addOffsets(&sized, starts, o.Kafka.HighWatermarks(ctx, keys))
	o.addBounds(ctx, &sized, keys, positions(sized.Snapshot, len(keys)), func(key model.TopicPartition, _ string) (bounds.Log, []int64) {
		return o.fromAfar[key], nil
	})

	if o.fromAfar == nil {
		o.fromAfar = map[model.TopicPartition]bounds.Log{}
	}
	for index, key := range keys {
		// A command is no agent, and stands in for none.
		partition := &topic.Partitions[index]
		partition.FromAfar = false
		if partition.Bounds != nil {
			o.fromAfar[key] = *partition.Bounds
		}
	}
}
