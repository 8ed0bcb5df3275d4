package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// rebalance starts a join unless one is under way, and ends it if everyone is there.
func (c *Coordinator) rebalance(g *group) {
	if g.state != preparing {
		wasEmpty := g.state == empty
		g.become(preparing)
		for _, m := range g.members {
			if m.syncing != nil {
				m.answerSync(refusedSync(kerr.RebalanceInProgress))
				c.keepAlive(g, m)
			}
		}
		if wasEmpty && c.settings.InitialRebalanceDelay > 0 {
			g.gatherUntil = time.Now().Add(g.rebalanceTimeout())
			c.gather(g)
		} else {
			c.set(&g.phase, g.rebalanceTimeout(), func() { c.endJoin(g) })
		}
	}
	c.endJoinIfAllCame(g)
}

// gather waits a little longer, as members tend to start together.
func (c *Coordinator) gather(g *group) {
	c.set(&g.phase, min(c.settings.InitialRebalanceDelay, time.Until(g.gatherUntil)), func() { c.endJoin(g) })
}

func isJoining(m *member) bool { return m.joining != nil }

func (c *Coordinator) endJoinIfAllCame(g *group) {
	allCame := len(g.invited) == 0 && g.find(func(m *member) bool { return !isJoining(m) }) == nil
	if g.state == preparing && (len(g.members) == 0 || allCame && g.gatherUntil.IsZero()) {
		c.endJoin(g)
	}
}

// endJoin starts the next generation. Static members that did not come stay until their session ends.
func (c *Coordinator) endJoin(g *group) {
	g.phase.stop()
	g.gatherUntil = time.Time{}
	c.removeAll(g, "it did not rejoin in time", func(m *member) bool { return !isJoining(m) && m.instanceID == nil })
	if g.leader == nil || !isJoining(g.leader) {
		g.leader = g.find(isJoining)
	}
	if g.leader == nil && len(g.members) > 0 {
		c.set(&g.phase, g.rebalanceTimeout(), func() { c.endJoin(g) })
		return
	}
	g.generation++
	g.protocol = g.electProtocol()
	c.log.Debug("group rebalanced", "group", g.id, "generation", g.generation, "members", len(g.members))
	if len(g.members) == 0 {
		g.become(empty)
		c.saveMembers(g)
		return
	}
	g.become(completing)
	for _, m := range g.members {
		if m.assignment, m.owesSync = nil, isJoining(m); isJoining(m) {
			m.joining <- g.joined(m)
			m.joining = nil
			c.keepAlive(g, m)
		}
	}
	// Heartbeats alone must not let a leader that never assigns block the group.
	c.set(&g.phase, g.rebalanceTimeout(), func() {
		if c.removeAll(g, "it did not ask for its assignment in time", func(m *member) bool { return m.owesSync }) {
			c.rebalance(g)
		}
	})
}

// keepAlive starts a member's session afresh. One that waits for an answer cannot send heartbeats, and does not expire.
func (c *Coordinator) keepAlive(g *group, m *member) {
	c.set(&m.session, m.sessionTimeout, func() {
		if m.joining == nil && m.syncing == nil {
			c.removeAll(g, "its session timed out", func(other *member) bool { return other == m })
			c.rebalance(g)
		}
	})
}

func (c *Coordinator) removeAll(g *group, reason string, matches func(*member) bool) (removed bool) {
	for _, m := range slices.Clone(g.members) {
		if matches(m) {
			c.log.Info("group member removed", "group", g.id, "member", m.id, "reason", reason)
			g.remove(m)
			removed = true
		}
	}
	return removed
}

func (g *group) remove(m *member) {
	m.dismiss(kerr.UnknownMemberID)
	m.session.stop()
	g.members = slices.DeleteFunc(g.members, func(other *member) bool { return other == m })
	if g.leader == m {
		g.leader = nil
	}
}

// dismiss fails whichever of the member's requests are waiting.
func (m *member) dismiss(err *kerr.Error) {
	if m.joining != nil {
		m.joining <- refusedJoin(err, m.id)
		m.joining = nil
	}
	m.answerSync(refusedSync(err))
}

func (m *member) answerSync(response *kmsg.SyncGroupResponse) {
	if m.syncing != nil {
		m.syncing <- response
		m.syncing = nil
	}
}
