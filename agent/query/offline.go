package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

var errNoFiles = errors.New("--offline reads a broker's files, and none are named: give --log-dir DIR or --server-properties FILE, or leave out --offline")

func explainOffline(ctx context.Context, query Query, question report.Question) (report.Explanation, error) {
	if len(query.Config.LogDirs) == 0 {
		return report.Explanation{}, errNoFiles
	}
	snapshot, err := observe.Offline(ctx, query.Config, observe.OfflineReaders{Named: query.Readers, Stored: true})
	if err != nil {
		return report.Explanation{}, err
	}
	return policy.Explain(snapshot, query.offlineRules(), cmp.Or(query.At, time.Now()), policy.Memory{}, question)
}

func statusOffline(ctx context.Context, query Query) (report.Report, error) {
	if len(query.Config.LogDirs) == 0 {
		return report.Report{}, errNoFiles
	}
	// The readers can take long to read, and a disk's report needs them only for what may be reclaimed.
	mayReclaim := slices.ContainsFunc(query.Config.Rules.Topics, func(rule model.TopicRule) bool { return rule.Reclaim != nil })
	snapshot, err := observe.Offline(ctx, query.Config, observe.OfflineReaders{Stored: mayReclaim})
	if err != nil {
		return report.Report{}, err
	}
	report, _ := policy.Evaluate(snapshot, query.offlineRules(), cmp.Or(query.At, time.Now()), policy.Memory{})
	return report, nil
}

// offlineRules ignores no group, since the snapshot has only those that count.
func (q Query) offlineRules() model.Rules {
	rules := q.Config.Rules
	rules.IgnoreGroups = nil
	return rules
}
