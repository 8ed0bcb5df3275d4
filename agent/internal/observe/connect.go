package observe

import (
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
)

// ClientOptions has a timeout that follows the interval, so that a hung broker costs about one cycle.
func ClientOptions(cfg *config.Config) kafka.Options {
	timeout := min(max(cfg.Rules.Interval, 5*time.Second), 10*time.Second)
	return kafka.Options{Bootstrap: cfg.Bootstrap, Timeout: timeout, Login: config.LoginOf(cfg)}
}

// Connect is for a command that only looks.
func Connect(cfg *config.Config) (observer *Observer, closeClient func()) {
	client, hostClock := kafka.New(ClientOptions(cfg)), clock.System()
	book := ledger.New(client, hostClock)
	observer = &Observer{Config: cfg, Kafka: client, Ledger: book, Scanner: NewScanner(cfg), Clock: hostClock}
	return observer, func() {
		observer.CloseSources()
		client.Close()
	}
}
