package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/retaind/retaind/agent/internal/loop"
)

// reloading is what Run knows of the configs that it has been given. Some
// mistakes show only when the cluster answers, and none of them may end the daemon.
type reloading struct {
	// earlier are the configs to go back to, until the cluster has accepted the present one.
	earlier []*Config
	// unannounced is true from a reload until the end of its first cycle.
	unannounced bool
	// problem is why the last reload was refused.
	problem error
}

// Reload has Run call load before its next cycle, which then comes at once. If
// that fails, or the new config needs a restart, or the cluster turns out not to
// fit it, the old one stays in use and the agent's health says why.
func (a *Agent) Reload(load func() (*Config, error)) {
	select {
	case a.reloads <- load:
	default: // one is waiting already
	}
}

func (a *Agent) reload(load func() (*Config, error)) {
	cfg, err := load()
	if err == nil {
		cfg = withIdentityOf(a.config, cfg)
		err = cmp.Or(checkReloadable(a.config, cfg), a.checkSameCluster(cfg))
	}
	if err != nil {
		a.refuseReload(err)
		return
	}
	for _, warning := range cfg.Warnings {
		a.log.Warn("config", "warning", warning)
	}
	a.reloading = reloading{earlier: append(a.reloading.earlier, a.config), unannounced: true}
	a.use(cfg)
}

func (a *Agent) use(cfg *Config) {
	a.config = cfg
	a.loop.Reconfigure(cfg)
	a.notifier.Reconfigure(cfg.Notify)
	if a.reloading.problem != nil {
		a.loop.KeepConfig(a.reloading.problem)
	}
}

func (a *Agent) refuseReload(problem error) {
	a.log.Error("the config is not reloaded; the old one stays in use", "error", problem)
	a.reloading.problem, a.reloading.unannounced = problem, false
	a.loop.KeepConfig(problem)
}

// undoReload goes back one config after a cycle's refusal, and reports whether there was one.
func (a *Agent) undoReload(refusal error) bool {
	last := len(a.reloading.earlier) - 1
	if last < 0 {
		return false
	}
	cfg := a.reloading.earlier[last]
	a.reloading.earlier = a.reloading.earlier[:last]
	a.refuseReload(refusal)
	a.use(withLogDirsOf(a.config, cfg))
	return true
}

// settleReload follows a cycle that refused nothing.
func (a *Agent) settleReload(last loop.Result) {
	if a.reloading.unannounced {
		a.log.Info("the config is reloaded")
		a.reloading.unannounced = false
	}
	if last.View.Topics != nil && (!a.config.Enforce || last.Report.Agent.CanAct) {
		a.reloading.earlier = nil
	}
}

// withLogDirsOf keeps what the globs have matched, which only addLogDirs changes.
func withLogDirsOf(old, cfg *Config) *Config {
	next := *cfg
	if len(old.LogDirGlobs) > 0 && slices.Equal(old.LogDirGlobs, cfg.LogDirGlobs) {
		next.LogDirs = old.LogDirs
	}
	return &next
}

// withIdentityOf keeps what a meta.properties said that cannot be read now.
func withIdentityOf(old, cfg *Config) *Config {
	next := *withLogDirsOf(old, cfg)
	next.DiskClusterID = cmp.Or(cfg.DiskClusterID, old.DiskClusterID)
	if next.BrokerID.IsUnknown() {
		next.BrokerID = old.BrokerID
	}
	return &next
}

// checkSameCluster refuses at once what the next cycle would, also while the cluster is down.
func (a *Agent) checkSameCluster(cfg *Config) error {
	report, _ := a.Report()
	if cfg.ClusterID == "" || report.ClusterID == "" || cfg.ClusterID == report.ClusterID {
		return nil
	}
	return fmt.Errorf("kafka.cluster_id is %q, but this is the cluster %q: correct the id", cfg.ClusterID, report.ClusterID)
}

func checkReloadable(old, cfg *Config) error {
	var keys []string
	for _, key := range []struct {
		name string
		same bool
	}{
		{"log_dirs", slices.Equal(old.LogDirs, cfg.LogDirs) && slices.Equal(old.LogDirGlobs, cfg.LogDirGlobs)},
		{"kafka.bootstrap", slices.Equal(old.Bootstrap, cfg.Bootstrap)},
		{"state_dir", old.StateDir == cfg.StateDir},
		{"listen", old.Listen == cfg.Listen},
		{"web_config", old.WebConfig == cfg.WebConfig},
		{"metrics", old.Metrics == cfg.Metrics},
		{"the broker's id", old.BrokerID.IsUnknown() || old.BrokerID == cfg.BrokerID},
	} {
		if !key.same {
			keys = append(keys, key.name)
		}
	}
	if len(keys) > 0 {
		return fmt.Errorf("a change to %s needs a restart", strings.Join(keys, ", "))
	}
	return nil
}
