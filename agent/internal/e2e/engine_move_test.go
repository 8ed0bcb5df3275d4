//go:build realkafka

package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/disk/engine"
	"github.com/retaind/retaind/disk/segment"
)

// movedTopic is a topic of the engine, and what a consumer must get from it.
type movedTopic struct {
	name       string
	configs    map[string]string
	start, end int64
	records    []kafkatest.Record
}

func TestEngineFilesMoveToKafka(t *testing.T) {
	t.Parallel()
	store := openEngine(t)
	topics := []*movedTopic{
		{name: "plain", configs: map[string]string{}},
		{name: ".stamped", configs: map[string]string{"message.timestamp.type": "LogAppendTime"}},
		{name: "recompressed", configs: map[string]string{"compression.type": "snappy"}},
		{name: "compacted", configs: map[string]string{"cleanup.policy": "compact"}},
	}
	for _, topic := range topics {
		topic.fill(t, store)
	}
	engineMust(t, store.Close())

	steps := documentedMove(t)
	commits := map[string]int64{"billing": 150, "a group whose name needs quotes, in CSV": 333}
	own := launchOwnLog(t, store.Dir())
	for group, offset := range commits {
		admin := kafkatest.NewClient(t, own.bootstrap)
		admin.Commit(group, "plain", 0, offset)
		admin.Commit(group, "recompressed", 0, offset+1)
	}
	steps.run(t, 0, "BOOTSTRAP="+own.bootstrap)
	own.stop()

	cluster := kafkatest.Start(t, kafkatest.Config{Properties: map[string]string{"log.cleaner.backoff.ms": "3600000"}})
	broker := cluster.Brokers[0]
	wantValidDump(t, cluster, store.Dir())

	for _, topic := range topics {
		cluster.Client(t).CreateTopics(kafkatest.Topic{Name: topic.name, Configs: topic.configs})
	}
	if _, err := engine.Open(broker.LogDirs[0], engine.Options{}); !strings.Contains(fmt.Sprint(err), "belongs to a Kafka broker") {
		t.Errorf("opening the broker's directory gave %v", err)
	}
	broker.Stop(t)
	steps.run(t, 1, "DATA_DIR="+store.Dir(), "LOG_DIR="+broker.LogDirs[0])
	broker.Restart(t)
	steps.run(t, 2, "BOOTSTRAP="+broker.Address)

	client := cluster.Client(t)
	for group, offset := range commits {
		if plain, other := client.Committed(group, "plain", 0), client.Committed(group, "recompressed", 0); plain != offset || other != offset+1 {
			t.Errorf("%s goes on at %d and %d, want %d and %d", group, plain, other, offset, offset+1)
		}
	}
	for _, topic := range topics {
		if start, end := client.StartOffset(topic.name, 0), client.HighWatermark(topic.name, 0); start != topic.start || end != topic.end {
			t.Fatalf("%s is from %d to %d, want %d to %d", topic.name, start, end, topic.start, topic.end)
		}
		got := client.Consume(topic.name, 0, topic.start, topic.end)
		if !slices.EqualFunc(got, topic.records, func(a, b kafkatest.Record) bool {
			return a.Offset == b.Offset && a.Time.Equal(b.Time) && bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && (a.Value == nil) == (b.Value == nil)
		}) {
			t.Errorf("%s: Kafka serves %d records that are not the %d written", topic.name, len(got), len(topic.records))
		}
		// Java's consumer has other decoders than the client above.
		printed := cluster.Tool(t, "kafka-console-consumer", "--bootstrap-server", broker.Address, "--topic", topic.name, "--partition", "0",
			"--offset", "earliest", "--max-messages", fmt.Sprint(len(topic.records)), "--timeout-ms", "30000")
		if count := strings.Count(printed, "\n"); count != len(topic.records) {
			t.Errorf("%s: the console consumer got %d records, want %d", topic.name, count, len(topic.records))
		}
		if next := client.Produce(topic.name, 0, kafkatest.Record{Key: []byte("new")}); next != topic.end+1 {
			t.Errorf("%s goes on at %d, want %d", topic.name, next-1, topic.end)
		}
	}
}

// moveSteps are the shell commands that the docs give, and a directory with Kafka's tool to run them in.
type moveSteps struct {
	scripts []string
	dir     string
}

func documentedMove(t *testing.T) moveSteps {
	docs, err := os.ReadFile("../../../docs/storage.md")
	engineMust(t, err)
	_, section, _ := strings.Cut(string(docs), "## Moving to Apache Kafka")
	steps := moveSteps{dir: t.TempDir()}
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		steps.scripts = append(steps.scripts, match[1])
	}
	if len(steps.scripts) != 3 {
		t.Fatalf("docs/storage.md has %d scripts under Moving to Apache Kafka, want 3", len(steps.scripts))
	}
	const tool = `#!/bin/sh
exec java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=warn org.apache.kafka.tools.consumer.group.ConsumerGroupCommand "$@"
`
	engineMust(t, os.WriteFile(filepath.Join(steps.dir, "kafka-consumer-groups"), []byte(tool), 0o755))
	return steps
}

func (s moveSteps) run(t *testing.T, step int, variables ...string) {
	t.Helper()
	shell := exec.CommandContext(t.Context(), "sh", "-c", s.scripts[step])
	shell.Dir = s.dir
	shell.Env = slices.Concat(os.Environ(), variables, []string{"PATH=" + s.dir + ":" + os.Getenv("PATH"), "CLASSPATH=" + kafkaClassPath(t)})
	output, err := shell.CombinedOutput()
	if t.Logf("%s%s", s.scripts[step], output); err != nil {
		t.Fatalf("the documented steps failed: %v", err)
	}
}

// fill writes every codec, as an idempotent producer, and works out what must survive.
func (m *movedTopic) fill(t *testing.T, store *engine.Store) {
	m.configs["internal.segment.bytes"], m.configs["index.interval.bytes"] = "4096", "300"
	partition := createOnEngine(t, store, m.name, m.configs).Partitions()[0]
	producerID, err := store.NewProducerID()
	engineMust(t, err)
	random, now := rand.New(rand.NewPCG(5, 6)), time.Now().Truncate(time.Millisecond)
	for count := range 200 {
		records := make([]kafkatest.Record, 1+random.IntN(6))
		for at := range records {
			// The first segments have few keys, so compaction empties them.
			key := fmt.Append(nil, "key-", random.IntN(5+max(count-60, 0)))
			records[at] = kafkatest.Record{Offset: m.end + int64(at), Key: key, Time: now.Add(time.Duration(count-random.IntN(50)) * time.Millisecond)}
			if random.IntN(10) > 0 {
				records[at].Value = bytes.Repeat(fmt.Append(nil, count, "."), 1+random.IntN(30))
			}
		}
		batch := engineBatch(t, segment.Codec(count%5), records)
		_, err := binary.Encode(batch[43:], binary.BigEndian, segment.Producer{ID: producerID, BaseSequence: int32(m.end)})
		engineMust(t, err)
		batch.SetMaxTimestamp(0, false) // this renews the checksum, and the engine must correct it
		appended, err := partition.Append(batch)
		engineMust(t, err)
		for _, record := range records {
			if appended.LogAppendTimeMs >= 0 {
				record.Time = time.UnixMilli(appended.LogAppendTimeMs)
			}
			m.records = append(m.records, record)
		}
		m.end += int64(len(records))
	}
	if m.name == "plain" {
		m.start, err = partition.DeleteRecords(101)
		engineMust(t, err)
		m.records = m.records[m.start:]
	}
	engineMust(t, store.Maintain())
	if m.name == "compacted" {
		logs := engineFiles(t, filepath.Join(store.Dir(), m.name+"-0"), segment.LogExt)
		active, _ := segment.ParseName(logs[len(logs)-1])
		rolled := slices.Clone(m.records[:active.BaseOffset])
		m.records = slices.DeleteFunc(m.records, func(old kafkatest.Record) bool {
			return slices.ContainsFunc(rolled, func(later kafkatest.Record) bool { return later.Offset > old.Offset && bytes.Equal(later.Key, old.Key) })
		})
	}
}

// expectedGaps are those of compaction, and the one that the tool sees before any segment's first record.
var expectedGaps = regexp.MustCompile(`Non-consecutive offsets in (.*compacted-0.*\n(  -?\d+ is followed by \d+\n)+|.*\n  -1 is followed by \d+\n)`)

// wantValidDump runs the tool itself, as it reports bad indexes only on stderr.
func wantValidDump(t *testing.T, cluster *kafkatest.Cluster, dataDir string) {
	files, err := filepath.Glob(filepath.Join(dataDir, "*-0", "0*"))
	engineMust(t, err)
	files = slices.DeleteFunc(files, func(path string) bool { return strings.HasSuffix(path, segment.DeletedSuffix) })
	for flag, wanted := range map[string][]string{
		"--deep-iteration": {"compresscodec: gzip", "compresscodec: snappy", "compresscodec: lz4", "compresscodec: zstd", "count: 0 ",
			"deleteHorizonMs: OptionalLong[", "producerId: 1099511627776 producerEpoch: 0 coordinatorEpoch: -1", "\ntimestamp: ", "\noffset: "},
		"--index-sanity-check": {".index passed sanity check", ".timeindex passed sanity check"},
	} {
		var stdout, stderr bytes.Buffer
		options := append(kafkatest.JavaOptions(t, cluster.Version), "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
		dump := kafkaDumpCommand(t.Context(), t, cluster.Version, options, []string{flag, "--files", strings.Join(files, ",")})
		dump.Stdout, dump.Stderr = &stdout, &stderr
		err := dump.Run()
		complaints := expectedGaps.ReplaceAllString(stderr.String(), "")
		if invalid := regexp.MustCompile(`isvalid: false|invalid bytes`).FindString(stdout.String()); err != nil || complaints != "" || invalid != "" {
			t.Errorf("%s: %v %s\n%s", flag, err, invalid, complaints)
		}
		for _, text := range wanted {
			if !strings.Contains(stdout.String(), text) {
				t.Errorf("%s never printed %q", flag, text)
			}
		}
	}
}
