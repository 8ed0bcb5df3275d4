package doctor

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	yearSeconds = 365 * 24 * 3600
	// guardIntervals is the least that a topic must keep: a hold is taken in the
	// last quarter of that time, and takes an interval to see and one to agree on.
	guardIntervals = 8
	// An open segment is worth a warning when it lasts, or is as large as, this many times the limit.
	outlivesTimeFactor = 48
	outlivesSizeFactor = 4
	// minSegmentBytes is the least that Kafka 4 takes.
	minSegmentBytes = 1 << 20
)

var limitChecks = []Check{{
	ID: "retention.no-limit", Severities: warningOrInfo, Needs: onLimits, Run: eachScope(noLimit),
	Summary: "Neither time nor size is limited. A warning for the broker's default, and for a topic that would use up the free space within a year.",
	Why:     "Nothing is ever deleted, so the data grows until the disk is full.",
}, {
	ID: "retention.several-time-keys", Severities: warningOrInfo, Needs: onBroker, Run: severalTimeKeys,
	Summary: "Several of `log.retention.ms`, `.minutes` and `.hours` are set, or both `log.roll` keys. A warning if the file's retention keys disagree.",
	Why:     "The smallest unit wins, not the shortest time or the last line, so a change to the other key does nothing.",
}, {
	ID: "retention.segment-outlives-time", Severities: warningOrInfo, Needs: []Need{needLimits, needSegmentDefaults}, Run: eachScope(segmentOutlivesTime),
	Summary: "`segment.ms` and `segment.bytes` keep a segment open for longer than the time limit. A warning from 48 times as long.",
	Why:     "A segment goes only when its newest record has expired, so older ones outlive the limit.",
}, {
	ID: "retention.segment-outlives-size", Severities: warningOrInfo, Needs: []Need{needLimits, needSegmentDefaults}, Run: eachScope(segmentOutlivesSize),
	Summary: "`segment.bytes` is above `retention.bytes`. A warning from 4 times as large.",
	Why:     "Kafka deletes whole segments, so a partition takes its limit and a segment more.",
}, {
	ID: "retention.too-short-to-guard", Severities: warningOrInfo, Needs: onLimits, Run: eachScope(tooShortToGuard),
	Summary: "Data is kept for less than 8 of retaind's intervals. A warning for the default, for a topic that a rule names, and for a limit under 10 seconds or of no bytes.",
	Why:     "retaind polls, so data can go before a hold is in place; and a consumer's restart can be enough to lose some.",
}, {
	ID: "retention.offsets-expire-first", Severities: warningOrInfo, Needs: []Need{needDefaults}, Run: offsetsExpireFirst,
	Summary: "`offsets.retention.minutes` is shorter than the data's time limit. A warning if it is also under Kafka's default of 7 days.",
	Why:     "A group that stays down that long loses its position while its data is still there, and then skips it or reads it all again.",
}, {
	ID: "retention.over-a-week", Severities: onlyInfo, Needs: onLimits, Run: eachScope(overAWeek),
	Summary: "The time limit is over 168 hours. 72 is the usual advice.",
	Why:     "More data takes more disk, and makes a replica slower to move or rebuild.",
}}

func noLimit(s scope) *Finding {
	// Kafka Streams trims its repartition topics itself.
	if s.diskLimits() != (retention.Limits{Ms: -1, Bytes: -1}) || s.Settings.Compact || s.isHeld() ||
		mustKeepAll(s.Name) != nil || strings.HasSuffix(s.Name, "-repartition") {
		return nil
	}
	rate := s.usage().lasting().InflowBytesPerSecond.Or(0)
	finding := s.finding(warningIf(s.isDefault() || rate > 0 && rate*yearSeconds > s.facts.spareBytes()), keyRetentionMs, keyRetentionBytes)
	finding.Message = "neither time nor size is limited"
	finding.Fix = fmt.Sprintf("Set %s or %s. The broker then deletes what is past the new limit.", s.key(keyRetentionMs), s.key(keyRetentionBytes))
	if !s.Settings.Delete {
		finding.Message, finding.Fix = "cleanup.policy is empty, which turns both limits off", "Set cleanup.policy=delete. The broker then deletes what is past the limits."
	}
	if rate > 0 {
		finding.Message += fmt.Sprintf(", and it grows by %s a day on this broker", sizeOf(rate*24*3600))
	}
	return finding
}

func severalTimeKeys(f *Facts) (findings []Finding) {
	for _, key := range []string{keyRetentionMs, keySegmentMs} {
		var set []Setting
		var spans []string
		for _, brokerKey := range inheritedFrom[key] {
			alone, err := retention.InheritedSettings(Settings{brokerKey: f.Broker[brokerKey]}.Lookup)
			if err != nil || !f.Broker[brokerKey].Set {
				continue
			}
			span := "no limit"
			if ms := valueOf(alone, key).Value; ms >= 0 {
				span = units.ExactDuration(time.Duration(min(ms, centuryMs)) * time.Millisecond)
			}
			set, spans = append(set, f.Broker[brokerKey]), append(spans, span)
		}
		if len(set) < 2 {
			continue
		}
		// Only the key in milliseconds can be set dynamically, so that is no slip.
		disagree := slices.ContainsFunc(spans, func(span string) bool { return span != spans[0] })
		finding := Finding{Subject: set[0].Key, Severity: warningIf(disagree && key == keyRetentionMs && !set[0].isDynamic())}
		var losers []string
		for index, loser := range set[1:] {
			losers = append(losers, fmt.Sprintf("%s (%s)", loser.Key, spans[index+1]))
		}
		finding.Value, finding.Where = seen(set...)
		finding.Message = fmt.Sprintf("%s is in force, and hides %s", spans[0], strings.Join(losers, " and "))
		finding.Fix = "Keep the one key that says what you mean."
		findings = append(findings, finding)
	}
	return findings
}

func segmentOutlivesTime(s scope) *Finding {
	limitMs, openMs := s.limits().Ms, float64(s.Settings.SegmentMs)
	report := s.usage().lasting()
	if rate := report.InflowBytesPerSecond.Or(0); rate > 0 {
		openMs = min(openMs, 1000*float64(s.Settings.SegmentBytes)*float64(report.Replicas)/rate)
	}
	if limitMs <= 0 || openMs <= float64(limitMs) || s.Settings.Tiered() {
		return nil
	}
	finding := s.finding(warningIf(openMs >= outlivesTimeFactor*float64(limitMs)), keyRetentionMs, keySegmentMs, keySegmentBytes)
	finding.Message = fmt.Sprintf("a record can last %s, not %s: a segment that fills slowly stays open for %s",
		units.FormatSeconds((openMs+float64(limitMs))/1000), spanOfMs(limitMs), units.FormatSeconds(openMs/1000))
	suggested := max(limitMs/2, time.Minute.Milliseconds())
	finding.Fix = fmt.Sprintf("If data must be gone in time, set %s=%d (%s).", s.key(keySegmentMs), suggested, spanOfMs(suggested))
	finding.Command = s.command(keySegmentMs, suggested)
	return finding
}

func segmentOutlivesSize(s scope) *Finding {
	limit, segment := s.diskLimits().Bytes, s.Settings.SegmentBytes
	if limit <= 0 || segment <= max(limit, minSegmentBytes) || s.Settings.Tiered() {
		return nil
	}
	finding := s.finding(warningIf(segment/outlivesSizeFactor >= limit), keyRetentionBytes, keySegmentBytes)
	finding.Message = fmt.Sprintf("a partition can take %s, not %s, because a segment is %s",
		sizeOf(float64(limit)+float64(segment)), units.FormatBytes(limit), units.FormatBytes(segment))
	suggested := max(limit/4/minSegmentBytes, 2) * minSegmentBytes
	if suggested >= segment {
		suggested = minSegmentBytes
	}
	finding.Fix = fmt.Sprintf("Set %s=%d (%s), unless a batch can be larger: the broker would refuse it.", s.key(keySegmentBytes), suggested, units.FormatBytes(suggested))
	return finding
}

func tooShortToGuard(s scope) *Finding {
	const purgeSeconds = 10
	least := guardIntervals * s.facts.Rules.Interval
	limits, key := s.limits(), keyRetentionBytes
	kept := keptBySize(s.usage().trusted(s.facts.Rates))
	if limits.Bytes == 0 {
		kept = 0
	} else if seconds := float64(limits.Ms) / 1000; limits.Ms >= 0 && seconds < kept {
		kept, key = seconds, keyRetentionMs
	}
	if kept >= least.Seconds() || math.IsInf(kept, 1) {
		return nil
	}
	// A limit that was lowered to empty a topic is easily forgotten.
	purging := limits.Bytes == 0 || key == keyRetentionMs && kept < purgeSeconds
	finding := s.finding(warningIf(s.isDefault() || purging || s.facts.Rules.MayChange(s.Name)), key)
	finding.KeptSeconds = rounded(kept)
	finding.Message = fmt.Sprintf("keeps %s, and at an interval of %s retaind needs %s to guard it",
		units.FormatSeconds(kept), units.FormatDuration(s.facts.Rules.Interval), units.FormatDuration(least))
	finding.Fix = "Raise " + s.key(key) + ", or shorten interval in retaind's config."
	if purging {
		finding.Fix = "Raise " + s.key(key) + ", or put it back if it was lowered to empty a topic. -1 means no limit."
	}
	return finding
}

func offsetsExpireFirst(f *Facts) []Finding {
	const weekMinutes = 7 * 24 * 60
	minutes, setting, ok := f.Broker.Int("offsets.retention.minutes", weekMinutes)
	if !ok || minutes <= 0 {
		return nil
	}
	var longestMs int64
	var names []string
	for _, s := range f.scopes() {
		limitMs := s.limits().Ms
		if limitMs/60_000 <= minutes || s.isHeld() {
			continue
		}
		longestMs = max(longestMs, limitMs)
		if s.isDefault() {
			names = append(names, defaultSubject)
		} else if s.Settings.RetentionMs.Override {
			names = append(names, s.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return about(warningIf(minutes < weekMinutes),
		fmt.Sprintf("an idle group's offsets expire after %s, but data is kept for up to %s (%s)", spanOfMs(minutes*60_000), spanOfMs(longestMs), someOf(names)),
		"Set offsets.retention.minutes="+strconv.FormatInt((longestMs+59_999)/60_000, 10)+" or more on every broker.", setting)
}

func overAWeek(s scope) *Finding {
	limitMs := s.diskLimits().Ms
	if limitMs <= weekMs || s.isHeld() || s.Settings.Tiered() || mustKeepAll(s.Name) != nil {
		return nil
	}
	finding := s.finding(Info, keyRetentionMs)
	finding.Message = "keeps " + spanOfMs(limitMs) + "; 72h is the usual advice"
	finding.Fix = "If that is only for consumers that fall behind, keep less and give retaind a hold rule for them."
	return finding
}
