package rescue

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/retaind/retaind/disk/internal/replay"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/disk/stored"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

const (
	shareStateTopic = "__share_group_state"
	ledgerTopic     = "_retaind"
)

// readers are the groups, sources and pins, and how far they have read.
type readers struct {
	from string
	// offsets is by topic, then reader, then partition.
	offsets map[string]map[string]map[int32]int64
	// gaps say why there may be more readers. With any, nothing is known to be read by all.
	gaps []string
	// failedSources leave a gap only on their own topics, and on those whose rule names them.
	failedSources []string
	// neverRead are failed sources with no last position, which may read any topic.
	neverRead []string
	rules     model.Rules
	// notes say what else is not seen.
	notes []string
	// ends are the cluster's high watermarks, which may have gone past this replica's end.
	ends map[model.TopicPartition]int64
}

func (r *readers) add(reader string, partition model.TopicPartition, offset int64) {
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

func (r *readers) addPins(pins []model.Pin, now time.Time) {
	for _, pin := range pins {
		if pin.Until.Before(now) {
			continue
		}
		r.add("pin:"+pin.Name, model.TopicPartition{Topic: pin.Topic}, 0)
		for partition, offset := range pin.From {
			r.add("pin:"+pin.Name, model.TopicPartition{Topic: pin.Topic, Partition: partition}, offset)
		}
	}
}

// positions returns where each reader of the topic goes on in a replica. One
// with no commit there is at the start, and so is one whose commit makes no sense.
func (r *readers) positions(replica model.Replica, startOffset int64) map[string]int64 {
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

func readersInCluster(cluster model.Snapshot, now time.Time) readers {
	r := readers{from: "the cluster", ends: map[model.TopicPartition]int64{}, gaps: cluster.Problems}
	for name, topic := range cluster.Topics {
		for _, partition := range topic.Partitions {
			r.ends[model.TopicPartition{Topic: name, Partition: partition.ID}] = partition.HighWatermark
		}
	}
	if !cluster.GroupsListed && len(r.gaps) == 0 {
		r.gaps = append(r.gaps, "some groups: not every coordinator answered")
	}
	if cluster.NoRelease != "" {
		r.gaps = append(r.gaps, cluster.NoRelease)
	}
	for _, group := range cluster.Groups {
		if group.Kind.IsSource() {
			r.addSource(group)
			continue
		}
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
	commits := e.disk.Commits(ctx)
	found, total := commits.Found, commits.Total
	for _, err := range commits.Problems {
		r.gaps = append(r.gaps, "some groups' commits: "+err.Error())
	}
	for group, offsets := range commits.Groups {
		if request.Rules.Ignores(group) {
			continue
		}
		for partition, offset := range offsets {
			r.add(group, partition, offset)
		}
	}
	if found > 0 {
		r.from = fmt.Sprintf("%s on disk (%d of %d partitions)", stored.OffsetsTopic, found, total)
		r.notes = append(r.notes, "readers that have never committed, and commits or rewinds made after this broker stopped")
	}
	if found < total {
		guess := map[bool]string{true: " (Kafka's default count)"}[commits.TotalIsGuess]
		r.gaps = append(r.gaps, fmt.Sprintf("the groups in %d of the %d partitions%s of %s, which are not on this broker's known disks, so nothing counts as read by all. If another broker is up, give --bootstrap",
			total-found, total, guess, stored.OffsetsTopic))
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
	if request.Sources != nil {
		var reported error // with the pins
		for _, source := range request.Sources(ctx, e.ledgerRecords(ctx, &reported)) {
			r.addSource(source)
		}
	}
	return r
}

func (e *evidence) exists(topic string) bool {
	_, recorded := e.disk.Topic(topic)
	return recorded || e.disk.Find(topic+"-0") != ""
}

func (e *evidence) pinsOnDisk(ctx context.Context, request Request) ([]model.Pin, error) {
	if e.disk.Find(ledgerTopic+"-0") == "" || request.DecodePins == nil {
		return nil, errors.New("the ledger " + ledgerTopic + " cannot be read on this broker")
	}
	var readErr error
	pins, err := request.DecodePins(e.ledgerRecords(ctx, &readErr))
	return pins, errors.Join(err, readErr)
}

// ledgerRecords yields none if the ledger is not on this broker.
func (e *evidence) ledgerRecords(ctx context.Context, readErr *error) iter.Seq[*segment.Record] {
	return func(yield func(*segment.Record) bool) {
		dir := e.disk.Find(ledgerTopic + "-0")
		if dir == "" {
			return
		}
		*readErr = replay.Partition(ctx, dir, func(_ segment.Entry, record *segment.Record) error {
			if !yield(record) {
				return errors.New("it was not read to its end")
			}
			return nil
		})
	}
}

func isInternal(topic string) bool { return strings.HasPrefix(topic, "__") || topic == ledgerTopic }
