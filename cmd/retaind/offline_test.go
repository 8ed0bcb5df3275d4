//go:build linux || darwin

package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/doctor"
	"github.com/retaind/retaind/disk/segment"
)

// agedLogDir has, for each directory name, a month-old segment and an empty active one.
func agedLogDir(t *testing.T, names ...string) (logDir string) {
	var builder segment.Builder
	builder.Start(segment.CodecNone, 1000)
	builder.Add(&segment.Record{TimestampMs: time.Now().AddDate(0, -1, 0).UnixMilli()})
	batch, err := builder.Finish()
	if err != nil {
		t.Fatal(err)
	}
	logDir = t.TempDir()
	for _, name := range names {
		writeFile(t, filepath.Join(logDir, name, "00000000000000000000.log"), string(batch))
		writeFile(t, filepath.Join(logDir, name, "00000000000000000001.log"), "")
	}
	return logDir
}

// serverFile names a listener that no command here has a login for, so that none connects.
func serverFile(t *testing.T, logDir, line string) string {
	return writeFile(t, filepath.Join(t.TempDir(), "server.properties"), "listeners=SSL://127.0.0.1:1\nlog.dirs="+logDir+"\n"+line)
}

func TestASettingThatACommandDoesNotUseDoesNotStopIt(t *testing.T) {
	for _, line := range []string{
		"listeners=PLAINTEXTSASL://127.0.0.1:1",
		"listeners=127.0.0.1:1",
		"listeners=INSIDE://127.0.0.1:1",
		"listener.security.protocol.map=SSL:TLS",
		"log.cleaner.backoff.ms=15s",
		"log.roll.jitter.hours=-1",
		"log.segment.bytes=1GiB",
		"log.retention.hours=168 # a week\nlog.retention.ms=604800000",
		"broker.id={{ id }}",
		"process.roles=Broker",
	} {
		logDir := agedLogDir(t, "orders-0")
		file := serverFile(t, logDir, line)
		retaind(t, "explain", "orders", "--offline", "--server-properties", file, "-o", "json").want(t, exitOK, `"deletable_now": true`)
		retaind(t, "rescue", logDir, "--free", "1", "--server-properties", file).want(t, exitOK, "already has")
		if got := retaind(t, "disk", "--offline", "--server-properties", file); got.status == exitFailed || !strings.Contains(got.stdout, "orders") {
			t.Errorf("%s: disk gave %+v", line, got)
		}
		var diagnosis doctor.Diagnosis
		got := retaind(t, "doctor", "--offline", "--server-properties", file, "-o", "json")
		if err := json.Unmarshal([]byte(got.stdout), &diagnosis); err != nil {
			t.Fatalf("%s: %v in %+v", line, err, got)
		}
		for _, check := range []string{"broker.foreign-directory", "retention.no-limit", "retention.back-dated"} {
			if !slices.Contains(diagnosis.Ran, check) {
				t.Errorf("%s: doctor skipped %s", line, check)
			}
		}
	}
}

func TestARefusedRetentionGivesNoVerdict(t *testing.T) {
	for _, line := range []string{"log.retention.hours=0", "log.retention.ms=7d"} {
		file := serverFile(t, agedLogDir(t, "orders-0"), line)
		retaind(t, "explain", "orders", "--offline", "--server-properties", file).want(t, exitFailed, "settings of orders are not known", "line 3")
		got := retaind(t, "disk", "--offline", "--server-properties", file, "-o", "json")
		if !strings.Contains(got.stdout, `"topic": "orders"`) || strings.Count(got.stdout, `"deletable_bytes": 0`) != 2 {
			t.Errorf("%s: disk gave %+v", line, got)
		}
	}
}

func TestABadListenerStopsWhatMustConnect(t *testing.T) {
	file := serverFile(t, agedLogDir(t, "orders-0"), "listeners=INSIDE://127.0.0.1:1")
	retaind(t, "status", "--no-daemon", "--server-properties", file).want(t, exitFailed, "listener INSIDE has no protocol", "--bootstrap")
}

func TestOfflineTakesACleanedTopicForCompacted(t *testing.T) {
	logDir := agedLogDir(t, "users-0")
	writeFile(t, filepath.Join(logDir, segment.CleanerOffsetFile), "0\n1\nusers 0 1\n")
	got := retaind(t, "explain", "users", "--offline", "--log-dir", logDir, "-o", "json")
	got.want(t, exitOK, "cleanup.policy=compact")
	if strings.Contains(got.stdout, `"deletable_now": true`) {
		t.Error(got.stdout)
	}
}

func TestDiskListsAFutureDirectoryByItsName(t *testing.T) {
	const future = "orders-0.0123456789abcdef0123456789abcdef-future"
	got := retaind(t, "disk", "--offline", "--log-dir", agedLogDir(t, future))
	if !strings.Contains(got.stdout, future) || strings.Contains(got.stdout, "orphan") {
		t.Error(got.stdout)
	}
}

func TestALongNameKeepsDisksColumns(t *testing.T) {
	long := strings.Repeat("long.", 30) + "name"
	got := retaind(t, "disk", "--offline", "--log-dir", agedLogDir(t, long+"-0", "orders-0"))
	_, table, _ := strings.Cut(got.stdout, "\n  TOPIC")
	table, _, _ = strings.Cut("  TOPIC"+table, "\n\n")
	header, _, _ := strings.Cut(table, "\n")
	column := strings.Index(header, "REPLICAS")
	aligned := slices.DeleteFunc(strings.Split(table, "\n"), func(line string) bool {
		return !strings.HasPrefix(fmt.Sprintf("%-*s", column, line)[column:], "1 ")
	})
	if len(aligned) != 2 || !strings.Contains(table, long) {
		t.Errorf("not both topics have their count under REPLICAS:\n%s", table)
	}
}
