package loop

import (
	"context"

	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
)

// Watcher evaluates one look after another, for the daemon and for a command alike.
type Watcher struct {
	Observer *observe.Observer
	Rules    policy.Rules
	Memory   policy.Memory

	// advised are the groups whose member count the next advice needs.
	advised []string
	// follower is true while another agent is the writer.
	follower bool
}

// Result is a report with the evidence behind it.
type Result struct {
	View   observe.View
	Rules  policy.Rules
	Report policy.Report
}

// Look takes a snapshot.
func (w *Watcher) Look(ctx context.Context, allGroups bool) (observe.View, error) {
	view, err := w.Observer.Look(ctx, observe.Request{AllGroups: allGroups, AllTopics: !w.follower, CountMembers: w.advised})
	if ctx.Err() != nil {
		// Requests that were cut short say nothing about the cluster.
		return observe.View{}, ctx.Err()
	}
	return view, err
}

// Judge evaluates a snapshot, and keeps what the next one needs.
func (w *Watcher) Judge(view observe.View) Result {
	view.Memory = w.Memory
	report, memory := policy.Evaluate(view.Snapshot, w.Rules, w.Observer.Clock.Now())
	w.Memory, w.advised, w.follower = memory, nil, view.Enforcing && view.CannotAct == "" && !report.Plan.Writer
	for _, advice := range report.Advice {
		w.advised = append(w.advised, advice.Name)
	}
	return Result{View: view, Rules: w.Rules, Report: report}
}

// Explain answers from the snapshot behind the report.
func (r Result) Explain(question policy.Question) (policy.Explanation, error) {
	return policy.Explain(r.View.Snapshot, r.Rules, r.Report.At, question)
}
