package observe

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/policy"
)

// Offline takes a snapshot from files alone. Each of readers, as NAME=OFFSET,
// becomes a group at that offset in every partition.
func Offline(ctx context.Context, cfg *config.Config, readers []string) (policy.Snapshot, error) {
	offsets, err := parseReaders(readers)
	if err != nil {
		return policy.Snapshot{}, err
	}
	lookup, source := nothingSet, "Kafka's defaults"
	if cfg.Server != nil {
		lookup, source = cfg.Server.Lookup, cfg.ServerProperties
	}
	broker := parseBrokerSettings(lookup)
	if broker.err != nil {
		return policy.Snapshot{}, fmt.Errorf("%s: %w", source, broker.err)
	}

	scanner := NewScanner(cfg)
	snapshot := policy.Snapshot{
		ClusterID: cfg.DiskClusterID, BrokerID: cfg.BrokerID, Offline: true, GroupsListed: true,
		LogDirs: scanner.Scan(ctx, nil), CheckInterval: broker.checkInterval,
		Notes: []string{
			"topic overrides and dynamic broker defaults are unknown offline: settings come from " + source + " and --set",
			"the inflow is not measured offline: it is the average by record timestamps, or none for a log that spans under an hour",
		},
	}
	snapshot.Topics = topicsOnDisk(snapshot.LogDirs, broker.inherited)
	for _, reader := range offsets {
		group := policy.Group{Name: reader.name, Commits: map[policy.TopicPartition]int64{}}
		for _, partition := range localPartitions(snapshot.Topics) {
			group.Commits[partition] = reader.offset
		}
		snapshot.Groups = append(snapshot.Groups, group)
	}
	if len(offsets) > 0 {
		snapshot.LogDirs = scanner.Scan(ctx, positions(snapshot, 0))
	}
	return snapshot, nil
}

type namedOffset struct {
	name   string
	offset int64
}

func parseReaders(readers []string) ([]namedOffset, error) {
	var parsed []namedOffset
	for _, reader := range readers {
		cut := strings.LastIndexByte(reader, '=')
		offset, err := strconv.ParseInt(strings.TrimSpace(reader[cut+1:]), 10, 64)
		if cut < 1 || err != nil || offset < -1 {
			return nil, fmt.Errorf("--reader %q is not NAME=OFFSET, as in billing=4200", reader)
		}
		name := reader[:cut]
		if slices.ContainsFunc(parsed, func(other namedOffset) bool { return other.name == name }) {
			return nil, fmt.Errorf("--reader %q is given twice: a reader has one offset", name)
		}
		parsed = append(parsed, namedOffset{name, offset})
	}
	return parsed, nil
}

// compactedInternally lists the topics that a broker creates compacted, whatever its defaults.
var compactedInternally = []string{"__consumer_offsets", "__transaction_state", "_retaind"}

func topicsOnDisk(dirs []policy.LogDir, inherited policy.Settings) map[string]policy.Topic {
	topics := map[string]policy.Topic{}
	for _, dir := range dirs {
		for _, replica := range dir.Replicas {
			if replica.Future || len(replica.Segments) == 0 {
				continue
			}
			topic := topics[replica.Topic]
			topic.Settings = inherited
			if topic.Internal = slices.Contains(compactedInternally, replica.Topic); topic.Internal {
				topic.Settings.Delete, topic.Settings.Compact = false, true
			}
			start := replica.CheckpointedStartOffset.Or(0)
			if !topic.Settings.Tiered() && !replica.HasTierState {
				start = max(start, replica.Segments[0].BaseOffset)
			}
			topic.Partitions = append(topic.Partitions, policy.Partition{
				ID: replica.Partition, Local: true, Leads: true, StartOffset: start,
				HighWatermark: max(start, min(replica.CheckpointedHighWatermark.Or(replica.EndOffset), replica.EndOffset)),
			})
			topics[replica.Topic] = topic
		}
	}
	policy.AddTierState(topics, dirs)
	return topics
}
