//go:build realkafka && linux

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/report"
)

const (
	segmentsPerPartition = 25
	recordsPerSegment    = 10
	closedRecords        = (segmentsPerPartition - 1) * recordsPerSegment
)

// bigBroker is a generated log dir and a fake broker that describes it. A real
// one would need a descriptor for each segment, and the agent's work is the same.
type bigBroker struct {
	t      *testing.T
	logDir string
	began  time.Time
	fake   *kfake.Cluster
	client *kgo.Client
	// partitions is how many each topic has.
	partitions int32

	mutex sync.Mutex
	ends  map[string]int64
	// writtenMs dates each batch after the first of the active segments, if all topics are written to together.
	writtenMs []int64
}

func newFakeBroker(t *testing.T, topics int, partitions int32, options ...kfake.Opt) (b *bigBroker, names []string) {
	names = make([]string, topics)
	for index := range names {
		names[index] = costTopic(index)
	}
	fake, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(partitions, names...))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	b = &bigBroker{t: t, began: time.Now(), fake: fake, client: costClient(t, fake.ListenAddrs()[0]), partitions: partitions, ends: map[string]int64{}}
	fake.ControlKey(kmsg.ListOffsets.Int16(), b.listOffsets)
	return b, names
}

// newDisklessBroker has no files, and answers as if it had those of newBigBroker.
func newDisklessBroker(t *testing.T, topics int) *bigBroker {
	b, names := newFakeBroker(t, topics, costPartitionsPerTopic)
	b.fake.ControlKey(kmsg.DescribeLogDirs.Int16(), b.describeLogDirs)
	b.pretendFiles(names)
	return b
}

func (b *bigBroker) pretendFiles(names []string) {
	for _, topic := range names {
		b.mutex.Lock()
		b.ends[topic] = closedRecords
		b.mutex.Unlock()
		b.writeAt(topic, b.began)
	}
}

func newBigBroker(t *testing.T, topics int, partitions int32) *bigBroker {
	b, names := newFakeBroker(t, topics, partitions)
	b.fillLogDir(names, true)
	return b
}

func (b *bigBroker) fillLogDir(names []string, withTopicIDs bool) {
	b.logDir = b.t.TempDir()
	closed := b.closedSegments()
	for _, topic := range names {
		for partition := range int(b.partitions) {
			dir := filepath.Join(b.logDir, topic+"-"+strconv.Itoa(partition))
			b.check(os.Mkdir(dir, 0o755))
			if withTopicIDs {
				b.check(os.WriteFile(filepath.Join(dir, segment.PartitionMetadataFile), segment.FormatPartitionMetadata(b.topicID(topic)), 0o644))
			}
			for _, path := range closed {
				b.check(os.Link(path, filepath.Join(dir, filepath.Base(path))))
			}
		}
		b.ends[topic] = closedRecords
		b.writeAt(topic, b.began)
	}
	// A directory that changed a moment ago is listed again at every scan.
	dirs, err := os.ReadDir(b.logDir)
	b.check(err)
	for _, dir := range dirs {
		b.check(os.Chtimes(filepath.Join(b.logDir, dir.Name()), time.Time{}, time.Now().Add(-time.Hour)))
	}
}

func (b *bigBroker) topicID(topic string) string {
	id := b.fake.TopicInfo(topic).TopicID
	return base64.RawURLEncoding.EncodeToString(id[:])
}

func (b *bigBroker) check(err error) {
	if b.t.Helper(); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bigBroker) batch(baseOffset int64, at time.Time) []byte {
	var builder segment.Builder
	builder.Start(segment.CodecNone, 1<<20)
	for offset := range int64(recordsPerSegment) {
		builder.Add(&segment.Record{Offset: offset, TimestampMs: at.UnixMilli(), Value: make([]byte, 20)})
	}
	batch, err := builder.Finish()
	b.check(err)
	batch.Place(baseOffset, 0)
	return batch
}

// closedSegments writes the files that every partition links to, an hour apart, and the active segment's indexes.
func (b *bigBroker) closedSegments() (paths []string) {
	dir := b.t.TempDir()
	for index := range int64(segmentsPerPartition) {
		base, at := index*recordsPerSegment, b.began.Add(time.Duration(index-segmentsPerPartition)*time.Hour)
		files := map[string][]byte{segment.OffsetIndexExt: nil, segment.TimeIndexExt: nil}
		if index < segmentsPerPartition-1 {
			files[segment.LogExt] = b.batch(base, at)
			files[segment.TimeIndexExt] = segment.TimeEntry{TimestampMs: at.UnixMilli(), Offset: base + recordsPerSegment - 1}.AppendTo(nil, base)
		}
		for ext, content := range files {
			path := filepath.Join(dir, segment.Name{BaseOffset: base, Ext: ext}.String())
			b.check(os.WriteFile(path, content, 0o644))
			b.check(os.Chtimes(path, at, at))
			paths = append(paths, path)
		}
	}
	return paths
}

// write appends a batch to each partition of a topic, and moves both its groups.
func (b *bigBroker) write(topic string) { b.writeAt(topic, time.Now()) }

// writeAt appends a batch for each time.
func (b *bigBroker) writeAt(topic string, times ...time.Time) {
	b.mutex.Lock()
	end := b.ends[topic]
	b.mutex.Unlock()
	var batches []byte
	for _, at := range times {
		batches, end = append(batches, b.batch(end, at)...), end+recordsPerSegment
	}
	if b.logDir != "" {
		b.appendToFiles(topic, batches)
	}
	b.mutex.Lock()
	b.ends[topic] = end
	b.mutex.Unlock()
	commitInEach(b.t, b.client, "prompt-"+topic, topic, b.partitions, end)
	commitInEach(b.t, b.client, "lagging-"+topic, topic, b.partitions, end-100)
}

// measure runs the daemon, with a change in each round, and wants all readers safe at the end.
func (b *bigBroker) measure(readers int, change func(round int)) (cpuSeconds, peakMiB float64) {
	t := b.t
	own := &meter{name: "retaind", daemon: launchDaemon(t, textFile(t, "retaind.yaml",
		fmt.Sprintf("{log_dirs: [%q], state_dir: state, listen: '127.0.0.1:0', interval: %s,", b.logDir, *costInterval),
		fmt.Sprintf("kafka: {bootstrap: [%q]}, disk: {reserve: 1MiB}}", b.fake.ListenAddrs()[0])))}
	own.awaitFirstCycle()
	measureRounds(t, []*meter{own}, change)
	cpuSeconds = own.cpuSecondsPerRound(t)
	if got := len(own.await(func(report.Report) error { return nil }).Readers); got != readers {
		t.Fatalf("/api/v1/status has %d readers, not %d", got, readers)
	}
	peakMiB = processPeakMiB(t, own.daemon)
	if got := own.metric(`retaind_readers{state="safe"}`); got != strconv.Itoa(readers) || own.metric("retaind_report_complete") != "1" {
		t.Fatalf("the agent has %q safe readers, not a complete report of %d", got, readers)
	}
	return cpuSeconds, peakMiB
}

func (b *bigBroker) appendToFiles(topic string, batch []byte) {
	active := segment.Name{BaseOffset: closedRecords, Ext: segment.LogExt}
	for partition := range int(b.partitions) {
		log, err := os.OpenFile(filepath.Join(b.logDir, topic+"-"+strconv.Itoa(partition), active.String()), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
		b.check(err)
		_, err = log.Write(batch)
		b.check(err)
		b.check(log.Close())
	}
}

func (b *bigBroker) describeLogDirs(asked kmsg.Request) (kmsg.Response, error, bool) { //nolint:revive,staticcheck // kfake's order
	b.fake.KeepControl()
	b.mutex.Lock()
	defer b.mutex.Unlock()
	const bytesPerRecord = 33
	dir := kmsg.DescribeLogDirsResponseDir{Dir: "/data", TotalBytes: 1 << 40, UsableBytes: 1 << 39}
	for name, end := range b.ends {
		topic := kmsg.DescribeLogDirsResponseDirTopic{Topic: name}
		for partition := range b.partitions {
			topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: partition, Size: end * bytesPerRecord})
		}
		dir.Topics = append(dir.Topics, topic)
	}
	response := asked.ResponseKind().(*kmsg.DescribeLogDirsResponse)
	response.Dirs = append(response.Dirs, dir)
	return response, nil, true
}

// lookUp has the closed segments an hour apart, and later records at the broker's start unless writtenMs has them.
func (b *bigBroker) lookUp(askedMs int64) (offset, timestampMs int64) {
	for index := range int64(segmentsPerPartition) {
		if at := b.began.Add(time.Duration(index+1-segmentsPerPartition) * time.Hour).UnixMilli(); at >= askedMs {
			return index * recordsPerSegment, at
		}
	}
	if index, _ := slices.BinarySearch(b.writtenMs, askedMs); index < len(b.writtenMs) {
		return int64(segmentsPerPartition+index) * recordsPerSegment, b.writtenMs[index]
	}
	return -1, -1
}

func (b *bigBroker) listOffsets(asked kmsg.Request) (kmsg.Response, error, bool) { //nolint:revive,staticcheck // kfake's order
	b.fake.KeepControl()
	b.mutex.Lock()
	defer b.mutex.Unlock()
	response := asked.ResponseKind().(*kmsg.ListOffsetsResponse)
	for _, topic := range asked.(*kmsg.ListOffsetsRequest).Topics {
		answer := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			found := kmsg.ListOffsetsResponseTopicPartition{Partition: partition.Partition}
			if partition.Timestamp == latest {
				found.Offset = b.ends[topic.Topic]
			} else if partition.Timestamp >= 0 {
				found.Offset, found.Timestamp = b.lookUp(partition.Timestamp)
			}
			answer.Partitions = append(answer.Partitions, found)
		}
		response.Topics = append(response.Topics, answer)
	}
	return response, nil, true
}

func TestCostAtFullSize(t *testing.T) {
	requireCostFlag(t)
	rows := []string{"partitions\tsegments\treaders\twritten to\tCPU an interval, ms\tof a core\tpeak resident, MiB\ttimes the first row's"}
	var firstCPU, firstMiB float64
	for _, size := range []struct{ topics, busyTopics int }{{200, 10}, {200, 200}, {2000, 100}} {
		partitions := size.topics * costPartitionsPerTopic
		t.Run(fmt.Sprintf("%d of %d partitions", size.busyTopics*costPartitionsPerTopic, partitions), func(t *testing.T) {
			b := newBigBroker(t, size.topics, costPartitionsPerTopic)
			cpu, peak := b.measure(2*partitions, func(round int) {
				for index := range size.busyTopics {
					b.write(costTopic((round*size.busyTopics + index) % size.topics))
				}
			})
			if len(rows) == 1 {
				firstCPU, firstMiB = cpu, peak
			}
			rows = append(rows, fmt.Sprintf("%d\t%d\t%d\t%d%%\t%.0f\t%.2f%%\t%.1f\tCPU %.1f, memory %.1f", partitions, partitions*segmentsPerPartition, 2*partitions,
				100*size.busyTopics/size.topics, 1000*cpu, 100*cpu/costInterval.Seconds(), peak, cpu/firstCPU, peak/firstMiB))
		})
	}
	printTable(fmt.Sprintf("The daemon over %d intervals of %s, with a scrape in each and its status at the end. Goals: under 1%% and 64 MiB; at most 12 times that at ten times the size",
		*costRounds, *costInterval), rows...)
}

func TestCostOfManyGroups(t *testing.T) {
	requireCostFlag(t)
	const groups, partitions, movingEvery = 1000, 50, 20
	b, topic := newBigBroker(t, 1, partitions), costTopic(0)
	// The broker has two groups already. These are spread over its last ten segments.
	commit := func(first, step int) {
		for index := first; index < groups-2; index += step {
			commitInEach(t, b.client, fmt.Sprintf("group-%04d", index), topic, partitions, b.ends[topic]-int64(index%100))
		}
	}
	commit(0, 1)
	cpu, peak := b.measure(groups*partitions, func(round int) {
		b.write(topic)
		commit(round%movingEvery, movingEvery)
	})
	printTable(fmt.Sprintf("The daemon over %d intervals of %s, with a scrape in each and its status at the end. In each, every partition is written to and 5%% of the groups commit",
		*costRounds, *costInterval),
		"groups\tpartitions\treaders\tCPU an interval, ms\tpeak resident, MiB", fmt.Sprintf("%d\t%d\t%d\t%.0f\t%.1f", groups, partitions, groups*partitions, 1000*cpu, peak))
}
