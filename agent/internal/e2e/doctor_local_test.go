//go:build realkafka

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent/doctor"
	"github.com/retaind/retaind/agent/internal/kafkatest"
)

var updateKeys = flag.Bool("update-keys", false, "rewrite doctor's table of Kafka's keys in TestDoctorKnowsKafkasKeys")

func jarsOf(t *testing.T, version string) string {
	t.Helper()
	dir, err := kafkatest.Jars(version)
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func runJavaSource(t *testing.T, arguments ...string) string {
	t.Helper()
	kafkatest.AwaitTurn(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var log strings.Builder
	java := exec.CommandContext(ctx, "java", append([]string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}, arguments...)...)
	java.Stderr, java.SysProcAttr = &log, dieWithParent()
	output, err := java.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	return string(output)
}

func TestDoctorKnowsKafkasKeys(t *testing.T) {
	t.Parallel()
	const path = "../../doctor/local_keys.txt"
	want := runJavaSource(t, "testdata/ConfigKeys.java", jarsOf(t, kafkatest.Kafka2), jarsOf(t, kafkatest.Kafka3), jarsOf(t, kafkatest.Kafka4))
	if *updateKeys {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s is out of date (%v): run this test with -update-keys", path, err)
	}
}

func TestDoctorCallsCriticalJustWhatKafkaFailsOn(t *testing.T) {
	t.Parallel()
	broker, topic := sharedBroker(t, kafkatest.Kafka4), uniqueName(t)
	broker.Cluster.Client(t).CreateTopics(kafkatest.Topic{Name: topic})
	server, err := os.ReadFile(broker.PropertiesPath)
	if err != nil {
		t.Fatal(err)
	}
	client := "bootstrap.servers=" + broker.Address + "\n"
	starts := map[string]string{"server": string(server) + "\n", "producer": client, "consumer": client + "group.id=" + topic + "\n"}
	var lines, verdicts []string
	arguments := []string{"-cp", filepath.Join(jarsOf(t, kafkatest.Kafka4), "*"), "testdata/StartsWith.java", topic}
	for role, endings := range map[string][]string{
		"server": {
			"", "log.retention.hours=010 ", "log.retention.hours=+1\r", "Log.Retention.Hours=x", "delete.topic.enable=TRUE", `broker.rack="a" # b`,
			"log.cleaner.min.cleanable.ratio=5e-1d", "log.cleanup.policy=compact, delete", "log.retention.hours=7d", "log.retention.bytes=1e+09",
			"log.retention.bytes=2 GB", "log.segment.bytes=2147483648", "num.partitions=3 # three", `num.partitions="3"`, "num.partitions=3\u00a0",
			"num.partitions=${N}", "num.partitions=", "delete.topic.enable=yes", "log.cleanup.policy=Delete", "compression.type=LZ4",
			"log.message.timestamp.type=createtime", "ssl.client.auth=true", `broker.rack=C:\users`,
		},
		"producer": {"", "acks=-1", "buffer.memory=16384", "buffer.memory=16383", "acks=ALL", "compression.type=LZ4", "linger.ms=1s", "linger.ms=-1"},
		"consumer": {
			"", "auto.offset.reset=by_duration:PT1H", "session.timeout.ms=3001", "session.timeout.ms=3000",
			"auto.offset.reset=Earliest", "isolation.level=READ_COMMITTED", "max.poll.records=0",
		},
	} {
		for _, ending := range endings {
			path := filepath.Join(t.TempDir(), role+".properties")
			if err := os.WriteFile(path, []byte(starts[role]+ending+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			diagnosis := decode[doctor.Diagnosis](retaind(t, "doctor", "--offline", "--only", "file,client", "--"+role+"-properties", path, "-o", "json"))
			verdict := "works"
			if len(diagnosis.Findings) > 0 && diagnosis.Findings[0].Severity == doctor.Critical {
				verdict = diagnosis.Findings[0].Message
			}
			lines, verdicts, arguments = append(lines, fmt.Sprintf("%s with %q", role, ending)), append(verdicts, verdict), append(arguments, role, path)
		}
	}
	answers := strings.Split(runJavaSource(t, arguments...), "verdict: ")[1:]
	if len(answers) != len(lines) {
		t.Fatalf("%d answers for %d files", len(answers), len(lines))
	}
	for at, answer := range answers {
		if (answer == "works\n") != (verdicts[at] == "works") {
			t.Errorf("%s: doctor says: %s; Kafka: %s", lines[at], verdicts[at], answer)
		}
	}
}

func TestDoctorReadsTheBrokersProcessAndHost(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the host is checked only on Linux")
	}
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		diagnosis := decode[doctor.Diagnosis](retaind(t, "doctor", "--offline", "--only", "jvm,host,file", "--server-properties", broker.PropertiesPath, "-o", "json"))
		for _, check := range []string{"jvm.heap-size", "jvm.page-cache", "host.open-files", "host.filesystem", "host.map-count"} {
			if !slices.Contains(diagnosis.Ran, check) {
				t.Errorf("%s did not run: %+v", check, diagnosis.Skipped)
			}
		}
		at := slices.IndexFunc(diagnosis.Findings, func(finding doctor.Finding) bool { return finding.Check == "jvm.collector" })
		if at < 0 || diagnosis.Findings[at].Value != "-XX:+UseSerialGC" {
			t.Fatalf("no word of the test broker's collector: %+v", diagnosis.Findings)
		}
		// Other tests' brokers run beside this one.
		words := strings.Fields(diagnosis.Findings[at].Where)
		if commandLine, err := os.ReadFile("/proc/" + words[len(words)-1] + "/cmdline"); !strings.Contains(string(commandLine), broker.PropertiesPath) {
			t.Errorf("%s is %q, %v", diagnosis.Findings[at].Where, commandLine, err)
		}
		for _, finding := range diagnosis.Findings {
			if strings.HasPrefix(finding.Check, "file.") && finding.Check != "file.duplicate-key" {
				t.Errorf("in a file that the broker runs on: %+v", finding)
			}
		}
	})
}
