//go:build realkafka

package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

func TestObservingChangesNothing(t *testing.T) {
	t.Parallel()
	// Left to itself, a broker rewrites its checkpoints every few seconds.
	broker := startLazyBroker(t, settings{
		"replica.high.watermark.checkpoint.interval.ms": millis(day),
		"log.flush.offset.checkpoint.interval.ms":       millis(day),
		"log.flush.start.offset.checkpoint.interval.ms": millis(day),
		"log.index.size.max.bytes":                      "4096",
		"auto.create.topics.enable":                     "true",
	})
	l := newLaggard(t, broker, nil)
	l.fallBehind()
	// The broker writes some files of a new partition in the background.
	var before map[string]string
	kafkatest.Eventually(t, patience, func() error {
		earlier := before
		time.Sleep(time.Second)
		if before = merged(clusterState(t, l.admin, l.name), logDirState(t, broker)); !maps.Equal(earlier, before) {
			return errors.New("the broker is not quiet")
		}
		return nil
	})

	config := agentConfig{rules: guardRule + "- {topics: [absent], hold: {groups: [nobody], max_time: 14d}}\n"}
	d := startDaemon(t, broker, config)
	d.awaitReader(l.name, l.name, laggardCommit, report.StateAtRisk)
	if actions := d.afterCycles(cyclesForRelease).Plan.Actions; len(actions) != 1 || actions[0].Kind != model.ActionHold {
		t.Fatalf("plan %+v, want the hold that enforce mode would take", actions)
	}
	d.ask("status").exits(1)
	d.stop()

	// Commands only look, whatever the mode.
	config.enforce = true
	path := config.write(t, broker)
	alone := func(arguments ...string) outcome {
		return retaind(t, append(arguments, "--config", path, "--no-daemon")...)
	}
	alone("status").exits(1).says(l.name)
	alone("plan").exits(0).says(l.name, "14d")
	alone("disk").exits(0).says(l.name)
	alone("disk", "--offline").exits(0)
	alone("explain", l.name, "--set", "retention.ms=1").exits(0)
	alone("explain", l.name, "--offline").exits(0)
	alone("explain", "absent").exits(2).says("no such topic")
	retaind(t, "check-config", path).exits(0)

	after := merged(clusterState(t, l.admin, l.name), logDirState(t, broker))
	for name := range merged(before, after) {
		if before[name] != after[name] {
			t.Errorf("%s was %q, and is %q", name, before[name], after[name])
		}
	}
}

// clusterState describes every topic and group, and the groups' commits in one topic.
func clusterState(t *testing.T, admin *kafkatest.Client, topic string) map[string]string {
	t.Helper()
	state := map[string]string{}
	for _, name := range admin.Topics() {
		state["topic "+name] = fmt.Sprint(admin.Overrides(name), admin.StartOffset(name, 0), admin.HighWatermark(name, 0))
	}
	kafkatest.Eventually(t, patience, func() error {
		listed := admin.Request(kmsg.NewPtrListGroupsRequest()).(*kmsg.ListGroupsResponse)
		if listed.ErrorCode != 0 || len(listed.Groups) == 0 {
			return fmt.Errorf("groups %+v", listed)
		}
		for _, group := range listed.Groups {
			state["group "+group.Group] = fmt.Sprint(group.GroupState, admin.Committed(group.Group, topic, 0))
		}
		return nil
	})
	return state
}

// logDirState has each entry's mode and time, and each file's hash.
func logDirState(t *testing.T, broker *kafkatest.Broker) map[string]string {
	t.Helper()
	state := map[string]string{}
	err := filepath.WalkDir(broker.LogDirs[0], func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		var content []byte
		if !entry.IsDir() {
			content, err = os.ReadFile(path)
		}
		state[path] = fmt.Sprintf("%s %s %x", info.Mode(), info.ModTime(), sha256.Sum256(content))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return state
}
