package main

import (
	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

func newFreezeCommand() *cobra.Command {
	var control controlFlags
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
			return control.run(command, func(config *agent.Config) (agent.Outcome, error) {
				return agent.Freeze(command.Context(), config, topicOrCluster(args), reason)
			}, render.Freeze)
		},
	}
	control.register(command)
	command.Flags().StringVar(&reason, "reason", "", "`TEXT` for status and history")
	return command
}
