package loop

import (
	"context"

	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// Watcher evaluates one look after another, for the daemon and for a command alike.
type Watcher struct {
	Observer *observe.Observer
	Rules    model.Rules
	Memory   policy.Memory
	// ForHolds is true if the holds that it plans may be taken or shown; see observe.Request.
	ForHolds bool

	// follower is true while another agent is the writer.
	follower bool
	// disks are the brokers that a raise of this cycle waits for.
	disks []int32
}

// Result is a report with the evidence behind it.
type Result struct {
	View   observe.View
	Rules  model.Rules
	Report report.Report
	// past is the memory that the report was made from, and next the one that it left.
	past, next policy.Memory
}

// Groups says whose commits a look fetches.
type Groups int

// The choices of [Groups].
const (
	DueGroups Groups = iota // those whose turn it is
	AllGroups               // as is needed before a deletion
)

// Look takes a snapshot.
func (w *Watcher) Look(ctx context.Context, groups Groups) (observe.View, error) {
	view, err := w.Observer.Look(ctx, observe.Request{
		AllGroups: groups == AllGroups, AllTopics: !w.follower, ForHolds: w.ForHolds, Disks: w.disks, Past: w.Memory,
	})
	if ctx.Err() != nil {
		// Requests that were cut short say nothing about the cluster.
		return observe.View{}, ctx.Err()
	}
	return view, err
}

// Judge evaluates a snapshot, and keeps what the next one needs.
func (w *Watcher) Judge(view observe.View) Result {
	past := w.Memory
	report, memory := policy.Evaluate(view.Snapshot, w.Rules, w.Observer.Clock.Now(), past)
	w.Memory, w.follower = memory, view.Enforcing && view.CannotAct == "" && !report.Plan.Writer
	return Result{View: view, Rules: w.Rules, Report: report, past: past, next: memory}
}

// Explain answers from the snapshot behind the report.
func (r Result) Explain(question report.Question) (report.Explanation, error) {
	return policy.Explain(r.View.Snapshot, r.Rules, r.Report.At, r.past, question)
}
