package kafka

import (
	"errors"
	"os"
	"slices"
	"sync"
	"time"
)

const maxIdlePerAddress = 4

// A pool keeps connections between requests. Each idle one is watched, so that
// one which the broker has closed, by restarting or for idleness, is never
// used: a write that failed on it would have an unknown outcome.
type pool struct {
	mu     sync.Mutex
	idle   map[string][]*idleConnection
	closed bool
}

type idleConnection struct {
	*connection
	alive chan bool // the watcher's verdict
}

// take returns an open connection, or nil if there is none.
func (p *pool) take(address string) *connection {
	for {
		idle := p.pop(address)
		if idle == nil {
			return nil
		}
		if !idle.retireAt.IsZero() && !time.Now().Before(idle.retireAt) {
			idle.close()
			continue
		}
		// A deadline in the past wakes the watcher. If it cannot be set, the
		// socket is closed, which wakes it too.
		_ = idle.socket.SetReadDeadline(time.Unix(1, 0))
		if <-idle.alive {
			return idle.connection
		}
	}
}

func (p *pool) pop(address string) *idleConnection {
	p.mu.Lock()
	defer p.mu.Unlock()
	list := p.idle[address]
	if len(list) == 0 {
		return nil
	}
	idle := list[len(list)-1]
	p.forget(address, idle)
	return idle
}

// forget needs p.mu.
func (p *pool) forget(address string, idle *idleConnection) {
	list := slices.DeleteFunc(p.idle[address], func(other *idleConnection) bool { return other == idle })
	if len(list) == 0 {
		delete(p.idle, address)
		return
	}
	p.idle[address] = list
}

func (p *pool) put(address string, conn *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle[address]) >= maxIdlePerAddress || conn.socket.SetReadDeadline(time.Time{}) != nil {
		conn.close()
		return
	}
	if p.idle == nil {
		p.idle = make(map[string][]*idleConnection)
	}
	idle := &idleConnection{connection: conn, alive: make(chan bool, 1)}
	p.idle[address] = append(p.idle[address], idle)
	go p.watch(address, idle)
}

// watch waits for take's wake-up. A broker never speaks unasked, so anything
// else that ends the read also ends the connection.
func (p *pool) watch(address string, idle *idleConnection) {
	_, err := idle.socket.Read(make([]byte, 1))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		idle.alive <- true
		return
	}
	idle.close()
	idle.alive <- false
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forget(address, idle)
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, list := range p.idle {
		for _, idle := range list {
			idle.close()
		}
	}
	p.idle = nil
}
