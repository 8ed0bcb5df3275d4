package group

import (
	"errors"
	"time"

	"github.com/retaind/retaind/disk/engine"
)

// DropTopic forgets the commits of a topic that has been deleted.
func (c *Coordinator) DropTopic(topic string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range c.groups {
		c.dropCommits(g, func(at partitionKey, _ commit) bool { return at.topic == topic })
	}
	_ = c.write(nil)
}

// SettleDrops makes DropTopic final. Until it has, a restart would give a deleted
// topic's commits to a new topic of that name, whose consumers would skip records.
func (c *Coordinator) SettleDrops() error {
	c.mu.Lock()
	refusal := c.write(nil)
	c.mu.Unlock()
	if refusal != nil {
		return errors.New("old commits cannot be removed; the server's log says why")
	}
	return c.store.Flush()
}

// dropCommits leaves the tombstones owed until the next write that succeeds.
func (c *Coordinator) dropCommits(g *group, goes func(partitionKey, commit) bool) {
	for at, old := range g.commits {
		if goes(at, old) {
			delete(g.commits, at)
			c.owed = append(c.owed, engine.KeyValue{Key: commitKey(g.id, at)})
		}
	}
}

// expire drops old commits, and then the groups that have nothing left.
func (c *Coordinator) expire() {
	now := time.Now()
	for _, g := range c.groups {
		c.dropCommits(g, g.expiredAt(now, c.settings.CommitRetention))
		if g.state == empty && len(g.commits) == 0 && len(g.invited) == 0 {
			delete(c.groups, g.id)
			c.owed = append(c.owed, engine.KeyValue{Key: groupKey(g.id)})
		}
	}
	_ = c.write(nil)
	c.set(&c.expiry, c.settings.ExpiryInterval, c.expire)
}

// expiredAt returns the test for a commit that is not in use, and whose retention is over.
func (g *group) expiredAt(now time.Time, retention time.Duration) func(partitionKey, commit) bool {
	subscribed, known := g.subscribed()
	return func(at partitionKey, old commit) bool {
		switch {
		case g.state != empty && (g.state != stable || !known || subscribed[at.topic]):
			return false
		case old.ExpireTimestamp > 0:
			return now.UnixMilli() >= old.ExpireTimestamp
		case g.state == empty && now.Sub(g.since) < retention:
			return false
		}
		// Unlike Kafka, let an operator's reset of a long-empty group start the clock again.
		return now.Sub(time.UnixMilli(old.CommitTimestamp)) >= retention
	}
}
