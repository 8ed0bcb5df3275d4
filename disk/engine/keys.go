package engine

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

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

// key is a setting that is stored in an S.
type key[S any] struct {
	name string
	// fallback is Kafka's default.
	fallback string
	// inherits lists the broker keys, strongest first.
	inherits []brokerKey
	parser[S]
}

// parser checks a value and stores it.
type parser[S any] struct {
	kind ConfigType
	set  func(into *S, value string) error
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

// topicKeys has every topic key of Kafka 4.4. Those with no field have no effect here.
var topicKeys = []key[settings]{
	{"cleanup.policy", "delete", from("log.cleanup.policy"), parser[settings]{TypeList, setCleanupPolicy}},
	{"compression.gzip.level", "-1", from("compression.gzip.level"), integer[settings](-1, 9, nil)},
	{"compression.lz4.level", "9", from("compression.lz4.level"), integer[settings](1, 17, nil)},
	{"compression.type", "producer", from("compression.type"), parser[settings]{TypeString, setCompression}},
	{"compression.zstd.level", "3", from("compression.zstd.level"), integer[settings](-131072, 22, nil)},
	{"delete.retention.ms", "86400000", from("log.cleaner.delete.retention.ms"), long(0, func(s *settings) *int64 { return &s.tombstoneMs })},
	{"errors.deadletterqueue.group.enable", "false", nil, flag[settings](nil)},
	{"file.delete.delay.ms", "60000", from("log.segment.delete.delay.ms"), long(0, func(s *settings) *int64 { return &s.deleteDelayMs })},
	{"flush.messages", never, from("log.flush.interval.messages"), long(1, func(s *settings) *int64 { return &s.flushMessages })},
	{"flush.ms", never, from("log.flush.interval.ms", brokerKey{"log.flush.scheduler.interval.ms", 1, never}),
		long(0, func(s *settings) *int64 { return &s.flushMs })},
	{"follower.replication.throttled.replicas", "", nil, parser[settings]{TypeList, checkReplicaList}},
	{"index.interval.bytes", "4096", from("log.index.interval.bytes"), integer(0, math.MaxInt32, func(s *settings) *int64 { return &s.indexIntervalBytes })},
	{"leader.replication.throttled.replicas", "", nil, parser[settings]{TypeList, checkReplicaList}},
	{"local.retention.bytes", "-2", from("log.local.retention.bytes"), long[settings](-2, nil)},
	{"local.retention.ms", "-2", from("log.local.retention.ms"), long[settings](-2, nil)},
	{"max.compaction.lag.ms", never, from("log.cleaner.max.compaction.lag.ms"), long(1, func(s *settings) *int64 { return &s.maxCompactionLagMs })},
	{"max.decompressed.message.bytes", "2147483639", from("max.decompressed.message.bytes"),
		integer(1, 2147483639, func(s *settings) *int64 { return &s.maxDecompressedBytes })},
	{"max.message.bytes", "1048588", from("message.max.bytes"), integer(0, math.MaxInt32, func(s *settings) *int64 { return &s.maxMessageBytes })},
	{"message.timestamp.after.max.ms", "3600000", from("log.message.timestamp.after.max.ms"), long(0, func(s *settings) *int64 { return &s.timestampAfterMs })},
	{"message.timestamp.before.max.ms", never, from("log.message.timestamp.before.max.ms"), long(0, func(s *settings) *int64 { return &s.timestampBeforeMs })},
	{"message.timestamp.type", "CreateTime", from("log.message.timestamp.type"), parser[settings]{TypeString, setTimestampType}},
	{"min.cleanable.dirty.ratio", "0.5", from("log.cleaner.min.cleanable.ratio"), parser[settings]{TypeDouble, setDirtyRatio}},
	{"min.compaction.lag.ms", "0", from("log.cleaner.min.compaction.lag.ms"), long(0, func(s *settings) *int64 { return &s.minCompactionLagMs })},
	{"min.insync.replicas", "1", from("min.insync.replicas"), integer[settings](1, math.MaxInt32, nil)},
	{"preallocate", "false", from("log.preallocate"), flag[settings](nil)},
	{"remote.copy.lag.bytes", "-1", from("log.remote.copy.lag.bytes"), long[settings](-1, nil)},
	{"remote.copy.lag.ms", "0", from("log.remote.copy.lag.ms"), long[settings](-1, nil)},
	{"remote.log.copy.disable", "false", nil, flag[settings](nil)},
	{"remote.log.delete.on.disable", "false", nil, flag[settings](nil)},
	{"remote.storage.enable", "false", nil, parser[settings]{TypeBoolean, refuseTiering}},
	{"retention.bytes", "-1", from("log.retention.bytes"), long(math.MinInt64, func(s *settings) *int64 { return &s.retentionBytes })},
	{retentionMsKey, "604800000", from("log.retention.ms", brokerKey{"log.retention.minutes", minuteMs, ""}, brokerKey{"log.retention.hours", hourMs, "168"}),
		long(-1, func(s *settings) *int64 { return &s.retentionMs })},
	{"segment.bytes", "1073741824", from("log.segment.bytes"), segmentBytes},
	{"segment.index.bytes", "10485760", from("log.index.size.max.bytes"), integer(4, math.MaxInt32, func(s *settings) *int64 { return &s.indexBytes })},
	{"segment.jitter.ms", "0", from("log.roll.jitter.ms", brokerKey{"log.roll.jitter.hours", hourMs, "0"}), long(0, func(s *settings) *int64 { return &s.jitterMs })},
	{"segment.ms", "604800000", from("log.roll.ms", brokerKey{"log.roll.hours", hourMs, "168"}), long(1, func(s *settings) *int64 { return &s.segmentMs })},
	{"unclean.leader.election.enable", "false", from("unclean.leader.election.enable"), flag[settings](nil)},
	// Last, so that it wins over segment.bytes.
	{internalSegmentBytesKey, "", nil, segmentBytes},
}

const (
	retentionMsKey          = "retention.ms"
	internalSegmentBytesKey = "internal.segment.bytes"
)

var segmentBytes = integer(leastSegmentBytes, math.MaxInt32, func(s *settings) *int64 { return &s.segmentBytes })

var storeKeys = []key[storeSettings]{
	storeKey("log.cleaner.backoff.ms", "15000", long(0, func(s *storeSettings) *int64 { return &s.cleanerBackoffMs })),
	storeKey("log.cleaner.dedupe.buffer.size", "134217728", long(1, func(s *storeSettings) *int64 { return &s.cleanerBufferBytes })),
	storeKey("log.cleaner.enable", "true", flag(func(s *storeSettings) *bool { return &s.cleanerOn })),
	storeKey("log.flush.offset.checkpoint.interval.ms", "60000", integer(0, math.MaxInt32, func(s *storeSettings) *int64 { return &s.checkpointMs })),
	storeKey("log.retention.check.interval.ms", "300000", long(1, func(s *storeSettings) *int64 { return &s.retentionCheckMs })),
	storeKey("producer.id.expiration.ms", "86400000", integer(1, math.MaxInt32, func(s *storeSettings) *int64 { return &s.producerExpiryMs })),
}

func storeKey(name, fallback string, values parser[storeSettings]) key[storeSettings] {
	return key[storeSettings]{name, fallback, from(name), values}
}

func long[S any](least int64, field func(*S) *int64) parser[S] {
	return parser[S]{TypeLong, integer(least, math.MaxInt64, field).set}
}

func integer[S any](least, most int64, field func(*S) *int64) parser[S] {
	return parser[S]{TypeInt, func(into *S, value string) error {
		number, err := strconv.ParseInt(value, 10, 64)
		switch {
		case err != nil:
			return errors.New("it must be a whole number")
		case number < least:
			return fmt.Errorf("it must be at least %d", least)
		case number > most:
			return fmt.Errorf("it must be at most %d", most)
		case field != nil:
			*field(into) = number
		}
		return nil
	}}
}

func flag[S any](field func(*S) *bool) parser[S] {
	return parser[S]{TypeBoolean, func(into *S, value string) error {
		on := strings.EqualFold(value, "true")
		if !on && !strings.EqualFold(value, "false") {
			return errors.New("it must be true or false")
		}
		if field != nil {
			*field(into) = on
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

func setCleanupPolicy(into *settings, value string) error {
	members := listMembers(value)
	if slices.ContainsFunc(members, func(member string) bool { return member != "delete" && member != "compact" }) {
		return errors.New("it must be a list of delete and compact")
	}
	into.deletes, into.compacts = slices.Contains(members, "delete"), slices.Contains(members, "compact")
	return nil
}

func setCompression(into *settings, value string) error {
	codec := slices.Index([]string{"uncompressed", "gzip", "snappy", "lz4", "zstd"}, value)
	if codec < 0 && value != "producer" {
		return errors.New("it must be one of producer, uncompressed, gzip, snappy, lz4 and zstd")
	}
	into.recompress, into.codec = codec >= 0, segment.Codec(max(codec, 0))
	return nil
}

func setTimestampType(into *settings, value string) error {
	if into.logAppendTime = value == "LogAppendTime"; !into.logAppendTime && value != "CreateTime" {
		return errors.New("it must be CreateTime or LogAppendTime")
	}
	return nil
}

func setDirtyRatio(into *settings, value string) error {
	ratio, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsNaN(ratio) || ratio < 0 || ratio > 1 {
		return errors.New("it must be a number from 0 to 1")
	}
	into.minDirtyRatio = ratio
	return nil
}

var replicaList = regexp.MustCompile(`^(\*|(\d+:\d+)?(\s*,\s*\d+:\d+)*)$`)

func checkReplicaList(_ *settings, value string) error {
	if !replicaList.MatchString(value) {
		return errors.New("it must be * or a list of partition:broker")
	}
	return nil
}

func refuseTiering(_ *settings, value string) error {
	if !strings.EqualFold(value, "false") {
		return errors.New("it must be false, as standalone has no tiered storage")
	}
	return nil
}
