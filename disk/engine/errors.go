package engine

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/retaind/retaind/disk/internal/vfs"
)

// Refusal is an error that a client has caused. Any other is the disk's: KAFKA_STORAGE_ERROR.
type Refusal struct {
	Code    *kerr.Error
	message string
}

func (r *Refusal) Error() string { return r.message }

// Refuse returns a [*Refusal].
func Refuse(code *kerr.Error, format string, values ...any) error {
	return &Refusal{code, fmt.Sprintf(format, values...)}
}

// The engine's refusals. Match them with [errors.Is]; the error's text has the details.
var (
	ErrUnknownTopic      = Refuse(kerr.UnknownTopicOrPartition, "no such topic or partition")
	ErrTopicExists       = Refuse(kerr.TopicAlreadyExists, "topic exists")
	ErrInvalidTopic      = Refuse(kerr.InvalidTopicException, "invalid topic name")
	ErrInvalidPartitions = Refuse(kerr.InvalidPartitions, "invalid partition count")
	ErrInvalidConfig     = Refuse(kerr.InvalidConfig, "invalid setting")
	ErrPolicyViolation   = Refuse(kerr.PolicyViolation, "not allowed by cleanup.policy")
	ErrOffsetOutOfRange  = Refuse(kerr.OffsetOutOfRange, "offset out of range")
	ErrCorruptBatch      = Refuse(kerr.CorruptMessage, "corrupt batch")
	ErrInvalidRecord     = Refuse(kerr.InvalidRecord, "invalid record")
	ErrInvalidTimestamp  = Refuse(kerr.InvalidTimestamp, "invalid timestamp")
	ErrMessageTooLarge   = Refuse(kerr.MessageTooLarge, "batch too large for the topic")
	ErrBatchTooLarge     = Refuse(kerr.RecordListTooLarge, "batch too large for a segment")
	ErrTransactional     = Refuse(kerr.InvalidTxnState, "transactions are not supported")
	ErrOutOfSequence     = Refuse(kerr.OutOfOrderSequenceNumber, "sequence number out of order")
	ErrStaleEpoch        = Refuse(kerr.InvalidProducerEpoch, "producer epoch has been replaced")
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
