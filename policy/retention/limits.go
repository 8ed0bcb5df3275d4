package retention

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// Limit is the value of a numeric topic setting and where it comes from.
type Limit struct {
	// Value is negative for no limit.
	Value int64 `json:"value"`
	// Override is true when the topic itself sets the value.
	Override bool `json:"override"`
	// Origin finishes the phrase "retention.ms=7d, ...", as in "inherited from log.retention.hours".
	Origin string `json:"origin"`
}

// The origins of the limits that retaind sets.
const (
	OriginHold         = "raised by a hold"
	OriginCeiling      = "the hold's ceiling"
	OriginNeed         = "what the hold's readers need"
	OriginRisenDefault = "what the topic would inherit"
	OriginUnseenRaise  = "what the hold was to be"
	OriginDeclared     = "declared by a rule"
	OriginFixed        = "what the disk kept before the hold"
	OriginCopyDisabled = "as remote.log.copy.disable demands"
)

// OriginDisk is that of a limit that a disk's room sets.
func OriginDisk(disk string) string { return "as much as " + disk + " can take" }

var (
	// Keys are those of the two [Limits].
	Keys = []string{KeyMs, KeyBytes}
	// Unlimited keeps everything.
	Unlimited = Limits{Ms: -1, Bytes: -1}
)

// AmountOf turns a limit into a number that can be compared, in which unlimited is the greatest.
func AmountOf(limit int64) int64 {
	if limit < 0 {
		return math.MaxInt64
	}
	return limit
}

// LimitOf undoes [AmountOf].
func LimitOf(amount int64) int64 {
	if amount == math.MaxInt64 {
		return -1
	}
	return amount
}

// Compare orders by how much is kept.
func Compare(a, b int64) int { return cmp.Compare(AmountOf(a), AmountOf(b)) }

// Of returns the limit with a key.
func (r *Limits) Of(key string) *int64 {
	if key == KeyBytes {
		return &r.Bytes
	}
	return &r.Ms
}

// AtLeast keeps the more of each limit.
func (r Limits) AtLeast(other Limits) Limits {
	for _, key := range Keys {
		if Compare(*other.Of(key), *r.Of(key)) > 0 {
			*r.Of(key) = *other.Of(key)
		}
	}
	return r
}

// AtMost keeps the less of each limit.
func (r Limits) AtMost(other Limits) Limits {
	for _, key := range Keys {
		if Compare(*other.Of(key), *r.Of(key)) < 0 {
			*r.Of(key) = *other.Of(key)
		}
	}
	return r
}

// StandsIn reports whether current is set as l is. An inherited value may have changed since.
func (l Limit) StandsIn(current Limit) bool {
	return l.Override == current.Override && (!l.Override || l.Value == current.Value)
}

// Round moves an amount by at most 2%, to one that reads well. Pass math.Floor or math.Ceil.
func Round(key string, amount int64, round func(float64) float64) int64 {
	const leastSteps = 50
	steps := []int64{24 * millisPerHour, millisPerHour, 60_000, 1000}
	if key == KeyBytes {
		steps = []int64{1 << 30, 1 << 20, 1 << 10}
	}
	for _, step := range steps {
		if amount/step >= leastSteps && amount < 1<<56 {
			return int64(round(float64(amount)/float64(step))) * step
		}
	}
	return amount
}

// Format is exact, so that two different values never read the same.
func Format(key string, value int64) string {
	switch {
	case Normal(key, value) == SameAsTotal:
		return "-2"
	case value < 0:
		return "unlimited"
	case strings.HasSuffix(key, ".bytes"):
		return units.ExactBytes(value)
	case value > math.MaxInt64/int64(time.Millisecond):
		return strconv.FormatInt(value, 10) + "ms"
	}
	return units.ExactDuration(time.Duration(value) * time.Millisecond)
}
