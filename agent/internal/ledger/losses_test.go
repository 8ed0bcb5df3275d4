package ledger

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

const sharePause = time.Minute

func lossOf(group string, partition int32, fromOffset, toOffset int64) model.Loss {
	return model.Loss{
		Name: group, TopicPartition: model.TopicPartition{Topic: "orders", Partition: partition}, TopicID: "id-1",
		FromOffset: fromOffset, ToOffset: toOffset, Evidence: model.LossSeen, At: heldSince, UpdatedAt: heldSince, Reason: "lost",
	}
}

// sharer is an agent with a clock of its own.
type sharer struct {
	*Ledger
	t        *testing.T
	brokerID int32
	log      *memoryLog
	host     *fakeClock
}

func newSharer(t *testing.T, log *memoryLog, brokerID int32) sharer {
	host := &fakeClock{}
	s := sharer{New(log, host), t, brokerID, log, host}
	must(t, s.Sync(t.Context(), "c1", "ledger-1"))
	return s
}

func (s sharer) wantWrites(records int64, losses ...model.Loss) {
	s.t.Helper()
	must(s.t, s.Refresh(s.t.Context()))
	before := s.log.end
	must(s.t, s.ShareLosses(s.t.Context(), s.brokerID, losses, sharePause))
	if written := s.log.end - before; written != records {
		s.t.Fatalf("it wrote %d records, want %d", written, records)
	}
}

func wantLosses(t *testing.T, log *memoryLog, want ...model.Loss) {
	t.Helper()
	if got := newSharer(t, log, 9).Losses(); !slices.Equal(got, want) {
		t.Fatalf("the ledger has %#v, want %#v", got, want)
	}
}

func TestAgentsAddOnlyWhatTheLedgerLacks(t *testing.T) {
	log := &memoryLog{}
	old, skip := lossOf("retired", 0, 0, 9), lossOf("a/b", 0, 44, 90)
	old.Evidence, skip.Evidence = model.LossOld, model.LossSkipped
	newSharer(t, log, 2).wantWrites(1, lossOf("a/b", 0, 16, 44), old)
	newSharer(t, log, 3).wantWrites(0, lossOf("a/b", 0, 16, 44))
	newSharer(t, log, 1).wantWrites(1, lossOf("a/b", 0, 0, 28), skip)
	wantLosses(t, log, lossOf("a/b", 0, 0, 44), skip)

	// With no state_dir it knows nothing of its record, and must not overwrite it.
	newSharer(t, log, 1).wantWrites(1, lossOf("a/b", 1, 5, 6))
	log.compact()
	wantLosses(t, log, lossOf("a/b", 0, 0, 44), skip, lossOf("a/b", 1, 5, 6))
}

func TestLossRecordHasItsFormat(t *testing.T) {
	log := &memoryLog{}
	newSharer(t, log, 2).wantWrites(1, lossOf("etl", 3, 16, 44))
	const want = `loss/c1/2/orders/etl {"version":1,"body":{"causes":[{"topic_id":"id-1","evidence":"seen","reason":"lost"}],` +
		`"times":["2026-03-01T03:00:00Z"],"ranges":[[3,16,44,0,0,0]]}}`
	if got := fmt.Sprintf("%s %s", log.records[0].Key, log.records[0].Value); got != want {
		t.Errorf("the format has changed without a new version: %s", got)
	}
}

func TestGrowingLossIsWrittenAfterAPause(t *testing.T) {
	log := &memoryLog{}
	s := newSharer(t, log, 1)
	s.wantWrites(1, lossOf("etl", 0, 0, 4))
	s.wantWrites(1, lossOf("etl", 0, 0, 8), lossOf("audit", 0, 0, 8))
	wantLosses(t, log, lossOf("audit", 0, 0, 8), lossOf("etl", 0, 0, 4))
	s.host.elapsed += sharePause
	s.wantWrites(1, lossOf("etl", 0, 0, 8), lossOf("audit", 0, 0, 8))
	s.host.elapsed += sharePause
	s.wantWrites(0, lossOf("etl", 0, 0, 8), lossOf("audit", 0, 0, 8))
}

func TestLossesAreWrittenAgainAfterAFailureAndToANewLedger(t *testing.T) {
	log, loss := &memoryLog{appendErr: errors.New("no leader")}, lossOf("etl", 0, 0, 4)
	s := newSharer(t, log, 1)
	if s.ShareLosses(t.Context(), 1, []model.Loss{loss}, sharePause) == nil {
		t.Fatal("the append did not fail")
	}
	*log = memoryLog{}
	s.host.elapsed += sharePause
	s.wantWrites(1, loss)

	*log = memoryLog{}
	must(t, s.Sync(t.Context(), "c1", "ledger-2"))
	s.wantWrites(1, loss)
}

func TestUnreadableLossBlocksNothing(t *testing.T) {
	log := &memoryLog{}
	_, err := log.Append(t.Context(), Topic, []kafka.Record{
		{Key: []byte("loss/c1/1/orders/a"), Value: []byte(`{"version":2,"body":{}}`)},
		{Key: []byte("loss/c1/1/orders/b"), Value: []byte(`{"version":1,"body":{"ranges":[[0,1,2,0,0,0]]}}`)},
		{Key: []byte("loss/c1/1/orders/c"), Err: errors.New("too large")},
		{Key: []byte("loss/"), Value: []byte("damaged")},
	})
	must(t, err)
	s := newSharer(t, log, 1)
	if len(s.Unreadable())+len(s.Losses()) > 0 {
		t.Errorf("unreadable: %s; losses: %v", s.Unreadable(), s.Losses())
	}
	s.wantWrites(1, lossOf("b", 0, 0, 4))
}

func TestOldLossesAreErasedForGood(t *testing.T) {
	log, loss := &memoryLog{}, lossOf("etl", 0, 0, 4)
	writer := newSharer(t, log, 1)
	writer.wantWrites(1, loss)
	writer.host.elapsed = lossesLast
	must(t, writer.ForgetOldLosses(t.Context()))
	wantLosses(t, log, loss)
	writer.host.elapsed += time.Second
	must(t, writer.ForgetOldLosses(t.Context()))
	wantLosses(t, log)

	late := newSharer(t, log, 2)
	late.host.elapsed = lossesLast - time.Hour
	late.wantWrites(0, loss)
}

func TestLossesAreBoundedAndThenRest(t *testing.T) {
	for name, test := range map[string]struct{ groups, rangesEach, wantGroups, wantRanges int }{
		"records":            {15, 1, 10, 10},
		"ranges":             {6, 20, 5, 100},
		"ranges of a record": {1, 25, 1, 20},
	} {
		t.Run(name, func(t *testing.T) {
			var losses []model.Loss
			for index := range test.groups * test.rangesEach {
				loss := lossOf(fmt.Sprint("g", index/test.rangesEach), int32(index%test.rangesEach), 0, 4)
				loss.UpdatedAt = heldSince.Add(time.Duration(index/test.rangesEach) * time.Millisecond)
				losses = append(losses, loss)
			}
			log := &memoryLog{}
			s := newSharer(t, log, 1)
			s.state.losses.limits = lossLimits{records: 10, ranges: 100, rangesPerRecord: 20}
			for before, calls := int64(-1), 0; before != log.end; calls++ {
				if calls > 20 {
					t.Fatal("it never rests")
				}
				before = log.end
				s.host.elapsed += sharePause
				must(t, s.ShareLosses(t.Context(), 1, losses, sharePause))
				must(t, s.ForgetOldLosses(t.Context()))
			}
			log.compact()
			if got := s.Losses(); len(log.records) != test.wantGroups || len(got) != test.wantRanges || !slices.Contains(got, losses[len(losses)-1]) {
				t.Errorf("%d records with %d ranges, which must have the latest", len(log.records), len(got))
			}
		})
	}
}
