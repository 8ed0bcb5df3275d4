// Package stored reads what a broker's own files record of its topics, their
// settings and their readers. It serves every command that asks no broker.
package stored

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/retention"
)

// Source says where one broker's files are.
type Source struct {
	// Dirs are its log directories and that of its metadata log. Earlier ones win, and any may be missing.
	Dirs []string
	// Server is its server.properties, and may be nil.
	Server *properties.Server
	// Meta says which broker of which cluster it is.
	Meta properties.Meta
}

// Broker is what the files record.
type Broker struct {
	// MetadataErr says why a metadata log that is there cannot be relied on.
	MetadataErr error

	source Source
	// metadata is zero if there is none to trust.
	metadata metadata
}

// Topic is a topic in the metadata log.
type Topic struct {
	ID string
	// Replicas has the brokers of each partition.
	Replicas map[int32][]int32
}

// Read replays the KRaft metadata log, if the broker has one.
func Read(ctx context.Context, source Source) *Broker {
	b := &Broker{source: source}
	dir := b.Find(metadataDirName)
	// During a migration ZooKeeper still has the last word.
	roles, _ := b.Static("process.roles")
	if dir == "" || source.Server != nil && roles == "" {
		return b
	}
	b.metadata, b.MetadataErr = readMetadata(ctx, dir)
	return b
}

// Find returns the path of a directory in any of the broker's directories, or "".
// It passes over those of another cluster, such as the host's own beside a copy.
func (b *Broker) Find(name string) string {
	for _, dir := range b.source.Dirs {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err != nil {
			continue
		}
		meta, _ := properties.LoadMeta(dir)
		if meta.ClusterID == "" || meta.ClusterID == b.source.Meta.ClusterID {
			return path
		}
	}
	return ""
}

// HasMetadata is true if the metadata log was read. A topic that it lacks has been deleted.
func (b *Broker) HasMetadata() bool { return b.metadata.topics != nil }

// MetadataAsOf gives the time of the metadata log's last record, and whether other controllers may have gone on since.
func (b *Broker) MetadataAsOf() (lastMs int64, mayBeStale bool) {
	return b.metadata.lastMs, !b.HasMetadata() || !b.isOnlyController()
}

func (b *Broker) isOnlyController() bool {
	id, hasID := b.source.Meta.BrokerID.Get()
	if voter, ok := b.metadata.soleVoter.Get(); ok {
		return hasID && voter == id
	}
	voters, _ := b.Static("controller.quorum.voters")
	return hasID && !strings.Contains(voters, ",") && strings.HasPrefix(voters, strconv.FormatInt(id, 10)+"@")
}

// Topic looks a topic up in the metadata log.
func (b *Broker) Topic(name string) (Topic, bool) {
	topic, ok := b.metadata.topics[name]
	return topic, ok
}

// Static looks a key up in server.properties.
func (b *Broker) Static(key string) (string, bool) {
	if b.source.Server == nil {
		return "", false
	}
	return b.source.Server.Lookup(key)
}

// Lookup gives a broker key's value in force: what is set dynamically wins over the file.
func (b *Broker) Lookup(key string) (string, bool) {
	if value, ok := b.dynamic(key); ok {
		return value, true
	}
	return b.Static(key)
}

func (b *Broker) dynamic(key string) (string, bool) {
	if value, ok := b.recorded(brokerResource, strconv.FormatInt(b.source.Meta.BrokerID.Or(-1), 10), key); ok {
		return value, true
	}
	return b.recorded(brokerResource, "", key)
}

func (b *Broker) recorded(resource int8, owner, key string) (string, bool) {
	value, ok := b.metadata.settings[settingKey{resource, owner, key}]
	return value, ok
}

// Settings returns a topic's settings, or with no name those that topics
// inherit. What no file records is Kafka's default. With an error, only the
// setting that it names is unknown.
func (b *Broker) Settings(topic string) (retention.Settings, error) {
	own := func(key string) (string, bool) { return b.recorded(topicResource, topic, key) }
	inherited := func(key string) (string, bool) {
		// Even a number, such as a retention of 0, is no value if no broker can have run with it.
		if b.refused(key) != nil {
			return "", true
		}
		return b.Lookup(key)
	}
	settings, err := retention.TopicSettings(own, inherited)
	if unread, ok := errors.AsType[retention.BrokerKeyError](err); ok {
		err = cmp.Or(b.refused(unread.Key), err)
	}
	return settings, err
}

func (b *Broker) refused(key string) error {
	if _, isDynamic := b.dynamic(key); isDynamic || b.source.Server == nil {
		return nil
	}
	return b.source.Server.Refused(key)
}

// KnowsCleanupPolicy is false for a topic that the metadata log lacks, or that inherits from a file that was not given.
func (b *Broker) KnowsCleanupPolicy(topic string) bool {
	_, exists := b.Topic(topic)
	_, isOwn := b.recorded(topicResource, topic, "cleanup.policy")
	_, isDynamic := b.dynamic("log.cleanup.policy")
	return exists && (isOwn || isDynamic || b.source.Server != nil)
}
