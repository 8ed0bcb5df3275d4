package broker

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/standalone/internal/wire"
	"github.com/retaind/retaind/disk/engine"
)

var brokerName = strconv.Itoa(engine.BrokerID)

// resource is what has configs.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

// BrokerConfigs describes every key that is read from server.properties.
func (b *Broker) BrokerConfigs() []engine.Config {
	return slices.Concat(b.store.BrokerConfigs(), b.settings.Configs)
}

func (b *Broker) describeConfigs(request *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	response := kmsg.NewPtrDescribeConfigsResponse()
	identity := func(asked kmsg.DescribeConfigsRequestResource) resource {
		return resource{asked.ResourceType, asked.ResourceName}
	}
	for _, asked := range wire.Distinct(request.Resources, identity) {
		answer := kmsg.DescribeConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
		configs, err := b.configsOf(asked.ResourceType, asked.ResourceName)
		answer.ErrorCode, answer.ErrorMessage = b.explain(asked.ResourceName, err)
		for _, config := range configs {
			if len(asked.ConfigNames) == 0 || slices.Contains(asked.ConfigNames, config.Name) {
				answer.Configs = append(answer.Configs, describeConfig(config, asked.ResourceType, request.IncludeSynonyms))
			}
		}
		response.Resources = append(response.Resources, answer)
	}
	return response
}

func (b *Broker) configsOf(kind kmsg.ConfigResourceType, name string) ([]engine.Config, error) {
	switch {
	case kind == kmsg.ConfigResourceTypeTopic:
		topic := b.byName(name)
		if topic.err != nil {
			return nil, topic.err
		}
		return topic.Configs(), nil
	case kind != kmsg.ConfigResourceTypeBroker:
		return nil, engine.Refuse(kerr.InvalidRequest, "retaind standalone has configs only for topics and the broker")
	case name == "":
		return nil, nil // the cluster-wide dynamic defaults
	case name != brokerName:
		return nil, engine.Refuse(kerr.InvalidRequest, "there is no broker %q, only broker %s", name, brokerName)
	}
	return append(b.BrokerConfigs(),
		engine.Config{Name: "broker.id", Value: brokerName, Type: kmsg.ConfigTypeInt, Source: engine.SourceStatic},
		engine.Config{Name: "node.id", Value: brokerName, Type: kmsg.ConfigTypeInt, Source: engine.SourceStatic},
		engine.Config{Name: "log.dirs", Value: b.store.Dir(), Type: kmsg.ConfigTypeString, Source: engine.SourceStatic},
	), nil
}

func describeConfig(config engine.Config, of kmsg.ConfigResourceType, withSynonyms bool) kmsg.DescribeConfigsResponseResourceConfig {
	described := kmsg.DescribeConfigsResponseResourceConfig{
		Name: config.Name, Value: valueOf(config), Source: config.Source, ConfigType: config.Type,
		IsDefault: config.Source == engine.SourceDefault,
	}
	if of == kmsg.ConfigResourceTypeTopic {
		described.IsDefault = config.Source != engine.SourceTopic
	} else {
		described.ReadOnly = true
	}
	if withSynonyms {
		for _, synonym := range config.Synonyms {
			described.ConfigSynonyms = append(described.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
				Name: synonym.Name, Value: new(synonym.Value), Source: synonym.Source,
			})
		}
	}
	return described
}

func valueOf(config engine.Config) *string {
	if config.Null {
		return nil
	}
	return new(config.Value)
}

func nullValue(key string) error { return engine.Refuse(kerr.InvalidConfig, "%s needs a value", key) }

func (b *Broker) alterable(target resource, named repeats[resource]) found {
	if target.kind != kmsg.ConfigResourceTypeTopic {
		return found{err: engine.Refuse(kerr.InvalidRequest, "retaind standalone changes only a topic's configs while it runs: edit server.properties and restart it")}
	}
	return b.byName(target.name).unless(named.check(target))
}

func (b *Broker) incrementalAlterConfigs(request *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	response := kmsg.NewPtrIncrementalAlterConfigsResponse()
	identity := func(asked kmsg.IncrementalAlterConfigsRequestResource) resource {
		return resource{asked.ResourceType, asked.ResourceName}
	}
	key := func(config kmsg.IncrementalAlterConfigsRequestResourceConfig) string { return config.Name }
	repeats := countRepeats(request.Resources, identity)
	for _, asked := range request.Resources {
		answer := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
		topic := b.alterable(identity(asked), repeats).unless(checkKeys(asked.Configs, key))
		err := alter(topic, asked.Configs, request.ValidateOnly)
		answer.ErrorCode, answer.ErrorMessage = b.explain(asked.ResourceName, err)
		response.Resources = append(response.Resources, answer)
	}
	return response
}

func alter(topic found, configs []kmsg.IncrementalAlterConfigsRequestResourceConfig, validateOnly bool) error {
	if topic.err != nil {
		return topic.err
	}
	var changes []engine.Change
	for _, config := range configs {
		if config.Value == nil && config.Op != kmsg.IncrementalAlterConfigOpDelete {
			return nullValue(config.Name)
		}
		change := engine.Change{Op: config.Op, Name: config.Name, Value: orEmpty(config.Value)}
		if topic.Name() == offsetsTopic && change.Name == onlyCompacted.Name && (change.Op != kmsg.IncrementalAlterConfigOpSet || change.Value != onlyCompacted.Value) {
			return errCommitPolicy
		}
		changes = append(changes, change)
	}
	return topic.Alter(changes, validateOnly)
}

// alterConfigs replaces all of a topic's overrides.
func (b *Broker) alterConfigs(request *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	response := kmsg.NewPtrAlterConfigsResponse()
	identity := func(asked kmsg.AlterConfigsRequestResource) resource {
		return resource{asked.ResourceType, asked.ResourceName}
	}
	key := func(config kmsg.AlterConfigsRequestResourceConfig) string { return config.Name }
	repeats := countRepeats(request.Resources, identity)
	for _, asked := range request.Resources {
		var overrides []engine.Setting
		for _, config := range asked.Configs {
			if config.Value != nil {
				overrides = append(overrides, engine.Setting{Name: config.Name, Value: *config.Value})
			}
		}
		topic := b.alterable(identity(asked), repeats).unless(checkKeys(asked.Configs, key))
		err := replaceSettings(topic, overrides, request.ValidateOnly)
		answer := kmsg.AlterConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
		answer.ErrorCode, answer.ErrorMessage = b.explain(asked.ResourceName, err)
		response.Resources = append(response.Resources, answer)
	}
	return response
}

func replaceSettings(topic found, overrides []engine.Setting, validateOnly bool) error {
	switch {
	case topic.err != nil:
		return topic.err
	case topic.Name() == offsetsTopic && !slices.Contains(overrides, onlyCompacted):
		return errCommitPolicy
	}
	return topic.ReplaceSettings(overrides, validateOnly)
}
