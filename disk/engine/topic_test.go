package engine

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/disk/internal/faultfs"
)

func TestCreateTopicRefuses(t *testing.T) {
	r := newRig(t)
	_, err := r.CreateTopic(TopicSpec{Name: "a.b", Partitions: 1})
	must(t, err)
	before := r.files("", "")
	for name, want := range map[string]error{
		"": ErrInvalidTopic, "..": ErrInvalidTopic, "a/b": ErrInvalidTopic, "é": ErrInvalidTopic, "a\n": ErrInvalidTopic,
		"__cluster_metadata": ErrInvalidTopic, strings.Repeat("n", 250): ErrInvalidTopic, "a_b": ErrInvalidTopic, "a.b": ErrTopicExists,
	} {
		_, err := r.CreateTopic(TopicSpec{Name: name, Partitions: 1})
		wantError(t, err, want)
	}
	for _, count := range []int32{-1, 0, maxPartitions + 1} {
		_, err := r.CreateTopic(TopicSpec{Name: "t", Partitions: count})
		wantError(t, err, ErrInvalidPartitions)
	}
	for settings, want := range map[string]string{
		"retention=1":                                     "not one of Kafka's topic settings",
		"retention.ms=7d":                                 "retention.ms=7d: it must be a whole number",
		"retention.ms=-2":                                 "at least -1",
		"retention.ms=1 retention.ms=2":                   "twice",
		"segment.bytes=13":                                "at least 14",
		"segment.bytes=2147483648":                        "at most 2147483647",
		"cleanup.policy=Compact":                          "list of delete and compact",
		"compression.type=none":                           "uncompressed",
		"min.cleanable.dirty.ratio=NaN":                   "from 0 to 1",
		"preallocate=yes":                                 "true or false",
		"remote.storage.enable=true":                      "no tiered storage",
		"message.timestamp.type=Created":                  "CreateTime or",
		"min.compaction.lag.ms=2 max.compaction.lag.ms=1": "must not be above",
		"leader.replication.throttled.replicas=1":         "partition:broker",
	} {
		_, err := r.CreateTopic(TopicSpec{Name: "t", Partitions: 1, Settings: settingsOf(strings.Fields(settings)...)})
		wantError(t, err, ErrInvalidConfig)
		wantText(t, err.Error(), want)
	}
	if !slices.Equal(r.files("", ""), before) {
		t.Errorf("the refusals have left %v", r.files("", ""))
	}
}

func describe(configs []Config, name string) string {
	config := configs[slices.IndexFunc(configs, func(config Config) bool { return config.Name == name })]
	if config.Null {
		config.Value = "null"
	}
	return fmt.Sprintf("%s from %d %v", config.Value, config.Source, config.Synonyms)
}

func TestConfigSources(t *testing.T) {
	r := newRig(t, "log.retention.hours=48", "log.retention.minutes= 90 ", "log.roll.ms=5")
	r.create("segment.ms=7")
	for name, want := range map[string]string{
		"retention.ms":          "5400000 from 4 [{log.retention.minutes 90 STATIC_BROKER_CONFIG} {log.retention.hours 48 STATIC_BROKER_CONFIG} {log.retention.hours 168 DEFAULT_CONFIG}]",
		"segment.ms":            "7 from 1 [{segment.ms 7 DYNAMIC_TOPIC_CONFIG} {log.roll.ms 5 STATIC_BROKER_CONFIG} {log.roll.hours 168 DEFAULT_CONFIG}]",
		"retention.bytes":       "-1 from 5 [{log.retention.bytes -1 DEFAULT_CONFIG}]",
		"remote.storage.enable": "false from 5 []",
	} {
		if got := describe(r.topic().Configs(), name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	for name, want := range map[string]string{
		"log.retention.ms": "null from 5", "log.retention.hours": "48 from 4", "log.roll.hours": "168 from 5", "log.retention.check.interval.ms": "300000 from 5",
	} {
		wantText(t, describe(r.BrokerConfigs(), name), want)
	}
}

func TestServerProperties(t *testing.T) {
	r := newRig(t, "log.retention.hours=-5")
	r.create()
	wantText(t, describe(r.topic().Configs(), "retention.ms"), "-1 from 4")
	for _, property := range []string{"log.retention.hours=0", "log.roll.hours=x", "log.segment.bytes=1", "log.retention.check.interval.ms=0"} {
		err := unopened(t, faultfs.New(), property).tryStart()
		wantError(t, err, ErrInvalidConfig)
		wantText(t, err.Error(), property)
	}
}

func TestAlter(t *testing.T) {
	r := newRig(t)
	r.create("segment.ms=7", "retention.ms=9")
	want := func(overrides string) {
		t.Helper()
		r.crash(faultfs.LoseAll)
		if got := fmt.Sprint(r.topic().state.Load().overrides); got != overrides {
			t.Fatalf("the overrides are %s, want %s", got, overrides)
		}
	}
	must(t, r.topic().Alter([]Change{{kmsg.IncrementalAlterConfigOpAppend, "cleanup.policy", "compact"}, {kmsg.IncrementalAlterConfigOpDelete, "segment.ms", ""}}, false))
	want("[{retention.ms 9} {cleanup.policy delete,compact}]")
	must(t, r.topic().Alter([]Change{{kmsg.IncrementalAlterConfigOpSubtract, "cleanup.policy", "delete"}}, false))
	must(t, r.topic().Alter([]Change{{kmsg.IncrementalAlterConfigOpSet, "retention.ms", "1"}}, true))
	wantError(t, r.topic().Alter([]Change{{kmsg.IncrementalAlterConfigOpSet, "retention.ms", "1"}, {kmsg.IncrementalAlterConfigOpSet, "segment.ms", "0"}}, false), ErrInvalidConfig)
	wantError(t, r.topic().Alter([]Change{{kmsg.IncrementalAlterConfigOpAppend, "retention.ms", "1"}}, false), ErrInvalidConfig)
	want("[{retention.ms 9} {cleanup.policy compact}]")
	must(t, r.topic().ReplaceSettings(settingsOf("flush.ms=1"), false))
	want("[{flush.ms 1}]")
}

func TestDeletedTopicLeavesNothing(t *testing.T) {
	r := newRig(t)
	r.create("segment.bytes=1024")
	wantError(t, r.topic().Grow(1, false), ErrInvalidPartitions)
	must(t, r.topic().Grow(3, false))
	r.fill(5)
	_, err := r.p().DeleteRecords(3)
	must(t, err)
	r.maintain()
	old := r.topic()
	must(t, old.Delete())
	if got := fmt.Sprint(r.files("", "")); got != "[cleaner-offset-checkpoint log-start-offset-checkpoint meta.properties retaind.json retaind.reserve]" {
		t.Errorf("the directory has %s", got)
	}

	r.create()
	r.fill(4)
	wantError(t, old.Delete(), ErrUnknownTopic)
	_, err = old.Partitions()[0].Append(kilobyte(startMs))
	wantError(t, err, ErrUnknownTopic)
	r.restart()
	if r.wantOffsets(0, 4); r.topic().ID() == old.ID() {
		t.Error("the new topic has the old one's id")
	}
}

func TestDocsListEverySetting(t *testing.T) {
	docs, err := os.ReadFile("../../docs/storage.md")
	must(t, err)
	for _, key := range allKeys() {
		if !strings.Contains(string(docs), "`"+key.name+"`") {
			t.Errorf("docs/storage.md lacks %s", key.name)
		}
	}
}
