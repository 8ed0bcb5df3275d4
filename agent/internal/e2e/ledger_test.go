//go:build realkafka

package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/policy/report"
)

// ledgerRig is an enforcing agent on broker 1, and a client that writes to its ledger from outside.
type ledgerRig struct {
	*daemon
	broker *kafkatest.Broker
	admin  *kafkatest.Client
	writer *kgo.Client
}

// TestLedgerOutlastsItsSurroundings shares one cluster, whose second broker is down while the ledger is made.
func TestLedgerOutlastsItsSurroundings(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t, kafkatest.Config{Brokers: 2})
	broker := cluster.Broker(1)
	cluster.Broker(2).Stop(t)
	d := startDaemon(t, broker, agentConfig{enforce: true})
	d.await(func(report report.Report) error { return unless(report.Agent.CanAct, "it cannot act") })
	writer := newLedgerWriter(t, broker, kgo.GzipCompression())
	for _, step := range []struct {
		name string
		run  func(ledgerRig)
	}{
		{"strays", ledgerRig.straysBlockNothing},
		{"a later version", ledgerRig.laterVersionOpensAnIncident},
		{"a mirror", ledgerRig.mirroredRecordsAreIgnored},
		{"one replica", ledgerRig.oneReplicaOpensAnIncident},
	} {
		t.Run(step.name, func(t *testing.T) {
			step.run(ledgerRig{d.in(t), broker, kafkatest.NewClient(t, broker.Address), writer})
		})
	}
}

func newLedgerWriter(t *testing.T, broker *kafkatest.Broker, codec kgo.CompressionCodec) *kgo.Client {
	t.Helper()
	writer, err := kgo.NewClient(kgo.SeedBrokers(broker.Address), kgo.DefaultProduceTopic(ledger.Topic), kgo.DisableIdempotentWrite(),
		kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(200<<20), kgo.BrokerMaxWriteBytes(256<<20))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(writer.Close)
	return writer
}

func unless(holds bool, format string, arguments ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, arguments...)
}

func (r ledgerRig) write(record *kgo.Record) (offset int64) {
	r.t.Helper()
	if err := r.writer.ProduceSync(r.t.Context(), record).FirstErr(); err != nil {
		r.t.Fatal(err)
	}
	return record.Offset
}

func (r ledgerRig) control(arguments ...string) {
	r.t.Helper()
	retaind(r.t, append(arguments, "--config", r.configPath)...).exits(0)
}

func (r ledgerRig) awaitNoIncident(kind report.IncidentKind) {
	r.t.Helper()
	r.await(func(status report.Report) error {
		open := slices.ContainsFunc(status.Incidents, func(incident report.Incident) bool { return incident.Kind == kind })
		return unless(!open, "still open: %+v", status.Incidents)
	})
}

func (r ledgerRig) straysBlockNothing() {
	offset := r.write(kgo.KeyStringRecord("stray-key", "hello"))
	large := make([]byte, 100<<20)
	// This is one snappy block, so not even its key can be read within the limit.
	snappy := r
	snappy.writer = newLedgerWriter(r.t, r.broker, kgo.SnappyCompression())
	keylessAt := snappy.write(kgo.KeySliceRecord([]byte("one-block"), large[:15<<20]))
	for id := range 4 {
		r.write(kgo.KeySliceRecord(fmt.Appendf(nil, "large-%d", id), large))
	}
	r.fresh()
	if runtime.GOOS == "linux" {
		if peakMiB := r.peakMiB(); peakMiB >= 100 {
			r.t.Errorf("the agent has taken %d MiB", peakMiB)
		}
	}
	r.ask("status").says(fmt.Sprintf(`"stray-key" at offset %d`, offset), fmt.Sprintf(`"" at offset %d (snappy`, keylessAt), `"large-0"`, "limit is 8")
	r.awaitNoIncident(report.IncidentReleaseBlocked)

	r.admin.CreateTopics(kafkatest.Topic{Name: "orders", On: []int32{1}, Configs: merged(tinySegments(r.broker), settings{"retention.ms": millis(time.Hour)})})
	r.control("pin", "orders", "--for", "1h")
	r.control("unpin", "orders")
	awaitOverrides(r.t, r.admin, "orders", merged(tinySegments(r.broker), settings{"retention.ms": millis(time.Hour)}))
}

func (r ledgerRig) peakMiB() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.process.Process.Pid))
	match := regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindSubmatch(status)
	if err != nil || match == nil {
		r.t.Fatalf("no peak in %q: %v", status, err)
	}
	peakKiB, _ := strconv.Atoi(string(match[1]))
	r.t.Logf("the agent's peak is %d MiB", peakKiB>>10)
	return peakKiB >> 10
}

func (r ledgerRig) laterVersionOpensAnIncident() {
	offset := r.write(kgo.KeyStringRecord("lease/orders", `{"version":2,"body":{}}`))
	named := fmt.Sprintf(`"lease/orders" at offset %d`, offset)
	wantPhrases(r.t, r.awaitIncident(report.IncidentReleaseBlocked, ledger.Topic).Message, named, "upgrade")
	r.ask("status").exits(1).says("lease/orders")
	r.write(&kgo.Record{Key: []byte("lease/orders")})
	r.awaitNoIncident(report.IncidentReleaseBlocked)
}

func (r ledgerRig) mirroredRecordsAreIgnored() {
	r.control("pin", "orders", "--for", "1h", "--name", "backfill")
	theirs := []kgo.RecordHeader{{Key: kafka.ClusterHeader, Value: []byte("another-cluster")}}
	r.write(&kgo.Record{Key: []byte("freeze/"), Value: []byte(`{"version":1,"body":{"who":"them"}}`), Headers: theirs})
	shadowAt := r.write(&kgo.Record{Key: []byte("pin/orders/backfill"), Headers: theirs})
	if report := r.fresh(); len(report.Freezes) > 0 || len(report.Pins) != 1 {
		r.t.Fatalf("freezes %+v, pins %+v", report.Freezes, report.Pins)
	}

	r.admin.SetConfigs(ledger.Topic, settings{"segment.ms": "500", "min.cleanable.dirty.ratio": "0.0"})
	adapter := kafka.New(kafka.Options{Bootstrap: []string{r.broker.Address}})
	defer adapter.Close()
	r.eventually(func() error {
		records, _, err := readAll(r.t.Context(), adapter, ledger.Topic, r.admin.StartOffset(ledger.Topic, 0))
		original := slices.ContainsFunc(records, func(record kafka.Record) bool {
			return string(record.Key) == "pin/orders/backfill" && record.Offset < shadowAt
		})
		return errors.Join(err, unless(!original, "the pin's first record is not compacted away"))
	})
	r.admin.DeleteConfigs(ledger.Topic, "segment.ms")
	// With no state_dir of the daemon's, all it knows is from the ledger.
	report := decode[report.Report](r.ask("status", "--no-daemon", "--state-dir", r.t.TempDir(), "-o", "json"))
	if len(report.Freezes) > 0 || len(report.Pins) != 1 {
		r.t.Errorf("after compaction: freezes %+v, pins %+v", report.Freezes, report.Pins)
	}
}

func (r ledgerRig) oneReplicaOpensAnIncident() {
	r.awaitNoIncident(report.IncidentLedgerFragile)
	r.broker.Cluster.Broker(2).Restart(r.t)
	message := r.awaitIncident(report.IncidentLedgerFragile, ledger.Topic).Message
	fix := regexp.MustCompile("Save (.*) as ledger.json, and run `kafka-reassign-partitions.sh (.*)`").FindStringSubmatch(message)
	if fix == nil {
		r.t.Fatalf("no fix in %q", message)
	}
	path := filepath.Join(r.t.TempDir(), "ledger.json")
	if err := os.WriteFile(path, []byte(fix[1]), 0o600); err != nil {
		r.t.Fatal(err)
	}
	arguments := strings.Fields(strings.NewReplacer("BROKER", r.broker.Address, "ledger.json", path).Replace(fix[2]))
	r.broker.Cluster.Tool(r.t, "kafka-reassign-partitions", arguments...)
	r.awaitNoIncident(report.IncidentLedgerFragile)
	if replicas, _ := r.admin.Replicas(ledger.Topic); len(replicas) != 2 {
		r.t.Errorf("the ledger is on %v", replicas)
	}
}

func TestAdapterReadsThroughAFetchQuota(t *testing.T) {
	t.Parallel()
	const count, valueBytes = 330, 10_000
	broker := sharedBroker(t, kafkatest.Kafka4)
	admin, topic := newTopic(t, broker, settings{broker.Cluster.SegmentBytesKey(): strconv.Itoa(4 << 20)})
	value := make([]byte, valueBytes)
	rand.Read(value)
	for range count / 10 {
		admin.ProduceBatch(topic, 0, slices.Repeat([]kafkatest.Record{{Value: value}}, 10)...)
	}
	quota := kmsg.NewPtrAlterClientQuotasRequest()
	quota.Entries = []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id", Name: &topic}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "consumer_byte_rate", Value: 204_800}},
	}}
	if err := kerr.ErrorForCode(admin.Request(quota).(*kmsg.AlterClientQuotasResponse).Entries[0].ErrorCode); err != nil {
		t.Fatal(err)
	}
	throttled := func(patience time.Duration) *kafka.Client {
		client := kafka.New(kafka.Options{Bootstrap: []string{broker.Address}, ClientID: topic, ThrottlePatience: patience})
		t.Cleanup(client.Close)
		return client
	}

	hasty := throttled(time.Nanosecond)
	var first []kafka.Record
	var next int64
	var err error
	kafkatest.Eventually(t, patience, func() error {
		first, next, err = readAll(t.Context(), hasty, topic, 0)
		return unless(err != nil, "the quota is not in force")
	})
	if wantPhrases(t, err.Error(), "consumer_byte_rate"); int64(len(first)) != next {
		t.Fatalf("it got %d records, and goes on from offset %d", len(first), next)
	}
	rest, next, err := readAll(t.Context(), throttled(0), topic, next)
	if err != nil || next != count || len(first)+len(rest) != count {
		t.Errorf("read %d and %d records up to %d (error %v), want %d", len(first), len(rest), next, err, count)
	}
	t.Logf("%d records came before the throttle", len(first))
}
