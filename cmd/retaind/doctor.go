package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/doctor"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

type doctorOptions struct {
	source queryFlags
	output outputFlags
	exam   doctor.Examination
	list   bool
}

type checksBody struct {
	Checks []doctor.Check `json:"checks"`
}

func newDoctorCommand() *cobra.Command {
	var options doctorOptions
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Find the settings that will lose data or fill a disk",
		Long: `Check server.properties and, as far as they can be seen, the cluster, the log
dirs, the host, the broker's process and your clients' settings. Findings come
worst first, each with the value seen, why it matters and the fix. A file alone
is enough: the checks that need more are listed as skipped. It changes nothing.

Exit status:
  0  nothing worse than advice (info), which --all shows
  1  a warning or a critical finding
  2  could not run, or every check was skipped`,
		Example: `  retaind doctor --server-properties /etc/kafka/server.properties
  retaind doctor --only retention --skip retention.over-a-week --all
  retaind doctor --producer-properties producer.properties
  retaind doctor -o json | jq '.findings[] | select(.severity != "info")'`,
		Args: noArguments,
		RunE: options.run,
	}
	options.source.register(command)
	options.output.registerWithAll(command, "show advice (info) too, and fold nothing")
	options.source.registerOffline(command)
	flags := command.Flags()
	flags.StringSliceVar(&options.exam.Only, "only", nil, "run only these checks or families: `NAME`,NAME; may be repeated")
	flags.StringSliceVar(&options.exam.Skip, "skip", nil, "leave out these checks or families: `NAME`,NAME; may be repeated")
	flags.StringVar(&options.exam.ProducerProperties, "producer-properties", "", "check a producer's settings in `FILE`")
	flags.StringVar(&options.exam.ConsumerProperties, "consumer-properties", "", "check a consumer's settings in `FILE`")
	flags.BoolVar(&options.list, "list", false, "list the checks, and run none")
	return command
}

func (o *doctorOptions) run(command *cobra.Command, _ []string) error {
	checks, err := doctor.Select(o.exam.Only, o.exam.Skip)
	if err != nil {
		return err
	}
	if o.list {
		return show(command, o.output, checksBody{checks}, func(page *render.Page) { page.Checks(checks) })
	}
	config, err := o.loadConfig(command)
	if err != nil {
		return err
	}
	o.source.use(config)
	o.exam.Query, o.exam.BootstrapNamed = o.source.asked, config.File != "" || len(o.source.Bootstrap) > 0
	diagnosis, err := doctor.Examine(command.Context(), o.exam)
	if err != nil {
		return err
	}
	// Whoever names a check wants its answer, advice or not.
	advice := o.output.all || slices.ContainsFunc(o.exam.Only, func(name string) bool { return strings.Contains(name, ".") })
	err = show(command, o.output, diagnosis, func(page *render.Page) { page.Doctor(diagnosis, advice) })
	if err == nil && len(diagnosis.Ran) == 0 {
		return errors.New("every check was skipped: " + diagnosis.Skipped[0].Reason)
	}
	return unhealthyIf(!diagnosis.Healthy(), err)
}

// loadConfig prints no warnings: those about the broker's file and log dirs come out as findings and skipped checks.
func (o *doctorOptions) loadConfig(command *cobra.Command) (*agent.Config, error) {
	source := &o.source.sourceFlags
	source.ServerMayBeRefused = true
	hasClients := o.exam.ProducerProperties != "" || o.exam.ConsumerProperties != ""
	source.LogDirsOptional = hasClients || len(source.Bootstrap) > 0 || source.File != ""
	if hasClients && source.File == "" && !hasDefaultConfig() {
		return agent.LoadConfig(source.Source)
	}
	return source.loadToLook(command)
}
