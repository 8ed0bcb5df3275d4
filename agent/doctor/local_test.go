package doctor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	psdisk "github.com/shirou/gopsutil/v3/disk"

	"github.com/retaind/retaind/agent/internal/brokerproc"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

func localCases(t *testing.T) []checkCase {
	return slices.Concat(clientCases(t), jvmCases(t), hostCases(t), savedFileCases())
}

func localCase(check, name string, facts *Facts, want Severity, mentions ...string) checkCase {
	return checkCase{check: check, name: name, facts: facts, want: want, mentions: mentions}
}

func withFile(facts *Facts, role role, text string) *Facts {
	facts.files = append(facts.files, parseSavedFile(role, string(role)+".properties", []byte(text)))
	return facts
}

func clientCases(t *testing.T) []checkCase {
	producer := func(text string, broker ...string) *Facts {
		return withFile(fileFacts(t, broker...), producerRole, text)
	}
	consumer := func(text string, broker ...string) *Facts {
		return withFile(fileFacts(t, broker...), consumerRole, text)
	}
	withTopic := func(facts *Facts) *Facts {
		const key = "max.message.bytes"
		facts.Topics = []Topic{{Name: "videos", Config: Settings{key: {Key: key, Value: "104857600", Set: true}}}}
		facts.Cluster = &kafka.Cluster{Topics: []kafka.Topic{{Name: "videos", Partitions: make([]kafka.Partition, 100)}}}
		return facts
	}
	return []checkCase{
		localCase("client.one-bootstrap-server", "one", consumer("bootstrap.servers=a:9092,"), Info, "consumer.properties:1"),
		localCase("client.one-bootstrap-server", "two", producer("bootstrap.servers=a:9092, b:9092"), silent),
		localCase("client.acks", "leader", producer("acks = 1 "), Warning, "acks=1"),
		localCase("client.acks", "none", producer("acks=0"), Warning, "no answer"),
		localCase("client.acks", "unset", producer(""), Info, "before 3.0"),
		localCase("client.acks", "all by number", producer("acks=-1"), silent),
		localCase("client.request-size", "over", producer("max.request.size=2000001", "message.max.bytes=2000000"), Warning, "max.request.size=2000000", "server.properties:1"),
		localCase("client.request-size", "a topic takes it", withTopic(producer("max.request.size=5000000")), Info),
		localCase("client.request-size", "defaults", producer(""), silent),
		localCase("client.fetch-size", "under the broker's", consumer("fetch.max.bytes=1048576"), Info, "fetch.max.bytes=1048588"),
		localCase("client.fetch-size", "under a topic's", withTopic(consumer("")), Info, "topic videos"),
		localCase("client.fetch-size", "defaults", consumer(""), silent),
		localCase("client.compression", "default", producer(""), Info, "lz4"),
		localCase("client.compression", "zstd", producer("compression.type=zstd"), silent),
		localCase("client.batch-size", "over the limit", producer("batch.size=2097152"), Warning, "message.max.bytes"),
		localCase("client.batch-size", "as records", producer("batch.size=500"), Info, "500B"),
		localCase("client.batch-size", "default", producer(""), silent),
		localCase("client.linger", "short", producer("linger.ms=99"), Info),
		localCase("client.linger", "long", producer("linger.ms=60000"), Info, "1m"),
		localCase("client.linger", "usual", producer("linger.ms=100"), silent),
		localCase("client.buffer-memory", "no batch", producer("buffer.memory=32"), Critical, "33554432"),
		localCase("client.buffer-memory", "no large record", producer("max.request.size=50000000"), Warning, "buffer.memory=50000000"),
		localCase("client.buffer-memory", "many partitions", withTopic(producer("batch.size=1000000")), Info, "100 partitions of videos"),
		localCase("client.buffer-memory", "defaults", withTopic(producer("")), silent),
		localCase("client.session-timeout", "one heartbeat", consumer("session.timeout.ms=3000"), Critical),
		localCase("client.session-timeout", "under three", consumer("session.timeout.ms=8999"), Warning, "session.timeout.ms=9000"),
		localCase("client.session-timeout", "three", consumer("session.timeout.ms=9000"), silent),
		localCase("client.poll-interval", "past retention", consumer("max.poll.interval.ms=2147483647"), Warning, "after 7d"),
		localCase("client.poll-interval", "no retention", consumer("max.poll.interval.ms=2147483647", "log.retention.ms=-1"), silent),
		localCase("client.poll-interval", "tight", consumer("max.poll.records=10000"), Info, "30 ms"),
		localCase("client.poll-interval", "defaults", consumer(""), silent),
		localCase("client.auto-commit", "default", consumer(""), Info),
		localCase("client.auto-commit", "off", consumer("enable.auto.commit=FALSE"), silent),
		localCase("client.offset-reset", "default", consumer(""), Warning, "auto.offset.reset=latest"),
		localCase("client.offset-reset", "earliest", consumer("auto.offset.reset=earliest"), Info),
		localCase("client.offset-reset", "none", consumer("auto.offset.reset=none"), silent),
	}
}

func jvmFacts(t *testing.T, memoryGiB int64, flags string) *Facts {
	facts := fileFacts(t)
	facts.process = &brokerProcess{Process: brokerproc.Process{PID: 42, JVMFlags: strings.Fields(flags)}, memoryBytes: memoryGiB << 30}
	return facts
}

func jvmCases(t *testing.T) []checkCase {
	const stock = "-Xmx1G -Xms1G -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35"
	return []checkCase{
		localCase("jvm.heap-size", "the last flag wins", jvmFacts(t, 64, "-Xmx1g -XX:MaxHeapSize=6145m"), Info, "6145m", "process, 42"),
		localCase("jvm.heap-size", "a share", jvmFacts(t, 64, "-XX:MaxRAMPercentage=75.0"), Info, "48GiB"),
		localCase("jvm.heap-size", "no flag", jvmFacts(t, 64, ""), Info, "16GiB"),
		localCase("jvm.heap-size", "six", jvmFacts(t, 64, "-Xmx6442450944"), silent),
		localCase("jvm.collector", "parallel", jvmFacts(t, 64, "-Xmx6g -XX:+UseG1GC -XX:-UseG1GC -XX:+UseParallelGC"), Warning, "Replace -XX:+UseParallelGC with -XX:+UseG1GC"),
		localCase("jvm.collector", "serial and small", jvmFacts(t, 64, "-Xmx512m -XX:+UseSerialGC"), Info),
		localCase("jvm.collector", "ZGC", jvmFacts(t, 64, "-XX:+UseZGC"), Info, "UseZGC"),
		localCase("jvm.collector", "none", jvmFacts(t, 64, ""), Info, "no collector"),
		localCase("jvm.collector", "stock", jvmFacts(t, 64, stock), silent),
		localCase("jvm.pause-target", "default", jvmFacts(t, 64, "-XX:+UseG1GC"), Info, "200 ms"),
		localCase("jvm.pause-target", "not G1", jvmFacts(t, 64, "-XX:+UseZGC"), silent),
		localCase("jvm.pause-target", "stock", jvmFacts(t, 64, stock), silent),
		localCase("jvm.initiating-occupancy", "late", jvmFacts(t, 64, stock+" -XX:InitiatingHeapOccupancyPercent=70"), Info, "70%"),
		localCase("jvm.initiating-occupancy", "stock", jvmFacts(t, 64, stock), silent),
		localCase("jvm.page-cache", "half a segment", jvmFacts(t, 4, "-Xmx3584m"), Warning, "512MiB of 4GiB"),
		localCase("jvm.page-cache", "a segment", jvmFacts(t, 4, "-Xmx3g"), silent),
	}
}

func hostCases(t *testing.T) []checkCase {
	mounted := func(kind, options string, inodesUsed int64) *Facts {
		return &Facts{Local: Local{host: &host{mounts: []mount{{"/data 1", kind, strings.Split(options, ","), 1000, inodesUsed}}}}}
	}
	withSegments := func(facts *Facts, count int) *Facts {
		facts.LogDirs = []model.LogDir{{Replicas: []model.Replica{{Segments: make([]retention.Segment, count)}}}}
		return facts
	}
	limited := func(open, limit int64) *Facts {
		return &Facts{Local: Local{process: &brokerProcess{openFiles: open, openFilesLimit: limit}}}
	}
	// The kernel is tuned but for the given lines, which the broker's file has too.
	kernel := func(lines ...string) *Facts {
		facts := fileFacts(t, slices.Concat([]string{
			"vm.max_map_count=655360", "vm.swappiness=1", "vm.overcommit_memory=0",
			"net.core.rmem_default=131072", "net.core.wmem_default=131072", "net.core.rmem_max=2097152", "net.core.wmem_max=2097152",
			"net.ipv4.tcp_rmem=4096 65536 2097152", "net.ipv4.tcp_wmem=4096 65536 2097152",
		}, lines)...)
		facts.host = &host{kernel: facts.Broker}
		return facts
	}
	return []checkCase{
		localCase("host.filesystem", "memory", mounted("tmpfs", "rw", 0), Warning, "reboot"),
		localCase("host.filesystem", "container", mounted("overlay", "rw", 0), Warning, "container"),
		localCase("host.filesystem", "FUSE", mounted("fuse.s3fs", "rw", 0), Warning, "fuse.s3fs"),
		localCase("host.filesystem", "other", mounted("zfs", "rw", 0), Info),
		localCase("host.filesystem", "XFS", mounted("xfs", "rw", 0), silent),
		localCase("host.filesystem", "ext4", mounted("ext4", "rw", 0), silent),
		localCase("host.atime", "relatime", mounted("xfs", "rw,relatime", 0), Info, "noatime '/data 1'"),
		localCase("host.atime", "noatime", mounted("xfs", "rw,noatime", 0), silent),
		localCase("host.inodes", "nearly none", mounted("ext4", "rw", 900), Critical, "100 more files"),
		localCase("host.inodes", "few", mounted("ext4", "rw", 750), Warning),
		localCase("host.inodes", "enough", mounted("ext4", "rw", 749), silent),
		localCase("host.open-files-limit", "low", limited(0, 65_535), Warning, "LimitNOFILE"),
		localCase("host.open-files-limit", "usual", limited(0, 65_536), silent),
		localCase("host.open-files", "segments alone", withSegments(limited(0, 4096), 4000), Critical, "4000 of the 4096"),
		localCase("host.open-files", "with connections", withSegments(limited(3200, 4096), 100), Warning, "100 of them"),
		localCase("host.open-files", "room", withSegments(limited(300, 4096), 100), silent),
		localCase("host.map-count", "nearly full", withSegments(kernel("vm.max_map_count=1000"), 450), Critical, "900 indexes"),
		localCase("host.map-count", "filling", withSegments(kernel("vm.max_map_count=1000"), 400), Warning),
		localCase("host.map-count", "Linux's default", kernel("vm.max_map_count=65530"), Info, "sysctl -w vm.max_map_count=655360"),
		localCase("host.map-count", "tuned", withSegments(kernel(), 450), silent),
		localCase("host.swappiness", "Linux's default", kernel("vm.swappiness=60"), Info, "vm.swappiness=1"),
		localCase("host.swappiness", "tuned", kernel(), silent),
		localCase("host.overcommit", "strict", kernel("vm.overcommit_memory=2"), Info),
		localCase("host.overcommit", "tuned", kernel(), silent),
		localCase("host.socket-buffers", "small maximum", kernel("net.core.wmem_max=212992"), Info, "208KiB"),
		localCase("host.socket-buffers", "small default", kernel("net.core.rmem_default=65536"), Info, "rmem_default=131072"),
		localCase("host.socket-buffers", "the broker asks for more", kernel("socket.send.buffer.bytes=8388608"), Info, "wmem_max=8388608"),
		localCase("host.socket-buffers", "tuned", kernel(), silent),
		localCase("host.tcp-buffers", "small", kernel("net.ipv4.tcp_wmem=4096 16384 2097152"), Info, "'net.ipv4.tcp_wmem=4096 65536 2097152'"),
		localCase("host.tcp-buffers", "past the maximum", kernel("net.ipv4.tcp_rmem=4096 131072 6291456"), Info, "rmem_max=6291456"),
		localCase("host.tcp-buffers", "tuned", kernel(), silent),
	}
}

func TestLocalChecksSayWhyTheyAreSkipped(t *testing.T) {
	unseen := jvmFacts(t, 64, "")
	unseen.process.HasUnseenFlags, unseen.host = true, &host{mounts: []mount{{point: "/", kind: "btrfs"}}}
	copied, err := GatherLocal(t.Context(), LocalSource{ServerProperties: writeTree(t, map[string]string{"f": "log.dirs=/absent"}) + "/f"})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		check  string
		facts  *Facts
		reason string
	}{
		{"client.acks", unseen, "--producer-properties"},
		{"client.offset-reset", withFile(&Facts{}, consumerRole, "\xff\xfea\x00"), "Java cannot read"},
		{"jvm", unseen, "more flags"},
		{"jvm", &Facts{Local: copied}, "no broker's process"},
		{"host.swappiness", &Facts{Local: copied}, "may not be its host"},
		{"host.swappiness", unseen, "does not show vm.swappiness"},
		{"host.inodes", unseen, "no number of inodes"},
		{"host.open-files", unseen, "limits"},
	} {
		checks, _ := Select([]string{test.check}, nil)
		diagnosis := Run(checks, test.facts)
		if len(diagnosis.Ran) > 0 || !strings.Contains(diagnosis.Skipped[0].Reason, test.reason) {
			t.Errorf("%s: want %q, got %+v", test.check, test.reason, diagnosis)
		}
	}
}

func writeTree(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestGatherLocalRefusesAFileThatItCannotRead(t *testing.T) {
	root := writeTree(t, map[string]string{"large": strings.Repeat("#", 1<<20+1)})
	for name, want := range map[string]string{"absent": "producer's properties", "large": "larger than 1MiB", ".": "directory"} {
		if _, err := GatherLocal(t.Context(), LocalSource{ProducerProperties: filepath.Join(root, name)}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAProcessIsTheBrokersOnlyOnEvidence(t *testing.T) {
	ours, theirs := t.TempDir(), t.TempDir()
	root := writeTree(t, map[string]string{"ours": "log.dirs=/absent, " + ours, "copy": "log.dirs=" + ours, "theirs": "log.dir=" + theirs})
	for _, test := range []struct {
		file, override string
		want           bool
	}{{"ours", "", true}, {"copy", "", true}, {"theirs", "", false}, {"absent", "", false}, {"ours", theirs, false}, {"theirs", ours, true}} {
		broker := brokerproc.Process{ServerProperties: filepath.Join(root, test.file)}
		if test.override != "" {
			broker.Overrides = map[string]string{"log.dirs": test.override}
		}
		if got := serves(broker, LocalSource{ServerProperties: filepath.Join(root, "ours"), LogDirs: []string{ours}}); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestMemoryIsTheLowestLimitAboveTheProcess(t *testing.T) {
	root := writeTree(t, map[string]string{"a/memory.max": "300\n", "a/b/memory.max": "max\n", "memory/memory.limit_in_bytes": "200\n"})
	for membership, want := range map[string]int64{"0::/a/b\n": 300, "0::/c\n": 1000, "5:cpu:/a\n4:memory:/docker/1\n": 200, "": 1000} {
		if got := withinCgroup(1000, root, membership); got != want {
			t.Errorf("%q: got %d, want %d", membership, got, want)
		}
	}
}

func TestMountOfTakesTheDeepestAndLast(t *testing.T) {
	table := []psdisk.PartitionStat{{Mountpoint: "/data", Fstype: "autofs"}, {Mountpoint: "/data", Fstype: "xfs"}, {Mountpoint: "/", Fstype: "ext4"}}
	for path, want := range map[string]string{"/data": "xfs", "/data/kafka": "xfs", "/data2": "ext4"} {
		if got := mountOf(path, table).kind; got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
