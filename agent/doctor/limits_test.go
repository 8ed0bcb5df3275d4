package doctor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
)

// diagnoseFile runs every check on a server.properties alone, and returns all but advice.
func diagnoseFile(t *testing.T, lines ...string) []Finding {
	t.Helper()
	path := filepath.Join(t.TempDir(), "server.properties")
	sound := []string{"log.dirs=/data/kafka", "listeners=SSL://127.0.0.1:9093", "default.replication.factor=3", "min.insync.replicas=2"}
	if err := os.WriteFile(path, []byte(strings.Join(append(lines, sound...), "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	facts, err := ReadServer(&config.Config{ServerProperties: path})
	if err == nil {
		err = facts.addLocal(t.Context(), "", "")
	}
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(Run(Checks(), facts).Findings, func(finding Finding) bool { return finding.Severity == Info })
}

func TestAFileWithBothLimitsGetsAWarning(t *testing.T) {
	findings := diagnoseFile(t, "log.retention.hours=168", "log.retention.bytes=2147483648")
	if len(findings) != 1 {
		t.Fatalf("got %+v", findings)
	}
	// 2 GiB in 7 days are 3,551 bytes a second.
	for _, want := range []string{"whichever comes first", "2GiB for each partition", "more than 3.5KiB/s"} {
		if !strings.Contains(findings[0].Message, want) {
			t.Errorf("no %q in %q", want, findings[0].Message)
		}
	}
}

func TestADeliberateCapIsAdvice(t *testing.T) {
	capped, uncapped := busy(tenHours, 2*time.Hour, 10*mib), busy("", 2*time.Hour, 10*mib)
	size, hours := "log."+strings.TrimSpace(tenHours), "log.retention.hours=168"
	for name, test := range map[string]struct {
		world world
		want  Severity
	}{
		"on the topic":                      {world{topics: []testTopic{capped}}, Info},
		"on the topic, in a stock file":     {world{topics: []testTopic{capped}, file: []string{hours}}, Info},
		"on the broker":                     {world{topics: []testTopic{uncapped}, file: []string{size}}, Info},
		"both on the broker":                {world{topics: []testTopic{uncapped}, file: []string{size, hours}}, Critical},
		"a topic's time under a file's cap": {world{topics: []testTopic{busy(threeDays, 2*time.Hour, 10*mib)}, file: []string{size}}, Critical},
	} {
		if findings := eachTopic(sizeBitesFirst)(test.world.facts(t)); len(findings) != 1 || findings[0].Severity != test.want {
			t.Errorf("%s: want %s, got %+v", name, test.want, findings)
		}
	}
}

func TestOneBadValueGivesOneFinding(t *testing.T) {
	for _, line := range []string{
		"log.retention.hours=7d", "log.retention.hours=0", "log.retention.bytes=1e+09", "log.retention.hours=1 # an hour",
		`log.retention.hours="1"`, `num.partitions="${N}"`, "node.id={{ id }}", "log.retention.hours=1\u00a0", `log.retention.hours=7\d`,
		"log.segment.bytes=1", "num.io.threads=0", "num.partitions=0", "offsets.retention.minutes=-1", "log.roll.hours=0",
		"log.roll.ms=0", "log.cleanup.policy=Delete", "process.roles=Broker", `broker.rack=C:\users`,
	} {
		if findings := diagnoseFile(t, line); len(findings) != 1 || findings[0].Severity != Critical {
			t.Errorf("%s: got %+v", line, findings)
		}
	}
}

func TestAValueThatOnlyNewerBrokersRefuseIsAWarning(t *testing.T) {
	const small = "log.segment.bytes=1000000"
	if got := diagnoseFile(t, small); len(got) != 1 || got[0].Severity != Warning || !strings.Contains(got[0].Message, "1048576") {
		t.Errorf("got %+v", got)
	}
	if got := diagnoseFile(t, small, "zookeeper.connect=zk:2181"); len(got) != 0 {
		t.Errorf("under ZooKeeper: got %+v", got)
	}
}
