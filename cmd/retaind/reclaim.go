package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

var percentage = regexp.MustCompile(`^(\d{1,2}(?:\.\d+)?) ?%$`)

type reclaimOptions struct {
	source  sourceFlags
	output  outputFlags
	request control.ReclaimRequest
	to      string
}

type reclaimBody struct {
	control.ReclaimOutcome
	Error string `json:"error,omitempty"`
}

func newReclaimCommand() *cobra.Command {
	var options reclaimOptions
	command := &cobra.Command{
		Use:   "reclaim --log-dir DIR --to PERCENT",
		Short: "Free a disk in the least harmful way",
		Long: `Bring the filesystem of one of this broker's log dirs down to a share of its
size, by deleting the oldest records on every replica. It needs no rule. It
takes only what every reader has passed, unless you add --accept-loss.

Without --apply it only shows its plan. Deleted records cannot be brought back.

Exit status:
  0  the figure is reached
  1  the plan falls short of it
  2  could not run`,
		Example: `  retaind reclaim --log-dir /var/lib/kafka/data --to 80%
  retaind reclaim --log-dir /var/lib/kafka/data --to 80% --apply`,
		Args:    noArguments,
		PreRunE: refuseEmptyFlags,
		RunE:    options.run,
	}
	options.source.register(command)
	options.source.registerClusterID(command)
	options.output.registerWithAll(command, "list every partition")
	flags := command.Flags()
	flags.Lookup("log-dir").Usage = "free the filesystem of the log `DIR`; may be left out if the broker has one"
	flags.StringVar(&options.to, "to", "", "how full the filesystem may stay, a `PERCENT` such as 80% (required)")
	flags.BoolVar(&options.request.AcceptLoss, "accept-loss", false, "if need be, also delete what is unread, has no known reader or is younger than min_age")
	flags.BoolVar(&options.request.Apply, "apply", false, "carry the plan out")
	return command
}

func (o *reclaimOptions) run(command *cobra.Command, _ []string) (err error) {
	if o.request.UsedShare, err = parseUsedShare(o.to); err != nil {
		return err
	}
	config, err := o.load(command)
	if err != nil {
		return err
	}
	outcome, err := control.Operate(config, func(operator *control.Operator) (control.ReclaimOutcome, error) {
		return operator.Reclaim(command.Context(), o.request)
	})
	var showErr error
	if outcome.Path != "" {
		showErr = show(command, o.output, reclaimBody{outcome, errorText(err)}, func(page *render.Page) {
			page.Reclaim(render.Reclaimed{ReclaimOutcome: outcome, Request: o.request, Err: err, Config: config})
		})
	}
	warn(command, outcome.Warnings)
	return unhealthyIf(outcome.ShortfallBytes > 0, errors.Join(err, showErr))
}

func parseUsedShare(text string) (float64, error) {
	match := percentage.FindStringSubmatch(strings.TrimSpace(text))
	switch {
	case text == "":
		return 0, errors.New("say how full the disk may stay: give --to, as in --to 80%")
	case match == nil:
		return 0, fmt.Errorf("--to: %q is not a share of a disk: write how full it may stay, below 100%% and with the sign, as in 80%%", text)
	}
	percent, err := strconv.ParseFloat(match[1], 64)
	return percent / 100, err
}

// load lets --log-dir pick among the dirs that a file names, since others may share its filesystem.
func (o *reclaimOptions) load(command *cobra.Command) (*agent.Config, error) {
	source, named := o.source, o.source.LogDirs
	if len(named) > 1 || len(named) == 1 && strings.Contains(named[0], ",") {
		return nil, errors.New("reclaim frees one filesystem at a time: give one --log-dir")
	}
	// With no flag to name the broker, the default file does.
	if source.File != "" || source.ServerProperties != "" || len(source.Bootstrap) == 0 && hasDefaultConfig() {
		source.LogDirs, source.LogDirsOptional = nil, len(named) == 1
	}
	config, err := source.load()
	if err == nil && len(config.LogDirs) == 0 {
		source.File, source.LogDirs = config.File, named
		config, err = source.load()
	}
	if err != nil {
		return nil, err
	}
	warn(command, config.Warnings)
	o.request.LogDir, err = pickLogDir(config.LogDirs, named)
	return config, err
}

func pickLogDir(logDirs, named []string) (string, error) {
	list := strings.Join(logDirs, ", ")
	if len(logDirs) == 0 {
		return "", errors.New("only a broker's own disk can be freed: run this there, and give --server-properties FILE or --log-dir DIR")
	}
	if len(named) == 0 {
		if len(logDirs) > 1 {
			return "", errors.New("say which disk to free: give --log-dir with one of " + list)
		}
		return logDirs[0], nil
	}
	path, err := filepath.Abs(named[0])
	if err != nil {
		return "", err
	}
	if slices.Contains(logDirs, path) {
		return path, nil
	}
	// Only now are the other disks touched: one of them may hang.
	wanted, _ := os.Stat(path)
	for _, dir := range logDirs {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, wanted) {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not one of the broker's log dirs: give --log-dir with one of %s", named[0], list)
}
