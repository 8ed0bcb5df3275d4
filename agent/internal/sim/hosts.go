package sim

import (
	"fmt"
	"slices"
	"time"
)

// afarEvery so many seeds have agents with no disk: half of them alone, and half beside sidecars.
const afarEvery = 3

// addClusterAgents gives each a host of its own, which is a broker to the model, but is none of the cluster's.
func (w *world) addClusterAgents() {
	if w.seed%afarEvery != 0 {
		return
	}
	random := newDice(w.seed, 1<<32)
	isAlone := random.chance(0.5)
	for _, b := range w.brokers {
		b.agent.installed = b.agent.installed && !isAlone && random.chance(0.6)
	}
	for index := range pick(random, 1, 1, 2) {
		host := &broker{id: int32(-1 - index), skew: pick(random, 0, random.between(-smallSkew, smallSkew))}
		host.agent = w.newAgent(host, true)
		w.hosts = append(w.hosts, host)
	}
}

func (w *world) newAgent(host *broker, installed bool) *agent {
	return &agent{
		world: w, broker: host, installed: installed, knows: map[sighting]time.Duration{},
		reportedAt: longAgo, pagedAt: longAgo, hadOldRulesAt: longAgo,
	}
}

func (a *agent) hasNoDisk() bool { return a.broker.id < 0 }

func (a *agent) String() string {
	if a.hasNoDisk() {
		return fmt.Sprintf("cluster agent %d", -a.broker.id)
	}
	return fmt.Sprintf("agent %d", a.broker.id)
}

// replicaOf is the copy through which the agent follows a partition's readers, or nil.
func (a *agent) replicaOf(p *partition) *replica {
	if a.hasNoDisk() {
		return p.replicas[0]
	}
	return p.replicaOn(a.broker)
}

// changesSeen counts a topic's changes that have reached whichever broker the agent asks.
func (a *agent) changesSeen(t *topic, at time.Duration) int {
	if !a.hasNoDisk() {
		return t.changesOn(a.broker, at)
	}
	count := len(t.changes)
	for _, b := range a.world.brokers {
		count = min(count, t.changesOn(b, at))
	}
	return count
}

// mayHaveReported is true if another agent can still take this one's last report for fresh.
func (a *agent) mayHaveReported() bool {
	return a.world.since(a.reportedAt) <= 5*interval+2*a.world.skewSpread()
}

// answersFor follows the design: a replica's own agent, else that of another replica, else one with no disk, else the writer.
func (a *agent) answersFor(r *replica) bool {
	switch p := r.partition; {
	case r.broker == a.broker:
		return true
	case !r.broker.agent.isSilent() || r.broker.skew-a.broker.skew > 2*smallSkew:
		return false
	case p.replicaOn(a.broker) != nil:
		return true
	default:
		return !slices.ContainsFunc(a.world.hosts, func(b *broker) bool {
			comesFirst := p.replicaOn(b) != nil || (!a.hasNoDisk() && b.id < a.broker.id)
			return comesFirst && b.agent.mayHaveReported()
		})
	}
}
