//go:build realkafka

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

// ownLog is one `retaind standalone`.
type ownLog struct {
	*daemon
	bootstrap string
}

var ownLogListens = regexp.MustCompile(`(?s)msg="serving Kafka clients" address=(\S+) .*msg=listening address=(\S+)\n`)

// launchOwnLog returns as soon as both listeners are up. The process is killed when the test ends.
func launchOwnLog(t *testing.T, dataDir string, arguments ...string) ownLog {
	t.Helper()
	arguments = append([]string{"standalone", "--data-dir", dataDir, "--kafka-listen", "127.0.0.1:0", "--listen", "127.0.0.1:0"}, arguments...)
	d := spawnLogged(t, retaindPath(t), arguments...)
	match := awaitLogged(d, ownLogListens)
	d.address = match[2]
	return ownLog{d, match[1]}
}

func spawnLogged(t *testing.T, program string, arguments ...string) *daemon {
	t.Helper()
	d := &daemon{t: t, logPath: filepath.Join(t.TempDir(), "log"), ended: make(chan struct{}), process: exec.Command(program, arguments...)}
	log, err := os.Create(d.logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	d.process.Stdout, d.process.Stderr, d.process.SysProcAttr = log, log, dieWithParent()
	if err := d.process.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = d.process.Wait() // ProcessState has the outcome
		close(d.ended)
	}()
	t.Cleanup(func() {
		d.kill()
		if log := d.log(); t.Failed() {
			t.Logf("the end of the log of %s:\n%s", filepath.Base(program), log[max(0, len(log)-4096):])
		}
	})
	return d
}

// awaitLogged polls closely enough to time a start.
func awaitLogged(d *daemon, line *regexp.Regexp) []string {
	d.t.Helper()
	for started := time.Now(); time.Since(started) < patience; {
		if match := line.FindStringSubmatch(d.log()); match != nil {
			return match
		}
		select {
		case <-d.ended:
			d.t.Fatalf("it ended with %s", d.process.ProcessState)
		case <-time.After(time.Millisecond + time.Since(started)/100):
		}
	}
	d.t.Fatalf("it never logged %s", line)
	return nil
}

func textFile(t *testing.T, name string, lines ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func promptGroups(t *testing.T, more ...string) string {
	return "--server-properties=" + textFile(t, "server.properties", append(more, "group.initial.rebalance.delay.ms=0")...)
}

// runClient runs a client program to its end.
func runClient(t *testing.T, input string, commandLine ...string) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, commandLine[0], commandLine[1:]...)
	command.Stdin, command.Stdout, command.Stderr, command.SysProcAttr = strings.NewReader(input), &stdout, &stderr, dieWithParent()
	if err := command.Run(); command.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%v did not run to its end (`make clients` installs the programs): %v\n%s", commandLine, err, &stderr)
	}
	return outcome{t, commandLine, command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func kafkaClassPath(t *testing.T) string {
	t.Helper()
	jars, err := kafkatest.Jars(kafkatest.Kafka4)
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(jars, "*")
}

// javaTool runs a class of org.apache.kafka.tools against the log.
func (l ownLog) javaTool(t *testing.T, input, class string, arguments ...string) outcome {
	t.Helper()
	return runClient(t, input, slices.Concat([]string{"java"}, kafkatest.JavaOptions(t, kafkatest.Kafka4), []string{
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", kafkaClassPath(t), "org.apache.kafka.tools." + class, "--bootstrap-server", l.bootstrap,
	}, arguments)...)
}

func franzClient(t *testing.T, bootstrap string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(bootstrap))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func pollRecords(t *testing.T, client *kgo.Client, count int, visit func(*kgo.Record)) {
	t.Helper()
	for count > 0 {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		fetches := client.PollFetches(ctx)
		cancel()
		if err := fetches.Err(); err != nil {
			t.Fatalf("with %d records to go: %v", count, err)
		}
		fetches.EachRecord(visit)
		count -= fetches.NumRecords()
	}
}

func TestStandaloneGuardsItsOwnLog(t *testing.T) {
	t.Parallel()
	dataDir := filepath.Join(t.TempDir(), "data")
	config := textFile(t, "retaind.yaml", "interval: 200ms", "act_before: 1s", "disk: {reserve: 1MiB}",
		"rules: [{topics: [orders], hold: {groups: [billing], max_time: 14d}}]")
	log := launchOwnLog(t, dataDir, "--config", config, "--enforce")
	admin := kafkatest.NewClient(t, log.bootstrap)
	admin.CreateTopics(kafkatest.Topic{Name: "orders", Configs: settings{"retention.ms": "3600000"}})
	admin.Produce("orders", 0, kafkatest.Record{Value: []byte("old"), Time: time.Now().Add(-2 * time.Hour)})
	admin.Commit("billing", "orders", 0, 0)
	awaitOverrides(t, admin, "orders", settings{"retention.ms": millis(14 * day)})

	status := retaind(t, "status", "--log-dir", dataDir, "--bootstrap", log.bootstrap, "--no-daemon", "-o", "json")
	if report := decode[report.Report](status); len(holdsIn(report, "orders")) != 1 || !report.Complete {
		t.Errorf("no hold, or an incomplete look, in %s", status)
	}
	retaind(t, "standalone", "--data-dir", dataDir, "--kafka-listen", "127.0.0.1:0", "--listen", "127.0.0.1:0").exits(2).says(dataDir)
	log.stop()

	log = launchOwnLog(t, dataDir, "--config", config, "--enforce")
	admin = kafkatest.NewClient(t, log.bootstrap)
	if got := admin.Consume("orders", 0, 0, 1); string(got[0].Value) != "old" {
		t.Errorf("read %q", got[0].Value)
	}
	admin.Commit("billing", "orders", 0, 1)
	awaitOverrides(t, admin, "orders", settings{"retention.ms": "3600000"})
	retaind(t, "history", "--log-dir", dataDir, "--state-dir", dataDir+".state").exits(0).says("hold", "release")
	log.stop()
}

func TestStandaloneWithKafkasAdminTools(t *testing.T) {
	t.Parallel()
	const topics, configs, groups = "TopicCommand", "ConfigCommand", "consumer.group.ConsumerGroupCommand"
	dataDir := filepath.Join(t.TempDir(), "data")
	log := launchOwnLog(t, dataDir, promptGroups(t, "log.retention.bytes=5000000"))
	admin := kafkatest.NewClient(t, log.bootstrap)
	tool := func(class, arguments string) outcome { return log.javaTool(t, "", class, strings.Fields(arguments)...) }

	tool(topics, "--create --topic orders --partitions 2 --config retention.ms=7200000").exits(0).says("Created topic orders")
	tool(topics, "--create --topic copies --replication-factor 3").exits(1).says("does not replicate")
	tool(topics, "--alter --topic orders --partitions 3").exits(0)
	tool(configs, "--alter --topic orders --add-config cleanup.policy=[compact,delete] --delete-config retention.ms").exits(0)
	tool(topics, "--describe").exits(0).says("Topic: orders", "PartitionCount: 3", "cleanup.policy=compact,delete", "Partition: 2 Leader: 1")
	tool(configs, "--describe --topic orders --all").exits(0).says(
		"DYNAMIC_TOPIC_CONFIG:cleanup.policy=compact,delete", "STATIC_BROKER_CONFIG:log.retention.bytes=5000000", "retention.ms=604800000")
	tool(configs, "--describe --entity-type brokers --all").exits(0).says("log.retention.bytes=5000000", "auto.create.topics.enable=true")

	record := kafkatest.Record{Key: []byte("k"), Value: []byte("v")}
	admin.Produce("orders", 0, record, record, record)
	admin.Commit("billing", "orders", 0, 1)
	tool(groups, "--describe --all-groups").exits(0).says("billing orders 0 1 3 2")
	tool(groups, "--reset-offsets --group billing --topic orders:0 --to-latest --execute").exits(0)
	if got := admin.Committed("billing", "orders", 0); got != 3 {
		t.Errorf("after the reset the commit is %d", got)
	}
	tool(groups, "--delete-offsets --group billing --topic orders:0").exits(0).says("Successful")
	tool(groups, "--delete --group billing").exits(0).says("successful")
	tool("DeleteRecordsCommand", "--offset-json-file "+textFile(t, "cut.json", `{"partitions":[{"topic":"orders","partition":0,"offset":2}]}`)).
		exits(0).says("low_watermark: 2")
	tool("LogDirsCommand", "--describe").exits(0).says(dataDir, `"partition":"orders-0"`)

	tool(topics, "--delete --topic orders").exits(0)
	log.eventually(func() error {
		left, err := filepath.Glob(filepath.Join(dataDir, "orders*"))
		if len(left) > 0 || slices.Contains(admin.Topics(), "orders") {
			return errors.Join(err, fmt.Errorf("the topic is still there, with %v", left))
		}
		return err
	})
}

func TestStandaloneSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	log := launchOwnLog(t, filepath.Join(t.TempDir(), "data"))
	kafkatest.NewClient(t, log.bootstrap).CreateTopics(kafkatest.Topic{Name: "orders"})
	log.javaTool(t, "", "consumer.ConsoleConsumer", "--topic", "orders", "--command-property", "group.protocol=consumer").
		says("Set group.protocol=classic")
	log.javaTool(t, "", "ProducerPerformance", strings.Fields("--topic orders --num-records 1 --record-size 1 --throughput -1 --transactional-id t")...).
		says("does not support transactions")
	log.librdkafka(t, "", "join-new-protocol", "orders").exits(1).says("version not supported")
	log.librdkafka(t, "", "transact").exits(1).says("does not support transactions")
}
