package segment

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/retaind/retaind/policy/model"
)

// The names of a broker's text files.
const (
	HighWatermarkFile     = "replication-offset-checkpoint"    // in a log directory
	StartOffsetFile       = "log-start-offset-checkpoint"      // in a log directory
	CleanerOffsetFile     = "cleaner-offset-checkpoint"        // in a log directory
	RecoveryPointFile     = "recovery-point-offset-checkpoint" // in a log directory
	LeaderEpochFile       = "leader-epoch-checkpoint"          // in a partition directory
	PartitionMetadataFile = "partition.metadata"               // in a partition directory
)

// ParseCheckpoint reads a checkpoint file that holds an offset per partition.
// An empty file has no entries.
func ParseCheckpoint(data []byte) (map[model.TopicPartition]int64, error) {
	if len(data) == 0 {
		return map[model.TopicPartition]int64{}, nil
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	if strings.TrimSpace(lines[0]) != "0" {
		return nil, errors.New("line 1: the version is not 0")
	}
	if len(lines) < 2 || strings.TrimSpace(lines[1]) != strconv.Itoa(len(lines)-2) {
		return nil, fmt.Errorf("line 2: the count does not match the %d entries that follow", max(len(lines)-2, 0))
	}
	offsets := make(map[model.TopicPartition]int64, len(lines)-2)
	for at, line := range lines[2:] {
		topic, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		partitionText, offsetText, _ := strings.Cut(rest, " ")
		partition, partitionErr := strconv.ParseInt(partitionText, 10, 32)
		offset, offsetErr := strconv.ParseInt(offsetText, 10, 64)
		if partitionErr != nil || offsetErr != nil {
			return nil, fmt.Errorf("line %d: not a topic, a partition and an offset", at+3)
		}
		offsets[model.TopicPartition{Topic: topic, Partition: int32(partition)}] = offset
	}
	return offsets, nil
}

// ParsePartitionMetadata returns the topic id in a partition.metadata file, in
// Kafka's 22-character form. An empty file, which Kafka 2.8 leaves until it
// learns the id, gives "".
func ParsePartitionMetadata(data []byte) (topicID string, err error) {
	fields := strings.Fields(string(data))
	if len(fields) == 0 {
		return "", nil
	}
	if len(fields) != 4 || fields[0] != "version:" || fields[1] != "0" || fields[2] != "topic_id:" {
		return "", errors.New(`not the two lines "version: 0" and "topic_id: ..."`)
	}
	if id, err := base64.RawURLEncoding.DecodeString(fields[3]); err != nil || len(id) != 16 {
		return "", errors.New("topic_id is not 16 bytes in URL-safe base64")
	}
	return fields[3], nil
}

// FormatCheckpoint returns the bytes that [ParseCheckpoint] reads.
func FormatCheckpoint(offsets map[model.TopicPartition]int64) []byte {
	lines := make([]string, 0, len(offsets))
	for partition, offset := range offsets {
		lines = append(lines, fmt.Sprintf("%s %d %d\n", partition.Topic, partition.Partition, offset))
	}
	slices.Sort(lines)
	return fmt.Appendf(nil, "0\n%d\n%s", len(lines), strings.Join(lines, ""))
}

// FormatPartitionMetadata returns the bytes that [ParsePartitionMetadata] reads.
func FormatPartitionMetadata(topicID string) []byte {
	return []byte("version: 0\ntopic_id: " + topicID)
}
