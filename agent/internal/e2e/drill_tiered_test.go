//go:build realkafka

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

// On any other topic this rule would also reclaim and declare.
const everythingRule = `- topics: ["*-guarded"]
  hold: {groups: ["*"], max_time: 14d, max_partition_bytes: 64MiB}
  reclaim: {min_age: 1s, delete_unread: true}
  retention: {time: 3d}
`

var (
	tieredTopic = settings{"remote.storage.enable": "true", "retention.ms": millis(2 * day)}
	// No disk has room, so a hold that took any would be cut or shed.
	tieredAgent = agentConfig{enforce: true, interval: time.Second, actBefore: 12 * time.Second, disk: alwaysPressed, rules: everythingRule}
)

func drillTiered(t *testing.T) {
	f := startFleet(t, kafkatest.Config{Tiered: true}, tieredAgent)
	guardTiered(t, f.Cluster, f.agents[2])
}

func drillTieredWithNoDisk(t *testing.T) {
	cluster := kafkatest.Start(t, kafkatest.Config{Tiered: true})
	cluster.Client(t).Coordinator("any")
	text := fmt.Sprintf(`kafka: {bootstrap: [%q], cluster_id: %q}
mode: enforce
interval: %s
act_before: %s
state_dir: %q
listen: 127.0.0.1:0
disk: {%s}
rules:
%s`,
		cluster.Brokers[0].Address, cluster.ID, tieredAgent.interval, tieredAgent.actBefore, t.TempDir(), tieredAgent.disk, tieredAgent.rules)
	path := filepath.Join(t.TempDir(), "retaind.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	guardTiered(t, cluster, launchDaemon(t, path))
}

func guardTiered(t *testing.T, cluster *kafkatest.Cluster, d *daemon) {
	for name, run := range map[string]func(*testing.T, *kafkatest.Broker, *daemon){
		"size": stallPastTieredSize, "time": stallPastTieredTime, "healthy": lagIntoRemoteStorage, "pins": pinTiered,
	} {
		// They run one after the other, as the drills themselves take up the parallel slots.
		t.Run(name, func(t *testing.T) { run(t, cluster.Broker(1), d.in(t)) })
	}
	for _, event := range d.events() {
		if slices.Contains([]string{"reclaim", "tighten", "shed", "declare"}, event.Kind) && strings.HasSuffix(event.Topic, "-guarded") {
			t.Errorf("a tiered topic was more than held: %s", asJSON(event))
		}
	}
}

// produceInCycles slows down with the agent.
func (w *twins) produceInCycles(end int64, perCycle int) {
	for w.end < end {
		w.daemon.afterCycles(1)
		w.produce(perCycle)
	}
}

// awaitLocalBytes waits until no replica has more than some bytes on its disk, and returns the most that one has.
func awaitLocalBytes(t *testing.T, cluster *kafkatest.Cluster, topic string, mostBytes int64) (bytes int64) {
	t.Helper()
	kafkatest.Eventually(t, patience, func() error {
		bytes = 0
		for _, broker := range cluster.Brokers {
			paths, _ := filepath.Glob(filepath.Join(partitionDir(broker, topic, 0), "*.log"))
			onBroker := int64(0)
			for _, path := range paths {
				if info, err := os.Stat(path); err == nil {
					onBroker += info.Size()
				}
			}
			bytes = max(bytes, onBroker)
		}
		return unless(bytes <= mostBytes, "a disk has %d bytes of %s, want at most %d", bytes, topic, mostBytes)
	})
	return bytes
}

// finishStall has the guarded group read what the other has lost.
func (w *twins) finishStall(commit int64) {
	w.t.Helper()
	if reader, _ := w.daemon.awaitReader(w.guarded, w.guarded, commit, report.StateHeld); reader.Exact {
		w.t.Errorf("the reader is not in remote storage: %s", asJSON(reader))
	}
	wantStartOffset(w.t, w.admin, w.guarded, 0)
	lostUpTo := w.admin.StartOffset(w.unguarded, 0)
	wantOffsets(w.t, readAsGroup(w.t, w.broker, w.guarded, w.guarded, w.end), commit, w.end)
	awaitOverrides(w.t, w.admin, w.guarded, w.baseline)
	awaitStartOffset(w.t, w.admin, w.guarded, lostUpTo)
	if losses := lossesIn(w.daemon.afterCycles(2), w.guarded); len(losses) > 0 {
		w.t.Errorf("losses: %s", asJSON(losses))
	}
	w.t.Logf("guarded, the group read all %d records; unguarded, %d were gone", w.end-commit, lostUpTo-commit)
}

// The local limits follow the totals here, so the disks would fill with the hold.
func stallPastTieredSize(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	const limit, commit = 64, 2
	limitBytes := strconv.Itoa(limit * recordBytes)
	w := newTwins(t, broker, d, merged(tieredTopic, settings{"retention.bytes": limitBytes}))
	w.produce(commit)
	w.consume(commit)
	w.produceInCycles(limit, 4)
	awaitOverrides(t, w.admin, w.guarded, merged(w.baseline, ceilings, settings{"local.retention.ms": millis(2 * day), "local.retention.bytes": limitBytes}))
	w.produceInCycles(3*limit, 16)
	awaitStartOffset(t, w.admin, w.unguarded, 2*limit)
	twinBytes := awaitLocalBytes(t, broker.Cluster, w.unguarded, limit*recordBytes+segmentBytes-1)
	t.Logf("a disk has %d bytes under the hold, and %d without", awaitLocalBytes(t, broker.Cluster, w.guarded, twinBytes), twinBytes)
	w.finishStall(commit)
}

// The records are in remote storage before the hold is due, so only a look-up by time shows that it is.
func stallPastTieredTime(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	const records, commit, timeLeft = 24, 6, 45 * time.Second
	w := newTwins(t, broker, d, merged(tieredTopic, settings{"local.retention.ms": "1000"}))
	w.admin.Commit(w.guarded, w.guarded, 0, commit)
	w.produceAt(records, time.Now().Add(timeLeft-2*day))
	awaitLocalBytes(t, broker.Cluster, w.guarded, 0)
	d.afterCycles(2)
	reader, _ := d.awaitReader(w.guarded, w.guarded, commit, report.StateSafe)
	if seconds := reader.MarginSeconds.Or(0); reader.Exact || seconds <= 0 || seconds > timeLeft.Seconds() {
		t.Errorf("the remote record is not dated: %s", asJSON(reader))
	}
	awaitOverrides(t, w.admin, w.guarded, merged(w.baseline, settings{"retention.ms": ceilings["retention.ms"]}))
	awaitStartOffset(t, w.admin, w.unguarded, records)
	w.finishStall(commit)
}

// Counted as full batches, the unread records would be ten times the size limit.
func lagIntoRemoteStorage(t *testing.T, broker *kafkatest.Broker, d *daemon) {
	const records, localBytes = 40, 2 * segmentBytes
	w := newTwins(t, broker, d, merged(tieredTopic, settings{"retention.bytes": "4194304", "local.retention.bytes": strconv.Itoa(localBytes)}))
	w.admin.Commit(w.guarded, w.guarded, 0, 0)
	d.afterCycles(3)
	w.produceInCycles(records, 4)
	awaitLocalBytes(t, broker.Cluster, w.guarded, localBytes)
	d.afterCycles(2)
	if reader, _ := d.awaitReader(w.guarded, w.guarded, 0, report.StateSafe); reader.Exact || len(d.history("hold", w.guarded)) > 0 {
		t.Errorf("reader %s, after %s", asJSON(reader), asJSON(d.history("hold", w.guarded)))
	}
}

func pinTiered(t *testing.T, broker *kafkatest.Broker, _ *daemon) {
	pin := func(baseline, held settings) (admin *kafkatest.Client, topic string, before settings) {
		t.Helper()
		admin, topic = newTopic(t, broker, baseline)
		before = admin.Overrides(topic)
		operate(t, broker.Cluster, "pin", topic, "--for", "1h").exits(0)
		awaitOverrides(t, admin, topic, merged(before, settings{"retention.ms": unlimited}, held))
		return admin, topic, before
	}
	release := func(admin *kafkatest.Client, topic string, want settings) {
		t.Helper()
		operate(t, broker.Cluster, "release", topic, "--apply", "--accept-loss").exits(0)
		awaitOverrides(t, admin, topic, want)
	}
	fixed, pinnedAtFirst := settings{"local.retention.ms": millis(2 * day)}, settings{"retention.ms": unlimited}
	release(pin(tieredTopic, fixed))
	release(pin(merged(tieredTopic, settings{"local.retention.ms": "-2"}), fixed))
	release(pin(merged(tieredTopic, settings{"remote.copy.lag.ms": millis(2 * day)}), fixed))
	release(pin(merged(tieredTopic, fixed, settings{"remote.log.copy.disable": "true"}), settings{"local.retention.ms": "-2"}))

	// A topic becomes tiered while it is held, and then stops being so.
	admin, topic, before := pin(settings{"retention.ms": millis(2 * day)}, nil)
	admin.SetConfigs(topic, settings{"remote.storage.enable": "true"})
	awaitOverrides(t, admin, topic, merged(before, tieredTopic, pinnedAtFirst, fixed))
	untiered := settings{"remote.storage.enable": "false", "remote.log.delete.on.disable": "true"}
	admin.SetConfigs(topic, untiered)
	release(admin, topic, merged(before, untiered))
}

// A broker learns what is in remote storage by reading that topic from its start.
func drillTieredMetadata(t *testing.T) {
	const records, metadataTopic = 24, "__remote_log_metadata"
	broker := kafkatest.Start(t, kafkatest.Config{Tiered: true}).Brokers[0]
	admin, tiered := newTopic(t, broker, settings{"remote.storage.enable": "true", "retention.ms": millis(2 * day), "local.retention.ms": "1000"})
	admin.Produce(tiered, 0, aged(records, 0)...)
	kafkatest.Eventually(t, patience, func() error {
		_, err := os.Stat(filepath.Join(partitionDir(broker, tiered, 0), fmt.Sprintf("%020d.log", records/2)))
		return unless(os.IsNotExist(err), "the broker still has the first segments of %s", tiered)
	})
	before := admin.Overrides(metadataTopic)
	_, plain := newTopic(t, broker, nil)
	admin.Produce(plain, 0, aged(1, 0)...)

	d := startDaemon(t, broker, agentConfig{enforce: true, rules: `- {topics: ["*"], retention: {time: 5s}}` + "\n"})
	awaitStartOffset(t, admin, plain, 1)
	d.afterCycles(cyclesForRelease)
	d.stop()
	awaitRetentionPasses(t, broker, "delete", 1)
	wantOverrides(t, admin, metadataTopic, before)
	wantStartOffset(t, admin, metadataTopic, 0)

	broker.Stop(t)
	broker.Restart(t)
	wantOffsets(t, readAsGroup(t, broker, tiered, tiered, records), 0, records)
}
