package kafkatest

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

const (
	requestTimeout = 90 * time.Second
	// settleTimeout is how long a change may take to show on every broker.
	settleTimeout = time.Minute
)

// Client prepares and inspects a cluster for one test. Its methods fail the
// test, so call them from the test's goroutine; TryProduce and TryCommit are for
// others. A change has reached every live broker when its method returns.
type Client struct {
	t         testing.TB
	bootstrap []string
	kafka     *kgo.Client
	leaders   sync.Map // partitionKey to broker id
}

type partitionKey struct {
	topic     string
	partition int32
}

// NewClient returns a client that is closed when the test ends. It works with
// kfake too.
func NewClient(t testing.TB, bootstrap ...string) *Client {
	t.Helper()
	// Later versions name topics by id.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 7)
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 8)
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 7)
	versions.SetMaxKeyVersion(kmsg.DeleteTopics.Int16(), 5)

	c := &Client{t: t, bootstrap: bootstrap}
	c.kafka = c.connect(kgo.MaxVersions(versions))
	t.Cleanup(c.kafka.Close)
	return c
}

// Client returns a client for the cluster.
func (c *Cluster) Client(t testing.TB) *Client {
	t.Helper()
	return NewClient(t, c.Bootstrap()...)
}

func (c *Client) connect(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(c.bootstrap...),
		kgo.ClientID("kafkatest"),
		kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return pollInterval }),
	)...)
	c.check("connect", err)
	return client
}

// Request sends a request that has no method here. The caller checks the error
// codes in the response.
func (c *Client) Request(request kmsg.Request) kmsg.Response {
	c.t.Helper()
	response, err := send[kmsg.Response](c.kafka, request)
	c.check(kmsg.NameForKey(request.Key()), err)
	return response
}

func (c *Client) check(action string, err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%s: %v", action, err)
	}
}

// send does not use the test's context, which has ended when clean-ups run.
func send[R kmsg.Response](to kmsg.Requestor, request kmsg.Request) (R, error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	response, err := to.Request(ctx, request)
	if err != nil {
		var none R
		return none, err
	}
	return response.(R), nil
}

// retry repeats a request while Kafka says that its error will pass, as those
// of a new topic, leader or coordinator do.
func retry(attempt func() error) error {
	var last error
	if err := poll(settleTimeout, func() error {
		if last = attempt(); kerr.IsRetriable(last) {
			return last
		}
		return nil
	}); err != nil {
		return err
	}
	return last
}

func codeError(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if err != nil && message != nil {
		return fmt.Errorf("%w (%s)", err, *message)
	}
	return err
}

// onEveryBroker waits until check passes on each live broker.
func (c *Client) onEveryBroker(check func(*kgo.Broker) error) error {
	return poll(settleTimeout, func() error {
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{}
		metadata, err := send[*kmsg.MetadataResponse](c.kafka, request)
		if err != nil {
			return err
		}
		for _, broker := range metadata.Brokers {
			if err := check(c.kafka.Broker(int(broker.NodeID))); err != nil {
				return fmt.Errorf("broker %d: %w", broker.NodeID, err)
			}
		}
		return nil
	})
}

// onLeader retries a request on a partition's leader, following it if it moves.
func (c *Client) onLeader(topic string, partition int32, attempt func(*kgo.Broker) error) error {
	key := partitionKey{topic, partition}
	return retry(func() error {
		leader, ok := c.leaders.Load(key)
		if !ok {
			id, err := c.findLeader(topic, partition)
			if err != nil {
				return err
			}
			leader = id
			c.leaders.Store(key, id)
		}
		err := attempt(c.kafka.Broker(int(leader.(int32))))
		if err != nil {
			c.leaders.Delete(key)
		}
		return err
	})
}

// AwaitLeader waits until every live broker names one leader for a topic's
// first partition, so that no later request is sent to a dead one.
func (c *Client) AwaitLeader(topic string, brokerID int32) {
	c.t.Helper()
	c.check("wait for the leader of "+topic, c.onEveryBroker(func(broker *kgo.Broker) error {
		described, err := describeTopic(broker, topic)
		if err == nil && described.Partitions[0].Leader != brokerID {
			err = fmt.Errorf("broker %d leads, not %d", described.Partitions[0].Leader, brokerID)
		}
		return err
	}))
	c.leaders.Delete(partitionKey{topic, 0})
}

// Coordinator returns the id of the broker that has a group's commits, once there is one.
func (c *Client) Coordinator(group string) (brokerID int32) {
	c.t.Helper()
	request := kmsg.NewPtrFindCoordinatorRequest()
	request.CoordinatorKey = group
	c.check("find the coordinator of "+group, retry(func() error {
		response, err := send[*kmsg.FindCoordinatorResponse](c.kafka, request)
		if err != nil {
			return err
		}
		brokerID = response.NodeID
		return codeError(response.ErrorCode, response.ErrorMessage)
	}))
	return brokerID
}

func (c *Client) findLeader(topic string, partition int32) (int32, error) {
	described, err := describeTopic(c.kafka, topic)
	if err != nil {
		return 0, err
	}
	for _, p := range described.Partitions {
		if p.Partition == partition && p.Leader >= 0 {
			return p.Leader, nil
		}
	}
	return 0, kerr.LeaderNotAvailable
}

func describeTopic(from kmsg.Requestor, topic string) (kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	request.AllowAutoTopicCreation = false
	response, err := send[*kmsg.MetadataResponse](from, request)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	return response.Topics[0], kerr.ErrorForCode(response.Topics[0].ErrorCode)
}
