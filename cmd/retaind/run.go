package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	sd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/exporter"
)

// heapShare of the cgroup's memory limit is Go's. The rest is for the binary and the kernel's buffers.
const heapShare = 0.8

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

type runOptions struct {
	source              sourceFlags
	logLevel, logFormat choice
}

func newRunCommand() *cobra.Command {
	var options runOptions
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon, beside a broker or for a whole cluster",
		Long: `Look at the broker every interval, and serve the result as metrics and JSON. In
enforce mode, also act on the rules and pins. A broker that is down is waited for.

It logs to standard error. SIGTERM or SIGINT stops it; holds stay in place, and
the next run finishes them. The config is reloaded when its file changes, and on
SIGHUP; if the new one is bad, the old one stays in use. Under systemd it reports
readiness and feeds the watchdog.

Exit status: 0 after a signal; 2 if it could not start or refused to go on, as
on the wrong cluster.`,
		Example: `  retaind run --config /etc/retaind/retaind.yaml
  retaind run --server-properties /etc/kafka/server.properties --state-dir ./state`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error { return options.asService(command, options.run) },
	}
	options.source.register(command)
	options.source.registerStateDir(command)
	options.registerDaemon(command)
	return command
}

// registerDaemon adds the flags that run and standalone share.
func (o *runOptions) registerDaemon(command *cobra.Command) {
	o.logLevel = choice{"info", []string{"debug", "info", "warn", "error"}}
	o.logFormat = choice{"text", []string{"text", "json"}}
	flags := command.Flags()
	flags.StringVar(&o.source.Listen, "listen", "", "serve HTTP on `HOST:PORT` (default: listen in the config)")
	flags.Var(&o.logLevel, "log-level", "the least level to log")
	flags.Var(&o.logFormat, "log-format", "the format of the log")
}

// asService does for the whole process what run and standalone share.
func (o *runOptions) asService(command *cobra.Command, run func(context.Context, *slog.Logger) error) error {
	log := o.logger(command.ErrOrStderr())
	// The collector works harder near the limit, where the kernel would kill.
	limitBytes, err := memlimit.Set(memlimit.WithRatio(heapShare))
	log.Debug("Go's memory limit", "bytes", limitBytes, "error", err)
	if err = run(command.Context(), log); err != nil {
		notifySystemd(log, statusState(err.Error()))
	}
	return err
}

func (o *runOptions) run(ctx context.Context, log *slog.Logger) error {
	config, err := o.source.load()
	if err != nil {
		return err
	}
	if err := errors.Join(config.CheckLive(), checkWebConfig(config.WebConfig)); err != nil {
		return err
	}
	return runDaemon(ctx, config, log, keepSmall)
}

// runDaemon runs the agent and serves its reports until ctx ends. If tune is not nil, it runs beside the agent.
func runDaemon(ctx context.Context, config *agent.Config, log *slog.Logger, tune func(context.Context, *agent.Agent)) error {
	// From here on, a SIGHUP waits for the agent instead of ending the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	for _, warning := range config.Warnings {
		log.Warn("config", "warning", warning)
	}
	// The port comes first, so that a second daemon stops before it touches the first one's state.
	listener, err := listen(config.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	daemon, err := agent.New(config, buildVersion(), log)
	if err != nil {
		return err
	}
	if tune != nil {
		go tune(ctx, daemon)
	}
	handler := exporter.New(daemon, exporter.Options{PerPartition: config.Metrics.PerPartition, MaxSeries: config.Metrics.MaxSeries})
	stopServingCommands := serveCommands(config, handler, log)
	defer stopServingCommands()
	log.Info("listening", "address", listener.Addr().String())
	return serveWhile(ctx, newHTTPServer(handler, config.WebConfig, log), listener, func(ctx context.Context) error {
		return runSupervised(ctx, daemon, config, hangups, log)
	})
}

// runSupervised runs the agent, reloads its config on each hangup, and keeps systemd informed.
func runSupervised(ctx context.Context, daemon *agent.Agent, config *agent.Config, hangups <-chan os.Signal, log *slog.Logger) error {
	var supervising sync.WaitGroup
	defer supervising.Wait()
	supervision, endSupervision := context.WithCancel(ctx)
	defer endSupervision()
	supervising.Go(func() {
		newSupervisor(daemon.Report, log).run(supervision, hangups, func(done func()) {
			daemon.Reload(func() (*agent.Config, error) {
				defer done()
				return config.LoadAgain()
			})
		})
		if ctx.Err() != nil {
			notifySystemd(log, sd.SdNotifyStopping+"\n"+statusState("stopped; holds stay in place"))
		}
	})
	return daemon.Run(ctx)
}

func (o *runOptions) logger(out io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: logLevels[o.logLevel.value]}
	if o.logFormat.value == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
