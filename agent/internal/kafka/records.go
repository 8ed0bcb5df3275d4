package kafka

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/IBM/sarama"
)

// fetchBytes bounds one answer. A larger batch still comes whole.
const fetchBytes = 4 << 20

// Record is a record in partition 0 of a topic.
type Record struct {
	Offset int64 // ignored by Append
	Key    []byte
	Value  []byte // nil for a tombstone
}

// Append writes records to partition 0 as one batch, waits for all in-sync
// replicas, and returns the first record's offset. It is never repeated: after
// ErrOutcomeUnknown, the records may be in the log.
func (c *Client) Append(ctx context.Context, topic string, records []Record) (firstOffset int64, err error) {
	if firstOffset, err = c.appendBatch(ctx, topic, records); err != nil {
		return 0, fmt.Errorf("append to topic %q: %w", topic, err)
	}
	return firstOffset, nil
}

func (c *Client) appendBatch(ctx context.Context, topic string, records []Record) (int64, error) {
	if len(records) == 0 {
		return 0, errors.New("there are no records to append")
	}
	leader, err := c.findLeader(ctx, topic)
	if err != nil {
		return 0, err
	}
	var response *sarama.ProduceResponse
	err = c.write(ctx, leader, apiProduce, func(broker *sarama.Broker, version int16) (err error) {
		request := &sarama.ProduceRequest{
			Version:      version,
			RequiredAcks: sarama.WaitForAll,
			Timeout:      int32(c.brokerSideTimeout().Milliseconds()),
		}
		request.AddBatch(topic, 0, newBatch(records))
		response, err = broker.Produce(request)
		return err
	})
	if err != nil {
		return 0, err
	}
	block := response.GetBlock(topic, 0)
	if block == nil {
		return 0, outcomeUnknown(errOmitted)
	}
	return block.Offset, writeRefusal(block.Err, "", c.needs(onTopic("Write", topic)))
}

const compressAboveBytes = 16 << 10

func newBatch(records []Record) *sarama.RecordBatch {
	now := time.Now().Truncate(time.Millisecond)
	batch := &sarama.RecordBatch{
		Version:         2,
		FirstTimestamp:  now,
		MaxTimestamp:    now,
		LastOffsetDelta: int32(len(records) - 1),
		// Not idempotent: that needs another ACL, and nothing is sent twice.
		PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, record := range records {
		batch.Records = append(batch.Records, &sarama.Record{OffsetDelta: int64(i), Key: record.Key, Value: record.Value})
		// A report on thousands of held partitions must fit Kafka's limit of 1 MiB.
		if len(record.Value) > compressAboveBytes {
			batch.Codec, batch.CompressionLevel = sarama.CompressionGZIP, sarama.CompressionLevelDefault
		}
	}
	return batch
}

// brokerSideTimeout is how long a broker may wait on others, short enough for
// its answer to arrive before the request is given up.
func (c *Client) brokerSideTimeout() time.Duration {
	return c.options.Timeout * 3 / 4
}

// Read returns the records of partition 0 from an offset up to the high
// watermark, without waiting for more, and the offset to read from next time.
// With an error it returns no records, and from.
func (c *Client) Read(ctx context.Context, topic string, from int64) (records []Record, next int64, err error) {
	if records, next, err = c.read(ctx, topic, from); err != nil {
		return nil, from, fmt.Errorf("read topic %q from offset %d: %w", topic, from, err)
	}
	return records, next, nil
}

func (c *Client) read(ctx context.Context, topic string, next int64) ([]Record, int64, error) {
	if next < 0 {
		return nil, 0, ErrOutOfRange
	}
	leader, err := c.findLeader(ctx, topic)
	if err != nil {
		return nil, 0, err
	}
	var records []Record
	// The first answer fixes the end, so that busy writers cannot keep us here.
	for end := int64(-1); end < 0 || next < end; {
		block, err := c.fetch(ctx, leader, topic, next)
		if err != nil {
			return nil, 0, err
		}
		if end < 0 {
			end = max(block.HighWaterMarkOffset, 0)
		}
		fetched, after, err := unpack(block, next)
		if err != nil {
			return nil, 0, err
		}
		if after == next && next < end {
			return nil, 0, fmt.Errorf("the leader sent nothing at offset %d, below its high watermark %d: see whether a fetch quota throttles retaind", next, end)
		}
		records, next = append(records, fetched...), after
	}
	return records, next, nil
}

func (c *Client) fetch(ctx context.Context, leader, topic string, offset int64) (*sarama.FetchResponseBlock, error) {
	const noSession, anyLeaderEpoch = -1, -1
	var response *sarama.FetchResponse
	err := c.exchange(ctx, leader, func(conn *connection) error {
		version, err := conn.version(apiFetch)
		if err != nil {
			return err
		}
		request := &sarama.FetchRequest{Version: version, MaxBytes: fetchBytes, SessionEpoch: noSession}
		request.AddBlock(topic, 0, offset, fetchBytes, anyLeaderEpoch)
		response, err = conn.broker.Fetch(request)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", leader, err)
	}
	acl := c.needs(onTopic("Read", topic))
	if err := refusal(sarama.KError(response.ErrorCode), "", acl); err != nil {
		return nil, err
	}
	block := response.GetBlock(topic, 0)
	if block == nil {
		if response.ThrottleTime > 0 {
			return nil, fmt.Errorf("a fetch quota throttles retaind for %s: raise consumer_byte_rate for it", response.ThrottleTime)
		}
		return nil, errOmitted
	}
	return block, refusal(block.Err, "", acl)
}

// unpack returns a fetch's records from an offset on, and the offset after its
// last whole batch. The first batch may start before the offset asked for.
func unpack(block *sarama.FetchResponseBlock, from int64) ([]Record, int64, error) {
	var records []Record
	next := from
	for _, set := range block.RecordsSet {
		batch := set.RecordBatch
		if batch == nil {
			return nil, 0, errors.New("the topic uses a message format from before Kafka 0.11: raise its message.format.version")
		}
		if batch.PartialTrailingRecord {
			break
		}
		for _, record := range batch.Records {
			if offset := batch.FirstOffset + record.OffsetDelta; offset >= from && !batch.Control {
				records = append(records, Record{Offset: offset, Key: record.Key, Value: record.Value})
			}
		}
		next = max(next, batch.LastOffset()+1)
	}
	if next == from {
		next = max(next, offsetAfterEmptyBatches(block))
	}
	return records, next, nil
}

// offsetAfterEmptyBatches finds the way past batches that compaction has
// emptied. sarama drops those, and keeps where they end in a private field.
// Stepping on blindly instead could skip a record that a broker held back.
func offsetAfterEmptyBatches(block *sarama.FetchResponseBlock) int64 {
	field := reflect.ValueOf(block).Elem().FieldByName("recordsNextOffset")
	if block.Partial || len(block.RecordsSet) > 0 || field.Kind() != reflect.Pointer || !field.Elem().CanInt() {
		return 0
	}
	return field.Elem().Int()
}

// findLeader returns the address of partition 0's leader. It asks afresh,
// because the topic may be newer than the last metadata.
func (c *Client) findLeader(ctx context.Context, topic string) (string, error) {
	metadata, _, err := c.fetchMetadata(ctx, []string{topic})
	if err != nil {
		return "", err
	}
	if len(metadata.Topics) != 1 {
		return "", errOmitted
	}
	described := c.newTopic(metadata.Topics[0])
	if described.Err != nil {
		return "", described.Err
	}
	if len(described.Partitions) == 0 {
		return "", errNoLeader
	}
	address, ok := brokerAddresses(metadata)[described.Partitions[0].Leader]
	if !ok {
		return "", errNoLeader
	}
	return address, nil
}
