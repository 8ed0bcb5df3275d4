package agent

import (
	"context"
	"os"
	"os/user"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/control"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/observe"
)

type (
	// Outcome is what a control did, or would do. It is meaningful with an error too.
	Outcome = control.Outcome
	// PinRequest asks to keep a topic's data from a position on.
	PinRequest = control.PinRequest
	// ReleaseRequest asks to put one topic, or all, back on the baseline.
	ReleaseRequest = control.ReleaseRequest
	// ReclaimRequest asks to free a filesystem by DeleteRecords.
	ReclaimRequest = control.ReclaimRequest
	// ReclaimOutcome is a reclaim's plan, and whether it was carried out.
	ReclaimOutcome = control.ReclaimOutcome
)

// ErrWouldLose means that a release was refused because unread data could go.
var ErrWouldLose = control.ErrWouldLose

// Pin returns nil only once the topic is protected.
func Pin(ctx context.Context, cfg *Config, request PinRequest) (Outcome, error) {
	return operate(cfg, func(operator *control.Operator) (Outcome, error) { return operator.Pin(ctx, request) })
}

// Unpin ends a topic's pin of that name, or with no name all its pins.
func Unpin(ctx context.Context, cfg *Config, topic, name string) (Outcome, error) {
	return operate(cfg, func(operator *control.Operator) (Outcome, error) { return operator.Unpin(ctx, topic, name) })
}

// Freeze stops every agent's writes to a topic, or with no topic to all.
func Freeze(ctx context.Context, cfg *Config, topic, reason string) (Outcome, error) {
	return operate(cfg, func(operator *control.Operator) (Outcome, error) { return operator.Freeze(ctx, topic, reason) })
}

// Thaw ends the freeze of a topic, or with no topic the cluster's.
func Thaw(ctx context.Context, cfg *Config, topic string) (Outcome, error) {
	return operate(cfg, func(operator *control.Operator) (Outcome, error) { return operator.Thaw(ctx, topic) })
}

// Release restores baselines, ends pins, and freezes what it released.
func Release(ctx context.Context, cfg *Config, request ReleaseRequest) (Outcome, error) {
	return operate(cfg, func(operator *control.Operator) (Outcome, error) { return operator.Release(ctx, request) })
}

// Reclaim frees a filesystem of this broker in the least harmful way.
func Reclaim(ctx context.Context, cfg *Config, request ReclaimRequest) (ReclaimOutcome, error) {
	return operate(cfg, func(operator *control.Operator) (ReclaimOutcome, error) { return operator.Reclaim(ctx, request) })
}

func operate[T Outcome | ReclaimOutcome](cfg *Config, act func(*control.Operator) (T, error)) (outcome T, err error) {
	if err := cfg.CheckLive(); err != nil {
		return outcome, err
	}
	client := kafka.New(observe.ClientOptions(cfg))
	defer client.Close()
	return act(control.New(cfg, client, observe.NewScanner(cfg), clock.System(), whoAmI()))
}

// whoAmI names the person for history, through sudo too. It is a courtesy, not authentication.
func whoAmI() string {
	name := os.Getenv("SUDO_USER")
	if current, err := user.Current(); name == "" && err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return name + "@" + host
}
