package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/query"
	"github.com/retaind/retaind/policy/units"
)

// identifyTimeout is short, since the look itself reports an address that does not answer.
const identifyTimeout = 2 * time.Second

// loadToLook is load for a command that only looks. With --bootstrap, it leaves out
// this host's config if that cannot be read or is of another cluster.
func (s *sourceFlags) loadToLook(command *cobra.Command) (*agent.Config, error) {
	config, err := s.load()
	if len(s.Bootstrap) == 0 || s.namesConfig() || !hasDefaultConfig() {
		return config, err
	}
	bare, bareErr := agent.LoadConfig(s.Source)
	if bareErr != nil {
		return config, err
	}
	if err != nil {
		warn(command, []string{defaultConfigFile + " is left out: " + err.Error()})
		return bare, nil
	}
	ownID := cmp.Or(config.DiskClusterID, config.ClusterID)
	if ownID == "" || s.isHostsOwnAddress() {
		return config, nil
	}
	ctx, cancel := context.WithTimeout(command.Context(), identifyTimeout)
	defer cancel()
	id, err := query.ClusterID(ctx, bare)
	if err != nil && bare.ClientProperties != config.ClientProperties {
		// It may want the config's login, which then stays.
		id, err = query.ClusterID(ctx, config)
		source := s.Source
		source.ClientProperties = config.ClientProperties
		bare, bareErr = agent.LoadConfig(source)
	}
	if err != nil || id == ownID {
		return config, nil //nolint:nilerr // the look reports it
	}
	warn(command, []string{defaultConfigFile + " is left out: it is of cluster " + units.Text(ownID) + ", and this is " + units.Text(id)})
	return bare, bareErr
}

func (s *sourceFlags) isHostsOwnAddress() bool {
	own, err := agent.LoadConfig(agent.Source{File: defaultConfigFile, LogDirsOptional: true})
	return err == nil && !slices.ContainsFunc(s.Bootstrap, func(address string) bool { return !slices.Contains(own.Bootstrap, address) })
}
