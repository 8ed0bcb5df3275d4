package pressure

import (
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// tenant is one replica's use of a disk, on this broker or on one that no agent watches.
type tenant struct {
	// topic is nil if the replica's settings are not known.
	topic *topic
	// replica has the segments. On another broker this one's copy stands in for them, if there is one.
	replica *scene.Replica
	// broker is nil on this broker.
	broker        *model.RemoteBroker
	sizeBytes     int64
	flow          forecast.Flow
	unlinkSeconds float64
	// reachSeconds is the most that the log can span. It serves where there are no segments.
	reachSeconds float64
	// meanBytesPerSecond is the size over the span of the log, which one look shows.
	meanBytesPerSecond float64
	// isUnattended assumes that every agent has died, so that delete_by takes nothing.
	isUnattended bool
}

// noHold as a hold's limits leaves the baseline.
var noHold retention.Limits

// rateOf picks what a projection assumes of an inflow.
type rateOf func(forecast.Flow) forecast.Rate

func steadyRate(f forecast.Flow) forecast.Rate  { return f.Steady }
func usualRate(f forecast.Flow) forecast.Rate   { return f.Usual }
func ongoingRate(f forecast.Flow) forecast.Rate { return f.Ongoing }
func currentRate(f forecast.Flow) forecast.Rate { return f.Current }

func (st *site) localTenant(replica *scene.Replica) tenant {
	t := tenant{replica: replica, sizeBytes: replica.Log.SizeBytes(), flow: replica.Flow}
	if replica.HasSettings() {
		t.topic, t.unlinkSeconds = &st.topics[replica.Owner.Index], replica.Owner.UnlinkSeconds()
		t.meanBytesPerSecond = replica.MeanBytesPerSecond()
	}
	if t.isSized() {
		mean := replica.LoneSegmentBytesPerSecond()
		t.flow.Usual.Bytes, t.flow.Steady.Bytes = max(t.flow.Usual.Bytes, mean), max(t.flow.Steady.Bytes, mean)
	}
	return t
}

func (st *site) remoteTenant(remote scene.RemoteReplica) tenant {
	owner := &st.topics[remote.Owner.Index]
	t := tenant{topic: owner, replica: remote.Twin, broker: remote.Broker, sizeBytes: remote.SizeBytes, flow: remote.Flow}
	t.unlinkSeconds = remote.Broker.CheckInterval.Seconds() + owner.Settings.DeleteDelaySeconds()
	// The oldest record is no older than the time limit, and than a hold has kept more.
	t.reachSeconds = secondsOf(t.limitsWith(noHold).Ms)
	if slices.Contains(owner.Raised, retention.KeyMs) && owner.ReachesDisk(retention.KeyMs) {
		t.reachSeconds = min(t.reachSeconds+owner.HeldSeconds(), secondsOf(owner.Settings.RetentionMs.Value))
	}
	switch bounded := remote.Bounded; {
	case remote.Twin != nil:
		t.meanBytesPerSecond = remote.Twin.MeanBytesPerSecond()
	case bounded != nil && !bounded.OldestMs().IsUnknown():
		t.reachSeconds = min(t.reachSeconds, max(bounded.SpanSeconds(), st.FreshSeconds()))
		t.meanBytesPerSecond = float64(t.sizeBytes) / t.reachSeconds
	}
	return t
}

func secondsOf(limitMs int64) float64 { return float64(retention.AmountOf(limitMs)) / 1000 }

// limitsWith returns what frees the tenant's disk under a hold.
func (t tenant) limitsWith(held retention.Limits) retention.DiskLimits {
	if t.topic == nil {
		return retention.DiskLimits(retention.Unlimited)
	}
	baseline := t.topic.Baseline
	for _, key := range retention.WrittenKeys {
		if limit := baseline.Limit(key); t.broker != nil && !limit.Override {
			*limit = *t.broker.Inherited.Limit(key)
		}
	}
	return t.topic.OnDisk(baseline, held)
}

// freed is what goes at the broker's next check: the leading segments, where they are known, and their bytes.
type freed struct {
	segments int
	bytes    int64
}

// freedUnder takes a hold's limits, and a number of leading segments that go in any case.
func (t tenant) freedUnder(held retention.Limits, segments int) freed {
	switch replica := t.replica; {
	case t.topic == nil:
		return freed{}
	case replica == nil:
		return freed{bytes: t.estimateBytesOver(t.limitsWith(held))}
	case replica.IsStuck && t.broker == nil:
		return freed{}
	case t.topic.Settings.IsVendorTiered() || !t.topic.TakesRoom():
		segments = max(segments, len(replica.Deletable()))
	default:
		segments = max(segments, len(replica.TakenBy(t.limitsWith(held))))
	}
	return freed{segments, min(retention.SumBytes(t.replica.Segments[:segments]), t.sizeBytes)}
}

// estimateBytesOver takes the log to be spread evenly over its reach.
func (t tenant) estimateBytesOver(limits retention.DiskLimits) (bytes int64) {
	if limits.Bytes >= 0 {
		bytes = t.sizeBytes - limits.Bytes - t.topic.Settings.SegmentBytes
	}
	if keptShare := float64(limits.Ms) / 1000 / t.reachSeconds; limits.Ms >= 0 && keptShare < 1 {
		bytes = max(bytes, int64(float64(t.sizeBytes)*(1-keptShare)))
	}
	return max(bytes, 0)
}

// addTo adds the tenant's future to a curve, less what is gone, which the caller has accounted for.
func (t tenant) addTo(growth *forecast.Growth, limits retention.DiskLimits, gone freed, inflow forecast.Rate) {
	switch {
	case t.topic == nil:
		growth.Grow(inflow.Bytes, units.Forever)
	case t.replica != nil:
		t.addSegments(growth, limits, gone.segments, inflow)
		// A new copy on another broker has yet to catch up, which it does as fast as it can.
		copySeconds := max(t.unlinkSeconds, 1)
		growth.Grow(float64(t.replica.Log.SizeBytes()-t.sizeBytes)/copySeconds, copySeconds)
	case inflow.Bytes > 0 && t.topic.Internal && !t.topic.Settings.Delete:
		growth.Grow(inflow.Bytes, 2*t.sawtoothBytes(inflow.Bytes)/inflow.Bytes)
	case inflow.Bytes > 0:
		growth.Grow(inflow.Bytes, t.estimateGrowthBytes(limits, t.sizeBytes-gone.bytes, inflow.Bytes)/inflow.Bytes)
	}
}

// addSegments counts deletions late, since for a disk the wait for the check and the unlink is a cost.
func (t tenant) addSegments(growth *forecast.Growth, limits retention.DiskLimits, goneSegments int, inflow forecast.Rate) {
	replica, settings := t.replica, &t.topic.Settings
	if replica.IsStuck {
		growth.Grow(inflow.Bytes, units.Forever)
		return
	}
	future := replica.Forecast(limits.OverFiles(), inflow, replica.Flow.Continuous)
	lastSeconds := 0.0
	deleteBySeconds := t.deleteBySeconds()
	for index, fate := range future.Fates {
		fate.Seconds = min(fate.Seconds, max(0, t.filledSeconds(index, future.RollSeconds)+deleteBySeconds))
		lastSeconds = fate.Seconds
		if fate.Seconds >= growth.HorizonSeconds {
			break
		}
		if index >= goneSegments {
			growth.Free(fate.Seconds+t.unlinkSeconds, replica.Segments[index].SizeBytes)
		}
	}
	netBytesPerSecond := replica.GrowthBytesPerSecond.Or(0)
	if replica.BacklogBytes > 0 && netBytesPerSecond > 0 {
		growth.Grow(netBytesPerSecond, replica.BacklogBytes/netBytesPerSecond)
	}
	switch {
	case t.topic.Internal && !settings.Delete:
		// Its keys repeat, so little is left of a segment once it has closed.
		growth.Grow(inflow.Bytes, 2*future.PeriodSeconds)
	case settings.Compact && !settings.Delete:
		growth.Grow(netBytesPerSecond, units.Forever)
	default:
		// New data piles up to the peak of its sawtooth: the limit, a segment and the delay.
		growth.Grow(inflow.Bytes, max(min(future.Keeps().Seconds, deleteBySeconds)+future.PeriodSeconds, lastSeconds)+t.unlinkSeconds)
	}
}

// estimateGrowthBytes goes up to the peak of the sawtooth.
func (t tenant) estimateGrowthBytes(limits retention.DiskLimits, sizeBytes int64, bytesPerSecond float64) float64 {
	bytes := units.Forever
	if limits.Bytes >= 0 {
		bytes = float64(limits.Bytes - sizeBytes)
	}
	keptSeconds := t.deleteBySeconds()
	if limits.Ms >= 0 {
		keptSeconds = min(keptSeconds, secondsOf(limits.Ms))
	}
	replacedBytes := min(float64(sizeBytes), bytesPerSecond*t.reachSeconds)
	bytes = min(bytes, bytesPerSecond*keptSeconds-replacedBytes)
	return max(0, bytes+t.sawtoothBytes(bytesPerSecond))
}

// sawtoothBytes is how far a replica overshoots its limits: by a segment, and the inflow until the unlink.
func (t tenant) sawtoothBytes(bytesPerSecond float64) float64 {
	settings := &t.topic.Settings
	return min(float64(settings.SegmentBytes), bytesPerSecond*float64(settings.SegmentMs)/1000) + bytesPerSecond*t.unlinkSeconds
}

// peakGrowthBytes is the most that tenants add to their disk within a year under a hold, each at its own peak.
func (d *Disk) peakGrowthBytes(tenants []tenant, held retention.Limits, inflow rateOf) (total float64) {
	for _, t := range tenants {
		total += d.peakUnder(t, t.limitsWith(held), inflow)
	}
	return total
}

func (d *Disk) peakUnder(t tenant, limits retention.DiskLimits, inflow rateOf) float64 {
	d.growth.Reset()
	t.isUnattended = true
	t.addTo(&d.growth, limits, freed{}, inflow(t.flow))
	_, peakBytes := d.growth.Reaches(units.Forever)
	return peakBytes
}

// overestimateBytes is how far below their baselines' peaks the tenants may stay:
// by their sawtooth, and by following the log start of a leader that inherits less.
func (d *Disk) overestimateBytes() (total float64) {
	for _, t := range d.tenants {
		if t.topic == nil {
			continue
		}
		total += t.sawtoothBytes(t.flow.Usual.Bytes)
		own := t.limitsWith(noHold)
		if least := own.AtMost(t.topic.LeastInherited(t.topic.Baseline).DiskRetention()); least != own {
			total += d.peakUnder(t, own, usualRate) - d.peakUnder(t, least, usualRate)
		}
	}
	return total
}

// asBidding has the inflow that a hold's room rests on. What is not measured yet must not pass for idle.
func (t tenant) asBidding() tenant {
	if t.topic != nil && t.topic.Settings.Delete && (!t.flow.Measured || (t.isSized() && t.replica == nil && t.flow.Usual.Bytes == 0)) {
		t.flow.Usual.Bytes, t.flow.Steady.Bytes = t.meanBytesPerSecond, max(t.flow.Steady.Bytes, t.meanBytesPerSecond)
	}
	return t
}
