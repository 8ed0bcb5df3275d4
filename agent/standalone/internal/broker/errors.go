package broker

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/retaind/retaind/disk/engine"
)

// maxMessageRunes keeps an error that quotes its request within a string's 16-bit length.
const maxMessageRunes = 1000

// refusal is a Kafka error with words of our own.
type refusal struct {
	code    *kerr.Error
	message string
}

func (r refusal) Error() string { return r.message }

func refuse(code *kerr.Error, format string, values ...any) error {
	return refusal{code, fmt.Sprintf(format, values...)}
}

var (
	errUnknownTopicID = refuse(kerr.UnknownTopicID, "no topic has this id")
	errTransactions   = refuse(kerr.UnsupportedVersion, "retaind standalone does not support transactions: remove transactional.id")
	errReplicas       = refuse(kerr.InvalidReplicaAssignment, "retaind standalone does not replicate: assign each partition, from 0 on, to broker %d alone", engine.BrokerID)
	errCommitPolicy   = refuse(kerr.InvalidConfig, "%s must keep cleanup.policy=compact, or groups would lose their commits", offsetsTopic)
	errInternalTopic  = refuse(kerr.InvalidTopicException, "%s is managed by the broker: use the requests for consumer groups", offsetsTopic)
)

var engineCodes = []struct {
	err  error
	code *kerr.Error
}{
	{engine.ErrUnknownTopic, kerr.UnknownTopicOrPartition},
	{engine.ErrTopicExists, kerr.TopicAlreadyExists},
	{engine.ErrInvalidTopic, kerr.InvalidTopicException},
	{engine.ErrInvalidPartitions, kerr.InvalidPartitions},
	{engine.ErrInvalidConfig, kerr.InvalidConfig},
	{engine.ErrPolicyViolation, kerr.PolicyViolation},
	{engine.ErrOffsetOutOfRange, kerr.OffsetOutOfRange},
	{engine.ErrCorruptBatch, kerr.CorruptMessage},
	{engine.ErrInvalidRecord, kerr.InvalidRecord},
	{engine.ErrInvalidTimestamp, kerr.InvalidTimestamp},
	{engine.ErrMessageTooLarge, kerr.MessageTooLarge},
	{engine.ErrBatchTooLarge, kerr.RecordListTooLarge},
	{engine.ErrTransactional, kerr.InvalidTxnState},
	{engine.ErrOutOfSequence, kerr.OutOfOrderSequenceNumber},
	{engine.ErrStaleEpoch, kerr.InvalidProducerEpoch},
}

// code returns err's Kafka code. What no client caused is the disk's doing, and is logged.
func (b *Broker) code(topic string, err error) int16 {
	if err == nil {
		return 0
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.code.Code
	}
	for _, known := range engineCodes {
		if errors.Is(err, known.err) {
			return known.code.Code
		}
	}
	b.log.Warn("storage failed", slog.String("topic", topic), err)
	return kerr.KafkaStorageError.Code
}

// explain is code for responses that have room for words.
func (b *Broker) explain(topic string, err error) (code int16, message *string) {
	if err == nil {
		return 0, nil
	}
	return b.code(topic, err), new(fmt.Sprintf("%.*s", maxMessageRunes, err))
}

// forOldClient replaces the storage error, which came with Kafka 1.0, by one that is also retried.
func forOldClient(code int16, isOld bool) int16 {
	if isOld && code == kerr.KafkaStorageError.Code {
		return kerr.NotLeaderForPartition.Code
	}
	return code
}
