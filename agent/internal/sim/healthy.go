package sim

import (
	"time"

	"github.com/retaind/retaind/policy/report"
)

// RunHealthy plays a seed's cluster with nothing wrong: the disks are roomy and
// the readers keep up, through lulls, changes of leader and a rolling restart.
func RunHealthy(seed uint64, sabotage Sabotage) Result { return run(seed, sabotage, true) }

// restartLasts is the most that a clean restart of a broker and its agent takes.
const restartLasts = 2 * interval

func (w *world) scheduleRoutine() {
	for index, b := range w.brokers {
		w.after(time.Duration(1+3*index)*restartLasts, func() { w.restart(b) })
	}
	for _, t := range w.topics {
		for _, routine := range []func(*topic){w.idle, w.moveLeader} {
			w.after(w.random.between(interval, troubleLasts-interval), func() { routine(t) })
		}
	}
}

// restart takes the ledger's leader and the groups' coordinator down too, which is the worst case.
func (w *world) restart(b *broker) {
	set := func(down bool) {
		w.setDown(b, down)
		w.ledger.down = down
		for _, t := range w.topics {
			for _, g := range t.readers {
				g.coordinatorDown = down
			}
		}
	}
	set(true)
	if p := b.agent.process; p != nil && w.random.chance(0.5) {
		p.kill()
		b.agent.process = nil
	}
	w.during(restartLasts, "broker %d restarts", b.id, func() {
		set(false)
		b.agent.start()
	})
}

func (w *world) checkQuiet(p *process, status report.Report) {
	if len(status.Incidents) > 0 {
		w.fail(Quiet, "%s opens %s: %s", p.name, status.Incidents[0].Kind, status.Incidents[0].Message)
	}
	if !status.Complete {
		w.count(countQuiet)
	}
}
