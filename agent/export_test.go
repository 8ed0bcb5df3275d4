package agent

import "time"

// HurryCheckups makes an hour of doctor's schedule pass with each cycle. Call it before Run.
func (a *Agent) HurryCheckups() {
	now := time.Now()
	a.checkupTime = func() time.Time {
		now = now.Add(time.Hour)
		return now
	}
}
