package agent_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/policy/report"
)

func (r *rig) configText() string {
	text, err := os.ReadFile(r.config.File)
	must(r.t, err)
	return string(text)
}

func (r *rig) loadAgain() {
	var err error
	r.config, err = agent.LoadConfig(agent.Source{File: r.config.File})
	must(r.t, err)
}

func (r *rig) awaitMode(mode string) {
	r.t.Helper()
	r.await("mode "+mode, func(status report.Report) bool { return status.Agent.Mode == mode && status.Agent.ReloadProblem == "" })
}

func TestConfigMapIsFollowed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	home, enforcing := filepath.Dir(r.config.File), r.configText()
	// As the kubelet does it.
	publish := func(version, text string) {
		must(t, os.Mkdir(filepath.Join(home, version), 0o755))
		must(t, os.WriteFile(filepath.Join(home, version, "retaind.yaml"), []byte(text), 0o644))
		must(t, os.Symlink(version, filepath.Join(home, "..data_tmp")))
		must(t, os.Rename(filepath.Join(home, "..data_tmp"), filepath.Join(home, "..data")))
	}
	publish("..1", strings.Replace(enforcing, "mode: enforce", "mode: observe", 1))
	must(t, os.Remove(r.config.File))
	must(t, os.Symlink("..data/retaind.yaml", r.config.File))
	r.loadAgain()
	r.start()
	r.awaitMode("observe")
	publish("..2", enforcing)
	r.awaitMode("enforce")
}

func TestHalfWrittenFileIsRefusedUntilItIsWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.stall()
	r.start()
	rules := r.awaitState(report.StateHeld).Agent.RulesFingerprint
	whole := r.configText()
	half, _, _ := strings.Cut(whole, "rules:")
	must(t, os.WriteFile(r.config.File, []byte(half), 0o644))
	r.awaitRefusedReload("lost all its rules")
	if status := r.awaitState(report.StateHeld); status.Agent.RulesFingerprint != rules {
		t.Errorf("it runs as %+v", status.Agent)
	}
	must(t, os.WriteFile(r.config.File, []byte(whole), 0o644))
	r.awaitMode("enforce")
}

func TestGlobFollowsVolumesAsTheyAreFormatted(t *testing.T) {
	t.Parallel()
	r := newRig(t, kfake.NumBrokers(3))
	home := filepath.Dir(r.config.File)
	must(t, os.WriteFile(r.config.File, []byte(strings.Replace(r.configText(), "[logs]", `["data-*/kafka-log*"]`, 1)), 0o644))
	r.loadAgain()
	r.start()
	r.await("blind report", func(status report.Report) bool { return !status.Complete && !status.Agent.CanAct })

	var formatted []string
	for _, volume := range []string{"data-0", "data-1"} {
		dir := filepath.Join(home, volume, "kafka-log2")
		must(t, os.MkdirAll(dir, 0o755))
		r.writeMeta(dir, "c1", 2)
		formatted = append(formatted, dir)
		r.await("look at "+volume, func(status report.Report) bool {
			return status.BrokerID.Or(-1) == 2 && len(status.Disks) == 1 && slices.Equal(status.Disks[0].LogDirs, formatted)
		})
	}
	// This config is from before any match.
	r.reload(func(c *agent.Config) { c.Enforce = false })
	r.awaitMode("observe")
}
