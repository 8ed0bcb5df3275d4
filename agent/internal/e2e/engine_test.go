//go:build realkafka

package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/disk/engine"
	"github.com/retaind/retaind/disk/segment"
)

func engineMust(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openEngine(t *testing.T) *engine.Store {
	store, err := engine.Open(t.TempDir(), engine.Options{Manual: true})
	engineMust(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func createOnEngine(t *testing.T, store *engine.Store, name string, configs map[string]string) *engine.Topic {
	spec := engine.TopicSpec{Name: name, Partitions: 1}
	for key, value := range configs {
		spec.Settings = append(spec.Settings, engine.Setting{Name: key, Value: value})
	}
	topic, err := store.CreateTopic(spec)
	engineMust(t, err)
	return topic
}

func engineBatch(t *testing.T, codec segment.Codec, records []kafkatest.Record) segment.Batch {
	var builder segment.Builder
	builder.Start(codec, 1<<20)
	for at, record := range records {
		builder.Add(&segment.Record{Offset: int64(at), TimestampMs: record.Time.UnixMilli(), Key: record.Key, Value: record.Value})
	}
	batch, err := builder.Finish()
	engineMust(t, err)
	return batch
}

// engineTwin is one topic, on the engine and on a real broker.
type engineTwin struct {
	*engine.Topic
	random *rand.Rand
	// ageHours is the age of the latest record. Limits fall on the half hour, so the clocks need not agree.
	ageHours int
}

func TestEngineRollsAndRetainsAsKafkaDoes(t *testing.T) {
	t.Parallel()
	const seeds, rounds = 12, 4
	broker := sharedBroker(t, kafkatest.Kafka4)
	client, store, now := broker.Cluster.Client(t), openEngine(t), time.Now()
	var twins []*engineTwin
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(values ...int) string { return strconv.Itoa(values[random.IntN(len(values))]) }
		configs := map[string]string{
			"retention.ms": "-1", "internal.segment.bytes": pick(2000, 4096, 20_000), "segment.ms": pick(10*3_600_000, 1000*3_600_000),
			"index.interval.bytes": pick(0, 700, 4096), "segment.index.bytes": pick(40, 67, 10<<20),
		}
		name := uniqueName(t)
		client.CreateTopics(kafkatest.Topic{Name: name, Configs: configs})
		twins = append(twins, &engineTwin{createOnEngine(t, store, name, configs), random, 1000})
	}
	canary := uniqueName(t)
	client.CreateTopics(kafkatest.Topic{Name: canary, Configs: map[string]string{"retention.bytes": "0"}})

	var compared, deleted int
	for range rounds {
		for _, twin := range twins {
			twin.produce(t, client, now)
			count := twin.compare(t, client, store, broker)
			compared, deleted = compared+count, deleted+count
			twin.limit(t, client)
		}
		engineMust(t, store.Maintain())
		// The broker's pass that takes the third record began after the limits were set, and has a finished one before it.
		for range 3 {
			end := client.Produce(canary, 0, kafkatest.Record{})
			kafkatest.Eventually(t, time.Minute, func() error {
				if client.StartOffset(canary, 0) < end {
					return fmt.Errorf("retention has not run")
				}
				return nil
			})
		}
		for _, twin := range twins {
			deleted -= twin.compare(t, client, store, broker)
			twin.set(t, client, map[string]string{"retention.ms": "-1", "retention.bytes": "-1"})
		}
	}
	if t.Logf("compared %d segments, of which retention took %d", compared, deleted); deleted == 0 || deleted == compared {
		t.Error("the sequence proves nothing")
	}
}

func (w *engineTwin) produce(t *testing.T, client *kafkatest.Client, now time.Time) {
	for range 30 {
		records := make([]kafkatest.Record, 1+w.random.IntN(3))
		for at := range records {
			w.ageHours -= w.random.IntN(7) - 2 // time also goes backwards
			records[at] = kafkatest.Record{Value: make([]byte, w.random.IntN(500)), Time: now.Add(-time.Duration(w.ageHours) * time.Hour)}
		}
		client.ProduceBatch(w.Name(), 0, records...)
		_, err := w.Partitions()[0].Append(engineBatch(t, segment.CodecNone, records))
		engineMust(t, err)
	}
}

func (w *engineTwin) limit(t *testing.T, client *kafkatest.Client) {
	partition, limits := w.Partitions()[0], map[string]string{}
	if start, end := partition.Offsets(); w.random.IntN(3) == 0 {
		offset := start + w.random.Int64N(end-start+1)
		client.DeleteRecords(w.Name(), 0, offset)
		_, err := partition.DeleteRecords(offset)
		engineMust(t, err)
	}
	if w.random.IntN(2) == 0 {
		limits["retention.bytes"] = strconv.FormatInt(w.random.Int64N(partition.SizeBytes()), 10)
	}
	if len(limits) == 0 || w.random.IntN(2) == 0 {
		limits["retention.ms"] = strconv.Itoa((w.ageHours+w.random.IntN(80)-20)*3_600_000 + 1_800_000)
	}
	w.set(t, client, limits)
}

func (w *engineTwin) set(t *testing.T, client *kafkatest.Client, configs map[string]string) {
	client.SetConfigs(w.Name(), configs)
	for key, value := range configs {
		engineMust(t, w.Alter([]engine.Change{{Op: kmsg.IncrementalAlterConfigOpSet, Name: key, Value: value}}, false))
	}
}

// compare wants the same segments, byte for byte, and returns their number.
func (w *engineTwin) compare(t *testing.T, client *kafkatest.Client, store *engine.Store, broker *kafkatest.Broker) int {
	t.Helper()
	ours, theirs := filepath.Join(store.Dir(), w.Name()+"-0"), filepath.Join(broker.LogDirs[0], w.Name()+"-0")
	logs := engineFiles(t, ours, segment.LogExt)
	if want := engineFiles(t, theirs, segment.LogExt); !slices.Equal(logs, want) {
		t.Fatalf("%s: the engine has %v, and Kafka %v", w.Name(), logs, want)
	}
	if start, _ := w.Partitions()[0].Offsets(); start != client.StartOffset(w.Name(), 0) {
		t.Fatalf("%s starts at %d, and on Kafka at %d", w.Name(), start, client.StartOffset(w.Name(), 0))
	}
	// Kafka's active indexes are padded.
	rolled := len(logs) - 1
	for _, name := range slices.Concat(logs, engineFiles(t, ours, segment.OffsetIndexExt)[:rolled], engineFiles(t, ours, segment.TimeIndexExt)[:rolled]) {
		got, err := os.ReadFile(filepath.Join(ours, name))
		engineMust(t, err)
		want, err := os.ReadFile(filepath.Join(theirs, name))
		if engineMust(t, err); !bytes.Equal(got, want) {
			t.Fatalf("%s: %s is\n%.200x, and on Kafka\n%.200x", w.Name(), name, got, want)
		}
	}
	return len(logs)
}

func engineFiles(t *testing.T, dir string, exts ...string) (names []string) {
	entries, err := os.ReadDir(dir)
	engineMust(t, err)
	for _, entry := range entries {
		if slices.Contains(exts, filepath.Ext(entry.Name())) {
			names = append(names, entry.Name())
		}
	}
	return names
}
