package agent

import (
	"context"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// Offline is a look at log directories with no broker.
type Offline struct {
	Config *Config
	// At is the time to judge by; zero is now.
	At time.Time
	// Readers are each NAME=OFFSET.
	Readers []string
}

// ExplainOffline says when each of a topic's segments goes, from files alone.
func ExplainOffline(ctx context.Context, offline Offline, question report.Question) (report.Explanation, error) {
	snapshot, err := observe.Offline(ctx, offline.Config, observe.OfflineReaders{Named: offline.Readers, Stored: true})
	if err != nil {
		return report.Explanation{}, err
	}
	return policy.Explain(snapshot, offline.rules(), offline.now(), policy.Memory{}, question)
}

// DiskOffline reports what uses the space, from files alone.
func DiskOffline(ctx context.Context, offline Offline) (report.Report, error) {
	snapshot, err := observe.Offline(ctx, offline.Config, observe.OfflineReaders{Stored: offline.mayReclaim()})
	if err != nil {
		return report.Report{}, err
	}
	report, _ := policy.Evaluate(snapshot, offline.rules(), offline.now(), policy.Memory{})
	return report, nil
}

// mayReclaim is true if a disk's report depends on the readers, which can take long to read.
func (o Offline) mayReclaim() bool {
	return slices.ContainsFunc(o.Config.Rules.Topics, func(rule model.TopicRule) bool { return rule.Reclaim != nil })
}

// rules ignores no group, since the snapshot has only those that count.
func (o Offline) rules() model.Rules {
	rules := o.Config.Rules
	rules.IgnoreGroups = nil
	return rules
}

func (o Offline) now() time.Time {
	if o.At.IsZero() {
		return time.Now()
	}
	return o.At
}
