package loop

import (
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
)

const (
	// firstPassDelay is how long after its start a broker deletes what fell due while it was down.
	firstPassDelay = 30 * time.Second
	hurriedPause   = 5 * time.Second
)

// Pause is the wait after a cycle that took so long. It is short through an outage that stops all holds,
// and after it until the agent has seen and done everything, so that holds come before the first retention pass.
func (l *Loop) Pause(took time.Duration) time.Duration {
	interval, last, now := l.parts.Config.Rules.Interval, l.Latest(), l.parts.Clock.Elapsed()
	pause := max(interval-took, interval/2)
	if !l.parts.Config.Enforce {
		return pause
	}
	if last.View.Topics == nil || (!l.reachesLedger() && isLedgerBrokerDown(last.View.Cluster)) {
		l.hurriesUntil = now + hurriedPause + firstPassDelay
	}
	isBehind := !l.reachesLedger() || !last.Report.Complete || l.missedDisks || len(l.refusals) > 0
	if isBehind && now < l.hurriesUntil {
		return min(pause, hurriedPause)
	}
	return pause
}

// isLedgerBrokerDown tells an outage from a lasting obstacle, such as a missing ACL.
func isLedgerBrokerDown(cluster kafka.Cluster) bool {
	isDown := func(broker int32) bool { return !slices.Contains(cluster.Brokers, broker) }
	return slices.ContainsFunc(cluster.Topics, func(topic kafka.Topic) bool {
		return topic.Name == ledger.Topic && len(topic.Partitions) > 0 && slices.ContainsFunc(topic.Partitions[0].Replicas, isDown)
	})
}
