//go:build realkafka

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
)

var withPrograms = flag.Bool("programs", false, "run MirrorMaker and Spark, as `make test-readers` does")

func requirePrograms(t *testing.T) {
	if !*withPrograms {
		t.Skip("it takes minutes: run `make test-readers`")
	}
}

// tinySegmentsKey must stay on the source, since a mirror's batches are larger than such a segment.
const tinySegmentsKey = "internal.segment.bytes"

// mirrored is a weekend whose job is a mirror.
type mirrored struct {
	weekend
	target *kafkatest.Cluster
	copies *kafkatest.Client
}

func newMirrored(t *testing.T) mirrored {
	requirePrograms(t)
	broker, target := kafkatest.Start(t, kafkatest.Config{}).Brokers[0], kafkatest.Start(t, kafkatest.Config{})
	return mirrored{newWeekend(t, broker), target, target.Client(t)}
}

// copied waits until the mirror has saved an offset of both topics, and counts the records on its target.
func (m mirrored) copied(d *daemon, reader string, offset int64) (guarded, unguarded int64) {
	m.t.Helper()
	kafkatest.Eventually(m.t, 3*patience, func() error {
		status := d.fresh()
		for _, topic := range m.topics() {
			if got := readerIn(status, reader, topic, 0); got.Offset.Or(-1) != offset {
				return fmt.Errorf("%s is not at %d: %s, %q", reader, offset, asJSON(got), status.Unknown)
			}
		}
		return nil
	})
	return m.copies.HighWatermark(kafkatest.SourceAlias+"."+m.guarded, 0), m.copies.HighWatermark(kafkatest.SourceAlias+"."+m.unguarded, 0)
}

func TestProgramsDedicatedMirrorMaker(t *testing.T) {
	m := newMirrored(t)
	d := startDaemon(t, m.broker, withDisk.config(fmt.Sprintf("{name: dr, mirror_maker: {source_alias: A, bootstrap: %q}}", m.target.Bootstrap()[0])))
	readers := map[string]model.ReaderKind{"dr": model.KindMirrorMaker}
	mirror := kafkatest.StartMirrorMaker(t, m.broker.Cluster, m.target, settings{"topics": ".*-guarded,.*-bare", "config.properties.exclude": tinySegmentsKey})
	m.copied(d, "dr", stoppedAt)
	mirror.Stop(t)
	m.passes(d, readers)

	d.ask("doctor", "--only", "mirror").exits(1).says("mirror.copies-holds", m.guarded, "config.properties.exclude="+tinySegmentsKey)
	onTarget := agentConfig{rules: guardRule}.write(t, m.target.Brokers[0])
	retaind(t, "doctor", "--only", "mirror", "--config", onTarget, "--listen", d.address).exits(1).
		says("mirror.undoes-holds", "A."+m.guarded, "config.properties.exclude="+tinySegmentsKey)

	mirror.Restart(t)
	guarded, unguarded := m.copied(d, "dr", weekendEnd)
	m.ends(d, readers, guarded, unguarded)
}

func TestProgramsMirrorOnConnect(t *testing.T) {
	m := newMirrored(t)
	worker := kafkatest.StartConnect(t, m.target)
	put := func(what, body string) {
		kafkatest.Eventually(t, patience, func() error { return askConnect(t, http.MethodPut, worker.URL+"/connectors/a-to-b/"+what, body, "") })
	}
	connector := merged(kafkatest.MirrorSettings(), settings{
		"connector.class": "org.apache.kafka.connect.mirror.MirrorSourceConnector", "topics": ".*-guarded,.*-bare",
		"source.cluster.alias": kafkatest.SourceAlias, "source.cluster.bootstrap.servers": m.broker.Address,
		"target.cluster.alias": kafkatest.TargetAlias, "target.cluster.bootstrap.servers": m.target.Bootstrap()[0],
		"config.properties.exclude": tinySegmentsKey + ",retention.ms,retention.bytes",
	})
	put("config", asJSON(connector))
	d := startDaemon(t, m.broker, withNoDisk.config(fmt.Sprintf("{name: dr, connect: {url: %q, connector: a-to-b}}", worker.URL)))
	readers := map[string]model.ReaderKind{"dr": model.KindConnect}
	m.copied(d, "dr", stoppedAt)
	put("stop", "")
	kafkatest.Eventually(t, patience, func() error {
		return askConnect(t, http.MethodGet, worker.URL+"/connectors/a-to-b/status", "", `"tasks":[]`)
	})
	m.passes(d, readers)
	d.ask("doctor", "--only", "mirror").exits(0)

	put("resume", "")
	guarded, unguarded := m.copied(d, "dr", weekendEnd)
	m.ends(d, readers, guarded, unguarded)
	// The worker's topic tells the same as its API.
	m.copied(startDaemon(t, m.broker, agentConfig{
		more: fmt.Sprintf("readers: {name: stored, mirror_maker: {source_alias: A, bootstrap: %q, offsets_topic: connect-offsets}}\n", m.target.Bootstrap()[0]),
	}), "stored", weekendEnd)
}

func askConnect(t *testing.T, method, url, body, wantPhrase string) error {
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := daemonClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode/100 != 2 || !strings.Contains(string(answer), wantPhrase) {
		return fmt.Errorf("%s: %s", response.Status, answer)
	}
	return nil
}

// sparkJob starts a query of each checkpoint format for each line of its input, and prints how many records of each topic they got.
// For the line "fail" their batch is planned and never committed.
const sparkJob = `
import collections, json, os, sys
packages, jars, bootstrap, topics, checkpoints = sys.argv[1:]
sys.path.insert(0, packages)
os.environ.update(SPARK_HOME=packages + "/pyspark", SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
from pyspark.sql import SparkSession
from pyspark.errors import StreamingQueryException
spark = (SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").config("spark.driver.extraClassPath", jars + "/*")
         .config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1")
         .config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
         .config("spark.sql.warehouse.dir", checkpoints + "/warehouse").getOrCreate())
for mode in map(str.strip, sys.stdin):
    got = {}
    for version in "1", "2":
        spark.conf.set("spark.sql.streaming.offsetLog.formatVersion", version)
        counts = got["v" + version] = collections.Counter()
        def take(batch, _):
            if mode == "fail":
                raise RuntimeError("the job has crashed")
            counts.update(row.topic for row in batch.select("topic").collect())
        query = (spark.readStream.format("kafka").option("kafka.bootstrap.servers", bootstrap).option("subscribe", topics)
                 .option("startingOffsets", "earliest").option("failOnDataLoss", "false").load()
                 .writeStream.foreachBatch(take).option("checkpointLocation", checkpoints + "/v" + version).trigger(availableNow=True).start())
        try:
            query.awaitTermination()
            assert mode != "fail"
        except StreamingQueryException:
            assert mode == "fail"
        assert open(checkpoints + "/v" + version + "/offsets/0").readline() == "v" + version + "\n"
    print(json.dumps(got), flush=True)
`

// sparkCounts are by format and topic.
type sparkCounts map[string]map[string]int64

// startSpark returns a function that runs the job's queries to their end. Its JVM ends with the job.
func startSpark(t *testing.T, arguments ...string) (run func(mode string) sparkCounts) {
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	job := exec.CommandContext(ctx, "python3", append([]string{textFile(t, "job.py", sparkJob)}, arguments...)...)
	var log bytes.Buffer
	job.Stderr, job.SysProcAttr, job.WaitDelay = &log, dieWithParent(), time.Second
	input, inputErr := job.StdinPipe()
	output, outputErr := job.StdoutPipe()
	if err := cmp.Or(inputErr, outputErr, job.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		if _ = job.Wait(); t.Failed() {
			const shownBytes = 8 << 10
			t.Logf("the end of Spark's log:\n%s", log.Bytes()[max(0, log.Len()-shownBytes):])
		}
	})
	answers := json.NewDecoder(output)
	return func(mode string) (counts sparkCounts) {
		t.Helper()
		fmt.Fprintln(input, mode)
		if err := answers.Decode(&counts); err != nil {
			t.Fatalf("Spark did not %s: %v", mode, err)
		}
		return counts
	}
}

func TestProgramsSpark(t *testing.T) {
	requirePrograms(t)
	packages, err := kafkatest.PySpark()
	if err != nil {
		t.Fatal(err)
	}
	jars, err := kafkatest.SparkKafkaJars()
	if err != nil {
		t.Fatal(err)
	}
	w, checkpoints := newWeekend(t, kafkatest.Start(t, kafkatest.Config{}).Brokers[0]), t.TempDir()
	run := startSpark(t, packages, jars, w.broker.Address, strings.Join(w.topics(), ","), checkpoints)
	readers := map[string]model.ReaderKind{"v1": model.KindSpark, "v2": model.KindSpark}
	d := startDaemon(t, w.broker, withDisk.config(
		fmt.Sprintf("{name: v1, spark_checkpoint: %q}", filepath.Join(checkpoints, "v1")),
		fmt.Sprintf("{name: v2, spark_checkpoint: %q}", filepath.Join(checkpoints, "v2"))))
	before := run("work")
	w.passes(d, readers)
	run("fail")
	for name := range readers {
		if reader := readerIn(d.afterCycles(4), name, w.guarded, 0); reader.Offset.Or(-1) != stoppedAt {
			t.Errorf("a batch that failed counts: %s", asJSON(reader))
		}
	}
	after := run("work")
	for name := range readers {
		w.ends(d, readers, before[name][w.guarded]+after[name][w.guarded], before[name][w.unguarded]+after[name][w.unguarded])
	}
}

func TestProgramsWithTheDiskSwapped(t *testing.T) {
	requirePrograms(t)
	broker := kafkatest.Start(t, kafkatest.Config{}).Brokers[0]
	t.Run("share group", func(t *testing.T) { shareGroupOutlastsAWeekend(t, broker, withNoDisk) })
	t.Run("failing source", func(t *testing.T) { failingSourceBlocksItsOwnTopic(t, broker, withDisk) })
}
