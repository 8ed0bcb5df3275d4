package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/policy/report"
)

type explainOptions struct {
	source  queryFlags
	output  outputFlags
	set     []string
	offline bool
	readers []string
	at      string
}

func newExplainCommand() *cobra.Command {
	var options explainOptions
	command := &cobra.Command{
		Use:   "explain TOPIC[-PARTITION]",
		Short: "Show each segment of a topic, when it goes and why",
		Long: `Show each segment of a topic's replicas on this broker, when Kafka can delete
it, by which setting, and who has yet to read it. --set previews a change of
settings; nothing is written.

With --offline it reads only files, so a copy of a log dir is enough. Settings
then come from the KRaft metadata log and readers from __consumer_offsets, as far
as those are there: give what is missing with --set and --reader.

Exit status: 0, or 2 if it could not run.`,
		Example: `  retaind explain orders-3
  retaind explain orders --set retention.ms=86400000
  retaind explain orders-3 --offline --log-dir ./copy --set retention.bytes=1073741824 \
      --reader billing=41200 --at 2026-03-01T03:00:00Z`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one topic or partition, as in `retaind explain orders` or `retaind explain orders-3`")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error { return options.run(command, args[0]) },
	}
	options.source.register(command)
	options.output.register(command)
	flags := command.Flags()
	flags.BoolVar(&options.output.all, "all", false, "list every segment")
	flags.StringArrayVar(&options.set, "set", nil, "preview the topic setting `KEY=VALUE`; may be repeated")
	flags.BoolVar(&options.offline, "offline", false, "read only files, and ask no broker or daemon")
	flags.StringArrayVar(&options.readers, "reader", nil, "with --offline, assume a reader at `NAME=OFFSET`; may be repeated")
	flags.StringVar(&options.at, "at", "", "with --offline, judge at `TIME`, such as 2026-03-01T03:00:00Z (default: now)")
	return command
}

func (o *explainOptions) run(command *cobra.Command, topic string) error {
	if !o.offline && (len(o.readers) > 0 || o.at != "") {
		return errors.New("--reader and --at need --offline: a live broker has its own readers and time")
	}
	at, err := parseAt(o.at)
	if err != nil {
		return err
	}
	query, err := o.source.query(command)
	if err != nil {
		return err
	}
	question := report.Question{Topic: topic, Set: o.set}
	var explanation report.Explanation
	if o.offline {
		explanation, err = agent.ExplainOffline(command.Context(), agent.Offline{Config: query.Config, At: at, Readers: o.readers}, question)
	} else {
		explanation, err = agent.Explain(command.Context(), query, question)
	}
	if err != nil {
		return err
	}
	return show(command, o.output, explanation, func(options render.Options) string { return render.Explain(explanation, options) })
}

// parseAt gives the zero time, which means now, for no text.
func parseAt(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	at, ok := parseTime(text)
	if !ok {
		return time.Time{}, fmt.Errorf("--at: %q is not a time with a zone: write it as in 2026-03-01T03:00:00Z or 2026-03-01T04:00:00+01:00", text)
	}
	return at, nil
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
