package main

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/standalone"
	"github.com/retaind/retaind/disk/properties"
)

// stateDirSuffix puts the agent's state beside the data directory, in which nothing foreign may be.
const stateDirSuffix = ".state"

type standaloneOptions struct {
	runOptions
	log standalone.Options
}

func newStandaloneCommand() *cobra.Command {
	var options standaloneOptions
	command := &cobra.Command{
		Use:   "standalone --data-dir DIR",
		Short: "Run a single-node log for Kafka clients, with the daemon built in",
		Long: `Keep topics in DIR, in Kafka's file formats, and serve them to Kafka clients. The
daemon of "run" watches this log as it would any broker.

There is no replication, no authentication and no transactions. SIGTERM or
SIGINT stops it cleanly.

Exit status: 0 after a signal; 2 if it could not start, or could not sync its
data at the end.`,
		Example: `  retaind standalone --data-dir ./data --kafka-listen 127.0.0.1:9092
  retaind standalone --data-dir ./data --config rules.yaml --enforce`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error { return options.asService(command, options.run) },
	}
	flags := command.Flags()
	flags.StringVar(&options.log.DataDir, "data-dir", "", "keep the topics in `DIR`, which is made if need be")
	flags.StringVar(&options.log.Listen, "kafka-listen", "127.0.0.1:9092", "serve Kafka clients on `HOST:PORT`")
	flags.StringVar(&options.log.Advertise, "kafka-advertise", "", "tell clients to use `HOST:PORT` (default: where their connection arrived)")
	flags.StringVar(&options.source.ServerProperties, "server-properties", "", "take the broker's defaults, such as log.retention.hours, from `FILE`")
	flags.StringVarP(&options.source.File, "config", "c", "", "read the daemon's config from `FILE`")
	flags.BoolVar(&options.source.Enforce, "enforce", false, "act on the config's rules, as with mode: enforce")
	flags.StringVar(&options.source.StateDir, "state-dir", "", "the journal's `DIR` (default: state_dir in the config, or the data dir's name plus "+stateDirSuffix+")")
	options.registerDaemon(command)
	return command
}

func (o *standaloneOptions) run(ctx context.Context, log *slog.Logger) (err error) {
	if err := o.prepare(); err != nil {
		return err
	}
	o.log.Log = log
	notifySystemd(log, statusState("opening the log, which after a crash takes a recovery"))
	server, err := standalone.Start(o.log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()

	o.source.Bootstrap, o.source.ClusterID = []string{server.Address()}, server.ClusterID()
	config, err := agent.LoadConfig(o.source.Source)
	if err != nil {
		return err
	}
	return runDaemon(ctx, config, log, nil)
}

// prepare reads the files, so that a mistake in one shows before the data directory is touched.
func (o *standaloneOptions) prepare() error {
	if o.log.DataDir == "" {
		return errors.New("say where to keep the topics: give --data-dir DIR")
	}
	dataDir, err := filepath.Abs(o.log.DataDir)
	if err != nil {
		return err
	}
	o.source.Standalone, o.source.LogDirs, o.source.DefaultStateDir = true, []string{o.log.DataDir}, dataDir+stateDirSuffix
	config, err := agent.LoadConfig(o.source.Source)
	if err != nil {
		return err
	}
	if err := checkWebConfig(config.WebConfig); err != nil {
		return err
	}
	if config.ServerProperties != "" {
		file, err := properties.Load(config.ServerProperties)
		if err != nil {
			return err
		}
		for _, entry := range file.Entries() {
			o.log.Properties = append(o.log.Properties, standalone.Property{Key: entry.Key, Value: entry.Value})
		}
	}
	return nil
}
