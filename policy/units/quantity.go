package units

import (
	"bytes"
	"encoding/json"
	"math"
)

type certainty uint8

const (
	unknown certainty = iota
	known
	never
)

// Quantity is a number that is known, never comes, or is unknown. The zero
// value is unknown, so that missing evidence cannot pass for 0.
//
// In JSON both never and unknown are null, and null reads back as unknown.
type Quantity[T int64 | float64] struct {
	value     T
	certainty certainty
}

// Known returns the quantity that is value.
func Known[T int64 | float64](value T) Quantity[T] {
	return Quantity[T]{value: value, certainty: known}
}

// Never returns the time to an event that does not come.
func Never() Quantity[float64] { return Quantity[float64]{certainty: never} }

// Get returns the value and whether it is known.
func (q Quantity[T]) Get() (T, bool) { return q.value, q.certainty == known }

// Or returns the value if it is known, and else fallback.
func (q Quantity[T]) Or(fallback T) T {
	if q.certainty == known {
		return q.value
	}
	return fallback
}

// IsNever reports whether the event is known not to come.
func (q Quantity[T]) IsNever() bool { return q.certainty == never }

// IsUnknown reports whether the evidence is missing.
func (q Quantity[T]) IsUnknown() bool { return q.certainty == unknown }

// MarshalJSON writes the value, or null.
func (q Quantity[T]) MarshalJSON() ([]byte, error) {
	if q.certainty != known {
		return []byte("null"), nil
	}
	return json.Marshal(q.value)
}

// UnmarshalJSON reads a number, or null as unknown.
func (q *Quantity[T]) UnmarshalJSON(data []byte) error {
	*q = Quantity[T]{}
	if bytes.Equal(data, []byte("null")) {
		return nil
	}
	if err := json.Unmarshal(data, &q.value); err != nil {
		return err
	}
	q.certainty = known
	return nil
}

// Sum adds two quantities; the sum is known only if both are.
func Sum[T int64 | float64](a, b Quantity[T]) Quantity[T] {
	if a.certainty != known || b.certainty != known {
		return Quantity[T]{}
	}
	return Known(a.value + b.value)
}

// HorizonSeconds is a hundred years. What lies beyond it never comes.
const HorizonSeconds = 100 * 365 * 24 * 3600

// Forever is the time to an event that does not come.
var Forever = math.Inf(1)

// TimeUntil rounds to milliseconds, and is never beyond the horizon.
func TimeUntil(seconds float64) Quantity[float64] {
	if seconds > HorizonSeconds {
		return Never()
	}
	return Known(math.Round(max(seconds, 0)*1000) / 1000)
}

// SecondsBetween subtracts as floats, because timestamps in records can be anything.
func SecondsBetween(fromMs, toMs int64) float64 { return (float64(toMs) - float64(fromMs)) / 1000 }
