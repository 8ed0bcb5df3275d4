//go:build realkafka

package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

// The drills do this on three brokers, and by time too.
func TestAgentWithNoDiskGuardsAStallAndTellsOfIt(t *testing.T) {
	t.Parallel()
	const limit, commit = 64, 2
	broker := kafkatest.Start(t, kafkatest.Config{}).Brokers[0]
	d := startDaemon(t, broker, agentConfig{noDisk: true, enforce: true, actBefore: 3 * time.Second, rules: guardRule})
	w := newTwins(t, broker, d, settings{"retention.bytes": strconv.Itoa(limit * recordBytes)})
	w.produce(commit)
	w.consume(commit)
	for w.end < limit*3/2 {
		d.afterCycles(1)
		w.produce(2)
	}
	w.verify(commit, w.end-limit, "retention.bytes=64KiB")
	if reader := readerIn(d.fresh(), w.guarded, w.guarded, 0); reader.Exact {
		t.Errorf("no segment was seen, but the reader is %s", asJSON(reader))
	}

	d.stop()
	night := d.events()
	wantInOrder(t, night, w.guarded, "hold", "release")
	wantInOrder(t, night, w.unguarded, "incident_opened at_risk", "incident_opened loss")
	wantInOrder(t, night, w.unguarded, "incident_opened at_risk", "loss")
	wantInOrder(t, night, w.unguarded, "incident_opened at_risk", "incident_closed at_risk")
	retaind(t, "history", "--config", d.configPath).exits(0).says(w.guarded, w.unguarded, "cluster-")
}

// wantInOrder takes kinds of events, those of an incident with its own kind after them.
func wantInOrder(t *testing.T, events []report.Event, topic string, kinds ...string) {
	t.Helper()
	var story []string
	for _, event := range events {
		if event.Topic == topic {
			story = append(story, strings.TrimSpace(event.Kind+" "+string(event.Incident)))
		}
	}
	rest := story
	for _, kind := range kinds {
		index := slices.Index(rest, kind)
		if index < 0 {
			t.Errorf("the history of %s goes %q, want %q in it", topic, story, kinds)
			return
		}
		rest = rest[index+1:]
	}
}

// The daemon is the sidecar of another broker.
func unseenPartitionIsHeldAndReleased(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	const limit = 64
	admin, topic := broker.Cluster.Client(t), uniqueName(t)+"-guarded"
	baseline := merged(tinySegments(broker), settings{"retention.bytes": strconv.Itoa(limit * recordBytes)})
	admin.CreateTopics(kafkatest.Topic{Name: topic, On: []int32{broker.ID}, Configs: baseline})
	admin.Commit(topic, topic, 0, 0)
	var end int64
	for end < 2*limit {
		d.afterCycles(1)
		end = admin.Produce(topic, 0, aged(4, 0)...)
	}
	awaitRetentionPasses(t, broker, "delete", 1)
	wantOffsets(t, readAsGroup(t, broker, topic, topic, end), 0, end)
	awaitOverrides(t, admin, topic, baseline)
	awaitStartOffset(t, admin, topic, limit)
}
