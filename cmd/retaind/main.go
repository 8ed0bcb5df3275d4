// Command retaind forecasts what a Kafka broker will delete, and holds data for readers that are behind.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

const (
	exitOK        = 0
	exitUnhealthy = 1
	exitFailed    = 2
)

// repeatedSignalWindow is how long further signals count as the first. GNU timeout sends two at once.
const repeatedSignalWindow = time.Second

// errUnhealthy ends a command whose output has already said what is wrong.
var errUnhealthy = errors.New("unhealthy")

// unhealthyIf ends a command that has reported. A failure counts for more than what it found.
func unhealthyIf(unhealthy bool, failure error) error {
	if unhealthy && failure == nil {
		return errUnhealthy
	}
	return failure
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop; a second one kills.
	context.AfterFunc(ctx, func() { time.AfterFunc(repeatedSignalWindow, stop) })
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return exitOK
	case errors.Is(err, errUnhealthy):
		return exitUnhealthy
	default:
		complain(stderr, "retaind: ", err.Error())
		return exitFailed
	}
}

func complain(stderr io.Writer, prefix, message string) {
	// cobra indents its suggestions on lines of their own.
	for line := range strings.SplitSeq(strings.ReplaceAll(message, "\n\t", " "), "\n") {
		if line = strings.TrimSpace(line); line != "" {
			fmt.Fprintln(stderr, prefix+render.Printable(line))
		}
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "retaind",
		Short: "Forecast Kafka's deletions, and hold data for readers that are behind",
		Long: `Kafka deletes by time or by size, and never looks at who has read the data.
retaind says who loses what and when, and can raise a topic's retention until
a lagging consumer group has caught up.

The daemon changes nothing unless its config says mode: enforce. The controls (pin,
unpin, freeze, thaw, release, reclaim) work without it, given the cluster's id.

Exit status: 0 all is well, 1 something needs attention (status, disk, doctor, reclaim, verify, rescue),
2 could not run, or refused.`,
		Example: `  retaind status --bootstrap broker1:9092
  retaind status --server-properties /etc/kafka/server.properties
  retaind explain orders-3 --set retention.ms=86400000
  retaind run --config /etc/retaind/retaind.yaml`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("retaind {{.Version}}\n")
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
	addJob(root, "Get started", newDemoCommand(), newInitCommand(), newCheckConfigCommand(), newRunCommand())
	addJob(root, "See who loses what", newStatusCommand(), newExplainCommand(), newPlanCommand(), newHistoryCommand())
	addJob(root, "Keep data, or stop keeping it", newPinCommand(), newUnpinCommand(), newReleaseCommand(), newFreezeCommand(), newThawCommand())
	addJob(root, "Free a disk", newDiskCommand(), newReclaimCommand(), newRescueCommand())
	addJob(root, "Choose retention", newDoctorCommand(), newSizeCommand(), newSavingsCommand())
	addJob(root, "Work without Kafka", newDumpCommand(), newVerifyCommand(), newStandaloneCommand())
	root.AddCommand(newVersionCommand(), newPackagingCommand())
	return root
}

// The help lists a job's commands in the order of their use.
func init() { cobra.EnableCommandSorting = false }

// addJob lists commands under a heading of the help.
func addJob(root *cobra.Command, job string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: job, Title: job + ":"})
	for _, command := range commands {
		command.GroupID = job
	}
	root.AddCommand(commands...)
}

func noArguments(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags, not %q; see `%s --help`", command.Name(), args[0], command.CommandPath())
	}
	return nil
}

// oneArgument refuses an empty one too.
func oneArgument(advice string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return errors.New(advice)
		}
		return nil
	}
}
