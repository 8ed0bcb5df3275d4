package policy

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/units"
)

// formatSetting is exact, so that two different values never read the same.
func formatSetting(key string, value int64) string {
	switch {
	case value < 0:
		return "unlimited"
	case strings.HasSuffix(key, ".bytes"):
		return units.ExactBytes(value)
	case value > math.MaxInt64/int64(time.Millisecond):
		return strconv.FormatInt(value, 10) + "ms"
	}
	return units.ExactDuration(time.Duration(value) * time.Millisecond)
}

// phrase reads like "retention.bytes=2GiB, inherited from log.retention.bytes".
func (s Settings) phrase(key string) string {
	limit := s.limit(key)
	return key + "=" + formatSetting(key, limit.Value) + ", " + limit.Origin
}

func (r DeletionRule) settingKey() string {
	if r == RuleSize {
		return keyRetentionBytes
	}
	return keyRetentionMs
}

// readerPhrase names the setting behind a rule that costs readers their data.
func (s Settings) readerPhrase(rule DeletionRule) string {
	if rule == RuleLogStart {
		return "the log start offset"
	}
	return s.phrase(rule.settingKey())
}

// diskPhrase names the setting behind a rule that deletes local files.
func (s Settings) diskPhrase(rule DeletionRule) string {
	if rule == RuleLogStart {
		return s.readerPhrase(rule)
	}
	return s.phrase(s.diskKey(rule.settingKey()))
}

func (s Settings) cleanupPhrase() string {
	var members []string
	if s.Compact {
		members = append(members, "compact")
	}
	if s.Delete {
		members = append(members, "delete")
	}
	return "cleanup.policy=" + strings.Join(members, ",")
}

// whyNothingGoes explains a deletion that never comes under these limits.
func (s Settings) whyNothingGoes(limits Retention) string {
	switch {
	case !s.Delete:
		return s.cleanupPhrase() + " ignores retention.ms and retention.bytes"
	case limits.Ms < 0 && limits.Bytes < 0:
		return "neither time nor size is limited"
	case limits.Ms < 0:
		return "time is not limited, and too little is being written to reach the size limit"
	}
	return "no limit is reached within a hundred years"
}

func inWords(seconds float64) string {
	if seconds <= 0 {
		return "now"
	}
	return "in " + units.FormatSeconds(seconds)
}

func byteRate(bytesPerSecond float64) string {
	return units.FormatBytes(int64(math.Ceil(bytesPerSecond))) + "/s"
}

func offsetRate(offsetsPerSecond float64) string {
	if offsetsPerSecond > 0 && offsetsPerSecond < 10 {
		return strconv.FormatFloat(offsetsPerSecond, 'g', 2, 64) + " offsets/s"
	}
	return strconv.FormatFloat(offsetsPerSecond, 'f', 0, 64) + " offsets/s"
}

func plural[T int | int64](count T, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.FormatInt(int64(count), 10) + " " + noun
}
