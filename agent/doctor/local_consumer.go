package doctor

import (
	"fmt"
	"strings"
)

var consumerChecks = []Check{{
	ID: "client.fetch-size", Severities: onlyInfo, Needs: []Need{needClient(consumerRole), needBrokerSettings}, Run: fetchSize,
	Summary: "The consumer's `fetch.max.bytes` is under the broker's `message.max.bytes`, or a topic's own limit.",
	Why:     "A larger batch still arrives, but alone in its fetch. The consumer slows down, and needs more memory than the setting says.",
}, {
	ID: "client.session-timeout", Severities: criticalOrWarning, Needs: onConsumer, Run: sessionTimeout,
	Summary: "`session.timeout.ms` is under 3 heartbeats. Critical at one or less.",
	Why:     "A late heartbeat or two then put the consumer out of its group, and the group falls behind while it rebalances.",
}, {
	ID: "client.poll-interval", Severities: warningOrInfo, Needs: onConsumer, Run: pollInterval,
	Summary: "`max.poll.interval.ms` is as long as the broker's default retention. Advice if it leaves under 100 ms a record.",
	Why:     "It is how long a stuck consumer keeps its partitions, and also how long a working one has for the records of one poll.",
}, {
	ID: "client.auto-commit", Severities: onlyInfo, Needs: onConsumer, Run: autoCommit,
	Summary: "`enable.auto.commit` is on, as by default.",
	Why:     "An offset can be committed for a record that another thread has yet to process. A crash then skips it, and retaind has counted it as read.",
}, {
	ID: "client.offset-reset", Severities: warningOrInfo, Needs: onConsumer, Run: offsetReset,
	Summary: "`auto.offset.reset` hides a loss. A warning for `latest`, the default, and advice for the others but `none`.",
	Why:     "When retention deletes a record that the group has not read, the consumer moves on and the application sees no error.",
}}

func fetchSize(f *Facts) []Finding {
	fetch, setting, fetchOK := f.client(consumerRole).Int("fetch.max.bytes", 50<<20)
	limit, limitSetting, limitOK := f.largestMessage()
	if !fetchOK || !limitOK || fetch >= limit {
		return nil
	}
	return about(Info, fmt.Sprintf("a fetch asks for %s, and one batch can be %s", sizeOf(float64(fetch)), sizeOf(float64(limit))),
		fmt.Sprintf("Set fetch.max.bytes=%d or more.", limit), setting, limitSetting)
}

func sessionTimeout(f *Facts) []Finding {
	consumer := f.client(consumerRole)
	session, setting, sessionOK := consumer.Int("session.timeout.ms", 45_000)
	heartbeat, heartbeatSetting, heartbeatOK := consumer.Int("heartbeat.interval.ms", 3_000)
	// Under the newer group protocol the broker sets both.
	if !sessionOK || !heartbeatOK || session >= 3*heartbeat || strings.EqualFold(consumer["group.protocol"].Value, "consumer") {
		return nil
	}
	fix := fmt.Sprintf("Set session.timeout.ms=%d or more, or heartbeat.interval.ms=%d or less.", 3*heartbeat, session/3)
	if session <= heartbeat {
		return about(Critical, "the session ends before the next heartbeat, so the consumer refuses to start", fix, setting, heartbeatSetting)
	}
	return about(Warning, fmt.Sprintf("a session of %s has a heartbeat only every %s", spanOfMs(session), spanOfMs(heartbeat)), fix, setting, heartbeatSetting)
}

func pollInterval(f *Facts) []Finding {
	const leastMsPerRecord = 100
	consumer := f.client(consumerRole)
	interval, setting, intervalOK := consumer.Int("max.poll.interval.ms", 300_000)
	records, recordsSetting, recordsOK := consumer.Int("max.poll.records", 500)
	if !intervalOK {
		return nil
	}
	if scopes := f.scopes(); len(scopes) > 0 && scopes[0].isDefault() {
		if keptMs := scopes[0].limits().Ms; keptMs > 0 && interval >= keptMs {
			return about(Warning, fmt.Sprintf("a stuck consumer keeps its partitions for %s, and records are deleted after %s", spanOfMs(interval), spanOfMs(keptMs)),
				"Set max.poll.interval.ms a little above the longest time that one poll's records take, and well under the retention.", setting, scopes[0].setting(keyRetentionMs))
		}
	}
	if recordsOK && records > 0 && interval/records < leastMsPerRecord {
		return about(Info, fmt.Sprintf("a consumer that takes over %d ms a record leaves its group, and the same records are read again", interval/records),
			"Raise max.poll.interval.ms, or lower max.poll.records.", setting, recordsSetting)
	}
	return nil
}

func autoCommit(f *Facts) []Finding {
	if on, setting, _ := f.client(consumerRole).Bool("enable.auto.commit", true); on {
		return about(Info, "offsets are committed for what was polled, whether or not it was processed",
			"Set enable.auto.commit=false and commit after processing, unless each poll's records are done before the next poll.", setting)
	}
	return nil
}

func offsetReset(f *Facts) []Finding {
	const fix = "Set auto.offset.reset=none and handle the error, which a new group gets too."
	switch setting := f.client(consumerRole).Get("auto.offset.reset", "latest"); {
	case setting.Value == "latest":
		return about(Warning, "a consumer that has lost one record to retention jumps to the end, past all that is still there", fix+" Or set earliest, which skips only what is gone.", setting)
	case setting.Value == "earliest" || strings.HasPrefix(setting.Value, "by_duration:"):
		return about(Info, "a consumer that has lost records to retention goes on without them", fix, setting)
	}
	return nil
}
