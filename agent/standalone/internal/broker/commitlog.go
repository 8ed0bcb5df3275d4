package broker

import (
	"errors"
	"log/slog"
	"strconv"

	"github.com/retaind/retaind/agent/standalone/internal/quiet"
	"github.com/retaind/retaind/disk/engine"
)

const offsetsTopic = "__consumer_offsets"

// onlyCompacted keeps retention from deleting commits that are in use.
var onlyCompacted = engine.Setting{Name: "cleanup.policy", Value: "compact"}

// commitLog is the coordinator's store: the one partition of offsetsTopic.
type commitLog struct {
	*engine.Partition
	log *quiet.Log
}

func (b *Broker) openCommitLog() (commitLog, error) {
	topic := b.byName(offsetsTopic)
	if topic.err != nil {
		segmentBytes := strconv.Itoa(b.settings.offsetsSegmentBytes)
		topic.Topic, topic.err = b.store.CreateTopic(engine.TopicSpec{Name: offsetsTopic, Partitions: 1, Settings: []engine.Setting{
			onlyCompacted,
			{Name: "compression.type", Value: "producer"},
			{Name: "max.message.bytes", Value: segmentBytes},
			{Name: "segment.bytes", Value: segmentBytes},
		}})
	}
	partition, err := topic.partition(0)
	return commitLog{partition, &b.log}, err
}

// warnOfCommitsPastTheEnd points at what lost power or a repair can leave: a
// commit that has outlived its records. It stays, as a client may have meant it.
func (b *Broker) warnOfCommitsPastTheEnd() {
	b.groups.EachCommit(func(groupID, topic string, index int32, offset int64) {
		partition, err := b.byName(topic).partition(index)
		if err != nil {
			return
		}
		if _, end := partition.Offsets(); offset > end {
			b.log.To.Warn("a commit is past the end of its partition, so the group may skip new records; reset it to end_offset",
				"group", groupID, "topic", topic, "partition", index, "commit", offset, "end_offset", end)
		}
	})
}

// Append writes one batch, which is all or nothing, unless the records need more.
func (l commitLog) Append(records []engine.KeyValue) error {
	err := l.appendInParts(records)
	if err != nil {
		l.log.Warn("storage failed", slog.String("topic", offsetsTopic), err)
	}
	return err
}

func (l commitLog) appendInParts(records []engine.KeyValue) error {
	_, err := l.AppendRecords(records...)
	if len(records) == 1 || !errors.Is(err, engine.ErrMessageTooLarge) && !errors.Is(err, engine.ErrBatchTooLarge) {
		return err
	}
	if err := l.appendInParts(records[:len(records)/2]); err != nil {
		return err
	}
	return l.appendInParts(records[len(records)/2:])
}
