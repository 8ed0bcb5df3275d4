package rescue

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/disk"
	"github.com/retaind/retaind/disk/internal/replay"
	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/disk/stored"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// evidence is all that is known of the directory, its topics and their readers.
type evidence struct {
	dir    model.LogDir
	broker *broker
	server *properties.Server
	disk   *stored.Broker

	settingsFrom string
	// topics has an entry for each of the directory's topics that the cluster or the metadata log knows.
	topics map[string]topicFacts
	// listsTopics is true when a topic missing from topics has been deleted.
	listsTopics bool
	// expiryMs is the time up to which the settings are known to have been in force.
	expiryMs int64
	// mayBeStale is true when they may have changed since.
	mayBeStale bool
	// alone is true when the cluster is known to have no other replica of these topics.
	alone bool

	// hasTierState lists the topics with a .tierstate file here.
	hasTierState map[string]bool
	// cleaned lists the topics that the log cleaner has worked on; cleanedErr says why that is not known.
	cleaned    map[string]bool
	cleanedErr error

	readers readers
	unknown []string
}

// topicFacts is what the cluster or the metadata log says of a topic.
type topicFacts struct {
	id       string
	internal bool
	replicas map[int32][]int32
	// settings prove a deletion only if hasSettings. A limit that is not proven is off.
	settings    retention.Settings
	hasSettings bool
	// hasPolicy is false while cleanup.policy is inherited from a file that was not given.
	hasPolicy bool
}

func gather(ctx context.Context, request Request, broker *broker, now time.Time) (*evidence, error) {
	e := &evidence{broker: broker, server: request.Server, topics: map[string]topicFacts{}, expiryMs: now.UnixMilli()}
	if e.dir = disk.NewScanner([]string{broker.dir}, 0).Scan(ctx, nil)[0]; e.dir.Problem != "" {
		return nil, fmt.Errorf("read %s: %s", broker.dir, e.dir.Problem)
	}
	// Given a mount point, the advice would be to move the real log dir away.
	isKafkas := func(extra model.Extra) bool { return extra.Kind != model.ExtraForeign }
	if _, err := os.Stat(filepath.Join(broker.dir, metaFile)); err != nil && len(e.dir.Replicas) == 0 && !slices.ContainsFunc(e.dir.Extras, isKafkas) {
		return nil, fmt.Errorf("%s has no partitions and no %s: name one of the broker's log.dirs, and check that its disk is mounted", broker.dir, metaFile)
	}
	e.unknown = slices.Clone(e.dir.Warnings)
	var topics []string
	e.hasTierState = map[string]bool{}
	for _, replica := range e.dir.Replicas {
		topics = append(topics, replica.Topic)
		if replica.HasTierState {
			e.hasTierState[replica.Topic] = true
		}
	}
	topics = slices.Compact(topics)
	for _, topic := range request.Topics {
		if !slices.Contains(topics, topic) {
			return nil, fmt.Errorf("%s has no partition of a topic %q: give --topic a topic's whole name, without a partition number", broker.dir, topic)
		}
	}
	e.readCleanerCheckpoint()
	e.disk = stored.Read(ctx, stored.Source{Dirs: broker.dirs(), Server: request.Server, Meta: broker.meta})
	if e.disk.MetadataErr != nil {
		e.unknown = append(e.unknown, "the metadata log cannot be relied on: "+e.disk.MetadataErr.Error())
	}

	var cluster model.Snapshot
	if request.Cluster != nil {
		var err error
		if cluster, err = request.Cluster(ctx, topics); err != nil {
			return nil, err
		}
	}
	if id, ok := broker.meta.BrokerID.Get(); ok && slices.Contains(cluster.Brokers, int32(id)) {
		return nil, fmt.Errorf("the cluster says that broker %d is running: %s; the cluster takes up to 18 s to notice a broker that has died", id, stopIt)
	}
	if cluster.Topics != nil {
		e.takeClusterSettings(cluster)
		e.readers = readersInCluster(cluster, now)
	} else {
		e.unknown = append(e.unknown, cluster.Problems...)
		e.takeMetadataSettings(topics)
		e.readers = e.readersOnDisk(ctx, request, now)
	}
	e.readers.rules = request.Rules
	if e.server == nil {
		e.unknown = append(e.unknown, "the broker's own defaults and its other directories: give --server-properties. Without it only a topic's own limits expire anything, and a broker that runs on in another container goes unnoticed")
	}
	if len(broker.unseenDirs) > 0 {
		e.unknown = append(e.unknown, "whether the broker still runs on "+strings.Join(broker.unseenDirs, ", ")+", missing or empty here: mount all of its directories, or make sure yourself that it is stopped")
	}
	e.alone = e.listsTopics
	for _, topic := range e.topics {
		for _, replicas := range topic.replicas {
			e.alone = e.alone && len(replicas) <= 1
		}
	}
	return e, ctx.Err()
}

func (e *evidence) readCleanerCheckpoint() {
	path := filepath.Join(e.broker.dir, segment.CleanerOffsetFile)
	offsets, err := replay.Checkpoint(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		e.cleanedErr = fmt.Errorf("%s: %w", path, err)
	}
	e.cleaned = map[string]bool{}
	for partition := range offsets {
		e.cleaned[partition.Topic] = true
	}
}

// takeClusterSettings allows for the answer being another broker's, whose defaults may differ from this one's.
func (e *evidence) takeClusterSettings(cluster model.Snapshot) {
	e.settingsFrom, e.listsTopics = "the cluster", true
	own, err := e.provenSettings("")
	if err != nil {
		e.unknown = append(e.unknown, "this broker's defaults: "+err.Error())
		own.RetentionMs, own.RetentionBytes = retention.Limit{Value: -1}, retention.Limit{Value: -1}
	}
	longer := func(theirs, ours retention.Limit) retention.Limit {
		if theirs.Override || theirs.Value < 0 || ours.Value >= 0 && ours.Value <= theirs.Value {
			return theirs
		}
		return ours
	}
	for name, topic := range cluster.Topics {
		facts := topicFacts{id: topic.ID, internal: topic.Internal, replicas: map[int32][]int32{}, settings: topic.Settings}
		for _, partition := range topic.Partitions {
			facts.replicas[partition.ID] = partition.Replicas
		}
		if topic.Problem != "" {
			e.unknown = append(e.unknown, fmt.Sprintf("the settings of %s: %s", name, topic.Problem))
		} else {
			facts.hasSettings, facts.hasPolicy = true, true
			facts.settings.RetentionMs = longer(topic.Settings.RetentionMs, own.RetentionMs)
			facts.settings.RetentionBytes = longer(topic.Settings.RetentionBytes, own.RetentionBytes)
			facts.settings.Compact = topic.Settings.Compact || own.Compact
		}
		facts.settings.VendorTiering = max(topic.Settings.VendorTiering, own.VendorTiering)
		e.topics[name] = facts
	}
}

func (e *evidence) takeMetadataSettings(topics []string) {
	if !e.disk.HasMetadata() {
		e.unknown = append(e.unknown, "the topics' settings, so nothing counts as expired: topics override server.properties, and there is neither a cluster nor a metadata log to ask. If another broker is up, give --bootstrap")
		return
	}
	e.settingsFrom, e.listsTopics = "the metadata log on disk (this node is the only controller)", true
	if lastMs, mayBeStale := e.disk.MetadataAsOf(); mayBeStale {
		// Other controllers may have gone on, so only what had expired by then is certain.
		e.expiryMs, e.mayBeStale = min(e.expiryMs, lastMs), true
		asOf := units.Moment(time.UnixMilli(e.expiryMs))
		e.settingsFrom = "this broker's copy of the metadata log, as of " + asOf
		e.unknown = append(e.unknown, "changes to settings since "+asOf+": only what had expired by then counts. If another broker is up, give --bootstrap")
	}
	for _, name := range topics {
		topic, recorded := e.disk.Topic(name)
		if !recorded {
			continue
		}
		settings, err := e.provenSettings(name)
		if err != nil {
			e.unknown = append(e.unknown, fmt.Sprintf("the settings of %s: %v", name, err))
		}
		e.topics[name] = topicFacts{
			id: topic.ID, replicas: topic.Replicas, settings: settings,
			hasSettings: err == nil, hasPolicy: err == nil && e.disk.KnowsCleanupPolicy(name),
		}
	}
}

// provenSettings turns off a limit that only the missing server.properties could tell.
func (e *evidence) provenSettings(topic string) (retention.Settings, error) {
	settings, err := e.disk.Settings(topic)
	for _, limit := range []*retention.Limit{&settings.RetentionMs, &settings.RetentionBytes} {
		if e.server == nil && limit.IsKafkasDefault() {
			limit.Value = -1
		}
	}
	return settings, err
}
