package retention

import "slices"

// On a topic with Kafka's own tiering these two free the disk, and retention.ms and retention.bytes count remote data too.
const (
	KeyLocalMs    = "local." + KeyMs
	KeyLocalBytes = "local." + KeyBytes
	// SameAsTotal is their default, under which they rise with a hold.
	SameAsTotal = -2
)

var (
	// LocalKeys are in the order of [Keys].
	LocalKeys = []string{KeyLocalMs, KeyLocalBytes}
	// WrittenKeys are the only settings that retaind ever changes.
	WrittenKeys = slices.Concat(Keys, LocalKeys)
)

// LocalKey returns the local limit that goes with one of [Keys].
func LocalKey(key string) string {
	if key == KeyBytes {
		return KeyLocalBytes
	}
	return KeyLocalMs
}

// IsLocalKey is true for one of [LocalKeys].
func IsLocalKey(key string) bool { return slices.Contains(LocalKeys, key) }

// Normal returns the one form of a value. Every negative one is unlimited, except [SameAsTotal] in a local limit.
func Normal(key string, value int64) int64 {
	if value == SameAsTotal && IsLocalKey(key) {
		return value
	}
	return max(value, -1)
}

// DiskLimits free a broker's disk, where [Limits] cost readers their data. The two differ only on a tiered topic.
type DiskLimits Limits

// OverFiles returns them as the limits of a pass over a replica's own segments.
func (d DiskLimits) OverFiles() Limits { return Limits(d) }

// AtMost keeps the less of each limit.
func (d DiskLimits) AtMost(other DiskLimits) DiskLimits {
	return DiskLimits(d.OverFiles().AtMost(other.OverFiles()))
}

// FollowsTotal is true if the local limit that goes with one of [Keys] has no value of its own.
func (s Settings) FollowsTotal(key string) bool { return s.Limit(LocalKey(key)).Value == SameAsTotal }

// IsBoundToLocal is true where Kafka refuses to change one of [Keys] without its local limit.
func (s Settings) IsBoundToLocal(key string) bool {
	return s.RemoteStorage && s.RemoteCopyDisabled && !s.FollowsTotal(key)
}

// LocalAboveTotal returns the one of [Keys] that is below its local limit, or "". Kafka refuses a write that leaves it so.
func (s Settings) LocalAboveTotal() string {
	for _, key := range Keys {
		if s.RemoteStorage && !s.FollowsTotal(key) && Compare(s.Limit(LocalKey(key)).Value, s.Limit(key).Value) > 0 {
			return key
		}
	}
	return ""
}
