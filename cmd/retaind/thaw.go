package main

import (
	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

func newThawCommand() *cobra.Command {
	var control controlFlags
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
			return control.run(command, func(config *agent.Config) (agent.Outcome, error) {
				return agent.Thaw(command.Context(), config, topicOrCluster(args))
			}, render.Thaw)
		},
	}
	control.register(command)
	return command
}
