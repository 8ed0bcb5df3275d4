package policy

// tenant is one replica's use of a disk, on this broker or on one that no agent watches.
type tenant struct {
	// topic is nil if the replica's settings are not known.
	topic *topicView
	// replica has the segments. On another broker this one's copy stands in for them, if there is one.
	replica *replicaView
	// broker is nil on this broker.
	broker        *RemoteBroker
	sizeBytes     int64
	flow          flow
	unlinkSeconds float64
	// reachSeconds is the most that the log can span. It serves where there are no segments.
	reachSeconds float64
}

// rateOf picks what a projection assumes of an inflow.
type rateOf func(flow) rate

func steadyRate(f flow) rate  { return f.steady }
func usualRate(f flow) rate   { return f.usual }
func ongoingRate(f flow) rate { return f.ongoing }

func (e *evaluation) localTenant(replica *replicaView) tenant {
	t := tenant{replica: replica, sizeBytes: replica.log.sizeBytes(), flow: replica.flow}
	if replica.settings != nil {
		t.topic, t.unlinkSeconds = replica.topic, e.unlinkSeconds(*replica.settings)
	}
	return t
}

// limitsWith returns what frees the tenant's disk under a hold. The zero Retention is no hold.
func (t tenant) limitsWith(hold Retention) Retention {
	if t.topic == nil {
		return unlimited
	}
	baseline := t.topic.hold.baseline
	for _, key := range heldKeys {
		if limit := baseline.limit(key); t.broker != nil && !limit.Override {
			*limit = *t.broker.Inherited.limit(key)
		}
	}
	return baseline.DiskRetention().atLeast(hold)
}

// freed is what goes at the broker's next check: the leading segments, where they are known, and their bytes.
type freed struct {
	segments int
	bytes    int64
}

// freedBy takes limits, and a number of leading segments that go in any case.
func (t tenant) freedBy(limits Retention, segments int) freed {
	switch replica := t.replica; {
	case t.topic == nil:
		return freed{}
	case replica == nil:
		return freed{bytes: t.estimateBytesOver(limits)}
	case replica.stuck && t.broker == nil:
		return freed{}
	case replica.settings.Tiered():
		segments = max(segments, len(replica.deletable()))
	default:
		segments = max(segments, len(replica.takenBy(limits)))
	}
	return freed{segments, min(sumBytes(t.replica.Segments[:segments]), t.sizeBytes)}
}

// estimateBytesOver takes the log to be spread evenly over its reach.
func (t tenant) estimateBytesOver(limits Retention) (bytes int64) {
	if limits.Bytes >= 0 {
		bytes = t.sizeBytes - limits.Bytes - t.topic.Settings.SegmentBytes
	}
	if keptShare := float64(limits.Ms) / 1000 / t.reachSeconds; limits.Ms >= 0 && keptShare < 1 {
		bytes = max(bytes, int64(float64(t.sizeBytes)*(1-keptShare)))
	}
	return max(bytes, 0)
}

// addTo adds the tenant's future to a curve, less what is gone, which the caller has accounted for.
func (t tenant) addTo(growth *growthCurve, limits Retention, gone freed, inflow rate) {
	switch {
	case t.topic == nil:
		growth.grow(inflow.Bytes, forever)
	case t.replica != nil:
		growth.addReplica(t.replica, limits, gone.segments, inflow, t.unlinkSeconds)
		// A new copy on another broker has yet to catch up, which it does as fast as it can.
		growth.grow(float64(t.replica.log.sizeBytes()-t.sizeBytes)/max(t.unlinkSeconds, 1), max(t.unlinkSeconds, 1))
	case inflow.Bytes > 0:
		growth.grow(inflow.Bytes, t.estimateGrowthBytes(limits, t.sizeBytes-gone.bytes, inflow.Bytes)/inflow.Bytes)
	}
}

// estimateGrowthBytes goes up to the peak of the sawtooth: the limit, a segment and the wait for the unlink.
func (t tenant) estimateGrowthBytes(limits Retention, sizeBytes int64, bytesPerSecond float64) float64 {
	settings, bytes := t.topic.Settings, forever
	if limits.Bytes >= 0 {
		bytes = float64(limits.Bytes - sizeBytes)
	}
	if limits.Ms >= 0 {
		replacedBytes := min(float64(sizeBytes), bytesPerSecond*t.reachSeconds)
		bytes = min(bytes, bytesPerSecond*float64(limits.Ms)/1000-replacedBytes)
	}
	segmentBytes := min(float64(settings.SegmentBytes), bytesPerSecond*float64(settings.SegmentMs)/1000)
	return max(0, bytes+segmentBytes+bytesPerSecond*t.unlinkSeconds)
}

// peakGrowthBytes is the most that tenants add to their disk within a year under a hold, each at its own peak.
func peakGrowthBytes(tenants []tenant, hold Retention, inflow rateOf) (total float64) {
	var growth growthCurve
	for _, t := range tenants {
		growth = growthCurve{horizonSeconds: diskHorizonSeconds, turns: growth.turns[:0]}
		t.addTo(&growth, t.limitsWith(hold), freed{}, inflow(t.flow))
		_, peakBytes := growth.reaches(forever)
		total += peakBytes
	}
	return total
}

// sawtoothBytes is how far below their peaks tenants may stay: a segment each, and the wait for the unlink.
func sawtoothBytes(tenants []tenant) (total float64) {
	for _, t := range tenants {
		if t.topic != nil {
			settings, bytesPerSecond := t.topic.Settings, t.flow.usual.Bytes
			total += min(float64(settings.SegmentBytes), bytesPerSecond*float64(settings.SegmentMs)/1000) + bytesPerSecond*t.unlinkSeconds
		}
	}
	return total
}

// followerBytes is how much less tenants grow if they follow the log start of a leader that inherits less.
func followerBytes(tenants []tenant) (total float64) {
	peakBytes := func(t tenant, limits Retention) float64 {
		growth := growthCurve{horizonSeconds: diskHorizonSeconds}
		t.addTo(&growth, limits, freed{}, t.flow.usual)
		_, bytes := growth.reaches(forever)
		return bytes
	}
	for _, t := range tenants {
		if t.topic == nil {
			continue
		}
		own := t.limitsWith(Retention{})
		if least := own.atMost(t.topic.leastInherited(t.topic.hold.baseline).DiskRetention()); least != own {
			total += peakBytes(t, own) - peakBytes(t, least)
		}
	}
	return total
}
