package stored

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/retaind/retaind/disk/internal/commits"
	"github.com/retaind/retaind/disk/internal/replay"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
)

// OffsetsTopic holds the groups' commits.
const OffsetsTopic = "__consumer_offsets"

const (
	defaultOffsetsPartitions = 50
	mostOffsetsPartitions    = 1 << 16
	commitMarker             = 1
)

// Commits is what this broker's partitions of [OffsetsTopic] hold.
type Commits struct {
	// Groups has each group's next offset by partition.
	Groups map[string]map[model.TopicPartition]int64
	// Found of the topic's Total partitions are here. TotalIsGuess marks Kafka's default count.
	Found, Total int
	TotalIsGuess bool
	// Problems say what could not be read.
	Problems []error
}

// Commits replays every partition of [OffsetsTopic] that is in the broker's directories.
func (b *Broker) Commits(ctx context.Context) Commits {
	found := Commits{Groups: map[string]map[model.TopicPartition]int64{}}
	found.Total, found.TotalIsGuess = b.offsetsPartitions()
	for partition := range found.Total {
		dir := b.Find(OffsetsTopic + "-" + strconv.Itoa(partition))
		if dir == "" {
			continue
		}
		found.Found++
		latest, err := replayCommits(ctx, dir)
		if err != nil {
			found.Problems = append(found.Problems, err)
		}
		for _, commit := range latest {
			// A commit for an earlier topic of the same name says nothing of this one.
			topic, _ := b.Topic(commit.Topic)
			if topic.ID != "" && commit.TopicID != [16]byte{} && topic.ID != base64.RawURLEncoding.EncodeToString(commit.TopicID[:]) {
				commit.Offset = 0
			}
			if found.Groups[commit.Group] == nil {
				found.Groups[commit.Group] = map[model.TopicPartition]int64{}
			}
			found.Groups[commit.Group][model.TopicPartition{Topic: commit.Topic, Partition: commit.Partition}] = commit.Offset
		}
	}
	return found
}

func (b *Broker) offsetsPartitions() (count int, isGuess bool) {
	if topic, ok := b.Topic(OffsetsTopic); ok {
		return len(topic.Replicas), false
	}
	value, _ := b.Static("offsets.topic.num.partitions")
	configured, err := strconv.ParseUint(value, 10, 16)
	count, isGuess = int(configured), err != nil || configured == 0
	if isGuess {
		count = defaultOffsetsPartitions
	}
	// The setting counts only when the topic is created.
	for _, dir := range b.source.Dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			digits, isOffsets := strings.CutPrefix(entry.Name(), OffsetsTopic+"-")
			if partition, err := strconv.Atoi(digits); isOffsets && err == nil {
				count = max(count, min(partition, mostOffsetsPartitions-1)+1)
			}
		}
	}
	return count, isGuess
}

type commitKey struct {
	group, topic string
	partition    int32
}

// placedCommit has the offset of its own record, by which the coordinator orders commits.
type placedCommit struct {
	commits.Commit
	recordOffset int64
}

// replayCommits returns the commits in force at the end of one partition of __consumer_offsets.
func replayCommits(ctx context.Context, dir string) (map[commitKey]placedCommit, error) {
	latest, pending := map[commitKey]placedCommit{}, map[int64][]placedCommit{}
	keep := func(commit placedCommit) {
		key := commitKey{commit.Group, commit.Topic, commit.Partition}
		if earlier, ok := latest[key]; !ok || earlier.recordOffset < commit.recordOffset {
			latest[key] = commit
		}
	}
	err := replay.Partition(ctx, dir, func(entry segment.Entry, record *segment.Record) error {
		batch, isBatch := entry.Batch()
		if entry.Header().Control {
			if len(record.Key) >= 4 && binary.BigEndian.Uint16(record.Key[2:]) == commitMarker {
				for _, commit := range pending[batch.Producer().ID] {
					keep(commit)
				}
			}
			delete(pending, batch.Producer().ID)
			return nil
		}
		commit, err := commits.Decode(record.Key, record.Value)
		switch {
		case errors.Is(err, commits.ErrNotCommit):
		case err != nil:
			return err
		case isBatch && batch.Transactional():
			pending[batch.Producer().ID] = append(pending[batch.Producer().ID], placedCommit{commit, record.Offset})
		default:
			keep(placedCommit{commit, record.Offset})
		}
		return nil
	})
	for key, commit := range latest {
		if commit.Deleted {
			delete(latest, key)
		}
	}
	// A group whose first transaction is still open is a reader, and has read nothing for certain.
	for _, open := range pending {
		for _, commit := range open {
			commit.Offset, commit.recordOffset = 0, -1
			keep(commit)
		}
	}
	return latest, err
}
