package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
)

// Pause says that retaind may have paused a KafkaTopic. It is written before the pause, and erased after the resume.
type Pause struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Topic     string    `json:"topic"`
	At        time.Time `json:"at"`
	// AppliedGeneration is the last edit to the KafkaTopic that its operator had seen by then.
	AppliedGeneration int64 `json:"applied_generation"`
}

func pauseKey(namespace, name string) string { return kindPause + "/" + namespace + "/" + name }

// Pauses returns them all.
func (l *Ledger) Pauses() (pauses []Pause) {
	for _, key := range slices.Sorted(maps.Keys(l.state.pauses)) {
		pauses = append(pauses, l.state.pauses[key])
	}
	return pauses
}

// PauseOf returns that of one KafkaTopic.
func (l *Ledger) PauseOf(namespace, name string) (Pause, bool) {
	pause, ok := l.state.pauses[pauseKey(namespace, name)]
	return pause, ok
}

// AddPause records one.
func (l *Ledger) AddPause(ctx context.Context, pause Pause) error {
	return put(ctx, l, pauseKey(pause.Namespace, pause.Name), pause)
}

// RemovePause erases one.
func (l *Ledger) RemovePause(ctx context.Context, pause Pause) error {
	return l.append(ctx, []kafka.Record{{Key: []byte(pauseKey(pause.Namespace, pause.Name))}})
}
