package engine

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/disk/segment"
)

const (
	minuteMs = 60_000
	hourMs   = 60 * minuteMs
	never    = "9223372036854775807"
	// leastSegmentBytes is Kafka's bound before 4.0.
	leastSegmentBytes = 14
)

// settings are a topic's effective values.
type settings struct {
	deletes, compacts                                   bool
	retentionMs, retentionBytes, deleteDelayMs          int64
	segmentBytes, segmentMs, jitterMs                   int64
	indexBytes, indexIntervalBytes                      int64
	flushMessages, flushMs                              int64
	maxMessageBytes, maxDecompressedBytes               int64
	logAppendTime                                       bool
	timestampBeforeMs, timestampAfterMs                 int64
	recompress                                          bool
	codec                                               segment.Codec
	tombstoneMs, minCompactionLagMs, maxCompactionLagMs int64
	minDirtyRatio                                       float64
}

// storeSettings are the broker's values that no topic overrides.
type storeSettings struct {
	retentionCheckMs, checkpointMs, producerExpiryMs int64
	cleanerOn                                        bool
	cleanerBackoffMs, cleanerBufferBytes             int64
}

// key is a setting.
type key struct {
	name string
	// fallback is Kafka's default.
	fallback string
	// inherits lists the broker keys, strongest first.
	inherits []brokerKey
	parser
}

// parser checks a value and stores it.
type parser struct {
	kind kmsg.ConfigType
	set  func(value string) error
}

// brokerKey is a key of server.properties. One with a scale counts in that many ms.
type brokerKey struct {
	name     string
	scale    int64
	fallback string
}

func from(name string, coarser ...brokerKey) []brokerKey {
	return append([]brokerKey{{name: name}}, coarser...)
}

// keys has every topic key of Kafka 4.4, each of which sets its field of s. Those with no field have no effect here.
func (s *settings) keys() []key {
	segmentBytes := integer(leastSegmentBytes, math.MaxInt32, &s.segmentBytes)
	return []key{
		{"cleanup.policy", "delete", from("log.cleanup.policy"), parser{kmsg.ConfigTypeList, s.setCleanupPolicy}},
		{"compression.gzip.level", "-1", from("compression.gzip.level"), integer(-1, 9, nil)},
		{"compression.lz4.level", "9", from("compression.lz4.level"), integer(1, 17, nil)},
		{"compression.type", "producer", from("compression.type"), parser{kmsg.ConfigTypeString, s.setCompression}},
		{"compression.zstd.level", "3", from("compression.zstd.level"), integer(-131072, 22, nil)},
		{"delete.retention.ms", "86400000", from("log.cleaner.delete.retention.ms"), long(0, &s.tombstoneMs)},
		{"errors.deadletterqueue.group.enable", "false", nil, flag(nil)},
		{"file.delete.delay.ms", "60000", from("log.segment.delete.delay.ms"), long(0, &s.deleteDelayMs)},
		{"flush.messages", never, from("log.flush.interval.messages"), long(1, &s.flushMessages)},
		{"flush.ms", never, from("log.flush.interval.ms", brokerKey{"log.flush.scheduler.interval.ms", 1, never}), long(0, &s.flushMs)},
		{"follower.replication.throttled.replicas", "", nil, parser{kmsg.ConfigTypeList, checkReplicaList}},
		{"index.interval.bytes", "4096", from("log.index.interval.bytes"), integer(0, math.MaxInt32, &s.indexIntervalBytes)},
		{"leader.replication.throttled.replicas", "", nil, parser{kmsg.ConfigTypeList, checkReplicaList}},
		{"local.retention.bytes", "-2", from("log.local.retention.bytes"), long(-2, nil)},
		{"local.retention.ms", "-2", from("log.local.retention.ms"), long(-2, nil)},
		{"max.compaction.lag.ms", never, from("log.cleaner.max.compaction.lag.ms"), long(1, &s.maxCompactionLagMs)},
		{"max.decompressed.message.bytes", "2147483639", from("max.decompressed.message.bytes"), integer(1, 2147483639, &s.maxDecompressedBytes)},
		{"max.message.bytes", "1048588", from("message.max.bytes"), integer(0, math.MaxInt32, &s.maxMessageBytes)},
		{"message.timestamp.after.max.ms", "3600000", from("log.message.timestamp.after.max.ms"), long(0, &s.timestampAfterMs)},
		{"message.timestamp.before.max.ms", never, from("log.message.timestamp.before.max.ms"), long(0, &s.timestampBeforeMs)},
		{"message.timestamp.type", "CreateTime", from("log.message.timestamp.type"), parser{kmsg.ConfigTypeString, s.setTimestampType}},
		{"min.cleanable.dirty.ratio", "0.5", from("log.cleaner.min.cleanable.ratio"), parser{kmsg.ConfigTypeDouble, s.setDirtyRatio}},
		{"min.compaction.lag.ms", "0", from("log.cleaner.min.compaction.lag.ms"), long(0, &s.minCompactionLagMs)},
		{"min.insync.replicas", "1", from("min.insync.replicas"), integer(1, math.MaxInt32, nil)},
		{"preallocate", "false", from("log.preallocate"), flag(nil)},
		{"remote.copy.lag.bytes", "-1", from("log.remote.copy.lag.bytes"), long(-1, nil)},
		{"remote.copy.lag.ms", "0", from("log.remote.copy.lag.ms"), long(-1, nil)},
		{"remote.log.copy.disable", "false", nil, flag(nil)},
		{"remote.log.delete.on.disable", "false", nil, flag(nil)},
		{"remote.storage.enable", "false", nil, parser{kmsg.ConfigTypeBoolean, refuseTiering}},
		{"retention.bytes", "-1", from("log.retention.bytes"), long(math.MinInt64, &s.retentionBytes)},
		{retentionMsKey, "604800000", from("log.retention.ms", brokerKey{"log.retention.minutes", minuteMs, ""}, brokerKey{"log.retention.hours", hourMs, "168"}),
			long(-1, &s.retentionMs)},
		{"segment.bytes", "1073741824", from("log.segment.bytes"), segmentBytes},
		{"segment.index.bytes", "10485760", from("log.index.size.max.bytes"), integer(4, math.MaxInt32, &s.indexBytes)},
		{"segment.jitter.ms", "0", from("log.roll.jitter.ms", brokerKey{"log.roll.jitter.hours", hourMs, "0"}), long(0, &s.jitterMs)},
		{"segment.ms", "604800000", from("log.roll.ms", brokerKey{"log.roll.hours", hourMs, "168"}), long(1, &s.segmentMs)},
		{"unclean.leader.election.enable", "false", from("unclean.leader.election.enable"), flag(nil)},
		// Last, so that it wins over segment.bytes.
		{internalSegmentBytesKey, "", nil, segmentBytes},
	}
}

const (
	retentionMsKey          = "retention.ms"
	internalSegmentBytesKey = "internal.segment.bytes"
)

func (s *storeSettings) keys() []key {
	return []key{
		storeKey("log.cleaner.backoff.ms", "15000", long(0, &s.cleanerBackoffMs)),
		storeKey("log.cleaner.dedupe.buffer.size", "134217728", long(1, &s.cleanerBufferBytes)),
		storeKey("log.cleaner.enable", "true", flag(&s.cleanerOn)),
		storeKey("log.flush.offset.checkpoint.interval.ms", "60000", integer(0, math.MaxInt32, &s.checkpointMs)),
		storeKey("log.retention.check.interval.ms", "300000", long(1, &s.retentionCheckMs)),
		storeKey("producer.id.expiration.ms", "86400000", integer(1, math.MaxInt32, &s.producerExpiryMs)),
	}
}

func storeKey(name, fallback string, values parser) key {
	return key{name, fallback, from(name), values}
}

func long(least int64, field *int64) parser {
	return parser{kmsg.ConfigTypeLong, integer(least, math.MaxInt64, field).set}
}

func integer(least, most int64, field *int64) parser {
	return parser{kmsg.ConfigTypeInt, func(value string) error {
		number, err := strconv.ParseInt(value, 10, 64)
		switch {
		case err != nil:
			return errors.New("it must be a whole number")
		case number < least:
			return fmt.Errorf("it must be at least %d", least)
		case number > most:
			return fmt.Errorf("it must be at most %d", most)
		case field != nil:
			*field = number
		}
		return nil
	}}
}

func flag(field *bool) parser {
	return parser{kmsg.ConfigTypeBoolean, func(value string) error {
		on := strings.EqualFold(value, "true")
		if !on && !strings.EqualFold(value, "false") {
			return errors.New("it must be true or false")
		}
		if field != nil {
			*field = on
		}
		return nil
	}}
}

func listMembers(value string) []string {
	if strings.TrimSpace(value) == "" {
		return nil
	}
	members := strings.Split(value, ",")
	for at := range members {
		members[at] = strings.TrimSpace(members[at])
	}
	return members
}

func (s *settings) setCleanupPolicy(value string) error {
	members := listMembers(value)
	if slices.ContainsFunc(members, func(member string) bool { return member != "delete" && member != "compact" }) {
		return errors.New("it must be a list of delete and compact")
	}
	s.deletes, s.compacts = slices.Contains(members, "delete"), slices.Contains(members, "compact")
	return nil
}

func (s *settings) setCompression(value string) error {
	codec := slices.Index([]string{"uncompressed", "gzip", "snappy", "lz4", "zstd"}, value)
	if codec < 0 && value != "producer" {
		return errors.New("it must be one of producer, uncompressed, gzip, snappy, lz4 and zstd")
	}
	s.recompress, s.codec = codec >= 0, segment.Codec(max(codec, 0))
	return nil
}

func (s *settings) setTimestampType(value string) error {
	s.logAppendTime = value == "LogAppendTime"
	if !s.logAppendTime && value != "CreateTime" {
		return errors.New("it must be CreateTime or LogAppendTime")
	}
	return nil
}

func (s *settings) setDirtyRatio(value string) error {
	ratio, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsNaN(ratio) || ratio < 0 || ratio > 1 {
		return errors.New("it must be a number from 0 to 1")
	}
	s.minDirtyRatio = ratio
	return nil
}

var replicaList = regexp.MustCompile(`^(\*|(\d+:\d+)?(\s*,\s*\d+:\d+)*)$`)

func checkReplicaList(value string) error {
	if !replicaList.MatchString(value) {
		return errors.New("it must be * or a list of partition:broker")
	}
	return nil
}

func refuseTiering(value string) error {
	if !strings.EqualFold(value, "false") {
		return errors.New("it must be false, as standalone has no tiered storage")
	}
	return nil
}
