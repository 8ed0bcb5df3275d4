//go:build realkafka

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/disk/rescue"
)

const (
	rescueDiskBytes   = 24 << 20
	rescueRecordBytes = 128 << 10
)

func rescueRecords(count int, at time.Time) []kafkatest.Record {
	return slices.Repeat([]kafkatest.Record{kafkatest.SizedRecord(rescueRecordBytes, at)}, count)
}

// fillUntil produces until a condition holds, and returns a way to get the offset after the last record acknowledged.
func fillUntil(t *testing.T, client *kafkatest.Client, topic string, partition int32, done func() bool) (acknowledged func() int64) {
	t.Helper()
	// A produce to a dead broker is retried for long, so the test does not wait for the last one.
	progress := make(chan int64, rescueDiskBytes/rescueRecordBytes*2)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		for range cap(progress) {
			next, err := client.TryProduce(topic, partition, rescueRecords(1, time.Time{})...)
			if err != nil || ctx.Err() != nil {
				return
			}
			progress <- next
		}
	}()
	kafkatest.Eventually(t, patience, func() error {
		if !done() {
			return errors.New("the disk has not failed yet")
		}
		return nil
	})
	var last int64
	return func() int64 {
		for len(progress) > 0 {
			last = <-progress
		}
		return last
	}
}

func wantFailedStart(t *testing.T, broker *kafkatest.Broker) {
	t.Helper()
	jars, err := kafkatest.Jars(broker.Cluster.Version)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, "java", append(kafkatest.JavaOptions(t, broker.Cluster.Version),
		"-cp", filepath.Join(jars, "*"), "kafka.Kafka", broker.PropertiesPath)...)
	command.Dir, command.SysProcAttr = t.TempDir(), dieWithParent()
	if output, err := command.CombinedOutput(); err == nil || ctx.Err() != nil {
		t.Fatalf("the broker did not fail on its full disk: %v\n%s", err, output[max(0, len(output)-4000):])
	}
}

func classesOf(report rescue.Report) (classes []string) {
	for _, removal := range report.Removals {
		if removal.Class != rescue.ClassMarked {
			classes = append(classes, fmt.Sprintf("%s %s", removal.Dir, removal.Class))
		}
	}
	return classes
}

func TestRescueBringsBackABrokerThatDiedOnAFullDisk(t *testing.T) {
	t.Parallel()
	logDir := filepath.Join(mountTmpfs(t, rescueDiskBytes), "logs")
	cluster := kafkatest.Start(t, kafkatest.Config{MetadataInLogDir: true, Properties: settings{
		"log.dirs": logDir, "log.retention.hours": "1", "log.retention.check.interval.ms": "3600000", "log.initial.task.delay.ms": "3600000",
		"metadata.log.max.record.bytes.between.snapshots": "4096",
	}})
	broker, client := cluster.Brokers[0], cluster.Client(t)
	small := settings{cluster.SegmentBytesKey(): strconv.Itoa(4 * rescueRecordBytes)}
	client.CreateTopics(
		kafkatest.Topic{Name: "clicks", Configs: small},
		kafkatest.Topic{Name: "stale", Configs: small},
		kafkatest.Topic{Name: "archive", Configs: merged(small, settings{"retention.ms": "-1"})},
		kafkatest.Topic{Name: "pinned", Configs: small},
		kafkatest.Topic{Name: "profiles", Configs: merged(small, settings{"cleanup.policy": "compact", "min.compaction.lag.ms": "864000000"})},
	)
	yesterday := time.Now().Add(-24 * time.Hour)
	client.Produce("stale", 0, rescueRecords(9, yesterday)...)
	client.Produce("archive", 0, rescueRecords(9, yesterday)...)
	client.Commit("billing", "pinned", 0, client.Produce("pinned", 0, rescueRecords(9, time.Time{})...))
	client.Produce("profiles", 0, slices.Repeat([]kafkatest.Record{{Key: []byte("k"), Value: make([]byte, rescueRecordBytes), Time: yesterday}}, 9)...)
	const readTo = 62
	client.Produce("clicks", 0, rescueRecords(readTo+8, time.Time{})...)
	client.Commit("billing", "clicks", 0, readTo)
	client.Commit("audit", "clicks", 0, readTo+8)
	// As on any broker of some age, the settings are partly in a snapshot.
	kafkatest.Eventually(t, patience, func() error {
		if snapshots, _ := filepath.Glob(filepath.Join(logDir, "__cluster_metadata-0", "*[1-9]*-*.checkpoint")); len(snapshots) > 0 {
			return nil
		}
		client.SetConfigs("archive", settings{"flush.ms": strconv.FormatInt(time.Now().UnixMilli(), 10)})
		return errors.New("the metadata log has no snapshot")
	})
	retaind(t, "pin", "pinned", "--from", "earliest", "--for", "1h", "--server-properties", broker.PropertiesPath, "--cluster-id", cluster.ID).exits(0)

	rescueBy := func(free string, more ...string) outcome {
		return retaind(t, append([]string{"rescue", logDir, "--free", free, "--server-properties", broker.PropertiesPath}, more...)...)
	}
	rescueBy("20MiB", "--topic", "clicks", "--accept-loss", "--apply").exits(2).says("is in use", "stop the broker")

	acknowledged := fillUntil(t, cluster.Client(t), "clicks", 0, func() bool { return !broker.Running() })
	wantFailedStart(t, broker)

	// By server.properties, archive and profiles have expired too.
	t.Log(rescueBy("8MiB").exits(1).says("only controller", "--topic clicks", "it is compacted"))
	plan := decode[rescue.Report](rescueBy("20MiB", "--topic", "clicks,pinned,profiles,archive", "-o", "json").exits(1))
	if got, want := classesOf(plan), []string{"stale-0 expired", "clicks-0 read"}; !slices.Equal(got, want) || plan.Removals[len(plan.Removals)-1].ToOffset.Or(0) != 60 {
		t.Fatalf("the plan takes %q, want %q up to offset 60: %+v", got, want, plan)
	}
	t.Log(retaind(t, "rescue", logDir, "--free", "20MiB", "--topic", "clicks", "--accept-loss").says("Readers that lose data", "billing"))

	kept := t.TempDir()
	t.Log(rescueBy("8MiB", "--topic", "clicks", "--move-to", kept, "--apply").exits(0).says("Freed", "Before the restart"))
	rescueBy("8MiB", "--topic", "clicks", "--apply").exits(0).says("already has 8MiB free")
	retaind(t, "verify", kept).exits(0).says("of 2 partitions")

	end := acknowledged()
	broker.Restart(t)
	client = cluster.Client(t)
	from := client.Committed("billing", "clicks", 0)
	if got := len(client.Consume("clicks", 0, from, end)); from != readTo || end < readTo+16 || int64(got) != end-readTo {
		t.Errorf("billing read %d records from %d to %d, want all from %d", got, from, end, readTo)
	}
	for _, topic := range []string{"archive", "pinned", "profiles"} {
		if got := len(client.Consume(topic, 0, 0, 9)); got != 9 {
			t.Errorf("%s has %d of its 9 records", topic, got)
		}
	}
	client.Produce("clicks", 0, rescueRecords(1, time.Time{})...)
	retaind(t, "verify", logDir).exits(0)
}

func TestRescueAndVerifyBesideASecondBroker(t *testing.T) {
	t.Parallel()
	smallDir, roomyDir := filepath.Join(mountTmpfs(t, rescueDiskBytes), "logs"), filepath.Join(t.TempDir(), "logs")
	cluster := kafkatest.Start(t, kafkatest.Config{Brokers: 2, BrokerProperties: map[int32]settings{2: {"log.dirs": smallDir + "," + roomyDir}}})
	// Each step leaves the cluster fit only for the next.
	verifyIsQuietUnderLoad(t, cluster)
	rescueWaitsForTheWholeBroker(t, cluster)
	verifyNamesPlantedDamage(t, cluster)
}

func rescueWaitsForTheWholeBroker(t *testing.T, cluster *kafkatest.Cluster) {
	broker, client := cluster.Broker(2), cluster.Client(t)
	smallDir := broker.LogDirs[0]
	client.CreateTopics(kafkatest.Topic{Name: "orders", Partitions: 8, Replicas: 2, Configs: settings{cluster.SegmentBytesKey(): strconv.Itoa(4 * rescueRecordBytes)}})
	partition := int32(-1)
	kafkatest.Eventually(t, patience, func() (err error) {
		partition = (partition + 1) % 8
		_, err = os.Stat(filepath.Join(smallDir, fmt.Sprintf("orders-%d", partition)))
		return err
	})
	client.Commit("billing", "orders", partition, client.Produce("orders", partition, rescueRecords(22, time.Time{})...))
	// A write to a mapped index on a full disk is a JVM error, which does not fail the dir.
	client.SetConfigs("orders", settings{cluster.SegmentBytesKey(): "1073741824", "index.interval.bytes": "1073741824"})
	fillUntil(t, cluster.Client(t), "orders", partition, func() bool {
		_, err := os.Stat(filepath.Join(smallDir, ".lock"))
		return err != nil
	})
	arguments := []string{"rescue", smallDir, "--free", "2MiB", "--topic", "orders", "--apply"}
	withFile := append(slices.Clone(arguments), "--server-properties", broker.PropertiesPath)
	retaind(t, withFile...).exits(2).says("still running", broker.LogDirs[1])
	retaind(t, arguments...).exits(2).says("still running", broker.LogDirs[1])

	broker.Kill(t)
	var result outcome
	kafkatest.Eventually(t, patience, func() error {
		if result = retaind(t, append(withFile, "--bootstrap", cluster.Broker(1).Address, "-o", "json")...); result.status != 0 {
			return errors.New(result.String())
		}
		return nil
	})
	report := decode[rescue.Report](result)
	if want := []string{fmt.Sprintf("orders-%d read", partition)}; report.SettingsFrom != "the cluster" || report.CommitsFrom != "the cluster" || !slices.Equal(classesOf(report), want) {
		t.Errorf("want %q on the cluster's word, from %s", want, result)
	}
	t.Log(retaind(t, "rescue", smallDir, "--free", "20MiB", "--server-properties", broker.PropertiesPath).exits(1).says("copy of the metadata log"))
}
