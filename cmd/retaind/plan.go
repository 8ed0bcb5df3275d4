package main

import (
	"github.com/spf13/cobra"

	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

type planOptions struct {
	source queryFlags
	output outputFlags
}

type planBody struct {
	Actions []model.Action        `json:"actions"`
	Topics  []report.PlannedTopic `json:"topics"`
	Freezes []model.Freeze        `json:"freezes"`
	Holds   []report.Hold         `json:"holds"`
	Unknown []string              `json:"unknown"`
}

func newPlanCommand() *cobra.Command {
	var options planOptions
	command := &cobra.Command{
		Use:   "plan",
		Short: "Show what enforce mode would change now",
		Long: `Show what enforce mode would do now and why, which rule matches each topic, and
how large a hold could make it on each disk. It asks Kafka whether it would take
each hold, and changes nothing, whatever the mode.

A running daemon answers only if it enforces the same rules, so an edited config
can be tried beside it.

Exit status: 0, or 2 if it could not run.`,
		Example: `  retaind plan
  retaind plan --config new.yaml`,
		Args: noArguments,
		RunE: options.run,
	}
	options.source.register(command)
	options.output.registerWithAll(command, "list every topic, hold and partition")
	return command
}

func (o *planOptions) run(command *cobra.Command, _ []string) error {
	o.source.asked.ForPlan = true
	report, err := o.source.status(command)
	if err != nil {
		return err
	}
	body := planBody{
		Actions: render.NotNull(report.Plan.Actions), Topics: render.NotNull(report.Plan.Topics),
		Freezes: render.NotNull(report.Freezes), Holds: render.NotNull(report.Holds), Unknown: render.NotNull(report.Unknown),
	}
	return show(command, o.output, body, func(page *render.Page) { page.Plan(report) })
}
