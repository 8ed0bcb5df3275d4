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

// streamOptions describe a [stream].
type streamOptions struct {
	// Bootstrap is the broker's host:port.
	Bootstrap    string
	Topic, Group string
	// RetentionBytes becomes the topic's retention.bytes.
	RetentionBytes int64
	// RecordBytes is the size of a value, its number included.
	RecordBytes int
}

// stream is a topic of one partition, with its producer and its consumer
// group. They know nothing of retaind: records are numbered, so that a consumer
// can tell by itself what it missed. Its methods are for one goroutine.
type stream struct {
	options  streamOptions
	producer sarama.SyncProducer
	written  int64
	counter  counter
	// consumer is nil while the group has no member.
	consumer *consumer
}

// openStream creates the topic and connects the producer.
func openStream(options streamOptions) (*stream, error) {
	if err := createTopic(options); err != nil {
		return nil, fmt.Errorf("create the topic %s: %w", options.Topic, err)
	}
	producer, err := sarama.NewSyncProducer([]string{options.Bootstrap}, clientConfig())
	if err != nil {
		return nil, fmt.Errorf("connect the producer of %s: %w", options.Topic, err)
	}
	return &stream{options: options, producer: producer}, nil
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

func createTopic(options streamOptions) error {
	admin, err := sarama.NewClusterAdmin([]string{options.Bootstrap}, clientConfig())
	if err != nil {
		return err
	}
	defer admin.Close()
	return admin.CreateTopic(options.Topic, &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1, ConfigEntries: map[string]*string{
		"retention.bytes": new(strconv.FormatInt(options.RetentionBytes, 10)),
		"segment.bytes":   new(strconv.FormatInt(options.RetentionBytes/segmentsKept, 10)),
	}}, false)
}

// Produce writes the next count records, and returns once the broker has them.
func (s *stream) Produce(count int) error {
	messages := make([]*sarama.ProducerMessage, count)
	for i := range messages {
		value := make([]byte, max(s.options.RecordBytes, numberBytes))
		binary.BigEndian.PutUint64(value, uint64(s.written)+uint64(i))
		messages[i] = &sarama.ProducerMessage{Topic: s.options.Topic, Value: sarama.ByteEncoder(value)}
	}
	if err := s.producer.SendMessages(messages); err != nil {
		// The list's own text is only a count.
		if failures, ok := errors.AsType[sarama.ProducerErrors](err); ok {
			err = failures[0].Err
		}
		return fmt.Errorf("write to %s: %w", s.options.Topic, err)
	}
	s.written += int64(count)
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
