package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/survey"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/disk/rescue"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

type rescueOptions struct {
	source  sourceFlags
	output  outputFlags
	request rescue.Request
	free    string
}

type rescueBody struct {
	rescue.Report
	Error string `json:"error,omitempty"`
}

func newRescueCommand() *cobra.Command {
	var options rescueOptions
	command := &cobra.Command{
		Use:   "rescue LOGDIR --free SIZE",
		Short: "Free space for a broker that is down on a full disk",
		Long: `Remove files from a stopped broker's log dir until SIZE is free, in this order:

  1. what Kafka had already marked deleted, and with --strays, -stray directories
  2. segments that are known to have expired
  3. with --topic, that topic's oldest segments that every reader has read
  4. with --accept-loss, segments that are unread, or not known to be read: of the
     topics named, or if none is, the expired ones of any topic

Only whole leading segments go: never the last, and none of a compacted, tiered
or internal topic. Give --server-properties, and --bootstrap if another broker is
up: without evidence, rescue takes less.

Without --apply it only shows its plan. It is safe to interrupt and to run again.

Exit status:
  0  SIZE is free, or would be
  1  it falls short
  2  could not run, or refused, as it does while the broker runs`,
		Example: `  retaind rescue /var/lib/kafka/data --free 50GiB --server-properties /etc/kafka/server.properties
  retaind rescue /var/lib/kafka/data --free 50GiB --server-properties /etc/kafka/server.properties \
      --bootstrap broker2:9092 --topic clicks --move-to /mnt/spare --apply`,
		Args:    oneArgument("name the one log dir that is full, as in: retaind rescue /var/lib/kafka/data --free 50GiB"),
		PreRunE: refuseEmptyFlags,
		RunE:    options.run,
	}
	options.source.register(command)
	options.output.registerWithAll(command, "fold no list")
	flags := command.Flags()
	flags.Lookup("log-dir").Usage = "another log `DIR` of this broker, where server.properties does not tell; may be repeated"
	flags.Lookup("bootstrap").Usage = "ask a broker that is up, at `HOST:PORT`, for settings and commits; may be repeated"
	flags.StringVar(&options.free, "free", "", "how much must be free afterwards, a `SIZE` such as 50GiB (required)")
	flags.StringSliceVar(&options.request.Topics, "topic", nil, "also take segments of `TOPIC` that have not expired; may be repeated")
	flags.BoolVar(&options.request.AcceptLoss, "accept-loss", false, "if need be, also take what is unread, or not known to be read")
	flags.BoolVar(&options.request.AssumePlain, "assume-plain", false, "where nothing tells, take your word that each --topic is neither compacted nor tiered")
	flags.BoolVar(&options.request.Strays, "strays", false, "also take -stray directories")
	flags.StringVar(&options.request.MoveTo, "move-to", "", "keep the segments in `DIR`, on another filesystem")
	flags.BoolVar(&options.request.Apply, "apply", false, "carry the plan out")
	return command
}

func (o *rescueOptions) run(command *cobra.Command, args []string) (err error) {
	request, logDir := o.request, args[0]
	if o.free == "" {
		return errors.New("say how much space the broker needs: give --free, as in --free 50GiB")
	}
	if request.FreeBytes, err = units.ParseBytes(o.free); err != nil {
		return fmt.Errorf("--free: %w", err)
	}
	if request.AssumePlain && len(request.Topics) == 0 {
		return errors.New("--assume-plain is about the topics you name: add --topic")
	}
	config, err := o.load(logDir)
	if err != nil {
		return err
	}
	request.LogDir, request.Server, request.BrokerDirs = logDir, config.Server, config.LogDirs
	request.Rules = config.Rules
	request.Sources = func(ctx context.Context, records iter.Seq[*segment.Record]) []model.Group {
		return survey.Sources(ctx, config, records)
	}
	request.DecodePins = func(records iter.Seq[*segment.Record]) ([]model.Pin, error) {
		return survey.DecodePins(config.DiskClusterID, records)
	}
	request.Cluster = func(ctx context.Context, topics []string) (model.Snapshot, error) {
		return survey.Cluster(ctx, config, topics)
	}
	report, err := rescue.Run(command.Context(), request)
	if report.LogDir == "" {
		return err
	}
	warn(command, config.Warnings)
	showErr := show(command, o.output, rescueBody{report, errorText(err)}, func(page *render.Page) {
		page.Rescue(report, request.Apply, err)
	})
	return unhealthyIf(report.ShortfallBytes > 0, errors.Join(err, showErr))
}

// load adds logDir to the dirs that the files name, so that all are checked to be one broker's.
func (o *rescueOptions) load(logDir string) (*agent.Config, error) {
	source := o.source.Source
	if source.File == "" && source.ServerProperties == "" && len(source.LogDirs) == 0 && hasDefaultConfig() {
		source.File = defaultConfigFile
	}
	named := source
	named.LogDirs, named.LogDirsOptional = nil, true
	config, err := agent.LoadConfig(named)
	if err != nil && len(source.LogDirs) == 0 {
		return nil, err
	}
	if err == nil {
		source.LogDirs = slices.Concat(source.LogDirs, config.LogDirs)
	}
	if _, err := pickLogDir(source.LogDirs, []string{logDir}); err != nil {
		source.LogDirs = append(source.LogDirs, logDir)
	}
	return agent.LoadConfig(source)
}
