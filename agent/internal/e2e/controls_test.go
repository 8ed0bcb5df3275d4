//go:build realkafka

package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// awaitPinned waits for what a pin with no ceilings sets: no time limit, and the size that the host's disk can take.
func awaitPinned(t *testing.T, admin *kafkatest.Client, topic string) {
	t.Helper()
	kafkatest.Eventually(t, patience, func() error {
		got := admin.Overrides(topic)
		bytes, _ := strconv.ParseInt(got["retention.bytes"], 10, 64)
		return unless(got["retention.ms"] == unlimited && bytes > 64*mebibyte, "%s has the overrides %v, want a pin's", topic, got)
	})
}

// The subtests run in order: some of them freeze the whole cluster.
func TestControls(t *testing.T) {
	t.Parallel()
	broker := startLazyBroker(t, nil)
	admin, pinned := newTopic(t, broker, nil)
	admin.Produce(pinned, 0, aged(8, 5*day)...)
	outdated := startDaemon(t, broker, agentConfig{interval: 10 * time.Minute, actBefore: time.Hour})
	retaind(t, "pin", pinned, "--for", "1h", "--bootstrap", broker.Address).exits(2).says("--cluster-id " + broker.Cluster.ID)
	wantOverrides(t, admin, pinned, tinySegments(broker))
	operate(t, broker.Cluster, "pin", pinned, "--for", "1h").exits(0).says("no enforcing agent reports")
	awaitPinned(t, admin, pinned)
	outdated.ask("packaging", "warn-of-holds").exits(0).says(pinned + ": retention.ms")
	outdated.stop()
	if replicas, _ := admin.Replicas("_retaind"); len(replicas) != 1 {
		t.Errorf("the ledger of one broker is on %v", replicas)
	}

	_, forgotten := newTopic(t, broker, nil)
	t.Run("a pin where agents only observe", func(t *testing.T) { nobodyReleasesThePin(t, broker, forgotten) })
	t.Run("an agent that is late", func(t *testing.T) { lateAgentStillCounts(t, broker) })

	d := startDaemon(t, broker, agentConfig{enforce: true, rules: guardRule})
	awaitOverrides(t, admin, forgotten, tinySegments(broker))
	t.Run("a second pin moves the first", func(t *testing.T) {
		d := d.in(t)
		d.awaitReader("pin:default", pinned, 0, report.StateHeld)
		again := decode[control.Outcome](operate(t, broker.Cluster, "pin", pinned, "--for", "30d", "--from", "0:5", "-o", "json").exits(0))
		if len(again.Warnings) != 1 || !strings.Contains(again.Warnings[0], "has no room for") {
			t.Errorf("an agent runs, so want only the warning that the disk limits the pin: %q", again.Warnings)
		}
		d.awaitReader("pin:default", pinned, 5, report.StateHeld)
		d.awaitPins(pinned, 1)
		operate(t, broker.Cluster, "unpin", pinned).exits(0)
		awaitOverrides(t, broker.Cluster.Client(t), pinned, tinySegments(broker))
	})
	run := func(name string, test func(*testing.T, *kafkatest.Broker, *daemon)) {
		t.Run(name, func(t *testing.T) { test(t, broker, d.in(t)) })
	}
	run("a pin expires", pinExpires)
	run("a pin ends with its group", pinEndsWithItsGroup)
	run("a pin waits for the backfill", pinOutlastsOrdinaryCommits)
	run("freeze and thaw", freezeStopsEveryWrite)
	run("release", releaseByHand)
}

func nobodyReleasesThePin(t *testing.T, broker *kafkatest.Broker, topic string) {
	d := startDaemon(t, broker, agentConfig{})
	defer d.stop()
	operate(t, broker.Cluster, "pin", topic, "--for", "1h").exits(0)
	d.awaitWaiting(topic, "nobody will release it")
	pin := decode[control.Outcome](operate(t, broker.Cluster, "pin", topic, "--for", "6s", "-o", "json").exits(0)).Pin
	incident := d.awaitIncident(report.IncidentReleaseBlocked, topic)
	if incident.Since.Before(pin.Until) {
		t.Errorf("the pin lasts until %s, and the incident is %+v", pin.Until, incident)
	}
	wantPhrases(t, incident.Message, "retaind release "+topic)
	d.ask("status").says("nobody will release it")
	if undo := d.history("hold", topic)[0].Undo; !strings.HasPrefix(undo, "retaind unpin "+topic) {
		t.Errorf("the history undoes the pin with %q", undo)
	}
	awaitPinned(t, broker.Cluster.Client(t), topic)
}

// A command's own look, or a clock that is a little off, can take more than three short intervals.
func lateAgentStillCounts(t *testing.T, broker *kafkatest.Broker) {
	_, topic := newTopic(t, broker, nil)
	adapter, cluster := newAdapter(t, broker.Cluster)
	book := ledger.New(adapter, clock.System())
	if err := book.Sync(t.Context(), cluster.ID, ""); err != nil {
		t.Fatal(err)
	}
	for _, silence := range []time.Duration{5 * time.Second, 2 * time.Minute} {
		last := model.AgentReport{ID: model.AgentID(broker.ID), Interval: 250 * time.Millisecond, At: time.Now().Add(-silence)}
		if err := book.Announce(t.Context(), last); err != nil {
			t.Fatal(err)
		}
		for _, command := range [][]string{{"pin", topic, "--for", "1h"}, {"unpin", topic}} {
			said := operate(t, broker.Cluster, command...).exits(0)
			if warned := strings.Contains(said.stderr, "no enforcing agent reports"); warned != (silence > time.Minute) {
				t.Errorf("after a silence of %s: %s", silence, said)
			}
		}
	}
}

func pinExpires(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	admin, topic := newTopic(t, broker, nil)
	pin := decode[control.Outcome](operate(t, broker.Cluster, "pin", topic, "--for", "10s", "--max-time", "30d", "-o", "json").exits(0)).Pin
	if release := d.awaitHistory("release", topic, 1)[0]; release.At.Before(pin.Until) || len(release.Changes) != 2 {
		t.Errorf("the pin lasts until %s, and the release is %s", pin.Until.Format(time.RFC3339Nano), asJSON(release))
	}
	wantOverrides(t, admin, topic, tinySegments(broker))
	d.awaitPins(topic, 0)
}

// The group starts at the end, as one does that is about to be rewound.
func pinEndsWithItsGroup(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	admin, topic := newTopic(t, broker, nil)
	admin.Commit(topic, topic, 0, admin.Produce(topic, 0, aged(8, 5*day)...))
	operate(t, broker.Cluster, "pin", topic, "--for", "1h", "--until-group", topic).exits(0)
	d.afterCycles(cyclesForRelease)
	admin.Commit(topic, topic, 0, 0)
	d.afterCycles(cyclesForRelease)
	awaitPinned(t, admin, topic)
	wantOffsets(t, readAsGroup(t, broker, topic, topic, 8), 0, 8)
	awaitOverrides(t, admin, topic, tinySegments(broker))
	d.awaitPins(topic, 0)
}

// A live group commits all the time, also before the backfill that the pin is for.
func pinOutlastsOrdinaryCommits(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	admin, topic := newTopic(t, broker, nil)
	admin.Produce(topic, 0, aged(8, 5*day)...)
	admin.Commit(topic, topic, 0, admin.Produce(topic, 0, aged(1, 0)...))
	operate(t, broker.Cluster, "pin", topic, "--for", "1h", "--until-group", topic).exits(0)
	end := admin.Produce(topic, 0, aged(1, 0)...)
	admin.Commit(topic, topic, 0, end)
	d.afterCycles(cyclesForRelease)
	awaitPinned(t, admin, topic)

	admin.Commit(topic, topic, 0, 0)
	d.awaitReader(topic, topic, 0, report.StateHeld)
	admin.Commit(topic, topic, 0, end)
	awaitOverrides(t, admin, topic, tinySegments(broker))
	d.awaitPins(topic, 0)
}

func freezeStopsEveryWrite(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	held, late := newLaggard(t, broker, nil), newLaggard(t, broker, nil)
	held.fallBehind()
	held.awaitHold(d, held.held())
	operate(t, broker.Cluster, "freeze").exits(0)
	held.catchUp()
	late.fallBehind()
	d.awaitReader(late.name, late.name, laggardCommit, report.StateAtRisk)
	d.afterCycles(cyclesForRelease)
	d.awaitWaiting(held.name, "frozen by")
	wantOverrides(t, held.admin, held.name, held.held())
	wantOverrides(t, late.admin, late.name, late.baseline)

	operate(t, broker.Cluster, "thaw").exits(0)
	late.awaitHold(d, late.held())
	held.awaitRelease(d)
	late.catchUp()
	late.awaitRelease(d)
}

func releaseByHand(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	l := newLaggard(t, broker, nil)
	l.fallBehind()
	l.awaitHold(d, l.held())
	operate(t, broker.Cluster, "release", l.name, "--apply").exits(2).says("--accept-loss")
	operate(t, broker.Cluster, "release", l.name, "--accept-loss").exits(0)
	if freezes := d.fresh().Freezes; len(freezes) > 0 {
		t.Errorf("a refusal or a plan has frozen %s", asJSON(freezes))
	}
	wantOverrides(t, l.admin, l.name, l.held())

	// The reader is still behind, so only the topic's own freeze keeps the hold off.
	operate(t, broker.Cluster, "freeze").exits(0)
	operate(t, broker.Cluster, "release", l.name, "--accept-loss", "--apply").exits(0)
	wantOverrides(t, l.admin, l.name, l.baseline)
	operate(t, broker.Cluster, "thaw").exits(0).says(l.name + " stays frozen")
	d.afterCycles(cyclesForRelease)
	wantOverrides(t, l.admin, l.name, l.baseline)
	operate(t, broker.Cluster, "thaw", l.name).exits(0)
	l.awaitHold(d, l.held())

	// The way to uninstall.
	d.stop()
	l.catchUp()
	operate(t, broker.Cluster, "pin", l.name, "--for", "1h", "--from", "0:6").exits(0)
	operate(t, broker.Cluster, "release", "--all", "--apply").exits(0)
	wantOverrides(t, l.admin, l.name, l.baseline)
	operate(t, broker.Cluster, "unpin", l.name).exits(0).says("no such pin")
}
