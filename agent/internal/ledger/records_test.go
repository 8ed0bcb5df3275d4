package ledger

import (
	"context"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

type fakeClock struct {
	elapsed, skew time.Duration
}

func (c *fakeClock) Now() time.Time         { return heldSince.Add(c.elapsed + c.skew) }
func (c *fakeClock) Elapsed() time.Duration { return c.elapsed }
func (c *fakeClock) Sleep(_ context.Context, duration time.Duration) error {
	c.elapsed += duration
	return nil
}

var (
	samplePin = model.Pin{
		Name: "backfill", Topic: "orders", TopicID: "id-1", Who: "ops@host", Reason: "replay", At: heldSince, Until: heldSince.Add(time.Hour),
		From: map[int32]int64{0: 5}, Earliest: true, MaxTimeMs: -1, MaxPartitionBytes: 1 << 30, UntilGroup: "billing", GroupFrom: map[int32]int64{0: 7},
	}
	sampleFreeze = model.Freeze{Topic: "orders", Who: "broker-1", Reason: "somebody set retention.ms=1h", At: heldSince, Outside: true}
	sampleEvent  = journal.Entry{ID: "E1", At: heldSince, Kind: "reclaim", Topic: "orders", Who: "broker-1", Reason: "pressure", Trims: []model.Trim{{
		TopicPartition: model.TopicPartition{Topic: "orders"}, ToOffset: 9, Bytes: 4096, Losses: []model.PreviewLoss{{Name: "etl", FromOffset: 3, ToOffset: 9}},
	}}}
	sampleReport = model.AgentReport{ID: 3, Version: "1.0", Rules: "f1", Interval: 30 * time.Second, At: heldSince, Blind: true, Stopped: true, Verdicts: []model.Verdict{{
		Topic: "orders", TopicID: "id-1", Generation: 2, Raised: true, Wants: "behind", Claims: []model.Claim{{Group: "billing", Offset: 7}},
		Rule: model.HoldRule{Groups: []string{"billing"}, MaxTime: time.Hour}, Lingers: "near", BackDated: true, LeadSeconds: 900, Excused: []string{"old"},
		Room:      model.Room{Fit: retention.Limits{Ms: -1, Bytes: -1}, Most: retention.Limits{Ms: -1, Bytes: -1}, Pressed: true},
		Protected: model.Need{Unknown: "hung", AgeMs: 1, Bytes: 2, BytesPerSecond: 3, Floors: map[int32]int64{0: 7}},
		All:       model.Need{Floors: map[int32]int64{0: -1}},
	}}}
)

var (
	sampleIncident = Incident{
		ID: "i1", Kind: "loss", ClusterID: "c1", BrokerID: 3, Host: "kafka3", Topic: "orders", Group: "billing", Path: "/data", Since: heldSince, Message: "lost",
	}
	sampleSighting = Sighting{Webhook: "w1", By: 3, At: heldSince, Incident: sampleIncident}
	samplePage     = Page{Webhook: "w1", By: 2, At: heldSince, Closing: true, Incident: sampleIncident}
)

func fullIntent() model.Intent {
	intent := holdIntent(2, "broker-1")
	intent.Tight, intent.ShedAt, intent.ShedReason = true, heldSince.Add(-time.Minute), "/data would fill"
	intent.Untouched = []model.UntouchedSetting{{Key: "retention.bytes", Value: -1, Override: true}}
	intent.Declared, intent.ConfirmedAt = []model.DeclaredSetting{{Key: "retention.bytes", Value: 1 << 30}}, heldSince.Add(time.Hour)
	return intent
}

func writeSamples(t *testing.T, log *memoryLog) *Ledger {
	book := New(log, &fakeClock{})
	must(t, book.Sync(t.Context(), "c1", "ledger-1"))
	must(t, book.Propose(t.Context(), fullIntent()))
	must(t, book.Confirm(t.Context(), fullIntent(), fullIntent().ConfirmedAt))
	must(t, book.SetPin(t.Context(), samplePin))
	must(t, book.Freeze(t.Context(), sampleFreeze))
	must(t, book.Announce(t.Context(), sampleReport))
	must(t, book.AddEvent(t.Context(), sampleEvent))
	must(t, book.ChangeNotices(t.Context(), NoticeChanges{Sight: []Sighting{sampleSighting}, Page: []Page{samplePage}}))
	return book
}

func wantControls(t *testing.T, book *Ledger) {
	t.Helper()
	if !reflect.DeepEqual(book.Pins(), []model.Pin{samplePin}) || !reflect.DeepEqual(book.Freezes(), []model.Freeze{sampleFreeze}) {
		t.Errorf("pins %+v, freezes %+v", book.Pins(), book.Freezes())
	}
}

// asWrittenNow holds all that differs from the stored samples. Readers of version 1 do without the one field, and skip the other.
var asWrittenNow = strings.NewReplacer(
	`"repairs":1,`, ``,
	`"excused":["old"]`, `"excused":["old"],"room":{"brokers":null,"fit_ms":-1,"fit_bytes":-1,"most_ms":-1,"most_bytes":-1}`,
)

func TestFormatVersion1OpensWholeAndIsStillWritten(t *testing.T) {
	text, err := os.ReadFile("testdata/v1.txt")
	must(t, err)
	stored := &memoryLog{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		_, err := stored.Append(t.Context(), Topic, []kafka.Record{{Key: []byte(key), Value: []byte(value)}})
		must(t, err)
	}
	book := wantIntents(t, stored, fullIntent())
	wantControls(t, book)
	reports := book.Reports()
	reports[0].Age = 0
	if !reflect.DeepEqual(reports, []model.AgentReport{sampleReport}) || !reflect.DeepEqual(book.Events(), []journal.Entry{sampleEvent}) || len(book.Unreadable()) > 0 {
		t.Errorf("reports %+v, events %+v", reports, book.Events())
	}
	if notice := book.Notices()["w1"]["i1"]; !reflect.DeepEqual(notice, Notice{Sightings: []*Sighting{&sampleSighting}, Page: &samplePage}) {
		t.Errorf("notice %+v", notice)
	}

	written := &memoryLog{}
	writeSamples(t, written)
	for index, record := range written.records {
		if string(record.Value) != asWrittenNow.Replace(string(stored.records[index].Value)) {
			t.Errorf("the format has changed without a new version: %s %s", record.Key, record.Value)
		}
	}
}

func TestRoomAndBystandersReachOtherAgents(t *testing.T) {
	verdict := sampleReport.Verdicts[0]
	verdict.Nearing, verdict.Bystander, verdict.Unwarned, verdict.PinsUsed = true, "audit on partition 0", true, []string{"backfill@1"}
	verdict.Room = model.Room{
		Brokers: []int32{3, 4}, Fit: retention.Limits{Ms: 1, Bytes: 2}, Most: retention.Limits{Ms: 3, Bytes: 4},
		Disk: "/data on broker 4", Unknown: "broker 5 is down",
	}
	report, intent := sampleReport, holdIntent(1, "broker-1")
	report.Verdicts, intent.BystandersSince = []model.Verdict{verdict}, heldSince.Add(time.Minute)

	log := &memoryLog{}
	writer := New(log, &fakeClock{})
	must(t, writer.Sync(t.Context(), "c1", "ledger-1"))
	must(t, writer.Propose(t.Context(), intent))
	must(t, writer.Announce(t.Context(), report))
	if got := wantIntents(t, log, intent).Reports()[0].Verdicts; !reflect.DeepEqual(got, report.Verdicts) {
		t.Errorf("verdicts %+v, want %+v", got, report.Verdicts)
	}
}

func TestReportIsAgedByWhenItWasSeenToArrive(t *testing.T) {
	log, host := &memoryLog{}, &fakeClock{skew: -time.Hour}
	reader, other := New(log, host), New(log, &fakeClock{})
	want := func(age time.Duration, witnessed bool) {
		t.Helper()
		must(t, reader.Sync(t.Context(), "c1", "ledger-1"))
		if report := reader.Reports()[0]; report.Age != age || report.Witnessed != witnessed {
			t.Fatalf("age %v, witnessed %v", report.Age, report.Witnessed)
		}
	}
	must(t, other.Announce(t.Context(), sampleReport))
	want(0, false)
	host.elapsed += time.Minute
	want(time.Minute, false) // a timestamp in the future does not keep it fresh

	// After a pause, a report may have arrived at any time during it.
	must(t, other.Announce(t.Context(), sampleReport))
	host.elapsed += 10 * time.Minute
	want(10*time.Minute, true)
	must(t, other.Announce(t.Context(), sampleReport))
	host.elapsed += time.Second
	want(time.Second, true)
}

func TestHistoryIsBounded(t *testing.T) {
	log := &memoryLog{}
	book := New(log, &fakeClock{})
	for id := range maxEvents + 20 {
		must(t, book.AddEvent(t.Context(), journal.Entry{ID: strconv.Itoa(id)}))
	}
	if log.compact(); len(log.records) != maxEvents || book.Events()[0].ID != "20" {
		t.Errorf("%d records, from %s", len(log.records), book.Events()[0].ID)
	}
}

func TestBackupCountsOnlyIfTheLedgerIsAnother(t *testing.T) {
	backup, err := os.ReadFile("testdata/v1-backup.json")
	if must(t, err); asWrittenNow.Replace(strings.TrimSpace(string(backup))) != string(writeSamples(t, &memoryLog{}).Backup()) {
		t.Error("the backup's format has changed without a new version")
	}
	for name, test := range map[string]struct {
		ledgerID string
		age      time.Duration
		restores bool
	}{
		"another":             {"ledger-2", time.Hour, true},
		"the same, emptied":   {"ledger-1", time.Hour, false},
		"another, much later": {"ledger-2", 2 * backupLasts, false},
	} {
		t.Run(name, func(t *testing.T) {
			log := &memoryLog{}
			restarted := New(log, &fakeClock{elapsed: test.age})
			restarted.Recall(backup)
			must(t, restarted.Sync(t.Context(), "c1", test.ledgerID))
			must(t, restarted.Restore(t.Context()))
			if test.restores {
				wantControls(t, wantIntents(t, log, fullIntent()))
			} else if len(log.records) > 0 {
				t.Errorf("it wrote %d records", len(log.records))
			}
		})
	}
}

func TestPinThatWasSetAgainIsNotErasedAsExpired(t *testing.T) {
	book := writeSamples(t, &memoryLog{})
	earlier := samplePin
	earlier.At = earlier.At.Add(-time.Hour)
	must(t, book.RemovePins(t.Context(), []model.Pin{earlier}))
	wantControls(t, book)
	if must(t, book.RemovePins(t.Context(), []model.Pin{samplePin})); len(book.Pins()) > 0 {
		t.Errorf("pins: %+v", book.Pins())
	}
}
