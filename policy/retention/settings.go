package retention

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// The limits that a hold raises.
const (
	KeyMs    = "retention.ms"
	KeyBytes = "retention.bytes"
)

const keyTombstoneMs = "delete.retention.ms"

const (
	originDefault       = "Kafka's default"
	originVendorDefault = "Confluent's default"
	originTopic         = "set on the topic"
	millisPerHour       = int64(time.Hour / time.Millisecond)
	defaultWeekMs       = 168 * millisPerHour
)

// Kafka's defaults for file.delete.delay.ms and min.cleanable.dirty.ratio.
const (
	DefaultDelayMs        = 60_000
	DefaultCleanableRatio = 0.5
)

// Settings are the topic settings that bear on deletion.
type Settings struct {
	RetentionMs         Limit
	RetentionBytes      Limit
	LocalRetentionMs    Limit
	LocalRetentionBytes Limit
	SegmentBytes        int64
	SegmentMs           int64
	DeleteDelayMs       int64
	MaxBatchBytes       int64
	// These say when the cleaner gets to a compacted topic.
	MinCleanableRatio                      float64
	MinCompactionLagMs, MaxCompactionLagMs int64
	// TombstoneMs is delete.retention.ms.
	TombstoneMs Limit
	// Delete and Compact are the two members of cleanup.policy.
	Delete, Compact bool
	// RemoteStorage is Apache Kafka's own tiering.
	RemoteStorage      bool
	RemoteCopyDisabled bool
	VendorTiering      VendorTiering
	// HotsetMs and HotsetBytes are the vendor's limits on what stays local.
	HotsetMs, HotsetBytes Limit
}

type brokerKey struct {
	name  string
	scale int64
}

// settingKey pairs a topic key with the broker keys it inherits from, strongest first.
type settingKey struct {
	topic  string
	broker []brokerKey
}

// pacingKeys say how soon the broker gets to something, and not what it may delete.
var pacingKeys = []string{
	"segment.bytes", "segment.ms", "file.delete.delay.ms", "min.cleanable.dirty.ratio", "min.compaction.lag.ms", "max.compaction.lag.ms",
	keyTombstoneMs, "max.message.bytes",
}

var settingKeys = []settingKey{
	{KeyMs, []brokerKey{{"log.retention.ms", 1}, {"log.retention.minutes", 60_000}, {"log.retention.hours", millisPerHour}}},
	{KeyBytes, []brokerKey{{"log.retention.bytes", 1}}},
	{"cleanup.policy", []brokerKey{{"log.cleanup.policy", 1}}},
	{"segment.bytes", []brokerKey{{"log.segment.bytes", 1}}},
	{"internal.segment.bytes", nil}, // Kafka 4.1+; wins over segment.bytes
	{"max.message.bytes", []brokerKey{{"message.max.bytes", 1}}},
	{"segment.ms", []brokerKey{{"log.roll.ms", 1}, {"log.roll.hours", millisPerHour}}},
	{"file.delete.delay.ms", []brokerKey{{"log.segment.delete.delay.ms", 1}}},
	{"min.cleanable.dirty.ratio", []brokerKey{{"log.cleaner.min.cleanable.ratio", 1}}},
	{"min.compaction.lag.ms", []brokerKey{{"log.cleaner.min.compaction.lag.ms", 1}}},
	{"max.compaction.lag.ms", []brokerKey{{"log.cleaner.max.compaction.lag.ms", 1}}},
	{keyTombstoneMs, []brokerKey{{"log.cleaner.delete.retention.ms", 1}}},
	{KeyLocalMs, []brokerKey{{"log.local.retention.ms", 1}}},
	{KeyLocalBytes, []brokerKey{{"log.local.retention.bytes", 1}}},
	{"remote.storage.enable", nil},
	{"remote.log.copy.disable", nil},
	{keyVendorTiering, []brokerKey{{keyVendorTiering, 1}}},
	{keyHotsetMs, []brokerKey{{keyHotsetMs, 1}}},
	{keyHotsetBytes, []brokerKey{{keyHotsetBytes, 1}}},
}

// SettingKeys lists the topic keys that [Settings.With] takes, in the order in
// which to apply them, and the broker keys that [InheritedSettings] looks up.
func SettingKeys() (topicKeys, brokerKeys []string) {
	for _, keys := range settingKeys {
		topicKeys = append(topicKeys, keys.topic)
		for _, key := range keys.broker {
			brokerKeys = append(brokerKeys, key.name)
		}
	}
	return topicKeys, brokerKeys
}

// Lookup gives the value of a key that is set.
type Lookup func(key string) (value string, ok bool)

// InheritedSettings returns the settings of a topic with no overrides.
func InheritedSettings(broker Lookup) (Settings, error) {
	return TopicSettings(func(string) (string, bool) { return "", false }, broker)
}

// TopicSettings looks up only the broker keys that the topic inherits;
// milliseconds win over minutes over hours. A value that cannot be read is an
// error if it decides what is deleted. Either way Kafka's default stands in for
// it, and the other settings are right.
func TopicSettings(topic, broker Lookup) (Settings, error) {
	settings := Settings{
		RetentionMs:         Limit{Value: defaultWeekMs, Origin: originDefault},
		RetentionBytes:      Limit{Value: -1, Origin: originDefault},
		LocalRetentionMs:    Limit{Value: SameAsTotal, Origin: originDefault},
		LocalRetentionBytes: Limit{Value: SameAsTotal, Origin: originDefault},
		TombstoneMs:         Limit{Value: 24 * millisPerHour, Origin: originDefault},
		HotsetMs:            Limit{Value: 24 * millisPerHour, Origin: originVendorDefault},
		HotsetBytes:         Limit{Value: -1, Origin: originVendorDefault},
		SegmentBytes:        1 << 30,
		SegmentMs:           defaultWeekMs,
		MaxBatchBytes:       1<<20 + 12,
		DeleteDelayMs:       DefaultDelayMs,
		MinCleanableRatio:   DefaultCleanableRatio,
		MaxCompactionLagMs:  math.MaxInt64,
		Delete:              true,
	}
	var failure error
	for _, keys := range settingKeys {
		next := settings
		switch err := next.setFirst(keys, topic, broker); {
		case err == nil:
			settings = next
		case !slices.Contains(pacingKeys, keys.topic):
			failure = cmp.Or(failure, err)
		}
	}
	return settings, failure
}

// BrokerKeyError is a broker's setting whose value cannot be read.
type BrokerKeyError struct {
	Key string
	Err error
}

func (e BrokerKeyError) Error() string { return e.Key + ": " + e.Err.Error() }

// setFirst takes the strongest of a setting's keys that is set.
func (s *Settings) setFirst(keys settingKey, topic, broker Lookup) (err error) {
	if value, ok := topic(keys.topic); ok {
		*s, err = s.With(keys.topic, value, true)
		return err
	}
	for _, key := range keys.broker {
		value, ok := broker(key.name)
		if !ok {
			continue
		}
		if err := s.set(keys.topic, value, key.scale, Limit{Origin: "inherited from " + key.name}); err != nil {
			return BrokerKeyError{key.name, err}
		}
		break
	}
	return nil
}

// IsKafkasDefault is true for a limit that nobody is known to have set.
func (l Limit) IsKafkasDefault() bool { return l.Origin == originDefault }

// With returns the settings with one topic key as the broker reports it. An
// inherited value that is the expected one keeps its origin.
func (s Settings) With(key, value string, override bool) (Settings, error) {
	source := Limit{Origin: "inherited from the broker"}
	if override {
		source = Limit{Override: true, Origin: originTopic}
	}
	before := s
	if err := s.set(key, value, 1, source); err != nil {
		return Settings{}, fmt.Errorf("%s: %w", key, err)
	}
	if limit := s.Limit(key); limit != nil && !override && limit.Value == before.Limit(key).Value {
		return before, nil
	}
	return s, nil
}

// Previewing applies "key=value" pairs as people type them, units included.
func (s Settings) Previewing(pairs []string) (Settings, error) {
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return Settings{}, fmt.Errorf("%q is not key=value, as in retention.ms=3d", pair)
		}
		key = strings.TrimSpace(key)
		if err := s.set(key, withoutUnit(key, value), 1, Limit{Override: true, Origin: "from --set"}); err != nil {
			return Settings{}, fmt.Errorf("%q: %w", pair, err)
		}
	}
	return s, nil
}

func withoutUnit(key, value string) string {
	if strings.HasSuffix(key, ".ms") {
		if duration, err := units.ParseDuration(value); err == nil {
			return strconv.FormatInt(duration.Milliseconds(), 10)
		}
	} else if size, err := units.ParseBytes(value); err == nil && strings.HasSuffix(key, ".bytes") {
		return strconv.FormatInt(size, 10)
	}
	return value
}

// Limit returns nil for a key that is no limit.
func (s *Settings) Limit(key string) *Limit {
	switch key {
	case KeyMs:
		return &s.RetentionMs
	case KeyBytes:
		return &s.RetentionBytes
	case KeyLocalMs:
		return &s.LocalRetentionMs
	case KeyLocalBytes:
		return &s.LocalRetentionBytes
	case keyTombstoneMs:
		return &s.TombstoneMs
	case keyHotsetMs:
		return &s.HotsetMs
	case keyHotsetBytes:
		return &s.HotsetBytes
	}
	return nil
}

func (s *Settings) set(key, value string, scale int64, source Limit) (err error) {
	value = strings.TrimSpace(value)
	if limit := s.Limit(key); limit != nil {
		source.Value, err = parseScaled(value, scale)
		source.Value = Normal(key, source.Value)
		*limit = source
		return err
	}
	switch key {
	case "segment.bytes", "internal.segment.bytes":
		s.SegmentBytes, err = parseScaled(value, scale)
	case "max.message.bytes":
		s.MaxBatchBytes, err = parseScaled(value, scale)
	case "segment.ms":
		s.SegmentMs, err = parseScaled(value, scale)
	case "file.delete.delay.ms":
		s.DeleteDelayMs, err = parseScaled(value, scale)
	case "min.cleanable.dirty.ratio":
		s.MinCleanableRatio, err = parseRatio(value)
	case "min.compaction.lag.ms":
		s.MinCompactionLagMs, err = parseScaled(value, scale)
	case "max.compaction.lag.ms":
		s.MaxCompactionLagMs, err = parseScaled(value, scale)
	case "cleanup.policy":
		s.Delete, s.Compact, err = parseCleanupPolicy(value)
	case "remote.storage.enable":
		s.RemoteStorage, err = parseFlag(value)
	case "remote.log.copy.disable":
		s.RemoteCopyDisabled, err = parseFlag(value)
	case keyVendorTiering:
		var enabled bool
		enabled, err = parseFlag(value)
		// Switching it off brings nothing back, so a state file still counts.
		if enabled {
			s.VendorTiering = VendorTieringEnabled
		} else if s.VendorTiering == VendorTieringEnabled {
			s.VendorTiering = VendorTieringNone
		}
	default:
		keys, _ := SettingKeys()
		err = errors.New("not a topic setting that bears on deletion; those are " + strings.Join(keys, ", "))
	}
	return err
}

func parseScaled(value string, scale int64) (int64, error) {
	number, err := strconv.ParseInt(value, 10, 64)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%q is not a whole number", value)
	case number < 0:
		return number, nil
	case number > math.MaxInt64/scale:
		return math.MaxInt64, nil
	}
	return number * scale, nil
}

// parseRatio takes Java's suffixes too, as in 0.5d.
func parseRatio(value string) (float64, error) {
	ratio, err := strconv.ParseFloat(strings.TrimRight(value, "dDfF"), 64)
	if err != nil || math.IsNaN(ratio) {
		return 0, fmt.Errorf("%q is not a number such as 0.5", value)
	}
	return ratio, nil
}

func parseFlag(value string) (bool, error) {
	if !strings.EqualFold(value, "true") && !strings.EqualFold(value, "false") {
		return false, fmt.Errorf("%q is neither true nor false", value)
	}
	return strings.EqualFold(value, "true"), nil
}

func parseCleanupPolicy(value string) (deletes, compacts bool, err error) {
	// kafka-configs.sh wants lists in brackets, so people type them.
	for member := range strings.SplitSeq(strings.Trim(value, "[]"), ",") {
		switch strings.ToLower(strings.TrimSpace(member)) {
		case "delete":
			deletes = true
		case "compact":
			compacts = true
		case "":
		default:
			return false, false, fmt.Errorf("%q is not a list of delete and compact", value)
		}
	}
	return deletes, compacts, nil
}

// Limits returns the limits that cost readers their data.
func (s Settings) Limits() Limits {
	if !s.Delete {
		return Limits{Ms: -1, Bytes: -1}
	}
	return Limits{Ms: s.RetentionMs.Value, Bytes: s.RetentionBytes.Value}
}

// DeleteDelaySeconds is the time from a segment's deletion to its unlink.
func (s Settings) DeleteDelaySeconds() float64 { return float64(s.DeleteDelayMs) / 1000 }
