package broker

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/standalone/internal/wire"
	"github.com/retaind/retaind/disk/engine"
)

const (
	firstProduceWithV2Batches    = 3
	firstProduceWithStorageError = 4
)

var (
	errAcks        = engine.Refuse(kerr.InvalidRequiredAcks, "acks must be 0, 1 or all")
	errOldProducer = engine.Refuse(kerr.UnsupportedForMessageFormat, "the message formats before Kafka 0.11 are not supported: upgrade the client")
)

// produce treats acks=1 and acks=all alike, as there is one replica.
func (b *Broker) produce(_ context.Context, call wire.Request) (wire.Reply, error) {
	request := call.Body.(*kmsg.ProduceRequest)
	response := &kmsg.ProduceResponse{Topics: make([]kmsg.ProduceResponseTopic, len(request.Topics))}
	var failure error
	for i, asked := range request.Topics {
		topic := b.byNameOrID(asked.Topic, asked.TopicID).toChange()
		partitions := make([]kmsg.ProduceResponseTopicPartition, len(asked.Partitions))
		for j, batch := range asked.Partitions {
			answer := &partitions[j]
			answer.Default()
			answer.Partition, answer.BaseOffset = batch.Partition, -1
			appended, err := appendBatch(request, topic, batch)
			if err == nil {
				answer.BaseOffset, answer.LogAppendTime, answer.LogStartOffset = appended.BaseOffset, appended.LogAppendTimeMs, appended.StartOffset
				continue
			}
			failure = err
			answer.ErrorCode, answer.ErrorMessage = b.explain(topic.label(), err)
			answer.ErrorCode = forOldClient(answer.ErrorCode, request.Version < firstProduceWithStorageError)
		}
		response.Topics[i] = kmsg.ProduceResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: partitions}
	}
	switch {
	case request.Acks != 0:
		return wire.Reply{Body: response}, nil
	case failure != nil:
		return wire.Reply{}, fmt.Errorf("with acks=0 there is no other way to report a failed write: %w", failure)
	}
	return wire.Reply{}, nil
}

func appendBatch(request *kmsg.ProduceRequest, topic found, batch kmsg.ProduceRequestTopicPartition) (engine.Appended, error) {
	partition, err := topic.partition(batch.Partition)
	switch {
	case request.Acks < -1 || request.Acks > 1:
		return engine.Appended{}, errAcks
	case err != nil:
		return engine.Appended{}, err
	case request.Version < firstProduceWithV2Batches:
		return engine.Appended{}, errOldProducer
	}
	return partition.Append(batch.Records)
}

// initProducerID gives a new id even to a producer that has one, as Kafka does outside transactions.
func (b *Broker) initProducerID(request *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	refused := &kmsg.InitProducerIDResponse{ProducerID: -1, ProducerEpoch: -1}
	if request.TransactionalID != nil {
		refused.ErrorCode = b.code("", errTransactions)
		return refused
	}
	id, err := b.store.NewProducerID()
	if err != nil {
		b.log.Warn("cannot give out a producer id", slog.String("dir", b.store.Dir()), err)
		// Clients retry this code, and give up on the storage error.
		refused.ErrorCode = kerr.CoordinatorLoadInProgress.Code
		return refused
	}
	return &kmsg.InitProducerIDResponse{ProducerID: id}
}
