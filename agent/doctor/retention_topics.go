package doctor

import (
	"regexp"
	"strings"

	"github.com/retaind/retaind/policy/retention"
)

var topicChecks = []Check{{
	ID: "retention.compact-only-limit", Severities: warningOrInfo, Needs: onLimits, Run: eachScope(compactOnlyLimit),
	Summary: "A limit is set where `cleanup.policy` is `compact` alone. Info if it only repeats the default.",
	Why:     "Compaction keeps the last record of every key for ever, so the data grows with the keys.",
}, {
	ID: "retention.state-topic-expires", Severities: onlyWarning, Needs: []Need{needTopicsOwnSettings}, Run: eachTopic(stateTopicExpires),
	Summary: "A topic named like a Debezium schema history, Kafka Connect's or MirrorMaker's configs, offsets or status, or `_schemas` has a limit.",
	Why:     "Its owner reads it from the beginning at each start, so the loss shows only at the next restart.",
}}

// stateTopic is a kind of topic that is somebody's only copy of their state.
type stateTopic struct {
	name     *regexp.Regexp
	what     string
	settings string
}

var stateTopics = []stateTopic{
	{regexp.MustCompile(`(?i)(^|[._-])(schema[._-]?history|db[._-]?history|schema-changes)($|[._-])`), "a schema history", "retention.ms=-1,retention.bytes=-1"},
	{regexp.MustCompile(`(?i)(^|[._-])connect(-cluster)?[._-](configs?|offsets?|status(es)?)$`), "Kafka Connect's state", "cleanup.policy=compact"},
	{regexp.MustCompile(`^mm2-(configs|offsets|status)\..+\.internal$`), "MirrorMaker's state", "cleanup.policy=compact"},
	{regexp.MustCompile(`^_schemas$`), "a schema registry's store", "cleanup.policy=compact"},
}

// mustKeepAll knows such a topic by its name, and returns nil for any other.
func mustKeepAll(topic string) *stateTopic {
	for index, kind := range stateTopics {
		if kind.name.MatchString(topic) {
			return &stateTopics[index]
		}
	}
	return nil
}

func stateTopicExpires(topic scope) *Finding {
	kind, limits := mustKeepAll(topic.Name), topic.limits()
	if kind == nil || topic.Assumed || limits == (retention.Limits{Ms: -1, Bytes: -1}) {
		return nil
	}
	finding, limit := topic.finding(Warning, keyRetentionMs), "after "+spanOfMs(limits.Ms)
	if limits.Ms < 0 {
		finding, limit = topic.finding(Warning, keyRetentionBytes), "beyond "+sizeOf(float64(limits.Bytes))
	}
	finding.Message = "by its name it is " + kind.what + ", but Kafka deletes its records " + limit
	finding.Fix, finding.Command = "If it is that, set "+kind.settings+".", topic.facts.alterTopic(topic.Name, "--add-config", kind.settings)
	return finding
}

func compactOnlyLimit(s scope) *Finding {
	if s.Settings.Delete || !s.Settings.Compact {
		return nil
	}
	// Tools that write out every setting repeat the default.
	usual := map[string]int64{keyRetentionMs: weekMs, keyRetentionBytes: -1}
	limits, meant := finite(s.Settings.RetentionMs.Value, s.Settings.RetentionBytes.Value), false
	var keys []string
	for index, key := range []string{keyRetentionMs, keyRetentionBytes} {
		limit := valueOf(s.Settings, key)
		if []int64{limits.Ms, limits.Bytes}[index] < 0 || !limit.Override && (!s.isDefault() || !s.setting(key).Set) {
			continue
		}
		keys = append(keys, key)
		meant = meant || limit.Value != usual[key] && (s.isDefault() || limit.Value != valueOf(*s.defaults, key).Value)
	}
	if len(keys) == 0 {
		return nil
	}
	finding := s.finding(warningIf(meant), keys...)
	finding.Message = "cleanup.policy is compact alone, which ignores " + strings.Join(keys, " and ")
	finding.Fix = "Remove the limit. Or, if a key's last record may be lost, make the policy compact,delete."
	if s.isDefault() {
		// Removing the default, or adding delete to it, would delete other topics' data.
		finding.Fix = "Keep the limit if topics with their own cleanup.policy=delete inherit it. Give that policy to each topic that should expire."
	} else {
		finding.Command = s.facts.alterTopic(s.Name, "--delete-config", strings.Join(keys, ","))
	}
	return finding
}
