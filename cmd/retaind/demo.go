package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/standalone"
	"github.com/retaind/retaind/cmd/retaind/internal/demo"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/exporter"
)

const (
	freeLoopbackPort = "127.0.0.1:0"

	// demoSettings shrink hours to seconds. The disk's are the least that will
	// do, so that a nearly full one does not become part of the story.
	demoSettings = `interval: 250ms
warn_before: 1m
disk: {reserve: 1MiB, look_ahead: 1s}
`
	demoRules = `rules:
  - topics: [guarded]
    hold: {groups: [billing], max_partition_bytes: 512MiB}
`
)

var demoBrokerProperties = []standalone.Property{
	{Key: "log.retention.check.interval.ms", Value: "100"},
	{Key: "log.segment.delete.delay.ms", Value: "100"},
	{Key: "group.initial.rebalance.delay.ms", Value: "0"},
}

func newDemoCommand() *cobra.Command {
	var stay bool
	command := &cobra.Command{
		Use:   "demo",
		Short: "Watch one topic lose data while its guarded twin does not",
		Long: `Run a log, the daemon and real Kafka clients for about 20 seconds. Two like
topics each have a consumer that stalls, and a rule guards one of them. At the
end the consumers count what they read and lost.

It needs no Kafka and no config. It uses free loopback ports and a temporary
directory, which it removes. It prints the address of the status page; with
--stay it goes on until Ctrl-C, so that there is time to look at it.

Exit status: 0 if only the unguarded consumer lost records; 1 if it went
otherwise; 2 if it could not run, or was interrupted before its end.`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			// Neither a closed terminal nor `retaind demo | head` may skip the clean-up.
			ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGHUP)
			defer stop()
			brokenPipe := make(chan os.Signal, 1)
			signal.Notify(brokenPipe, syscall.SIGPIPE)
			defer signal.Stop(brokenPipe)
			return runDemo(ctx, command.OutOrStdout(), demoRules, stay)
		},
	}
	command.Flags().BoolVar(&stay, "stay", false, "at the end, repeat the stall and serve the status page until Ctrl-C")
	return command
}

func runDemo(ctx context.Context, out io.Writer, rules string, stay bool) error {
	dir, err := os.MkdirTemp("", "retaind-demo-")
	if err != nil {
		return fmt.Errorf("%w: %s", err, demo.DirAdvice)
	}
	story := demo.NewStory(out, render.Options{Color: wantsColor(out)}, rules)
	story.Stay = stay
	err = stageDemo(ctx, dir, rules, story)
	if removeErr := os.RemoveAll(dir); removeErr != nil {
		return errors.Join(err, removeErr)
	}
	switch {
	case ctx.Err() != nil && story.Concluded:
		return nil // Ctrl-C is how --stay ends
	case ctx.Err() != nil:
		return errors.New("the demo was interrupted; its files are removed")
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("the disk of %s is full: %s", os.TempDir(), demo.DirAdvice)
	case errors.Is(err, syscall.EPIPE):
		return nil // its reader has seen enough
	case err == nil:
		err = story.Conclude()
	}
	if errors.Is(err, demo.ErrFailed) {
		return errUnhealthy
	}
	return err
}

// stageDemo runs a log and a daemon in dir for as long as the story takes.
func stageDemo(ctx context.Context, dir, rules string, story *demo.Story) (err error) {
	dataDir := filepath.Join(dir, "data")
	broker, err := standalone.Start(standalone.Options{DataDir: dataDir, Listen: freeLoopbackPort, Properties: demoBrokerProperties})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Close()) }()
	listener, err := listen(freeLoopbackPort)
	if err != nil {
		return err
	}
	defer listener.Close()

	configFile := filepath.Join(dir, "retaind.yaml")
	if err := os.WriteFile(configFile, []byte("mode: enforce\n"+demoSettings+rules), 0o600); err != nil {
		return err
	}
	config, err := agent.LoadConfig(agent.Source{
		File: configFile, LogDirs: []string{dataDir}, StateDir: dataDir + stateDirSuffix,
		Bootstrap: []string{broker.Address()}, ClusterID: broker.ClusterID(), Listen: listener.Addr().String(),
	})
	if err != nil {
		return err
	}
	log := slog.New(slog.DiscardHandler)
	daemon, err := agent.New(config, buildVersion(), log)
	if err != nil {
		return err
	}
	server := newHTTPServer(exporter.New(daemon, exporter.Options{MaxSeries: config.Metrics.MaxSeries}), "", log)
	return serveWhile(ctx, server, listener, func(ctx context.Context) error {
		ctx, stop := context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func() {
			ended <- daemon.Run(ctx)
			stop()
		}()
		err := story.Play(ctx, daemon, config)
		stop()
		return errors.Join(<-ended, err)
	})
}
