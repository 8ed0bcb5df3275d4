package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// historyTimeout keeps a cluster that is down from holding up what state_dir can tell.
const historyTimeout = 3 * time.Second

// History returns the journal in state_dir together with the ledger's recent
// changes and losses, oldest first. If only one of the two can be read, a warning says so.
// Undo commands that run Kafka's tools log in as cfg does.
func History(ctx context.Context, cfg *Config) (events []report.Event, warnings []string, err error) {
	events, journalErr := journal.Read(cfg.StateDir)
	if errors.Is(journalErr, fs.ErrNotExist) {
		journalErr = fmt.Errorf("there is no state_dir %s: give the daemon's --config or --state-dir", cfg.StateDir)
	}
	if len(cfg.Bootstrap) == 0 {
		return journal.ForDisplay(journal.Merge(events, nil), cfg.ClientProperties), nil, journalErr
	}
	if len(events) > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, historyTimeout, errors.New("no answer within "+historyTimeout.String()))
		defer cancel()
	}
	shared, ledgerErr := readSharedHistory(ctx, cfg)
	if cfg.HasNoDisk() && shared.clusterID != "" {
		recorded := len(events)
		events = slices.DeleteFunc(events, func(event report.Event) bool { return event.ClusterID != "" && event.ClusterID != shared.clusterID })
		if recorded > 0 && len(events) == 0 {
			journalErr = fmt.Errorf("state_dir %s is of another cluster: give the daemon's --config or --state-dir", cfg.StateDir)
		}
	}
	switch {
	case journalErr != nil && errors.Is(ledgerErr, kafka.ErrDenied):
		return nil, nil, fmt.Errorf("history is in the ledger and in a daemon's state_dir, and neither can be read:\n%w", errors.Join(ledgerErr, journalErr))
	case journalErr != nil && ledgerErr != nil:
		return nil, nil, errors.Join(journalErr, ledgerErr)
	case journalErr != nil:
		warnings = []string{"incidents are missing, and changes and losses that the ledger does not have: " + journalErr.Error()}
	case ledgerErr != nil:
		warnings = []string{"changes made while no daemon ran here, and other brokers' losses, may be missing: " + ledgerErr.Error()}
	}
	events = journal.WithLosses(events, shared.losses, shared.clusterID)
	return journal.ForDisplay(journal.Merge(events, shared.changes), cfg.ClientProperties), warnings, nil
}

// RecentHistory returns the latest events in the daemon's journal, oldest first:
// up to 300 each of changes, losses and incidents. It may be called at any
// time, and never reaches Kafka. The caller must not change the events.
func (a *Agent) RecentHistory() ([]report.Event, error) {
	events, err := a.journal.Recent()
	return journal.ForDisplay(slices.Clone(events), a.clientProperties), err
}

// sharedHistory is what the ledger has of it.
type sharedHistory struct {
	clusterID string
	changes   []report.Event
	losses    []model.Loss
}

func readSharedHistory(ctx context.Context, cfg *Config) (sharedHistory, error) {
	observer, closeClient := observe.Connect(cfg)
	defer closeClient()
	cluster, err := observer.Kafka.Metadata(ctx)
	if err != nil {
		return sharedHistory{}, err
	}
	view := observe.View{Cluster: cluster}
	observer.ReadLedger(ctx, &view)
	return sharedHistory{clusterID: cluster.ID, changes: observer.Ledger.Events(), losses: view.SharedLosses}, view.LedgerErr
}

// RestoreCommand returns the kafka-configs.sh command that puts a held topic back on its baseline.
func RestoreCommand(cfg *Config, hold report.Hold) string {
	return journal.UndoCommand(cfg.Bootstrap, hold.Topic, hold.Changes)
}
