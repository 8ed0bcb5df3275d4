package kafka

import (
	"context"
	"strconv"

	"github.com/IBM/sarama"
)

const topicsPerRequest = 1000

// Source says where a setting's value comes from.
type Source int

// The sources, strongest first.
const (
	SourceUnknown Source = iota // one that this package does not know
	SourceTopic                 // the topic's own override
	SourceBroker                // set dynamically for this broker
	SourceCluster               // set dynamically for all brokers
	SourceFile                  // server.properties
	// SourceDefault is Kafka's default. Brokers also give it for a topic's
	// retention.ms that comes from log.retention.hours or .minutes in the file.
	SourceDefault
)

var sources = map[sarama.ConfigSource]Source{
	sarama.SourceTopic:                SourceTopic,
	sarama.SourceDynamicBroker:        SourceBroker,
	sarama.SourceDynamicDefaultBroker: SourceCluster,
	sarama.SourceStaticBroker:         SourceFile,
	sarama.SourceDefault:              SourceDefault,
}

// ConfigValue is a setting's value in force.
type ConfigValue struct {
	Value  string
	Source Source
}

// Config is a topic's or a broker's settings, or why they are not known.
// Null values, secrets and empty defaults are left out.
type Config struct {
	Values map[string]ConfigValue
	Err    error
}

// TopicConfigs returns topics' settings as one broker sees them: what a topic
// inherits depends on who is asked. Every topic asked for is in the result.
// nil keys means all.
func (c *Client) TopicConfigs(ctx context.Context, brokerID int32, topics, keys []string) map[string]Config {
	return c.describeConfigs(ctx, brokerID, sarama.TopicResource, topics, keys)
}

// BrokerConfig returns a broker's own settings. nil keys means all.
func (c *Client) BrokerConfig(ctx context.Context, brokerID int32, keys []string) Config {
	name := strconv.Itoa(int(brokerID))
	return c.describeConfigs(ctx, brokerID, sarama.BrokerResource, []string{name}, keys)[name]
}

func (c *Client) describeConfigs(ctx context.Context, brokerID int32, kind sarama.ConfigResourceType, names, keys []string) map[string]Config {
	configs := make(map[string]Config, len(names))
	unanswered, err := inChunks(names, topicsPerRequest, func(chunk []string) error {
		request := &sarama.DescribeConfigsRequest{}
		for _, name := range chunk {
			request.Resources = append(request.Resources, &sarama.ConfigResource{Type: kind, Name: name, ConfigNames: keys})
			configs[name] = Config{Err: errOmitted}
		}
		response, err := call(ctx, c, brokerID, apiDescribeConfigs, func(broker *sarama.Broker, version int16) (*sarama.DescribeConfigsResponse, error) {
			request.Version = version
			return broker.DescribeConfigs(request)
		})
		if err != nil {
			return err
		}
		for _, resource := range response.Resources {
			if _, asked := configs[resource.Name]; asked {
				configs[resource.Name] = c.newConfig(resource)
			}
		}
		return nil
	})
	for _, name := range unanswered {
		configs[name] = Config{Err: err}
	}
	return configs
}

func (c *Client) newConfig(resource *sarama.ResourceResponse) Config {
	if code := sarama.KError(resource.ErrorCode); code != sarama.ErrNoError {
		acl := c.needs("DescribeConfigs on Cluster")
		if resource.Type == sarama.TopicResource {
			acl = c.needs(onTopic("DescribeConfigs", resource.Name))
		}
		return Config{Err: refusal(code, resource.ErrorMsg, acl)}
	}
	values := make(map[string]ConfigValue, len(resource.Configs))
	for _, entry := range resource.Configs {
		// sarama reads null as "". An empty value that someone has set is
		// real, though: an empty cleanup.policy turns retention off.
		if entry.Value == "" && (entry.Source == sarama.SourceDefault || entry.Sensitive) {
			continue
		}
		values[entry.Name] = ConfigValue{Value: entry.Value, Source: sources[entry.Source]}
	}
	return Config{Values: values}
}
