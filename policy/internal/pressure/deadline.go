package pressure

import "github.com/retaind/retaind/policy/units"

// deleteBySeconds is the longest that a record stays after its arrival, whatever its timestamp and the limits.
func (t tenant) deleteBySeconds() float64 {
	if t.isUnattended || !t.topic.Readers.Expiry.IsKept() {
		return units.Forever
	}
	return t.topic.Deadline.DeleteBy.Seconds()
}

// filledSeconds is when a segment is complete, which is negative for one that is closed.
func (t tenant) filledSeconds(index int, rollSeconds float64) float64 {
	if t.replica.Log.IsActive(index) {
		return rollSeconds
	}
	return -t.topic.Scene.SecondsSince(t.replica.Segments[index].ModifiedMs)
}
