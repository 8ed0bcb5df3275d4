package agent

import (
	"context"
	"time"

	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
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
func ExplainOffline(ctx context.Context, offline Offline, question policy.Question) (policy.Explanation, error) {
	snapshot, err := observe.Offline(ctx, offline.Config, offline.Readers)
	if err != nil {
		return policy.Explanation{}, err
	}
	return policy.Explain(snapshot, offline.rules(), offline.now(), question)
}

// DiskOffline reports what uses the space, from files alone.
func DiskOffline(ctx context.Context, offline Offline) (policy.Report, error) {
	snapshot, err := observe.Offline(ctx, offline.Config, nil)
	if err != nil {
		return policy.Report{}, err
	}
	report, _ := policy.Evaluate(snapshot, offline.rules(), offline.now())
	return report, nil
}

// rules ignores no group, since the readers were named one by one.
func (o Offline) rules() policy.Rules {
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
