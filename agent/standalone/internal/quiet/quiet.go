// Package quiet keeps a client that fails in a loop from flooding the log.
package quiet

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const pause = time.Second

// Log warns once a second at most. The warnings in between are for debugging.
type Log struct {
	To *slog.Logger

	mu       sync.Mutex
	warnedAt time.Time
}

// Warn logs a failure and what it is about.
func (l *Log) Warn(message string, about slog.Attr, reason error) {
	l.mu.Lock()
	level := slog.LevelDebug
	if time.Since(l.warnedAt) >= pause {
		level, l.warnedAt = slog.LevelWarn, time.Now()
	}
	l.mu.Unlock()
	l.To.Log(context.Background(), level, message, about, "reason", reason)
}
