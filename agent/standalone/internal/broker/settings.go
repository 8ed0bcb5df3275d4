package broker

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/standalone/internal/group"
	"github.com/retaind/retaind/agent/standalone/internal/wire"
	"github.com/retaind/retaind/disk/engine"
)

const transferTimeout = 30 * time.Second

// Settings are the keys of server.properties that are not the engine's.
type Settings struct {
	Limits wire.Limits
	// Configs describes the keys.
	Configs []engine.Config

	groups              group.Settings
	autoCreate          bool
	allowDelete         bool
	defaultPartitions   int32
	offsetsSegmentBytes int
	fetchBytes          int64
}

// ReadSettings checks the keys that lookup gives. Each has a row in docs/standalone.md.
func ReadSettings(lookup func(key string) (string, bool)) (Settings, error) {
	r := settingsReader{lookup: lookup}
	s := Settings{
		autoCreate:          r.flag("auto.create.topics.enable"),
		allowDelete:         r.flag("delete.topic.enable"),
		defaultPartitions:   int32(r.number("num.partitions", 1, 1)),
		offsetsSegmentBytes: r.number("offsets.topic.segment.bytes", 16<<20, 1024),
		fetchBytes:          int64(min(r.number("fetch.max.bytes", 55<<20, 1024), 1<<30)),
		groups: group.Settings{
			MinSessionTimeout:     r.duration("group.min.session.timeout.ms", 6*time.Second, 0, time.Millisecond),
			MaxSessionTimeout:     r.duration("group.max.session.timeout.ms", 30*time.Minute, 1, time.Millisecond),
			InitialRebalanceDelay: r.duration("group.initial.rebalance.delay.ms", 3*time.Second, 0, time.Millisecond),
			CommitRetention:       r.duration("offsets.retention.minutes", 7*24*time.Hour, 1, time.Minute),
			ExpiryInterval:        r.duration("offsets.retention.check.interval.ms", 10*time.Minute, 1, time.Millisecond),
			MaxMetadataBytes:      r.number("offset.metadata.max.bytes", 4096, 0),
		},
		Limits: wire.Limits{
			FrameBytes:   r.number("socket.request.max.bytes", 100<<20, 1024),
			PendingBytes: r.number("queued.max.request.bytes", 256<<20, -1),
			Connections:  r.number("max.connections", 1024, 1),
			Idle:         r.duration("connections.max.idle.ms", 10*time.Minute, -1, time.Millisecond),
			Transfer:     transferTimeout,
		},
	}
	// As in Kafka, -1 lifts these two limits.
	if s.Limits.PendingBytes <= 0 {
		s.Limits.PendingBytes = math.MaxInt
	}
	if s.Limits.Idle <= 0 {
		s.Limits.Idle = longestDuration
	}
	if s.Limits.PendingBytes < s.Limits.FrameBytes {
		r.problems = append(r.problems, fmt.Errorf("queued.max.request.bytes (%d) must be at least socket.request.max.bytes (%d)", s.Limits.PendingBytes, s.Limits.FrameBytes))
	}
	if s.groups.MinSessionTimeout > s.groups.MaxSessionTimeout {
		r.problems = append(r.problems, errors.New("group.min.session.timeout.ms must not be above group.max.session.timeout.ms"))
	}
	s.Configs = r.configs
	return s, errors.Join(r.problems...)
}

// longestDuration stands for never, and can still be added to the present.
const longestDuration = 100 * 365 * 24 * time.Hour

type settingsReader struct {
	lookup   func(key string) (string, bool)
	configs  []engine.Config
	problems []error
}

func (r *settingsReader) text(key, fallback string, kind kmsg.ConfigType) string {
	config := engine.Config{Name: key, Value: fallback, Type: kind, Source: engine.SourceDefault}
	config.Synonyms = []engine.Synonym{{Name: key, Value: fallback, Source: engine.SourceDefault}}
	if value, ok := r.lookup(key); ok {
		config.Value, config.Source = strings.TrimSpace(value), engine.SourceStatic
		config.Synonyms = slices.Insert(config.Synonyms, 0, engine.Synonym{Name: key, Value: config.Value, Source: config.Source})
	}
	r.configs = append(r.configs, config)
	return config.Value
}

// flag reads a key that is true by default.
func (r *settingsReader) flag(key string) bool {
	value := strings.ToLower(r.text(key, "true", kmsg.ConfigTypeBoolean))
	if value != "true" && value != "false" {
		r.problems = append(r.problems, fmt.Errorf("%s is %q: it must be true or false", key, value))
	}
	return value == "true"
}

func (r *settingsReader) integer(key string, fallback, least, most int64, kind kmsg.ConfigType) int64 {
	value := r.text(key, strconv.FormatInt(fallback, 10), kind)
	number, err := strconv.ParseInt(value, 10, 64)
	if err != nil || number < least || number > most {
		r.problems = append(r.problems, fmt.Errorf("%s is %q: it must be a whole number from %d to %d", key, value, least, most))
		return fallback
	}
	return number
}

func (r *settingsReader) number(key string, fallback, least int64) int {
	return int(r.integer(key, fallback, least, math.MaxInt32, kmsg.ConfigTypeInt))
}

func (r *settingsReader) duration(key string, fallback time.Duration, least int64, unit time.Duration) time.Duration {
	count := r.integer(key, int64(fallback/unit), least, math.MaxInt64, kmsg.ConfigTypeLong)
	return time.Duration(min(count, int64(longestDuration/unit))) * unit
}
