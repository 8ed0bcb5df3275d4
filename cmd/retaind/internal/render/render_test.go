package render

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func wantGolden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".txt")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || got != string(want) {
		t.Errorf("the output differs from %s (%v); run with -update and read the diff:\n%s", path, err, got)
	}
}

func throughJSON[T any](t *testing.T, value T) T {
	t.Helper()
	text, err := jsonOf(value)
	if err != nil {
		t.Fatal(err)
	}
	var back T
	if err := json.Unmarshal([]byte(text), &back); err != nil {
		t.Fatal(err)
	}
	return back
}

// pages lays out everything, with name wherever other people's text can stand.
func pages(name string, options Options) map[string]string {
	status := troubledReport(name)
	config := &agent.Config{LogDirs: []string{"/data/" + name}, MaxWritesPerHour: 1000, StateDir: "/state", Listen: ":9793", Warnings: []string{"about " + name}}
	config.Rules = model.Rules{
		Interval: 30 * time.Second, WarnBefore: 24 * time.Hour, ActBefore: time.Hour, LookAhead: time.Hour, Reserve: model.Reserve{Fraction: 0.07},
		Topics: []model.TopicRule{
			{Topics: []string{"orders-test"}},
			{Topics: []string{"orders-*"}, Hold: &model.HoldRule{Groups: []string{name}, MaxPartitionBytes: 8193, GiveUpAfter: 48 * time.Hour}},
			{
				Topics: []string{"*"}, Priority: -5, Reclaim: &model.ReclaimRule{MinAge: 6 * time.Hour, DeleteUnread: true},
				Retention: &model.DeclaredRetention{Time: -1, TopicBytes: 300 << 30, Window: &model.Window{
					Schedule: `"0 2 * * *" in UTC`, For: 3 * time.Hour, Next: func(time.Time) time.Time { return now.Add(23 * time.Hour) },
				}},
			},
		},
	}
	pin := backfillPin(name)
	release := control.Outcome{
		Actions: []model.Action{
			{Kind: model.ActionFreeze, Reason: "so that it is not undone"},
			{Kind: model.ActionRelease, Topic: "orders", Reason: "by hand", Changes: lower, EndsPins: []model.Pin{pin}},
		},
		Endangered: []report.Endangered{
			{Name: name, TopicPartition: model.TopicPartition{Topic: "orders"}, UnreadOffsets: 10, Rule: retention.RuleTime},
			{Name: name, TopicPartition: model.TopicPartition{Topic: "orders", Partition: 1}, UnreadOffsets: 5, Rule: retention.RuleSize},
		},
	}
	trims := logTrims(name)
	further := trims[0]
	further.ToOffset, further.Bytes, further.Losses = 3000, 3<<30, []model.PreviewLoss{{Name: name, FromOffset: 1500, ToOffset: 3000}}
	reclaim := control.ReclaimOutcome{ReclaimPlan: report.ReclaimPlan{
		Path: "/data/" + name, TotalBytes: 100 << 30, UsedBytes: 91 << 30, PendingBytes: 1 << 30, NeededBytes: 10 << 30, FreedBytes: 8 << 30, ShortfallBytes: 2 << 30,
		Actions: []model.Action{{Trims: trims[:8]}}, Withheld: []model.Action{{Trims: []model.Trim{further}}},
		ReturnsInSeconds: 360, Skipped: []string{"orders: its rule names " + name},
	}}
	pinned := control.Outcome{Applied: true, Pin: &pin, Actions: []model.Action{{Kind: model.ActionHold, Changes: raise}}}
	return map[string]string{
		"pin":     laidOut(options, func(page *Page) { page.Pin(Control{Outcome: pinned}) }),
		"release": laidOut(options, func(page *Page) { page.Release(Control{Outcome: release, Err: control.ErrWouldLose, Config: config}) }),
		"reclaim": laidOut(options, func(page *Page) {
			page.Reclaim(Reclaimed{ReclaimOutcome: reclaim, Request: control.ReclaimRequest{UsedShare: 0.8}, Config: config})
		}),
		"status":  laidOut(options, func(page *Page) { page.Status(status, report.Scope{}) }),
		"disk":    laidOut(options, func(page *Page) { page.Disk(status) }),
		"plan":    laidOut(options, func(page *Page) { page.Plan(status) }),
		"explain": laidOut(options, func(page *Page) { page.Explain(longExplanation(name)) }),
		"config":  laidOut(options, func(page *Page) { page.Config(config, now) }),
		"history": laidOut(options, func(page *Page) {
			page.History([]report.Event{
				{At: now, Kind: "incident_opened", Topic: "clicks", Group: name, Incident: report.IncidentAtRisk, Reason: name + " is behind"},
				{At: now, Kind: "hold", Topic: "orders", Who: "broker 1", Reason: "for " + name, Changes: raise, Undo: "retaind release orders"},
				{At: now, Kind: "freeze", Who: name, Reason: "upgrade", Undo: "retaind thaw"},
				{At: now, Kind: "reclaim", Topic: "logs", Who: "broker 2", Reason: "/data/1 would fill", Trims: trims},
				{At: now, Kind: "loss", Topic: "clicks", Group: name, Loss: &status.Losses[0]},
			})
		}),
	}
}

func TestGoldenPages(t *testing.T) {
	for name, page := range pages("etl", Options{}) {
		wantGolden(t, name, page)
	}
	wantGolden(t, "status_all", laidOut(Options{All: true}, func(page *Page) { page.Status(troubledReport("etl"), report.Scope{Group: "billing", Topic: "orders"}) }))
}

func TestADaemonsAnswerReadsTheSame(t *testing.T) {
	status := troubledReport("etl")
	wantGolden(t, "status", laidOut(Options{}, func(page *Page) { page.Status(throughJSON(t, status), report.Scope{}) }))
	wantGolden(t, "plan", laidOut(Options{}, func(page *Page) { page.Plan(throughJSON(t, status)) }))
	wantGolden(t, "disk", laidOut(Options{}, func(page *Page) { page.Disk(throughJSON(t, status)) }))
	wantGolden(t, "explain", laidOut(Options{}, func(page *Page) { page.Explain(throughJSON(t, longExplanation("etl"))) }))
}

func TestNoControlCharacterReachesTheTerminal(t *testing.T) {
	const name = "a\x1b[2J\r\u009b\u202e\x7f\xff\U000e0001"
	for _, options := range []Options{{}, {All: true}} {
		texts := pages(name, options)
		texts["json"], _ = jsonOf(troubledReport(name))
		for title, text := range texts {
			if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Errorf("%s: %q", title, text)
			}
		}
	}
	if valid := strings.ToValidUTF8(name, ""); throughJSON(t, valid) != valid {
		t.Errorf("JSON changed %q", valid)
	}
}

func TestColorAddsNothingElse(t *testing.T) {
	escapes, uncolored := regexp.MustCompile("\x1b\\[[0-9;]+m"), pages("etl", Options{})
	for title, text := range pages("etl", Options{Color: true}) {
		if text == uncolored[title] || escapes.ReplaceAllString(text, "") != uncolored[title] {
			t.Errorf("%s: %q", title, text)
		}
	}
}

func TestVerdictSaysOKOnlyWhenHealthy(t *testing.T) {
	with := func(state report.State, lossIn units.Quantity[float64]) report.Report {
		return report.Report{Complete: true, Readers: []report.Reader{reader("g", "t", 0, state, seconds(0), lossIn)}}
	}
	for want, status := range map[string]report.Report{
		"OK: no reader": with(report.StateHeld, units.Never()),
		"OK now: no reader is about to lose data, with 1 open incident": {Complete: true, Incidents: []report.Incident{{}}},
		"LOST: g has lost data in t-0":                                  with(report.StateLost, seconds(0)),
		"AT RISK: g can lose data in t-0 at any":                        with(report.StateAtRisk, seconds(0)),
		"UNKNOWN: not everything can be seen":                           {},
		"UNKNOWN: not everything can be seen, s":                        with(report.StateUnknown, units.Never()),
		"OK now: the cluster is frozen":                                 {Complete: true, Freezes: []model.Freeze{{}}},
		"DISK FILLING: /d is filling up":                                {Complete: true, Incidents: []report.Incident{{Kind: report.IncidentDiskFilling, Path: "/d"}}},
		"DISK LOW: /d":                                                  {Complete: true, Disks: []report.Disk{{Path: "/d", Exact: true, InReserve: true}}},
	} {
		if got := laidOut(Options{}, func(page *Page) { page.Status(status, report.Scope{}) }); !strings.HasPrefix(got, want) || strings.HasPrefix(got, "OK") != status.Headline(status.At).IsOK() {
			t.Errorf("want %s, got %s", want, got)
		}
	}
}

func TestDiskThatFillsIsNotOK(t *testing.T) {
	disk := report.Disk{Path: "/d", Exact: true, FreeBytes: units.Known[int64](1 << 30)}
	status := report.Report{Disks: []report.Disk{disk}, Incidents: []report.Incident{disk.Incident(report.IncidentDiskFilling, "")}}
	if got := laidOut(Options{}, func(page *Page) { page.Disk(status) }); !strings.Contains(got, "\nfilling  /d") {
		t.Error(got)
	}
}

func TestALargeOutageFitsOneScreen(t *testing.T) {
	var status report.Report
	var unknown units.Quantity[float64]
	for i := range 4000 {
		status.Readers = append(status.Readers, reader(fmt.Sprint("g", i%400), "t", int32(i/400), report.StateUnknown, unknown, unknown))
	}
	status.Readers = append(status.Readers, reader("last", "t", 0, report.StateAtRisk, seconds(5), seconds(5)))
	got := laidOut(Options{}, func(page *Page) { page.Status(status, report.Scope{}) })
	if strings.Count(got, "\n") > 35 || !strings.Contains(got, "PACE\nat risk  last") || !strings.Contains(got, "381 more, none worse than unknown") {
		t.Error(got)
	}
}

func TestALostPinIsNotCalledProtected(t *testing.T) {
	status := troubledReport("etl")
	status.Readers = append(status.Readers, reader("pin:spark", "orders", 1, report.StateLost, seconds(0), seconds(0)))
	for _, scope := range []report.Scope{{}, {Group: "billing"}} {
		got := laidOut(Options{}, func(page *Page) { page.Status(status, scope) })
		if strings.Contains(got, "protected until") || !strings.Contains(got, "NOT protected: pin:spark has lost data in orders-1") || !strings.Contains(got, "LOST: it has") {
			t.Error(got)
		}
	}
}

func TestAllGivesEverySkipItsCommand(t *testing.T) {
	got := laidOut(Options{All: true}, func(page *Page) { page.Status(troubledReport("etl"), report.Scope{Group: "etl"}) })
	if !strings.Contains(got, "rewind etl on 0") || !strings.Contains(got, "rewind etl on 1") || strings.Contains(got, "rewind audit") {
		t.Error(got)
	}
}

func TestAllUnfoldsSegments(t *testing.T) {
	if got := strings.Count(laidOut(Options{All: true}, func(page *Page) { page.Explain(longExplanation("etl")) }), " 1GiB "); got != 40 {
		t.Errorf("40 segments gave %d rows", got)
	}
}

func TestAPinThatFailedDoesNotClaimProtection(t *testing.T) {
	got := laidOut(Options{}, func(page *Page) {
		page.Pin(Control{Outcome: control.Outcome{Applied: true, Pin: new(backfillPin("etl"))}, Err: os.ErrDeadlineExceeded})
	})
	if !strings.HasPrefix(got, "orders is NOT protected") {
		t.Error(got)
	}
}

func laidOut(options Options, layOut func(*Page)) string {
	page := &Page{Options: options}
	layOut(page)
	return page.String()
}

func jsonOf[T any](body T) (string, error) {
	var page Page
	err := JSON(&page, body)
	return page.String(), err
}
