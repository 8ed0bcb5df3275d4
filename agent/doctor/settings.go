package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/disk/properties"
)

const (
	kafkaDefault = "Kafka's default"
	dynamically  = "set dynamically"
)

// Setting is a key's value, and where it comes from.
type Setting struct {
	Key, Value string
	// Where is a file and line, or words such as "Kafka's default".
	Where string
	// Set is false for a default.
	Set bool
}

// String reads as in a properties file.
func (s Setting) String() string { return s.Key + "=" + s.Value }

func (s Setting) isDynamic() bool { return strings.HasPrefix(s.Where, dynamically) }

// finding starts a finding about the setting.
func (s Setting) finding(severity Severity, message, fix string) Finding {
	return Finding{Severity: severity, Subject: s.Key, Value: s.String(), Where: s.Where, Message: message, Fix: fix}
}

// about makes the one finding of a check on several settings. The first is its subject.
func about(severity Severity, message, fix string, settings ...Setting) []Finding {
	finding := settings[0].finding(severity, message, fix)
	finding.Value, finding.Where = seen(settings...)
	return []Finding{finding}
}

// seen joins settings into a finding's Value and Where.
func seen(settings ...Setting) (value, where string) {
	value, where = settings[0].String(), settings[0].Where
	differ := slices.ContainsFunc(settings, func(other Setting) bool { return other.Where != where })
	for _, setting := range settings[1:] {
		if value += ", " + setting.String(); differ {
			where += ", " + setting.Where
		}
	}
	return value, where
}

// Settings are a broker's, a topic's or a client's, by key. A nil one has only defaults.
type Settings map[string]Setting

// FileSettings returns what Java reads from a properties file, trimmed as Kafka trims it.
func FileSettings(path string, file properties.File) Settings {
	settings := Settings{}
	for _, entry := range file.Entries() {
		settings[entry.Key] = settingOf(path, entry)
	}
	return settings
}

func settingOf(path string, entry properties.Entry) Setting {
	value := strings.TrimFunc(entry.Value, func(r rune) bool { return r <= ' ' })
	return Setting{Key: entry.Key, Value: value, Where: fmt.Sprintf("%s:%d", path, entry.Line), Set: true}
}

// overlaid returns the file's settings as a running broker reports them. A
// value keeps its file and line if the two agree. What the broker does not
// report, such as secrets and per-listener keys, stays as in the file.
func (s Settings) overlaid(values map[string]kafka.ConfigValue) Settings {
	effective := make(Settings, len(values))
	maps.Copy(effective, s)
	for key, value := range values {
		setting := reported(key, value)
		if inFile, ok := s[key]; ok && value.Source == kafka.SourceFile && strings.EqualFold(inFile.Value, value.Value) {
			setting.Where = inFile.Where
		}
		effective[key] = setting
	}
	for _, synonyms := range inheritedFrom {
		effective.settle(synonyms, s, values)
	}
	return effective
}

// settle corrects the keys that give one time in several units, strongest first.
// A broker reports the last always, and the others only if it runs with them.
// Under a dynamic value it reports the weaker ones as defaults, whatever its file says.
func (s Settings) settle(synonyms []string, file Settings, values map[string]kafka.ConfigValue) {
	_, reportsThem := values[synonyms[len(synonyms)-1]]
	for at, key := range synonyms {
		_, isReported := values[key]
		switch hidden := at > 0 && s[synonyms[0]].isDynamic(); {
		case hidden && file[key].Set:
			s[key] = file[key]
		case hidden, reportsThem && !isReported:
			delete(s, key)
		}
	}
}

var sourceWords = map[kafka.Source]string{
	kafka.SourceUnknown: "the running broker",
	kafka.SourceTopic:   onTopic,
	kafka.SourceBroker:  dynamically + " for this broker",
	kafka.SourceCluster: dynamically + " for all brokers",
	kafka.SourceFile:    "the file that the broker started with",
	kafka.SourceDefault: kafkaDefault,
}

func reported(key string, value kafka.ConfigValue) Setting {
	return Setting{Key: key, Value: value.Value, Where: sourceWords[value.Source], Set: value.Source != kafka.SourceDefault}
}

// Lookup returns the value of a key that somebody has set.
func (s Settings) Lookup(key string) (string, bool) { return s[key].Value, s[key].Set }

// Get returns the setting, or else Kafka's default, which the caller knows.
func (s Settings) Get(key, fallback string) Setting {
	if setting, ok := s[key]; ok {
		return setting
	}
	return Setting{Key: key, Value: fallback, Where: kafkaDefault}
}

// Int is Get for a whole number. ok is false for any other value, on which a check should stay silent.
func (s Settings) Int(key string, fallback int64) (value int64, setting Setting, ok bool) {
	setting = s.Get(key, strconv.FormatInt(fallback, 10))
	value, err := strconv.ParseInt(setting.Value, 10, 64)
	return value, setting, err == nil
}

// Bool is Int for true and false.
func (s Settings) Bool(key string, fallback bool) (value bool, setting Setting, ok bool) {
	setting = s.Get(key, strconv.FormatBool(fallback))
	value = strings.EqualFold(setting.Value, "true")
	return value, setting, value || strings.EqualFold(setting.Value, "false")
}

// members are those of a value with commas.
func (s Setting) members() (members []string) {
	for member := range strings.SplitSeq(s.Value, ",") {
		if member = strings.TrimSpace(member); member != "" {
			members = append(members, member)
		}
	}
	return members
}
