package agent

import "github.com/retaind/retaind/policy/model"

// learnIdentity reads meta.properties again while it has not been found, as on a
// volume that the broker has yet to format. It reports whether that brought news.
func (a *Agent) learnIdentity(scanned []model.LogDir) bool {
	if !a.config.BrokerID.IsUnknown() && a.config.DiskClusterID != "" {
		return false
	}
	// A look at a hung disk never ends, so there must not be another one each cycle.
	var answering []string
	for _, dir := range scanned {
		if dir.Problem == "" {
			answering = append(answering, dir.Path)
		}
	}
	cfg, err := a.config.WithIdentityIn(answering)
	if err != nil {
		if err.Error() != a.identityProblem {
			a.log.Error("meta.properties does not settle which broker this is", "error", err)
		}
		a.identityProblem = err.Error()
		return false
	}
	if cfg.BrokerID == a.config.BrokerID && cfg.DiskClusterID == a.config.DiskClusterID {
		return false
	}
	a.log.Info("meta.properties has appeared", "broker_id", cfg.BrokerID.Or(-1), "cluster_id", cfg.DiskClusterID)
	a.use(cfg)
	return true
}
