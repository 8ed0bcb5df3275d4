package kafkatest

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// The versions of the programs that read Kafka without a consumer group.
const (
	MirrorVersion = "4.3.2"
	SparkVersion  = "4.3.0"
)

// MirrorJars returns the directory, in the user's cache, that has MirrorMaker 2 and Connect.
func MirrorJars() (string, error) {
	return mavenJars("mirror-"+MirrorVersion, []string{"org.apache.kafka:connect-mirror:" + MirrorVersion, slf4jSimple}, "dependency:copy-dependencies")
}

// SparkKafkaJars returns the directory that has what Spark needs to read Kafka.
func SparkKafkaJars() (string, error) {
	return mavenJars("spark-kafka-"+SparkVersion, []string{"org.apache.spark:spark-sql-kafka-0-10_2.13:" + SparkVersion}, "dependency:copy-dependencies",
		"-DincludeArtifactIds=spark-sql-kafka-0-10_2.13,spark-token-provider-kafka-0-10_2.13,kafka-clients,commons-pool2")
}

// PySpark returns the directory to put on PYTHONPATH.
func PySpark() (string, error) {
	return cached("pyspark-"+SparkVersion, func(work, packages string) error {
		ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
		defer cancel()
		venv := filepath.Join(work, "venv")
		for _, words := range [][]string{
			{"python3", "-m", "venv", venv},
			{filepath.Join(venv, "bin", "pip"), "install", "--quiet", "--target", packages, "pyspark==" + SparkVersion},
		} {
			command := exec.CommandContext(ctx, words[0], words[1:]...)
			var output bytes.Buffer
			command.Stdout, command.Stderr = &output, &output
			if err := run(command); err != nil {
				return fmt.Errorf("fetch pyspark: %w\n%s", err, &output)
			}
		}
		return nil
	})
}

// Mirror is MirrorMaker 2 from one cluster to another, dedicated or as a Connect worker with no connector yet.
type Mirror struct {
	// URL is the worker's.
	URL    string
	server *server
}

// The aliases of a mirror's clusters.
const (
	SourceAlias = "A"
	TargetAlias = "B"
)

// MirrorSettings are for a mirror that is quick to notice things, on single brokers.
func MirrorSettings() map[string]string {
	return map[string]string{
		"sync.topic.acls.enabled": "false", "sync.topic.configs.interval.seconds": "2", "refresh.topics.interval.seconds": "2",
		"replication.factor": "1", "offset-syncs.topic.replication.factor": "1",
		"checkpoints.topic.replication.factor": "1", "heartbeats.topic.replication.factor": "1",
	}
}

// StartMirrorMaker returns before anything is copied.
func StartMirrorMaker(t testing.TB, from, to *Cluster, settings map[string]string) *Mirror {
	t.Helper()
	properties := MirrorSettings()
	maps.Copy(properties, map[string]string{
		"clusters": SourceAlias + "," + TargetAlias, SourceAlias + "->" + TargetAlias + ".enabled": "true",
		SourceAlias + ".bootstrap.servers": from.Bootstrap()[0], TargetAlias + ".bootstrap.servers": to.Bootstrap()[0],
	})
	maps.Copy(properties, settings)
	return &Mirror{server: startWorker(t, "org.apache.kafka.connect.mirror.MirrorMaker", "Kafka MirrorMaker started", properties)}
}

// StartConnect starts a worker that belongs to a cluster, and keeps its offsets in the topic connect-offsets.
func StartConnect(t testing.TB, cluster *Cluster) *Mirror {
	t.Helper()
	addresses, err := freeAddresses(1)
	if err != nil {
		t.Fatal(err)
	}
	const asBytes = "org.apache.kafka.connect.converters.ByteArrayConverter"
	url := "http://" + addresses[0]
	return &Mirror{url, startWorker(t, "org.apache.kafka.connect.cli.ConnectDistributed", "Finished starting connectors and tasks", map[string]string{
		"bootstrap.servers": cluster.Bootstrap()[0], "listeners": url, "group.id": "connect", "key.converter": asBytes, "value.converter": asBytes,
		"offset.storage.topic": "connect-offsets", "config.storage.topic": "connect-configs", "status.storage.topic": "connect-status",
	})}
}

func startWorker(t testing.TB, class, readyLine string, properties map[string]string) *server {
	t.Helper()
	maps.Copy(properties, map[string]string{
		"offset.storage.replication.factor": "1", "status.storage.replication.factor": "1", "config.storage.replication.factor": "1",
		"offset.storage.partitions": "3", "status.storage.partitions": "1", "offset.flush.interval.ms": "1000",
		"scheduled.rebalance.max.delay.ms": "0", "plugin.discovery": "service_load",
	})
	jars, err := MirrorJars()
	if err != nil {
		t.Fatal(err)
	}
	worker, err := newServer(jvm{quickOptions, filepath.Join(jars, "*")}, t.TempDir(), class, readyLine, properties)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if worker.kill(); t.Failed() {
			t.Log(worker.logTail())
		}
	})
	if err := worker.start(); err != nil {
		t.Fatal(err)
	}
	return worker
}

// Stop lets it save its offsets.
func (m *Mirror) Stop(t testing.TB) {
	t.Helper()
	if err := m.server.stop(); err != nil {
		t.Fatal(err)
	}
}

// Restart follows Stop.
func (m *Mirror) Restart(t testing.TB) {
	t.Helper()
	if err := m.server.start(); err != nil {
		t.Fatal(err)
	}
}
