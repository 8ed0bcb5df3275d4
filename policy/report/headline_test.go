package report_test

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// Each step adds something worse to the same report, so this holds the order too.
func TestHeadlineTellsTheWorst(t *testing.T) {
	status := report.Report{At: time.Unix(1000, 0), Complete: true}
	open := func(kind report.IncidentKind) func() {
		return func() { status.Incidents = append(status.Incidents, report.Incident{Kind: kind, Path: "/a"}) }
	}
	add := func(name string, state report.State, lossInSeconds float64) func() {
		reader := report.Reader{Name: name, State: state, Exact: true, LossInSeconds: units.Known(lossInSeconds)}
		reader.Topic = "t"
		return func() { status.Readers = append(status.Readers, reader) }
	}
	for _, step := range []struct {
		worsen func()
		level  report.Level
		want   string
	}{
		{add("g", report.StateHeld, 9000), report.LevelClear, "OK||no reader is about to lose data"},
		{open(report.IncidentReverted), report.LevelNotice, "OK now||no reader is about to lose data, with 1 open incident"},
		{func() { status.Freezes = []model.Freeze{{}} }, report.LevelNotice, "OK now||the cluster is frozen"},
		{open(report.IncidentLoss), report.LevelNotice, "OK now||no reader is about to lose data, but some was lost"},
		{func() { status.Complete = false }, report.LevelUnknown, "Unknown||not everything can be seen, so data may be at risk"},
		{func() {
			status.Disks = []report.Disk{{Path: "/b", Exact: true, InReserve: true, FreeBytes: units.Known[int64](1024), ReserveBytes: units.Known[int64](2048)}}
		},
			report.LevelAlarm, "Disk low|/b|has 1KiB free, less than its reserve of 2KiB"},
		{open(report.IncidentDiskFilling), report.LevelAlarm, "Disk filling|/a|is filling up"},
		{add("h", report.StateAtRisk, 60), report.LevelAlarm, "At risk|h|loses data in t-0 in 1m"},
		{add("i", report.StateAtRisk, 0), report.LevelAlarm, "At risk|i|can lose data in t-0 at any moment"},
		{add("j", report.StateLost, 0), report.LevelAlarm, "Lost|j|has lost data in t-0"},
		{func() { status.Agent = &report.AgentHealth{Stale: true} }, report.LevelAlarm, "Stale||the daemon has finished no look for 1m."},
	} {
		step.worsen()
		headline := status.Headline(status.At.Add(time.Minute))
		got := headline.Word + "|" + headline.Subject + "|" + headline.Text
		if got != step.want || headline.Level != step.level || headline.IsOK() != (step.want[:2] == "OK") {
			t.Errorf("got %+v, want %s at level %d", headline, step.want, step.level)
		}
	}
}
