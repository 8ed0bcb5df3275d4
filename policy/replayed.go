package policy

import (
	"slices"
	"strings"
)

// replayedTopics are those that Kafka or its tools read from the start, under their usual names.
var replayedTopics = []string{
	"__*", "_schemas", "_confluent*",
	// Connect's and MirrorMaker's state
	"*connect*-configs", "*connect*-offsets", "*connect*-status", "*connect*_configs", "*connect*_offsets", "*connect*_status*", "mm2-*.internal",
	// Debezium's schema history
	"*schema-history*", "*schema_history*", "*schemahistory*", "*schema-changes*", "*dbhistory*",
	// Kafka Streams
	"*-changelog",
}

// mayCut is false for a topic that must stay whole, unless the rule names it in full. Nothing allows it for Kafka's own.
func (t *topicView) mayCut(mustStayWhole bool) bool {
	if strings.HasPrefix(t.name, "__") {
		return false
	}
	return slices.Contains(t.rule.Topics, t.name) || (!mustStayWhole && !matchesAny(replayedTopics, t.name))
}

// whyNeverTrimmed says why no reclaim may take the topic's oldest records, whoever has read them.
func (t *topicView) whyNeverTrimmed() string {
	switch barred := t.whyNeverChanged(); {
	case barred != "" || t.mayCut(t.Settings.Compact):
		return barred
	case t.Settings.Compact:
		return "it is compacted, so an old segment may hold a key's only value" + t.howToAllow()
	}
	return "it is read again from its start" + t.howToAllow()
}

// whyNeverShortened says why the rule's declared retention may not lower the topic's limits.
func (t *topicView) whyNeverShortened() string {
	keepsAll := !slices.ContainsFunc(heldKeys, func(key string) bool { return !t.cameUnlimited(key) })
	switch {
	case t.mayCut(keepsAll):
		return ""
	case keepsAll:
		return "it has neither limit, so somebody means it to keep everything" + t.howToAllow()
	}
	return "it is read again from its start" + t.howToAllow()
}

// cameUnlimited is false for a limit that the rule itself has lifted, on its way to setting the other.
func (t *topicView) cameUnlimited(key string) bool {
	declared, _ := t.declared(key)
	isLifted := declared.Value < 0 && slices.Contains(t.hold.intent.Declared, DeclaredSetting{Key: key, Value: -1})
	return limitOf(t.mostKeptBy(key, *t.hold.baseline.limit(key))) < 0 && !isLifted
}

func (t *topicView) howToAllow() string {
	if strings.HasPrefix(t.name, "__") {
		return ""
	}
	return "; only a rule that names it in full can cut it"
}
