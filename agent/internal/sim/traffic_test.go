package sim

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/agent/internal/notify"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

var trafficBrokers = flag.Int("traffic-brokers", 10, "the size of TestTraffic's cluster, with 20 groups a broker")

const (
	topicsPerBroker = 4
	groupsPerTopic  = 5
	// Every second topic has a protected group, and every tenth of those stalls.
	protectedEvery, stalledEvery = 2, 20
	// windowCycles is one sweep over other brokers' groups.
	windowCycles = 10
)

// What is counted in each cycle of each agent.
const (
	recordsWritten = iota
	bytesWritten
	recordsRead
	bytesRead
	groupsFetched
	topicsDescribed
	trafficKinds
)

var trafficNames = [trafficKinds]string{"records written", "bytes written", "records read", "bytes read", "groups fetched", "topics described"}

type traffic [trafficKinds]int

// metered counts what one agent asks of the cluster. Bytes are those of keys and values.
type metered struct {
	kafka.API
	traffic
}

func (m *metered) add(records []kafka.Record, count, size int) {
	for _, record := range records {
		m.traffic[count]++
		m.traffic[size] += len(record.Key) + len(record.Value)
	}
}

func (m *metered) Append(ctx context.Context, topic string, records []kafka.Record) (int64, error) {
	m.add(records, recordsWritten, bytesWritten)
	return m.API.Append(ctx, topic, records)
}

func (m *metered) Read(ctx context.Context, topic string, from int64, visit func(kafka.Record)) (int64, error) {
	return m.API.Read(ctx, topic, from, func(record kafka.Record) {
		m.add([]kafka.Record{record}, recordsRead, bytesRead)
		visit(record)
	})
}

func (m *metered) Commits(ctx context.Context, groups []kafka.Group) map[string]kafka.Commits {
	m.traffic[groupsFetched] += len(groups)
	return m.API.Commits(ctx, groups)
}

func (m *metered) TopicConfigs(ctx context.Context, brokerID int32, names, keys []string) map[string]kafka.Config {
	m.traffic[topicsDescribed] += len(names)
	return m.API.TopicConfigs(ctx, brokerID, names, keys)
}

type meteredCycle struct {
	traffic
	byWriter bool
}

// window is the cycles that ended in a stretch of time.
type window struct {
	name   string
	cycles []meteredCycle
}

// of keeps the writer's cycles, or the others'.
func (w window) of(writer bool) window {
	return window{w.name, slices.DeleteFunc(slices.Clone(w.cycles), func(cycle meteredCycle) bool { return cycle.byWriter != writer })}
}

func (w window) mean(kind int) (mean float64) {
	for _, cycle := range w.cycles {
		mean += float64(cycle.traffic[kind]) / float64(len(w.cycles))
	}
	return mean
}

func (w window) most(kind int) (most int) {
	for _, cycle := range w.cycles {
		most = max(most, cycle.traffic[kind])
	}
	return most
}

// largeCluster has an agent on every broker, and no faults. The invariants are checked as in any run.
type largeCluster struct {
	*world
	t        *testing.T
	stalling []*reader
	cycles   []meteredCycle
}

var trafficRule = model.TopicRule{
	Topics: []string{"*"},
	Hold:   &model.HoldRule{Groups: []string{"app-*"}, MaxTime: 24 * time.Hour, GiveUpAfter: 24 * time.Hour},
}

func newLargeCluster(t *testing.T, brokers int) *largeCluster {
	w := &world{random: newDice(1, 0), calm: true, result: Result{Counts: map[Counter]int{}}}
	c := &largeCluster{world: w, t: t}
	for id := range int32(brokers) {
		b := w.newBroker(id)
		b.skew, b.defaults, b.agent.installed = 0, limits{minutesMs(16), -1}, true
		w.brokers = append(w.brokers, b)
	}
	for index := range brokers * topicsPerBroker {
		c.addTopic(index)
	}
	for _, d := range w.disks() {
		w.sizeDisk(d, false)
	}
	w.every(0, tick, w.tick)
	for _, b := range w.brokers {
		w.every(w.random.between(0, b.checkEvery), b.checkEvery, func() { w.retentionPass(b) })
		w.after(w.random.between(0, interval), func() { b.agent.process = w.spawn(fmt.Sprint("agent ", b.id), b, b.agent, c.runAgent) })
	}
	t.Cleanup(func() {
		for _, p := range w.processes {
			p.kill()
		}
	})
	return c
}

// addTopic adds two partitions of three replicas, and groups that keep up.
func (c *largeCluster) addTopic(index int) {
	t := &topic{
		name: fmt.Sprintf("topic-%04d", index), recordBytes: 1000, segmentBytes: 5000, burstFactor: 1, deleteDelay: time.Second,
		changes: []change{{}}, rule: trafficRule, oddAt: longAgo, idleAt: longAgo, movedAt: longAgo,
	}
	t.promise = newPromise(t)
	for id := range int32(2) {
		p := &partition{topic: t, id: id}
		for _, broker := range c.random.Perm(len(c.brokers))[:3] {
			p.replicas = append(p.replicas, c.newReplica(p, c.brokers[broker], 0))
		}
		p.elect()
		t.partitions = append(t.partitions, p)
	}
	for group := range groupsPerTopic {
		g := &reader{name: fmt.Sprintf("side%d-%s", group, t.name), recordsPerTick: 4, positions: make([]int64, len(t.partitions)), dangers: map[*replica]*danger{}}
		if group == 0 && index%protectedEvery == 0 {
			if g.name, g.protected = "app-"+t.name, true; index%stalledEvery == 0 {
				c.stalling = append(c.stalling, g)
			}
		}
		t.readers = append(t.readers, g)
	}
	c.topics = append(c.topics, t)
}

// runAgent has a webhook, since those share their incidents through the ledger. Its sender is never started.
func (c *largeCluster) runAgent(ctx context.Context, p *process) {
	cfg, cluster, log := p.agent.config(), &metered{API: p}, slog.New(slog.DiscardHandler)
	cfg.Rules.Topics = []model.TopicRule{trafficRule}
	daemon := loop.New(loop.Parts{
		Config: cfg, Kafka: cluster, Scanner: p, Clock: p, Store: stateDir{p}, Log: log,
		Notifier: notify.New(notify.Options{Webhooks: []config.Webhook{{URL: "http://127.0.0.1/unused"}}, Clock: p, Log: log}),
		Publish:  func(status report.Report) { p.agent.published(p, status) },
	})
	for !p.dead {
		p.agent.cycleBegan, cluster.traffic = c.now, traffic{}
		if err := daemon.Cycle(ctx); err != nil && !p.dead {
			c.t.Errorf("%s: %v", p.name, err)
		}
		c.cycles = append(c.cycles, meteredCycle{cluster.traffic, p.agent.report.Plan.Writer})
		_ = p.wait(max(0, interval-c.since(p.agent.cycleBegan)))
	}
}

func (c *largeCluster) measure(name string, cycles int) window {
	c.cycles = nil
	for end := c.now + time.Duration(cycles)*interval; c.now < end; c.step() {
		if c.over {
			c.t.Fatal(c.result.Failure(*traceLines))
		}
	}
	return window{name, c.cycles}
}

func (c *largeCluster) holds() int {
	return len(slices.DeleteFunc(slices.Clone(c.topics), c.isOnBaseline))
}

// changeHolds sets the pace of the groups that stall, and lasts until the agents have answered and settled.
func (c *largeCluster) changeHolds(name string, recordsPerTick float64, want int) window {
	for _, g := range c.stalling {
		g.recordsPerTick = recordsPerTick
	}
	all := window{name: name}
	for began := c.now; c.holds() != want; all.cycles = append(all.cycles, c.measure("", 1).cycles...) {
		if c.since(began) > calmLasts {
			c.t.Fatalf("%s: there are %d holds, want %d", name, c.holds(), want)
		}
	}
	all.cycles = append(all.cycles, c.measure("", 3).cycles...)
	return all
}

func TestTrafficIsFlatWhileNothingIsHeld(t *testing.T) {
	brokers := *trafficBrokers
	if brokers < 3 {
		t.Fatal("-traffic-brokers must be at least 3, for three replicas")
	}
	c := newLargeCluster(t, brokers)
	holds := len(c.stalling)
	start := c.measure("the agents start", 3)
	first, later := c.measure("nothing held", windowCycles), c.measure("nothing held, later", windowCycles)
	taking := c.changeHolds("holds are taken", 0, holds)
	held := c.measure(fmt.Sprint(holds, " held"), windowCycles)
	releasing := c.changeHolds("holds are released", 50, 0)
	after := c.measure("nothing held again", windowCycles)
	all, groups := []window{start, first, later, taking, held, releasing, after}, len(c.topics)*groupsPerTopic
	t.Logf("%d brokers, %d topics, %d groups; per agent and cycle, the mean (and the most):\n%s\n%s",
		brokers, len(c.topics), groups, trafficTable("The writer", true, all), trafficTable("Each other agent", false, all))

	if held.mean(bytesWritten) < 1.1*first.mean(bytesWritten) {
		t.Error("the holds do not show in the traffic, so it is not what is measured")
	}
	// For a day after a release every agent watches that topic, and so its groups.
	watched := map[string]traffic{after.name: {topicsDescribed: holds, groupsFetched: holds * groupsPerTopic}}
	for _, idle := range []window{first, later, after} {
		for _, writer := range []bool{true, false} {
			wantSame(t, idle.of(writer), first.of(writer), watched[idle.name])
		}
		// These hold at any size: one short report from each agent, which each reads once.
		const reportBytes = 256
		if idle.most(recordsWritten) != 1 || idle.most(bytesWritten) > reportBytes || idle.mean(recordsRead) > 1.02*float64(brokers) {
			t.Errorf("%s: the ledger carries more than the agents' empty reports", idle.name)
		}
		// The writer follows every topic that has a rule, which here is all.
		for writer, most := range map[bool]int{true: groups, false: c.mostGroupsDue() + watched[idle.name][groupsFetched]} {
			if fetched := idle.of(writer).most(groupsFetched); fetched > most {
				t.Errorf("%s: an agent (the writer: %t) fetches %d groups in a cycle, want at most %d", idle.name, writer, fetched, most)
			}
		}
	}
}

func wantSame(t *testing.T, got, want window, slack traffic) {
	t.Helper()
	for kind, name := range trafficNames {
		if len(got.cycles) == 0 || math.Abs(got.mean(kind)-want.mean(kind)) > 0.02*want.mean(kind)+float64(slack[kind]) {
			t.Errorf("%s: %.1f %s over %d cycles, but %.1f at first", got.name, got.mean(kind), name, len(got.cycles), want.mean(kind))
		}
	}
}

// mostGroupsDue is what docs/cluster.md allows the busiest agent other than the writer.
func (c *largeCluster) mostGroupsDue() (most int) {
	for _, b := range c.brokers {
		var always, inTurn int
		for _, t := range c.topics {
			isLocal := slices.ContainsFunc(t.partitions, func(p *partition) bool { return p.replicaOn(b) != nil })
			for _, g := range t.readers {
				if isLocal || g.protected {
					always++
				} else {
					inTurn++
				}
			}
		}
		most = max(most, always+min(inTurn, max(100, inTurn/windowCycles+1)))
	}
	return most
}

func trafficTable(title string, writer bool, windows []window) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, title+"\t"+strings.Join(trafficNames[:], "\t"))
	for _, w := range windows {
		w = w.of(writer)
		fmt.Fprint(table, w.name)
		for kind := range trafficKinds {
			fmt.Fprintf(table, "\t%.1f (%d)", w.mean(kind), w.most(kind))
		}
		fmt.Fprintln(table)
	}
	table.Flush()
	return text.String()
}
