// Package sim runs the real loop, several agents at once, against a seeded model
// of a cluster, and checks what retaind promises. The model has a deletion rule
// of its own. docs/simulator.md states the invariants and their assumptions.
package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

const (
	interval   = time.Minute
	tick       = interval / 2
	actBefore  = 4 * interval
	warnBefore = 10 * interval
	lookAhead  = 15 * interval
	// Faults start within troubleLasts. After that the agents have calmLasts to restore every baseline.
	troubleLasts = 26 * interval
	calmLasts    = 50 * interval
	// blackoutLasts comes between the two if all agents have died.
	blackoutLasts = 110 * interval
	// longAgo is the time of what has not happened.
	longAgo = -1000 * time.Hour

	clusterID    = "simulated"
	reserveShare = 0.15
)

var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// Invariant names a promise.
type Invariant string

// The promises that every run checks.
const (
	NoHarm         Invariant = "no record goes and no disk fills but as in the twin"
	WarnsFirst     Invariant = "an unprotected reader hears of a lowering first"
	NoSecretLoss   Invariant = "what a consumer never gets is on record, and nothing else is a loss"
	Quiet          Invariant = "a healthy cluster opens no incident"
	NoLoss         Invariant = "a protected reader loses nothing"
	NoFullDisk     Invariant = "no disk fills while something may go"
	EndsOnBaseline Invariant = "every topic ends on its baseline"
	NeverBelow     Invariant = "nothing is lowered below its baseline"
	ReclaimsRead   Invariant = "reclaim takes only what the rule allows"
	BoundedLedger  Invariant = "the ledger stays bounded"
)

// Sabotage changes what the agents get, so that a test can plant a bug. Any field may be nil.
type Sabotage struct {
	Kafka   func(kafka.API) kafka.API
	Scanner func(observe.Scanner) observe.Scanner
	Rule    func(*model.TopicRule)
	// Report returns what people get to see of one.
	Report func(report.Report) report.Report
	// ClockLead sets the agents' clocks ahead, and not their brokers'.
	ClockLead time.Duration
	// Only, if set, is the one invariant that is checked, so that no other catches the bug first.
	Only Invariant
}

// Result is the outcome of one seed.
type Result struct {
	Seed uint64
	// Broken is empty if every invariant held. The run ends at the first that does not.
	Broken Invariant
	Detail string
	Counts map[Counter]int
	Trace  []string
}

// Failure describes a broken invariant, with the end of the trace.
func (r Result) Failure(lines int) string {
	return fmt.Sprintf("seed %d breaks %q: %s\n%s", r.Seed, r.Broken, r.Detail, strings.Join(r.Trace[max(0, len(r.Trace)-lines):], "\n"))
}

type event struct {
	at time.Duration
	do func()
}

// world is one run. Only one goroutine changes it at a time.
type world struct {
	seed     uint64
	random   dice
	sabotage Sabotage
	now      time.Duration
	// events are sorted latest first.
	events    []event
	processes []*process
	isHealthy bool
	calm      bool
	over      bool
	// calmAt is when the agents have a calm cluster. No agent runs during a blackout.
	calmAt   time.Duration
	blackout bool

	// hosts are the brokers, and then the machines of agents with no disk.
	brokers, hosts []*broker
	topics         []*topic
	ledger         ledgerTopic
	// misses are those that an agent has yet to show.
	misses []miss
	// writer is the last agent that took itself for the writer.
	writer *agent
	// requestFaultShare is the share of writes at which a fault strikes.
	requestFaultShare float64

	result Result
}

// Run plays one seed. The same seed and sabotage give the same result.
func Run(seed uint64, sabotage Sabotage) Result { return run(seed, sabotage, false) }

func run(seed uint64, sabotage Sabotage, isHealthy bool) Result {
	w := &world{isHealthy: isHealthy, seed: seed, random: newDice(seed, 0), sabotage: sabotage, result: Result{Seed: seed, Counts: map[Counter]int{}}}
	w.build()
	if isHealthy {
		w.scheduleRoutine()
	} else {
		w.scheduleFaults()
	}
	w.after(troubleLasts, w.endTrouble)
	for !w.over {
		w.step()
	}
	for _, p := range w.processes {
		p.kill()
	}
	return w.result
}

func (w *world) step() {
	next := w.events[len(w.events)-1]
	w.events, w.now = w.events[:len(w.events)-1], next.at
	next.do()
}

// after keeps events of the same time in the order of their scheduling.
func (w *world) after(delay time.Duration, do func()) {
	at, index := w.now+delay, len(w.events)
	for index > 0 && w.events[index-1].at <= at {
		index--
	}
	w.events = slices.Insert(w.events, index, event{at, do})
}

func (w *world) every(first, period time.Duration, do func()) {
	w.after(first, func() {
		do()
		w.every(period, period, do)
	})
}

func (w *world) since(then time.Duration) time.Duration { return w.now - then }

func (w *world) log(format string, args ...any) {
	if !w.over {
		w.result.Trace = append(w.result.Trace, fmt.Sprintf("%8.2fs ", w.now.Seconds())+fmt.Sprintf(format, args...))
	}
}

func (w *world) count(counter Counter) {
	if !w.over {
		w.result.Counts[counter]++
	}
}

func (w *world) fail(broken Invariant, format string, args ...any) {
	if only := w.sabotage.Only; !w.over && (only == "" || only == broken) {
		w.result.Broken, w.result.Detail = broken, fmt.Sprintf("at %.2fs ", w.now.Seconds())+fmt.Sprintf(format, args...)
		w.over = true
	}
}

// dice is one stream of a seed's choices.
type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} } //nolint:gosec // runs must repeat

func (d dice) chance(share float64) bool { return d.Float64() < share }

func (d dice) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(d.Int64N(int64(most-least)+1))).Truncate(time.Millisecond)
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
