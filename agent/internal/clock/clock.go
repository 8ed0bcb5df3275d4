// Package clock lets the simulator run the real loop on its own time.
package clock

import (
	"context"
	"time"
)

// Clock is a host's two clocks.
type Clock interface {
	// Now is the wall clock, which may be wrong and may jump.
	Now() time.Time
	// Elapsed only goes forward, and means something on this host alone.
	Elapsed() time.Duration
	// Sleep returns the context's error if that ends first.
	Sleep(ctx context.Context, duration time.Duration) error
}

type system struct{ started time.Time }

// System returns the real clock.
func System() Clock { return system{started: time.Now()} }

func (system) Now() time.Time { return time.Now() }

func (s system) Elapsed() time.Duration { return time.Since(s.started) }

func (system) Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

// Poll calls try, a pause apart, until it returns nil or timeout has passed, and returns its last error.
func Poll(ctx context.Context, clock Clock, pause, timeout time.Duration, try func() error) error {
	deadline := clock.Elapsed() + timeout
	for {
		err := try()
		if err == nil || clock.Elapsed() >= deadline || clock.Sleep(ctx, pause) != nil {
			return err
		}
	}
}
