package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

// DefaultExcludedKeys is MirrorMaker's own config.properties.exclude, which a new value replaces.
const DefaultExcludedKeys = `follower\.replication\.throttled\.replicas,leader\.replication\.throttled\.replicas,` +
	`message\.timestamp\.difference\.max\.ms,message\.timestamp\.type,unclean\.leader\.election\.enable,min\.insync\.replicas`

var errNoSettings = errors.New("it has none of a MirrorSourceConnector")

// MirrorSettings are those of a MirrorSourceConnector that bear on holds. The zero value has its defaults.
// The others are never decoded, as they have its passwords.
type MirrorSettings struct {
	Enabled      string `json:"enabled"`
	SyncsConfigs string `json:"sync.topic.configs.enabled"`
	ExcludedKeys string `json:"config.properties.exclude"`
	// OldExcludedKeys is its name before Kafka 2.7.
	OldExcludedKeys string `json:"config.properties.blacklist"`
	Topics          string `json:"topics"`
	ExcludedTopics  string `json:"topics.exclude"`
	Policy          string `json:"replication.policy.class"`
	Separator       string `json:"replication.policy.separator"`
}

// Syncs reports whether the mirror keeps a topic setting on its target as it is on its source.
func (s MirrorSettings) Syncs(key string) bool {
	isOff := func(setting string) bool { return strings.EqualFold(strings.TrimSpace(setting), "false") }
	return !isOff(s.Enabled) && !isOff(s.SyncsConfigs) && !matchesAny(cmp.Or(s.ExcludedKeys, s.OldExcludedKeys), key)
}

// MayWrite reports whether a topic on the target has the name of a copy from the cluster with that alias.
func (s MirrorSettings) MayWrite(alias, topic string) bool {
	original, isCopy := topic, strings.HasSuffix(s.Policy, "IdentityReplicationPolicy")
	if !isCopy {
		original, isCopy = strings.CutPrefix(topic, alias+cmp.Or(s.Separator, "."))
	}
	return isCopy && matchesAny(cmp.Or(s.Topics, ".*"), original) && !matchesAny(s.ExcludedTopics, original)
}

// matchesAny takes a list of Java's patterns. One that Go cannot read matches nothing.
func matchesAny(patterns, name string) bool {
	return slices.ContainsFunc(strings.Split(patterns, ","), func(pattern string) bool {
		isMatch, _ := regexp.MatchString("^(?:"+strings.TrimSpace(pattern)+")$", name)
		return isMatch
	})
}

// ReadMirrorSettings asks where a reader of the kind mirror_maker or connect keeps them.
func ReadMirrorSettings(ctx context.Context, reader config.Reader) (settings MirrorSettings, err error) {
	ctx, cancel := context.WithTimeout(ctx, ReadTimeout/2)
	defer cancel()
	if reader.Kind == model.KindConnect {
		worker := newConnect(reader)
		defer worker.Close()
		answer, err := worker.get(ctx, "config")
		if err == nil && json.Unmarshal(answer.text, &settings) != nil {
			return MirrorSettings{}, errNoSettings
		}
		return settings, err
	}
	target, err := connectToTarget(reader)
	if err != nil {
		return settings, err
	}
	defer target.Close()
	return ReadDedicatedSettings(ctx, target, reader.SourceAlias)
}

// ReadDedicatedSettings reads those of a dedicated MirrorMaker from the cluster that it copies to.
func ReadDedicatedSettings(ctx context.Context, target kafka.API, alias string) (MirrorSettings, error) {
	partition := model.TopicPartition{Topic: "mm2-configs." + alias + ".internal"}
	start := target.StartOffsets(ctx, []model.TopicPartition{partition})[partition]
	var latest []byte
	if start.Err == nil {
		_, start.Err = target.Read(ctx, partition.Topic, start.Offset, func(record kafka.Record) {
			if string(record.Key) == "connector-MirrorSourceConnector" {
				latest = record.Value
			}
		})
	}
	var stored struct {
		Properties MirrorSettings `json:"properties"`
	}
	if start.Err != nil || json.Unmarshal(latest, &stored) != nil {
		return MirrorSettings{}, fmt.Errorf("%s: %w", partition.Topic, cmp.Or(start.Err, errNoSettings))
	}
	return stored.Properties, nil
}
