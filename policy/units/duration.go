package units

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	year = 365 * day
)

type timeUnit struct {
	length time.Duration
	// names starts with the one that is written.
	names []string
}

// timeUnits are longest first. Weeks are read but not written: Kafka's users think in days.
var timeUnits = []timeUnit{
	{week, []string{"w", "week", "weeks"}},
	{day, []string{"d", "day", "days"}},
	{time.Hour, []string{"h", "hr", "hrs", "hour", "hours"}},
	{time.Minute, []string{"m", "min", "mins", "minute", "minutes"}},
	{time.Second, []string{"s", "sec", "secs", "second", "seconds"}},
	{time.Millisecond, []string{"ms"}},
	{time.Microsecond, []string{"us", "µs"}},
	{time.Nanosecond, []string{"ns"}},
}

var durationTerm = regexp.MustCompile(`^(\d+(?:\.\d+)?|\.\d+) *(\pL*) *`)

// ParseDuration reads a duration such as "500ms", "7d", "1d12h", "1.5h" or
// "2w". A day is 24 hours. A bare number is refused, since Kafka's own
// settings count in milliseconds, minutes and hours.
func ParseDuration(text string) (time.Duration, error) {
	rest := normalize(text)
	if err := checkNumerals(rest); err != nil {
		return 0, fmt.Errorf("duration %q %w", text, err)
	}
	total, previous := new(big.Int), time.Duration(math.MaxInt64)
	for rest != "" {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil || (term[2] == "" && term[0] != rest) {
			return 0, fmt.Errorf("%q is not a duration: write a number and a unit, such as 30s, 90m or 1d12h", text)
		}
		if term[2] == "" {
			return 0, fmt.Errorf("duration %q has no unit: add ms, s, m, h, d or w%s", text, asMilliseconds(normalize(text)))
		}
		length, err := unitLength(term[1], term[2])
		if err != nil {
			return 0, fmt.Errorf("duration %q %w", text, err)
		}
		if length >= previous {
			return 0, fmt.Errorf("duration %q repeats a unit or has them out of order: write the longest first, as in 1d12h", text)
		}
		total.Add(total, scale(term[1], int64(length)))
		rest, previous = rest[len(term[0]):], length
	}
	if !total.IsInt64() {
		return 0, fmt.Errorf("duration %q is too long: the most is 106751d", text)
	}
	return time.Duration(total.Int64()), nil
}

// asMilliseconds helps with a number that looks copied from one of Kafka's .ms settings.
func asMilliseconds(number string) string {
	duration, err := time.ParseDuration(number + "ms")
	if _, notBare := strconv.ParseInt(number, 10, 64); err != nil || notBare != nil || !strings.HasSuffix(number, "000") {
		return ""
	}
	return "; if it is in milliseconds, write " + ExactDuration(duration)
}

func unitLength(number, name string) (time.Duration, error) {
	if name == "M" {
		return 0, fmt.Errorf("could be minutes or months: write %sm for minutes, or use days", number)
	}
	for _, unit := range timeUnits {
		if slices.Contains(unit.names, strings.ToLower(name)) {
			return unit.length, nil
		}
	}
	return 0, fmt.Errorf("has the unknown unit %q: use ms, s, m, h, d or w", name)
}

// FormatDuration rounds a duration for people, to two units at most: "7d", "1d12h", "3m20s", "500ms".
func FormatDuration(duration time.Duration) string { return FormatSeconds(duration.Seconds()) }

// FormatSeconds is [FormatDuration] for forecasts, which can exceed what a
// [time.Duration] holds. From ten years up it counts in years.
func FormatSeconds(seconds float64) string {
	switch {
	case math.IsNaN(seconds):
		return "unknown"
	case seconds < 0:
		return "-" + FormatSeconds(-seconds)
	case math.IsInf(seconds, 1):
		return "never"
	case seconds >= 1000*year.Seconds():
		return ">1000y"
	case seconds >= 10*year.Seconds():
		return fmt.Sprintf("%.0fy", seconds/year.Seconds())
	}
	duration := time.Duration(math.Round(seconds * float64(time.Second)))
	switch {
	case duration >= 100*day:
		return ExactDuration(duration.Round(day))
	case duration >= day:
		return ExactDuration(duration.Round(time.Hour))
	case duration >= time.Hour:
		return ExactDuration(duration.Round(time.Minute))
	case duration >= 10*time.Second:
		return ExactDuration(duration.Round(time.Second))
	case duration >= time.Second:
		return strconv.FormatFloat(math.Round(seconds*10)/10, 'f', -1, 64) + "s"
	default:
		return ExactDuration(duration.Round(time.Millisecond))
	}
}

// ExactDuration writes a duration that [ParseDuration] reads back unchanged,
// unless it is negative: "14d", "1h30m", "1s500ms".
func ExactDuration(duration time.Duration) string {
	if duration == 0 {
		return "0s"
	}
	text := make([]byte, 0, 32)
	if duration < 0 {
		text = append(text, '-')
	}
	for _, unit := range timeUnits[1:] {
		if count := int64(duration / unit.length); count != 0 {
			text = append(strconv.AppendUint(text, uint64(max(count, -count)), 10), unit.names[0]...)
			duration %= unit.length
		}
	}
	return string(text)
}
