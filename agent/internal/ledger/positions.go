package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

// A position's age counts from the read before the one that brought it, so up to an interval too much.
const (
	positionFreshIntervals    = model.FreshIntervals + 1
	positionTakeOverIntervals = 2
)

// Position is where a source has put its reader, for the agents that cannot reach that, and for all after a restart.
type Position struct {
	model.Source
	Offsets map[model.TopicPartition]int64
	// Problem says why Offsets are only the last known.
	Problem string
	// Age is the time since the source was asked. Trails is how long before that the reader may have moved on.
	Age, Trails time.Duration
}

// SharedPosition is a position as the ledger has it.
type SharedPosition struct {
	Position
	// IsFresh is true while another agent keeps it up to date. Unless IsWitnessed, that rests on the other's clock.
	IsFresh, IsWitnessed bool
}

type positionRecord struct {
	Kind       model.ReaderKind `json:"kind"`
	Sharer     string           `json:"sharer"`
	At         time.Time        `json:"at"`
	IntervalMs int64            `json:"interval_ms"`
	AgeMs      int64            `json:"age_ms"`
	TrailsMs   int64            `json:"trails_ms,omitempty"`
	Problem    string           `json:"problem,omitempty"`
	Offsets    packedOffsets    `json:"offsets"`
}

// packedOffsets has, by topic, each partition followed by its offset.
type packedOffsets map[string][]int64

type storedPosition struct {
	positionRecord
	notBefore time.Duration
	witnessed bool
}

func positionKey(name string) string { return kindPosition + "/" + name }

func pack(offsets map[model.TopicPartition]int64) packedOffsets {
	packed := packedOffsets{}
	for partition, offset := range offsets {
		packed[partition.Topic] = append(packed[partition.Topic], int64(partition.Partition), offset)
	}
	return packed
}

func (p packedOffsets) unpack() map[model.TopicPartition]int64 {
	offsets := map[model.TopicPartition]int64{}
	for topic, numbers := range p {
		for pair := range slices.Chunk(numbers, 2) {
			offsets[model.TopicPartition{Topic: topic, Partition: int32(pair[0])}] = pair[1]
		}
	}
	return offsets
}

func (s state) storePosition(record kafka.Record, notBefore time.Duration, witnessed bool) (understood bool) {
	stored, ok := decode[positionRecord](record.Value)
	for _, numbers := range stored.Offsets {
		ok = ok && len(numbers)%2 == 0
	}
	if !ok || !stored.Kind.IsSource() {
		return false
	}
	s.positions[string(record.Key)] = storedPosition{stored, notBefore, witnessed}
	return true
}

// PositionNames returns the readers that have a position in the ledger, sorted.
func (l *Ledger) PositionNames() (names []string) {
	for _, key := range slices.Sorted(maps.Keys(l.state.positions)) {
		names = append(names, strings.TrimPrefix(key, positionKey("")))
	}
	return names
}

// Position returns a reader's, for an agent that runs at interval.
func (l *Ledger) Position(name string, interval time.Duration) (shared SharedPosition, isThere bool) {
	stored, isThere := l.state.positions[positionKey(name)]
	if !isThere {
		return shared, false
	}
	return SharedPosition{
		Position: Position{
			Source: model.Source{Name: name, Kind: stored.Kind}, Offsets: stored.Offsets.unpack(), Problem: stored.Problem,
			Age: l.ageOf(stored) + time.Duration(stored.AgeMs)*time.Millisecond, Trails: time.Duration(stored.TrailsMs) * time.Millisecond,
		},
		IsFresh:     stored.Sharer != l.sharer && l.isKeptUp(stored, positionFreshIntervals, interval),
		IsWitnessed: stored.witnessed,
	}, true
}

func (l *Ledger) ageOf(stored storedPosition) time.Duration {
	age := l.clock.Elapsed() - stored.notBefore
	if !stored.witnessed {
		return max(age, l.clock.Now().Sub(stored.At))
	}
	return age
}

func (l *Ledger) isKeptUp(stored storedPosition, intervals, interval time.Duration) bool {
	return stored.Problem == "" && l.ageOf(stored) <= intervals*max(interval, time.Duration(stored.IntervalMs)*time.Millisecond)
}

// SharePositions writes those that no other agent keeps up to date.
func (l *Ledger) SharePositions(ctx context.Context, positions []Position, interval time.Duration) error {
	if l.sharer == "" && len(positions) > 0 {
		l.sharer = rand.Text()[:12]
	}
	var (
		records batch
		failure error
	)
	for _, position := range positions {
		if !l.isDue(position, interval) {
			continue
		}
		record, err := encode(positionKey(position.Name), positionRecord{
			Kind: position.Kind, Sharer: l.sharer, At: l.clock.Now(), IntervalMs: interval.Milliseconds(),
			AgeMs: position.Age.Milliseconds(), TrailsMs: position.Trails.Milliseconds(), Problem: position.Problem, Offsets: pack(position.Offsets),
		})
		if err != nil {
			return err
		}
		if !records.add(record) {
			failure, records = cmp.Or(failure, l.append(ctx, records.records)), batch{}
			records.add(record)
		}
	}
	return cmp.Or(failure, l.append(ctx, records.records))
}

func (l *Ledger) isDue(position Position, interval time.Duration) bool {
	stored, isThere := l.state.positions[positionKey(position.Name)]
	switch isOwn := stored.Sharer == l.sharer; {
	case !isThere:
		return true
	case position.Problem != "":
		return isOwn && stored.Problem != position.Problem // another agent's may be newer
	default:
		return isOwn || !stored.witnessed || !l.isKeptUp(stored, positionTakeOverIntervals, interval)
	}
}

// ForgetOtherPositions erases those of readers that are no longer configured.
func (l *Ledger) ForgetOtherPositions(ctx context.Context, configured []model.Source) error {
	var tombstones []kafka.Record
	for _, name := range l.PositionNames() {
		if !slices.ContainsFunc(configured, func(source model.Source) bool { return source.Name == name }) {
			tombstones = append(tombstones, kafka.Record{Key: []byte(positionKey(name))})
		}
	}
	return l.append(ctx, tombstones)
}
