package standalone

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

func (n *node) produce(request *kmsg.ProduceRequest) kmsg.ProduceResponseTopicPartition {
	n.t.Helper()
	return ask[*kmsg.ProduceResponse](n, request).Topics[0].Partitions[0]
}

func (n *node) fetch(request *kmsg.FetchRequest) []kmsg.FetchResponseTopicPartition {
	n.t.Helper()
	return ask[*kmsg.FetchResponse](n, request).Topics[0].Partitions
}

// rewritten is a batch with a changed header and the checksum to match.
func rewritten(t *testing.T, change func(*kmsg.RecordBatch)) []byte {
	var batch kmsg.RecordBatch
	if err := batch.ReadFrom(batchOf("v")); err != nil {
		t.Fatal(err)
	}
	change(&batch)
	data := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(data[17:], crc32.Checksum(data[21:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}

func TestProduceRefusals(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.topic("t", 1, "max.message.bytes=1000")
	with := func(change func(*kmsg.ProduceRequest)) *kmsg.ProduceRequest {
		request := produceRequest("t", batchOf("v"))
		change(request)
		return request
	}
	flipped := batchOf("v")
	flipped[len(flipped)-2] ^= 1
	for want, request := range map[*kerr.Error]*kmsg.ProduceRequest{
		kerr.UnknownTopicOrPartition:     with(func(r *kmsg.ProduceRequest) { r.Topics[0].Partitions[0].Partition = 1 }),
		kerr.UnknownTopicID:              with(func(r *kmsg.ProduceRequest) { r.Version, r.Topics[0].TopicID[0] = 13, 1 }),
		kerr.InvalidRequiredAcks:         with(func(r *kmsg.ProduceRequest) { r.Acks = 2 }),
		kerr.UnsupportedForMessageFormat: with(func(r *kmsg.ProduceRequest) { r.Version = 2 }),
		kerr.InvalidTopicException:       produceRequest("__consumer_offsets", batchOf("v")),
		kerr.CorruptMessage:              produceRequest("t", flipped),
		kerr.MessageTooLarge:             produceRequest("t", batchOf(strings.Repeat("v", 1000))),
		kerr.InvalidTxnState:             produceRequest("t", rewritten(t, func(b *kmsg.RecordBatch) { b.Attributes |= 0x10 })),
	} {
		wantCode(t, "produce", n.produce(request).ErrorCode, want)
	}
	if end := n.admin.HighWatermark("t", 0); end != 0 {
		t.Errorf("%d records were stored", end)
	}
}

func TestAcksZeroIsSilentUntilItFails(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.topic("t", 1)
	silent, answered := produceRequest("t", batchOf("v")), produceRequest("t", batchOf("v"))
	silent.Acks, answered.Acks = 0, 1
	l := n.dial().send(silent).send(answered)
	if got := receive[*kmsg.ProduceResponse](l, answered).Topics[0].Partitions[0].BaseOffset; got != 1 {
		t.Errorf("the first answer is for offset %d", got)
	}
	silent.Topics[0].Topic = "missing"
	if rest, err := io.ReadAll(l.send(silent)); len(rest) > 0 || err != nil {
		t.Errorf("got %x, %v, and no hang-up", rest, err)
	}
}

func TestRetryAfterARestartIsStoredOnce(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.topic("t", 1)
	id := ask[*kmsg.InitProducerIDResponse](n, kmsg.NewPtrInitProducerIDRequest()).ProducerID
	send := func(sequence int32) kmsg.ProduceResponseTopicPartition {
		return n.produce(produceRequest("t", rewritten(t, func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = id, 0, sequence })))
	}
	send(0)
	send(1)
	n.restart()
	if got := send(1); got.ErrorCode != 0 || got.BaseOffset != 1 || n.admin.HighWatermark("t", 0) != 2 {
		t.Errorf("the retry gave %+v", got)
	}
	wantCode(t, "a gap", send(3).ErrorCode, kerr.OutOfOrderSequenceNumber)
	if next := ask[*kmsg.InitProducerIDResponse](n, kmsg.NewPtrInitProducerIDRequest()).ProducerID; next == id {
		t.Errorf("id %d was given out twice", id)
	}
}

func TestFetchKeepsToItsLimitsButAlwaysGetsOn(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.topic("t", 2)
	record := kafkatest.SizedRecord(1000, time.Now())
	n.admin.Produce("t", 0, record, record, record)
	n.admin.Produce("t", 1, record, record, record)
	for maxBytes, want := range map[int32][2]int{1: {1000, 0}, 2500: {2000, 0}, 4000: {3000, 1000}, 1 << 20: {3000, 3000}} {
		request := fetchRequest("t", 0, 0)
		request.MaxBytes = maxBytes
		if got := n.fetch(request); len(got[0].RecordBatches) != want[0] || len(got[1].RecordBatches) != want[1] || got[1].HighWatermark != 3 {
			t.Errorf("with room for %d bytes: got %d and %d, want %v", maxBytes, len(got[0].RecordBatches), len(got[1].RecordBatches), want)
		}
	}
	n.admin.DeleteRecords("t", 0, 1)
	outside := fetchRequest("t", 0, 4, 0)
	outside.MaxWaitMillis = int32(2 * patience.Milliseconds())
	got := n.fetch(outside)
	wantCode(t, "below the start", got[0].ErrorCode, kerr.OffsetOutOfRange)
	wantCode(t, "beyond the end", got[1].ErrorCode, kerr.OffsetOutOfRange)
	wantCode(t, "no such partition", got[2].ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestLongPoll(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.topic("t", 2)
	poll := func(minBytes int32, wait time.Duration, offsets ...int64) func() []kmsg.FetchResponseTopicPartition {
		request := fetchRequest("t", offsets...)
		request.MinBytes, request.MaxWaitMillis = minBytes, int32(wait.Milliseconds())
		l := n.dial().send(request)
		return func() []kmsg.FetchResponseTopicPartition {
			return receive[*kmsg.FetchResponse](l, request).Topics[0].Partitions
		}
	}
	record := kafkatest.SizedRecord(1000, time.Now())
	answer := poll(1500, 2*patience, 0, 0)
	n.admin.Produce("t", 0, record)
	n.admin.Produce("t", 1, record)
	if got := answer(); len(got[0].RecordBatches) != 1000 || len(got[1].RecordBatches) != 1000 {
		t.Error("the answer came before there were enough bytes")
	}

	started := time.Now()
	if got := poll(1500, 50*time.Millisecond, 0)(); len(got[0].RecordBatches) != 1000 || time.Since(started) < 50*time.Millisecond {
		t.Errorf("after %s there were %d bytes", time.Since(started), len(got[0].RecordBatches))
	}

	answer = poll(1, 2*patience, 1)
	n.admin.DeleteTopic("t")
	wantCode(t, "a topic deleted meanwhile", answer()[0].ErrorCode, kerr.UnknownTopicOrPartition)

	n.topic("t", 1)
	poll(1, 2*patience, 0)
	n.admin.Topics()
	if started = time.Now(); n.Close() != nil || time.Since(started) > patience {
		t.Error("a long poll held up the stop")
	}
}

func TestListOffsets(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.topic("t", 1)
	for _, ms := range []int64{1000, 2000, 9000, 3000} {
		n.admin.Produce("t", 0, kafkatest.Record{Time: time.UnixMilli(ms)})
	}
	n.admin.DeleteRecords("t", 0, 1)
	for timestamp, want := range map[int64]int64{-1: 4, -2: 1, -3: 2, -4: 1, -5: -1, 0: 1, 2001: 2, 9001: -1} {
		request := &kmsg.ListOffsetsRequest{Version: 10, Topics: []kmsg.ListOffsetsRequestTopic{
			{Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: timestamp}}},
		}}
		if got := ask[*kmsg.ListOffsetsResponse](n, request).Topics[0].Partitions[0]; got.Offset != want || got.ErrorCode != 0 {
			t.Errorf("at %d: got %+v, want offset %d", timestamp, got, want)
		}
	}
}

func TestSaramaOfEveryAge(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	for _, version := range []sarama.KafkaVersion{sarama.V0_11_0_0, sarama.V1_1_0_0, sarama.V2_1_0_0, sarama.V2_8_0_0, sarama.MaxVersion} {
		config := sarama.NewConfig()
		config.Version, config.Producer.Return.Successes, config.Producer.Compression = version, true, sarama.CompressionLZ4
		config.Producer.Idempotent, config.Producer.RequiredAcks, config.Net.MaxOpenRequests = true, sarama.WaitForAll, 1
		config.Consumer.MaxWaitTime = 10 * time.Millisecond
		client := must[sarama.Client](t)(sarama.NewClient([]string{n.Address()}, config))
		producer, consumer := must[sarama.SyncProducer](t)(sarama.NewSyncProducerFromClient(client)), must[sarama.Consumer](t)(sarama.NewConsumerFromClient(client))
		topic, value := "made-by-"+version.String(), bytes.Repeat([]byte("v"), 200_000)
		if _, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Value: sarama.ByteEncoder(value)}); err != nil {
			t.Fatalf("%s: %v", version, err)
		}
		partition := must[sarama.PartitionConsumer](t)(consumer.ConsumePartition(topic, 0, sarama.OffsetOldest))
		select {
		case message := <-partition.Messages():
			if !bytes.Equal(message.Value, value) {
				t.Errorf("%s read another value", version)
			}
		case <-time.After(patience):
			t.Errorf("%s read nothing", version)
		}
		for _, closer := range []io.Closer{partition, consumer, producer, client} {
			closer.Close()
		}
	}
}

func must[T io.Closer](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
