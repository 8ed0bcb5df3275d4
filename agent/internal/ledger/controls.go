package ledger

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

// maxEvents bounds the shared history. Each agent copies it into its own journal, which keeps more.
const maxEvents = 500

type pinRecord struct {
	Name              string          `json:"name"`
	Topic             string          `json:"topic"`
	TopicID           string          `json:"topic_id"`
	Who               string          `json:"who"`
	Reason            string          `json:"reason"`
	At                time.Time       `json:"at"`
	Until             time.Time       `json:"until"`
	From              map[int32]int64 `json:"from"`
	Earliest          bool            `json:"earliest"`
	MaxTimeMs         int64           `json:"max_time_ms"`
	MaxPartitionBytes int64           `json:"max_partition_bytes"`
	UntilGroup        string          `json:"until_group,omitempty"`
	GroupFrom         map[int32]int64 `json:"group_from,omitempty"`
}

type freezeRecord struct {
	Topic   string    `json:"topic"`
	Who     string    `json:"who"`
	Reason  string    `json:"reason"`
	At      time.Time `json:"at"`
	Outside bool      `json:"outside,omitempty"`
}

func pinKey(pin model.Pin) string { return kindPin + "/" + pin.Topic + "/" + pin.Name }

func freezeKey(topic string) string { return kindFreeze + "/" + topic }

// Pins returns all pins, expired ones too.
func (l *Ledger) Pins() []model.Pin {
	var pins []model.Pin
	for _, record := range inKeyOrder(l.orphans.pins, l.state.pins) {
		pins = append(pins, model.Pin(record))
	}
	return pins
}

// Freezes returns the freezes in force, the cluster's first.
func (l *Ledger) Freezes() []model.Freeze {
	var freezes []model.Freeze
	for _, record := range inKeyOrder(l.orphans.freezes, l.state.freezes) {
		freezes = append(freezes, model.Freeze(record))
	}
	return freezes
}

func inKeyOrder[T pinRecord | freezeRecord](orphans, live map[string]T) []T {
	all := maps.Clone(live)
	maps.Copy(all, orphans)
	records := make([]T, 0, len(all))
	for _, key := range slices.Sorted(maps.Keys(all)) {
		records = append(records, all[key])
	}
	return records
}

// SetPin adds a pin, or replaces the topic's pin of that name.
func (l *Ledger) SetPin(ctx context.Context, pin model.Pin) error {
	return put(ctx, l, pinKey(pin), pinRecord(pin))
}

// RemovePins erases pins, except one that has been set again since it was read.
func (l *Ledger) RemovePins(ctx context.Context, pins []model.Pin) error {
	var tombstones []kafka.Record
	for _, pin := range pins {
		if stored, ok := l.state.pins[pinKey(pin)]; !ok || stored.At.Equal(pin.At) {
			tombstones = append(tombstones, kafka.Record{Key: []byte(pinKey(pin))})
		}
	}
	return l.append(ctx, tombstones)
}

// Freeze stops the agents' writes to a topic, or to all.
func (l *Ledger) Freeze(ctx context.Context, freeze model.Freeze) error {
	return put(ctx, l, freezeKey(freeze.Topic), freezeRecord(freeze))
}

// Thaw erases the freeze of a topic, or with an empty name the cluster's.
func (l *Ledger) Thaw(ctx context.Context, topic string) error {
	return l.append(ctx, []kafka.Record{{Key: []byte(freezeKey(topic))}})
}

// eventLog is oldest first.
type eventLog []storedEvent

type storedEvent struct {
	key   string
	entry *journal.Entry
}

func (e *eventLog) remove(key string) {
	if strings.HasPrefix(key, kindEvent) {
		*e = slices.DeleteFunc(*e, func(event storedEvent) bool { return event.key == key })
	}
}

// Events returns the cluster's latest changes, oldest first.
func (l *Ledger) Events() []journal.Entry {
	var entries []journal.Entry
	for _, event := range *l.state.events {
		entries = append(entries, *event.entry)
	}
	return entries
}

// AddEvent tells every agent's history of a change, and erases the oldest beyond the limit.
func (l *Ledger) AddEvent(ctx context.Context, entry journal.Entry) error {
	record, err := encode(kindEvent+"/"+entry.ID, entry)
	if err != nil {
		return err
	}
	records := []kafka.Record{record}
	events := *l.state.events
	for _, old := range events[:max(0, len(events)+1-maxEvents)] {
		records = append(records, kafka.Record{Key: []byte(old.key)})
	}
	return l.append(ctx, records)
}
