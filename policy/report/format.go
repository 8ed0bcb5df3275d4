package report

import (
	"math"

	"github.com/retaind/retaind/policy/units"
)

// FormatTimeTo words the time to an event.
func FormatTimeTo(seconds units.Quantity[float64]) string {
	value, ok := seconds.Get()
	switch {
	case seconds.IsNever():
		return "never"
	case !ok:
		return "unknown"
	case value <= 0:
		return "now"
	}
	return units.FormatSeconds(value)
}

// FormatSize words a number of bytes.
func FormatSize(bytes units.Quantity[int64]) string {
	if value, ok := bytes.Get(); ok {
		return units.FormatBytes(value)
	}
	return "unknown"
}

// FormatInflow words a rate of bytes.
func FormatInflow(bytesPerSecond units.Quantity[float64]) string {
	if value, ok := bytesPerSecond.Get(); ok {
		return units.FormatBytes(int64(math.Round(value))) + "/s"
	}
	return "unknown"
}

// FormatTimeLeft words a time to an event, which is only a lower bound unless it is exact.
func FormatTimeLeft(seconds units.Quantity[float64], isExact bool) string {
	switch value, isFinite := seconds.Get(); {
	case isExact || !isFinite:
		return FormatTimeTo(seconds)
	case value <= 0:
		return "any time"
	}
	return "at least " + FormatTimeTo(seconds)
}

// FormatUnread words a number of bytes, which is only an upper bound unless it is exact.
func FormatUnread(bytes units.Quantity[int64], isExact bool) string {
	if isExact || bytes.Or(0) == 0 {
		return FormatSize(bytes)
	}
	return "at most " + FormatSize(bytes)
}
