package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/policy"
)

const (
	// With no daemon to ask, a command looks up to watchLooks times, watchPause
	// apart. That spans one auto-commit of a Java consumer.
	watchLooks = 5
	watchPause = 1500 * time.Millisecond
)

// Query says whom a command asks.
type Query struct {
	Config *Config
	// Daemon is the address to ask first. If it is empty, or no daemon for this
	// broker and these rules answers there, the command looks for itself.
	Daemon string
}

// Status returns the report behind status, disk and plan. Its Agent is set if a daemon made it.
func Status(ctx context.Context, query Query) (policy.Report, error) {
	report, passedOver := askDaemon(ctx, query)
	if report != nil {
		return *report, nil
	}
	result, _, err := watch(ctx, query.Config, passedOver)
	return result.report, err
}

// Explain says when each of a topic's segments goes, and why.
func Explain(ctx context.Context, query Query, question policy.Question) (policy.Explanation, error) {
	report, passedOver := askDaemon(ctx, query)
	if report != nil {
		// A topic created since the daemon's last cycle is worth a look of our own.
		if explanation, err := askDaemonToExplain(ctx, query.Daemon, question); err == nil {
			return explanation, nil
		}
	}
	result, rules, err := watch(ctx, query.Config, passedOver)
	if err != nil {
		return policy.Explanation{}, err
	}
	return result.explain(rules, question)
}

// watch looks until rates are measured and every lagging reader has had time to show its pace.
func watch(ctx context.Context, cfg *Config, notes []string) (verdict, policy.Rules, error) {
	if err := cfg.CheckLive(); err != nil {
		return verdict{}, policy.Rules{}, err
	}
	memory, err := journal.Recall(cfg.StateDir, cfg.DiskClusterID)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		notes = append(notes, "past losses: "+err.Error())
	}
	if cfg.Enforce {
		notes = append(notes, "no daemon answered, so holds that are not yet in force are not counted on")
	}
	w := newWatcher(cfg, memory)
	defer w.client.Close()
	w.rules.Interval = min(w.rules.Interval, watchPause)

	for look := 1; ; look++ {
		view, err := w.look(ctx, true)
		if err != nil {
			return verdict{}, w.rules, err
		}
		view.Notes = append(view.Notes, notes...)
		result := w.judge(view)
		settled := look > 1 && !slices.ContainsFunc(result.report.Readers, func(reader policy.Reader) bool {
			return reader.Pace != policy.PaceCaughtUp && reader.Pace != policy.PaceKeepingUp
		})
		if settled || look == watchLooks || view.Topics == nil {
			return result, w.rules, nil
		}
		select {
		case <-ctx.Done():
			return verdict{}, w.rules, ctx.Err()
		case <-time.After(w.rules.Interval):
		}
	}
}

// Event is one entry of the journal.
type Event = journal.Entry

// History returns the journal in state_dir, oldest first.
func History(cfg *Config) ([]Event, error) {
	events, err := journal.Read(cfg.StateDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no state_dir %s: give the daemon's config with --config", cfg.StateDir)
	}
	return events, err
}
