// Package ledger is the compacted topic _retaind, through which a cluster's
// agents share intents, reports, pins, freezes, pages and recent changes. A
// hold's baseline thus outlives the agent that took it, and that agent's disk.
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
	"github.com/retaind/retaind/policy"
)

// Topic is the ledger's topic.
const Topic = "_retaind"

// ErrOutbid means that another intent came first, so this one must not be carried out.
var ErrOutbid = errors.New("another agent's intent came first")

// Log is the part of the Kafka adapter that the ledger needs.
type Log interface {
	CreateCompactedTopic(ctx context.Context, name string, replicationFactor int, settings []kafka.Alteration) error
	Append(ctx context.Context, topic string, records []kafka.Record) (int64, error)
	Read(ctx context.Context, topic string, from int64) ([]kafka.Record, int64, error)
	StartOffsets(ctx context.Context, partitions []policy.TopicPartition) map[policy.TopicPartition]kafka.OffsetResult
}

// Ledger is one agent's copy of the ledger. It is not safe for concurrent use.
type Ledger struct {
	log     Log
	clock   clock.Clock
	topicID string
	next    int64
	state   state
	// lastRead is when the last read that succeeded began, if hasRead.
	lastRead time.Duration
	hasRead  bool

	orphans  orphans
	recalled *backup
}

// New returns a ledger that has read nothing yet.
func New(log Log, hostClock clock.Clock) *Ledger {
	return &Ledger{log: log, clock: hostClock, state: newState(), orphans: newOrphans()}
}

// Create creates the topic, with as many replicas as the cluster allows, up to three.
func (l *Ledger) Create(ctx context.Context, brokers int) error {
	replicas := min(brokers, 3)
	return l.log.CreateCompactedTopic(ctx, Topic, replicas, []kafka.Alteration{
		{Key: "min.insync.replicas", Value: strconv.Itoa((replicas + 1) / 2)},
		{Key: "unclean.leader.election.enable", Value: "false"},
		// The active segment is never compacted, so it must stay small.
		{Key: "segment.bytes", Value: strconv.Itoa(4 << 20)},
	})
}

// Sync reads what is new. topicID is the ledger's own, and shows when it has been replaced.
func (l *Ledger) Sync(ctx context.Context, topicID string) error {
	if l.topicID != topicID && l.topicID != "" {
		l.Reset()
	}
	l.adoptBackup(topicID)
	l.topicID = topicID
	err := l.read(ctx)
	if errors.Is(err, kafka.ErrOutOfRange) {
		partition := policy.TopicPartition{Topic: Topic}
		start := l.log.StartOffsets(ctx, []policy.TopicPartition{partition})[partition]
		if err = start.Err; err == nil {
			l.Reset()
			l.topicID, l.next = topicID, start.Offset
			err = l.read(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("read the ledger %s: %w", Topic, err)
	}
	return nil
}

// Refresh reads what is new since the last Sync.
func (l *Ledger) Refresh(ctx context.Context) error { return l.Sync(ctx, l.topicID) }

func (l *Ledger) read(ctx context.Context) error {
	began := l.clock.Elapsed()
	records, next, err := l.log.Read(ctx, Topic, l.next)
	if err != nil {
		return err
	}
	if !l.hasRead {
		l.lastRead = began
	}
	for _, record := range records {
		l.state.apply(record, l.lastRead, l.hasRead)
		// The ledger has its own word on this key now.
		delete(l.orphans.pins, string(record.Key))
		delete(l.orphans.freezes, string(record.Key))
	}
	l.next, l.lastRead, l.hasRead = next, began, true
	return nil
}

// Intents returns each topic's winning intent, oldest first. A name comes up
// twice if the topic has been created again.
func (l *Ledger) Intents() []policy.Intent {
	winners := l.state.winners()
	var intents []policy.Intent
	for _, subject := range slices.Sorted(maps.Keys(l.orphans.intents)) {
		if orphan := reconcile(l.orphans.intents[subject], winners[subject].intent); orphan.Generation > winners[subject].key.generation {
			intents = append(intents, orphan)
			delete(winners, subject)
		}
	}
	for _, winner := range slices.SortedFunc(maps.Values(winners), func(a, b storedIntent) int { return cmp.Compare(a.offset, b.offset) }) {
		intents = append(intents, winner.intent)
	}
	return intents
}

// Unreadable counts the records that this version does not understand.
func (l *Ledger) Unreadable() int { return len(l.state.unreadable) }

// Propose appends an intent and returns nil only if it won its generation.
func (l *Ledger) Propose(ctx context.Context, intent policy.Intent) error {
	key := recordKey{kind: kindIntent, subject: subjectOf(intent), generation: intent.Generation, attempt: rand.Text()[:12]}
	if err := put(ctx, l, key.String(), recordOf(intent)); err != nil {
		return err
	}
	winner := l.state.winners()[key.subject].key
	// Superseded records only take space, so a failure to erase them can wait for the next intent.
	_ = l.append(ctx, l.state.tombstones(key.subject, func(other recordKey) bool {
		return other == winner || (other.kind == kindConfirmed && other.generation == winner.generation)
	}))
	if winner != key || l.state.winners()[key.subject].key != key {
		return ErrOutbid
	}
	return nil
}

// Confirm records that the intent's write was read back.
func (l *Ledger) Confirm(ctx context.Context, intent policy.Intent, at time.Time) error {
	return put(ctx, l, confirmationKey(intent).String(), confirmedRecord{At: at})
}

// Retire erases a topic's records, up to the intent's generation.
func (l *Ledger) Retire(ctx context.Context, intent policy.Intent) error {
	delete(l.orphans.intents, subjectOf(intent))
	return l.append(ctx, l.state.tombstones(subjectOf(intent), func(key recordKey) bool { return key.generation > intent.Generation }))
}

// append returns once the records, and all before them, have been read back.
func (l *Ledger) append(ctx context.Context, records []kafka.Record) error {
	if len(records) == 0 {
		return nil
	}
	first, err := l.log.Append(ctx, Topic, records)
	if err == nil {
		err = l.read(ctx)
	}
	if err == nil && l.next < first+int64(len(records)) {
		err = errors.New("its leader does not show the record it has just taken")
	}
	if err != nil {
		return fmt.Errorf("write to the ledger %s: %w", Topic, err)
	}
	return nil
}
