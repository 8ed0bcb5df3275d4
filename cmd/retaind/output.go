package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(text string) error {
	if !slices.Contains(c.allowed, strings.ToLower(text)) {
		return errors.New("allowed: " + strings.Join(c.allowed, ", "))
	}
	c.value = strings.ToLower(text)
	return nil
}

// outputFlags are for commands that report.
type outputFlags struct {
	format choice
	all    bool
}

func (o *outputFlags) register(command *cobra.Command) {
	o.format = choice{"text", []string{"text", "json"}}
	command.Flags().VarP(&o.format, "output", "o", "output format")
}

// show prints body as JSON, or else what layOut makes.
func show[T any](command *cobra.Command, flags outputFlags, body T, layOut func(render.Options) string) error {
	out := command.OutOrStdout()
	var text string
	var err error
	if flags.format.value == "json" {
		if text, err = render.JSON(body); err != nil {
			return err
		}
	} else {
		text = layOut(render.Options{Color: wantsColor(out), All: flags.all})
	}
	if _, err = io.WriteString(out, text); err != nil {
		return fmt.Errorf("write the output: %w", err)
	}
	return nil
}

func wantsColor(out io.Writer) bool {
	file, ok := out.(*os.File)
	if term := os.Getenv("TERM"); !ok || os.Getenv("NO_COLOR") != "" || term == "" || term == "dumb" {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
