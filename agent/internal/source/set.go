package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/webclient"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// ReadTimeout is how long one read of a source may take.
const ReadTimeout = webclient.Timeout

var errUnanswered = errors.New("its source has not answered yet")

// Set reads each source on a goroutine of its own, so that none can hold up its caller.
// The zero value is empty. It is not safe for concurrent use.
type Set struct {
	clock    clock.Clock
	watching map[string]*watched
}

// State is what is known of a source.
type State struct {
	Kind model.ReaderKind
	// Offsets are the last that it gave, if any. With Err they are no longer known to be true.
	Offsets Offsets
	Err     error
	// Age is the time since they were asked for, and Trails as in [Reading].
	Age, Trails time.Duration
}

type watched struct {
	reader config.Reader
	source ReaderSource
	// running is nil between reads. last is the latest that ended, and good the latest with offsets.
	running, last, good *read
}

// read is one call of Read. Its goroutine owns the results until done is closed.
type read struct {
	beganAt time.Duration
	cancel  context.CancelFunc
	done    chan struct{}

	Reading
	err  error
	took time.Duration
}

// Refresh starts a read of each source that has none running, and forgets those that are no longer configured.
func (s *Set) Refresh(readers []config.Reader, hostClock clock.Clock) {
	past := s.watching
	s.clock, s.watching = hostClock, make(map[string]*watched, len(readers))
	for _, reader := range readers {
		w := past[reader.Name]
		if w != nil && reflect.DeepEqual(w.reader, reader) {
			delete(past, reader.Name)
		} else {
			w = &watched{reader: reader, source: Open(reader)}
		}
		s.watching[reader.Name] = w
		if w.collect(); w.running == nil {
			w.start(hostClock)
		}
	}
	for _, w := range past {
		w.close()
	}
}

// Close ends the reads, as far as they can be ended.
func (s *Set) Close() { s.Refresh(nil, s.clock) }

// Await gives each running read until it is as old as patience. It does not wait for a
// source that took longer last time, nor, with onlyFirst, for one that has answered before.
func (s *Set) Await(ctx context.Context, patience time.Duration, onlyFirst bool) {
	for _, w := range s.watching {
		if w.running == nil || (w.last != nil && (onlyFirst || w.last.took >= patience)) {
			continue
		}
		select {
		case <-w.running.done:
		case <-ctx.Done():
		case <-time.After(w.running.beganAt + patience - s.clock.Elapsed()):
		}
	}
}

// Names returns the configured readers, sorted.
func (s *Set) Names() []string { return slices.Sorted(maps.Keys(s.watching)) }

// State returns what a source last said. A read that has run for
// longer than patience, and than twice the last one, makes that unknown.
func (s *Set) State(name string, patience time.Duration) (state State, isConfigured bool) {
	w, now := s.watching[name], s.clock.Elapsed()
	if w == nil {
		return state, false
	}
	w.collect()
	state = State{Kind: w.reader.Kind, Err: errUnanswered}
	if w.good != nil {
		state.Offsets, state.Trails, state.Age = w.good.Offsets, w.good.Trails, now-w.good.beganAt
	}
	if w.last != nil {
		state.Err, patience = w.last.err, max(patience, 2*w.last.took)
	}
	if w.running == nil || (w.last != nil && w.last.err != nil) {
		return state, true
	}
	switch waited := now - w.running.beganAt; {
	case waited >= ReadTimeout:
		state.Err = fmt.Errorf("its source gave no answer within %s", units.FormatDuration(ReadTimeout))
	case waited >= patience:
		state.Err = errUnanswered
	}
	return state, true
}

func (w *watched) start(hostClock clock.Clock) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), ReadTimeout, fmt.Errorf("no answer within %s: %w", ReadTimeout, context.DeadlineExceeded))
	next := &read{beganAt: hostClock.Elapsed(), cancel: cancel, done: make(chan struct{})}
	w.running = next
	go func() {
		defer close(next.done)
		defer cancel()
		next.Reading, next.err = w.source.Read(ctx)
		next.took = hostClock.Elapsed() - next.beganAt
	}()
}

func (w *watched) collect() {
	if w.running == nil {
		return
	}
	select {
	case <-w.running.done:
		if w.last, w.running = w.running, nil; w.last.Offsets != nil {
			w.good = w.last
		}
	default:
	}
}

// close does not wait, since a read of a hung filesystem cannot be ended.
func (w *watched) close() {
	if w.running == nil {
		w.source.Close()
		return
	}
	w.running.cancel()
	go func() {
		<-w.running.done
		w.source.Close()
	}()
}
