package sim

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"time"
)

var (
	errDead     = errors.New("the process has died")
	errNoAnswer = errors.New("no answer")
)

// process is an agent or an operator's command: a coroutine that gives way at
// every request, so that processes interleave in an order set by the seed.
// It is their clock.Clock and kafka.API.
type process struct {
	world *world
	name  string
	host  *broker
	// agent is nil for an operator.
	agent  *agent
	random dice

	yield  func(time.Duration) bool
	stop   func()
	cancel context.CancelFunc
	dead   bool

	// disturbed is true once a fault has touched the present cycle.
	disturbed    bool
	isFirstCycle bool
	// midWrite is true from an intent to the end of its cycle.
	midWrite bool
	// pausedAtWrite is true if its last request was a write that was held up on its way.
	pausedAtWrite bool
	// lookedAt is when its last look began, and commitsAt when that listed the groups.
	lookedAt, commitsAt, metadataAt time.Duration
	// settingsSeen is how many of each topic's changes it last saw.
	settingsSeen map[*topic]int
	// defaultsSeen is indexed by broker id.
	defaultsSeen []limits
}

func (w *world) spawn(name string, host *broker, owner *agent, body func(context.Context, *process)) *process {
	ctx, cancel := context.WithCancel(context.Background())
	p := &process{
		world: w, name: name, host: host, agent: owner, cancel: cancel,
		random: newDice(w.seed, uint64(len(w.processes)+1)), settingsSeen: map[*topic]int{}, defaultsSeen: make([]limits, len(w.brokers)),
	}
	w.processes = append(w.processes, p)
	next, stop := iter.Pull(func(yield func(time.Duration) bool) {
		defer func() {
			// A coroutine's panic loses its stack on the way out.
			if cause := recover(); cause != nil {
				panic(fmt.Sprintf("seed %d: %v\n%s", w.seed, cause, debug.Stack()))
			}
		}()
		p.yield = yield
		body(ctx, p)
	})
	p.stop = stop
	var resume func()
	resume = func() {
		if delay, running := next(); running {
			w.after(delay, resume)
		}
	}
	w.after(0, resume)
	return p
}

// die makes every further request fail without effect.
func (p *process) die() {
	p.dead = true
	p.cancel()
}

// kill is die for a caller outside the process.
func (p *process) kill() {
	p.die()
	p.stop()
}

func (p *process) wait(delay time.Duration) error {
	if p.dead || !p.yield(delay) || p.dead {
		return errDead
	}
	return nil
}

// knowsDefaults is false for a broker that is down, and has not told the process its present defaults.
func (p *process) knowsDefaults(b *broker) bool { return !b.down || p.defaultsSeen[b.id] == b.defaults }

func (p *process) Now() time.Time { return p.host.wallClock(p.world.now) }

func (p *process) Elapsed() time.Duration { return p.world.now }

// Sleep oversleeps, which keeps polling cheap.
func (p *process) Sleep(_ context.Context, duration time.Duration) error {
	return p.wait(max(duration, time.Second))
}

// request is the way to the cluster, on which faults strike. They favour writes and their surroundings.
func (p *process) request(name string, writes bool) error {
	w := p.world
	if err := p.wait(p.random.between(time.Millisecond, 9*time.Millisecond)); err != nil {
		return err
	}
	p.pausedAtWrite = false
	share := w.requestFaultShare
	switch {
	case writes:
	case p.midWrite:
		share /= 12
	default:
		share /= 120
	}
	if w.calm || p.agent == nil || !p.random.chance(share) {
		return nil
	}
	p.disturbed = true
	switch p.random.IntN(3) {
	case 0:
		w.log("%s crashes at %s", p.name, name)
		p.die()
		p.agent.crashed(p.random)
		return errDead
	case 1:
		pause := p.random.between(5*time.Second, 9*interval)
		w.log("%s pauses at %s for %s", p.name, name, pause)
		p.pausedAtWrite = writes
		return p.wait(pause)
	}
	w.log("%s gets no answer to %s", p.name, name)
	return errNoAnswer
}
