package page

import (
	"errors"
	"html"
	"net/http"
	"net/http/httptest"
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
		{"/?more=freezes", 200, "freezes", `topic-005 .*thaw \.$`},
		{"/", 200, "holds", `topic-000 taken 9h ago retention.ms 2d \(inherited\) → 14d Protection ends in 1d`},
		{"/", 200, "history", `^History newest first 2026-03-01 03:00:00Z just now loss retired on topic-001 partition 7: 4900 offsets \(100–4999\)`},
		{"/", 200, "agents", `2 of 3 brokers fresh, the writer is broker 1 rules differ .* stale broker 3, last report 10m ago`},
		{"/", 200, "", `reload was refused.* notify\[0\] fail: status 500`},
		{"/?q=ETL+001", 200, "readers", `1–1 of 1 .* etl `},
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
