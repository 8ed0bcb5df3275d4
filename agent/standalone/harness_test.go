package standalone

import (
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/disk/segment"
)

// patience bounds every wait. Only a failing test ever spends it.
const patience = time.Minute

// node is a server under test, with a client to prepare and inspect it.
type node struct {
	*Server
	t       *testing.T
	options Options
	admin   *kafkatest.Client
}

// startNode takes lines of server.properties.
func startNode(t *testing.T, properties ...string) *node {
	t.Helper()
	n := &node{t: t, options: testOptions(t, properties...)}
	n.restart()
	return n
}

func testOptions(t testing.TB, properties ...string) Options {
	options := Options{DataDir: filepath.Join(t.TempDir(), "data"), Listen: "127.0.0.1:0"}
	for _, line := range append([]string{"group.initial.rebalance.delay.ms=0"}, properties...) {
		key, value, _ := strings.Cut(line, "=")
		options.Properties = append(options.Properties, Property{key, value})
	}
	return options
}

func (n *node) restart() {
	n.t.Helper()
	if n.Server != nil {
		if err := n.Close(); err != nil {
			n.t.Fatal(err)
		}
	}
	server, err := Start(n.options)
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { server.Close() })
	n.Server, n.admin = server, kafkatest.NewClient(n.t, server.Address())
}

func (n *node) client(options ...kgo.Opt) *kgo.Client {
	n.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(n.Address()))...)
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(client.Close)
	return client
}

func (n *node) topic(name string, partitions int32, settings ...string) {
	n.t.Helper()
	topic := kafkatest.Topic{Name: name, Partitions: partitions, Configs: map[string]string{}}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		topic.Configs[key] = value
	}
	n.admin.CreateTopics(topic)
}

// link is a bare connection, which sends requests in exactly their version.
type link struct {
	t *testing.T
	net.Conn
	clientID string
}

func (n *node) dial() link {
	n.t.Helper()
	conn, err := net.Dial("tcp", n.Address())
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return link{n.t, conn, "test"}
}

func (l link) send(request kmsg.Request) link {
	l.t.Helper()
	if _, err := l.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID(l.clientID)).AppendRequest(nil, request, 1)); err != nil {
		l.t.Fatal(err)
	}
	return l
}

func receive[A kmsg.Response](l link, request kmsg.Request) A {
	l.t.Helper()
	response, err := readResponse(l, request)
	if err != nil {
		l.t.Fatalf("%s v%d: %v", kmsg.NameForKey(request.Key()), request.GetVersion(), err)
	}
	return response.(A)
}

func ask[A kmsg.Response](n *node, request kmsg.Request) A {
	n.t.Helper()
	l := n.dial()
	defer l.Close()
	return receive[A](l.send(request), request)
}

func wantCode(t *testing.T, what string, got int16, want *kerr.Error) {
	t.Helper()
	if want == nil && got != 0 || want != nil && got != want.Code {
		t.Errorf("%s: got %v, want %v", what, kerr.ErrorForCode(got), want)
	}
}

func batchOf(value string) []byte {
	var builder segment.Builder
	builder.Start(segment.CodecNone, 2<<20)
	builder.Add(&segment.Record{TimestampMs: time.Now().UnixMilli(), Key: []byte("k"), Value: []byte(value)})
	batch, err := builder.Finish()
	if err != nil {
		panic(err)
	}
	return batch
}

func produceRequest(topic string, batch []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 9, Acks: -1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
}

// fetchRequest asks for one partition for each offset, and does not wait.
func fetchRequest(topic string, offsets ...int64) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes, request.Topics = 12, 1, []kmsg.FetchRequestTopic{{Topic: topic}}
	for index, offset := range offsets {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = int32(index), offset, 1<<20
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, partition)
	}
	return request
}
