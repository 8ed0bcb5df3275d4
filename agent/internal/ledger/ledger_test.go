package ledger

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// memoryLog is a one-partition topic that several ledgers can share.
type memoryLog struct {
	records []kafka.Record
	end     int64
	// appendErr is returned after the records have been stored, as after a timeout.
	appendErr error
}

func (m *memoryLog) CreateCompactedTopic(context.Context, string, int, []kafka.Alteration) error {
	return nil
}

func (m *memoryLog) Append(_ context.Context, _ string, records []kafka.Record) (int64, error) {
	first := m.end
	for _, record := range records {
		record.Offset = m.end
		m.records, m.end = append(m.records, record), m.end+1
	}
	return first, m.appendErr
}

func (m *memoryLog) Read(_ context.Context, _ string, from int64, visit func(kafka.Record)) (int64, error) {
	if from > m.end {
		return from, kafka.ErrOutOfRange
	}
	for _, record := range m.records {
		if record.Offset >= from {
			visit(record)
		}
	}
	return m.end, nil
}

func (m *memoryLog) StartOffsets(_ context.Context, partitions []model.TopicPartition) map[model.TopicPartition]kafka.OffsetResult {
	return map[model.TopicPartition]kafka.OffsetResult{partitions[0]: {}}
}

func (m *memoryLog) compact() {
	latest := map[string]int64{}
	for _, record := range m.records {
		latest[string(record.Key)] = record.Offset
	}
	m.records = slices.DeleteFunc(m.records, func(record kafka.Record) bool {
		return record.Value == nil || latest[string(record.Key)] != record.Offset
	})
}

var heldSince = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

func holdIntent(generation int64, writer string) model.Intent {
	return model.Intent{
		Kind: model.ActionHold, Topic: "orders", TopicID: "q1Sh-9_ISia_zwGINzRvyQ", Generation: generation, Writer: writer,
		HeldSince: heldSince, Reason: "billing is behind",
		Settings: []model.HeldSetting{
			{Key: "retention.ms", Baseline: retention.Limit{Value: 172_800_000, Origin: "inherited from log.retention.hours"}, Raised: []int64{604_800_000, 1_209_600_000}},
			{Key: "retention.bytes", Baseline: retention.Limit{Value: 1 << 30, Override: true, Origin: "set on the topic"}, Raised: []int64{8 << 30}},
		},
		Rule:    model.HoldRule{Groups: []string{"billing", "audit-*"}, MaxTime: 336 * time.Hour, MaxPartitionBytes: 8 << 30, GiveUpAfter: 168 * time.Hour},
		Claims:  []model.Claim{{Group: "billing", Partition: 2, Offset: 4200}},
		Reverts: []time.Time{heldSince.Add(time.Minute)},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantIntents reads the log as an agent with an empty disk would.
func wantIntents(t *testing.T, log *memoryLog, want ...model.Intent) *Ledger {
	t.Helper()
	fresh := New(log, clock.System())
	must(t, fresh.Sync(t.Context(), "c1", "ledger-1"))
	if got := fresh.Intents(); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v\nwant %+v", got, want)
	}
	return fresh
}

func TestFirstIntentWinsAlsoAfterCompaction(t *testing.T) {
	log := &memoryLog{}
	first, second := New(log, clock.System()), New(log, clock.System())
	must(t, first.Propose(t.Context(), holdIntent(1, "broker-1")))
	if err := second.Propose(t.Context(), holdIntent(1, "broker-2")); !errors.Is(err, ErrOutbid) {
		t.Fatalf("the second intent got %v", err)
	}
	log.compact()
	wantIntents(t, log, holdIntent(1, "broker-1"))
}

func TestPausedAgentCannotWinAnErasedGeneration(t *testing.T) {
	log := &memoryLog{}
	writer := New(log, clock.System())
	for generation := range int64(50) {
		must(t, writer.Propose(t.Context(), holdIntent(generation+1, "broker-1")))
		must(t, writer.Confirm(t.Context(), holdIntent(generation+1, "broker-1"), heldSince))
	}
	log.compact()
	if err := New(log, clock.System()).Propose(t.Context(), holdIntent(3, "broker-2")); !errors.Is(err, ErrOutbid) {
		t.Fatalf("the late intent got %v", err)
	}
	if log.compact(); len(log.records) != 2 {
		t.Errorf("%d records remain, want the intent and its confirmation", len(log.records))
	}
	must(t, writer.Retire(t.Context(), holdIntent(50, "broker-1")))
	if log.compact(); len(log.records) != 0 {
		t.Errorf("%d records remain after retirement", len(log.records))
	}
}

func TestIntentWithUnknownOutcomeIsNotActedOnButCounts(t *testing.T) {
	log := &memoryLog{appendErr: kafka.ErrOutcomeUnknown}
	if err := New(log, clock.System()).Propose(t.Context(), holdIntent(1, "broker-1")); !errors.Is(err, kafka.ErrOutcomeUnknown) {
		t.Fatalf("got %v", err)
	}
	wantIntents(t, log, holdIntent(1, "broker-1"))
}

func TestDeletedLedgerIsWrittenBack(t *testing.T) {
	// Brokers before 2.8 have no topic ids, so only the offsets give the loss away.
	for _, ids := range [][2]string{{"ledger-1", "ledger-2"}, {"", ""}} {
		log := &memoryLog{}
		book, want := New(log, clock.System()), holdIntent(4, "broker-1")
		want.ConfirmedAt = heldSince
		must(t, book.Sync(t.Context(), "c1", ids[0]))
		must(t, book.Propose(t.Context(), want))
		must(t, book.Confirm(t.Context(), want, heldSince))

		*log = memoryLog{}
		must(t, book.Sync(t.Context(), "c1", ids[1]))
		if got := book.Intents(); !reflect.DeepEqual(got, []model.Intent{want}) {
			t.Fatalf("it remembers %+v", got)
		}
		must(t, book.Restore(t.Context()))
		wantIntents(t, log, want)
	}
}

func TestLatestCopyOfAPinOutlivesTheLedger(t *testing.T) {
	for _, order := range [][2]int{{0, 1}, {1, 0}} {
		log := &memoryLog{}
		books := []*Ledger{New(log, clock.System()), New(log, clock.System())}
		for index, book := range books {
			must(t, book.Sync(t.Context(), "c1", "ledger-1"))
			at := heldSince.Add(time.Duration(index) * time.Minute)
			must(t, book.SetPin(t.Context(), model.Pin{Name: "default", Topic: "orders", At: at, Until: at.Add(time.Hour), From: map[int32]int64{0: 1}}))
		}
		want := books[1].Pins()

		*log = memoryLog{}
		for _, index := range order {
			must(t, books[index].Sync(t.Context(), "c1", "ledger-2"))
			if got := books[1].Pins(); !reflect.DeepEqual(got, want) {
				t.Errorf("in the order %v it remembers %+v", order, got)
			}
			must(t, books[index].Restore(t.Context()))
		}
		if got := wantIntents(t, log).Pins(); len(got) != 1 || !reflect.DeepEqual(got, want) {
			t.Errorf("in the order %v the ledger has %+v", order, got)
		}
	}
}
