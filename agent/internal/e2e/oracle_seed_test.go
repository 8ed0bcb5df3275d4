//go:build realkafka

package e2e

import (
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

const (
	oracleTopics     = 110
	oraclePartitions = 2
)

var (
	// Every age is an hour or more from the time limit above it, so the test's own duration decides nothing.
	oracleAges       = []time.Duration{30 * day, 3 * day, 5 * time.Hour, time.Minute, -2 * day}
	oracleTimeLimits = []string{unlimited, unlimited, "0", millis(2 * time.Hour), millis(day), millis(day), millis(7 * day), millis(7 * day)}
	oraclePolicies   = []string{"delete", "delete", "delete", "delete", "delete", "compact,delete", "compact"}
	noTimestamp      = time.UnixMilli(-1)
)

// seededTopic is a topic with random contents, and the settings it is going to get.
type seededTopic struct {
	name     string
	settings settings
	segments [oraclePartitions][]segmentFile
	// unstamped is true for a partition in which no record has a timestamp.
	unstamped [oraclePartitions]bool
}

type seeder struct {
	*rand.Rand
	t      *testing.T
	broker *kafkatest.Broker
	admin  *kafkatest.Client
}

func pick[T any](s seeder, choices ...T) T { return choices[s.IntN(len(choices))] }

// seedTopics leaves every topic as compact,delete. Only the cleaner deletes from
// those, so while it sleeps even segments below the log start stay.
func (s seeder) seedTopics() []seededTopic {
	var wanted []kafkatest.Topic
	for range oracleTopics {
		configs := settings{
			s.broker.Cluster.SegmentBytesKey(): pick(s, "2048", "4096", "6000"),
			"segment.ms":                       pick(s, millis(7*day), millis(36500*day)),
			"index.interval.bytes":             pick(s, "1", "4096"),
			"cleanup.policy":                   "compact,delete",
			// No log is ever dirty enough to be rewritten.
			"min.cleanable.dirty.ratio": "1",
		}
		if s.broker.Cluster.Version == kafkatest.Kafka4 {
			configs["message.timestamp.after.max.ms"] = millis(365 * day)
		}
		wanted = append(wanted, kafkatest.Topic{Name: uniqueName(s.t), Partitions: oraclePartitions, Configs: configs})
	}
	s.admin.CreateTopics(wanted...)

	topics := make([]seededTopic, len(wanted))
	for index := range topics {
		topic := &topics[index]
		topic.name = wanted[index].Name
		for partition := range int32(oraclePartitions) {
			topic.segments[partition], topic.unstamped[partition] = s.seedPartition(topic.name, partition)
		}
		topic.settings = settings{
			"cleanup.policy":  pick(s, oraclePolicies...),
			"retention.ms":    pick(s, oracleTimeLimits...),
			"retention.bytes": s.sizeLimit(topic.segments[0]),
		}
	}
	return topics
}

func (s seeder) seedPartition(topic string, partition int32) (files []segmentFile, unstamped bool) {
	batches, timestamp := pick(s, 0, 1, 4, 8, 10, 12, 14, 16), s.timestamps()
	var end int64
	unstamped = true
	for batch := range batches {
		records := make([]kafkatest.Record, 1+s.IntN(3))
		for index := range records {
			records[index] = kafkatest.Record{Key: []byte("k"), Value: make([]byte, s.IntN(600)), Time: timestamp(float64(batch) / float64(batches))}
			unstamped = unstamped && records[index].Time.Equal(noTimestamp)
		}
		end = s.admin.ProduceBatch(topic, partition, records...)
	}
	files = segmentFiles(s.t, s.broker, topic, partition)
	// A file's own time must count only where its records have none.
	for _, file := range files {
		at := time.Now().Add(-pick(s, oracleAges[:4]...))
		if err := os.Chtimes(file.path, at, at); err != nil {
			s.t.Fatal(err)
		}
	}
	if s.IntN(4) == 0 {
		boundary := pick(s, files...).baseOffset
		s.admin.DeleteRecords(topic, partition, min(max(pick(s, boundary-1, boundary, boundary+1, end), 0), end))
	}
	return files, unstamped
}

// timestamps returns one way in which producers stamp records, by how far through the log they are.
func (s seeder) timestamps() func(progress float64) time.Time {
	ago := func(age time.Duration) time.Time { return time.Now().Add(-age) }
	inOrder := func(progress float64) time.Time { return ago(oracleAges[int(progress*4)]) }
	withStrays := func(strays ...time.Time) func(float64) time.Time {
		return func(progress float64) time.Time {
			if s.IntN(8) == 0 {
				return pick(s, strays...)
			}
			return inOrder(progress)
		}
	}
	return pick(s,
		inOrder,
		withStrays(ago(oracleAges[4])),
		withStrays(noTimestamp, time.UnixMilli(0), time.UnixMilli(time.Now().Unix())),
		func(progress float64) time.Time { return inOrder(0.99 - progress) },
		func(float64) time.Time { return ago(pick(s, oracleAges...)) },
		func(float64) time.Time { return ago(oracleAges[0]) },
		func(float64) time.Time { return noTimestamp },
	)
}

// sizeLimit is mostly within a byte of what would remain without some leading segments.
func (s seeder) sizeLimit(files []segmentFile) string {
	remaining := bytesOf(files[min(1+s.IntN(len(files)), len(files)-1):])
	return strconv.FormatInt(pick(s, -1, -1, -1, -1, 0, 1<<30, remaining-1, remaining, remaining, remaining+1, remaining+1), 10)
}

func bytesOf(files []segmentFile) (total int64) {
	for _, file := range files {
		total += file.bytes
	}
	return total
}
