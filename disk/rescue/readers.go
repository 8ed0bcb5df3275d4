package rescue

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/disk/internal/commits"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/units"
)

const (
	offsetsTopic             = "__consumer_offsets"
	shareStateTopic          = "__share_group_state"
	ledgerTopic              = "_retaind"
	defaultOffsetsPartitions = 50
	commitMarker             = 1
)

// readers are the groups and pins, and how far they have read.
type readers struct {
	from string
	// offsets is by topic, then reader, then partition.
	offsets map[string]map[string]map[int32]int64
	// gaps say why there may be more readers. With any, nothing is known to be read by all.
	gaps []string
	// notes say what else is not seen.
	notes []string
	// ends are the cluster's high watermarks, which may have gone past this replica's end.
	ends map[policy.TopicPartition]int64
}

func (r *readers) add(reader string, partition policy.TopicPartition, offset int64) {
	if r.offsets == nil {
		r.offsets = map[string]map[string]map[int32]int64{}
	}
	if r.offsets[partition.Topic] == nil {
		r.offsets[partition.Topic] = map[string]map[int32]int64{}
	}
	if r.offsets[partition.Topic][reader] == nil {
		r.offsets[partition.Topic][reader] = map[int32]int64{}
	}
	r.offsets[partition.Topic][reader][partition.Partition] = offset
}

func (r *readers) addPins(pins []policy.Pin, now time.Time) {
	for _, pin := range pins {
		if pin.Until.Before(now) {
			continue
		}
		r.add("pin:"+pin.Name, policy.TopicPartition{Topic: pin.Topic}, 0)
		for partition, offset := range pin.From {
			r.add("pin:"+pin.Name, policy.TopicPartition{Topic: pin.Topic, Partition: partition}, offset)
		}
	}
}

// positions returns where each reader of the topic goes on in a replica. One
// with no commit there is at the start, and so is one whose commit makes no sense.
func (r *readers) positions(replica policy.Replica, startOffset int64) map[string]int64 {
	positions := map[string]int64{}
	for reader, offsets := range r.offsets[replica.Topic] {
		offset := offsets[replica.Partition]
		if offset > max(replica.EndOffset, r.ends[replica.TopicPartition]) {
			offset = startOffset
		}
		positions[reader] = max(offset, startOffset)
	}
	return positions
}

func readersInCluster(cluster policy.Snapshot, now time.Time) readers {
	r := readers{from: "the cluster", ends: map[policy.TopicPartition]int64{}, gaps: cluster.Problems}
	for name, topic := range cluster.Topics {
		for _, partition := range topic.Partitions {
			r.ends[policy.TopicPartition{Topic: name, Partition: partition.ID}] = partition.HighWatermark
		}
	}
	if !cluster.GroupsListed && len(r.gaps) == 0 {
		r.gaps = append(r.gaps, "some groups: not every coordinator answered")
	}
	if cluster.NoRelease != "" {
		r.gaps = append(r.gaps, cluster.NoRelease)
	}
	if len(cluster.ShareGroups) > 0 {
		r.gaps = append(r.gaps, "the positions of share groups, such as "+units.Text(cluster.ShareGroups[0]))
	}
	for _, group := range cluster.Groups {
		if group.Problem != "" {
			r.gaps = append(r.gaps, fmt.Sprintf("the commits of %s: %s", units.Text(group.Name), group.Problem))
		}
		for partition, offset := range group.Commits {
			r.add(group.Name, partition, offset)
		}
	}
	r.addPins(cluster.Pins, now)
	return r
}

func (e *evidence) readersOnDisk(ctx context.Context, request Request, now time.Time) readers {
	var r readers
	total, isGuess := e.offsetsPartitions()
	found := 0
	for partition := range total {
		dir := e.find(offsetsTopic + "-" + strconv.Itoa(partition))
		if dir == "" {
			continue
		}
		found++
		latest, err := replayCommits(ctx, dir)
		if err != nil {
			r.gaps = append(r.gaps, "some groups' commits: "+err.Error())
		}
		for _, commit := range latest {
			if request.IgnoresGroup != nil && request.IgnoresGroup(commit.Group) {
				continue
			}
			// A commit for an earlier topic of the same name says nothing of this one.
			if id := e.topics[commit.Topic].id; id != "" && commit.TopicID != [16]byte{} && id != base64.RawURLEncoding.EncodeToString(commit.TopicID[:]) {
				commit.Offset = 0
			}
			r.add(commit.Group, policy.TopicPartition{Topic: commit.Topic, Partition: commit.Partition}, commit.Offset)
		}
	}
	if found > 0 {
		r.from = fmt.Sprintf("%s on disk (%d of %d partitions)", offsetsTopic, found, total)
		r.notes = append(r.notes, "readers that have never committed, and commits or rewinds made after this broker stopped")
	}
	if found < total {
		guess := map[bool]string{true: " (Kafka's default count)"}[isGuess]
		r.gaps = append(r.gaps, fmt.Sprintf("the groups in %d of the %d partitions%s of %s, which are not on this broker's known disks, so nothing counts as read by all. If another broker is up, give --bootstrap",
			total-found, total, guess, offsetsTopic))
	}
	if e.exists(shareStateTopic) {
		r.gaps = append(r.gaps, "the positions of share groups, which this cluster has used")
	}
	if e.exists(ledgerTopic) {
		pins, err := e.pinsOnDisk(ctx, request)
		if err != nil {
			r.gaps = append(r.gaps, "the pins: "+err.Error())
		}
		r.addPins(pins, now)
	}
	return r
}

func (e *evidence) exists(topic string) bool {
	return e.metadata != nil && e.metadata.topics[topic] != nil || e.find(topic+"-0") != ""
}

func (e *evidence) offsetsPartitions() (count int, isGuess bool) {
	if e.metadata != nil && e.metadata.topics[offsetsTopic] != nil {
		return len(e.metadata.topics[offsetsTopic].replicas), false
	}
	value, _ := e.static("offsets.topic.num.partitions")
	configured, err := strconv.ParseUint(value, 10, 16)
	if count, isGuess = int(configured), err != nil || configured == 0; isGuess {
		count = defaultOffsetsPartitions
	}
	// The setting counts only when the topic is created.
	for _, replica := range e.dir.Replicas {
		if replica.Topic == offsetsTopic {
			count = max(count, min(int(replica.Partition)+1, 1<<16))
		}
	}
	return count, isGuess
}

func (e *evidence) pinsOnDisk(ctx context.Context, request Request) ([]policy.Pin, error) {
	dir := e.find(ledgerTopic + "-0")
	if dir == "" || request.DecodePins == nil {
		return nil, errors.New("the ledger " + ledgerTopic + " cannot be read on this broker")
	}
	var readErr error
	pins, err := request.DecodePins(func(yield func(key, value []byte) bool) {
		readErr = readPartition(ctx, dir, func(_ segment.Entry, record *segment.Record) error {
			if !yield(record.Key, record.Value) {
				return errors.New("it was not read to its end")
			}
			return nil
		})
	})
	return pins, errors.Join(err, readErr)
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
	err := readPartition(ctx, dir, func(entry segment.Entry, record *segment.Record) error {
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

func isInternal(topic string) bool { return strings.HasPrefix(topic, "__") || topic == ledgerTopic }
