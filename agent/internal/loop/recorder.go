package loop

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
)

// saveEvery bounds both the writes to state_dir and what a crash forgets.
const saveEvery = 5 * time.Minute

// Store is state_dir; see journal.Journal.
type Store interface {
	Append(entries ...journal.Entry) error
	Save(recollection journal.Recollection) error
}

// recorder writes events to the journal and the log. A state_dir that fails
// shows in the agent's health and stops nothing: the ledger has the baselines.
type recorder struct {
	store        Store
	ledger       *ledger.Ledger
	clock        clock.Clock
	log          *slog.Logger
	clusterID    string
	clusterAgent model.AgentID
	// journalled holds the ids of the ledger's changes that the journal has.
	journalled map[string]bool
	// saveAt is the elapsed time at which the next save is due.
	saveAt time.Duration

	journalErr, memoryErr error
}

func (r *recorder) evaluated(result Result, memory policy.Memory) {
	r.clusterID = cmp.Or(result.Report.ClusterID, r.clusterID)
	var entries []journal.Entry
	if result.View.LedgerExists && result.View.LedgerErr == nil {
		entries = r.othersChanges()
	}
	r.record(slices.Concat(entries, journal.Differences(result.past, memory, result.Report.At))...)
	if r.clock.Elapsed() >= r.saveAt || r.memoryErr != nil {
		r.save(memory)
	}
}

// othersChanges returns what other agents and operators have done since the last call.
func (r *recorder) othersChanges() (changes []journal.Entry) {
	events := r.ledger.Events()
	current := make(map[string]bool, len(events))
	for _, event := range events {
		current[event.ID] = true
		if !r.journalled[event.ID] {
			changes = append(changes, event)
		}
	}
	r.journalled = current
	return changes
}

// changed records this agent's own change, and tells the others.
func (r *recorder) changed(ctx context.Context, entry journal.Entry) {
	r.record(entry)
	r.journalled[entry.ID] = true
	if err := r.ledger.AddEvent(ctx, entry); err != nil {
		r.log.Warn("a change is in this agent's history only", "topic", entry.Topic, "error", err)
	}
}

func (r *recorder) record(entries ...journal.Entry) {
	for index := range entries {
		entries[index].ClusterID, r.saveAt = r.clusterID, 0
	}
	for _, bundle := range journal.Bundles(entries) {
		r.logBundle(bundle)
	}
	r.note(&r.journalErr, r.store.Append(entries...))
}

func (r *recorder) save(memory policy.Memory) {
	r.saveAt = r.clock.Elapsed() + saveEvery
	r.note(&r.memoryErr, r.store.Save(journal.Recollection{ClusterID: r.clusterID, ClusterAgent: r.clusterAgent, Memory: memory, Ledger: r.ledger.Backup()}))
}

func (r *recorder) note(last *error, err error) {
	if err != nil && *last == nil {
		r.log.Error("state_dir cannot be written; trying again", "error", err)
	}
	wasFailing := *last != nil
	*last = err
	if wasFailing && r.problem() == "" {
		r.log.Info("state_dir can be written again")
	}
}

func (r *recorder) problem() string {
	if err := cmp.Or(r.journalErr, r.memoryErr); err != nil {
		return err.Error()
	}
	return ""
}

func isNewLoss(entry journal.Entry) bool {
	return entry.Loss != nil && entry.Loss.Evidence != model.LossOld
}

// logBundle writes one line, with the first entry's words; see journal.Bundles.
func (r *recorder) logBundle(bundle []journal.Entry) {
	entry, level := bundle[0], slog.LevelInfo
	if slices.ContainsFunc(bundle, isNewLoss) || entry.Kind == journal.KindIncidentOpened || entry.Kind == journal.KindWriteFailed {
		level = slog.LevelWarn
	}
	var attributes []slog.Attr
	add := func(key, value string) {
		if value != "" {
			attributes = append(attributes, slog.String(key, value))
		}
	}
	add("incident", string(entry.Incident))
	add("topic", entry.Topic)
	add("group", entry.Group)
	add("who", entry.Who)
	if entry.ID != "" {
		// A change may come through the ledger long after it was made.
		attributes = append(attributes, slog.Time("at", entry.At))
	}
	for _, change := range entry.Changes {
		add(change.Key, strings.TrimPrefix(change.String(), change.Key+" "))
	}
	var ranges []string
	for _, trim := range entry.Trims {
		ranges = append(ranges, fmt.Sprintf("%d:%d-%d", trim.Partition, trim.FromOffset, trim.ToOffset-1))
	}
	add("offsets", strings.Join(ranges, ","))
	if entry.Loss != nil {
		attributes = append(attributes, lossAttributes(bundle)...)
	}
	add("reason", entry.Reason)
	r.log.LogAttrs(context.Background(), level, entry.Kind, attributes...)
}

// lossAttributes give a single range in full, and of several the sum.
func lossAttributes(bundle []journal.Entry) []slog.Attr {
	if loss := bundle[0].Loss; len(bundle) == 1 {
		return []slog.Attr{slog.Int("partition", int(loss.Partition)), slog.Int64("from_offset", loss.FromOffset), slog.Int64("to_offset", loss.ToOffset)}
	}
	var offsets int64
	partitions := map[int32]bool{}
	for _, entry := range bundle {
		offsets += entry.Loss.ToOffset - entry.Loss.FromOffset
		partitions[entry.Loss.Partition] = true
	}
	return []slog.Attr{slog.Int("partitions", len(partitions)), slog.Int64("offsets", offsets)}
}
