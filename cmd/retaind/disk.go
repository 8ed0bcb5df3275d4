package main

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/policy/report"
)

type diskOptions struct {
	source  queryFlags
	output  outputFlags
	offline bool
	at      string
}

type diskBody struct {
	At      time.Time     `json:"at"`
	Disks   []report.Disk `json:"disks"`
	Unknown []string      `json:"unknown"`
}

func newDiskCommand() *cobra.Command {
	var options diskOptions
	command := &cobra.Command{
		Use:   "disk",
		Short: "Show when each disk is full, and what uses it",
		Long: `Show each filesystem behind the broker's log dirs: its free space, when Kafka's
growth fills it net of coming deletions, what uses the space, what grows, what
could go, and what should have gone but has not.

With --offline it reads only files, so it works while the broker is down.

Exit status:
  0  every disk has more free than its reserve
  1  a disk is in its reserve, or a log dir cannot be read
  2  could not run`,
		Example: `  retaind disk
  retaind disk --offline --log-dir /var/lib/kafka/data`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error { return options.run(command) },
	}
	options.source.register(command)
	options.output.register(command)
	flags := command.Flags()
	flags.BoolVar(&options.output.all, "all", false, "list every topic and directory")
	flags.BoolVar(&options.offline, "offline", false, "read only files, and ask no broker or daemon")
	flags.StringVar(&options.at, "at", "", "with --offline, judge at `TIME`, such as 2026-03-01T03:00:00Z (default: now)")
	return command
}

func (o *diskOptions) run(command *cobra.Command) error {
	if !o.offline && o.at != "" {
		return errors.New("--at needs --offline: a live broker has its own time")
	}
	at, err := parseAt(o.at)
	if err != nil {
		return err
	}
	query, err := o.source.query(command)
	if err != nil {
		return err
	}
	var status report.Report
	if o.offline {
		status, err = agent.DiskOffline(command.Context(), agent.Offline{Config: query.Config, At: at})
	} else {
		status, err = agent.Status(command.Context(), query)
	}
	if err != nil {
		return err
	}
	body := diskBody{status.At, render.NotNull(status.Disks), render.NotNull(status.Unknown)}
	err = show(command, o.output, body, func(options render.Options) string { return render.Disk(status, options) })
	if err == nil && slices.ContainsFunc(status.Disks, func(disk report.Disk) bool { return disk.InReserve || disk.FreeBytes.IsUnknown() }) {
		return errUnhealthy
	}
	return err
}
