package engine

import (
	"errors"
	"fmt"

	"github.com/retaind/retaind/disk/internal/vfs"
)

// The refusals that a client can cause, each with the Kafka error code that
// stands for it. Match them with [errors.Is]; the error's text has the details.
// Any other error is the disk's: KAFKA_STORAGE_ERROR.
var (
	ErrUnknownTopic      = errors.New("no such topic or partition")       // UNKNOWN_TOPIC_OR_PARTITION
	ErrTopicExists       = errors.New("topic exists")                     // TOPIC_ALREADY_EXISTS
	ErrInvalidTopic      = errors.New("invalid topic name")               // INVALID_TOPIC_EXCEPTION
	ErrInvalidPartitions = errors.New("invalid partition count")          // INVALID_PARTITIONS
	ErrInvalidConfig     = errors.New("invalid setting")                  // INVALID_CONFIG
	ErrPolicyViolation   = errors.New("not allowed by cleanup.policy")    // POLICY_VIOLATION
	ErrOffsetOutOfRange  = errors.New("offset out of range")              // OFFSET_OUT_OF_RANGE
	ErrCorruptBatch      = errors.New("corrupt batch")                    // CORRUPT_MESSAGE
	ErrInvalidRecord     = errors.New("invalid record")                   // INVALID_RECORD
	ErrInvalidTimestamp  = errors.New("invalid timestamp")                // INVALID_TIMESTAMP
	ErrMessageTooLarge   = errors.New("batch too large for the topic")    // MESSAGE_TOO_LARGE
	ErrBatchTooLarge     = errors.New("batch too large for a segment")    // RECORD_LIST_TOO_LARGE
	ErrTransactional     = errors.New("transactions are not supported")   // INVALID_TXN_STATE
	ErrOutOfSequence     = errors.New("sequence number out of order")     // OUT_OF_ORDER_SEQUENCE_NUMBER
	ErrStaleEpoch        = errors.New("producer epoch has been replaced") // INVALID_PRODUCER_EPOCH
)

// The states of the store that refuse a call. Both are KAFKA_STORAGE_ERROR, which clients retry.
var (
	ErrDiskFull = errors.New("the disk is full")
	ErrClosed   = errors.New("the store is closed")
)

// DamageError reports a log that is not as it was written. The engine has
// changed none of its records.
type DamageError struct {
	Path     string
	Position int64
	Reason   string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d: %s; restore it from a copy, or give up records as docs/storage.md describes under Damage",
		e.Path, e.Position, e.Reason)
}

// explainFull gives the error of a full disk its type and its remedy.
func explainFull(err error) error {
	if !vfs.IsFull(err) || errors.Is(err, ErrDiskFull) {
		return err
	}
	return fmt.Errorf("%w (%w); free space or lower retention, and writes resume by themselves", ErrDiskFull, err)
}
