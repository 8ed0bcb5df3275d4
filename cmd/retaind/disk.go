package main

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/policy/report"
)

type diskOptions struct {
	source queryFlags
	output outputFlags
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

With only --bootstrap it shows what each broker tells of its disks.

With --offline it reads only files, so it works while the broker is down.

Exit status:
  0  every disk has more free than its reserve
  1  a disk is in its reserve, or cannot be seen
  2  could not run`,
		Example: `  retaind disk
  retaind disk --offline --log-dir /var/lib/kafka/data`,
		Args: noArguments,
		RunE: options.run,
	}
	options.source.register(command)
	options.output.registerWithAll(command, "list every topic and directory")
	options.source.registerOffline(command)
	options.source.registerAt(command)
	return command
}

func (o *diskOptions) run(command *cobra.Command, _ []string) error {
	if !o.source.asked.Offline && o.source.at != "" {
		return errors.New("--at needs --offline: a live broker has its own time")
	}
	status, err := o.source.status(command)
	if err != nil {
		return err
	}
	body := diskBody{status.At, render.NotNull(status.Disks), render.NotNull(status.Unknown)}
	err = show(command, o.output, body, func(page *render.Page) { page.Disk(status) })
	isTroubled := func(disk report.Disk) bool { return disk.InReserve || disk.FreeBytes.IsUnknown() }
	return unhealthyIf(len(status.Disks) == 0 || slices.ContainsFunc(status.Disks, isTroubled), err)
}
