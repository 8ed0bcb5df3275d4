package exporter

import (
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var (
	whole   = units.Known[int64]
	seconds = units.Known[float64]
)

func partition(topic string, number int32) model.TopicPartition {
	return model.TopicPartition{Topic: topic, Partition: number}
}

func reader(name string, at model.TopicPartition, state report.State, margin, lossIn units.Quantity[float64]) report.Reader {
	r := report.Reader{Name: name, TopicPartition: at, State: state, Exact: true, MarginSeconds: margin, LossInSeconds: lossIn}
	if state != report.StateUnknown {
		r.UnreadBytes, r.UnreadOffsets, r.UnreadAgeSeconds = whole(1000), whole(10), seconds(30)
	}
	return r
}

// fullReport gives every family a series.
func fullReport() report.Report {
	at := time.Unix(1_800_000_000, 0)
	var unknown units.Quantity[float64]
	held := reader("billing", partition("orders", 0), report.StateHeld, seconds(7200), units.Never())
	held.Protected, held.CommitExpiresInSeconds, held.UnreadAgeSeconds = true, seconds(86400), seconds(5400)
	held.Exact = false
	described := report.Disk{Path: "/data/1", BrokerID: whole(3), TotalBytes: whole(1000), FreeBytes: whole(10), ReserveBytes: whole(150), InReserve: true}
	payments := model.Labels{"team": "payments"}
	return report.Report{
		At: at, ClusterID: "abc", BrokerID: whole(1), Complete: true,
		Readers: []report.Reader{
			reader("etl", partition("clicks", 0), report.StateAtRisk, seconds(60), seconds(90)),
			reader("etl", partition("clicks", 1), report.StateUnknown, unknown, unknown),
			reader("search", partition("clicks", 1), report.StateUnknown, unknown, unknown),
			reader("search", partition("clicks", 0), report.StateSafe, seconds(9000), units.Never()),
			held,
			reader("billing", partition("orders", 1), report.StateSafe, seconds(9000), units.Never()),
		},
		Losses: []model.Loss{
			{Name: "etl", TopicPartition: partition("clicks", 0), FromOffset: 10, ToOffset: 30, Evidence: model.LossSeen, UpdatedAt: at.Add(-time.Minute)},
			{Name: "etl", TopicPartition: partition("clicks", 1), FromOffset: 0, ToOffset: 5, Evidence: model.LossInferred, UpdatedAt: at.Add(-time.Hour)},
			{Name: "gone", TopicPartition: partition("clicks", 0), FromOffset: 0, ToOffset: 7, Evidence: model.LossSeen, UpdatedAt: at.Add(-2 * time.Hour)},
			{Name: "search", TopicPartition: partition("clicks", 0), FromOffset: 0, ToOffset: 900, Evidence: model.LossOld, UpdatedAt: at},
		},
		Skips:   []model.Loss{{Name: "etl", TopicPartition: partition("clicks", 0), FromOffset: 30, ToOffset: 430, Evidence: model.LossSkipped}},
		Holds:   []report.Hold{{Topic: "orders", Groups: []string{"billing"}, Labels: payments, State: report.HoldHeld, Since: at.Add(-time.Hour), ProtectedUntil: new(at.Add(time.Hour))}},
		Pins:    []model.Pin{{Topic: "orders", Name: "spark", Until: at.Add(time.Hour)}},
		Freezes: []model.Freeze{{At: at}, {Topic: "clicks", At: at.Add(-time.Hour)}},
		Plan:    report.Plan{Writer: true},
		Agents: []report.AgentStatus{
			{BrokerID: 1, State: report.AgentFresh, RulesFingerprint: "a"}, {BrokerID: 2, State: report.AgentBlind, RulesFingerprint: "b"}, {BrokerID: 3, State: report.AgentNone},
		},
		Disks: []report.Disk{
			{
				Exact: true, Path: "/data/1", TotalBytes: whole(1000), FreeBytes: whole(100), ReserveBytes: whole(150), InReserve: true, FullInSeconds: units.Never(), KafkaBytes: 800,
				OtherBytes: whole(100), HeldBytes: 200, ReclaimableBytes: 50, PendingBytes: 7,
				Extras: []model.Extra{{Kind: model.ExtraOrphan, Bytes: 10}, {Kind: model.ExtraOrphan, Bytes: 20}, {Kind: model.ExtraMetadata, Bytes: 5}},
				Stuck:  []report.Stuck{{Topic: "a", Cause: report.StuckCleaner, Bytes: 1}, {Topic: "b", Cause: report.StuckCleaner, Bytes: 2}},
			},
			{Exact: true, Path: "/data/2"},
			described,
		},
		Topics: []report.TopicReport{
			{Topic: "orders", Labels: payments, RetentionMs: whole(1500), RetentionBytes: whole(-1), KeepsSeconds: seconds(1.5), DeleteBySeconds: seconds(60), OldestRecordAgeSeconds: seconds(2), Bytes: 500, InflowBytesPerSecond: seconds(20)},
			{Topic: "clicks", Bytes: 300},
		},
		Incidents: []report.Incident{
			{Kind: report.IncidentAtRisk, Topic: "clicks", Group: "etl", Severity: report.Critical},
			{Kind: report.IncidentGiveUp, Topic: "orders", Group: "billing", Severity: report.Warning, Labels: payments},
			{Kind: report.IncidentDiskReserve, Path: "/data/1", Severity: report.Warning},
			described.Incident(report.IncidentDiskReserve, ""),
		},
		Agent: &report.AgentHealth{
			Version: "1.0", Mode: "enforce", CanAct: true, StartedAt: at.Add(-2 * time.Hour), IntervalSeconds: 30,
			Cycles: 240, IncompleteCycles: 2, CycleSeconds: 0.25, Writes: 3, FailedWrites: 1,
			Webhooks: []report.WebhookHealth{{Delivered: 4}, {Delivered: 1, FailedAttempts: 9, Dropped: 2, Waiting: 3, Problem: "status 500"}},
			Checkup: &report.Checkup{At: at.Add(-time.Minute), Counts: []report.FindingCount{
				{Check: "size-first", Severity: "warning", Count: 2}, {Check: "size-first", Severity: "info"},
			}, Topics: []report.TopicFinding{{Check: "size-first", Severity: "warning", Topic: "orders"}}},
		},
	}
}

// scrape returns retaind's own lines, without those of the Go runtime.
func scrape(t *testing.T, handler http.Handler) string {
	t.Helper()
	status, body := get(handler, "/metrics")
	if status != http.StatusOK {
		t.Fatalf("status %d: %s", status, body)
	}
	return strings.Join(regexp.MustCompile(`(?m)^(# \w+ )?retaind_.*\n`).FindAllString(body, -1), "")
}

func wantLines(t *testing.T, body string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !slices.Contains(strings.Split(body, "\n"), line) {
			t.Errorf("no line %s in:\n%s", line, body)
		}
	}
}

func TestGoldenScrape(t *testing.T) {
	const path = "testdata/scrape.txt"
	got := scrape(t, New(&fakeSource{report: fullReport()}, Options{}))
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || got != string(want) {
		t.Errorf("the scrape differs from %s (%v); run with -update and read the diff:\n%s", path, err, got)
	}
}

func TestMetricsPassPromlint(t *testing.T) {
	for _, perPartition := range []bool{false, true} {
		problems, err := testutil.GatherAndLint(&gatherer{source: &fakeSource{report: fullReport()}, options: Options{PerPartition: perPartition}, process: prometheus.NewRegistry()})
		if err != nil || len(problems) > 0 {
			t.Errorf("per partition %t: %v, %v", perPartition, problems, err)
		}
	}
}

func TestPerPartition(t *testing.T) {
	wantLines(t, scrape(t, New(&fakeSource{report: fullReport()}, Options{PerPartition: true})),
		`retaind_reader_margin_seconds{consumergroup="search",partition="0",topic="clicks"} 9000`,
		`retaind_reader_state{consumergroup="search",partition="1",state="unknown",topic="clicks"} 1`,
		`retaind_reader_lost_offsets_total{consumergroup="etl",partition="1",topic="clicks"} 5`)
}

func TestCapKeepsTheWorstAndCountsTheRest(t *testing.T) {
	status := fullReport()
	for i := range 200 {
		status.Readers = append(status.Readers, reader(fmt.Sprint("a", i), partition("t", 0), report.StateSafe, seconds(1e6), units.Never()))
	}
	status.Readers = append(status.Readers, reader("zz", partition("t", 0), report.StateLost, seconds(0), seconds(0)))
	scrapeUpTo := func(maxSeries int) (string, int) {
		body := scrape(t, New(&fakeSource{report: status}, Options{MaxSeries: maxSeries}))
		return body, strings.Count(body, "\nretaind_")
	}
	_, all := scrapeUpTo(0)
	if _, kept := scrapeUpTo(all); kept != all {
		t.Errorf("a cap of %d kept %d", all, kept)
	}
	body, kept := scrapeUpTo(150)
	if kept > 150 || kept < 130 {
		t.Errorf("a cap of 150 kept %d", kept)
	}
	wantLines(t, body, fmt.Sprint("retaind_series_dropped ", all-kept), `retaind_reader_state{consumergroup="zz",state="lost",topic="t"} 1`,
		`retaind_hold_start_timestamp_seconds{topic="orders"} 1.7999964e+09`, `retaind_topic_info{team="payments",topic="orders"} 1`)

	body, _ = scrapeUpTo(1)
	wantLines(t, body, "retaind_agent_stale 0", `retaind_disk_free_bytes{path="/data/1"} 100`, `retaind_readers{state="lost"} 1`, "retaind_lost_offsets_total 32",
		`retaind_incident_open{consumergroup="etl",kind="at_risk",path="",topic="clicks"} 1`)
}

func TestRuleLabelsStayOffTheOtherSeries(t *testing.T) {
	labelled := regexp.MustCompile(`(?m)^retaind_(\w+)\{.*team=`)
	var families []string
	for _, match := range labelled.FindAllStringSubmatch(scrape(t, New(&fakeSource{report: fullReport()}, Options{})), -1) {
		families = append(families, match[1])
	}
	want := []string{"doctor_topic_finding_timestamp_seconds", "hold_info", "incident_critical", "reader_info", "topic_info"}
	if !slices.Equal(families, want) {
		t.Errorf("the label is on %v, want %v", families, want)
	}
}

func TestDormantOnlyIfEveryPartitionIs(t *testing.T) {
	status := report.Report{At: time.Unix(1, 0)}
	for index, name := range []string{"left", "left", "partly", "partly"} {
		part := reader(name, partition("t", int32(index%2)), report.StateSafe, seconds(1), units.Never())
		part.Dormant = index < 3
		status.Readers = append(status.Readers, part)
	}
	wantLines(t, scrape(t, New(&fakeSource{report: status}, Options{})),
		`retaind_reader_dormant{consumergroup="left",topic="t"} 1`, `retaind_reader_dormant{consumergroup="partly",topic="t"} 0`)
}

func TestNamesThatAreNotUTF8StayDistinct(t *testing.T) {
	status := report.Report{At: time.Unix(1, 0)}
	for _, name := range []string{"g\xff", "g\xfe", `g\xff`, `"g\xff"`} {
		status.Readers = append(status.Readers, reader(name, partition("t", 0), report.StateSafe, seconds(1), units.Never()))
	}
	body := scrape(t, New(&fakeSource{report: status}, Options{}))
	wantLines(t, body, `retaind_reader_margin_seconds{consumergroup="\"g\\xff\"",topic="t"} 1`)
	if got := strings.Count(body, "\nretaind_reader_margin_seconds{"); got != 4 {
		t.Errorf("4 groups gave %d series", got)
	}
}

func TestScrapeFollowsTheReport(t *testing.T) {
	source := &fakeSource{}
	handler := New(source, Options{})
	if body := scrape(t, handler); !strings.HasSuffix(body, "gauge\nretaind_report_available 0\n") || strings.Count(body, "\n") != 3 {
		t.Errorf("before the first cycle:\n%s", body)
	}
	source.report = fullReport()
	wantLines(t, scrape(t, handler), "retaind_holds 1")

	source.report.Holds = nil
	wantLines(t, scrape(t, handler), "retaind_holds 1") // the same report, so from the cache
	source.report.At = source.report.At.Add(time.Second)
	wantLines(t, scrape(t, handler), "retaind_holds 0")
	source.report.Agent.Stale, source.report.Agent.ReloadProblem = true, "bad"
	wantLines(t, scrape(t, handler), "retaind_agent_stale 1", "retaind_agent_writer 0", "retaind_config_last_reload_successful 0")

	// Deliveries and doctor do not wait for the next cycle.
	source.report.Agent.Webhooks = []report.WebhookHealth{{Problem: "refused"}}
	wantLines(t, scrape(t, handler), `retaind_webhook_failing{webhook="0"} 1`)
	source.report.Agent.Checkup = nil
	if body := scrape(t, handler); strings.Contains(body, "retaind_doctor_") {
		t.Errorf("doctor has not run, but:\n%s", body)
	}
}

func TestDocsListEveryMetric(t *testing.T) {
	docs, err := os.ReadFile("../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	find := func(pattern, text string) []string {
		var found []string
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, match[1]+" | "+match[2])
		}
		slices.Sort(found)
		return found
	}
	exported := find(`# HELP (\w+) (.*)`, scrape(t, New(&fakeSource{report: fullReport()}, Options{})))
	documented := find("(?m)^\\| `(retaind_\\w+)[^`]*` \\| (.*) \\|$", string(docs))
	if !slices.Equal(exported, documented) {
		t.Errorf("docs/metrics.md should have these rows, and no others:\n%s", strings.Join(exported, "\n"))
	}
}

func TestScrapeIsCompressedOnRequest(t *testing.T) {
	request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	request.Header.Set("Accept-Encoding", "gzip")
	New(&fakeSource{report: fullReport()}, Options{}).ServeHTTP(response, request)
	unpacked, err := gzip.NewReader(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	body, err := io.ReadAll(unpacked)
	if err != nil || response.Header().Get("Content-Encoding") != "gzip" {
		t.Fatalf("headers %v: %v", response.Header(), err)
	}
	wantLines(t, string(body), "retaind_holds 1")
}

func TestHoldWithAnUnknownEndIsNotEndless(t *testing.T) {
	status := report.Report{At: time.Unix(1, 0), Holds: []report.Hold{{Topic: "endless"}, {Topic: "unseen", EndUnknown: true}}}
	body := scrape(t, New(&fakeSource{report: status}, Options{}))
	wantLines(t, body, `retaind_hold_protected_until_timestamp_seconds{topic="endless"} +Inf`)
	if strings.Contains(body, `retaind_hold_protected_until_timestamp_seconds{topic="unseen"}`) {
		t.Error(body)
	}
}
