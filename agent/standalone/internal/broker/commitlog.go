package broker

import (
	"errors"
	"log/slog"
	"strconv"

	"github.com/retaind/retaind/agent/standalone/internal/group"
	"github.com/retaind/retaind/agent/standalone/internal/quiet"
	"github.com/retaind/retaind/disk/engine"
)

const offsetsTopic = "__consumer_offsets"

// commitLog is the coordinator's store: the one partition of offsetsTopic.
type commitLog struct {
	partition *engine.Partition
	log       *quiet.Log
}

func (b *Broker) openCommitLog() (commitLog, error) {
	topic := b.byName(offsetsTopic)
	if topic.err != nil {
		segmentBytes := strconv.Itoa(b.settings.offsetsSegmentBytes)
		topic.Topic, topic.err = b.store.CreateTopic(engine.TopicSpec{Name: offsetsTopic, Partitions: 1, Settings: []engine.Setting{
			{Name: "cleanup.policy", Value: "compact"},
			{Name: "compression.type", Value: "producer"},
			{Name: "max.message.bytes", Value: segmentBytes},
			{Name: "segment.bytes", Value: segmentBytes},
		}})
	}
	partition, err := topic.partition(0)
	return commitLog{partition, &b.log}, err
}

// Append writes one batch, which is all or nothing, unless the records need more.
func (l commitLog) Append(records []group.Record) error {
	converted := make([]engine.KeyValue, len(records))
	for i, record := range records {
		converted[i] = engine.KeyValue(record)
	}
	err := l.appendInParts(converted)
	if err != nil {
		l.log.Warn("storage failed", slog.String("topic", offsetsTopic), err)
	}
	return err
}

func (l commitLog) appendInParts(records []engine.KeyValue) error {
	_, err := l.partition.AppendRecords(records...)
	if len(records) == 1 || !errors.Is(err, engine.ErrMessageTooLarge) && !errors.Is(err, engine.ErrBatchTooLarge) {
		return err
	}
	if err := l.appendInParts(records[:len(records)/2]); err != nil {
		return err
	}
	return l.appendInParts(records[len(records)/2:])
}

func (l commitLog) Replay(visit func(group.Record) error) error {
	return l.partition.Replay(func(record engine.KeyValue) error { return visit(group.Record(record)) })
}
