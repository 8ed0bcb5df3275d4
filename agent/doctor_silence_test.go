package agent_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/doctor"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/agent/query"
	"github.com/retaind/retaind/policy/report"
)

const compactOnlyLimit = "retention.compact-only-limit"

var limitThatDoesNothing = map[string]string{"cleanup.policy": "compact", "retention.ms": "3600000"}

func loadSilences(t *testing.T, entries string) (*agent.Config, error) {
	path := filepath.Join(t.TempDir(), "retaind.yaml")
	must(t, os.WriteFile(path, []byte("doctor: {silence: ["+entries+"]}"), 0o600))
	return agent.LoadConfig(agent.Source{File: path, LogDirsOptional: true})
}

func TestTheConfigSilencesACheckForATopic(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.admin.SetConfigs("orders", limitThatDoesNothing)
	r.admin.CreateTopics(kafkatest.Topic{Name: "users", Configs: limitThatDoesNothing})
	r.config.LogDirs = nil // which spares the wait for rates
	for entries, want := range map[string]string{
		"": "orders users",
		"{topics: [ord*], checks: [" + compactOnlyLimit + "]}": "users",
		"{topics: users, checks: retention}":                   "orders",
		"{topics: [users]}, {topics: [orders]}":                "",
		"{topics: [users], checks: [retention.no-limit]}":      "orders users",
	} {
		loaded, err := loadSilences(t, entries)
		must(t, err)
		r.config.Doctor = loaded.Doctor
		diagnosis, err := doctor.Examine(t.Context(), doctor.Examination{Query: query.Query{Config: r.config}, Only: []string{compactOnlyLimit}, BootstrapNamed: true})
		must(t, err)
		var topics []string
		for _, finding := range diagnosis.Findings {
			topics = append(topics, finding.Topic)
		}
		if strings.Join(topics, " ") != want || len(topics)+len(diagnosis.Silenced) != 2 {
			t.Errorf("with %q: got %+v", entries, diagnosis)
		}
	}
}

func TestASilenceThatCannotWorkIsRefused(t *testing.T) {
	for entries, want := range map[string]string{
		"{topics: [a], checks: [retention.hot-partitions]}": "did you mean retention.hot-partition?",
		"{checks: [retention]}":                             "needs topics",
		"{topics: [a], checks: []}":                         "checks is empty",
	} {
		if _, err := loadSilences(t, entries); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", entries, err)
		}
	}
}

func TestTheDaemonNamesTheTopicOfAFindingUnlessItIsSilenced(t *testing.T) {
	t.Parallel()
	for entries, want := range map[string][]report.TopicFinding{
		"":                   {{Check: compactOnlyLimit, Severity: "warning", Topic: "orders"}},
		"{topics: [orders]}": nil,
	} {
		t.Run(entries, func(t *testing.T) {
			r := newRig(t)
			r.admin.SetConfigs("orders", limitThatDoesNothing)
			loaded, err := loadSilences(t, entries)
			must(t, err)
			r.config.Doctor = loaded.Doctor
			r.agent, err = agent.New(r.config, "test", slog.New(slog.DiscardHandler))
			must(t, err)
			r.agent.HurryCheckups()
			stopped := make(chan error)
			go func() { stopped <- r.agent.Run(t.Context()) }()
			t.Cleanup(func() { must(t, <-stopped) })
			count := report.FindingCount{Check: compactOnlyLimit, Severity: "warning", Count: len(want)}
			r.await("checkup", func(report report.Report) bool {
				checkup := report.Agent.Checkup
				return checkup != nil && slices.Equal(checkup.Topics, want) && slices.Contains(checkup.Counts, count)
			})
		})
	}
}
