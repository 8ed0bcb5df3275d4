//go:build realkafka

package e2e

import (
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

const (
	crampedDiskBytes     = 48 * mebibyte
	crampedBaselineBytes = 4 * mebibyte
	// A big record at each tick makes 2 MB/s.
	crampedTick = 32 * time.Millisecond
)

// crampedAgent has a ceiling far above what the disk can take.
var crampedAgent = agentConfig{
	enforce: true, interval: 500 * time.Millisecond, actBefore: 5 * time.Second, disk: "reserve: 12MiB, look_ahead: 10s",
	rules: `- {topics: ["*-guarded"], hold: {groups: ["*"], max_partition_bytes: 200GiB}}` + "\n",
}

// cramped is a guarded topic with a replica on a small disk, and its group, which reads nothing.
type cramped struct {
	t     *testing.T
	admin *kafkatest.Client
	// small is the broker that has the disk.
	small *kafkatest.Broker
	topic string
}

func onSmallDisk(t *testing.T, bytes int64) settings {
	t.Helper()
	return settings{"log.dirs": filepath.Join(mountTmpfs(t, bytes), "logs")}
}

func newCramped(t *testing.T, small *kafkatest.Broker, d *daemon) cramped {
	c := cramped{t, small.Cluster.Client(t), small, uniqueName(t) + "-guarded"}
	c.create(c.topic, crampedBaselineBytes)
	c.admin.Commit(c.topic, c.topic, 0, 0)
	d.fresh()
	return c
}

func (c cramped) create(topic string, retentionBytes int) {
	c.admin.CreateTopics(kafkatest.Topic{Name: topic, On: everyBroker(c.small.Cluster), Configs: settings{
		"retention.bytes": strconv.Itoa(retentionBytes), c.small.Cluster.SegmentBytesKey(): strconv.Itoa(8 * bigRecordBytes),
	}})
}

// pour writes at a pace that waits for no agent, and fails the test if the broker dies.
func (c cramped) pour(topic string, bytes int, tick time.Duration) {
	c.t.Helper()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for written := 0; written < bytes; written += bigRecordBytes {
		<-ticker.C
		_, err := c.admin.TryProduce(topic, 0, kafkatest.SizedRecord(bigRecordBytes, time.Time{}))
		if err != nil || !c.small.Running() {
			c.t.Fatalf("broker %d failed after %d MiB more, under %v: %v", c.small.ID, written/mebibyte, c.topic, err)
		}
	}
}

func (c cramped) retentionBytes() int {
	c.t.Helper()
	bytes, err := strconv.Atoi(c.admin.Overrides(c.topic)["retention.bytes"])
	if err != nil {
		c.t.Fatal(err)
	}
	return bytes
}

// pourUntilHeld leaves the reader with more than the baseline keeps.
func (c cramped) pourUntilHeld(d *daemon) {
	c.t.Helper()
	c.pour(c.topic, crampedBaselineBytes, crampedTick)
	d.awaitHistory("hold", c.topic, 1)
	c.pour(c.topic, crampedBaselineBytes, crampedTick)
	wantStartOffset(c.t, c.admin, c.topic, 0)
}

// Two brokers, of which only the first has an agent.
func drillLoneAgent(t *testing.T) {
	cluster := kafkatest.Start(t, kafkatest.Config{
		Brokers: 2, Properties: settings{"offsets.topic.replication.factor": "1"},
		BrokerProperties: map[int32]settings{2: onSmallDisk(t, crampedDiskBytes)},
	})
	d := startDaemon(t, cluster.Broker(1), crampedAgent)
	t.Run("the other broker coordinates the group and is down", func(t *testing.T) { holdIsTakenFromTheLastCommit(t, cluster, d.in(t)) })
	t.Run("the other broker has the only replica", func(t *testing.T) { unseenPartitionIsHeldAndReleased(t, cluster.Broker(2), d.in(t)) })
	t.Run("the other broker's disk is small", func(t *testing.T) {
		d := d.in(t)
		c := newCramped(t, cluster.Broker(2), d)
		c.pourUntilHeld(d)
		wantPhrases(t, asJSON(holdsIn(d.fresh(), c.topic)), "on broker 2")
		c.pour(c.topic, crampedDiskBytes*3/2, crampedTick)
		if all, inSync := c.admin.Replicas(c.topic); len(inSync) < len(all) {
			t.Errorf("only %v of %v are in sync", inSync, all)
		}
		d.awaitIncident(report.IncidentLoss, c.topic)
	})
}

func holdIsTakenFromTheLastCommit(t *testing.T, cluster *kafkatest.Cluster, d *daemon) {
	broker, admin := cluster.Broker(1), cluster.Client(t)
	group, guarded, bare := groupOn(t, admin, 2), uniqueName(t)+"-guarded", uniqueName(t)
	limits := merged(tinySegments(broker), settings{"retention.bytes": strconv.Itoa(crowdedLimit * recordBytes)})
	for _, topic := range []string{guarded, bare} {
		admin.CreateTopics(kafkatest.Topic{Name: topic, On: []int32{broker.ID}, Configs: limits})
		admin.Commit(group, topic, 0, 0)
	}
	d.awaitReader(group, guarded, 0, report.StateSafe)

	cluster.Broker(2).Stop(t)
	var end int64
	for end < 2*crowdedLimit {
		d.afterCycles(1)
		admin.Produce(bare, 0, aged(2, 0)...)
		end = admin.Produce(guarded, 0, aged(2, 0)...)
	}
	awaitStartOffset(t, admin, bare, crowdedLimit)
	cluster.Broker(2).Restart(t)
	wantOffsets(t, readAsGroup(t, broker, group, guarded, end), 0, end)
	awaitOverrides(t, admin, guarded, limits)
}

func startCramped(t *testing.T) (cramped, *daemon) {
	broker := kafkatest.Start(t, kafkatest.Config{Properties: onSmallDisk(t, crampedDiskBytes)}).Brokers[0]
	d := startDaemon(t, broker, crampedAgent)
	return newCramped(t, broker, d), d
}

func drillAgentDies(t *testing.T) {
	c, d := startCramped(t)
	c.pourUntilHeld(d)
	d.kill()
	c.pour(c.topic, crampedDiskBytes*3/2, crampedTick)
	if held := c.retentionBytes(); held <= crampedBaselineBytes {
		t.Errorf("retention.bytes is %d, so no hold outlasted the agent", held)
	}
}

// The agent freezes the topic for the operator's change. Then a neighbour needs the space that the hold has taken.
func drillOutsideChange(t *testing.T) {
	const neighbour = "neighbour"
	c, d := startCramped(t)
	c.pourUntilHeld(d)
	c.admin.SetConfigs(c.topic, settings{"retention.ms": millis(day)})
	d.awaitIncident(report.IncidentOutsideChange, c.topic)
	c.pour(c.topic, crampedDiskBytes, crampedTick)
	held := c.retentionBytes()

	c.create(neighbour, crampedDiskBytes*5/8)
	c.pour(neighbour, crampedDiskBytes, crampedTick)
	if now := c.retentionBytes(); now >= held {
		t.Errorf("retention.bytes went from %d to %d, want the hold to make room", held, now)
	}
	if got := c.admin.Overrides(c.topic)["retention.ms"]; got != millis(day) {
		t.Errorf("the operator's retention.ms became %q", got)
	}
}

// Space takes a minute and a half to return, and at the burst's pace the disk would be full sooner.
func drillBurst(t *testing.T) {
	const diskBytes, burstBytes, burstTick = 256 * mebibyte, 15 * mebibyte, 20 * time.Millisecond
	slow := settings{"log.retention.check.interval.ms": "30000", "log.segment.delete.delay.ms": "60000"}
	broker := kafkatest.Start(t, kafkatest.Config{Properties: merged(slow, onSmallDisk(t, diskBytes))}).Brokers[0]
	d := startDaemon(t, broker, agentConfig{enforce: true, interval: time.Second, actBefore: time.Hour, disk: "reserve: 15%", rules: guardRule})
	held := newCrowded(t, broker, settings{"retention.ms": millis(2 * day)})
	d.awaitHistory("hold", held.name, 1)
	end := held.admin.Produce(held.name, 0, aged(200-crowdedEnd, 0)...)
	d.fresh()

	other := cramped{t, held.admin, broker, "other"}
	other.create(other.topic, -1)
	other.pour(other.topic, burstBytes, burstTick)
	// It loses its first segment at the first check after the burst.
	_, twin := newTopic(t, broker, held.baseline)
	held.admin.Produce(twin, 0, aged(2*crowdedLimit, 0)...)
	awaitStartOffset(t, held.admin, twin, 1)
	d.fresh()

	if sheds := d.history("shed", held.name); len(sheds) > 0 {
		t.Errorf("the burst shed the hold: %s", asJSON(sheds))
	}
	wantOffsets(t, readAsGroup(t, broker, held.name, held.name, end), 0, end)
}
