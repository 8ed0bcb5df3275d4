package sim

import (
	"context"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/control"
)

// operate runs a control from a host whose clock is right, with the present rule file.
func (w *world) operate(what string, t *topic, do func(context.Context, *control.Operator) error) {
	laptop := &broker{id: -1}
	cfg := w.newAgent(laptop, false).config()
	t.controlsRunning++
	w.spawn("the operator", laptop, nil, func(ctx context.Context, p *process) {
		w.log("the operator runs %s %s", what, t.name)
		if err := do(ctx, control.New(cfg, p, p, p, "operator")); err != nil {
			w.log("%s %s fails: %v", what, t.name, err)
		}
		t.controlsRunning--
	})
}

func (w *world) pin(t *topic) {
	lasts := w.random.between(5*interval, troubleLasts+4*interval-w.now)
	until := w.now + lasts
	t.pinnedUntil = max(t.pinnedUntil, until+w.skewSpread())
	w.operate("pin", t, func(ctx context.Context, operator *control.Operator) error {
		// Even a pin that fails may have replaced the last one.
		t.readers = slices.DeleteFunc(t.readers, (*reader).isPin)
		outcome, err := operator.Pin(ctx, control.PinRequest{Topic: t.name, For: lasts})
		if err != nil {
			return err
		}
		// A pin expires by the clock of whichever agent is ahead.
		pinned := &reader{name: "the pin", protected: true, pinnedUntil: until - w.greatestSkew(), jumpedAt: w.now, dangers: map[*replica]*danger{}}
		for _, p := range t.partitions {
			pinned.positions = append(pinned.positions, outcome.Pin.From[p.id])
		}
		t.readers = append(t.readers, pinned)
		if t.isOutsideChangeOnItsWay(w.brokers, w.now) {
			w.loseHold(t) // a broker that is behind shows the pin a hold that has gone
		}
		w.count(countPin)
		w.log("%s is pinned at %v for %s", t.name, pinned.positions, lasts)
		return nil
	})
}

func (w *world) greatestSkew() (skew time.Duration) {
	for _, b := range w.hosts {
		skew = max(skew, b.skew)
	}
	return skew
}

func (w *world) freeze(t *topic) {
	t.frozenByHand = true
	w.handsOff(t)
	w.operate("freeze", t, func(ctx context.Context, operator *control.Operator) error {
		_, err := operator.Freeze(ctx, t.name, "")
		return err
	})
}

func (w *world) releaseByHand(t *topic) {
	t.frozenByHand = true
	w.handsOff(t)
	w.operate("release", t, func(ctx context.Context, operator *control.Operator) error {
		_, err := operator.Release(ctx, control.ReleaseRequest{Topic: t.name, Apply: true})
		return err
	})
}

// handsOff notes that the agents may leave a topic alone, and thaws it later.
func (w *world) handsOff(t *topic) {
	t.frozen, t.needsThaw = true, true
	t.freezes++
	freezes := t.freezes
	w.after(w.random.between(2*interval, 12*interval), func() {
		if t.freezes == freezes {
			w.thaw(t)
		}
	})
}

func (w *world) thaw(t *topic) {
	freezes := t.freezes
	w.operate("thaw", t, func(ctx context.Context, operator *control.Operator) error {
		_, err := operator.Thaw(ctx, t.name)
		if err == nil && t.freezes == freezes {
			t.frozen, t.frozenByHand, t.thawedAt, t.thawedTo = false, false, w.now, w.ledger.end
		}
		return err
	})
}

// endTrouble leaves the cluster to itself for a long time if every agent has died. Its readers stand still meanwhile.
func (w *world) endTrouble() {
	if !w.blackout {
		w.calmDown()
		return
	}
	for _, t := range w.topics {
		for _, g := range t.readers {
			g.recordsPerTick = 0
		}
	}
	w.after(blackoutLasts, w.calmDown)
}

// calmDown ends the faults, lets the readers catch up, and waits for the baselines.
func (w *world) calmDown() {
	w.log("the trouble ends")
	w.calm, w.calmAt, w.blackout = true, w.now, false
	for _, t := range w.topics {
		for _, g := range t.readers {
			g.recordsPerTick = 50
			w.after(actBefore+2*warnBefore, func() { g.abandoned = false })
		}
	}
	for _, b := range w.hosts {
		b.agent.start()
	}
	w.every(2*interval, 4*interval, func() {
		for _, t := range w.topics {
			if t.needsThaw && !w.isOnBaseline(t) {
				w.thaw(t)
			}
		}
	})
	w.every(2*interval, interval, w.checkEnd)
}
