package config

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

func readRetention(v value) *model.DeclaredRetention {
	var declared model.DeclaredRetention
	problems := len(v.found.problems)
	given := v.mapping(
		field{"time", scalar(&declared.Time, "a duration such as 72h, or unlimited", limit(durationFrom(time.Millisecond)))},
		field{"partition_bytes", scalar(&declared.PartitionBytes, "a size such as 50GiB, or unlimited", limit(units.ParseBytes))},
		field{"topic_bytes", scalar(&declared.TopicBytes, "a size such as 300GiB, or unlimited", limit(units.ParseBytes))},
		field{"lowering_window", func(v value) { declared.Window = readWindow(v) }},
	)
	switch {
	case len(v.found.problems) > problems:
	case declared.PartitionBytes != 0 && declared.TopicBytes != 0:
		v.found.fail(given["topic_bytes"], "it and partition_bytes both set retention.bytes: keep one")
	case declared.Time == 0 && declared.PartitionBytes == 0 && declared.TopicBytes == 0:
		v.fail("declares nothing: set time, partition_bytes or topic_bytes, or remove it")
	}
	return &declared
}

func meansUnlimited(text string) bool {
	return slices.Contains([]string{"unlimited", "infinite", "forever", "-1"}, strings.ToLower(text))
}

// limit reads a declared setting: -1 for unlimited, and never 0, which stands for not declared.
func limit[T ~int64](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		if meansUnlimited(text) {
			return -1, nil
		}
		if strings.EqualFold(text, "none") {
			return 0, errors.New(text + " could mean no limit or no data: write unlimited, or leave the key out to let the topic keep its own setting")
		}
		parsed, err := parse(text)
		if err == nil && parsed == 0 {
			return 0, errors.New("0 would keep no data at all: for no limit, write unlimited")
		}
		return parsed, err
	}
}

// checkDeadline refuses a rule that asks to keep records for longer than it lets them live.
func checkDeadline(found *findings, at place, rule model.TopicRule) {
	if rule.DeleteBy == 0 {
		return
	}
	const conflict = "%s is under %s, and no record may outlive it: %s, or raise delete_by"
	limit := units.ExactDuration(rule.DeleteBy)
	switch declared := rule.Retention; {
	case declared == nil:
	case declared.Time < 0:
		found.fail(at, conflict, limit, "the declared unlimited time", "declare at most "+limit)
	case declared.Time > rule.DeleteBy:
		found.fail(at, conflict, limit, "the declared time "+units.ExactDuration(declared.Time), "lower that")
	}
	if rule.Hold != nil && rule.Hold.MaxTime > rule.DeleteBy {
		found.fail(at, conflict, limit, "the hold's max_time "+units.ExactDuration(rule.Hold.MaxTime), "lower that")
	}
}

// warnLowCeilings names the ceilings to which a hold could raise nothing.
// With topic_bytes that depends on the number of partitions, so plan tells.
func warnLowCeilings(found *findings, at place, rule model.TopicRule) {
	hold, declared := rule.Hold, rule.Retention
	if hold == nil || declared == nil {
		return
	}
	const effect = "%s is not above the declared %s, so a hold never raises %s: %s"
	const raise, drop = "raise the ceiling", "leave the ceiling out"
	switch ceiling := "max_time " + units.ExactDuration(hold.MaxTime); {
	case hold.MaxTime == 0:
	case declared.Time < 0:
		found.warn(at, effect, ceiling, "unlimited time", "retention.ms", drop)
	case hold.MaxTime <= declared.Time:
		found.warn(at, effect, ceiling, "time "+units.ExactDuration(declared.Time), "retention.ms", raise)
	}
	switch ceiling := "max_partition_bytes " + units.ExactBytes(hold.MaxPartitionBytes); {
	case hold.MaxPartitionBytes == 0:
	case declared.PartitionBytes < 0 || declared.TopicBytes < 0:
		found.warn(at, effect, ceiling, "unlimited size", "retention.bytes", drop)
	case hold.MaxPartitionBytes <= declared.PartitionBytes:
		found.warn(at, effect, ceiling, "partition_bytes "+units.ExactBytes(declared.PartitionBytes), "retention.bytes", raise)
	}
}
