package main

import (
	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

func newUnpinCommand() *cobra.Command {
	var control controlFlags
	var name string
	command := &cobra.Command{
		Use:   "unpin TOPIC",
		Short: "End a topic's pins",
		Long: `End one of the topic's pins, or all of them. Its retention stays raised until an
enforcing agent finds the release safe, or until "retaind release".

Exit status: 0, also if there was no such pin; 2 if it could not run.`,
		Example: `  retaind unpin orders
  retaind unpin orders --name spark`,
		Args: oneTopic,
		RunE: func(command *cobra.Command, args []string) error {
			return control.run(command, func(config *agent.Config) (agent.Outcome, error) {
				return agent.Unpin(command.Context(), config, args[0], name)
			}, render.Unpin)
		},
	}
	control.register(command)
	command.Flags().StringVar(&name, "name", "", "end only the pin `NAME` (default: all the topic's pins)")
	return command
}
