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
	"github.com/retaind/retaind/policy"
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
	text, err := JSON(value)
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
	report := troubledReport(name)
	config := &agent.Config{LogDirs: []string{"/data/" + name}, StateDir: "/state", Listen: ":9793", Warnings: []string{"about " + name}}
	config.Rules = policy.Rules{
		Interval: 30 * time.Second, WarnBefore: 24 * time.Hour, ActBefore: time.Hour, Reserve: policy.Reserve{Fraction: 0.07},
		Topics: []policy.TopicRule{
			{Topics: []string{"orders-test"}},
			{Topics: []string{"orders-*"}, Hold: &policy.HoldRule{Groups: []string{name}, MaxPartitionBytes: 8193, GiveUpAfter: 48 * time.Hour}},
		},
	}
	return map[string]string{
		"status":  Status(report, Filter{}, options),
		"disk":    Disk(report, options),
		"plan":    Plan(report, options),
		"explain": Explain(longExplanation(name), options),
		"config":  Config(config, options),
		"history": History([]agent.Event{
			{At: now, Kind: "incident_opened", Topic: "clicks", Group: name, Incident: policy.IncidentAtRisk, Reason: name + " is behind"},
			{At: now, Kind: "hold", Topic: "orders", Who: "broker 1", Reason: "for " + name, Changes: raise, Undo: "kafka-configs.sh --alter --delete-config retention.ms"},
			{At: now, Kind: "loss", Topic: "clicks", Group: name, Loss: &report.Losses[0]},
		}, options),
	}
}

func TestGoldenPages(t *testing.T) {
	for name, page := range pages("etl", Options{}) {
		wantGolden(t, name, page)
	}
	wantGolden(t, "status_all", Status(troubledReport("etl"), Filter{Group: "billing", Topic: "orders"}, Options{All: true}))
}

func TestADaemonsAnswerReadsTheSame(t *testing.T) {
	report := troubledReport("etl")
	wantGolden(t, "status", Status(throughJSON(t, report), Filter{}, Options{}))
	wantGolden(t, "disk", Disk(throughJSON(t, report), Options{}))
	wantGolden(t, "explain", Explain(throughJSON(t, longExplanation("etl")), Options{}))
}

func TestNoControlCharacterReachesTheTerminal(t *testing.T) {
	const name = "a\x1b[2J\r\u009b\u202e\x7f\xff\U000e0001"
	for _, options := range []Options{{}, {All: true}} {
		texts := pages(name, options)
		texts["json"], _ = JSON(troubledReport(name))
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
	with := func(state policy.State, lossIn policy.Quantity[float64]) policy.Report {
		return policy.Report{Complete: true, Readers: []policy.Reader{reader("g", "t", 0, state, seconds(0), lossIn)}}
	}
	for want, report := range map[string]policy.Report{
		"OK: no reader":                            with(policy.StateHeld, policy.Never()),
		"OK now, with 1 open incident":             {Complete: true, Incidents: []policy.Incident{{}}},
		"LOST: g has lost data in t-0":             with(policy.StateLost, seconds(0)),
		"AT RISK: g can lose data in t-0 at any":   with(policy.StateAtRisk, seconds(0)),
		"UNKNOWN: not everything could be seen":    {},
		"UNKNOWN: not everything could be seen, s": with(policy.StateUnknown, policy.Never()),
		"DISK LOW: /d":                             {Complete: true, Disks: []policy.Disk{{Path: "/d", InReserve: true}}},
	} {
		if got := Status(report, Filter{Group: "other"}, Options{}); !strings.HasPrefix(got, want) || strings.HasPrefix(got, "OK") != report.Healthy() {
			t.Errorf("want %s, got %s", want, got)
		}
	}
}

func TestALargeOutageFitsOneScreen(t *testing.T) {
	var report policy.Report
	var unknown policy.Quantity[float64]
	for i := range 4000 {
		report.Readers = append(report.Readers, reader(fmt.Sprint("g", i%400), "t", int32(i/400), policy.StateUnknown, unknown, unknown))
	}
	report.Readers = append(report.Readers, reader("last", "t", 0, policy.StateAtRisk, seconds(5), seconds(5)))
	got := Status(report, Filter{}, Options{})
	if strings.Count(got, "\n") > 35 || !strings.Contains(got, "PACE\nat risk  last") || !strings.Contains(got, "381 more, none worse than unknown") {
		t.Error(got)
	}
}

func TestAllUnfoldsSegments(t *testing.T) {
	if got := strings.Count(Explain(longExplanation("etl"), Options{All: true}), " 1GiB "); got != 40 {
		t.Errorf("40 segments gave %d rows", got)
	}
}
