//go:build realkafka

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

// alwaysPressed is a reserve that any disk is inside of, so that all growth is pressure.
const alwaysPressed = "reserve: 1000TiB, look_ahead: 10s"

// fleet is three brokers with an enforcing agent each.
type fleet struct {
	*kafkatest.Cluster
	t      *testing.T
	admin  *kafkatest.Client
	config agentConfig
	// agents are those that run, by broker.
	agents map[int32]*daemon
}

// startFleet returns once the agents know each other.
func startFleet(t *testing.T, brokers kafkatest.Config, config agentConfig) *fleet {
	t.Helper()
	brokers.Brokers = 3
	config.enforce, config.interval = true, cmp.Or(config.interval, 500*time.Millisecond)
	f := &fleet{Cluster: kafkatest.Start(t, brokers), t: t, config: config, agents: map[int32]*daemon{}}
	f.admin = f.Client(t)
	f.admin.Coordinator("any") // creates the topic of commits
	f.startAgents(1, 2, 3)
	return f
}

// startAgents starts them with empty state dirs.
func (f *fleet) startAgents(ids ...int32) {
	f.t.Helper()
	for _, id := range ids {
		f.agents[id] = launchDaemon(f.t, f.config.write(f.t, f.Broker(id)))
	}
	f.awaitAgreement()
}

func (f *fleet) killAgents(ids ...int32) {
	for _, id := range ids {
		f.agents[id].kill()
		delete(f.agents, id)
	}
}

// awaitAgreement waits until each agent counts just those that run, and the lowest as the writer.
func (f *fleet) awaitAgreement() {
	f.t.Helper()
	running := slices.Sorted(maps.Keys(f.agents))
	for _, d := range f.agents {
		d.await(func(outcome report.Report) error {
			fresh := only(outcome.Agents, func(status report.AgentStatus) bool { return status.State == report.AgentFresh })
			if !slices.EqualFunc(fresh, running, func(status report.AgentStatus, id int32) bool {
				return status.BrokerID == id && status.Writer == (id == running[0])
			}) {
				return fmt.Errorf("the agents of %v run, but one of them sees %s", running, asJSON(outcome.Agents))
			}
			return nil
		})
	}
}

// cycles returns once every agent has made count more. Traffic that is paced
// by it slows down with the machine.
func (f *fleet) cycles(count int64) {
	f.t.Helper()
	targets := map[*daemon]int64{}
	for _, d := range f.agents {
		targets[d] = d.afterCycles(0).Agent.Cycles + count
	}
	for d, target := range targets {
		d.await(func(report report.Report) error {
			if report.Agent.Cycles < target {
				return fmt.Errorf("an agent is at cycle %d, not yet %d", report.Agent.Cycles, target)
			}
			return nil
		})
	}
}

func (f *fleet) awaitInSync(topic string) {
	f.t.Helper()
	kafkatest.Eventually(f.t, patience, func() error {
		if all, inSync := f.admin.Replicas(topic); len(inSync) < len(all) {
			return fmt.Errorf("%s is in sync on %v of %v", topic, inSync, all)
		}
		return nil
	})
}

func (f *fleet) wantNoLoss(topic string) {
	f.t.Helper()
	f.cycles(2)
	for id, d := range f.agents {
		if losses := lossesIn(d.afterCycles(0), topic); len(losses) > 0 {
			f.t.Errorf("the agent of broker %d reports the losses %s", id, asJSON(losses))
		}
	}
}

// operate runs a control as from a laptop: with an address and the cluster's id, and no file.
func operate(t *testing.T, cluster *kafkatest.Cluster, arguments ...string) outcome {
	t.Helper()
	return retaind(t, append(arguments, "--bootstrap", cluster.Brokers[0].Address, "--cluster-id", cluster.ID)...)
}

func wantStartOffset(t *testing.T, admin *kafkatest.Client, topic string, want int64) {
	t.Helper()
	if start := admin.StartOffset(topic, 0); start != want {
		t.Fatalf("%s starts at %d, want %d", topic, start, want)
	}
}
