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
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// alwaysPressed is a reserve that any disk is inside of, so that all growth is pressure.
const alwaysPressed = "reserve: 1000TiB, look_ahead: 10s"

// A sidecar goes by its broker's id, and an agent with no disk by one of these.
const noDisk, otherNoDisk int32 = -1, -2

// crew is the agents that a fleet starts with.
type crew []int32

var sidecars = crew{1, 2, 3}

// fleet is three brokers with enforcing agents.
type fleet struct {
	*kafkatest.Cluster
	t      *testing.T
	admin  *kafkatest.Client
	config agentConfig
	// agents are those that run.
	agents map[int32]*daemon
	// ids has every agent that was started, by its name in the ledger.
	ids map[string]int32
}

// startFleet gives each broker a sidecar.
func startFleet(t *testing.T, brokers kafkatest.Config, config agentConfig) *fleet {
	t.Helper()
	return sidecars.start(t, brokers, config)
}

// start returns once the agents know each other.
func (c crew) start(t *testing.T, brokers kafkatest.Config, config agentConfig) *fleet {
	t.Helper()
	brokers.Brokers = 3
	config.enforce, config.interval = true, cmp.Or(config.interval, 500*time.Millisecond)
	f := &fleet{Cluster: kafkatest.Start(t, brokers), t: t, config: config, agents: map[int32]*daemon{}, ids: map[string]int32{}}
	f.admin = f.Client(t)
	f.admin.Coordinator("any") // creates the topic of commits
	f.startAgents(c...)
	return f
}

// startAgents starts them with empty state dirs.
func (f *fleet) startAgents(ids ...int32) {
	f.t.Helper()
	for _, id := range ids {
		config := f.config
		config.noDisk = id < 0
		f.agents[id] = launchDaemon(f.t, config.write(f.t, f.Broker(max(id, 1))))
		if config.noDisk {
			f.awaitNewName(id)
		} else {
			f.ids[model.AgentID(id).String()] = id
		}
	}
	f.awaitAgreement()
}

// awaitNewName learns the one that an agent with no disk has picked.
func (f *fleet) awaitNewName(id int32) {
	f.t.Helper()
	f.agents[id].await(func(outcome report.Report) error {
		for _, status := range outcome.Agents {
			if _, isKnown := f.ids[status.Name]; !isKnown && status.BrokerID < 0 {
				f.ids[status.Name] = id
				return nil
			}
		}
		return fmt.Errorf("no new agent among %s", asJSON(outcome.Agents))
	})
}

func (f *fleet) killAgents(ids ...int32) {
	for _, id := range ids {
		f.agents[id].kill()
		delete(f.agents, id)
	}
}

// awaitAgreement waits until each agent counts just those that run, and the same one as the writer: the lowest sidecar, if there is any.
func (f *fleet) awaitAgreement() (writer int32) {
	f.t.Helper()
	running := slices.Sorted(maps.Keys(f.agents))
	if sidecars := only(running, func(id int32) bool { return id > 0 }); len(sidecars) > 0 {
		writer = sidecars[0]
	}
	for _, d := range f.agents {
		d.await(func(outcome report.Report) error {
			var fresh, writers []int32
			for _, status := range outcome.Agents {
				if status.State == report.AgentFresh {
					fresh = append(fresh, f.ids[status.Name])
				}
				if status.Writer {
					writers = append(writers, f.ids[status.Name])
				}
			}
			slices.Sort(fresh)
			if !slices.Equal(fresh, running) || len(writers) != 1 || writers[0] != cmp.Or(writer, writers[0]) {
				return fmt.Errorf("the agents %v run, but one of them sees %s", running, asJSON(outcome.Agents))
			}
			writer = writers[0]
			return nil
		})
	}
	return writer
}

// watching returns a broker's sidecar, or else an agent with no disk.
func (f *fleet) watching(brokerID int32) *daemon {
	return cmp.Or(f.agents[brokerID], f.agents[noDisk], f.agents[otherNoDisk])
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
			f.t.Errorf("agent %d reports the losses %s", id, asJSON(losses))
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
