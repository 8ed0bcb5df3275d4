package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/exporter"
)

const (
	requestTimeout = 10 * time.Second
	// responseTimeout exceeds the time that the exporter allows a scrape.
	responseTimeout = 30 * time.Second
	idleTimeout     = 2 * time.Minute
	shutdownTimeout = 2 * time.Second
	maxHeaderBytes  = 64 << 10
)

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

type runOptions struct {
	source              sourceFlags
	logLevel, logFormat choice
}

func newRunCommand() *cobra.Command {
	var options runOptions
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon beside a broker",
		Long: `Look at the broker every interval, and serve the result as metrics and JSON. In
enforce mode, also act on the rules and pins. A broker that is down is waited for.

It logs to standard error. SIGTERM or SIGINT stops it; holds stay in place, and
the next run finishes them. SIGHUP reloads the config; if the new one is bad, the
old one stays in use.

Exit status: 0 after a signal; 2 if it could not start or refused to go on, as
on the wrong cluster.`,
		Example: `  retaind run --config /etc/retaind/retaind.yaml
  retaind run --server-properties /etc/kafka/server.properties --state-dir ./state`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error { return options.run(command) },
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

func (o *runOptions) run(command *cobra.Command) error {
	config, err := o.source.load()
	if err != nil {
		return err
	}
	if err := config.CheckLive(); err != nil {
		return err
	}
	return runDaemon(command.Context(), config, o.logger(command.ErrOrStderr()))
}

// runDaemon runs the agent and serves its reports until ctx ends.
func runDaemon(ctx context.Context, config *agent.Config, log *slog.Logger) error {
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
	server := &http.Server{
		Handler:        exporter.New(daemon, exporter.Options{PerPartition: config.Metrics.PerPartition, MaxSeries: config.Metrics.MaxSeries}),
		ReadTimeout:    requestTimeout,
		WriteTimeout:   responseTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	log.Info("listening", "address", listener.Addr().String())
	return serveWhile(ctx, server, listener, func(ctx context.Context) error {
		go onEach(ctx, hangups, func() { daemon.Reload(config.LoadAgain) })
		return daemon.Run(ctx)
	})
}

func onEach(ctx context.Context, signals <-chan os.Signal, act func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			act()
		}
	}
}

func (o *runOptions) logger(out io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: logLevels[o.logLevel.value]}
	if o.logFormat.value == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}

func listen(address string) (net.Listener, error) {
	const fix = "choose another address with listen in the config, or --listen"
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use, perhaps by another retaind: stop that, or %s", address, fix)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, fix)
	}
	return listener, nil
}

// serveWhile serves HTTP for as long as loop runs. If the server fails, so
// does the loop: an agent that nobody can see should be restarted.
func serveWhile(ctx context.Context, server *http.Server, listener net.Listener, loop func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		cancel()
	}()
	loopErr := loop(ctx)

	grace, endGrace := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer endGrace()
	if server.Shutdown(grace) != nil {
		server.Close()
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return errors.Join(loopErr, fmt.Errorf("serve HTTP: %w", err))
	}
	return loopErr
}
