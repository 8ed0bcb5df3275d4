// Package ledger is the compacted topic _retaind, through which a cluster's
// agents share intents, reports, pins, freezes, pages, losses and recent changes.
// A hold's baseline thus outlives the agent that took it, and that agent's disk.
//
// Kafka has no compare-and-set. A writer appends its intent and reads the
// ledger up to it; the first intent for a topic's generation wins.
package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

// Topic is the ledger's topic.
const Topic = model.LedgerTopic

// ErrOutbid means that another intent came first, so this one must not be carried out.
var ErrOutbid = errors.New("another agent's change came first")

// Log is the part of the Kafka adapter that the ledger needs.
type Log interface {
	CreateCompactedTopic(ctx context.Context, name string, replicationFactor int, settings []kafka.Alteration) error
	Append(ctx context.Context, topic string, records []kafka.Record) (int64, error)
	Read(ctx context.Context, topic string, from int64, visit func(kafka.Record)) (int64, error)
	StartOffsets(ctx context.Context, partitions []model.TopicPartition) map[model.TopicPartition]kafka.OffsetResult
}

// Ledger is one agent's copy of the ledger. It is not safe for concurrent use.
type Ledger struct {
	log       Log
	clock     clock.Clock
	clusterID string
	topicID   string
	next      int64
	state     state
	// loading is the state until the first read has reached the end. Half a ledger has holds and freezes that ended long ago.
	loading state
	// lastRead is when the last read that succeeded began, if hasRead.
	lastRead time.Duration
	hasRead  bool

	broker brokerTime

	// sharer tells the positions that this process wrote from the others.
	sharer string

	orphans  orphans
	recalled *backup
	// unconfirmed is what the backup has, and the first read has not met yet.
	unconfirmed orphans
}

// New returns a ledger that has read nothing yet.
func New(log Log, hostClock clock.Clock) *Ledger {
	return &Ledger{log: log, clock: hostClock, state: newState(), loading: newState(), orphans: newOrphans()}
}

// ReplicasFor is how many replicas the ledger should have among so many brokers.
func ReplicasFor(brokers int) int { return min(brokers, 3) }

// MinInSyncFor is a majority of three, and lets one of two be down.
func MinInSyncFor(replicas int) int { return (replicas + 1) / 2 }

// Create creates the topic, with as many replicas as the cluster allows, up to three.
func (l *Ledger) Create(ctx context.Context, brokers int) error {
	replicas := ReplicasFor(brokers)
	return l.log.CreateCompactedTopic(ctx, Topic, replicas, []kafka.Alteration{
		{Key: "min.insync.replicas", Value: strconv.Itoa(MinInSyncFor(replicas))},
		{Key: "unclean.leader.election.enable", Value: "false"},
		// The active segment is never compacted, so it must stay small.
		{Key: "segment.bytes", Value: strconv.Itoa(4 << 20)},
		StampOnArrival,
	})
}

// Sync reads what is new, and keeps what it got if it fails. topicID is the ledger's
// own, and shows when it has been replaced. With no clusterID every record counts.
func (l *Ledger) Sync(ctx context.Context, clusterID, topicID string) error {
	l.clusterID = clusterID
	if l.topicID != topicID && l.topicID != "" {
		l.Reset()
	}
	l.adoptBackup(topicID)
	l.topicID = topicID
	err := l.read(ctx, nil)
	if errors.Is(err, kafka.ErrOutOfRange) {
		err = l.readFromStart(ctx)
	}
	if err != nil {
		return fmt.Errorf("read the ledger %s: %w", Topic, err)
	}
	return nil
}

func (l *Ledger) readFromStart(ctx context.Context) error {
	partition := model.TopicPartition{Topic: Topic}
	start := l.log.StartOffsets(ctx, []model.TopicPartition{partition})[partition]
	if start.Err != nil {
		return start.Err
	}
	topicID := l.topicID
	if l.hasRead {
		l.Reset()
	}
	l.topicID, l.next, l.loading = topicID, start.Offset, newState()
	return l.read(ctx, nil)
}

// Refresh reads what is new since the last Sync.
func (l *Ledger) Refresh(ctx context.Context) error { return l.Sync(ctx, l.clusterID, l.topicID) }

// read shows watch, unless that is nil, each record that it takes in.
func (l *Ledger) read(ctx context.Context, watch func(kafka.Record)) (err error) {
	began, into := l.clock.Elapsed(), l.state
	if !l.hasRead {
		l.lastRead, into = began, l.loading
	}
	l.next, err = l.log.Read(ctx, Topic, l.next, func(record kafka.Record) {
		l.takeIn(into, record)
		if watch != nil {
			watch(record)
		}
	})
	if err != nil {
		return err
	}
	l.state, l.loading = into, state{}
	l.recalled, l.unconfirmed = nil, orphans{}
	l.lastRead, l.hasRead = began, true
	return nil
}

func (l *Ledger) takeIn(into state, record kafka.Record) {
	name := string(record.Key)
	if l.isForeign(record) {
		into.shadows.noteForeign(name)
		l.rescueFromBackup(name)
		return
	}
	into.apply(record, l.lastRead, l.hasRead)
	// The ledger has its own word on this key now, unless an agent has written back an older copy of a pin.
	if written, isPin := into.pins[name]; !isPin || !l.orphans.pins[name].At.After(written.At) {
		l.orphans.forget(name)
	}
	l.unconfirmed.forget(name)
}

// Intents returns each topic's winning intent, oldest first. A name comes up
// twice if the topic has been created again.
func (l *Ledger) Intents() []model.Intent {
	winners := l.state.winners()
	var intents []model.Intent
	for _, subject := range slices.Sorted(maps.Keys(l.orphans.intents)) {
		winner, _ := l.state.winner(subject)
		if orphan := reconcile(l.orphans.intents[subject], winner.intent); orphan.Generation > winner.key.generation {
			intents = append(intents, orphan)
			delete(winners, subject)
		}
	}
	for _, winner := range slices.SortedFunc(maps.Values(winners), func(a, b *storedIntent) int { return cmp.Compare(a.offset, b.offset) }) {
		intents = append(intents, winner.intent)
	}
	return intents
}

// Propose appends an intent and returns nil only if it won its generation.
func (l *Ledger) Propose(ctx context.Context, intent model.Intent) error {
	key := recordKey{kind: kindIntent, subject: subjectOf(intent), generation: intent.Generation, attempt: rand.Text()[:12]}
	if err := put(ctx, l, key.String(), recordOf(intent)); err != nil {
		return err
	}
	winner, _ := l.state.winner(key.subject)
	// Superseded records only take space, so a failure to erase them can wait for the next intent.
	_ = l.append(ctx, l.state.tombstones(key.subject, func(other recordKey) bool {
		return other == winner.key || (other.kind == kindConfirmed && other.generation == winner.key.generation)
	}))
	latest, _ := l.state.winner(key.subject)
	if winner.key != key || latest.key != key {
		return ErrOutbid
	}
	return nil
}

// Correct is Propose for an intent that names values as ours which the last one did not. An agent
// may have taken them for a stranger's. If a stranger's are there after all, it freezes the topic again.
func (l *Ledger) Correct(ctx context.Context, intent model.Intent) error {
	err := l.Propose(ctx, intent)
	if err == nil && l.state.freezes[freezeKey(intent.Topic)].Outside {
		return l.Thaw(ctx, intent.Topic)
	}
	return err
}

// Latest returns the winning intent for the topic of another, with generation 0 if there is none.
func (l *Ledger) Latest(of model.Intent) model.Intent {
	winner, _ := l.state.winner(subjectOf(of))
	return winner.intent
}

// Confirm records that the intent's write was read back.
func (l *Ledger) Confirm(ctx context.Context, intent model.Intent, at time.Time) error {
	return put(ctx, l, confirmationKey(intent).String(), confirmedRecord{At: at})
}

// Retire erases a topic's records, up to the intent's generation.
func (l *Ledger) Retire(ctx context.Context, intent model.Intent) error {
	delete(l.orphans.intents, subjectOf(intent))
	return l.append(ctx, l.state.tombstones(subjectOf(intent), func(key recordKey) bool { return key.generation > intent.Generation }))
}

// append returns once the records, and all before them, have been read back.
func (l *Ledger) append(ctx context.Context, records []kafka.Record) error {
	if len(records) == 0 {
		return nil
	}
	_, err := l.appendAndWatch(ctx, records, nil)
	return err
}

func (l *Ledger) appendAndWatch(ctx context.Context, records []kafka.Record, watch func(kafka.Record)) (firstOffset int64, err error) {
	for index := range records {
		records[index].ClusterID = l.clusterID
	}
	sentAt := l.clock.Elapsed()
	firstOffset, err = l.log.Append(ctx, Topic, records)
	answeredAt := l.clock.Elapsed()
	if err == nil {
		err = l.read(ctx, func(record kafka.Record) {
			if record.Offset == firstOffset {
				l.broker.learn(record.AppendedMs, sentAt, answeredAt)
			}
			if watch != nil {
				watch(record)
			}
		})
	}
	if err == nil && l.next < firstOffset+int64(len(records)) {
		err = errors.New("its leader does not show the record it has just taken")
	}
	if err != nil {
		return 0, fmt.Errorf("write to the ledger %s: %w", Topic, err)
	}
	return firstOffset, nil
}
