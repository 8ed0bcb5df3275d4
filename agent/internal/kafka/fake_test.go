package kafka_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
)

const (
	orders          = "orders"
	orderPartitions = 30
	// patience is never used up by a test that passes.
	patience = 20 * time.Second
	// shortTimeout is for tests that wait for it.
	shortTimeout = time.Second
)

var (
	orders0   = model.TopicPartition{Topic: orders}
	raise     = []kafka.Alteration{{Key: "retention.ms", Value: "-1"}}
	oneRecord = []kafka.Record{{Key: []byte("k"), Value: []byte("v")}}
)

// A fake is three kfake brokers with the topic orders spread over them.
type fake struct {
	*kfake.Cluster
	t *testing.T
}

func newFake(t *testing.T, options ...kfake.Opt) fake {
	t.Helper()
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(3), kfake.SeedTopics(orderPartitions, orders)}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	brokers := int32(len(cluster.ListenAddrs()))
	for _, tp := range allOrders() {
		if err := cluster.MoveTopicPartition(orders, tp.Partition, tp.Partition%brokers); err != nil {
			t.Fatal(err)
		}
	}
	return fake{cluster, t}
}

func allOrders() []model.TopicPartition {
	partitions := make([]model.TopicPartition, orderPartitions)
	for i := range partitions {
		partitions[i] = model.TopicPartition{Topic: orders, Partition: int32(i)}
	}
	return partitions
}

func newClient(t *testing.T, timeout time.Duration, bootstrap ...string) *kafka.Client {
	client := kafka.New(kafka.Options{Bootstrap: bootstrap, Timeout: timeout})
	t.Cleanup(client.Close)
	return client
}

func (f fake) client(timeout time.Duration) *kafka.Client {
	return newClient(f.t, timeout, f.ListenAddrs()...)
}

func (f fake) admin() *kafkatest.Client { return kafkatest.NewClient(f.t, f.ListenAddrs()...) }

// count counts the requests of a kind from now on. Call it before any fault.
func (f fake) count(key kmsg.Key) *atomic.Int64 {
	var n atomic.Int64
	f.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		n.Add(1)
		return nil, nil, false
	})
	return &n
}

// answer has edit fill in the response to every request of a kind.
func answer[R kmsg.Response](f fake, key kmsg.Key, edit func(R)) {
	f.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		response := request.ResponseKind()
		edit(response.(R))
		return response, nil, true
	})
}

// hangOnce leaves the next request of a kind unanswered, and says when it came.
func (f fake) hangOnce(key kmsg.Key) <-chan struct{} {
	arrived := make(chan struct{})
	f.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		close(arrived)
		return nil, nil, true
	})
	return arrived
}

// hangUpOn has one broker close the connection at every request of a kind.
func (f fake) hangUpOn(key kmsg.Key, brokerID int32) {
	f.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if f.CurrentNode() != brokerID {
			return nil, nil, false
		}
		f.KeepControl()
		return nil, errors.New("hang up"), true
	})
}

// wantError checks that err is target, unless that is nil, and says each phrase.
func wantError(t *testing.T, err, target error, phrases ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v saying %q", err, target, phrases)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("error %q does not say %q", err, phrase)
		}
	}
}

func wantNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
