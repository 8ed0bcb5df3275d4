package policy_test

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy"
)

// Each step adds something worse to the same report, so this holds the order too.
func TestHeadlineTellsTheWorst(t *testing.T) {
	report := policy.Report{At: time.Unix(1000, 0), Complete: true}
	open := func(kind policy.IncidentKind) func() {
		return func() { report.Incidents = append(report.Incidents, policy.Incident{Kind: kind, Path: "/a"}) }
	}
	add := func(name string, state policy.State, lossInSeconds float64) func() {
		reader := policy.Reader{Name: name, State: state, LossInSeconds: policy.Known(lossInSeconds)}
		reader.Topic = "t"
		return func() { report.Readers = append(report.Readers, reader) }
	}
	for _, step := range []struct {
		worsen func()
		level  policy.Level
		want   string
	}{
		{add("g", policy.StateHeld, 9000), policy.LevelClear, "OK||no reader is about to lose data"},
		{open(policy.IncidentReverted), policy.LevelNotice, "OK now||no reader is about to lose data, with 1 open incident"},
		{func() { report.Freezes = []policy.Freeze{{}} }, policy.LevelNotice, "OK now||the cluster is frozen"},
		{open(policy.IncidentLoss), policy.LevelNotice, "OK now||no reader is about to lose data, but some was lost"},
		{func() { report.Complete = false }, policy.LevelUnknown, "Unknown||not everything can be seen, so data may be at risk"},
		{func() {
			report.Disks = []policy.Disk{{Path: "/b", InReserve: true, FreeBytes: policy.Known[int64](1024), ReserveBytes: policy.Known[int64](2048)}}
		},
			policy.LevelAlarm, "Disk low|/b|has 1KiB free, less than its reserve of 2KiB"},
		{open(policy.IncidentDiskFilling), policy.LevelAlarm, "Disk filling|/a|is filling up"},
		{add("h", policy.StateAtRisk, 60), policy.LevelAlarm, "At risk|h|loses data in t-0 in 1m"},
		{add("i", policy.StateAtRisk, 0), policy.LevelAlarm, "At risk|i|can lose data in t-0 at any moment"},
		{add("j", policy.StateLost, 0), policy.LevelAlarm, "Lost|j|has lost data in t-0"},
		{func() { report.Agent = &policy.AgentHealth{Stale: true} }, policy.LevelAlarm, "Stale||the daemon has finished no look for 1m."},
	} {
		step.worsen()
		headline := report.Headline(report.At.Add(time.Minute))
		got := headline.Word + "|" + headline.Subject + "|" + headline.Text
		if got != step.want || headline.Level != step.level || headline.IsOK() != (step.want[:2] == "OK") {
			t.Errorf("got %+v, want %s at level %d", headline, step.want, step.level)
		}
	}
}
