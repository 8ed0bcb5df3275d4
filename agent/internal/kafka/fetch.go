package kafka

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/units"
)

const (
	// An answer holds up to fetchBytes, and less under a quota. A larger batch still comes whole.
	fetchBytes      = 1 << 20
	leastFetchBytes = 16 << 10
	// maxFetchAnswerBytes is the largest request that a broker takes by default, and so the largest batch.
	maxFetchAnswerBytes = 100 << 20
)

// Read visits the records of partition 0 from an offset up to the high watermark,
// without waiting for more. It holds one fetch and one record at a time. next is
// the offset to go on from, with an error too.
func (c *Client) Read(ctx context.Context, topic string, from int64, visit func(Record)) (next int64, err error) {
	position := cursor{next: from, visit: visit}
	leader, err := c.findLeader(ctx, topic)
	if err == nil {
		err = c.read(ctx, leader, topic, &position)
	}
	if err != nil {
		return position.next, fmt.Errorf("read topic %q from offset %d: %w", topic, position.next, err)
	}
	return position.next, nil
}

func (c *Client) read(ctx context.Context, leader, topic string, position *cursor) error {
	if position.next < 0 {
		return ErrOutOfRange
	}
	maxBytes, patience := int32(fetchBytes), c.options.ThrottlePatience
	// The first answer fixes the end, so that busy writers cannot keep us here.
	for end := int64(-1); end < 0 || position.next < end; {
		from := position.next
		answer, err := c.fetch(ctx, leader, topic, position, maxBytes)
		if throttle, ok := errors.AsType[throttledError](err); ok && time.Duration(throttle) <= patience {
			// A quota refuses a whole answer, so a smaller one gets through sooner.
			maxBytes, patience = max(maxBytes/2, leastFetchBytes), patience-time.Duration(throttle)
			if err := c.pause(ctx, time.Duration(throttle)); err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return err
		}
		if end < 0 {
			end = position.endOf(answer)
		}
		position.aborted = answer.AbortedTransactions
		if err := position.unpack(answer.RecordBatches); err != nil {
			return err
		}
		if position.next == from && from < end {
			return fmt.Errorf("the leader sent nothing at offset %d, below its high watermark %d", from, end)
		}
	}
	return nil
}

// A throttledError is an answer that a quota has emptied, with the time to wait.
type throttledError time.Duration

func (e throttledError) Error() string {
	return fmt.Sprintf("a fetch quota throttles retaind for %s: if this lasts, raise consumer_byte_rate for it", time.Duration(e))
}

func (c *Client) pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.lifetime.Done():
		return errClosed
	case <-time.After(duration):
		return nil
	}
}

// fetch goes past sarama, which decompresses a whole answer at once, however large that makes it.
func (c *Client) fetch(ctx context.Context, leader, topic string, position *cursor, maxBytes int32) (*kmsg.FetchResponseTopicPartition, error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = position.partition, position.next, maxBytes
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.MaxBytes = -1, maxBytes
	if position.onlyCommitted {
		request.IsolationLevel = int8(sarama.ReadCommitted)
	}
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}

	var response *kmsg.FetchResponse
	err := c.inquire(ctx, leader, func(conn *connection) (err error) {
		if request.Version, err = conn.version(apiFetch); err != nil {
			return err
		}
		// sarama and the pool leave their deadlines behind. The context is the limit.
		if err := conn.socket.SetDeadline(time.Time{}); err != nil {
			return err
		}
		response, err = roundTrip[*kmsg.FetchResponse](conn.socket, c.options.ClientID, request, maxFetchAnswerBytes)
		if err == nil && response.ThrottleMillis > 0 {
			// The broker stops listening to this connection for that long, and other requests must not wait.
			conn.retireAt = time.Now()
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", leader, err)
	}
	acl := c.needs(onTopic("Read", topic))
	switch {
	case response.ErrorCode != 0:
		return nil, refusal(sarama.KError(response.ErrorCode), "", acl)
	case len(response.Topics) == 1 && len(response.Topics[0].Partitions) == 1:
		answer := &response.Topics[0].Partitions[0]
		return answer, refusal(sarama.KError(answer.ErrorCode), "", acl)
	case response.ThrottleMillis > 0:
		return nil, throttledError(time.Duration(response.ThrottleMillis) * time.Millisecond)
	}
	return nil, errOmitted
}

// A cursor hands on the records of one fetch after another.
type cursor struct {
	next    int64
	visit   func(Record)
	records segment.RecordReader

	partition     int32
	onlyCommitted bool
	// aborted are the transactions of the latest fetch whose marker has yet to come.
	aborted []abortedTransaction
}

// unpack moves past the whole batches of a fetch, which may end with a part of one.
func (c *cursor) unpack(data []byte) error {
	const lengthAt, lengthEnd = 8, 12
	for len(data) >= lengthEnd && int64(binary.BigEndian.Uint32(data[lengthAt:])) <= int64(len(data)-lengthEnd) {
		batch, err := segment.ParseBatch(data)
		if errors.Is(err, segment.ErrOldFormat) {
			return errors.New("the topic uses a message format from before Kafka 0.11: raise its message.format.version")
		}
		if err != nil {
			return fmt.Errorf("the batch is damaged: %w", err)
		}
		header := batch.Header()
		if !c.passesOver(batch) {
			c.visitBatch(batch)
		}
		c.next, data = max(c.next, header.LastOffset+1), data[len(batch):]
	}
	return nil
}

// visitBatch passes over the records before the cursor, which the first batch may have.
func (c *cursor) visitBatch(batch segment.Batch) {
	c.records.Reset(batch, MaxRecordBytes)
	for {
		stored, oversizedBytes := c.records.NextOrOutline()
		if stored == nil {
			break
		}
		if stored.Offset < c.next {
			continue
		}
		record := RecordOf(stored)
		if batch.LogAppendTime() {
			record.AppendedMs = stored.TimestampMs
		}
		if oversizedBytes > 0 {
			record.Err = tooLarge(oversizedBytes)
		}
		c.visit(record)
		c.next = stored.Offset + 1
	}
	// Its checksum is right, so fetching it again would not help.
	if err := c.records.Err(); err != nil {
		c.visit(Record{Offset: max(c.next, batch.Header().BaseOffset), Err: whyNotUnpacked(err)})
	}
}

// whyNotUnpacked tells a batch that may hide retaind's records from one that cannot: neither
// retaind nor a broker that compresses again makes a block over the limit, as librdkafka's snappy does.
func whyNotUnpacked(err error) error {
	if errors.Is(err, segment.ErrTooLarge) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrSealedBatch, err)
}

// RecordOf copies a record out of a log.
func RecordOf(stored *segment.Record) Record {
	record := Record{Offset: stored.Offset, Key: bytes.Clone(stored.Key), Value: bytes.Clone(stored.Value)}
	for key, value := range stored.Headers() {
		if string(key) == ClusterHeader {
			record.ClusterID = string(value)
		}
	}
	return record
}

func tooLarge(sizeBytes int) error {
	return fmt.Errorf("it has %s, and the limit is %s", units.FormatBytes(int64(sizeBytes)), units.FormatBytes(MaxRecordBytes))
}
