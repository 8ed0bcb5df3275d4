package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
)

// backupLasts is the age beyond which a backup says too little about the cluster.
const backupLasts = 24 * time.Hour

// orphans are records that belong in the ledger and are not there: it was
// deleted, or could not be written. They count until Restore has written them,
// or else a raised value would pass for a baseline.
type orphans struct {
	intents map[string]model.Intent
	pins    map[string]pinRecord
	freezes map[string]freezeRecord
}

func newOrphans() orphans {
	return orphans{intents: map[string]model.Intent{}, pins: map[string]pinRecord{}, freezes: map[string]freezeRecord{}}
}

// forget drops a pin or a freeze.
func (o orphans) forget(name string) {
	delete(o.pins, name)
	delete(o.freezes, name)
}

// Reset is for when the topic is gone or has been created anew.
func (l *Ledger) Reset() {
	for _, intent := range l.Intents() {
		l.Remember(intent)
	}
	maps.Copy(l.orphans.pins, l.state.pins)
	maps.Copy(l.orphans.freezes, l.state.freezes)
	l.adoptBackup("gone")
	l.topicID, l.next, l.hasRead = "", 0, false
	l.state, l.loading = newState(), newState()
}

// Remember keeps an intent that was carried out although it could not be appended.
func (l *Ledger) Remember(intent model.Intent) { l.orphans.intents[subjectOf(intent)] = intent }

// Restore writes the orphans to the ledger, unless it has moved past them,
// and the records that compaction would remove in favour of another cluster's.
func (l *Ledger) Restore(ctx context.Context) error {
	if err := l.rewriteShadowed(ctx); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(l.orphans.freezes)) {
		if err := put(ctx, l, key, l.orphans.freezes[key]); err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(l.orphans.pins)) {
		if err := put(ctx, l, key, l.orphans.pins[key]); err != nil {
			return err
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(l.orphans.intents)) {
		stored, _ := l.state.winner(subject)
		winner := stored.intent
		if intent := reconcile(l.orphans.intents[subject], winner); intent.Generation > winner.Generation {
			write := l.Propose
			if winner.Generation > 0 {
				write = l.Correct
			}
			err := write(ctx, intent)
			if err == nil && !intent.ConfirmedAt.IsZero() {
				err = l.Confirm(ctx, intent, intent.ConfirmedAt)
			}
			if err != nil && !errors.Is(err, ErrOutbid) {
				return err
			}
		}
		delete(l.orphans.intents, subject)
	}
	return nil
}

// reconcile returns the later of an orphan and the ledger's winner, with what only
// the other knows. Whoever wrote to a new ledger without a copy of the old one has
// taken its raised values for baselines. A winner that needs no repair keeps its generation.
func reconcile(orphan, winner model.Intent) model.Intent {
	later, other := winner, orphan
	if orphan.Generation > winner.Generation {
		later, other = orphan, winner
	}
	repaired := false
	later.Settings = slices.Clone(later.Settings)
	for _, known := range other.Settings {
		index := slices.IndexFunc(later.Settings, func(held model.HeldSetting) bool { return held.Key == known.Key })
		if index < 0 {
			if known.Superseded = true; other.Kind == model.ActionHold {
				later.Settings, repaired = append(later.Settings, known), true
			}
			continue
		}
		held := &later.Settings[index]
		isDeclared := slices.Contains(later.Declared, model.DeclaredSetting{Key: held.Key, Value: held.Baseline.Value})
		if held.Baseline.Override && slices.Contains(known.Raised, held.Baseline.Value) && !isDeclared {
			held.Baseline, repaired = known.Baseline, true
		}
		for _, value := range known.Raised {
			if value != held.Baseline.Value && !slices.Contains(held.Raised, value) {
				held.Raised, repaired = append([]int64{value}, held.Raised...), true
			}
		}
	}
	if repaired && later.Generation == winner.Generation {
		later.Generation++
	}
	if repaired {
		later.ConfirmedAt = time.Time{} // either's values may be in force
	}
	return later
}

// backup is the copy in state_dir, for a ledger that is deleted while no agent runs.
type backup struct {
	Version int                     `json:"version"`
	TopicID string                  `json:"ledger_id"`
	At      time.Time               `json:"at"`
	Intents []backedUpIntent        `json:"intents"`
	Pins    map[string]pinRecord    `json:"pins"`
	Freezes map[string]freezeRecord `json:"freezes"`
}

type backedUpIntent struct {
	Generation  int64        `json:"generation"`
	ConfirmedAt time.Time    `json:"confirmed_at"`
	Intent      intentRecord `json:"intent"`
}

// Backup returns what Recall needs.
func (l *Ledger) Backup() json.RawMessage {
	copied := backup{Version: formatVersion, TopicID: l.topicID, At: l.clock.Now(), Pins: map[string]pinRecord{}, Freezes: map[string]freezeRecord{}}
	for _, intent := range l.Intents() {
		copied.Intents = append(copied.Intents, backedUpIntent{intent.Generation, intent.ConfirmedAt, recordOf(intent)})
	}
	for _, pin := range l.Pins() {
		copied.Pins[pinKey(pin)] = pinRecord(pin)
	}
	for _, freeze := range l.Freezes() {
		copied.Freezes[freezeKey(freeze.Topic)] = freezeRecord(freeze)
	}
	if l.recalled != nil {
		copied = *l.recalled // the ledger has not been seen since the start
	}
	text, _ := json.Marshal(copied) // nothing in it can fail to marshal
	return text
}

// Recall takes a backup. It is used only if the ledger turns out to be gone or another.
func (l *Ledger) Recall(text json.RawMessage) {
	var copied backup
	if json.Unmarshal(text, &copied) == nil && copied.Version == formatVersion && l.clock.Now().Sub(copied.At) < backupLasts {
		l.recalled = &copied
	}
}

func (l *Ledger) adoptBackup(topicID string) {
	copied := l.recalled
	if copied == nil {
		return
	}
	if copied.TopicID == topicID {
		// It stays the backup until the ledger has been read to its end.
		if l.next == 0 {
			l.unconfirmed = orphans{pins: maps.Clone(copied.Pins), freezes: maps.Clone(copied.Freezes)}
		}
		return
	}
	l.recalled, l.unconfirmed = nil, orphans{}
	for _, stored := range copied.Intents {
		if intent := stored.Intent.intent(stored.Generation); stored.Intent.valid() {
			intent.ConfirmedAt = stored.ConfirmedAt
			l.Remember(intent)
		}
	}
	maps.Copy(l.orphans.pins, copied.Pins)
	maps.Copy(l.orphans.freezes, copied.Freezes)
}
