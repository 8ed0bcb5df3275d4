package pressure

import (
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/readers"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// projection is a filesystem's future under a relief.
type projection struct {
	disk   *Disk
	growth forecast.Growth
	// pendingBytes are as good as free: renamed, below the log start, or due at the next check.
	pendingBytes float64
}

func (p *projection) freeBytes() float64 { return float64(p.disk.FreeBytes.Or(0)) + p.pendingBytes }

func (p *projection) spareBytes() float64 { return p.freeBytes() - float64(p.disk.ReserveBytes.Or(0)) }

func (p *projection) isInReserve() bool { return p.spareBytes() < 0 }

func (p *projection) secondsToFull() float64 {
	seconds, _ := p.growth.Reaches(max(p.freeBytes(), 1))
	return seconds
}

// reactionSeconds is how near a full disk may come before waiting is too late.
func (r *relief) reactionSeconds() float64 { return 2 * r.returnSeconds }

func (r *relief) horizonSeconds() float64 {
	return max(r.lookAheadSeconds, r.reactionSeconds())
}

// isPressed is true when Kafka's own growth takes the filesystem into its reserve, or deeper into it.
func (r *relief) isPressed() bool {
	p := r.project()
	seconds, _ := p.growth.Reaches(max(p.spareBytes(), p.pendingBytes, 1))
	return seconds < units.Forever
}

// isAboutToFill holds the harmful steps back until the reserve is reached, or waiting would be too late.
func (r *relief) isAboutToFill() bool {
	p := r.projectOngoing()
	seconds := p.secondsToFull()
	return seconds <= r.reactionSeconds() || (seconds < units.Forever && p.isInReserve())
}

// project errs towards a fuller disk: the inflow stays up, and holds are renewed whatever their room.
func (r *relief) project() *projection { return r.projectAt(steadyRate, true) }

// projectOngoing is for the steps that cost data. Outside the reserve it leaves
// out a burst that is over, and trusts the holds to stop at the end of their room.
func (r *relief) projectOngoing() *projection {
	if p := r.projectAt(ongoingRate, false); !p.isInReserve() {
		return p
	}
	return r.project()
}

func (r *relief) projectAt(inflow rateOf, pastRoom bool) *projection {
	p := &projection{disk: r.disk, pendingBytes: float64(r.disk.PendingBytes), growth: forecast.Growth{HorizonSeconds: r.horizonSeconds()}}
	for _, t := range r.disk.tenants {
		gone := r.freed(t)
		p.pendingBytes += float64(gone.bytes)
		limits := t.limitsWith(r.heldLimitsOf(t.topic).AtLeast(r.renewedLimitsOf(t.topic, pastRoom)))
		t.addTo(&p.growth, r.withReclaim(t, limits), gone, inflow(t.flow))
	}
	return p
}

// freed is what goes of a tenant after the steps taken.
func (r *relief) freed(t tenant) freed {
	return t.freedUnder(r.heldLimitsOf(t.topic), r.gone[t.replica])
}

func (r *relief) heldLimitsOf(t *topic) retention.Limits {
	if t == nil || r.shed[t] {
		return noHold
	}
	if lowered, ok := r.lowered[t]; ok {
		return lowered
	}
	return t.HeldLimits()
}

// renewedLimitsOf returns what renewals make of a hold within the horizon.
func (r *relief) renewedLimitsOf(t *topic, pastRoom bool) retention.Limits {
	if t == nil || r.shed[t] || !t.IsRaised() || !t.IsWanted() || t.Frozen != nil {
		return noHold
	}
	limits := t.NeededLimits(r.horizonSeconds())
	if pastRoom {
		return limits
	}
	return limits.AtMost(t.Room.Most)
}

// withReclaim lowers the limits under which a replica grows to what later reclaims leave of it.
func (r *relief) withReclaim(t tenant, limits retention.DiskLimits) retention.DiskLimits {
	if !r.reclaimGoesOn || t.topic == nil || t.broker != nil || !t.topic.mayReclaim() || !t.topic.CanWrite() {
		return limits
	}
	all := t.topic.Readers.ReadersOf(t.replica)
	stopsReclaim := func(reader *readers.Reader) bool { return !t.topic.Readers.KeepsUp(reader) || reader.CanUndoSkip() }
	if len(all) == 0 || slices.ContainsFunc(all, stopsReclaim) {
		return limits
	}
	kept := max(t.topic.TopicRule.Reclaim.MinAge, model.FreshIntervals*r.scene.Rules.Interval)
	return limits.AtMost(retention.DiskLimits{Ms: kept.Milliseconds(), Bytes: -1})
}
