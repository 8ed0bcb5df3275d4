package policy_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/retaind/retaind/policy"
)

func TestRollUpLetsTheWorstPartitionStandForTheRest(t *testing.T) {
	part := func(name, topic string, partition int32, state policy.State, lossIn float64, unread policy.Quantity[int64]) policy.Reader {
		return policy.Reader{
			Name: name, TopicPartition: policy.TopicPartition{Topic: topic, Partition: partition},
			State: state, LossInSeconds: policy.Known(lossIn), UnreadBytes: unread,
		}
	}
	kib := policy.Known[int64](1024)
	rollups := policy.RollUp([]policy.Reader{
		part("etl", "orders", 0, policy.StateSafe, 9000, kib),
		part("etl", "clicks", 0, policy.StateSafe, 9000, kib),
		part("etl", "clicks", 1, policy.StateAtRisk, 60, kib),
		part("audit", "clicks", 0, policy.StateHeld, 9000, kib),
		part("audit", "clicks", 1, policy.StateUnknown, 0, policy.Quantity[int64]{}),
		part("etl", "clicks", 2, policy.StateAtRisk, 30, kib),
	})
	var got []string
	for _, r := range rollups {
		got = append(got, fmt.Sprintf("%s %s %s, %d of %d, %s",
			r.Name, r.TopicPartition, r.State, r.Alike(), len(r.Parts), policy.FormatSize(r.TotalUnreadBytes())))
	}
	want := []string{"etl clicks-2 at_risk, 2 of 3, 3KiB", "audit clicks-1 unknown, 1 of 2, unknown", "etl orders-0 safe, 1 of 1, 1KiB"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := fmt.Sprint(policy.Tallies(rollups)); got != "[{lost 0} {at_risk 1} {unknown 1} {held 0} {safe 1}]" {
		t.Errorf("tallies: %s", got)
	}
}

func TestOnlyReportingAgentsCanDifferInRules(t *testing.T) {
	for state, want := range map[policy.AgentState]bool{
		policy.AgentFresh: true, policy.AgentBlind: true, policy.AgentStale: false, policy.AgentStopped: false, policy.AgentNone: false,
	} {
		agents := []policy.AgentStatus{{State: policy.AgentFresh, RulesFingerprint: "a"}, {State: state, RulesFingerprint: "b"}}
		if got := (policy.Report{Agents: agents}).RulesDiffer(); got != want {
			t.Errorf("with a %s agent: %t", state, got)
		}
	}
}
