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

var (
	errUnknownTopicID = engine.Refuse(kerr.UnknownTopicID, "no topic has this id")
	errTransactions   = engine.Refuse(kerr.UnsupportedVersion, "retaind standalone does not support transactions: remove transactional.id")
	errReplicas       = engine.Refuse(kerr.InvalidReplicaAssignment, "retaind standalone does not replicate: assign each partition, from 0 on, to broker %d alone", engine.BrokerID)
	errCommitPolicy   = engine.Refuse(kerr.InvalidConfig, "%s must keep cleanup.policy=compact, or groups would lose their commits", offsetsTopic)
	errInternalTopic  = engine.Refuse(kerr.InvalidTopicException, "%s is managed by the broker: use the requests for consumer groups", offsetsTopic)
)

// code returns err's Kafka code. What no client caused is the disk's doing, and is logged.
func (b *Broker) code(topic string, err error) int16 {
	if err == nil {
		return 0
	}
	if refused, ok := errors.AsType[*engine.Refusal](err); ok {
		return refused.Code.Code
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
