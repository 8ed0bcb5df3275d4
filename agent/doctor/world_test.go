package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	kib, mib, gib, tib = 1 << 10, 1 << 20, 1 << 30, 1 << 40
	day                = 24 * time.Hour
)

// world is a cluster as broker 1 sees it. Its facts go through policy and the gathering code, as real ones do.
type world struct {
	kafka.API // only the two methods below are called

	// file has the lines of server.properties, and dynamic what overrides them on the running broker.
	file, dynamic []string
	brokerErr     error
	// brokers defaults to 6.
	brokers int
	topics  []testTopic
	// freeBytes defaults to 10 TiB.
	freeBytes int64
	extras    []model.Extra
	// moreDirs follow the one that has the replicas.
	moreDirs []model.LogDir
	rules    []model.TopicRule
}

type testTopic struct {
	name string
	// config has KEY=VALUE, with spaces between.
	config   string
	internal bool
	// replicas defaults to 3, and partitions to one for each log.
	replicas, partitions int
	// logs are those of the first partitions, which are on broker 1. The others are not.
	logs [][]retention.Segment
}

// steadyLog has taken a rate up to testNow, in ten segments.
func steadyLog(bytesPerSecond int64, span time.Duration) []retention.Segment {
	const count = 10
	segments := make([]retention.Segment, count)
	for index := range segments {
		closedMs := testNow.Add(-span / count * time.Duration(count-1-index)).UnixMilli()
		segments[index] = retention.Segment{
			BaseOffset: int64(index) * bytesPerSecond, SizeBytes: bytesPerSecond * span.Milliseconds() / 1000 / count,
			LargestTimestampMs: closedMs, ModifiedMs: closedMs,
		}
	}
	return segments
}

// busy is a topic with a local partition for each rate, each with a log of the span.
func busy(config string, span time.Duration, bytesPerSecond ...int64) testTopic {
	topic := testTopic{name: "orders", config: config}
	for _, rate := range bytesPerSecond {
		topic.logs = append(topic.logs, steadyLog(rate, span))
	}
	return topic
}

// topicFacts are those of a broker with Kafka's defaults.
func topicFacts(t *testing.T, topics ...testTopic) *Facts {
	t.Helper()
	return world{topics: topics}.facts(t)
}

func configValues(source kafka.Source, pairs []string, into map[string]kafka.ConfigValue) map[string]kafka.ConfigValue {
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		into[key] = kafka.ConfigValue{Value: value, Source: source}
	}
	return into
}

func (w world) BrokerConfig(context.Context, int32, []string) kafka.Config {
	values := configValues(kafka.SourceFile, w.file, map[string]kafka.ConfigValue{})
	return kafka.Config{Values: configValues(kafka.SourceCluster, w.dynamic, values), Err: w.brokerErr}
}

func (w world) TopicConfigs(ctx context.Context, _ int32, _, _ []string) map[string]kafka.Config {
	inherited := cmp.Or(w.BrokerConfig(ctx, 1, nil).Values[keyMinInSync], kafka.ConfigValue{Value: "1", Source: kafka.SourceDefault})
	configs := map[string]kafka.Config{}
	for _, topic := range w.topics {
		values := map[string]kafka.ConfigValue{keyMinInSync: inherited}
		configs[topic.name] = kafka.Config{Values: configValues(kafka.SourceTopic, strings.Fields(topic.config), values)}
	}
	return configs
}

func (w world) facts(t *testing.T) *Facts {
	t.Helper()
	return edited(t, w, w.file...)
}

// edited has other lines in server.properties than the broker started with.
func edited(t *testing.T, w world, file ...string) *Facts {
	t.Helper()
	f := fileFacts(t, file...)
	f.Bootstrap = "broker1:9092"
	f.Rules = model.Rules{Interval: 30 * time.Second, WarnBefore: day, ActBefore: time.Hour, LookAhead: time.Hour, Topics: w.rules}
	view := w.view(t)
	snapshot := view.Snapshot
	snapshot.Offline = true // for rates from one look
	report, _ := policy.Evaluate(snapshot, f.Rules, testNow, policy.Memory{})
	f.addLook(t.Context(), w, loop.Result{View: view, Report: report}, RatesFromWatch)
	f.addEveryTopic(t.Context(), w, view)
	f.Cores = 8
	return f
}

func (w world) view(t *testing.T) observe.View {
	t.Helper()
	defaults, err := retention.InheritedSettings(fileFacts(t, slices.Concat(w.file, w.dynamic)...).Broker.Lookup)
	if err != nil {
		t.Fatal(err)
	}
	view := observe.View{Asked: 1, Snapshot: model.Snapshot{
		ClusterID: "c1", BrokerID: units.Known[int64](1), Topics: map[string]model.Topic{}, GroupsListed: true, CheckInterval: 5 * time.Minute,
	}}
	for id := range int32(cmp.Or(w.brokers, 6)) {
		view.Cluster.Brokers = append(view.Cluster.Brokers, id+1)
	}
	dir, used := model.LogDir{Path: "/data/kafka", Extras: w.extras}, int64(0)
	for _, topic := range w.topics {
		described := kafka.Topic{Name: topic.name, Internal: topic.internal}
		seen := model.Topic{Internal: topic.internal, Settings: defaults}
		keys, _ := retention.SettingKeys()
		for pair := range strings.FieldsSeq(topic.config) {
			if key, value, _ := strings.Cut(pair, "="); slices.Contains(keys, key) {
				if seen.Settings, err = seen.Settings.With(key, value, true); err != nil {
					t.Fatal(err)
				}
			}
		}
		for id := range max(topic.partitions, len(topic.logs), 1) {
			replicas, local := view.Cluster.Brokers[len(view.Cluster.Brokers)-cmp.Or(topic.replicas, 3):], id < len(topic.logs)
			partition := model.Partition{ID: int32(id), Local: local, Leads: local}
			if local {
				log := topic.logs[id]
				replicas, partition.HighWatermark = view.Cluster.Brokers[:len(replicas)], log[len(log)-1].BaseOffset+1
				dir.Replicas = append(dir.Replicas, model.Replica{
					TopicPartition: model.TopicPartition{Topic: topic.name, Partition: partition.ID}, Segments: log, EndOffset: partition.HighWatermark,
				})
				used += bytesIn(log)
			}
			partition.Replicas = replicas
			seen.Partitions = append(seen.Partitions, partition)
			described.Partitions = append(described.Partitions, kafka.Partition{ID: partition.ID, Replicas: replicas})
		}
		if view.Cluster.Topics = append(view.Cluster.Topics, described); len(topic.logs) > 0 {
			view.Topics[topic.name] = seen
		}
	}
	dir.Filesystem = model.Filesystem{ID: "disk1", UsedBytes: units.Known(used), FreeBytes: units.Known(cmp.Or(w.freeBytes, 10*tib))}
	view.LogDirs, view.Brokers = append([]model.LogDir{dir}, w.moreDirs...), view.Cluster.Brokers
	return view
}

func changed(f *Facts, change func(*Facts)) *Facts {
	change(f)
	return f
}

func says(mentions ...string) []string { return mentions }
