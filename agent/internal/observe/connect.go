package observe

import (
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
)

// commandTimeout leaves a command time to name a silent broker within 15 seconds.
const commandTimeout = 8 * time.Second

// ClientOptions has a timeout that follows the interval, so that a hung broker costs about one cycle.
func ClientOptions(cfg *config.Config) kafka.Options {
	timeout := min(max(cfg.Rules.Interval, 5*time.Second), 10*time.Second)
	return kafka.Options{Bootstrap: cfg.Bootstrap, Timeout: timeout, Login: config.LoginOf(cfg), NoDisk: cfg.HasNoDisk()}
}

// Connect is for a command that only looks.
func Connect(cfg *config.Config) (observer *Observer, closeClient func()) {
	options := ClientOptions(cfg)
	options.Timeout, options.GreetsAll = min(options.Timeout, commandTimeout), true
	client, hostClock := kafka.New(options), clock.System()
	book := ledger.New(client, hostClock)
	observer = &Observer{Config: cfg, Kafka: client, Ledger: book, Scanner: NewScanner(cfg), Clock: hostClock}
	return observer, func() {
		observer.CloseSources()
		client.Close()
	}
}
