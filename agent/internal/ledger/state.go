package ledger

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy"
)

// state is the ledger's live records, as compaction would leave them.
type state struct {
	intents   map[recordKey]storedIntent
	confirmed map[recordKey]time.Time
	// unreadable holds the keys of records from a later version, or from a stranger.
	unreadable map[string]bool
}

type storedIntent struct {
	key    recordKey
	offset int64
	intent policy.Intent
}

func newState() state {
	return state{intents: map[recordKey]storedIntent{}, confirmed: map[recordKey]time.Time{}, unreadable: map[string]bool{}}
}

func (s state) apply(record kafka.Record) {
	key, known := parseKey(string(record.Key))
	delete(s.unreadable, string(record.Key))
	var (
		intent    intentRecord
		confirmed confirmedRecord
	)
	switch {
	case record.Value == nil:
		delete(s.intents, key)
		delete(s.confirmed, key)
	case known && key.kind == kindIntent && json.Unmarshal(record.Value, &intent) == nil && intent.valid():
		s.intents[key] = storedIntent{key: key, offset: record.Offset, intent: intent.intent(key.generation)}
	case known && key.kind == kindConfirmed && json.Unmarshal(record.Value, &confirmed) == nil && confirmed.Version == formatVersion:
		s.confirmed[key] = confirmed.At
	default:
		s.unreadable[string(record.Key)] = true
	}
}

// winners returns, by subject, the first intent of its highest generation.
func (s state) winners() map[string]storedIntent {
	winners := map[string]storedIntent{}
	for key, stored := range s.intents {
		best, ok := winners[key.subject]
		if !ok || key.generation > best.key.generation || (key.generation == best.key.generation && stored.offset < best.offset) {
			stored.intent.ConfirmedAt = s.confirmed[confirmationKey(stored.intent)]
			winners[key.subject] = stored
		}
	}
	return winners
}

func confirmationKey(intent policy.Intent) recordKey {
	return recordKey{kind: kindConfirmed, subject: subjectOf(intent), generation: intent.Generation}
}

// tombstones erases the subject's records, except those that keep says to.
func (s state) tombstones(subject string, keep func(recordKey) bool) []kafka.Record {
	var records []kafka.Record
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(s.intents)), maps.Keys(s.confirmed)) {
		if key.subject == subject && !keep(key) {
			records = append(records, kafka.Record{Key: []byte(key.String())})
		}
	}
	return records
}
