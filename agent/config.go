// Package agent wires the observer, the policy and the enforcer into the
// daemon, and has an entry point for each command.
package agent

import (
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/doctor"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/login"
	"github.com/retaind/retaind/agent/internal/observe"
)

type (
	// Source is where a configuration comes from: a file, flags, or both.
	Source = config.Source
	// Config is a checked configuration.
	Config = config.Config
	// Login says how retaind logs in to Kafka, and holds no secret.
	Login = login.Summary
)

// LoadConfig reads and checks a configuration. Its error lists every problem, one a line.
func LoadConfig(source Source) (*Config, error) {
	return config.Load(config.WithCheckNames(source, doctor.Names()))
}

// requestTimeout follows the interval, so that a hung broker costs about one cycle.
func requestTimeout(cfg *Config) time.Duration {
	return min(max(cfg.Rules.Interval, 5*time.Second), 10*time.Second)
}

func clientOptions(cfg *Config) kafka.Options {
	return kafka.Options{Bootstrap: cfg.Bootstrap, Timeout: requestTimeout(cfg), Login: config.LoginOf(cfg)}
}

func newClient(cfg *Config) *kafka.Client { return kafka.New(clientOptions(cfg)) }

// newDaemonClient waits less for a quota than a command does: the next cycle reads on from where this one got.
func newDaemonClient(cfg *Config) *kafka.Client {
	options := clientOptions(cfg)
	options.ThrottlePatience = options.Timeout
	return kafka.New(options)
}

// newObserver is for a command that only looks.
func newObserver(cfg *Config) (observer *observe.Observer, closeClient func()) {
	client, hostClock := newClient(cfg), clock.System()
	return &observe.Observer{Config: cfg, Kafka: client, Ledger: ledger.New(client, hostClock), Scanner: observe.NewScanner(cfg), Clock: hostClock}, client.Close
}
