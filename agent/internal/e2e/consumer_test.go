//go:build realkafka

package e2e

import (
	"context"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

// consumer is a real client, which like most resets to the log start without a word.
type consumer struct {
	*kgo.Client
	t *testing.T
}

func newConsumer(t *testing.T, broker *kafkatest.Broker, topic string, options ...kgo.Opt) consumer {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(broker.Cluster.Bootstrap()...), kgo.ConsumeTopics(topic))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return consumer{client, t}
}

func joinGroup(t *testing.T, broker *kafkatest.Broker, group, topic string, options ...kgo.Opt) consumer {
	t.Helper()
	return newConsumer(t, broker, topic, append(options,
		kgo.ConsumerGroup(group), kgo.DisableAutoCommit(), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))...)
}

// poll reads until it has passed the offset before end.
func (c consumer) poll(end int64) (records []*kgo.Record) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	for len(records) == 0 || records[len(records)-1].Offset < end-1 {
		fetches := c.PollRecords(ctx, 1)
		if err := fetches.Err(); err != nil {
			c.t.Fatalf("after %d records: %v", len(records), err)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}

// readUpTo polls, and commits.
func (c consumer) readUpTo(end int64) []*kgo.Record {
	c.t.Helper()
	records := c.poll(end)
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	if err := c.CommitRecords(ctx, records[len(records)-1]); err != nil {
		c.t.Fatal(err)
	}
	return records
}

// readAsGroup leaves the group afterwards, so that nothing fetched ahead can hide a loss.
func readAsGroup(t *testing.T, broker *kafkatest.Broker, group, topic string, end int64) []*kgo.Record {
	t.Helper()
	member := joinGroup(t, broker, group, topic)
	defer member.Close()
	return member.readUpTo(end)
}
