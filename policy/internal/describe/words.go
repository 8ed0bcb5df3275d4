// Package describe turns what the stages have decided into a report. It has every reason and message, and chooses
// which incidents are open. Only the errors of commands, the headline and the origins of limits are worded elsewhere.
package describe

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Setting reads like "retention.bytes=2GiB, inherited from log.retention.bytes".
func Setting(settings retention.Settings, key string) string { return limit(key, *settings.Limit(key)) }

func limit(key string, l retention.Limit) string {
	return key + "=" + retention.Format(key, l.Value) + ", " + l.Origin
}

// by names the limit behind a rule that deletes.
func by(rule retention.DeletionRule, l retention.Limit) string {
	if rule == retention.RuleLogStart {
		return "the log start offset"
	}
	if rule == retention.RuleDeadline {
		return deleteBy(time.Duration(l.Value) * time.Millisecond)
	}
	return limit(rule.Key(), l)
}

// byRule names the setting behind a rule that costs readers their data.
func byRule(rule retention.DeletionRule, settings retention.Settings) string {
	return by(rule, *settings.Limit(rule.Key()))
}

func cleanupPolicy(settings retention.Settings) string {
	var members []string
	if settings.Compact {
		members = append(members, "compact")
	}
	if settings.Delete {
		members = append(members, "delete")
	}
	return "cleanup.policy=" + strings.Join(members, ",")
}

// whyNothingGoes explains a deletion that never comes under these limits.
func whyNothingGoes(settings retention.Settings, limits retention.Limits) string {
	switch {
	case !settings.Delete:
		return cleanupPolicy(settings) + " ignores retention.ms and retention.bytes"
	case limits.Ms < 0 && limits.Bytes < 0:
		return "neither time nor size is limited"
	case limits.Ms < 0:
		return "time is not limited, and too little is being written to reach the size limit"
	}
	return "no limit is reached within a hundred years"
}

const howToAllowCutting = "; only a rule that names it in full can cut it"

// Bar is empty for no bar.
func Bar(t *scene.Topic, bar model.Bar) string {
	howToAllow := howToAllowCutting
	if t.IsKafkas() {
		howToAllow = ""
	}
	switch bar {
	case model.BarInternal:
		return "internal topics are never changed"
	case model.BarNoDelete:
		return "topics without cleanup.policy=delete are never changed"
	case model.BarVendorTiered:
		return "topics that Confluent Server has tiered are never changed (" + t.Settings.TieringEvidence() + ")"
	case model.BarLocalAboveTotal:
		return "Kafka would refuse to put its settings back, as " + localAboveTotal(t.Settings)
	case model.BarTiered:
		return "tiered topics are changed only by holds and delete_by"
	case model.BarCompacted:
		return "it is compacted, so an old segment may hold a key's only value" + howToAllow
	case model.BarUnlimited:
		return "it has neither limit, so somebody means it to keep everything" + howToAllow
	case model.BarReplayed:
		return "it is read again from its start" + howToAllow
	case model.NoBar:
	}
	return ""
}

func localAboveTotal(settings retention.Settings) string {
	key := settings.LocalAboveTotal()
	return Setting(settings, retention.LocalKey(key)) + ", is above " + Setting(settings, key)
}

func who(group string, partition int32) string {
	return fmt.Sprintf("%s on partition %d", units.Text(group), partition)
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

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
