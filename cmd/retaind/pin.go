package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/policy/units"
)

const noCeiling = "unlimited"

type pinOptions struct {
	controlFlags
	request                           control.PinRequest
	lasts, maxTime, maxPartitionBytes string
}

func newPinCommand() *cobra.Command {
	var options pinOptions
	command := &cobra.Command{
		Use:   "pin TOPIC --for DURATION",
		Short: "Keep a topic's data for a backfill, a rewind or an unseen reader",
		Long: `Raise the topic's retention at once, and keep it raised until the pin ends. Use
it before a backfill or a rewind, or for a reader that commits nowhere in Kafka.
Run it again to move the position or the expiry.

It needs no rule and no daemon, but only an enforcing agent ends a pin and
watches the disks meanwhile. With no ceiling the topic can grow without limit.

Exit status: 0 once the topic is protected; 2 if it is not.`,
		Example: `  retaind pin orders --for 35d --until-group backfill --reason "INC-4211"
  retaind pin orders --for 7d --name replay --from 0:4200,1:3900 --max-partition-bytes 200GiB`,
		Args: oneTopic,
		RunE: options.pin,
	}
	options.register(command)
	flags := command.Flags()
	flags.StringVar(&options.lasts, "for", "", "end the pin after `DURATION`, such as 35d (required)")
	flags.StringVar(&options.request.From, "from", "earliest", "keep from `OFFSETS` on: earliest, or partition:offset,...")
	flags.StringVar(&options.maxTime, "max-time", noCeiling, "raise retention.ms to `DURATION`, a total age")
	flags.StringVar(&options.maxPartitionBytes, "max-partition-bytes", noCeiling, "raise retention.bytes to `SIZE`")
	flags.StringVar(&options.request.UntilGroup, "until-group", "", "end the pin sooner, once `GROUP` has needed it and caught up, even in a pause of the load")
	flags.StringVar(&options.request.Name, "name", "default", "the pin's `NAME`; it replaces the topic's pin of the same name")
	flags.StringVar(&options.request.Reason, "reason", "", "`TEXT` for status and history")
	return command
}

func (o *pinOptions) pin(command *cobra.Command, args []string) (err error) {
	request := o.request
	request.Topic = args[0]
	if o.lasts == "" {
		return errors.New("a pin must expire: give --for, as in --for 35d")
	}
	if request.For, err = units.ParseDuration(o.lasts); err != nil {
		return fmt.Errorf("--for: %w", err)
	}
	if request.MaxTime, err = parseCeiling("--max-time", o.maxTime, units.ParseDuration); err != nil {
		return err
	}
	if request.MaxPartitionBytes, err = parseCeiling("--max-partition-bytes", o.maxPartitionBytes, units.ParseBytes); err != nil {
		return err
	}
	return o.run(command, func(operator *control.Operator) (control.Outcome, error) {
		return operator.Pin(command.Context(), request)
	}, (*render.Page).Pin)
}

// parseCeiling returns 0 for no ceiling.
func parseCeiling[T ~int64](flag, text string, parse func(string) (T, error)) (T, error) {
	if strings.EqualFold(text, noCeiling) {
		return 0, nil
	}
	ceiling, err := parse(text)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", flag, err)
	}
	if ceiling == 0 {
		return 0, fmt.Errorf("%s %s would keep nothing: for no ceiling, leave it out", flag, text)
	}
	return ceiling, nil
}

func newUnpinCommand() *cobra.Command {
	var flags controlFlags
	var name string
	command := &cobra.Command{
		Use:   "unpin TOPIC",
		Short: "End a topic's pins",
		Long: `End one of the topic's pins, or all of them. Its retention stays raised until an
enforcing agent finds the release safe, or until "retaind release".

Exit status: 0, also if there was no such pin; 2 if it could not run.`,
		Example: `  retaind unpin orders
  retaind unpin orders --name replay`,
		Args: oneTopic,
		RunE: func(command *cobra.Command, args []string) error {
			return flags.run(command, func(operator *control.Operator) (control.Outcome, error) {
				return operator.Unpin(command.Context(), args[0], name)
			}, (*render.Page).Unpin)
		},
	}
	flags.register(command)
	command.Flags().StringVar(&name, "name", "", "end only the pin `NAME` (default: all the topic's pins)")
	return command
}
