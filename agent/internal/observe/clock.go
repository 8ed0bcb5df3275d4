package observe

import (
	"time"

	"github.com/retaind/retaind/agent/internal/ledger"
)

// firstLook has the host's two clocks as they were then.
type firstLook struct {
	at      time.Time
	elapsed time.Duration
}

// readClocks gives the view the times that the host's clock is checked against.
func (o *Observer) readClocks(view *View) {
	if o.first.at.IsZero() {
		o.first = firstLook{o.Clock.Now().Round(0), o.Clock.Elapsed()}
	}
	view.SteadyNow = o.first.at.Add(o.Clock.Elapsed() - o.first.elapsed)
	if !o.Daemon || !o.Config.Enforce {
		return
	}
	brokerNow, isAsked := o.Ledger.BrokerNow()
	view.BrokerNow, view.AwaitsBrokerTime = brokerNow, !isAsked
	// A sidecar's clock is its broker's.
	if isAsked && brokerNow.IsZero() && o.Config.HasNoDisk() {
		view.ClockUnchecked = "this host's clock cannot be checked against a broker's: set " +
			ledger.StampOnArrival.Key + "=" + ledger.StampOnArrival.Value + " on " + ledger.Topic
	}
}
