package kafka_test

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafka"
)

func TestUnansweredWritesHaveAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	writes := map[kmsg.Key]func(context.Context, *kafka.Client) error{
		kmsg.IncrementalAlterConfigs: func(ctx context.Context, c *kafka.Client) error { return c.AlterTopic(ctx, orders, raise) },
		kmsg.CreateTopics:            func(ctx context.Context, c *kafka.Client) error { return c.CreateCompactedTopic(ctx, "ledger", 1, nil) },
		kmsg.Produce: func(ctx context.Context, c *kafka.Client) error {
			_, err := c.Append(ctx, orders, oneRecord)
			return err
		},
	}
	faults := map[string]func(fake, kmsg.Key){
		"times out":  func(f fake, key kmsg.Key) { f.hangOnce(key) },
		"is cut off": func(f fake, key kmsg.Key) { f.hangUpOn(key, 0) },
		"is omitted": func(f fake, key kmsg.Key) { answer(f, key, func(kmsg.Response) {}) },
	}
	for key, write := range writes {
		for name, inject := range faults {
			t.Run(key.Name()+" "+name, func(t *testing.T) {
				t.Parallel()
				f := newFake(t, kfake.NumBrokers(1))
				requests := f.count(key)
				inject(f, key)
				wantError(t, write(t.Context(), f.client(shortTimeout)), kafka.ErrOutcomeUnknown)
				if n := requests.Load(); n != 1 {
					t.Errorf("sent %d times, want once", n)
				}
			})
		}
	}
}

func TestRefusedAlteration(t *testing.T) {
	for _, test := range []struct {
		code    *kerr.Error
		want    string
		unknown bool
	}{
		{kerr.TopicAuthorizationFailed, `AlterConfigs on Topic "orders"`, false},
		{kerr.PolicyViolation, "the broker's words", false},
		{kerr.RequestTimedOut, "the broker's words", true},
	} {
		f := newFake(t)
		answer(f, kmsg.IncrementalAlterConfigs, func(r *kmsg.IncrementalAlterConfigsResponse) {
			r.Resources = []kmsg.IncrementalAlterConfigsResponseResource{
				{ResourceName: orders, ErrorCode: test.code.Code, ErrorMessage: new("the broker's words")},
			}
		})
		err := f.client(patience).AlterTopic(t.Context(), orders, raise)
		wantError(t, err, nil, test.want)
		if errors.Is(err, kafka.ErrOutcomeUnknown) != test.unknown {
			t.Errorf("%s gave %q, want outcome unknown: %t", test.code.Message, err, test.unknown)
		}
	}
}

func TestBadWritesAreNotSent(t *testing.T) {
	f := newFake(t)
	client, ctx := f.client(patience), t.Context()
	wantError(t, client.AlterTopic(ctx, orders, slices.Repeat(raise, 2)), nil, "changed twice")
	wantError(t, client.CreateCompactedTopic(ctx, "ledger", 0, nil), nil, "replication factor 0")
	_, err := client.Append(ctx, orders, nil)
	wantError(t, err, nil, "no records")
}

func TestLedgerRoundTrip(t *testing.T) {
	f := newFake(t)
	client, ctx := f.client(patience), t.Context()
	for range 2 {
		wantNoError(t, client.CreateCompactedTopic(ctx, "ledger", 3, []kafka.Alteration{{Key: "segment.ms", Value: "60000"}}))
	}
	if got := f.admin().Overrides("ledger"); got["cleanup.policy"] != "compact" || got["segment.ms"] != "60000" {
		t.Errorf("overrides %v", got)
	}
	records := []kafka.Record{{Key: []byte("a"), Value: []byte("1")}, {Offset: 1, Key: []byte("a")}}
	_, err := client.Append(ctx, "ledger", records)
	wantNoError(t, err)
	if got, next, err := readAll(ctx, client, "ledger", 1); err != nil || next != 2 || !reflect.DeepEqual(got, records[1:]) {
		t.Errorf("read %v up to %d (error %v), want the tombstone", got, next, err)
	}
	for _, outside := range []int64{-1, 3} {
		_, _, err = readAll(ctx, client, "ledger", outside)
		wantError(t, err, kafka.ErrOutOfRange)
	}
}

// answerFetches gives every fetch the same batches, from a log that ends at 5.
func answerFetches(f fake, batches []byte) {
	answer(f, kmsg.Fetch, func(r *kmsg.FetchResponse) {
		r.Topics = []kmsg.FetchResponseTopic{{Topic: orders, Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 5, RecordBatches: batches}}}}
	})
}

func TestReadPassesEmptyBatches(t *testing.T) {
	const headerBytes, checksumAt, attributesAt = 61, 17, 21
	empty := (&kmsg.RecordBatch{Length: headerBytes - 12, Magic: 2, LastOffsetDelta: 4}).AppendTo(nil)
	binary.BigEndian.PutUint32(empty[checksumAt:], crc32.Checksum(empty[attributesAt:], crc32.MakeTable(crc32.Castagnoli)))
	f := newFake(t)
	answerFetches(f, empty)
	if records, next, err := readAll(t.Context(), f.client(patience), orders, 0); err != nil || len(records) != 0 || next != 5 {
		t.Errorf("read %v up to %d (error %v), want nothing up to 5", records, next, err)
	}
}

func TestReadSkipsNothingThatWasHeldBack(t *testing.T) {
	f := newFake(t)
	answerFetches(f, []byte{})
	_, next, err := readAll(t.Context(), f.client(patience), orders, 2)
	wantError(t, err, nil, "sent nothing at offset 2")
	if next != 2 {
		t.Errorf("next offset %d, want 2", next)
	}
}

func readAll(ctx context.Context, client *kafka.Client, topic string, from int64) (records []kafka.Record, next int64, err error) {
	next, err = client.Read(ctx, topic, from, func(record kafka.Record) { records = append(records, record) })
	return records, next, err
}
