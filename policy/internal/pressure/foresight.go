package pressure

import (
	"slices"

	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/units"
)

// foresightSeconds is as far as today's inflow says anything about a shed.
const foresightSeconds = 30 * 24 * 3600

// foreseeSheds tells the holds that a filling disk is going to end, so that their readers do not count on them.
// It takes no step, and goes by the current inflow alone, as a load that is over ends none.
func (r *relief) foreseeSheds() {
	if r.disk.FullSeconds > foresightSeconds || r.disk.Blind != NotBlind {
		return
	}
	holds := slices.DeleteFunc(r.raisedTopics(), func(t *topic) bool { return !t.MayGiveWay() })
	if len(holds) == 0 {
		return
	}
	nearSeconds := r.horizonSeconds()
	r.lookAheadSeconds, r.reclaimGoesOn = max(nearSeconds, 2*r.disk.FullSeconds), true
	r.reclaim(r.disk.reclaimable, false)
	r.assumeTightened(holds)

	ahead := r.projectAt(currentRate, false)
	fullSeconds := ahead.secondsToFull()
	reserveSeconds, _ := ahead.growth.Reaches(ahead.spareBytes())
	shedSeconds := max(0, min(fullSeconds-r.reactionSeconds(), max(reserveSeconds, fullSeconds-nearSeconds)))

	fills := func() bool { return r.projectAt(currentRate, false).secondsToFull() < units.Forever }
	count := r.takeSteps(len(holds), func(step int) { r.shed[holds[step]] = true }, fills)
	for _, t := range holds[:count] {
		if t.ComingShed == nil || shedSeconds < t.ComingShed.Seconds {
			t.ComingShed = &hold.ComingShed{Seconds: shedSeconds, Disk: r.disk.Name()}
		}
	}
}
