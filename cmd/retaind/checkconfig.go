package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

type checkConfigOptions struct {
	source sourceFlags
	output outputFlags
}

func newCheckConfigCommand() *cobra.Command {
	var options checkConfigOptions
	command := &cobra.Command{
		Use:   "check-config [FILE]",
		Short: "Check a config, and show what retaind understood",
		Long: `Check a config and the files that it names, key stores included, and show every
setting with the defaults filled in, but no secret. It connects to nothing.

Exit status: 0 if the config is valid, also with warnings; 2 if it is not.`,
		Example: `  retaind check-config new.yaml
  retaind check-config --server-properties /etc/kafka/server.properties -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: options.run,
	}
	options.source.register(command)
	options.source.registerStateDir(command)
	options.output.register(command)
	return command
}

func (o *checkConfigOptions) run(command *cobra.Command, args []string) error {
	if len(args) == 1 {
		if o.source.File != "" {
			return errors.New("name the config once: as an argument or with --config")
		}
		o.source.File = args[0]
	}
	config, err := o.source.load()
	if err != nil {
		return err
	}
	if _, err := config.LoginSummary(); err != nil {
		return err
	}
	if err := checkWebConfig(config.WebConfig); err != nil {
		return err
	}
	if err := config.CheckLive(); err != nil {
		config.Warnings = append(config.Warnings, "only the offline commands will work: "+err.Error())
	}
	now := time.Now()
	return show(command, o.output, render.Understand(config, now), func(page *render.Page) { page.Config(config, now) })
}
