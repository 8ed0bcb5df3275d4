//go:build manpages

package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

const manFiles = `
# FILES
- /etc/retaind/retaind.yaml: the config, unless a flag names another.
- /var/lib/retaind: the journal of changes and losses.
- /usr/share/retaind: alert rules, the dashboard and an example config.
- /usr/share/doc/retaind: the manual. Begin with docs/install.md.
`

var markdownEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`)

// With the build tag, the program writes its manual pages to the directory that is its argument, and ends.
// The tag keeps a Markdown parser out of the daemon.
func init() {
	root := newRootCommand()
	root.DisableAutoGenTag = true
	root.InitDefaultVersionFlag()
	helpToMarkdown(root)
	root.Long += manFiles
	cobra.CheckErr(os.MkdirAll(os.Args[1], 0o755))
	cobra.CheckErr(doc.GenManTree(root, &doc.GenManHeader{Source: "retaind " + buildVersion(), Manual: "retaind manual"}, os.Args[1]))
	os.Exit(exitOK)
}

// helpToMarkdown keeps the help's columns and asterisks from being read as markup.
func helpToMarkdown(command *cobra.Command) {
	if command.Long != "" {
		command.Long = "```\n" + command.Long + "\n```\n"
	}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) { flag.Usage = markdownEscapes.Replace(flag.Usage) })
	for _, child := range command.Commands() {
		helpToMarkdown(child)
	}
}
