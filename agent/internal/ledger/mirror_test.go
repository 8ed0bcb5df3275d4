package ledger

import (
	"context"
	"reflect"
	"slices"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

func openAs(t *testing.T, log Log, clusterID string) *Ledger {
	t.Helper()
	book := New(log, &fakeClock{})
	must(t, book.Sync(t.Context(), clusterID, "ledger-1"))
	return book
}

// shadowSamples writes what a mirror brings from a cluster that uses the same names.
func shadowSamples(t *testing.T, log *memoryLog) {
	t.Helper()
	other := openAs(t, log, "c2")
	must(t, other.Freeze(t.Context(), model.Freeze{Topic: sampleFreeze.Topic, Who: "somebody else"}))
	must(t, other.RemovePins(t.Context(), []model.Pin{samplePin}))
	must(t, other.Announce(t.Context(), model.AgentReport{ID: sampleReport.ID, Version: "other"}))
}

func TestAnotherClustersRecordsAreIgnored(t *testing.T) {
	log := &memoryLog{}
	writeSamples(t, log)
	shadowSamples(t, log)
	other := openAs(t, log, "c2")
	must(t, other.Freeze(t.Context(), model.Freeze{}))
	must(t, other.Propose(t.Context(), holdIntent(9, "broker-7")))
	_, err := log.Append(t.Context(), Topic, []kafka.Record{{Key: []byte("pin/x/y"), Value: []byte(`{"version":2}`), ClusterID: "c2"}})
	must(t, err)

	book := wantIntents(t, log, fullIntent())
	wantControls(t, book)
	if reports := book.Reports(); len(reports) != 1 || reports[0].Version != sampleReport.Version || len(book.Unreadable())+len(book.Strays()) > 0 {
		t.Errorf("reports %+v, unreadable %v, strays %v", reports, book.Unreadable(), book.Strays())
	}
}

func TestShadowedRecordsOutliveCompaction(t *testing.T) {
	for _, named := range []string{"c1", ""} {
		log := &memoryLog{}
		writeSamples(t, log)
		for index := range log.records {
			log.records[index].ClusterID = named
		}
		shadowSamples(t, log)
		book, end := openAs(t, log, "c1"), log.end
		for range 2 {
			must(t, book.Restore(t.Context()))
		}
		if written := log.end - end; written != 2 {
			t.Errorf("it wrote %d records, want the pin and the freeze once, and no report", written)
		}
		log.compact()
		wantControls(t, wantIntents(t, log, fullIntent()))
	}
}

// racedLog lets another writer in just before the next append.
type racedLog struct {
	*memoryLog
	race func()
}

func (r *racedLog) Append(ctx context.Context, topic string, records []kafka.Record) (int64, error) {
	if race := r.race; race != nil {
		r.race = nil
		race()
	}
	return r.memoryLog.Append(ctx, topic, records)
}

func TestCopyDoesNotUndoWhatAnOperatorHasJustDone(t *testing.T) {
	longer := samplePin
	longer.Reason = "for longer"
	for name, test := range map[string]struct {
		act  func(*Ledger) error
		want []model.Pin
	}{
		"unpin":     {func(l *Ledger) error { return l.RemovePins(t.Context(), []model.Pin{samplePin}) }, nil},
		"pin again": {func(l *Ledger) error { return l.SetPin(t.Context(), longer) }, []model.Pin{longer}},
	} {
		log := &memoryLog{}
		operator := writeSamples(t, log)
		shadowSamples(t, log)
		agent := openAs(t, &racedLog{log, func() { must(t, test.act(operator)) }}, "c1")
		must(t, agent.Restore(t.Context()))
		log.compact()
		if got := openAs(t, log, "c1").Pins(); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: pins %+v, want %+v", name, got, test.want)
		}
	}
}

func TestWhatWasCompactedAwayWhileNoAgentRanComesFromTheBackup(t *testing.T) {
	for _, thawed := range []bool{false, true} {
		log := &memoryLog{}
		book := writeSamples(t, log)
		backup := book.Backup()
		if thawed {
			must(t, book.Thaw(t.Context(), sampleFreeze.Topic))
		}
		shadowSamples(t, log)
		if !thawed {
			log.records = slices.DeleteFunc(log.records, func(record kafka.Record) bool {
				return record.ClusterID == "c1" && slices.Contains([]string{pinKey(samplePin), freezeKey(sampleFreeze.Topic)}, string(record.Key))
			})
		}
		restarted := New(log, &fakeClock{})
		restarted.Recall(backup)
		must(t, restarted.Sync(t.Context(), "c1", "ledger-1"))
		must(t, restarted.Restore(t.Context()))
		if fresh := openAs(t, log, "c1"); len(fresh.Pins()) != 1 || (len(fresh.Freezes()) == 0) != thawed {
			t.Errorf("thawed %t: pins %+v, freezes %+v", thawed, fresh.Pins(), fresh.Freezes())
		}
	}
}
