package ledger

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

// formatVersion is that of every record written. The records have types of
// their own, so that a change in policy cannot change what is stored.
const formatVersion = 1

// A key starts with its kind and a slash.
const (
	kindIntent    = "intent"
	kindConfirmed = "confirmed"
	kindReport    = "report"
	kindPin       = "pin"
	kindFreeze    = "freeze"
	kindEvent     = "event"
	kindSighting  = "seen"
	kindPage      = "paged"
	kindLoss      = "loss"
	kindPosition  = "position"
	kindPause     = "pause"
)

type body interface {
	intentRecord | confirmedRecord | reportRecord | pinRecord | freezeRecord | journal.Entry | Sighting | Page | Pause | journal.PackedLosses | positionRecord
}

// envelope is every record's value.
type envelope[T body] struct {
	Version int `json:"version"`
	Body    T   `json:"body"`
}

func encode[T body](key string, value T) (kafka.Record, error) {
	text, err := json.Marshal(envelope[T]{Version: formatVersion, Body: value})
	return kafka.Record{Key: []byte(key), Value: text}, err
}

func decode[T body](text []byte) (T, bool) {
	var stored envelope[T]
	err := json.Unmarshal(text, &stored)
	return stored.Body, err == nil && stored.Version == formatVersion
}

func put[T body](ctx context.Context, l *Ledger, key string, value T) error {
	record, err := encode(key, value)
	if err != nil {
		return err
	}
	return l.append(ctx, []kafka.Record{record})
}

// state is the ledger's live records, as compaction would leave them.
type state struct {
	intents   map[recordKey]storedIntent
	confirmed map[recordKey]time.Time
	// keys are those of intents and confirmed, by subject.
	keys       map[string][]recordKey
	reports    map[string]storedReport
	pins       map[string]pinRecord
	freezes    map[string]freezeRecord
	events     *eventLog
	sightings  map[string]*storedSighting
	pages      map[string]*Page
	pauses     map[string]Pause
	losses     *lossShelf
	positions  map[string]storedPosition
	unreadable map[string]Oddity
	strays     map[string]Oddity
	shadows    shadows
}

type storedIntent struct {
	key    recordKey
	offset int64
	intent model.Intent
}

func newState() state {
	return state{
		intents: map[recordKey]storedIntent{}, confirmed: map[recordKey]time.Time{}, reports: map[string]storedReport{},
		pins: map[string]pinRecord{}, freezes: map[string]freezeRecord{}, events: &eventLog{}, keys: map[string][]recordKey{},
		sightings: map[string]*storedSighting{}, pages: map[string]*Page{}, pauses: map[string]Pause{}, losses: newLossShelf(),
		unreadable: map[string]Oddity{}, strays: map[string]Oddity{}, positions: map[string]storedPosition{}, shadows: newShadows(),
	}
}

// apply takes in one record. A report arrived at notBefore at the earliest, if it was witnessed.
func (s state) apply(record kafka.Record, notBefore time.Duration, witnessed bool) {
	name := string(record.Key)
	if key, hasGeneration := parseKey(name); hasGeneration {
		s.forget(key)
	}
	delete(s.reports, name)
	delete(s.pins, name)
	delete(s.freezes, name)
	s.events.remove(name)
	delete(s.sightings, name)
	delete(s.pages, name)
	delete(s.pauses, name)
	s.losses.remove(name)
	delete(s.positions, name)
	delete(s.unreadable, name)
	delete(s.strays, strayKey(record))
	isTombstone := record.Value == nil && record.Err == nil
	if !isTombstone && isStray(record) {
		s.noteStray(record)
		return
	}
	s.shadows.noteOwn(record)
	if !isTombstone && !s.store(record, notBefore, witnessed) {
		s.noteUnreadable(record)
	}
}

func (s state) store(record kafka.Record, notBefore time.Duration, witnessed bool) (understood bool) {
	name := string(record.Key)
	key, hasGeneration := parseKey(name)
	switch kind, _, _ := strings.Cut(name, "/"); kind {
	case kindIntent:
		if intent, ok := decode[intentRecord](record.Value); ok && hasGeneration && intent.valid() {
			s.intents[key] = storedIntent{key: key, offset: record.Offset, intent: intent.intent(key.generation)}
			s.keys[key.subject] = append(s.keys[key.subject], key)
			return true
		}
	case kindConfirmed:
		if confirmed, ok := decode[confirmedRecord](record.Value); ok && hasGeneration {
			s.confirmed[key] = confirmed.At
			s.keys[key.subject] = append(s.keys[key.subject], key)
			return true
		}
	case kindReport:
		if stored, ok := decode[reportRecord](record.Value); ok {
			report := stored.report()
			report.Witnessed = witnessed
			s.reports[name] = storedReport{report: report, notBefore: notBefore}
			return true
		}
	case kindPin:
		if pin, ok := decode[pinRecord](record.Value); ok {
			s.pins[name] = pin
			return true
		}
	case kindPause:
		if pause, ok := decode[Pause](record.Value); ok && pauseKey(pause.Namespace, pause.Name) == name {
			s.pauses[name] = pause
		}
		return true // the KafkaTopic's own annotation has the last word
	case kindFreeze:
		// A freeze that cannot be read still means "do not write".
		freeze, ok := decode[freezeRecord](record.Value)
		freeze.Topic = strings.TrimPrefix(name, freezeKey(""))
		s.freezes[name] = freeze
		return ok
	case kindEvent:
		if entry, ok := decode[journal.Entry](record.Value); ok {
			*s.events = append(*s.events, storedEvent{key: name, entry: &entry})
		}
		return true // history decides nothing
	case kindSighting:
		if sighting, ok := decode[Sighting](record.Value); ok && sighting.key() == name {
			s.sightings[name] = &storedSighting{offset: record.Offset, Sighting: sighting}
		}
		return true // at worst a webhook hears of something twice
	case kindPage:
		if page, ok := decode[Page](record.Value); ok && page.key() == name {
			s.pages[name] = &page
		}
		return true
	case kindPosition:
		return s.storePosition(record, notBefore, witnessed)
	case kindLoss:
		s.losses.store(record)
		return true // at worst the agents count a loss differently
	}
	return false
}

// forget drops an intent or a confirmation.
func (s state) forget(key recordKey) {
	delete(s.intents, key)
	delete(s.confirmed, key)
	s.keys[key.subject] = slices.DeleteFunc(s.keys[key.subject], func(other recordKey) bool { return other == key })
	if len(s.keys[key.subject]) == 0 {
		delete(s.keys, key.subject)
	}
}

// winner returns the first intent of the subject's highest generation.
func (s state) winner(subject string) (best storedIntent, found bool) {
	for _, key := range s.keys[subject] {
		stored, isIntent := s.intents[key]
		isEarlier := key.generation == best.key.generation && stored.offset < best.offset
		if isIntent && (!found || key.generation > best.key.generation || isEarlier) {
			best, found = stored, true
		}
	}
	if found {
		best.intent.ConfirmedAt = s.confirmed[confirmationKey(best.intent)]
	}
	return best, found
}

// winners returns each subject's winner.
func (s state) winners() map[string]*storedIntent {
	winners := make(map[string]*storedIntent, len(s.keys))
	for subject := range s.keys {
		if winner, found := s.winner(subject); found {
			winners[subject] = &winner
		}
	}
	return winners
}

func confirmationKey(intent model.Intent) recordKey {
	return recordKey{kind: kindConfirmed, subject: subjectOf(intent), generation: intent.Generation}
}

// tombstones erases the subject's records, except those that keep says to.
func (s state) tombstones(subject string, keep func(recordKey) bool) []kafka.Record {
	var records []kafka.Record
	for _, key := range s.keys[subject] {
		if !keep(key) {
			records = append(records, kafka.Record{Key: []byte(key.String())})
		}
	}
	return records
}
