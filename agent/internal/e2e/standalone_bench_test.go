//go:build realkafka && linux

package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

var (
	benchRecords = flag.Int("bench-records", 0, "records of 1 KiB in each round of TestStandaloneBesideKafka, which does not run without")
	benchRounds  = flag.Int("bench-rounds", 3, "measured rounds of TestStandaloneBesideKafka, after one to warm up")
	benchClient  = flag.String("bench-producer", "", "producer settings for TestStandaloneBesideKafka, such as 'batch.size=262144 acks=1'")
)

// stockJVM is what kafka-run-class.sh passes.
var stockJVM = strings.Fields("-server -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35 " +
	"-XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15 -Djava.awt.headless=true")

// stockProperties undo the hurry of the other tests' brokers.
var stockProperties = settings{
	"log.retention.check.interval.ms": "300000", "log.cleaner.backoff.ms": "15000", "log.cleaner.dedupe.buffer.size": "134217728",
	"broker.heartbeat.interval.ms": "2000", "broker.session.timeout.ms": "9000",
}

var (
	kafkaStarted = regexp.MustCompile(`Kafka Server started`)
	// The producer's last line is the one with percentiles. The consumer's ends in fetch.MB.sec and fetch.nMsg.sec.
	producedRate = regexp.MustCompile(`\(([\d.]+) MB/sec\).* 50th`)
	fetchedRate  = regexp.MustCompile(`, ([\d.]+), [\d.]+\n$`)
	residentPeak = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)
)

// contestant is a server and its samples.
type contestant struct {
	process   *daemon
	bootstrap string

	produceMiBps, fetchMiBps, cpuSeconds, startSeconds []float64
}

// It prints ratios and judges none: they depend on the machine.
func TestStandaloneBesideKafka(t *testing.T) {
	if *benchRecords == 0 {
		t.Skip("this is a benchmark: run `make bench-standalone`")
	}
	broker := kafkatest.Start(t, kafkatest.Config{Properties: stockProperties}).Brokers[0]
	broker.Stop(t)
	kafkaArguments := slices.Concat(stockJVM, []string{"-Xms1G", "-Xmx1G", "-cp", kafkaClassPath(t), "kafka.Kafka", broker.PropertiesPath})
	dataDir, properties := filepath.Join(t.TempDir(), "data"), promptGroups(t, "log.segment.delete.delay.ms=500")
	launchOwnLog(t, dataDir, properties).stop()

	var kafka, own contestant
	for range *benchRounds {
		kafka.restart(t, func() (*daemon, string) {
			process := spawnLogged(t, "java", kafkaArguments...)
			awaitLogged(process, kafkaStarted)
			return process, broker.Address
		})
		own.restart(t, func() (*daemon, string) {
			log := launchOwnLog(t, dataDir, properties)
			return log.daemon, log.bootstrap
		})
	}
	// They take turns, so that a change in the machine's load falls on both.
	for round := range 1 + *benchRounds {
		kafka.round(t, round)
		own.round(t, round)
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Printf("Medians of %d rounds of %d records of 1 KiB, one partition, producer settings %q\n", *benchRounds, *benchRecords, *benchClient)
	fmt.Fprintf(table, "\tretaind\tKafka %s\tratio\tgoal\tretaind's samples\tKafka's samples\n", kafkatest.Kafka4)
	row := func(name string, ours, theirs []float64, goal string) {
		a, b := medianOf(ours), medianOf(theirs)
		fmt.Fprintf(table, "%s\t%.3f\t%.3f\t%.3f\t%s\t%.4g\t%.4g\n", name, a, b, a/b, goal, ours, theirs)
	}
	row("produce, MiB/s", own.produceMiBps, kafka.produceMiBps, ">= 1.2")
	row("fetch, MiB/s", own.fetchMiBps, kafka.fetchMiBps, ">= 1.0")
	row("server CPU a round, s", own.cpuSeconds, kafka.cpuSeconds, "<= 0.5")
	row("peak resident, MiB", own.residentMiB(t), kafka.residentMiB(t), "<= 0.1")
	row("time to start, s", own.startSeconds, kafka.startSeconds, "<= 0.05")
	table.Flush()
}

// restart times a start up to the first answer to a client.
func (c *contestant) restart(t *testing.T, launch func() (*daemon, string)) {
	if c.process != nil {
		_ = c.process.process.Process.Signal(os.Interrupt) // if that fails, it has ended
		<-c.process.ended
	}
	started := time.Now()
	c.process, c.bootstrap = launch()
	client := franzClient(t, c.bootstrap)
	defer client.Close()
	if err := client.Ping(t.Context()); err != nil {
		t.Fatal(err)
	}
	c.startSeconds = append(c.startSeconds, time.Since(started).Seconds())
}

// round writes and reads a topic of its own. Round 0 only warms up.
func (c *contestant) round(t *testing.T, round int) {
	topic, admin := fmt.Sprint("bench-", round), kafkatest.NewClient(t, c.bootstrap)
	admin.CreateTopics(kafkatest.Topic{Name: topic})
	defer admin.DeleteTopic(topic)
	tool := func(class string, rate *regexp.Regexp, arguments ...string) float64 {
		return numberIn(t, rate, runClient(t, "", slices.Concat([]string{"java"}, stockJVM, []string{
			"-Xmx512M", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Duser.language=en", "-cp", kafkaClassPath(t), "org.apache.kafka.tools." + class,
			"--bootstrap-server", c.bootstrap, "--topic", topic, "--num-records", strconv.Itoa(*benchRecords),
		}, arguments)...).exits(0).stdout)
	}
	producer := []string{"--record-size", "1024", "--throughput", "-1"}
	if *benchClient != "" {
		producer = append(append(producer, "--command-property"), strings.Fields(*benchClient)...)
	}
	before := c.usedSeconds(t)
	produced, fetched := tool("ProducerPerformance", producedRate, producer...), tool("ConsumerPerformance", fetchedRate)
	if stored := admin.HighWatermark(topic, 0); stored != int64(*benchRecords) {
		t.Fatalf("%s stored %d of %d records", c.bootstrap, stored, *benchRecords)
	}
	if round > 0 {
		c.produceMiBps, c.fetchMiBps = append(c.produceMiBps, produced), append(c.fetchMiBps, fetched)
		c.cpuSeconds = append(c.cpuSeconds, c.usedSeconds(t)-before)
	}
}

func (c *contestant) procFile(t *testing.T, name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", c.process.process.Process.Pid, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// usedSeconds is user plus system time.
func (c *contestant) usedSeconds(t *testing.T) float64 {
	const ticksPerSecond = 100
	stat := c.procFile(t, "stat")
	return (numberIn(t, regexp.MustCompile(`\)(?: \S+){11} (\d+)`), stat) + numberIn(t, regexp.MustCompile(`\)(?: \S+){12} (\d+)`), stat)) / ticksPerSecond
}

func (c *contestant) residentMiB(t *testing.T) []float64 {
	return []float64{numberIn(t, residentPeak, c.procFile(t, "status")) / 1024}
}

func numberIn(t *testing.T, pattern *regexp.Regexp, text string) float64 {
	t.Helper()
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in %s", pattern, text)
	}
	number, err := strconv.ParseFloat(match[1], 64)
	if err != nil {
		t.Fatal(err)
	}
	return number
}

func medianOf(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
