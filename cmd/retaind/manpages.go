package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The pages are written here because cobra's generator would link a Markdown
// parser into the daemon, and read the help's columns and asterisks as markup.

const manFiles = `.SH FILES
.TP
.I /etc/retaind/retaind.yaml
The config, unless a flag names another.
.TP
.I /var/lib/retaind
The journal of changes and losses.
.TP
.I /usr/share/retaind
Alert rules, the dashboard and an example config.
.TP
.I /usr/share/doc/retaind
The manual. Begin with docs/install.md.
`

var roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`)

// writeManPages writes a page for command, and one for each command under it.
func writeManPages(command *cobra.Command, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, child := range documentedUnder(command) {
		if err := writeManPages(child, dir); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, manName(command)+".1"), []byte(manPage(command)), 0o644)
}

func documentedUnder(command *cobra.Command) (children []*cobra.Command) {
	for _, child := range command.Commands() {
		if child.IsAvailableCommand() && child.Name() != "completion" {
			children = append(children, child)
		}
	}
	return children
}

func manName(command *cobra.Command) string {
	return strings.ReplaceAll(command.CommandPath(), " ", "-")
}

func manPage(command *cobra.Command) string {
	page := &strings.Builder{}
	name, synopsis := manName(command), command.UseLine()
	if !command.HasParent() {
		synopsis = name + " COMMAND [flags]"
	}
	fmt.Fprintf(page, ".TH %s 1 \"\" \"retaind %s\" \"retaind manual\"\n.nh\n.ad l\n", roff(strings.ToUpper(name)), roff(buildVersion()))
	fmt.Fprintf(page, ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n%s\n", roff(name), roff(command.Short), roff(synopsis))
	if command.Long != "" {
		page.WriteString(".SH DESCRIPTION\n")
		writeParagraphs(page, command.Long)
	}
	if children := documentedUnder(command); len(children) > 0 {
		page.WriteString(".SH COMMANDS\n")
		for _, child := range children {
			fmt.Fprintf(page, ".TP\n.BR %s (1)\n%s\n", roff(manName(child)), roff(child.Short))
		}
	}
	if command.HasAvailableLocalFlags() {
		page.WriteString(".SH OPTIONS\n")
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) { writeOption(page, flag) })
	}
	if command.Example != "" {
		page.WriteString(".SH EXAMPLES\n")
		writeParagraphs(page, command.Example)
	}
	if command.HasParent() {
		page.WriteString(".SH SEE ALSO\n.BR retaind (1)\n")
	} else {
		page.WriteString(manFiles)
	}
	return page.String()
}

// writeParagraphs lets prose flow, and keeps the lines of a paragraph that has indented ones.
func writeParagraphs(page *strings.Builder, text string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		if strings.Contains("\n"+paragraph, "\n ") {
			fmt.Fprintf(page, ".PP\n.nf\n%s\n.fi\n", roff(paragraph))
		} else {
			fmt.Fprintf(page, ".PP\n%s\n", roff(paragraph))
		}
	}
}

func writeOption(page *strings.Builder, flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	names := "--" + flag.Name
	if flag.Shorthand != "" {
		names = "-" + flag.Shorthand + ", " + names
	}
	value, usage := pflag.UnquoteUsage(flag)
	switch flag.DefValue {
	case "", "false", "0", "0s", "[]":
	default:
		usage += " (default " + flag.DefValue + ")"
	}
	fmt.Fprintf(page, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", roff(names), roff(value), roff(usage))
}

// roff escapes text, in which no line may begin with a dot.
func roff(text string) string {
	return strings.ReplaceAll("\n"+roffEscapes.Replace(text), "\n.", "\n\\&.")[1:]
}
