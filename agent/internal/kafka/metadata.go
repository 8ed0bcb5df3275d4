package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/retaind/retaind/policy/model"
)

const noLeader = -1

// Cluster is one broker's view of the cluster at one moment.
type Cluster struct {
	ID      string
	Brokers []int32 // the live ones, sorted
	Topics  []Topic // those the principal may describe, sorted by name
}

// Topic is a topic and where its partitions are.
type Topic struct {
	Name       string
	ID         string // base64, as in partition.metadata; "" before Kafka 2.8
	Internal   bool
	Err        error
	Partitions []Partition // sorted by id
}

// Partition is a partition and the brokers that hold it.
type Partition struct {
	ID       int32
	Leader   int32 // -1 if there is none
	Replicas []int32
}

// routes is what the last metadata said about where to send requests. It is
// never changed, only replaced.
type routes struct {
	source    string // the address that answered
	addresses map[int32]string
	// leaders has each topic's, by partition.
	leaders map[string][]int32
}

func (r *routes) leader(tp model.TopicPartition) (brokerID int32, found bool) {
	leaders := r.leaders[tp.Topic]
	if tp.Partition < 0 || int(tp.Partition) >= len(leaders) {
		return noLeader, false
	}
	return leaders[tp.Partition], true
}

// leadersOf gives no leader to a partition that a gap in the answer leaves out.
func leadersOf(topic Topic) []int32 {
	leaders := slices.Repeat([]int32{noLeader}, len(topic.Partitions))
	for _, partition := range topic.Partitions {
		if partition.ID >= 0 && int(partition.ID) < len(leaders) {
			leaders[partition.ID] = partition.Leader
		}
	}
	return leaders
}

// Metadata describes the cluster and all its topics. Later calls are routed by
// the last answer, so call it at the start of each cycle.
func (c *Client) Metadata(ctx context.Context) (Cluster, error) {
	response, source, err := c.fetchMetadata(ctx, nil)
	if err != nil {
		return Cluster{}, err
	}
	found := &routes{source: source, addresses: brokerAddresses(response), leaders: make(map[string][]int32, len(response.Topics))}
	cluster := Cluster{ID: orEmpty(response.ClusterID), Brokers: slices.Sorted(maps.Keys(found.addresses))}
	for _, described := range response.Topics {
		topic := c.newTopic(described)
		cluster.Topics = append(cluster.Topics, topic)
		found.leaders[topic.Name] = leadersOf(topic)
	}
	slices.SortFunc(cluster.Topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.routes == nil && c.options.GreetsAll {
		c.greetAll(found)
	}
	c.routes = found
	return cluster, nil
}

// HiddenTopics returns those of the topics that an ACL keeps out of Metadata,
// each with its Err. The broker does not tell whether such a topic exists.
func (c *Client) HiddenTopics(ctx context.Context, topics []string) ([]Topic, error) {
	// Naming one of Kafka's own topics can create it.
	topics = slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return strings.HasPrefix(topic, "__") })
	if len(topics) == 0 {
		return nil, nil
	}
	response, _, err := c.fetchMetadata(ctx, topics)
	if err != nil {
		return nil, err
	}
	var hidden []Topic
	for _, described := range response.Topics {
		if topic := c.newTopic(described); errors.Is(topic.Err, ErrDenied) {
			hidden = append(hidden, topic)
		}
	}
	slices.SortFunc(hidden, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return hidden, nil
}

func (c *Client) newTopic(described *sarama.TopicMetadata) Topic {
	topic := Topic{Name: described.Name, Internal: described.IsInternal}
	if described.Err != sarama.ErrNoError {
		topic.Err = refusal(described.Err, "", c.needs(onTopic("Describe", described.Name)))
	}
	if described.Uuid != (sarama.Uuid{}) {
		topic.ID = described.Uuid.String()
	}
	topic.Partitions = slices.Grow(topic.Partitions, len(described.Partitions))
	for _, p := range described.Partitions {
		topic.Partitions = append(topic.Partitions, Partition{ID: p.ID, Leader: p.Leader, Replicas: p.Replicas})
	}
	slices.SortFunc(topic.Partitions, func(a, b Partition) int { return cmp.Compare(a.ID, b.ID) })
	return topic
}

func brokerAddresses(response *sarama.MetadataResponse) map[int32]string {
	addresses := make(map[int32]string, len(response.Brokers))
	for _, broker := range response.Brokers {
		addresses[broker.ID()] = broker.Addr()
	}
	return addresses
}

// fetchMetadata asks each known address in turn until one answers, and says
// which did. nil topics means all. Name an internal topic only if it exists:
// brokers before 2.8 create it, whatever the request says.
func (c *Client) fetchMetadata(ctx context.Context, topics []string) (*sarama.MetadataResponse, string, error) {
	sources := c.metadataSources()
	if len(sources) == 0 {
		return nil, "", errors.New("no broker address is known: set kafka.bootstrap or pass --bootstrap")
	}
	type answer struct {
		source   int
		response *sarama.MetadataResponse
		err      error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers, asked := make(chan answer, len(sources)), 0
	askUpTo := func(count int) {
		for ; asked < min(count, len(sources)); asked++ {
			go func(source int) {
				response, err := c.metadataFrom(ctx, sources[source], topics)
				answers <- answer{source, response, during(sources[source], err)}
			}(asked)
		}
	}
	// Bootstrap addresses that hang share one timeout. Later, all brokers would be too many to ask at once.
	var impatience <-chan time.Time
	if c.lastRoutes() == nil {
		impatience = time.After(c.options.Timeout / 8)
	}
	failures := make([]error, len(sources))
	askUpTo(1)
	for failed := 0; failed < asked; {
		select {
		case <-impatience:
			askUpTo(len(sources))
		case got := <-answers:
			if got.err == nil {
				return got.response, sources[got.source], nil
			}
			failures[got.source] = got.err
			failed++
			if ctx.Err() == nil && !errors.Is(got.err, errClosed) {
				askUpTo(asked + 1)
			}
		}
	}
	return nil, "", fmt.Errorf("cannot reach Kafka: %w", joinErrors(failures))
}

func (c *Client) metadataFrom(ctx context.Context, address string, topics []string) (response *sarama.MetadataResponse, err error) {
	err = c.inquire(ctx, address, func(conn *connection) (err error) {
		request := &sarama.MetadataRequest{Topics: topics, AllowAutoTopicCreation: false}
		request.Version, err = conn.version(apiMetadata)
		if err == nil {
			response, err = conn.broker.GetMetadata(request)
		}
		return err
	})
	if err == nil && len(response.Brokers) == 0 {
		// Taken at its word, this answer says that every topic is deleted.
		return nil, errors.New("the broker is starting and knows nothing of the cluster yet")
	}
	return response, err
}

// metadataSources starts with the address that answered last, so that a hung
// bootstrap broker does not cost a timeout every cycle.
func (c *Client) metadataSources() []string {
	candidates := c.options.Bootstrap
	if known := c.lastRoutes(); known != nil {
		candidates = slices.Concat([]string{known.source}, candidates, slices.Sorted(maps.Values(known.addresses)))
	}
	var sources []string
	for _, address := range candidates {
		if !slices.Contains(sources, address) {
			sources = append(sources, address)
		}
	}
	return sources
}

func (c *Client) lastRoutes() *routes {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.routes
}

// currentRoutes fetches metadata only if there has been none yet.
func (c *Client) currentRoutes(ctx context.Context) (*routes, error) {
	if c.lastRoutes() == nil {
		if _, err := c.Metadata(ctx); err != nil {
			return nil, err
		}
	}
	return c.lastRoutes(), nil
}
