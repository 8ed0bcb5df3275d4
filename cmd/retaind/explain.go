package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent/query"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/policy/report"
)

type explainOptions struct {
	source queryFlags
	output outputFlags
	set    []string
}

func newExplainCommand() *cobra.Command {
	var options explainOptions
	command := &cobra.Command{
		Use:   "explain TOPIC[-PARTITION]",
		Short: "Show each segment of a topic, when it goes and why",
		Long: `Show each segment of a topic's replicas on this broker, when Kafka can delete
it, by which setting, and who has yet to read it. --set previews a change of
settings; nothing is written.

With only --bootstrap it sees no segments, and shows bounds for every partition.

With --offline it reads only files, so a copy of a log dir is enough. Settings
then come from the KRaft metadata log and readers from __consumer_offsets, as far
as those are there: give what is missing with --set and --reader.

Exit status: 0, or 2 if it could not run.`,
		Example: `  retaind explain orders-3
  retaind explain orders --set retention.ms=86400000
  retaind explain orders-3 --offline --log-dir ./copy --set retention.bytes=1073741824 \
      --reader billing=41200 --at 2026-03-01T03:00:00Z`,
		Args: oneArgument("name one topic or partition, as in `retaind explain orders` or `retaind explain orders-3`"),
		RunE: options.run,
	}
	options.source.register(command)
	options.output.registerWithAll(command, "list every segment")
	options.source.registerOffline(command)
	options.source.registerAt(command)
	flags := command.Flags()
	flags.StringArrayVar(&options.set, "set", nil, "preview the topic setting `KEY=VALUE`; may be repeated")
	flags.StringArrayVar(&options.source.asked.Readers, "reader", nil, "with --offline, assume a reader at `NAME=OFFSET`; may be repeated")
	return command
}

func (o *explainOptions) run(command *cobra.Command, args []string) error {
	if asked := o.source.asked; !asked.Offline && (len(asked.Readers) > 0 || o.source.at != "") {
		return errors.New("--reader and --at need --offline: a live broker has its own readers and time")
	}
	if err := o.source.complete(command); err != nil {
		return err
	}
	explanation, err := query.Explain(command.Context(), o.source.asked, report.Question{Topic: args[0], Set: o.set})
	if err != nil {
		return err
	}
	return show(command, o.output, explanation, func(page *render.Page) { page.Explain(explanation) })
}
