package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

// version is set with -ldflags "-X main.version=1.2.3".
var version string

type versionBody struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersionCommand() *cobra.Command {
	var output outputFlags
	command := &cobra.Command{
		Use:   "version",
		Short: "Show retaind's version",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			body := versionBody{buildVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return show(command, output, body, func(page *render.Page) {
				page.Say(fmt.Sprintf("retaind %s (%s, %s)", body.Version, body.Go, body.Platform))
			})
		},
	}
	output.register(command)
	return command
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
