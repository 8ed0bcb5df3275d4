package demo

import "sync"

// Tally counts records by the numbers in them, never by their offsets.
type Tally struct {
	// Written have been acknowledged to the producer.
	Written int64
	// Read counts a record once, however often it came.
	Read int64
	// Lost are the numbers that were missing before one that was read.
	Lost int64
}

// Waiting is how many records the consumer has not got to yet.
func (t Tally) Waiting() int64 { return t.Written - t.Read - t.Lost }

// counter is a consumer's account. It outlasts the consumer's restarts.
type counter struct {
	mu         sync.Mutex
	read, lost int64
}

func (c *counter) saw(number int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if expected := c.read + c.lost; number >= expected {
		c.read++
		c.lost += number - expected
	}
}

func (c *counter) tally() Tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Tally{Read: c.read, Lost: c.lost}
}
