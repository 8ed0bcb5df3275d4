package model

import "time"

// ClockTolerance is how far two clocks may differ and still count as one.
const ClockTolerance = 5 * time.Minute

// ClockLead is how far the host's time is ahead of the broker's, or without that of SteadyNow. It is 0 within the tolerance.
func (s *Snapshot) ClockLead(now time.Time) time.Duration {
	other := s.BrokerNow
	if other.IsZero() {
		other = s.SteadyNow
	}
	// Round(0) has the wall clocks compared.
	if lead := now.Round(0).Sub(other); !other.IsZero() && lead.Abs() > ClockTolerance {
		return lead
	}
	return 0
}
