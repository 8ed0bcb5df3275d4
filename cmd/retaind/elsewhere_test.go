package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

func startCluster(t *testing.T, id string) (address string) {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.ClusterID(id))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()[0]
}

func TestBootstrapLeavesOutAnotherClustersConfigAndState(t *testing.T) {
	own, other, dir := startCluster(t, "own"), startCluster(t, "other"), t.TempDir()
	stateDir := filepath.Join(dir, "state")
	writeFile(t, filepath.Join(stateDir, "journal.jsonl"), `{"version":1,"at":"2026-03-01T03:00:00Z","kind":"incident_opened","cluster_id":"own","topic":"orders"}`+"\n")
	config := writeFile(t, filepath.Join(dir, "retaind.yaml"), fmt.Sprintf("kafka: {bootstrap: [%q], cluster_id: own}\n", own))
	useDefaultConfig(t, config)
	history := func(address string) result {
		return retaindHere(t, "history", "--bootstrap", address, "--state-dir", stateDir)
	}
	wantWarning := func(r result, phrase string) {
		t.Helper()
		if !strings.Contains(r.stderr, phrase) {
			t.Errorf("no %q in %q", phrase, r.stderr)
		}
	}

	history(own).want(t, exitOK, "incident opened: orders")
	elsewhere := history(other)
	elsewhere.want(t, exitOK, "No events are on record")
	wantWarning(elsewhere, "is left out: it is of cluster own, and this is other")
	wantWarning(elsewhere, "is of another cluster")

	writeFile(t, config, "no such key: 1\n")
	broken := history(own)
	broken.want(t, exitOK, "incident opened: orders")
	wantWarning(broken, config+" is left out")
}
