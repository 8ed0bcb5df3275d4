//go:build realkafka

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/retaind/retaind/agent/doctor"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

// openTransaction writes one record in a transaction, and returns the way to commit it.
func openTransaction(t *testing.T, broker *kafkatest.Broker, topic string) (commit func()) {
	t.Helper()
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.Address), kgo.TransactionalID(topic), kgo.TransactionTimeout(10*patience))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(producer.Close)
	kafkatest.Eventually(t, patience, producer.BeginTransaction)
	if err := producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte("k"), Value: []byte("v")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	return func() {
		if err := producer.EndTransaction(t.Context(), kgo.TryCommit); err != nil {
			t.Fatal(err)
		}
	}
}

func TestStoppedCompactionIsNamedAndIdleTopicsAreNot(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		compacted := settings{"cleanup.policy": "compact"}
		admin, blocked := newTopic(t, broker, compacted)
		_, never := newTopic(t, broker, merged(compacted, settings{"min.cleanable.dirty.ratio": "1"}))
		_, lagging := newTopic(t, broker, merged(compacted, settings{"min.compaction.lag.ms": millis(day)}))
		_, idle := newTopic(t, broker, compacted)
		_, twin := newTopic(t, broker, compacted)
		topics := []string{blocked, never, lagging, twin}

		commit := openTransaction(t, broker, blocked)
		record := kafkatest.Record{Key: []byte("k"), Value: make([]byte, 900)}
		admin.Produce(idle, 0, record)
		for _, topic := range topics {
			admin.Produce(topic, 0, slices.Repeat([]kafkatest.Record{record}, 60)...)
		}
		awaitCompacted := func(topic string) {
			t.Helper()
			kafkatest.Eventually(t, patience, func() error {
				if kept := admin.Consume(topic, 0, 0, admin.HighWatermark(topic, 0)); len(kept) > 12 {
					return fmt.Errorf("%s still has %d records", topic, len(kept))
				}
				return nil
			})
		}
		awaitCompacted(twin)

		ask := func(arguments ...string) outcome {
			return retaind(t, append(arguments, "--no-daemon", "--server-properties", broker.PropertiesPath, "-o", "json")...)
		}
		awaitStuck := func(want map[string]report.StuckCause, flags ...string) {
			t.Helper()
			kafkatest.Eventually(t, patience, func() error {
				got := map[string]report.StuckCause{}
				for _, stuck := range decode[report.Report](ask(append([]string{"disk"}, flags...)...)).Disks[0].Stuck {
					if slices.Contains(topics, stuck.Topic) || stuck.Topic == idle {
						got[stuck.Topic] = stuck.Cause
					}
				}
				if !maps.Equal(got, want) {
					return fmt.Errorf("disk %v has %v stuck, want %v", flags, got, want)
				}
				return nil
			})
		}
		stuck := map[string]report.StuckCause{blocked: "open_transaction", never: "compaction"}
		if broker.Cluster.Version != kafkatest.Kafka2 { // ZooKeeper has the settings
			awaitStuck(stuck, "--offline")
		}
		awaitStuck(stuck)
		findings := only(decode[doctor.Diagnosis](ask("doctor", "--only", "broker").exits(1)).Findings,
			func(finding doctor.Finding) bool {
				return finding.Subject == blocked && finding.Check == "broker.compaction-stopped"
			})
		wantPhrases(t, asJSON(findings), "transaction open since offset 0")
		for _, topic := range []string{blocked, never, lagging} {
			if count := len(segmentFiles(t, broker, topic, 0)); count < 15 {
				t.Errorf("the cleaner has worked on %s: it has %d segments", topic, count)
			}
		}

		commit()
		admin.DeleteConfigs(never, "min.cleanable.dirty.ratio")
		awaitCompacted(blocked)
		awaitCompacted(never)
		awaitStuck(nil)
	})
}
