package scene

import (
	"fmt"
	"slices"

	"github.com/retaind/retaind/policy/units"
)

// heedClocks forbids every lowering while the host's clock is in doubt, since each rests on an age or a wait.
func (s *Scene) heedClocks() {
	s.Earliest = s.Now
	lead := s.ClockLead(s.Now)
	if lead == 0 || !s.Enforcing {
		return
	}
	s.Earliest = s.Now.Add(-max(lead, 0))
	span := units.FormatSeconds(lead.Abs().Seconds())
	switch {
	case s.BrokerNow.IsZero():
		s.NoRelease = fmt.Sprintf("this host's clock has jumped by %s: set it back, or restart retaind if it is right now", span)
	case lead > 0:
		s.NoRelease = fmt.Sprintf("this host's clock is %s ahead of that of the ledger's broker: set the one that is wrong", span)
	default:
		s.NoRelease = fmt.Sprintf("this host's clock is %s behind that of the ledger's broker: set the one that is wrong", span)
	}
	s.Problems = append(slices.Clip(s.Problems), s.NoRelease)
}

// SureSecondsSince counts by the earlier clock, for a wait at whose end something is given up.
func (s *Scene) SureSecondsSince(timeMs int64) float64 {
	return units.SecondsBetween(timeMs, s.Earliest.UnixMilli())
}
