package demo

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/IBM/sarama"
)

const (
	numberBytes = 8
	// segmentsKept makes deletion come in small steps.
	segmentsKept = 16
)

// stream is a topic of one partition, with its producer and its consumer
// group. They know nothing of retaind: records are numbered, so that a consumer
// can tell by itself what it missed. Its methods are for one goroutine.
type stream struct {
	topic, group string
	// bootstrap is the broker's host:port.
	bootstrap string
	producer  sarama.SyncProducer
	written   int64
	counter   counter
	// leave stops the consumer. It is nil while the group has no member.
	leave func() error
}

// Open creates the topic and connects the producer.
func (s *stream) Open(bootstrap string) (err error) {
	s.bootstrap = bootstrap
	if err := s.createTopic(); err != nil {
		return fmt.Errorf("create the topic %s: %w", s.topic, err)
	}
	s.producer, err = sarama.NewSyncProducer([]string{bootstrap}, clientConfig())
	if err != nil {
		return fmt.Errorf("connect the producer of %s: %w", s.topic, err)
	}
	return nil
}

func clientConfig() *sarama.Config {
	config := sarama.NewConfig()
	config.ClientID = "retaind-demo"
	config.Version = sarama.V3_6_0_0
	// A retry must not write a number twice.
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Net.MaxOpenRequests = 1
	config.Producer.Return.Successes = true
	// After a loss the group goes on from the oldest record left, without an error, as most do.
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = 100 * time.Millisecond
	config.Consumer.MaxWaitTime = 100 * time.Millisecond
	config.Consumer.Group.Session.Timeout = time.Minute
	return config
}

func (s *stream) createTopic() error {
	admin, err := sarama.NewClusterAdmin([]string{s.bootstrap}, clientConfig())
	if err != nil {
		return err
	}
	defer admin.Close()
	return admin.CreateTopic(s.topic, &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1, ConfigEntries: map[string]*string{
		"retention.bytes": new(strconv.FormatInt(RetentionBytes, 10)),
		"segment.bytes":   new(strconv.FormatInt(RetentionBytes/segmentsKept, 10)),
	}}, false)
}

// Produce writes the next batch of records, and returns once the broker has them.
func (s *stream) Produce() error {
	messages := make([]*sarama.ProducerMessage, BatchRecords)
	for i := range messages {
		value := make([]byte, RecordBytes)
		binary.BigEndian.PutUint64(value, uint64(s.written)+uint64(i))
		messages[i] = &sarama.ProducerMessage{Topic: s.topic, Value: sarama.ByteEncoder(value)}
	}
	if err := s.producer.SendMessages(messages); err != nil {
		// The list's own text is only a count.
		if failures, ok := errors.AsType[sarama.ProducerErrors](err); ok {
			err = failures[0].Err
		}
		return fmt.Errorf("write to %s: %w", s.topic, err)
	}
	s.written += BatchRecords
	return nil
}

// Tally returns the clients' own counts so far.
func (s *stream) Tally() Tally {
	tally := s.counter.tally()
	tally.Written = s.written
	return tally
}

// Close stops both clients. The topic stays.
func (s *stream) Close() error { return errors.Join(s.StopConsumer(), s.producer.Close()) }
