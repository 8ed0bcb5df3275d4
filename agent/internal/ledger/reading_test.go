package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafka"
)

func TestOnlyWhatMayBeRetaindsIsUnreadable(t *testing.T) {
	tooLarge := errors.New("too large")
	for _, test := range []struct {
		record             kafka.Record
		unreadable, strays string
	}{
		{record: kafka.Record{Key: []byte("stray-key"), Value: []byte("hello")}, strays: `key "stray-key" at offset 0`},
		{record: kafka.Record{Key: []byte("freeze"), Value: []byte("hello")}, strays: `key "freeze" at offset 0`},
		{record: kafka.Record{Key: []byte("a\nb"), Value: []byte(`{"version":7,"name":"x"}`)}, strays: `key "a\nb" at offset 0`},
		{record: kafka.Record{Key: []byte("big"), Err: tooLarge}, strays: `key "big" at offset 0 (too large)`},
		{kafka.Record{Key: []byte("report/9"), Err: tooLarge}, `key "report/9" at offset 0 (too large)`, ""},
		{kafka.Record{Key: []byte("new"), Value: []byte(`{"version":2,"body":{}}`)}, `key "new" at offset 0 (format 2, from a later retaind)`, ""},
		{kafka.Record{Key: []byte("new"), Value: []byte("?"), ClusterID: "c1"}, `key "new" at offset 0 (damaged, or from a later retaind)`, ""},
		{
			kafka.Record{Key: []byte("intent/y/1/a"), Value: []byte(`{"version":1,"body":{"action":"hold","topic":"y","settings":[{"key":"cleanup.policy","raised":[1]}]}}`)},
			`key "intent/y/1/a" at offset 0 (damaged, or from a later retaind)`, "",
		},
		{kafka.Record{Err: kafka.ErrSealedBatch}, `key "" at offset 0 (its batch cannot be unpacked)`, ""},
	} {
		log := &memoryLog{records: []kafka.Record{test.record}, end: 1}
		book := wantIntents(t, log)
		if book.Unreadable().String() != test.unreadable || book.Strays().String() != test.strays || len(book.Freezes()) > 0 {
			t.Errorf("%q: unreadable %s, strays %s, freezes %v", test.record.Key, book.Unreadable(), book.Strays(), book.Freezes())
		}
		must(t, book.append(t.Context(), []kafka.Record{{Key: test.record.Key}}))
		if len(book.Unreadable())+len(book.Strays()) > 0 {
			t.Errorf("%q outlives its tombstone", test.record.Key)
		}
	}
}

func TestStraysTakeBoundedMemory(t *testing.T) {
	log := &memoryLog{}
	for id := range 10 * maxStrays {
		_, err := log.Append(t.Context(), Topic, []kafka.Record{{Key: fmt.Appendf(nil, "%-10000d", id), Value: []byte("hello")}})
		must(t, err)
	}
	book := wantIntents(t, log)
	if strays := book.Strays(); len(strays) != maxStrays || len(strays[0].Key) > 1000 || len(book.state.shadows.live) > 0 {
		t.Errorf("it keeps %d strays and %d values", len(strays), len(book.state.shadows.live))
	}
}

var errThrottled = errors.New("throttled")

// trickle gives one record at each read.
type trickle struct{ *memoryLog }

func (s trickle) Read(_ context.Context, _ string, from int64, visit func(kafka.Record)) (int64, error) {
	index := slices.IndexFunc(s.records, func(record kafka.Record) bool { return record.Offset >= from })
	if index < 0 {
		return s.end, nil
	}
	visit(s.records[index])
	return s.records[index].Offset + 1, errThrottled
}

func TestInterruptedFirstReadGoesOnAndShowsNothingMeanwhile(t *testing.T) {
	log := &memoryLog{}
	backup := writeSamples(t, log).Backup()
	book := New(trickle{log}, &fakeClock{})
	book.Recall(backup)
	for range log.records {
		if err := book.Sync(t.Context(), "c1", "ledger-1"); !errors.Is(err, errThrottled) {
			t.Fatalf("got %v", err)
		}
		if len(book.Intents())+len(book.Freezes()) > 0 || !slices.Equal(book.Backup(), backup) {
			t.Fatalf("half a ledger shows: %+v, backup %s", book.Intents(), book.Backup())
		}
	}
	must(t, book.Sync(t.Context(), "c1", "ledger-1"))
	wantControls(t, book)
}
