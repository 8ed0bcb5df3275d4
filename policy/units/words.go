package units

import (
	"fmt"
	"strconv"
	"time"
)

// Plural reads like "1 broker" or "3 brokers".
func Plural[T int | int64](count T, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.FormatInt(int64(count), 10) + " " + noun
}

// Moment is in UTC, as an incident's timeline is.
func Moment(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05Z") }

// Between is the time from one moment to a later one, in whole seconds.
func Between(from, to time.Time) string {
	return FormatDuration(max(0, to.Sub(from)).Round(time.Second))
}

// Offsets words a half-open range with its last offset, as people read ranges.
func Offsets(from, toExclusive int64) string {
	if toExclusive <= from {
		return fmt.Sprintf("%d (empty)", from)
	}
	return fmt.Sprintf("%d-%d", from, toExclusive-1)
}

// CountedOffsets reads like "5 offsets (10-14)".
func CountedOffsets(from, toExclusive int64) string {
	return Plural(toExclusive-from, "offset") + " (" + Offsets(from, toExclusive) + ")"
}
