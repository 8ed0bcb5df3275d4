package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

const (
	keyCheckInterval    = "log.retention.check.interval.ms"
	keyOffsetsRetention = "offsets.retention.minutes"
	keyCleanerEnable    = "log.cleaner.enable"
	keyCleanerThreads   = "log.cleaner.threads"
	keyCleanerBackoff   = "log.cleaner.backoff.ms"
)

// brokerSettings is what one broker's topics inherit.
type brokerSettings struct {
	inherited        retention.Settings
	checkInterval    time.Duration
	offsetsRetention time.Duration
	cleaner          model.Cleaner
	err              error
}

// parseBrokerSettings takes a lookup of the keys that are set, and fills in Kafka's defaults.
func parseBrokerSettings(lookup func(key string) (string, bool)) brokerSettings {
	duration := func(key string, unit, fallback time.Duration) time.Duration {
		value, _ := lookup(key)
		count, err := strconv.ParseInt(value, 10, 64)
		if err != nil || count <= 0 {
			return fallback
		}
		return time.Duration(min(count, int64(1<<62/unit))) * unit
	}
	cleaner := model.Cleaner{Backoff: duration(keyCleanerBackoff, time.Millisecond, 15*time.Second)}
	if enabled, _ := lookup(keyCleanerEnable); strings.EqualFold(enabled, "false") {
		cleaner.SwitchedOffBy = keyCleanerEnable + "=false"
	} else if threads, _ := lookup(keyCleanerThreads); threads == "0" {
		cleaner.SwitchedOffBy = keyCleanerThreads + "=0"
	}
	inherited, err := retention.InheritedSettings(lookup)
	return brokerSettings{
		inherited: inherited, cleaner: cleaner, err: err,
		checkInterval:    duration(keyCheckInterval, time.Millisecond, 5*time.Minute),
		offsetsRetention: duration(keyOffsetsRetention, time.Minute, 7*24*time.Hour),
	}
}

// fileSettings falls back on server.properties, which knows nothing of dynamic defaults.
func (o *Observer) fileSettings() brokerSettings {
	if o.Config.Server != nil {
		if settings := parseBrokerSettings(o.Config.Server.Lookup); settings.err == nil {
			return settings
		}
	}
	return parseBrokerSettings(nothingSet)
}

func nothingSet(string) (string, bool) { return "", false }

// askBrokers reads each broker's own settings, because a topic's synonyms
// omit what it inherits from log.retention.hours.
func (o *Observer) askBrokers(ctx context.Context, brokerIDs []int32) map[int32]brokerSettings {
	_, keys := retention.SettingKeys()
	keys = append(keys, keyCheckInterval, keyOffsetsRetention, keyCleanerEnable, keyCleanerThreads, keyCleanerBackoff)
	answers := make([]brokerSettings, len(brokerIDs))
	var group sync.WaitGroup
	for index, id := range brokerIDs {
		group.Go(func() {
			config := o.Kafka.BrokerConfig(ctx, id, keys)
			answers[index] = parseBrokerSettings(func(key string) (string, bool) {
				value, ok := config.Values[key]
				return value.Value, ok && value.Source != kafka.SourceDefault
			})
			answers[index].err = cmp.Or(config.Err, answers[index].err)
		})
	}
	group.Wait()
	byBroker := make(map[int32]brokerSettings, len(brokerIDs))
	if o.brokers == nil {
		o.brokers = map[int32]brokerSettings{}
	}
	for index, id := range brokerIDs {
		byBroker[id] = answers[index]
		if answers[index].err == nil {
			o.brokers[id] = answers[index]
		}
	}
	return byBroker
}

func replicaBrokers(topic kafka.Topic) []int32 {
	var ids []int32
	for _, partition := range topic.Partitions {
		ids = append(ids, partition.Replicas...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// inLedger lists the topics that an intent, a pin or another agent's report is about.
func inLedger(view *View) map[string]bool {
	names := map[string]bool{}
	for name := range view.Intents {
		names[name] = true
	}
	for _, pin := range view.Pins {
		names[pin.Topic] = true
	}
	for _, agent := range view.Agents {
		for _, verdict := range agent.Verdicts {
			names[verdict.Topic] = true
		}
	}
	return names
}

// describeTopics fills in the wanted topics, the ledger, and those that the ledger knows.
// It also asks the brokers that others names for their settings.
func (o *Observer) describeTopics(ctx context.Context, view *View, wanted func(kafka.Topic) bool, others []int32) {
	var (
		known    = inLedger(view)
		topics   []kafka.Topic
		names    []string
		holdable = map[string][]int32{}
		asked    = map[int32]bool{view.Asked: true}
	)
	for _, topic := range view.Cluster.Topics {
		if !known[topic.Name] && !wanted(topic) && topic.Name != ledger.Topic {
			continue
		}
		topics, names = append(topics, topic), append(names, topic.Name)
		if known[topic.Name] || o.Config.Rules.MayChange(topic.Name) || view.BrokerID.IsUnknown() || view.WholeCluster {
			holdable[topic.Name] = replicaBrokers(topic)
			for _, id := range holdable[topic.Name] {
				asked[id] = true
			}
		}
	}

	for _, id := range others {
		asked[id] = true
	}
	brokers := o.askBrokers(ctx, slices.Sorted(maps.Keys(asked)))
	isAfar := view.BrokerID.IsUnknown()
	if isAfar {
		view.Asked = answering(view, brokers)
	}
	local := brokers[view.Asked]
	switch {
	case local.err == nil:
	case isAfar && errors.Is(local.err, kafka.ErrDenied):
		// Several managed services show them to nobody.
		view.Notes = append(view.Notes, "when commits expire, and how often the brokers delete: "+local.err.Error())
		o.inferInherited(ctx, view, brokers)
		local = o.fileSettings()
		local.offsetsRetention = 0
	default:
		view.noteUnseen("the broker's own settings: "+local.err.Error(), local.err)
		local = o.fileSettings()
	}
	// A broker may withhold the value of a vendor's key.
	local.inherited.VendorTiering = max(local.inherited.VendorTiering, o.fileSettings().inherited.VendorTiering)
	view.CheckInterval, view.OffsetsRetention, view.Cleaner = local.checkInterval, local.offsetsRetention, local.cleaner

	keys, _ := retention.SettingKeys()
	configs := o.Kafka.TopicConfigs(ctx, view.Asked, names, keys)
	view.Topics = make(map[string]model.Topic, len(topics))
	for _, topic := range topics {
		config := configs[topic.Name]
		described := model.Topic{
			ID: topic.ID, Internal: topic.Internal || topic.Name == ledger.Topic,
			Partitions: partitionsOf(topic, int32(view.BrokerID.Or(-1))),
		}
		described.Inherited = o.inheritedOn(holdable[topic.Name])
		described.InheritedIsPartial = slices.ContainsFunc(holdable[topic.Name], func(id int32) bool { return brokers[id].err != nil })
		settings, err := settingsOf(config, keys, local.inherited)
		if err = cmp.Or(topic.Err, err); err != nil {
			described.Problem = err.Error()
		}
		described.Settings = settings
		view.Topics[topic.Name] = described
	}
}

func settingsOf(config kafka.Config, keys []string, settings retention.Settings) (retention.Settings, error) {
	if config.Err != nil {
		return retention.Settings{}, config.Err
	}
	if _, ok := config.Values["retention.ms"]; !ok {
		return retention.Settings{}, errors.New("the broker's answer has no retention.ms")
	}
	for _, key := range keys {
		value, ok := config.Values[key]
		if !ok {
			continue
		}
		var err error
		if settings, err = settings.With(key, value.Value, value.Source == kafka.SourceTopic); err != nil {
			return retention.Settings{}, err
		}
	}
	return settings, nil
}

// inheritedOn has the last answer of a broker that is down, so that a hold is not below what it keeps once it is back.
func (o *Observer) inheritedOn(brokerIDs []int32) []retention.Settings {
	var inherited []retention.Settings
	for _, id := range brokerIDs {
		if settings, ok := o.brokers[id]; ok {
			inherited = append(inherited, settings.inherited)
		}
	}
	return inherited
}

func partitionsOf(topic kafka.Topic, brokerID int32) []model.Partition {
	partitions := make([]model.Partition, len(topic.Partitions))
	for index, partition := range topic.Partitions {
		local := slices.Contains(partition.Replicas, brokerID)
		partitions[index] = model.Partition{ID: partition.ID, Local: local, Leads: local && partition.Leader == brokerID, Replicas: partition.Replicas, Leader: partition.Leader}
	}
	return partitions
}

func localPartitions(topics map[string]model.Topic) []model.TopicPartition {
	var local []model.TopicPartition
	for name, topic := range topics {
		for _, partition := range topic.Partitions {
			if partition.Local {
				local = append(local, model.TopicPartition{Topic: name, Partition: partition.ID})
			}
		}
	}
	return local
}

func addOffsets(view *View, starts, highWatermarks map[model.TopicPartition]kafka.OffsetResult) {
	var failed []string
	for name, topic := range view.Topics {
		for index := range topic.Partitions {
			partition := &topic.Partitions[index]
			key := model.TopicPartition{Topic: name, Partition: partition.ID}
			if _, asked := starts[key]; !asked {
				continue
			}
			partition.StartOffset, partition.HighWatermark = starts[key].Offset, highWatermarks[key].Offset
			if err := cmp.Or(starts[key].Err, highWatermarks[key].Err); err != nil {
				partition.Problem = "its offsets are not known: " + err.Error()
				failed = append(failed, fmt.Sprintf("%s: %v", key, err))
			}
		}
	}
	if len(failed) > 0 {
		view.Problems = append(view.Problems, fmt.Sprintf("the offsets of %d partitions, first %s", len(failed), slices.Min(failed)))
	}
}

// answering returns a live broker that has just answered, if only to refuse.
func answering(view *View, brokers map[int32]brokerSettings) int32 {
	for _, id := range view.Brokers {
		if answer, isAsked := brokers[id]; isAsked && (answer.err == nil || errors.Is(answer.err, kafka.ErrDenied)) {
			return id
		}
	}
	return view.Asked
}

// inferInherited reads the defaults of brokers that refuse to tell them off the ledger, which sets neither limit itself.
func (o *Observer) inferInherited(ctx context.Context, view *View, brokers map[int32]brokerSettings) {
	for _, id := range view.Brokers {
		if !view.LedgerExists || !errors.Is(brokers[id].err, kafka.ErrDenied) {
			continue
		}
		config, broker := o.Kafka.TopicConfigs(ctx, id, []string{ledger.Topic}, retention.Keys)[ledger.Topic], o.fileSettings()
		inherited, err := settingsOf(config, retention.Keys, broker.inherited)
		if err == nil && !inherited.RetentionMs.Override && !inherited.RetentionBytes.Override {
			broker.inherited = inherited
			brokers[id], o.brokers[id] = broker, broker
		}
	}
}
