package agent_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/doctor"
	"github.com/retaind/retaind/agent/query"
	"github.com/retaind/retaind/policy/report"
)

func TestTheDaemonCountsDoctorsFindings(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var err error
	r.agent, err = agent.New(r.config, "test", slog.New(slog.DiscardHandler))
	must(t, err)
	r.agent.HurryCheckups()
	stopped := make(chan error)
	go func() { stopped <- r.agent.Run(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
	awaitWarnings := func(count int) {
		want := report.FindingCount{Check: "retention.compact-only-limit", Severity: "warning", Count: count}
		r.await("checkup", func(report report.Report) bool {
			return report.Agent.Checkup != nil && slices.Contains(report.Agent.Checkup.Counts, want)
		})
	}
	awaitWarnings(0)
	r.admin.SetConfigs("orders", map[string]string{"cleanup.policy": "compact", "retention.ms": "3600000"})
	awaitWarnings(1)
}

func TestDoctorRefusesTheWrongCluster(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.ClusterID = "another"
	if _, err := doctor.Examine(t.Context(), doctor.Examination{Query: query.Query{Config: r.config}}); err == nil || !strings.Contains(err.Error(), `"another"`) {
		t.Errorf("got %v", err)
	}
}

func TestDoctorGoesOnWithoutTheCluster(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.fail(kmsg.Metadata, func(kmsg.Request) kmsg.Response { return nil })
	diagnosis, err := doctor.Examine(t.Context(), doctor.Examination{Query: query.Query{Config: r.config}, Only: []string{"broker.few-brokers", "broker.foreign-directory"}})
	must(t, err)
	if len(diagnosis.Ran) != 1 || len(diagnosis.Skipped) != 1 || !strings.Contains(diagnosis.Skipped[0].Reason, "the cluster did not answer") {
		t.Errorf("got %+v", diagnosis)
	}
}
