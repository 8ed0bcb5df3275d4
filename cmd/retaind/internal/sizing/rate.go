package sizing

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/retaind/retaind/policy/units"
)

// bitUnit matches the ways in which network people write bits: 100Mb, 1Gbit, 100mbps.
var bitUnit = regexp.MustCompile(`([KMGT]i?b|(?i:bits?)|[Bb]ps)$`)

// ParseRate reads "20MiB/s", "500 GB/day" or "1GiB/5m" as bytes per second.
func ParseRate(text string) (float64, error) {
	size, period, hasPeriod := strings.Cut(text, "/")
	if bitUnit.MatchString(strings.TrimSpace(size)) {
		return 0, fmt.Errorf("rate %q could be in bits: write bytes, as in 12.5MB/s for 100 Mbit/s", text)
	}
	bytes, err := units.ParseBytes(size)
	if err != nil {
		return 0, err
	}
	if bytes > 0 && !strings.ContainsFunc(size, unicode.IsLetter) {
		return 0, fmt.Errorf("rate %q has no unit: add B/s, KiB/s, MiB/s or GiB/s", text)
	}
	if bytes > 0 && !hasPeriod {
		return 0, fmt.Errorf("rate %q could be per second or per day: write %[2]s/s or %[2]s/d", text, strings.TrimSpace(size))
	}
	per := time.Second
	if hasPeriod {
		if period = strings.TrimSpace(period); strings.IndexAny(period, "0123456789.") != 0 {
			period = "1" + period
		}
		if per, err = units.ParseDuration(period); err != nil || per == 0 {
			return 0, fmt.Errorf("rate %q needs s, min, h or d after the slash, as in 20MiB/s", text)
		}
	}
	return float64(bytes) / per.Seconds(), nil
}
