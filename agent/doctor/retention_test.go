package doctor

import (
	"math"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	threeDays = "retention.ms=259200000"
	// tenHours is how long this lasts at 1 MiB/s.
	tenHours = " retention.bytes=37748736000"
)

func rateCases(t *testing.T) []checkCase {
	const bites, worst, hot = "retention.size-bites-first", "retention.disk-worst-case", "retention.hot-partition"
	const both = "retention.both-limits"
	burst := func(rates RateSource) *Facts {
		return changed(topicFacts(t, busy(threeDays+tenHours, 2*day, 10*kib)), func(f *Facts) {
			f.Rates, f.Report.Topics[0].Rule, f.Report.Topics[0].KeepsSeconds = rates, retention.RuleSize, units.Known(600.0)
		})
	}
	fillsIn := func(span time.Duration) *Facts {
		return changed(topicFacts(t, busy(threeDays, 3*day, kib)), func(f *Facts) {
			f.Report.Disks[0].FullInSeconds, f.Report.Disks[0].Reason = units.Known(span.Seconds()), "it fills at this rate"
		})
	}
	held := func(f *Facts) { f.Report.Holds = []report.Hold{{Topic: "orders"}} }
	return []checkCase{
		{bites, "ten hours of three days", topicFacts(t, busy(threeDays+tenHours, 10*time.Hour, mib)), Warning,
			says("really keeps 10h, not 3d", "1MiB/s", "--entity-name=orders --add-config retention.bytes=339738624000")},
		{bites, "an hour of three days", topicFacts(t, busy(threeDays+tenHours, 2*time.Hour, 10*mib)), Critical, says("really keeps 1h,")},
		{bites, "a log too young for history", topicFacts(t, busy(threeDays+" retention.bytes=62914560", time.Minute, mib)), Critical, says("really keeps 1m,")},
		{bites, "no room for the fix", world{freeBytes: gib, topics: []testTopic{busy(threeDays+tenHours, 10*time.Hour, mib)}}.facts(t), Warning, says("no room", "retaind explain orders")},
		{bites, "a little early", topicFacts(t, busy("retention.ms=43200000"+tenHours, 10*time.Hour, mib)), Info, says("10h, not 12h")},
		{bites, "a burst during the watch", burst(RatesFromWatch), Info, says("last few seconds")},
		{bites, "the same rate from the daemon", burst(RatesFromDaemon), Critical, says("really keeps 10m")},
		{bites, "time comes first", topicFacts(t, busy(threeDays+tenHours, 2*day, 10*kib)), silent, nil},
		{bites, "size alone", topicFacts(t, busy("retention.ms=-1"+tenHours, 10*time.Hour, mib)), silent, nil},
		{bites, "held", changed(topicFacts(t, busy(threeDays+tenHours, 10*time.Hour, mib)), held), silent, nil},

		{both, "a file alone", fileFacts(t, "log.retention.hours=168", "log.retention.bytes=2147483648"), Warning, says("whichever comes first")},
		{both, "a cap in a file", fileFacts(t, "log.retention.bytes=2147483648"), Info, nil},
		{both, "a topic on other brokers", topicFacts(t, busy(threeDays+tenHours, 0)), Warning, says("orders", "3d")},
		{both, "the daemon will see a rate", changed(topicFacts(t, busy(threeDays+tenHours, 0)), func(f *Facts) { f.Rates = RatesFromDaemon }), Info, nil},
		{both, "a known rate", topicFacts(t, busy(threeDays+tenHours, 2*day, 10*kib)), silent, nil},
		{both, "time alone", fileFacts(t, "log.retention.hours=168"), silent, nil},

		{worst, "three days do not fit", world{freeBytes: 100 * gib, topics: []testTopic{busy(threeDays, 10*time.Hour, mib)}}.facts(t), Critical, says("/data/kafka", "orders 254")},
		// 2 x (10 GiB + a segment of 1 GiB + 6 minutes at 1 KiB/s)
		{worst, "the limits fit but for a segment", world{freeBytes: 21 * gib, topics: []testTopic{busy(threeDays+" retention.bytes=10737418240", 2*time.Hour, kib, kib)}}.facts(t), Warning, says("grow to 22GiB")},
		{worst, "the limits fit", world{freeBytes: 23 * gib, topics: []testTopic{busy(threeDays+" retention.bytes=10737418240", 2*time.Hour, kib, kib)}}.facts(t), silent, nil},
		// 10 GiB + 1 GiB fit, but not the 10.6 GiB that come during a check interval of 3 hours and the delete delay.
		{worst, "the limits fit but for the wait", world{freeBytes: 12 * gib, topics: []testTopic{{name: "orders", config: "retention.bytes=10737418240", logs: [][]retention.Segment{steadyLog(mib, 2*time.Hour)}}}, file: []string{"log.retention.check.interval.ms=10800000"}}.facts(t), Critical, says("grow to 21.6GiB")},
		{worst, "full today at the present rate", fillsIn(time.Hour), Critical, says("it fills at this rate")},
		{worst, "full next week at the present rate", fillsIn(7 * day), Info, nil},

		{hot, "one of three", topicFacts(t, busy(threeDays+tenHours, 10*time.Hour, 10*kib, mib, 10*kib)), Warning, says("keeps 10h", "keep 3d", "partition 1")},
		{hot, "in a young log", topicFacts(t, busy(threeDays+" retention.bytes=62914560", time.Minute, kib, mib)), Warning, says("keeps 1m", "partition 1")},
		{hot, "even", topicFacts(t, busy(threeDays+tenHours, 10*time.Hour, mib, mib, mib)), silent, nil},
		{hot, "skew under a time limit", topicFacts(t, busy(threeDays, 10*time.Hour, 10*kib, mib)), silent, nil},
	}
}

func TestKeptSecondsIsTheLimitOverTheRate(t *testing.T) {
	for _, test := range []struct {
		config string
		span   time.Duration
	}{{tenHours, 10 * time.Hour}, {" retention.bytes=62914560", time.Minute}} {
		findings := eachTopic(sizeBitesFirst)(topicFacts(t, busy(threeDays+test.config, test.span, mib/4, mib)))
		if len(findings) != 1 || math.Abs(*findings[0].KeptSeconds/test.span.Seconds()-1) > 0.001 {
			t.Errorf("want %s, got %+v", test.span, findings)
		}
	}
}

func limitCases(t *testing.T) []checkCase {
	const (
		none, several, week = "retention.no-limit", "retention.several-time-keys", "retention.over-a-week"
		byTime, bySize      = "retention.segment-outlives-time", "retention.segment-outlives-size"
		short, offsets      = "retention.too-short-to-guard", "retention.offsets-expire-first"
	)
	guarded := world{
		topics: []testTopic{{name: "orders", config: "retention.ms=60000"}},
		rules:  []model.TopicRule{{Topics: []string{"orders"}, Hold: &model.HoldRule{Groups: []string{"billing"}, MaxTime: day}}},
	}
	return []checkCase{
		{none, "the default", fileFacts(t, "log.retention.hours=-1"), Warning, says("log.retention.hours=-1", "server.properties:1")},
		{none, "a topic that fills the disk", topicFacts(t, busy("retention.ms=-1", day, mib)), Warning, says("84.4GiB a day")},
		{none, "a slow topic", topicFacts(t, busy("retention.ms=-1", day, kib)), Info, nil},
		{none, "a size limit", fileFacts(t, "log.retention.hours=-1", "log.retention.bytes=1073741824"), silent, nil},
		{none, "compacted, or meant to keep all", topicFacts(t, busy("retention.ms=-1 cleanup.policy=compact", day, mib), testTopic{name: "schema-history.shop", config: "retention.ms=-1"}), silent, nil},

		{several, "disagreeing", fileFacts(t, "log.retention.ms=3600000", "log.retention.hours=168"), Warning, says("1h is in force", "log.retention.hours (7d)")},
		{several, "agreeing", fileFacts(t, "log.retention.minutes=60", "log.retention.hours=1"), Info, nil},
		{several, "a dynamic default", world{file: []string{"log.retention.hours=168"}, dynamic: []string{"log.retention.ms=3600000"}}.facts(t), Info, says("set dynamically")},
		{several, "a dynamic default, which resets the hours that the broker reports", edited(t, world{file: []string{"log.retention.hours=168"}, dynamic: []string{"log.retention.ms=3600000"}}, "log.retention.hours=72"),
			Info, says("log.retention.hours (3d)", "server.properties:1")},
		{several, "a key that the broker has yet to read", edited(t, world{file: []string{"log.retention.hours=72"}}, "log.retention.hours=72", "log.retention.ms=1000"), silent, nil},
		{several, "one", fileFacts(t, "log.retention.hours=72"), silent, nil},

		{byTime, "an hour in weekly segments", fileFacts(t, "log.retention.hours=1"), Warning, says("7d1h, not 1h", "log.roll.ms=1800000")},
		{byTime, "three days in weekly segments", fileFacts(t, "log.retention.hours=72"), Info, nil},
		{byTime, "segments that fill fast", topicFacts(t, busy("retention.ms=7200000", 2*time.Hour, mib)), silent, nil},
		{byTime, "Kafka's defaults", fileFacts(t), silent, nil},

		{bySize, "a tenth of a segment", fileFacts(t, "log.retention.bytes=104857600"), Warning, says("1.1GiB, not 100MiB", "log.segment.bytes=26214400 (25MiB)")},
		{bySize, "small segments already", fileFacts(t, "log.retention.bytes=1000", "log.segment.bytes=2097152"), Warning, says("log.segment.bytes=1048576 ")},
		{bySize, "half a segment", topicFacts(t, testTopic{name: "orders", config: "retention.bytes=536870912"}), Info, says("set on the topic")},
		{bySize, "one segment", fileFacts(t, "log.retention.bytes=1073741824"), silent, nil},

		{short, "a topic under a rule", guarded.facts(t), Warning, says("keeps 1m", "needs 4m")},
		{short, "a purge left on", topicFacts(t, testTopic{name: "orders", config: "retention.ms=1000"}), Warning, says("put it back")},
		{short, "no bytes", topicFacts(t, testTopic{name: "orders", config: "retention.bytes=0"}), Warning, says("retention.bytes=0")},
		{short, "another topic", topicFacts(t, guarded.topics...), Info, nil},
		{short, "eight intervals", topicFacts(t, testTopic{name: "orders", config: "retention.ms=240000"}), silent, nil},

		{offsets, "a day", fileFacts(t, "offsets.retention.minutes=1440"), Warning, says("after 1d", "offsets.retention.minutes=10080")},
		{offsets, "a topic of two weeks", topicFacts(t, testTopic{name: "orders", config: "retention.ms=1209600000"}), Info, says("orders")},
		{offsets, "Kafka's defaults", fileFacts(t), silent, nil},

		{week, "169 hours", fileFacts(t, "log.retention.hours=169"), Info, says("7d1h")},
		{week, "168 hours", fileFacts(t, "log.retention.hours=168"), silent, nil},
	}
}

func TestWhatTopicsInheritIsSaidOnce(t *testing.T) {
	findings := eachScope(overAWeek)(world{
		file:   []string{"log.retention.hours=720"},
		topics: []testTopic{{name: "heir"}, busy("", day, kib), {name: "own", config: "retention.ms=1209600000"}},
	}.facts(t))
	if len(findings) != 2 || findings[0].Subject != defaultSubject || findings[0].Where != "server.properties:1" || findings[1].Subject != "own" {
		t.Errorf("got %+v", findings)
	}
}

func topicCases(t *testing.T) []checkCase {
	const compact, state = "retention.compact-only-limit", "retention.state-topic-expires"
	one := func(name, config string) *Facts { return topicFacts(t, testTopic{name: name, config: config}) }
	return []checkCase{
		{compact, "a limit of its own", one("users", "cleanup.policy=compact retention.ms=86400000"), Warning, says("--delete-config retention.ms")},
		{compact, "the default", fileFacts(t, "log.cleanup.policy=compact", "log.retention.hours=24"), Warning, says("log.retention.hours=24", "Keep the limit if")},
		{compact, "the default repeated", one("users", "cleanup.policy=compact retention.ms=604800000"), Info, nil},
		{compact, "only inherited", one("users", "cleanup.policy=compact"), silent, nil},
		{compact, "with delete", one("users", "cleanup.policy=compact,delete retention.ms=86400000"), silent, nil},

		{state, "a schema history", one("schema-history.shop", ""), Warning, says("after 7d", "retention.ms=-1,retention.bytes=-1")},
		{state, "by size", one("dbhistory.shop", "retention.ms=-1 retention.bytes=1048576"), Warning, says("beyond 1MiB")},
		{state, "Connect's offsets", one("connect-offsets", ""), Warning, says("cleanup.policy=compact")},
		{state, "compacted", one("connect-offsets", "cleanup.policy=compact"), silent, nil},
		{state, "as Debezium creates it", one("schema-history.shop", "retention.ms=9223372036854775807"), silent, nil},
		{state, "a like name", one("disconnect-status", ""), silent, nil},
	}
}

func timestampCases(t *testing.T) []checkCase {
	const future, late, seconds = "retention.future-timestamps", "retention.back-dated", "retention.seconds-as-milliseconds"
	// stamped gives the newest segment, written now, a timestamp.
	stamped := func(config string, replicas int, timestampMs int64) *Facts {
		topic := busy(config, day, kib)
		topic.replicas, topic.logs[0][9].LargestTimestampMs = replicas, timestampMs
		return topicFacts(t, topic)
	}
	in := func(span time.Duration) int64 { return testNow.Add(span).UnixMilli() }
	return []checkCase{
		{future, "a month ahead", stamped(threeDays, 3, in(30*day)), Warning, says("30d ahead", "orders-0/00000000000000009216.log")},
		{future, "microseconds", stamped(threeDays, 3, testNow.UnixMicro()), Warning, says("microseconds")},
		{future, "nanoseconds", stamped(threeDays, 3, testNow.UnixNano()), Warning, says("nanoseconds")},
		{future, "the largest there is", stamped(threeDays, 3, math.MaxInt64), Warning, nil},
		{future, "a time zone ahead", stamped(threeDays, 3, in(2*time.Hour)), Info, nil},
		{future, "a clock a minute fast", stamped(threeDays, 3, in(time.Minute)), silent, nil},
		{future, "no time limit", stamped("retention.ms=-1", 3, in(30*day)), silent, nil},

		{late, "two days of three", stamped(threeDays, 1, in(-2*day)), Warning, says("2d old", "1d of 3d")},
		{late, "expired on arrival", stamped(threeDays, 1, in(-3*day)), Critical, says("0s of 3d")},
		{late, "a replica that may be a copy", stamped(threeDays, 3, in(-2*day)), Info, says("only copied")},
		{late, "an hour", stamped(threeDays, 1, in(-time.Hour)), silent, nil},
		{late, "seconds", stamped(threeDays, 1, testNow.Unix()), silent, nil},

		{seconds, "seconds", stamped(threeDays, 3, testNow.Unix()), Critical, says("timestamp 1772334000", "LogAppendTime")},
		{seconds, "milliseconds", stamped(threeDays, 3, in(0)), silent, nil},
	}
}
