// Package query answers a command: from the daemon if one fits, and else from looks of its own.
package query

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/report"
)

const (
	// With no daemon to ask, a command looks up to watchLooks times, watchPause
	// apart. That spans one auto-commit of a Java consumer.
	watchLooks = 5
	watchPause = 1500 * time.Millisecond
	// Slow looks span it sooner.
	watchLasts = (watchLooks - 1) * watchPause
)

// Query says whom a command asks.
type Query struct {
	Config *config.Config
	// Daemon is the address to ask first. If it is empty, or no daemon for this
	// broker and these rules answers there, the command looks for itself.
	Daemon string
	// ForPlan asks Kafka whether it would take each hold, and looks at other brokers' disks, as an enforcing agent does.
	ForPlan bool
	// Offline reads only files. It judges as of At, or else now, and assumes Readers, each NAME=OFFSET.
	Offline bool
	At      time.Time
	Readers []string
}

// Status returns the report behind status, disk and plan. Its Agent is set if a daemon made it.
func Status(ctx context.Context, query Query) (report.Report, error) {
	if query.Offline {
		return statusOffline(ctx, query)
	}
	report, passedOver := AskDaemon(ctx, query)
	if report != nil {
		return *report, nil
	}
	result, err := watch(ctx, query, passedOver)
	return result.Report, err
}

// Explain says when each of a topic's segments goes, and why.
func Explain(ctx context.Context, query Query, question report.Question) (report.Explanation, error) {
	if query.Offline {
		return explainOffline(ctx, query, question)
	}
	status, passedOver := AskDaemon(ctx, query)
	if status != nil {
		// A topic created since the daemon's last cycle is worth a look of our own.
		if explanation, err := askDaemonToExplain(ctx, query, question); err == nil {
			return explanation, nil
		}
	}
	result, err := watch(ctx, query, passedOver)
	if err != nil {
		return report.Explanation{}, err
	}
	return result.Explain(question)
}

// watch looks until rates are measured and every lagging reader has had time to show its pace.
func watch(ctx context.Context, query Query, notes []string) (loop.Result, error) {
	cfg := query.Config
	if err := cfg.CheckLive(); err != nil {
		return loop.Result{}, err
	}
	began := time.Now()
	observer, closeClient := observe.Connect(cfg)
	defer closeClient()
	clusterID := cfg.DiskClusterID
	if cfg.HasNoDisk() {
		// state_dir may be another cluster's. And with no answer there is nothing to show.
		var err error
		if clusterID, err = askClusterID(ctx, observer); err != nil {
			return loop.Result{}, err
		}
	}
	recalled, err := journal.Recall(cfg.StateDir, clusterID)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		notes = append(notes, "past losses: "+err.Error())
	}
	if cfg.Enforce {
		notes = append(notes, "this look is not the daemon's, so holds that are not yet in force are not counted on")
	}
	w := loop.Watcher{Observer: observer, Rules: cfg.Rules, Memory: recalled.Memory, ForHolds: query.ForPlan}
	w.Rules.Interval = min(w.Rules.Interval, watchPause)

	for look := 1; ; look++ {
		view, err := w.Look(ctx, loop.AllGroups)
		if err != nil {
			return loop.Result{}, err
		}
		view.Notes = append(view.Notes, notes...)
		result := w.Judge(view)
		settled := look > 1 && !slices.ContainsFunc(result.Report.Readers, func(reader report.Reader) bool {
			return reader.Pace != report.PaceCaughtUp && reader.Pace != report.PaceKeepingUp
		})
		isOverdue := look > 1 && time.Since(began) > watchLasts
		if settled || isOverdue || look == watchLooks || view.Topics == nil {
			return result, nil
		}
		if err := observer.Clock.Sleep(ctx, w.Rules.Interval); err != nil {
			return loop.Result{}, err
		}
	}
}
