package loop

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/notify"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// crowdAgent is a loop with a real state_dir.
type crowdAgent struct {
	t      *testing.T
	broker *crowd
	loop   *Loop
	store  *journal.Journal
	log    strings.Builder
	report report.Report
}

func startCrowdAgent(t *testing.T, broker *crowd, stateDir string, enforce bool) *crowdAgent {
	a := &crowdAgent{t: t, broker: broker}
	recalled, err := journal.Recall(stateDir, "c1")
	must(t, err)
	a.store, err = journal.Open(stateDir)
	must(t, err)
	log := slog.New(slog.NewTextHandler(&a.log, nil))
	a.loop = New(Parts{
		Config: &config.Config{BrokerID: units.Known[int64](1), Enforce: enforce, Rules: model.Rules{Interval: 30 * time.Second, WarnBefore: time.Hour}},
		Kafka:  broker, Scanner: broker, Clock: broker, Store: a.store, Recalled: recalled, Log: log,
		Notifier: notify.New(notify.Options{Clock: broker, Log: log}), Publish: func(status report.Report) { a.report = status },
	})
	return a
}

func (a *crowdAgent) cycle() {
	a.broker.elapsed += a.loop.parts.Config.Rules.Interval
	must(a.t, a.loop.Cycle(a.t.Context()))
}

func (a *crowdAgent) stop() {
	a.loop.Stop(a.t.Context())
	must(a.t, a.store.Close())
}

// cycleAndCount wants every reader's loss of four offsets on record once, and an incident for each group.
func (a *crowdAgent) cycleAndCount(when string) {
	a.t.Helper()
	a.cycle()
	var offsets int64
	for _, loss := range a.report.Losses {
		if loss.Evidence == model.LossSeen {
			offsets += loss.ToOffset - loss.FromOffset
		}
	}
	incidents := slices.DeleteFunc(slices.Clone(a.report.Incidents), func(open report.Incident) bool { return open.Kind != report.IncidentLoss })
	if readers := crowdGroups * crowdPartitions; len(a.report.Losses) != readers || offsets != int64(4*readers) || len(incidents) != crowdGroups {
		a.t.Fatalf("%s: %d losses of %d offsets, and %d incidents", when, len(a.report.Losses), offsets, len(incidents))
	}
}

func (c *crowd) lossRecords() []kafka.Record {
	return slices.DeleteFunc(slices.Clone(c.ledger), func(record kafka.Record) bool { return !bytes.HasPrefix(record.Key, []byte("loss/")) })
}

func TestFiftyThousandReadersLostAtOnce(t *testing.T) {
	broker, stateDir := &crowd{groups: crowdGroups}, t.TempDir()
	journalBytes := func() int64 {
		info, err := os.Stat(filepath.Join(stateDir, "journal.jsonl"))
		must(t, err)
		return info.Size()
	}
	first := startCrowdAgent(t, broker, stateDir, true)
	first.cycle()
	broker.startOffset = 4
	first.cycleAndCount("at once")
	logged, journalled := first.log.String(), journalBytes()
	if lines := strings.Count(logged, "msg=loss "); lines != crowdGroups || strings.Count(logged, " partitions=50 offsets=200 ") != lines || journalled > 2<<20 {
		t.Errorf("%d lines in the log and %d bytes in the journal: %.500s", lines, journalled, logged)
	}
	for range 3 {
		first.cycleAndCount("later")
	}
	first.stop()

	// With no ledger to lean on, the journal alone has to tell.
	restarted := startCrowdAgent(t, &crowd{groups: crowdGroups, elapsed: broker.elapsed, startOffset: 4}, stateDir, false)
	restarted.cycleAndCount("after a restart")
	restarted.stop()
	if later := strings.TrimPrefix(first.log.String(), logged) + restarted.log.String(); later != "" || journalBytes() != journalled {
		t.Errorf("the journal went from %d to %d bytes, and the log got %.500s", journalled, journalBytes(), later)
	}

	for _, enforce := range []bool{false, true} {
		before := len(broker.ledger)
		newcomer := startCrowdAgent(t, broker, t.TempDir(), enforce)
		newcomer.cycleAndCount("with no state_dir")
		newcomer.stop()
		if written := len(broker.ledger) - before; !enforce && written > 0 {
			t.Errorf("an agent that observes wrote %d records", written)
		}
	}
	if records := broker.lossRecords(); len(records) != crowdGroups {
		t.Errorf("the ledger got %d records of losses, want one for each group", len(records))
	}
	t.Logf("the journal has %d bytes, and the ledger's losses %d", journalled, sizeBytes(broker.lossRecords()))
}

func TestStopThatCutsACycleShortStillSharesALoss(t *testing.T) {
	broker := &crowd{groups: 1}
	a := startCrowdAgent(t, broker, t.TempDir(), true)
	a.cycle()
	broker.startOffset, broker.appendErr = 4, context.Canceled
	a.cycle()
	broker.appendErr = nil
	a.stop()
	if records := broker.lossRecords(); len(records) != 1 {
		t.Errorf("the ledger got %d records of losses", len(records))
	}
}
