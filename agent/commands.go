package agent

import (
	"context"
	"iter"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/doctor"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/query"
	"github.com/retaind/retaind/agent/internal/setup"
	"github.com/retaind/retaind/agent/internal/survey"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

type (
	// Query says whom a command asks.
	Query = query.Query

	// Examination says what doctor looks at.
	Examination = doctor.Examination
	// Diagnosis is the body of `retaind doctor -o json`.
	Diagnosis = doctor.Diagnosis
	// Finding is one thing that a check found.
	Finding = doctor.Finding
	// SkippedCheck is a check that could not run.
	SkippedCheck = doctor.Skipped
	// Silence is an entry of the config's doctor.silence.
	Silence = config.Silence
	// CheckSummary is a check as `retaind doctor --list` shows it.
	CheckSummary = doctor.Summary

	// SetupRequest says what is already known about this host's broker.
	SetupRequest = setup.Request
	// Setup is a first config, what was checked for it, and the ACLs that it needs.
	Setup = setup.Draft
)

// Status returns the report behind status, disk and plan.
func Status(ctx context.Context, q Query) (report.Report, error) { return query.Status(ctx, q) }

// Explain says when each of a topic's segments goes, and why.
func Explain(ctx context.Context, q Query, question report.Question) (report.Explanation, error) {
	return query.Explain(ctx, q, question)
}

// SocketPath is where a daemon with a web config serves commands.
func SocketPath(cfg *Config) string { return query.SocketPath(cfg) }

// Doctor runs the checks.
func Doctor(ctx context.Context, exam Examination) (Diagnosis, error) {
	return doctor.Examine(ctx, exam)
}

// DoctorChecks lists the checks that only and skip select.
func DoctorChecks(only, skip []string) ([]CheckSummary, error) {
	checks, err := doctor.Select(only, skip)
	return doctor.Summarize(checks), err
}

// PrepareSetup finds this host's broker and drafts a config for it. It changes nothing.
func PrepareSetup(ctx context.Context, request SetupRequest) (Setup, error) {
	return setup.Prepare(ctx, request)
}

// Survey asks the cluster for settings and commits, on behalf of a broker that is down.
func Survey(ctx context.Context, cfg *Config, topics []string) (model.Snapshot, error) {
	return survey.Cluster(ctx, cfg, topics)
}

// DecodePins returns the pins in a cluster's ledger, given its records in order.
func DecodePins(clusterID string, records iter.Seq[*segment.Record]) ([]model.Pin, error) {
	return survey.DecodePins(clusterID, records)
}

// RestoreCommand returns the kafka-configs.sh command that puts a held topic back on its baseline.
func RestoreCommand(cfg *Config, hold report.Hold) string {
	return journal.UndoCommand(cfg.Bootstrap, hold.Topic, hold.Changes)
}
