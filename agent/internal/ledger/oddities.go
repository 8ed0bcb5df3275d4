package ledger

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/retaind/retaind/agent/internal/kafka"
)

const (
	// maxStrays bounds what a producer that was pointed at the wrong topic can cost.
	maxStrays     = 100
	shownOddities = 3
	shownKeyRunes = 200
)

var ownKinds = []string{kindIntent, kindConfirmed, kindReport, kindPin, kindFreeze, kindEvent, kindSighting, kindPage, kindLoss, kindPause, kindPosition}

// Oddity is a live record that this version cannot use.
type Oddity struct {
	Key    string
	Offset int64
	// Reason is empty for a stray of ordinary size.
	Reason string
}

// Oddities are in the order of their offsets.
type Oddities []Oddity

// String names the first few.
func (all Oddities) String() string {
	var names []string
	for _, oddity := range all[:min(len(all), shownOddities)] {
		name := fmt.Sprintf("key %.*q at offset %d", shownKeyRunes, oddity.Key, oddity.Offset)
		if oddity.Reason != "" {
			name += " (" + oddity.Reason + ")"
		}
		names = append(names, name)
	}
	if len(all) > shownOddities {
		names = append(names, "and more")
	}
	return strings.Join(names, ", ")
}

// Unreadable returns the records that are retaind's, or may be, and that this version does not understand.
func (l *Ledger) Unreadable() Oddities { return inOffsetOrder(l.state.unreadable) }

// Strays returns the first of the records that are plainly not retaind's. They decide nothing.
func (l *Ledger) Strays() Oddities { return inOffsetOrder(l.state.strays) }

func inOffsetOrder(byKey map[string]Oddity) Oddities {
	return slices.SortedFunc(maps.Values(byKey), func(a, b Oddity) int { return cmp.Compare(a.Offset, b.Offset) })
}

// isStray is true if nothing marks a record as retaind's: not its header, its key or its value.
func isStray(record kafka.Record) bool {
	kind, _, hasKind := strings.Cut(string(record.Key), "/")
	if record.ClusterID != "" || (hasKind && slices.Contains(ownKinds, kind)) || errors.Is(record.Err, kafka.ErrSealedBatch) {
		return false
	}
	return versionOf(record.Value) == 0
}

// versionOf is 0 for a value that is not in retaind's envelope.
func versionOf(value []byte) int {
	var stored struct {
		Version int       `json:"version"`
		Body    *struct{} `json:"body"`
	}
	if json.Unmarshal(value, &stored) != nil || stored.Body == nil {
		return 0
	}
	return max(stored.Version, 0)
}

func (s state) noteStray(record kafka.Record) {
	if len(s.strays) >= maxStrays {
		return
	}
	stray := Oddity{Key: strayKey(record), Offset: record.Offset}
	if record.Err != nil {
		stray.Reason = record.Err.Error()
	}
	s.strays[stray.Key] = stray
}

// strayKey is cut short, since a stranger's key can be of any size.
func strayKey(record kafka.Record) string {
	return string(record.Key[:min(len(record.Key), 4*shownKeyRunes)])
}

func (s state) noteUnreadable(record kafka.Record) {
	oddity := Oddity{Key: string(record.Key), Offset: record.Offset, Reason: "damaged, or from a later retaind"}
	if version := versionOf(record.Value); version > formatVersion {
		oddity.Reason = fmt.Sprintf("format %d, from a later retaind", version)
	}
	if record.Err != nil {
		oddity.Reason = record.Err.Error()
	}
	s.unreadable[oddity.Key] = oddity
}
