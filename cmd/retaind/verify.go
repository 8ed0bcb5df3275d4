package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/disk/inspect"
	"github.com/retaind/retaind/policy/units"
)

type verifyOptions struct {
	output  outputFlags
	rate    string
	workers int
}

func newVerifyCommand() *cobra.Command {
	var options verifyOptions
	command := &cobra.Command{
		Use:   "verify DIR...",
		Short: "Check the checksums, offsets and indexes of log dirs",
		Long: `Check every batch's checksum, the order of offsets, and each index against its
log, and report what the remaining files prove to be missing. A DIR is a log dir,
or one partition's directory. Nothing is written, and the broker may be running:
give --rate to leave it the disk.

Exit status:
  0  no damage
  1  damage, named by file and byte position
  2  could not run, or could not read everything`,
		Example: `  retaind verify /var/lib/kafka/data --rate 50MiB
  retaind verify /var/lib/kafka/data/orders-3 -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a log dir or a partition's directory, as in: retaind verify /var/lib/kafka/data")
			}
			return nil
		},
		PreRunE: refuseEmptyFlags,
		RunE:    options.run,
	}
	options.output.registerWithAll(command, "list every finding")
	flags := command.Flags()
	flags.StringVar(&options.rate, "rate", "", "read at most `SIZE` a second, such as 50MiB (default: no limit)")
	flags.IntVar(&options.workers, "workers", 0, "read `N` segments at once (default: one for each core)")
	return command
}

func (o *verifyOptions) run(command *cobra.Command, dirs []string) (err error) {
	options := inspect.VerifyOptions{Workers: o.workers}
	if o.workers < 0 {
		return errors.New("--workers: give 1 or more, or leave it out to use every core")
	}
	if o.rate != "" {
		if options.BytesPerSecond, err = units.ParseBytes(strings.TrimSuffix(o.rate, "/s")); err != nil {
			return fmt.Errorf("--rate: %w", err)
		}
		if options.BytesPerSecond <= 0 {
			return errors.New("--rate: give more than 0, or leave it out for no limit")
		}
	}
	const eraseLine = "\r\x1b[K"
	began, stderr := time.Now(), command.ErrOrStderr()
	if canRedraw(stderr) {
		options.Progress = func(doneBytes, totalBytes int64) {
			fmt.Fprint(stderr, eraseLine+render.VerifyProgress(doneBytes, totalBytes, time.Since(began)))
		}
	}
	report, err := inspect.Verify(command.Context(), dirs, options)
	if options.Progress != nil {
		fmt.Fprint(stderr, eraseLine)
	}
	if command.Context().Err() != nil {
		return errors.New("interrupted before everything was checked")
	}
	if err != nil {
		return err
	}
	err = show(command, o.output, report, func(page *render.Page) { page.Verify(report, time.Since(began)) })
	switch {
	case err != nil:
		return err
	case len(report.Damage) > 0:
		return errUnhealthy
	case len(report.Unchecked) > 0:
		return fmt.Errorf("not everything could be checked, first %s: %s", report.Unchecked[0].File, report.Unchecked[0].Problem)
	}
	return nil
}
