package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/report"
)

// cluster is a standalone log with one empty topic, orders.
type cluster struct{ dataDir, bootstrap, id string }

func withCluster(t *testing.T, flags []string, use func(cluster)) {
	t.Helper()
	dataDir := filepath.Join(t.TempDir(), "data")
	whileStandalone(t, standaloneArgs(dataDir, flags...), func(bootstrap string) {
		admin, err := sarama.NewClusterAdmin([]string{bootstrap}, sarama.NewConfig())
		if err != nil {
			t.Fatal(err)
		}
		defer admin.Close()
		if err := admin.CreateTopic("orders", &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1}, false); err != nil {
			t.Fatal(err)
		}
		meta, err := properties.LoadMeta(dataDir)
		if err != nil {
			t.Fatal(err)
		}
		use(cluster{dataDir, bootstrap, meta.ClusterID})
	})
}

func (c cluster) control(t *testing.T, args ...string) result {
	t.Helper()
	return retaind(t, append(args, "--bootstrap", c.bootstrap, "--cluster-id", c.id)...)
}

func (c cluster) report(t *testing.T) (report report.Report) {
	t.Helper()
	config := writeFile(t, filepath.Join(t.TempDir(), "r.yaml"), "interval: 100ms\nstate_dir: state")
	got := retaind(t, "status", "--no-daemon", "-o", "json", "-c", config, "--log-dir", c.dataDir, "--bootstrap", c.bootstrap)
	if err := json.Unmarshal([]byte(got.stdout), &report); err != nil {
		t.Fatalf("%v: %s", err, got.stderr)
	}
	return report
}

func TestControlsNeedOnlyAnAddressAndAnID(t *testing.T) {
	withCluster(t, nil, func(c cluster) {
		retaind(t, "pin", "orders", "--for", "1d", "--bootstrap", c.bootstrap).want(t, exitFailed, "--cluster-id "+c.id)
		pinned := c.control(t, "pin", "orders", "--for", "35d", "--max-time", "60d", "--reason", "backfill")
		pinned.want(t, exitOK, "orders is pinned until", "retention.ms 7d (inherited) -> 60d")
		if !strings.Contains(pinned.stderr, "warning: no enforcing agent") {
			t.Errorf("standard error has %q", pinned.stderr)
		}
		c.control(t, "release", "--all").want(t, exitOK, "Nothing was changed", "ends the pin default", "again with --apply\n")
		if report := c.report(t); len(report.Pins) != 1 || len(report.Holds) != 1 || len(report.Freezes) != 0 {
			t.Errorf("a plan left %v, %v and %v", report.Pins, report.Holds, report.Freezes)
		}
		c.control(t, "unpin", "orders").want(t, exitOK, "The pin default on orders is ended")
		c.control(t, "release", "orders", "--apply", "-o", "json").want(t, exitOK, `"applied": true`)
		if report := c.report(t); len(report.Pins)+len(report.Holds) != 0 || len(report.Freezes) != 1 {
			t.Errorf("the release left %v, %v and %v", report.Pins, report.Holds, report.Freezes)
		}
		c.control(t, "thaw", "orders").want(t, exitOK, "Thawed: orders")
		c.control(t, "freeze", "--reason", "upgrade").want(t, exitOK, "Frozen: the whole cluster")
		retaind(t, "history", "--topic", "orders", "--bootstrap", c.bootstrap, "--state-dir", t.TempDir()).
			want(t, exitOK, "pin: orders, by ", "undo: retaind unpin orders\n", "undo: retaind pin orders --for 1d", "freeze: the whole cluster", "why: upgrade")

		c.control(t, "reclaim", "--log-dir", c.dataDir, "--to", "0%").want(t, exitUnhealthy, "short of 0%", "Nothing was changed")
	})
}

func TestControlsRefuseMistakesBeforeTheyConnect(t *testing.T) {
	nobody := cluster{bootstrap: listenOnLoopback(t).Addr().String(), id: "abc"}
	for _, test := range [][]string{
		{"name is empty", "freeze", ""},
		{"name is empty", "thaw", ""},
		{"name is empty", "release", "", "--apply"},
		{"name is empty", "unpin", ""},
		{"--name is empty", "unpin", "orders", "--name", ""},
		{"either one topic, or --all", "release", "--apply"},
		{"either one topic, or --all", "release", "orders", "--all"},
		{"no glob or list", "freeze", "orders-*"},
		{"name one topic", "pin", "--for", "1d"},
		{"give --for", "pin", "orders"},
		{`--for: duration "35" has no unit`, "pin", "orders", "--for", "35"},
		{"would keep nothing", "pin", "orders", "--for", "1d", "--max-partition-bytes", "0"},
		{"as in 0:4200", "pin", "orders", "--for", "1d", "--from", "latest"},
		{"give --to", "reclaim"},
		{"with the sign", "reclaim", "--to", "80"},
		{"below 100%", "reclaim", "--to", "100%"},
		{"give one --log-dir", "reclaim", "--to", "80%", "--log-dir", "a", "--log-dir", "b"},
		{"give --server-properties", "reclaim", "--to", "80%"},
	} {
		nobody.control(t, test[1:]...).want(t, exitFailed, test[0])
	}
	retaind(t, "freeze").want(t, exitFailed, "--bootstrap HOST:PORT")
}

func TestReclaimPicksAmongTheBrokersDirs(t *testing.T) {
	first, second, link := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(second, link); err != nil {
		t.Fatal(err)
	}
	both := writeFile(t, filepath.Join(t.TempDir(), "r.yaml"), "log_dirs: ["+first+", "+second+"]")
	rulesOnly := writeFile(t, filepath.Join(t.TempDir(), "r.yaml"), "rules: []")
	useDefaultConfig(t, both)
	for _, test := range []struct {
		file             string
		bootstrap, named []string
		picked, problem  string
		dirs             []string
	}{
		{file: both, named: []string{link}, picked: second, dirs: []string{first, second}},
		{named: []string{first + "/"}, picked: first, dirs: []string{first, second}},
		{bootstrap: []string{"never-dialled:1"}, named: []string{first}, picked: first, dirs: []string{first}},
		{file: rulesOnly, named: []string{first}, picked: first, dirs: []string{first}},
		{file: both, problem: "say which disk"},
		{file: both, named: []string{t.TempDir()}, problem: "not one of the broker's log dirs"},
	} {
		var options reclaimOptions
		options.source.File, options.source.Bootstrap, options.source.LogDirs = test.file, test.bootstrap, test.named
		config, err := options.load(newReclaimCommand())
		if !strings.Contains(errorText(err), test.problem) || options.request.LogDir != test.picked || err == nil && !slices.Equal(config.LogDirs, test.dirs) {
			t.Errorf("%+v picked %q: %v", test, options.request.LogDir, err)
		}
	}
}

func TestHangupReloadsAndKeepsTheFlags(t *testing.T) {
	const head = "interval: 100ms\n"
	config := writeFile(t, filepath.Join(t.TempDir(), "r.yaml"), head)
	withCluster(t, []string{"--config", config, "--enforce"}, func(c cluster) {
		writeFile(t, config, head+"rules: [{topics: orders, retention: {time: 30d}}]")
		self, err := os.FindProcess(os.Getpid())
		if err == nil {
			err = self.Signal(syscall.SIGHUP)
		}
		if err != nil {
			t.Fatal(err)
		}
		declared := func(topic report.TopicReport) bool {
			return topic.Topic == "orders" && topic.RetentionMs.Or(0) == (30*24*time.Hour).Milliseconds()
		}
		for deadline := time.Now().Add(30 * time.Second); !slices.ContainsFunc(c.report(t).Topics, declared); {
			if time.Now().After(deadline) {
				t.Fatal("the new rule was not enforced")
			}
		}
	})
}
