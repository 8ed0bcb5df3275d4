package main

import (
	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

func newFreezeCommand() *cobra.Command {
	var flags controlFlags
	var reason string
	command := &cobra.Command{
		Use:   "freeze [TOPIC]",
		Short: "Stop every agent's writes, to one topic or to all",
		Long: `Stop every agent from changing the topic, or with no topic the whole cluster,
until "retaind thaw". Holds stay as they are. No reader gets a new hold and no
disk is relieved meanwhile; the agents still watch and page.

Exit status: 0, or 2 if it could not run.`,
		Example: `  retaind freeze --reason "broker upgrade"
  retaind freeze orders`,
		Args: atMostOneTopic,
		RunE: func(command *cobra.Command, args []string) error {
			return flags.run(command, func(operator *control.Operator) (control.Outcome, error) {
				return operator.Freeze(command.Context(), topicOrCluster(args), reason)
			}, (*render.Page).Freeze)
		},
	}
	flags.register(command)
	command.Flags().StringVar(&reason, "reason", "", "`TEXT` for status and history")
	return command
}

func newThawCommand() *cobra.Command {
	var flags controlFlags
	command := &cobra.Command{
		Use:   "thaw [TOPIC]",
		Short: "Let the agents write again",
		Long: `End the topic's freeze, or with no topic the cluster's. Each leaves the other
in place.

On a topic it also accepts a value that somebody else set as the baseline, and
forgets past reverts. A rule that declares the topic's retention applies again.

Exit status: 0, also if nothing was frozen; 2 if it could not run.`,
		Example: `  retaind thaw
  retaind thaw orders`,
		Args: atMostOneTopic,
		RunE: func(command *cobra.Command, args []string) error {
			return flags.run(command, func(operator *control.Operator) (control.Outcome, error) {
				return operator.Thaw(command.Context(), topicOrCluster(args))
			}, (*render.Page).Thaw)
		},
	}
	flags.register(command)
	return command
}
