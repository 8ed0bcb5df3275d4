package main

import (
	"github.com/spf13/cobra"

	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/policy/report"
)

type statusOptions struct {
	source queryFlags
	output outputFlags
	scope  report.Scope
}

func newStatusCommand() *cobra.Command {
	var options statusOptions
	command := &cobra.Command{
		Use:   "status",
		Short: "Show who loses what when, with holds, agents and disks",
		Long: `Show each consumer group that reads this broker's partitions, worst first, and
what to do for one at risk. LOSS IN is the time until retention overtakes the
group at its present pace. MARGIN is the time it has if it stops now.

With only --bootstrap, or with --cluster on a broker, it covers every partition.
Where it sees no segments, times are "at least" and unread bytes "at most".

It asks the daemon if one runs. Otherwise it watches the broker for a few seconds.

With --topic or --group, the first line and the exit status are about that alone,
and a name that matches nothing is unknown.

Exit status:
  0  every reader is safe or held
  1  a reader is lost, at risk or unknown, a disk is filling or in its reserve,
     something could not be seen, or the ledger is not understood
  2  could not run`,
		Example: `  retaind status --bootstrap broker1:9092
  retaind status --server-properties /etc/kafka/server.properties
  retaind status --group billing --all
  retaind status -o json | jq '.readers[] | select(.state != "safe")'`,
		Args: noArguments,
		RunE: options.run,
	}
	options.source.register(command)
	options.output.registerWithAll(command, "list every partition and agent, and fold nothing")
	flags := command.Flags()
	flags.StringVar(&options.scope.Topic, "topic", "", "judge and list only the topic `NAME`")
	flags.StringVar(&options.scope.Group, "group", "", "judge and list only the consumer group `NAME`")
	return command
}

func (o *statusOptions) run(command *cobra.Command, _ []string) error {
	whole, err := o.source.status(command)
	if err != nil {
		return err
	}
	err = show(command, o.output, o.scope.Apply(whole), func(page *render.Page) { page.Status(whole, o.scope) })
	return unhealthyIf(!o.scope.Headline(whole, whole.At).IsOK(), err)
}
