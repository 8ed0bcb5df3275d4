//go:build realkafka

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

// Each drill has brokers of its own.
func TestDrills(t *testing.T) {
	t.Parallel()
	for name, drill := range map[string]func(*testing.T){
		"1 failover":        sidecars.drillFailover,
		"2 follower":        drillFollower,
		"3 small disk":      sidecars.drillSmallDisk,
		"4 backfill":        drillBackfill,
		"5 reverts":         drillReverts,
		"6 coordinator":     drillCoordinatorDown,
		"7 tiered":          drillTiered,
		"8 tiered metadata": drillTieredMetadata,
		"9 lone agent":      drillLoneAgent,
		"10 agent dies":     drillAgentDies,
		"11 outside change": drillOutsideChange,
		"12 burst":          drillBurst,
		"13 losses":         drillLosses,
		"14 tiered no disk": drillTieredWithNoDisk,

		"15 stall with no disk":          crew{noDisk}.drillStall,
		"16 failover with no disk":       crew{noDisk}.drillFailover,
		"17 small disk with no disk":     crew{noDisk}.drillSmallDisk,
		"18 stall with a mix":            crew{1, noDisk}.drillStall,
		"19 failover with a mix":         crew{1, noDisk}.drillFailover,
		"20 small disk with a mix":       crew{1, noDisk}.drillSmallDisk,
		"21 failover with no disk twice": crew{noDisk, otherNoDisk}.drillFailover,

		"22 tiered deadline": drillTieredDeadline,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			drill(t)
		})
	}
}

func (c crew) drillStall(t *testing.T) {
	f := c.start(t, kafkatest.Config{}, agentConfig{actBefore: 6 * time.Second, rules: guardRule})
	stallBothWays(t, f.Broker(1), f.watching(2))
}

// The partition's leader dies in the middle of a hold, and so does the writer unless it is the only agent.
func (c crew) drillFailover(t *testing.T) {
	const limit, perCycle = 64, 4
	f := c.start(t, kafkatest.Config{}, agentConfig{interval: time.Second, actBefore: 6 * time.Second, rules: guardRule})
	w := newTwins(t, f.Broker(2), f.watching(2), settings{"retention.bytes": strconv.Itoa(limit * recordBytes)})
	w.produce(2)
	w.consume(2)
	produceUpTo := func(end int64) {
		for w.end < end {
			f.cycles(1)
			w.produce(perCycle)
		}
	}
	produceUpTo(limit + 2*perCycle)
	w.daemon.awaitHistory("hold", w.guarded, 1)
	w.admin.AwaitLeader(w.guarded, 1)

	if writer := f.awaitAgreement(); len(c) > 1 {
		f.killAgents(writer)
		w.daemon = f.watching(2)
	}
	f.Broker(1).Kill(t)
	w.admin.AwaitLeader(w.guarded, 3)
	w.admin.AwaitLeader(w.unguarded, 3)
	survivor := f.awaitAgreement()
	produceUpTo(2 * limit)
	awaitStartOffset(t, w.admin, w.unguarded, limit)
	wantOverrides(t, w.admin, w.guarded, merged(w.baseline, ceilings))

	// The broker comes back, the agent does not.
	f.Broker(1).Restart(t)
	f.awaitInSync(w.guarded)
	awaitRetentionPasses(t, f.Broker(3), "delete", 1)
	start := w.admin.StartOffset(w.unguarded, 0)
	w.consume(w.end)
	w.wantRead(w.guarded, offsets(0, w.end))
	w.wantRead(w.unguarded, slices.Concat(offsets(0, 2), offsets(start, w.end)))

	awaitOverrides(t, w.admin, w.guarded, w.baseline)
	awaitStartOffset(t, w.admin, w.guarded, limit)
	f.wantNoLoss(w.guarded)
	if releases := w.daemon.awaitHistory("release", w.guarded, 1); len(releases) != 1 || f.ids[releases[0].Who] != survivor {
		t.Errorf("want one release, by agent %d: %s", survivor, asJSON(releases))
	}
	t.Logf("guarded, the group read %d of %d records; unguarded, %d", len(w.read[w.guarded]), w.end, len(w.read[w.unguarded]))
}

// Broker 3 rolls a segment between old and new records, where the others keep them in one.
func drillFollower(t *testing.T) {
	const old, timeLeft = 2, 25 * time.Second
	// The long interval keeps every report fresh: without one, the worst boundaries would be assumed.
	f := startFleet(t, kafkatest.Config{BrokerProperties: map[int32]settings{3: {"log.roll.hours": "1"}}},
		agentConfig{interval: 2 * time.Second, actBefore: time.Hour, rules: guardRule})
	limits := settings{"retention.ms": millis(2 * day)}
	w := newTwins(t, f.Broker(3), f.agents[2], limits)
	alike := newTwins(t, f.Broker(3), f.agents[2], merged(limits, settings{"segment.ms": millis(7 * day)}))
	for _, pair := range []*twins{alike, w} {
		pair.produceAt(old, time.Now().Add(timeLeft-2*day))
		pair.produce(1)
		pair.admin.Commit(pair.guarded, pair.guarded, 0, 0)
	}
	if leader, follower := segmentFiles(t, f.Broker(1), w.guarded, 0), segmentFiles(t, f.Broker(3), w.guarded, 0); len(leader) != 1 || len(follower) != 2 {
		t.Fatalf("the leader has the segments %v and the follower %v, want one and two", leader, follower)
	}

	if hold := w.daemon.awaitHistory("hold", w.guarded, 1)[0]; hold.Who != "broker-3" && !strings.HasPrefix(hold.Reason, "on broker 3,") {
		t.Errorf("the hold is not for the follower: %s", asJSON(hold))
	}
	kafkatest.Eventually(t, patience, func() error {
		if log := f.Broker(3).Log(t); !strings.Contains(log, "partition="+w.unguarded+"-0, dir="+f.Broker(3).LogDirs[0]+"] Incremented log start offset") {
			return fmt.Errorf("the follower has deleted nothing of %s", w.unguarded)
		}
		return nil
	})
	wantStartOffset(t, w.admin, w.unguarded, 0)
	wantOverrides(t, w.admin, alike.guarded, alike.baseline)

	f.Broker(1).Stop(t)
	w.admin.AwaitLeader(w.guarded, 3)
	w.admin.AwaitLeader(w.unguarded, 3)
	awaitRetentionPasses(t, f.Broker(3), "delete", 0)
	w.consume(w.end)
	w.wantRead(w.guarded, offsets(0, w.end))
	w.wantRead(w.unguarded, offsets(old, w.end))
}

// No rule covers the topic: the pin alone keeps it.
func drillBackfill(t *testing.T) {
	const records = 200
	f := startFleet(t, kafkatest.Config{}, agentConfig{actBefore: 3 * time.Second})
	w := newTwins(t, f.Broker(1), f.agents[2], settings{"retention.ms": millis(2 * day), "retention.bytes": strconv.Itoa(64 * recordBytes)})
	operate(t, f.Cluster, "pin", w.guarded, "--for", "35d", "--until-group", w.guarded).exits(0)
	w.produceAt(records, time.Now().Add(-30*day))
	awaitStartOffset(t, w.admin, w.unguarded, records)
	awaitRetentionPasses(t, f.Broker(1), "delete", 1)

	// Progress alone does not end the pin: the rest is still past the baseline.
	for _, end := range []int64{records / 2, records} {
		f.cycles(cyclesForRelease)
		wantStartOffset(t, w.admin, w.guarded, 0)
		w.read[w.guarded] = append(w.read[w.guarded], readAsGroup(t, w.broker, w.guarded, w.guarded, end)...)
	}
	w.wantRead(w.guarded, offsets(0, records))

	awaitOverrides(t, w.admin, w.guarded, w.baseline)
	awaitStartOffset(t, w.admin, w.guarded, records)
	w.daemon.awaitPins(w.guarded, 0)
	f.wantNoLoss(w.guarded)
	t.Logf("pinned, the group read %d of %d records; unpinned, none were left", len(w.read[w.guarded]), records)
}

// putBack sets overrides as a script would. SetConfigs would wait to see what an agent may undo first.
func putBack(t *testing.T, admin *kafkatest.Client, topic string, overrides settings) {
	t.Helper()
	request := kmsg.NewPtrAlterConfigsRequest()
	request.Resources = []kmsg.AlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}}
	for key, value := range overrides {
		request.Resources[0].Configs = append(request.Resources[0].Configs, kmsg.AlterConfigsRequestResourceConfig{Name: key, Value: &value})
	}
	if err := kerr.ErrorForCode(admin.Request(request).(*kmsg.AlterConfigsResponse).Resources[0].ErrorCode); err != nil {
		t.Fatal(err)
	}
}

// Three agents must not make it nine retakes.
func drillReverts(t *testing.T) {
	const rounds, cyclesApart = 7, 6
	f := startFleet(t, kafkatest.Config{}, agentConfig{actBefore: time.Hour, rules: guardRule})
	w := newTwins(t, f.Broker(1), f.agents[2], settings{"retention.ms": millis(2 * day)})
	held := merged(w.baseline, settings{"retention.ms": ceilings["retention.ms"]})
	w.produceAt(8, time.Now().Add(30*time.Minute-2*day))
	w.consume(1)
	for round := range rounds {
		if round <= 3 {
			awaitOverrides(t, w.admin, w.guarded, held)
		}
		f.cycles(cyclesApart)
		if round > 3 {
			wantOverrides(t, w.admin, w.guarded, w.baseline)
		}
		putBack(t, w.admin, w.guarded, w.baseline)
		f.cycles(1)
	}
	for _, d := range f.agents {
		wantPhrases(t, d.awaitIncident(report.IncidentReverted, w.guarded).Message, "after 3 retakes", "retaind has stopped", "retention.ms="+held["retention.ms"])
		holds := d.history("hold", w.guarded)
		if retakes := only(holds, func(hold report.Event) bool { return strings.HasPrefix(hold.Reason, "somebody reverted") }); len(retakes) != 3 {
			t.Errorf("want three retakes: %s", asJSON(holds))
		}
		if slices.ContainsFunc(holds, func(hold report.Event) bool { return strings.Contains(hold.Reason, "interrupted") }) {
			t.Errorf("the agents took each other's writes for interrupted ones: %s", asJSON(holds))
		}
	}
	w.daemon.awaitReader(w.guarded, w.guarded, 1, report.StateAtRisk)

	operate(t, f.Cluster, "thaw", w.guarded).exits(0)
	awaitOverrides(t, w.admin, w.guarded, held)
	w.consume(w.end)
	w.wantRead(w.guarded, offsets(0, w.end))
}
