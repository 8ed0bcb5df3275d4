package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

const (
	// MaxRecordBytes is the size of the largest record that is read or written, after decompression.
	MaxRecordBytes = 8 << 20
	// recordFrameBytes is more than a record takes beside its key, value and cluster id.
	recordFrameBytes = 64
	// ClusterHeader is the header that holds Record.ClusterID.
	ClusterHeader = "retaind.cluster_id"
)

// Record is a record in partition 0 of a topic.
type Record struct {
	Offset int64 // ignored by Append
	Key    []byte
	Value  []byte // nil for a tombstone, and with Err
	// AppendedMs is the broker's time at its arrival. Read sets it on a topic with LogAppendTime.
	AppendedMs int64
	// ClusterID is the cluster that it was written to, or empty. A mirror keeps it.
	ClusterID string
	// Err says why Read did not get the value. If the batch could not be unpacked, the key is unknown too.
	Err error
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
	for _, record := range records {
		if sizeBytes := len(record.Key) + len(record.Value) + len(record.ClusterID) + recordFrameBytes; sizeBytes > MaxRecordBytes {
			return 0, fmt.Errorf("the record %q is too large: %w", record.Key, tooLarge(sizeBytes))
		}
	}
	leader, err := c.findLeader(ctx, topic)
	if err != nil {
		return 0, err
	}
	response, err := write(ctx, c, leader, apiProduce, func(broker *sarama.Broker, version int16) (*sarama.ProduceResponse, error) {
		request := &sarama.ProduceRequest{
			Version:      version,
			RequiredAcks: sarama.WaitForAll,
			Timeout:      int32(c.brokerSideTimeout().Milliseconds()),
		}
		request.AddBatch(topic, 0, newBatch(records))
		return broker.Produce(request)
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
		encoded := &sarama.Record{OffsetDelta: int64(i), Key: record.Key, Value: record.Value}
		if record.ClusterID != "" {
			encoded.Headers = []*sarama.RecordHeader{{Key: []byte(ClusterHeader), Value: []byte(record.ClusterID)}}
		}
		batch.Records = append(batch.Records, encoded)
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
