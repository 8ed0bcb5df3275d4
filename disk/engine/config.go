package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Setting is a topic's own value for one of Kafka's topic keys.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Change alters one of a topic's settings.
type Change struct {
	Op          kmsg.IncrementalAlterConfigOp
	Name, Value string
}

// The sources of a value, strongest first.
const (
	SourceTopic   = kmsg.ConfigSourceDynamicTopicConfig
	SourceStatic  = kmsg.ConfigSourceStaticBrokerConfig // server.properties
	SourceDefault = kmsg.ConfigSourceDefaultConfig
)

// Config describes the value that is in force for a key.
type Config struct {
	Name, Value string
	// Null marks a broker key that is not set and has no default, such as log.retention.ms.
	Null   bool
	Type   kmsg.ConfigType
	Source kmsg.ConfigSource
	// Synonyms are the values that bear on the key, strongest first, each in its own key's unit.
	Synonyms []Synonym
}

// Synonym is one value that a key has or would inherit.
type Synonym struct {
	Name, Value string
	Source      kmsg.ConfigSource
}

// defaults are the engine's keys as server.properties sets them.
type defaults []Setting

func readDefaults(lookup func(string) (string, bool)) (static defaults, store storeSettings, err error) {
	for _, key := range allKeys() {
		for _, inherited := range key.inherits {
			if value, ok := lookup(inherited.name); ok {
				static = append(static, Setting{inherited.name, strings.TrimSpace(value)})
			}
		}
	}
	if _, err := resolve(store.keys(), static, nil); err != nil {
		return nil, store, err
	}
	_, _, err = static.forTopic(nil)
	return static, store, err
}

// forTopic checks a topic's overrides and returns what is in force with them.
func (d defaults) forTopic(overrides []Setting) (*settings, []Config, error) {
	var values settings
	keys := values.keys()
	for at, override := range overrides {
		if _, err := topicKey(keys, override.Name); err != nil {
			return nil, nil, err
		}
		if indexOf(overrides, override.Name) != at {
			return nil, nil, fmt.Errorf("%w: %s is given twice", ErrInvalidConfig, override.Name)
		}
	}
	configs, err := resolve(keys, d, overrides)
	if err == nil && values.minCompactionLagMs > values.maxCompactionLagMs {
		err = fmt.Errorf("%w: min.compaction.lag.ms (%d) must not be above max.compaction.lag.ms (%d)",
			ErrInvalidConfig, values.minCompactionLagMs, values.maxCompactionLagMs)
	}
	if err != nil {
		return nil, nil, err
	}
	return &values, configs, nil
}

func topicKey(keys []key, name string) (key, error) {
	for _, key := range keys {
		if key.name == name {
			return key, nil
		}
	}
	return key{}, fmt.Errorf("%w: %q is not one of Kafka's topic settings", ErrInvalidConfig, name)
}

func indexOf(settings []Setting, name string) int {
	return slices.IndexFunc(settings, func(setting Setting) bool { return setting.Name == name })
}

func resolve(keys []key, static defaults, overrides []Setting) ([]Config, error) {
	configs := make([]Config, 0, len(keys))
	for _, key := range keys {
		config := Config{Name: key.name, Value: key.fallback, Type: key.kind, Source: SourceDefault}
		config.Synonyms = static.synonyms(key.inherits, key.fallback)
		if at := indexOf(overrides, key.name); at >= 0 {
			config.Synonyms = slices.Insert(config.Synonyms, 0, Synonym{key.name, strings.TrimSpace(overrides[at].Value), SourceTopic})
		} else if key.name == internalSegmentBytesKey {
			continue // as in Kafka, it shows only where it is set
		}
		strongest := Synonym{Name: key.name}
		if len(config.Synonyms) > 0 {
			strongest = config.Synonyms[0]
			config.Value, config.Source = inTopicUnit(key.inherits, strongest), strongest.Source
		}
		// A broker takes any negative retention time for no limit, and refuses 0.
		if key.name == retentionMsKey && config.Source == SourceStatic {
			if ms, err := strconv.ParseInt(config.Value, 10, 64); err == nil && ms < 0 {
				config.Value = "-1"
			} else if err == nil && ms == 0 {
				return nil, fmt.Errorf("%w: %s=0 would delete everything; -1 means no limit", ErrInvalidConfig, strongest.Name)
			}
		}
		if err := key.set(config.Value); err != nil {
			return nil, fmt.Errorf("%w: %s=%s: %w", ErrInvalidConfig, strongest.Name, strongest.Value, err)
		}
		configs = append(configs, config)
	}
	return configs, nil
}

// synonyms lists the broker keys that are set, and then the default.
func (d defaults) synonyms(inherits []brokerKey, fallback string) []Synonym {
	var synonyms []Synonym
	for _, key := range inherits {
		if at := indexOf(d, key.name); at >= 0 {
			synonyms = append(synonyms, Synonym{key.name, d[at].Value, SourceStatic})
		}
	}
	if len(inherits) > 0 {
		weakest := inherits[len(inherits)-1]
		synonyms = append(synonyms, Synonym{weakest.name, cmp.Or(weakest.fallback, fallback), SourceDefault})
	}
	return synonyms
}

// inTopicUnit turns minutes and hours into ms. It leaves what is not a number for the key to refuse.
func inTopicUnit(inherits []brokerKey, synonym Synonym) string {
	at := slices.IndexFunc(inherits, func(key brokerKey) bool { return key.name == synonym.Name })
	number, err := strconv.ParseInt(synonym.Value, 10, 64)
	if at < 0 || inherits[at].scale == 0 || err != nil || number < 0 {
		return synonym.Value
	}
	if scale := inherits[at].scale; number <= math.MaxInt64/scale {
		return strconv.FormatInt(number*scale, 10)
	}
	return never
}

func allKeys() []key { return append(new(settings).keys(), new(storeSettings).keys()...) }

// BrokerConfigs describes every key of server.properties that the engine reads, by name.
func (s *Store) BrokerConfigs() []Config {
	var configs []Config
	for _, group := range allKeys() {
		synonyms := s.defaults.synonyms(group.inherits, group.fallback)
		for _, key := range group.inherits {
			config := Config{Name: key.name, Null: true, Type: group.kind, Source: SourceDefault, Synonyms: slices.Clone(synonyms)}
			if key.scale > 1 {
				config.Type = kmsg.ConfigTypeInt
			}
			if at := slices.IndexFunc(synonyms, func(synonym Synonym) bool { return synonym.Name == key.name }); at >= 0 {
				config.Value, config.Source, config.Null = synonyms[at].Value, synonyms[at].Source, false
			}
			configs = append(configs, config)
		}
	}
	slices.SortFunc(configs, func(a, b Config) int { return cmp.Compare(a.Name, b.Name) })
	return configs
}

// apply returns overrides with the changes made. A list starts from the value in force.
func (d defaults) apply(overrides []Setting, changes []Change) ([]Setting, error) {
	overrides = slices.Clone(overrides)
	keys := new(settings).keys()
	for _, change := range changes {
		key, err := topicKey(keys, change.Name)
		if err != nil && change.Op != kmsg.IncrementalAlterConfigOpDelete {
			return nil, err
		}
		value := change.Value
		switch change.Op {
		case kmsg.IncrementalAlterConfigOpSet, kmsg.IncrementalAlterConfigOpDelete:
		case kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract:
			if key.kind != kmsg.ConfigTypeList {
				return nil, fmt.Errorf("%w: %s is not a list, so it can only be set or deleted", ErrInvalidConfig, change.Name)
			}
			_, configs, err := d.forTopic(overrides)
			if err != nil {
				return nil, err
			}
			value = editList(configs[slices.IndexFunc(configs, func(config Config) bool { return config.Name == change.Name })].Value, change)
		default:
			return nil, fmt.Errorf("%w: operation %d on %s is unknown", ErrInvalidConfig, change.Op, change.Name)
		}
		overrides = slices.DeleteFunc(overrides, func(setting Setting) bool { return setting.Name == change.Name })
		if change.Op != kmsg.IncrementalAlterConfigOpDelete {
			overrides = append(overrides, Setting{change.Name, value})
		}
	}
	return overrides, nil
}

func editList(list string, change Change) string {
	members := listMembers(list)
	for _, member := range listMembers(change.Value) {
		if change.Op == kmsg.IncrementalAlterConfigOpSubtract {
			members = slices.DeleteFunc(members, func(present string) bool { return present == member })
		} else if !slices.Contains(members, member) {
			members = append(members, member)
		}
	}
	return strings.Join(members, ",")
}
