package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/disk/engine"
)

// The timestamps with which ListOffsets asks for a place.
const (
	atLatest = -1 - iota
	atEarliest
	atMaxTimestamp
	atEarliestLocal
	atLatestTiered
)

var noRecord = engine.TimedOffset{Offset: -1, TimestampMs: -1}

type partitionName struct {
	topic string
	index int32
}

func (b *Broker) listOffsets(request *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	response := kmsg.NewPtrListOffsetsResponse()
	named := repeats[partitionName]{}
	for _, asked := range request.Topics {
		for _, wanted := range asked.Partitions {
			named[partitionName{asked.Topic, wanted.Partition}]++
		}
	}
	for _, asked := range request.Topics {
		topic, answered := b.byName(asked.Topic), kmsg.ListOffsetsResponseTopic{Topic: asked.Topic}
		for _, wanted := range asked.Partitions {
			name := partitionName{asked.Topic, wanted.Partition}
			if named[name] == 0 {
				continue // a repeat, which has its answer
			}
			at, err := offsetAt(topic.unless(named.check(name)), wanted)
			delete(named, name)
			answer := kmsg.NewListOffsetsResponseTopicPartition()
			answer.Partition, answer.ErrorCode = wanted.Partition, b.code(asked.Topic, err)
			if err == nil && at.Offset >= 0 {
				answer.Offset, answer.Timestamp, answer.LeaderEpoch = at.Offset, at.TimestampMs, leaderEpoch
			}
			answered.Partitions = append(answered.Partitions, answer)
		}
		response.Topics = append(response.Topics, answered)
	}
	return response
}

func offsetAt(topic found, wanted kmsg.ListOffsetsRequestTopicPartition) (engine.TimedOffset, error) {
	partition, err := topic.partition(wanted.Partition)
	if err != nil {
		return noRecord, err
	}
	if wanted.Timestamp >= 0 {
		return partition.OffsetForTime(wanted.Timestamp)
	}
	switch start, end := partition.Offsets(); wanted.Timestamp {
	case atLatest:
		return engine.TimedOffset{Offset: end, TimestampMs: -1}, nil
	case atEarliest, atEarliestLocal:
		return engine.TimedOffset{Offset: start, TimestampMs: -1}, nil
	case atMaxTimestamp:
		return partition.OffsetOfMaxTimestamp()
	case atLatestTiered:
		return noRecord, nil
	}
	return noRecord, engine.Refuse(kerr.UnsupportedVersion, "the timestamp %d stands for nothing", wanted.Timestamp)
}

// offsetForLeaderEpoch is how a consumer checks that its position is still in the log.
func (b *Broker) offsetForLeaderEpoch(request *kmsg.OffsetForLeaderEpochRequest) *kmsg.OffsetForLeaderEpochResponse {
	response := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, asked := range request.Topics {
		topic, answered := b.byName(asked.Topic), kmsg.OffsetForLeaderEpochResponseTopic{Topic: asked.Topic}
		for _, wanted := range asked.Partitions {
			partition, err := topic.partition(wanted.Partition)
			answer := kmsg.NewOffsetForLeaderEpochResponseTopicPartition()
			answer.Partition, answer.ErrorCode = wanted.Partition, b.code(asked.Topic, err)
			if err == nil && wanted.LeaderEpoch >= leaderEpoch {
				answer.LeaderEpoch = leaderEpoch
				_, answer.EndOffset = partition.Offsets()
			}
			answered.Partitions = append(answered.Partitions, answer)
		}
		response.Topics = append(response.Topics, answered)
	}
	return response
}

func (b *Broker) deleteRecords(request *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	response := kmsg.NewPtrDeleteRecordsResponse()
	// As in Kafka, a partition's last offset counts.
	offsets := map[partitionName]int64{}
	for _, asked := range request.Topics {
		for _, wanted := range asked.Partitions {
			offsets[partitionName{asked.Topic, wanted.Partition}] = wanted.Offset
		}
	}
	for _, asked := range request.Topics {
		topic, answered := b.byName(asked.Topic).toChange(), kmsg.DeleteRecordsResponseTopic{Topic: asked.Topic}
		for _, wanted := range asked.Partitions {
			name := partitionName{asked.Topic, wanted.Partition}
			offset, unanswered := offsets[name]
			if !unanswered {
				continue
			}
			delete(offsets, name)
			answer := kmsg.DeleteRecordsResponseTopicPartition{Partition: wanted.Partition}
			partition, err := topic.partition(wanted.Partition)
			if err == nil {
				answer.LowWatermark, err = partition.DeleteRecords(offset)
			}
			if err != nil {
				answer.LowWatermark, answer.ErrorCode = -1, b.code(asked.Topic, err)
			}
			answered.Partitions = append(answered.Partitions, answer)
		}
		response.Topics = append(response.Topics, answered)
	}
	return response
}
