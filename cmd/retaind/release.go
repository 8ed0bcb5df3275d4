package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

type releaseOptions struct {
	controlFlags
	request   control.ReleaseRequest
	allTopics bool
}

func newReleaseCommand() *cobra.Command {
	var options releaseOptions
	command := &cobra.Command{
		Use:   "release TOPIC|--all",
		Short: "Put held topics back on their baseline, and freeze them",
		Long: `Restore the topic's retention and end its pins, also while frozen. The topic, or
with --all the cluster, is then frozen so that no agent takes the hold again.
Run "release --all --apply" before you uninstall retaind.

Without --apply it only shows its plan.

Exit status: 0; or 2 if it could not run, or refused because unread data could go.`,
		Example: `  retaind release orders
  retaind release --all --apply`,
		Args: atMostOneTopic,
		RunE: options.release,
	}
	options.register(command)
	flags := command.Flags()
	flags.BoolVar(&options.allTopics, "all", false, "release every topic that is held or pinned")
	flags.BoolVar(&options.request.AcceptLoss, "accept-loss", false, "go ahead even if unread data could go")
	flags.BoolVar(&options.request.Apply, "apply", false, "carry the plan out")
	return command
}

func (o *releaseOptions) release(command *cobra.Command, args []string) error {
	if o.allTopics == (len(args) == 1) {
		return errors.New("say what to release: either one topic, or --all")
	}
	o.request.Topic = topicOrCluster(args)
	return o.run(command, func(operator *control.Operator) (control.Outcome, error) {
		return operator.Release(command.Context(), o.request)
	}, (*render.Page).Release)
}
