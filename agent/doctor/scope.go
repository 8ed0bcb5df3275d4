package doctor

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

const (
	keyRetentionMs    = "retention.ms"
	keyRetentionBytes = "retention.bytes"
	keySegmentMs      = "segment.ms"
	keySegmentBytes   = "segment.bytes"

	hourMs = int64(time.Hour / time.Millisecond)
	weekMs = 168 * hourMs
	// centuryMs is as good as no limit. Debezium writes the largest int64 for that.
	centuryMs = 100 * 365 * 24 * hourMs

	defaultSubject = "the broker's default"
	onTopic        = "set on the topic"
)

// inheritedFrom lists the broker keys behind a topic key, strongest first.
var inheritedFrom = map[string][]string{
	keyRetentionMs:    {"log.retention.ms", "log.retention.minutes", "log.retention.hours"},
	keyRetentionBytes: {"log.retention.bytes"},
	keySegmentMs:      {"log.roll.ms", "log.roll.hours"},
	keySegmentBytes:   {"log.segment.bytes"},
}

// scope is what retention settings apply to: one topic, or with no name the broker's default.
type scope struct {
	Topic
	facts    *Facts
	defaults *retention.Settings
}

func needDefaults(f *Facts) string {
	if reason := needBrokerSettings(f); reason != "" {
		return reason
	}
	if _, err := retention.InheritedSettings(f.Broker.Lookup); err != nil {
		return "the broker's retention settings cannot be read: " + err.Error()
	}
	return ""
}

func needSegmentDefaults(f *Facts) string {
	for _, key := range slices.Concat(inheritedFrom[keySegmentMs], inheritedFrom[keySegmentBytes]) {
		if _, setting, ok := f.Broker.Int(key, 0); !ok {
			return "the broker's segment settings cannot be read: " + setting.String()
		}
	}
	return ""
}

// needLimits is met by the topics' own settings, also where the broker's are refused.
func needLimits(f *Facts) string {
	return unless(len(f.Topics) > 0, needDefaults(f))
}

// scopes returns the broker's default, if it is known, and then each topic that is not Kafka's own.
func (f *Facts) scopes() []scope {
	var scopes []scope
	defaults, err := retention.InheritedSettings(f.Broker.Lookup)
	if err == nil && f.Broker != nil {
		scopes = append(scopes, scope{Topic{Topic: model.Topic{Settings: defaults}}, f, &defaults})
	}
	for _, topic := range f.Topics {
		if !topic.Internal {
			scopes = append(scopes, scope{topic, f, &defaults})
		}
	}
	return scopes
}

// topicScopes is scopes without the default.
func (f *Facts) topicScopes() []scope {
	return slices.DeleteFunc(f.scopes(), scope.isDefault)
}

// judgeEach collects the findings about items.
func judgeEach[T any](items []T, judge func(T) *Finding) (findings []Finding) {
	for _, item := range items {
		if finding := judge(item); finding != nil {
			findings = append(findings, *finding)
		}
	}
	return findings
}

// eachTopic judges each topic that is not Kafka's own.
func eachTopic(judge func(scope) *Finding) func(*Facts) []Finding {
	return func(f *Facts) []Finding { return judgeEach(f.topicScopes(), judge) }
}

// eachScope judges the default and each topic. What a topic only inherits is said once, of the default.
func eachScope(judge func(scope) *Finding) func(*Facts) []Finding {
	return func(f *Facts) []Finding {
		var inherited Finding
		return judgeEach(f.scopes(), func(s scope) *Finding {
			finding := judge(s)
			switch {
			case finding == nil:
			case s.isDefault():
				inherited = *finding
			case finding.Value == inherited.Value && finding.Where == inherited.Where && compareSeverity(*finding, inherited) >= 0:
				return nil
			}
			return finding
		})
	}
}

func (s scope) isDefault() bool { return s.Name == "" }

// isHeld is true while retaind has raised the topic's limits, which are then nobody's mistake.
func (s scope) isHeld() bool {
	return slices.ContainsFunc(s.facts.Report.Holds, func(hold report.Hold) bool { return hold.Topic == s.Name })
}

// limits are those at which readers lose data; -1 is none.
func (s scope) limits() retention.Limits {
	if !s.Settings.Delete {
		return retention.Limits{Ms: -1, Bytes: -1}
	}
	return finite(s.Settings.RetentionMs.Value, s.Settings.RetentionBytes.Value)
}

// isCapped is true if the size limit was chosen and the time limit only inherited, so that nobody counts on it.
func (s scope) isCapped() bool {
	if s.Settings.RetentionMs.Override {
		return false
	}
	return s.Settings.RetentionBytes.Override || !s.setting(keyRetentionMs).Set
}

// diskLimits are those that free the broker's disk.
func (s scope) diskLimits() retention.Limits {
	limits := s.Settings.DiskRetention()
	return finite(limits.Ms, limits.Bytes)
}

func finite(ms, bytes int64) retention.Limits {
	if ms >= centuryMs {
		ms = -1
	}
	if bytes == math.MaxInt64 {
		bytes = -1
	}
	return retention.Limits{Ms: ms, Bytes: bytes}
}

// setting returns one of the keys of inheritedFrom as it was written: on the topic, or on the broker.
func (s scope) setting(key string) Setting {
	value := valueOf(s.Settings, key)
	if value.Override || value.Value != valueOf(*s.defaults, key).Value {
		where := onTopic
		if !value.Override && s.facts.Broker == nil {
			where = "the topic's settings in force"
		}
		return Setting{Key: key, Value: strconv.FormatInt(value.Value, 10), Where: where, Set: true}
	}
	for _, brokerKey := range inheritedFrom[key] {
		if setting := s.facts.Broker[brokerKey]; setting.Set {
			return setting
		}
	}
	return Setting{Key: inheritedFrom[key][0], Value: strconv.FormatInt(value.Value, 10), Where: kafkaDefault}
}

func valueOf(settings retention.Settings, key string) retention.Limit {
	switch key {
	case keyRetentionMs:
		return settings.RetentionMs
	case keyRetentionBytes:
		return settings.RetentionBytes
	case keySegmentMs:
		return retention.Limit{Value: settings.SegmentMs}
	}
	return retention.Limit{Value: settings.SegmentBytes}
}

// key is the name under which to change a topic key in this scope.
func (s scope) key(key string) string {
	if s.isDefault() {
		return inheritedFrom[key][0]
	}
	return key
}

// finding starts a finding about some of the keys of inheritedFrom.
func (s scope) finding(severity Severity, keys ...string) *Finding {
	var settings []Setting
	for _, key := range keys {
		settings = append(settings, s.setting(key))
	}
	finding := Finding{Severity: severity, Subject: s.Name, Topic: s.Name}
	if finding.Value, finding.Where = seen(settings...); s.isDefault() {
		finding.Subject = defaultSubject
	}
	return &finding
}

// command sets a key on the topic. The default is changed in a file, so it has none.
func (s scope) command(key string, value int64) string {
	if s.isDefault() {
		return ""
	}
	return s.facts.alterTopic(s.Name, "--add-config", key+"="+strconv.FormatInt(value, 10))
}
