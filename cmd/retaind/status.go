package main

import (
	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

type statusOptions struct {
	source queryFlags
	output outputFlags
	filter render.Filter
}

func newStatusCommand() *cobra.Command {
	var options statusOptions
	command := &cobra.Command{
		Use:   "status",
		Short: "Show who loses what when, with holds, agents and disks",
		Long: `Show each consumer group that reads this broker's partitions, worst first, and
what to do for one at risk. LOSS IN is the time until retention overtakes the
group at its present pace. MARGIN is the time it has if it stops now.

It asks the daemon if one runs. Otherwise it watches the broker for a few seconds.

Exit status, which --topic and --group do not change:
  0  every reader is safe or held
  1  a reader is lost, at risk or unknown, a disk is filling or in its reserve,
     something could not be seen, or the ledger is not understood
  2  could not run`,
		Example: `  retaind status --server-properties /etc/kafka/server.properties
  retaind status --group billing --all
  retaind status -o json | jq '.readers[] | select(.state != "safe")'`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error { return options.run(command) },
	}
	options.source.register(command)
	options.output.register(command)
	flags := command.Flags()
	flags.BoolVar(&options.output.all, "all", false, "list every partition and agent, and fold nothing")
	flags.StringVar(&options.filter.Topic, "topic", "", "list only the topic `NAME`")
	flags.StringVar(&options.filter.Group, "group", "", "list only the consumer group `NAME`")
	return command
}

func (o *statusOptions) run(command *cobra.Command) error {
	query, err := o.source.query(command)
	if err != nil {
		return err
	}
	report, err := agent.Status(command.Context(), query)
	if err != nil {
		return err
	}
	err = show(command, o.output, o.filter.Apply(report), func(options render.Options) string { return render.Status(report, o.filter, options) })
	if err == nil && !report.Headline(report.At).IsOK() {
		return errUnhealthy
	}
	return err
}
