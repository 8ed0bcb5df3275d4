package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/retaind/retaind/disk/inspect/internal/javatext"
)

// Kafka 2.7 prints a few fields in words. These decoders take them from the JSON.

type wrapped[Data commit27 | group27 | transaction27] struct{ Data Data }

type commit27 struct {
	Group, Topic, Metadata string
	Partition              int32
	Offset                 int64
}

type group27 struct {
	Group, ProtocolType string
	Protocol            json.RawMessage
	Generation          int32
	Members             []member27
}

type member27 struct {
	MemberID   string
	Assignment json.RawMessage
}

type transaction27 struct {
	TransactionalID, TransactionStatus string
	ProducerID                         int64
	ProducerEpoch                      int16
	TransactionTimeoutMs               int32
	TransactionLastUpdateTimestampMs   int64
	TransactionPartitions              []struct {
		Topic        string
		PartitionIDs []int32
	}
}

// reword replaces the JSON of a record with what words makes of its key's and value's fields.
func reword[Data commit27 | group27 | transaction27](text *Text, words func(Data) (key, value string)) error {
	var record wrapped[Data]
	if err := json.Unmarshal(text.Key, &record); err != nil {
		return err
	}
	if text.ValueIsJSON {
		if err := json.Unmarshal(text.Value, &record); err != nil {
			return err
		}
	}
	key, value := words(record.Data)
	if !text.ValueIsJSON {
		value = tombstone
	}
	*text = Text{Key: append(text.Key[:0], key...), Value: append(text.Value[:0], value...)}
	return nil
}

// Offsets27 is [Offsets] in the words of Kafka 2.7, for the types that it knew.
func Offsets27(text *Text, offset int64, key, value []byte) error {
	switch err := Offsets(text, offset, key, value); {
	case err != nil || !text.KeyIsJSON || int16At(key) > 2:
		return err
	case int16At(key) == 2:
		return reword(text, group27.words)
	}
	return reword(text, commit27.words)
}

// Transactions27 is [Transactions] in the words of Kafka 2.7.
func Transactions27(text *Text, offset int64, key, value []byte) error {
	if err := Transactions(text, offset, key, value); err != nil || !text.KeyIsJSON {
		return err
	}
	return reword(text, transaction27.words)
}

func (c commit27) words() (key, value string) {
	if value = fmt.Sprintf("offset=%d", c.Offset); c.Metadata != "" {
		value += ",metadata=" + c.Metadata
	}
	return fmt.Sprintf("offset_commit::group=%s,partition=%s-%d", c.Group, c.Topic, c.Partition), value
}

func (g group27) words() (key, value string) {
	var members []hashed
	for _, member := range g.Members {
		members = append(members, hashed{javaHash(member.MemberID), member.MemberID + "=" + member.words()})
	}
	return "group_metadata::group=" + g.Group, fmt.Sprintf(`{"protocolType":%s,"protocol":%s,"generationId":%d,"assignment":%s}`,
		javatext.AppendJSONString(nil, []byte(g.ProtocolType)), g.Protocol, g.Generation,
		javatext.AppendJSONString(nil, []byte("{"+joinInHashOrder(members)+"}")))
}

func (m member27) words() string {
	var opaque []byte
	var assignment struct {
		AssignedPartitions []struct {
			Topic      string
			Partitions []int32
		}
		UserData []byte
	}
	if json.Unmarshal(m.Assignment, &opaque) == nil || json.Unmarshal(m.Assignment, &assignment) != nil {
		return hexNumber(opaque)
	}
	var partitions []string
	for _, topic := range assignment.AssignedPartitions {
		for _, partition := range topic.Partitions {
			partitions = append(partitions, fmt.Sprintf("%s-%d", topic.Topic, partition))
		}
	}
	return strings.TrimSuffix("["+strings.Join(partitions, ", ")+"]:"+hexNumber(assignment.UserData), ":")
}

func hexNumber(data []byte) string {
	if len(data) == 0 {
		return ""
	}
	return fmt.Sprintf("%X", new(big.Int).SetBytes(data))
}

func (t transaction27) words() (key, value string) {
	var partitions []hashed
	for _, topic := range t.TransactionPartitions {
		for _, partition := range topic.PartitionIDs {
			partitions = append(partitions, hashed{31*(31+partition) + javaHash(topic.Topic), fmt.Sprintf("%s-%d", topic.Topic, partition)})
		}
	}
	return "transaction_metadata::transactionalId=" + t.TransactionalID,
		fmt.Sprintf("producerId:%d,producerEpoch:%d,state=%s,partitions=[%s],txnLastUpdateTimestamp=%d,txnTimeoutMs=%d",
			t.ProducerID, t.ProducerEpoch, t.TransactionStatus, joinInHashOrder(partitions), t.TransactionLastUpdateTimestampMs, t.TransactionTimeoutMs)
}

type hashed struct {
	hash int32
	text string
}

func javaHash(text string) (hash int32) {
	for _, unit := range utf16.Encode([]rune(text)) {
		hash = 31*hash + int32(unit)
	}
	return hash
}

// joinInHashOrder lists items as Scala 2.13's mutable sets and maps do.
func joinInHashOrder(items []hashed) string {
	buckets := int32(16)
	for len(items) >= int(buckets)*3/4 {
		buckets *= 2
	}
	slices.SortStableFunc(items, func(a, b hashed) int {
		first, second := a.hash^int32(uint32(a.hash)>>16), b.hash^int32(uint32(b.hash)>>16)
		return cmp.Or(cmp.Compare(first&(buckets-1), second&(buckets-1)), cmp.Compare(first, second))
	})
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.text
	}
	return strings.Join(texts, ",")
}
