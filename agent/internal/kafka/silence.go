package kafka

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A broker that was only slow for one request shows that within greetingPatience.
const greetingPatience = time.Second

// silences keep a broker that hangs from costing a timeout in each phase of a look. Once a request has timed out,
// reads wait only briefly for a greeting on a new connection, and the first answer ends that. Writes are always tried.
type silences struct {
	mu        sync.Mutex
	byAddress map[string]*silence
}

// A silence is a broker that has timed out, or has yet to answer for the first time.
type silence struct {
	// greeted is closed when the greeting under way ends. It is nil without one.
	greeted chan struct{}
	// patientUntil is how long reads wait for that.
	patientUntil time.Time
	// confirmedAt is when a greeting last timed out.
	confirmedAt time.Time
}

func isTimeout(err error) bool { return errors.As(err, new(timeoutError)) }

// note takes the outcome of an exchange. One that its caller cut short says nothing.
func (s *silences) note(ctx context.Context, address string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case ctx.Err() != nil:
	case !isTimeout(err):
		delete(s.byAddress, address)
	case s.byAddress[address] == nil:
		s.byAddress[address] = &silence{}
	}
}

// inquire is exchange for a request that changes nothing.
func (c *Client) inquire(ctx context.Context, address string, request func(*connection) error) error {
	if !c.isAnswering(ctx, address) {
		return timeoutError(c.options.Timeout)
	}
	return c.exchange(ctx, address, request)
}

func (c *Client) isAnswering(ctx context.Context, address string) bool {
	c.silences.mu.Lock()
	quiet := c.silences.byAddress[address]
	if quiet == nil {
		c.silences.mu.Unlock()
		return true
	}
	if quiet.greeted == nil {
		patience := greetingPatience
		if time.Since(quiet.confirmedAt) < c.options.Timeout {
			patience = 0
		}
		c.greet(address, quiet, patience)
	}
	greeted, patientUntil := quiet.greeted, quiet.patientUntil
	c.silences.mu.Unlock()

	select {
	case <-greeted:
	case <-time.After(time.Until(patientUntil)):
	case <-ctx.Done():
		return true // the exchange reports that
	}
	c.silences.mu.Lock()
	defer c.silences.mu.Unlock()
	return c.silences.byAddress[address] != quiet || c.lifetime.Err() != nil
}

// greet needs c.silences.mu. The greeting outlasts the request that caused it.
func (c *Client) greet(address string, quiet *silence, patience time.Duration) {
	greeted := make(chan struct{})
	quiet.greeted, quiet.patientUntil = greeted, time.Now().Add(patience)
	go func() {
		defer close(greeted)
		ctx, cancel := context.WithTimeoutCause(c.lifetime, c.options.Timeout, timeoutError(c.options.Timeout))
		defer cancel()
		conn, err := connect(ctx, address, c.options)
		if err == nil {
			c.pool.put(address, conn)
		}
		c.silences.note(c.lifetime, address, err)
		c.silences.mu.Lock()
		defer c.silences.mu.Unlock()
		quiet.greeted, quiet.confirmedAt = nil, time.Now()
	}()
}

// greetAll lets the brokers that do not answer time out together, and not one after the other as each is first needed.
func (c *Client) greetAll(found *routes) {
	c.silences.mu.Lock()
	defer c.silences.mu.Unlock()
	for _, address := range found.addresses {
		if address != found.source && c.silences.byAddress[address] == nil {
			c.silences.byAddress[address] = &silence{}
			c.greet(address, c.silences.byAddress[address], c.options.Timeout+greetingPatience)
		}
	}
}
