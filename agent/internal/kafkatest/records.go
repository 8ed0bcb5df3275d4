package kafkatest

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Produce writes each record as a batch of its own, and returns the offset
// after the last.
func (c *Client) Produce(topic string, partition int32, records ...Record) (next int64) {
	c.t.Helper()
	for _, record := range records {
		next = c.ProduceBatch(topic, partition, record)
	}
	return next
}

// ProduceBatch writes records as one batch, and returns the offset after it.
func (c *Client) ProduceBatch(topic string, partition int32, records ...Record) (next int64) {
	c.t.Helper()
	next, err := c.TryProduce(topic, partition, records...)
	c.check(fmt.Sprintf("produce to %s-%d", topic, partition), err)
	return next
}

// TryProduce is ProduceBatch for any goroutine.
func (c *Client) TryProduce(topic string, partition int32, records ...Record) (next int64, err error) {
	request := kmsg.NewPtrProduceRequest()
	request.Acks = -1
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: encodeBatch(records)}},
	}}
	err = c.onLeader(topic, partition, func(leader *kgo.Broker) error {
		response, err := send[*kmsg.ProduceResponse](leader, request)
		if err != nil {
			return err
		}
		result := response.Topics[0].Partitions[0]
		next = result.BaseOffset + int64(len(records))
		return codeError(result.ErrorCode, result.ErrorMessage)
	})
	return next, err
}

// ProduceTransaction writes records in a transaction, commits or aborts it, and
// returns the offset after its marker. Nothing else may write to the partition
// meanwhile.
func (c *Client) ProduceTransaction(topic string, partition int32, commit bool, records ...Record) (next int64) {
	c.t.Helper()
	producer := c.connect(
		kgo.TransactionalID("kafkatest-"+rand.Text()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
	)
	defer producer.Close()
	ctx, cancel := context.WithTimeout(context.Background(), settleTimeout)
	defer cancel()

	c.check("begin a transaction", poll(settleTimeout, producer.BeginTransaction))
	for _, record := range records {
		written, err := producer.ProduceSync(ctx, &kgo.Record{
			Topic: topic, Partition: partition, Key: record.Key, Value: record.Value, Timestamp: record.Time,
		}).First()
		c.check("produce in a transaction", err)
		next = written.Offset + 2
	}
	c.check("end a transaction", producer.EndTransaction(ctx, kgo.TransactionEndTry(commit)))
	// The coordinator answers before it has written the marker.
	Eventually(c.t, settleTimeout, func() error {
		if end := c.HighWatermark(topic, partition); end < next {
			return fmt.Errorf("the log ends at %d, before the transaction's marker", end)
		}
		return nil
	})
	return next
}

// Consume returns the records with offsets from from up to, but not including,
// to, and waits for those not yet written. Aborted records are included and
// markers are not. It fails the test if retention has passed from.
func (c *Client) Consume(topic string, partition int32, from, to int64) []Record {
	c.t.Helper()
	consumer := c.connect(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(from)}}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.KeepControlRecords(),
	)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(context.Background(), settleTimeout)
	defer cancel()

	var records []Record
	for next := from; next < to; {
		fetches := consumer.PollFetches(ctx)
		c.check(fmt.Sprintf("consume %s-%d at offset %d", topic, partition, next), fetches.Err())
		for record := range fetches.RecordsAll() {
			if record.Offset < to && !record.Attrs.IsControl() {
				records = append(records, Record{Offset: record.Offset, Key: record.Key, Value: record.Value, Time: record.Timestamp})
			}
			next = record.Offset + 1
		}
	}
	return records
}
