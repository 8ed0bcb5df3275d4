//go:build realkafka

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// ceilings are those of guardRule.
var ceilings = settings{"retention.ms": millis(14 * day), "retention.bytes": "67108864"}

// lazy brokers keep 48 h and 1 MiB but never get round to deleting. A reader
// then needs its hold for as long as the test likes.
var lazy = settings{
	"log.retention.hours": "48", "log.retention.bytes": "1048576",
	"log.initial.task.delay.ms": millis(day), "log.retention.check.interval.ms": millis(day),
}

func startLazyBroker(t *testing.T, properties settings) *kafkatest.Broker {
	t.Helper()
	return kafkatest.Start(t, kafkatest.Config{Properties: merged(lazy, properties)}).Brokers[0]
}

// laggard is a guarded topic of expired records, and its group of the same name.
type laggard struct {
	t        *testing.T
	admin    *kafkatest.Client
	name     string
	baseline settings
}

const laggardCommit, laggardEnd = 1, 6

// newLaggard puts the topic on that broker and on any others.
func newLaggard(t *testing.T, broker *kafkatest.Broker, overrides settings, others ...int32) laggard {
	t.Helper()
	l := laggard{t, broker.Cluster.Client(t), uniqueName(t) + "-guarded", merged(tinySegments(broker), overrides)}
	l.admin.CreateTopics(kafkatest.Topic{Name: l.name, On: append([]int32{broker.ID}, others...), Configs: l.baseline})
	l.admin.Produce(l.name, 0, aged(laggardEnd, 5*day)...)
	return l
}

func (l laggard) fallBehind() { l.admin.Commit(l.name, l.name, 0, laggardCommit) }
func (l laggard) catchUp()    { l.admin.Commit(l.name, l.name, 0, laggardEnd) }

func (l laggard) held() settings { return merged(l.baseline, ceilings) }

// awaitHold returns once the daemon has finished taking it.
func (l laggard) awaitHold(d *daemon, want settings) report.Hold {
	l.t.Helper()
	awaitOverrides(l.t, l.admin, l.name, want)
	return l.awaitSettled(d, 1)[0]
}

// awaitRelease checks that the topic is as it was, and stays so.
func (l laggard) awaitRelease(d *daemon) {
	l.t.Helper()
	awaitOverrides(l.t, l.admin, l.name, l.baseline)
	l.awaitSettled(d, 0)
	wantOverrides(l.t, l.admin, l.name, l.baseline)
}

func (l laggard) awaitSettled(d *daemon, holds int) []report.Hold {
	l.t.Helper()
	d.fresh()
	return holdsIn(d.await(func(report report.Report) error {
		planned := only(report.Plan.Actions, func(action model.Action) bool { return action.Topic == l.name })
		if got := holdsIn(report, l.name); len(got) != holds || len(planned) > 0 {
			return fmt.Errorf("holds %+v and plan %+v, want %d and nothing planned", got, planned, holds)
		}
		return nil
	}), l.name)
}

// The subtests share one enforcing daemon.
func TestHolds(t *testing.T) {
	t.Parallel()
	broker := startLazyBroker(t, nil)
	d := startDaemon(t, broker, agentConfig{enforce: true, rules: guardRule})
	run := func(name string, test func(*testing.T, *kafkatest.Broker, *daemon)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, broker, d.in(t))
		})
	}
	others := settings{"compression.type": "uncompressed", "max.message.bytes": "2000000", "cleanup.policy": "delete"}
	for name, limits := range map[string]struct{ before, raised settings }{
		"inherited":             {nil, ceilings},
		"overridden":            {settings{"retention.ms": millis(day), "retention.bytes": "500000"}, ceilings},
		"one of each":           {settings{"retention.bytes": "500000"}, ceilings},
		"override like default": {settings{"retention.ms": millis(2 * day), "retention.bytes": "1048576"}, ceilings},
		"size unlimited":        {settings{"retention.bytes": unlimited}, settings{"retention.ms": ceilings["retention.ms"]}},
		"size above ceiling":    {settings{"retention.bytes": "1073741824"}, settings{"retention.ms": ceilings["retention.ms"]}},
	} {
		run("release restores "+name, func(t *testing.T, broker *kafkatest.Broker, d *daemon) {
			l := newLaggard(t, broker, merged(others, limits.before))
			l.fallBehind()
			l.awaitHold(d, merged(l.baseline, limits.raised))
			d.awaitReader(l.name, l.name, laggardCommit, report.StateHeld)
			l.catchUp()
			l.awaitRelease(d)
		})
	}
	run("other setting changed meanwhile", otherSettingSurvivesRelease)
	run("group deleted", deletedGroupKeepsItsHold)
	run("outside change", outsideChangeWins)
	run("reverted", revertedHoldIsRetakenThreeTimes)
	run("topic re-created", recreatedTopicGetsNoOldBaseline)
}

func otherSettingSurvivesRelease(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	l := newLaggard(t, broker, settings{"max.message.bytes": "2000000"})
	l.fallBehind()
	l.awaitHold(d, l.held())
	changed := settings{"max.message.bytes": "3000000", "flush.messages": "1000"}
	l.admin.SetConfigs(l.name, changed)
	l.baseline = merged(l.baseline, changed)
	l.catchUp()
	l.awaitRelease(d)
}

func deleteGroup(t *testing.T, admin *kafkatest.Client, group string) {
	t.Helper()
	request := kmsg.NewPtrDeleteGroupsRequest()
	request.Groups = []string{group}
	if err := kerr.ErrorForCode(admin.Request(request).(*kmsg.DeleteGroupsResponse).Groups[0].ErrorCode); err != nil {
		t.Fatal(err)
	}
}

// cyclesForRelease outlast the default actBefore three times over.
const cyclesForRelease = 12

func deletedGroupKeepsItsHold(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	l := newLaggard(t, broker, nil)
	l.fallBehind()
	l.awaitHold(d, l.held())
	deleteGroup(t, l.admin, l.name)
	d.afterCycles(cyclesForRelease)
	reader, _ := d.awaitReader(l.name, l.name, laggardCommit, report.StateHeld)
	wantPhrases(t, reader.Reason, "Kafka no longer has this commit")
	wantOverrides(t, l.admin, l.name, l.held())
	l.putBack(d)
	l.catchUp()
	l.awaitRelease(d)
}

// putBack restores a commit that Kafka has forgotten, so that the next one is no skip.
func (l laggard) putBack(d *daemon) {
	l.fallBehind()
	d.fresh()
}

func outsideChangeWins(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	l := newLaggard(t, broker, nil)
	l.fallBehind()
	l.awaitHold(d, l.held())
	theirs := settings{"retention.ms": millis(3 * day)}
	l.admin.SetConfigs(l.name, theirs)
	wantPhrases(t, d.awaitIncident(report.IncidentOutsideChange, l.name).Message, "retention.ms=3d")
	d.awaitReader(l.name, l.name, laggardCommit, report.StateAtRisk)
	l.catchUp()
	d.afterCycles(cyclesForRelease)
	wantOverrides(t, l.admin, l.name, merged(l.held(), theirs))

	// Even the hold's own value, put back, does not end the freeze.
	l.admin.SetConfigs(l.name, ceilings)
	d.afterCycles(cyclesForRelease)
	wantOverrides(t, l.admin, l.name, l.held())

	l.admin.SetConfigs(l.name, theirs)
	l.fallBehind()
	operate(t, broker.Cluster, "thaw", l.name).exits(0)
	l.awaitHold(d, l.held())
	l.baseline = merged(l.baseline, theirs)
	l.catchUp()
	l.awaitRelease(d)
}

func revertedHoldIsRetakenThreeTimes(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	l := newLaggard(t, broker, nil)
	l.fallBehind()
	// Not DeleteConfigs, which waits to see what the daemon may undo first.
	revert := kmsg.NewPtrIncrementalAlterConfigsRequest()
	revert.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: l.name,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{
			{Name: "retention.ms", Op: kmsg.IncrementalAlterConfigOpDelete}, {Name: "retention.bytes", Op: kmsg.IncrementalAlterConfigOpDelete},
		},
	}}
	for taken := range 4 {
		d.eventually(func() error {
			if holds := d.history("hold", l.name); len(holds) != taken+1 {
				return fmt.Errorf("the hold was taken %d times, want %d", len(holds), taken+1)
			}
			return nil
		})
		l.awaitHold(d, l.held())
		if err := kerr.ErrorForCode(l.admin.Request(revert).(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode); err != nil {
			t.Fatal(err)
		}
		wantPhrases(t, d.awaitIncident(report.IncidentReverted, l.name).Message, "retention.ms="+ceilings["retention.ms"])
	}
	d.awaitReader(l.name, l.name, laggardCommit, report.StateAtRisk)
	d.fresh()
	wantPhrases(t, d.awaitIncident(report.IncidentReverted, l.name).Message, "retaind has stopped")
	wantOverrides(t, l.admin, l.name, l.baseline)
}

// The new topic has the hold's values as its own, so only its id tells it from the old.
func recreatedTopicGetsNoOldBaseline(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	l := newLaggard(t, broker, settings{"retention.ms": millis(time.Hour)})
	l.fallBehind()
	l.awaitHold(d, l.held())
	l.admin.DeleteTopic(l.name)
	l.admin.CreateTopics(kafkatest.Topic{Name: l.name, Configs: l.held()})
	status := d.afterCycles(cyclesForRelease)
	wantOverrides(t, l.admin, l.name, l.held())
	if len(holdsIn(status, l.name)) > 0 || slices.ContainsFunc(status.Readers, func(reader report.Reader) bool { return reader.Topic == l.name }) {
		t.Errorf("the new topic has the old one's hold or reader: %+v, %s", holdsIn(status, l.name), asJSON(readerIn(status, l.name, l.name, 0)))
	}
}
