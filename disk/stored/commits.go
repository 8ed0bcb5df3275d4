package stored

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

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
	lastCommitType           = 1 // the higher types describe groups and their members
	lastCommitVersion        = 4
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
			if topic.ID != "" && commit.topicID != [16]byte{} && topic.ID != base64.RawURLEncoding.EncodeToString(commit.topicID[:]) {
				commit.offset = 0
			}
			if found.Groups[commit.group] == nil {
				found.Groups[commit.group] = map[model.TopicPartition]int64{}
			}
			found.Groups[commit.group][commit.TopicPartition] = commit.offset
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
	group string
	model.TopicPartition
}

// commit is a group's position in a partition.
type commit struct {
	commitKey
	deleted bool
	offset  int64
	// topicID is zero unless the broker was 4.1 or later.
	topicID [16]byte
	// recordOffset is that of its own record, by which the coordinator orders commits.
	recordOffset int64
}

var errNotCommit = errors.New("not an offset commit")

func decodeCommit(key, value []byte) (commit, error) {
	if len(key) >= 2 && binary.BigEndian.Uint16(key) > lastCommitType {
		return commit{}, errNotCommit
	}
	var named kmsg.OffsetCommitKey
	if err := named.ReadFrom(key); err != nil {
		return commit{}, fmt.Errorf("the key of an offset commit: %w", err)
	}
	at := commitKey{named.Group, model.TopicPartition{Topic: named.Topic, Partition: named.Partition}}
	var position kmsg.OffsetCommitValue
	switch err := position.ReadFrom(value); {
	case value == nil:
		return commit{commitKey: at, deleted: true}, nil
	case uint16(position.Version) > lastCommitVersion:
		return commit{}, fmt.Errorf("the commit of group %q has version %d, which is unknown", at.group, uint16(position.Version))
	case err != nil:
		return commit{}, fmt.Errorf("the commit of group %q: %w", at.group, err)
	}
	return commit{commitKey: at, offset: position.Offset, topicID: position.TopicID}, nil
}

// replayCommits returns the commits in force at the end of one partition of __consumer_offsets.
func replayCommits(ctx context.Context, dir string) (map[commitKey]commit, error) {
	latest, pending := map[commitKey]commit{}, map[int64][]commit{}
	keep := func(next commit) {
		if earlier, ok := latest[next.commitKey]; !ok || earlier.recordOffset < next.recordOffset {
			latest[next.commitKey] = next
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
		commit, err := decodeCommit(record.Key, record.Value)
		commit.recordOffset = record.Offset
		switch {
		case errors.Is(err, errNotCommit):
		case err != nil:
			return err
		case isBatch && batch.Transactional():
			pending[batch.Producer().ID] = append(pending[batch.Producer().ID], commit)
		default:
			keep(commit)
		}
		return nil
	})
	maps.DeleteFunc(latest, func(_ commitKey, last commit) bool { return last.deleted })
	// A group whose first transaction is still open is a reader, and has read nothing for certain.
	for _, open := range pending {
		for _, commit := range open {
			commit.offset, commit.recordOffset = 0, -1
			keep(commit)
		}
	}
	return latest, err
}
