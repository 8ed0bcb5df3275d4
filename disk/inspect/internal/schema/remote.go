package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	remotePartition = "topicIdPartition:{name:str id:uuid partition:i32}"
	remoteSegmentID = "segment:{" + remotePartition + " id:uuid}"
	remoteSegment   = ` startOffset:i64 endOffset:i64 brokerId:i32 maxTimestampMs:i64 eventTimestampMs:i64
		epochs:[{epoch:i32 offset:i64}] sizeBytes:i32 custom:bytes? state:i8 txnIndexEmpty:bool#0`
)

var remoteTypes = [...]struct {
	value *message
	words func(remoteRecord) string
}{
	{flexible(remoteSegmentID + remoteSegment), remoteRecord.segmentWords},
	{flexible(remoteSegmentID + " brokerId:i32 eventTimestampMs:i64 custom:bytes? state:i8"), remoteRecord.updateWords},
	{flexible(remotePartition + " brokerId:i32 eventTimestampMs:i64 state:i8"), remoteRecord.deleteWords},
	{flexible("segmentId:uuid" + remoteSegment), remoteRecord.snapshotWords},
}

// remoteRecord has the fields of every type.
type remoteRecord struct {
	Segment                                                  remoteID
	SegmentID                                                string
	TopicIDPartition                                         topicIDPartition
	StartOffset, EndOffset, MaxTimestampMs, EventTimestampMs int64
	BrokerID, SizeBytes                                      int32
	Epochs                                                   []struct{ Epoch, Offset int64 }
	Custom                                                   *[]byte
	State                                                    int
	TxnIndexEmpty                                            bool
}

type remoteID struct {
	TopicIDPartition topicIDPartition
	ID               string
}

type topicIDPartition struct {
	Name, ID  string
	Partition int32
}

// RemoteMetadata is the [Decoder] for __remote_log_metadata, which Kafka prints in words.
func RemoteMetadata(text *Text, offset int64, _, value []byte) error {
	text.reset()
	frame, problem := readFrame(value)
	if problem == "" && frame.number >= len(remoteTypes) {
		problem = frame.unknown()
	}
	if problem == "" {
		text.Value, problem = frame.appendJSON(text.Value, remoteTypes[frame.number].value)
	}
	if problem != "" {
		text.Value = fmt.Appendf(text.Value[:0], "Error at offset %d, skipping. %s", offset, problem)
		return nil
	}
	var record remoteRecord
	err := json.Unmarshal(text.Value, &record)
	text.Value = append(text.Value[:0], remoteTypes[frame.number].words(record)...)
	return err
}

func (r remoteRecord) segmentWords() string {
	return fmt.Sprintf("RemoteLogSegmentMetadata{remoteLogSegmentId=%s, startOffset=%d, endOffset=%d, brokerId=%d, maxTimestampMs=%d, eventTimestampMs=%d, %s}",
		r.Segment, r.StartOffset, r.EndOffset, r.BrokerID, r.MaxTimestampMs, r.EventTimestampMs, r.contentWords())
}

func (r remoteRecord) snapshotWords() string {
	return fmt.Sprintf("RemoteLogSegmentMetadataSnapshot{segmentId=%s, startOffset=%d, endOffset=%d, maxTimestampMs=%d, %s}",
		r.SegmentID, r.StartOffset, r.EndOffset, r.MaxTimestampMs, r.contentWords())
}

func (r remoteRecord) updateWords() string {
	return fmt.Sprintf("RemoteLogSegmentMetadataUpdate{remoteLogSegmentId=%s, %s, eventTimestampMs=%d, brokerId=%d}",
		r.Segment, r.stateWords(), r.EventTimestampMs, r.BrokerID)
}

func (r remoteRecord) deleteWords() string {
	return fmt.Sprintf("RemotePartitionDeleteMetadata{topicPartition=%s, state=%s, eventTimestampMs=%d, brokerId=%d}", r.TopicIDPartition,
		r.stateName("DELETE_PARTITION_MARKED", "DELETE_PARTITION_STARTED", "DELETE_PARTITION_FINISHED"), r.EventTimestampMs, r.BrokerID)
}

func (r remoteRecord) contentWords() string {
	startOffsets := make(map[int64]int64)
	for _, entry := range r.Epochs {
		startOffsets[entry.Epoch] = entry.Offset
	}
	var epochs []string
	for _, epoch := range slices.Sorted(maps.Keys(startOffsets)) {
		epochs = append(epochs, fmt.Sprintf("%d=%d", epoch, startOffsets[epoch]))
	}
	return fmt.Sprintf("segmentLeaderEpochs={%s}, segmentSizeInBytes=%d, %s, txnIdxEmpty=%t",
		strings.Join(epochs, ", "), r.SizeBytes, r.stateWords(), r.TxnIndexEmpty)
}

func (r remoteRecord) stateWords() string {
	custom := "Optional.empty"
	if r.Custom != nil {
		custom = fmt.Sprintf("Optional[CustomMetadata{%d bytes}]", len(*r.Custom))
	}
	return "customMetadata=" + custom + ", state=" +
		r.stateName("COPY_SEGMENT_STARTED", "COPY_SEGMENT_FINISHED", "DELETE_SEGMENT_STARTED", "DELETE_SEGMENT_FINISHED")
}

func (r remoteRecord) stateName(names ...string) string {
	if r.State < 0 || r.State >= len(names) {
		return fmt.Sprint(r.State)
	}
	return names[r.State]
}

func (id remoteID) String() string {
	return fmt.Sprintf("RemoteLogSegmentId{topicIdPartition=%s, id=%s}", id.TopicIDPartition, id.ID)
}

func (p topicIDPartition) String() string { return fmt.Sprintf("%s:%s-%d", p.ID, p.Name, p.Partition) }
