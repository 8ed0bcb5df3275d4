package forecast

import "github.com/retaind/retaind/policy/retention"

// With no segments to go by, every record counts as the last of its segment. No time is then later than the truth.

// boundedFate is that of the record at an offset.
func (f *Forecast) boundedFate(offset int64) Fate {
	shield, timestampMs, isDated := f.Bounds.Shield(offset)
	switch {
	case f.Limits.Ms >= 0 && !isDated:
		return Fate{Rule: retention.RuleTime}
	case f.IsHopeful:
		return Sooner(f.BySize(0, f.Bounds.LeastBytesFrom(offset)), f.ByTime(timestampMs))
	case f.Limits.Ms < 0:
		return f.soonestBySize(f.Bounds.MostBytesFrom(offset))
	}
	// It may be back-dated, and go as soon as its shield does, by either rule.
	return Sooner(f.soonestBySize(f.Bounds.MostBytesFrom(shield)), f.ByTime(timestampMs))
}

// soonestBySize is never late at a steady inflow: the measurement may have just missed one write, and the next may come at once.
func (f *Forecast) soonestBySize(followingBytes int64) Fate {
	fate := f.BySize(0, followingBytes)
	missedShare := f.BurstSeconds / max(f.WatchedSeconds, f.BurstSeconds)
	fate.Seconds = max(0, fate.Seconds/(1+missedShare)-f.BurstSeconds)
	return fate
}

// boundedSpans runs from each offset of which something is known to the next.
func (f *Forecast) boundedSpans(from int64, yield func(int64, Fate) bool) {
	marks, samples := f.Bounds.Marks, f.Bounds.Samples
	for from < f.Log.EndOffset {
		for len(marks) > 0 && marks[0].Offset <= from {
			marks = marks[1:]
		}
		for samples[0].EndOffset <= from {
			samples = samples[1:]
		}
		to := samples[0].EndOffset
		if len(marks) > 0 {
			to = min(to, marks[0].Offset)
		}
		if !yield(to, f.boundedFate(from)) {
			return
		}
		from = to
	}
}

// KeptFrom is the first offset that the limits are sure to leave at the broker's next check.
func (f Forecast) KeptFrom() int64 {
	from := f.Log.StartOffset
	f.spans(from, func(to int64, fate Fate) bool {
		if fate.Seconds > 0 {
			return false
		}
		from = max(from, to)
		return true
	})
	return from
}
