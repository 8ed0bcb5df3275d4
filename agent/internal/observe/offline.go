package observe

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/disk/stored"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// OfflineReaders says who reads in a snapshot of files.
type OfflineReaders struct {
	// Named are each NAME=OFFSET, and become a group at that offset in every partition.
	Named []string
	// Stored adds the other groups whose commits are on this broker's disks.
	Stored bool
}

// Offline takes a snapshot from files alone.
func Offline(ctx context.Context, cfg *config.Config, readers OfflineReaders) (model.Snapshot, error) {
	named, err := parseReaders(readers.Named)
	if err != nil {
		return model.Snapshot{}, err
	}
	scanner := NewScanner(cfg)
	snapshot := model.Snapshot{
		ClusterID: cfg.DiskClusterID, BrokerID: cfg.BrokerID, Offline: true, GroupsListed: true, LogDirs: scanner.Scan(ctx, nil),
	}
	files := stored.Read(ctx, storedSource(cfg, snapshot.LogDirs))
	broker := parseBrokerSettings(files.Lookup)
	snapshot.CheckInterval, snapshot.Cleaner = broker.checkInterval, broker.cleaner
	snapshot.Topics = topicsOnDisk(snapshot, files)
	snapshot.Notes = append(settingsNotes(cfg, files),
		"the inflow is not measured offline: it is the average by record timestamps, or none for a log that spans under an hour")

	for _, reader := range named {
		group := model.Group{Name: reader.name, Commits: map[model.TopicPartition]int64{}}
		for _, partition := range localPartitions(snapshot.Topics) {
			group.Commits[partition] = reader.offset
		}
		snapshot.Groups = append(snapshot.Groups, group)
	}
	if readers.Stored {
		addStoredGroups(&snapshot, files.Commits(ctx), cfg.Rules)
		addLocalSources(ctx, &snapshot, cfg)
	}
	if len(snapshot.Groups) > 0 {
		snapshot.LogDirs = scanner.Scan(ctx, positions(snapshot, 0))
	}
	return snapshot, nil
}

// storedSource leaves out the log dirs that the scan could not read, which may hang.
func storedSource(cfg *config.Config, scanned []model.LogDir) stored.Source {
	source := stored.Source{Server: cfg.Server, Meta: properties.Meta{ClusterID: cfg.DiskClusterID, BrokerID: cfg.BrokerID}}
	for _, dir := range scanned {
		if dir.Problem == "" {
			source.Dirs = append(source.Dirs, dir.Path)
		}
	}
	if cfg.Server != nil && cfg.Server.MetadataLogDir != "" && !slices.Contains(cfg.LogDirs, cfg.Server.MetadataLogDir) {
		source.Dirs = append(source.Dirs, cfg.Server.MetadataLogDir)
	}
	return source
}

func settingsNotes(cfg *config.Config, files *stored.Broker) (notes []string) {
	defaults := "Kafka's defaults"
	if cfg.Server != nil {
		defaults = cfg.ServerProperties
	}
	if files.MetadataErr != nil {
		notes = append(notes, "the metadata log cannot be relied on: "+files.MetadataErr.Error())
	}
	if !files.HasMetadata() {
		return append(notes, "topic overrides and dynamic broker defaults are unknown without a KRaft metadata log: settings come from "+
			defaults+", and a topic that the cleaner has worked on counts as only compacted")
	}
	if lastMs, mayBeStale := files.MetadataAsOf(); mayBeStale {
		asOf := units.Moment(time.UnixMilli(lastMs))
		notes = append(notes, "changes to settings since "+asOf+", where this broker's copy of the metadata log ends")
	}
	if cfg.Server == nil {
		notes = append(notes, "the broker's own defaults, for which Kafka's stand in: give --server-properties")
	}
	return notes
}

func addStoredGroups(snapshot *model.Snapshot, commits stored.Commits, rules model.Rules) {
	for _, name := range slices.Sorted(maps.Keys(commits.Groups)) {
		isNamed := slices.ContainsFunc(snapshot.Groups, func(group model.Group) bool { return group.Name == name })
		if !isNamed && !rules.Ignores(name) {
			snapshot.Groups = append(snapshot.Groups, model.Group{Name: name, Commits: commits.Groups[name]})
		}
	}
	var gaps []string
	for _, err := range commits.Problems {
		gaps = append(gaps, "some groups' commits: "+err.Error())
	}
	if commits.Found < commits.Total {
		gaps = append(gaps, fmt.Sprintf("the groups in %d of the %d partitions of %s, which are not in these log dirs",
			commits.Total-commits.Found, commits.Total, stored.OffsetsTopic))
	}
	snapshot.Notes, snapshot.NoRelease = append(snapshot.Notes, gaps...), strings.Join(gaps, "; ")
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
var compactedInternally = []string{stored.OffsetsTopic, "__transaction_state", "_retaind"}

// topicsOnDisk leaves out the topics that the metadata log shows to be deleted.
func topicsOnDisk(snapshot model.Snapshot, files *stored.Broker) map[string]model.Topic {
	replicas := map[string][]*model.Replica{}
	for _, dir := range snapshot.LogDirs {
		for index := range dir.Replicas {
			if replica := &dir.Replicas[index]; len(replica.Segments) > 0 {
				replicas[replica.Topic] = append(replicas[replica.Topic], replica)
			}
		}
	}
	topics := map[string]model.Topic{}
	for name := range replicas {
		if _, recorded := files.Topic(name); recorded || !files.HasMetadata() {
			topics[name] = storedTopic(name, replicas[name], files)
		}
	}
	model.AddTierState(topics, snapshot.LogDirs)
	for name, topic := range topics {
		recorded, _ := files.Topic(name)
		for _, replica := range replicas[name] {
			if !replica.Future {
				topic.Partitions = append(topic.Partitions, storedPartition(replica, topic.Settings, recorded, snapshot.BrokerID))
			}
		}
		topics[name] = topic
	}
	return topics
}

func storedTopic(name string, replicas []*model.Replica, files *stored.Broker) model.Topic {
	recorded, isRecorded := files.Topic(name)
	topic := model.Topic{ID: recorded.ID, Internal: slices.Contains(compactedInternally, name), Assumed: !isRecorded}
	var err error
	if topic.Settings, err = files.Settings(name); err != nil {
		topic.Problem = err.Error()
	}
	wasCleaned := slices.ContainsFunc(replicas, func(replica *model.Replica) bool { return !replica.CleanedOffset.IsUnknown() })
	if !files.KnowsCleanupPolicy(name) && (topic.Internal || wasCleaned && !topic.Settings.Compact) {
		topic.Settings.Delete, topic.Settings.Compact, topic.Assumed = false, true, true
	}
	return topic
}

func storedPartition(replica *model.Replica, settings retention.Settings, recorded stored.Topic, brokerID units.Quantity[int64]) model.Partition {
	start := replica.CheckpointedStartOffset.Or(0)
	if !settings.Tiered() {
		start = max(start, replica.Segments[0].BaseOffset)
	}
	id, hasID := brokerID.Get()
	brokers := recorded.Replicas[replica.Partition]
	isLocal := !hasID || len(brokers) == 0 || slices.Contains(brokers, int32(id))
	return model.Partition{
		ID: replica.Partition, Local: isLocal, Leads: isLocal, StartOffset: start,
		HighWatermark: max(start, min(replica.CheckpointedHighWatermark.Or(replica.EndOffset), replica.EndOffset)),
	}
}
