//go:build realkafka

package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

const (
	estateTopics     = 30
	estatePartitions = 3
	// quietPartition of the topic "sessions" gets no new records.
	quietPartition = 2

	// The two dormant readers, and the one that stalls.
	movedGroup, movedFrom          = "checkout", "orders-v1"
	abandonedGroup, abandonedTopic = "old-poc", "clicks"
	stallingGroup, stallingTopic   = "billing", "orders-paid"
)

// estateTraffic is an estate's producers and consumers.
type estateTraffic struct {
	t       *testing.T
	cluster *kafkatest.Cluster
	admin   *kafkatest.Client
	// running ends with the test.
	running context.Context
	workers sync.WaitGroup
	topics  []string

	// stalled stops stallingGroup's reading. Its member stays in the group.
	stalled atomic.Bool
	jobRuns atomic.Int32
}

// startEstateTraffic back-dates records and commits, so that the estate looks as if it had run for days.
func startEstateTraffic(t *testing.T, cluster *kafkatest.Cluster) *estateTraffic {
	running, stop := context.WithCancel(t.Context())
	e := &estateTraffic{t: t, cluster: cluster, admin: cluster.Client(t), running: running}
	t.Cleanup(func() {
		stop()
		e.workers.Wait()
	})
	e.createTopics()

	// An hourly job on a 12 h topic and a 10-minute job on a 1 h topic, each shortly before its next run.
	e.backDate("events", 12*time.Hour, 20*time.Minute, "hourly-export", 54*time.Minute)
	e.backDate("metrics", time.Hour, 2*time.Minute, "rollup", 7*time.Minute)
	// A live service's old commits on a topic that it has left. Retention passes them during the test.
	e.backDate(movedFrom, day-4*time.Minute, 2*time.Hour, movedGroup, day)
	// An abandoned group, five hours from its loss.
	e.backDate(abandonedTopic, 7*day-5*time.Hour, 12*time.Hour, abandonedGroup, 7*day)
	// Records from before a "latest" consumer's time, which expire during the test.
	e.admin.Produce("sessions", quietPartition, aged(10, 55*time.Minute)...)

	e.workers.Go(e.produce)
	e.serve(movedGroup, kgo.NewOffset().AtStart(), "orders-v2")
	e.serve("presence", kgo.NewOffset().AtEnd(), "sessions")
	e.serve(stallingGroup, kgo.NewOffset().AtStart(), stallingTopic)
	for index, topics := range slices.Collect(slices.Chunk(e.topics[7:], 6)) {
		e.serve(fmt.Sprint("service-", index), kgo.NewOffset().AtStart(), topics...)
	}
	e.schedule("hourly-export", "events", 6*time.Minute, time.Hour)
	e.schedule("rollup", "metrics", 3*time.Minute, 10*time.Minute)
	return e
}

func (e *estateTraffic) createTopics() {
	var topics []kafkatest.Topic
	add := func(name string, keeps, segment time.Duration) {
		e.topics = append(e.topics, name)
		topics = append(topics, kafkatest.Topic{
			Name: name, Partitions: estatePartitions, Replicas: 3, Configs: settings{"retention.ms": millis(keeps), "segment.ms": millis(segment)},
		})
	}
	add("events", 12*time.Hour, time.Hour)
	add("metrics", time.Hour, 5*time.Minute)
	add("sessions", time.Hour, 5*time.Minute)
	add(movedFrom, day, time.Hour)
	add("orders-v2", day, time.Hour)
	add(abandonedTopic, 7*day, time.Hour)
	add(stallingTopic, 10*time.Minute, time.Minute)
	for len(topics) < estateTopics {
		keeps := []time.Duration{time.Hour, 12 * time.Hour, 3 * day, 7 * day}[len(topics)%4]
		add(fmt.Sprint("app-", len(topics)), keeps, keeps/7)
	}
	e.admin.CreateTopics(topics...)
}

// backDate fills a topic with a record every step, and commits for a group those that are older than readUpTo.
func (e *estateTraffic) backDate(topic string, oldest, step time.Duration, group string, readUpTo time.Duration) {
	for partition := range int32(estatePartitions) {
		var commit int64
		for age := oldest; age > 0; age -= step {
			next := e.admin.Produce(topic, partition, aged(1, age)...)
			if age > readUpTo {
				commit = next
			}
		}
		e.admin.Commit(group, topic, partition, commit)
	}
}

// connect is for any goroutine. It returns nil if it has failed the test.
func (e *estateTraffic) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(e.cluster.Bootstrap()...))...)
	if err != nil {
		e.t.Error(err)
	}
	return client
}

// pause is false once the test has ended.
func (e *estateTraffic) pause(duration time.Duration) bool {
	select {
	case <-e.running.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

func (e *estateTraffic) produce() {
	producer := e.connect(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if producer == nil {
		return
	}
	defer producer.Close()
	for e.pause(3 * time.Second) {
		for _, topic := range e.topics {
			for partition := range int32(estatePartitions) {
				if topic != "sessions" || partition != quietPartition {
					producer.Produce(e.running, &kgo.Record{Topic: topic, Partition: partition, Value: make([]byte, 200)}, nil)
				}
			}
		}
	}
}

// serve runs a consumer that commits what it has read every five seconds, and nothing for a partition that gave it no record.
func (e *estateTraffic) serve(group string, reset kgo.Offset, topics ...string) {
	e.workers.Go(func() {
		member := e.connect(kgo.ClientID(group+"-1"), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topics...), kgo.ConsumeResetOffset(reset))
		if member == nil {
			return
		}
		defer member.Close()
		for e.pause(time.Second) {
			if group != stallingGroup || !e.stalled.Load() {
				member.PollFetches(e.running)
			}
		}
	})
}

// schedule runs a job that joins, reads for twenty seconds, commits and leaves.
func (e *estateTraffic) schedule(group, topic string, first, every time.Duration) {
	e.workers.Go(func() {
		for wait := first; e.pause(wait); wait = every {
			member := e.connect(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
			if member == nil {
				return
			}
			reading, stop := context.WithTimeout(e.running, 20*time.Second)
			records := 0
			for reading.Err() == nil {
				records += member.PollFetches(reading).NumRecords()
			}
			stop()
			err := member.CommitUncommittedOffsets(e.running)
			if err == nil && records > 0 {
				e.jobRuns.Add(1)
			}
			member.Close()
		}
	})
}
