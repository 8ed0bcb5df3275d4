package main

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

// The length is checked apart: a counted repeat is slow to compile, at every start of the program.
const maxTopicNameLength = 249

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// controlFlags are for the commands by which an operator changes the cluster.
type controlFlags struct {
	source sourceFlags
	output outputFlags
}

// outcomeBody says in JSON, too, that a control stopped part of the way.
type outcomeBody struct {
	control.Outcome
	Error string `json:"error,omitempty"`
}

func (c *controlFlags) register(command *cobra.Command) {
	c.source.LogDirsOptional = true
	c.source.register(command)
	c.source.registerClusterID(command)
	c.output.register(command)
	command.PreRunE = refuseEmptyFlags
}

// refuseEmptyFlags keeps a script's unset variable from standing for a default, such as every pin.
func refuseEmptyFlags(command *cobra.Command, _ []string) (err error) {
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" && flag.Name != "reason" {
			err = errors.Join(err, fmt.Errorf("--%s is empty: give it a value, or leave it out", flag.Name))
		}
	})
	return err
}

// run carries a control out. What it did or planned is shown even if it then failed or was refused.
func (c *controlFlags) run(command *cobra.Command, act func(*control.Operator) (control.Outcome, error), layOut func(*render.Page, render.Control)) error {
	config, err := c.source.loadAndWarn(command)
	if err != nil {
		return err
	}
	outcome, err := control.Operate(config, act)
	var showErr error
	if err == nil || outcome.Applied || len(outcome.Actions) > 0 {
		showErr = show(command, c.output, outcomeBody{outcome, errorText(err)}, func(page *render.Page) {
			layOut(page, render.Control{Outcome: outcome, Err: err, Config: config})
		})
	}
	warn(command, outcome.Warnings)
	return errors.Join(err, showErr)
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func oneTopic(command *cobra.Command, args []string) error {
	switch {
	case len(args) != 1:
		return fmt.Errorf("name one topic; see `%s --help`", command.CommandPath())
	case args[0] == "":
		return fmt.Errorf("the topic's name is empty, so nothing was done; see `%s --help`", command.CommandPath())
	case !topicName.MatchString(args[0]) || len(args[0]) > maxTopicNameLength:
		return fmt.Errorf("%q is not a topic's name: give one topic in full, with no glob or list", args[0])
	}
	return nil
}

// atMostOneTopic takes no argument for the whole cluster, but never an empty one.
func atMostOneTopic(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return oneTopic(command, args)
}

func topicOrCluster(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
