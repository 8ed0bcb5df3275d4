package agent_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/query"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

func (r *rig) writeMeta(dir, clusterID string, brokerID int) {
	r.t.Helper()
	must(r.t, os.WriteFile(filepath.Join(dir, "meta.properties"), fmt.Appendf(nil, "version=1\ncluster.id=%s\nnode.id=%d\n", clusterID, brokerID), 0o644))
}

// reload hands the agent its first config with a change.
func (r *rig) reload(change func(*agent.Config)) {
	changed := *r.config
	change(&changed)
	r.agent.Reload(func() (*agent.Config, error) { return &changed, nil })
}

func (r *rig) awaitRefusedReload(phrase string) {
	r.t.Helper()
	r.await("refusal saying "+phrase, func(report report.Report) bool { return strings.Contains(report.Agent.ReloadProblem, phrase) })
	r.awaitCycles(3)
}

func TestNoReloadEndsTheDaemon(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		change func(*agent.Config)
		phrase string
	}{
		"a mistyped cluster id":           {func(c *agent.Config) { c.ClusterID = "c2" }, `"c2"`},
		"log dirs of another cluster":     {func(c *agent.Config) { c.DiskClusterID = "c2" }, `"c2"`},
		"enforce on a cluster before 2.3": {func(c *agent.Config) { c.Enforce = true }, "IncrementalAlterConfigs"},
	} {
		for _, outage := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, in an outage: %t", name, outage), func(t *testing.T) {
				t.Parallel()
				r := newRig(t, kfake.MaxVersions(kversion.V2_2_0()))
				r.config.Enforce = false
				mend := r.fail(kmsg.Metadata, hangUp)
				if !outage {
					mend()
				}
				r.start()
				r.awaitCycles(1)
				r.reload(test.change)
				if outage {
					// The second must not make the first the one to go back to.
					r.awaitCycles(2)
					r.reload(test.change)
					r.awaitCycles(2)
					mend()
				}
				r.awaitRefusedReload(test.phrase)
				if report, _ := r.agent.Report(); report.Agent.Mode != "observe" || report.ClusterID != "c1" {
					t.Errorf("it runs as %+v on cluster %s", report.Agent, report.ClusterID)
				}
			})
		}
	}
}

func TestFreshVolumeIsWaitedFor(t *testing.T) {
	t.Parallel()
	r := newRig(t, kfake.NumBrokers(3))
	r.start()
	status := r.await("word on meta.properties", func(report report.Report) bool {
		return strings.Contains(strings.Join(report.Unknown, ";"), "meta.properties")
	})
	if status.Complete || status.Agent.CanAct || slices.Contains(r.admin.Topics(), "_retaind") {
		t.Errorf("it acts without knowing its broker: %+v", status)
	}
	r.writeMeta(r.config.LogDirs[0], "c1", 2)
	r.await("broker 2", func(report report.Report) bool {
		return report.BrokerID == units.Known[int64](2) && report.Agent.CanAct
	})

	// A reload that cannot read the file does not make the agent forget, and one for another broker is refused.
	r.reload(func(c *agent.Config) { c.Enforce = false })
	if report := r.await("reload", func(report report.Report) bool { return report.Agent.Mode == "observe" }); report.BrokerID.Or(-1) != 2 {
		t.Errorf("after the reload it is broker %v", report.BrokerID)
	}
	r.reload(func(c *agent.Config) { c.BrokerID = units.Known[int64](1) })
	r.awaitRefusedReload("broker's id needs a restart")
}

func TestJournalIsWritableAsSoonAsStateDirIs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	obstacle := filepath.Join(r.config.StateDir, "memory.json.tmp")
	must(t, os.MkdirAll(obstacle, 0o755))
	r.start()
	r.await("problem", func(report report.Report) bool { return report.Agent.JournalProblem != "" })
	r.awaitCycles(5)
	must(t, os.Remove(obstacle))
	r.await("mended journal", func(report report.Report) bool { return report.Agent.JournalProblem == "" })
}

func TestWhatStateDirCannotRecallIsLogged(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ file, content, want string }{
		{"memory.json", `{"version":1,"mem`, "memory.json is damaged"},
		{"memory.json", `{"version":2}`, "memory.json has version 2"},
		{"memory.json", `{"version":1,"cluster_id":"c2"}`, "memory.json is of the cluster"},
		{"journal.jsonl", "\x00\x00\n", "journal.jsonl has damaged lines"},
		{"memory.json", `{"version":1,"cluster_id":"c1"}`, ""},
	} {
		r := newRig(t)
		r.config.DiskClusterID = "c1"
		must(t, os.MkdirAll(r.config.StateDir, 0o755))
		must(t, os.WriteFile(filepath.Join(r.config.StateDir, test.file), []byte(test.content), 0o644))
		var log strings.Builder
		_, err := agent.New(r.config, "test", slog.New(slog.NewTextHandler(&log, nil)))
		if must(t, err); !strings.Contains(log.String(), test.want) || (test.want == "") != (log.Len() == 0) {
			t.Errorf("%q: the log has %q, want %q", test.content, &log, test.want)
		}
	}
}

func TestOnlyThisBrokersDaemonAnswers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.Enforce, r.config.DiskClusterID, r.config.BrokerID = false, "c1", units.Known[int64](0)
	r.start()
	report := r.await("report", func(report.Report) bool { return true })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(report) }))
	defer server.Close()
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(r.config.LogDirs[0], link))

	for name, test := range map[string]struct {
		change  func(*agent.Config)
		answers bool
	}{
		"the same":            {func(*agent.Config) {}, true},
		"the same, by a link": {func(c *agent.Config) { c.LogDirs = []string{link} }, true},
		"other log dirs":      {func(c *agent.Config) { c.LogDirs = []string{t.TempDir()} }, false},
		"one more log dir":    {func(c *agent.Config) { c.LogDirs = []string{link, t.TempDir()} }, false},
		"another broker id":   {func(c *agent.Config) { c.BrokerID, c.DiskClusterID = units.Known[int64](7), "" }, false},
	} {
		asked := *r.config
		test.change(&asked)
		got, err := query.Status(t.Context(), query.Query{Config: &asked, Daemon: server.Listener.Addr().String()})
		must(t, err)
		if saysSo := strings.Contains(strings.Join(got.Unknown, ";"), "another broker"); (got.Agent != nil) != test.answers || saysSo == test.answers {
			t.Errorf("%s: from the daemon: %t, with the notes %q", name, got.Agent != nil, got.Unknown)
		}
	}
}
