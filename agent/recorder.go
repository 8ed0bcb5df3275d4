package agent

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/policy"
)

// saveMemoryEvery bounds both the writes to state_dir and what a crash forgets.
const saveMemoryEvery = time.Minute

// recorder writes events to the journal and the log. A state_dir that fails
// shows in the agent's health and stops nothing: the ledger has the baselines.
type recorder struct {
	journal   *journal.Journal
	log       *slog.Logger
	clusterID string
	savedAt   time.Time

	journalErr, memoryErr error
}

func (r *recorder) evaluated(result verdict, memory policy.Memory) {
	r.clusterID = cmp.Or(result.report.ClusterID, r.clusterID)
	entries := journal.Differences(result.view.Memory, memory, result.report.At)
	r.record(entries...)
	if len(entries) > 0 || time.Since(r.savedAt) >= saveMemoryEvery {
		r.save(memory)
	}
}

func (r *recorder) record(entries ...journal.Entry) {
	for index := range entries {
		entries[index].ClusterID = r.clusterID
		r.logEntry(entries[index])
	}
	r.note(&r.journalErr, r.journal.Append(entries...))
}

func (r *recorder) save(memory policy.Memory) {
	r.savedAt = time.Now()
	r.note(&r.memoryErr, r.journal.SaveMemory(r.clusterID, memory))
}

func (r *recorder) note(last *error, err error) {
	if err != nil && *last == nil {
		r.log.Error("state_dir cannot be written; trying again", "error", err)
	}
	*last = err
}

func (r *recorder) problem() string {
	if err := cmp.Or(r.journalErr, r.memoryErr); err != nil {
		return err.Error()
	}
	return ""
}

func (r *recorder) close(memory policy.Memory) {
	r.record()
	r.save(memory)
	if err := r.journal.Close(); err != nil {
		r.log.Warn("state_dir stays locked until the process ends", "error", err)
	}
}

func (r *recorder) logEntry(entry journal.Entry) {
	level := slog.LevelInfo
	if entry.Kind == journal.KindIncidentOpened || entry.Kind == journal.KindWriteFailed || (entry.Loss != nil && entry.Loss.Evidence != policy.LossOld) {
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
	for _, change := range entry.Changes {
		add(change.Key, change.String())
	}
	if loss := entry.Loss; loss != nil {
		attributes = append(attributes, slog.Int("partition", int(loss.Partition)), slog.Int64("from_offset", loss.FromOffset), slog.Int64("to_offset", loss.ToOffset))
	}
	add("reason", entry.Reason)
	r.log.LogAttrs(context.Background(), level, entry.Kind, attributes...)
}
