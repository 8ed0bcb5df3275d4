package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent/query"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

const mostPrice = 1e9

type savingsOptions struct {
	source queryFlags
	output outputFlags
	price  string
}

func newSavingsCommand() *cobra.Command {
	var options savingsOptions
	command := &cobra.Command{
		Use:   "savings",
		Short: "Show which topics keep more than their readers need",
		Long: `Compare what each topic keeps with what its readers have needed in the last 35
days, and show what a shorter retention would save. It prints rules that declare
it, with a hold up to today's retention for any group that stalls. It changes nothing.

The daemon does the watching. Under a week of that, or with no daemon, the
figures are provisional.

Exit status: 0, or 2 if it could not run.`,
		Example: `  retaind savings
  retaind savings --price 0.08 --all`,
		Args: noArguments,
		RunE: options.run,
	}
	options.source.register(command)
	options.output.registerWithAll(command, "list every topic, disk and rule")
	command.Flags().StringVar(&options.price, "price", "", "add money, at this `AMOUNT` per GiB and month")
	return command
}

func (o *savingsOptions) run(command *cobra.Command, _ []string) error {
	isPriced := command.Flags().Changed("price")
	price, err := strconv.ParseFloat(strings.TrimSpace(o.price), 64)
	if isInRange := price > 0 && price <= mostPrice; isPriced && (err != nil || !isInRange) {
		return fmt.Errorf("--price: %q is not a price per GiB and month: write a number above 0 with a point and no currency, as in 0.08", o.price)
	}
	if err := o.source.complete(command); err != nil {
		return err
	}
	savings, err := query.Savings(command.Context(), o.source.asked)
	if err != nil {
		return err
	}
	if isPriced {
		savings = savings.Priced(price)
	}
	return show(command, o.output, savings, func(page *render.Page) { page.Savings(savings) })
}
