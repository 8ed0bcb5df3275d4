package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/query"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/policy/report"
)

// newPackagingCommand serves the packages' scripts, which always have this very version. It is no promise to users.
func newPackagingCommand() *cobra.Command {
	var source queryFlags
	holds := &cobra.Command{
		Use:   "warn-of-holds",
		Short: "Say what removing retaind would leave raised; exit status 2 if that cannot be told",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := source.complete(command); err != nil {
				return err
			}
			// The daemon's report may predate a release or a pin by hand, but only the daemon may be able to log in.
			ownLook := source.asked
			ownLook.Daemon = ""
			warning, err := askRemovalWarning(command.Context(), ownLook)
			if err != nil {
				if report, _ := query.AskDaemon(command.Context(), source.asked); report != nil {
					warning, err = removalWarning(*report, source.asked.Config)
				}
			}
			fmt.Fprint(command.OutOrStdout(), warning)
			return err
		},
	}
	source.register(holds)
	packaging := &cobra.Command{Use: "packaging", Hidden: true}
	packaging.AddCommand(holds)
	return packaging
}

func askRemovalWarning(ctx context.Context, asked query.Query) (string, error) {
	report, err := query.Status(ctx, asked)
	if err != nil {
		return "", err
	}
	return removalWarning(report, asked.Config)
}

// removalWarning is empty if no hold is in force. One of its ways out needs no retaind, which is about to go.
func removalWarning(report report.Report, config *agent.Config) (string, error) {
	if len(report.Holds) == 0 {
		ledgerUnread := slices.ContainsFunc(report.Unknown, func(note string) bool { return strings.HasPrefix(note, "holds, pins") })
		if !report.Complete || ledgerUnread {
			return "", fmt.Errorf("cannot see: %s", strings.Join(report.Unknown, "; "))
		}
		return "", nil
	}
	lines := []string{"WARNING: retaind has raised the retention of these topics, and removing it does not put that back:"}
	var restores []string
	for _, hold := range report.Holds {
		for _, change := range hold.Changes {
			lines = append(lines, "  "+hold.Topic+": "+change.String())
		}
		if len(hold.Changes) > 0 {
			restores = append(restores, "  "+agent.RestoreCommand(config, hold))
		}
	}
	release := "  retaind release --all --apply"
	if config.File != "" {
		release += " --config " + config.File
	}
	if config.ClusterID == "" {
		release += " --cluster-id " + report.ClusterID
	}
	lines = append(lines,
		"They stay raised until an enforcing agent ends the holds, and can fill the disks.",
		"To end the holds, install retaind again, or use it on another broker. This checks for unread data first:",
		release,
		"Or, once no agent runs, use Kafka's own tool. This lets unread data go without asking:")
	if config.ClientProperties != "" {
		restores = append(restores, "To log in, add to each: --command-config "+config.ClientProperties)
	}
	var page render.Page
	page.Say(slices.Concat(lines, restores)...)
	return page.String(), nil
}
