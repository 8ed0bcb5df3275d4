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
	c.dropCommits(func(_ *group, at partitionKey, _ commit) bool { return at.topic == topic })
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

// dropCommits cannot fail: tombstones that the store refuses stay owed.
func (c *Coordinator) dropCommits(goes func(*group, partitionKey, commit) bool) {
	for _, g := range c.groups {
		for at, old := range g.commits {
			if goes(g, at, old) {
				delete(g.commits, at)
				c.owed = append(c.owed, engine.KeyValue{Key: commitKey(g.id, at)})
			}
		}
	}
	_ = c.write(nil)
}

// expire drops old commits, and then the groups that have nothing left.
func (c *Coordinator) expire() {
	now := time.Now()
	clocks := make(map[*group]retentionClock, len(c.groups))
	for _, g := range c.groups {
		clocks[g] = g.retentionClock()
	}
	c.dropCommits(func(g *group, at partitionKey, old commit) bool {
		start, runs := clocks[g](at.topic, old)
		if !old.expiresAt.IsZero() {
			return runs && !now.Before(old.expiresAt)
		}
		return runs && now.Sub(start) >= c.settings.CommitRetention
	})
	for _, g := range c.groups {
		if g.state == empty && len(g.commits) == 0 && len(g.invited) == 0 {
			delete(c.groups, g.id)
			c.owed = append(c.owed, engine.KeyValue{Key: groupKey(g.id)})
		}
	}
	_ = c.write(nil)
	c.set(&c.expiry, c.settings.ExpiryInterval, c.expire)
}

// A retentionClock says from when a commit's retention counts, or false if the commit is in use.
type retentionClock func(topic string, of commit) (start time.Time, runs bool)

func (g *group) retentionClock() retentionClock {
	subscribed, known := g.subscribed()
	return func(topic string, of commit) (time.Time, bool) {
		switch {
		case g.state != empty:
			return of.at, g.state == stable && known && !subscribed[topic]
		case g.since.After(of.at):
			return g.since, true
		}
		// Unlike Kafka, let an operator's reset of a long-empty group start the clock again.
		return of.at, true
	}
}
