//go:build realkafka

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

const (
	mixedTopic      = "mixed"
	mixedPartitions = 3
	anyPartition    = -1
)

// codecNames is indexed by the number in a batch's attributes.
var codecNames = []string{"none", "gzip", "snappy", "lz4", "zstd"}

type sentRecord struct {
	client, codec string
	partition     int32
	key, value    string
}

// foreignClient is a client that retaind shares no code with on the wire.
type foreignClient struct {
	name            string
	picksPartitions bool
	codecs          []string
	produce         func(t *testing.T, log ownLog, topic, codec string, records []sentRecord)
	// consume returns the values, and leaves the group's commits at the end.
	consume func(t *testing.T, log ownLog, topic, group string, count int) []string
}

var foreignClients = []foreignClient{
	{"java", false, codecNames, produceWithJava, consumeWithJava},
	{"kcat", true, codecNames, produceWithKcat, consumeWithKcat},
	{"librdkafka", true, codecNames, produceWithLibrdkafka, consumeWithLibrdkafka},
	{"sarama", true, codecNames, produceWithSarama, consumeWithSarama},
	{"kafkajs", true, []string{"none", "gzip"}, produceWithKafkajs, consumeWithKafkajs},
}

// Every client writes with every codec that it has, and then reads what all have written with those.
func TestStandaloneServesEveryClient(t *testing.T) {
	t.Parallel()
	log := launchOwnLog(t, filepath.Join(t.TempDir(), "data"), promptGroups(t))
	admin := kafkatest.NewClient(t, log.bootstrap)
	admin.CreateTopics(kafkatest.Topic{Name: mixedTopic, Partitions: mixedPartitions})

	sent := map[string]sentRecord{}
	for _, codec := range codecNames {
		for _, client := range foreignClients {
			if !slices.Contains(client.codecs, codec) {
				continue
			}
			records := client.records(codec)
			client.produce(t, log, mixedTopic, codec, records)
			for _, record := range records {
				sent[record.value] = record
			}
		}
		for _, client := range foreignClients {
			if codec == client.codecs[len(client.codecs)-1] {
				client.wantToRead(t, log, admin, sent)
			}
		}
	}
	wantStoredAsSent(t, log, sent)
	if strings.Contains(log.log(), "connection closed") {
		t.Error("a client sent something that was not understood")
	}
}

func (c foreignClient) wantToRead(t *testing.T, log ownLog, admin *kafkatest.Client, sent map[string]sentRecord) {
	got := c.consume(t, log, mixedTopic, c.name, len(sent))
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(maps.Keys(sent))) {
		t.Errorf("%s read %d records, which are not the %d that were sent", c.name, len(got), len(sent))
	}
	for partition := range int32(mixedPartitions) {
		if got, want := admin.Committed(c.name, mixedTopic, partition), admin.HighWatermark(mixedTopic, partition); got != want {
			t.Errorf("%s committed %d of %d in partition %d", c.name, got, want, partition)
		}
	}
}

func (c foreignClient) records(codec string) (records []sentRecord) {
	add := func(partition int32, key string) {
		// librdkafka sends a batch as it is unless compression makes it smaller.
		value := fmt.Sprintf("%s-%s-%d-%s", c.name, codec, len(records), strings.Repeat("x", 300))
		records = append(records, sentRecord{c.name, codec, partition, key, value})
	}
	for i := range 12 {
		add(anyPartition, "")
		add(anyPartition, "key"+strconv.Itoa(i))
		if c.picksPartitions {
			add(int32(i%mixedPartitions), "")
		}
	}
	return records
}

func wantStoredAsSent(t *testing.T, log ownLog, sent map[string]sentRecord) {
	t.Helper()
	partitionOfKey := map[string]int32{}
	pollRecords(t, franzClient(t, log.bootstrap, kgo.ConsumeTopics(mixedTopic)), len(sent), func(got *kgo.Record) {
		want, codec := sent[string(got.Value)], codecNames[got.Attrs.CompressionType()]
		if want.key != "" {
			earlier, seen := partitionOfKey[want.client+want.key]
			if partitionOfKey[want.client+want.key] = got.Partition; seen {
				want.partition = earlier
			}
		}
		if codec != want.codec || string(got.Key) != want.key || want.partition != anyPartition && got.Partition != want.partition {
			t.Errorf("%.24s is in partition %d with key %q and codec %s, want %d, %q and %s",
				got.Value, got.Partition, got.Key, codec, want.partition, want.key, want.codec)
		}
	})
}

func produceWithJava(t *testing.T, log ownLog, topic, codec string, records []sentRecord) {
	var input strings.Builder
	for _, record := range records {
		fmt.Fprintf(&input, "%s\t%s\n", cmp.Or(record.key, "NULL"), record.value)
	}
	log.javaTool(t, input.String(), "ConsoleProducer", "--topic", topic, "--compression-codec", codec,
		"--reader-property", "parse.key=true", "--reader-property", "null.marker=NULL").exits(0)
}

func consumeWithJava(t *testing.T, log ownLog, topic, group string, count int) []string {
	return strings.Fields(log.javaTool(t, "", "consumer.ConsoleConsumer",
		"--topic", topic, "--group", group, "--from-beginning", "--max-messages", strconv.Itoa(count)).exits(0).stdout)
}

func produceWithKcat(t *testing.T, log ownLog, topic, codec string, records []sentRecord) {
	inputs := map[int32]string{}
	for _, record := range records {
		inputs[record.partition] += strings.TrimPrefix(record.key+":"+record.value+"\n", ":")
	}
	for partition, input := range inputs {
		runClient(t, input, "kcat", "-b", log.bootstrap, "-P", "-t", topic, "-z", codec, "-K:", "-p", fmt.Sprint(partition)).exits(0)
	}
}

func consumeWithKcat(t *testing.T, log ownLog, topic, group string, _ int) []string {
	return strings.Fields(runClient(t, "", "kcat", "-b", log.bootstrap, "-X", "auto.offset.reset=earliest", "-e", "-G", group, topic).exits(0).stdout)
}

func produceWithLibrdkafka(t *testing.T, log ownLog, topic, codec string, records []sentRecord) {
	var input strings.Builder
	for _, record := range records {
		fmt.Fprintf(&input, "%d\t%s\t%s\n", record.partition, record.key, record.value)
	}
	log.librdkafka(t, input.String(), "produce", topic, codec).exits(0)
}

func consumeWithLibrdkafka(t *testing.T, log ownLog, topic, group string, count int) []string {
	return strings.Fields(log.librdkafka(t, "", "consume", topic, group, strconv.Itoa(count)).exits(0).stdout)
}

func produceWithSarama(t *testing.T, log ownLog, topic, codec string, records []sentRecord) {
	for _, explicit := range []bool{false, true} {
		config := sarama.NewConfig()
		config.Producer.Return.Successes, config.Producer.Compression = true, sarama.CompressionCodec(slices.Index(codecNames, codec))
		if explicit {
			config.Producer.Partitioner = sarama.NewManualPartitioner
		}
		producer, err := sarama.NewSyncProducer([]string{log.bootstrap}, config)
		if err != nil {
			t.Fatal(err)
		}
		defer producer.Close()
		var messages []*sarama.ProducerMessage
		for _, record := range records {
			message := &sarama.ProducerMessage{Topic: topic, Partition: record.partition, Value: sarama.StringEncoder(record.value)}
			if record.key != "" {
				message.Key = sarama.StringEncoder(record.key)
			}
			if explicit == (record.partition != anyPartition) {
				messages = append(messages, message)
			}
		}
		if err := producer.SendMessages(messages); err != nil {
			t.Fatal(err)
		}
	}
}

// saramaReader calls done once it has count values.
type saramaReader struct {
	count  int
	done   func()
	mu     sync.Mutex
	values []string
}

func (*saramaReader) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*saramaReader) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (r *saramaReader) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		r.mu.Lock()
		if r.values = append(r.values, string(message.Value)); len(r.values) == r.count {
			r.done()
		}
		r.mu.Unlock()
	}
	return nil
}

func consumeWithSarama(t *testing.T, log ownLog, topic, group string, count int) []string {
	config := sarama.NewConfig()
	config.Version, config.Consumer.Offsets.Initial = sarama.MaxVersion, sarama.OffsetOldest
	member, err := sarama.NewConsumerGroup([]string{log.bootstrap}, group, config)
	if err != nil {
		t.Fatal(err)
	}
	defer member.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	reader := &saramaReader{count: count, done: cancel}
	if err := member.Consume(ctx, []string{topic}, reader); err != nil {
		t.Fatal(err)
	}
	return reader.values
}
