//go:build realkafka

package e2e

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/doctor"
	"github.com/retaind/retaind/agent/internal/kafkatest"
)

// pacedProducer writes one batch every so often, and catches up after a stall.
type pacedProducer struct {
	mutex sync.Mutex
	// writtenAt is by offset, and worstDelay how far it has fallen behind its pace.
	writtenAt  []time.Time
	worstDelay time.Duration
}

func (p *pacedProducer) run(ctx context.Context, t *testing.T, client *kafkatest.Client, topic string, batchBytes int, every time.Duration) {
	for due := time.Now(); ctx.Err() == nil; due = due.Add(every) {
		time.Sleep(time.Until(due))
		if _, err := client.TryProduce(topic, 0, kafkatest.SizedRecord(batchBytes, time.Now())); err != nil {
			if ctx.Err() == nil {
				t.Errorf("produce: %v", err)
			}
			return
		}
		p.mutex.Lock()
		p.writtenAt, p.worstDelay = append(p.writtenAt, time.Now()), max(p.worstDelay, time.Since(due))
		p.mutex.Unlock()
	}
}

// Hours are scaled down to seconds: 12.5 MiB at 1 MiB/s, under a time limit of an hour.
func TestDoctorTellsHowLongTheBrokerReallyKeeps(t *testing.T) {
	t.Parallel()
	const (
		batchBytes, every = 64 << 10, time.Second / 16
		limitBatches      = 200
		watch             = 3 * time.Second
		tolerance         = 0.1
	)
	broker, topic := sharedBroker(t, kafkatest.Kafka4), uniqueName(t)
	client := broker.Cluster.Client(t)
	client.CreateTopics(kafkatest.Topic{Name: topic, Configs: map[string]string{
		"retention.ms": "3600000", "retention.bytes": strconv.Itoa(limitBatches * batchBytes), broker.Cluster.SegmentBytesKey(): strconv.Itoa(2 * batchBytes),
	}})
	retaindPath(t)
	doctorSays := func() float64 {
		got := retaind(t, "doctor", "--server-properties", broker.PropertiesPath, "--no-daemon", "--only", "retention.size-bites-first", "-o", "json").exits(1)
		findings := decode[doctor.Diagnosis](got).Findings
		at := slices.IndexFunc(findings, func(finding doctor.Finding) bool { return finding.Subject == topic })
		if at < 0 || findings[at].Severity != "critical" {
			t.Fatalf("nothing critical about %s from %s", topic, got)
		}
		return *findings[at].KeptSeconds
	}

	var producer pacedProducer
	var producing sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	producing.Go(func() { producer.run(ctx, t, client, topic, batchBytes, every) })
	defer func() { stop(); producing.Wait() }()

	kafkatest.Eventually(t, patience, func() error {
		producer.mutex.Lock()
		defer producer.mutex.Unlock()
		if producer.worstDelay = 0; len(producer.writtenAt) < 16 {
			return errors.New("the producer has not found its pace")
		}
		return nil
	})
	// A forecast from the rate alone. The test's own stalls during so short a watch are not doctor's error.
	before := doctorSays()
	producer.mutex.Lock()
	stalled := producer.worstDelay.Seconds() / watch.Seconds()
	producer.mutex.Unlock()

	// Each sample is the age of the oldest record that the broker still has.
	var ages []float64
	sampleUntil := func(startOffset int64) {
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(every) {
			start := client.StartOffset(topic, 0)
			if producer.mutex.Lock(); start > 0 && int(start) < len(producer.writtenAt) {
				ages = append(ages, time.Since(producer.writtenAt[start]).Seconds())
			}
			if producer.mutex.Unlock(); start >= startOffset {
				return
			}
		}
		t.Fatalf("the log start did not reach %d", startOffset)
	}
	sampleUntil(1)
	after := doctorSays()
	ages = nil
	sampleUntil(client.StartOffset(topic, 0) + limitBatches/3)
	slices.Sort(ages)
	kept := ages[len(ages)/2]

	t.Logf("the broker keeps %.2fs; doctor said %.2fs before the first deletion (stalls: %.0f%%), and %.2fs after it", kept, before, 100*stalled, after)
	if math.Abs(after/kept-1) > tolerance || math.Abs(before/kept-1) > tolerance+stalled {
		t.Errorf("doctor is off by more than %.0f%%", 100*tolerance)
	}
}

func TestDoctorReadsEveryVersionsSettings(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		client, compacted, seconds := broker.Cluster.Client(t), uniqueName(t), uniqueName(t)
		client.CreateTopics(
			kafkatest.Topic{Name: compacted, Configs: map[string]string{"cleanup.policy": "compact", "retention.ms": "86400000", "min.insync.replicas": "2"}},
			// 95 years, so that the record from 1970 stays to be seen.
			kafkatest.Topic{Name: seconds, Configs: map[string]string{"retention.ms": "3000000000000"}})
		client.Produce(seconds, 0, kafkatest.Record{Time: time.UnixMilli(time.Now().Unix())})

		for _, source := range [][]string{{"--server-properties", broker.PropertiesPath}, {"--bootstrap", broker.Address}} {
			got := retaind(t, "doctor", source[0], source[1], "--no-daemon", "--only", "retention,broker", "-o", "json").exits(1)
			want := [][2]string{
				{"retention.compact-only-limit", compacted}, {"broker.min-insync-replicas", compacted},
				{"broker.few-brokers", "the cluster"}, {"broker.no-authentication", "listeners"},
			}
			if source[0] == "--server-properties" {
				want = append(want, [2]string{"retention.seconds-as-milliseconds", seconds})
				got.says(`"skipped": []`, broker.PropertiesPath+":")
			}
			findings := decode[doctor.Diagnosis](got).Findings
			for _, pair := range want {
				if !slices.ContainsFunc(findings, func(finding doctor.Finding) bool { return pair == [2]string{finding.Check, finding.Subject} }) {
					t.Errorf("no %v from %s", pair, got)
				}
			}
		}
	})
}

func TestDoctorTellsAnEditFromWhatIsInForce(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, func(t *testing.T, broker *kafkatest.Broker) {
		started, err := os.ReadFile(broker.PropertiesPath)
		if err != nil {
			t.Fatal(err)
		}
		for edit, want := range map[string]int{"": 0, "log.retention.minutes=5\nlog.retention.ms=1000\n": 1} {
			// Without the log dirs, doctor spends no seconds on rates.
			dir := t.TempDir()
			edited := filepath.Join(dir, "server.properties")
			if err := os.WriteFile(edited, []byte(string(started)+"\nlog.dirs="+dir+"/absent\n"+edit), 0o600); err != nil {
				t.Fatal(err)
			}
			got := retaind(t, "doctor", "--server-properties", edited, "--bootstrap", broker.Address, "--no-daemon",
				"--only", "broker.restart-changes-retention,retention.several-time-keys", "-o", "json").exits(want)
			got.says(`"skipped": []`)
			findings := decode[doctor.Diagnosis](got).Findings
			if len(findings) != want || want > 0 && !strings.Contains(findings[0].Message, "from 7d to 1s") {
				t.Errorf("after the edit %q: %s", edit, got)
			}
		}
	})
}
