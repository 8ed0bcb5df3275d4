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

// registerWithAll is for a command whose text folds long lists.
func (o *outputFlags) registerWithAll(command *cobra.Command, usage string) {
	o.register(command)
	command.Flags().BoolVar(&o.all, "all", false, usage)
}

// show prints body as JSON, or else what layOut makes.
func show[T any](command *cobra.Command, flags outputFlags, body T, layOut func(*render.Page)) error {
	out := command.OutOrStdout()
	page := &render.Page{Options: render.Options{Color: wantsColor(out), All: flags.all}}
	if flags.format.value == "text" {
		layOut(page)
	} else if err := render.JSON(page, body); err != nil {
		return err
	}
	if _, err := io.WriteString(out, page.String()); err != nil {
		return fmt.Errorf("write the output: %w", err)
	}
	return nil
}

func wantsColor(out io.Writer) bool { return canRedraw(out) && os.Getenv("NO_COLOR") == "" }

func canRedraw(out io.Writer) bool {
	term := os.Getenv("TERM")
	return term != "" && term != "dumb" && mayBeTerminal(out)
}

// mayBeTerminal is true of every character device but the null device.
func mayBeTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	if err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return false
	}
	// Windows cannot tell its devices apart, and takes the safe side.
	null, err := os.Stat("/dev/null")
	return err != nil || !os.SameFile(info, null)
}
