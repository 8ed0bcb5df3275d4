package disk

import (
	"math/rand/v2"
	"time"
)

// leaseScans is the least number of scans for which an unchanged directory is not listed again.
const leaseScans = 40

// lease lets scans reuse what they know of a directory while its stamp stands
// still. It runs out even so, because a file can be touched, or its permissions
// mended, with no trace on its directory. The zero value has run out.
type lease struct {
	stamp     stamp
	scansLeft int
}

// newLease takes a stamp and a time from before the directory was read.
func newLease(dir stamp, now time.Time) lease {
	if !dir.settled(now) {
		return lease{}
	}
	// The spread keeps all leases from ending in the same scan.
	return lease{stamp: dir, scansLeft: leaseScans + rand.IntN(2*leaseScans)}
}

// use reports whether the lease covers one more scan.
func (l *lease) use(dir stamp) bool {
	if l.scansLeft == 0 || l.stamp != dir {
		return false
	}
	l.scansLeft--
	return true
}
