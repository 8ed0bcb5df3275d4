package agent

import (
	"context"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
)

// watcher evaluates one look after another, for the daemon and for a command alike.
type watcher struct {
	client   *kafka.Client
	ledger   *ledger.Ledger
	observer *observe.Observer
	rules    policy.Rules
	memory   policy.Memory
	// advised are the groups whose member count the next advice needs.
	advised []string
}

// verdict is a report with the evidence behind it.
type verdict struct {
	view   observe.View
	report policy.Report
}

func newWatcher(cfg *Config, memory policy.Memory) *watcher {
	client := newClient(cfg)
	book := ledger.New(client)
	return &watcher{client: client, ledger: book, observer: observe.New(cfg, client, book), rules: cfg.Rules, memory: memory}
}

func (w *watcher) look(ctx context.Context, allGroups bool) (observe.View, error) {
	view, err := w.observer.Look(ctx, observe.Request{AllGroups: allGroups, CountMembers: w.advised})
	if ctx.Err() != nil {
		// Requests that were cut short say nothing about the cluster.
		return observe.View{}, ctx.Err()
	}
	return view, err
}

func (w *watcher) judge(view observe.View) verdict {
	view.Memory = w.memory
	report, memory := policy.Evaluate(view.Snapshot, w.rules, time.Now())
	w.memory, w.advised = memory, nil
	for _, advice := range report.Advice {
		w.advised = append(w.advised, advice.Name)
	}
	return verdict{view: view, report: report}
}

func (v verdict) explain(rules policy.Rules, question policy.Question) (policy.Explanation, error) {
	return policy.Explain(v.view.Snapshot, rules, v.report.At, question)
}
