//go:build realkafka

package e2e

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/agent/internal/notify"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/report"
)

type wrongClock struct {
	clock.Clock
	lead time.Duration
}

func (c *wrongClock) Now() time.Time { return c.Clock.Now().Round(0).Add(c.lead) }

// noDiskConfig is that of an agent that enforces.
func noDiskConfig(t *testing.T, broker *kafkatest.Broker, rules string) string {
	t.Helper()
	return saveText(t, filepath.Join(t.TempDir(), "retaind.yaml"), fmt.Sprintf(
		"kafka: {bootstrap: [%q], cluster_id: %q}\nmode: enforce\ninterval: 250ms\nstate_dir: %q\nlisten: 127.0.0.1:0\ndisk: {reserve: 1MiB}\nrules:\n%s",
		broker.Address, broker.Cluster.ID, t.TempDir(), rules))
}

// loopOnClock is the daemon's loop in this process, where it can be given a clock.
func loopOnClock(t *testing.T, configPath string, hostClock clock.Clock) *loop.Loop {
	t.Helper()
	cfg, err := agent.LoadConfig(agent.Source{File: configPath})
	if err != nil {
		t.Fatal(err)
	}
	store, err := journal.Open(cfg.StateDir)
	if err != nil {
		t.Fatal(err)
	}
	client, log := kafka.New(observe.ClientOptions(cfg)), slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	daemon := loop.New(loop.Parts{
		Config: cfg, Kafka: client, Scanner: observe.NewScanner(cfg), Clock: hostClock, Store: store, Log: log,
		Notifier: notify.New(notify.Options{Clock: hostClock, Log: log}), Publish: func(report.Report) {},
	})
	t.Cleanup(func() {
		client.Close()
		_ = store.Close()
	})
	return daemon
}

func TestWrongClockDeletesNothingEarly(t *testing.T) {
	t.Parallel()
	broker := startLazyBroker(t, nil)
	// The ledger is as the first release made it. Kafka 4 refuses a record there that is an hour ahead.
	broker.Cluster.Client(t).CreateTopics(kafkatest.Topic{Name: ledger.Topic, Configs: settings{"cleanup.policy": "compact"}})
	for _, each := range []struct {
		name           string
		hasDisk        bool
		atStart, later time.Duration
	}{
		{"on an old ledger", false, 55 * time.Minute, 55 * time.Minute},
		{"with no disk", false, 365 * day, 365 * day},
		{"with a disk", true, 365 * day, 365 * day},
		{"after a jump", false, 0, 365 * day},
	} {
		t.Run(each.name, func(t *testing.T) {
			const due = 3
			admin, topic := newTopic(t, broker, nil)
			admin.Produce(topic, 0, aged(due, 2*time.Hour)...)
			admin.Produce(topic, 0, aged(5, 10*time.Minute)...)
			_, pinned := newTopic(t, broker, nil)
			operate(t, broker.Cluster, "pin", pinned, "--for", "30m").exits(0)

			rules := fmt.Sprintf("- {topics: [%q], delete_by: 1h}\n", topic)
			path := noDiskConfig(t, broker, rules)
			if each.hasDisk {
				path = agentConfig{enforce: true, rules: rules}.write(t, broker)
			}
			hostClock := &wrongClock{clock.System(), each.atStart}
			daemon := loopOnClock(t, path, hostClock)
			defer daemon.Stop(t.Context())
			cycles := 0
			kafkatest.Eventually(t, patience, func() error {
				if err := daemon.Cycle(t.Context()); err != nil {
					t.Fatal(err)
				}
				hostClock.lead = each.later
				cycles++
				isTold := strings.Contains(asJSON(daemon.Latest().Report.Incidents), "this host's clock")
				return unless(cycles > 12 && isTold && admin.StartOffset(topic, 0) > 0, "after %d cycles: %s", cycles, asJSON(daemon.Latest().Report))
			})
			wantStartOffset(t, admin, topic, due)
			last := daemon.Latest()
			wantPhrases(t, asJSON(last.View.Pins), pinned)
			wantPhrases(t, asJSON(last.Report.Unknown), "ahead of that of the ledger's broker")
			if kept := admin.Overrides(pinned)["retention.ms"]; kept != unlimited {
				t.Errorf("the pinned topic has retention.ms=%s", kept)
			}
		})
	}
	t.Run("a pin from a host that is behind", func(t *testing.T) { pinWithSlowClock(t, broker) })
}

func pinWithSlowClock(t *testing.T, broker *kafkatest.Broker) {
	_, topic := newTopic(t, broker, nil)
	cfg, err := agent.LoadConfig(agent.Source{File: noDiskConfig(t, broker, guardRule)})
	if err != nil {
		t.Fatal(err)
	}
	client := kafka.New(observe.ClientOptions(cfg))
	defer client.Close()
	operator := control.New(cfg, client, observe.NewScanner(cfg), &wrongClock{clock.System(), -day}, "ops")
	outcome, err := operator.Pin(t.Context(), control.PinRequest{Topic: topic, For: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	if left := time.Until(outcome.Pin.Until); left < 55*time.Minute || left > time.Hour {
		t.Errorf("the pin has %s left", left)
	}
	wantPhrases(t, asJSON(outcome.Warnings), "behind that of the ledger's broker")
}
