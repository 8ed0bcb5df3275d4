package units

import (
	"bytes"
	"encoding/json"
	"math"
)

// Quantity is a number that is known, never comes, or is unknown. The zero
// value is unknown, so that missing evidence cannot pass for 0.
//
// In JSON both never and unknown are null, and null reads back as unknown.
type Quantity[T int64 | float64] struct {
	// code is one word, as a report has nine quantities for each reader: unknown, never, or else the value's bits with flipped.
	code uint64
}

const (
	unknown uint64 = iota
	never
	// flipped gives those two codes to values that no quantity has: NaNs that arithmetic never makes, and the two least integers.
	flippedInFloats, flippedInIntegers uint64 = 0x7ff0_0000_0000_0002, 1 << 63
)

func isFloat[T int64 | float64]() bool { return T(1)/2 != 0 }

// Known returns the quantity that is value.
func Known[T int64 | float64](value T) Quantity[T] {
	if isFloat[T]() {
		return Quantity[T]{math.Float64bits(float64(value)) ^ flippedInFloats}
	}
	return Quantity[T]{uint64(max(int64(value), math.MinInt64+2)) ^ flippedInIntegers}
}

// Never returns the time to an event that does not come.
func Never() Quantity[float64] { return Quantity[float64]{never} }

// Get returns the value and whether it is known.
func (q Quantity[T]) Get() (T, bool) { return q.Or(0), q.code > never }

// Or returns the value if it is known, and else fallback.
func (q Quantity[T]) Or(fallback T) T {
	switch {
	case q.code <= never:
		return fallback
	case isFloat[T]():
		return T(math.Float64frombits(q.code ^ flippedInFloats))
	}
	return T(int64(q.code ^ flippedInIntegers))
}

// IsNever reports whether the event is known not to come.
func (q Quantity[T]) IsNever() bool { return q.code == never }

// IsUnknown reports whether the evidence is missing.
func (q Quantity[T]) IsUnknown() bool { return q.code == unknown }

// MarshalJSON writes the value, or null.
func (q Quantity[T]) MarshalJSON() ([]byte, error) {
	value, isKnown := q.Get()
	if !isKnown {
		return []byte("null"), nil
	}
	return json.Marshal(value)
}

// UnmarshalJSON reads a number, or null as unknown.
func (q *Quantity[T]) UnmarshalJSON(data []byte) error {
	*q = Quantity[T]{}
	if bytes.Equal(data, []byte("null")) {
		return nil
	}
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	*q = Known(value)
	return nil
}

// Sum adds two quantities; the sum is known only if both are.
func Sum[T int64 | float64](a, b Quantity[T]) Quantity[T] {
	if a.code <= never || b.code <= never {
		return Quantity[T]{}
	}
	return Known(a.Or(0) + b.Or(0))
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
