package forecast

import (
	"cmp"

	"github.com/retaind/retaind/policy/units"
)

// Since is a timer: when a condition began to hold, in Unix milliseconds, or 0 while it does not.
type Since int64

// While returns the timer after one more look.
func (s Since) While(holds bool, nowMs int64) Since {
	if !holds {
		return 0
	}
	return min(cmp.Or(s, Since(nowMs)), Since(nowMs))
}

// Seconds is how long the condition has held.
func (s Since) Seconds(nowMs int64) float64 {
	if s == 0 {
		return 0
	}
	return units.SecondsBetween(int64(s), nowMs)
}

// Overdue follows a first segment that the broker should have deleted.
type Overdue struct {
	BaseOffset int64 `json:"base_offset"`
	SinceMs    int64 `json:"since_ms"`
}

// Observe starts afresh with each new first segment.
func (o Overdue) Observe(baseOffset, nowMs int64) Overdue {
	if o.SinceMs == 0 || o.BaseOffset != baseOffset {
		return Overdue{BaseOffset: baseOffset, SinceMs: nowMs}
	}
	return o
}
