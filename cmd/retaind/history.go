package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

type historyOptions struct {
	source sourceFlags
	output outputFlags
	topic  string
	since  string
}

type historyBody struct {
	Events []report.Event `json:"events"`
}

func newHistoryCommand() *cobra.Command {
	var options historyOptions
	command := &cobra.Command{
		Use:   "history",
		Short: "Show past changes, losses and incidents",
		Long: `Show changes, losses, skips and incidents, oldest first. A change comes with who
made it, why, the values before and after, and the command that undoes it.

It joins the journal in state_dir with the cluster's recent changes and losses in
the ledger. Either is enough, and no daemon need run.

Exit status: 0, or 2 if it could not run.`,
		Example: `  retaind history --since 24h
  retaind history --bootstrap broker1:9092 --topic orders -o json`,
		Args: noArguments,
		RunE: options.run,
	}
	options.source.LogDirsOptional = true
	options.source.register(command)
	options.source.registerStateDir(command)
	options.output.registerWithAll(command, "list every partition of a reclaim")
	command.Flags().StringVar(&options.topic, "topic", "", "list only the topic `NAME`")
	command.Flags().StringVar(&options.since, "since", "", "list only events since `WHEN`: 24h, 7d, 2026-03-01 (UTC) or 2026-03-01T03:00:00Z")
	return command
}

func (o *historyOptions) run(command *cobra.Command, _ []string) error {
	since, err := parseSince(o.since, time.Now())
	if err != nil {
		return err
	}
	config, err := o.source.loadToLook(command)
	if err != nil {
		return err
	}
	events, warnings, err := agent.History(command.Context(), config)
	if err != nil {
		return err
	}
	warn(command, slices.Concat(config.Warnings, warnings))
	recorded := len(events)
	events = slices.DeleteFunc(events, func(event report.Event) bool {
		// The cluster's freeze concerns every topic.
		clusterWide := event.Topic == "" && event.Who != ""
		return event.At.Before(since) || o.topic != "" && event.Topic != o.topic && !clusterWide
	})
	return show(command, o.output, historyBody{render.NotNull(events)}, func(page *render.Page) {
		switch {
		case recorded == 0:
			page.Say("No events are on record.")
		case len(events) == 0:
			page.Say("No event matches --topic and --since.")
		default:
			page.History(events)
		}
	})
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if at, ok := parseTime(text); ok || text == "" {
		return at, nil
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day, nil
	}
	age, err := units.ParseDuration(text)
	if err != nil {
		return time.Time{}, fmt.Errorf("--since: %q is neither an age nor a time: write it as in 24h, 7d, 2026-03-01 or 2026-03-01T03:00:00Z", text)
	}
	return now.Add(-age), nil
}

// parseTime reads RFC 3339, also with the space that retaind prints in place of the T.
func parseTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}
