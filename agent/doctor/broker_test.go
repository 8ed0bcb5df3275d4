package doctor

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

func replicationCases(t *testing.T) []checkCase {
	const few, low, headroom, inSync = "broker.few-brokers", "broker.low-replication", "broker.replication-headroom", "broker.min-insync-replicas"
	const three = "default.replication.factor=3"
	cluster := func(brokers, replicas int, config string, file ...string) *Facts {
		return world{brokers: brokers, file: append(file, three), topics: []testTopic{{name: "orders", replicas: replicas, config: config}}}.facts(t)
	}
	return []checkCase{
		{few, "two", cluster(2, 2, ""), Warning, says("2 brokers")},
		{few, "three", cluster(3, 3, ""), silent, nil},
		{few, "three with one down", changed(cluster(3, 3, ""), func(f *Facts) { f.Cluster.Brokers = f.Cluster.Brokers[:2] }), silent, nil},

		{low, "a topic with one", cluster(3, 1, ""), Warning, says("orders", "1 replica")},
		{low, "the offsets topic", fileFacts(t, three, "offsets.topic.replication.factor=1"), Warning, says("server.properties:2")},
		{low, "the default", fileFacts(t), Warning, says("default.replication.factor=1", kafkaDefault)},
		{low, "a default that is not used", fileFacts(t, "auto.create.topics.enable=false"), Info, nil},
		{low, "a topic with two", cluster(3, 2, ""), Info, nil},
		{low, "three", cluster(3, 3, ""), silent, nil},

		{headroom, "three on four", cluster(4, 3, ""), Info, says("4 brokers", "orders")},
		{headroom, "three on five", cluster(5, 3, ""), silent, nil},

		{inSync, "one of three", cluster(3, 3, ""), Warning, says("1 of 3 replicas in sync (orders)", "one copy")},
		{inSync, "three of three on the topic", cluster(3, 3, "min.insync.replicas=3", "min.insync.replicas=2"), Warning, says(onTopic, "restarts")},
		{inSync, "one of three, as Kafka 4 stores it", world{dynamic: []string{"min.insync.replicas=1"}, topics: []testTopic{{name: "orders"}}}.facts(t), Warning,
			says("1 of 3 replicas in sync (orders)", "kafka-configs.sh, not in server.properties")},
		{inSync, "two of one", fileFacts(t, "min.insync.replicas=2"), Warning, says("2 of 1 replica")},
		{inSync, "two of three", cluster(3, 3, "", "min.insync.replicas=2"), silent, nil},
		{inSync, "one of one", fileFacts(t), silent, nil},
	}
}

func partitionCases(t *testing.T) []checkCase {
	const perBroker, perCluster = "broker.partitions-per-broker", "broker.partitions-per-cluster"
	const fast, uneven, names = "broker.busy-partitions", "broker.uneven-partitions", "broker.topic-names"
	wide := func(partitions int, file ...string) *Facts {
		return world{file: file, topics: []testTopic{{name: "orders", partitions: partitions}}}.facts(t)
	}
	onDisk := &Facts{LogDirs: []model.LogDir{{Replicas: make([]model.Replica, 4001)}}}
	return []checkCase{
		{perBroker, "4001", wide(4001), Warning, says("broker 4", "4001 replicas")},
		{perBroker, "4001 in the log dirs", onDisk, Warning, says("its log dirs")},
		{perBroker, "2001", wide(2001), Info, nil},
		{perBroker, "2000", wide(2000), silent, nil},

		{perCluster, "ZooKeeper", wide(10_001, "zookeeper.connect=zk:2181"), Warning, says("Migrate to KRaft")},
		{perCluster, "KRaft", wide(10_001, "process.roles=broker"), Info, nil},
		{perCluster, "10000", wide(10_000, "zookeeper.connect=zk:2181"), silent, nil},

		{fast, "10 MiB/s", topicFacts(t, busy("", day, 10*mib, 10*mib)), Info, says("takes 10MiB/s")},
		{fast, "2 MiB/s each", topicFacts(t, busy("", day, 2*mib, 2*mib, 2*mib)), silent, nil},

		{uneven, "8 on 6", wide(8), Info, says("as 12 would")},
		{uneven, "12 on 6", wide(12), silent, nil},
		{uneven, "one, or Kafka's own", topicFacts(t, testTopic{name: "orders"}, testTopic{name: "__consumer_offsets", internal: true, partitions: 50}), silent, nil},

		{names, "short", topicFacts(t, testTopic{name: "ab"}), Info, says("2 characters")},
		{names, "long", topicFacts(t, testTopic{name: strings.Repeat("a", 129)}), Info, says("129 characters")},
		{names, "mixed", topicFacts(t, testTopic{name: "shop.order_lines"}), Info, says("both . and _")},
		{names, "plain", topicFacts(t, testTopic{name: "shop.orders"}, testTopic{name: "__consumer_offsets"}, testTopic{name: "abc"}), silent, nil},
	}
}

func logDirCases(t *testing.T) []checkCase {
	const temporary, key, single, shared = "broker.temporary-log-dir", "broker.log-dir-key", "broker.single-log-dir", "broker.shared-device"
	const foreign, left, stuck = "broker.foreign-directory", "broker.leftovers", "broker.stuck-deletion"
	secondDirOn := func(filesystem string) *Facts {
		return world{moreDirs: []model.LogDir{{Path: "/data/my logs", Filesystem: model.Filesystem{ID: filesystem}}}}.facts(t)
	}
	extra := func(name string, kind model.ExtraKind) *Facts {
		return world{extras: []model.Extra{{Name: name, Kind: kind, Bytes: gib}}}.facts(t)
	}
	orphan := func(file ...string) *Facts {
		return changed(world{file: file}.facts(t), func(f *Facts) {
			f.Report.Disks[0].Extras = []model.Extra{{Name: "old-0", Kind: model.ExtraOrphan, Bytes: gib}}
		})
	}
	removed := func(ago time.Duration) *Facts {
		return changed(extra("old-0.1-delete", model.ExtraDeleted), func(f *Facts) { f.DeletedAt["/data/kafka/old-0.1-delete"] = testNow.Add(-ago) })
	}
	expired := func(cause report.StuckCause) *Facts {
		return changed(topicFacts(t), func(f *Facts) {
			f.Report.Disks[0].Stuck = []report.Stuck{{Topic: "orders", Cause: cause, Replicas: 2, Bytes: gib, Reason: "no check has taken them"}}
		})
	}
	return []checkCase{
		{temporary, "Kafka's default", fileFacts(t), Critical, says("/tmp/kafka-logs", kafkaDefault)},
		{temporary, "the second", fileFacts(t, "log.dirs=/data/a, /var/tmp/b"), Critical, says("/var/tmp/b")},
		{temporary, "the metadata log", fileFacts(t, "log.dirs=/data/a", "metadata.log.dir=/tmp/meta"), Critical, says("server.properties:2")},
		{temporary, "a like name", fileFacts(t, "log.dirs=/tmpdata,/data/tmp"), silent, nil},

		{key, "alone", fileFacts(t, "log.dir=/data"), Info, says("only log.dir")},
		{key, "hidden", fileFacts(t, "log.dir=/data", "log.dirs=/other"), Info, says("no effect")},
		{key, "log.dirs", fileFacts(t, "log.dirs=/data"), silent, nil},

		{single, "one", fileFacts(t, "log.dirs=/a"), Info, nil},
		{single, "two", fileFacts(t, "log.dirs=/a,/b"), silent, nil},

		{shared, "one filesystem", secondDirOn("disk1"), Warning, says("df -h /data/kafka '/data/my logs'")},
		{shared, "two", secondDirOn("disk2"), silent, nil},

		{foreign, "a backup", extra("backup", model.ExtraForeign), Critical, says("/data/kafka/backup")},
		{foreign, "a mount point", extra("lost+found", model.ExtraForeign), Critical, says("below the mount point")},
		{foreign, "KRaft's log", extra("__cluster_metadata-0", model.ExtraMetadata), silent, nil},

		{left, "a stray", extra("old-0.1-stray", model.ExtraStray), Warning, says("1GiB")},
		{left, "an orphan", orphan(), Warning, says("old-0")},
		{left, "an orphan, or a hidden topic", orphan("authorizer.class.name=x"), Info, says("may not describe")},
		{left, "about to be erased", removed(time.Minute), silent, nil},

		{stuck, "removed an hour ago", removed(time.Hour), Warning, says("1h ago")},
		{stuck, "expired segments", expired(report.StuckCheck), Warning, says("no check has taken them")},
		{stuck, "removed five minutes ago", removed(5 * time.Minute), silent, nil},
		{stuck, "another check's cause", expired(report.StuckFutureTimestamp), silent, nil},
	}
}

func serviceCases(t *testing.T) []checkCase {
	const refused, open, count = "broker.refused-setting", "broker.no-authentication", "broker.threads"
	const create, remove, rebalance = "broker.auto-create-topics", "broker.delete-topic-disabled", "broker.leader-rebalance-disabled"
	onCores := func(cores int, file ...string) *Facts {
		return changed(fileFacts(t, file...), func(f *Facts) { f.Cores = cores })
	}
	return []checkCase{
		{refused, "a bad number", changed(fileFacts(t), func(f *Facts) { f.ServerProblem = errors.New("server.properties: line 3: not a number") }), Critical, says("line 3: not a number")},
		{refused, "a good file", fileFacts(t), silent, nil},

		{open, "the default", fileFacts(t), Warning, says("PLAINTEXT://:9092")},
		{open, "TLS without client certificates", fileFacts(t, "listeners=OUT://:9093", "listener.security.protocol.map=OUT:SSL"), Warning, says("OUT://:9093")},
		{open, "loopback", fileFacts(t, "listeners=PLAINTEXT://127.0.0.1:9092"), Info, nil},
		{open, "beside a guarded one", fileFacts(t, "listeners=PLAINTEXT://:9092,SASL_SSL://:9093"), Info, nil},
		{open, "client certificates", fileFacts(t, "listeners=SSL://:9093", "listener.name.ssl.ssl.client.auth=required"), silent, nil},
		{open, "only the controller's", fileFacts(t, "listeners=SASL_SSL://:9092,C://:9093", "controller.listener.names=C", "listener.security.protocol.map=C:PLAINTEXT,SASL_SSL:SASL_SSL"), silent, nil},

		{create, "the default", fileFacts(t), Info, nil},
		{create, "off", fileFacts(t, "auto.create.topics.enable=FALSE"), silent, nil},
		{remove, "off", fileFacts(t, "delete.topic.enable=false"), Info, nil},
		{remove, "the default", fileFacts(t), silent, nil},
		{rebalance, "off", fileFacts(t, "auto.leader.rebalance.enable=false"), Info, nil},
		{rebalance, "the default", fileFacts(t), silent, nil},

		{count, "fewer than the disks", onCores(0, "num.io.threads=2", "log.dirs=/a,/b,/c"), Info, says("2 threads for 3 log dirs")},
		{count, "few for the cores", onCores(64), Info, says("num.io.threads=32")},
		{count, "many for the cores", onCores(4, "num.network.threads=16"), Info, says("16 threads for 4 cores")},
		{count, "the defaults on a small host", onCores(2), silent, nil},
	}
}

func TestListenersAreNotGuessedWithoutAFile(t *testing.T) {
	checks, err := Select([]string{"broker.no-authentication"}, nil)
	if diagnosis := Run(checks, &Facts{Broker: Settings{}}); err != nil || len(diagnosis.Skipped) != 1 {
		t.Errorf("got %+v, %v", diagnosis, err)
	}
}

func TestAWellRunBrokerGetsNoWarning(t *testing.T) {
	checks, err := Select([]string{"retention", "myths", "broker"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	diagnosis := Run(checks, world{
		brokers: 3,
		file:    []string{"log.dirs=/data/kafka", "listeners=SASL_SSL://:9092", "default.replication.factor=3", "min.insync.replicas=2", "log.retention.hours=72"},
		topics: []testTopic{
			busy("", 3*day, mib, mib/2, mib),
			{name: "users", config: "cleanup.policy=compact", logs: [][]retention.Segment{steadyLog(kib, 90*day)}},
			{name: "audit", config: "retention.ms=2592000000", logs: [][]retention.Segment{steadyLog(kib, 30*day)}},
			{name: "__consumer_offsets", config: "cleanup.policy=compact", internal: true, partitions: 50},
		},
	}.facts(t))
	if !diagnosis.Healthy() || len(diagnosis.Skipped) > 0 {
		t.Errorf("skipped %v, and found %+v", diagnosis.Skipped, slices.DeleteFunc(diagnosis.Findings, func(f Finding) bool { return f.Severity == Info }))
	}
}
