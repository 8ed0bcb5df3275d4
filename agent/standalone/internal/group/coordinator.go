// Package group coordinates groups under Kafka's classic protocol, and keeps
// their commits in the record format of __consumer_offsets.
//
// One mutex covers all groups and the writes to the store, so the store's order
// is that of the changes in memory. Nothing here keeps a request's bytes.
package group

import (
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/retaind/retaind/disk/engine"
)

// Settings are the broker settings that bear on groups.
type Settings struct {
	MinSessionTimeout     time.Duration
	MaxSessionTimeout     time.Duration
	InitialRebalanceDelay time.Duration
	CommitRetention       time.Duration
	ExpiryInterval        time.Duration
	MaxMetadataBytes      int
}

// Client is who sent a request.
type Client struct {
	ID, Host string
}

// Coordinator is safe for concurrent use.
type Coordinator struct {
	settings Settings
	store    Store
	exists   func(topic string, partition int32) bool
	log      *slog.Logger

	mu     sync.Mutex
	groups map[string]*group
	// owed holds tombstones that the store refused. They precede the next write.
	owed   []engine.KeyValue
	expiry alarm
	closed bool
}

// Open replays the store. Members of a stored generation get one session
// timeout to come back. exists says whether a partition is there.
func Open(settings Settings, store Store, exists func(topic string, partition int32) bool, log *slog.Logger) (*Coordinator, error) {
	c := &Coordinator{settings: settings, store: store, exists: exists, log: log, groups: map[string]*group{}}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := store.Replay(c.restore); err != nil {
		return nil, err
	}
	for _, g := range c.groups {
		// A crash can come between a topic's deletion and that of its commits.
		c.dropCommits(g, func(at partitionKey, _ commit) bool { return !exists(at.topic, at.partition) })
		if g.protocolType == "" && len(g.commits) == 0 {
			delete(c.groups, g.id)
		}
		for _, m := range g.members {
			c.keepAlive(g, m)
		}
	}
	_ = c.write(nil)
	c.set(&c.expiry, settings.ExpiryInterval, c.expire)
	return c, nil
}

// EachCommit visits every commit, in no order. visit must not call the coordinator.
func (c *Coordinator) EachCommit(visit func(groupID, topic string, partition int32, offset int64)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range c.groups {
		for at, found := range g.commits {
			visit(g.id, at.topic, at.partition, found.Offset)
		}
	}
}

// Close stops the timers. Call it once no request is in progress.
func (c *Coordinator) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.expiry.stop()
	for _, g := range c.groups {
		g.stopAlarms()
	}
}

// alarm is a timer that cannot ring once it is stopped or set again, even if it
// was already waiting for the coordinator's mutex.
type alarm struct{ timer *time.Timer }

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}

// set runs ring under the mutex, which the caller holds.
func (c *Coordinator) set(a *alarm, after time.Duration, ring func()) {
	a.stop()
	var timer *time.Timer
	timer = time.AfterFunc(after, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if a.timer == timer && !c.closed {
			a.timer = nil
			ring()
		}
	})
	a.timer = timer
}

// isStorable reports whether text fits the 16-bit length that the store's records give it.
func isStorable(text string) bool { return len(text) <= math.MaxInt16 }

func isValidID(groupID string) bool { return groupID != "" && isStorable(groupID) }

func code(err *kerr.Error) int16 {
	if err == nil {
		return 0
	}
	return err.Code
}

func millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }
