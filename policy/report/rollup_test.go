package report_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

func TestRollUpLetsTheWorstPartitionStandForTheRest(t *testing.T) {
	part := func(name, topic string, partition int32, state report.State, lossIn float64, unread units.Quantity[int64]) report.Reader {
		return report.Reader{
			Name: name, TopicPartition: model.TopicPartition{Topic: topic, Partition: partition},
			State: state, LossInSeconds: units.Known(lossIn), UnreadBytes: unread,
		}
	}
	kib := units.Known[int64](1024)
	rollups := report.RollUp([]report.Reader{
		part("etl", "orders", 0, report.StateSafe, 9000, kib),
		part("etl", "clicks", 0, report.StateSafe, 9000, kib),
		part("etl", "clicks", 1, report.StateAtRisk, 60, kib),
		part("audit", "clicks", 0, report.StateHeld, 9000, kib),
		part("audit", "clicks", 1, report.StateUnknown, 0, units.Quantity[int64]{}),
		part("etl", "clicks", 2, report.StateAtRisk, 30, kib),
	})
	var got []string
	for _, r := range rollups {
		got = append(got, fmt.Sprintf("%s %s %s, %d of %d, %s",
			r.Name, r.TopicPartition, r.State, r.Alike(), len(r.Parts), report.FormatSize(r.TotalUnreadBytes())))
	}
	want := []string{"etl clicks-2 at_risk, 2 of 3, 3KiB", "audit clicks-1 unknown, 1 of 2, unknown", "etl orders-0 safe, 1 of 1, 1KiB"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := fmt.Sprint(report.Tallies(rollups)); got != "[{lost 0} {at_risk 1} {unknown 1} {held 0} {safe 1}]" {
		t.Errorf("tallies: %s", got)
	}
}

func TestOnlyReportingAgentsCanDifferInRules(t *testing.T) {
	for state, want := range map[report.AgentState]bool{
		report.AgentFresh: true, report.AgentBlind: true, report.AgentStale: false, report.AgentStopped: false, report.AgentNone: false,
	} {
		agents := []report.AgentStatus{{State: report.AgentFresh, RulesFingerprint: "a"}, {State: state, RulesFingerprint: "b"}}
		if got := (report.Report{Agents: agents}).RulesDiffer(); got != want {
			t.Errorf("with a %s agent: %t", state, got)
		}
	}
}
