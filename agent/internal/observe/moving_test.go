package observe

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

// coordinators list groups without an error, and give one answer about any group.
type coordinators struct {
	kafka.API
	listed []kafka.Group
	answer kafka.Commits
}

func (c *coordinators) ListGroups(context.Context) ([]kafka.Group, error) { return c.listed, nil }

func (c *coordinators) Commits(_ context.Context, groups []kafka.Group) map[string]kafka.Commits {
	return map[string]kafka.Commits{groups[0].Name: c.answer}
}

type setClock struct {
	clock.Clock
	elapsed time.Duration
}

func (c *setClock) Elapsed() time.Duration { return c.elapsed }

func TestUnlistedGroupIsGoneOnlyIfItsCoordinatorSaysSo(t *testing.T) {
	for name, test := range map[string]struct {
		answer    kafka.Commits
		isInDoubt bool
	}{
		"deleted":            {},
		"moving":             {kafka.Commits{Err: errors.New("not the coordinator")}, true},
		"back a moment late": {kafka.Commits{Offsets: map[model.TopicPartition]int64{{Topic: "orders"}: 7}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, now := &coordinators{listed: []kafka.Group{{Name: "billing"}}, answer: test.answer}, &setClock{}
			o := Observer{Config: &config.Config{}, Kafka: cluster, Clock: now}
			lookAfter := func(pause time.Duration, wantDoubt bool) {
				t.Helper()
				now.elapsed += pause
				if _, err := o.listGroups(t.Context()); (err != nil) != wantDoubt {
					t.Errorf("after %s: %v, want doubt %t", now.elapsed, err, wantDoubt)
				}
			}
			lookAfter(0, false)
			cluster.listed = nil
			lookAfter(time.Minute, test.isInDoubt)
			lookAfter(time.Second, test.isInDoubt)
			lookAfter(longestMove, false)
		})
	}
}
