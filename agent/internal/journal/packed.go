package journal

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/model"
)

// PackedLosses is the stored form of one group's losses on one topic, in the
// journal and in the ledger. What its ranges have in common is there once.
type PackedLosses struct {
	Causes []packedCause `json:"causes"`
	Times  []time.Time   `json:"times"`
	Ranges []packedRange `json:"ranges"`
}

type packedCause struct {
	TopicID  string             `json:"topic_id"`
	Evidence model.LossEvidence `json:"evidence"`
	// Reason has placeholders for the range's own numbers, which a skip's command names.
	Reason string `json:"reason"`
}

// packedRange has the columns below. The last three are indexes into Causes and Times.
type packedRange [6]int64

const (
	columnPartition = iota
	columnFromOffset
	columnToOffset
	columnCause
	columnAt
	columnUpdatedAt
)

// Pack leaves out the group and the topic.
func Pack(losses []model.Loss) PackedLosses {
	var causes table[packedCause]
	var times table[time.Time]
	ranges := make([]packedRange, len(losses))
	for index, loss := range losses {
		ranges[index] = packedRange{
			columnPartition:  int64(loss.Partition),
			columnFromOffset: loss.FromOffset,
			columnToOffset:   loss.ToOffset,
			columnCause:      causes.indexOf(packedCause{loss.TopicID, loss.Evidence, reasonPattern(loss)}),
			columnAt:         times.indexOf(loss.At.Round(0)),
			columnUpdatedAt:  times.indexOf(loss.UpdatedAt.Round(0)),
		}
	}
	return PackedLosses{Causes: causes.values, Times: times.values, Ranges: ranges}
}

// IsWhole is false for what Pack cannot have made.
func (p PackedLosses) IsWhole() bool {
	isBelow := func(value int64, limit int) bool { return 0 <= value && value < int64(limit) }
	for _, r := range p.Ranges {
		isRange := isBelow(r[columnPartition], math.MaxInt32) && r[columnFromOffset] <= r[columnToOffset]
		hasTimes := isBelow(r[columnAt], len(p.Times)) && isBelow(r[columnUpdatedAt], len(p.Times))
		if !isRange || !hasTimes || !isBelow(r[columnCause], len(p.Causes)) {
			return false
		}
	}
	return len(p.Ranges) > 0
}

// Unpack returns what Pack was given. It needs IsWhole.
func (p PackedLosses) Unpack(group, topic string) []model.Loss {
	losses := make([]model.Loss, len(p.Ranges))
	for index, r := range p.Ranges {
		cause := p.Causes[r[columnCause]]
		losses[index] = model.Loss{
			Name: group, TopicPartition: model.TopicPartition{Topic: topic, Partition: int32(r[columnPartition])}, TopicID: cause.TopicID,
			FromOffset: r[columnFromOffset], ToOffset: r[columnToOffset], Evidence: cause.Evidence,
			At: p.Times[r[columnAt]], UpdatedAt: p.Times[r[columnUpdatedAt]], Reason: r.fillIn(cause.Reason),
		}
	}
	return losses
}

// table numbers values in the order of their first use.
type table[T comparable] struct {
	values  []T
	indexes map[T]int64
}

func (t *table[T]) indexOf(value T) int64 {
	if t.indexes == nil {
		t.indexes = map[T]int64{}
	}
	index, isKnown := t.indexes[value]
	if !isKnown {
		index = int64(len(t.values))
		t.values, t.indexes[value] = append(t.values, value), index
	}
	return index
}

// A reason's own brace is stored as {brace}, so that no group's name can pass for a placeholder.
var (
	numberOrBrace = regexp.MustCompile(`\b[0-9]+\b|\{`)
	placeholder   = regexp.MustCompile(`\{[a-z]+\}`)
)

func reasonPattern(loss model.Loss) string {
	if !strings.ContainsAny(loss.Reason, "0123456789{") {
		return loss.Reason
	}
	return numberOrBrace.ReplaceAllStringFunc(loss.Reason, func(text string) string {
		switch text {
		case "{":
			return "{brace}"
		case strconv.FormatInt(loss.FromOffset, 10):
			return "{from}"
		case strconv.FormatInt(loss.ToOffset, 10):
			return "{to}"
		case strconv.Itoa(int(loss.Partition)):
			return "{partition}"
		}
		return text
	})
}

func (r packedRange) fillIn(pattern string) string {
	if !strings.Contains(pattern, "{") {
		return pattern
	}
	return placeholder.ReplaceAllStringFunc(pattern, func(text string) string {
		switch text {
		case "{brace}":
			return "{"
		case "{from}":
			return strconv.FormatInt(r[columnFromOffset], 10)
		case "{to}":
			return strconv.FormatInt(r[columnToOffset], 10)
		case "{partition}":
			return strconv.FormatInt(r[columnPartition], 10)
		}
		return text
	})
}
