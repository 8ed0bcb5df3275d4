package broker

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/standalone/internal/wire"
	"github.com/retaind/retaind/disk/engine"
)

const (
	firstFetchWithStorageError = 6
	// maxFetchFiles bounds the files that one response holds open. Further partitions get their turn in the next.
	maxFetchFiles = 1000
)

// fetch makes no sessions, so each request names all of its partitions. With no
// transactions, both isolation levels read the same.
func (b *Broker) fetch(ctx context.Context, call wire.Request) (wire.Reply, error) {
	request := call.Body.(*kmsg.FetchRequest)
	if request.SessionEpoch > 0 {
		return wire.Reply{Body: &kmsg.FetchResponse{ErrorCode: kerr.FetchSessionIDNotFound.Code}}, nil
	}
	reply, enough := b.read(request)
	if enough || request.MaxWaitMillis <= 0 {
		return reply, nil
	}

	wake := make(chan struct{}, 1)
	for _, asked := range request.Topics {
		topic := b.byNameOrID(asked.Topic, asked.TopicID)
		for _, wanted := range asked.Partitions {
			if partition, err := topic.partition(wanted.Partition); err == nil {
				defer partition.Watch(wake)()
			}
		}
	}
	// The cap frees the connection of a client that has gone meanwhile.
	deadline := time.NewTimer(min(time.Duration(request.MaxWaitMillis)*time.Millisecond, b.settings.Limits.Idle))
	defer deadline.Stop()
	for waiting := true; ; {
		// The first turn reads again, as an append may have come before the watch.
		reply.Release()
		if reply, enough = b.read(request); enough || !waiting {
			return reply, nil
		}
		reply.Release()
		select {
		case <-wake:
		case <-deadline.C:
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
	}
}

// read answers from what is there now. enough says that there is no point in waiting.
func (b *Broker) read(request *kmsg.FetchRequest) (reply wire.Reply, enough bool) {
	response := &kmsg.FetchResponse{Topics: make([]kmsg.FetchResponseTopic, len(request.Topics))}
	limitBytes, readBytes, files := min(int64(request.MaxBytes), b.settings.fetchBytes), int64(0), 0
	for i, asked := range request.Topics {
		topic := b.byNameOrID(asked.Topic, asked.TopicID)
		partitions := make([]kmsg.FetchResponseTopicPartition, len(asked.Partitions))
		for j, wanted := range asked.Partitions {
			roomBytes := max(0, min(int64(wanted.PartitionMaxBytes), limitBytes-readBytes))
			if files == maxFetchFiles {
				roomBytes = 0
			}
			// The first batch comes whatever its size, so that a consumer always gets on (KIP-74).
			records, err := readRange(topic, wanted, roomBytes, readBytes == 0)

			answer := &partitions[j]
			answer.Default()
			answer.Partition, answer.RecordBatches = wanted.Partition, []byte{}
			answer.ErrorCode = forOldClient(b.code(topic.label(), err), request.Version < firstFetchWithStorageError)
			answer.HighWatermark, answer.LastStableOffset, answer.LogStartOffset = records.EndOffset, records.EndOffset, records.StartOffset
			if records.SizeBytes > 0 {
				answer.RecordBatches = reply.Attach(wire.FileRange{File: records.File, Position: records.Position, SizeBytes: records.SizeBytes, Release: records.Release})
				readBytes, files = readBytes+records.SizeBytes, files+1
			}
			enough = enough || err != nil || records.More
		}
		response.Topics[i] = kmsg.FetchResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: partitions}
	}
	reply.Body = response
	return reply, enough || readBytes >= int64(request.MinBytes) || len(request.Topics) == 0
}

func readRange(topic found, wanted kmsg.FetchRequestTopicPartition, roomBytes int64, atLeastOne bool) (engine.Range, error) {
	partition, err := topic.partition(wanted.Partition)
	if err != nil {
		return engine.Range{StartOffset: -1, EndOffset: -1}, err
	}
	return partition.Read(wanted.FetchOffset, roomBytes, atLeastOne)
}
