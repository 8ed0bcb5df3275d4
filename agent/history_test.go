package agent_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/doctor"
	"github.com/retaind/retaind/agent/query"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

func TestPrintedKafkaCommandsLogIn(t *testing.T) {
	t.Parallel()
	r := newRig(t, kfake.SeedTopics(1, "_schemas"))
	r.config.Rules.Topics = []model.TopicRule{{Topics: []string{"orders"}, Retention: &model.DeclaredRetention{Time: 30 * 24 * time.Hour}}}
	r.start()
	r.await("declared retention", func(report.Report) bool { return len(r.eventKinds(string(model.ActionDeclare))) > 0 })
	r.admin.SetConfigs("_schemas", map[string]string{"retention.ms": "3600000"})

	for file, want := range map[string]string{"": "", "/etc/my kafka/client.properties": "'/etc/my kafka/client.properties'"} {
		config := *r.config
		config.ClientProperties, config.LogDirs = file, nil // with log dirs, doctor takes seconds to measure rates
		events, _, err := agent.History(t.Context(), &config)
		must(t, err)
		diagnosis, err := doctor.Examine(t.Context(), doctor.Examination{Query: query.Query{Config: &config}, BootstrapNamed: true, Only: []string{"retention.state-topic-expires"}})
		must(t, err)
		declared := slices.IndexFunc(events, func(event report.Event) bool { return event.Kind == string(model.ActionDeclare) })
		if declared < 0 || len(diagnosis.Findings) != 1 {
			t.Fatalf("want a change and a finding: %+v, %+v", events, diagnosis)
		}
		for _, command := range []string{events[declared].Undo, diagnosis.Findings[0].Command} {
			if _, got, _ := strings.Cut(command, " --command-config "); got != want || !strings.HasPrefix(command, "kafka-configs.sh ") {
				t.Errorf("with %q the command is %q", file, command)
			}
		}
	}
}
