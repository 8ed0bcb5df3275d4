package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/query"
	"github.com/retaind/retaind/policy/report"
)

// defaultConfigFile is a variable so that tests never read the host's.
var defaultConfigFile = "/etc/retaind/retaind.yaml"

// sourceFlags say where the config comes from.
type sourceFlags struct{ agent.Source }

func (s *sourceFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&s.File, "config", "c", "", "read the config from `FILE` (default "+defaultConfigFile+", unless --server-properties or --log-dir is given)")
	flags.StringVar(&s.ServerProperties, "server-properties", "", "take log dirs, broker id and listener from the broker's `FILE`")
	flags.StringArrayVar(&s.LogDirs, "log-dir", nil, "read the broker's log `DIR`; may be repeated")
	flags.StringArrayVar(&s.Bootstrap, "bootstrap", nil, "reach the cluster at `HOST:PORT`; may be repeated; with no log dir, all of it is covered")
	flags.StringVar(&s.ClientProperties, "client-properties", "", "take TLS and SASL settings from `FILE`, as Kafka's own tools do")
}

func (s *sourceFlags) registerStateDir(command *cobra.Command) {
	command.Flags().StringVar(&s.StateDir, "state-dir", "", "the journal's `DIR` (default: state_dir in the config)")
}

func (s *sourceFlags) registerClusterID(command *cobra.Command) {
	command.Flags().StringVar(&s.ClusterID, "cluster-id", "", "the `ID` of the cluster you mean; a change needs it (default: kafka.cluster_id in the config)")
}

func hasDefaultConfig() bool {
	_, err := os.Stat(defaultConfigFile)
	return !errors.Is(err, fs.ErrNotExist)
}

// namesConfig is true if a flag takes the place of the default file.
func (s *sourceFlags) namesConfig() bool {
	return s.File != "" || s.ServerProperties != "" || len(s.LogDirs) > 0
}

func (s *sourceFlags) load() (*agent.Config, error) {
	source := s.Source
	switch missing := "there is no " + defaultConfigFile + ", so say where the "; {
	case s.namesConfig():
	case hasDefaultConfig():
		source.File = defaultConfigFile
	case len(source.Bootstrap) == 0 && (source.StateDir == "" || !source.LogDirsOptional):
		return nil, errors.New(missing + "cluster is: give --server-properties FILE on a broker, --bootstrap HOST:PORT from anywhere, or --config FILE")
	}
	return agent.LoadConfig(source)
}

// loadAndWarn keeps warnings on standard error, apart from the report.
func (s *sourceFlags) loadAndWarn(command *cobra.Command) (*agent.Config, error) {
	config, err := s.load()
	if err != nil {
		return nil, err
	}
	warn(command, config.Warnings)
	return config, nil
}

func warn(command *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		complain(command.ErrOrStderr(), "retaind: warning: ", warning)
	}
}

// queryFlags are for commands that ask a running daemon before they look for themselves.
type queryFlags struct {
	sourceFlags
	noDaemon bool
	at       string
	// asked has what a command's own flags add.
	asked query.Query
}

func (q *queryFlags) register(command *cobra.Command) {
	q.sourceFlags.register(command)
	q.registerStateDir(command)
	command.Flags().StringVar(&q.Listen, "listen", "", "ask the daemon at `HOST:PORT` (default: listen in the config)")
	command.Flags().BoolVar(&q.noDaemon, "no-daemon", false, "look at the broker directly, even if a daemon runs")
	command.Flags().BoolVar(&q.WholeCluster, "cluster", false, "on a broker, add the other brokers' partitions and disks, as bounds")
}

func (q *queryFlags) registerOffline(command *cobra.Command) {
	command.Flags().BoolVar(&q.asked.Offline, "offline", false, "read only files, and ask no broker or daemon")
	command.MarkFlagsMutuallyExclusive("offline", "cluster")
}

func (q *queryFlags) registerAt(command *cobra.Command) {
	command.Flags().StringVar(&q.at, "at", "", "with --offline, judge at `TIME`, such as 2026-03-01T03:00:00Z (default: now)")
}

// complete fills in asked from the flags and the config.
func (q *queryFlags) complete(command *cobra.Command) error {
	at, isTime := parseTime(q.at)
	if q.at != "" && !isTime {
		return fmt.Errorf("--at: %q is not a time with a zone: write it as in 2026-03-01T03:00:00Z or 2026-03-01T04:00:00+01:00", q.at)
	}
	config, err := q.loadToLook(command)
	if err == nil {
		warn(command, config.Warnings)
		q.use(config)
		q.asked.At = at
	}
	return err
}

func (q *queryFlags) use(config *agent.Config) {
	q.asked.Config = config
	if !q.noDaemon {
		q.asked.Daemon = dialAddress(config.Listen)
	}
}

func (q *queryFlags) status(command *cobra.Command) (report.Report, error) {
	if err := q.complete(command); err != nil {
		return report.Report{}, err
	}
	return query.Status(command.Context(), q.asked)
}

// dialAddress is where this host reaches a daemon that listens on listen.
func dialAddress(listen string) string {
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return listen
	}
	// Go's listener on [::] takes IPv4 too, which works where IPv6 is switched off.
	if address, _ := netip.ParseAddr(host); host == "" || address.IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return listen
}
