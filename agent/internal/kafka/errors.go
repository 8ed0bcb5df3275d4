package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/retaind/retaind/policy/units"
)

// Errors that callers tell apart, with errors.Is.
var (
	// ErrTooOld means that a broker lacks a request that is needed.
	ErrTooOld = errors.New("the broker is too old")
	// ErrOutcomeUnknown means that a write may have been applied, or may yet be.
	// After any other error from a write, it was not.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrOutOfRange means that an offset lies outside the log.
	ErrOutOfRange = errors.New("the offset is outside the log")
	// ErrUnknownTopic means that the broker knows no such topic or partition. It
	// can say so for a moment about one that has just been created.
	ErrUnknownTopic = errors.New("no such topic or partition")
	// ErrDenied means that an ACL is missing; the message says which.
	ErrDenied = errors.New("not authorized")
	// ErrSealedBatch marks the place of records that cannot be unpacked at all, and may be retaind's.
	ErrSealedBatch = errors.New("its batch cannot be unpacked")
)

var (
	errClosed   = errors.New("the Kafka client is closed")
	errOmitted  = errors.New("the broker left it out of its answer")
	errNoLeader = errors.New("the partition has no leader: see whether its brokers are running")
)

// A timeoutError is a request that outlasted Options.Timeout.
type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("no answer within %s: the broker is overloaded, paused or cut off", time.Duration(e))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// refusal turns a broker's error code into an error, or nil. detail is the
// broker's own text, if any, and acl is the right that the request needs.
func refusal(code sarama.KError, detail, acl string) error {
	switch code {
	case sarama.ErrNoError:
		return nil
	case sarama.ErrTopicAuthorizationFailed, sarama.ErrGroupAuthorizationFailed, sarama.ErrClusterAuthorizationFailed:
		return denied(acl)
	case sarama.ErrUnknownTopicOrPartition:
		return ErrUnknownTopic
	case sarama.ErrOffsetOutOfRange:
		return ErrOutOfRange
	case sarama.ErrNotCoordinatorForConsumer:
		return errors.New("the group has moved to another coordinator")
	case sarama.ErrLeaderNotAvailable:
		return errNoLeader
	case sarama.ErrNotLeaderForPartition:
		return errors.New("the broker does not lead the partition now; this passes once the new leader is known")
	case sarama.ErrOffsetsLoadInProgress:
		return errors.New("the group coordinator is still loading; this passes by itself")
	case sarama.ErrConsumerCoordinatorNotAvailable:
		return errors.New("the group coordinator is not running: the broker is starting or stopping")
	}
	if detail == "" {
		detail = strings.TrimPrefix(code.Error(), "kafka server: ")
	}
	return fmt.Errorf("%s (Kafka error %d)", detail, int16(code))
}

// writeRefusal is refusal for a write, which some codes leave undecided.
func writeRefusal(code sarama.KError, detail, acl string) error {
	err := refusal(code, detail, acl)
	switch code {
	case sarama.ErrUnknown, sarama.ErrRequestTimedOut, sarama.ErrNetworkException, sarama.ErrKafkaStorageError,
		sarama.ErrNotEnoughReplicasAfterAppend,
		// A leader or controller can step down after it has taken the write.
		sarama.ErrNotLeaderForPartition, sarama.ErrNotController:
		return outcomeUnknown(err)
	}
	return err
}

// during says what has failed, if anything has.
func during(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", what, err)
}

func outcomeUnknown(cause error) error {
	return fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause)
}

func denied(acl string) error {
	return fmt.Errorf("%w: grant retaind's principal %s", ErrDenied, acl)
}

// needs adds who lacks a right, where the login tells.
func (c *Client) needs(acl string) string {
	if principal := c.options.Login.Summary().Principal; principal != "" {
		return acl + " (it logs in as " + units.Text(principal) + ")"
	}
	return acl
}

func onTopic(operation, topic string) string {
	return fmt.Sprintf("%s on Topic %q", operation, topic)
}

// An errorList is errors.Join on one line, for logs and tables.
type errorList []error

func (list errorList) Error() string {
	messages := make([]string, len(list))
	for i, err := range list {
		messages[i] = err.Error()
	}
	return strings.Join(messages, "; ")
}

func (list errorList) Unwrap() []error { return list }

// joinErrors returns the errors that are not nil as one, or nil.
func joinErrors(errs []error) error {
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) == 0 {
		return nil
	}
	return errorList(errs)
}
