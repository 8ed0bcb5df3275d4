package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent/setup"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

const unknownPrincipal = "the login does not tell retaind's principal, which the ACL commands need: give --principal User:NAME"

const lockOutWarning = `# CAUTION: the broker has allow.everyone.if.no.acl.found=true. An ACL on '*' or on the cluster
# ends that for all topics, groups or the cluster, and shuts out every client and broker without ACLs of its own.
# So these commands are commented out. Grant retaind rights only on resources that already have ACLs.
`

type initOptions struct {
	request       setup.Request
	file          string
	force, dryRun bool
	acls          choice
}

func newInitCommand() *cobra.Command {
	options := initOptions{acls: choice{allowed: []string{"observe", "enforce", "reclaim"}}}
	command := &cobra.Command{
		Use:   "init",
		Short: "Write a config for this host, and print the ACLs it needs",
		Long: `Find the broker on this host, try its log dirs and its listener, and write a
config in observe mode. If the broker has an authorizer, print the kafka-acls.sh
commands that retaind needs. It changes nothing in the cluster.

If --bootstrap names a cluster that has no broker on this host, the config is for
one agent with no disk, which covers all of it.

Exit status: 0 if every check passed; 1 if one failed, though the config was written;
2 if nothing was written.`,
		Example: `  retaind init
  retaind init --bootstrap broker1:9092 --config retaind.yaml
  retaind init --force --client-properties /etc/retaind/client.properties
  retaind init --client-properties /etc/retaind/client.properties --acls enforce`,
		Args: noArguments,
		RunE: options.run,
	}
	flags, request := command.Flags(), &options.request
	flags.StringVarP(&options.file, "config", "c", "", "write the config to `FILE` (default "+defaultConfigFile+")")
	flags.BoolVar(&options.force, "force", false, "replace the config if it exists, and keep a copy of the old one")
	flags.BoolVar(&options.dryRun, "dry-run", false, "show the config, and do not write it")
	flags.Var(&options.acls, "acls", "only print the ACL commands for this use, as a shell script")
	flags.StringVar(&request.ServerProperties, "server-properties", "", "the broker's `FILE` (default: that of the broker on this host)")
	flags.StringArrayVar(&request.LogDirs, "log-dir", nil, "the broker's log `DIR`; may be repeated (default: from its file)")
	flags.StringArrayVar(&request.Bootstrap, "bootstrap", nil, "reach the cluster at `HOST:PORT`; may be repeated (default: the broker's advertised listener)")
	flags.StringVar(&request.ClientProperties, "client-properties", "", "take TLS and SASL settings from `FILE`, as Kafka's own tools do")
	flags.StringVar(&request.StateDir, "state-dir", "", "put this `DIR` in the config, for the journal")
	flags.StringVar(&request.Principal, "principal", "", "grant the ACLs to `User:NAME` (default: from the login)")
	command.MarkFlagsMutuallyExclusive("acls", "dry-run", "force")
	command.MarkFlagsMutuallyExclusive("acls", "config")
	return command
}

func (o *initOptions) run(command *cobra.Command, _ []string) error {
	file := cmp.Or(o.file, defaultConfigFile)
	if !o.dryRun && o.acls.value == "" {
		if err := checkConfigTarget(file, o.force); err != nil {
			return err
		}
	}
	draft, err := setup.Prepare(command.Context(), o.request)
	if err != nil {
		return err
	}
	warn(command, draft.Warnings)
	if o.acls.value != "" {
		if len(draft.Grants) == 0 {
			return errors.New(unknownPrincipal)
		}
		_, err := io.WriteString(command.OutOrStdout(), aclScript(draft, o.acls.value))
		return err
	}

	text, passed := checkList(draft)
	if o.dryRun {
		text += fmt.Sprintf("\nWould write %s:\n\n%s", render.Printable(file), draft.Config)
	} else {
		backup, err := saveConfig(file, draft.Config, o.force)
		if err != nil {
			return err
		}
		text += fmt.Sprintf("\nWrote %s, in observe mode.\n", render.Printable(file))
		if backup != "" {
			text += fmt.Sprintf("The old one is kept as %s.\n", render.Printable(backup))
		}
	}
	switch {
	case !draft.NeedsACLs:
		text += "\nNo ACLs are needed: there is no sign of an authorizer. --acls enforce prints them all the same.\n"
	case len(draft.Grants) == 0:
		warn(command, []string{unknownPrincipal})
	default:
		text += "\nThe cluster has an authorizer. These ACLs serve all its agents:\n\n" + aclScript(draft, "reclaim")
	}
	_, err = io.WriteString(command.OutOrStdout(), text)
	return unhealthyIf(!passed, err)
}

func checkList(draft setup.Draft) (text string, passed bool) {
	passed = true
	for _, check := range draft.Checks {
		mark := "ok"
		if check.Failed {
			mark, passed = "FAILED", false
		}
		text += fmt.Sprintf("%-6s  %-7s  %s\n", mark, check.Subject, render.Printable(check.Outcome))
	}
	return text, passed
}

// aclScript has the commands for one use, and for those that it builds on.
func aclScript(draft setup.Draft, use string) string {
	var sections []string
	for _, grants := range draft.Grants {
		sections = append(sections, "# "+grants.Remark+"\n"+strings.Join(grants.Commands, "\n")+"\n")
		if grants.Use == use {
			break
		}
	}
	if strings.Contains(sections[0], `"$ADMIN_PROPERTIES"`) {
		sections = slices.Insert(sections, 0, "# First set ADMIN_PROPERTIES to the path of an administrator's client.properties.\n")
	}
	script := strings.Join(sections, "\n")
	if draft.OpenByDefault {
		return lockOutWarning + "\n" + strings.NewReplacer("\nkafka-acls", "\n# kafka-acls", "\n  --add", "\n#   --add").Replace(script)
	}
	return script
}
