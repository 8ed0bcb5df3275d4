//go:build realkafka

package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

const (
	// crowdedLimit is a crowded topic's retention.bytes in records, and crowdedEnd is 97% of that.
	crowdedLimit, crowdedEnd = 32, 31
	// sparePartition has no records, so that a backfill starts its log.
	sparePartition = 1
)

// namesakeRule protects only the groups that are named as a guarded topic is.
const namesakeRule = `- topics: ["*-guarded"]
  hold: {groups: ["*-guarded"], max_time: 14d, max_partition_bytes: 64MiB}
`

// crowded is a guarded topic whose first partition is just short of retention.bytes,
// and its group of the same name, which has read nothing.
type crowded struct{ laggard }

func newCrowded(t *testing.T, broker *kafkatest.Broker, overrides settings) crowded {
	t.Helper()
	limit := settings{"retention.bytes": strconv.Itoa(crowdedLimit * recordBytes)}
	c := crowded{laggard{t, broker.Cluster.Client(t), uniqueName(t) + "-guarded", merged(tinySegments(broker), limit, overrides)}}
	c.admin.CreateTopics(kafkatest.Topic{Name: c.name, Partitions: 2, Configs: c.baseline})
	c.admin.Produce(c.name, 0, aged(crowdedEnd, 0)...)
	c.admin.Commit(c.name, c.name, 0, 0)
	return c
}

// overflow writes so much that the baseline would delete the first segments.
func (c crowded) overflow() (end int64) {
	return c.admin.Produce(c.name, 0, aged(3*segmentBytes/recordBytes, 0)...)
}

func (c crowded) wantWhole(partition int32) {
	c.t.Helper()
	if start := c.admin.StartOffset(c.name, partition); start != 0 {
		c.t.Fatalf("partition %d has lost %d records under %v", partition, start, c.admin.Overrides(c.name))
	}
}

// The subtests share one broker that deletes at once, and its enforcing daemon.
func TestHoldsDoNoHarm(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Start(t, kafkatest.Config{Properties: settings{"log.retention.hours": "48", "log.retention.bytes": "1048576"}}).Brokers[0]
	twoDays := settings{"retention.ms": millis(2 * day)}
	// The daemon never sees this one written to.
	quiet := newCrowded(t, broker, twoDays)
	d := startDaemon(t, broker, agentConfig{enforce: true, rules: namesakeRule})
	t.Run("a quiet topic near its size limit", func(t *testing.T) {
		t.Parallel()
		quietTopicIsHeldBeforeItsBatch(crowded{laggard{t, broker.Cluster.Client(t), quiet.name, quiet.baseline}}, broker, d.in(t))
	})
	run := func(name string, overrides settings, test func(crowded, *kafkatest.Broker, *daemon)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCrowded(t, broker, overrides)
			c.awaitHold(d.in(t), c.held())
			test(c, broker, d.in(t))
		})
	}
	run("a bystander", twoDays, bystanderIsWarnedAndDelaysTheRelease)
	run("the ceiling is set after a release", twoDays, operatorsValueStaysAfterRelease)
	run("the cluster's default rises", nil, holdRisesWithTheDefault)
	run("the way to undo it", twoDays, undoLineChecksTheReaders)
}

func quietTopicIsHeldBeforeItsBatch(c crowded, broker *kafkatest.Broker, d *daemon) {
	c.awaitHold(d, c.held())
	d.awaitReader(c.name, c.name, 0, report.StateHeld)
	end := c.overflow()
	awaitRetentionPasses(c.t, broker, "delete", 1)
	wantOffsets(c.t, readAsGroup(c.t, broker, c.name, c.name, end), 0, end)
	c.awaitRelease(d)
}

func bystanderIsWarnedAndDelaysTheRelease(c crowded, broker *kafkatest.Broker, d *daemon) {
	const audit = "audit"
	end := c.overflow()
	readAsGroup(c.t, broker, audit, c.name, 1)
	reader, _ := d.awaitReader(audit, c.name, 1, report.StateAtRisk)
	wantPhrases(c.t, reader.Reason, "no rule protects it")
	isWarning := func(incident report.Incident) bool {
		return incident.Kind == report.IncidentAtRisk && incident.Group == audit
	}
	d.await(func(report report.Report) error {
		return unless(slices.ContainsFunc(report.Incidents, isWarning), "no warning to %s among %+v", audit, report.Incidents)
	})

	c.admin.Commit(c.name, c.name, 0, end)
	d.awaitWaiting(c.name, "audit on partition 0 is not protected")
	d.afterCycles(cyclesForRelease)
	awaitRetentionPasses(c.t, broker, "delete", 1)
	wantOffsets(c.t, readAsGroup(c.t, broker, audit, c.name, end), 1, end)
	c.awaitRelease(d)
	awaitStartOffset(c.t, c.admin, c.name, 1)
}

func operatorsValueStaysAfterRelease(c crowded, broker *kafkatest.Broker, d *daemon) {
	c.admin.Commit(c.name, c.name, 0, crowdedEnd)
	c.awaitRelease(d)
	theirs := merged(c.baseline, settings{"retention.ms": ceilings["retention.ms"]})
	putBack(c.t, c.admin, c.name, theirs)
	d.afterCycles(cyclesForRelease)
	wantOverrides(c.t, c.admin, c.name, theirs)
	c.admin.Produce(c.name, sparePartition, aged(8, 5*day)...)
	awaitRetentionPasses(c.t, broker, "delete", 1)
	c.wantWhole(sparePartition)
	wantPhrases(c.t, d.awaitIncident(report.IncidentOutsideChange, c.name).Message, "retention.ms=14d", "It stays")
}

func holdRisesWithTheDefault(c crowded, broker *kafkatest.Broker, d *daemon) {
	setClusterDefault(c.t, c.admin, "log.retention.ms", millis(90*day))
	awaitOverrides(c.t, c.admin, c.name, merged(c.held(), settings{"retention.ms": millis(90 * day)}))
	end := c.admin.Produce(c.name, sparePartition, aged(8, 30*day)...)
	awaitRetentionPasses(c.t, broker, "delete", 1)
	c.wantWhole(sparePartition)

	c.admin.Commit(c.name, c.name, 0, crowdedEnd)
	c.admin.Commit(c.name, c.name, sparePartition, end)
	c.awaitRelease(d)
	c.wantWhole(sparePartition)
}

func setClusterDefault(t *testing.T, admin *kafkatest.Client, key, value string) {
	t.Helper()
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker,
		Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
	}}
	if err := kerr.ErrorForCode(admin.Request(request).(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode); err != nil {
		t.Fatal(err)
	}
}

func undoLineChecksTheReaders(c crowded, broker *kafkatest.Broker, d *daemon) {
	t, want := c.t, "retaind release "+c.name
	c.overflow()
	undo := d.awaitHistory("hold", c.name, 1)[0].Undo
	if undo != want {
		t.Fatalf("the history undoes the hold with %q, want %q", undo, want)
	}
	if _, page := d.get("/"); !strings.Contains(page, want) || strings.Contains(page, "--entity-name "+c.name) {
		t.Errorf("the page does not undo the hold with %q alone: %s", want, page)
	}
	arguments := strings.Fields(undo + " --apply")[1:]
	operate(t, broker.Cluster, arguments...).exits(2).says("--accept-loss")
	wantOverrides(t, c.admin, c.name, c.held())

	operate(t, broker.Cluster, append(arguments, "--accept-loss")...).exits(0)
	d.afterCycles(cyclesForRelease)
	wantOverrides(t, c.admin, c.name, c.baseline)
}
