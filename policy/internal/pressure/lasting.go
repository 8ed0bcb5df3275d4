package pressure

import (
	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/units"
)

// Watch follows a disk that is forecast to fill, to tell a burst from growth that lasts.
type Watch struct {
	// filling runs while it is about to fill.
	filling forecast.Since
	// mostFreeBytes were free at markedMs, and never more since.
	mostFreeBytes float64
	markedMs      int64
}

// hasGrowthLasted waits half of the time that is left, no longer than space
// takes to return, and never past the last look at which that is still in time.
func (r *relief) hasGrowthLasted(seconds float64) bool {
	fullSeconds := r.projectOngoing().secondsToFull()
	spareSeconds := fullSeconds - (r.returnSeconds - r.scene.FreshSeconds())
	isLastChance := spareSeconds > 0 && spareSeconds <= r.scene.CycleSeconds(1)
	return seconds > 0 && (isLastChance || seconds >= min(fullSeconds/2, r.returnSeconds))
}

func (r *relief) fillsAtCurrentRate() bool {
	return r.projectAt(currentRate, true).secondsToFull() < units.Forever
}

func (r *relief) isBursty() bool {
	var current, steady float64
	for _, t := range r.disk.tenants {
		current, steady = current+t.flow.Current.Bytes, steady+t.flow.Steady.Bytes
	}
	return current < steady/2
}

// watchFreeSpace reports whether the free space has fallen at a pace that fills the disk, as it does under bursts that keep coming.
func (r *relief) watchFreeSpace(watch Watch) (next Watch, hasFallen bool) {
	freeBytes, seconds := r.project().freeBytes(), r.scene.SecondsSince(watch.markedMs)
	if watch.markedMs == 0 || freeBytes >= watch.mostFreeBytes || seconds > r.horizonSeconds() {
		watch.mostFreeBytes, watch.markedMs = freeBytes, r.scene.NowMs
		return watch, false
	}
	return watch, (watch.mostFreeBytes-freeBytes)*r.horizonSeconds() >= freeBytes*seconds
}
