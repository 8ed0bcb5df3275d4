package agent_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/policy"
)

func TestPrintedKafkaCommandsLogIn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.stall()
	r.start()
	r.awaitState(policy.StateHeld)
	r.admin.SetConfigs("orders", map[string]string{"cleanup.policy": "compact"})

	for file, want := range map[string]string{"": "", "/etc/my kafka/client.properties": "'/etc/my kafka/client.properties'"} {
		config := *r.config
		config.ClientProperties = file
		events, _, err := agent.History(t.Context(), &config)
		must(t, err)
		diagnosis, err := agent.Doctor(t.Context(), agent.Examination{Query: agent.Query{Config: &config}, Only: []string{"retention.compact-only-limit"}})
		must(t, err)
		hold := slices.IndexFunc(events, func(event agent.Event) bool { return event.Kind == string(policy.ActionHold) })
		if hold < 0 || len(diagnosis.Findings) != 1 {
			t.Fatalf("want a hold and a finding: %+v, %+v", events, diagnosis)
		}
		for _, command := range []string{events[hold].Undo, diagnosis.Findings[0].Command} {
			if _, got, _ := strings.Cut(command, " --command-config "); got != want || !strings.HasPrefix(command, "kafka-configs.sh ") {
				t.Errorf("with %q the command is %q", file, command)
			}
		}
	}
}
