package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func standaloneArgs(dataDir string, more ...string) []string {
	return append([]string{"standalone", "--data-dir", dataDir, "--kafka-listen", "127.0.0.1:0", "--listen", "127.0.0.1:0", "--log-format", "json"}, more...)
}

// whileStandalone runs the command for as long as use does, and expects a clean stop.
func whileStandalone(t *testing.T, args []string, use func(bootstrap string)) {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	logs, stderr := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- execute(ctx, args, io.Discard, stderr)
		stderr.Close()
	}()
	var entry struct{ Msg, Address string }
	var bootstrap string
	for lines := bufio.NewScanner(logs); entry.Msg != "listening"; {
		if !lines.Scan() || json.Unmarshal(lines.Bytes(), &entry) != nil {
			t.Fatalf("the log has %q before any address", lines.Text())
		}
		if entry.Msg == "serving Kafka clients" {
			bootstrap = entry.Address
		}
	}
	logs.Close()
	use(bootstrap)
	stop()
	if got := <-status; got != exitOK {
		t.Errorf("exit status %d", got)
	}
}

func TestStandaloneNeedsOnlyADirectory(t *testing.T) {
	dataDir := filepath.Join(t.TempDir(), "data")
	whileStandalone(t, standaloneArgs(dataDir+"/"), func(bootstrap string) {
		retaind(t, "plan", "--log-dir", dataDir, "--bootstrap", bootstrap, "--no-daemon").want(t, exitOK, "broker 1")
		retaind(t, standaloneArgs(dataDir)...).want(t, exitFailed, dataDir)
	})
	retaind(t, "history", "--log-dir", dataDir, "--state-dir", dataDir+".state").want(t, exitOK)
}

func TestStandaloneTakesItsPlacesFromTheConfig(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "server.properties"), "log.retention.hours=5\nnode.id=7\n")
	config := writeFile(t, filepath.Join(dir, "retaind.yaml"), "state_dir: elsewhere\nserver_properties: server.properties\n")
	dataDir := filepath.Join(dir, "data")
	whileStandalone(t, standaloneArgs(dataDir, "--config", config), func(bootstrap string) {
		retaind(t, "explain", "__consumer_offsets", "--log-dir", dataDir, "--bootstrap", bootstrap, "--no-daemon", "-o", "json").want(t, exitOK, "retention.ms=5h")
	})
	if _, err := os.Stat(filepath.Join(dir, "elsewhere")); err != nil {
		t.Error(err)
	}
}

func TestStandaloneChecksItsFilesBeforeItMakesTheDirectory(t *testing.T) {
	dir := t.TempDir()
	dataDir := filepath.Join(dir, "data")
	retaind(t, "standalone", "--kafka-listen", "127.0.0.1:0", "--listen", "127.0.0.1:0").want(t, exitFailed, "--data-dir")
	retaind(t, standaloneArgs(dataDir, "--config", writeFile(t, filepath.Join(dir, "a.yaml"), "intervall: 1s\n"))...).want(t, exitFailed, "intervall")
	retaind(t, standaloneArgs(dataDir, "--server-properties", writeFile(t, filepath.Join(dir, "p"), "num.partitions=0\n"))...).want(t, exitFailed, "num.partitions")
	retaind(t, standaloneArgs(dataDir, "--state-dir", filepath.Join(dataDir, "state"))...).want(t, exitFailed, "outside")
	if _, err := os.Stat(dataDir); err == nil {
		t.Error("the data directory was made")
	}
}

func TestStandaloneEnforcesWithoutAClusterID(t *testing.T) {
	dir := t.TempDir()
	dataDir, config := filepath.Join(dir, "data"), filepath.Join(dir, "retaind.yaml")
	whileStandalone(t, standaloneArgs(dataDir, "--config", writeFile(t, config, "mode: enforce\n")), func(string) {})
	writeFile(t, config, "mode: enforce\nkafka: {cluster_id: another}\n")
	retaind(t, standaloneArgs(dataDir, "--config", config)...).want(t, exitFailed, "retaind.yaml:2", "another is not this log's id")
}
