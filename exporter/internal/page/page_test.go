package page

import (
	"errors"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

func get(source Source, target string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	New(source).ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil))
	return response
}

var tags = regexp.MustCompile(`(?s)<style>.*</style>|<script>.*</script>|<[^>]*>`)

// textOf is the words of one section, or of the whole page if id is empty.
func textOf(response *httptest.ResponseRecorder, id string) string {
	body := response.Body.String()
	if id != "" {
		body = regexp.MustCompile(`(?s)<section id="` + id + `".*?</section>`).FindString(body)
	}
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(body, " "))), " ")
}

func TestVerdictIsGreenOnlyWhenAllIsWell(t *testing.T) {
	incident := func(kind report.IncidentKind) func(*report.Report) {
		return func(r *report.Report) { r.Incidents = []report.Incident{{Kind: kind, Path: "/data"}} }
	}
	for want, change := range map[string]func(*report.Report){
		"good OK No reader is about to lose data": func(*report.Report) {},
		"warn Starting": func(r *report.Report) { *r = report.Report{} },
		"bad Stale The daemon has finished no look":                   goStale,
		"bad Lost group-000-0 has lost data in topic-000-0":           func(r *report.Report) { r.Readers[0].State = report.StateLost },
		"bad At risk group-000-0 can lose data in topic-000-0 at any": func(r *report.Report) { r.Readers[0].State = report.StateAtRisk },
		"warn Unknown": func(r *report.Report) { r.Readers[0].State = report.StateUnknown },
		"warn Unknown Not everything can be seen":                          func(r *report.Report) { r.Complete = false },
		"bad Disk low /data/kafka has 1TiB free":                           func(r *report.Report) { r.Disks[0].InReserve = true },
		"bad Disk filling /data":                                           incident(report.IncidentDiskFilling),
		"warn OK now No reader is about to lose data, but some was lost":   incident(report.IncidentLoss),
		"warn OK now No reader is about to lose data, with 1 open inciden": incident(report.IncidentReverted),
		"warn OK now The cluster is frozen":                                func(r *report.Report) { r.Freezes = []model.Freeze{{}} },
	} {
		b := newBroker(t, 1, 1, 1).look()
		b.change(change)
		// The filter matches nothing, and must not change the verdict.
		response := get(b, "/?q=nothing")
		tone := regexp.MustCompile(`id="verdict" class="(\w+)"`).FindStringSubmatch(response.Body.String())
		if tone == nil || !strings.HasPrefix(tone[1]+" "+textOf(response, "verdict"), want) {
			t.Errorf("want %q, got %q in %q", want, textOf(response, "verdict"), tone)
		}
	}
}

func TestWhatEachAddressShows(t *testing.T) {
	b := troubledBroker(t)
	for _, test := range []struct {
		target        string
		status        int
		section, want string
	}{
		{"/", 200, "readers", `lost retired on topic-001-7 lost on 1 of 30 partitions now .* at risk etl on topic-001-7 .* 7h 7h .*stalled.*What to do.* safe group-`},
		{"/", 200, "pictures", `topic-001-7 192MiB in 12 segments .* retired at offset 100.* etl at offset 6500[^S]* Show 2 more readers topic-002-0`},
		{"/", 200, "freezes", `^Freezes 7 The whole cluster .* Show 2 more$`},
		{"/?more=freezes", 200, "freezes", `cluster .* until retaind thaw \. .* until retaind thaw topic-005 \.$`},
		{"/", 200, "holds", `topic-000 taken 9h ago retention.ms 2d \(inherited\) → 14d Protection ends in 1d`},
		{"/", 200, "history", `^History newest first 2026-03-01 03:00:00Z just now loss retired on topic-001 partition 7: 4900 offsets \(100–4999\)`},
		{"/", 200, "agents", `2 of 3 brokers fresh, broker 1 makes the changes rules differ .* stale broker 3, last report 10m ago`},
		{"/", 200, "", `reload was refused.* notify\[0\] fail: status 500`},
		{"/?q=ETL+001", 200, "readers", `1–1 of 1 .* etl `},
		{"/?q=topic-001-7", 200, "readers", `1–4 of 4 .* retired on topic-001-7 .* group-001-1 on topic-001-7 `},
		{"/?q=001-2+etl", 200, "readers", `1–1 of 1 .* safe etl on topic-001-2 never`},
		{"/?q=topic-001-2", 200, "holds", `^Holds 1, and 5 filtered out topic-001 `},
		{"/?q=topic-001-2", 200, "losses", `^Losses on record 0, and 1 filtered out$`},
		{"/?q=topic-001-30", 200, "readers", `No reader matches`},
		{"/?topic=topic-001&q=topic-001-12", 200, "partition", `/ partition 12 `},
		{"/?topic=topic-001&q=audit", 200, "", `Searching only topic-001 \. Search all topics`},
		{"/?q=etl", 200, "holds", `^Holds 1, and 5 filtered out topic-001 `},
		{"/?q=etl", 200, "pictures", `loss in 7h 3 readers filtered out`},
		{"/?topic=topic-000", 200, "incidents", `^$`},
		{"/?q=etl", 200, "freezes", `The whole cluster`},
		{"/?state=safe&utm_source=chat", 200, "readers", `safe only, worst first, 1–6 of 6`},
		{"/?q=nobody", 200, "readers", `No reader matches`},
		{"/?page=99", 200, "readers", `1–14 of 14`},
		{"/?topic=topic-001", 200, "partition", `partition 7 7 lost 0 1 2 .* more .* lost retired`},
		{"/?topic=topic-001&partition=29", 200, "partition", `/ partition 29 `},
		{"/?topic=topic-001&q=nobody", 200, "partition", `/ partition 0 0 1 2 .* 4 readers filtered out`},
		{"/?topic=topic-001", 200, "segments", `5000–5999 16MiB 1d21h ago in 3h .*Show 7 more`},
		{"/?topic=topic-001&partition=30", 404, "partition", `no replica of topic-001-30`},
		{"/?topic=topic-001-3", 404, "partition", `no topic of that name`},
		{"/?topic=%3Cb%3E", 404, "partition", `no replica of <b>`},
		{"/?state=fine", 400, "", `state "fine" is none of`},
		{"/?partition=-1", 400, "", `not a number from 0 up`},
		{"/?page=0", 400, "", `not a number from 1 up`},
		{"/?q=%zz", 400, "", `malformed`},
		{"/?q=" + strings.Repeat("x", maxFilterRunes+1), 400, "", `more than 256 characters`},
	} {
		response := get(b, test.target)
		if text := textOf(response, test.section); response.Code != test.status || !regexp.MustCompile(test.want).MatchString(text) {
			t.Errorf("%s: want %d and %q, got %d: %.1500s", test.target, test.status, test.want, response.Code, text)
		}
	}
}

func wantText(t *testing.T, source Source, target, section, want string) {
	t.Helper()
	if text := textOf(get(source, target), section); !regexp.MustCompile(want).MatchString(text) {
		t.Errorf("%s of %s: want %q, got %.1500s", section, target, want, text)
	}
}

func TestRecentLossesComeWhole(t *testing.T) {
	b := morningAfter(t)
	wantText(t, b, "/", "verdict", `^OK now .*but some was lost etl lost 2000 offsets of topic-001-0 and 7 more partitions`)
	wantText(t, b, "/", "recent", `days 2 loss etl lost 2000 offsets of topic-001-0 and 7 more partitions From 2026-02-28 21:53:00Z to 2026-02-28 22:00:00Z\. The exact offsets 5h ago `+
		`skip audit may have skipped 250 offsets \(100–349\) of topic-003-2 At 2026-02-28 22:00:00Z\. How to rewind 5h ago$`)
	wantText(t, b, "/", "losses", `^Losses on record 10 etl on topic-001-0 2026-02-28 22:00:00Z Lost 250 offsets`)
	wantText(t, b, "/", "skips", `^May have been skipped 1 audit on topic-003-2 .* --to-offset 100 --execute$`)
	wantText(t, b, "/", "", `0 lost now 0 at risk`)
}

func TestADiskShowsItsLargestAndFastestTopics(t *testing.T) {
	b := morningAfter(t)
	wantText(t, b, "/", "disks", `Growth topic-000 80GiB steady topic-001 70GiB −3.5MiB/h topic-002 60GiB steady topic-006 20GiB \+3.5GiB/h Show 4 more`)
	wantText(t, b, "/?more=disks", "disks", `topic-007 10GiB steady$`)
}

func TestIncidentsAreByUrgencyWithAdvice(t *testing.T) {
	b := troubledBroker(t)
	b.report.Incidents = []report.Incident{
		{Kind: report.IncidentDiskReserve, Path: "/data", Severity: report.Warning, Message: "low"},
		{Kind: report.IncidentAtRisk, Topic: "a", Group: "it's", Severity: report.Critical, Message: "later", LossInSeconds: units.Known(900.0)},
		{Kind: report.IncidentAtRisk, Topic: "topic-001", Group: "etl", Severity: report.Critical, Message: "sooner", LossInSeconds: units.Known(60.0)},
	}
	step := regexp.QuoteMeta(adviceFor(b.report.Advice, "etl", "topic-001").Steps[0])
	wantText(t, b, "/", "incidents", `critical at risk: sooner .*What to do `+step+`.* critical at risk: later .*--until-group 'it'\\''s' a .* warning disk reserve: low What to do Add space`)
}

// The kinds are read from their source, so that a new one fails this.
func TestEveryIncidentHasARemedyInTheManual(t *testing.T) {
	source, sourceErr := os.ReadFile("../../../policy/report/incident.go")
	manual, manualErr := os.ReadFile("../../../docs/alerts.md")
	kinds := regexp.MustCompile(`IncidentKind = "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	if err := errors.Join(sourceErr, manualErr); err != nil || len(kinds) == 0 {
		t.Fatal(kinds, err)
	}
	for _, kind := range kinds {
		for _, topic := range []string{"orders", model.LedgerTopic} {
			got := incident{Incident: report.Incident{Kind: report.IncidentKind(kind[1]), Topic: topic}}.remedy()
			if !strings.Contains(string(manual), "\n### "+got.Alert+"\n") {
				t.Errorf("%s has the remedy %+v", kind[1], got)
			}
		}
	}
}

func TestALostPinIsNotProtected(t *testing.T) {
	b := troubledBroker(t)
	for partition := range int32(2) {
		b.report.Readers = append(b.report.Readers, report.Reader{Name: "pin:spark", TopicPartition: model.TopicPartition{Topic: "topic-000", Partition: partition}, State: report.StateLost})
	}
	wantText(t, b, "/", "holds", `→ 14d not protected pin:spark has lost data in topic-000-0 and 1 more partition Taken .* topic-001 taken .* Protection ends`)
	wantText(t, b, "/", "pins", `spark on topic-000 lost, expires in 1d It has lost data .* spark on topic-001 expires`)
}

func TestASilentClusterIsNotKnown(t *testing.T) {
	b := newBroker(t, 1, 1, 1).look()
	wantText(t, b, "/", "holds", `No topic's retention is raised`)
	b.report = b.silence()
	wantText(t, b, "/", "holds", `^Holds Not known`)
	wantText(t, b, "/", "readers", `Not known`)
}

func TestADiskIsGreenOnlyIfItNeverFills(t *testing.T) {
	for want, fullInSeconds := range map[string]units.Quantity[float64]{
		`"pill good">not filling`: units.Never(),
		`"pill ">full in 5d`:      units.Known((5 * day).Seconds()),
		`"pill warn">full in 12h`: units.Known((day / 2).Seconds()),
		`"pill ">no forecast`:     {},
	} {
		b := newBroker(t, 1, 1, 1).look()
		b.report.Disks[0].FullInSeconds = fullInSeconds
		if response := get(b, "/"); !strings.Contains(response.Body.String(), want) {
			t.Errorf("want %s in %s", want, textOf(response, "disks"))
		}
	}
}

func TestSaysWhatItCannotShow(t *testing.T) {
	b := troubledBroker(t)
	if text := textOf(get(struct{ Source }{b}, "/"), "history"); !strings.Contains(text, "keeps none") {
		t.Error(text)
	}
	b.historyErr = errors.New("permission denied")
	b.change(goStale)
	response := get(b, "/?topic=topic-001")
	if history, picture := textOf(response, "history"), textOf(response, "partition"); !strings.Contains(history, "permission denied") || !strings.Contains(picture, "no picture: the daemon has finished no cycle") {
		t.Error(history, picture)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	b := troubledBroker(t)
	for _, target := range []string{"/", "/?topic=topic-002", "/?more=holds", "/?more=pins", "/?more=unknown", "/?q=%22%3E%3Cimg+src%3Dx%3E"} {
		response := get(b, target)
		body := response.Body.String()
		if strings.Contains(body, "<img") || strings.Count(body, "<script") != 1 || strings.ContainsAny(body, "\u202e\x00") || strings.Contains(body, strings.Repeat("W", maxNameRunes)) {
			t.Errorf("%s lets a group id through", target)
		}
	}
	text := textOf(get(b, "/"), "")
	for _, want := range []string{hostileGroups[0], hostileGroups[2], `"evil\u202egnillib\x00\n\xff"`, "startWW", "WWend", "--until-group " + hostileGroups[1], "The command cannot be shown as it is"} {
		if !strings.Contains(text, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}

func TestALargeBrokerMakesASmallPage(t *testing.T) {
	b := newBroker(t, 50, 10, 10).look()
	response := get(b, "/?page=2")
	if text := textOf(response, "readers"); response.Body.Len() > 64<<10 || !strings.Contains(text, "21–40 of 500") {
		t.Errorf("%d bytes: %.200s", response.Body.Len(), text)
	}
}

func BenchmarkPage(b *testing.B) {
	source := largeBroker(b)
	for name, target := range map[string]string{"overview": "/", "filtered": "/?q=group-19", "partition": "/?topic=topic-123"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				b.ReportMetric(float64(get(source, target).Body.Len()), "B/page")
			}
		})
	}
}

func TestSavingsShowTheRuleOrWhyThereIsNone(t *testing.T) {
	b := newBroker(t, 2, 1, 1).stall("etl", "topic-001", 0, logStart).look()
	for target, parts := range map[string][]string{
		"/":                 {"topic-000 saves 96MiB, provisional", "Keeps 2d; 1d would do", `hold: {groups: ["*"], max_time: 2d}`, "broker 2 /data/kafka 96MiB", "No suggestion for 1 topic"},
		"/?topic=topic-001": {"topic-001 no suggestion etl has needed records 1d21h old"},
	} {
		text := textOf(get(b, target), "savings")
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("%s lacks %q: %s", target, part, text)
			}
		}
	}
}
