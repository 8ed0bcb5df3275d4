//go:build realkafka

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

// On any other topic this rule would hold, reclaim and declare.
const everythingRule = `- topics: ["*-guarded"]
  hold: {groups: ["*"], max_time: 14d, max_partition_bytes: 64MiB}
  reclaim: {min_age: 1s, delete_unread: true}
  retention: {time: 3d}
`

func drillTiered(t *testing.T) {
	const records, commit = 24, 6
	f := startFleet(t, kafkatest.Config{Tiered: true}, agentConfig{interval: 2 * time.Second, disk: alwaysPressed, actBefore: time.Hour, rules: everythingRule})
	tiered := settings{"remote.storage.enable": "true", "retention.ms": millis(2 * day)}
	young := newTwins(t, f.Broker(1), f.agents[1], merged(tiered, settings{"local.retention.ms": "1000"}))
	old := newTwins(t, f.Broker(1), f.agents[1], tiered)
	for w, age := range map[*twins]time.Duration{young: 0, old: 2*day - 30*time.Minute} {
		w.admin.Commit(w.guarded, w.guarded, 0, 0)
		f.cycles(2)
		w.produceAt(records, time.Now().Add(-age))
		w.admin.Commit(w.guarded, w.guarded, 0, commit)
	}

	for id, d := range f.agents {
		d.eventually(func() error {
			if _, err := os.Stat(filepath.Join(partitionDir(f.Broker(id), young.guarded, 0), fmt.Sprintf("%020d.log", records/2))); err == nil {
				return fmt.Errorf("broker %d still has the first segments of %s", id, young.guarded)
			}
			return nil
		})
		reader, _ := d.awaitReader(young.guarded, young.guarded, commit, report.StateUnknown)
		wantPhrases(t, reader.Reason, "only in remote storage", "nothing is lost")
		// Its total retention is a real risk, and still no reason to change the topic.
		d.awaitReader(old.guarded, old.guarded, commit, report.StateAtRisk)
	}
	operate(t, f.Cluster, "pin", old.guarded, "--for", "1h").exits(2).says("tiered")

	for _, w := range []*twins{young, old} {
		wantOffsets(t, readAsGroup(t, w.broker, w.guarded, w.guarded, records), commit, records)
		w.daemon.awaitReader(w.guarded, w.guarded, records, report.StateSafe)
		f.wantNoLoss(w.guarded)
		wantOverrides(t, w.admin, w.guarded, w.baseline)
		wantStartOffset(t, w.admin, w.guarded, 0)
	}
	for _, d := range f.agents {
		if events := only(d.events(), func(event report.Event) bool {
			return event.Who != "" || event.Loss != nil || event.Incident == report.IncidentLoss
		}); len(events) > 0 {
			t.Errorf("the history has changes or losses: %s", asJSON(events))
		}
	}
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
