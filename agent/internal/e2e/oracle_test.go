//go:build realkafka

package e2e

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

var oracleSeed = flag.Uint64("oracle-seed", 1, "seed of the partitions in TestBrokerDeletesExactlyWhatWasForecast")

func TestBrokerDeletesExactlyWhatWasForecast(t *testing.T) {
	t.Parallel()
	onOwnBrokers(t, settings{"log.cleaner.backoff.ms": millis(day)}, func(t *testing.T, broker *kafkatest.Broker) {
		admin := broker.Cluster.Client(t)
		topics := seeder{rand.New(rand.NewPCG(*oracleSeed, 0)), t, broker, admin}.seedTopics()

		d := startDaemon(t, broker, agentConfig{interval: time.Second})
		forecasts := map[string][]report.PartitionExplanation{}
		for _, topic := range topics {
			var set []string
			for key, value := range topic.settings {
				set = append(set, key+"="+value)
			}
			if forecasts[topic.name] = d.explain(topic.name, set...).Partitions; len(forecasts[topic.name]) != oraclePartitions {
				t.Fatalf("%s is explained as %s", topic.name, asJSON(forecasts[topic.name]))
			}
		}

		for _, topic := range topics {
			admin.SetConfigs(topic.name, topic.settings)
		}
		setBrokerConfig(t, admin, broker, "log.cleaner.backoff.ms", "200")
		// Before Kafka 3, what one rule uncovers waits for the next pass.
		awaitRetentionPasses(t, broker, "delete", 2)
		awaitRetentionPasses(t, broker, "compact,delete", 2)

		d.fresh()
		seen := map[string]int{}
		for _, topic := range topics {
			afterwards := d.explain(topic.name).Partitions
			for partition, forecast := range forecasts[topic.name] {
				left := segmentFiles(t, broker, topic.name, forecast.Partition)
				compareWithBroker(t, forecast, topic.segments[partition], left)
				// Under the settings now in force, nothing more is due.
				compareWithBroker(t, afterwards[partition], left, left)
				countCases(seen, topic, forecast)
			}
		}
		t.Logf("%d partitions: %v", oracleTopics*oraclePartitions, seen)
		for _, name := range oracleCases {
			if seen[name] == 0 {
				t.Errorf("the seed has no case of %q", name)
			}
		}
	})
}

func compareWithBroker(t *testing.T, forecast report.PartitionExplanation, before, after []segmentFile) {
	t.Helper()
	if !slices.EqualFunc(forecast.Segments, before, func(segment report.SegmentExplanation, file segmentFile) bool {
		return segment.BaseOffset == file.baseOffset && segment.Bytes == file.bytes
	}) {
		t.Errorf("%s: retaind lists %+v, but the files are %+v", forecast.TopicPartition, forecast.Segments, before)
		return
	}
	for index, segment := range forecast.Segments {
		if deleted := !slices.Contains(after, before[index]); deleted != segment.DeletableNow {
			t.Errorf("%s under %q: deleted by the broker: %t; forecast: %+v", forecast.TopicPartition, forecast.Settings, deleted, segment)
		}
	}
}

// oracleCases must each come up, or agreement with the broker proves little.
var oracleCases = []string{
	"goes by time", "goes by size", "goes by log_start", "stays",
	"goes under delete", "goes under compact,delete", "goes under compact", "stays under compact though expired",
	"goes at exactly the size limit", "stays one byte short of the size limit", "goes by retention.bytes=0", "goes by retention.ms=0",
	"active, goes by time", "empty, stays", "stays with the log start inside", "stays without limits",
	"stays for a future timestamp", "expired, stays behind a younger one", "goes by time once another rule has cleared the way",
	"no timestamps, goes by file time", "no timestamps, stays by file time",
}

func countCases(seen map[string]int, topic seededTopic, forecast report.PartitionExplanation) {
	cleanup := topic.settings["cleanup.policy"]
	limitMs, _ := strconv.ParseInt(topic.settings["retention.ms"], 10, 64)
	limitBytes, _ := strconv.ParseInt(topic.settings["retention.bytes"], 10, 64)
	deletes, nowMs := cleanup != "compact", time.Now().UnixMilli()
	note := func(name string, applies bool) {
		if applies {
			seen[name]++
		}
	}
	uncovered := false
	for index, segment := range forecast.Segments {
		following := bytesOf(topic.segments[forecast.Partition][index+1:])
		expired := limitMs >= 0 && nowMs-segment.LargestTimestampMs > limitMs && segment.Bytes > 0
		unstamped := topic.unstamped[forecast.Partition] && segment.Bytes > 0
		if segment.DeletableNow {
			byTime, bySize := segment.Rule == retention.RuleTime, segment.Rule == retention.RuleSize
			note("goes by "+string(segment.Rule), true)
			note("goes under "+cleanup, true)
			note("goes at exactly the size limit", bySize && !expired && limitBytes > 0 && following == limitBytes)
			note("goes by retention.bytes=0", bySize && limitBytes == 0)
			note("goes by retention.ms=0", byTime && limitMs == 0)
			note("active, goes by time", byTime && segment.Active)
			note("goes by time once another rule has cleared the way", byTime && uncovered)
			note("no timestamps, goes by file time", byTime && unstamped)
			uncovered = uncovered || !expired
			continue
		}
		first := index == 0 || forecast.Segments[index-1].DeletableNow
		note("stays", true)
		note("stays under compact though expired", !deletes && first && expired)
		note("stays one byte short of the size limit", deletes && first && following == limitBytes-1)
		note("empty, stays", deletes && segment.Bytes == 0 && (limitMs == 0 || limitBytes == 0))
		note("stays with the log start inside", segment.BaseOffset < forecast.StartOffset)
		note("stays without limits", deletes && limitMs < 0 && limitBytes < 0)
		note("stays for a future timestamp", deletes && first && limitMs >= 0 && segment.LargestTimestampMs > nowMs)
		note("expired, stays behind a younger one", deletes && expired)
		note("no timestamps, stays by file time", deletes && first && limitMs >= 0 && unstamped)
	}
}

// The size rule never leaves less than the limit, so a log can be well over it and lose nothing.
func TestClassicSizeExample(t *testing.T) {
	t.Parallel()
	const limit = "8192"
	broker := sharedBroker(t, kafkatest.Kafka4)
	admin, topic := newTopic(t, broker, nil)
	d := startDaemon(t, broker, agentConfig{})
	check := func(wantDeletable ...bool) {
		t.Helper()
		before := segmentFiles(t, broker, topic, 0)
		d.fresh()
		forecast := decode[report.Explanation](d.ask("explain", topic+"-0", "--set", "retention.bytes="+limit, "-o", "json").exits(0)).Partitions[0]
		if !slices.EqualFunc(forecast.Segments, wantDeletable, func(segment report.SegmentExplanation, want bool) bool {
			return segment.DeletableNow == want && (!want || segment.Rule == retention.RuleSize)
		}) {
			t.Errorf("segments %+v, want deletable by size: %v", forecast.Segments, wantDeletable)
		}
		admin.SetConfigs(topic, settings{"retention.bytes": limit})
		awaitRetentionPasses(t, broker, "delete", 1)
		compareWithBroker(t, forecast, before, segmentFiles(t, broker, topic, 0))
		admin.DeleteConfigs(topic, "retention.bytes")
	}
	const tenth = segmentBytes / 10
	admin.Produce(topic, 0, append(aged(8, 0), kafkatest.SizedRecord(tenth, time.Time{}))...)
	check(false, false, false)

	admin.Produce(topic, 0, kafkatest.SizedRecord(segmentBytes-tenth, time.Time{}), kafkatest.SizedRecord(tenth, time.Time{}))
	check(true, false, false, false)
}
